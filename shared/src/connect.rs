//! A channel to a coordinator that sends a key with every call, and reconnects by itself.

use std::time::Duration;

use anyhow::Context;
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, ClientTlsConfig, Endpoint},
};

/// A link that answers no ping for twice this long is given up and dialled again.
pub const KEEPALIVE: Duration = Duration::from_secs(2);

pub type Connection = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub struct Bearer(AsciiMetadataValue);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

pub fn connect(server: &str, key: &str) -> anyhow::Result<Connection> {
    let endpoint = Endpoint::from_shared(server.to_owned()).ok().filter(|endpoint| endpoint.uri().scheme().is_some());
    let mut endpoint = endpoint
        .with_context(|| format!("{server:?} is not a server's URL; write it as in http://127.0.0.1:7400"))?
        .connect_timeout(KEEPALIVE)
        .http2_keep_alive_interval(KEEPALIVE)
        .keep_alive_timeout(KEEPALIVE * 2);
    if server.starts_with("https:") {
        endpoint = endpoint.tls_config(ClientTlsConfig::new().with_native_roots())?;
    }
    let mut header: AsciiMetadataValue =
        format!("Bearer {}", key.trim()).parse().ok().context("the key holds characters that no key has")?;
    header.set_sensitive(true);
    Ok(InterceptedService::new(endpoint.connect_lazy(), Bearer(header)))
}
