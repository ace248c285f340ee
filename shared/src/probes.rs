//! `/livez` and `/readyz`, as every service answers them.

use axum::{Router, http::StatusCode, routing::get};

/// `readiness` says why the service cannot work now.
pub fn routes<F>(readiness: impl Fn() -> F + Clone + Send + Sync + 'static) -> Router
where
    F: Future<Output = Result<(), &'static str>> + Send,
{
    let ready = move || async move {
        readiness().await.map(|()| "ready").map_err(|why| (StatusCode::SERVICE_UNAVAILABLE, why))
    };
    Router::new().route("/livez", get(async || "alive")).route("/readyz", get(ready))
}
