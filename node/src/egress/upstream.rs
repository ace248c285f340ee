//! The HTTP client toward sites. It never sends a write twice, and gives each a connection of its own: on a pooled
//! one, a close that crossed the request would put it in doubt for nothing.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request, Response, Version, header, request::Parts};
use http_body_util::{BodyExt, Empty, Full, combinators::UnsyncBoxBody};
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use paddock_proto::Reason;
use paddock_shared::{Failure, text::causes};

use super::{
    Tasks,
    dial::{DialError, Dialler, Network, Purpose},
};
use crate::lease::LeaseClock;

pub type Body = UnsyncBoxBody<Bytes, hyper::Error>;

/// Headers about one connection, and the one that would send the browser looking for QUIC.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "alt-svc",
];

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub fn empty() -> Body {
    Empty::new().map_err(|never| match never {}).boxed_unsync()
}

/// Why there is no reply.
pub enum NoReply {
    UpgradeToHttps,
    /// No connection was made, so the site saw nothing.
    NotSent(Failure),
    Lost(Failure),
}

pub struct Upstream {
    reads: Client<Dialler, Body>,
    writes: Client<Dialler, Body>,
    web_sockets: Client<Dialler, Body>,
}

impl Upstream {
    pub fn new(network: &Network, lease: &LeaseClock, tasks: &Tasks) -> Self {
        let client = |purpose| {
            Client::builder(tasks.clone())
                .pool_max_idle_per_host(if purpose == Purpose::Reads { usize::MAX } else { 0 })
                .http1_title_case_headers(true)
                .http1_allow_obsolete_multiline_headers_in_responses(true)
                .http1_allow_spaces_after_header_name_in_responses(true)
                .http1_ignore_invalid_headers_in_responses(true)
                .http2_max_header_list_size(256 << 10)
                .build(Dialler::new(network, purpose, lease.clone()))
        };
        Self {
            reads: client(Purpose::Reads),
            writes: client(Purpose::Writes),
            web_sockets: client(Purpose::WebSockets),
        }
    }

    /// `head` has an absolute URI.
    pub async fn send(&self, purpose: Purpose, mut head: Parts, body: Body) -> Result<Response<Incoming>, NoReply> {
        let client = match purpose {
            Purpose::Reads => &self.reads,
            Purpose::Writes => &self.writes,
            Purpose::WebSockets => &self.web_sockets,
        };
        head.version = Version::HTTP_11;
        head.headers.remove(header::HOST);
        join_cookies(&mut head.headers);
        strip_hop(&mut head.headers);
        let mut response =
            client.request(Request::from_parts(head, body)).await.map_err(|error| match std::error::Error::source(
                &error,
            )
            .and_then(|cause| cause.downcast_ref::<DialError>())
            {
                Some(DialError::UpgradeToHttps) => NoReply::UpgradeToHttps,
                Some(DialError::Failed(failure)) => NoReply::NotSent(failure.clone()),
                None => {
                    let cause = causes(std::error::Error::source(&error).unwrap_or(&error));
                    NoReply::Lost(Failure::new(Reason::NavigationFailed, format!("the site gave no reply: {cause}")))
                }
            })?;
        *response.version_mut() = Version::HTTP_11;
        strip_hop(response.headers_mut());
        Ok(response)
    }
}

fn strip_hop(headers: &mut HeaderMap) {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
    if headers.get(header::UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    } else {
        headers.remove(header::UPGRADE);
    }
}

/// HTTP/2 splits them, and an HTTP/1.1 site reads only one header.
fn join_cookies(headers: &mut HeaderMap) {
    let cookies: Vec<&[u8]> = headers.get_all(header::COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if cookies.len() > 1
        && let Ok(joined) = HeaderValue::from_bytes(&cookies.join(&b"; "[..]))
    {
        headers.insert(header::COOKIE, joined);
    }
}
