//! Removes old runs from the store. A run's evidence goes after the operator's retention. Its result, and its key's
//! claim objects, stay for at least as long as Redis remembers the key. An effect that is unknown keeps them all.
//!
//! Ended runs are listed in the store by day, so this needs neither Redis's memory nor a walk over every run.

use std::time::{Duration, SystemTime};

use futures::TryStreamExt;
use object_store::path::Path;
use paddock_proto::EffectState;
use paddock_shared::{Failure, is_id, random_id};

use crate::{
    state::{State, key},
    store::{Store, object},
};

const DAY_SECONDS: u64 = 24 * 3600;
/// A day more than `RETENTION_MS` in `base.lua`.
const RESULT_TIME: Duration = Duration::from_secs(91 * DAY_SECONDS);
const LONGEST_PERIOD: Duration = Duration::from_secs(3600);

/// Folders of lists of runs.
const WITH_EVIDENCE: &str = "ended";
const WITH_RESULT: &str = "trimmed";

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}

/// A list is `STAGE/DAY/SECOND-RANDOM`, with an id on each line.
async fn note(store: &Store, stage: &str, ids: &[String], ended: u64) -> Result<(), Failure> {
    if ids.is_empty() {
        return Ok(());
    }
    let name = object(&[stage, &(ended / DAY_SECONDS).to_string(), &format!("{ended}-{}", &random_id()[..12])]);
    store.put(&name, ids.join("\n")).await
}

pub async fn note_ended(store: &Store, ids: &[String], ended: SystemTime) -> Result<(), Failure> {
    note(store, WITH_EVIDENCE, ids, seconds(ended)).await
}

fn leading_number(path: &Path) -> u64 {
    path.filename().and_then(|name| name.split('-').next()?.parse().ok()).unwrap_or(u64::MAX)
}

pub struct Retention<'a> {
    pub state: &'a State,
    pub store: &'a Store,
    pub time: Duration,
}

impl Retention<'_> {
    pub async fn apply_for_ever(&self) {
        loop {
            if let Err(failure) = self.apply(SystemTime::now()).await {
                tracing::warn!(%failure, "old runs wait to be removed");
            }
            tokio::time::sleep(self.time.clamp(Duration::from_secs(1), LONGEST_PERIOD)).await;
        }
    }

    /// Safe for several coordinators at once, and to stop at any point: a list goes only after its runs.
    pub async fn apply(&self, now: SystemTime) -> Result<(), Failure> {
        for (stage, time) in [(WITH_EVIDENCE, self.time), (WITH_RESULT, self.time.max(RESULT_TIME))] {
            let cutoff = seconds(now).saturating_sub(time.as_secs());
            for day in self.store.folders(&object(&[stage])).await? {
                if leading_number(&day) <= cutoff / DAY_SECONDS {
                    let lists: Vec<Path> = self.store.list(&day).try_collect().await?;
                    for list in lists.iter().filter(|list| leading_number(list) < cutoff) {
                        self.apply_to(stage, list, seconds(now)).await?;
                    }
                }
            }
        }
        Ok(())
    }

    async fn apply_to(&self, stage: &str, list: &Path, now: u64) -> Result<(), Failure> {
        let (mut held, mut trimmed) = (Vec::new(), Vec::new());
        for id in self.store.get_text(list).await?.unwrap_or_default().lines().filter(|id| is_id(id)).map(str::to_owned)
        {
            let Some(mut stored) = self.store.run(&id).await? else { continue };
            self.state.refresh_effects(&mut stored).await?;
            let own: Vec<_> =
                stored.run.iter().flat_map(|run| &run.effects).filter(|effect| effect.run_id == id).collect();
            // One that was known becomes unknown if Redis loses it and its key is used again.
            let unknown_again =
                self.state.read_unknown(&own.iter().map(|effect| effect.id.as_str()).collect::<Vec<_>>()).await?;
            if !unknown_again.is_empty() || own.iter().any(|effect| effect.state() == EffectState::Unknown) {
                held.push(id);
            } else if stage == WITH_EVIDENCE {
                // First, so that the result never counts records that are gone. It also keeps what has been resolved since.
                stored.record_attempts.clear();
                self.store.put_run(&id, &stored).await?;
                self.store.delete_evidence(&id).await?;

                trimmed.push(id);
            } else if self.state.query(redis::cmd("EXISTS").arg(key(&["ledger", &stored.ledger]))).await? {
                // Another run has used the key since, or an effect was resolved. Its claim objects need a run to go with.
                if own.is_empty() { self.store.delete_all(&object(&["runs", &id])).await? } else { held.push(id) }
            } else {
                self.forget_key(&id, &stored.ledger, now).await?;
                self.store.delete_all(&object(&["runs", &id])).await?;
            }
        }
        note(self.store, WITH_EVIDENCE, &held, now).await?;
        note(self.store, WITH_RESULT, &trimmed, leading_number(list)).await?;
        self.store.delete(list).await
    }

    /// If Redis has lost the ledger, the claim objects are all that guards the key. So they go only when each is old
    /// and no other run that made one is still kept. The last such run to go takes them along.
    async fn forget_key(&self, leaving: &str, ledger: &str, now: u64) -> Result<(), Failure> {
        // With no name, the folders below would be every key's.
        if ledger.is_empty() {
            return Ok(());
        }
        for claim in self.store.claims(ledger).await? {
            let is_young = claim.claimed_ms / 1000 + RESULT_TIME.as_secs() > now;
            if is_young || (claim.run != leaving && self.store.run(&claim.run).await?.is_some()) {
                return Ok(());
            }
        }
        self.store.delete_all(&object(&["checkpoints", ledger])).await?;
        self.store.delete_all(&object(&["claims", ledger])).await
    }
}
