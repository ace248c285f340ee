//! Serves the gRPC services, health, reflection, probes and `/metrics` on one port.

use std::sync::Arc;

use anyhow::Context;
use futures::{StreamExt, stream};
use paddock_proto::{
    DESCRIPTORS, MAX_MESSAGE_BYTES, admin_service_server::AdminServiceServer, fleet_service_server::FleetServiceServer,
    node_service_server::NodeServiceServer, operator_service_server::OperatorServiceServer,
    page_service_server::PageServiceServer, run_service_server::RunServiceServer,
    scan_service_server::ScanServiceServer, secret_service_server::SecretServiceServer,
};
use paddock_shared::{Failure, connect::KEEPALIVE};
use tokio::net::TcpListener;
use tonic::{
    Status,
    service::Routes,
    transport::{Server, ServerTlsConfig, server::TcpIncoming},
};

use crate::{Farm, api::Api, auth, metrics::METRICS};

/// Anyone may send one, and it holds only an address.
const MAX_SCAN_REQUEST_BYTES: usize = 16 << 10;

/// Everything that can be wrong with the settings is found before the returned future runs.
pub fn serve(
    farm: Arc<Farm>,
    listener: TcpListener,
    tls: Option<ServerTlsConfig>,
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
        .merge(farm.status_routes(with_metrics));
    let mut server = Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE * 2));
    if let Some(tls) = tls {
        server = server.tls_config(tls).context("--tls-cert, --tls-key or --tls-client-ca cannot be used")?;
    }
    // The port is closed as soon as the coordinator stops, so that nobody waits on it while the last calls end.
    let start = (TcpIncoming::from(listener).with_nodelay(Some(true)), farm.stopping.clone());
    let incoming = stream::unfold(start, async |(mut incoming, stopping)| {
        Some((stopping.run_until_cancelled(incoming.next()).await??, (incoming, stopping)))
    });
    let serving = server.add_routes(router.into()).serve_with_incoming_shutdown(incoming, std::future::pending());
    Ok(async move {
        tokio::select! {
            served = serving => Ok(served?),
            () = farm.report_health(reporter) => Ok(()),
        }
    })
}

/// A call that is refused before its first reply has its status in the headers.
async fn count_refusal(response: axum::response::Response) -> axum::response::Response {
    if let Some(status) = Status::from_header_map(response.headers()).filter(|status| !status.details().is_empty()) {
        METRICS.refused(Failure::from(status).reason);
    }
    response
}
