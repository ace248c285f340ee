//! The callers' API.

use std::{pin::Pin, sync::Arc, time::Duration};

use futures::{Stream, TryStreamExt, stream};
use paddock_proto::{run_service_server::RunService, watch_run_response::Event, *};
use paddock_shared::{Failure, telemetry};
use serde_json::Map;
use tokio::sync::watch;
use tonic::{Request, Response, Status};
use tracing::Instrument;

use super::{Api, Reply, paging};
use crate::{Farm, state::Index};

/// A filtered list looks at no more runs than this for one page.
const MAX_RUNS_SCANNED: usize = 5000;
/// A watcher looks by itself this often, in case an announcement was lost.
const RECHECK: Duration = Duration::from_secs(2);

#[tonic::async_trait]
impl RunService for Api {
    type WatchRunStream = Pin<Box<dyn Stream<Item = Result<WatchRunResponse, Status>> + Send>>;

    async fn submit_run(&self, request: Request<SubmitRunRequest>) -> Reply<SubmitRunResponse> {
        let span = tracing::info_span!("submit");
        if let Some(parent) = request.metadata().get("traceparent").and_then(|value| value.to_str().ok()) {
            telemetry::adopt(&span, parent);
        }
        let SubmitRunRequest { request_id, spec } = request.into_inner();
        let run = self.0.admit(request_id, spec.unwrap_or_default()).instrument(span).await?;
        Ok(Response::new(SubmitRunResponse { run: Some(run) }))
    }

    async fn get_run(&self, request: Request<GetRunRequest>) -> Reply<GetRunResponse> {
        Ok(Response::new(GetRunResponse { run: self.0.find_run(&request.get_ref().id).await?.run }))
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        Ok(Response::new(list(&self.0, request.get_ref()).await?))
    }

    async fn watch_run(&self, request: Request<WatchRunRequest>) -> Reply<Self::WatchRunStream> {
        let WatchRunRequest { id, after_sequence } = request.into_inner();
        let news = self.0.watchers.subscribe(&id);
        let watcher = Watcher { farm: self.0.clone(), id, sent: after_sequence, news };
        let batches = stream::try_unfold(Some(watcher), async |watcher| {
            let Some(mut watcher) = watcher else { return Ok::<_, Status>(None) };
            let (events, ended) = watcher.next().await?;
            Ok(Some((stream::iter(events.into_iter().map(Ok)), (!ended).then_some(watcher))))
        });
        Ok(Response::new(Box::pin(batches.try_flatten())))
    }

    async fn cancel_run(&self, request: Request<CancelRunRequest>) -> Reply<CancelRunResponse> {
        let id = &request.get_ref().id;
        self.0.state.cancel(id).await?;
        Ok(Response::new(CancelRunResponse { run: self.0.find_run(id).await?.run }))
    }

    async fn list_steps(&self, request: Request<ListStepsRequest>) -> Reply<ListStepsResponse> {
        let ListStepsRequest { run_id, page_size, page_token } = request.get_ref();
        let skip = match paging::position(page_token)?.as_str() {
            "" => 0,
            position => position.parse::<u32>().map_err(|_| paging::bad_token())? as usize,
        };
        let attempts = self.0.find_run(run_id).await?.record_attempts;
        let steps = self.0.records(run_id, &attempts, skip, paging::size(*page_size)).await?;
        let next = skip + steps.len();
        let next_page_token = if next < attempts.len() { paging::token(&next.to_string()) } else { String::new() };
        Ok(Response::new(ListStepsResponse { steps, next_page_token }))
    }

    async fn get_file(&self, request: Request<GetFileRequest>) -> Reply<GetFileResponse> {
        let GetFileRequest { run_id, name } = request.get_ref();
        Ok(Response::new(GetFileResponse { content: self.0.store.file(run_id, name).await? }))
    }
}

async fn list(farm: &Farm, request: &ListRunsRequest) -> Result<ListRunsResponse, Failure> {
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
    let size = paging::size(request.page_size);
    let (mut after, mut runs) = (paging::position(&request.page_token)?, Vec::new());
    let batch = size.max(100);
    for _ in 0..MAX_RUNS_SCANNED / batch {
        let page = farm.state.scan(Index::RunsNewestFirst, &after, batch).await?;
        let found = farm.state.read_runs(&page.iter().map(|(id, _)| id.as_str()).collect::<Vec<_>>(), &filter).await?;
        for (id, position) in &page {
            let run = found.get(id).map(|snapshot| snapshot.to_run());
            if let Some(run) = run.filter(|run| [RunStatus::Unspecified, run.status()].contains(&request.status())) {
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

struct Watcher {
    farm: Arc<Farm>,
    id: String,
    sent: u32,
    news: watch::Receiver<()>,
}

impl Watcher {
    /// Waits for the next events, and says whether they are the last.
    async fn next(&mut self) -> Result<(Vec<WatchRunResponse>, bool), Failure> {
        loop {
            self.news.mark_unchanged();
            let StoredRun { run, record_attempts } = self.farm.find_run(&self.id).await?;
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
