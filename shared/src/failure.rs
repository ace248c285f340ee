//! The one error that crosses the farm: a stable reason, and a message that names the cause and the fix.

use std::{collections::HashMap, time::Duration};

use paddock_proto::{Reason, RunStatus, Word};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

const ERROR_DOMAIN: &str = "paddock";

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub reason: Reason,
    pub message: String,
    /// The part of the spec at fault, such as `steps[2].click`.
    pub field: Option<String>,
    /// For a limit that will have room again.
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), field: None, retry_after: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Reason::InvalidArgument, message)
    }

    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(Reason::Internal, cause.to_string())
    }

    /// Puts `field` in front of the path that the failure already has.
    pub fn at(mut self, field: impl Into<String>) -> Self {
        let field = field.into();
        self.field = Some(match self.field {
            Some(inner) => format!("{field}.{inner}"),
            None => field,
        });
        self
    }

    /// The call may or may not have taken effect, and may be sent again.
    pub fn is_maybe_done(&self) -> bool {
        self.reason == Reason::Unavailable
    }
}

/// The reason as programs see it: `BUDGET_TIME`.
pub fn reason_code(reason: Reason) -> String {
    reason.word().to_ascii_uppercase()
}

/// The status of a run or a step that ends for `reason`.
pub fn status_of(reason: Reason) -> RunStatus {
    use Reason::*;
    match reason {
        Unspecified => RunStatus::Passed,
        BudgetTime | BudgetStepTime | BudgetSteps | BudgetReplans | BudgetCost | TargetNotFound | TargetAmbiguous
        | TargetNotReady | ActionInvalid | CheckFailed | NavigationFailed | PageCrashed | EffectNotMade
        | AgentStuck | GoalUnreachable | DownloadFailed => RunStatus::Failed,
        InvalidArgument | AddressRefused | SiteRefused | PolicyDenied | EffectKeyReused | RequestIdReused
        | ModelNotConfigured | SessionMissing | Unauthenticated | PermissionDenied | NotFound | NotAPage | GroupCap
        | ScanLimit => RunStatus::Blocked,
        EffectUnknown => RunStatus::Unknown,
        Cancelled => RunStatus::Cancelled,
        QueueTimeout | QueueFull | NodeLost | ResumeWouldRepeat | ModelFailed | Unavailable | Internal | LeaseLost
        | VersionMismatch | AxeMissing => RunStatus::Error,
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        let code = match failure.reason {
            Reason::InvalidArgument => Code::InvalidArgument,
            Reason::AddressRefused | Reason::SiteRefused | Reason::PolicyDenied | Reason::PermissionDenied => {
                Code::PermissionDenied
            }
            Reason::RequestIdReused => Code::AlreadyExists,
            Reason::QueueFull | Reason::BudgetCost | Reason::BudgetReplans | Reason::GroupCap | Reason::ScanLimit => {
                Code::ResourceExhausted
            }
            Reason::Unavailable => Code::Unavailable,
            Reason::Internal => Code::Internal,
            Reason::Unauthenticated => Code::Unauthenticated,
            Reason::NotFound => Code::NotFound,
            Reason::LeaseLost => Code::Aborted,
            _ => Code::FailedPrecondition,
        };
        let metadata: HashMap<_, _> = failure.field.map(|field| ("field".to_owned(), field)).into_iter().collect();
        let mut details = ErrorDetails::with_error_info(reason_code(failure.reason), ERROR_DOMAIN, metadata);
        if failure.retry_after.is_some() {
            details.set_retry_info(failure.retry_after);
        }
        Status::with_error_details(code, failure.message, details)
    }
}

/// A status without a reason came from the transport, not from Paddock: the call is "maybe done".
impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        let mut info = status.get_details_error_info();
        let reason = info.as_ref().and_then(|info| Reason::from_word(&info.reason)).unwrap_or(match status.code() {
            Code::OutOfRange | Code::InvalidArgument => Reason::InvalidArgument,
            Code::Unimplemented => Reason::VersionMismatch,
            _ => Reason::Unavailable,
        });
        let field = info.as_mut().and_then(|info| info.metadata.remove("field"));
        let message =
            std::error::Error::source(&status).map_or_else(|| status.message().to_owned(), crate::text::causes);
        Self { reason, message, field, retry_after: status.get_details_retry_info().and_then(|info| info.retry_delay) }
    }
}
