//! The checker judges from the page alone. It never sees the actor's reasoning.

use std::time::Duration;

use bytes::Bytes;
use paddock_proto::{ModelRole, Reason};
use paddock_shared::Failure;
use tokio::time::Instant;

use super::{
    reply::{Question, Verdict},
    view::{Fence, View, look},
};
use crate::run::{Runner, Turn};

/// A sentence that does not hold is judged again if the page changes, this many times in all.
pub const MAX_JUDGEMENTS: u32 = 3;
/// How long the page is given for each such change.
const CHANGE_TIME: Duration = Duration::from_secs(5);
/// Of the page as it was, where most of it has gone.
const MAX_EARLIER_LINES: usize = 25;

pub struct Case<'a> {
    pub goal: &'a str,
    /// What was done before these actions, where the whole goal is judged.
    pub history: &'a [String],
    pub actions: Vec<String>,
    pub expectation: String,
    pub before: Option<&'a View>,
    pub now: &'a View,
    pub vision: bool,
}

pub async fn picture(runner: &mut Runner) -> Result<Bytes, Failure> {
    let interrupts = runner.interrupts.clone();
    interrupts.within_a_step(runner.picture()).await?;
    Ok(runner.camera.last().map(|(_, jpeg)| jpeg.clone()).unwrap_or_default())
}

pub async fn check(runner: &mut Runner, case: Case<'_>) -> Result<Verdict, Failure> {
    let (fence, mut parts) = (Fence::default(), Vec::new());
    parts.extend((!case.goal.is_empty()).then(|| format!("Goal: {}", case.goal)));
    parts.extend((!case.history.is_empty()).then(|| format!("Done earlier:\n{}", fence.around(case.history))));
    parts.extend(
        (!case.actions.is_empty()).then(|| {
            fence.around((1..).zip(&case.actions).map(|(number, action)| format!("Action {number}: {action}")))
        }),
    );
    parts.push(format!("Expectation: {}", case.expectation));
    parts.push(match case.before {
        None => "The page before is not known.".to_owned(),
        Some(before) if before == case.now && case.actions.is_empty() => "There are no actions to judge.".to_owned(),
        Some(before) => match case.now.changes(before, &fence) {
            Some(changes) => format!("How the page differs from before:\n{changes}"),
            None => format!(
                "The page before had, among other things:\n{}",
                fence.around(
                    [format!("Address: {}", before.url)]
                        .iter()
                        .map(String::as_str)
                        .chain(before.own_words(case.now).take(MAX_EARLIER_LINES))
                )
            ),
        },
    });
    parts.push(format!("The page now:\n{}", case.now.whole(&fence)));
    let mut question = Question::new(ModelRole::Checker, vec![parts.join("\n")]);
    if case.vision {
        question.picture = picture(runner).await?;
    }
    Ok(question.ask(runner).await?.0)
}

/// The page once it differs from `judged`, if it soon does.
pub async fn next_view(turn: &mut Turn<'_>, judged: &View) -> Result<Option<View>, Failure> {
    let until = turn.deadline.min(Instant::now() + CHANGE_TIME);
    loop {
        let looked = Instant::now();
        let now = look(turn.runner).await?;
        if now != *judged || !turn.context.page.pause(looked, until).await {
            return Ok(Some(now).filter(|now| now != judged));
        }
    }
}

/// For a caller's `that`. There is nothing to do if it is empty.
pub async fn judge(turn: &mut Turn<'_>, sentence: &str) -> Result<(), Failure> {
    if sentence.trim().is_empty() {
        return Ok(());
    }
    let (before, mut now) = (turn.runner.baseline.view.take(), look(turn.runner).await?);
    for _ in 0..MAX_JUDGEMENTS {
        let case = Case {
            goal: "",
            history: &[],
            actions: Vec::new(),
            expectation: sentence.to_owned(),
            before: before.as_ref(),
            now: &now,
            vision: turn.step.vision,
        };
        let verdict = check(turn.runner, case).await?;
        turn.record.checker_reasoning = verdict.reasoning;
        if verdict.met {
            turn.runner.baseline.expect_is_news |=
                before.is_some_and(|before| before != now) && verdict.held_before == Some(false);
            return Ok(());
        }
        let Some(next) = next_view(turn, &now).await? else { break };
        now = next;
    }
    Err(Failure::new(
        Reason::CheckFailed,
        format!("the checker does not find that \"{sentence}\": {}", turn.record.checker_reasoning),
    ))
}
