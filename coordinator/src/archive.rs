//! Moves what an ended run leaves from Redis to the store. Redis lets go only once the store has it.

use std::time::{Duration, SystemTime};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use opentelemetry::KeyValue;
use paddock_proto::{Reason, StoredRun, Word};
use paddock_shared::{
    Failure,
    failure::{reason_code, status_of},
};

use crate::{
    Farm,
    metrics::METRICS,
    retention::note_ended,
    state::{Filter, RunDocument, Sealed, Snapshot},
    store::object,
};

const PERIOD: Duration = Duration::from_millis(500);
/// Keeps any one script short, since Redis runs nothing beside it.
const BATCH: usize = 100;
/// A write to S3 takes tens of milliseconds, and a thousand runs may end in a second.
const PARALLEL_WRITES: usize = 50;

pub fn checkpoint_object(ledger: &str, entry: &str) -> Path {
    object(&["checkpoints", ledger, entry])
}

/// Once for each run, however it ended.
fn account_for(run: &RunDocument) {
    METRICS.ended(run);
    let outcome = [("status", status_of(run.reason).word()), ("reason", reason_code(run.reason))];
    run.trace("run", run.created_ms, run.ended_ms, outcome.map(|(key, word)| KeyValue::new(key, word)).into());
}

impl Farm {
    /// Apart from the sweep, so that a slow store never holds up a lease's end.
    pub async fn archive_for_ever(&self) {
        loop {
            tokio::time::sleep(PERIOD).await;
            if let Err(failure) = self.archive().await {
                tracing::warn!(%failure, "results wait to be stored");
            }
        }
    }

    pub async fn archive(&self) -> Result<(), Failure> {
        loop {
            let ids = self.state.unarchived(BATCH as isize).await?;
            if ids.is_empty() {
                return Ok(());
            }
            let ended =
                self.state.read_runs(&ids.iter().map(String::as_str).collect::<Vec<_>>(), &Filter::default()).await?;
            let writes: Vec<_> = ended.values().flatten().map(|snapshot| self.archive_run(snapshot)).collect();
            let results = stream::iter(writes).buffer_unordered(PARALLEL_WRITES).try_collect::<()>();
            tokio::try_join!(results, note_ended(&self.store, &ids, SystemTime::now()))?;
            for id in self.state.retire(&ids).await?.keys() {
                ended.get(id).into_iter().flatten().for_each(|snapshot| account_for(&snapshot.run));
            }
            if ids.len() < BATCH {
                return Ok(());
            }
        }
    }

    async fn archive_run(&self, snapshot: &Snapshot) -> Result<(), Failure> {
        let run = &snapshot.run;
        self.store.put_run(&run.id, &StoredRun::from(snapshot)).await?;
        // A later run with the same effect key may go on from these, and each holds a whole session.
        if run.reason != Reason::Unspecified && !snapshot.entries.is_empty() {
            for checkpoint in self.state.checkpoints(&run.ledger).await? {
                if let Sealed { entry: Some(entry), sealed, .. } = &checkpoint {
                    self.store.put(&checkpoint_object(&run.ledger, entry), sealed.clone()).await?;
                    self.state.replace_sealed(&checkpoint, "").await?;
                }
            }
        }
        Ok(())
    }
}
