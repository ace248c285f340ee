//! An attempt's calls to the coordinator: the one way back. Every text that leaves a run is redacted here,
//! but for sessions and checkpoints, which are sealed, and the text of a page read, which anybody can see.

use std::sync::Mutex;

use paddock_proto::{node_service_client::NodeServiceClient, *};
use paddock_shared::{
    Failure,
    budget::to_proto,
    connect::Connection,
    lock,
    spec::{declared_secrets, hide_header_values},
    task::until_answered,
    telemetry,
    text::clip,
};
use serde_json::Value;
use tokio::time::Instant;

use crate::redact::Redactor;

/// Of any one text in a record. It is cut after it is redacted, so that no cut hides a secret from the redactor.
const MAX_TEXT_CHARS: usize = 2000;

pub type Client = NodeServiceClient<Connection>;

pub struct Link {
    client: Client,
    lease: Lease,
    redactor: Mutex<Redactor>,
}

/// Sends a call until it is answered. The run's budget and its lease bound the time.
macro_rules! send {
    ($link:ident.$method:ident($request:expr)) => {{
        let request = $request;
        until_answered(|| {
            let (mut client, request) = ($link.client.clone(), request.clone());
            async move { client.$method(request).await }
        })
        .await
    }};
}

impl Link {
    pub fn new(client: Client, lease: Lease) -> Self {
        Self { client, lease, redactor: Mutex::default() }
    }

    pub fn redactor(&self) -> std::sync::MutexGuard<'_, Redactor> {
        lock(&self.redactor)
    }

    pub fn boundary(&self, name: &str, step: u32) -> impl Future<Output = ()> + use<> {
        crate::boundary::reach(name, &self.lease.run_id, step)
    }

    fn lease(&self) -> Option<Lease> {
        Some(self.lease.clone())
    }

    fn clean<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        let redactor = self.redactor();
        for text in texts {
            *text = clip(&redactor.redact(text), MAX_TEXT_CHARS);
        }
    }

    pub async fn claim(&self, mut claim: ClaimEffectRequest) -> Result<(), Failure> {
        self.clean([&mut claim.action]);
        send!(self.claim_effect(ClaimEffectRequest { lease: self.lease(), ..claim })).map(drop)
    }

    pub async fn settle(&self, mut settlement: SettleEffectRequest) -> Result<(), Failure> {
        self.clean([&mut settlement.why]);
        send!(self.settle_effect(SettleEffectRequest { lease: self.lease(), ..settlement })).map(drop)
    }

    pub async fn store(&self, mut batch: StoreStepsRequest) -> Result<(), Failure> {
        for record in &mut batch.records {
            record.settings = record.settings.take().and_then(|mut settings| {
                declared_secrets(&mut settings).for_each(|(_, secret)| secret.source = None);
                hide_header_values(&mut settings);
                self.redacted(&settings)
            });
            record.written = record.written.take().and_then(|step| self.redacted(&step));
            let StepRecord {
                action,
                why,
                url,
                element,
                effect,
                requests,
                console_errors,
                dialogs,
                downloads,
                actor_reasoning,
                checker_reasoning,
                ..
            } = record;
            self.clean([action, why, url, actor_reasoning, checker_reasoning]);
            self.clean(
                console_errors
                    .iter_mut()
                    .chain(dialogs)
                    .chain(element.iter_mut().map(|element| &mut element.description)),
            );
            self.clean(downloads.iter_mut().flat_map(|download| [&mut download.name, &mut download.url]));
            self.clean(effect.iter_mut().flat_map(|effect| [&mut effect.action, &mut effect.why]));
            self.clean(
                requests.iter_mut().flat_map(|request| [&mut request.method, &mut request.url, &mut request.detail]),
            );
        }
        if let Some(output) = &mut batch.output
            && let Value::Object(clean) = self.redactor().redact_json(json::from_struct(output).into())
        {
            *output = json::to_struct(clean);
        }
        send!(self.store_steps(StoreStepsRequest { lease: self.lease(), ..batch })).map(drop)
    }

    pub async fn call_model(
        &self,
        role: ModelRole,
        mut prompt: Prompt,
        deadline: Instant,
        replan: bool,
    ) -> Result<String, Failure> {
        prompt.turns = prompt.turns.iter().map(|turn| self.redactor().redact(turn)).collect();
        let (time, traceparent) = (
            to_proto(deadline.saturating_duration_since(Instant::now())),
            telemetry::traceparent(&tracing::Span::current()),
        );
        let request = CallModelRequest {
            lease: self.lease(),
            role: role.into(),
            prompt: Some(prompt),
            time,
            replan,
            traceparent,
        };
        Ok(send!(self.call_model(request))?.text)
    }

    pub async fn recording(&self, step: u32) -> Result<Option<Recording>, Failure> {
        Ok(send!(self.get_recording(GetRecordingRequest { lease: self.lease(), step }))?.recording)
    }

    /// One that would hold a secret is not kept.
    pub async fn keep_recording(&self, step: u32, recording: Recording) -> Result<(), Failure> {
        if self.redacted(&recording).as_ref() != Some(&recording) {
            return Ok(());
        }
        send!(self.put_recording(PutRecordingRequest { lease: self.lease(), step, recording: Some(recording) }))
            .map(drop)
    }

    pub async fn saved_session(&self) -> Result<String, Failure> {
        Ok(send!(self.get_session(GetSessionRequest { lease: self.lease() }))?.session)
    }

    /// Like a checkpoint, it is not redacted: the coordinator seals it.
    pub async fn save_session(&self, session: String) -> Result<(), Failure> {
        send!(self.put_session(PutSessionRequest { lease: self.lease(), session })).map(drop)
    }

    fn redacted<M: Described>(&self, message: &M) -> Option<M> {
        let clean = self.redactor().redact_json(serde_json::from_slice(&json::encode(message)).ok()?);
        json::decode(clean.to_string().as_bytes()).ok()
    }

    pub async fn end(&self, mut ending: EndAttemptRequest) -> Result<(), Failure> {
        self.clean([&mut ending.message]);
        send!(self.end_attempt(EndAttemptRequest { lease: self.lease(), ..ending })).map(drop)
    }
}
