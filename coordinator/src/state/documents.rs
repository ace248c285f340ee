//! The JSON documents that the scripts keep in Redis, and the API's view of them.

use std::{
    collections::HashMap,
    time::{Duration, SystemTime},
};

use opentelemetry::KeyValue;
use paddock_proto::{Effect, EffectKind, EffectState, Lease, Reason, Run, RunStatus, Spent, StoredRun, Usd, json};
use paddock_shared::{
    budget::{Limits, Money, from_proto, to_proto},
    effect,
    failure::status_of,
    telemetry,
};
use serde::{Deserialize, Serialize};

use crate::auth::Scope;

/// Stores one of the API's enums as its short word.
mod word {
    use paddock_proto::Word;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(value: &impl Word, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&value.word())
    }

    pub fn deserialize<'de, D: Deserializer<'de>, W: Word>(deserializer: D) -> Result<W, D::Error> {
        let word = String::deserialize(deserializer)?;
        W::from_word(&word).ok_or_else(|| D::Error::custom(format!("unknown word {word:?}")))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Queued,
    Running,
    Ended,
}

/// Fields that are `Option`s or that only scripts set are never written from here.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunDocument {
    pub id: String,
    pub request_id: String,
    /// The digest under which the request id is remembered.
    pub request: String,
    /// Of the whole spec, to tell a repeated request from a reused id.
    pub digest_of_request: String,
    /// Of the steps alone.
    pub digest: String,
    /// For each step, of all that leads up to its effect.
    pub step_digests: Vec<String>,
    pub pool: String,
    pub ledger: String,
    pub effect_key: String,
    pub dry_run: bool,
    pub fork: bool,
    pub organisation: String,
    pub project: String,
    pub submitted_by: String,
    /// A keyed digest of its secrets, logins and headers, and of the session that it starts from.
    pub credentials: String,
    /// The names of the sessions that it starts from and saves, and how long the latter lasts.
    pub from_session: String,
    pub save_session: String,
    pub session_ms: u64,
    pub url: String,
    pub site: String,
    /// Every pattern that a site rule for it could have, and its selector's labels, each with spaces between them.
    pub sites: String,
    pub selector: String,
    pub priority: i32,
    pub lock: String,
    pub trace_id: String,
    pub traceparent: String,

    pub time_ms: u64,
    pub step_time_ms: u64,
    pub max_steps: u32,
    pub max_replans: u32,
    pub max_cost: u64,
    pub max_payments: u32,
    pub queue_limit_ms: u64,

    pub phase: Phase,
    pub token: u64,
    pub attempts: u32,
    pub node: String,
    pub used_ms: u64,
    pub replans: u32,
    pub cost: u64,
    /// One digit for each stored step record: the attempt that made it.
    pub records: String,
    pub created_ms: u64,
    /// When its present wait in the queue began.
    #[serde(skip_serializing)]
    pub queued_ms: Option<u64>,
    #[serde(skip_serializing)]
    pub started_ms: Option<u64>,
    #[serde(skip_serializing)]
    pub ended_ms: Option<u64>,
    /// The number of the ledger's last entry when the run ended.
    #[serde(skip_serializing)]
    pub last_entry: Option<u32>,
    #[serde(skip_serializing)]
    pub reused_from: String,
    #[serde(with = "word")]
    pub reason: Reason,
    pub message: String,
    pub failed_step: u32,
    pub safe_to_retry: bool,
}

impl RunDocument {
    pub fn lease(&self) -> Lease {
        Lease { run_id: self.id.clone(), token: self.token, proof: String::new() }
    }

    pub fn scope(&self) -> Scope {
        Scope { organisation: self.organisation.clone(), project: self.project.clone(), is_fork: self.fork }
    }

    pub fn record_attempts(&self) -> Vec<u32> {
        self.records.chars().filter_map(|digit| digit.to_digit(10)).collect()
    }

    /// A checkpoint is signed in as the run that made it. Every fork may have the same key, so that proves nothing.
    pub fn may_go_on_from(&self, entry: &Entry) -> bool {
        entry.credentials == self.credentials || (entry.submitted_by == self.submitted_by && !self.fork)
    }

    /// Each budget's name, what is used of it, and its limit.
    pub fn budgets(&self) -> [(&'static str, f64, f64); 4] {
        [
            ("time", from_proto(self.spent().time).as_secs_f64(), self.time_ms as f64 / 1000.0),
            ("steps", self.records.len() as f64, self.max_steps.into()),
            ("replans", self.replans.into(), self.max_replans.into()),
            ("cost", Money(self.cost).dollars(), Money(self.max_cost).dollars()),
        ]
    }

    /// Adds a span to the run's trace, from one of its times in milliseconds to another, or to now.
    pub fn trace(
        &self,
        name: &'static str,
        from_ms: u64,
        to_ms: Option<u64>,
        mut attributes: Vec<KeyValue>,
    ) -> Duration {
        let (start, end) = (time(from_ms), to_ms.map_or_else(SystemTime::now, time));
        attributes.extend([KeyValue::new("run", self.id.clone()), KeyValue::new("project", self.scope().to_string())]);
        attributes.extend(telemetry::budget_attributes(self.budgets()));
        telemetry::past_span(name, &self.traceparent, (start, end.max(start)), attributes);
        end.duration_since(start).unwrap_or_default()
    }

    pub fn spent(&self) -> Spent {
        let running = self.started_ms.and_then(|started| time(started).elapsed().ok()).unwrap_or_default();
        Spent {
            time: to_proto(Duration::from_millis(self.used_ms) + running),
            steps: self.records.len() as u32,
            replans: self.replans,
            cost_usd: Some(Usd { micros: self.cost }),
        }
    }
}

fn time(milliseconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds)
}

/// What is kept under one effect key, beside its entries.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub passed_by: Option<String>,
    pub passed_digest: String,
    /// The latest run that took an earlier one's result.
    pub last_run: String,
}

/// One entry of a ledger. A claim object in the store is its entry as it was when claimed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub id: String,
    /// Its place in the ledger, from 1.
    pub number: u32,
    pub ledger: String,
    pub effect_key: String,
    pub run: String,
    /// That run's.
    pub submitted_by: String,
    pub credentials: String,
    pub organisation: String,
    pub project: String,
    pub fork: bool,
    pub token: u64,
    pub step: u32,
    /// The run's digest for that step.
    pub digest: String,
    #[serde(with = "word")]
    pub kind: EffectKind,
    #[serde(with = "word")]
    pub state: EffectState,
    pub action: String,
    pub why: String,
    pub by_agent: bool,
    /// Its step has a `verify` that did not hold before the input.
    pub verifiable: bool,
    /// It is granted only once a claim object exists for it.
    pub has_object: bool,
    pub claimed_ms: u64,
    pub resolved_by: String,
}

impl Entry {
    pub fn scope(&self) -> Scope {
        Scope { organisation: self.organisation.clone(), project: self.project.clone(), is_fork: self.fork }
    }

    pub fn may_have_worked(&self) -> bool {
        effect::may_have_worked(self.kind, self.state)
    }

    pub fn to_effect(&self) -> Effect {
        Effect {
            id: self.id.clone(),
            step: self.step,
            kind: self.kind.into(),
            state: self.state.into(),
            run_id: self.run.clone(),
            action: self.action.clone(),
            why: self.why.clone(),
            claim_time: Some(time(self.claimed_ms).into()),
            resolved_by: self.resolved_by.clone(),
        }
    }
}

/// A run under a new lease, with all that decides how it goes on.
#[derive(Debug, Deserialize)]
pub struct Leased {
    pub run: RunDocument,
    /// Sealed.
    pub spec: String,
    pub ledger: Ledger,
    pub entries: HashMap<String, Entry>,
    /// Sealed, by the id of the entry that each follows.
    pub checkpoints: HashMap<String, String>,
}

#[derive(Debug, Deserialize)]
pub struct Snapshot {
    pub run: RunDocument,
    pub entries: HashMap<String, Entry>,
    pub output: Option<String>,
}

/// As Redis keeps a run's output.
pub fn output_json(output: &prost_types::Struct) -> String {
    serde_json::Value::from(json::from_struct(output)).to_string()
}

impl Snapshot {
    pub fn to_run(&self) -> Run {
        let run = &self.run;
        let status = match run.phase {
            Phase::Queued => RunStatus::Queued,
            Phase::Running => RunStatus::Running,
            Phase::Ended => status_of(run.reason),
        };
        let is_shown = |entry: &&Entry| {
            entry.kind != EffectKind::Repeatable && run.last_entry.is_none_or(|last| entry.number <= last)
        };
        let mut entries: Vec<&Entry> = self.entries.values().filter(is_shown).collect();
        entries.sort_by_key(|entry| entry.number);
        let limits = Limits {
            time: Duration::from_millis(run.time_ms),
            step_time: Duration::from_millis(run.step_time_ms),
            steps: run.max_steps,
            replans: run.max_replans,
            cost: Money(run.max_cost),
        };
        Run {
            id: run.id.clone(),
            request_id: run.request_id.clone(),
            status: status.into(),
            reason: run.reason.into(),
            message: run.message.clone(),
            failed_step: run.failed_step,
            trace_id: run.trace_id.clone(),
            safe_to_retry: run.safe_to_retry,
            output: self.output.as_ref().and_then(|text| serde_json::from_str(text).ok()).map(json::to_struct),
            effects: entries.into_iter().map(Entry::to_effect).collect(),
            spent: Some(run.spent()),
            budget: Some(limits.into()),
            url: run.url.clone(),
            reused_from: run.reused_from.clone(),
            attempts: run.attempts,
            organisation: run.organisation.clone(),
            project: run.project.clone(),
            fork: run.fork,
            submitted_by: run.submitted_by.clone(),
            node: run.node.clone(),
            create_time: Some(time(run.created_ms).into()),
            end_time: run.ended_ms.map(|ended| time(ended).into()),
        }
    }
}

impl From<&Snapshot> for StoredRun {
    fn from(snapshot: &Snapshot) -> Self {
        Self {
            run: Some(snapshot.to_run()),
            record_attempts: snapshot.run.record_attempts(),
            ledger: snapshot.run.ledger.clone(),
        }
    }
}

/// A sealed spec or checkpoint, and where Redis has it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sealed {
    pub key: String,
    /// For a checkpoint: the entry that it follows.
    pub entry: Option<String>,
    pub sealed: String,
}
