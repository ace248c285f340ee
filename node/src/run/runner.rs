//! Takes a run through its steps.

use std::{sync::Arc, time::SystemTime};

use paddock_proto::{
    Checkpoint, Effect, EffectKind, Reason, RunSpec, StepRecord, StoreStepsRequest, Verify, json, step::Action,
    type_action::Content,
};
use paddock_shared::{Failure, spec::ValidRun};
use serde_json::{Map, Value};

use super::{
    Entries, Stop,
    entries::Slot,
    interrupts::Interrupts,
    recorder::Recorder,
    turn::{Orders, Turn},
};
use crate::{
    agent::{self, References, View},
    browser::Context,
    link::Link,
    page::{Camera, Hints, Masker, Session},
    redact::TYPED_PASSWORD,
};

/// A claim that stays open over several steps, as for a bank's challenge.
pub struct Commit {
    pub kind: EffectKind,
    pub last_step: u32,
}

/// What an open entry's evidence can be, given what already held before its input.
#[derive(Default)]
pub struct Baseline {
    pub verify: Option<Verify>,
    pub expect_is_news: bool,
    /// The page as a model sees it, for an `expect` that the checker judges.
    pub view: Option<View>,
}

/// A committing step that passed without its effect. The run fails unless a later step puts that right or expects it.
pub struct Unmade {
    pub effect: Effect,
    /// The site or the browser said no, so only the same kind of effect can follow.
    pub was_turned_down: bool,
}

impl Unmade {
    pub fn to_stop(&self) -> Stop {
        let message = format!(
            "step {} did not take effect: {}; if that is meant, follow it with a `check`",
            self.effect.step, self.effect.why
        );
        Stop { failure: Failure::new(Reason::EffectNotMade, message), step: self.effect.step }
    }
}

pub struct Runner {
    pub run: Arc<ValidRun>,
    pub context: Arc<Context>,
    pub link: Arc<Link>,
    pub interrupts: Interrupts,
    pub entries: Arc<Entries>,
    pub camera: Camera,
    pub session: Session,
    pub output: Map<String, Value>,
    pub commit: Option<Commit>,
    pub baseline: Baseline,
    pub unmade: Option<Unmade>,
    /// Steps of all attempts, this one's included.
    pub steps_spent: u32,
    pub attempt: u32,
    pub started: SystemTime,
    /// Written steps that have typed their text into a password field.
    pub password_steps: Vec<u32>,
    /// Goes into checkpoints while the agent has a step.
    pub agent_memory: String,
    pub references: References,
    stored_output: Map<String, Value>,
    recorder: Recorder,
}

impl Runner {
    pub fn new(
        run: ValidRun,
        context: Arc<Context>,
        link: Arc<Link>,
        interrupts: Interrupts,
        attempt: u32,
        steps_spent: u32,
    ) -> Self {
        let entries = Arc::new(Entries::new(Slot::new(link.clone())));
        context.egress.open(&run, interrupts.lease.clone(), entries.clone(), link.clone());
        let camera = Camera::new(attempt, context.blank_picture());
        Self {
            run: Arc::new(run),
            recorder: Recorder::start(link.clone()),
            context,
            link,
            interrupts,
            entries,
            camera,
            session: Session::default(),
            output: Map::new(),
            stored_output: Map::new(),
            commit: None,
            baseline: Baseline::default(),
            unmade: None,
            steps_spent,
            attempt,
            started: SystemTime::now(),
            password_steps: Vec::new(),
            agent_memory: String::new(),
            references: References::default(),
        }
    }

    pub async fn carry_out(mut self, checkpoint: Option<Checkpoint>, open_effect: Option<Effect>) -> Result<(), Stop> {
        let mut result = self.take_steps(checkpoint, open_effect).await;
        let to_save = if result.is_ok() { self.session_to_save().await } else { Ok(None) };
        // A lost browser leaves its entry as it is, for the next attempt to verify.
        if !matches!(&result, Err(stop) if stop.failure.reason == Reason::NodeLost) {
            let closed = self.close_books().await;
            result = result
                .and(closed.map_err(Stop::from))
                .and(self.unmade.as_ref().map_or(Ok(()), |unmade| Err(unmade.to_stop())));
        }
        if let Some(session) = to_save.transpose().filter(|_| result.is_ok()) {
            result = async { self.interrupts.within_a_step(self.link.save_session(session?)).await }
                .await
                .map_err(Stop::from);
        }
        let Self { recorder, context, interrupts, .. } = self;
        drop((context, interrupts));
        recorder.finish().await?;
        result
    }

    async fn take_steps(&mut self, checkpoint: Option<Checkpoint>, open_effect: Option<Effect>) -> Result<(), Stop> {
        let mut first = 1;
        if let Some(checkpoint) = checkpoint {
            first = checkpoint.next_step;
            self.resume(checkpoint, open_effect).await.map_err(|failure| Stop { failure, step: first - 1 })?;
        } else {
            self.start_from_saved_session().await?;
        }
        let run = self.run.clone();
        for (number, step) in (1..).zip(&run.steps).skip(first as usize - 1) {
            let taken = async {
                if let Some(Action::Do(goal)) = &step.action {
                    return agent::pursue(self, number, step, goal).await;
                }
                let (record, result) = Turn::begin(self, step, Orders::written(number))?.take().await;
                self.record(record).await.and(result)
            };
            taken.await.map_err(|failure| Stop { failure, step: number })?;
        }
        let last = run.steps.len() as u32;
        agent::complete_output(self, last).await.map_err(|failure| Stop { failure, step: last })
    }

    pub async fn record(&mut self, mut record: StepRecord) -> Result<(), Failure> {
        if record.number == 1 {
            let settings =
                RunSpec { steps: Vec::new(), goal: String::new(), effect_key: String::new(), ..self.run.spec.clone() };

            record.settings = Some(settings);
        }
        let has_news = self.output != self.stored_output;
        let quotes_page =
            !record.console_errors.is_empty() || !record.dialogs.is_empty() || record.url.contains(['?', '#']);
        if has_news || quotes_page || record.reason() != Reason::Unspecified {
            self.learn_cookies().await;
        }
        self.stored_output.clone_from(&self.output);
        let output = has_news.then(|| json::to_struct(self.output.clone()));
        self.recorder
            .push(StoreStepsRequest { lease: None, records: vec![record], files: self.camera.take_unsent(), output })
            .await
    }

    /// A picture of the page as it is now, and whether it had to be taken.
    pub async fn picture(&mut self) -> Result<(String, bool), Failure> {
        self.picture_with(Hints::default()).await
    }

    pub async fn picture_with(&mut self, hints: Hints<'_>) -> Result<(String, bool), Failure> {
        let masker = Masker { page: &self.context.page, run: &self.run, link: &self.link };
        // Its state is large, and would otherwise be copied into the stack frame of every caller above.
        Box::pin(self.camera.current(masker, hints)).await
    }

    pub fn begin_read_only(&self) {
        self.context.egress.change(|traffic| traffic.gate.is_read_only = true);
    }

    /// Lets writes out again, unless the run is dry. Returns what kept the page from opening meanwhile.
    pub fn end_read_only(&self) -> Option<Failure> {
        self.context.egress.change(|traffic| {
            (traffic.gate.is_read_only, traffic.held_own_write) = (self.run.spec.dry_run, false);
            traffic.page_failure.take()
        })
    }

    /// For a written step whose text has turned out to be a password.
    pub fn hide_text_of(&mut self, number: u32) {
        if let Some(Action::Type(typing)) = self.run.step(number).and_then(|step| step.action.as_ref())
            && let Some(Content::Text(text)) = &typing.content
            && !self.password_steps.contains(&number)
        {
            self.link.redactor().add([(TYPED_PASSWORD, text.as_str())]);
            self.password_steps.push(number);
        }
    }
}
