//! The farm's state in Redis. Every change is one Lua script, so it is atomic, and every script is safe to run
//! again: an error from here is `UNAVAILABLE`, which means "maybe done".

mod documents;
mod options;
mod queue;
mod reading;
mod scripts;
mod visits;
mod webhooks;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use paddock_proto::{Reason, Word};
use paddock_shared::Failure;
use redis::{
    Client, ConnectionAddr, FromRedisValue, RedisError,
    aio::{ConnectionManager, ConnectionManagerConfig},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use tokio::sync::watch;

#[cfg(test)]
pub use self::documents::Phase;
pub use self::documents::{Entry, Leased, Ledger, RunDocument, Sealed, Snapshot, output_json};
pub use self::{
    options::RedisOptions,
    queue::Submitted,
    reading::{Ended, Figures, Filter},
    scripts::Ending,
    visits::ScanLimit,
    webhooks::DueWebhook,
};

/// Longer than a slow fsync, and shorter than a lease.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(3);
const SENTINEL_PERIOD: Duration = Duration::from_millis(500);

/// The name of a key or channel. The prefix carries the version of the stored format, as in `base.lua`.
pub fn key(parts: &[&str]) -> String {
    format!("paddock1:{}", parts.join(":"))
}

#[derive(Clone)]
pub struct State {
    options: Arc<RedisOptions>,
    primary: watch::Sender<Primary>,
}

pub struct Primary {
    pub client: Client,
    connection: ConnectionManager,
}

/// Either `ok` or a refusal.
#[derive(Deserialize)]
struct Reply<'a> {
    #[serde(borrow)]
    ok: Option<&'a RawValue>,
    refused: Option<String>,
    #[serde(default)]
    message: String,
    retry_seconds: Option<u64>,
}

fn unavailable(error: RedisError) -> Failure {
    Failure::new(Reason::Unavailable, format!("Redis did not answer: {error}"))
}

impl Primary {
    async fn connect(client: Client) -> anyhow::Result<Self> {
        let config = ConnectionManagerConfig::new()
            .set_response_timeout(Some(RESPONSE_TIMEOUT))
            .set_connection_timeout(Some(RESPONSE_TIMEOUT))
            .set_max_delay(Duration::from_millis(200))
            .set_number_of_retries(3);
        let mut connection = ConnectionManager::new_with_config(client.clone(), config).await.with_context(|| {
            format!("Redis at {} does not answer; start it or correct --redis", client.get_connection_info().addr())
        })?;
        // `INFO` answers even where a hosted Redis hides `CONFIG`.
        let memory: redis::InfoDict =
            redis::cmd("INFO").arg("memory").query_async(&mut connection).await.map_err(unavailable)?;
        let policy: String = memory.get("maxmemory_policy").unwrap_or_default();
        ensure!(
            policy == "noeviction",
            "this Redis may evict keys (maxmemory-policy is {policy:?}), which would lose the ledger; set `maxmemory-policy noeviction`"
        );
        Ok(Self { client, connection })
    }
}

impl State {
    pub async fn connect(options: &RedisOptions) -> anyhow::Result<Self> {
        let primary = watch::Sender::new(Primary::connect(options.primary().await?).await?);
        Ok(Self { options: Arc::new(options.clone()), primary })
    }

    /// Moves to the new primary after a failover. It asks all the time, since an old one may go on answering.
    pub async fn follow_sentinels(&self) {
        while self.options.has_sentinels() {
            tokio::time::sleep(SENTINEL_PERIOD).await;
            let moving = async {
                let (client, before) = (self.options.primary().await?, self.address());
                if client.get_connection_info().addr().to_string() != before.to_string() {
                    self.primary.send_replace(Primary::connect(client).await?);
                    tracing::warn!(from = %before, to = %self.address(), "Redis has a new primary");
                }
                anyhow::Ok(())
            };
            if let Err(error) = moving.await {
                tracing::warn!(%error, "Redis's primary is not known");
            }
        }
    }

    /// It changes at a failover.
    pub fn primary(&self) -> watch::Receiver<Primary> {
        self.primary.subscribe()
    }

    pub fn address(&self) -> ConnectionAddr {
        self.primary.borrow().client.get_connection_info().addr().clone()
    }

    fn connection(&self) -> ConnectionManager {
        self.primary.borrow().connection.clone()
    }

    pub async fn query<T: FromRedisValue>(&self, command: &redis::Cmd) -> Result<T, Failure> {
        command.query_async(&mut self.connection()).await.map_err(unavailable)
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
            script.arg(args.to_string()).invoke_async(&mut self.connection()).await.map_err(unavailable)?;
        let Reply { ok, refused, message, retry_seconds } = serde_json::from_str(&text).map_err(Failure::internal)?;
        match refused {
            None => serde_json::from_str(ok.unwrap_or(RawValue::NULL).get()).map_err(Failure::internal),
            Some(refused) => {
                let refusal = Failure::new(Reason::from_word(&refused).unwrap_or(Reason::Internal), message);
                Err(Failure { retry_after: retry_seconds.map(Duration::from_secs), ..refusal })
            }
        }
    }

    /// Up to `count` ids from an index of `<time>:<id>` positions, each with its position, beyond `after`.
    pub async fn scan(&self, index: Index<'_>, after: &str, count: usize) -> Result<Vec<(String, String)>, Failure> {
        let (command, name, start, end) = match index {
            Index::NewestRuns(owner) => ("ZREVRANGEBYLEX", ["runs", owner], "+", "-"),
            Index::NewestLive(owner) => ("ZREVRANGEBYLEX", ["live", owner], "+", "-"),
            Index::OldestUnknown(owner) => ("ZRANGEBYLEX", ["unknown", owner], "-", "+"),
        };
        let start = if after.is_empty() { start.to_owned() } else { format!("({after}") };
        let positions: Vec<String> =
            self.query(redis::cmd(command).arg(key(&name)).arg(start).arg(end).arg("LIMIT").arg(0).arg(count)).await?;
        Ok(positions
            .into_iter()
            .map(|position| (position.rsplit(':').next().unwrap_or_default().to_owned(), position))
            .collect())
    }
}

/// An empty owner stands for the whole farm.
#[derive(Clone, Copy)]
pub enum Index<'a> {
    /// Of `ORGANISATION/PROJECT`.
    NewestRuns(&'a str),
    NewestLive(&'a str),
    /// Of an organisation.
    OldestUnknown(&'a str),
}
