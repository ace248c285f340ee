//! A channel to a coordinator that sends a key with every call, and reconnects by itself.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity},
};

/// A link that answers no ping for twice this long is given up and dialled again.
pub const KEEPALIVE: Duration = Duration::from_secs(2);
/// `PROJECT` or `ORGANISATION/PROJECT`, for a caller who is in several.
pub const PROJECT_HEADER: &str = "paddock-project";
/// With any value: the call is made for a fork's pull request.
pub const FORK_HEADER: &str = "paddock-fork";

pub type Connection = InterceptedService<Channel, Headers>;

#[derive(Clone)]
pub struct Headers(Vec<(&'static str, AsciiMetadataValue)>);

impl Interceptor for Headers {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        for (name, value) in &self.0 {
            request.metadata_mut().insert(*name, value.clone());
        }
        Ok(request)
    }
}

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "TLS toward the coordinator")]
pub struct LinkTls {
    /// The authority of the coordinator's certificate [default: the system's]
    #[arg(long, value_name = "PEM", global = true, env = "PADDOCK_SERVER_CA")]
    server_ca: Option<PathBuf>,
    /// A certificate chain of this side's own, for a coordinator that asks for one
    #[arg(long, value_name = "PEM", global = true, env = "PADDOCK_CLIENT_CERT", requires = "client_key")]
    client_cert: Option<PathBuf>,
    /// That certificate's private key
    #[arg(long, value_name = "PEM", global = true, env = "PADDOCK_CLIENT_KEY", requires = "client_cert")]
    client_key: Option<PathBuf>,
}

pub fn read_pem(path: &Path) -> anyhow::Result<Vec<u8>> {
    let pem = std::fs::read_to_string(path).with_context(|| format!("{} cannot be read as PEM", path.display()))?;
    ensure!(pem.contains("-----BEGIN "), "{} is not a PEM file; give one with a BEGIN line", path.display());
    Ok(pem.into_bytes())
}

/// A certificate chain and its key, if both are given.
pub fn read_identity(chain: &Option<PathBuf>, key: &Option<PathBuf>) -> anyhow::Result<Option<(Vec<u8>, Vec<u8>)>> {
    chain.as_ref().zip(key.as_ref()).map(|(chain, key)| Ok((read_pem(chain)?, read_pem(key)?))).transpose()
}

impl LinkTls {
    pub fn connect(&self, server: &str, key: &str, more: &[(&'static str, &str)]) -> anyhow::Result<Connection> {
        let endpoint =
            Endpoint::from_shared(server.to_owned()).ok().filter(|endpoint| endpoint.uri().scheme().is_some());
        let mut endpoint = endpoint
            .with_context(|| format!("{server:?} is not a server's URL; write it as in http://127.0.0.1:7400"))?
            .connect_timeout(KEEPALIVE)
            .http2_keep_alive_interval(KEEPALIVE)
            .keep_alive_timeout(KEEPALIVE * 2);
        if endpoint.uri().scheme_str() == Some("https") {
            let mut tls = match &self.server_ca {
                Some(path) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read_pem(path)?)),
                None => ClientTlsConfig::new().with_native_roots(),
            };
            if let Some((chain, key)) = read_identity(&self.client_cert, &self.client_key)? {
                tls = tls.identity(Identity::from_pem(chain, key));
            }
            endpoint = endpoint.tls_config(tls).context("--server-ca, --client-cert or --client-key cannot be used")?;
        } else {
            let has_tls = self.server_ca.is_some() || self.client_cert.is_some();
            ensure!(!has_tls, "TLS is set up, but {server} would get the key in the clear; write https://");
        }
        let bearer = format!("Bearer {}", key.trim());
        let header = |&(name, text): &(&'static str, &str)| {
            let mut value: AsciiMetadataValue = text.parse().ok().with_context(|| {
                format!("the {name} header cannot hold these characters; check the key and --project")
            })?;
            value.set_sensitive(true);
            anyhow::Ok((name, value))
        };
        let headers = [("authorization", bearer.as_str())].iter().chain(more).map(header).collect::<Result<_, _>>()?;
        Ok(InterceptedService::new(endpoint.connect_lazy(), Headers(headers)))
    }
}
