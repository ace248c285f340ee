//! The proxy during a page read or check. No write and no WebSocket gets out, whoever sends it, so nothing here goes
//! near the gate or the ledger.

use std::collections::HashMap;

use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body as _, Incoming};
use paddock_proto::{Reason, Withheld};
use paddock_shared::{Failure, scan::check_scannable, spec::ValidVisit, text::clip};
use tokio::time::Instant;
use url::Url;

use super::{
    forward::{Exchange, is_navigation},
    listen::status_only,
    upstream::{Body, whole},
    write::{Write, is_safe, overrides_method},
};
use crate::read::{Document, TextFile};

const MAX_LISTED: usize = 100;
const MAX_UNANSWERED: usize = 2000;
/// Of an address that is kept: more than any that a run may open.
const MAX_ADDRESS_CHARS: usize = 10_000;
/// No GraphQL query is longer.
const MAX_QUERY_BYTES: usize = 256 << 10;
/// A scan loads scripts, styles, fonts and pictures from any path, such as `/account/avatar.png`.
const ASSET_ENDINGS: &str = "avif css eot gif ico jpeg jpg js mjs otf png svg ttf webp woff woff2";
const AUTOMATED: &str = concat!(" Paddock/", env!("CARGO_PKG_VERSION"), " (automated)");

#[derive(Clone, Default)]
pub struct WithheldList {
    pub first: Vec<Withheld>,
    pub count: u32,
}

impl WithheldList {
    pub fn add(&mut self, method: &str, url: &str, why: &str) {
        self.count = self.count.saturating_add(1);
        let request = Withheld { method: clip(method, 20), url: clip(url, MAX_ADDRESS_CHARS), why: why.to_owned() };
        if self.first.len() < MAX_LISTED && !self.first.contains(&request) {
            self.first.push(request);
        }
    }
}

/// What the proxy has seen of a visit.
#[derive(Default)]
pub struct VisitTraffic {
    pub held_back: WithheldList,
    pub blocked: WithheldList,
    /// Addresses that the proxy answered in the site's place. There is a cause if it was not by a rule of ours.
    pub unanswered: HashMap<String, Option<String>>,
    /// The newest top-level document that a site has sent.
    pub document: Option<Document>,
    /// A text file has begun to come, and the browser has not been given it yet.
    pub is_receiving_file: bool,
    /// What ends the visit, and the address that it is about.
    pub refusal: Option<(Url, Failure)>,
}

impl VisitTraffic {
    pub fn note_unanswered(&mut self, url: &Url, cause: Option<String>) {
        if self.unanswered.len() < MAX_UNANSWERED {
            self.unanswered.insert(clip(url.as_str(), MAX_ADDRESS_CHARS), cause);
        }
    }
}

/// A visit's own rules.
#[derive(Clone, Copy)]
pub struct VisitRules {
    pub visit: ValidVisit,
    /// When the wait for the page ends.
    pub deadline: Instant,
}

impl VisitRules {
    /// For every request but that of a static asset.
    pub fn check_address(&self, url: &Url) -> Result<(), Failure> {
        if self.visit.check().is_scan { check_scannable(url) } else { Ok(()) }
    }
}

fn is_asset(url: &Url) -> bool {
    // Some servers drop what follows a semicolon.
    let ending = url.path().rsplit_once('.').filter(|(start, _)| !start.contains(';'));
    ending.is_some_and(|(_, ending)| ASSET_ENDINGS.split(' ').any(|known| known.eq_ignore_ascii_case(ending)))
}

impl Exchange {
    pub async fn visit(mut self, rules: VisitRules, body: Incoming) -> Response<Body> {
        let agent = self.head.headers.get(header::USER_AGENT).map_or(&[][..], HeaderValue::as_bytes);
        if let Ok(agent) = HeaderValue::from_bytes([agent, AUTOMATED.as_bytes()].concat().trim_ascii()) {
            self.head.headers.insert(header::USER_AGENT, agent);
        }
        if self.head.headers.contains_key(header::UPGRADE) {
            return self.hold_back("WEBSOCKET", "a WebSocket can carry writes, so it is not opened");
        }
        if overrides_method(&self.head.headers) || !is_safe(&self.head.method) || !body.is_end_stream() {
            let may_be_query = !is_navigation(&self.head) && !rules.visit.check().is_scan;
            return match self.graphql_query(body, may_be_query).await {
                Some(query) => self.read(Some(query)).await,
                None => self.hold_back(self.head.method.as_str(), "a read or a check sends no write"),
            };
        }
        if is_navigation(&self.head) && self.is_page() {
            return self.open_page(rules).await;
        }
        // A read shows nothing of a page outside its sites, in a frame no more than in the tab.
        let allowed = match is_navigation(&self.head) {
            true if rules.visit.is_read() => self.access.rules.check_page(&self.url),
            false if is_asset(&self.url) => Ok(()),
            _ => rules.check_address(&self.url),
        };
        match allowed {
            Ok(()) => self.read(None).await,
            Err(refusal) => self.answer_for_site(paddock_proto::RequestFate::Refused, refusal),
        }
    }

    async fn graphql_query(&self, body: Incoming, is_allowed: bool) -> Option<Body> {
        let body = Limited::new(body, MAX_QUERY_BYTES).collect().await.ok().filter(|_| is_allowed)?.to_bytes();
        Write::of(&self.head.method, &self.url, &self.head.headers, &body, true).await.is_none().then(|| whole(body))
    }

    fn hold_back(&self, method: &str, why: &str) -> Response<Body> {
        self.egress.change(|traffic| {
            traffic.visit.held_back.add(method, self.url.as_str(), why);
            traffic.visit.note_unanswered(&self.url, None);
        });
        if is_navigation(&self.head) { self.stay() } else { status_only(StatusCode::FORBIDDEN) }
    }

    /// The reply on which a browser keeps the document that it has.
    fn stay(&self) -> Response<Body> {
        if self.is_page() {
            self.egress.change(|traffic| traffic.page = traffic.visit.document.as_ref().map(|shown| shown.url.clone()));
        }
        status_only(StatusCode::NO_CONTENT)
    }

    async fn open_page(mut self, rules: VisitRules) -> Response<Body> {
        if rules.visit.is_read() {
            // It may be a text file, which is unpacked here.
            self.head.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let response = self.read(None).await;
        let status = response.status();
        let moves_on = status.is_redirection() && response.headers().contains_key(header::LOCATION);
        if moves_on || self.egress.look(|traffic| traffic.page_failure.is_some()) {
            return response;
        }
        if [StatusCode::NO_CONTENT, StatusCode::RESET_CONTENT].contains(&status) {
            return self.stay();
        }
        let mut document = Document::of(self.url.clone(), &response);
        let is_text_file = document.is_text_file(response.headers(), rules.visit.is_read());
        self.egress.change(|traffic| traffic.visit.is_receiving_file = is_text_file == Ok(true));
        let shown = match is_text_file {
            Ok(false) => Ok(response),
            Ok(true) => TextFile::receive(response, rules.deadline).await.map(|file| {
                let shown = file.to_response(status).map(whole);
                document.text_file = Some(file.into());
                shown
            }),
            Err(refusal) => Err(refusal),
        };
        self.egress.change(|traffic| {
            traffic.visit.document = Some(document);
            shown.unwrap_or_else(|refusal| {
                traffic.visit.refusal.get_or_insert((self.url.clone(), refusal));
                status_only(StatusCode::NO_CONTENT)
            })
        })
    }

    /// Notes why the proxy has answered in the site's place.
    pub(super) fn note_for_visit(&self, failure: &Failure) {
        let (is_refused, is_page) =
            (failure.reason != Reason::NavigationFailed, is_navigation(&self.head) && self.is_page());
        self.egress.change(|traffic| {
            traffic.visit.note_unanswered(&self.url, (!is_refused).then(|| failure.message.clone()));
            if is_page {
                traffic.visit.refusal.get_or_insert((self.url.clone(), failure.clone()));
            } else if is_refused {
                traffic.visit.blocked.add(self.head.method.as_str(), self.url.as_str(), &failure.message);
            }
        });
    }
}
