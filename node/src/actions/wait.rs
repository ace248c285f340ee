use paddock_proto::Reason;
use paddock_shared::{Failure, budget::from_proto};
use tokio::time::{sleep, timeout_at};

use crate::run::Turn;

pub async fn perform(turn: &mut Turn<'_>, time: prost_types::Duration) -> Result<(), Failure> {
    turn.picture_before().await?;
    turn.runner.camera.forget();
    let overran = |_| Failure::new(Reason::BudgetStepTime, "the wait did not fit in the step's time");
    timeout_at(turn.deadline, sleep(from_proto(Some(time)))).await.map_err(overran)
}
