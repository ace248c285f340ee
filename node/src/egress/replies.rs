//! Copies of the replies to own writes, for the twins that must get them in place of the site's.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_stream::wrappers::ReceiverStream;

use super::{
    gate::WriteId,
    upstream::{Body, whole},
};

/// A twin of a write with a longer reply gets an error.
const MAX_COPY_BYTES: usize = 2 << 20;
/// The oldest go first. Together with the size, this bounds a run's memory.
const MAX_COPIES: usize = 16;

#[derive(Clone)]
pub struct Copy {
    status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
}

#[derive(Default)]
pub struct Replies(BTreeMap<WriteId, watch::Receiver<Option<Copy>>>);

impl Replies {
    pub fn expect(&mut self, id: WriteId) -> watch::Sender<Option<Copy>> {
        if self.0.len() >= MAX_COPIES {
            self.0.pop_first();
        }
        let (sender, receiver) = watch::channel(None);
        self.0.insert(id, receiver);
        sender
    }

    pub fn retain(&mut self, is_needed: impl Fn(WriteId) -> bool) {
        self.0.retain(|id, _| is_needed(*id));
    }

    /// Waits for the whole reply. There is none if it was too long, broke off or is no longer kept.
    pub fn replay(&self, id: WriteId) -> impl Future<Output = Option<Response<Body>>> + use<> {
        let copy = self.0.get(&id).cloned();
        async move {
            let Copy { status, headers, body } = copy?.wait_for(Option::is_some).await.ok()?.clone()?;
            let mut response = Response::new(whole(body));
            (*response.status_mut(), *response.headers_mut()) = (status, headers);
            Some(response)
        }
    }
}

/// Streams `response` to the page as it comes, and keeps a copy even if the page has stopped listening.
pub async fn stream_and_copy(
    response: Response<Body>,
    page: oneshot::Sender<Response<Body>>,
    copy: watch::Sender<Option<Copy>>,
) {
    let (head, mut body) = response.into_parts();
    let (status, headers) = (head.status, head.headers.clone());
    let (frames, stream) = mpsc::channel::<Result<Frame<Bytes>, hyper::Error>>(4);
    let _ = page.send(Response::from_parts(head, StreamBody::new(ReceiverStream::new(stream)).boxed_unsync()));
    let mut kept = Some((copy, Vec::new()));
    while let Some(frame) = body.frame().await {
        match (&frame, &mut kept) {
            (Ok(frame), Some((_, bytes))) if bytes.len() < MAX_COPY_BYTES => {
                bytes.extend(frame.data_ref().into_iter().flatten())
            }
            _ => kept = None,
        }
        if frames.send(frame).await.is_err() && kept.is_none() {
            return;
        }
    }
    if let Some((copy, bytes)) = kept {
        copy.send_replace(Some(Copy { status, headers, body: bytes.into() }));
    }
}
