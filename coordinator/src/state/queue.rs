//! Typed calls for the queue's scripts, and for the fleet's.

use std::{collections::HashMap, time::Duration};

use paddock_proto::Load;
use paddock_shared::Failure;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Filter, Leased, RunDocument, Snapshot, State, key, scripts::script};
use crate::fleet::Class;

/// Queued, running and unstored runs in one pool. At a few KiB each, they fit in a small Redis.
const MAX_LIVE_RUNS: usize = 200_000;
/// Of one organisation's queued specs, sealed.
const MAX_QUEUED_BYTES: usize = 512 << 20;

/// Each costs every dispatch for its organisation a look.
const MAX_LANES: usize = 256;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Submitted {
    /// The id of the run that the same request made earlier.
    Before(String),
    Now(Box<Snapshot>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Batch {
    /// For the first nodes of those that were offered, in their order.
    pub leased: Vec<Leased>,
    /// Nothing was leased, because Redis's copy of the rules is older than the directory.
    pub is_stale: bool,
    /// Another call may find a run that this one did not.
    pub has_more: bool,
    /// As a set: the selectors of runs that could have gone but for the nodes' labels.
    pub unmet: HashMap<String, bool>,
}

impl State {
    pub async fn submit(
        &self,
        run: &RunDocument,
        sealed_spec: &str,
        sealed_webhook: Option<&str>,
    ) -> Result<Submitted, Failure> {
        let args = json!({
            "run": run, "spec": sealed_spec, "webhook": sealed_webhook,
            "max_live_runs": MAX_LIVE_RUNS, "max_queued_bytes": MAX_QUEUED_BYTES, "max_lanes": MAX_LANES,
        });
        self.run(script!("submit"), args).await
    }

    pub async fn lease(
        &self,
        pool: &str,
        policy_version: u32,
        class: &Class,
        nodes: &[&str],
        time: Duration,
    ) -> Result<Batch, Failure> {
        let labels: HashMap<&String, bool> = class.labels.iter().map(|label| (label, true)).collect();
        let args = json!({
            "pool": pool, "policy_version": policy_version, "labels": labels, "organisation": class.organisation,
            "nodes": nodes, "lease_ms": time.as_millis(),
        });
        self.run(script!("lease"), args).await
    }

    pub async fn expire(&self, pool: &str, limit: usize) -> Result<usize, Failure> {
        self.run(script!("expire"), json!({"pool": pool, "limit": limit})).await
    }

    pub async fn cancel(&self, ids: &[String], filter: &Filter, message: &str) -> Result<u32, Failure> {
        self.run(script!("cancel"), json!({"ids": ids, "filter": filter, "message": message})).await
    }

    /// Some of the pool's queued and running runs, with the cursor to go on from if there may be more.
    pub async fn scan_live(&self, pool: &str, cursor: u64) -> Result<(Option<u64>, Vec<String>), Failure> {
        let mut scan = redis::cmd("ZSCAN");
        let (next, with_scores): (u64, Vec<String>) =
            self.query(scan.arg(key(&["due", pool])).arg(cursor).arg("COUNT").arg(100)).await?;
        Ok(((next != 0).then_some(next), with_scores.into_iter().step_by(2).collect()))
    }

    pub async fn policy_version(&self, pool: &str) -> Result<Option<u32>, Failure> {
        self.query(redis::cmd("HGET").arg(key(&["policy", pool])).arg("version")).await
    }

    pub async fn set_policy(
        &self,
        pool: &str,
        version: u32,
        rules: &Map<String, Value>,
        force: bool,
    ) -> Result<(), Failure> {
        self.run(script!("set_policy"), json!({"pool": pool, "version": version, "rules": rules, "force": force})).await
    }

    /// By organisation.
    pub async fn loads(&self, pool: &str) -> Result<Vec<Load>, Failure> {
        #[derive(Deserialize)]
        struct Share {
            queued: u32,
            running: u32,
        }
        let shares: std::collections::BTreeMap<String, String> =
            self.query(redis::cmd("HGETALL").arg(key(&["shares", pool]))).await?;
        let load = |(organisation, share): (String, String)| {
            let Share { queued, running } = serde_json::from_str(&share).map_err(Failure::internal)?;
            Ok(Load { organisation, queued, running })
        };
        shares.into_iter().map(load).collect()
    }

    pub async fn post_nodes(&self, pool: &str, coordinator: &str, list: &str, time: Duration) -> Result<(), Failure> {
        self.run(
            script!("nodes"),
            json!({"pool": pool, "coordinator": coordinator, "list": list, "time_ms": time.as_millis()}),
        )
        .await
    }

    pub async fn posted_nodes(&self, pool: &str, asking: &str) -> Result<Vec<String>, Failure> {
        let lists: HashMap<String, String> =
            self.run(script!("nodes"), json!({"pool": pool, "coordinator": asking})).await?;
        Ok(lists.into_values().collect())
    }
}
