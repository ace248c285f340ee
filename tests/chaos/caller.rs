//! A caller that wants its order: it follows its run through every fault, and submits it again if the farm forgets it.

use paddock_proto::{
    Reason, Run, RunSpec, SubmitRunRequest, WatchRunRequest, run_service_client::RunServiceClient,
    watch_run_response::Event,
};
use paddock_shared::{Failure, connect::Connection, task::until_answered};
use tokio::time::timeout;
use tonic::{Response, Status};

use crate::{
    harness::{API_KEY, PATIENCE, connect},
    stage::Stage,
};

pub struct Caller {
    pub server: String,
    pub stage: Stage,
    pub order: usize,
    /// Only a flush excuses a farm for forgetting a run.
    pub expects_flush: bool,
}

impl Caller {
    /// The run's result, or why there was none.
    pub async fn buy(self, spec: RunSpec) -> Result<Run, String> {
        let client = RunServiceClient::new(connect(&self.server, API_KEY));
        let request = SubmitRunRequest { request_id: format!("order-{}", self.order), spec: Some(spec) };
        let buying = async {
            match self.submit_and_follow(&client, &request).await {
                Err(failure) if failure.reason == Reason::NotFound && self.expects_flush => {
                    self.submit_and_follow(&client, &request).await
                }
                ended => ended,
            }
        };
        let ended = timeout(PATIENCE, buying).await;
        self.stage.change(self.order, |order| order.has_ended = true);
        ended.map_err(|_| format!("no result in {PATIENCE:?}"))?.map_err(|failure| failure.message)
    }

    async fn submit_and_follow(
        &self,
        client: &RunServiceClient<Connection>,
        request: &SubmitRunRequest,
    ) -> Result<Run, Failure> {
        let accepted = until_answered(|| async { client.clone().submit_run(request.clone()).await }).await?;
        let id = accepted.run.unwrap_or_default().id;
        self.stage.change(self.order, |order| order.run_ids.push(id.clone()));
        until_answered(|| follow(client.clone(), id.clone())).await
    }
}

/// From the first event, so a result comes only once all of the run's records can be read.
async fn follow(mut client: RunServiceClient<Connection>, id: String) -> Result<Response<Run>, Status> {
    let mut events = client.watch_run(WatchRunRequest { id, after_sequence: 0 }).await?.into_inner();
    while let Some(message) = events.message().await? {
        if let Some(Event::Ended(run)) = message.event {
            return Ok(Response::new(run));
        }
    }
    Err(Status::unavailable("the events ended before the run"))
}
