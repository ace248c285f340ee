//! A test case for each run. Only `failed` is a failure: all else that did not pass is an error.

use paddock_proto::{RunStatus, Word};
use paddock_shared::{budget::from_proto, failure::reason_code};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::{result::Outcome, terminal};

pub fn report(outcomes: &[Outcome]) -> Report {
    let mut suite = TestSuite::new("paddock");
    suite.add_test_cases(outcomes.iter().map(test_case));
    let mut report = Report::new("paddock");
    report.add_test_suite(suite);
    report
}

/// XML 1.0 has no way to write these two, nor the control characters that a terminal is spared.
fn text(text: &str) -> String {
    terminal::inert(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn test_case(Outcome { file, run, steps }: &Outcome) -> TestCase {
    let mut status = match run.status() {
        RunStatus::Passed => TestCaseStatus::success(),
        RunStatus::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let lines = steps.iter().map(|step| text(&format!("{} {}: {}", step.step, step.status().word(), step.action)));
    let lines: Vec<String> = lines.chain([text(&run.message)]).chain(terminal::retry_warning(run).map(text)).collect();
    status.set_type(reason_code(run.reason())).set_message(text(&run.message)).set_description(lines.join("\n"));
    let mut case = TestCase::new(text(file), status);
    case.set_classname("paddock").set_time(from_proto(run.spent.unwrap_or_default().time));
    case.add_properties([("run", run.id.as_str()), ("status", &run.status().word()), ("trace_id", &run.trace_id)]);
    // Jenkins and GitLab show a picture that is named like this.
    if let Some(picture) = terminal::last_picture(steps) {
        case.set_system_out(format!("[[ATTACHMENT|{}]]", text(picture)));
    }
    case
}
