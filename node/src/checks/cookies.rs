//! Cookies' flags, lifetimes and owners. Their values are read only so that they can be kept out of the report,
//! wherever else the page has put them.

use std::time::{Duration, SystemTime};

use paddock_proto::{
    CookieFacts,
    Severity::{Error, Info, Warning},
};
use paddock_shared::{budget::to_proto, sites::site_of};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use tokio::time::timeout;
use url::Url;

use super::Findings;
use crate::{
    read::{Load, Visitor},
    redact::Redactor,
    redact::pair_of,
};

const MAX_COOKIES: usize = 200;
const DAY: Duration = Duration::from_secs(24 * 3600);
/// Thirteen months, which is also the most that European regulators advise for tracking. Chromium allows 400 days.
const LONG_LIFE_DAYS: u64 = 396;
/// A shorter value, such as `1` or `en-GB`, is in every page by chance.
const MIN_HIDDEN_CHARS: usize = 6;
const MAX_HIDDEN: usize = 1000;
const JAR_TIME: Duration = Duration::from_secs(5);

#[derive(Default, Deserialize)]
pub struct Jar {
    cookies: Vec<Cookie>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Cookie {
    name: String,
    value: String,
    domain: String,
    path: String,
    /// In seconds since 1970.
    expires: f64,
    session: bool,
    secure: bool,
    http_only: bool,
    same_site: String,
}

/// Scripts must be able to read a CSRF token.
fn may_hold_a_session(name: &str) -> bool {
    let name = name.to_lowercase();
    let has_word = name.split(|c: char| !c.is_alphabetic()).any(|word| ["sid", "jwt", "auth", "token"].contains(&word));
    (has_word || name.contains("sess")) && !name.contains("srf")
}

pub(super) fn judge(jar: Jar, load: &Load, page: &Url, findings: &mut Findings<'_>) -> Vec<CookieFacts> {
    for (line, reasons) in &load.rejected_cookies {
        let fix = "Give it a `Domain` of its own site. `SameSite=None` needs `Secure`, and a third party's cookie needs both.";
        findings.add(Warning, "cookie-rejected", "The browser turned a cookie down", pair_of(line).0, fix).evidence =
            reasons.clone();
    }
    let mut cookies: Vec<CookieFacts> = jar.cookies.into_iter().map(|cookie| facts_of(cookie, page)).collect();
    cookies.sort_by_key(|cookie| (cookie.third_party, cookie.domain.clone(), cookie.name.clone()));
    cookies.iter().for_each(|cookie| judge_cookie(cookie, page, findings));
    cookies.truncate(MAX_COOKIES);
    cookies
}

fn facts_of(cookie: Cookie, page: &Url) -> CookieFacts {
    let Cookie { name, domain, path, expires, session, secure, http_only, same_site, value: _ } = cookie;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let owner = Url::parse(&format!("https://{}/", domain.trim_start_matches('.')));
    CookieFacts {
        lifetime: to_proto(Duration::from_secs((expires - now).ceil() as u64)).filter(|_| !session),
        third_party: owner.is_ok_and(|owner| site_of(&owner) != site_of(page)),
        name,
        domain,
        path,
        secure,
        http_only,
        same_site,
    }
}

fn judge_cookie(cookie: &CookieFacts, page: &Url, findings: &mut Findings<'_>) {
    let (place, is_session) = (format!("{} at {}", cookie.name, cookie.domain), may_hold_a_session(&cookie.name));
    let days = cookie.lifetime.map_or(0, |lifetime| lifetime.seconds as u64 / DAY.as_secs());
    let mut add = |severity, rule, message, fix| _ = findings.add(severity, rule, message, &place, fix);
    if !cookie.secure {
        let fix =
            if page.scheme() == "https" { "Add `Secure`." } else { "Serve the site over https, and add `Secure`." };
        let severity = if is_session && page.scheme() == "https" { Error } else { Warning };
        add(severity, "cookie-not-secure", "A cookie is also sent over plain http", fix);
    }
    if is_session && !cookie.http_only {
        add(
            Warning,
            "cookie-not-http-only",
            "Scripts can read a cookie that is named like a session's",
            "Add `HttpOnly`.",
        );
    }
    if cookie.same_site.is_empty() {
        add(
            Info,
            "cookie-no-same-site",
            "A cookie leaves cross-site requests to each browser",
            "Add `SameSite=Lax`, or `Strict`.",
        );
    }
    if days >= LONG_LIFE_DAYS {
        add(Info, "cookie-long-lived", "A cookie lasts more than 13 months", "Lower its `Max-Age` or `Expires`.");
    }
    if cookie.third_party {
        let fix = "Load that party only once the visitor has agreed, or remove it.";
        add(Warning, "cookie-third-party", "A third party sets a cookie before the visitor has done anything", fix);
    }
}

/// Every value that a visit's cookies have or were given.
#[derive(Default)]
pub struct CookieValues(Redactor);

impl CookieValues {
    /// Nothing if the browser does not say what they are.
    pub async fn of(visitor: &Visitor<'_>) -> Option<Self> {
        let jar: Jar = timeout(JAR_TIME, visitor.page().cookie_jar()).await.ok()?.ok()?;
        let load = visitor.load.borrow();
        let lines = load.cookie_lines.iter().chain(load.rejected_cookies.iter().map(|(line, _)| line));
        let all = jar.cookies.iter().map(|cookie| cookie.value.as_str()).chain(lines.map(|line| pair_of(line).1));
        let origin = visitor.run.url.origin().ascii_serialization();
        let mut values = std::collections::BTreeSet::new();
        for value in all.take(MAX_HIDDEN).map(|value| value.trim_matches('"')) {
            for form in [value, &percent_decode_str(value).decode_utf8_lossy()] {
                // A value is also known by its start, and one that is an address starts as all the site's do.
                let own = form.strip_prefix(&origin).unwrap_or(form);
                let is_news = own.chars().count() >= MIN_HIDDEN_CHARS && !visitor.run.url.as_str().contains(own);
                values.extend(is_news.then(|| own.to_owned()));
            }
        }
        Some(Self(Redactor::of_cookies(values.iter().map(String::as_str).collect())))
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.redact(text)
    }
}
