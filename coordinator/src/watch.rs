//! Follows a run. Its watchers share their reads, so a thousand cost Redis and the store little more than one.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{Stream, TryStreamExt, stream};
use paddock_proto::{watch_run_response::Event, *};
use paddock_shared::{Failure, task};
use tokio::sync::{Mutex, watch};

use crate::{Farm, auth::Caller, runs::seen_by};

/// A watcher looks by itself this often, in case an announcement was lost.
const RECHECK: Duration = Duration::from_secs(2);

/// The latest reading of one run.
pub type Feed = Mutex<Reading>;

#[derive(Default)]
pub struct Reading {
    began: Option<Instant>,
    found: Option<StoredRun>,
    /// From the first. A stored record never changes, so each is read once.
    records: Vec<StepRecord>,
    /// Those who waited through a failed read fail with it, and do not each wait out another.
    failed: Option<(Instant, Failure)>,
}

impl Farm {
    /// Ends when a run is worth another look.
    pub async fn next_news(&self, news: &mut watch::Receiver<Arc<Feed>>) -> Result<(), Failure> {
        self.unless_stopping(tokio::time::timeout(RECHECK, news.changed())).await.map(drop)
    }

    /// Each record after number `sent`, and then the result.
    pub fn watch_run(
        self: &Arc<Self>,
        caller: Caller,
        id: String,
        sent: u32,
    ) -> impl Stream<Item = Result<WatchRunResponse, Failure>> + use<> {
        let watcher =
            Watcher { farm: self.clone(), news: self.watchers.subscribe(&id), caller, id, sent, has_read: false };
        let batches = stream::try_unfold(Some(watcher), async |watcher| {
            let Some(mut watcher) = watcher else { return Ok::<_, Failure>(None) };
            let (events, ended) = watcher.next().await?;
            Ok(Some((stream::iter(events.into_iter().map(Ok)), (!ended).then_some(watcher))))
        });
        batches.try_flatten()
    }
}

struct Watcher {
    farm: Arc<Farm>,
    caller: Caller,
    id: String,
    sent: u32,
    has_read: bool,
    news: watch::Receiver<Arc<Feed>>,
}

impl Watcher {
    /// Waits for the next events, and says whether they are the last.
    async fn next(&mut self) -> Result<(Vec<WatchRunResponse>, bool), Failure> {
        loop {
            if std::mem::replace(&mut self.has_read, true) {
                self.farm.next_news(&mut self.news).await?;
            }
            self.news.mark_unchanged();
            let (StoredRun { run, record_attempts, .. }, records) = self.read().await?;
            let step =
                |record: StepRecord| WatchRunResponse { sequence: record.number, event: Some(Event::Step(record)) };
            let mut events: Vec<_> = records.into_iter().map(step).collect();
            let stored = record_attempts.len() as u32;
            if let Some(ended) = run.filter(|run| run.end_time.is_some()) {
                events.extend(
                    (self.sent <= stored)
                        .then_some(WatchRunResponse { sequence: stored + 1, event: Some(Event::Ended(ended)) }),
                );
                return Ok((events, true));
            }
            if !events.is_empty() {
                self.sent = stored;
                return Ok((events, false));
            }
        }
    }

    /// The run as it stands, and its records after those that were sent.
    async fn read(&self) -> Result<(StoredRun, Vec<StepRecord>), Failure> {
        let (farm, caller, id) = (self.farm.clone(), self.caller.clone(), self.id.clone());
        let (asked, feed, sent) = (Instant::now(), self.news.borrow().clone(), self.sent as usize);
        // A stream is not polled while its client takes nothing, so only a task of its own may hold the feed.
        let reading = task::spawn(async move {
            let mut reading = feed.lock().await;
            let found = reading.run(&farm, &id, asked).await?;
            let found = seen_by(&farm.authenticate_again(&caller)?, found)?;
            let unsent =
                reading.records(&farm, &id, &found.record_attempts).await?.iter().skip(sent).cloned().collect();
            Ok((found, unsent))
        });
        reading.await.map_err(Failure::internal)?
    }
}

impl Reading {
    async fn run(&mut self, farm: &Farm, id: &str, asked: Instant) -> Result<Option<StoredRun>, Failure> {
        if let Some((_, failure)) = self.failed.as_ref().filter(|(failed, _)| *failed > asked) {
            return Err(failure.clone());
        }
        // One that began earlier may have missed the news that woke this watcher.
        if self.began.is_none_or(|began| began <= asked) {
            let began = Some(Instant::now());
            (self.found, self.began) = (self.noting_failure(farm.stored_run(id).await)?, began);
        }
        Ok(self.found.clone())
    }

    async fn records(&mut self, farm: &Farm, id: &str, attempts: &[u32]) -> Result<&[StepRecord], Failure> {
        // Redis can lose its last write in a failover, and another attempt then takes that number.
        let kept =
            self.records.iter().zip(attempts).take_while(|(record, attempt)| record.attempt == **attempt).count();
        self.records.truncate(kept);
        let more = self.noting_failure(farm.records(id, attempts, kept, usize::MAX).await)?;
        self.records.extend(more);
        Ok(&self.records)
    }

    fn noting_failure<T>(&mut self, read: Result<T, Failure>) -> Result<T, Failure> {
        read.inspect_err(|failure| self.failed = Some((Instant::now(), failure.clone())))
    }
}
