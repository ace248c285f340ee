//! One step, from its first look at the page to its record.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::FutureExt;
use paddock_proto::{EffectKind, Element, Reason, RunStatus, Step, StepRecord, Target};
use paddock_shared::{Failure, budget::to_proto, describe, failure::status_of, telemetry};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};
use tracing::{Instrument, Span};

use super::{input::Sent, interrupts::is_final, runner::Runner};
use crate::{
    actions,
    browser::Context,
    page::{Aim, Demand, Handle, Hints, Locator},
};

/// For the picture of a step that has failed, whose page may never answer.
const LAST_PICTURE_TIME: Duration = Duration::from_millis(400);
/// A step with less time left spends none on the next step's target: a very large page takes seconds to search.
const FORESIGHT_TIME: Duration = Duration::from_secs(10);

pub const AGENT_PATIENCE: Duration = Duration::from_secs(3);

/// Where a step comes from.
#[derive(Default)]
pub struct Orders {
    /// The step of the spec.
    pub number: u32,
    pub by_agent: bool,
    /// If it turns out to commit, it stops before its claim and sets [`Turn::would_commit`].
    pub may_not_commit: bool,
    /// Elements that the step's targets are already known to be.
    pub pins: Vec<(Target, Handle)>,
}

impl Orders {
    pub fn written(number: u32) -> Self {
        Self { number, ..Self::default() }
    }
}

pub struct Turn<'a> {
    pub runner: &'a mut Runner,
    pub context: Arc<Context>,
    pub step: &'a Step,
    pub orders: Orders,
    pub record: StepRecord,
    pub started: Instant,
    pub deadline: Instant,
    /// The end of any wait for a target. The agent is told sooner, since it can choose another.
    pub patience: Instant,
    pub would_commit: bool,
    span: Span,
    /// Nothing until the input is about to be sent.
    pub sent: Option<Sent>,
    /// The step's `expect`, or its `check`, has held.
    pub is_shown: bool,
    /// It typed a password, so it has no picture after.
    pub is_password: bool,
}

impl<'a> Turn<'a> {
    pub fn begin(runner: &'a mut Runner, step: &'a Step, orders: Orders) -> Result<Self, Failure> {
        let limit = runner.run.limits.steps;
        if runner.steps_spent >= limit {
            return Err(Failure::new(
                Reason::BudgetSteps,
                format!("the run has used its {limit} steps; raise `budget.steps` or ask for less"),
            ));
        }
        runner.steps_spent += 1;
        let record = StepRecord {
            number: runner.steps_spent,
            step: orders.number,
            attempt: runner.attempt,
            action: describe::step(step),
            written: Some(step.clone()),
            start_time: Some(SystemTime::now().into()),
            ..StepRecord::default()
        };
        let (context, deadline) = (runner.context.clone(), runner.interrupts.step_deadline());
        let (started, seconds_left) = (Instant::now(), (runner.interrupts.deadline - Instant::now()).as_secs_f64());
        let span = tracing::info_span!("step", step = orders.number, attempt = runner.attempt);
        let time = runner.run.limits.time.as_secs_f64();
        telemetry::note_budgets(
            &span,
            [("time", time - seconds_left, time), ("steps", record.number.into(), limit.into())],
        );
        let patience = if orders.by_agent { deadline.min(started + AGENT_PATIENCE) } else { deadline };
        Ok(Self {
            runner,
            context,
            step,
            orders,
            record,
            started,
            deadline,
            patience,
            would_commit: false,
            span,
            sent: None,
            is_shown: false,
            is_password: false,
        })
    }

    pub async fn take(mut self) -> (StepRecord, Result<(), Failure>) {
        let acted = self.perform().await;
        self.finish(acted).await
    }

    /// The first half of [`Turn::take`]. Until [`Turn::finish`], its entry is open and evidence can be added.
    pub async fn perform(&mut self) -> Result<(), Failure> {
        let (interrupts, span) = (self.runner.interrupts.clone(), self.span.clone());
        interrupts.guard(self.deadline, self.act()).instrument(span).await
    }

    pub async fn finish(mut self, acted: Result<(), Failure>) -> (StepRecord, Result<(), Failure>) {
        let span = self.span.clone();
        let result = self.conclude(acted).instrument(span).await;
        self.end(result).await
    }

    /// For a step that has sent nothing, and is to leave no record.
    pub fn withdraw(self) {
        self.runner.steps_spent -= 1;
    }

    async fn act(&mut self) -> Result<(), Failure> {
        self.record.before = match self.runner.camera.last() {
            Some((name, _)) => name.to_owned(),
            None => {
                self.runner
                    .picture_with(Hints { next_target: actions::first_aim(self.step), ..Hints::default() })
                    .await?
                    .0
            }
        };
        self.take_baseline().await?;
        Box::pin(actions::perform(self)).await?;
        self.await_outcome().await
    }

    /// Takes the picture after, and completes the record.
    pub async fn end(mut self, mut result: Result<(), Failure>) -> (StepRecord, Result<(), Failure>) {
        let context = self.context.clone();
        let Context { page, egress, .. } = &*context;
        if result.is_ok() && page.has_downloads() {
            result = self.runner.interrupts.guard(self.deadline, page.downloads_ended(self.deadline).map(Ok)).await;
        }
        result = result.and(self.record_downloads().await);
        context.opening.cancel();
        if !self.is_password {
            let picture = match &result {
                Ok(()) => {
                    let deadline = self.deadline.max(Instant::now() + LAST_PICTURE_TIME);
                    let (run, interrupts) = (self.runner.run.clone(), self.runner.interrupts.clone());
                    let may_foresee = !self.orders.by_agent && deadline > Instant::now() + FORESIGHT_TIME;
                    let next = run.step(self.orders.number + 1).filter(|_| may_foresee);
                    let hints = Hints { next_target: next.and_then(actions::first_aim), ..Hints::default() };
                    let picture = interrupts.guard(deadline, self.runner.picture_with(hints)).await;
                    picture.map_err(|failure| result = Err(failure)).ok()
                }
                Err(failure)
                    if is_final(failure)
                        && failure.reason != Reason::BudgetTime
                        && failure.reason != Reason::SiteRefused =>
                {
                    None
                }
                Err(_) => {
                    page.stop_loading();
                    timeout(LAST_PICTURE_TIME, self.runner.picture()).await.ok().and_then(Result::ok)
                }
            };
            self.record.after = picture.map(|(name, _)| name).unwrap_or_default();
        }
        let notes = page.take_notes();
        let mut record = StepRecord {
            url: page.url(),
            duration: to_proto(self.started.elapsed()),
            requests: egress.change(|traffic| traffic.take_log()),
            console_errors: notes.console_errors,
            dialogs: notes.dialogs,
            ..self.record
        };
        if let Err(failure) = &result {
            record.written = None;
            record.set_reason(failure.reason);
            record.why.clone_from(&failure.message);
        }
        if record.status() == RunStatus::Unspecified {
            record.set_status(status_of(record.reason()));
        }
        (record, result)
    }

    pub fn locator<'t>(&'t self, target: &'t Target) -> Locator<'t> {
        Locator {
            target,
            pinned: self.orders.pins.iter().find(|(pinned, _)| pinned == target).map(|(_, handle)| handle),
        }
    }

    /// Makes sure that the picture before shows the page as it is now.
    pub async fn picture_before(&mut self) -> Result<(), Failure> {
        self.record.before = self.runner.picture().await?.0;
        Ok(())
    }

    /// Waits until the target is ready for input, with a picture that shows it so.
    pub async fn aim(&mut self, target: &Target, must_be_enabled: bool) -> Result<Aim, Failure> {
        self.aim_for(target, Demand { must_be_enabled, reader: None }).await
    }

    /// The same, with what `function` of the page's scripts says of the element and `argument`.
    pub async fn aim_and_read<T: DeserializeOwned>(
        &mut self,
        target: &Target,
        must_be_enabled: bool,
        function: &str,
        argument: Value,
    ) -> Result<(Aim, Option<T>), Failure> {
        let mut aim = self.aim_for(target, Demand { must_be_enabled, reader: Some((function, argument)) }).await?;
        let reading = serde_json::from_value(aim.reading.take()).map_err(Failure::internal)?;
        Ok((aim, reading))
    }

    async fn aim_for(&mut self, target: &Target, demand: Demand<'_>) -> Result<Aim, Failure> {
        let context = self.context.clone();
        loop {
            let mut aim = context.page.aim(self.locator(target), &demand, self.patience).await?;
            let mut took_time = false;
            if self.sent.is_none() {
                let unchanged = aim.is_as_pictured.then_some(&aim.handle.world);
                (self.record.before, took_time) =
                    self.runner.picture_with(Hints { unchanged, ..Hints::default() }).await?;
            }
            if !took_time || context.page.is_still(&aim, demand.must_be_enabled).await? {
                if let Some((function, argument)) = demand.reader.as_ref().filter(|_| took_time) {
                    let Handle { world, reference } = &aim.handle;
                    aim.reading =
                        context.page.call(world, function, json!([reference, argument])).await?.unwrap_or_default();
                }
                let (place, screen) = (aim.rectangle, &self.runner.run.emulation);
                let description = self.record.element.take().map(|element| element.description).unwrap_or_default();
                self.record.element = Some(Element {
                    description,
                    x: (place.x * aim.zoom) as i32,
                    y: (place.y * aim.zoom) as i32,
                    width: (place.width * aim.zoom) as u32,
                    height: (place.height * aim.zoom) as u32,
                    picture_width: screen.width * screen.scale,
                    picture_height: screen.height * screen.scale,
                });
                return Ok(aim);
            }
        }
    }

    pub fn name_element(&mut self, description: String) {
        self.record.element.get_or_insert_default().description = description;
    }

    /// Where a checkpoint goes on. An action of the agent's is one of many within its step of the spec.
    pub fn step_after(&self, number: u32) -> u32 {
        number + u32::from(!self.orders.by_agent)
    }

    pub fn kind(&self) -> EffectKind {
        self.sent.as_ref().map_or(EffectKind::Unspecified, |sent| sent.kind)
    }
}
