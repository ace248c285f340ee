//! The work that the clock brings: ended leases, full-term queues, dead commands, and results to store.
//! Every coordinator sweeps; the scripts make it safe for several to do so at once.

use std::time::Duration;

use futures::future::try_join_all;
use paddock_proto::StoredRun;
use paddock_shared::Failure;

use crate::{Farm, state::key};

const PERIOD: Duration = Duration::from_millis(500);
/// Keeps any one script short, since Redis runs nothing beside it.
const BATCH: usize = 100;

impl Farm {
    pub async fn sweep(&self) {
        let mut ticks = tokio::time::interval(PERIOD);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            self.watchers.forget_unwatched();
            self.fleet.wake();
            if let Err(failure) = self.expire().await {
                tracing::warn!(%failure, "leases were not swept");
            }
        }
    }

    /// Apart from the sweep, so that a slow store never holds up a lease's end.
    pub async fn archive_for_ever(&self) {
        loop {
            tokio::time::sleep(PERIOD).await;
            if let Err(failure) = self.archive().await {
                tracing::warn!(%failure, "results wait to be stored");
            }
        }
    }

    /// Learns of other coordinators' changes when they are announced, and soon in any case.
    pub async fn follow_directory(&self) {
        loop {
            let _ = tokio::time::timeout(PERIOD * 2, self.directory_news.notified()).await;
            if let Err(failure) = self.directory.catch_up().await {
                tracing::warn!(%failure, "the directory may be out of date");
            }
        }
    }

    async fn expire(&self) -> Result<(), Failure> {
        let mut pools = vec![self.pool.clone()];
        // A command that is suspended sweeps nothing, and its run may hold a key that another waits for.
        if self.is_private {
            self.state.reap(None).await?;
            pools = self.state.query(redis::cmd("SMEMBERS").arg(key(&["private-pools"]))).await?;
        }
        for pool in &pools {
            while self.state.expire(pool, BATCH).await? == BATCH {}
        }
        Ok(())
    }

    /// Copies the results of ended runs to the store, where they outlive Redis.
    pub async fn archive(&self) -> Result<(), Failure> {
        loop {
            let ids = self.state.unarchived(BATCH as isize).await?;
            if ids.is_empty() {
                return Ok(());
            }
            let ended =
                self.state.read_runs(&ids.iter().map(String::as_str).collect::<Vec<_>>(), &Default::default()).await?;
            try_join_all(
                ended
                    .iter()
                    .map(|(id, snapshot)| async move { self.store.put_run(id, &StoredRun::from(snapshot)).await }),
            )
            .await?;
            self.state.mark_archived(&ids).await?;
        }
    }
}
