//! Closes the open entry: waits for the site's answers, looks for evidence, and settles it in the ledger.

use std::time::Duration;

use paddock_proto::{Effect, EffectKind, EffectState, Reason, RunStatus};
use paddock_shared::{
    Failure,
    effect::{is_committing, is_payment, may_have_worked},
};
use tokio::{
    sync::OwnedMutexGuard,
    time::{Instant, timeout_at},
};

use super::{
    Turn,
    entries::{Open, Slot},
    input::condition_of,
    interrupts::is_final,
    runner::{Runner, Unmade},
    verdict::{self, Evidence},
};
use crate::egress::{Outcome, Traffic, Wire};

/// How long a write that the step does not depend on may keep it waiting.
const SIDE_WRITE_TIME: Duration = Duration::from_secs(1);

fn is_awaiting_site(traffic: &Traffic, only_decisive: bool) -> bool {
    let is_pending = traffic
        .gate
        .tally()
        .iter()
        .any(|write| write.outcome == Outcome::Pending && (write.leaves_doubt || !only_decisive));
    is_pending || (traffic.arriving > 0 && !only_decisive)
}

/// The open entry, locked so that no write can join it, with all that went out under it.
struct Closing {
    slot: OwnedMutexGuard<Slot>,
    open: Open,
    wire: Wire,
}

impl Closing {
    fn verdict(&self, evidence: Evidence, was_invalid: bool) -> (EffectState, &'static str) {
        if !self.open.is_granted {
            return (EffectState::NotSent, "the claim was not granted");
        }
        verdict::settle(self.open.intent.kind, self.open.intent.is_declared, &self.wire, evidence, was_invalid)
    }
}

impl Runner {
    /// Waits until the site has answered the own writes. Says whether that changed anything.
    pub async fn await_writes(&self, deadline: Instant, has_evidence: bool) -> bool {
        let egress = &self.context.egress;
        if !egress.look(|traffic| is_awaiting_site(traffic, false)) {
            return false;
        }
        let before = egress.look(Traffic::wire);
        let soon = deadline.min(Instant::now() + SIDE_WRITE_TIME);
        if timeout_at(soon, egress.wait_for(|traffic| !is_awaiting_site(traffic, false))).await.is_err() {
            let is_decided = |traffic: &Traffic| {
                !is_awaiting_site(traffic, true) || (has_evidence && traffic.wire().has(Outcome::is_accepted))
            };
            let _ = timeout_at(deadline, egress.wait_for(is_decided)).await;
        }
        egress.look(Traffic::wire).writes != before.writes && Instant::now() < deadline
    }

    async fn lock_entry(&self, deadline: Instant, has_evidence: bool) -> Option<Closing> {
        loop {
            let has_moved = self.await_writes(deadline, has_evidence).await;
            let seen = self.context.egress.look(Traffic::wire).writes.len();
            let slot = self.entries.clone().lock_owned().await;
            let wire = self.context.egress.look(Traffic::wire);
            let is_pending = wire.has(|outcome| outcome == Outcome::Pending);
            if !(is_pending && (has_moved || wire.writes.len() > seen) && Instant::now() < deadline) {
                return slot.open.clone().map(|open| Closing { slot, open, wire });
            }
        }
    }

    /// With `next_step`, a checkpoint goes with it if the page allows.
    async fn settle(
        &mut self,
        closing: &mut Closing,
        (state, why): (EffectState, &str),
        next_step: Option<u32>,
    ) -> Result<Option<Effect>, Failure> {
        self.link.boundary("before-settle", closing.open.intent.step).await;
        let kind = closing.open.intent.kind;
        if may_have_worked(kind, state) {
            self.unmade.take_if(|unmade| !unmade.was_turned_down || unmade.effect.kind() == kind);
        }
        let goes_on = matches!(state, EffectState::Confirmed | EffectState::Sent) && self.unmade.is_none();
        let checkpoint = match next_step.filter(|_| goes_on) {
            Some(next_step) => self.checkpoint_to_settle(&closing.open.intent, next_step).await,
            None => None,
        };
        let effect = closing.slot.settle(state, why.to_owned(), checkpoint).await?;
        // Only now: if that call is cut short, the entry is settled later, from the same tally.
        self.context.egress.change(Traffic::close_tally);
        Ok(effect)
    }

    /// For a write that came after its step had ended. Step `next_step` has not sent anything yet.
    pub async fn settle_late_entry(&mut self, deadline: Instant, next_step: u32) -> Result<(), Failure> {
        let Some(mut closing) = self.lock_entry(deadline, false).await else { return Ok(()) };
        let verdict = closing.verdict(Evidence::NothingToCheck, false);
        self.settle(&mut closing, verdict, Some(next_step)).await?.as_ref().map_or(Ok(()), must_be_known)
    }

    /// At the end of the run: after this, nothing more can go out, and nothing is left open.
    pub async fn close_books(&mut self) -> Result<(), Failure> {
        self.await_writes(Instant::now() + SIDE_WRITE_TIME / 4, false).await;
        self.context.egress.close();
        let Some(mut closing) = self.lock_entry(Instant::now(), false).await else { return Ok(()) };
        let verdict =
            closing.verdict(if self.commit.is_some() { Evidence::Missing } else { Evidence::NothingToCheck }, false);
        self.settle(&mut closing, verdict, None).await.map(drop)
    }
}

fn must_be_known(effect: &Effect) -> Result<(), Failure> {
    if effect.state() == EffectState::Unknown && effect.kind() != EffectKind::Repeatable {
        return Err(Failure::new(Reason::EffectUnknown, effect.why.clone()));
    }
    Ok(())
}

impl Turn<'_> {
    /// Settles the entry that is open at the end of the step, unless its commit goes on, and gives the step's result.
    pub async fn conclude(&mut self, acted: Result<(), Failure>) -> Result<(), Failure> {
        if acted.is_ok() && self.runner.commit.as_ref().is_some_and(|commit| commit.last_step > self.orders.number) {
            return acted;
        }
        let is_in_commit = self.runner.commit.take().is_some();
        let was_cut_short = acted.as_ref().is_err_and(is_final);
        if was_cut_short {
            self.context.egress.close();
        }
        if self.is_shown {
            self.runner.unmade = None;
        }
        let evidence = match &acted {
            _ if self.sent.is_none() && !is_in_commit => Evidence::NothingToCheck,
            Err(_) => Evidence::Missing,
            Ok(()) if self.is_shown && self.runner.baseline.expect_is_news => Evidence::Shown,
            Ok(()) => Evidence::NothingToCheck,
        };
        let deadline = if acted.is_ok() { self.deadline } else { Instant::now() };
        let closing = self.runner.lock_entry(deadline, evidence == Evidence::Shown).await;
        let result = match closing {
            Some(closing) => self.close(closing, evidence, acted).await,
            None => acted,
        };
        self.context.egress.end_step();
        result
    }

    async fn close(
        &mut self,
        mut closing: Closing,
        mut evidence: Evidence,
        mut result: Result<(), Failure>,
    ) -> Result<(), Failure> {
        let was_invalid = self.sent.as_ref().is_some_and(|sent| sent.report.is_some_and(|report| report.invalid));
        let mut verdict = closing.verdict(evidence, was_invalid);
        let intent = closing.open.intent.clone();
        let stop = result.as_ref().err().filter(|failure| is_final(failure)).map(|failure| failure.reason);
        if stop == Some(Reason::NodeLost) && intent.verifiable && may_have_worked(intent.kind, verdict.0) {
            return result;
        }
        if let Some(verify) =
            self.runner.baseline.verify.clone().filter(|_| verdict.0 == EffectState::Unknown && stop.is_none())
        {
            // The run turns read-only before the lock is let go, so that no write can join the entry unseen.
            self.runner.begin_read_only();
            let Closing { slot, open, wire } = closing;
            drop(slot);
            let found = self.runner.verify(&verify).await;
            closing = Closing { slot: self.runner.entries.clone().lock_owned().await, open, wire };
            match found {
                Ok(true) => {
                    (evidence, result) = (Evidence::Verified, Ok(()));
                    verdict = closing.verdict(evidence, was_invalid);
                }
                Err(failure) if failure.reason == Reason::NodeLost => return Err(failure),
                Ok(false) | Err(_) => {}
            }
        }
        if verdict.0 == EffectState::Unknown && intent.kind != EffectKind::Repeatable {
            self.runner.begin_read_only();
        }
        let was_stopped = verdict::was_stopped(intent.kind, evidence, was_invalid);
        if result.is_ok() && closing.wire.has(Outcome::is_accepted) {
            self.mark_input_sent();
        }

        let next_step = (result.is_ok() && !was_stopped).then(|| self.step_after(self.orders.number));
        let Some(effect) = self.runner.settle(&mut closing, verdict, next_step).await? else { return result };

        let was_turned_down = effect.state() == EffectState::Refused || was_invalid || closing.wire.stopped > 0;
        let is_unmade = was_stopped || (is_committing(intent.kind) && !may_have_worked(intent.kind, effect.state()));
        if is_unmade
            && (was_turned_down || intent.is_declared || is_payment(intent.kind))
            && condition_of(self.step).is_none()
            && !self.orders.by_agent
        {
            self.runner.unmade = Some(Unmade { effect: effect.clone(), was_turned_down });
        }
        self.record.why.clone_from(&effect.why);
        let known = must_be_known(&effect);
        self.record.effect = Some(effect);
        match (known, result) {
            // The coordinator's message tells of the unknown effect. This one adds what led to it.
            (Err(_), Err(cause)) => {
                self.record.set_status(RunStatus::Unknown);
                Err(cause)
            }
            (known, result) => result.and(known),
        }
    }
}
