//! What comes just before a step's input and just after it: the claim, the gate's window, and the wait for what
//! the input caused.

use std::time::Duration;

use paddock_proto::{Condition, EffectKind, Reason, Step, Word, step::Action};
use paddock_shared::{
    Failure,
    budget::to_proto,
    effect::{is_committing, strictest},
};
use tokio::time::{Instant, timeout};

use super::{
    Turn,
    entries::Intent,
    runner::{Baseline, Commit},
};
use crate::{
    actions::check,
    agent,
    browser::Context,
    detect::{self, Control},
    egress::{Outcome, Traffic, Window},
    page::{Handle, InputReport, Patience, Timers, World},
};

/// A worker or a frame may be asked to send a committing write, and nothing reports that before it arrives.
const FIRST_TRAFFIC_TIME: Duration = Duration::from_millis(300);
/// How long a page gets to recover by itself once its write is in doubt and `expect` cannot decide alone.
const RECOVERY_TIME: Duration = Duration::from_secs(1);

/// How long a step waits for a read that its input has caused. One that takes longer is most often a long poll.
const READ_TIME: Duration = Duration::from_secs(5);

/// An input that is about to be sent.
#[derive(Default)]
pub struct Input {
    /// The element that gets it. There is none when a page is opened.
    pub handle: Option<Handle>,
    pub control: Option<Control>,
    /// A click, key, select or drag.
    pub is_decisive: bool,
    /// A press that lands on anything but the element is kept from the page.
    pub guards_pointer: bool,
    /// It begins with a call in the element's frame, before any key or press.
    pub begins_with_call: bool,
}

/// An input that has been, or is being, sent.
pub struct Sent {
    pub kind: EffectKind,
    pub handle: Option<Handle>,
    pub report: Option<InputReport>,
    timers: Option<Timers>,
}

impl Sent {
    fn world(&self) -> Option<&World> {
        self.handle.as_ref().map(|handle| &handle.world)
    }
}

/// What a step looks for, which may be evidence.
pub fn condition_of(step: &Step) -> Option<&Condition> {
    step.expect.as_ref().or(if let Some(Action::Check(condition)) = &step.action { Some(condition) } else { None })
}

impl Turn<'_> {
    /// The step that ends the commit which this one begins, or else this one.
    fn last_of_commit(&self) -> (u32, &Step) {
        let last =
            if self.orders.by_agent { self.orders.number } else { self.runner.run.end_of_commit(self.orders.number) };
        (last, self.runner.run.step(last).filter(|_| last != self.orders.number).unwrap_or(self.step))
    }

    /// Tries `verify` before anything is sent: it is evidence later only if it is false now.
    pub async fn take_baseline(&mut self) -> Result<(), Failure> {
        if self.runner.commit.is_some() {
            return Ok(());
        }
        let verify = self.step.verify.clone().or_else(|| self.last_of_commit().1.verify.clone());
        self.runner.baseline = Baseline::default();
        if let Some(verify) = verify.filter(|_| !self.runner.run.spec.dry_run)
            && self.runner.is_news(&verify).await?
        {
            self.runner.baseline.verify = Some(verify);
        }
        Ok(())
    }

    /// Only the caller can lower a kind.
    fn kind_of(&self, input: &Input) -> (EffectKind, bool) {
        let read = match &input.control {
            Some(control) => detect::kind_of(control),
            None if input.handle.is_some() => EffectKind::Submit,
            None => EffectKind::Unspecified,
        };
        match self.step.effect() {
            EffectKind::Unspecified | EffectKind::Continue => (read, false),
            said if self.orders.by_agent => (strictest(said, read), false),
            said => (said, true),
        }
    }

    /// Once this returns, the input may be sent: a committing step holds its claim.
    pub async fn begin_input(&mut self, input: Input) -> Result<(), Failure> {
        let context = self.context.clone();
        let Context { page, egress, .. } = &*context;
        if self.orders.by_agent
            && input.handle.as_ref().is_some_and(|handle| !page.is_within(&handle.world, &self.runner.run.rules))
        {
            return Err(Failure::new(Reason::PolicyDenied, "the agent acts only in frames within `sites`"));
        }
        let continues = self.runner.commit.is_some();
        let kind = match &self.runner.commit {
            Some(commit) => commit.kind,
            None => self.open_entry(&input).await?,
        };
        page.begin_input(self.patience_with_reads(&input));
        page.answer_dialogs_as(self.step);
        page.keep_downloads(self.download_limit());
        let world = input.handle.as_ref().map(|handle| &handle.world);
        egress.open_window(
            Window { kind, is_decisive: input.is_decisive, continues },
            world.and_then(|world| page.frame_url(world)),
        );
        let mut timers = None;
        if let Some(world) = world {
            let watching = async {
                match input.begins_with_call {
                    true => page.watch_input_of_next_call(world),
                    false => page.watch_input(world, input.handle.as_ref().filter(|_| input.guards_pointer)).await?,
                }
                Ok(())
            };
            timers = tokio::try_join!(watching, self.watch_timers(world, kind))?.1;
        }
        self.runner.camera.forget();
        self.record.ready_duration = to_proto(self.started.elapsed());
        self.sent = Some(Sent { kind, handle: input.handle, report: None, timers });
        Ok(())
    }

    fn next_action(&self) -> Option<&Action> {
        self.runner.run.step(self.orders.number + 1)?.action.as_ref()
    }

    fn has_sequel(&self) -> bool {
        self.orders.by_agent || self.next_action().is_some()
    }

    /// Most steps wait for their own targets. This is whether the page is next read, or left, as it then stands.
    fn is_unawaited(&self) -> bool {
        let takes_the_page_as_it_is = match self.next_action() {
            Some(Action::Check(check)) => check.text.is_empty() && check.url.is_empty(),
            None | Some(Action::Goto(_) | Action::Do(_) | Action::Extract(_) | Action::Press(_)) => true,
            Some(_) => false,
        };
        (self.orders.by_agent || takes_the_page_as_it_is) && !self.is_awaited_by_expect()
    }

    fn is_awaited_by_expect(&self) -> bool {
        self.step.expect.as_ref().is_some_and(|expect| expect.that.is_empty()) && self.runner.baseline.expect_is_news
    }

    fn patience_with_reads(&self, input: &Input) -> Patience {
        if input.handle.is_none() || self.is_awaited_by_expect() {
            return Patience::default();
        }
        let time = READ_TIME.min(self.deadline.saturating_duration_since(Instant::now()) / 2);
        Patience { time, covers_sequels: self.is_unawaited() }
    }

    async fn watch_timers(&self, world: &World, kind: EffectKind) -> Result<Option<Timers>, Failure> {
        if is_committing(kind) || self.is_unawaited() {
            self.context.page.watch_timers(world, is_committing(kind)).await
        } else {
            Ok(None)
        }
    }

    /// Says what the step's entry would be and, for a committing step, claims it.
    async fn open_entry(&mut self, input: &Input) -> Result<EffectKind, Failure> {
        let (kind, is_declared) = self.kind_of(input);
        let (number, commits) = (self.orders.number, is_committing(kind));
        self.runner.settle_late_entry(self.deadline, number).await?;
        if commits && self.orders.may_not_commit {
            self.would_commit = true;
            return Err(Failure::new(Reason::PolicyDenied, "a committing action goes alone"));
        }
        if commits && self.runner.run.spec.dry_run {
            return Err(dry_run_ends(&format!("step {number} ({})", kind.word())));
        }
        if let Some(unmade) = self
            .runner
            .unmade
            .as_ref()
            .filter(|unmade| commits && unmade.was_turned_down && unmade.effect.kind() != kind)
        {
            return Err(unmade.to_stop().failure);
        }
        let (last_step, last) = self.last_of_commit();
        let expect_is_news = match condition_of(last) {
            Some(condition) => check::is_news(&self.context.page, condition).await?,
            None => false,
        };
        if condition_of(last).is_some_and(|condition| !condition.that.is_empty()) {
            self.runner.baseline.view = Some(agent::look(self.runner).await?);
        }
        self.runner.baseline.expect_is_news = expect_is_news;
        let verifiable = self.runner.baseline.verify.is_some();
        let checkpoint = if commits || verifiable {
            self.runner.checkpoint_for_claim(self.step_after(last_step)).await?
        } else {
            None
        };

        let mut slot = self.runner.entries.lock().await;
        slot.deadline = self.deadline;
        slot.intent = Intent {
            step: number,
            kind,
            is_declared,
            action: self.record.action.clone(),
            by_agent: self.orders.by_agent,
            verifiable,
            checkpoint,
        };
        if commits {
            // A write that came while the page was being read has an entry of its own, and the ledger then refuses this one.
            if slot.open.is_some() {
                drop(slot);
                return Box::pin(self.open_entry(input)).await;
            }
            self.context.egress.change(|traffic| traffic.close_tally());
            slot.claim(false).await?;
            self.runner.commit = Some(Commit { kind, last_step });
        }
        Ok(kind)
    }

    /// For an element that the page has replaced since the input began.
    pub fn retarget(&mut self, handle: &Handle) {
        if let Some(sent) = &mut self.sent {
            sent.handle = Some(handle.clone());
        }
    }

    /// What became of the input inside the page. Asked again after a second try, it is read again.
    pub async fn read_report(&mut self) -> Result<InputReport, Failure> {
        let Some(Sent { handle: Some(handle), report, .. }) = &mut self.sent else { return Ok(InputReport::default()) };
        self.runner.link.boundary("after-input", self.orders.number).await;
        Ok(*report.insert(self.context.page.input_report(&handle.world).await?))
    }

    /// Waits for what the input caused, and then for the step's `expect`.
    pub async fn await_outcome(&mut self) -> Result<(), Failure> {
        let context = self.context.clone();
        let Context { page, egress, .. } = &*context;
        if self.sent.as_ref().is_some_and(|sent| sent.report.is_none()) {
            self.read_report().await?;
        }
        match &self.sent {
            Some(sent) if self.step.expect.is_none() => {
                self.await_traffic(sent).await?;
                self.await_changes(sent).await?;
            }
            Some(sent) => page.settle(sent.world(), sent.timers.as_ref().filter(|_| !is_committing(sent.kind))).await?,
            None => {}
        }
        self.check_egress()?;
        let Some(expect) = &self.step.expect else { return Ok(()) };
        let cannot_decide = self.runner.baseline.verify.is_some() || is_committing(self.kind());
        let is_hopeless = |traffic: &Traffic| {
            let wire = traffic.wire();
            let has_failed = wire.has(|outcome| outcome.is_in_doubt())
                && !wire.has(|outcome| outcome == Outcome::Pending || outcome.is_accepted());
            (has_failed && cannot_decide) || traffic.claim_failure.is_some() || traffic.held_own_write
        };
        let hopeless = async {
            egress.wait_for(is_hopeless).await;
            tokio::time::sleep_until(self.deadline.min(Instant::now() + RECOVERY_TIME)).await;
        };
        let shown = tokio::select! {
            biased;
            shown = check::wait_for(page, expect, self.deadline) => shown,
            () = hopeless => Err(Failure::new(Reason::CheckFailed, "the write failed, and `expect` did not hold")),
        };
        self.check_egress().and(shown)?;
        agent::judge(self, &expect.that).await?;
        // A hopeful page may show the outcome before it has sent anything.
        let has_sent = egress.look(|traffic| !traffic.gate.awaits_its_commit() || traffic.wire.sent_on_web_socket);
        if let Some(sent) = self.sent.as_ref().filter(|_| !has_sent) {
            self.await_traffic(sent).await?;
        }
        self.is_shown = true;
        Ok(())
    }

    /// Waits for the input's timers, its writes, and whatever their replies set off.
    async fn await_traffic(&self, sent: &Sent) -> Result<(), Failure> {
        let Context { page, egress, .. } = &*self.context;
        let settle = || page.settle(sent.world(), sent.timers.as_ref());
        settle().await?;
        let is_silent = |traffic: &Traffic| traffic.wire().is_silent() && traffic.arriving == 0;
        let may_send_yet =
            is_committing(sent.kind) && !sent.report.is_some_and(|report| report.invalid) && egress.look(is_silent);
        if may_send_yet && timeout(FIRST_TRAFFIC_TIME, egress.wait_for(|traffic| !is_silent(traffic))).await.is_ok() {
            settle().await?;
        }
        while self.runner.await_writes(self.deadline, false).await {
            settle().await?;
        }
        Ok(())
    }

    /// A page may draw the outcome over several frames, and ask for more as it does.
    async fn await_changes(&self, sent: &Sent) -> Result<(), Failure> {
        let Some(world) = sent.world().filter(|_| self.is_unawaited() && self.has_sequel()) else { return Ok(()) };
        self.context.page.changes_ended(world).await?;
        self.context.page.settle(Some(world), None).await
    }

    /// Fails if the proxy had to answer for the page, or kept back a write that the step needed.
    fn check_egress(&self) -> Result<(), Failure> {
        self.context.egress.change(|traffic| {
            let held = std::mem::take(&mut traffic.held_own_write)
                .then(|| dry_run_ends(&format!("the write of step {}", self.orders.number)));
            let failures = [held, traffic.claim_failure.take(), traffic.page_failure.take()];
            failures.into_iter().flatten().next().map_or(Ok(()), Err)
        })
    }
}

fn dry_run_ends(before: &str) -> Failure {
    Failure::new(Reason::Unspecified, format!("the dry run stopped before {before}"))
}
