//! Connections to sites. Each goes to an address that the guard has just checked, verifies the site's certificate,
//! and sends no byte once the run's lease has ended.

use std::{
    collections::HashMap,
    io,
    net::SocketAddr,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll},
    time::Duration,
};

use futures::future::BoxFuture;
use http::Uri;
use hyper_util::{
    client::legacy::connect::{Connected, Connection},
    rt::TokioIo,
};
use paddock_proto::Reason;
use paddock_shared::{
    Failure,
    guard::{Guard, Route},
    lock,
    proxy::UpstreamProxy,
    sites::host_of,
    trust::TrustOptions,
};
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use tokio_rustls::TlsConnector;
use url::Url;

use super::tunnel::Tunneller;
use crate::lease::LeaseClock;

/// For each address of a name, and again for the TLS handshake.
pub const CONNECT_TIME: Duration = Duration::from_secs(10);
/// Connections for reads to one host. A browser opens six.
const MAX_READ_CONNECTIONS: usize = 8;

/// What every run of a node shares.
#[derive(Clone)]
pub struct Network {
    pub guard: Guard,
    pub tls: ClientConfig,
    pub proxy: Option<Arc<UpstreamProxy>>,
}

impl Network {
    pub fn new(guard: Guard, trust: &TrustOptions) -> anyhow::Result<Self> {
        Ok(Self { guard, tls: trust.client_config()?, proxy: trust.proxy.parse()?.map(Arc::new) })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("a public address opens as https")]
    UpgradeToHttps,
    #[error("{0}")]
    Failed(Failure),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Reads,
    Writes,
    WebSockets,
}

type Permits = Mutex<HashMap<String, Arc<Semaphore>>>;

#[derive(Clone)]
pub struct Dialler {
    guard: Guard,
    tls: TlsConnector,
    tunneller: Option<Tunneller>,
    lease: LeaseClock,
    /// Only for reads, so that they can never keep a write waiting.
    permits: Option<Arc<Permits>>,
}

impl Dialler {
    pub fn new(network: &Network, purpose: Purpose, lease: LeaseClock) -> Self {
        let mut tls = network.tls.clone();
        // A session ticket would link one run to another.
        tls.resumption = rustls::client::Resumption::disabled();
        tls.alpn_protocols = (purpose != Purpose::WebSockets)
            .then(|| b"h2".to_vec())
            .into_iter()
            .chain([b"http/1.1".to_vec()])
            .collect();
        Self {
            guard: network.guard.clone(),
            tls: Arc::new(tls).into(),
            tunneller: Tunneller::new(network),
            lease,
            permits: (purpose == Purpose::Reads).then(Arc::default),
        }
    }

    async fn dial(self, uri: Uri) -> Result<TokioIo<SiteConnection>, DialError> {
        let failed = |cause: String| DialError::Failed(Failure::new(Reason::NavigationFailed, cause));
        let url = Url::parse(&uri.to_string()).map_err(|error| failed(error.to_string()))?;
        let host = host_of(&url);
        let permits = self.permits.as_ref().map(|permits| {
            lock(permits)
                .entry(url.authority().to_owned())
                .or_insert_with(|| Semaphore::new(MAX_READ_CONNECTIONS).into())
                .clone()
        });
        let permit = match permits {
            Some(permits) => permits.acquire_owned().await.ok(),
            None => None,
        };
        let route = match self.guard.route(&url).await {
            Err(failure)
                if failure.reason == Reason::NavigationFailed
                    && self.tunneller.as_ref().is_some_and(|tunneller| tunneller.resolves(host)) =>
            {
                self.guard.route_unresolved(&url)
            }
            route => route,
        };
        let Route::Direct(addresses) = route.map_err(DialError::Failed)? else {
            return Err(DialError::UpgradeToHttps);
        };
        let tcp = match self.tunneller.as_ref().filter(|tunneller| tunneller.serves(host, &addresses)) {
            Some(tunneller) => tunneller.open(&url, &addresses).await,
            None => connect(&addresses).await.map(|tcp| Box::new(tcp) as _),
        };
        let tcp = tcp.map_err(|error| failed(format!("{} cannot be reached: {error}", url.authority())))?;
        let (io, is_h2): (Box<dyn Io>, bool) = if url.scheme() == "https" {
            let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())
                .map_err(|error| failed(error.to_string()))?;
            let handshake =
                timeout(CONNECT_TIME, self.tls.connect(name, tcp)).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
            let tls = handshake.map_err(|error| {
                let fix = if error.to_string().contains("UnknownIssuer") {
                    "; the operator can trust a private authority with --ca-file"
                } else {
                    ""
                };
                failed(format!("TLS with {host} failed: {error}{fix}"))
            })?;
            let is_h2 = tls.get_ref().1.alpn_protocol() == Some(b"h2");
            (Box::new(tls), is_h2)
        } else {
            (tcp, false)
        };
        Ok(TokioIo::new(SiteConnection { io, is_h2, lease: self.lease, _permit: permit }))
    }
}

/// Each address gets a head start on the next, so one that is silent costs little.
pub async fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    const HEAD_START: Duration = Duration::from_millis(250);
    let tries: Vec<_> = (0..)
        .zip(addresses)
        .map(|(place, address)| {
            Box::pin(async move {
                if place > 0 {
                    tokio::time::sleep(HEAD_START * place).await;
                }
                timeout(CONNECT_TIME, TcpStream::connect(address)).await?
            })
        })
        .collect();
    if tries.is_empty() {
        return Err(io::Error::other("the name has no address"));
    }
    let (tcp, _) = futures::future::select_ok(tries).await?;
    tcp.set_nodelay(true)?;
    Ok(tcp)
}

impl tower_service::Service<Uri> for Dialler {
    type Response = TokioIo<SiteConnection>;
    type Error = DialError;
    type Future = BoxFuture<'static, Result<Self::Response, DialError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), DialError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        Box::pin(self.clone().dial(uri))
    }
}

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub struct SiteConnection {
    io: Box<dyn Io>,
    is_h2: bool,
    lease: LeaseClock,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Connection for SiteConnection {
    fn connected(&self) -> Connected {
        if self.is_h2 { Connected::new().negotiated_h2() } else { Connected::new() }
    }
}

impl AsyncRead for SiteConnection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }
}

impl AsyncWrite for SiteConnection {
    /// The clock is read here, at the last moment, because a node that was frozen wakes in the middle of anything.
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if !self.lease.is_valid() {
            return Poll::Ready(Err(io::Error::other("the run's lease has ended")));
        }
        Pin::new(&mut self.io).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
