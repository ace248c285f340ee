//! The link that nodes dial.

use std::pin::Pin;

use futures::{Stream, StreamExt, future::try_join_all, try_join};
use paddock_proto::{node_service_server::NodeService, *};
use paddock_shared::{
    Failure, LINK_VERSION,
    budget::{Money, to_proto},
    is_id, span_under, task, telemetry,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};
use tracing::Instrument;

use super::{Api, Reply};
use crate::{
    auth::Caller,
    confine,
    controls::MAX_NAME_BYTES,
    fleet::LinkId,
    ledger,
    metrics::METRICS,
    state::{Ending, Entry, RunDocument, output_json},
    vault::Purpose,
};

/// More messages than a node has slots.
const OUTBOX_MESSAGES: usize = 16_384;

/// Takes the node out of the fleet when its stream ends, however that happens.
struct Attachment(Api, LinkId);

impl Drop for Attachment {
    fn drop(&mut self) {
        self.0.0.fleet.detach(self.1, None);
    }
}

#[tonic::async_trait]
impl NodeService for Api {
    type AttachStream = Pin<Box<dyn Stream<Item = Result<AttachResponse, Status>> + Send>>;

    async fn attach(&self, request: Request<Streaming<AttachRequest>>) -> Reply<Self::AttachStream> {
        let (node, mut inbox) = self.open(request)?;
        let hello = inbox.message().await?.unwrap_or_default();
        if hello.link_version != LINK_VERSION {
            let message = format!(
                "the node speaks link version {} and the coordinator {LINK_VERSION}; upgrade the older one",
                hello.link_version
            );
            return Err(Failure::new(Reason::VersionMismatch, message).into());
        }
        let name = hello.node;
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
            return Err(Failure::invalid(format!("a node's name is one line of 1 to {MAX_NAME_BYTES} bytes")).into());
        }
        let (outbox, outgoing) = mpsc::channel(OUTBOX_MESSAGES);
        let attachment =
            Attachment(self.clone(), self.0.fleet.attach(name.clone(), node, self.0.is_cordoned(&name), outbox));
        let own_addresses = self.0.own_addresses.iter().map(ToString::to_string).collect();
        let welcome = Welcome { own_addresses, lease_time: to_proto(self.0.policy.lease_time) };
        self.0.fleet.send(attachment.1, attach_response::Message::Welcome(welcome));
        self.0.fleet.hear(attachment.1, hello.free_slots, hello.report)?;
        METRICS.browsers_replaced(&hello.browser_restarts);
        tracing::info!(node = name, "a node attached");
        let reader = task::spawn(async move {
            let Attachment(Api(farm), link) = &attachment;
            let listening = async {
                while let Ok(Some(AttachRequest { free_slots, report, browser_restarts, .. })) = inbox.message().await {
                    METRICS.browsers_replaced(&browser_restarts);
                    farm.fleet.hear(*link, free_slots, report)?;
                }
                Ok(())
            };
            farm.fleet.detach(*link, farm.unless_stopping(listening).await.flatten().err());
        });
        Ok(Response::new(Box::pin(ReceiverStream::new(outgoing).inspect(move |_| _ = &reader))))
    }

    async fn renew_leases(&self, request: Request<RenewLeasesRequest>) -> Reply<RenewLeasesResponse> {
        let (node, RenewLeasesRequest { leases }) = self.open(request)?;
        // One that is not this node's is answered for as lost.
        let leases: Vec<Lease> =
            leases.into_iter().map(|lease| self.0.check_lease(Some(lease), &node).unwrap_or_default()).collect();
        let renewals = self.0.state.renew(&leases, self.0.policy.lease_time).await?;
        Ok(Response::new(RenewLeasesResponse { renewals }))
    }

    async fn claim_effect(&self, request: Request<ClaimEffectRequest>) -> Reply<ClaimEffectResponse> {
        let (node, request) = self.open(request)?;
        let (lease, kind) = (self.0.check_lease(request.lease.clone(), &node)?, request.kind());
        if !is_id(&request.id) || request.step == 0 || matches!(kind, EffectKind::Unspecified | EffectKind::Continue) {
            return Err(Failure::invalid("a claim needs an id, a step and a kind").into());
        }
        let ClaimEffectRequest { id, step, action, by_agent, verifiable, checkpoint, .. } = request;
        let checkpoint = self.seal(&id, checkpoint);
        let entry = Entry { id, step, kind, action, by_agent, verifiable, ..Entry::default() };
        ledger::claim(&self.0.state, &self.0.store, &lease, &entry, checkpoint).await.inspect_err(|refusal| {
            if matches!(refusal.reason, Reason::EffectUnknown | Reason::ResumeWouldRepeat) {
                METRICS.repeat_stopped("ledger");
            }
        })?;
        Ok(Response::new(ClaimEffectResponse {}))
    }

    async fn settle_effect(&self, request: Request<SettleEffectRequest>) -> Reply<SettleEffectResponse> {
        let (node, request) = self.open(request)?;
        let (lease, state) = (self.0.check_lease(request.lease.clone(), &node)?, request.state());
        if matches!(state, EffectState::Unspecified | EffectState::Claimed) {
            return Err(Failure::invalid("an entry is settled with a final state").into());
        }
        let SettleEffectRequest { id, why, checkpoint, .. } = request;
        self.0.state.settle(&lease, &id, state, &why, self.seal(&id, checkpoint)).await?;
        Ok(Response::new(SettleEffectResponse {}))
    }

    async fn store_steps(&self, request: Request<StoreStepsRequest>) -> Reply<StoreStepsResponse> {
        let (node, StoreStepsRequest { lease, records, files, output }) = self.open(request)?;
        let (lease, store) = (self.0.check_lease(lease, &node)?, &self.0.store);
        let run = self.0.state.read_leased(&lease).await?;
        let first = records.first().map_or(0, |record| record.number);
        let in_order =
            (first..).zip(&records).all(|(number, record)| record.number == number && record.attempt == run.attempts);
        if first == 0 || !in_order || !files.keys().all(|name| name.starts_with(&format!("{}-", run.attempts))) {
            return Err(Failure::invalid("records and files must be the attempt's own, and in order").into());
        }
        let put_files: Vec<_> =
            files.iter().map(|(name, content)| store.put_file(&run.id, name, content.clone())).collect();
        let put_steps: Vec<_> = records.iter().map(|record| store.put_step(&run.id, record)).collect();
        try_join!(try_join_all(put_files), try_join_all(put_steps))?;
        let output = output.as_ref().map(output_json);
        self.0.state.record(&lease, first, first + records.len() as u32 - 1, output).await?;
        records
            .iter()
            .filter(|record| record.number as usize > run.records.len())
            .for_each(|record| METRICS.step(&run, record));
        Ok(Response::new(StoreStepsResponse {}))
    }

    async fn end_attempt(&self, request: Request<EndAttemptRequest>) -> Reply<EndAttemptResponse> {
        let (node, request) = self.open(request)?;
        let (lease, reason) = (self.0.check_lease(request.lease.clone(), &node)?, request.reason());
        let EndAttemptRequest { mut message, failed_step, .. } = request;
        // A failover may have lost the run's entries since it began, and a run that has not passed is likely to be retried.
        if reason != Reason::Unspecified {
            let run = self.0.state.read_leased(&lease).await?;
            if let Err(failure) = ledger::recover(&self.0.state, &self.0.store, &run.ledger).await {
                tracing::warn!(%failure, "the ledger was not compared with the store");
            }
            if let Some(domains) = self.0.domains_of(&run.organisation).filter(|_| reason == Reason::SiteRefused) {
                message = format!("{message}; {}", confine::describe(&run.organisation, &domains));
            }
        }
        self.0.state.end_attempt(&lease, &Ending { reason, message, failed_step, ..Ending::default() }).await?;
        Ok(Response::new(EndAttemptResponse {}))
    }

    async fn call_model(&self, request: Request<CallModelRequest>) -> Reply<CallModelResponse> {
        let (node, request) = self.open(request)?;
        let run = self.leased(request.lease.clone(), &node).await?;
        let daily_cap =
            self.0.directory.read().organisation(&run.organisation).and_then(|its| its.quota?.daily_cost_usd);
        let gateway = self.0.gateway.as_ref().ok_or_else(|| {
            Failure::new(Reason::ModelNotConfigured, "this coordinator has no model; give every one the same --model")
        })?;
        let span = span_under!(&request.traceparent, "model call");
        telemetry::note_budgets(&span, run.budgets());
        Ok(Response::new(CallModelResponse {
            text: gateway.call(&self.0.state, request, daily_cap.map(|cap| Money(cap.micros))).instrument(span).await?,
        }))
    }

    async fn get_recording(&self, request: Request<GetRecordingRequest>) -> Reply<GetRecordingResponse> {
        let (node, GetRecordingRequest { lease, step }) = self.open(request)?;
        let name = recording_name(&self.leased(lease, &node).await?, step)?;
        let sealed = self.0.store.recording(&name).await?;
        let recording = sealed.and_then(|sealed| self.0.vault.open(Purpose::Recording { name: &name }, &sealed).ok());
        Ok(Response::new(GetRecordingResponse { recording }))
    }

    async fn put_recording(&self, request: Request<PutRecordingRequest>) -> Reply<PutRecordingResponse> {
        let (node, PutRecordingRequest { lease, step, recording }) = self.open(request)?;
        let run = self.leased(lease, &node).await?;
        if !run.fork {
            let name = recording_name(&run, step)?;
            self.0
                .store
                .put_recording(
                    &name,
                    self.0.vault.seal(Purpose::Recording { name: &name }, &recording.unwrap_or_default()),
                )
                .await?;
        }
        Ok(Response::new(PutRecordingResponse {}))
    }

    async fn get_session(&self, request: Request<GetSessionRequest>) -> Reply<GetSessionResponse> {
        let (node, GetSessionRequest { lease }) = self.open(request)?;
        let run = self.leased(lease, &node).await?;
        Ok(Response::new(GetSessionResponse { session: self.0.session(&run.scope(), &run.from_session).await? }))
    }

    async fn put_session(&self, request: Request<PutSessionRequest>) -> Reply<PutSessionResponse> {
        let (node, PutSessionRequest { lease, session }) = self.open(request)?;
        self.0.save_session(&self.leased(lease, &node).await?, &session).await?;
        Ok(Response::new(PutSessionResponse {}))
    }
}

/// A recording serves the same sentence after the same actions, from the same first page.
fn recording_name(run: &RunDocument, step: u32) -> Result<String, Failure> {
    run.step_digests
        .get((step as usize).wrapping_sub(1))
        .cloned()
        .ok_or_else(|| Failure::invalid("the run has no such step"))
}

impl Api {
    async fn leased(&self, lease: Option<Lease>, node: &Caller) -> Result<RunDocument, Failure> {
        self.0.state.read_leased(&self.0.check_lease(lease, node)?).await
    }

    fn seal(&self, entry: &str, checkpoint: Option<Checkpoint>) -> Option<String> {
        checkpoint.map(|checkpoint| self.0.vault.seal(Purpose::Checkpoint { entry }, &checkpoint))
    }
}
