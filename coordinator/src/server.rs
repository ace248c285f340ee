//! Serves the gRPC services, health, reflection and `/metrics` on one port.

use std::{sync::Arc, time::Duration};

use paddock_proto::{
    DESCRIPTORS, MAX_MESSAGE_BYTES, node_service_server::NodeServiceServer,
    operator_service_server::OperatorServiceServer, run_service_server::RunServiceServer,
};
use paddock_shared::connect::KEEPALIVE;
use tokio::net::TcpListener;
use tonic::{
    service::{InterceptorLayer, LayerExt, Routes},
    transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming},
};
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{Farm, Keys, api::Api, auth::RequireKey, metrics};

const HEALTH_PERIOD: Duration = Duration::from_secs(1);

/// Everything that can be wrong with the settings is found before the returned future runs.
pub fn serve(
    farm: Arc<Farm>,
    listener: TcpListener,
    keys: &Keys,
    tls: Option<Identity>,
) -> anyhow::Result<impl Future<Output = anyhow::Result<()>> + use<>> {
    let api = Api(farm.clone());
    let callers = InterceptorLayer::new(RequireKey::new(&keys.api, "PADDOCK_API_KEY"));
    let nodes = InterceptorLayer::new(RequireKey::new(&keys.node, "PADDOCK_NODE_TOKEN"));
    let (reporter, health) = tonic_health::server::health_reporter();
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let router = Routes::new(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .add_service(callers.named_layer(RunServiceServer::new(api.clone())))
        .add_service(callers.named_layer(OperatorServiceServer::new(api.clone())))
        .add_service(nodes.named_layer(NodeServiceServer::new(api).max_decoding_message_size(MAX_MESSAGE_BYTES)))
        .into_axum_router()
        .route("/metrics", axum::routing::get(metrics::serve).with_state(farm.clone()));
    let mut server = Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE * 2));
    if let Some(identity) = tls {
        server = server.tls_config(ServerTlsConfig::new().identity(identity))?;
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
