//! The Lua scripts as pure functions, for one effect key in one pool. Messages and times are left out, and a refusal
//! is only its reason.

use std::collections::BTreeSet;

use paddock_proto::{EffectKind, EffectState, Lease, Reason};
use paddock_shared::effect::is_payment;

use crate::state::{Ending, Entry, Ledger, Phase, RunDocument};

pub const POOL: &str = "pool";
pub const LEDGER: &str = "ledger";
pub const MAX_STEPS: u32 = 3;
const MAX_ATTEMPTS: u32 = 3;
/// No budget runs out during a test.
const DAY_MS: u64 = 24 * 3600 * 1000;

/// A part of the protocol that a check can take out, to show that the properties depend on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Guard {
    Fencing,
    ClaimObjects,
    /// A claim that is sent again is held against the other entries again.
    JudgingRepeats,
    /// The count of known objects never passes one that was not compared.
    GaplessCount,
}

/// What the scripts read and write of a run's document.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Run {
    pub id: String,
    pub request: u8,
    /// Runs with the same number have the same steps.
    pub spec: u8,
    pub dry_run: bool,
    pub phase: Phase,
    pub token: u64,
    pub attempts: u32,
    pub has_started: bool,
    pub is_cancelled: bool,
    pub withdrawn_claim: Option<String>,
    pub ending: Ending,
    pub last_entry: Option<u32>,
    pub safe_to_retry: bool,
}

impl Run {
    pub fn lease(&self) -> Lease {
        Lease { run_id: self.id.clone(), token: self.token, proof: String::new() }
    }

    fn is_attempt_of(&self, entry: &Entry) -> bool {
        entry.run == self.id && entry.token == self.token
    }

    fn step_digest(&self, step: u32) -> String {
        format!("{}/{step}", self.spec)
    }

    /// As it is submitted.
    pub fn document(&self) -> RunDocument {
        RunDocument {
            id: self.id.clone(),
            request: self.request.to_string(),
            request_id: self.request.to_string(),
            digest_of_request: self.spec.to_string(),
            digest: self.spec.to_string(),
            step_digests: (1..=MAX_STEPS).map(|step| self.step_digest(step)).collect(),
            pool: POOL.to_owned(),
            ledger: LEDGER.to_owned(),
            dry_run: self.dry_run,
            max_payments: 1,
            time_ms: DAY_MS,
            queue_limit_ms: DAY_MS,
            ..RunDocument::default()
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Redis {
    pub without: Option<Guard>,
    /// Oldest first. The first that has not ended holds the effect key, and the others wait for it.
    pub runs: Vec<Run>,
    pub ledger: Ledger,
    /// Claim objects 1 to this number have their entries here.
    pub objects: u32,
    /// In the ledger's order.
    pub entries: Vec<Entry>,
    /// The ids of the entries that have one.
    pub checkpoints: BTreeSet<String>,
}

fn is_guarded(entry: &Entry) -> bool {
    entry.kind != EffectKind::Repeatable
}

pub fn is_unknown(entry: &Entry) -> bool {
    is_guarded(entry) && entry.state == EffectState::Unknown
}

impl Redis {
    pub fn holder(&self) -> Option<&Run> {
        self.runs.iter().find(|run| run.phase != Phase::Ended)
    }

    pub fn entry(&self, id: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.id == id)
    }

    pub fn is_current(&self, lease: &Lease) -> bool {
        self.runs.iter().any(|run| run.id == lease.run_id && run.phase == Phase::Running && run.token == lease.token)
    }

    fn place(&self, run: &str) -> Option<usize> {
        self.runs.iter().position(|each| each.id == run)
    }

    fn leased(&self, lease: &Lease) -> Result<usize, Reason> {
        let passes = self.is_current(lease) || self.without == Some(Guard::Fencing);
        self.place(&lease.run_id).filter(|_| passes).ok_or(Reason::LeaseLost)
    }

    /// Returns the id of the request's run.
    pub fn submit(&mut self, run: Run) -> Result<String, Reason> {
        if let Some(first) = self.runs.iter().find(|first| first.request == run.request) {
            return if first.spec == run.spec { Ok(first.id.clone()) } else { Err(Reason::RequestIdReused) };
        }
        let id = run.id.clone();
        self.runs.push(run);
        Ok(id)
    }

    pub fn lease(&mut self, now: u64) -> Option<Run> {
        let run =
            self.runs.iter_mut().find(|run| run.phase != Phase::Ended).filter(|run| run.phase == Phase::Queued)?;
        (run.phase, run.token) = (Phase::Running, now.max(run.token + 1));
        Some(run.clone())
    }

    /// Returns whether the run is cancelled.
    pub fn renew(&mut self, lease: &Lease) -> Result<bool, Reason> {
        let place = self.leased(lease)?;
        let run = &mut self.runs[place];
        run.attempts += u32::from(!run.has_started);
        run.has_started = true;
        Ok(run.is_cancelled)
    }

    /// Returns the entry and the count of known objects.
    pub fn claim(&mut self, lease: &Lease, asked: &Entry, has_checkpoint: bool) -> Result<(Entry, u32), Reason> {
        let run = &self.runs[self.leased(lease)?];
        let known = self.entry(&asked.id);
        if run.withdrawn_claim.as_ref() == Some(&asked.id) || known.is_some_and(|it| it.state != EffectState::Claimed) {
            return Err(Reason::EffectUnknown);
        }
        if let Some(known) = known {
            if self.without != Some(Guard::JudgingRepeats) {
                self.judge(run, known)?;
            }
            return Ok((known.clone(), self.objects));
        }
        if run.is_cancelled {
            return Err(Reason::Cancelled);
        }
        self.judge(run, asked)?;
        let is_covered = asked.kind == EffectKind::Submit
            && self.entries.iter().any(|other| run.is_attempt_of(other) && other.has_object && other.may_have_worked());
        let entry = Entry {
            number: self.entries.len() as u32 + 1,
            ledger: LEDGER.to_owned(),
            run: run.id.clone(),
            token: run.token,
            digest: run.step_digest(asked.step),
            state: EffectState::Claimed,
            has_object: is_guarded(asked) && !is_covered && self.without != Some(Guard::ClaimObjects),
            ..asked.clone()
        };
        if has_checkpoint {
            self.checkpoints.insert(entry.id.clone());
        }
        self.entries.push(entry.clone());
        Ok((entry, self.objects))
    }

    /// Whether the other entries leave room for this one.
    fn judge(&self, run: &Run, entry: &Entry) -> Result<(), Reason> {
        let worked = || self.entries.iter().filter(|other| other.id != entry.id && other.may_have_worked());
        let is_agents_payment = |entry: &Entry| entry.by_agent && is_payment(entry.kind);
        let is_repeated = |other: &Entry| other.step == entry.step && !run.is_attempt_of(other);
        if !is_guarded(entry) {
            Ok(())
        } else if run.dry_run {
            Err(Reason::PolicyDenied)
        } else if worked().any(|other| matches!(other.state, EffectState::Unknown | EffectState::Claimed)) {
            Err(Reason::EffectUnknown)
        } else if !entry.by_agent && worked().any(is_repeated) {
            Err(Reason::ResumeWouldRepeat)
        } else if is_agents_payment(entry) && worked().any(is_agents_payment) {
            Err(Reason::PolicyDenied)
        } else {
            Ok(())
        }
    }

    /// `found` are the objects that end at number `last`. Returns how many of them are unknown.
    pub fn reconcile(&mut self, found: &[Entry], last: u32) -> u32 {
        for entry in found {
            if self.entry(&entry.id).is_none() {
                let number = self.entries.len() as u32 + 1;
                self.entries.push(Entry { number, state: EffectState::Unknown, ..entry.clone() });
            }
        }
        if self.objects + found.len() as u32 >= last || self.without == Some(Guard::GaplessCount) {
            self.objects = self.objects.max(last);
        }
        found.iter().filter(|entry| self.entry(&entry.id).is_some_and(|it| it.state == EffectState::Unknown)).count()
            as u32
    }

    pub fn settle(&mut self, lease: &Lease, id: &str, state: EffectState, has_checkpoint: bool) -> Result<(), Reason> {
        let place = self.leased(lease)?;
        match self.entries.iter_mut().find(|entry| entry.id == id) {
            None => self.runs[place].withdrawn_claim = Some(id.to_owned()),
            Some(entry) if entry.state == EffectState::Claimed => {
                entry.state = state;
                if has_checkpoint && matches!(state, EffectState::Confirmed | EffectState::Sent) {
                    self.checkpoints = BTreeSet::from([id.to_owned()]);
                } else if state != EffectState::Unknown {
                    self.checkpoints.remove(id);
                }
            }
            Some(_) => {}
        }
        Ok(())
    }

    pub fn end_attempt(&mut self, lease: &Lease, ending: &Ending) -> Result<(), Reason> {
        let place = self.leased(lease)?;
        if ending.reason == Reason::NodeLost {
            self.retry_or_finish(place);
        } else {
            self.runs[place].ending.reused_from = ending.reused_from.clone().filter(|other| *other != lease.run_id);
            self.finish(place, ending.reason, ending.failed_step);
        }
        Ok(())
    }

    /// The holder's lease, or its time in the queue, is over. Returns how many runs were due.
    pub fn expire(&mut self) -> usize {
        let Some(place) = self.holder().and_then(|run| self.place(&run.id)) else { return 0 };
        match self.runs[place].phase {
            Phase::Running => self.retry_or_finish(place),
            _ => self.finish(place, Reason::QueueTimeout, 0),
        }
        1
    }

    pub fn cancel(&mut self, run: &str) {
        let Some(place) = self.place(run) else { return };
        match self.runs[place].phase {
            Phase::Queued => self.finish(place, Reason::Cancelled, 0),
            Phase::Running => self.runs[place].is_cancelled = true,
            Phase::Ended => {}
        }
    }

    pub fn resolve(&mut self, id: &str, happened: bool) -> Result<Entry, Reason> {
        let entry =
            self.entries.iter_mut().find(|entry| entry.id == id && is_unknown(entry)).ok_or(Reason::NotFound)?;
        entry.state = if happened { EffectState::Confirmed } else { EffectState::NotSent };
        Ok(entry.clone())
    }

    fn retry_or_finish(&mut self, place: usize) {
        let run = &mut self.runs[place];
        if run.is_cancelled {
            self.finish(place, Reason::Cancelled, 0);
        } else if run.attempts >= MAX_ATTEMPTS {
            self.finish(place, Reason::NodeLost, 0);
        } else {
            (run.phase, run.has_started) = (Phase::Queued, false);
        }
    }

    fn finish(&mut self, place: usize, reason: Reason, failed_step: u32) {
        let holds = self.holder().is_some_and(|holder| holder.id == self.runs[place].id);
        for entry in self.entries.iter_mut().filter(|entry| holds && entry.state == EffectState::Claimed) {
            entry.state = EffectState::Unknown;
        }
        let run = &mut self.runs[place];
        (run.ending.reason, run.ending.failed_step) = match self.entries.iter().rfind(|entry| is_unknown(entry)) {
            Some(unknown) => (Reason::EffectUnknown, unknown.step),
            None => (reason, failed_step),
        };
        (run.phase, run.has_started, run.last_entry) = (Phase::Ended, false, Some(self.entries.len() as u32));
        run.safe_to_retry = holds && !self.entries.iter().any(Entry::may_have_worked);
        if holds && run.ending.reason == Reason::Unspecified && run.ending.reused_from.is_none() {
            self.ledger =
                Ledger { passed_by: Some(run.id.clone()), passed_digest: run.spec.to_string(), ..Ledger::default() };
            self.checkpoints.clear();
        }
    }
}
