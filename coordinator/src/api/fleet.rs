//! Nodes, pauses and quotas.

use paddock_proto::{fleet_service_server::FleetService, *};
use tonic::{Request, Response};

use super::{Api, Reply};

#[tonic::async_trait]
impl FleetService for Api {
    async fn get_fleet(&self, request: Request<GetFleetRequest>) -> Reply<GetFleetResponse> {
        Ok(Response::new(self.0.get_fleet(&self.open(request)?.0).await?))
    }

    async fn cordon_node(&self, request: Request<CordonNodeRequest>) -> Reply<CordonNodeResponse> {
        let (caller, request) = self.open(request)?;
        self.0.cordon_node(&caller, request).await?;
        Ok(Response::new(CordonNodeResponse {}))
    }

    async fn drain_node(&self, request: Request<DrainNodeRequest>) -> Reply<DrainNodeResponse> {
        let (caller, request) = self.open(request)?;
        self.0.drain_node(&caller, request).await?;
        Ok(Response::new(DrainNodeResponse {}))
    }

    async fn set_pause(&self, request: Request<SetPauseRequest>) -> Reply<SetPauseResponse> {
        let (caller, request) = self.open(request)?;
        self.0.set_pause(&caller, request).await?;
        Ok(Response::new(SetPauseResponse {}))
    }

    async fn cap_site(&self, request: Request<CapSiteRequest>) -> Reply<CapSiteResponse> {
        let (caller, request) = self.open(request)?;
        self.0.cap_site(&caller, request).await?;
        Ok(Response::new(CapSiteResponse {}))
    }

    async fn set_quota(&self, request: Request<SetQuotaRequest>) -> Reply<SetQuotaResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(SetQuotaResponse { organisation: Some(self.0.set_quota(&caller, request).await?) }))
    }
}
