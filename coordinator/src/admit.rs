//! Takes a run in: validates it, checks its addresses, seals it and queues it.

use std::time::Duration;

use futures::future::try_join_all;
use paddock_proto::{Reason, Run, RunSpec, Step};
use paddock_shared::{
    Failure, digest, random_id,
    sites::host_of,
    spec::{MAX_KEY_BYTES, ValidRun},
    telemetry,
};
use prost::Message;
use tracing::Span;

use crate::{Farm, ledger, state::RunDocument, vault::Purpose};

/// A name that resolves more slowly is left to the node, which checks every connection anyway.
const LOOK_UP_TIME: Duration = Duration::from_millis(500);

impl Farm {
    pub async fn admit(&self, request_id: String, spec: RunSpec) -> Result<Run, Failure> {
        if request_id.len() > MAX_KEY_BYTES {
            return Err(Failure::invalid(format!("`request_id` is longer than {MAX_KEY_BYTES} bytes; use a UUID")));
        }
        let digest_of_request = self.vault.fingerprint(&[&spec.encode_to_vec()]);
        let valid = match self.check(spec).await {
            Ok(valid) => valid,
            // A repeat gets the first run even if today's policy would refuse it, for that run may have paid.
            Err(refusal) => {
                return match self.state.read_request(&digest([&request_id])).await? {
                    Some(first) if first.run.digest_of_request == digest_of_request => Ok(first.to_run()),
                    Some(_) => Err(Failure { reason: Reason::RequestIdReused, ..refusal }),
                    None => Err(refusal),
                };
            }
        };

        let id = random_id();
        let request = if request_id.is_empty() { &id } else { &request_id };
        let spec = &valid.spec;
        let effect_key = if spec.effect_key.is_empty() { request } else { &spec.effect_key };
        let ledger = match (spec.dry_run, spec.fork) {
            (true, _) => digest(["dry run", &id]),
            (_, true) => digest(["fork", effect_key]),
            _ => digest(["key", effect_key]),
        };
        ledger::recover(&self.state, &self.store, &ledger).await?;
        let steps: Vec<Vec<u8>> = valid.steps.iter().map(Message::encode_to_vec).collect();
        let run = RunDocument {
            request: digest([request]),
            digest_of_request,
            digest: self.vault.fingerprint(&steps.iter().map(Vec::as_slice).collect::<Vec<_>>()),
            step_digests: self.step_digests(&valid),
            pool: self.pool.clone(),
            ledger,
            effect_key: effect_key.clone(),
            dry_run: spec.dry_run,
            fork: spec.fork,
            // The path and query may hold a token, and nothing here can redact it.
            url: valid.url.origin().ascii_serialization(),
            site: host_of(&valid.url).to_owned(),
            trace_id: telemetry::trace_id(&Span::current()),
            traceparent: telemetry::traceparent(&Span::current()),
            time_ms: valid.limits.time.as_millis() as u64,
            step_time_ms: valid.limits.step_time.as_millis() as u64,
            max_steps: valid.limits.steps,
            max_replans: valid.limits.replans,
            max_cost: valid.limits.cost.0,
            max_payments: spec.max_payments.unwrap_or(1),
            queue_limit_ms: self.policy.max_queue_time.as_millis() as u64,
            request_id: request_id.clone(),
            id: id.clone(),
            ..RunDocument::default()
        };
        Ok(self.state.submit(&run, &self.vault.seal(Purpose::Spec { run: &id }, spec)).await?.to_run())
    }

    async fn check(&self, spec: RunSpec) -> Result<ValidRun, Failure> {
        let valid = ValidRun::new(spec, &self.policy.ceilings)?;
        if valid.needs_model() && self.gateway.is_none() {
            return Err(Failure::new(
                Reason::ModelNotConfigured,
                "`goal`, `do`, `that` and `output_schema` need a model; the operator gives one with --model and --model-price",
            ));
        }
        self.check_addresses(&valid).await.map(|()| valid)
    }

    async fn check_addresses(&self, valid: &ValidRun) -> Result<(), Failure> {
        let mut origins = std::collections::HashSet::new();
        let distinct = valid.addresses.iter().filter(|(_, url)| origins.insert(url.origin()));
        let checks: Vec<_> = distinct
            .map(|(field, url)| async move {
                match tokio::time::timeout(LOOK_UP_TIME, self.guard.route(url)).await {
                    Ok(Err(failure)) if failure.reason == Reason::AddressRefused => Err(failure.at(field)),
                    _ => Ok(()),
                }
            })
            .collect();
        try_join_all(checks).await.map(drop)
    }

    /// For each step, a digest of the actions up to the end of its commit. How steps are judged is left out, so a
    /// caller can mend an `expect` or add a `verify` and use the key again.
    fn step_digests(&self, valid: &ValidRun) -> Vec<String> {
        let chain = |so_far: &mut String, step: &Step| {
            let action = Step { action: step.action.clone(), hold: step.hold.clone(), ..Step::default() };
            *so_far = self.vault.fingerprint(&[so_far.as_bytes(), &action.encode_to_vec()]);
            Some(so_far.clone())
        };
        let prefixes: Vec<String> = valid.steps.iter().scan(String::new(), chain).collect();
        (1..=prefixes.len() as u32).map(|number| prefixes[valid.end_of_commit(number) as usize - 1].clone()).collect()
    }
}
