//! The run actor: one attempt at one run, from its first renewal to its last call. It is never restarted. If it
//! stops for any reason, the lease ends and the coordinator decides from the ledger what may follow.

mod checkpoint;
mod conclude;
mod downloads;
mod encodings;
mod entries;
mod input;
mod interrupts;
mod recorder;
mod runner;
mod session;
mod turn;
mod verdict;
mod verify;

use std::{sync::Arc, time::Duration};

use paddock_proto::{Assignment, EndAttemptRequest, Reason};
use paddock_shared::{
    Failure,
    budget::{Limits, from_proto},
    span_under,
    spec::ValidRun,
    task::until_answered,
};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub use self::{
    entries::{Entries, Slot},
    input::Input,
    interrupts::Interrupts,
    runner::Runner,
    turn::{AGENT_PATIENCE, Orders, Turn},
};
use crate::{
    browser::Browsers,
    lease::{Held, Leases},
    link::{Client, Link},
    page::Kit,
    read,
};

/// What a node lends to each of its runs.
#[derive(Clone)]
pub struct Services {
    pub client: Client,
    pub leases: Arc<Leases>,
    pub browsers: Arc<Browsers>,
    /// The node is stopping, and its runs must go to another.
    pub give_back: CancellationToken,
}

/// Why a run stopped short of its last step. A dry run stops with no reason, and so passes.
pub struct Stop {
    pub failure: Failure,
    pub step: u32,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self { failure, step: 0 }
    }
}

pub fn attempt(services: Services, assignment: Assignment, lease_time: Duration) -> impl Future<Output = ()> {
    let lease = assignment.lease.clone().unwrap_or_default();
    let span = span_under!(&assignment.traceparent, "attempt", run = lease.run_id, attempt = assignment.attempt);
    // Held before the task first runs, so that no cancellation can come too early to be heard.
    let held = services.leases.hold(lease.clone());
    let attempt = async move {
        let renewed = timeout(lease_time, until_answered(|| services.leases.renew(vec![lease.clone()]))).await;
        if !held.clock.is_valid() {
            return tracing::warn!(?renewed, "an assignment was stale when it arrived");
        }
        let link = Arc::new(Link::new(services.client.clone(), lease));
        let work = async {
            let ending = match carry_out(&services, assignment, &held, link.clone()).await {
                Ok(()) => EndAttemptRequest::default(),
                Err(Stop { failure: Failure { reason, message, .. }, step }) => {
                    let failed_step = if reason == Reason::Unspecified { 0 } else { step };
                    EndAttemptRequest { lease: None, reason: reason.into(), message, failed_step }
                }
            };
            tracing::info!(reason = ending.reason().as_str_name(), "the attempt is over");
            link.end(ending).await
        };
        // Dropping the work closes the run's egress and destroys its context.
        tokio::select! {
            ended = work => drop(ended.inspect_err(|failure| tracing::warn!(%failure, "the attempt's end was not taken"))),
            () = held.clock.ended() => tracing::warn!("the lease has ended; the run is left to the coordinator"),
        }
    };
    attempt.instrument(span)
}

async fn carry_out(services: &Services, assignment: Assignment, held: &Held, link: Arc<Link>) -> Result<(), Stop> {
    let Assignment { spec, attempt, spent, checkpoint, open_effect, organisation, .. } = assignment;
    let (run, spent) = (ValidRun::new(spec.unwrap_or_default(), &Limits::NO_CEILING)?, spent.unwrap_or_default());
    link.redactor().add_run(&run);
    let deadline = Instant::now() + run.limits.time.saturating_sub(from_proto(spent.time));
    let mut interrupts = Interrupts {
        lease: held.clock.clone(),
        give_back: services.give_back.clone(),
        context: None,
        limits: run.limits,
        deadline,
    };
    // A fork's pages are a stranger's, and share no process with the organisation's secrets.
    let tenant = if run.spec.fork { format!("{organisation}/forks") } else { organisation };
    let context = Arc::new(interrupts.guard(deadline, services.browsers.context(&tenant)).await?);
    interrupts.context = Some(context.clone());
    context.equip(if run.visit.is_some() { Kit::Visit } else { Kit::Run })?;
    interrupts.guard(deadline, context.page.emulate(&run.emulation)).await?;
    if let Some(visit) = run.visit {
        let numbers = (attempt, spent.steps + 1);
        return read::carry_out(&run, visit, context, link, interrupts, numbers)
            .await
            .map_err(|failure| Stop { failure, step: 1 });
    }
    Runner::new(run, context, link, interrupts, attempt, spent.steps).carry_out(checkpoint, open_effect).await
}
