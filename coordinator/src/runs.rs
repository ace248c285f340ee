//! What callers can do with runs that exist: find, list, follow and cancel them. Each checks the caller first.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use paddock_proto::{watch_run_response::Event, *};
use paddock_shared::{Failure, is_id};
use serde_json::Map;
use tokio::sync::watch;

use crate::{
    Farm,
    api::paging,
    auth::{Caller, Scope},
    state::Index,
    store::PARALLEL_CALLS,
};

/// A filtered list looks at no more runs than this for one page.
const MAX_RUNS_SCANNED: usize = 5000;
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
                None => self.store.run(id).await,
            },
        }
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
        self.state.cancel(id).await?;
        Ok(self.find_run(caller, id).await?.run.unwrap_or_default())
    }

    pub async fn list_runs(&self, caller: &Caller, request: &ListRunsRequest) -> Result<ListRunsResponse, Failure> {
        let scope = caller.scope(&self.directory.read(), Role::Viewer)?;
        let mut filter = Map::new();
        let reason = if request.reason() == Reason::Unspecified { String::new() } else { request.reason().word() };
        for (field, wanted) in [
            ("site", &request.site.to_lowercase()),
            ("node", &request.node),
            ("trace_id", &request.trace_id),
            ("reason", &reason),
        ] {
            filter.extend((!wanted.is_empty()).then(|| (field.to_owned(), wanted.as_str().into())));
        }
        filter.extend(scope.is_fork.then(|| ("fork".to_owned(), true.into())));
        let size = paging::size(request.page_size);
        let (mut after, mut runs) = (paging::position(&request.page_token)?, Vec::new());
        let batch = size.max(100);
        for _ in 0..MAX_RUNS_SCANNED / batch {
            let page = self.state.scan(Index::RunsNewestFirst(&scope.to_string()), &after, batch).await?;
            let ids: Vec<&str> = page.iter().map(|(id, _)| id.as_str()).collect();
            let found = self.state.read_runs(&ids, &filter).await?;
            for (id, position) in &page {
                let run = found.get(id).map(|snapshot| snapshot.to_run());
                if let Some(run) = run.filter(|run| [RunStatus::Unspecified, run.status()].contains(&request.status()))
                {
                    if runs.len() == size {
                        return Ok(ListRunsResponse { runs, next_page_token: paging::token(&after) });
                    }
                    runs.push(run);
                }
                after.clone_from(position);
            }
            if page.len() < batch {
                return Ok(ListRunsResponse { runs, next_page_token: String::new() });
            }
        }
        Ok(ListRunsResponse { runs, next_page_token: paging::token(&after) })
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
            let StoredRun { run, record_attempts } = self.farm.find_run(&caller, &self.id).await?;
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
            let _ = tokio::time::timeout(RECHECK, self.news.changed()).await;
        }
    }
}
