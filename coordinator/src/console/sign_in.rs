//! Signing in, with a key or through the operator's OIDC provider, and out.

use std::{sync::Arc, time::Duration};

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    http::HeaderMap,
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use paddock_proto::Reason;
use paddock_shared::{Failure, random_id, text::clip};
use serde::Deserialize;
use url::Url;

use super::{
    frame::{Page, Refusal},
    visitor::{BareForm, SESSION, Visitor, cookie, set_cookie},
    words,
};
use crate::{
    Farm,
    auth::{Caller, Oidc, SESSION_TIME},
    http::with_status_of,
};

/// The cookie of a sign-in that is at the provider: its verifier, a dot, and the page to go on to.
const PENDING: &str = "pending";
const PROVIDER_TIME: Duration = Duration::from_secs(900);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    next: String,
    key: String,
    code: String,
    state: String,
    error: String,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct View<'a> {
    next: &'a str,
    has_provider: bool,
    complaint: &'a str,
}

fn page(farm: &Farm, next: &str, complaint: &str) -> Page {
    let has_provider = farm.oidc.as_ref().is_some_and(Oidc::serves_browsers);
    Page::new("Sign in", "", &View { next, has_provider, complaint })
}

/// Anyone can make a link with a `next`, and to a browser `//host` and `/\host` are other sites.
fn own_page(next: &str) -> &str {
    let is_own = next.starts_with('/') && !next.starts_with("//");
    if is_own && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\') { next } else { "/" }
}

async fn let_in(farm: &Farm, headers: &HeaderMap, caller: Result<Caller, Failure>, next: &str) -> Response {
    match async { farm.sign_in(&caller?).await }.await {
        Ok(session) => {
            let cookies = [((SESSION, session.as_str()), SESSION_TIME), ((PENDING, ""), Duration::ZERO)];
            let cookies = cookies.map(|(cookie, time)| set_cookie(farm, headers, cookie, time));
            (AppendHeaders(cookies), Redirect::to(own_page(next))).into_response()
        }
        Err(failure) => with_status_of(&failure, page(farm, next, &failure.message)),
    }
}

pub async fn form(State(farm): State<Arc<Farm>>, Query(fields): Query<Fields>) -> Page {
    page(&farm, &fields.next, "")
}

pub async fn with_key(State(farm): State<Arc<Farm>>, headers: HeaderMap, Form(fields): Form<Fields>) -> Response {
    let caller = farm.identify(&fields.key, false).await.map_err(|failure| match failure.reason {
        Reason::Unauthenticated => Failure::new(failure.reason, "this key is wrong, expired or revoked"),
        _ => failure,
    });
    let_in(&farm, &headers, caller, &fields.next).await
}

fn provider(farm: &Farm) -> Result<(&Oidc, Url), Failure> {
    let callback = farm.console.public_url.as_ref().and_then(|url| url.join("/sign-in/callback").ok());
    farm.oidc.as_ref().zip(callback).ok_or_else(|| Failure::new(Reason::NotFound, "this farm has no sign-in provider"))
}

pub async fn to_provider(
    State(farm): State<Arc<Farm>>,
    headers: HeaderMap,
    Query(fields): Query<Fields>,
) -> Result<Response, Refusal> {
    let ((oidc, callback), verifier) = (provider(&farm)?, random_id() + &random_id());
    let page = oidc.sign_in_page(&verifier, &callback).await?;
    let pending = format!("{verifier}.{}", BASE64_URL_SAFE_NO_PAD.encode(&fields.next));
    Ok(([set_cookie(&farm, &headers, (PENDING, &pending), PROVIDER_TIME)], Redirect::to(page.as_str())).into_response())
}

pub async fn from_provider(
    State(farm): State<Arc<Farm>>,
    headers: HeaderMap,
    Query(fields): Query<Fields>,
) -> Response {
    let (verifier, next) = cookie(&farm, &headers, PENDING).and_then(|value| value.split_once('.')).unwrap_or_default();
    let next = BASE64_URL_SAFE_NO_PAD.decode(next).unwrap_or_default();
    let caller = async {
        let (oidc, callback) = provider(&farm)?;
        if fields.code.is_empty() {
            let message = format!("the provider did not sign you in ({})", clip(&fields.error, 40));
            return Err(Failure::new(Reason::Unauthenticated, message));
        }
        farm.member(oidc.redeem(&fields.code, &fields.state, verifier, &callback).await?).await
    };
    let_in(&farm, &headers, caller.await, &String::from_utf8_lossy(&next)).await
}

pub async fn sign_out(
    State(farm): State<Arc<Farm>>,
    visitor: Visitor,
    headers: HeaderMap,
    Form(form): Form<BareForm>,
) -> Result<Response, Refusal> {
    visitor.check_form(&form.token)?;
    farm.sign_out(cookie(&farm, &headers, SESSION).unwrap_or_default()).await?;
    Ok(([set_cookie(&farm, &headers, (SESSION, ""), Duration::ZERO)], Redirect::to("/sign-in")).into_response())
}
