//! Repeats what the agent did the last time, with no model call, for as long as the page agrees.

use paddock_proto::{Condition, Recording, Step, Target, step::Action};
use paddock_shared::{Failure, effect::is_committing, spec::validate_step};
use tokio::time::Instant;

use super::{
    Agent,
    batch::{Batch, Candidate},
    view::{View, look, target_for},
};
use crate::run::{AGENT_PATIENCE, Runner};

fn targets_of(step: &Step) -> Vec<&Target> {
    match &step.action {
        Some(
            Action::Click(target) | Action::DoubleClick(target) | Action::RightClick(target) | Action::Hover(target),
        ) => vec![target],
        Some(Action::Highlight(highlight)) => highlight.from.iter().collect(),
        Some(Action::Type(typing)) => typing.into.iter().collect(),
        Some(Action::Drag(drag)) => drag.from.iter().chain(&drag.to).collect(),
        Some(Action::Scroll(scroll)) => scroll.to.iter().collect(),
        Some(Action::Select(select)) => select.from.iter().collect(),
        Some(Action::Extract(extract)) => extract.from.iter().collect(),
        _ => Vec::new(),
    }
}

/// What can be looked for next time without a model: words that the checker quoted, or else the new address.
pub async fn outcome_of(
    runner: &Runner,
    shows: Option<&str>,
    before: &View,
    now: &View,
) -> Result<Option<Condition>, Failure> {
    if let Some(text) =
        shows.map(str::trim).filter(|text| !text.is_empty() && !before.lines.iter().any(|line| line.contains(text)))
        && runner.interrupts.within_a_step(runner.context.page.shows(text)).await? == Some(true)
    {
        return Ok(Some(Condition { text: text.to_owned(), ..Condition::default() }));
    }
    // A number in an address is most often an order's or a row's, which will differ.
    let stem = |view: &View| {
        url::Url::parse(&view.url)
            .ok()
            .and_then(|url| url.path().split(|c: char| c.is_ascii_digit()).next().map(str::to_owned))
    };
    Ok(stem(now)
        .filter(|path| path.len() > 1 && !before.url.contains(path.as_str()))
        .map(|url| Condition { url, ..Condition::default() }))
}

impl Agent<'_> {
    /// Says whether the recording did the whole step. If not, the agent goes on from where it stopped.
    pub async fn replay(&mut self, runner: &mut Runner) -> Result<bool, Failure> {
        let interrupts = runner.interrupts.clone();
        let Some(recording) = interrupts.within_a_step(runner.link.recording(self.number)).await? else {
            return Ok(false);
        };
        for step in &recording.steps {
            let Some(candidate) = interrupts.within_a_step(recall(runner, step)).await? else {
                self.memory.note(
                    &format!("replaying an earlier run stopped at: {}", paddock_shared::describe::step(step)),
                    false,
                );
                return Ok(false);
            };
            let before = match is_committing(step.effect()) {
                true => interrupts.within_a_step(look(runner)).await?,
                false => View::default(),
            };
            let mut batch = Batch::new(before, "The action has done its job.".to_owned(), false);
            let taken = self.take(runner, &mut batch, &candidate).await;
            for written in batch.taken.iter_mut().filter_map(|taken| taken.record.written.as_mut()) {
                written.expect = step.expect.clone().filter(|_| batch.verdict.is_none());
            }
            self.close_batch(runner, &mut batch, "").await.and(taken)?;
            if batch.verdict.is_some() || batch.taken.iter().any(|taken| taken.failure.is_some()) {
                return Ok(false);
            }
        }
        Ok(!recording.needs_agent)
    }

    pub async fn keep_recording(&mut self, runner: &Runner, has_model_output: bool) {
        let mut steps = std::mem::take(&mut self.recorded);
        // "The second Delete" may be another row next time, so from there on the agent must look for itself.
        let by_position = steps.iter().position(|step| {
            is_committing(step.effect())
                && targets_of(step).iter().any(|target| target.nth.is_some() || target.at.is_some())
        });
        steps.truncate(by_position.unwrap_or(steps.len()));
        let is_self_evident = |step: &Step| {
            matches!(step.action, Some(Action::Type(_) | Action::Select(_) | Action::Check(_) | Action::Extract(_)))
        };
        let has_outcome = steps.last().is_some_and(|last| last.expect.is_some() || is_self_evident(last));
        let recording = Recording { steps, needs_agent: has_model_output || by_position.is_some() || !has_outcome };
        // The step has passed, and stays passed if its recording cannot be kept.
        let _ = tokio::time::timeout(AGENT_PATIENCE, runner.link.keep_recording(self.number, recording)).await;
    }
}

/// Nothing unless each target's whole name matches one element.
async fn recall(runner: &Runner, step: &Step) -> Result<Option<Candidate>, Failure> {
    if validate_step(step, &runner.run.secrets, &runner.run.limits).is_err() {
        return Ok(None);
    }
    let (mut pins, mut words, until) =
        (Vec::new(), String::new(), runner.interrupts.step_deadline().min(Instant::now() + AGENT_PATIENCE));
    for target in targets_of(step) {
        let Some(handle) = runner.context.page.find_whole(target, until).await? else { return Ok(None) };
        words.extend(target_for(runner, &handle, false).await?.map(|(_, words)| words));
        pins.push((target.clone(), handle));
    }
    Ok(Some(Candidate {
        step: Step { expect: None, ..step.clone() },
        pins,
        words,
        outcome: Some(step.expect.clone().unwrap_or_default()),
    }))
}
