//! `basic_auth` and `headers`: values that the run's proxy adds to requests, each for one origin.

use std::{collections::BTreeMap, fmt};

use base64::{Engine, prelude::BASE64_STANDARD};
use paddock_proto::{BasicAuth, Header, RunSpec};
use reqwest::header::{HeaderName, HeaderValue};
use url::Url;

use super::{RunSecret, SecretKind, each, page_address};
use crate::{Failure, sites::host_of};

/// Stands for a value wherever a spec is shown.
pub const HIDDEN: &str = "<hidden>";
/// Of `basic_auth` and `headers` together.
const MAX_HEADERS: usize = 100;
const MAX_NAME_BYTES: usize = 64;
/// Most servers refuse a longer line.
const MAX_VALUE_BYTES: usize = 8192;
/// These frame a request, or are how a site tells who is asking.
const RESERVED: [&str; 14] = [
    "host",
    "connection",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "expect",
    "content-length",
    "content-type",
    "content-encoding",
    "accept-encoding",
    "origin",
    "cookie",
];
const RESERVED_STARTS: [&str; 2] = ["proxy-", "sec-"];

#[derive(Clone)]
pub struct OriginHeader {
    origin: Url,
    /// In lower case.
    pub name: String,
    pub value: String,
    /// It gives way to a header of that name that the page has set.
    pub is_fallback: bool,
}

impl OriginHeader {
    /// A public http address opens as https, and is still the origin that was meant.
    pub fn is_for(&self, url: &Url) -> bool {
        let is_upgrade = url.scheme() == "https" && url.port().is_none();
        host_of(url) == host_of(&self.origin)
            && url.port() == self.origin.port()
            && (url.scheme() == self.origin.scheme() || is_upgrade)
    }
}

impl fmt::Debug for OriginHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OriginHeader").field("name", &self.name).finish_non_exhaustive()
    }
}

type Secrets = BTreeMap<String, RunSecret>;

pub fn parse(spec: &RunSpec, url: &Url, secrets: &Secrets) -> Result<Vec<OriginHeader>, Failure> {
    if spec.basic_auth.len() + spec.headers.len() > MAX_HEADERS {
        return Err(Failure::invalid(format!("`headers` and `basic_auth` take {MAX_HEADERS} entries between them"))
            .at("headers"));
    }
    let mut all = each("basic_auth", &spec.basic_auth, |auth| parse_basic_auth(auth, spec, url, secrets))?;
    all.extend(each("headers", &spec.headers, |header| parse_header(header, url, secrets))?);
    for (index, header) in all.iter().enumerate() {
        if all[..index].iter().any(|other| other.name == header.name && other.origin == header.origin) {
            let field = index
                .checked_sub(spec.basic_auth.len())
                .map_or(format!("basic_auth[{index}]"), |index| format!("headers[{index}]"));
            return Err(Failure::invalid(format!(
                "{} already gets a header `{}`; keep one",
                header.origin, header.name
            ))
            .at(field));
        }
    }
    Ok(all)
}

/// Only a word that announces a secret, such as `Bearer `, is left.
pub fn hide_header_values(spec: &mut RunSpec) {
    for header in &mut spec.headers {
        let word = header.text.strip_suffix([' ', '=']).filter(|_| !header.secret.is_empty());
        let announces =
            word.is_some_and(|word| word.len() <= 12 && word.bytes().all(|byte| byte.is_ascii_alphabetic()));
        if !announces && !header.text.is_empty() {
            HIDDEN.clone_into(&mut header.text);
        }
    }
}

fn parse_origin(text: &str, url: &Url) -> Result<Url, Failure> {
    let origin = if text.is_empty() { url.join("/").map_err(Failure::internal) } else { page_address(None, text) };
    match origin.map_err(|failure| failure.at("origin"))? {
        origin if &origin[url::Position::BeforePath..] == "/" && !host_of(&origin).contains('*') => Ok(origin),
        _ => {
            Err(Failure::invalid("an origin is a scheme, one host and a port, as in https://api.example.com")
                .at("origin"))
        }
    }
}

fn bound<'a>(secret: &'a RunSecret, name: &str, origin: &Url) -> Result<&'a str, Failure> {
    if secret.is_bound_to(origin) {
        return Ok(&secret.value);
    }
    Err(Failure::invalid(format!(
        "`{name}` may not be sent to {}; add that host to `{}`",
        host_of(origin),
        secret.sites_key
    )))
}

fn parse_basic_auth(auth: &BasicAuth, spec: &RunSpec, url: &Url, secrets: &Secrets) -> Result<OriginHeader, Failure> {
    let origin = parse_origin(&auth.origin, url)?;
    let part = |part: &str| {
        let unknown = || Failure::invalid("`login` must name an entry of `logins`; add it there");
        // Two secrets can be named like a login's parts, and one of them could be a seed.
        let secret = secrets
            .get(&format!("{}.{part}", auth.login))
            .filter(|_| spec.logins.contains_key(&auth.login))
            .ok_or_else(unknown);
        secret.and_then(|secret| bound(secret, &auth.login, &origin)).map_err(|failure| failure.at("login"))
    };
    let (username, password) = (part("username")?, part("password")?);
    if username.contains(':') {
        return Err(Failure::invalid("basic authentication has no place for a user name with a colon").at("login"));
    }
    let value = format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")));
    Ok(OriginHeader { origin, name: "authorization".to_owned(), value, is_fallback: true })
}

fn parse_header(header: &Header, url: &Url, secrets: &Secrets) -> Result<OriginHeader, Failure> {
    let (origin, name) = (parse_origin(&header.origin, url)?, header.name.to_ascii_lowercase());
    // What is not a name is not repeated: it may be the whole line, with its value.
    if name.len() > MAX_NAME_BYTES || name.parse::<HeaderName>().is_err() {
        return Err(Failure::invalid(format!(
            "`name` takes a header's name alone, such as X-Api-Key, of at most {MAX_NAME_BYTES} bytes"
        ))
        .at("name"));
    }
    if RESERVED.contains(&name.as_str()) || RESERVED_STARTS.iter().any(|start| name.starts_with(start)) {
        return Err(Failure::invalid(format!("the header `{name}` is the browser's own; remove it")).at("name"));
    }
    let secret = match secrets.get(&header.secret) {
        None if !header.secret.is_empty() => {
            Err(Failure::invalid("`secret` must name an entry of `secrets`; add it there"))
        }
        None if header.text.is_empty() => Err(Failure::invalid("a header needs `text`, `secret` or both")),
        None => Ok(""),
        Some(RunSecret { kind: SecretKind::Totp(_), .. }) => {
            Err(Failure::invalid("a TOTP seed never goes into a header"))
        }
        Some(RunSecret { kind: SecretKind::Password, .. }) => Err(Failure::invalid(
            "a password never goes into a header; use `basic_auth`, or give the secret `password: false` if it is not one",
        )),
        Some(secret) => bound(secret, &header.secret, &origin),
    };
    let value = header.text.clone() + secret.map_err(|failure| failure.at("secret"))?;
    if value.len() > MAX_VALUE_BYTES || HeaderValue::from_str(&value).is_err() {
        return Err(Failure::invalid(format!(
            "a header's value is one line of at most {MAX_VALUE_BYTES} bytes, with no control characters; look for a final line break"
        )));
    }
    Ok(OriginHeader { origin, name, value, is_fallback: false })
}
