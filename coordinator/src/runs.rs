//! What callers can do with runs that exist: find, follow and cancel them. Each checks the caller first.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use paddock_proto::{watch_run_response::Event, *};
use paddock_shared::{Failure, is_id};

use tokio::sync::watch;

use crate::{
    Farm,
    api::paging,
    auth::{Caller, Scope},
    state::Filter,
    store::PARALLEL_CALLS,
};

/// A watcher looks by itself this often, in case an announcement was lost.
const RECHECK: Duration = Duration::from_secs(2);

impl From<&Run> for Scope {
    fn from(run: &Run) -> Self {
        Self { organisation: run.organisation.clone(), project: run.project.clone(), is_fork: run.fork }
    }
}

impl Farm {
    /// From Redis or, once it has left there, from the store. For whoever it belongs to.
    pub async fn stored_run(&self, id: &str) -> Result<Option<StoredRun>, Failure> {
        match is_id(id) {
            false => Ok(None),
            true => match self.state.read_run(id).await? {
                Some(snapshot) => Ok(Some(StoredRun::from(&snapshot))),
                None => self.archived_run(id).await,
            },
        }
    }

    pub async fn archived_run(&self, id: &str) -> Result<Option<StoredRun>, Failure> {
        let Some(mut stored) = self.store.run(id).await? else { return Ok(None) };
        self.state.refresh_effects(&mut stored).await.map(|()| Some(stored))
    }

    pub async fn find_run(&self, caller: &Caller, id: &str) -> Result<StoredRun, Failure> {
        let is_seen = |found: &StoredRun| found.run.as_ref().is_some_and(|run| caller.sees(&run.into()));
        self.stored_run(id).await?.filter(is_seen).ok_or_else(|| {
            Failure::new(Reason::NotFound, "you have no run with this id; `paddock list` shows the runs")
        })
    }

    /// Up to `count` of a run's records, after the first `skip`.
    pub async fn records(
        &self,
        id: &str,
        attempts: &[u32],
        skip: usize,
        count: usize,
    ) -> Result<Vec<StepRecord>, Failure> {
        let reads: Vec<_> = (1..)
            .zip(attempts)
            .skip(skip)
            .take(count)
            .map(|(number, attempt)| self.store.step(id, *attempt, number))
            .collect();
        stream::iter(reads).buffered(PARALLEL_CALLS).try_collect().await
    }

    pub async fn list_steps(&self, caller: &Caller, request: &ListStepsRequest) -> Result<ListStepsResponse, Failure> {
        let skip = paging::number(&request.page_token)?.unwrap_or(0) as usize;
        let attempts = self.find_run(caller, &request.run_id).await?.record_attempts;
        let steps = self.records(&request.run_id, &attempts, skip, paging::size(request.page_size)).await?;
        let next = skip + steps.len();
        let next_page_token = if next < attempts.len() { paging::token(&next.to_string()) } else { String::new() };
        Ok(ListStepsResponse { steps, next_page_token })
    }

    pub async fn run_file(&self, caller: &Caller, id: &str, name: &str) -> Result<Bytes, Failure> {
        self.find_run(caller, id).await?;
        self.store.file(id, name).await
    }

    pub async fn cancel_run(&self, caller: &Caller, id: &str) -> Result<Run, Failure> {
        caller.must_be(Role::Member, &Scope::from(&self.find_run(caller, id).await?.run.unwrap_or_default()))?;
        self.state.cancel(&[id.to_owned()], &Filter::default(), "a caller cancelled the run").await?;
        Ok(self.find_run(caller, id).await?.run.unwrap_or_default())
    }

    /// Ends when a run is worth another look.
    pub async fn next_news(&self, news: &mut watch::Receiver<()>) -> Result<(), Failure> {
        self.unless_stopping(tokio::time::timeout(RECHECK, news.changed())).await.map(drop)
    }

    /// Each record after number `sent`, and then the result.
    pub fn watch_run(
        self: &Arc<Self>,
        caller: Caller,
        id: String,
        sent: u32,
    ) -> impl Stream<Item = Result<WatchRunResponse, Failure>> + use<> {
        let watcher = Watcher { farm: self.clone(), news: self.watchers.subscribe(&id), caller, id, sent };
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
    news: watch::Receiver<()>,
}

impl Watcher {
    /// Waits for the next events, and says whether they are the last.
    async fn next(&mut self) -> Result<(Vec<WatchRunResponse>, bool), Failure> {
        loop {
            self.news.mark_unchanged();
            let caller = self.farm.authenticate_again(&self.caller)?;
            let StoredRun { run, record_attempts, .. } = self.farm.find_run(&caller, &self.id).await?;
            let records = self.farm.records(&self.id, &record_attempts, self.sent as usize, usize::MAX).await?;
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
            self.farm.next_news(&mut self.news).await?;
        }
    }
}
