//! The farm's metrics, all kept by coordinators, so that nodes need no scraping. Every label comes from a closed set.
//!
//! What is read from Redis is the whole farm's and the same on every coordinator. The rest is this coordinator's own.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use opentelemetry::{
    KeyValue, global,
    metrics::{Counter, Histogram},
};
use paddock_proto::{ModelRole, NodeStatus, Reason, RequestFate, StepRecord, Word};
use paddock_shared::{
    budget::{Money, from_proto},
    describe::{NODE_SUBJECT, node_state},
    failure::{reason_code, status_of},
    lock, telemetry,
};

use crate::{
    Farm,
    state::{Figures, RunDocument},
};

/// For OTLP, whose exporter cannot wait for Redis.
const READ_PERIOD: Duration = Duration::from_secs(5);
const SECONDS: [f64; 13] = [0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 45.0, 180.0, 600.0];
const BROWSER_CAUSES: [&str; 4] = ["lost", "runs", "age", "memory"];
const BUDGETS: [(&str, Reason); 5] = [
    ("time", Reason::BudgetTime),
    ("step_time", Reason::BudgetStepTime),
    ("steps", Reason::BudgetSteps),
    ("replans", Reason::BudgetReplans),
    ("cost", Reason::BudgetCost),
];

pub struct Metrics {
    step_time: Histogram<f64>,
    queue_wait: Histogram<f64>,
    budget_used: Histogram<f64>,
    spend: Counter<f64>,
    repeats: Counter<u64>,
    refusals: Counter<u64>,
    browser_restarts: Counter<u64>,
    webhooks: Counter<u64>,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let meter = global::meter("paddock");
    let histogram = |name, help, bounds: &[f64]| {
        meter.f64_histogram(name).with_description(help).with_boundaries(bounds.into()).build()
    };
    // A series that begins at zero shows its first rise.
    let counter = |name, help, label: &'static str, values: &[&'static str]| {
        let counter = meter.u64_counter(name).with_description(help).build();
        values.iter().for_each(|value| counter.add(0, &[KeyValue::new(label, *value)]));
        counter
    };
    let spend = meter.f64_counter("paddock.model_spend_usd").with_description("Charged for model calls.").build();
    for role in [ModelRole::Planner, ModelRole::Actor, ModelRole::Checker] {
        spend.add(0.0, &[KeyValue::new("role", role.word())]);
    }
    let refusals = ["UNAUTHENTICATED", "PERMISSION_DENIED", "QUEUE_FULL", "UNAVAILABLE", "EGRESS"];
    Metrics {
        step_time: histogram("paddock.step_seconds", "How long steps took.", &SECONDS),
        queue_wait: histogram("paddock.queue_wait_seconds", "How long runs waited for a node.", &SECONDS),
        budget_used: histogram(
            "paddock.budget_used_ratio",
            "The part of each budget that ended runs used.",
            &[0.1, 0.25, 0.5, 0.75, 0.9, 1.0],
        ),
        spend,
        repeats: counter(
            "paddock.repeats_stopped",
            "Repeats that never reached a site.",
            "by",
            &["gate", "ledger", "effect_key", "request_id"],
        ),
        refusals: counter("paddock.refusals", "Calls refused, and as EGRESS pages' requests.", "reason", &refusals),
        browser_restarts: counter(
            "paddock.browser_restarts",
            "Browsers that nodes replaced.",
            "cause",
            &BROWSER_CAUSES,
        ),
        webhooks: counter(
            "paddock.webhooks",
            "Tries at sending one.",
            "outcome",
            &["delivered", "failed", "abandoned"],
        ),
    }
});

impl Metrics {
    pub fn step(&self, run: &RunDocument, record: &StepRecord) {
        self.step_time
            .record(from_proto(record.duration).as_secs_f64(), &[KeyValue::new("status", record.status().word())]);
        for request in &record.requests {
            match request.fate() {
                RequestFate::Stopped if !run.dry_run && record.visit.is_none() => self.repeat_stopped("gate"),
                RequestFate::Refused => self.refusals.add(1, &[KeyValue::new("reason", "EGRESS")]),
                _ => {}
            }
        }
    }

    pub fn waited(&self, time: Duration) {
        self.queue_wait.record(time.as_secs_f64(), &[]);
    }

    pub fn ended(&self, run: &RunDocument) {
        for (budget, used, limit) in run.budgets().into_iter().filter(|(.., limit)| run.attempts > 0 && *limit > 0.0) {
            self.budget_used.record(used / limit, &[KeyValue::new("budget", budget)]);
        }
    }

    pub fn charged(&self, role: ModelRole, cost: Money) {
        self.spend.add(cost.dollars(), &[KeyValue::new("role", role.word())]);
    }

    pub fn repeat_stopped(&self, by: &'static str) {
        self.repeats.add(1, &[KeyValue::new("by", by)]);
    }

    pub fn refused(&self, reason: Reason) {
        self.refusals.add(1, &[KeyValue::new("reason", reason_code(reason))]);
    }

    pub fn webhook_tried(&self, outcome: &'static str) {
        self.webhooks.add(1, &[KeyValue::new("outcome", outcome)]);
    }

    pub fn browsers_replaced(&self, by_cause: &BTreeMap<String, u32>) {
        for (cause, count) in BROWSER_CAUSES.into_iter().filter_map(|cause| Some((cause, *by_cause.get(cause)?))) {
            self.browser_restarts.add(count.into(), &[KeyValue::new("cause", cause)]);
        }
    }
}

/// The latest look at Redis and at the attached nodes.
#[derive(Default)]
pub struct Reading {
    /// Nothing while Redis does not answer: a gap is truer than an old figure.
    farm: Option<Figures>,
    nodes: Vec<NodeStatus>,
    is_store_up: bool,
    pauses: usize,
}

type Points = Vec<(f64, Vec<KeyValue>)>;
/// A name, its help, and its points.
type Observed = (&'static str, &'static str, fn(&Reading) -> Points);

fn of_farm(reading: &Reading, figure: fn(&Figures) -> u64, scale: f64) -> Points {
    reading.farm.iter().map(|farm| (figure(farm) as f64 * scale, Vec::new())).collect()
}

fn by<const N: usize>(label: &'static str, points: [(&'static str, f64); N]) -> Points {
    points.map(|(value, point)| (point, vec![KeyValue::new(label, value)])).into()
}

const GAUGES: [Observed; 10] = [
    ("paddock.runs_queued", "Runs that wait.", |it| of_farm(it, |farm| farm.live - farm.running, 1.0)),
    ("paddock.runs_running", "Runs on nodes.", |it| of_farm(it, |farm| farm.running, 1.0)),
    ("paddock.runs_live", "Runs that are queued or running: the number to scale on.", |it| {
        of_farm(it, |farm| farm.live, 1.0)
    }),
    ("paddock.queue_oldest_wait_seconds", "The longest present wait.", |it| {
        of_farm(it, |farm| farm.oldest_wait_ms, 0.001)
    }),
    ("paddock.record_lag_seconds", "The age of the oldest result that is not in the store.", |it| {
        of_farm(it, |farm| farm.record_lag_ms, 0.001)
    }),
    ("paddock.effects_unknown", "Effects that wait for a decision.", |it| of_farm(it, |farm| farm.unknown, 1.0)),
    ("paddock.pauses", "Pauses of the farm, an organisation or a site.", |it| vec![(it.pauses as f64, Vec::new())]),
    ("paddock.dependency_up", "1 while it answers this coordinator.", |it| {
        by("dependency", [("redis", u8::from(it.farm.is_some()).into()), ("store", u8::from(it.is_store_up).into())])
    }),
    ("paddock.nodes", "Nodes attached to this coordinator.", |it| {
        let count = |state| (state, it.nodes.iter().filter(|node| node_state(node) == state).count() as f64);
        by("state", ["ready", "pressed", "cordoned", "draining"].map(count))
    }),
    ("paddock.slots", "Their slots. A closed one is free on a node that takes no run.", |it| {
        let sum = |slots: &dyn Fn(&NodeStatus) -> u32| it.nodes.iter().map(|node| f64::from(slots(node))).sum();
        let busy = sum(&|node| node.report.as_ref().map_or(0, |report| report.slots).saturating_sub(node.free_slots));
        let free = sum(&|node| if node_state(node) == "ready" { node.free_slots } else { 0 });
        by("state", [("busy", busy), ("free", free), ("closed", sum(&|node| node.free_slots) - free)])
    }),
];

const TOTALS: [Observed; 3] = [
    ("paddock.runs_ended", "Runs that have ended.", |it| {
        let labels = |reason| {
            let code = if reason == Reason::Unspecified { String::new() } else { reason_code(reason) };
            vec![KeyValue::new("status", status_of(reason).word()), KeyValue::new("reason", code)]
        };
        it.farm
            .iter()
            .flat_map(|farm| paddock_proto::every_reason().map(|reason| (farm.ended(reason), labels(reason))))
            .collect()
    }),
    ("paddock.budgets_exhausted", "Runs that a budget ended.", |it| {
        it.farm
            .iter()
            .flat_map(|farm| by("budget", BUDGETS.map(|(budget, reason)| (budget, farm.ended(reason)))))
            .collect()
    }),
    ("paddock.leases_lost", "Leases that ended with no word from their node.", |it| {
        of_farm(it, |farm| farm.lost_leases, 1.0)
    }),
];

pub fn observe() -> Arc<Mutex<Reading>> {
    LazyLock::force(&METRICS);
    let (meter, latest) = (global::meter("paddock"), Arc::<Mutex<Reading>>::default());
    let callback = |points: fn(&Reading) -> Points| {
        let latest = latest.clone();
        move |observer: &dyn opentelemetry::metrics::AsyncInstrument<f64>| {
            points(&lock(&latest)).iter().for_each(|(point, labels)| observer.observe(*point, labels));
        }
    };
    for (name, help, points) in GAUGES {
        meter.f64_observable_gauge(name).with_description(help).with_callback(callback(points)).build();
    }
    for (name, help, points) in TOTALS {
        meter.f64_observable_counter(name).with_description(help).with_callback(callback(points)).build();
    }
    latest
}

impl Farm {
    async fn take_reading(&self) {
        let (figures, store) = tokio::join!(self.state.figures(&self.pool), self.check_store());
        let pauses =
            self.directory.read().controls().filter(|it| it.paused && !it.subject.starts_with(NODE_SUBJECT)).count();
        *lock(&self.reading) =
            Reading { farm: figures.ok(), nodes: self.fleet.statuses(), is_store_up: store.is_ok(), pauses };
    }

    pub async fn read_for_export(&self) {
        while telemetry::is_exported() {
            self.take_reading().await;
            tokio::time::sleep(READ_PERIOD).await;
        }
    }

    /// In Prometheus's text format.
    pub async fn metrics(&self) -> String {
        self.take_reading().await;
        telemetry::prometheus_text()
    }
}
