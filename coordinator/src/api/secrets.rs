//! A project's saved secrets, logins and sessions.

use paddock_proto::{secret_service_server::SecretService, *};
use tonic::{Request, Response};

use super::{Api, Reply};

#[tonic::async_trait]
impl SecretService for Api {
    async fn save_secret(&self, request: Request<SaveSecretRequest>) -> Reply<SaveSecretResponse> {
        let (caller, request) = self.open(request)?;
        Ok(Response::new(SaveSecretResponse { saved: Some(self.0.save_secret(&caller, request).await?) }))
    }

    async fn list_secrets(&self, request: Request<ListSecretsRequest>) -> Reply<ListSecretsResponse> {
        Ok(Response::new(ListSecretsResponse { saved: self.0.list_secrets(&self.open(request)?.0).await? }))
    }

    async fn delete_secret(&self, request: Request<DeleteSecretRequest>) -> Reply<DeleteSecretResponse> {
        let (caller, request) = self.open(request)?;
        self.0.delete_secret(&caller, request.kind(), &request.name).await?;
        Ok(Response::new(DeleteSecretResponse {}))
    }
}
