//! The gRPC services. They parse requests and shape replies; the rules are elsewhere.

mod nodes;
mod operator;
mod paging;
mod runs;

use std::sync::Arc;

use paddock_proto::{Reason, StepRecord, StoredRun};
use paddock_shared::{Failure, is_id};
use tonic::{Response, Status};

use crate::Farm;

/// How many step records are fetched from the store at once.
const PARALLEL_READS: usize = 16;

type Reply<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub struct Api(pub Arc<Farm>);

impl Farm {
    /// From Redis or, once it has left there, from the store.
    async fn find_run(&self, id: &str) -> Result<StoredRun, Failure> {
        let found = match is_id(id) {
            false => None,
            true => match self.state.read_run(id).await? {
                Some(snapshot) => Some(StoredRun::from(&snapshot)),
                None => self.store.run(id).await?,
            },
        };
        found.ok_or_else(|| {
            Failure::new(Reason::NotFound, "there is no run with this id; `paddock list` shows the runs")
        })
    }

    /// Up to `count` of a run's records, after the first `skip`.
    async fn records(&self, id: &str, attempts: &[u32], skip: usize, count: usize) -> Result<Vec<StepRecord>, Failure> {
        use futures::{StreamExt, TryStreamExt};
        let reads: Vec<_> = (1..)
            .zip(attempts)
            .skip(skip)
            .take(count)
            .map(|(number, attempt)| self.store.step(id, *attempt, number))
            .collect();
        futures::stream::iter(reads).buffered(PARALLEL_READS).try_collect().await
    }
}
