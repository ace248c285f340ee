//! A farm of separate processes, driven by a client that knows the API only by reflection.

use std::{collections::BTreeSet, process::Command};

use serde_json::{Value, json};

use crate::harness::*;

const RUNS: usize = 50;

/// The replies, one for each message.
fn call(farm: &Farm, key: Option<&str>, method: &str, request: &Value) -> Vec<Value> {
    let mut command = Command::new("grpcurl");
    command.args(["-plaintext", "-d", &request.to_string()]);
    command.args(key.iter().flat_map(|key| ["-H".to_owned(), format!("authorization: Bearer {key}")]));
    let ended = Process::start(command.args([farm.server.trim_start_matches("http://"), method])).wait();
    assert_eq!(ended.code, Some(0), "{method}: {}", ended.stderr);
    serde_json::Deserializer::from_str(&ended.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
fn two_nodes_carry_out_fifty_runs_from_grpcurl_and_each_posts_once() {
    let site = Site::new(|seen| match seen.method.as_str() {
        "POST" => html("Order placed"),
        _ => html("<form method=post action=/pay><label>Order <input name=order></label><button>Pay now</button>"),
    });
    let farm = Farm::start(&[]);
    let _nodes = [farm.node("first", 2), farm.node("second", 2)];
    assert_eq!(call(&farm, None, "grpc.health.v1.Health/Check", &json!({})), [json!({"status": "SERVING"})]);

    let submit = |order: usize| {
        let steps = json!([
            {"type": {"into": {"label": "Order"}, "text": order.to_string()}},
            {"click": {"role": "button", "name": "Pay now"}, "expect": {"text": "Order placed"}},
        ]);
        let request = json!({"request_id": format!("order-{order}"), "spec": {"url": site.url, "steps": steps}});
        call(&farm, Some(API_KEY), "paddock.v1.RunService/SubmitRun", &request)[0]["run"]["id"].clone()
    };
    let ids: Vec<Value> = (0..RUNS).map(submit).collect();
    let mut nodes = BTreeSet::new();
    for id in ids {
        let events = call(&farm, Some(API_KEY), "paddock.v1.RunService/WatchRun", &json!({"id": id}));
        let run = &events.last().unwrap()["ended"];
        assert_eq!(run["status"], "RUN_STATUS_PASSED", "{run}");
        nodes.insert(run["node"].as_str().unwrap().to_owned());
    }

    let mut orders: Vec<usize> =
        site.all("POST /pay").iter().map(|seen| seen.field("order").parse().unwrap()).collect();
    orders.sort_unstable();
    assert_eq!(orders, Vec::from_iter(0..RUNS));
    assert_eq!(Vec::from_iter(nodes), ["first", "second"]);
}
