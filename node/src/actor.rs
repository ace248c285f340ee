//! The node actor. It keeps a link to a coordinator, offers its free slots, and starts a run actor for each
//! assignment. Runs do not depend on this link: they go on while it is dialled again.

use std::time::Duration;

use paddock_proto::{AttachRequest, NodeReport, Reason, attach_response::Message};
use paddock_shared::{
    Failure, LINK_VERSION,
    address::{AddressClass, classify},
    budget::from_proto,
    guard::Guard,
    lock,
    task::Backoff,
};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::Instant,
};
use tokio_stream::wrappers::ReceiverStream;

use crate::{
    NodeOptions, machine,
    run::{self, Services},
};

/// How often the node looks at its machine and its browsers.
const REPORT_PERIOD: Duration = Duration::from_millis(500);
/// Room for reports, beside one offer for each slot.
const MAX_UNSENT_REPORTS: usize = 64;
/// Longer than any run.
const MAX_DRAIN_TIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// When a draining node gives its runs back.
#[derive(Clone, Default)]
pub struct Departure(pub watch::Sender<Option<Instant>>);

impl Departure {
    /// Of several orders, the earliest holds.
    pub fn order(&self, time: Duration) {
        let asked = Instant::now() + time.min(MAX_DRAIN_TIME);
        self.0.send_modify(|deadline| *deadline = Some(deadline.map_or(asked, |earlier| earlier.min(asked))));
    }

    pub fn is_ordered(&self) -> bool {
        self.0.borrow().is_some()
    }

    pub async fn due(&self) {
        let mut deadline = self.0.subscribe();
        loop {
            let now = *deadline.borrow_and_update();
            match now {
                Some(due) if tokio::time::timeout_at(due, deadline.changed()).await.is_err() => return,
                Some(_) => {}
                None => drop(deadline.changed().await),
            }
        }
    }
}

pub struct NodeActor {
    /// The coordinator's URL.
    pub server: String,
    pub name: String,
    pub options: NodeOptions,
    /// As it was last sent.
    pub report: NodeReport,
    pub guard: Guard,
    pub services: Services,
    pub lease_time: watch::Sender<Duration>,
    pub is_attached: watch::Sender<bool>,
    pub departure: Departure,
    pub runs: JoinSet<()>,
}

impl NodeActor {
    /// Returns once a draining node has no run left, or for a fault that dialling again cannot mend.
    pub async fn serve(&mut self) -> Result<(), Failure> {
        let mut backoff = Backoff::default();
        loop {
            let ended = self.attach(&mut backoff).await;
            self.is_attached.send_replace(false);
            while self.runs.try_join_next().is_some() {}
            match ended {
                _ if self.is_done() => return Ok(()),
                Err(failure)
                    if matches!(
                        failure.reason,
                        Reason::Unauthenticated | Reason::VersionMismatch | Reason::InvalidArgument
                    ) =>
                {
                    return Err(failure);
                }
                ended => tracing::warn!(
                    cause = ended.err().map(|failure| failure.message),
                    "no link to the coordinator; dialling again"
                ),
            }
            backoff.pause().await;
        }
    }

    fn is_done(&self) -> bool {
        self.departure.is_ordered() && self.runs.is_empty()
    }

    /// The report, if it has changed, and the browsers that have been replaced.
    fn news(&mut self) -> AttachRequest {
        let pressure = match self.options.min_free_memory {
            Some(0) => "",
            least => machine::pressure(least, !self.report.pressure.is_empty()),
        };
        if pressure != self.report.pressure {
            tracing::warn!(
                pressure,
                "the node {}",
                if pressure.is_empty() { "takes runs again" } else { "takes no new run" }
            );
        }
        self.services.browsers.close_idle(!pressure.is_empty());
        let report =
            NodeReport { pressure: pressure.to_owned(), draining: self.departure.is_ordered(), ..self.report.clone() };
        let has_changed = std::mem::replace(&mut self.report, report) != self.report;
        let browser_restarts = std::mem::take(&mut *lock(&self.services.browsers.restarts));
        AttachRequest { report: has_changed.then(|| self.report.clone()), browser_restarts, ..AttachRequest::default() }
    }

    async fn attach(&mut self, backoff: &mut Backoff) -> Result<(), Failure> {
        self.protect_coordinator().await;
        let (outbox, outgoing) = mpsc::channel(self.report.slots as usize + MAX_UNSENT_REPORTS);
        let (free_slots, news) = (self.report.slots.saturating_sub(self.runs.len() as u32), self.news());
        let (node, report) = (self.name.clone(), Some(self.report.clone()));
        let _ = outbox.try_send(AttachRequest { node, link_version: LINK_VERSION, free_slots, report, ..news });
        let mut incoming = self.services.client.attach(ReceiverStream::new(outgoing)).await?.into_inner();
        let (mut outbox, mut ticks) = (Some(outbox), tokio::time::interval(REPORT_PERIOD));
        let mut departure = self.departure.0.subscribe();
        loop {
            // The coordinator then ends the link, after any assignment that is already on its way.
            outbox.take_if(|_| self.is_done());
            let news = tokio::select! {
                message = incoming.message() => {
                    let Some(message) = message?.and_then(|message| message.message) else { return Ok(()) };
                    *backoff = Backoff::default();
                    self.obey(message);
                    continue;
                }
                Some(ended) = self.runs.join_next() => {
                    if let Err(error) = ended {
                        tracing::error!(%error, "a run actor panicked; its lease will end");
                    }
                    AttachRequest { free_slots: 1, ..AttachRequest::default() }
                }
                _ = departure.changed() => self.news(),
                _ = ticks.tick() => self.news(),
            };
            if let Some(outbox) = outbox.as_ref().filter(|_| news != AttachRequest::default()) {
                outbox
                    .try_send(news)
                    .map_err(|_| Failure::new(Reason::Unavailable, "the coordinator is not reading"))?;
            }
        }
    }

    fn obey(&mut self, message: Message) {
        match message {
            Message::Welcome(welcome) => {
                tracing::info!(node = self.name, slots = self.report.slots, "attached to the coordinator");
                self.is_attached.send_replace(true);
                self.lease_time.send_replace(from_proto(welcome.lease_time));
                welcome
                    .own_addresses
                    .iter()
                    .flat_map(|address| address.parse())
                    .for_each(|address| self.guard.protect(address));
            }
            Message::Assignment(assignment) => {
                self.runs.spawn(run::attempt(self.services.clone(), assignment, *self.lease_time.borrow()));
            }
            Message::Cancel(run) => self.services.leases.cancel(Some(&run)),
            Message::Drain(drain) => {
                self.departure.order(drain.time.map_or(self.options.drain_time, |time| from_proto(Some(time))))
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
