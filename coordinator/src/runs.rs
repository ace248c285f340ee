//! What callers can do with runs that exist: find, read and cancel them. Each checks the caller first.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use paddock_proto::*;
use paddock_shared::{Failure, is_id};

use crate::{
    Farm,
    api::paging,
    auth::{Caller, Scope},
    state::Filter,
    store::PARALLEL_CALLS,
};

impl From<&Run> for Scope {
    fn from(run: &Run) -> Self {
        Self { organisation: run.organisation.clone(), project: run.project.clone(), is_fork: run.fork }
    }
}

pub fn seen_by(caller: &Caller, found: Option<StoredRun>) -> Result<StoredRun, Failure> {
    let is_seen = |found: &StoredRun| found.run.as_ref().is_some_and(|run| caller.sees(&run.into()));
    let missing = || Failure::new(Reason::NotFound, "you have no run with this id; `paddock list` shows the runs");
    found.filter(is_seen).ok_or_else(missing)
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
        seen_by(caller, self.stored_run(id).await?)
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
}
