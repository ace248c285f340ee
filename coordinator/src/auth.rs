//! Every call to Paddock's services carries a key: the callers' or the nodes'.

use paddock_proto::Reason;
use paddock_shared::{Failure, digest};
use tonic::{Request, Status, service::Interceptor};

/// Compares digests, so the time taken says nothing about the key.
#[derive(Clone)]
pub struct RequireKey {
    expected: String,
    variable: &'static str,
}

impl RequireKey {
    /// `variable` is where the other side is meant to keep the key.
    pub fn new(key: &str, variable: &'static str) -> Self {
        Self { expected: digest([key.trim()]), variable }
    }
}

impl Interceptor for RequireKey {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        let header = request.metadata().get("authorization").and_then(|value| value.to_str().ok());
        match header.and_then(|value| value.split_once(' ')) {
            Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") && digest([key.trim()]) == self.expected => {
                Ok(request)
            }
            _ => {
                let message = format!(
                    "the key is missing or wrong; send the farm's {} as `authorization: Bearer KEY`",
                    self.variable
                );
                Err(Failure::new(Reason::Unauthenticated, message).into())
            }
        }
    }
}
