//! The operator's page: nodes, the queue, and what the farm has done lately.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use paddock_proto::{GetFleetResponse, NodeStatus};
use paddock_shared::describe;

use super::{
    frame::{Page, Refusal},
    plot::Plot,
    visitor::Visitor,
    words,
};
use crate::{
    Farm,
    state::{Ended, Figures},
};

#[derive(Template)]
#[template(path = "fleet.html")]
struct View {
    fleet: GetFleetResponse,
    figures: Figures,
    is_day: bool,
    plots: [Plot; 2],
}

fn slots(node: &NodeStatus) -> (u32, u32) {
    let all = node.report.as_ref().map_or(0, |report| report.slots);
    (all.saturating_sub(node.free_slots), all)
}

impl View {
    fn tiles(&self) -> [(&'static str, String); 6] {
        let Figures { live, running, oldest_wait_ms, unknown, .. } = self.figures;
        let (busy, all) = self.fleet.nodes.iter().map(slots).fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        [
            ("Nodes", self.fleet.nodes.len().to_string()),
            ("Busy slots", format!("{busy} of {all}")),
            ("Running", running.to_string()),
            ("Queued", (live - running).to_string()),
            ("Longest wait", words::seconds(oldest_wait_ms as f64 / 1000.0)),
            ("Unknown effects", unknown.to_string()),
        ]
    }
}

#[derive(serde::Deserialize)]
pub struct Asked {
    #[serde(default)]
    last: String,
}

pub async fn page(
    State(farm): State<Arc<Farm>>,
    visitor: Visitor,
    Query(asked): Query<Asked>,
) -> Result<Page, Refusal> {
    let (fleet, is_day) = (farm.get_fleet(&visitor.caller).await?, asked.last == "day");
    let (minutes, count, each) = if is_day { (30, 48, "half hour") } else { (1, 60, "minute") };
    let (figures, history) = tokio::try_join!(farm.state.figures(&farm.pool), farm.state.history(minutes, count))?;
    let spans = |values: fn(Ended) -> Vec<u64>| {
        (0..count).map(|number| (history.first_minute + number * minutes, values(history.span(number)))).collect()
    };
    let throughput = Plot {
        title: format!("Runs that ended, each {each}"),
        spans: spans(|ended| vec![ended.passed, ended.others]),
        series: &[("passed", "passed"), ("failed", "did not")],
        show: |count| count.to_string(),
    };
    let spend = Plot {
        title: format!("Their model spend, each {each}"),
        spans: spans(|ended| vec![ended.cost]),
        series: &[("running", "spent")],
        show: words::dollars,
    };
    Ok(Page::new("Fleet", "/fleet", &View { fleet, figures, is_day, plots: [throughput, spend] }))
}
