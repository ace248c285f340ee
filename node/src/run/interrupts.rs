//! Everything that can cut a run's work short. Work that waits on a page, a browser or a model is raced against it,
//! which is what makes the budgets hard.

use std::{sync::Arc, time::Duration};

use humantime::format_duration;
use paddock_proto::Reason;
use paddock_shared::{Failure, budget::Limits};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{browser::Context, lease::LeaseClock};

/// Work that watches its own deadline gets this long after it to say what it was waiting for.
const EXPLAINING_TIME: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub struct Interrupts {
    pub lease: LeaseClock,
    pub give_back: CancellationToken,
    pub context: Option<Arc<Context>>,
    pub limits: Limits,
    /// The end of the run's time.
    pub deadline: Instant,
}

/// Whether the run can do nothing more in its page, not even look.
pub fn is_final(failure: &Failure) -> bool {
    use Reason::*;
    matches!(failure.reason, Cancelled | NodeLost | LeaseLost | BudgetTime | PageCrashed | SiteRefused)
}

impl Interrupts {
    /// The end of a step that begins now.
    pub fn step_deadline(&self) -> Instant {
        self.deadline.min(Instant::now() + self.limits.step_time)
    }

    pub async fn within_a_step<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        self.guard(self.step_deadline(), work).await
    }

    pub async fn guard<T>(
        &self,
        deadline: Instant,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let broken = async {
            let Some(context) = &self.context else { return std::future::pending().await };
            tokio::select! {
                failure = context.page.broken() => failure,
                () = context.browser_lost() => Failure::new(Reason::NodeLost, "the browser died or hung"),
            }
        };
        let failure = tokio::select! {
            biased;
            () = self.lease.cancelled() => Failure::new(Reason::Cancelled, "the run was cancelled"),
            () = self.give_back.cancelled() => Failure::new(Reason::NodeLost, "the node was stopped"),
            failure = broken => failure,
            () = std::future::ready(()), if Instant::now() >= self.deadline => Failure::new(Reason::BudgetStepTime, "no time was left for the step"),
            result = work => match result {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            },
            () = tokio::time::sleep_until(deadline + EXPLAINING_TIME) => Failure::new(
                Reason::BudgetStepTime,
                format!("the page or its site did not answer in the step's time of {}", format_duration(self.limits.step_time)),
            ),
        };
        if Instant::now() < self.deadline || is_final(&failure) {
            return Err(failure);
        }
        let cause = if failure.reason == Reason::BudgetStepTime { String::new() } else { format!(": {failure}") };
        Err(Failure::new(
            Reason::BudgetTime,
            format!("the run's time of {} ran out{cause}", format_duration(self.limits.time)),
        ))
    }
}
