//! The work that the clock brings: ended leases, full-term queues, dead commands, and others' changes.
//! Every coordinator sweeps; the scripts make it safe for several to do so at once.

use std::time::Duration;

use paddock_shared::Failure;

use crate::{Farm, retention::Retention, state::key, store::object};

const PERIOD: Duration = Duration::from_millis(500);
/// Keeps any one script short, since Redis runs nothing beside it.
const BATCH: usize = 100;
const SESSION_PERIOD: Duration = Duration::from_secs(3600);

impl Farm {
    pub async fn sweep(&self) {
        let mut ticks = tokio::time::interval(PERIOD);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            self.watchers.forget_unwatched();
            self.fleet.wake.notify_one();
            if let Err(failure) = self.expire().await {
                tracing::warn!(%failure, "leases were not swept");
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
            self.review_nodes();
        }
    }

    /// Without a retention, nothing is removed.
    pub async fn remove_old(&self, retention: Option<Duration>) {
        let Some(time) = retention else { return };
        let sessions = async {
            loop {
                if let Err(failure) = self.live_sessions(&object(&["sessions"])).await {
                    tracing::warn!(%failure, "expired sessions wait to be removed");
                }
                tokio::time::sleep(SESSION_PERIOD).await;
            }
        };
        let runs = Retention { state: &self.state, store: &self.store, time };
        tokio::join!(runs.apply_for_ever(), sessions);
    }

    async fn expire(&self) -> Result<(), Failure> {
        // A Redis that has lost the pauses would time their runs out.
        self.copy_rules(false).await?;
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
}
