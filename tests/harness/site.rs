//! A site on loopback that answers as a test says, and records every request that reaches it.

use std::{
    io,
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use bytes::Bytes;
use futures::{SinkExt, StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    HeaderMap, Request, Response,
    body::{Frame, Incoming},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use paddock_shared::task::{self, Task};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{handshake::derive_accept_key, protocol::Role},
};
use tokio_util::sync::CancellationToken;

use super::{RUNTIME, wait_until};

/// Names that every test's farm resolves to 127.0.0.1.
pub const HOSTS: [&str; 3] = ["a.test", "b.test", "c.test"];

/// A self-signed certificate for [`HOSTS`], and its key.
pub static CERTIFICATE: LazyLock<rcgen::CertifiedKey<rcgen::KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed(HOSTS.map(String::from)).unwrap());

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Protocol {
    Plain,
    Tls,
    Http2,
}

/// A request as the site got it. A WebSocket message has the method `WS`.
#[derive(Debug, Clone)]
pub struct Seen {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: String,
    /// How many requests with this method and path came before it.
    pub earlier: usize,
}

impl Seen {
    /// As in `POST /pay`.
    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// From a form's body or the query.
    pub fn field(&self, name: &str) -> String {
        let mut fields =
            url::form_urlencoded::parse(self.body.as_bytes()).chain(url::form_urlencoded::parse(self.query.as_bytes()));
        fields.find(|(key, _)| key == name).map(|(_, value)| value.into_owned()).unwrap_or_default()
    }
}

#[derive(Default, Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Bytes,
    delay: Duration,
    held_until: Option<CancellationToken>,
    is_endless: bool,
}

pub fn html(body: impl Into<String>) -> Reply {
    text(200, format!("<!doctype html>{}", body.into())).header("content-type", "text/html; charset=utf-8")
}

pub fn text(status: u16, body: impl Into<String>) -> Reply {
    Reply { status, ..bytes(body.into()) }
}

pub fn bytes(body: impl Into<Bytes>) -> Reply {
    Reply { status: 200, body: body.into(), ..Reply::default() }
}

pub fn redirect(to: &str) -> Reply {
    text(303, "").header("location", to)
}

/// Closes the connection with no reply.
pub fn dropped() -> Reply {
    Reply::default()
}

pub fn never() -> Reply {
    text(200, "").held_until(&CancellationToken::new())
}

impl Reply {
    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn after(self, milliseconds: u64) -> Self {
        Self { delay: Duration::from_millis(milliseconds), ..self }
    }

    pub fn held_until(self, released: &CancellationToken) -> Self {
        Self { held_until: Some(released.clone()), ..self }
    }

    /// The body is sent, and never ends.
    pub fn endless(self) -> Self {
        Self { is_endless: true, ..self }
    }
}

struct Shared {
    answer: Box<dyn Fn(&Seen) -> Reply + Send + Sync>,
    seen: Mutex<Vec<Seen>>,
}

impl Shared {
    fn note(&self, mut request: Seen) -> Seen {
        let mut seen = self.seen.lock().unwrap();
        request.earlier =
            seen.iter().filter(|other| other.method == request.method && other.path == request.path).count();
        seen.push(request.clone());
        request
    }
}

pub struct Site {
    pub port: u16,
    /// At `a.test`, without a final slash.
    pub url: String,
    shared: Arc<Shared>,
    _serving: Task,
}

impl Site {
    pub fn new(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        Self::start("127.0.0.1", Protocol::Plain, answer)
    }

    /// Shows `page` for every GET, and says "ok" to all else.
    pub fn page(page: impl Into<String>) -> Self {
        let page = page.into();
        Self::new(move |seen| if seen.method == "GET" { html(&page) } else { html("ok") })
    }

    pub fn start(address: &str, protocol: Protocol, answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind((address, 0))).unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = Arc::new(Shared { answer: Box::new(answer), seen: Mutex::default() });
        let (served, _runtime) = (shared.clone(), RUNTIME.enter());
        let serving = task::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((tcp, _)) = listener.accept().await {
                tcp.set_nodelay(true).unwrap();
                while connections.try_join_next().is_some() {}
                let shared = served.clone();
                connections.spawn(async move {
                    match protocol {
                        Protocol::Plain => serve(tcp, shared).await,
                        _ => {
                            if let Ok(tls) = acceptor(protocol).accept(tcp).await {
                                serve(tls, shared).await;
                            }
                        }
                    }
                });
            }
        });
        let url = format!("{}://a.test:{port}", if protocol == Protocol::Plain { "http" } else { "https" });
        Self { port, url, shared, _serving: serving }
    }

    pub fn at(&self, host: &str) -> String {
        self.url.replace("a.test", host)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.shared.seen.lock().unwrap().clone()
    }

    /// `line` is as in `POST /pay`.
    pub fn all(&self, line: &str) -> Vec<Seen> {
        self.shared.seen.lock().unwrap().iter().filter(|seen| seen.line() == line).cloned().collect()
    }

    pub fn count(&self, line: &str) -> usize {
        self.all(line).len()
    }

    pub fn bodies(&self, line: &str) -> Vec<String> {
        self.all(line).into_iter().map(|seen| seen.body).collect()
    }

    pub fn wait_for(&self, line: &str) {
        wait_until(&format!("the site gets {line}"), || self.count(line) > 0);
    }
}

fn acceptor(protocol: Protocol) -> TlsAcceptor {
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(CERTIFICATE.signing_key.serialize_der());
    let mut config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![CERTIFICATE.cert.der().clone()], key.into())
        .unwrap();
    config.alpn_protocols =
        (protocol == Protocol::Http2).then(|| b"h2".to_vec()).into_iter().chain([b"http/1.1".to_vec()]).collect();
    Arc::new(config).into()
}

async fn serve(io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, shared: Arc<Shared>) {
    let cut = CancellationToken::new();
    let service = service_fn(|request| {
        let (shared, cut) = (shared.clone(), cut.clone());
        async move {
            let reply = reply_to(request, shared).await?;
            if reply.status == 0 {
                cut.cancel();
                std::future::pending::<()>().await;
            }
            let mut response = Response::builder().status(reply.status);
            for (name, value) in reply.headers {
                response = response.header(name, value);
            }
            if !reply.is_endless && reply.status != 101 {
                response = response.header("content-length", reply.body.len());
            }
            let rest = stream::pending().take(reply.is_endless.into());
            let frames = stream::iter([Ok::<_, io::Error>(Frame::data(reply.body))]).chain(rest);
            Ok::<_, hyper::Error>(response.body(StreamBody::new(frames)).unwrap())
        }
    });
    let server = auto::Builder::new(TokioExecutor::new());
    cut.run_until_cancelled(server.serve_connection_with_upgrades(TokioIo::new(io), service)).await;
}

async fn reply_to(mut request: Request<Incoming>, shared: Arc<Shared>) -> Result<Reply, hyper::Error> {
    let upgrade = hyper::upgrade::on(&mut request);
    let (head, body) = request.into_parts();
    let seen = shared.note(Seen {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: head.uri.query().unwrap_or_default().to_owned(),
        headers: head.headers,
        body: String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned(),
        earlier: 0,
    });
    if let Some(key) = seen.headers.get("sec-websocket-key") {
        let accept = derive_accept_key(key.as_bytes());
        let answering = task::spawn(async move {
            let mut socket =
                WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await.ok()?), Role::Server, None).await;
            while let Some(message) = socket.next().await?.ok().filter(|message| message.is_text()) {
                let message = shared.note(Seen { method: "WS".into(), body: message.to_string(), ..seen.clone() });
                socket.send(String::from_utf8_lossy(&(shared.answer)(&message).body).as_ref().into()).await.ok()?;
            }
            Some(())
        });
        answering.detach();
        return Ok(text(101, "")
            .header("connection", "upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-accept", &accept));
    }
    let reply = (shared.answer)(&seen);
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    if let Some(released) = &reply.held_until {
        released.cancelled().await;
    }
    Ok(reply)
}
