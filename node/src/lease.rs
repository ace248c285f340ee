//! The node's leases. A node counts a lease from when it asked for the renewal, and ends it a little early, so it has
//! always stopped before the coordinator gives the run to another.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use paddock_proto::{Lease, RenewLeasesRequest};
use paddock_shared::{Failure, budget::from_proto, lock};
use tokio::{sync::watch, time::Instant};

use crate::link::Client;

/// The part of a lease that is used. The rest allows for clocks that run at different speeds.
const USED_PART: f64 = 0.9;

#[derive(Clone, Copy, Default)]
struct Term {
    /// Nothing until the first renewal.
    until: Option<Instant>,
    is_cancelled: bool,
}

impl Term {
    fn has_ended(&self) -> bool {
        self.until.is_some_and(|until| until <= Instant::now())
    }
}

#[derive(Clone)]
pub struct LeaseClock(watch::Receiver<Term>);

impl LeaseClock {
    pub fn is_valid(&self) -> bool {
        let term = *self.0.borrow();
        term.until.is_some() && !term.has_ended()
    }

    pub async fn ended(&self) {
        let mut term = self.0.clone();
        loop {
            let until = term.borrow_and_update().until;
            let changed = match until {
                Some(until) => tokio::time::timeout_at(until, term.changed()).await.ok(),
                None => Some(term.changed().await),
            };
            if !matches!(changed, Some(Ok(()))) {
                return;
            }
        }
    }

    pub async fn cancelled(&self) {
        if self.0.clone().wait_for(|term| term.is_cancelled).await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

pub struct Leases {
    client: Client,
    held: Mutex<HashMap<Lease, watch::Sender<Term>>>,
}

/// The lease is renewed for as long as this lives.
pub struct Held {
    leases: Arc<Leases>,
    lease: Lease,
    pub clock: LeaseClock,
}

impl Drop for Held {
    fn drop(&mut self) {
        lock(&self.leases.held).remove(&self.lease);
    }
}

impl Leases {
    pub fn new(client: Client) -> Arc<Self> {
        Arc::new(Self { client, held: Mutex::default() })
    }

    pub fn hold(self: &Arc<Self>, lease: Lease) -> Held {
        let (sender, receiver) = watch::channel(Term::default());
        lock(&self.held).insert(lease.clone(), sender);
        Held { leases: self.clone(), lease, clock: LeaseClock(receiver) }
    }

    /// With no run, cancels them all.
    pub fn cancel(&self, run: Option<&str>) {
        for (_, term) in lock(&self.held).iter().filter(|(lease, _)| run.is_none_or(|run| run == lease.run_id)) {
            term.send_modify(|term| term.is_cancelled = true);
        }
    }

    pub async fn renew(&self, leases: Vec<Lease>) -> Result<tonic::Response<()>, tonic::Status> {
        let asked = Instant::now();
        let renewals = self
            .client
            .clone()
            .renew_leases(RenewLeasesRequest { leases: leases.clone() })
            .await?
            .into_inner()
            .renewals;
        let held = lock(&self.held);
        for (term, renewal) in
            leases.iter().zip(renewals).filter_map(|(lease, renewal)| Some((held.get(lease)?, renewal)))
        {
            term.send_modify(|term| {
                // A lease that has ended here stays ended: its run has begun to stop.
                if !term.has_ended() {
                    term.until = Some(asked + from_proto(renewal.remaining).mul_f64(USED_PART));
                }
                term.is_cancelled |= renewal.cancelled;
            });
        }
        Ok(tonic::Response::new(()))
    }

    pub async fn keep_renewing(&self, lease_time: watch::Receiver<Duration>) {
        let mut has_failed = false;
        loop {
            let period = *lease_time.borrow() / 4;
            tokio::time::sleep(if has_failed { period / 8 } else { period }).await;
            let leases: Vec<Lease> = lock(&self.held).keys().cloned().collect();
            if !leases.is_empty() {
                let renewed = tokio::time::timeout(period * 2, self.renew(leases)).await;
                has_failed = !matches!(renewed, Ok(Ok(_)));
                if let Ok(Err(status)) = renewed {
                    tracing::warn!(failure = %Failure::from(status), "leases were not renewed");
                }
            }
        }
    }
}
