//! Who is looking at the console, and in which project.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, HeaderName, Method, Uri, header, request::Parts},
    response::Redirect,
};
use paddock_proto::{Reason, Role};
use paddock_shared::Failure;

use super::words::query;
use crate::{
    Farm,
    auth::{Caller, hash_key},
};

pub const SESSION: &str = "session";

/// Cookies are shared by every port of a host, so each farm names its own.
fn cookie_name(farm: &Farm, kind: &str) -> String {
    format!("paddock_{kind}_{}", &farm.vault.fingerprint(&[b"cookie"])[..8])
}

pub fn cookie<'a>(farm: &Farm, headers: &'a HeaderMap, kind: &str) -> Option<&'a str> {
    let name = cookie_name(farm, kind);
    let lines = headers.get_all(header::COOKIE).iter().map(|line| line.as_bytes());
    let pairs = lines.flat_map(|line| line.split(|byte| *byte == b';')).filter_map(|pair| str::from_utf8(pair).ok());
    pairs.filter_map(|pair| pair.trim().split_once('=')).find(|(own, _)| *own == name).map(|(_, value)| value)
}

/// It is `Lax`, so that a link in an alert leads to its run. `headers` are the request's.
pub fn set_cookie(
    farm: &Farm,
    headers: &HeaderMap,
    (kind, value): (&str, &str),
    time: Duration,
) -> (HeaderName, String) {
    let is_https = headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"))
        || farm.console.public_url.as_ref().is_some_and(|url| url.scheme() == "https");
    let (name, seconds, secure) = (cookie_name(farm, kind), time.as_secs(), if is_https { "; Secure" } else { "" });
    (header::SET_COOKIE, format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))
}

#[derive(Clone)]
pub struct Visitor {
    pub caller: Caller,
    pub projects: Arc<[String]>,
    /// Goes with each of their forms.
    pub form_token: String,
}

impl Visitor {
    /// Their project is the address's `project`, or else the one that a call of theirs would get, or else their first.
    pub async fn of(farm: &Farm, headers: &HeaderMap, address: &Uri) -> Result<Option<Self>, Failure> {
        let Some(cookie) = cookie(farm, headers, SESSION) else { return Ok(None) };
        let Some(mut caller) = farm.signed_in(cookie).await? else { return Ok(None) };
        let mut fields = url::form_urlencoded::parse(address.query().unwrap_or_default().as_bytes());
        let asked = fields.find(|(name, value)| name == "project" && value.contains('/'));
        let facts = farm.directory.read();
        let projects = caller.projects(&facts);
        let usual = || caller.scope(&facts, Role::Viewer).ok().map(|scope| scope.to_string());
        let wanted = asked.map(|(_, project)| project.into_owned()).or_else(usual).or(projects.first().cloned());
        caller.wanted = wanted.unwrap_or_default();
        let form_token = farm.vault.fingerprint(&[b"form", cookie.as_bytes()]);
        Ok(Some(Self { caller, projects: projects.into(), form_token }))
    }

    /// A page's address, in their present project.
    pub fn link(&self, path: &str) -> String {
        path.to_owned() + &query([("project", if self.projects.len() > 1 { &self.caller.wanted } else { "" })])
    }

    pub fn check_form(&self, token: &str) -> Result<(), Failure> {
        let stale = || Failure::new(Reason::PermissionDenied, "this form is from another sign-in; load its page again");
        (hash_key(token) == hash_key(&self.form_token)).then_some(()).ok_or_else(stale)
    }
}

impl<S: Sync> FromRequestParts<S> for Visitor {
    type Rejection = Redirect;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Redirect> {
        let page = request.uri.path_and_query().filter(|page| request.method == Method::GET && *page != "/");
        let sign_in = || format!("/sign-in{}", query([("next", page.map_or("", |page| page.as_str()))]));
        request.extensions.remove().ok_or_else(|| Redirect::to(&sign_in()))
    }
}

/// A form with nothing but its button.
#[derive(serde::Deserialize)]
pub struct BareForm {
    #[serde(default)]
    pub token: String,
}
