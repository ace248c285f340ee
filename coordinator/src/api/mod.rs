//! The gRPC services. They parse requests and shape replies; the rules are elsewhere.

mod admin;
mod fleet;
mod nodes;
mod operator;
mod pages;
pub mod paging;
mod runs;
mod secrets;

use std::sync::Arc;

use paddock_shared::{Failure, span_under};
use tonic::{Request, Response, Status};

use crate::{Farm, auth::Caller};

type Reply<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub struct Api(pub Arc<Farm>);

impl Api {
    /// A request's message, and who sent it. [`crate::auth::guard`] knew them by the headers, and the body may have
    /// been held back until after their key was revoked.
    fn open<T>(&self, request: Request<T>) -> Result<(Caller, T), Failure> {
        let caller = request.extensions().get().ok_or_else(|| Failure::internal("the call was not authenticated"))?;
        Ok((self.0.authenticate_again(caller)?, request.into_inner()))
    }
}

/// The first span of a run, under the caller's `traceparent`.
fn submit_span<T>(request: &Request<T>) -> tracing::Span {
    let parent = request.metadata().get("traceparent").and_then(|value| value.to_str().ok());
    span_under!(parent.unwrap_or_default(), "submit")
}
