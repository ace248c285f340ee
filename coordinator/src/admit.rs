//! Takes a run in: validates it, checks its addresses, seals it and queues it.

use std::time::Duration;

use futures::future::try_join_all;
use paddock_proto::{Domains, Reason, Role, Run, RunSpec, Step};
use paddock_shared::{
    Failure,
    budget::{Limits, from_proto},
    digest, random_id,
    sites::host_of,
    spec::{MAX_KEY_BYTES, ValidRun, ValidWebhook, label_words},
    telemetry,
};
use prost::Message;
use tracing::Span;
use url::Url;

use crate::{
    Farm,
    auth::{Caller, Scope},
    confine::{check_receiver, confine},
    controls::site_patterns,
    ledger,
    metrics::METRICS,
    state::{RunDocument, Submitted},
    vault::Purpose,
    webhooks,
};

/// A name that resolves more slowly is let in, since every connection is checked anyway.
const LOOK_UP_TIME: Duration = Duration::from_millis(500);

async fn unless_refused<T>(route: impl Future<Output = Result<T, Failure>>) -> Result<(), Failure> {
    match tokio::time::timeout(LOOK_UP_TIME, route).await {
        Ok(Err(failure)) if failure.reason == Reason::AddressRefused => Err(failure),
        _ => Ok(()),
    }
}

impl Farm {
    pub async fn submit(&self, caller: &Caller, request_id: String, spec: RunSpec) -> Result<Run, Failure> {
        let scope = caller.scope(&self.directory.read(), Role::Member)?;
        self.admit(scope, &caller.name, request_id, spec).await
    }

    /// Whoever `by` names may start runs in `scope`.
    pub async fn admit(
        &self,
        mut scope: Scope,
        by: &str,
        request_id: String,
        mut spec: RunSpec,
    ) -> Result<Run, Failure> {
        scope.is_fork |= spec.fork;
        spec.fork = scope.is_fork;
        // Request ids and effect keys belong to one project, and forks have their own.
        let own =
            |kind: &str, name: &str| digest([kind, &scope.to_string(), if scope.is_fork { "fork" } else { "" }, name]);
        if request_id.len() > MAX_KEY_BYTES {
            return Err(Failure::invalid(format!("`request_id` is longer than {MAX_KEY_BYTES} bytes; use a UUID")));
        }
        let digest_of_request = self.vault.fingerprint(&[&spec.encode_to_vec()]);
        let mut valid = match self.check(&scope, spec).await {
            Ok(valid) => valid,
            // A repeat gets the first run even if today's policy would refuse it, for that run may have paid.
            Err(refusal) => {
                return match self.state.read_request(&own("request", &request_id)).await? {
                    Some(first) if first.digest == digest_of_request => self.first_run(&first.id).await,
                    Some(_) => Err(Failure { reason: Reason::RequestIdReused, ..refusal }),
                    None => Err(refusal),
                };
            }
        };

        let id = random_id();
        let request = if request_id.is_empty() { &id } else { &request_id };
        // No node has any use for it.
        let webhook = valid.spec.webhook.take();
        let webhook = webhook.map(|hook| self.vault.seal(Purpose::Spec { run: &webhooks::sealed_name(&id) }, &hook));
        let spec = &valid.spec;
        let effect_key = if spec.effect_key.is_empty() { request } else { &spec.effect_key };
        let ledger = if spec.dry_run { own("dry run", &id) } else { own("key", effect_key) };
        let session = spec.session.clone().unwrap_or_default();
        ledger::recover(&self.state, &self.store, &ledger).await?;
        let steps: Vec<Vec<u8>> = valid.steps.iter().map(Message::encode_to_vec).collect();
        let run = RunDocument {
            request: own("request", request),
            digest_of_request,
            digest: self.vault.fingerprint(&steps.iter().map(Vec::as_slice).collect::<Vec<_>>()),
            step_digests: self.step_digests(&scope, &valid),
            pool: self.pool.clone(),
            ledger,
            effect_key: effect_key.clone(),
            dry_run: spec.dry_run,
            fork: spec.fork,
            organisation: scope.organisation.clone(),
            project: scope.project.clone(),
            submitted_by: by.to_owned(),
            credentials: self.credentials(spec),
            from_session: session.from,
            save_session: if spec.dry_run { String::new() } else { session.save_as },
            session_ms: from_proto(session.expires_in).as_millis() as u64,
            // The path and query may hold a token, and nothing here can redact it.
            url: valid.url.origin().ascii_serialization(),
            site: host_of(&valid.url).to_owned(),
            sites: site_patterns(&valid)?,
            selector: if self.is_private { String::new() } else { label_words(&spec.selector)?.join(" ") },
            priority: if spec.fork { spec.priority.min(0) } else { spec.priority },
            // A fork must not be able to keep the organisation's own runs waiting.
            lock: if spec.lock.is_empty() {
                String::new()
            } else {
                digest([if spec.fork { "fork" } else { "" }, &spec.lock])
            },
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
        match self.state.submit(&run, &self.vault.seal(Purpose::Spec { run: &id }, spec), webhook.as_deref()).await? {
            Submitted::Now(snapshot) => Ok(snapshot.to_run()),
            Submitted::Before(first) => self.first_run(&first).await,
        }
    }

    fn credentials(&self, spec: &RunSpec) -> String {
        let (secrets, logins, headers) = (spec.secrets.clone(), spec.logins.clone(), spec.headers.clone());
        let from = spec.session.as_ref().map_or("", |session| &session.from);
        self.vault.fingerprint(&[
            &RunSpec { secrets, logins, headers, ..RunSpec::default() }.encode_to_vec(),
            from.as_bytes(),
        ])
    }

    async fn first_run(&self, id: &str) -> Result<Run, Failure> {
        METRICS.repeat_stopped("request_id");
        let gone =
            || Failure::new(Reason::RequestIdReused, format!("this request made run {id}, which the store has lost"));
        self.stored_run(id).await?.and_then(|stored| stored.run).ok_or_else(gone)
    }

    async fn check(&self, scope: &Scope, spec: RunSpec) -> Result<ValidRun, Failure> {
        let mut valid = ValidRun::new(spec, &self.policy.ceilings)?;
        // The spec is kept as the caller meant it, and held to the domains when it is given to a node.
        if self.domains_of(&scope.organisation).is_some() {
            self.within_domains(&scope.organisation, valid.clone())?;
        }
        let webhook = valid.spec.webhook.as_ref().map(ValidWebhook::parse).transpose()?;
        if let Some(webhook) = &webhook {
            self.check_webhook(scope, &webhook.url).await.map_err(|failure| failure.at("webhook.url"))?;
        }
        if valid.secrets.values().any(|secret| secret.value.is_empty()) || webhook.is_some_and(|it| it.key.is_empty()) {
            self.fill_in_saved(scope, &mut valid.spec).await?;
            valid = ValidRun::new(valid.spec, &self.policy.ceilings)?;
        }
        if let Some(session) = &valid.spec.session {
            self.check_session(scope, session).await.map_err(|failure| failure.at("session"))?;
        }
        if valid.needs_model() && self.gateway.is_none() {
            return Err(Failure::new(
                Reason::ModelNotConfigured,
                "`goal`, `do`, `that` and `output_schema` need a model; the operator gives one with --model and --model-price",
            ));
        }
        self.check_addresses(&valid).await.map(|()| valid)
    }

    /// Nothing if the organisation has set none.
    pub fn domains_of(&self, organisation: &str) -> Option<Domains> {
        self.directory
            .read()
            .organisation(organisation)?
            .domains
            .clone()
            .filter(|domains| *domains != Domains::default())
    }

    pub fn within_domains(&self, organisation: &str, run: ValidRun) -> Result<ValidRun, Failure> {
        match self.domains_of(organisation) {
            Some(domains) => ValidRun::new(confine(run, organisation, &domains)?, &Limits::NO_CEILING),
            None => Ok(run),
        }
    }

    async fn check_webhook(&self, scope: &Scope, url: &Url) -> Result<(), Failure> {
        if scope.is_fork {
            return Err(Failure::new(Reason::PolicyDenied, "a fork's pull request sends no webhook; remove it"));
        }
        check_receiver(url, &scope.organisation, &self.domains_of(&scope.organisation).unwrap_or_default())?;
        unless_refused(self.webhooks.route(&self.guard, url)).await
    }

    async fn check_addresses(&self, valid: &ValidRun) -> Result<(), Failure> {
        let mut origins = std::collections::HashSet::new();
        let distinct = valid.addresses.iter().filter(|(_, url)| origins.insert(url.origin()));
        let checks: Vec<_> = distinct
            .map(|(field, url)| async move {
                unless_refused(self.guard.route(url)).await.map_err(|failure| failure.at(field))
            })
            .collect();
        try_join_all(checks).await.map(drop)
    }

    /// For each step, a digest of the actions up to the end of its commit. How steps are judged is left out, so a
    /// caller can mend an `expect` or add a `verify` and use the key again. Recordings are named by these, so they start from the project.
    fn step_digests(&self, scope: &Scope, valid: &ValidRun) -> Vec<String> {
        let chain = |so_far: &mut String, step: &Step| {
            let Step { action, hold, answer, .. } = step.clone();
            let action = Step { action, hold, answer, ..Step::default() };
            *so_far = self.vault.fingerprint(&[so_far.as_bytes(), &action.encode_to_vec()]);
            Some(so_far.clone())
        };
        let prefixes: Vec<String> = valid.steps.iter().scan(scope.to_string(), chain).collect();
        (1..=prefixes.len() as u32).map(|number| prefixes[valid.end_of_commit(number) as usize - 1].clone()).collect()
    }
}
