//! The DevTools protocol over Chromium's pipe. Events are handled in the order in which they were sent, before any
//! later reply is delivered, so the answer to a call proves that every earlier event has been seen.

use std::{
    borrow::Cow,
    collections::HashMap,
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use bytes::{Bytes, BytesMut};
use chromiumoxide::Command;
use futures::{Stream, StreamExt};
use paddock_proto::Reason;
use paddock_shared::{Failure, lock};
use regex::bytes::{Captures, Regex};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::{
    io::{AsyncRead, AsyncWriteExt},
    net::unix::pipe,
    sync::{mpsc, oneshot},
};
use tokio_util::{
    codec::{AnyDelimiterCodec, AnyDelimiterCodecError, Decoder, FramedRead},
    sync::CancellationToken,
};

/// Chromium's own limit for one message.
const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// A browser that leaves this many commands unread has hung, and is given up.
const MAX_UNREAD_COMMANDS: usize = 16_384;

/// Empty for the browser itself.
pub type SessionId = Arc<str>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum CdpError {
    #[error("the browser has gone")]
    BrowserGone,
    /// Most often the document, frame or tab went away first.
    #[error("{0}")]
    Refused(String),
}

impl From<CdpError> for Failure {
    fn from(error: CdpError) -> Self {
        match error {
            CdpError::BrowserGone => Failure::new(Reason::NodeLost, error.to_string()),
            CdpError::Refused(message) => {
                Failure::new(Reason::ActionInvalid, format!("the browser refused: {message}"))
            }
        }
    }
}

pub struct Event<'a> {
    pub session: &'a str,
    pub method: &'a str,
    params: &'a RawValue,
}

impl Event<'_> {
    /// Events are decoded into small types of our own: Chromium adds fields and variants faster than any crate.
    pub fn parse<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.params.get())
            .inspect_err(|error| tracing::debug!(self.method, %error, "an event did not parse"))
            .ok()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Incoming<'a> {
    id: Option<u64>,
    #[serde(default)]
    session_id: &'a str,
    #[serde(default)]
    method: &'a str,
    #[serde(borrow, alias = "result")]
    params: Option<&'a RawValue>,
    error: Option<chromiumoxide::types::Error>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outgoing<'a, P> {
    id: u64,
    #[serde(skip_serializing_if = "str::is_empty")]
    session_id: &'a str,
    method: &'a str,
    params: &'a P,
}

type Answer = Result<Box<RawValue>, CdpError>;

pub struct Cdp {
    next_id: AtomicU64,
    outgoing: mpsc::Sender<Vec<u8>>,
    awaited: Mutex<HashMap<u64, (SessionId, oneshot::Sender<Answer>)>>,
    pub gone: CancellationToken,
}

impl Cdp {
    /// The receiver goes to [`Cdp::pump`].
    pub fn new() -> (Arc<Self>, mpsc::Receiver<Vec<u8>>) {
        let (outgoing, commands) = mpsc::channel(MAX_UNREAD_COMMANDS);
        (
            Arc::new(Self {
                next_id: AtomicU64::new(1),
                outgoing,
                awaited: Mutex::default(),
                gone: CancellationToken::new(),
            }),
            commands,
        )
    }

    /// The command is sent at once, so several can be under way before the first is awaited.
    pub fn call<C: Command>(
        &self,
        session: &SessionId,
        command: C,
    ) -> impl Future<Output = Result<C::Response, CdpError>> + use<C> {
        self.call_untyped(session, &command.identifier(), &command)
    }

    /// For commands whose typed form is too strict for what Chromium sends, or would drop fields.
    pub fn call_untyped<P: Serialize, T: DeserializeOwned>(
        &self,
        session: &SessionId,
        method: &str,
        params: &P,
    ) -> impl Future<Output = Result<T, CdpError>> + use<P, T> {
        let (id, (sender, receiver)) = (self.next_id.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        lock(&self.awaited).insert(id, (session.clone(), sender));
        self.write(&Outgoing { id, session_id: session, method, params });
        let gone = self.gone.clone();
        async move {
            let answer =
                gone.run_until_cancelled(receiver).await.and_then(Result::ok).ok_or(CdpError::BrowserGone)??;
            serde_json::from_str(answer.get())
                .map_err(|error| CdpError::Refused(format!("its answer did not parse: {error}")))
        }
    }

    /// Sends a command whose answer does not matter.
    pub fn post<C: Command>(&self, session: &str, command: C) {
        self.post_untyped(session, &command.identifier(), &command);
    }

    pub fn post_untyped(&self, session: &str, method: &str, params: &impl Serialize) {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        self.write(&Outgoing { id, session_id: session, method, params });
    }

    fn write(&self, message: &impl Serialize) {
        let mut bytes = serde_json::to_vec(message).expect("commands have a JSON form");
        bytes.push(0);
        if self.outgoing.try_send(bytes).is_err() {
            self.gone.cancel();
        }
    }

    /// Chromium never answers what a closed session was asked.
    pub fn abandon(&self, session: &str) {
        for (_, (_, sender)) in lock(&self.awaited).extract_if(|_, (asked, _)| **asked == *session) {
            let _ = sender.send(Err(CdpError::Refused("the page has closed".to_owned())));
        }
    }

    /// Moves messages both ways until the browser goes.
    pub async fn pump(
        &self,
        mut commands: mpsc::Receiver<Vec<u8>>,
        mut to: pipe::Sender,
        from: pipe::Receiver,
        on_event: impl Fn(Event<'_>),
    ) {
        let writing = async {
            let mut batch = Vec::new();
            while commands.recv_many(&mut batch, 256).await > 0
                && to.write_all(&std::mem::take(&mut batch).concat()).await.is_ok()
            {}
        };
        let reading = messages(from, MAX_MESSAGE_BYTES).for_each(|message| {
            self.receive(&well_formed(&message), &on_event);
            std::future::ready(())
        });
        tokio::select! {
            () = writing => {}
            () = reading => {}
            () = self.gone.cancelled() => {}
        }
        self.gone.cancel();
    }

    fn receive(&self, message: &[u8], on_event: &impl Fn(Event<'_>)) {
        let message = String::from_utf8_lossy(message);
        let Ok(Incoming { id, session_id, method, params, error }) = serde_json::from_str(&message) else {
            return tracing::warn!("the browser sent a message that is not JSON");
        };
        let params = params.unwrap_or(RawValue::NULL);
        let Some(id) = id else { return on_event(Event { session: session_id, method, params }) };
        if let Some((_, sender)) = lock(&self.awaited).remove(&id) {
            let _ =
                sender.send(error.map_or_else(|| Ok(params.to_owned()), |error| Err(CdpError::Refused(error.message))));
        }
    }
}

/// Drops a message that is too long. A page caused it, and only that page's run is then left waiting.
struct Lenient(AnyDelimiterCodec);

impl Decoder for Lenient {
    type Item = Bytes;
    type Error = AnyDelimiterCodecError;

    fn decode(&mut self, received: &mut BytesMut) -> Result<Option<Bytes>, Self::Error> {
        self.0.decode(received).or_else(|_| self.decode(received))
    }
}

fn messages(from: impl AsyncRead + Unpin, max_bytes: usize) -> impl Stream<Item = Bytes> {
    let codec = Lenient(AnyDelimiterCodec::new_with_max_length(vec![0], Vec::new(), max_bytes));
    FramedRead::with_capacity(from, codec, 256 << 10).filter_map(async |message| message.ok())
}

/// Pages may hold half of a surrogate pair, which no Rust string can.
fn well_formed(json: &[u8]) -> Cow<'_, [u8]> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u[dD][89a-fA-F]..").expect("the pattern is valid")
    });
    ESCAPES.replace_all(
        json,
        |found: &Captures<'_>| if found[0].len() == 6 { br"\ufffd".to_vec() } else { found[0].to_vec() },
    )
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;

    #[tokio::test]
    async fn messages_go_on_after_one_that_is_too_long() {
        let read: Vec<_> = super::messages(&b"one\0far too long\0two\0"[..], 8).collect().await;
        assert_eq!(read, ["one", "two"]);
    }

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let mended = super::well_formed(br#""a\ud83d \ud83d\ude00 \\ud83d \ude00""#);
        assert_eq!(serde_json::from_slice::<String>(&mended).unwrap(), "a\u{fffd} 😀 \\ud83d \u{fffd}");
    }
}
