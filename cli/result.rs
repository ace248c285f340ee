//! A run's result as programs see it: its JSON and its exit code.

use paddock_proto::{Effect, Reason, Run, RunStatus, StepRecord, Word, json::from_struct};
use paddock_shared::{
    Failure,
    budget::{Money, from_proto},
    failure::{reason_code, status_of},
    notation::to_json,
};
use serde_json::{Value, json};

/// Bad input and bad configuration.
pub const EXIT_REFUSED: u8 = 2;

/// With several runs, the first of these that is present counts.
const EXIT_CODES: [(RunStatus, u8); 5] = [
    (RunStatus::Unknown, 4),
    (RunStatus::Cancelled, 130),
    (RunStatus::Error, 3),
    (RunStatus::Blocked, EXIT_REFUSED),
    (RunStatus::Failed, 1),
];

pub fn exit_code(statuses: &[RunStatus]) -> u8 {
    EXIT_CODES.iter().find(|(status, _)| statuses.contains(status)).map_or(0, |(_, code)| *code)
}

/// What became of one run file.
pub struct Outcome {
    pub file: String,
    pub run: Run,
    /// With their pictures' paths.
    pub steps: Vec<StepRecord>,
}

impl Outcome {
    pub fn to_json(&self) -> Value {
        let mut result = run_json(&self.run, Some(&self.steps));
        result["file"] = self.file.as_str().into();
        result
    }

    /// As in `1 failed, 12 passed`.
    pub fn tally(outcomes: &[Self]) -> String {
        let statuses = EXIT_CODES.iter().map(|(status, _)| *status).chain([RunStatus::Passed]);
        let counts = statuses.map(|status| (outcomes.iter().filter(|it| it.run.status() == status).count(), status));
        let words = counts.filter(|(count, _)| *count > 0).map(|(count, status)| format!("{count} {}", status.word()));
        words.collect::<Vec<_>>().join(", ")
    }
}

/// The result of a run that the farm never took, or that this command lost sight of.
pub fn without_farm(id: &str, failure: Failure) -> Run {
    Run {
        id: id.to_owned(),
        status: status_of(failure.reason).into(),
        reason: failure.reason.into(),
        safe_to_retry: id.is_empty() && !failure.is_maybe_done() && failure.reason != Reason::RequestIdReused,
        message: failure.message,
        ..Run::default()
    }
}

pub fn or_null(text: &str) -> Value {
    (!text.is_empty()).then_some(text).into()
}

pub fn effect_json(effect: &Effect) -> Value {
    json!({"step": effect.step, "kind": effect.kind().word(), "state": effect.state().word()})
}

pub fn step_json(record: &StepRecord) -> Value {
    let mut step = to_json(&StepRecord { written: None, settings: None, ..record.clone() });
    (step["before"], step["after"]) = (or_null(&record.before), or_null(&record.after));
    step
}

/// `steps` is left out where they were not fetched.
pub fn run_json(run: &Run, steps: Option<&[StepRecord]>) -> Value {
    let spent = run.spent.unwrap_or_default();
    let mut result = json!({
        "id": or_null(&run.id),
        "status": run.status().word(),
        "reason": (run.reason() != Reason::Unspecified).then(|| reason_code(run.reason())),
        "message": or_null(&run.message),
        "failed_step": (run.failed_step != 0).then_some(run.failed_step),
        "trace_id": or_null(&run.trace_id),
        "safe_to_retry": run.safe_to_retry,
        "reused_from": or_null(&run.reused_from),
        "url": or_null(&run.url),
        "attempts": run.attempts,
        "node": or_null(&run.node),
        "project": (!run.project.is_empty()).then(|| format!("{}/{}", run.organisation, run.project)),
        "submitted_by": or_null(&run.submitted_by),
        "created": run.create_time.map(|time| time.to_string()),
        "output": from_struct(&run.output.clone().unwrap_or_default()),
        "effects": run.effects.iter().map(effect_json).collect::<Value>(),
        "spent": {
            "seconds": from_proto(spent.time).as_secs_f64(),
            "steps": spent.steps,
            "replans": spent.replans,
            "cost_usd": Money(spent.cost_usd.unwrap_or_default().micros).dollars(),
        },
    });
    if let Some(steps) = steps {
        result["steps"] = steps.iter().map(step_json).collect();
    }
    result
}
