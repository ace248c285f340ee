//! All that surrounds one effect key: a caller, coordinators, two nodes, Redis and its replica, the store, the site
//! and an operator. Each event is one atomic call or one fault.
//!
//! Nodes have no clock here. One whose lease has ended goes on until a call is refused, and even sends what it was
//! granted, which is worse than a real node can do.

use paddock_proto::{EffectKind, EffectState, Lease, Reason};

use super::{
    scripts::{Guard, Redis, Run, is_unknown},
    shared::Shared,
};
use crate::{
    ledger::Walk,
    resume::{self, Start},
    state::{Ending, Entry, Phase},
};

const NODES: usize = 2;
pub const SUBMIT_STEP: u32 = 1;
/// The last step, and the only one with a `verify`.
pub const PAY_STEP: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fault {
    /// A node dies. Its call may still arrive.
    Crash,
    /// A lease ends under a node, which may wake at any time.
    Freeze,
    /// A node hears nothing and sends its call again. A claim's first copy goes on, however late.
    LostReply,
    /// A claim stops part way, because its coordinator dies or the store fails. The node sends it again.
    BrokenClaim,
    /// A node stops waiting for a claim, which goes on, and settles it as not sent.
    GiveUp,
    /// The site does not answer a write, which it may or may not have taken.
    SilentSite,
    Cancel,
    /// Redis is emptied.
    Flush,
    /// The replica stops following, and at any later time takes over.
    Failover,
}

/// How far a coordinator has come with `ledger::claim`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Claim {
    Sent(Entry),
    Walking(Walk),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Stage {
    Claiming(Shared<Claim>),
    Granted,
    Verifying(String),
    Settling(String, EffectState),
    Ending(Reason),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Attempt {
    lease: Lease,
    step: u32,
    stage: Stage,
}

impl Attempt {
    fn entry_id(&self) -> String {
        format!("{}.{}", self.lease.token, self.step)
    }
}

/// A write that the site has taken.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Write {
    pub step: u32,
    pub entry: String,
    pub run: String,
}

/// What the properties need to know of the past.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct History {
    pub sent_without_entry: bool,
    pub stale_call_changed_redis: bool,
    pub lost_writes: bool,
    /// Redis lost writes, and afterwards held a run whose admission had read the store before that.
    pub run_outlived_lost_writes: bool,
}

/// Of the latest event alone, so that it hardly splits states.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sight {
    StaleCallRefused,
    VerifyConfirmed,
    ForgottenClaimCameBack,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// The first half of admitting a run: `ledger::recover`.
    Recover,
    Submit,
    Dispatch,
    Expire,
    /// The next thing that this node, or the coordinator of its claim, does.
    Proceed(usize),
    Decline(usize),
    Silence {
        node: usize,
        is_taken: bool,
    },
    Strike(usize, Fault),
    /// The next step of a claim that nobody waits for.
    Straggle(usize),
    Resolve(usize),
    Cancel,
    Flush,
    ReplicaStops,
    ReplicaTakesOver,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct World {
    pub redis: Shared<Redis>,
    replica: Option<Shared<Redis>>,
    objects: Shared<Vec<Entry>>,
    pub site: Shared<Vec<Write>>,
    attempts: Vec<Shared<Attempt>>,
    stragglers: Vec<(Lease, Shared<Claim>)>,
    clock: u64,
    pub runs: u8,
    is_admitting: bool,
    faults: u8,
    pub history: History,
    pub sight: Option<Sight>,
}

/// The faults that may happen, and how much is explored.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub kinds: &'static [Fault],
    pub faults: u8,
    /// Under the one effect key.
    pub runs: u8,
    pub without: Option<Guard>,
}

impl World {
    pub fn new(without: Option<Guard>) -> Self {
        Self {
            redis: Shared::new(Redis { without, ..Redis::default() }),
            replica: None,
            objects: Shared::new(Vec::new()),
            site: Shared::new(Vec::new()),
            attempts: Vec::new(),
            stragglers: Vec::new(),
            clock: 0,
            runs: 0,
            is_admitting: false,
            faults: 0,
            history: History::default(),
            sight: None,
        }
    }

    pub fn count(&self, step: u32) -> usize {
        self.site.iter().filter(|write| write.step == step).count()
    }

    pub fn events(&self, bounds: &Bounds, events: &mut Vec<Event>) {
        let may = |fault| self.faults < bounds.faults && bounds.kinds.contains(&fault);
        let mut offer = |is_possible: bool, event| events.extend(is_possible.then_some(event));
        let holder = self.redis.holder();
        let phase = holder.map(|run| run.phase);
        let is_renewed = self.attempts.iter().any(|attempt| self.redis.is_current(&attempt.lease));

        offer(!self.is_admitting && self.runs < bounds.runs, Event::Recover);
        offer(self.is_admitting, Event::Submit);
        offer(phase == Some(Phase::Queued) && self.attempts.len() < NODES, Event::Dispatch);
        offer(phase == Some(Phase::Running) && !is_renewed, Event::Expire);
        offer(may(Fault::Cancel) && holder.is_some_and(|run| !run.is_cancelled), Event::Cancel);
        offer(may(Fault::Flush) && self.runs > 0, Event::Flush);
        offer(may(Fault::Failover) && self.runs > 0 && self.replica.is_none(), Event::ReplicaStops);
        offer(self.replica.is_some(), Event::ReplicaTakesOver);
        for (node, attempt) in self.attempts.iter().enumerate() {
            let is_granted = matches!(attempt.stage, Stage::Granted);
            let is_claiming = matches!(attempt.stage, Stage::Claiming(_));
            offer(true, Event::Proceed(node));
            offer(is_granted && attempt.step == PAY_STEP, Event::Decline(node));
            for is_taken in [false, true] {
                offer(is_granted && may(Fault::SilentSite), Event::Silence { node, is_taken });
            }
            for (fault, applies) in [
                (Fault::Crash, true),
                (Fault::Freeze, self.redis.is_current(&attempt.lease)),
                (Fault::LostReply, !is_granted && !matches!(attempt.stage, Stage::Verifying(_))),
                (Fault::BrokenClaim, is_claiming),
                (Fault::GiveUp, is_claiming),
            ] {
                offer(applies && may(fault), Event::Strike(node, fault));
            }
        }
        (0..self.stragglers.len()).for_each(|place| offer(true, Event::Straggle(place)));
        for (place, entry) in self.redis.entries.iter().enumerate() {
            offer(is_unknown(entry) && !self.may_yet_send(entry), Event::Resolve(place));
        }
    }

    /// Until this is false, no look at the site can tell the operator the truth.
    fn may_yet_send(&self, entry: &Entry) -> bool {
        let is_before_sending =
            |attempt: &&Shared<Attempt>| matches!(attempt.stage, Stage::Claiming(_) | Stage::Granted);
        self.attempts.iter().filter(is_before_sending).any(|attempt| attempt.entry_id() == entry.id)
    }

    pub fn apply(&mut self, event: Event) {
        use Event::*;
        self.sight = None;
        self.faults += u8::from(matches!(event, Silence { .. } | Strike(..) | Cancel | Flush | ReplicaStops));
        match event {
            Recover => {
                let objects = self.objects.clone();
                self.reconcile(&objects, objects.len() as u32);
                self.is_admitting = true;
            }
            Submit => {
                (self.is_admitting, self.runs) = (false, self.runs + 1);
                let run = Run { id: self.runs.to_string(), request: self.runs, ..Run::default() };
                self.redis.change(|redis| redis.submit(run)).unwrap();
            }
            Dispatch => self.dispatch(),
            Expire => _ = self.redis.change(Redis::expire),
            Proceed(node) => self.proceed(node),
            Decline(node) => self.send(node, false, EffectState::Refused),
            Silence { node, is_taken } => self.send(node, is_taken, EffectState::Unknown),
            Strike(node, fault) => self.strike(node, fault),
            Straggle(place) => {
                let (lease, mut claim) = self.stragglers[place].clone();
                match self.serve(&lease, &mut claim) {
                    None => self.stragglers[place].1 = claim,
                    Some(_) => _ = self.stragglers.remove(place),
                }
            }
            Resolve(place) => {
                let id = self.redis.entries[place].id.clone();
                let happened = self.site.iter().any(|write| write.entry == id);
                self.redis.change(|redis| redis.resolve(&id, happened)).unwrap();
            }
            Cancel => self.redis.change(|redis| redis.cancel(&redis.holder().unwrap().id.clone())),
            Flush => self.lose_writes(Shared::new(Redis { without: self.redis.without, ..Redis::default() })),
            ReplicaStops => self.replica = Some(self.redis.clone()),
            ReplicaTakesOver => {
                let replica = self.replica.take().unwrap();
                self.lose_writes(replica);
            }
        }
    }

    fn lose_writes(&mut self, left: Shared<Redis>) {
        self.history.lost_writes = true;
        self.history.run_outlived_lost_writes |= self.is_admitting || left.holder().is_some();
        self.redis = left;
    }

    /// As `Farm::fill_slots` does it, with the node's first renewal.
    fn dispatch(&mut self) {
        self.clock += 1;
        let run = self.redis.change(|redis| redis.lease(self.clock)).unwrap();
        let (lease, redis) = (run.lease(), self.redis.clone());
        let has_checkpoint = |entry: &Entry| redis.checkpoints.contains(&entry.id);
        let attempt = match resume::decide(&run.document(), &redis.ledger, &redis.entries, has_checkpoint) {
            Start::FromTheBeginning => self.at_step(lease, SUBMIT_STEP),
            Start::After(entry) => self.at_step(lease, entry.step + 1),
            Start::ByVerifying(entry) => Attempt { lease, step: entry.step, stage: Stage::Verifying(entry.id.clone()) },
            Start::Never(ending) => return self.redis.change(|redis| redis.end_attempt(&lease, &ending)).unwrap(),
        };
        self.redis.change(|redis| redis.renew(&attempt.lease)).unwrap();
        self.attempts.push(Shared::new(attempt));
    }

    fn at_step(&self, lease: Lease, step: u32) -> Attempt {
        let mut attempt = Attempt { lease, step, stage: Stage::Ending(Reason::Unspecified) };
        if step <= PAY_STEP {
            let kind = if step == PAY_STEP { EffectKind::Pay } else { EffectKind::Submit };
            let verifiable = step == PAY_STEP && self.count(step) == 0;
            let entry = Entry { id: attempt.entry_id(), step, kind, verifiable, ..Entry::default() };
            attempt.stage = Stage::Claiming(Shared::new(Claim::Sent(entry)));
        }
        attempt
    }

    fn enter(&mut self, node: usize, stage: Stage) {
        self.attempts[node].change(|attempt| attempt.stage = stage);
    }

    fn claim_again(&mut self, node: usize) {
        let attempt = &self.attempts[node];
        let Stage::Claiming(claim) = &attempt.stage else { return };
        let (Claim::Sent(entry) | Claim::Walking(Walk { entry, .. })) = &**claim;
        let Entry { id, step, kind, verifiable, .. } = entry.clone();
        let asked = Entry { id, step, kind, verifiable, ..Entry::default() };
        self.enter(node, Stage::Claiming(Shared::new(Claim::Sent(asked))));
    }

    fn proceed(&mut self, node: usize) {
        let attempt = self.attempts[node].clone();
        let Attempt { lease, step, stage } = &*attempt;
        match stage {
            Stage::Claiming(claim) => {
                let mut claim = claim.clone();
                match self.serve(lease, &mut claim) {
                    None => self.enter(node, Stage::Claiming(claim)),
                    Some(Ok(())) => self.enter(node, Stage::Granted),
                    Some(Err(Reason::Unavailable)) => self.claim_again(node),
                    Some(Err(_)) => self.enter(node, Stage::Settling(attempt.entry_id(), EffectState::NotSent)),
                }
            }
            Stage::Granted => self.send(node, true, EffectState::Confirmed),
            Stage::Verifying(id) if self.count(*step) > 0 => {
                self.sight = Some(Sight::VerifyConfirmed);
                self.enter(node, Stage::Settling(id.clone(), EffectState::Confirmed));
            }
            Stage::Verifying(id) => self.enter(node, Stage::Settling(id.clone(), EffectState::Unknown)),
            Stage::Settling(id, state) => match self.fenced(lease, |redis| redis.settle(lease, id, *state, true)) {
                Ok(()) if *state == EffectState::Confirmed => {
                    self.attempts[node] = Shared::new(self.at_step(lease.clone(), step + 1));
                }
                _ => self.enter(node, Stage::Ending(Reason::Internal)),
            },
            Stage::Ending(reason) => {
                let _ = self
                    .fenced(lease, |redis| redis.end_attempt(lease, &Ending { reason: *reason, ..Ending::default() }));
                self.attempts.remove(node);
            }
        }
    }

    fn send(&mut self, node: usize, is_taken: bool, seen: EffectState) {
        let attempt = self.attempts[node].clone();
        let id = attempt.entry_id();
        let is_written_down = match self.history.lost_writes {
            false => self.redis.entry(&id).is_some_and(Entry::may_have_worked),
            true => self.objects.iter().any(|object| object.id == id),
        };
        self.history.sent_without_entry |= !is_written_down;
        if is_taken {
            let write = Write { step: attempt.step, entry: id.clone(), run: attempt.lease.run_id.clone() };
            self.site.change(|site| site.push(write));
        }
        self.enter(node, Stage::Settling(id, seen));
    }

    fn strike(&mut self, node: usize, fault: Fault) {
        let attempt = self.attempts[node].clone();
        if let (Stage::Claiming(claim), Fault::Crash | Fault::LostReply | Fault::GiveUp) = (&attempt.stage, fault) {
            self.stragglers.push((attempt.lease.clone(), claim.clone()));
        }
        match (fault, &attempt.stage) {
            (Fault::Crash, _) => _ = self.attempts.remove(node),
            (Fault::Freeze, _) => _ = self.redis.change(Redis::expire),
            (Fault::GiveUp, _) => self.enter(node, Stage::Settling(attempt.entry_id(), EffectState::NotSent)),
            (_, Stage::Claiming(_)) => self.claim_again(node),
            _ => {
                // The call is carried out, and the node stays where it was.
                let attempts = self.attempts.clone();
                self.proceed(node);
                self.attempts = attempts;
            }
        }
    }

    /// One call of `ledger::claim` to Redis or the store. Returns the claim's answer once there is one.
    fn serve(&mut self, lease: &Lease, claim: &mut Shared<Claim>) -> Option<Result<(), Reason>> {
        let walk = match &**claim {
            Claim::Sent(asked) => match self.fenced(lease, |redis| redis.claim(lease, asked, asked.step == PAY_STEP)) {
                Ok((entry, known_objects)) => Walk::begin(entry, known_objects),
                Err(reason) => return Some(Err(reason)),
            },
            Claim::Walking(walk) if walk.has_arrived() => {
                let unknown = self.reconcile(&walk.found, walk.number);
                return Some(walk.verdict(unknown).map_err(|failure| failure.reason));
            }
            Claim::Walking(walk) => {
                let (mut walk, occupant) = (walk.clone(), self.objects.get(walk.number as usize - 1).cloned());
                if occupant.is_none() {
                    assert_eq!(walk.number as usize, self.objects.len() + 1, "the objects' numbers have a gap");
                    self.objects.change(|objects| objects.push(walk.entry.clone()));
                }
                walk.advance(occupant);
                Some(walk)
            }
        };
        let Some(walk) = walk else { return Some(Ok(())) };
        *claim = Shared::new(Claim::Walking(walk));
        None
    }

    fn reconcile(&mut self, found: &[Entry], last: u32) -> u32 {
        let before = self.redis.entries.len();
        let unknown = self.redis.change(|redis| redis.reconcile(found, last));
        self.sight = (self.redis.entries.len() > before).then_some(Sight::ForgottenClaimCameBack);
        unknown
    }

    /// Runs a script that carries a lease, and notes what a stale one did.
    fn fenced<T>(&mut self, lease: &Lease, script: impl FnOnce(&mut Redis) -> Result<T, Reason>) -> Result<T, Reason> {
        let before = self.redis.clone();
        let answer = self.redis.change(script);
        if !before.is_current(lease) {
            self.history.stale_call_changed_redis |= self.redis != before;
            self.sight = answer.is_err().then_some(Sight::StaleCallRefused);
        }
        answer
    }
}
