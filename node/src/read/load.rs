//! What the browser reports while a visited page loads, as plain data.

use std::{collections::HashMap, time::Duration};

use paddock_shared::{sites::site_of, text::clip};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;
use url::{Position, Url};

use crate::browser::cdp::Event;

const MAX_REQUESTS: usize = 5000;
const MAX_MESSAGES: usize = 500;
const MAX_COOKIE_LINES: usize = 500;
/// Longer than a cookie, so that one is recognised before the text is cut for a report.
const MAX_TEXT_CHARS: usize = 10_000;
/// How long a picture, a frame or a third party holds the visit up.
const LINGER_TIME: Duration = Duration::from_secs(3);
/// How long a reply that has gone silent does. It may be a stream, or a body that the page never reads.
const SILENCE_TIME: Duration = Duration::from_millis(500);
/// What begins this long after the page was parsed is chatter, and holds nothing up.
pub const CHATTER_TIME: Duration = Duration::from_secs(4);
/// A path that is asked for more often from one place in the code is polled.
const MAX_ASKS: u32 = 3;

pub struct Request {
    pub url: String,
    /// As the browser names it: `Script`, `Image` and so on.
    pub kind: String,
    pub status: u16,
    pub bytes: u64,
    /// The browser's reason for giving up.
    pub error: Option<String>,
    hold: Hold,
}

#[derive(Clone, Copy, PartialEq)]
enum Hold {
    No,
    Until(Instant),
    /// The page's own code or data, without which it may be empty.
    UntilAnswered,
}

pub struct Message {
    /// `exception`, `console`, or the part of the browser that spoke.
    pub source: String,
    pub text: String,
    pub place: String,
}

#[derive(Default)]
pub struct Load {
    /// Whether to keep what only the checks need.
    keeps_details: bool,
    tab: String,
    site: String,
    /// When the tab's current document was parsed.
    pub parsed: Option<Instant>,
    /// A script is waiting for a frame.
    pub asks_to_be_drawn: bool,
    /// Counts what has begun that holds the visit up.
    pub activity: u64,
    /// Of the current document, in order.
    pub requests: Vec<Request>,
    by_id: HashMap<String, usize>,
    asked: HashMap<String, u32>,
    pub messages: Vec<Message>,
    /// Every `Set-Cookie` line, values included.
    pub cookie_lines: Vec<String>,
    /// Lines that the browser turned down, with its reasons.
    pub rejected_cookies: Vec<(String, String)>,
}

/// The fields of all the events that are read here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fields {
    request_id: String,
    loader_id: String,
    frame_id: String,
    r#type: String,
    request: Address,
    response: Address,
    initiator: Origin,
    encoded_data_length: f64,
    error_text: String,
    canceled: bool,
    blocked_reason: Option<String>,
    cors_error_status: Value,
    headers: HashMap<String, String>,
    blocked_cookies: Vec<BlockedCookie>,
    args: Vec<Value>,
    stack_trace: Stack,
    exception_details: Value,
    entry: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    url: String,
    status: u16,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Origin {
    stack: Stack,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stack {
    call_frames: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BlockedCookie {
    blocked_reasons: Vec<String>,
    cookie_line: String,
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Of anything that has an address and a line counted from 0.
fn place_of(located: &Value) -> String {
    let line = located["lineNumber"].as_u64().filter(|_| !text_of(&located["url"]).is_empty());
    text_of(&located["url"]).to_owned() + &line.map(|line| format!(":{}", line + 1)).unwrap_or_default()
}

fn describe(remote: &Value) -> String {
    let text = remote["value"].as_str().or(remote["description"].as_str());
    text.map_or_else(|| remote["value"].to_string(), String::from)
}

impl Load {
    pub fn new(tab: String, keeps_details: bool) -> Self {
        Self { tab, keeps_details, ..Self::default() }
    }

    /// Returns something if the page may now be nearer to rest.
    pub fn note(&mut self, event: &Event<'_>) -> Option<()> {
        let now = Instant::now();
        match event.method {
            "Network.requestWillBeSent" => self.begin_request(event.parse()?, now),
            "Network.responseReceived"
            | "Network.dataReceived"
            | "Network.loadingFinished"
            | "Network.loadingFailed" => self.advance_request(event.method, event.parse()?, now),
            "Page.frameNavigated" => {
                let navigated: Value = event.parse()?;
                let frame = Some(&navigated["frame"]).filter(|frame| frame["id"] == *self.tab)?;
                self.begin_document(text_of(&frame["loaderId"]), text_of(&frame["url"]));
                Some(())
            }
            // A document that is cut short by a form or a script is never said to be parsed.
            "Page.frameStoppedLoading" if event.parse::<Fields>()?.frame_id != self.tab => None,
            "Page.domContentEventFired" | "Page.frameStoppedLoading" => {
                self.parsed.get_or_insert(now);
                Some(())
            }
            "Runtime.bindingCalled" => {
                self.asks_to_be_drawn = true;
                Some(())
            }
            "Network.responseReceivedExtraInfo" if self.keeps_details => self.note_cookies(event.parse()?),
            "Runtime.consoleAPICalled" | "Runtime.exceptionThrown" | "Log.entryAdded" if self.keeps_details => {
                self.note_message(event.parse()?)
            }
            _ => None,
        }
    }

    /// A document's request has its loader's id.
    fn begin_document(&mut self, loader: &str, url: &str) {
        let own = self.by_id.get(loader).map(|index| self.requests.swap_remove(*index));
        self.by_id = own.iter().map(|_| (loader.to_owned(), 0)).collect();
        self.requests = own.into_iter().collect();
        self.site = Url::parse(url).map(|url| site_of(&url).to_owned()).unwrap_or_default();
        self.asked.clear();
        self.messages.clear();
        self.parsed = None;
        self.activity += 1;
    }

    fn begin_request(&mut self, fields: Fields, now: Instant) -> Option<()> {
        let Fields { request_id, loader_id, r#type: kind, request, initiator, .. } = fields;
        let url = Url::parse(&request.url).ok().filter(|url| url.has_host() && self.requests.len() < MAX_REQUESTS)?;
        let caller = initiator.stack.call_frames.first().map(place_of).unwrap_or_default();
        let asks = self.asked.entry(paddock_shared::digest([&url[..Position::AfterPath], &caller])).or_default();
        *asks += 1;
        let is_chatter = self.parsed.is_some_and(|parsed| now > parsed + CHATTER_TIME);
        let hold = match kind.as_str() {
            "EventSource" | "Media" | "Prefetch" | "Preflight" => Hold::No,
            _ if is_chatter => Hold::No,
            // One address may also serve a page's every query, so these are still given a moment.
            "Fetch" | "XHR" if *asks > MAX_ASKS => Hold::Until(now + SILENCE_TIME),
            // A worker's requests have no loader, and their ends are not always reported.
            "Fetch" | "XHR" | "Script" | "Stylesheet" if site_of(&url) == self.site && !loader_id.is_empty() => {
                Hold::UntilAnswered
            }
            _ => Hold::Until(now + LINGER_TIME),
        };
        self.activity += u64::from(hold != Hold::No);
        let url = clip(&url[..Position::AfterQuery], MAX_TEXT_CHARS);
        let request = Request { url, kind, status: 0, bytes: 0, error: None, hold };
        // A redirect goes on under the same id.
        match self.by_id.get(&request_id) {
            Some(index) => self.requests[*index] = request,
            None => {
                self.by_id.insert(request_id, self.requests.len());
                self.requests.push(request);
            }
        }
        None
    }

    fn advance_request(&mut self, method: &str, fields: Fields, now: Instant) -> Option<()> {
        let request = &mut self.requests[*self.by_id.get(&fields.request_id)?];
        let is_chatter = self.parsed.is_some_and(|parsed| now > parsed + CHATTER_TIME);
        match method {
            "Network.responseReceived" => request.status = fields.response.status,
            "Network.dataReceived" => request.bytes += fields.encoded_data_length as u64,
            "Network.loadingFinished" => (request.bytes, request.hold) = (fields.encoded_data_length as u64, Hold::No),
            _ => {
                let cors = fields.cors_error_status["corsError"].as_str().map(|error| format!("CORS: {error}"));
                let blocked = fields.blocked_reason.map(|reason| format!("blocked: {reason}"));
                request.error = blocked.or(cors).or((!fields.canceled).then_some(fields.error_text));
                request.hold = Hold::No;
            }
        }
        if request.hold == Hold::UntilAnswered || (request.hold != Hold::No && !is_chatter) {
            let is_data = matches!(request.kind.as_str(), "Fetch" | "XHR" | "Ping" | "Other");
            request.hold = Hold::Until(now + if is_data { SILENCE_TIME } else { LINGER_TIME });
        }
        (method != "Network.dataReceived").then_some(())
    }

    fn note_cookies(&mut self, Fields { headers, blocked_cookies, .. }: Fields) -> Option<()> {
        let set = headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("set-cookie"));
        let room = MAX_COOKIE_LINES.saturating_sub(self.cookie_lines.len());
        self.cookie_lines
            .extend(set.flat_map(|(_, lines)| lines.lines()).take(room).map(|line| clip(line, MAX_TEXT_CHARS)));
        let rejected = blocked_cookies.into_iter().take(room);
        self.rejected_cookies.extend(
            rejected.map(|cookie| (clip(&cookie.cookie_line, MAX_TEXT_CHARS), cookie.blocked_reasons.join(", "))),
        );
        self.rejected_cookies.truncate(MAX_COOKIE_LINES);
        None
    }

    fn note_message(&mut self, fields: Fields) -> Option<()> {
        let Fields { r#type: level, args, stack_trace, exception_details: thrown, entry, .. } = fields;
        let (source, text, place) = if thrown.is_object() {
            ("exception", format!("{} {}", text_of(&thrown["text"]), describe(&thrown["exception"])), place_of(&thrown))
        } else if entry["level"] == "error" || text_of(&entry["text"]).starts_with("Mixed Content:") {
            (text_of(&entry["source"]), text_of(&entry["text"]).to_owned(), place_of(&entry))
        } else if level == "error" || level == "assert" {
            let place = stack_trace.call_frames.first().map(place_of).unwrap_or_default();
            ("console", args.iter().map(describe).collect::<Vec<_>>().join(" "), place)
        } else {
            return None;
        };
        // Failed requests are known better from their own events.
        if source != "network" && self.messages.len() < MAX_MESSAGES {
            let (text, place) = (clip(&text, MAX_TEXT_CHARS), clip(&place, MAX_TEXT_CHARS));
            self.messages.push(Message { source: source.to_owned(), text, place });
        }
        None
    }

    /// Until when requests hold the visit up, if no more news comes. Nothing means that only news can end the wait.
    pub fn busy_until(&self) -> Option<Instant> {
        self.requests.iter().try_fold(self.parsed?, |latest, request| match request.hold {
            Hold::No => Some(latest),
            Hold::Until(until) => Some(latest.max(until)),
            Hold::UntilAnswered => None,
        })
    }
}
