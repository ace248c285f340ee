//! The protocol's properties, checked in every state that the world can reach within bounds.

use paddock_proto::{EffectState, Reason};
use stateright::{Checker, HasDiscoveries, Model, Property};

use super::{
    scripts::{Guard, Run},
    world::{Bounds, Event, Fault, PAY_STEP, SUBMIT_STEP, Sight, World},
};
use crate::state::Phase;

const ONE_CHARGE: &str = "the site takes at most one payment";
const ONE_SUBMIT: &str = "the site takes the form at most once";
const SAFE_TO_RETRY: &str = "a run is not safe to retry after an effect";

const EVERY_FAULT: &[Fault] = {
    use Fault::*;
    &[Crash, Freeze, LostReply, BrokenClaim, GiveUp, SilentSite, Cancel, Flush, Failover]
};

type Condition = fn(&Check, &World) -> bool;

struct Check {
    bounds: Bounds,
    properties: Vec<Property<Self>>,
}

impl Model for Check {
    type State = World;
    type Action = Event;

    fn init_states(&self) -> Vec<World> {
        vec![World::new(self.bounds.without)]
    }

    fn actions(&self, world: &World, events: &mut Vec<Event>) {
        world.events(&self.bounds, events);
    }

    fn next_state(&self, world: &World, event: Event) -> Option<World> {
        let mut next = world.clone();
        next.apply(event);
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        self.properties.clone()
    }
}

fn has_passed(run: &Run) -> bool {
    run.phase == Phase::Ended && run.ending.reason == Reason::Unspecified
}

/// A later run's effect does not count against an earlier one.
fn safe_to_retry_is_true(world: &World) -> bool {
    world.redis.runs.iter().filter(|run| run.safe_to_retry).all(|run| world.site.iter().all(|write| write.run > run.id))
}

fn invariants() -> Vec<Property<Check>> {
    let all: [(&str, Condition); 7] = [
        (ONE_CHARGE, |_, world| world.count(PAY_STEP) <= 1),
        (ONE_SUBMIT, |_, world| world.count(SUBMIT_STEP) <= 1),
        ("nothing is sent without an entry", |_, world| !world.history.sent_without_entry),
        ("a stale token changes nothing", |_, world| !world.history.stale_call_changed_redis),
        ("what is confirmed has happened", |_, world| {
            world.redis.entries.iter().all(|entry| entry.state != EffectState::Confirmed || world.count(entry.step) > 0)
        }),
        ("a run that passed has paid", |_, world| {
            !world.redis.runs.iter().any(has_passed) || world.count(PAY_STEP) > 0
        }),
        (SAFE_TO_RETRY, |_, world| world.history.run_outlived_lost_writes || safe_to_retry_is_true(world)),
    ];
    all.map(|(name, condition)| Property::always(name, condition)).into()
}

/// States that show that the invariants do not hold merely because nothing happens.
fn sights() -> Vec<Property<Check>> {
    let all: [(&str, Condition); 7] = [
        ("a run passes after a resume", |_, world| {
            world.redis.runs.iter().any(|run| has_passed(run) && run.attempts > 1)
        }),
        ("a run gets an earlier run's pass", |_, world| {
            world.redis.runs.iter().any(|run| has_passed(run) && run.ending.reused_from.is_some())
        }),
        (
            "a key runs again after its effect is resolved",
            |_, world| matches!(&world.redis.runs[..], [first, second] if first.ending.reason == Reason::EffectUnknown && has_passed(second)),
        ),
        ("a run is safe to retry", |_, world| world.redis.runs.iter().any(|run| run.safe_to_retry)),
        ("verify confirms an open entry", |_, world| world.sight == Some(Sight::VerifyConfirmed)),
        ("a forgotten claim becomes unknown", |_, world| world.sight == Some(Sight::ForgottenClaimCameBack)),
        ("a stale call is refused", |_, world| world.sight == Some(Sight::StaleCallRefused)),
    ];
    all.map(|(name, condition)| Property::sometimes(name, condition)).into()
}

fn explore(bounds: Bounds, properties: Vec<Property<Check>>) -> impl Checker<Check> {
    let checker = Check { bounds, properties }.checker().finish_when(HasDiscoveries::AnyFailures).spawn_bfs().join();
    println!(
        "{} states, {} transitions, depth {}",
        checker.unique_state_count(),
        checker.state_count(),
        checker.max_depth()
    );
    checker
}

fn assert_holds(kinds: &'static [Fault], faults: u8, runs: u8, sights: Vec<Property<Check>>) {
    let checker = explore(Bounds { kinds, faults, runs, without: None }, [invariants(), sights].concat());
    // A broken invariant stops the search, so it is reported before a state that was not reached.
    for invariant in invariants() {
        if let Some(path) = checker.discovery(invariant.name) {
            panic!("broken: {}, by {:?}", invariant.name, path.into_actions());
        }
    }
    checker.assert_properties();
}

fn assert_breaks(name: &'static str, bounds: Bounds) {
    let invariant = invariants().into_iter().filter(|invariant| invariant.name == name).collect();
    println!("{:?}", explore(bounds, invariant).assert_any_discovery(name).into_actions());
}

#[test]
fn the_invariants_hold_for_two_runs_of_a_key_under_any_one_fault() {
    assert_holds(EVERY_FAULT, 1, 2, sights());
}

#[test]
fn the_invariants_hold_for_one_run_under_any_two_faults() {
    assert_holds(EVERY_FAULT, 2, 1, Vec::new());
}

#[test]
#[ignore = "takes minutes; run it after a change to the protocol"]
fn the_invariants_hold_for_two_runs_of_a_key_under_any_two_faults() {
    assert_holds(EVERY_FAULT, 2, 2, sights());
}

#[test]
fn without_claim_objects_a_flush_charges_twice() {
    assert_breaks(
        ONE_CHARGE,
        Bounds { kinds: &[Fault::Flush], faults: 1, runs: 2, without: Some(Guard::ClaimObjects) },
    );
}

#[test]
fn without_fencing_a_frozen_node_charges_twice() {
    assert_breaks(ONE_CHARGE, Bounds { kinds: &[Fault::Freeze], faults: 1, runs: 1, without: Some(Guard::Fencing) });
}

#[test]
fn without_judging_repeats_a_claim_sent_again_after_a_failover_charges_twice() {
    let kinds = &[Fault::Failover, Fault::LostReply];
    assert_breaks(ONE_CHARGE, Bounds { kinds, faults: 2, runs: 1, without: Some(Guard::JudgingRepeats) });
}

#[test]
fn without_a_gapless_count_a_failover_submits_twice() {
    assert_breaks(
        ONE_SUBMIT,
        Bounds { kinds: &[Fault::Failover], faults: 1, runs: 2, without: Some(Guard::GaplessCount) },
    );
}

/// The store is read when a run is admitted and when it claims, but not when it ends. A retry under the same key
/// still repeats nothing.
#[test]
fn a_run_that_outlives_lost_writes_may_wrongly_say_that_it_is_safe_to_retry() {
    let always = Property::always(SAFE_TO_RETRY, |_, world| safe_to_retry_is_true(world));
    let bounds = Bounds { kinds: &[Fault::Failover], faults: 1, runs: 1, without: None };
    println!("{:?}", explore(bounds, vec![always]).assert_any_discovery(SAFE_TO_RETRY).into_actions());
}
