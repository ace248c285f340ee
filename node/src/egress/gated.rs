//! A write's way through the proxy: to the gate, then the ledger, and only then the site.

use std::{sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use futures::{StreamExt, stream};
use http::{Response, StatusCode};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::{Frame, Incoming};
use paddock_proto::{Reason, RequestFate};
use paddock_shared::Failure;
use tokio::sync::oneshot;

use super::{
    Egress,
    dial::Purpose,
    forward::Exchange,
    gate::{Decision, Outcome, Sighting, WriteId},
    listen::status_only,
    replies::stream_and_copy,
    upstream::{Body, NoReply, whole},
    write::Write,
};

/// This much of a body is read before the gate decides. The rest of an upload streams through.
const MAX_INSPECTED_BYTES: usize = 2 << 20;
/// The browser reports a request at about the time that it arrives here. A shared worker's is never reported.
const SIGHTING_TIME: Duration = Duration::from_millis(50);

/// Keeps a step from ending while a write is on its way to the gate.
struct Arrival(Arc<Egress>);

impl Arrival {
    fn new(egress: Arc<Egress>) -> Self {
        egress.change(|traffic| traffic.arriving += 1);
        Self(egress)
    }
}

impl Drop for Arrival {
    fn drop(&mut self) {
        self.0.change(|traffic| traffic.arriving -= 1);
    }
}

/// The start of the body, whether that is all of it, and the body again for sending on.
async fn inspect(mut body: Incoming) -> Result<(Bytes, bool, Body), hyper::Error> {
    let mut start = BytesMut::new();
    while start.len() < MAX_INSPECTED_BYTES {
        let Some(frame) = body.frame().await else {
            let start = start.freeze();
            return Ok((start.clone(), true, whole(start)));
        };
        start.extend_from_slice(&frame?.into_data().unwrap_or_default());
    }
    let start = start.freeze();
    let again = stream::iter([Ok(Frame::data(start.clone()))]).chain(BodyStream::new(body));
    Ok((start.slice(..MAX_INSPECTED_BYTES), false, StreamBody::new(again).boxed_unsync()))
}

impl Exchange {
    pub async fn write(self, body: Incoming) -> Response<Body> {
        let arrival = Arrival::new(self.egress.clone());
        let Ok((start, is_whole, body)) = inspect(body).await else { return status_only(StatusCode::BAD_REQUEST) };
        let Some(write) = Write::of(&self.head.method, &self.url, &self.head.headers, &start, is_whole).await else {
            drop(arrival);
            return self.read(Some(body)).await;
        };
        // It goes on in a task of its own: what the site answers must be learnt even if the page stops waiting.
        let (page, reply) = oneshot::channel();
        self.egress.tasks.clone().spawn(self.pass_gate(write, body, arrival, page));
        reply.await.unwrap_or_else(|_| status_only(StatusCode::BAD_GATEWAY))
    }

    async fn sighting(&self) -> Sighting {
        let mut traffic = self.egress.traffic.subscribe();
        let seen = async {
            loop {
                let mut found = None;
                self.egress.traffic.send_if_modified(|traffic| {
                    found = traffic.take_sighting(self.head.method.as_str(), &self.url);
                    false
                });
                match found {
                    Some(sighting) => return sighting,
                    None => drop(traffic.changed().await),
                }
            }
        };
        tokio::time::timeout(SIGHTING_TIME, seen).await.unwrap_or_default()
    }

    async fn pass_gate(
        mut self,
        write: Write,
        body: Body,
        arrival: Arrival,
        mut page: oneshot::Sender<Response<Body>>,
    ) {
        let sighting = self.sighting().await;
        let access = self.access.clone();
        // Held from the decision to the claim, so that the step cannot settle its entry between the two.
        let mut entry = access.entries.lock().await;
        let decision = self.egress.change(|traffic| {
            let is_own_host = traffic.is_own_host(&self.url, &access.rules);
            let decision = traffic.gate.decide(&write, &sighting, is_own_host);
            traffic.wire.background += u32::from(is_own_host && decision == Decision::Background);
            traffic.wire.stopped += u32::from(is_own_host && matches!(decision, Decision::Stop(_)));
            traffic.held_own_write |= decision == Decision::Hold { is_own: true };
            decision
        });
        drop(arrival);
        let id = match decision {
            Decision::Own(id) => id,
            Decision::Background => {
                drop(entry);
                return drop(page.send(self.send_background(body).await));
            }
            Decision::Replay(first, why) => {
                drop(entry);
                return self.replay(first, why, page).await;
            }
            Decision::Stop(why) => return drop(page.send(self.stop(why))),
            Decision::Hold { .. } => {
                let why =
                    "no write goes out in a dry run or during `verify`; if it only reads, list its path in `reads`";
                return drop(page.send(self.stop(why)));
            }
        };
        let copy = self.egress.change(|traffic| traffic.replies.expect(id));
        self.head.extensions.insert(id);
        let claimed = entry.claim(write.is_sign_in_hop).await;
        let after_reply = entry.boundary("after-reply");
        drop(entry);
        let response = match claimed {
            Ok(()) => self.send_own(id, body, &mut page, after_reply).await,
            Err(failure) => {
                let response = self.stop(&format!("the ledger gave no entry: {failure}"));
                self.egress.change(|traffic| {
                    traffic.gate.finish(id, Outcome::NotSent);
                    traffic.claim_failure = Some(failure);
                });
                response
            }
        };
        stream_and_copy(response, page, copy).await;
    }

    async fn send_own(
        &self,
        id: WriteId,
        body: Body,
        page: &mut oneshot::Sender<Response<Body>>,
        after_reply: impl Future<Output = ()>,
    ) -> Response<Body> {
        let method = self.head.method.as_str();
        self.egress.change(|traffic| {
            traffic.log(Some(id), method, &self.url, RequestFate::Failed, 0, "no reply within the step")
        });
        let mut sending = std::pin::pin!(self.send(Purpose::Writes, body));
        let reply = tokio::select! {
            reply = &mut sending => reply,
            () = page.closed() => {
                self.egress.change(|traffic| traffic.gate.abandon(id));
                sending.await
            }
        };
        after_reply.await;
        let outcome = match &reply {
            Ok(response) => Outcome::Status(response.status().as_u16()),
            Err(NoReply::Lost(_)) => Outcome::Lost,
            Err(NoReply::NotSent(_) | NoReply::UpgradeToHttps) => Outcome::NotSent,
        };
        let response = self.relay(reply);
        self.egress.change(|traffic| {
            traffic.gate.finish(id, outcome);
            if let Outcome::Status(status) = outcome {
                traffic.log(Some(id), method, &self.url, RequestFate::Answered, status, "");
            }
        });
        response
    }

    fn log_unclaimed(&self, fate: RequestFate, status: u16, detail: &str) {
        self.egress.change(|traffic| traffic.log(None, self.head.method.as_str(), &self.url, fate, status, detail));
    }

    async fn send_background(&self, body: Body) -> Response<Body> {
        let reply = self.send(Purpose::Writes, body).await;
        if let Ok(response) = &reply {
            self.log_unclaimed(RequestFate::Answered, response.status().as_u16(), "background");
        }
        self.relay(reply)
    }

    async fn replay(&self, first: WriteId, why: &str, mut page: oneshot::Sender<Response<Body>>) {
        self.log_unclaimed(RequestFate::Stopped, 0, why);
        let copy = self.egress.traffic.borrow().replies.replay(first);
        let copy = tokio::select! {
            copy = copy => copy,
            () = page.closed() => return,
        };
        drop(page.send(copy.unwrap_or_else(|| self.stop("the reply to the first write is not kept"))));
    }

    fn stop(&self, why: &str) -> Response<Body> {
        self.answer_for_site(
            RequestFate::Stopped,
            Failure::new(Reason::NavigationFailed, format!("the write was stopped: {why}")),
        )
    }
}
