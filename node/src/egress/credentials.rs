//! What signs requests in. The run's own headers are added for their origin alone, and only to requests that the
//! run's own pages make. Cookies and tokens that pass are handed to the redactor.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use http::{HeaderMap, HeaderName, HeaderValue, Method, header, request::Parts};
use paddock_shared::{
    lock,
    sites::{SitePattern, host_of, site_of},
    spec::{OriginHeader, ValidRun},
};
use url::Url;

use super::forward::is_navigation;
use crate::{
    link::Link,
    redact::{Redactor, pair_of},
};

/// A browser follows a redirect at once, and has a few hundred requests under way at most.
const MAX_DETOURS: usize = 1000;

pub struct Credentials {
    headers: Vec<OriginHeader>,
    /// The hosts that the caller has named. `*` names none.
    named: Vec<SitePattern>,
    /// Addresses to which a stranger has redirected a request.
    detours: Mutex<VecDeque<Url>>,
    link: Arc<Link>,
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn learn_cookie(redactor: &mut Redactor, line: &str) {
    let (name, value) = pair_of(line);
    redactor.learn_cookie(name, value);
}

impl Credentials {
    pub fn new(run: &ValidRun, link: Arc<Link>) -> Self {
        let listed = run.rules.sites.iter().filter(|site| **site != SitePattern::Any).cloned();
        let named = listed.chain([SitePattern::Host(host_of(&run.url).to_owned())]).collect();
        Self { headers: run.headers.clone(), named, detours: Mutex::default(), link }
    }

    fn is_trusted(&self, other: &Url, url: &Url) -> bool {
        site_of(other) == site_of(url) || self.named.iter().any(|site| site.matches(host_of(other)))
    }

    /// Says whether a stranger has steered the request. `is_page` says that its address is the top-level document's.
    pub fn sign(&self, head: &mut Parts, url: &Url, is_page: bool) -> bool {
        self.learn_from_request(&head.headers);
        if !self.headers.iter().any(|header| header.is_for(url)) {
            return false;
        }
        let is_detour = {
            let mut detours = lock(&self.detours);
            detours.iter().position(|detour| detour == url).and_then(|index| detours.remove(index)).is_some()
        };
        let asker = ["origin", "referer"].into_iter().find_map(|name| Url::parse(text(&head.headers, name)).ok());
        let is_own = matches!(text(&head.headers, "sec-fetch-site"), "same-origin" | "same-site" | "none")
            || asker.is_some_and(|asker| self.is_trusted(&asker, url));
        // As with a lax cookie, any page that the run may open can lead back to the site.
        let is_opening = is_page && head.method == Method::GET && is_navigation(head);
        if !is_opening && (is_detour || !is_own) {
            return true;
        }
        for OriginHeader { name, value, is_fallback, .. } in self.headers.iter().filter(|header| header.is_for(url)) {
            if let (Ok(name), Ok(mut value)) = (name.parse::<HeaderName>(), HeaderValue::from_str(value))
                && !(*is_fallback && head.headers.contains_key(&name))
            {
                value.set_sensitive(true);
                head.headers.insert(name, value);
            }
        }
        false
    }

    pub fn note_reply(&self, head: &Parts, url: &Url, is_steered: bool, reply: &mut HeaderMap) {
        for cookie in reply.get_all(header::SET_COOKIE).iter().filter_map(|value| value.to_str().ok()) {
            learn_cookie(&mut self.link.redactor(), cookie);
        }
        // A full Chromium would wait for somebody to fill in its dialog.
        if is_navigation(head) {
            reply.remove(header::WWW_AUTHENTICATE);
        }
        if !self.headers.is_empty()
            && reply.contains_key(header::LOCATION)
            && let Ok(mut next) = url.join(&String::from_utf8_lossy(reply[header::LOCATION].as_bytes()))
            && self.headers.iter().any(|header| header.is_for(&next))
            && (is_steered || !self.is_trusted(url, &next))
        {
            next.set_fragment(None);
            let mut detours = lock(&self.detours);
            detours.truncate(MAX_DETOURS);
            detours.push_front(next);
        }
    }

    fn learn_from_request(&self, headers: &HeaderMap) {
        for (name, value) in headers.iter().filter_map(|(name, value)| Some((name, value.to_str().ok()?))) {
            if name == header::COOKIE {
                let mut redactor = self.link.redactor();
                value.split(';').for_each(|pair| learn_cookie(&mut redactor, pair));
            } else if name == header::AUTHORIZATION
                || ["token", "api-key", "apikey"].iter().any(|end| name.as_str().ends_with(end))
            {
                self.link.redactor().learn_named(name.as_str(), value);
            }
        }
    }
}
