//! Who is calling. Every call to Paddock's services passes here before its body is read. What a caller may then
//! do is for [`Caller`] to say.

mod caller;
mod oidc;
mod sessions;

use std::{sync::Arc, time::SystemTime};

use axum::{
    extract::{Request, State},
    http::HeaderMap,
    middleware::Next,
    response::Response,
};
use paddock_proto::{ApiKey, Grant, Lease, Reason, Role, node_service_server};
use paddock_shared::{
    Failure,
    connect::{FORK_HEADER, PROJECT_HEADER},
    digest,
};
use tonic::Status;

use self::caller::Credential;
pub use self::{
    caller::{Caller, Scope},
    oidc::{Oidc, OidcOptions},
    sessions::SESSION_TIME,
};
use crate::{Farm, directory::DEFAULT};

/// Services that take calls from anyone.
const OPEN_SERVICES: [&str; 4] = [
    "paddock.v1.ScanService",
    "grpc.health.v1.Health",
    "grpc.reflection.v1.ServerReflection",
    "grpc.reflection.v1alpha.ServerReflection",
];

/// The hashes of the keys that come from the coordinator's environment, and not from the directory.
pub struct FirstKeys {
    pub operator: Option<String>,
    pub node: Option<String>,
}

/// Keys are found by their hash, so the time that a look-up takes says nothing about any key.
pub fn hash_key(token: &str) -> String {
    digest([token.trim()])
}

pub async fn guard(State(farm): State<Arc<Farm>>, mut request: Request, next: Next) -> Response {
    let service = request.uri().path().split('/').nth(1).unwrap_or_default();
    if !OPEN_SERVICES.contains(&service) {
        let for_nodes = service == node_service_server::SERVICE_NAME;
        match farm.authenticate(request.headers(), for_nodes).await {
            Ok(caller) => drop(request.extensions_mut().insert(caller)),
            Err(failure) => return Status::from(failure).into_http(),
        }
    }
    next.run(request).await
}

fn unknown_key(for_nodes: bool) -> Failure {
    let wanted = if for_nodes { "a node's key, from PADDOCK_NODE_TOKEN," } else { "a key, from PADDOCK_API_KEY," };
    let message =
        format!("the key is missing, wrong, expired or revoked; send {wanted} as `authorization: Bearer KEY`");
    Failure::new(Reason::Unauthenticated, message)
}

impl Farm {
    pub async fn authenticate(&self, headers: &HeaderMap, for_nodes: bool) -> Result<Caller, Failure> {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let bearer =
            header("authorization").split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let caller = self.identify(bearer.ok_or_else(|| unknown_key(for_nodes))?.1, for_nodes).await?;
        let is_fork = caller.is_fork || headers.contains_key(FORK_HEADER);
        Ok(Caller { is_fork, wanted: header(PROJECT_HEADER).trim().to_owned(), ..caller })
    }

    /// Whose key or OIDC token this is.
    pub async fn identify(&self, token: &str, for_nodes: bool) -> Result<Caller, Failure> {
        let credential = match (&self.oidc, token.trim()) {
            (Some(oidc), token) if token.starts_with("eyJ") && token.contains('.') => {
                Credential::Subject(oidc.subject_of(token).await?)
            }
            _ => Credential::KeyHash(hash_key(token)),
        };
        self.find(&credential, for_nodes).await
    }

    /// For a subject that the OIDC issuer has vouched for.
    pub async fn member(&self, subject: String) -> Result<Caller, Failure> {
        self.find(&Credential::Subject(subject), false).await
    }

    async fn find(&self, credential: &Credential, for_nodes: bool) -> Result<Caller, Failure> {
        let mut found = self.look_up(credential)?;
        // Another coordinator may have issued the key, or added the member, a moment ago.
        if found.as_ref().is_none_or(|caller| caller.grants.is_empty()) {
            // Anyone can get this far, and the failure may name the store's host or path.
            self.directory.catch_up().await.map_err(|failure| {
                tracing::warn!(%failure, "a key was not looked up");
                Failure::new(failure.reason, "the store did not answer, so the key cannot be looked up; try again")
            })?;
            found = self.look_up(credential)?;
        }
        found.filter(|caller| caller.node().is_some() == for_nodes).ok_or_else(|| unknown_key(for_nodes))
    }

    /// For a stream, which may outlast the key or the role that opened it. An OIDC token counts as it did then.
    pub fn authenticate_again(&self, earlier: &Caller) -> Result<Caller, Failure> {
        let now = self.look_up(&earlier.credential)?.ok_or_else(|| unknown_key(earlier.node().is_some()))?;
        Ok(Caller { grants: now.grants, ..earlier.clone() })
    }

    fn look_up(&self, credential: &Credential) -> Result<Option<Caller>, Failure> {
        let grant = |role: Role, organisation: &str| Grant {
            role: role.into(),
            organisation: organisation.to_owned(),
            projects: Vec::new(),
        };
        let caller =
            |name: String, grants| Caller { name, grants, credential: credential.clone(), ..Caller::default() };
        let is =
            |first: &Option<String>| matches!(credential, Credential::KeyHash(hash) if Some(hash) == first.as_ref());
        if is(&self.first_keys.operator) {
            let grants = vec![grant(Role::Operator, ""), grant(Role::Admin, DEFAULT)];
            return Ok(Some(caller("the first key".to_owned(), grants)));
        }
        if is(&self.first_keys.node) {
            return Ok(Some(caller("the shared node token".to_owned(), vec![grant(Role::Node, "")])));
        }
        self.directory.check_fresh()?;
        let facts = self.directory.read();
        Ok(match credential {
            Credential::Subject(subject) => Some(caller(format!("member {subject}"), facts.grants_of(subject))),
            Credential::KeyHash(hash) => {
                let end = |key: &ApiKey| key.expire_time.and_then(|end| SystemTime::try_from(end).ok());
                let key = facts.key(hash).filter(|key| end(key).is_none_or(|end| end > SystemTime::now()));
                key.map(|key| Caller {
                    is_fork: key.fork,
                    ..caller(format!("key {} ({})", key.id, key.label), key.grant.iter().cloned().collect())
                })
            }
            Credential::None => None,
        })
    }

    /// Only the node that was given a lease learns its proof, and it serves with no other credential.
    pub fn proof_of(&self, lease: &Lease, node: &Caller) -> String {
        self.vault.fingerprint(&[b"lease", lease.run_id.as_bytes(), &lease.token.to_be_bytes(), node.name.as_bytes()])
    }

    pub fn check_lease(&self, lease: Option<Lease>, node: &Caller) -> Result<Lease, Failure> {
        let is_proved = |lease: &Lease| hash_key(&lease.proof) == hash_key(&self.proof_of(lease, node));
        lease.filter(is_proved).ok_or_else(|| Failure::new(Reason::LeaseLost, "this run is not leased to this node"))
    }
}
