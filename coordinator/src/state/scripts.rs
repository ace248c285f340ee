//! One typed call for each script in `lua/`, whose first lines say what it does.

use std::{collections::HashMap, time::Duration};

use paddock_proto::{EffectState, Lease, Reason, Renewal, Word};
use paddock_shared::{
    Failure,
    budget::{Money, to_proto},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Entry, RunDocument, Sealed, State};

macro_rules! script {
    ($name:literal) => {{
        static SCRIPT: std::sync::LazyLock<redis::Script> = std::sync::LazyLock::new(|| {
            redis::Script::new(concat!(
                include_str!("lua/prelude/base.lua"),
                include_str!("lua/prelude/ledger.lua"),
                include_str!("lua/prelude/queue.lua"),
                include_str!("lua/prelude/ending.lua"),
                include_str!(concat!("lua/", $name, ".lua"))
            ))
        });
        &*SCRIPT
    }};
}

pub(super) use script;

/// How an attempt ends.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Ending {
    pub reason: Reason,
    pub message: String,
    pub failed_step: u32,
    pub reused_from: Option<String>,
    /// That run's, as JSON.
    pub output: Option<String>,
}

#[derive(Deserialize)]
pub struct Claimed {
    pub entry: Entry,
    /// Claim objects 1 to this number exist, and the ledger holds their entries.
    pub objects: u32,
}

fn lease_json(lease: &Lease) -> Value {
    json!({"run_id": lease.run_id, "token": lease.token})
}

impl State {
    pub async fn renew(&self, leases: &[Lease], time: Duration) -> Result<Vec<Renewal>, Failure> {
        #[derive(Deserialize)]
        struct Renewed {
            remaining_ms: u64,
            cancelled: bool,
        }
        let args = json!({"leases": leases.iter().map(lease_json).collect::<Vec<_>>(), "lease_ms": time.as_millis()});
        let renewed: HashMap<String, Renewed> = self.run(script!("renew"), args).await?;
        let answer = |lease: &Lease| match renewed.get(&format!("{}:{}", lease.run_id, lease.token)) {
            Some(r) => Renewal { remaining: to_proto(Duration::from_millis(r.remaining_ms)), cancelled: r.cancelled },
            None => Renewal::default(),
        };
        Ok(leases.iter().map(answer).collect())
    }

    pub async fn claim(&self, lease: &Lease, entry: &Entry, checkpoint: Option<String>) -> Result<Claimed, Failure> {
        self.run(script!("claim"), json!({"lease": lease_json(lease), "entry": entry, "checkpoint": checkpoint})).await
    }

    pub async fn reconcile(&self, ledger: &str, found: &[Entry], objects: u32) -> Result<u32, Failure> {
        self.run(script!("reconcile"), json!({"ledger": ledger, "found": found, "objects": objects})).await
    }

    pub async fn settle(
        &self,
        lease: &Lease,
        id: &str,
        state: EffectState,
        why: &str,
        checkpoint: Option<String>,
    ) -> Result<(), Failure> {
        let args =
            json!({"lease": lease_json(lease), "id": id, "state": state.word(), "why": why, "checkpoint": checkpoint});
        self.run(script!("settle"), args).await
    }

    pub async fn record(&self, lease: &Lease, first: u32, last: u32, output: Option<String>) -> Result<(), Failure> {
        self.run(script!("record"), json!({"lease": lease_json(lease), "first": first, "last": last, "output": output}))
            .await
    }

    pub async fn end_attempt(&self, lease: &Lease, ending: &Ending) -> Result<(), Failure> {
        let Ending { reason, message, failed_step, reused_from, output } = ending;
        let args = json!({
            "lease": lease_json(lease), "reason": reason.word(), "message": message,
            "failed_step": failed_step, "reused_from": reused_from, "output": output,
        });
        self.run(script!("end_attempt"), args).await
    }

    /// Returns the day that the amount was counted on.
    pub async fn reserve(&self, lease: &Lease, amount: Money, daily_cap: Money, replan: bool) -> Result<u32, Failure> {
        self.run(
            script!("reserve"),
            json!({"lease": lease_json(lease), "amount": amount.0, "daily_cap": daily_cap.0, "replan": replan}),
        )
        .await
    }

    pub async fn adjust(&self, run: &str, day: u32, change: i64) -> Result<(), Failure> {
        self.run(script!("adjust"), json!({"run_id": run, "day": day, "change": change})).await
    }

    pub async fn reap(&self, leaving: Option<&str>) -> Result<(), Failure> {
        self.run(script!("reap"), json!({"leaving": leaving})).await
    }

    pub async fn resolve(&self, id: &str, happened: bool, by: &str, why: &str) -> Result<Entry, Failure> {
        self.run(script!("resolve"), json!({"id": id, "happened": happened, "by": by, "why": why})).await
    }

    /// With the cursor to go on from, if there may be more.
    pub async fn scan_sealed(&self, cursor: u64) -> Result<(Option<u64>, Vec<Sealed>), Failure> {
        #[derive(Deserialize)]
        struct Page {
            cursor: String,
            values: HashMap<String, Sealed>,
        }
        let page: Page = self.run(script!("scan_sealed"), json!({"cursor": cursor.to_string()})).await?;
        Ok((page.cursor.parse().ok().filter(|cursor| *cursor != 0), page.values.into_values().collect()))
    }

    pub async fn replace_sealed(&self, value: &Sealed, replacement: &str) -> Result<(), Failure> {
        self.run(script!("replace_sealed"), json!({"value": value, "replacement": replacement})).await
    }

    /// Those that Redis holds for an effect key.
    pub async fn checkpoints(&self, ledger: &str) -> Result<Vec<Sealed>, Failure> {
        let key = super::key(&["checkpoints", ledger]);
        let all: HashMap<String, String> = self.query(redis::cmd("HGETALL").arg(&key)).await?;
        let held = all.into_iter().filter(|(_, sealed)| !sealed.is_empty());
        Ok(held.map(|(entry, sealed)| Sealed { key: key.clone(), entry: Some(entry), sealed }).collect())
    }

    /// The run, if `lease` is its current one.
    pub async fn read_leased(&self, lease: &Lease) -> Result<RunDocument, Failure> {
        self.run(script!("read_leased"), json!({"lease": lease_json(lease)})).await
    }

    pub async fn read_unknown(&self, ids: &[&str]) -> Result<HashMap<String, Entry>, Failure> {
        self.run(script!("read_unknown"), json!({"ids": ids})).await
    }
}
