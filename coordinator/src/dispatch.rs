//! Pushes queued runs to the nodes that are attached to this coordinator, as soon as there is a run and a slot.
//! Which run is next is for `lease.lua` to say.

use std::sync::Arc;

use opentelemetry::KeyValue;
use paddock_proto::{Assignment, Checkpoint, Lease, Reason, RunSpec, attach_response::Message};
use paddock_shared::{Failure, budget::Limits, span_under, spec::ValidRun};
use tokio::task::JoinSet;
use tracing::Instrument;

use crate::{
    Farm,
    archive::checkpoint_object,
    fleet::Peer,
    metrics::METRICS,
    resume::{self, Start},
    state::{Ending, Entry, Leased, RunDocument},
    vault::Purpose,
};

/// Runs that one call to Redis may lease.
const BATCH: usize = 32;

impl Farm {
    pub async fn dispatch(self: &Arc<Self>) {
        let mut deliveries = JoinSet::new();
        loop {
            self.fleet.wake.notified().await;
            while deliveries.try_join_next().is_some() {}
            if let Err(failure) = self.fill_slots(&mut deliveries).await {
                tracing::warn!(%failure, "dispatch waits for the next sweep");
            }
        }
    }

    /// One batch for each class of node. If there may be more to do, it asks for another round.
    async fn fill_slots(self: &Arc<Self>, deliveries: &mut JoinSet<()>) -> Result<(), Failure> {
        // Once one class has run dry, it is known which labels the runs that are left need.
        let mut unmet: Option<Vec<String>> = None;
        for class in self.fleet.classes_with_room() {
            if unmet.as_ref().is_some_and(|unmet| !unmet.iter().any(|selector| class.meets(selector))) {
                continue;
            }
            let (slots, version) = (self.fleet.free_slots(&class, BATCH), self.directory.read().number);
            let names: Vec<&str> = slots.iter().map(|slot| slot.name.as_str()).collect();
            let batch = self.state.lease(&self.pool, version, &class, &names, self.policy.lease_time).await?;
            if batch.is_stale {
                self.copy_rules(false).await?;
            }
            if batch.is_stale || batch.has_more || batch.leased.len() == BATCH {
                self.fleet.wake.notify_one();
            }
            if batch.leased.len() < slots.len() && class.organisation.is_none() {
                unmet = Some(batch.unmet.into_keys().collect());
            }
            for (slot, leased) in slots.into_iter().zip(batch.leased) {
                self.fleet.take_slot(slot.link);
                let span = span_under!(&leased.run.traceparent, "dispatch", run = leased.run.id);
                deliveries.spawn(self.clone().deliver(slot, leased).instrument(span));
            }
        }
        Ok(())
    }

    /// If the assignment is lost, the lease ends and the run is queued again, at no cost to its attempts.
    async fn deliver(self: Arc<Self>, node: Arc<Peer>, leased: Leased) {
        let lease = leased.run.lease();
        METRICS.waited(leased.run.trace(
            "queue",
            leased.run.queued_ms.unwrap_or_default(),
            None,
            vec![KeyValue::new("node", node.name.clone())],
        ));
        let ended = match self.prepare(leased, &node).await {
            Ok(Ok(assignment)) => {
                if self.fleet.send(node.link, Message::Assignment(assignment)) {
                    return;
                }
                let message = format!("node {} left before it had the run", node.name);
                self.state.end_attempt(&lease, &Ending { reason: Reason::NodeLost, message, ..Ending::default() }).await
            }
            Ok(Err(ending)) => {
                METRICS.repeat_stopped("effect_key");
                self.state.end_attempt(&lease, &ending).await
            }
            Err(failure) if failure.is_maybe_done() => Err(failure),
            Err(Failure { reason, message, .. }) => {
                self.state.end_attempt(&lease, &Ending { reason, message, ..Ending::default() }).await
            }
        };
        if let Err(failure) = ended {
            tracing::warn!(%failure, run = lease.run_id, "a run waits for its lease to end");
        }
        let _ = self.fleet.hear(node.link, 1, None);
    }

    async fn prepare(&self, leased: Leased, node: &Peer) -> Result<Result<Assignment, Ending>, Failure> {
        let Leased { run, spec, ledger, entries, checkpoints } = leased;
        let mut entries: Vec<Entry> = entries.into_values().collect();
        entries.sort_by_key(|entry| entry.number);
        let (from, open_effect) = match resume::decide(&run, &ledger, &entries, |entry| {
            checkpoints.contains_key(&entry.id) && run.may_go_on_from(entry)
        }) {
            Start::FromTheBeginning => (None, None),
            Start::After(entry) => (Some(entry), None),
            Start::ByVerifying(entry) => (Some(entry), Some(entry.to_effect())),
            Start::Never(mut ending) => {
                // The first run's result may have outlived its retention. The last to reuse it has a copy.
                for earlier in ending.reused_from.clone().iter().flat_map(|first| [first, &ledger.last_run]) {
                    if let Some(earlier) = self.stored_run(earlier).await?.and_then(|stored| stored.run) {
                        ending.output = earlier.output.as_ref().map(crate::state::output_json);
                        break;
                    }
                }
                return Ok(Err(ending));
            }
        };
        let checkpoint = match from {
            Some(entry) => Some(self.open_checkpoint(entry, &checkpoints[&entry.id]).await?),
            None => None,
        };
        Ok(Ok(Assignment {
            lease: Some(Lease { proof: self.proof_of(&run.lease(), &node.caller), ..run.lease() }),
            spec: Some(self.open_spec(&run, &spec)?),
            attempt: run.attempts + 1,
            spent: Some(run.spent()),
            checkpoint,
            traceparent: run.traceparent,
            organisation: run.organisation,
            open_effect,
        }))
    }

    /// In Redis, one that has left for the store is empty.
    async fn open_checkpoint(&self, entry: &Entry, in_redis: &str) -> Result<Checkpoint, Failure> {
        let stored = match in_redis {
            "" => self.store.get_text(&checkpoint_object(&entry.ledger, &entry.id)).await?,
            _ => None,
        };
        self.vault.open(Purpose::Checkpoint { entry: &entry.id }, stored.as_deref().unwrap_or(in_redis))
    }

    /// Under the organisation's rules as they are now, which may not be those that it was submitted under.
    fn open_spec(&self, run: &RunDocument, sealed: &str) -> Result<RunSpec, Failure> {
        if self.directory.read().is_deleted(&run.scope()) {
            return Err(Failure::new(Reason::Cancelled, "the run's project was deleted"));
        }
        let spec = self.vault.open(Purpose::Spec { run: &run.id }, sealed)?;
        match self.domains_of(&run.organisation) {
            Some(_) => Ok(self.within_domains(&run.organisation, ValidRun::new(spec, &Limits::NO_CEILING)?)?.spec),
            None => Ok(spec),
        }
    }
}
