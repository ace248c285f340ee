//! Traces, logs and metrics, as an OTLP receiver and a scraper get them.

use opentelemetry_proto::tonic::{common::v1::any_value::Value as Attribute, trace::v1::Span};
use paddock_proto::{run_service_client::RunServiceClient, step::Action, *};
use serde_json::json;

use crate::harness::*;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLERS_SPAN: &str = "b7ad6b7169203331";

fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn number(span: &Span, key: &str) -> f64 {
    match span.attributes.iter().find(|pair| pair.key == key).and_then(|pair| pair.value.clone()?.value) {
        Some(Attribute::DoubleValue(number)) => number,
        other => panic!("{key} of {} is {other:?}", span.name),
    }
}

#[test]
fn one_trace_runs_from_the_caller_through_queue_steps_claims_and_model_calls_across_a_resume() {
    let site = Site::new(|seen| match seen.line().as_str() {
        "GET /" => html("<form method=post action=/pay><button>Pay now</button></form>"),
        "POST /pay" => redirect("/receipt"),
        "GET /later" if seen.earlier == 0 => never(),
        _ => html("Paid"),
    });
    let (collector, model) = (Collector::start(), Model::acting(|_| json!({})));
    let export = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.endpoint.as_str()),
        ("OTEL_BSP_SCHEDULE_DELAY", "50"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "200"),
    ];
    let workspace = Workspace::new();
    let redis = start_redis(&workspace, &[]);
    let coordinator = Process::start(coordinator_command(&workspace, "127.0.0.1:0").args(model.flags()).envs(export));
    let farm = Farm::around(workspace, Some(redis), coordinator);
    let node = Process::start(farm.node_command("only").envs(export));

    let pay = Action::Click(Target { text: "Pay now".into(), ..Default::default() });
    let ask = Action::Check(Condition { that: "it is paid".into(), ..Default::default() });
    let steps = [pay, Action::Goto("/later".into()), ask]
        .map(|action| Step { action: Some(action), ..Default::default() })
        .into();
    let spec = Some(RunSpec { url: site.url.clone(), steps, ..Default::default() });
    let mut request = tonic::Request::new(SubmitRunRequest { request_id: String::new(), spec });
    request.metadata_mut().insert("traceparent", format!("00-{TRACE}-{CALLERS_SPAN}-01").parse().unwrap());
    let id = answer(RunServiceClient::new(farm.link(API_KEY)).submit_run(request)).unwrap().run.unwrap().id;
    site.wait_for("GET /later");
    send(node.browser().unwrap(), Signal::KILL);
    farm.call(&["watch", &id]).wait().passed();

    let paths = || {
        let spans = collector.spans();
        let parent = |span: &&Span| spans.iter().find(|other| other.span_id == span.parent_span_id);
        let path = |span| {
            let line: Vec<&Span> = std::iter::successors(Some(span), parent).collect();
            let names: Vec<&str> = line.iter().rev().map(|span| span.name.as_str()).collect();
            (hex(&line.last()?.parent_span_id) == CALLERS_SPAN && hex(&span.trace_id) == TRACE)
                .then(|| names.join(" > "))
        };
        spans.iter().map(path).collect::<Option<Vec<String>>>().unwrap_or_default()
    };
    let expected = [
        ("run", 1),
        ("queue", 2),
        ("attempt", 2),
        ("attempt > step > claim", 1),
        ("attempt > step > model call > chat", 1),
    ];
    wait_until("every span has come, under the caller's", || {
        expected
            .iter()
            .all(|(path, count)| paths().iter().filter(|other| **other == format!("submit > {path}")).count() == *count)
    });
    let spans = collector.spans();
    let mut steps: Vec<&Span> = spans.iter().filter(|span| span.name == "step").collect();
    steps.sort_by_key(|span| span.start_time_unix_nano);
    assert_eq!(
        steps.iter().map(|span| number(span, "paddock.budget.steps.left")).collect::<Vec<_>>(),
        [99.0, 98.0, 97.0, 96.0, 95.0, 94.0]
    );
    assert!(steps.is_sorted_by(|a, b| number(a, "paddock.budget.time.left") > number(b, "paddock.budget.time.left")));
    let run = spans.iter().find(|span| span.name == "run").unwrap();
    assert_eq!(
        ["used", "left"].map(|part| number(run, &format!("paddock.budget.cost.{part}"))),
        [0.00011, 1.0 - 0.00011]
    );

    let logs = node.stderr();
    let lines: Vec<serde_json::Value> = logs.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let endings = lines.iter().filter(|line| line["fields"]["message"] == "the attempt is over");
    assert_eq!(endings.map(|line| &line["span"]["trace_id"]).collect::<Vec<_>>(), [TRACE; 2]);

    let counts = [
        "model_spend_usd_total",
        "step_seconds_count",
        "queue_wait_seconds_count",
        "budget_used_ratio_count{budget=\"cost\"}",
    ];
    assert_eq!(counts.map(|name| farm.metric(name)), [0.00011, 6.0, 2.0, 1.0]);
    wait_until("metrics are sent too", || {
        ["paddock.runs_ended", "paddock.step_seconds"].iter().all(|name| collector.has_metric(name))
    });
}

#[test]
fn metrics_count_what_was_lost_and_left_unknown() {
    let farm = Farm::start(&["--lease-time", "2s"]);
    let mut simulated = SimulatedNode::named(&farm, NODE_TOKEN, "silent");
    farm.queue(API_KEY, bare_spec()).unwrap();
    let run = simulated.take();
    simulated.leave_unknown(&run);
    farm.queue(API_KEY, bare_spec()).unwrap();
    simulated.take();
    wait_until("the lease has ended and the run waits", || farm.metric("queue_oldest_wait_seconds") > 0.0);
    assert_eq!(
        ["leases_lost_total", "effects_unknown", "runs_queued", "runs_running"].map(|name| farm.metric(name)),
        [1.0, 1.0, 1.0, 0.0]
    );
}

#[test]
fn metrics_count_what_was_stopped_refused_and_exhausted() {
    let farm = Farm::start(&[]);
    farm.queue("wrong", bare_spec()).unwrap_err();
    let _node = farm.node("the-nodes-name", 1);
    let twice = "<img src=//blocked.test/a><button onclick=\"for (const n of [1, 2]) fetch('/pay', {method: 'POST'})\">Pay now</button>";
    let site = Site::page(twice);
    let rest = "effect_key: one\nblock: [blocked.test]\nsteps: [{click: {text: Pay now}}]";
    [(); 2].iter().for_each(|()| drop(farm.run(&site, rest).passed()));
    farm.run(&Site::new(|_| never()), "budget: {time: 200ms}").stopped("failed", "BUDGET_TIME");
    for name in [
        "repeats_stopped_total{by=\"gate\"}",
        "repeats_stopped_total{by=\"effect_key\"}",
        "refusals_total{reason=\"UNAUTHENTICATED\"}",
        "refusals_total{reason=\"EGRESS\"}",
        "budgets_exhausted_total{budget=\"time\"}",
    ] {
        assert_eq!(farm.metric(name), 1.0, "{name}");
    }
    let text = http_get(&farm.server, "/metrics").1;
    assert!(["default", "a.test", "the-nodes-name"].iter().all(|unbounded| !text.contains(unbounded)), "{text}");
}

#[test]
fn metrics_leave_the_api_port_for_a_port_of_their_own() {
    let workspace = Workspace::new();
    let _redis = start_redis(&workspace, &[]);
    let mut coordinator =
        Process::start(coordinator_command(&workspace, "127.0.0.1:0").args(["--status-listen", "127.0.0.1:0"]));
    let ready: serde_json::Value = serde_json::from_str(&coordinator.first_line()).unwrap();
    let has_metrics = |port: &str| http_get(ready[port].as_str().unwrap(), "/metrics").1.contains("paddock_");
    assert!(has_metrics("status") && !has_metrics("server"));
}
