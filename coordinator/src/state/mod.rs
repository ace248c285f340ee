//! The farm's state in Redis. Every change is one Lua script, so it is atomic, and every script is safe to run
//! again: an error from here is `UNAVAILABLE`, which means "maybe done".

mod documents;
mod options;
mod scripts;
mod visits;

use std::time::Duration;

use anyhow::{Context, ensure};
use paddock_proto::{Reason, Word};
use paddock_shared::Failure;
use redis::{
    AsyncCommands, Client, FromRedisValue, RedisError,
    aio::{ConnectionManager, ConnectionManagerConfig},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

#[cfg(test)]
pub use self::documents::Phase;
pub use self::documents::{Entry, Leased, Ledger, RunDocument, Sealed, Snapshot};
pub use self::{options::RedisOptions, scripts::Ending, visits::ScanLimit};

/// Longer than a slow fsync, and shorter than a lease.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(3);

/// The name of a key or channel. The prefix carries the version of the stored format, as in `prelude.lua`.
pub fn key(parts: &[&str]) -> String {
    format!("paddock1:{}", parts.join(":"))
}

#[derive(Clone)]
pub struct State {
    client: Client,
    connection: ConnectionManager,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reply {
    Refused { refused: String, message: String },
    Done { ok: Value },
}

fn unavailable(error: RedisError) -> Failure {
    Failure::new(Reason::Unavailable, format!("Redis did not answer: {error}"))
}

impl State {
    pub async fn connect(options: &RedisOptions) -> anyhow::Result<Self> {
        let client = options.client()?;
        let config = ConnectionManagerConfig::new()
            .set_response_timeout(Some(RESPONSE_TIMEOUT))
            .set_connection_timeout(Some(RESPONSE_TIMEOUT))
            .set_max_delay(Duration::from_millis(200))
            .set_number_of_retries(3);
        let connection = ConnectionManager::new_with_config(client.clone(), config).await.with_context(|| {
            format!("Redis at {} does not answer; start it or correct --redis", client.get_connection_info().addr())
        })?;
        let state = Self { client, connection };
        state.check_eviction().await?;
        Ok(state)
    }

    /// `INFO` answers even where a hosted Redis hides `CONFIG`.
    async fn check_eviction(&self) -> anyhow::Result<()> {
        let memory: redis::InfoDict = self.query(redis::cmd("INFO").arg("memory")).await?;
        let policy: String = memory.get("maxmemory_policy").unwrap_or_default();
        ensure!(
            policy == "noeviction",
            "this Redis may evict keys (maxmemory-policy is {policy:?}), which would lose the ledger; set `maxmemory-policy noeviction`"
        );
        Ok(())
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub async fn query<T: FromRedisValue>(&self, command: &redis::Cmd) -> Result<T, Failure> {
        command.query_async(&mut self.connection.clone()).await.map_err(unavailable)
    }

    /// Tells every coordinator, as the scripts' `announce` does.
    pub async fn announce(&self, news: &str) -> Result<(), Failure> {
        self.query(redis::cmd("PUBLISH").arg(key(&["events"])).arg(news)).await
    }

    async fn run<T: DeserializeOwned>(&self, script: &redis::Script, mut args: Value) -> Result<T, Failure> {
        // Lua reads an absent field as nil, but a null as a value.
        if let Some(fields) = args.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let text: String =
            script.arg(args.to_string()).invoke_async(&mut self.connection.clone()).await.map_err(unavailable)?;
        match serde_json::from_str(&text).map_err(Failure::internal)? {
            Reply::Done { ok } => serde_json::from_value(ok).map_err(Failure::internal),
            Reply::Refused { refused, message } => {
                Err(Failure::new(Reason::from_word(&refused).unwrap_or(Reason::Internal), message))
            }
        }
    }

    /// Up to `count` ids from an index of `<time>:<id>` positions, each with its position, beyond `after`.
    pub async fn scan(&self, index: Index<'_>, after: &str, count: usize) -> Result<Vec<(String, String)>, Failure> {
        let (command, name, start, end) = match index {
            Index::RunsNewestFirst(owner) => ("ZREVRANGEBYLEX", ["runs", owner], "+", "-"),
            Index::UnknownOldestFirst(owner) => ("ZRANGEBYLEX", ["unknown", owner], "-", "+"),
        };
        let start = if after.is_empty() { start.to_owned() } else { format!("({after}") };
        let positions: Vec<String> =
            self.query(redis::cmd(command).arg(key(&name)).arg(start).arg(end).arg("LIMIT").arg(0).arg(count)).await?;
        Ok(positions
            .into_iter()
            .map(|position| (position.rsplit(':').next().unwrap_or_default().to_owned(), position))
            .collect())
    }

    /// Ended runs whose result is not in the store yet, oldest first.
    pub async fn unarchived(&self, count: isize) -> Result<Vec<String>, Failure> {
        self.connection.clone().zrange(key(&["unarchived"]), 0, count - 1).await.map_err(unavailable)
    }

    pub async fn mark_archived(&self, ids: &[String]) -> Result<(), Failure> {
        self.connection.clone().zrem(key(&["unarchived"]), ids).await.map_err(unavailable)
    }
}

/// An empty owner stands for the whole farm.
#[derive(Clone, Copy)]
pub enum Index<'a> {
    /// Of `ORGANISATION/PROJECT`.
    RunsNewestFirst(&'a str),
    /// Of an organisation.
    UnknownOldestFirst(&'a str),
}
