//! The node actor. It keeps a link to a coordinator, offers its free slots, and starts a run actor for each
//! assignment. Runs do not depend on this link: they go on while it is dialled again.

use std::time::Duration;

use paddock_proto::{AttachRequest, Reason, attach_response::Message};
use paddock_shared::{
    Failure, LINK_VERSION,
    address::{AddressClass, classify},
    budget::from_proto,
    guard::Guard,
    task::Backoff,
};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
};
use tokio_stream::wrappers::ReceiverStream;

use crate::run::{self, Services};

pub struct NodeActor {
    /// The coordinator's URL.
    pub server: String,
    pub name: String,
    pub slots: u32,
    pub guard: Guard,
    pub services: Services,
    pub lease_time: watch::Sender<Duration>,
    pub runs: JoinSet<()>,
}

impl NodeActor {
    /// Returns only for a fault that dialling again cannot mend.
    pub async fn serve(&mut self) -> Failure {
        let mut backoff = Backoff::default();
        loop {
            match self.attach(&mut backoff).await {
                Err(failure) if matches!(failure.reason, Reason::Unauthenticated | Reason::VersionMismatch) => {
                    return failure;
                }
                ended => tracing::warn!(
                    cause = ended.err().map(|failure| failure.message),
                    "no link to the coordinator; dialling again"
                ),
            }
            backoff.pause().await;
        }
    }

    async fn attach(&mut self, backoff: &mut Backoff) -> Result<(), Failure> {
        while self.runs.try_join_next().is_some() {}
        self.protect_coordinator().await;
        let (offers, outgoing) = mpsc::channel(self.slots as usize + 1);
        let free_slots = self.slots.saturating_sub(self.runs.len() as u32);
        let _ = offers.try_send(AttachRequest { node: self.name.clone(), link_version: LINK_VERSION, free_slots });
        let mut incoming = self.services.client.attach(ReceiverStream::new(outgoing)).await?.into_inner();
        loop {
            let message = tokio::select! {
                message = incoming.message() => message?,
                Some(ended) = self.runs.join_next() => {
                    if let Err(error) = ended {
                        tracing::error!(%error, "a run actor panicked; its lease will end");
                    }
                    let _ = offers.try_send(AttachRequest { free_slots: 1, ..AttachRequest::default() });
                    continue;
                }
            };
            match message.ok_or_else(|| Failure::new(Reason::Unavailable, "the coordinator closed the link"))?.message {
                Some(Message::Welcome(welcome)) => {
                    tracing::info!(node = self.name, free_slots, "attached to the coordinator");
                    *backoff = Backoff::default();
                    self.lease_time.send_replace(from_proto(welcome.lease_time));
                    welcome
                        .own_addresses
                        .iter()
                        .flat_map(|address| address.parse())
                        .for_each(|address| self.guard.protect(address));
                }
                Some(Message::Assignment(assignment)) => {
                    self.runs.spawn(run::attempt(self.services.clone(), assignment, *self.lease_time.borrow()));
                }
                Some(Message::Cancel(run)) => self.services.leases.cancel(Some(&run)),
                None => return Ok(()),
            }
        }
    }

    /// A coordinator knows only the address that it listens on, which may be "any". A public one may be shared with sites.
    async fn protect_coordinator(&self) {
        let Ok(url) = url::Url::parse(&self.server) else { return };
        let place =
            format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        let addresses = tokio::net::lookup_host(place).await.into_iter().flatten();
        addresses
            .filter(|address| classify(address.ip()) != AddressClass::Public)
            .for_each(|address| self.guard.protect(address));
    }

    pub async fn finish_runs(&mut self) {
        while self.runs.join_next().await.is_some() {}
    }
}
