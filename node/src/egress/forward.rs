//! One request's way through the proxy. The browser always gets a reply: if its connection were dropped, it would
//! send a write again by itself.

use std::sync::Arc;

use http::{HeaderValue, Request, Response, StatusCode, header, request::Parts};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper_util::rt::TokioIo;
use paddock_proto::{Reason, RequestFate};
use paddock_shared::Failure;
use tokio::io::AsyncWriteExt;
use tokio_util::io::InspectReader;
use url::Url;

use super::{
    Access, Egress,
    dial::Purpose,
    listen::status_only,
    upstream::{Body, NoReply, empty, whole},
    write::is_safe,
};

/// A request that the site rules have let by.
pub struct Exchange {
    pub egress: Arc<Egress>,
    pub access: Arc<Access>,
    pub head: Parts,
    pub url: Url,
}

/// Chromium sends the first header when it asks for a document, on plain http too. A script can send it as well, but
/// cannot forge the second.
pub fn is_navigation(head: &Parts) -> bool {
    head.headers.contains_key(header::UPGRADE_INSECURE_REQUESTS)
        && head.headers.get("sec-fetch-mode").is_none_or(|mode| mode == "navigate")
}

impl Egress {
    pub async fn forward(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let access = self.access.get().filter(|access| access.lease.is_valid()).cloned();
        let (Some(access), Ok(url)) = (access, Url::parse(&request.uri().to_string())) else {
            return status_only(StatusCode::FORBIDDEN);
        };
        let (head, body) = request.into_parts();
        let (allowed, serves_blank_pages) = {
            let traffic = self.traffic.borrow();
            (access.rules.check_resource(&url, traffic.page.as_ref()), traffic.serves_blank_pages)
        };
        let exchange = Exchange { egress: self, access, head, url };
        match allowed {
            Err(refusal) => exchange.answer_for_site(RequestFate::Refused, refusal),
            Ok(()) if let Some(rules) = exchange.access.visit => exchange.visit(rules, body).await,
            Ok(()) if serves_blank_pages => plain_text(StatusCode::OK, String::new()),
            Ok(()) if exchange.head.headers.contains_key(header::UPGRADE) => exchange.open_web_socket().await,
            Ok(()) if is_safe(&exchange.head.method) && body.is_end_stream() => exchange.read(None).await,
            Ok(()) if exchange.is_listed_read() => exchange.read(Some(body.boxed_unsync())).await,
            Ok(()) => exchange.write(body).await,
        }
    }
}

impl Exchange {
    pub fn is_page(&self) -> bool {
        self.egress.look(|traffic| traffic.page.as_ref() == Some(&self.url))
    }

    /// `reads` vouches for a POST, and not for a DELETE at the same address.
    fn is_listed_read(&self) -> bool {
        let is_post = self.head.method == http::Method::POST && !super::write::overrides_method(&self.head.headers);
        is_post && self.access.reads.iter().any(|read| read.matches(&self.url))
    }

    pub async fn read(&self, body: Option<Body>) -> Response<Body> {
        let counts = self.egress.change(|traffic| traffic.begin_read(&self.url));
        let may_retry = body.is_none();
        let mut reply = self.send(Purpose::Reads, body.unwrap_or_else(empty)).await;
        // The site may have closed an idle connection just as the request went out.
        if may_retry && !counts && matches!(reply, Err(NoReply::Lost(_))) {
            reply = self.send(Purpose::Reads, empty()).await;
        }
        let status = reply.as_ref().map_or(0, |response| response.status().as_u16());
        self.egress.change(|traffic| {
            traffic.wire.reads_answered += u32::from(counts && (200..500).contains(&status));
            if status >= 400 {
                traffic.log(None, self.head.method.as_str(), &self.url, RequestFate::Answered, status, "");
            }
        });
        self.relay(reply)
    }

    pub async fn send(&self, purpose: Purpose, body: Body) -> Result<Response<Incoming>, NoReply> {
        let Access { credentials, upstream, .. } = &*self.access;
        let mut head = self.head.clone();
        let is_steered = credentials.sign(&mut head, &self.url, self.is_page());
        let mut response = upstream.send(purpose, head, body).await?;
        credentials.note_reply(&self.head, &self.url, is_steered, response.headers_mut());
        Ok(response)
    }

    /// What the page gets for what the site gave.
    pub fn relay(&self, reply: Result<Response<Incoming>, NoReply>) -> Response<Body> {
        match reply {
            Ok(mut response) => {
                // Chromium answers these by sending the request again.
                if [407, 408, 421].contains(&response.status().as_u16()) {
                    *response.status_mut() = StatusCode::BAD_GATEWAY;
                }
                response.map(BodyExt::boxed_unsync)
            }
            Err(NoReply::UpgradeToHttps) => {
                let mut response = status_only(StatusCode::TEMPORARY_REDIRECT);
                let secure = self.url.as_str().replacen("http:", "https:", 1);
                response
                    .headers_mut()
                    .extend(HeaderValue::from_str(&secure).map(|location| (header::LOCATION, location)));
                response
            }
            Err(NoReply::NotSent(failure)) if failure.reason == Reason::AddressRefused => {
                self.answer_for_site(RequestFate::Refused, failure)
            }
            Err(NoReply::NotSent(failure) | NoReply::Lost(failure)) => {
                self.answer_for_site(RequestFate::Failed, failure)
            }
        }
    }

    /// Logs why the site's own reply is missing, and makes one in its place.
    pub fn answer_for_site(&self, fate: RequestFate, failure: Failure) -> Response<Body> {
        let status = if fate == RequestFate::Failed { StatusCode::BAD_GATEWAY } else { StatusCode::FORBIDDEN };
        // A refusal may name an address, which is for the caller to know and not for the page.
        let shown = if fate == RequestFate::Refused { "this address is not allowed" } else { &failure.message };
        let response = plain_text(status, format!("Paddock: {shown}"));
        if self.access.visit.is_some() {
            self.note_for_visit(&failure);
        }
        self.egress.change(|traffic| {
            traffic.log(
                self.head.extensions.get().copied(),
                self.head.method.as_str(),
                &self.url,
                fate,
                0,
                &failure.message,
            );
            if traffic.page.as_ref() == Some(&self.url) {
                traffic.page_failure = Some(failure);
            }
        });
        response
    }

    async fn open_web_socket(mut self) -> Response<Body> {
        let from_page = self.head.extensions.remove::<hyper::upgrade::OnUpgrade>();
        let mut reply = self.send(Purpose::WebSockets, empty()).await;
        if let (Ok(response), Some(from_page)) = (&mut reply, from_page)
            && response.status() == StatusCode::SWITCHING_PROTOCOLS
        {
            let (from_site, egress) = (hyper::upgrade::on(response), self.egress.clone());
            self.egress.tasks.spawn(async move {
                let Ok((page, site)) = tokio::try_join!(from_page, from_site) else { return };
                let (from_page, to_page) = tokio::io::split(TokioIo::new(page));
                let note = |bytes: &[u8]| egress.change(|traffic| traffic.wire.sent_on_web_socket |= !bytes.is_empty());
                let mut page = tokio::io::join(InspectReader::new(from_page, note), to_page);
                let _ = tokio::io::copy_bidirectional(&mut page, &mut TokioIo::new(site)).await;
                let _ = page.shutdown().await;
            });
        }
        self.relay(reply)
    }
}

fn plain_text(status: StatusCode, text: String) -> Response<Body> {
    let mut response = Response::new(whole(text));
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, "text/plain; charset=utf-8"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
