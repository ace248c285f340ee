//! Finds out whether the agent's actions worked: from a recording's outcome, or from the checker.

use paddock_proto::{Condition, Reason, Word};
use paddock_shared::{Failure, effect::is_committing, failure::status_of};

use super::{
    Agent,
    batch::{Batch, Candidate},
    checker::{Case, MAX_JUDGEMENTS, check, next_view},
    reply::Verdict,
    view::{View, look},
};
use crate::{
    actions::check as conditions,
    egress::Outcome,
    run::{AGENT_PATIENCE, Runner, Turn},
};

impl Agent<'_> {
    /// While the action's entry is open: looks for the recorded outcome and, where the entry needs it, asks the checker.
    pub async fn seek_evidence(
        &self,
        turn: &mut Turn<'_>,
        batch: &mut Batch,
        candidate: &Candidate,
        is_news: bool,
    ) -> Result<(), Failure> {
        let (context, interrupts) = (turn.context.clone(), turn.runner.interrupts.clone());
        let wire = context.egress.look(|traffic| traffic.wire());
        let is_in_doubt = wire.writes.iter().any(|write| write.leaves_doubt && write.outcome.is_in_doubt());
        let needs_evidence = is_committing(turn.kind()) || is_in_doubt;
        if let Some(outcome) = candidate.outcome.as_ref().filter(|outcome| **outcome != Condition::default()) {
            let until = tokio::time::Instant::now() + AGENT_PATIENCE;
            let shown = interrupts.guard(until, conditions::wait_for(&context.page, outcome, until)).await;

            if !needs_evidence || (shown.is_ok() && is_news) {
                (turn.is_shown, turn.runner.baseline.expect_is_news) = (shown.is_ok(), is_news);
                return shown;
            }
        }
        if !needs_evidence {
            return Ok(());
        }
        let mut lines = batch.lines();
        lines.push(format!("{} (committing: {})", turn.record.action, turn.kind().word()));
        let count = lines.len();
        let has_written = wire.has(|outcome| outcome != Outcome::NotSent);
        let mut cause = String::new();
        // A page that says "Processing…" is judged again when it changes.
        for _ in 0..MAX_JUDGEMENTS {
            let (verdict, now) = self.judge(turn.runner, batch, lines.clone()).await?;
            let has_worked =
                verdict.steps.get(count - 1) == Some(&true) && verdict.held_before != Some(true) && now != batch.before;
            (turn.is_shown, turn.runner.baseline.expect_is_news) = (has_worked, true);
            cause.clone_from(&verdict.reasoning);
            batch.verdict = Some((verdict, now.clone()));
            // With no write, it only led to the page or the dialog where the commit is made.
            if has_worked || !has_written {
                return Ok(());
            }
            if interrupts.guard(turn.deadline, next_view(turn, &now)).await?.is_none() {
                break;
            }
        }
        Err(Failure::new(Reason::CheckFailed, format!("the checker does not find it done: {cause}")))
    }

    async fn judge(
        &self,
        runner: &mut Runner,
        batch: &Batch,
        actions: Vec<String>,
    ) -> Result<(Verdict, View), Failure> {
        let interrupts = runner.interrupts.clone();
        let now = interrupts.within_a_step(look(runner)).await?;
        let history = if batch.judges_goal { self.memory.history_from(0) } else { Vec::new() };
        let expectation = match batch.judges_goal {
            true if runner.output.is_empty() => format!("{} The whole goal has been reached.", batch.expectation),
            true => format!(
                "The whole goal has been reached, and this output is true: {}",
                serde_json::Value::from(runner.output.clone())
            ),
            false => batch.expectation.clone(),
        };
        let case = Case {
            goal: self.goal,
            history: &history,
            actions,
            expectation,
            before: Some(&batch.before),
            now: &now,
            vision: self.step.vision,
        };
        Ok((check(runner, case).await?, now))
    }

    /// Gets the checker's verdict on each action, unless a committing action already has.
    pub async fn check_batch(&self, runner: &mut Runner, batch: &mut Batch) -> Result<(), Failure> {
        let has_passed = batch.taken.iter().any(|taken| taken.failure.is_none());
        if batch.verdict.is_none() && (has_passed || batch.judges_goal) {
            batch.verdict = Some(self.judge(runner, batch, batch.lines()).await?);
        }
        let Some((verdict, _)) = &batch.verdict else { return Ok(()) };
        for (index, taken) in batch.taken.iter_mut().enumerate() {
            taken.record.checker_reasoning.clone_from(&verdict.reasoning);
            let is_settled = taken.record.effect.as_ref().is_some_and(|effect| is_committing(effect.kind()));
            if taken.failure.is_none() && !is_settled && !verdict.steps.get(index).copied().unwrap_or(verdict.met) {
                let failure = Failure::new(
                    Reason::CheckFailed,
                    format!("the checker finds that it did not work: {}", verdict.reasoning),
                );
                taken.record.set_status(status_of(failure.reason));
                taken.record.set_reason(failure.reason);
                (taken.record.why, taken.record.written, taken.failure) =
                    (failure.message.clone(), None, Some(failure));
            }
        }
        Ok(())
    }
}
