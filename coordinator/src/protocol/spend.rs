//! Whatever the order of calls, replies and lost nodes, providers never bill more than the ceilings allow.

use paddock_proto::{Lease, Prompt, Reason};
use paddock_shared::budget::Money;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::json;

use super::{redis_server::RedisServer, scripts::Run};
use crate::{
    gateway::{
        options::{Model, Provider},
        wire,
    },
    state::{Ending, RunDocument, State},
};

const CEILING: u64 = 100_000;
const DAILY_CAP: u64 = 150_000;
const MAX_OUTPUT: u32 = 500;

#[derive(Debug, Clone)]
enum Event {
    /// Several calls at once, the last from a node that has lost its lease if `is_stale`.
    Call {
        run: usize,
        bytes: usize,
        count: usize,
        is_stale: bool,
    },
    /// A call in flight is billed for these shares of its prompt's bytes and of the longest reply.
    Bill {
        call: usize,
        input_percent: u64,
        output_percent: u64,
        is_reported: bool,
    },
    LoseNode {
        run: usize,
    },
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let call = (0..2usize, 1..6000usize, 1..4usize, any::<bool>());
    let bill = (0..8usize, 1..=100u64, 0..=100u64, prop::bool::weighted(0.8));
    let event = prop_oneof![
        4 => call.prop_map(|(run, bytes, count, is_stale)| Event::Call { run, bytes, count, is_stale }),
        8 => bill.prop_map(|(call, input_percent, output_percent, is_reported)| Event::Bill { call, input_percent, output_percent, is_reported }),
        1 => (0..2usize).prop_map(|run| Event::LoseNode { run }),
    ];
    prop::collection::vec(event, 1..60)
}

async fn lease(state: &State) -> Lease {
    state.lease_one().await.unwrap().run.lease()
}

/// Says whether a ceiling was reached.
async fn play(state: &State, events: Vec<Event>) -> bool {
    state.query::<()>(&redis::cmd("FLUSHALL")).await.unwrap();
    let model = Model { name: String::new(), price: "3/15".parse().unwrap() };
    let mut leases = Vec::new();
    for request in 0..2 {
        let document = Run { id: format!("run{request}"), request, ..Run::default() }.document();
        state
            .submit(&RunDocument { max_cost: CEILING, ledger: document.id.clone(), ..document }, "spec", None)
            .await
            .unwrap();
        leases.push(lease(state).await);
    }
    let (mut in_flight, mut billed, mut days, mut was_refused) = (Vec::new(), [0; 2], Vec::new(), false);
    for event in events {
        match event {
            Event::Call { run, bytes, count, is_stale } => {
                let prompt = Prompt { turns: vec!["x".repeat(bytes)], ..Prompt::default() };
                let worst = wire::worst_case(Provider::Anthropic, &model, &prompt, MAX_OUTPUT);
                let lease = Lease { token: leases[run].token - u64::from(is_stale), ..leases[run].clone() };
                for reserved in
                    futures::future::join_all((0..count).map(|_| state.reserve(&lease, worst, Money(DAILY_CAP), false)))
                        .await
                {
                    was_refused |= reserved.as_ref().is_err_and(|failure| failure.reason == Reason::BudgetCost);
                    assert!(!is_stale || reserved.is_err());
                    in_flight.extend(reserved.map(|day| (run, bytes as u64, worst, day)));
                }
            }
            Event::Bill { call, input_percent, output_percent, is_reported } if !in_flight.is_empty() => {
                let (run, bytes, worst, day) = in_flight.swap_remove(call % in_flight.len());
                let usage = json!({"input_tokens": 0, "cache_creation_input_tokens": bytes * input_percent / 100, "output_tokens": u64::from(MAX_OUTPUT) * output_percent / 100});
                let cost = wire::usage(Provider::Anthropic, &model, &json!({"usage": usage})).unwrap().cost;
                billed[run] += cost.0;
                days.push(day);
                if is_reported {
                    state.adjust(&leases[run].run_id, day, cost.0 as i64 - worst.0 as i64).await.unwrap();
                }
            }
            Event::Bill { .. } => {}
            Event::LoseNode { run } => {
                state
                    .end_attempt(&leases[run], &Ending { reason: Reason::NodeLost, ..Ending::default() })
                    .await
                    .unwrap();
                leases[run] = lease(state).await;
            }
        }
        for (lease, billed) in leases.iter().zip(billed) {
            let counted = state.read_leased(lease).await.unwrap().cost;
            assert!(billed <= counted && counted <= CEILING, "billed {billed}, counted {counted}");
        }
        // Midnight opens a new day's cap.
        assert!(billed.iter().sum::<u64>() <= DAILY_CAP || days.iter().min() != days.iter().max());
    }
    was_refused
}

#[test]
fn spend_never_passes_the_ceilings() {
    let (server, runtime) = (RedisServer::start(&[]), tokio::runtime::Runtime::new().unwrap());
    let state = runtime.block_on(State::connect(&server.options())).unwrap();
    let refusals = std::cell::Cell::new(0);
    let config = Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let check = |events| {
        refusals.set(refusals.get() + u32::from(runtime.block_on(play(&state, events))));
        Ok(())
    };
    TestRunner::new(config).run(&events(), check).unwrap();
    assert!(refusals.get() > 10, "the cases must reach the ceilings");
}
