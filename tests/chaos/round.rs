//! One round: a batch of runs begins, one fault strikes, and every run is followed to its end.

use std::time::Instant;

use paddock_proto::Run;
use paddock_shared::task;
use tokio_util::sync::CancellationToken;

use crate::{
    caller::Caller,
    faults::Fault,
    harness::RUNTIME,
    plan::{BEFORE_RECORD, Moment, Plan, Point},
    rig::Rig,
    shop::PAY,
    stage::Order,
};

/// A run as it stood when the fault struck it.
pub struct Hit {
    pub order: Order,
    pub time: Instant,
    /// No request before this can be from a later attempt: a lease is renewed long before it is half over.
    pub earliest_return: Instant,
}

pub struct Played {
    pub round: usize,
    pub fault: Fault,
    pub order: usize,
    pub has_verify: bool,
    /// Nothing if the run was not in flight.
    pub hit: Option<Hit>,
    pub result: Result<Run, String>,
}

/// The shop has heard from it, and its last record has not left its node.
fn is_in_flight(order: &Order) -> bool {
    !order.received.requests.is_empty()
        && !order.has_ended
        && !order.passed.contains(&Point { boundary: BEFORE_RECORD, step: PAY })
}

pub fn play(rig: &mut Rig, plan: &Plan) -> Vec<Played> {
    let (fault, release) = (plan.fault, CancellationToken::new());
    let mut callers = Vec::new();
    for run in &plan.runs {
        let order = rig.stage.add(Order {
            hold: run.hold,
            loses_held_reply: fault == Fault::CutShop,
            release: release.clone(),
            ..Order::default()
        });
        let (server, stage) = (rig.farm.server.clone(), rig.stage.clone());
        let caller = Caller { server, stage, order, expects_flush: fault == Fault::FlushRedis };
        let _runtime = RUNTIME.enter();
        callers.push((order, task::spawn(caller.buy(rig.shop.purchase(order, run.has_verify)))));
    }
    let first = callers[0].0;
    await_moment(rig, first, &plan.moment);

    let victims = fault.aim(rig);
    let (orders, time) = rig.stage.still(first, || fault.strike(rig, &victims));
    release.cancel();
    fault.mend(rig, victims, time);

    let earliest_return = time + rig.lease_time / 4;
    let runs = callers.into_iter().zip(orders).zip(&plan.runs).map(|(((number, caller), order), run)| Played {
        round: plan.number,
        fault,
        order: number,
        has_verify: run.has_verify,
        hit: is_in_flight(&order).then_some(Hit { order, time, earliest_return }),
        result: RUNTIME.block_on(caller).unwrap(),
    });
    let runs = runs.collect();
    rig.retire_nodes(1);
    runs
}

fn await_moment(rig: &Rig, first: usize, moment: &Moment) {
    match *moment {
        Moment::AllHeld => {
            rig.stage.wait(first, |orders| orders.iter().all(|order| order.held_at.is_some() || order.has_ended))
        }
        Moment::Random { boundaries, delay } => {
            rig.stage.wait(first, |orders| {
                orders.iter().map(|order| order.passed.len()).sum::<usize>() >= boundaries
                    || orders.iter().all(|order| order.has_ended)
            });
            std::thread::sleep(delay);
        }
    }
}
