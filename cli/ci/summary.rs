//! A table of the runs in Markdown, those that did not pass first.

use paddock_proto::{RunStatus, Word};
use paddock_shared::{budget::from_proto, failure::reason_code, text::clip};

use crate::{result::Outcome, terminal};

/// GitHub drops a summary of more than 1 MiB.
const MAX_ROWS: usize = 500;
const MAX_MESSAGE_CHARS: usize = 400;

/// In a code span a page's text is no link, picture, mention or markup. Nothing in it can end the span or the cell.
fn code(text: &str) -> String {
    let text = terminal::inert(text).replace('`', "'").replace('|', "¦");
    if text.is_empty() { text } else { format!("`{text}`") }
}

fn row(Outcome { file, run, .. }: &Outcome) -> String {
    let (spent, has_passed) = (run.spent.unwrap_or_default(), run.status() == RunStatus::Passed);
    let mut notes = Vec::new();
    if !has_passed {
        let place = if run.failed_step > 0 { format!(" at step {}", run.failed_step) } else { String::new() };
        notes.push(format!("{}{place}: {}", reason_code(run.reason()), code(&clip(&run.message, MAX_MESSAGE_CHARS))));
        notes.extend(terminal::retry_warning(run).map(|warning| format!("**{warning}**")));
    }
    let status = format!("{} {}", if has_passed { "✅" } else { "❌" }, run.status().word());
    let time = format!("{:.2} s", from_proto(spent.time).as_secs_f64());
    let cells = [status, code(file), spent.steps.to_string(), time, notes.join("<br>"), code(&run.id)];
    format!("| {} |\n", cells.join(" | "))
}

pub fn markdown(outcomes: &[Outcome]) -> String {
    let mut sorted = Vec::from_iter(outcomes);
    sorted.sort_by_key(|outcome| outcome.run.status() == RunStatus::Passed);
    let rows: String = sorted.into_iter().take(MAX_ROWS).map(row).collect();
    let rest = match outcomes.len().saturating_sub(MAX_ROWS) {
        0 => String::new(),
        more => format!("\n{more} more runs are not listed.\n"),
    };
    let head = "| Status | File | Steps | Time | Why | Run |\n| --- | --- | --: | --: | --- | --- |";
    format!("\n### Paddock: {}\n\n{head}\n{rows}{rest}", Outcome::tally(outcomes))
}
