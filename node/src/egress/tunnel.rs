//! Connections through a company's proxy. It is asked for an address that the guard has checked, and not for the
//! name, which might have another answer by the time the proxy looked it up.

use std::{io, net::SocketAddr, sync::Arc};

use http::{Request, StatusCode, header};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use paddock_shared::{proxy::UpstreamProxy, sites::host_of};
use rustls::pki_types::ServerName;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use url::Url;

use super::{
    dial::{CONNECT_TIME, Io, Network, connect},
    upstream::empty,
};

/// Of a name's addresses, this many are asked for in turn.
const MAX_TRIES: usize = 3;

#[derive(Clone)]
pub struct Tunneller {
    proxy: Arc<UpstreamProxy>,
    tls: TlsConnector,
}

impl Tunneller {
    pub fn new(network: &Network) -> Option<Self> {
        network.proxy.clone().map(|proxy| Self { proxy, tls: Arc::new(network.tls.clone()).into() })
    }

    pub fn serves(&self, host: &str, checked: &[SocketAddr]) -> bool {
        self.proxy.serves(host, &checked.iter().map(SocketAddr::ip).collect::<Vec<_>>())
    }

    /// Whether a name that has no address here is left to the proxy.
    pub fn resolves(&self, host: &str) -> bool {
        self.proxy.resolves && self.serves(host, &[])
    }

    pub async fn open(&self, url: &Url, checked: &[SocketAddr]) -> io::Result<Box<dyn Io>> {
        let mut checked = checked.to_vec();
        checked.sort_by_key(SocketAddr::is_ipv6);
        let targets: Vec<String> = match self.proxy.resolves {
            true => vec![format!("{}:{}", host_of(url), url.port_or_known_default().unwrap_or_default())],
            false => checked.iter().take(MAX_TRIES).map(ToString::to_string).collect(),
        };
        let mut cause = io::Error::other("the name has no address");
        for target in targets {
            match timeout(CONNECT_TIME, self.open_to(target)).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(tunnel) => return Ok(tunnel),
                Err(error) => cause = error,
            }
        }
        Err(io::Error::other(format!("the upstream proxy failed: {cause}")))
    }

    async fn open_to(&self, target: String) -> io::Result<Box<dyn Io>> {
        let UpstreamProxy { url, authorization, resolves, .. } = &*self.proxy;
        let host = host_of(url).trim_matches(['[', ']']).to_owned();
        let found = tokio::net::lookup_host((host.as_str(), url.port_or_known_default().unwrap_or_default())).await?;
        let mut io: Box<dyn Io> = Box::new(connect(&found.collect::<Vec<_>>()).await?);
        if url.scheme() == "https" {
            io = Box::new(self.tls.connect(ServerName::try_from(host.clone()).map_err(io::Error::other)?, io).await?);
        }
        let mut request =
            Request::connect(&target).header(header::HOST, &target).body(empty()).map_err(io::Error::other)?;
        request.headers_mut().extend(authorization.clone().map(|value| (header::PROXY_AUTHORIZATION, value)));
        let handshake = http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(io)).await;
        let (mut sender, connection) = handshake.map_err(io::Error::other)?;
        let asking = async move {
            let response = sender.send_request(request).await.map_err(io::Error::other)?;
            let fix = match response.status() {
                status if status.is_success() => return hyper::upgrade::on(response).await.map_err(io::Error::other),
                StatusCode::PROXY_AUTHENTICATION_REQUIRED => "; the operator gives its login in PADDOCK_UPSTREAM_PROXY",
                StatusCode::FORBIDDEN if !resolves => {
                    "; if it takes only names, the operator can add --upstream-proxy-resolves"
                }
                _ => "",
            };
            Err(io::Error::other(format!("it answered {}{fix}", response.status())))
        };
        let (tunnel, ()) =
            tokio::try_join!(asking, async { connection.with_upgrades().await.map_err(io::Error::other) })?;
        Ok(Box::new(TokioIo::new(tunnel)))
    }
}
