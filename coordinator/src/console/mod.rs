//! The console: pages made on the server from the same calls, under the same roles, as the API's. Templates escape
//! all that they show, and the content security policy lets no script or style run but the console's own two files.

mod checks;
mod effects;
mod fleet;
mod frame;
mod plot;
mod run;
mod runs;
mod scan;
mod sign_in;
mod visitor;
mod words;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::header,
    middleware,
    routing::{get, post},
};
use url::Url;

pub use self::{frame::no_page, run::report};
use crate::{Farm, auth::OidcOptions};

const STYLE: &str = include_str!("console.css");
const SCRIPT: &str = include_str!("live.js");
/// Room for an OIDC token in the sign-in form.
const MAX_FORM_BYTES: usize = 32 << 10;
const TRACE_ID: &str = "{trace_id}";

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Console")]
pub struct ConsoleOptions {
    /// The address at which people reach the console
    #[arg(long, value_name = "URL")]
    public_url: Option<Url>,
    #[command(flatten)]
    trace: TraceOption,
    #[command(flatten)]
    pub(crate) oidc: OidcOptions,
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct TraceOption {
    /// Where a run's page links to for its trace, as in https://jaeger.example.com/trace/{trace_id}
    #[arg(long, value_name = "URL", env = "PADDOCK_TRACE_URL", value_parser = parse_trace_url)]
    trace_url: Option<String>,
}

fn parse_trace_url(text: &str) -> Result<String, String> {
    let is_link = text.contains(TRACE_ID) && Url::parse(text).is_ok_and(|url| url.scheme().starts_with("http"));
    is_link.then(|| text.to_owned()).ok_or_else(|| format!("write a web address with {TRACE_ID} in it"))
}

impl TraceOption {
    fn link(&self, trace_id: &str) -> Option<String> {
        Some(self.trace_url.as_ref()?.replace(TRACE_ID, trace_id))
    }
}

pub fn routes(farm: &Arc<Farm>) -> Router {
    // Pages name these with a digest of their content.
    let asset = |kind, content| {
        get(async move || ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=31536000")], content))
    };
    Router::new()
        .route("/", get(runs::page))
        .route("/runs/{id}", get(run::page))
        .route("/runs/{id}/live", get(run::live))
        .route("/runs/{id}/files/{name}", get(run::file))
        .route("/runs/{id}/cancel", post(run::cancel))
        .route("/effects", get(effects::page).post(effects::resolve))
        .route("/fleet", get(fleet::page))
        .route("/scan", get(scan::form).post(scan::start))
        .route("/scan/{id}", get(scan::report))
        .route("/sign-in", get(sign_in::form).post(sign_in::with_key))
        .route("/sign-in/provider", get(sign_in::to_provider))
        .route("/sign-in/callback", get(sign_in::from_provider))
        .route("/sign-out", post(sign_in::sign_out))
        .route_layer(middleware::from_fn_with_state(farm.clone(), frame::around))
        .route("/console.css", asset("text/css; charset=utf-8", STYLE))
        .route("/live.js", asset("text/javascript; charset=utf-8", SCRIPT))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .with_state(farm.clone())
}
