//! Carries out the agent's actions through the same turns as written steps.

use paddock_proto::{
    Condition, EffectKind, EffectState, Reason, RunStatus, Step, StepRecord, Target, Word, step::Action,
};
use paddock_shared::{
    Failure, describe,
    effect::{is_committing, may_have_worked},
    failure::reason_code,
    spec::validate_step,
};

use super::{
    Agent,
    repeats::{plain_words, words_of_commit},
    reply::{Chosen, Verdict},
    view::{View, target_for},
};
use crate::{
    actions::check as conditions,
    page::Handle,
    run::{Orders, Runner, Turn},
};

pub const MAX_BATCH: usize = 10;

/// An action that is ready to be taken.
pub struct Candidate {
    pub step: Step,
    pub pins: Vec<(Target, Handle)>,
    /// Its elements, with what is around them.
    pub words: String,
    /// For a replayed step, what showed last time.
    pub outcome: Option<Condition>,
}

pub struct Taken {
    pub record: StepRecord,
    /// Its elements in the words of the view, where its target is not.
    words: String,
    pub failure: Option<Failure>,
}

/// Actions that have been taken, whose records wait for the checker.
pub struct Batch {
    pub before: View,
    pub expectation: String,
    pub judges_goal: bool,
    pub taken: Vec<Taken>,
    /// With the page that it was given on.
    pub verdict: Option<(Verdict, View)>,
}

/// Whether the agent can be told of it and try something else.
fn is_recoverable(failure: &Failure) -> bool {
    use Reason::*;
    matches!(
        failure.reason,
        TargetNotFound
            | TargetAmbiguous
            | TargetNotReady
            | ActionInvalid
            | CheckFailed
            | NavigationFailed
            | PolicyDenied
    )
}

impl Batch {
    pub fn new(before: View, expectation: String, judges_goal: bool) -> Self {
        Self { before, expectation, judges_goal, taken: Vec::new(), verdict: None }
    }

    pub fn lines(&self) -> Vec<String> {
        self.taken.iter().map(Taken::line).collect()
    }
}

impl Taken {
    pub fn is_extract(&self) -> bool {
        matches!(self.record.written.as_ref().and_then(|step| step.action.as_ref()), Some(Action::Extract(_)))
    }

    /// For the models. A `submit` that the ledger calls confirmed may still have been turned down on the page.
    fn line(&self) -> String {
        let record = &self.record;
        let effect = match &record.effect {
            Some(effect) if is_committing(effect.kind()) => {
                format!(" [{}: {}]", effect.kind().word(), effect.state().word())
            }
            Some(_) if has_effect(record) => " [form sent]".to_owned(),
            _ => String::new(),
        };
        let dialogs = record.dialogs.iter().map(|dialog| format!(" [{dialog}]")).collect::<String>();
        let outcome = match record.reason() {
            Reason::Unspecified if self.is_extract() => format!(": {}", record.why),
            Reason::Unspecified => String::new(),
            reason => format!(" FAILED {}: {}", reason_code(reason), record.why),
        };
        format!("{}{}{effect}{dialogs}{outcome}", record.action, self.words)
    }
}

fn has_effect(record: &StepRecord) -> bool {
    record.effect.as_ref().is_some_and(|effect| may_have_worked(effect.kind(), effect.state()))
}

impl Agent<'_> {
    /// The inner error is for the model to hear.
    pub async fn prepare(&self, runner: &Runner, chosen: Chosen) -> Result<Result<Candidate, String>, Failure> {
        let (mut pins, mut words) = (Vec::new(), String::new());
        for (name, at) in chosen.references() {
            let Some(handle) = runner.references.handle(name) else { return Ok(Err(format!("there is no {name}"))) };
            let Some((target, described)) = runner
                .interrupts
                .within_a_step(target_for(runner, handle, matches!(chosen, Chosen::Extract { .. })))
                .await?
            else {
                return Ok(Err(format!("{name} is no longer on the page")));
            };
            pins.push((Target { at, ..target }, handle.clone()));
            words += &described;
        }
        let step = chosen.into_step(pins.iter().map(|(target, _)| target.clone()).collect());
        Ok(match validate_step(&step, &runner.run.secrets, &runner.run.limits) {
            Err(failure) => Err(failure.message),
            Ok(())
                if self.only_reads
                    && !matches!(step.action, Some(Action::Extract(_) | Action::Scroll(_) | Action::Check(_))) =>
            {
                Err("only extract, scroll and check may be used here".to_owned())
            }
            Ok(()) => Ok(Candidate { step, pins, words, outcome: None }),
        })
    }

    /// Says whether more may follow in this batch. A committing action is taken only as its first, and ends it.
    pub async fn take(
        &mut self,
        runner: &mut Runner,
        batch: &mut Batch,
        candidate: &Candidate,
    ) -> Result<bool, Failure> {
        let Step { dialog, answer, .. } = if candidate.step.dialog == 0 { self.step } else { &candidate.step };
        let mut step = Step { dialog: *dialog, answer: answer.clone(), ..candidate.step.clone() };
        let mut commits = is_committing(step.effect());
        loop {
            if commits && !batch.taken.is_empty() {
                return Ok(false);
            }
            step.verify = self.step.verify.clone().filter(|_| commits);
            match self.take_turn(runner, batch, candidate, &step, commits).await? {
                Some(may_go_on) => return Ok(may_go_on),
                None => commits = true,
            }
        }
    }

    /// Nothing if the action turned out to commit although it was not allowed to.
    async fn take_turn(
        &mut self,
        runner: &mut Runner,
        batch: &mut Batch,
        candidate: &Candidate,
        step: &Step,
        may_commit: bool,
    ) -> Result<Option<bool>, Failure> {
        // Its checkpoint must not remember this action as done.
        runner.settle_late_entry(runner.interrupts.step_deadline(), self.number).await?;
        let words =
            if may_commit { runner.interrupts.within_a_step(words_of_commit(runner, candidate)).await? } else { None };
        let words = words.unwrap_or_else(|| plain_words(step, &candidate.words));
        let mark = self.memory.mark(&runner.context.page.url(), &words);
        let is_repeat = self.memory.spent.contains(&mark);
        // A checkpoint is made only if the action works, so it remembers the action as done.
        self.memory.note(&format!("{} [done]", describe::step(step)), true);
        self.memory.spent.insert(mark.clone());
        runner.agent_memory = serde_json::to_string(&self.memory).map_err(Failure::internal)?;
        self.memory.unnote();
        if !is_repeat {
            self.memory.spent.remove(&mark);
        }

        let orders =
            Orders { number: self.number, by_agent: true, may_not_commit: !may_commit, pins: candidate.pins.clone() };
        let is_news = match &candidate.outcome {
            Some(outcome) => {
                runner.interrupts.within_a_step(conditions::is_news(&runner.context.page, outcome)).await?
            }
            None => false,
        };
        let mut turn = Turn::begin(runner, step, orders)?;
        turn.record.replayed = candidate.outcome.is_some();
        let mut acted = match is_repeat {
            true => Err(Failure::new(
                Reason::PolicyDenied,
                "the same action with the same input may already have worked, so it is not done again",
            )),
            false => turn.perform().await,
        };
        if turn.would_commit {
            turn.withdraw();
            return Ok(None);
        }
        let commits = is_committing(turn.kind());
        if acted.is_ok() {
            acted = self.seek_evidence(&mut turn, batch, candidate, is_news).await;
        }
        let (mut record, result) = turn.finish(acted).await;
        if let (Some(written), Some(effect)) = (&mut record.written, &record.effect) {
            written.set_effect(if is_committing(effect.kind()) { effect.kind() } else { EffectKind::Unspecified });
        }
        // A commit that has sent nothing yet may only have put its write off, unless a dialog stopped it.
        let may_yet_work = commits
            && record.dialogs.is_empty()
            && record.effect.as_ref().is_some_and(|effect| effect.state() == EffectState::NotSent);
        if has_effect(&record) || may_yet_work {
            self.memory.spent.insert(mark);
        }
        if result.is_ok() {
            self.memory.note_input(step);
        }
        let is_fatal =
            record.status() == RunStatus::Unknown || result.as_ref().is_err_and(|failure| !is_recoverable(failure));
        let has_moved_on =
            record.url != batch.before.url || runner.context.egress.look(|traffic| traffic.has_new_document);
        batch.taken.push(Taken {
            words: if record.action.contains("css \"") { format!(" ({})", candidate.words) } else { String::new() },
            record,
            failure: result.clone().err(),
        });
        match result {
            Err(failure) if is_fatal => Err(failure),
            result => Ok(Some(result.is_ok() && !commits && !has_moved_on && batch.verdict.is_none())),
        }
    }

    /// Stores the batch's records, and adds it to the history and to the recording.
    pub async fn close_batch(
        &mut self,
        runner: &mut Runner,
        batch: &mut Batch,
        reasoning: &str,
    ) -> Result<(), Failure> {
        for taken in &mut batch.taken {
            self.memory.note(&taken.line(), has_effect(&taken.record));
            let record = &mut taken.record;
            self.recorded.extend(record.written.clone().map(|step| Step { verify: None, ..step }));
            reasoning.clone_into(&mut record.actor_reasoning);
            runner.record(record.clone()).await?;
        }
        if let Some(shows) = batch.verdict.as_ref().and_then(|(verdict, _)| verdict.shows.as_ref()) {
            self.memory.note(&format!("the page then showed {shows:?}"), false);
        }
        Ok(())
    }
}
