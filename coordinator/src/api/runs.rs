//! The callers' API.

use futures::{TryStreamExt, stream::BoxStream};
use paddock_proto::{run_service_server::RunService, *};
use tonic::{Request, Response, Status};
use tracing::Instrument;

use super::{Api, Reply, submit_span};

#[tonic::async_trait]
impl RunService for Api {
    type WatchRunStream = BoxStream<'static, Result<WatchRunResponse, Status>>;

    async fn submit_run(&self, request: Request<SubmitRunRequest>) -> Reply<SubmitRunResponse> {
        let span = submit_span(&request);
        let (caller, SubmitRunRequest { request_id, spec }) = self.open(request)?;
        let run = self.0.submit(&caller, request_id, spec.unwrap_or_default()).instrument(span).await?;
        Ok(Response::new(SubmitRunResponse { run: Some(run) }))
    }

    async fn get_run(&self, request: Request<GetRunRequest>) -> Reply<GetRunResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(GetRunResponse { run: self.0.find_run(&caller, &request.id).await?.run }))
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(self.0.list_runs(&caller, &request).await?))
    }

    async fn watch_run(&self, request: Request<WatchRunRequest>) -> Reply<Self::WatchRunStream> {
        let (caller, WatchRunRequest { id, after_sequence }) = self.open(request)?;
        // Over HTTP, a refusal has its status only before the stream begins.
        self.0.find_run(&caller, &id).await?;
        Ok(Response::new(Box::pin(self.0.watch_run(caller, id, after_sequence).err_into())))
    }

    async fn cancel_run(&self, request: Request<CancelRunRequest>) -> Reply<CancelRunResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(CancelRunResponse { run: Some(self.0.cancel_run(&caller, &request.id).await?) }))
    }

    async fn cancel_runs(&self, request: Request<CancelRunsRequest>) -> Reply<CancelRunsResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(CancelRunsResponse { cancelled: self.0.cancel_runs(&caller, &request).await? }))
    }

    async fn list_steps(&self, request: Request<ListStepsRequest>) -> Reply<ListStepsResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(self.0.list_steps(&caller, &request).await?))
    }

    async fn get_file(&self, request: Request<GetFileRequest>) -> Reply<GetFileResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(GetFileResponse { content: self.0.run_file(&caller, &request.run_id, &request.name).await? }))
    }
}
