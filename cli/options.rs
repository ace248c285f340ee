//! Flags that several commands share.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use clap::{ArgMatches, Args, Subcommand, parser::ValueSource};
use paddock_coordinator::{ModelOptions, Policy};
use paddock_node::BrowserOptions;
use paddock_proto::Word;
use paddock_shared::{
    connect::{LinkTls, read_identity, read_pem},
    guard::{Guard, GuardOptions},
    task::{self, Task},
    trust::TrustOptions,
};
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tokio::net::TcpListener;

/// The operator's flags. Each service uses those that concern it, so one list can be given to all.
#[derive(Clone, Args)]
pub struct OperatorOptions {
    #[command(flatten)]
    pub guard: GuardOptions,
    #[command(flatten)]
    pub trust: TrustOptions,
    #[command(flatten)]
    pub browser: BrowserOptions,
    #[command(flatten)]
    pub policy: Policy,
    #[command(flatten)]
    pub model: ModelOptions,
}

impl OperatorOptions {
    fn command() -> clap::Command {
        Self::augment_args(clap::Command::new("operator"))
    }

    pub fn defaults() -> anyhow::Result<Self> {
        Ok(clap::FromArgMatches::from_arg_matches(&Self::command().try_get_matches_from(["operator"])?)?)
    }

    /// A caller cannot loosen a real farm's policy, and must not think that it has.
    pub fn refuse_beside_server(matches: &ArgMatches) -> anyhow::Result<()> {
        for flag in Self::command().get_arguments().filter(|_| matches.contains_id("server")) {
            ensure!(
                matches.value_source(flag.get_id().as_str()) != Some(ValueSource::CommandLine),
                "--{} is the operator's and cannot go with --server; give it to the farm's coordinator and nodes",
                flag.get_long().unwrap_or_default()
            );
        }
        Ok(())
    }
}

/// Which farm a caller's command talks to, and how it prints.
#[derive(Args)]
pub struct FarmOptions {
    /// A real farm, whose key is in PADDOCK_API_KEY. Without it, the command starts a private one
    #[arg(long, value_name = "URL", global = true)]
    pub server: Option<String>,
    /// Which project, for a key or a member that is in several
    #[arg(long, value_name = "[ORG/]PROJECT", env = "PADDOCK_PROJECT", global = true)]
    pub project: Option<String>,
    #[command(flatten)]
    pub local: LocalOptions,
    #[command(flatten)]
    pub tls: LinkTls,
}

impl FarmOptions {
    /// For a command that a person may paste into a shell, to reach the same farm.
    pub fn as_flags(&self) -> String {
        let (flag, value) = match (&self.server, &self.local.data_dir) {
            (Some(server), _) => ("server", server.into()),
            (None, Some(folder)) => ("data-dir", folder.to_string_lossy()),
            (None, None) => return String::new(),
        };
        format!(" --{flag} {}", shlex::try_quote(&value).unwrap_or_default())
    }
}

/// A family of commands, after any of which the farm's flags may come.
#[derive(Args)]
pub struct Family<C: Subcommand> {
    #[command(subcommand)]
    pub command: C,
    #[command(flatten)]
    pub farm: FarmOptions,
}

#[derive(Args)]
pub struct OwnerOption {
    /// Which organisation [default: your own]
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    pub org: String,
}

pub fn parse_word<W: Word>(word: &str) -> Result<W, String> {
    W::from_word(word).ok_or_else(|| "this is none of its words; see --help".to_owned())
}

#[derive(Args)]
pub struct LocalOptions {
    /// Where the private farm keeps everything [default: the XDG data folder]
    #[arg(long, value_name = "DIR", global = true)]
    pub data_dir: Option<PathBuf>,
    /// Prints one JSON object a line on stdout. Progress goes to stderr
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Serving")]
pub struct ListenOptions {
    /// Where to serve gRPC, HTTP, the console and /metrics. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7400")]
    listen: String,
    /// Serves TLS with this certificate chain
    #[arg(long, value_name = "PEM", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, value_name = "PEM", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Takes only callers and nodes that show a certificate from this authority, beside their key
    #[arg(long, value_name = "PEM", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    /// Allows serving without TLS beyond loopback, for a network that encrypts by itself
    #[arg(long)]
    serve_in_clear: bool,
    /// How long a run's step records and pictures are kept. Its result stays for at least 91 days
    #[arg(long, value_name = "TIME", default_value = "90d", value_parser = humantime::parse_duration)]
    pub retention: Option<Duration>,
}

impl ListenOptions {
    pub fn any_loopback_port() -> Self {
        Self {
            listen: "127.0.0.1:0".to_owned(),
            tls_cert: None,
            tls_key: None,
            tls_client_ca: None,
            serve_in_clear: false,
            retention: None,
        }
    }

    fn tls(&self) -> anyhow::Result<Option<ServerConfig>> {
        let Some((chain, key)) = read_identity(&self.tls_cert, &self.tls_key)? else { return Ok(None) };
        let certificates = |pem: &[u8]| CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut callers = WebPkiClientVerifier::no_client_auth();
        if let Some(path) = &self.tls_client_ca {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(&read_pem(path)?)?);
            callers = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
        }
        let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        Ok(Some(
            tls.with_client_cert_verifier(callers)
                .with_single_cert(certificates(&chain)?, PrivateKeyDer::from_pem_slice(&key)?)?,
        ))
    }

    /// The listener, its TLS if it has any, and its URL.
    pub async fn bind(&self) -> anyhow::Result<(TcpListener, Option<ServerConfig>, String)> {
        let tls = self.tls().context("--tls-cert, --tls-key or --tls-client-ca cannot be used")?;
        let listener = TcpListener::bind(&self.listen)
            .await
            .with_context(|| format!("{} cannot be listened on; give another with --listen", self.listen))?;
        let address: SocketAddr = listener.local_addr()?;
        ensure!(
            address.ip().is_loopback() || tls.is_some() || self.serve_in_clear,
            "keys and secrets would cross the network in the clear on {address}; give --tls-cert and --tls-key, or --serve-in-clear"
        );
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        Ok((listener, tls, url))
    }
}

/// Keys come from the environment, where no other user's `ps` shows them.
pub fn key_from_environment(variable: &str, what: &str) -> anyhow::Result<String> {
    std::env::var(variable)
        .ok()
        .filter(|key| !key.trim().is_empty())
        .with_context(|| format!("{variable} is not set; export it with {what}"))
}

#[derive(Args)]
#[command(next_help_heading = "Serving")]
pub struct StatusOption {
    /// A port for probes, in the clear and without a key: /livez, /readyz and, on a coordinator, /metrics,
    /// which then leaves the port of --listen
    #[arg(long, value_name = "ADDR")]
    pub status_listen: Option<String>,
}

impl StatusOption {
    /// Returns its URL, and the task that serves it.
    pub async fn serve(&self, routes: axum::Router, guard: &Guard) -> anyhow::Result<Option<(String, Task)>> {
        let Some(place) = &self.status_listen else { return Ok(None) };
        let listener =
            TcpListener::bind(place).await.with_context(|| format!("--status-listen {place} cannot be listened on"))?;
        let address = listener.local_addr()?;
        guard.protect(address);
        Ok(Some((format!("http://{address}"), task::spawn(async { drop(axum::serve(listener, routes).await) }))))
    }
}
