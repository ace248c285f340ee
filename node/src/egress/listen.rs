//! The proxy's side toward the browser: plain requests, and tunnels whose TLS it ends.

use std::{convert::Infallible, sync::Arc};

use http::{Method, Request, Response, StatusCode, Uri, uri::Authority};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::{rt::TokioIo, server::conn::auto};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader},
    net::TcpListener,
    sync::Semaphore,
};

use super::{
    Egress, Terminator,
    peer::is_the_browsers_user,
    upstream::{Body, empty},
};

/// Chromium opens at most 32 to a proxy, and 256 more for WebSockets.
const MAX_CONNECTIONS: usize = 512;
const TLS_HANDSHAKE: u8 = 0x16;

pub async fn accept(egress: Arc<Egress>, listener: TcpListener, terminator: Terminator) {
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = connections.clone().acquire_owned().await {
        let tcp = match listener.accept().await {
            Ok((tcp, peer)) if is_the_browsers_user(peer, egress.address) => tcp,
            Ok(_) => continue,
            Err(error) => {
                tracing::warn!(%error, "the proxy cannot accept a connection");
                paddock_shared::task::Backoff::default().pause().await;
                continue;
            }
        };
        let _ = tcp.set_nodelay(true);
        let (served, terminator) = (egress.clone(), terminator.clone());
        egress.tasks.spawn(async move {
            let service = service_fn(|request| {
                let (egress, terminator) = (served.clone(), terminator.clone());
                async move { Ok::<_, Infallible>(serve(egress, terminator, request).await) }
            });
            let _ = http1::Builder::new()
                .auto_date_header(false)
                .serve_connection(TokioIo::new(tcp), service)
                .with_upgrades()
                .await;
            drop(permit);
        });
    }
}

async fn serve(egress: Arc<Egress>, terminator: Terminator, mut request: Request<Incoming>) -> Response<Body> {
    let Some(authority) = request.uri().authority().cloned() else {
        // Only a client that takes this port for a site asks without one.
        return status_only(StatusCode::FORBIDDEN);
    };
    if request.method() != Method::CONNECT {
        return egress.forward(request).await;
    }
    // Nothing is dialled for a tunnel: each request in it is judged and sent on its own.
    egress.tasks.clone().spawn(async move {
        let Ok(upgraded) = hyper::upgrade::on(&mut request).await else { return };
        let mut tunnel = BufReader::new(TokioIo::new(upgraded));
        if !tunnel.fill_buf().await.is_ok_and(|first| first.first() == Some(&TLS_HANDSHAKE)) {
            serve_tunnel(egress, "http", authority, tunnel).await;
        } else if let Ok(tls) = terminator.acceptor.accept(tunnel).await {
            serve_tunnel(egress, "https", authority, tls).await;
        }
    });
    status_only(StatusCode::OK)
}

async fn serve_tunnel(
    egress: Arc<Egress>,
    scheme: &'static str,
    authority: Authority,
    io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) {
    let default_port = if scheme == "https" { ":443" } else { ":80" };
    let authority = authority.as_str().strip_suffix(default_port).unwrap_or(authority.as_str()).to_owned();
    let mut server = auto::Builder::new(egress.tasks.clone());
    server
        .http1()
        .auto_date_header(false)
        .http2()
        .auto_date_header(false)
        .max_header_list_size(256 << 10)
        .max_pending_accept_reset_streams(1000);
    let service = service_fn(move |mut request: Request<Incoming>| {
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let uri = Uri::builder().scheme(scheme).authority(authority.as_str()).path_and_query(path).build();
        let egress = egress.clone();
        async move {
            *request.uri_mut() = uri?;
            Ok::<_, http::Error>(egress.forward(request).await)
        }
    });
    let _ = server.serve_connection_with_upgrades(TokioIo::new(io), service).await;
}

pub fn status_only(status: StatusCode) -> Response<Body> {
    let mut response = Response::new(empty());
    *response.status_mut() = status;
    response
}
