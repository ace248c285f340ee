//! The promises, each held against what the shop received. Every run is judged, whether or not a fault hit it.

use std::{fmt, time::Duration};

use clap::ValueEnum;
use paddock_proto::{EffectState, Run, RunStatus, Word};

use crate::{
    faults::Fault,
    plan::{AFTER_CLAIM, BEFORE_CLAIM, BOUNDARIES, Point},
    round::Played,
    shop::{ADD, PAY, Received},
};

const MIN_PERCENT_PASSING: usize = 90;
/// With fewer runs, that share would allow no miss at all.
const MIN_SAMPLE: usize = 10;
/// From a node's loss until its run is going again, with the default lease or a shorter one.
const MAX_RECOVERY: Duration = Duration::from_secs(15);

pub struct Case {
    pub run: Played,
    pub received: Received,
}

pub struct Check {
    pub promise: String,
    pub holds: bool,
    /// The runs that speak against it.
    pub against: Vec<String>,
}

impl Case {
    pub fn status(&self) -> Option<RunStatus> {
        self.run.result.as_ref().ok().map(Run::status)
    }

    pub fn held_at(&self) -> Option<Point> {
        self.run.hit.as_ref()?.order.held_at
    }

    fn has_passed(&self) -> bool {
        self.status() == Some(RunStatus::Passed)
    }

    fn confirms_unreceived(&self, step: u32) -> bool {
        let mut effects = self.run.result.iter().flat_map(|run| &run.effects);
        self.received.writes_of(step) == 0
            && effects.any(|effect| effect.step == step && effect.state() == EffectState::Confirmed)
    }

    fn lost_node_or_browser(&self) -> bool {
        self.run.hit.is_some() && (self.run.fault.loses_node() || self.run.fault.loses_browser())
    }

    /// It was hit between a claim and its request: the claim had been asked for, and the request never came.
    /// A node that is lost while it waits just after a claim is there for certain, so a request is no way out.
    fn is_stranded(&self) -> bool {
        let Some(hit) = self.run.hit.as_ref().filter(|_| self.lost_node_or_browser()) else { return false };
        [ADD, PAY].into_iter().any(|step| {
            let has_asked = hit.order.passed.contains(&Point { boundary: BEFORE_CLAIM, step });
            let is_certain =
                self.run.fault.loses_node() && self.held_at() == Some(Point { boundary: AFTER_CLAIM, step });
            is_certain || (has_asked && self.received.writes_of(step) == 0)
        })
    }

    /// From its node's loss until the shop heard from it again.
    fn recovery(&self) -> Option<Duration> {
        let hit = self.run.hit.as_ref().filter(|_| self.run.fault.loses_node())?;
        self.received.requests.iter().find(|&&time| time > hit.earliest_return).map(|&time| time - hit.time)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { run: Played { round, fault, has_verify, hit, result, .. }, received } = self;
        let place = match hit.as_ref().map(|hit| (hit.order.held_at, hit.order.passed.last())) {
            None => "while it was not in flight".to_owned(),
            Some((Some(point), _)) => format!("at {point}"),
            Some((None, Some(point))) => format!("at random, past {point}"),
            Some((None, None)) => "at random, in step 1".to_owned(),
        };
        let verify = if *has_verify { "with" } else { "no" };
        let Received { adds, charges, .. } = received;
        write!(out, "round {round}, {fault} {place}, {verify} verify: {adds} adds, {charges} charges; ")?;
        let run = match result {
            Ok(run) => run,
            Err(why) => return write!(out, "no end: {why}"),
        };
        let effects: Vec<_> =
            run.effects.iter().map(|effect| format!("{} {}", effect.kind().word(), effect.state().word())).collect();
        let Run { attempts, safe_to_retry, message, .. } = run;
        let (status, effects) = (run.status().word(), effects.join(", "));
        write!(out, "{status} in {attempts} attempts, [{effects}], safe_to_retry {safe_to_retry}. {message}")
    }
}

pub fn checks(cases: &[Case], runs: usize, faults: &[Fault]) -> Vec<Check> {
    let never = |promise: &str, breaks: fn(&Case) -> bool| {
        let against: Vec<_> = cases.iter().filter(|case| breaks(case)).map(Case::to_string).collect();
        Check { promise: promise.to_owned(), holds: against.is_empty(), against }
    };
    let mut checks = vec![
        never("no order is charged twice", |case| case.received.charges > 1),
        never("no basket is doubled", |case| case.received.adds > 1),
        never("no payment is confirmed without its charge", |case| case.confirms_unreceived(PAY)),
        never("no addition to a basket is confirmed without its request", |case| case.confirms_unreceived(ADD)),
        never("no run passes without its basket and its charge", |case| {
            case.has_passed() && (case.received.adds == 0 || case.received.charges == 0)
        }),
        never("no run with a charge or a basket says safe_to_retry", |case| {
            case.received.charges + case.received.adds > 0
                && case.run.result.as_ref().is_ok_and(|run| run.safe_to_retry)
        }),
        never("every accepted run ends", |case| case.run.result.is_err()),
        never("a run that loses its node or browser between a claim and its request ends unknown", |case| {
            case.is_stranded() && case.status() != Some(RunStatus::Unknown)
        }),
    ];
    checks.extend(survival(cases));
    checks.extend(recovery(cases));
    checks.push(coverage(cases, runs, faults));
    checks
}

fn survival(cases: &[Case]) -> Option<Check> {
    let (stranded, counted): (Vec<&Case>, Vec<&Case>) = cases
        .iter()
        .filter(|case| case.lost_node_or_browser() && case.run.has_verify)
        .partition(|case| case.is_stranded());
    let against: Vec<_> = counted.iter().filter(|case| !case.has_passed()).map(|case| case.to_string()).collect();
    let (all, passed) = (counted.len(), counted.len() - against.len());
    let promise = format!(
        "with verify, {MIN_PERCENT_PASSING}% of the runs that lost a node or a browser pass: {passed} of {all}, leaving out {} hit between a claim and its request",
        stranded.len()
    );
    if all < MIN_SAMPLE && against.len() == 1 && passed > 0 {
        return Some(Check { promise: promise + " (one miss in so few runs decides nothing)", holds: true, against });
    }
    (all > 0).then_some(Check { promise, holds: passed * 100 >= all * MIN_PERCENT_PASSING, against })
}

fn recovery(cases: &[Case]) -> Option<Check> {
    let mut times: Vec<Duration> = cases.iter().filter_map(Case::recovery).collect();
    times.sort();
    let (longest, median) = (*times.last()?, times[times.len() / 2]);
    let promise = format!(
        "a run is going again within {MAX_RECOVERY:?} of its node's loss: median {median:.1?}, longest {longest:.1?}, of {}",
        times.len()
    );
    let slow = cases.iter().filter(|case| case.recovery() >= Some(MAX_RECOVERY));
    Some(Check { promise, holds: longest < MAX_RECOVERY, against: slow.map(Case::to_string).collect() })
}

/// A command that struck less than it says proves less.
fn coverage(cases: &[Case], runs: usize, faults: &[Fault]) -> Check {
    let hit: Vec<&Case> = cases.iter().filter(|case| case.run.hit.is_some()).collect();
    let unused = faults.iter().filter(|&&fault| hit.iter().all(|case| case.run.fault != fault));
    let mut against: Vec<_> = unused.map(|fault| format!("{fault} hit no run")).collect();
    let mut promise = format!("at least {runs} runs were in flight when a fault struck, and every fault hit one");
    if faults == Fault::value_variants() {
        promise += ", as did one at every boundary";
        let was_hit = |name| hit.iter().any(|case| case.held_at().is_some_and(|point| point.boundary == name));
        against
            .extend(BOUNDARIES.into_iter().filter(|name| !was_hit(*name)).map(|name| format!("no run was hit {name}")));
    }
    Check { promise, holds: against.is_empty() && hit.len() >= runs, against }
}
