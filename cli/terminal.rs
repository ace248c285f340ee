//! Runs as people see them. Text from pages, models and files is shown as text: it cannot steer the terminal.

use std::{io::Write, path::Path, time::Duration};

use console::{Style, style};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use paddock_proto::{Reason, Run, RunStatus, StepRecord, Word, json::from_struct};
use paddock_shared::{
    budget::{Money, from_proto},
    failure::reason_code,
    text::clip,
};
use serde_json::Value;

use crate::options::FarmOptions;

/// Control characters, and those that reorder a line.
fn steers_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn inert(text: &str) -> String {
    text.chars()
        .map(
            |character| {
                if steers_terminal(character) { character.escape_default().to_string() } else { character.to_string() }
            },
        )
        .collect()
}

/// A reader that has gone, as `head` does, is no reason to stop a run.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout().lock(), "{text}");
}

pub fn print_error(message: &str) {
    let _ = writeln!(std::io::stderr().lock(), "{} {}", style("error:").for_stderr().red().bold(), inert(message));
}

/// JSON escapes only the lowest control characters by itself.
pub fn json_text(value: &Value, is_pretty: bool) -> String {
    let text = if is_pretty { format!("{value:#}") } else { value.to_string() };
    text.chars().fold(String::with_capacity(text.len()), |mut safe, character| {
        match character != '\n' && steers_terminal(character) {
            true => safe.push_str(&format!("\\u{:04x}", character as u32)),
            false => safe.push(character),
        }
        safe
    })
}

pub fn print_json(value: &Value) {
    print(&json_text(value, false));
}

/// To the second.
pub fn date(time: Option<prost_types::Timestamp>) -> String {
    prost_types::Timestamp { nanos: 0, ..time.unwrap_or_default() }.to_string()
}

/// A heading, and under it those of the facts that are not empty.
pub fn facts<'a>(heading: &str, facts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let given = facts.into_iter().filter(|(_, text)| !text.is_empty());
    given.fold(inert(heading), |block, (label, text)| {
        format!("{block}\n  {} {}", style(format!("{label:<8}")).dim(), inert(&text))
    })
}

pub fn colour(status: RunStatus) -> Style {
    match status {
        RunStatus::Passed => Style::new().green(),
        RunStatus::Failed | RunStatus::Error | RunStatus::Blocked => Style::new().red(),
        RunStatus::Unknown => Style::new().magenta(),
        _ => Style::new().yellow(),
    }
}

pub fn step_line(record: &StepRecord) -> String {
    let mark = match record.status() {
        RunStatus::Passed => "✓",
        RunStatus::Unknown => "?",
        _ => "✗",
    };
    let effect = record
        .effect
        .as_ref()
        .map(|effect| format!("  [{}: {}]", effect.kind().word(), effect.state().word()))
        .unwrap_or_default();
    let downloads = record.downloads.iter().map(|download| {
        let fate = if download.file.is_empty() { &download.why } else { "kept" };
        format!("  [{}: {}]", inert(&clip(&download.name, 60)), inert(fate))
    });
    let downloads: String = downloads.collect();
    let time = style(format!("{} ms", from_proto(record.duration).as_millis())).dim();
    format!(
        "  {} {:>2}  {}{effect}{downloads}  {time}",
        colour(record.status()).apply_to(mark),
        record.step,
        inert(&clip(&record.action, 100))
    )
}

/// `steps` have their pictures' paths.
pub fn summary(name: &str, run: &Run, steps: &[StepRecord], farm: &FarmOptions) -> String {
    let spent = run.spent.unwrap_or_default();
    let cost = spent
        .cost_usd
        .filter(|cost| cost.micros > 0)
        .map(|cost| format!(", {}", Money(cost.micros)))
        .unwrap_or_default();
    let status = colour(run.status()).bold().apply_to(run.status().word());
    let mut lines = vec![format!(
        "{status}  {}  ({} steps, {:.2} s{cost})",
        inert(name),
        spent.steps,
        from_proto(spent.time).as_secs_f64()
    )];
    let mut add = |label: &str, text: &str| {
        lines.extend((!text.is_empty()).then(|| format!("  {} {}", style(format!("{label:<8}")).dim(), inert(text))))
    };
    if run.reason() != Reason::Unspecified {
        add(
            "reason",
            &(reason_code(run.reason())
                + &if run.failed_step > 0 { format!(" at step {}", run.failed_step) } else { String::new() }),
        );
    }
    add("message", &clip(&run.message, 700));
    add("reused", &run.reused_from);
    for (key, value) in from_struct(&run.output.clone().unwrap_or_default()) {
        add("output", &format!("{key} = {}", clip(&value.to_string(), 500)));
    }
    for effect in &run.effects {
        add("effect", &format!("step {}: {}, {}", effect.step, effect.kind().word(), effect.state().word()));
    }
    add("retry", retry_warning(run).unwrap_or_default());
    add("picture", last_picture(steps).unwrap_or_default());
    add("run", &run.id);
    if run.status() != RunStatus::Passed && !run.id.is_empty() {
        add(
            "console",
            &farm
                .server
                .iter()
                .map(|server| format!("{}/runs/{}", server.trim_end_matches('/'), run.id))
                .collect::<String>(),
        );
        add("report", &format!("paddock report {}{}", run.id, farm.as_flags()));
    }
    lines.join("\n")
}

pub fn retry_warning(run: &Run) -> Option<&'static str> {
    let has_ended = run.end_time.is_some() || run.create_time.is_none();
    (has_ended && !run.safe_to_retry).then_some("not safe to retry: a step may be carried out twice")
}

pub fn last_picture(steps: &[StepRecord]) -> Option<&str> {
    steps.iter().rev().flat_map(|step| [&*step.after, &*step.before]).find(|name| !name.is_empty())
}

/// Most terminals open it on a click.
pub fn file_link(path: &Path) -> String {
    url::Url::from_file_path(path).map_or_else(|()| inert(&path.display().to_string()), String::from)
}

/// Live progress on stderr: a spinner for each run that is under way, and a line for each step of a lone run.
#[derive(Default)]
pub struct Progress(MultiProgress);

impl Progress {
    pub fn begin(&self, name: &str) -> ProgressBar {
        let look = ProgressStyle::with_template("  {spinner} {prefix:.dim} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = self.0.add(
            ProgressBar::new_spinner()
                .with_style(look)
                .with_prefix(inert(name))
                .with_finish(indicatif::ProgressFinish::AndClear),
        );
        if !self.0.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        bar
    }

    pub fn note(&self, line: &str) {
        let line = if console::colors_enabled_stderr() { line.into() } else { console::strip_ansi_codes(line) };
        self.above(|| drop(writeln!(std::io::stderr().lock(), "{line}")));
    }

    pub fn above(&self, print: impl FnOnce()) {
        self.0.suspend(print);
    }
}
