//! The queue's scripts on a real Redis, against what the scheduler promises, for random runs, rules and nodes.

use std::{collections::BTreeMap, time::Duration};

use paddock_proto::Reason;
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Map, Value, json};

use super::{
    redis_server::RedisServer,
    scripts::{POOL, Run},
};
use crate::{
    fleet::Class,
    state::{Ending, Filter, RunDocument, State},
};

const GPU: &str = "gpu=yes";

#[derive(Debug, Clone)]
enum Event {
    Submit { organisation: &'static str, lock: &'static str, site: &'static str, needs_gpu: bool, priority: i32 },
    Lease { has_gpu: bool },
    End { run: Index, is_lost: bool },
    Cancel(Index),
    Rule { name: &'static str, paused: bool, max_running: u32 },
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let submit = (
        select(&["a", "b"][..]),
        select(&["", "", "x", "y"][..]),
        select(&["s", "t"][..]),
        prop::bool::weighted(0.2),
        -1..2,
    );
    let rule = (select(&["farm", "org:a", "org:b", "site:s"][..]), prop::bool::weighted(0.2), 1..4u32);
    let event = prop_oneof![
        6 => submit.prop_map(|(organisation, lock, site, needs_gpu, priority)| Event::Submit { organisation, lock, site, needs_gpu, priority }),
        6 => any::<bool>().prop_map(|has_gpu| Event::Lease { has_gpu }),
        3 => (any::<Index>(), prop::bool::weighted(0.3)).prop_map(|(run, is_lost)| Event::End { run, is_lost }),
        1 => any::<Index>().prop_map(Event::Cancel),
        1 => rule.prop_map(|(name, paused, max_running)| Event::Rule { name, paused, max_running }),
    ];
    prop::collection::vec(event, 1..80)
}

#[derive(Default)]
struct Expected {
    /// In the order of arrival, which their ids have too.
    queued: BTreeMap<String, RunDocument>,
    running: Vec<RunDocument>,
    /// The run that holds each lock. It keeps it between two attempts.
    locks: BTreeMap<(String, String), String>,
    rules: Map<String, Value>,
}

impl Expected {
    fn count(&self, test: impl Fn(&RunDocument) -> bool) -> u64 {
        self.running.iter().filter(|run| test(run)).count() as u64
    }

    fn may_go(&self, run: &RunDocument, has_gpu: bool) -> bool {
        let has_room = |name: String, running: u64| {
            self.rules
                .get(&name)
                .is_none_or(|rule| rule["paused"] == false && running < rule["max_running"].as_u64().unwrap())
        };
        has_room("farm".to_owned(), 0)
            && has_room(format!("org:{}", run.organisation), self.count(|other| other.organisation == run.organisation))
            && has_room(format!("site:{}", run.sites), self.count(|other| other.sites == run.sites))
            && self.locks.get(&(run.organisation.clone(), run.lock.clone())).is_none_or(|holder| *holder == run.id)
            && (has_gpu || run.selector.is_empty())
    }

    fn lease(&mut self, leased: Option<RunDocument>, has_gpu: bool) {
        let rivals: Vec<_> = self.queued.values().filter(|run| self.may_go(run, has_gpu)).collect();
        let Some(run) = leased else { return assert!(rivals.is_empty(), "a slot was left idle") };
        assert!(self.may_go(&run, has_gpu), "{run:?}");
        let busy = |run: &RunDocument| self.count(|other| other.organisation == run.organisation);
        for rival in rivals {
            match rival.organisation == run.organisation {
                true => assert!((-run.priority, &run.id) <= (-rival.priority, &rival.id), "{run:?} before {rival:?}"),
                false => assert!(busy(&run) <= busy(rival), "{run:?} before {rival:?}"),
            }
        }
        self.queued.remove(&run.id).unwrap();
        if !run.lock.is_empty() {
            self.locks.insert((run.organisation.clone(), run.lock.clone()), run.id.clone());
        }
        self.running.push(run);
    }
}

async fn play(state: &State, events: Vec<Event>) {
    state.query::<()>(&redis::cmd("FLUSHALL")).await.unwrap();
    let mut expected = Expected::default();
    let lease = async |has_gpu: bool| {
        let class = Class { labels: Vec::from_iter(has_gpu.then(|| GPU.to_owned())), organisation: None };
        state.lease(POOL, 0, &class, &["node"], Duration::from_secs(3600)).await.unwrap().leased.pop().map(|it| it.run)
    };
    for (number, event) in (1..).zip(events) {
        match event {
            Event::Submit { organisation, lock, site, needs_gpu, priority } => {
                let id = format!("run{number:03}");
                let (organisation, lock, sites) = (organisation.into(), lock.into(), site.into());
                let (selector, ledger) = (if needs_gpu { GPU } else { "" }.into(), id.clone());
                let plain = Run { id: id.clone(), request: number, ..Run::default() }.document();
                let run = RunDocument { organisation, lock, sites, selector, priority, ledger, ..plain };
                state.submit(&run, "spec", None).await.unwrap();
                expected.queued.insert(id, run);
            }
            Event::Lease { has_gpu } => expected.lease(lease(has_gpu).await, has_gpu),
            Event::End { run, is_lost } if !expected.running.is_empty() => {
                let run = expected.running.remove(run.index(expected.running.len()));
                let reason = if is_lost { Reason::NodeLost } else { Reason::Unspecified };
                state.end_attempt(&run.lease(), &Ending { reason, ..Ending::default() }).await.unwrap();
                expected.locks.retain(|_, holder| is_lost || *holder != run.id);
                expected.queued.extend(is_lost.then(|| (run.id.clone(), run)));
            }
            Event::Cancel(run) if !expected.queued.is_empty() => {
                let id = expected.queued.keys().nth(run.index(expected.queued.len())).unwrap().clone();
                state.cancel(std::slice::from_ref(&id), &Filter::default(), "").await.unwrap();
                expected.locks.retain(|_, holder| *holder != id);
                expected.queued.remove(&id);
            }
            Event::Rule { name, paused, max_running } => {
                expected.rules.insert(name.to_owned(), json!({"paused": paused, "max_running": max_running}));
                state.set_policy(POOL, number.into(), &expected.rules, false).await.unwrap();
            }
            Event::End { .. } | Event::Cancel(_) => {}
        }
    }

    // With no rule left, every run gets its turn, and nothing of the queue stays behind.
    state.set_policy(POOL, 0, &Map::new(), true).await.unwrap();
    while let Some(run) = match expected.running.pop() {
        None => lease(true).await,
        run => run,
    } {
        state.end_attempt(&run.lease(), &Ending::default()).await.unwrap();
        expected.queued.remove(&run.id);
    }
    assert!(expected.queued.is_empty(), "{:?} never went", expected.queued.keys());
    let keys: Vec<String> = state.query(redis::cmd("KEYS").arg("*")).await.unwrap();
    let of_queue = ["lane", "lock", "ready", "shares", "busy-sites", "queue", "due", "live"];
    assert!(
        !keys.iter().any(|key| of_queue.iter().any(|part| key.starts_with(&crate::state::key(&[part])))),
        "{keys:?}"
    );
}

#[test]
fn every_lease_keeps_the_rules_the_order_and_the_shares_and_no_run_is_left_behind() {
    let (server, runtime) = (RedisServer::start(&[]), tokio::runtime::Runtime::new().unwrap());
    let state = runtime.block_on(State::connect(&server.options())).unwrap();
    let config = Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 500,
        ..Config::default()
    };
    let check = |events| {
        runtime.block_on(play(&state, events));
        Ok(())
    };
    TestRunner::new(config).run(&events(), check).unwrap();
}
