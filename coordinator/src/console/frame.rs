//! What is around every page: the check of where a form came from, the header, and the security policy.

use std::sync::{Arc, LazyLock};

use askama::Template;
use aws_lc_rs::digest::{SHA256, digest as sha};
use axum::{
    extract::{Request, State},
    http::{HeaderMap, Method, header},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use paddock_proto::Reason;
use paddock_shared::{Failure, digest};

use super::{SCRIPT, STYLE, visitor::Visitor, words};
use crate::{Farm, http::with_status_of};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self' data:; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

static EDITION: LazyLock<String> = LazyLock::new(|| digest([STYLE, SCRIPT])[..12].to_owned());

/// What a handler gives. [`around`] puts it into the layout.
#[derive(Clone)]
pub struct Page {
    title: String,
    /// The path of the header's link that it is under.
    section: &'static str,
    main: String,
    /// It gets `live.js`.
    pub is_live: bool,
}

impl Page {
    pub fn new(title: impl Into<String>, section: &'static str, main: &impl Template) -> Self {
        Self { title: title.into(), section, main: main.to_string(), is_live: false }
    }

    /// As a file that needs nothing else, and can fetch and run nothing.
    pub fn alone(&self) -> String {
        let style = BASE64_STANDARD.encode(sha(&SHA256, STYLE.as_bytes()));
        let policy = Some(format!("default-src 'none'; img-src data:; style-src 'sha256-{style}'; base-uri 'none'"));
        Layout { page: self, visitor: None, has_scan: false, policy }.to_string()
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        axum::Extension(self).into_response()
    }
}

#[derive(Template)]
#[template(path = "layout.html")]
struct Layout<'a> {
    page: &'a Page,
    visitor: Option<&'a Visitor>,
    has_scan: bool,
    /// Of a file that stands alone.
    policy: Option<String>,
}

impl Layout<'_> {
    fn links(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let is_operator = self.visitor.is_some_and(|visitor| visitor.caller.is_operator());
        let links = [
            (self.visitor.is_some(), ("/", "Runs")),
            (self.visitor.is_some(), ("/effects", "Unknown effects")),
            (is_operator, ("/fleet", "Fleet")),
            (self.has_scan, ("/scan", "Scan")),
        ];
        links.into_iter().filter_map(|(is_shown, link)| is_shown.then_some(link))
    }

    fn edition(&self) -> &str {
        &EDITION
    }

    fn style(&self) -> &str {
        STYLE
    }
}

#[derive(Template)]
#[template(path = "refusal.html")]
struct RefusalView<'a> {
    heading: &'a str,
    failure: &'a Failure,
}

pub struct Refusal(Failure);

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let heading = match self.0.reason {
            Reason::NotFound => "Not found",
            Reason::Unavailable | Reason::Internal => "The farm did not answer",
            _ => "Refused",
        };
        with_status_of(&self.0, Page::new(heading, "", &RefusalView { heading, failure: &self.0 }))
    }
}

pub fn no_page(failure: &Failure) -> Response {
    framed(Refusal(failure.clone()).into_response(), None, false)
}

/// Browsers say where a request comes from, and no page can make them say otherwise.
fn is_from_elsewhere(request: &Request) -> bool {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let own = header("host").or(request.uri().authority().map(|authority| authority.as_str()));
    match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => site != "same-origin",
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, host)| Some(host) != own),
        (None, None) => false,
    }
}

pub async fn around(State(farm): State<Arc<Farm>>, mut request: Request, next: Next) -> Response {
    if request.method() == Method::POST && is_from_elsewhere(&request) {
        return no_page(&Failure::new(Reason::PermissionDenied, "this form is another site's; use the console's own"));
    }
    let visitor = match Visitor::of(&farm, request.headers(), request.uri()).await {
        Ok(visitor) => visitor,
        Err(failure) => {
            tracing::warn!(%failure, "a sign-in to the console was not looked up");
            // Anyone can get this far, and the failure may name the farm's hosts.
            return no_page(&Failure::new(failure.reason, "your sign-in cannot be looked up now; try again shortly"));
        }
    };
    if let Some(visitor) = &visitor {
        request.extensions_mut().insert(visitor.clone());
    }
    framed(next.run(request).await, visitor.as_ref(), farm.scan_options().is_ok())
}

fn framed(mut response: Response, visitor: Option<&Visitor>, has_scan: bool) -> Response {
    let Some(page) = response.extensions_mut().remove::<Page>() else { return response };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let html = Html(Layout { page: &page, visitor, has_scan, policy: None }.to_string());
    let own: HeaderMap = std::mem::take(response.headers_mut());
    (response.status(), own, headers, html).into_response()
}
