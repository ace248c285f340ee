//! Serves the gRPC services, health, reflection and `/metrics` on one port.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use paddock_proto::{
    DESCRIPTORS, MAX_MESSAGE_BYTES, admin_service_server::AdminServiceServer, node_service_server::NodeServiceServer,
    operator_service_server::OperatorServiceServer, page_service_server::PageServiceServer,
    run_service_server::RunServiceServer, scan_service_server::ScanServiceServer,
    secret_service_server::SecretServiceServer,
};
use paddock_shared::connect::KEEPALIVE;
use tokio::net::TcpListener;
use tonic::{
    service::Routes,
    transport::{Server, ServerTlsConfig, server::TcpIncoming},
};
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{Farm, api::Api, auth, metrics};

/// Anyone may send one, and it holds only an address.
const MAX_SCAN_REQUEST_BYTES: usize = 16 << 10;
const HEALTH_PERIOD: Duration = Duration::from_secs(1);

/// Everything that can be wrong with the settings is found before the returned future runs.
pub fn serve(
    farm: Arc<Farm>,
    listener: TcpListener,
    tls: Option<ServerTlsConfig>,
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
        .add_service(NodeServiceServer::new(api).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .into_axum_router()
        .route_layer(axum::middleware::from_fn_with_state(farm.clone(), auth::guard))
        .route("/metrics", axum::routing::get(metrics::serve).with_state(farm.clone()));
    let mut server = Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE * 2));
    if let Some(tls) = tls {
        server = server.tls_config(tls).context("--tls-cert, --tls-key or --tls-client-ca cannot be used")?;
    }
    let serving =
        server.add_routes(router.into()).serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)));
    Ok(async move {
        tokio::select! {
            served = serving => Ok(served?),
            () = report_health(&farm, reporter) => Ok(()),
        }
    })
}

async fn report_health(farm: &Farm, reporter: HealthReporter) {
    loop {
        let answers = farm.state.query::<()>(&redis::cmd("PING")).await.is_ok();
        for service in ["", paddock_proto::run_service_server::SERVICE_NAME] {
            reporter
                .set_service_status(service, if answers { ServingStatus::Serving } else { ServingStatus::NotServing })
                .await;
        }
        tokio::time::sleep(HEALTH_PERIOD).await;
    }
}
