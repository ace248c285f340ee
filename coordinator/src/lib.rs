//! The coordinator: the APIs, the console, the queue, the ledger and the records. It keeps nothing that matters in memory, so any
//! replica serves any call.

mod admit;
mod api;
mod archive;
mod auth;
mod confine;
mod console;
mod controls;
mod directory;
mod dispatch;
mod events;
mod fleet;
mod gateway;
mod health;
mod http;
mod ledger;
mod listing;
mod metrics;
mod pages;
#[cfg(test)]
mod protocol;
mod resume;
mod retention;
mod roster;
mod rotate;
mod runs;
mod saved;
mod scan;
mod server;
mod state;
mod store;
mod sweep;
mod unknown;
mod vault;
mod watch;
mod webhooks;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use paddock_proto::Reason;
use paddock_shared::{
    Failure,
    budget::Limits,
    guard::Guard,
    random_id,
    task::{self, Task},
    trust::TrustOptions,
};
use tokio::{net::TcpListener, sync::Notify};
use tokio_util::sync::CancellationToken;

use crate::{
    auth::{FirstKeys, Oidc, hash_key},
    controls::QuotaOptions,
    directory::Directory,
    events::Watchers,
    fleet::Fleet,
    gateway::Gateway,
    state::State,
    store::Store,
    vault::Vault,
    webhooks::Webhooks,
};
pub use crate::{
    console::{ConsoleOptions, TraceOption, report},
    gateway::ModelOptions,
    state::RedisOptions,
    store::run_file_path,
    vault::MIN_KEY_CHARS,
};

/// For the calls that are under way at a stop. A model's answer that is lost must be paid for again.
const STOPPING_TIME: Duration = Duration::from_secs(25);
const STORING_TIME: Duration = Duration::from_secs(5);

/// The operator's settings.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Ceilings")]
pub struct Policy {
    /// The longest that a run may wait for a slot
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = humantime::parse_duration)]
    pub max_queue_time: Duration,
    /// How long a silent node keeps its runs before they go to another
    #[arg(long, value_name = "TIME", default_value = "8s", value_parser = parse_lease_time)]
    pub lease_time: Duration,
    #[command(flatten)]
    pub ceilings: Limits,
    #[command(flatten)]
    pub scan: scan::ScanOptions,
    #[command(flatten)]
    quotas: QuotaOptions,
}

fn parse_lease_time(text: &str) -> Result<Duration, String> {
    let time = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if time >= Duration::from_secs(1) { Ok(time) } else { Err("a lease lasts at least 1s".into()) }
}

pub struct Keys {
    /// One, or several with commas between them. The first seals.
    pub master: String,
    /// An operator's key that is also an admin's of the organisation `default`.
    pub api: Option<String>,
    /// A key that nodes may share, in place of one each.
    pub node: Option<String>,
}

pub struct Options {
    pub listeners: Vec<(TcpListener, Option<rustls::ServerConfig>)>,
    pub redis: RedisOptions,
    pub store: String,
    pub keys: Keys,
    pub console: ConsoleOptions,
    pub policy: Policy,
    pub guard: Guard,
    pub model: ModelOptions,
    pub trust: TrustOptions,
    /// A private farm has a queue of its own, and its runs end with it.
    pub is_private: bool,
    /// Metrics take no key, so they leave the API's port when they have one of their own.
    pub has_status_port: bool,
    /// How long runs' evidence is kept. A single command has none: it removes nothing, and sends only its own webhooks.
    pub retention: Option<Duration>,
}

struct Farm {
    /// This coordinator's, for as long as it runs.
    id: String,
    stopping: CancellationToken,
    state: State,
    store: Store,
    vault: Vault,
    directory: Directory,
    directory_news: Notify,
    first_keys: FirstKeys,
    oidc: Option<Oidc>,
    console: ConsoleOptions,
    webhooks: Webhooks,
    gateway: Option<Gateway>,
    guard: Guard,
    policy: Policy,
    /// The name of the queue that this coordinator serves.
    pool: String,
    is_private: bool,
    own_addresses: Vec<SocketAddr>,
    fleet: Fleet,
    watchers: Watchers,
    store_probe: health::LastProbe,
    reading: Arc<std::sync::Mutex<metrics::Reading>>,
}

impl Farm {
    /// For a wait that a caller or a node can take up again at another coordinator.
    async fn unless_stopping<T>(&self, wait: impl Future<Output = T>) -> Result<T, Failure> {
        let ended = self.stopping.run_until_cancelled(wait).await;
        ended.ok_or_else(|| Failure::new(Reason::Unavailable, "the coordinator is stopping; call another"))
    }

    async fn check_start(&self) -> anyhow::Result<()> {
        let has_operator = self.first_keys.operator.is_some() || self.directory.read().has_operator();
        anyhow::ensure!(
            has_operator,
            "the farm has no operator yet; export PADDOCK_API_KEY with a first key, such as `openssl rand -hex 32` makes"
        );
        // With another store, this coordinator would know neither the farm's claims nor its keys.
        let (name, mark) = (state::key(&["store"]), self.vault.fingerprint(&[b"store"]));
        self.state.query::<bool>(redis::cmd("SETNX").arg(&name).arg(&mark)).await?;
        let first: Option<String> = self.state.query(redis::cmd("GET").arg(&name)).await?;
        anyhow::ensure!(
            first.is_none_or(|first| first == mark),
            "this Redis was set up with another store; give that store or its backup, or use another Redis"
        );
        Ok(())
    }
}

/// Serves until it is dropped.
pub struct Coordinator {
    farm: Arc<Farm>,
    serving: Task<anyhow::Result<()>>,
    sending_webhooks: Task,
}

impl Coordinator {
    pub async fn start(options: Options) -> anyhow::Result<Self> {
        let Options {
            listeners,
            redis,
            store,
            keys,
            console,
            policy,
            guard,
            model,
            trust,
            is_private,
            has_status_port,
            retention,
        } = options;
        let gateway = Gateway::new(&model, &trust)?;
        let oidc = Oidc::new(console.oidc.clone(), trust.http_client()?)?;
        let (state, store) = (State::connect(&redis).await?, Store::open(&store)?);
        let mut own_addresses =
            listeners.iter().map(|(listener, _)| listener.local_addr()).collect::<Result<Vec<_>, _>>()?;
        if let redis::ConnectionAddr::Tcp(host, port) | redis::ConnectionAddr::TcpTls { host, port, .. } =
            state.address()
        {
            own_addresses.extend(tokio::net::lookup_host((host.as_str(), port)).await?);
        }
        own_addresses.iter().for_each(|address| guard.protect(*address));
        let farm = Arc::new(Farm {
            id: random_id(),
            stopping: CancellationToken::new(),
            state,
            vault: Vault::open_on(&store, &keys.master).await?,
            directory: Directory::open(store.clone()).await?,
            directory_news: Notify::new(),
            store,
            first_keys: FirstKeys {
                operator: keys.api.as_deref().map(hash_key),
                node: keys.node.as_deref().map(hash_key),
            },
            oidc,
            console,
            webhooks: Webhooks::new(&trust, retention.is_some())?,
            gateway,
            guard,
            policy,
            pool: if is_private { random_id() } else { "farm".to_owned() },
            is_private,
            own_addresses,
            fleet: Fleet::default(),
            watchers: Watchers::default(),
            store_probe: Default::default(),
            reading: metrics::observe(),
        });
        farm.check_start().await?;
        let subscription = farm.subscribe().await?;
        if is_private {
            farm.state.reap(None).await?;
        }
        farm.copy_rules(true).await?;
        let servers =
            listeners.into_iter().map(|(listener, tls)| server::serve(farm.clone(), listener, tls, !has_status_port));
        let (server, background) =
            (futures::future::try_join_all(servers.collect::<anyhow::Result<Vec<_>>>()?), farm.clone());
        let serving = task::spawn(async move {
            let chores = async {
                tokio::join!(
                    background.relay_events(subscription),
                    background.dispatch(),
                    background.sweep(),
                    background.state.follow_sentinels(),
                    background.read_for_export(),
                    background.follow_directory(),
                    background.archive_for_ever(),
                    background.post_nodes_for_ever(),
                    background.remove_old(retention)
                )
            };
            tokio::select! {
                served = server => served.map(drop),
                _ = chores => Ok(()),
            }
        });
        let sender = farm.clone();
        Ok(Self { farm, serving, sending_webhooks: task::spawn(async move { sender.send_webhooks().await }) })
    }

    /// Its probes and metrics, for a port of their own.
    pub fn status_routes(&self) -> axum::Router {
        self.farm.status_routes(true)
    }

    /// Returns only if the server breaks.
    pub async fn broken(&mut self) -> anyhow::Result<()> {
        (&mut self.serving).await?
    }

    /// Sends nodes and watchers elsewhere, lets other calls end, and stores the results that are still only in Redis.
    /// A private farm's queued runs end. Whatever this leaves undone, the next coordinator does.
    pub async fn stop(self) {
        let Self { farm, mut serving, sending_webhooks } = self;
        if farm.is_private {
            // Before the last look for webhooks. What this misses, the reaping ends.
            let _ = farm.cancel_matching(&Default::default(), "the command that started the run ended first").await;
        }
        farm.stopping.cancel();
        let stopping = async {
            if farm.is_private {
                drop(serving);
                let _ = sending_webhooks.await;
                farm.state.reap(Some(&farm.pool)).await?;
            } else if !serving.is_finished() {
                let _ =
                    tokio::time::timeout(STOPPING_TIME, futures::future::join(&mut serving, sending_webhooks)).await;
                farm.post_nodes(Vec::new()).await?;
            }
            tokio::time::timeout(STORING_TIME, farm.archive()).await.unwrap_or(Ok(()))
        };
        if let Err(failure) = stopping.await {
            tracing::warn!(%failure, "results wait to be stored");
        }
    }
}
