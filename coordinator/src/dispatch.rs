//! Pushes queued runs to the nodes that are attached to this coordinator, as soon as there is a run and a slot.

use std::{collections::HashMap, sync::Mutex};

use paddock_proto::{Assignment, AttachResponse, Lease, Reason, RunSpec, attach_response::Message};
use paddock_shared::{Failure, budget::Limits, lock, random_id, spec::ValidRun};
use tokio::sync::{Notify, mpsc};
use tonic::Status;

use crate::{
    Farm,
    auth::Caller,
    resume::{self, Start},
    state::{Ending, Entry, Leased, RunDocument},
    vault::Purpose,
};

pub type Outbox = mpsc::Sender<Result<AttachResponse, Status>>;

struct Attached {
    name: String,
    caller: Caller,
    outbox: Outbox,
    free_slots: u32,
}

/// The attached nodes, by the id of their link.
#[derive(Default)]
pub struct Fleet {
    links: Mutex<HashMap<String, Attached>>,
    wake: Notify,
}

impl Fleet {
    pub fn attach(&self, name: String, caller: Caller, outbox: Outbox) -> String {
        let link = random_id();
        lock(&self.links).insert(link.clone(), Attached { name, caller, outbox, free_slots: 0 });
        link
    }

    pub fn detach(&self, link: &str) {
        lock(&self.links).remove(link);
    }

    fn turn_away(&self, link: &str, why: Failure) {
        if let Some(node) = lock(&self.links).remove(link) {
            let _ = node.outbox.try_send(Err(why.into()));
        }
    }

    pub fn offer(&self, link: &str, slots: u32) {
        if let Some(node) = lock(&self.links).get_mut(link) {
            node.free_slots = node.free_slots.saturating_add(slots);
        }
        self.wake();
    }

    pub fn wake(&self) {
        self.wake.notify_one();
    }

    /// If this is lost, the node's next renewal tells it.
    pub fn cancel(&self, node: &str, run: &str) {
        for attached in lock(&self.links).values().filter(|attached| attached.name == node) {
            send(&attached.outbox, Message::Cancel(run.to_owned()));
        }
    }

    /// Attached nodes and their free slots.
    pub fn size(&self) -> (usize, u32) {
        let links = lock(&self.links);
        (links.len(), links.values().map(|node| node.free_slots).sum())
    }

    /// The link and the name of the node with the most free slots.
    fn roomiest(&self) -> Option<(String, String, Caller)> {
        let links = lock(&self.links);
        let with_room = links.iter().filter(|(_, node)| node.free_slots > 0);
        with_room
            .max_by_key(|(_, node)| node.free_slots)
            .map(|(link, node)| (link.clone(), node.name.clone(), node.caller.clone()))
    }

    /// If this is lost, the lease ends and the run is queued again, at no cost to its attempts.
    fn assign(&self, link: &str, assignment: Assignment) {
        if let Some(node) = lock(&self.links).get_mut(link) {
            node.free_slots -= 1;
            send(&node.outbox, Message::Assignment(assignment));
        }
    }
}

pub fn send(outbox: &Outbox, message: Message) {
    if outbox.try_send(Ok(AttachResponse { message: Some(message) })).is_err() {
        tracing::warn!("a node is not reading its link");
    }
}

impl Farm {
    pub async fn dispatch(&self) {
        loop {
            self.fleet.wake.notified().await;
            if let Err(failure) = self.fill_slots().await {
                tracing::warn!(%failure, "dispatch waits for the next sweep");
            }
        }
    }

    async fn fill_slots(&self) -> Result<(), Failure> {
        while let Some((link, node, caller)) = self.fleet.roomiest() {
            if let Err(failure) = self.authenticate_again(&caller) {
                self.fleet.turn_away(&link, failure);
                continue;
            }
            let Some(leased) = self.state.lease(&self.pool, &node, self.policy.lease_time).await? else { break };
            let lease = leased.run.lease();
            match self.prepare(leased, &caller) {
                Ok(assignment) => self.fleet.assign(&link, assignment),
                Err(ending) => self.state.end_attempt(&lease, &ending).await?,
            }
        }
        Ok(())
    }

    /// The organisation may have changed its rules while the run waited.
    fn open_spec(&self, run: &RunDocument, sealed: &str) -> Result<RunSpec, Failure> {
        let is_retired = |name: &str| self.directory.read().is_retired(name);
        if is_retired(&run.organisation) || is_retired(&run.scope().to_string()) {
            return Err(Failure::new(Reason::Cancelled, "the run's project was deleted"));
        }
        let spec = self.vault.open(Purpose::Spec { run: &run.id }, sealed)?;
        match self.domains_of(&run.organisation) {
            Some(_) => Ok(self.within_domains(&run.organisation, ValidRun::new(spec, &Limits::NO_CEILING)?)?.spec),
            None => Ok(spec),
        }
    }

    fn prepare(&self, leased: Leased, node: &Caller) -> Result<Assignment, Ending> {
        let Leased { run, spec, ledger, entries, checkpoints } = leased;
        let mut entries: Vec<Entry> = entries.into_values().collect();
        entries.sort_by_key(|entry| entry.number);
        let (from, open_effect) =
            match resume::decide(&run, &ledger, &entries, |entry| checkpoints.contains_key(&entry.id)) {
                Start::FromTheBeginning => (None, None),
                Start::After(entry) => (Some(entry), None),
                Start::ByVerifying(entry) => (Some(entry), Some(entry.to_effect())),
                Start::Never(ending) => return Err(ending),
            };
        let unopened =
            |failure: Failure| Ending { reason: failure.reason, message: failure.message, ..Ending::default() };
        let checkpoint =
            from.map(|entry| self.vault.open(Purpose::Checkpoint { entry: &entry.id }, &checkpoints[&entry.id]));
        Ok(Assignment {
            lease: Some(Lease { proof: self.proof_of(&run.lease(), node), ..run.lease() }),
            spec: Some(self.open_spec(&run, &spec).map_err(unopened)?),
            attempt: run.attempts + 1,
            spent: Some(run.spent()),
            checkpoint: checkpoint.transpose().map_err(unopened)?,
            traceparent: run.traceparent,
            organisation: run.organisation,
            open_effect,
        })
    }
}
