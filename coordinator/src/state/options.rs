//! How a coordinator reaches Redis.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use paddock_shared::connect::{read_identity, read_pem};
use redis::{Client, ClientTlsConfig, ConnectionAddr, IntoConnectionInfo, TlsCertificates};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Redis")]
pub struct RedisOptions {
    /// Redis, with `maxmemory-policy noeviction`. `rediss://` is TLS
    #[arg(long, value_name = "URL", env = "PADDOCK_REDIS_URL", hide_env_values = true)]
    redis: String,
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

impl RedisOptions {
    pub fn at(url: String) -> Self {
        Self { redis: url, ..Self::default() }
    }

    pub(super) fn client(&self) -> anyhow::Result<Client> {
        let place = self.redis.as_str().into_connection_info().ok();
        let place = place.context("--redis is not a Redis URL; write it as in redis://127.0.0.1:6379")?;
        let certificates = TlsCertificates {
            client_tls: read_identity(&self.redis_cert, &self.redis_key)?
                .map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key }),
            root_cert: self.redis_ca.as_deref().map(read_pem).transpose()?,
        };
        if matches!(place.addr(), ConnectionAddr::TcpTls { .. }) {
            return Client::build_with_tls(place, certificates)
                .context("--redis-ca, --redis-cert or --redis-key cannot be used");
        }
        let has_tls = certificates.client_tls.is_some() || certificates.root_cert.is_some();
        ensure!(!has_tls, "TLS is set up for Redis, but --redis is in the clear; write rediss://");
        Ok(Client::open(place)?)
    }
}
