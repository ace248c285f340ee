//! How a coordinator reaches Redis: at one address, or wherever Sentinel says that the primary is.

use std::{collections::HashMap, path::PathBuf, time::Duration};

use anyhow::{Context, bail, ensure};
use futures::future::join_all;
use paddock_shared::connect::{read_identity, read_pem};
use redis::{Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, TlsCertificates};

const SENTINEL_TIME: Duration = Duration::from_millis(500);

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Redis")]
pub struct RedisOptions {
    /// Redis, with `maxmemory-policy noeviction`. `rediss://` is TLS. With Sentinel, the host is the primary's name
    #[arg(long, value_name = "URL", env = "PADDOCK_REDIS_URL", hide_env_values = true)]
    redis: String,
    /// A Sentinel, as in redis://10.0.0.5:26379. Give each one
    #[arg(long, value_name = "URL")]
    redis_sentinel: Vec<String>,
    /// The authority of Redis's certificate [default: the system's]
    #[arg(long, value_name = "PEM")]
    redis_ca: Option<PathBuf>,
    /// A certificate chain to show to Redis
    #[arg(long, value_name = "PEM", requires = "redis_key")]
    redis_cert: Option<PathBuf>,
    /// That certificate's private key
    #[arg(long, value_name = "PEM", requires = "redis_cert")]
    redis_key: Option<PathBuf>,
}

fn parse(flag: &str, url: &str) -> anyhow::Result<ConnectionInfo> {
    url.into_connection_info()
        .ok()
        .with_context(|| format!("{flag} is not a Redis URL; write it as in redis://127.0.0.1:6379"))
}

impl RedisOptions {
    pub fn at(url: String) -> Self {
        Self { redis: url, ..Self::default() }
    }

    pub(super) fn has_sentinels(&self) -> bool {
        !self.redis_sentinel.is_empty()
    }

    fn client(&self, place: ConnectionInfo) -> anyhow::Result<Client> {
        if !matches!(place.addr(), ConnectionAddr::TcpTls { .. }) {
            let has_tls = self.redis_ca.is_some() || self.redis_cert.is_some();
            ensure!(!has_tls, "TLS is set up for Redis, but {} is named in the clear; write rediss://", place.addr());
            return Ok(Client::open(place)?);
        }
        let certificates = TlsCertificates {
            client_tls: read_identity(&self.redis_cert, &self.redis_key)?
                .map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key }),
            root_cert: self.redis_ca.as_deref().map(read_pem).transpose()?,
        };
        Client::build_with_tls(place, certificates).context("--redis-ca, --redis-cert or --redis-key cannot be used")
    }

    pub(super) async fn primary(&self) -> anyhow::Result<Client> {
        let place = parse("--redis", &self.redis)?;
        let mut address = place.addr().clone();
        if let (true, ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. }) =
            (self.has_sentinels(), &mut address)
        {
            (*host, *port) = self.ask_sentinels(host).await?;
        }
        self.client(place.set_addr(address))
    }

    /// A Sentinel that was cut off with the old primary still names it, but under an older epoch.
    async fn ask_sentinels(&self, name: &str) -> anyhow::Result<(String, u16)> {
        let ask = async |url: &str| -> anyhow::Result<(u64, String, u16)> {
            let mut sentinel = self.client(parse("--redis-sentinel", url)?)?.get_multiplexed_async_connection().await?;
            let facts: HashMap<String, String> =
                redis::cmd("SENTINEL").arg("MASTER").arg(name).query_async(&mut sentinel).await?;
            let fact = |name: &str| facts.get(name).with_context(|| format!("its answer has no `{name}`"));
            Ok((fact("config-epoch")?.parse()?, fact("ip")?.clone(), fact("port")?.parse()?))
        };
        let asking: Vec<_> =
            self.redis_sentinel.iter().map(|url| tokio::time::timeout(SENTINEL_TIME, ask(url))).collect();
        let answers: Vec<_> = join_all(asking).await.into_iter().map(|answer| answer?).collect();
        match answers.iter().flatten().max() {
            Some((_, host, port)) => Ok((host.clone(), *port)),
            None => {
                let cause =
                    answers.into_iter().find_map(Result::err).map(|error| format!("{error:#}")).unwrap_or_default();
                bail!("no Sentinel names a primary `{name}` ({cause}); check --redis-sentinel, and the host in --redis")
            }
        }
    }
}
