//! Nodes that speak the real link, each on a connection of its own, and have no browser. They share the machine
//! with the coordinator, and with a Redis that syncs every write.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use paddock_proto::{attach_response::Message, run_service_client::RunServiceClient, *};
use paddock_shared::{
    connect::Connection,
    random_id,
    task::{self, Task},
};
use tokio::{sync::mpsc, time::timeout};

use crate::harness::*;

const NODES: usize = 1000;
const SLOTS: u32 = 10;
const LIVE_RUNS: usize = NODES * SLOTS as usize;
const CALLS_AT_ONCE: usize = 64;
const SAMPLES: usize = 300;
/// As a real node's, with the default lease.
const RENEWAL_PERIOD: Duration = Duration::from_secs(2);

/// Begins each run that it gets, renews those that it holds, and tells when each arrived.
fn serve(node: SimulatedNode, arrivals: mpsc::Sender<Instant>, ends_runs: bool) -> Task {
    let SimulatedNode { client, offers, mut incoming } = node;
    let held = Arc::new(Mutex::new(Vec::new()));
    let renew = {
        let client = client.clone();
        async move |leases: Vec<Lease>| drop(client.clone().renew_leases(RenewLeasesRequest { leases }).await.unwrap())
    };
    let _runtime = RUNTIME.enter();
    task::spawn(async move {
        let taking = async {
            while let Some(AttachResponse { message }) = incoming.message().await.unwrap() {
                let Some(Message::Assignment(Assignment { lease: Some(lease), .. })) = message else { continue };
                let arrived = Instant::now();
                renew(vec![lease.clone()]).await;
                if ends_runs {
                    client
                        .clone()
                        .end_attempt(EndAttemptRequest { lease: Some(lease), ..Default::default() })
                        .await
                        .unwrap();
                    offers.send(AttachRequest { free_slots: 1, ..Default::default() }).await.unwrap();
                } else {
                    held.lock().unwrap().push(lease);
                }
                arrivals.send(arrived).await.unwrap();
            }
        };
        let renewing = async {
            tokio::time::sleep(RENEWAL_PERIOD.mul_f64(rand::random())).await;
            loop {
                let leases = held.lock().unwrap().clone();
                if !leases.is_empty() {
                    renew(leases).await;
                }
                tokio::time::sleep(RENEWAL_PERIOD).await;
            }
        };
        tokio::join!(taking, renewing);
    })
}

/// Ten steps and a secret, as a checkout has.
fn request() -> SubmitRunRequest {
    let click = |number| {
        step::Action::Click(Target { role: "button".into(), name: format!("Button {number}"), ..Default::default() })
    };
    let steps = (1..10).map(|number| Step { action: Some(click(number)), ..Default::default() }).collect();
    let secret = Secret { source: Some(secret::Source::Value(random_id())), ..Default::default() };
    SubmitRunRequest {
        request_id: random_id(),
        spec: Some(RunSpec { steps, secrets: [("password".into(), secret)].into(), ..bare_spec() }),
    }
}

async fn submit(client: &RunServiceClient<Connection>, count: usize) {
    let one = async |_| drop(client.clone().submit_run(request()).await.unwrap());
    stream::iter(0..count).for_each_concurrent(CALLS_AT_ONCE, one).await;
}

pub fn quantiles(mut times: Vec<Duration>) -> String {
    times.sort();
    let at = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1000.0;
    format!("{:.2} ms (99th percentile {:.1})", at(50), at(99))
}

fn redis_bytes(farm: &Farm) -> f64 {
    ask_redis::<redis::InfoDict>(&farm.workspace, &["INFO", "memory"]).unwrap().get("used_memory").unwrap()
}

fn with_a_large_fleet(ends_runs: bool) {
    let farm = Farm::start(&[]);
    let (client, (arrival, mut arrivals)) = (RunServiceClient::new(farm.link(API_KEY)), mpsc::channel(LIVE_RUNS));
    let attach = |number| {
        let report = Some(NodeReport { slots: SLOTS, ..Default::default() });
        let hello = AttachRequest { node: format!("node-{number}"), free_slots: SLOTS, report, ..Default::default() };
        serve(SimulatedNode::attach(&farm, NODE_TOKEN, hello), arrival.clone(), ends_runs)
    };
    let (_nodes, empty): (Vec<Task>, _) = ((0..NODES).map(attach).collect(), redis_bytes(&farm));
    let mut time = |count: usize| {
        let (started, mut last) = (Instant::now(), Instant::now());
        let waiting = async {
            for _ in 0..count {
                last = last.max(timeout(PATIENCE, arrivals.recv()).await.unwrap().unwrap());
            }
        };
        RUNTIME.block_on(async { tokio::join!(submit(&client, count), waiting) });
        last - started
    };
    let rate = (LIVE_RUNS - SAMPLES) as f64 / time(LIVE_RUNS - SAMPLES).as_secs_f64();
    if ends_runs {
        time(SAMPLES);
        println!("| The same, with each run also ended at once and stored | {rate:.0} |");
        wait_until("every result is stored", || farm.metric("record_lag_seconds") == 0.0);
        return println!(
            "| Redis, for each ended run | {:.0} bytes |",
            (redis_bytes(&farm) - empty) / LIVE_RUNS as f64
        );
    }
    let alone = quantiles((0..SAMPLES).map(|_| time(1)).collect());
    // Longer than a lease, so that one which the coordinator failed to renew would show.
    std::thread::sleep(RENEWAL_PERIOD * 5);
    assert_eq!(["runs_running", "leases_lost_total"].map(|name| farm.metric(name)), [LIVE_RUNS as f64, 0.0]);
    let peak = mebibytes(farm.coordinator.id(), "status", "VmHWM:");
    println!("| The coordinator's peak memory, with {NODES} nodes and {LIVE_RUNS} live runs | {peak:.0} MiB |");
    println!("| Redis, for each live run | {:.0} bytes |", (redis_bytes(&farm) - empty) / LIVE_RUNS as f64);
    println!("| From the start of a submit to the run's arrival at a node, with that fleet nearly full | {alone} |");
    println!("| Runs a second from submit to a node, while that fleet fills | {rate:.0} |");
}

fn with_a_long_queue() {
    let farm = Farm::start(&["--max-queue-time", "1h", "--max-queued-runs", "150000"]);
    let (client, mut node) =
        (RunServiceClient::new(farm.link(API_KEY)), SimulatedNode::named(&farm, NODE_TOKEN, "only"));
    let mut queued = 0;
    for depth in [100, 100_000] {
        RUNTIME.block_on(submit(&client, depth - std::mem::replace(&mut queued, depth)));
        // Redis rewrites its log after so many writes, which is the flood's cost and not the queue's.
        let is_rewriting = || {
            ask_redis::<String>(&farm.workspace, &["INFO", "persistence"])
                .unwrap()
                .contains("aof_rewrite_in_progress:1")
        };
        wait_until("Redis is at rest", || !is_rewriting());
        let sample = |_| {
            let started = Instant::now();
            let (run, time) = (node.take(), started.elapsed());
            node.pass(&run);
            RUNTIME.block_on(submit(&client, 1));
            time
        };
        println!(
            "| From a free slot to a begun run, with {depth} queued | {} |",
            quantiles((0..SAMPLES).map(sample).collect())
        );
    }
    super::console::measure(&farm, &mut node, queued);
}

pub fn measure() {
    println!("\n### One coordinator, with simulated nodes\n\n| Measure | Result |\n| --- | --- |");
    with_a_large_fleet(false);
    with_a_large_fleet(true);
    with_a_long_queue();
}
