//! Serves the gRPC services, the HTTP API, the console, health, reflection, probes and `/metrics` on one port.

use std::{io, sync::Arc, time::Duration};

use axum::{extract::Request, http::header, response::Response};
use futures::{FutureExt, Stream, StreamExt, stream};
use paddock_proto::{
    DESCRIPTORS, MAX_MESSAGE_BYTES, Reason, admin_service_server::AdminServiceServer,
    fleet_service_server::FleetServiceServer, node_service_server::NodeServiceServer,
    operator_service_server::OperatorServiceServer, page_service_server::PageServiceServer,
    run_service_server::RunServiceServer, scan_service_server::ScanServiceServer,
    secret_service_server::SecretServiceServer,
};
use paddock_shared::{Failure, connect::KEEPALIVE};
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tonic::{
    Status,
    service::Routes,
    transport::{Server, server::TcpIncoming},
};

use crate::{Farm, api::Api, auth, console, http, metrics::METRICS};

/// Anyone may send one, and it holds only an address.
const MAX_SCAN_REQUEST_BYTES: usize = 16 << 10;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// Everything that can be wrong with the settings is found before the returned future runs.
pub fn serve(
    farm: Arc<Farm>,
    listener: TcpListener,
    tls: Option<ServerConfig>,
    with_metrics: bool,
) -> anyhow::Result<impl Future<Output = anyhow::Result<()>> + use<>> {
    let api = Api(farm.clone());
    let (reporter, health) = tonic_health::server::health_reporter();
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let router = Routes::new(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .add_service(RunServiceServer::new(api.clone()))
        .add_service(PageServiceServer::new(api.clone()))
        .add_service(ScanServiceServer::new(api.clone()).max_decoding_message_size(MAX_SCAN_REQUEST_BYTES))
        .add_service(SecretServiceServer::new(api.clone()))
        .add_service(AdminServiceServer::new(api.clone()))
        .add_service(OperatorServiceServer::new(api.clone()))
        .add_service(FleetServiceServer::new(api.clone()))
        .add_service(NodeServiceServer::new(api).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .into_axum_router()
        .route_layer(axum::middleware::from_fn_with_state(farm.clone(), auth::guard))
        .route_layer(axum::middleware::map_response(count_refusal))
        .merge(farm.status_routes(with_metrics))
        .merge(http::routes(&farm))
        .merge(console::routes(&farm))
        .fallback(no_route);
    let server = Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE * 2))
        .add_routes(router.into());
    // The port is closed as soon as the coordinator stops, so that nobody waits on it while the last calls end.
    let start = (TcpIncoming::from(listener).with_nodelay(Some(true)), farm.stopping.clone());
    let incoming = stream::unfold(start, async |(mut incoming, stopping)| {
        Some((stopping.run_until_cancelled(incoming.next()).await??, (incoming, stopping)))
    });
    let serving = match tls {
        Some(tls) => server.serve_with_incoming_shutdown(secured(incoming, tls), std::future::pending()).boxed(),
        None => server.serve_with_incoming_shutdown(incoming, std::future::pending()).boxed(),
    };
    Ok(async move {
        tokio::select! {
            served = serving => Ok(served?),
            () = farm.report_health(reporter) => Ok(()),
        }
    })
}

/// tonic's own TLS turns away the many HTTP clients that offer only HTTP/1.1.
fn secured(
    incoming: impl Stream<Item = io::Result<TcpStream>>,
    mut tls: ServerConfig,
) -> impl Stream<Item = io::Result<TlsStream<TcpStream>>> {
    tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let acceptor = TlsAcceptor::from(Arc::new(tls));
    let shake = move |tcp: io::Result<TcpStream>| {
        let handshake = tcp.map(|tcp| tokio::time::timeout(HANDSHAKE_TIME, acceptor.accept(tcp)));
        async move { handshake?.await? }
    };
    incoming.map(shake).buffer_unordered(usize::MAX).filter(|secured| std::future::ready(secured.is_ok()))
}

async fn no_route(request: Request) -> Response {
    let is_grpc = |kind: &header::HeaderValue| kind.as_bytes().starts_with(b"application/grpc");
    let missing = |message| Failure::new(Reason::NotFound, message);
    match request.uri().path() {
        _ if request.headers().get(header::CONTENT_TYPE).is_some_and(is_grpc) => Status::unimplemented("").into_http(),
        path if path.starts_with(http::PREFIX) => http::refusal(missing("there is no such path; see /v1/openapi.json")),
        _ => console::no_page(&missing("there is no such page")),
    }
}

/// A call that is refused before its first reply has its status in the headers.
async fn count_refusal(response: Response) -> Response {
    if let Some(status) = Status::from_header_map(response.headers()).filter(|status| !status.details().is_empty()) {
        METRICS.refused(Failure::from(status).reason);
    }
    response
}
