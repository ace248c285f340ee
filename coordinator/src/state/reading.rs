//! Reading runs, and letting go of those that have ended.

use std::collections::HashMap;

use paddock_proto::{EffectState, Reason, StoredRun, Word};
use paddock_shared::Failure;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Entry, Snapshot, State, key, scripts::script};

/// As `matches` in `base.lua` reads it.
#[derive(Default, Serialize)]
pub struct Filter {
    fields: Map<String, Value>,
    /// A set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasons: Option<HashMap<String, bool>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
}

impl Filter {
    pub fn require(&mut self, field: &str, wanted: Option<impl Into<Value>>) {
        self.fields.extend(wanted.map(|wanted| (field.to_owned(), wanted.into())));
    }

    /// `ORGANISATION/PROJECT`, an organisation, or empty for anyone. Only for live runs: others keep no project.
    pub fn require_owner(&mut self, owner: &str) {
        for (field, name) in ["organisation", "project"].into_iter().zip(owner.split_terminator('/')) {
            self.require(field, Some(name));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.reasons.is_none() && self.domain.is_none()
    }
}

/// The run that a request made.
#[derive(Deserialize)]
pub struct FirstRequest {
    pub id: String,
    pub digest: String,
}

#[derive(Deserialize)]
pub struct Figures {
    pub live: u64,
    pub running: u64,
    pub oldest_wait_ms: u64,
    pub record_lag_ms: u64,
    pub unknown: u64,
    pub lost_leases: u64,
    outcomes: HashMap<String, u64>,
}

impl Figures {
    pub fn ended(&self, reason: Reason) -> f64 {
        self.outcomes.get(&reason.word()).map_or(0.0, |count| *count as f64)
    }
}

/// The runs that ended in some span of time.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Ended {
    pub passed: u64,
    pub others: u64,
    /// In millionths of a dollar.
    pub cost: u64,
}

#[derive(Deserialize)]
pub struct History {
    /// Counted from 1970.
    pub first_minute: u64,
    spans: HashMap<String, Ended>,
}

impl History {
    pub fn span(&self, number: u64) -> Ended {
        self.spans.get(&number.to_string()).copied().unwrap_or_default()
    }
}

impl State {
    /// The last `count` spans of `minutes` each, within a day.
    pub async fn history(&self, minutes: u64, count: u64) -> Result<History, Failure> {
        self.run(script!("read_history"), json!({"minutes": minutes, "count": count})).await
    }

    pub async fn figures(&self, pool: &str) -> Result<Figures, Failure> {
        self.run(script!("read_figures"), json!({"pool": pool})).await
    }

    /// A run that has left for the store has no snapshot.
    pub async fn read_runs(&self, ids: &[&str], filter: &Filter) -> Result<HashMap<String, Option<Snapshot>>, Failure> {
        let found: HashMap<String, Value> =
            self.run(script!("read_runs"), json!({"ids": ids, "filter": filter})).await?;
        let read =
            |(id, run): (String, Value)| Ok((id, run.is_object().then(|| serde_json::from_value(run)).transpose()?));
        found.into_iter().map(read).collect::<Result<_, serde_json::Error>>().map_err(Failure::internal)
    }

    pub async fn read_run(&self, id: &str) -> Result<Option<Snapshot>, Failure> {
        Ok(self.read_runs(&[id], &Filter::default()).await?.remove(id).flatten())
    }

    pub async fn read_request(&self, request: &str) -> Result<Option<FirstRequest>, Failure> {
        let first: Option<String> = self.query(redis::cmd("GET").arg(key(&["request", request]))).await?;
        first.map(|first| serde_json::from_str(&first)).transpose().map_err(Failure::internal)
    }

    /// An effect that was unknown when its run was stored may have been resolved since.
    pub async fn refresh_effects(&self, stored: &mut StoredRun) -> Result<(), Failure> {
        let effects = stored.run.iter_mut().flat_map(|run| &mut run.effects);
        for effect in effects.filter(|effect| effect.state() == EffectState::Unknown) {
            let now: Option<String> =
                self.query(redis::cmd("HGET").arg(key(&["entries", &stored.ledger])).arg(&effect.id)).await?;
            if let Some(now) = now {
                *effect = serde_json::from_str::<Entry>(&now).map_err(Failure::internal)?.to_effect();
            }
        }
        Ok(())
    }

    /// Ended runs whose result is not in the store yet, oldest first.
    pub async fn unarchived(&self, count: isize) -> Result<Vec<String>, Failure> {
        self.query(redis::cmd("ZRANGE").arg(key(&["unarchived"])).arg(0).arg(count - 1)).await
    }

    /// The keys are the runs that this call removed, and no other coordinator's.
    pub async fn retire(&self, ids: &[String]) -> Result<HashMap<String, bool>, Failure> {
        self.run(script!("retire"), json!({"ids": ids})).await
    }
}
