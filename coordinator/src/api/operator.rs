//! The operators' API.

use paddock_proto::{operator_service_server::OperatorService, *};
use tonic::{Request, Response};

use super::{Api, Reply};

#[tonic::async_trait]
impl OperatorService for Api {
    async fn list_unknown_effects(
        &self,
        request: Request<ListUnknownEffectsRequest>,
    ) -> Reply<ListUnknownEffectsResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(self.0.list_unknown_effects(&caller, &request).await?))
    }

    async fn resolve_effect(&self, request: Request<ResolveEffectRequest>) -> Reply<ResolveEffectResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(ResolveEffectResponse { effect: Some(self.0.resolve_effect(&caller, &request).await?) }))
    }

    async fn rotate_vault(&self, request: Request<RotateVaultRequest>) -> Reply<RotateVaultResponse> {
        Ok(Response::new(self.0.rotate_vault(&self.open(request)?.0).await?))
    }
}
