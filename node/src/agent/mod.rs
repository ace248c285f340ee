//! The agent: a planner, an actor and a checker. Whatever a model says or a page shows, its actions go through the
//! same validation, site rules, ledger and budgets as written steps, and can widen none of them.

mod batch;
mod checker;
mod conversation;
mod evidence;
mod memory;
mod repeats;
mod replay;
mod reply;
mod view;

use std::collections::HashMap;

use paddock_proto::{ModelRole, Reason, Step, step::Action};
use paddock_shared::{Failure, digest, spec::output_validator, text::clip};

use self::{
    batch::{Batch, MAX_BATCH, Taken},
    conversation::Conversation,
    memory::Memory,
    reply::{Move, Plan, Question},
    view::Look,
};
pub use self::{
    checker::judge,
    view::{References, View, look},
};
use crate::run::{Orders, Runner, Turn};

/// Batches in a row that get nowhere, after which the planner is asked again.
const SETBACKS_BEFORE_REPLAN: u32 = 2;
/// The same actions on the same page this often is a loop.
const MAX_SAME_MOVES: u32 = 3;
/// Looks use no step, so they have a bound of their own.
const MAX_LOOKS_IN_A_ROW: u32 = 8;
const MAX_SUB_GOALS: usize = 20;

struct Agent<'a> {
    number: u32,
    /// The step of the spec.
    step: &'a Step,
    goal: &'a str,
    /// It is only to fill in the output.
    only_reads: bool,
    asks_for_output: bool,
    memory: Memory,
    conversation: Conversation,
    /// The actions that have passed, as a caller could write them.
    recorded: Vec<Step>,
}

/// How a batch went.
enum Progress {
    Reached,
    Made,
    None(Failure),
}

fn stuck(message: String) -> Failure {
    Failure::new(Reason::AgentStuck, message)
}

/// Carries out a `do` step or the run's goal.
pub async fn pursue(runner: &mut Runner, number: u32, step: &Step, goal: &str) -> Result<(), Failure> {
    let is_resumed = !runner.agent_memory.is_empty();
    let mut agent = Agent::new(runner, number, step, goal, false);
    if is_resumed {
        agent.memory = serde_json::from_str(&runner.agent_memory).map_err(Failure::internal)?;
    }
    let is_replayed = !is_resumed && agent.replay(runner).await? && agent.output_flaw(runner)?.is_none();
    let has_model_output = !is_replayed && agent.work(runner).await?;
    runner.agent_memory.clear();
    if let Some(expect) = &step.expect {
        let check = Step { action: Some(Action::Check(expect.clone())), vision: step.vision, ..Step::default() };
        let (record, result) = Turn::begin(runner, &check, Orders::written(number))?.take().await;
        runner.record(record).await.and(result)?;
    }
    if !is_replayed && !is_resumed {
        agent.keep_recording(runner, has_model_output).await;
    }
    Ok(())
}

/// After the last step: if the output does not fit the run's schema yet, has the actor read it off the page.
pub async fn complete_output(runner: &mut Runner, number: u32) -> Result<(), Failure> {
    let step = Step::default();
    let mut agent =
        Agent::new(runner, number, &step, "Fill in the output from the page as it is. Change nothing.", true);
    if agent.output_flaw(runner)?.is_some() {
        agent.work(runner).await?;
    }
    Ok(())
}

impl<'a> Agent<'a> {
    fn new(runner: &Runner, number: u32, step: &'a Step, goal: &'a str, only_reads: bool) -> Self {
        let asks_for_output = number as usize == runner.run.steps.len();
        let conversation = Conversation::new(goal, &runner.run, asks_for_output);
        Self {
            number,
            step,
            goal,
            only_reads,
            asks_for_output,
            memory: Memory::default(),
            conversation,
            recorded: Vec::new(),
        }
    }

    /// Judged as the caller will get it: redacted.
    fn output_flaw(&self, runner: &Runner) -> Result<Option<String>, Failure> {
        let Some(schema) = runner.run.spec.output_schema.as_ref().filter(|_| self.asks_for_output) else {
            return Ok(None);
        };
        let output = runner.link.redactor().redact_json(runner.output.clone().into());
        Ok(output_validator(schema)?
            .validate(&output)
            .err()
            .map(|error| format!("the output does not fit the schema at \"{}\": {error}", error.instance_path())))
    }

    /// Works until the checker finds the goal reached. Says whether a model wrote part of the output.
    async fn work(&mut self, runner: &mut Runner) -> Result<bool, Failure> {
        let interrupts = runner.interrupts.clone();
        let (mut setbacks, mut looks, mut moves, mut has_model_output) = (0, 0, HashMap::new(), false);
        let mut asked: Option<Look> = None;
        let mut view = interrupts.within_a_step(look(runner)).await?;
        // A `do` step is a sub-goal already.
        if !runner.run.spec.goal.is_empty() && !self.only_reads && self.memory.plan.is_empty() {
            self.plan(runner, &view, None).await?;
        }
        loop {
            let chosen = self.ask_actor(runner, &view, asked.take()).await?;
            if let Some(why) = &chosen.give_up {
                return Err(Failure::new(
                    Reason::GoalUnreachable,
                    format!("the agent finds that it cannot be done: {why}"),
                ));
            }
            if chosen.actions.is_empty() && !chosen.done {
                looks += 1;
                match &chosen.replan {
                    _ if looks > MAX_LOOKS_IN_A_ROW => {
                        return Err(stuck("the agent keeps looking at the page without acting".to_owned()));
                    }
                    Some(why) => self.plan(runner, &view, Some(why)).await?,
                    None => asked = chosen.look,
                }
                continue;
            }
            looks = 0;
            has_model_output |= chosen.output.as_ref().is_some_and(|output| !output.is_empty());
            let times =
                moves.entry(digest([&view.url, &view.lines.concat(), &format!("{:?}", chosen.actions)])).or_insert(0);
            *times += 1;
            let is_loop = *times >= MAX_SAME_MOVES;
            let (progress, now) = self.carry_out(runner, view, chosen).await?;
            view = now;
            match progress {
                Progress::Reached => return Ok(has_model_output),
                Progress::None(failure) if is_loop && failure.reason == Reason::PolicyDenied => return Err(failure),
                Progress::None(failure) if is_loop => {
                    return Err(stuck(format!("the agent keeps trying the same thing: {failure}")));
                }
                Progress::Made if is_loop => return Err(stuck("the agent is going round in circles".to_owned())),
                Progress::Made => setbacks = 0,
                Progress::None(failure) => {
                    setbacks += 1;
                    if setbacks == SETBACKS_BEFORE_REPLAN {
                        setbacks = 0;
                        self.plan(runner, &view, Some(&failure.message)).await?;
                    }
                }
            }
        }
    }

    /// With `trouble`, it is a re-plan, and counts against the budget.
    async fn plan(&mut self, runner: &Runner, view: &View, trouble: Option<&String>) -> Result<(), Failure> {
        if let Some(trouble) = trouble {
            self.memory.note(&format!("the plan is not working: {trouble}"), false);
        }
        let question = Question {
            replan: trouble.is_some(),
            ..Question::new(ModelRole::Planner, vec![self.conversation.opening(&self.memory, view)])
        };
        let (Plan { plan }, _) = question.ask(runner).await.map_err(|failure| {
            match trouble.filter(|_| failure.reason == Reason::BudgetReplans) {
                Some(trouble) => Failure::new(failure.reason, format!("{failure}; last, {trouble}")),
                None => failure,
            }
        })?;
        self.memory.plan = plan.iter().take(MAX_SUB_GOALS).map(|goal| clip(goal, 300)).collect();
        self.conversation.restart();
        Ok(())
    }

    async fn ask_actor(&mut self, runner: &mut Runner, view: &View, asked: Option<Look>) -> Result<Move, Failure> {
        let interrupts = runner.interrupts.clone();
        let part = match asked.as_ref().filter(|look| !look.find.is_empty() || look.from > 0 || look.boxes) {
            Some(look) => Some(interrupts.within_a_step(view::look_at(runner, look)).await?),
            None => None,
        };
        let mut question = Question::new(ModelRole::Actor, self.conversation.next(&self.memory, view, part.as_ref()));
        if self.step.vision || asked.is_some_and(|look| look.picture) {
            question.picture = checker::picture(runner).await?;
        }
        let (chosen, text) = question.ask(runner).await?;
        self.conversation.heard(text);
        Ok(chosen)
    }

    /// Returns the page as it is afterwards, too.
    async fn carry_out(
        &mut self,
        runner: &mut Runner,
        before: View,
        chosen: Move,
    ) -> Result<(Progress, View), Failure> {
        let Move { reasoning, actions, expect, done, output, .. } = chosen;
        let count = actions.len();
        runner.output.extend(output.into_iter().flatten());
        let mut batch = Batch::new(
            before,
            expect.unwrap_or_else(|| "The actions have done their job.".to_owned()),
            done && count <= 1,
        );
        let mut complaint = None;
        let judged = async {
            for action in actions.into_iter().take(MAX_BATCH) {
                let candidate = self.prepare(runner, action).await?.map_err(|flaw| complaint = Some(flaw));
                if !matches!(&candidate, Ok(candidate) if self.take(runner, &mut batch, candidate).await?) {
                    break;
                }
            }
            if batch.taken.len() < count {
                "The actions have done their job.".clone_into(&mut batch.expectation);
            }
            if batch.verdict.is_none() {
                batch.judges_goal =
                    done && batch.taken.len() == count && batch.taken.iter().all(|taken| taken.failure.is_none());
            }
            self.check_batch(runner, &mut batch).await?;
            if let (Some((verdict, now)), Some(last)) =
                (&batch.verdict, batch.taken.last_mut().and_then(|taken| taken.record.written.as_mut()))
            {
                last.expect = replay::outcome_of(runner, verdict.shows.as_deref(), &batch.before, now).await?;
            }
            Ok(())
        };
        let judged: Result<(), Failure> = judged.await;
        self.close_batch(runner, &mut batch, &reasoning).await.and(judged)?;

        let failure = batch.taken.iter().find_map(|taken| taken.failure.clone());
        let (verdict, now) = match batch.verdict {
            Some((verdict, now)) => (Some(verdict), now),
            None => (None, runner.interrupts.clone().within_a_step(look(runner)).await?),
        };
        if batch.taken.len() < count {
            let why = complaint.as_deref().unwrap_or(match batch.taken.last() {
                Some(last) if last.failure.is_some() => "the one before failed",
                _ if batch.taken.len() == MAX_BATCH => "a batch holds no more",
                _ if now.url != batch.before.url => "the page had moved on",
                _ => "an action that pays, orders, sends or deletes goes alone",
            });
            self.memory.note(
                &format!("the last {} of your actions were not carried out: {why}", count - batch.taken.len()),
                false,
            );
        }
        if let Some(verdict) = verdict.filter(|_| batch.judges_goal && failure.is_none()) {
            let flaw = self.output_flaw(runner)?.or_else(|| {
                (!verdict.met).then(|| format!("the checker does not find the goal reached: {}", verdict.reasoning))
            });
            let Some(flaw) = flaw else {
                if batch.taken.is_empty() {
                    self.record_finish(runner, reasoning, verdict.reasoning).await?;
                }
                return Ok((Progress::Reached, now));
            };
            self.memory.note(&flaw, false);
            if now == batch.before {
                return Ok((Progress::None(stuck(flaw)), now));
            }
        }
        let has_read = batch.taken.iter().any(Taken::is_extract);
        let idle = || {
            (now == batch.before && !has_read)
                .then(|| stuck(complaint.unwrap_or_else(|| "its actions changed nothing on the page".to_owned())))
        };
        Ok((failure.or_else(idle).map_or(Progress::Made, Progress::None), now))
    }

    /// A goal that is found reached with no action still leaves its picture, its reasons and its output.
    async fn record_finish(
        &self,
        runner: &mut Runner,
        actor_reasoning: String,
        checker_reasoning: String,
    ) -> Result<(), Failure> {
        let step = Step::default();
        let mut turn = Turn::begin(runner, &step, Orders::written(self.number))?;
        let pictured = turn.runner.interrupts.clone().guard(turn.deadline, turn.picture_before()).await;
        let (record, result) = turn.end(pictured).await;
        let action = format!("finish: {}", self.goal);
        runner
            .record(paddock_proto::StepRecord { action, actor_reasoning, checker_reasoning, written: None, ..record })
            .await
            .and(result)
    }
}
