//! `/metrics`, in Prometheus's text format. The counts come from Redis, so every coordinator gives the same ones.

use std::{collections::BTreeMap, fmt::Write, sync::Arc};

use axum::{extract::State, http::StatusCode};
use paddock_proto::{Reason, Word};
use paddock_shared::{
    Failure,
    failure::{reason_code, status_of},
};

use crate::{Farm, state::key};

pub async fn serve(State(farm): State<Arc<Farm>>) -> Result<String, (StatusCode, String)> {
    render(&farm).await.map_err(|failure| (StatusCode::SERVICE_UNAVAILABLE, failure.message))
}

async fn render(farm: &Farm) -> Result<String, Failure> {
    let size = async |parts: &[&str]| farm.state.query::<u64>(redis::cmd("ZCARD").arg(key(parts))).await;
    let (nodes, free_slots) = farm.fleet.size();
    let mut text = String::new();
    for (name, help, value) in [
        ("runs_queued", "Runs that wait for a slot.", size(&["queue", &farm.pool]).await?),
        ("runs_live", "Runs that are queued or running: the number to scale on.", size(&["due", &farm.pool]).await?),
        ("effects_unknown", "Effects that wait for an operator.", size(&["unknown", ""]).await?),
        ("nodes", "Nodes attached to this coordinator.", nodes as u64),
        ("slots_free", "Free slots on those nodes.", free_slots.into()),
    ] {
        let _ = writeln!(text, "# HELP paddock_{name} {help}\n# TYPE paddock_{name} gauge\npaddock_{name} {value}");
    }
    text.push_str("# HELP paddock_runs_ended_total Runs that have ended.\n# TYPE paddock_runs_ended_total counter\n");
    let outcomes: BTreeMap<String, u64> = farm.state.query(redis::cmd("HGETALL").arg(key(&["outcomes"]))).await?;
    for (reason, count) in outcomes.iter().filter_map(|(word, count)| Some((Reason::from_word(word)?, count))) {
        let code = if reason == Reason::Unspecified { String::new() } else { reason_code(reason) };
        let _ = writeln!(
            text,
            "paddock_runs_ended_total{{status=\"{}\",reason=\"{code}\"}} {count}",
            status_of(reason).word()
        );
    }
    Ok(text)
}
