//! Submits a run and follows it to its end, whatever happens to the farm meanwhile.

use paddock_proto::{CancelRunRequest, Reason, Run, StepRecord, SubmitRunRequest};
use paddock_shared::Failure;
use tokio_util::sync::CancellationToken;

use crate::{
    client::{Client, ask},
    result::without_farm,
};

/// A farm that has lost its Redis has forgotten the run. Submitting it again is safe: the store remembers its claims.
const MAX_SUBMITS: usize = 3;

pub enum News<'a> {
    Taken,
    Step(&'a StepRecord),
    Cancelling,
}

pub struct Follower<'a, L, N> {
    pub client: &'a Client,
    /// Cancels the run.
    pub stop: &'a CancellationToken,
    /// Says where in the caller's input a refused field is.
    pub locate: L,
    pub tell: N,
}

impl<L: Fn(Failure) -> Failure, N: Fn(News<'_>)> Follower<'_, L, N> {
    /// A run that the farm refused has a result too.
    pub async fn carry_out(&self, request: &SubmitRunRequest) -> (Run, Vec<StepRecord>) {
        let (mut run, mut steps) = self.submit_and_follow(request).await;
        for _ in 1..MAX_SUBMITS {
            if run.reason() == Reason::NotFound {
                let first_id = run.id;
                (run, steps) = self.submit_and_follow(request).await;
                run.safe_to_retry &= !run.id.is_empty() || first_id.is_empty();
            }
        }
        // A run that was never taken has not seen its key's ledger.
        run.safe_to_retry &= !run.id.is_empty() || request.spec.iter().all(|spec| spec.effect_key.is_empty());
        (run, steps)
    }

    async fn submit_and_follow(&self, request: &SubmitRunRequest) -> (Run, Vec<StepRecord>) {
        let (client, mut steps) = (self.client, Vec::new());
        if self.stop.is_cancelled() {
            let stopped = Failure::new(Reason::Cancelled, "the command was stopped before the run began");
            return (without_farm("", stopped), steps);
        }
        let id = match ask!(client.runs.submit_run(request.clone())) {
            Ok(reply) => reply.run.unwrap_or_default().id,
            Err(failure) if failure.field.is_some() => return (without_farm("", (self.locate)(failure)), steps),
            Err(failure) => return (without_farm("", failure), steps),
        };
        (self.tell)(News::Taken);
        let mut sequence = 0;
        let following = client.watch(&id, &mut sequence, |step| {
            (self.tell)(News::Step(&step));
            steps.push(step);
        });
        let cancelling = async {
            self.stop.cancelled().await;
            (self.tell)(News::Cancelling);
            match ask!(client.runs.cancel_run(CancelRunRequest { id: id.clone() })) {
                Ok(_) => std::future::pending().await,
                Err(failure) => failure,
            }
        };
        let ended = tokio::select! {
            ended = following => ended,
            failure = cancelling => Err(failure),
        };
        (ended.unwrap_or_else(|failure| without_farm(&id, failure)), steps)
    }
}
