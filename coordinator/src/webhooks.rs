//! Tells a run's webhook of its end, as Standard Webhooks describes. The script that ends a run also queues its
//! webhook, and Redis keeps that until an answer has come. So it is sent at least once, always under one id.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{StreamExt, stream::FuturesUnordered};
use paddock_proto::{Reason, Run, Webhook};
use paddock_shared::{
    Failure,
    guard::{Guard, Route},
    lock,
    notation::to_full_json,
    sites::host_of,
    spec::ValidWebhook,
    text::causes,
    trust::TrustOptions,
};
use reqwest::{StatusCode, header};
use serde_json::json;
use tokio::{
    sync::{Notify, Semaphore},
    time::timeout,
};
use url::Url;

use crate::{Farm, metrics::METRICS, state::DueWebhook, vault::Purpose};

const SENDING_TIME: Duration = Duration::from_secs(15);
/// A webhook whose sender has said nothing for this long goes to another.
const HOLD_TIME: Duration = Duration::from_secs(30);
/// Between tries: about three days in all.
const PAUSE_SECONDS: [u64; 11] = [1, 5, 30, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];
const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(3600);
const MAX_UNDER_WAY: usize = 256;
/// So that one organisation's silent receiver holds up no other's. A webhook that gets no turn is put off.
const TURNS: usize = 32;
const TURN_TIME: Duration = Duration::from_secs(1);
const PUT_OFF_SECONDS: std::ops::Range<u64> = 30..300;
const LOOK_PERIOD: Duration = Duration::from_secs(1);
/// Where `reap.lua` leaves those of a private farm that has gone.
const ORPHANS: &str = "orphans";

pub struct Webhooks {
    pub news: Notify,
    trust: TrustOptions,
    tls: rustls::ClientConfig,
    /// A single command sends only its own, since another's were let in under another policy.
    takes_orphans: bool,
    turns: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// It is sealed as a spec of its own, which outlasts the run's. `webhook_key` in `base.lua` has the same name.
pub fn sealed_name(run: &str) -> String {
    format!("{run}-webhook")
}

struct Undelivered {
    cause: String,
    /// The least pause before the next try. Nothing if there is to be none.
    pause: Option<Duration>,
}

impl From<Failure> for Undelivered {
    fn from(failure: Failure) -> Self {
        Self { cause: failure.message, pause: Some(Duration::ZERO) }
    }
}

impl Webhooks {
    pub fn new(trust: &TrustOptions, takes_orphans: bool) -> anyhow::Result<Self> {
        let (news, turns) = Default::default();
        Ok(Self { news, trust: trust.clone(), tls: trust.client_config()?, takes_orphans, turns })
    }

    /// The addresses that may be dialled. There are none for a name that only the upstream proxy can resolve.
    pub async fn route(&self, guard: &Guard, url: &Url) -> Result<Vec<std::net::SocketAddr>, Failure> {
        let proxy = self.trust.proxy.parse().map_err(Failure::internal)?;
        let is_resolved_for_us = proxy.is_some_and(|proxy| proxy.resolves && proxy.serves(host_of(url), &[]));
        let route = match guard.route(url).await {
            Err(failure) if failure.reason == Reason::NavigationFailed && is_resolved_for_us => {
                guard.route_unresolved(url)
            }
            route => route,
        };
        match route? {
            Route::Direct(addresses) => Ok(addresses),
            Route::UpgradeToHttps => {
                Err(Failure::new(Reason::AddressRefused, "a result is not sent in the clear; write https://"))
            }
        }
    }

    async fn post(&self, guard: &Guard, hook: ValidWebhook, id: &str, body: String) -> Result<(), Undelivered> {
        let addresses = self.route(guard, &hook.url).await?;
        let client = self.trust.http_client_with(self.tls.clone()).map_err(Failure::internal)?;
        let client = client.resolve_to_addrs(hook.url.host_str().unwrap_or_default(), &addresses).build();
        let second = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let key = hmac::Key::new(hmac::HMAC_SHA256, &hook.key);
        let signature = BASE64_STANDARD.encode(hmac::sign(&key, format!("{id}.{second}.{body}").as_bytes()));
        let request = (client.map_err(Failure::internal)?.post(hook.url))
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::USER_AGENT, concat!("Paddock/", env!("CARGO_PKG_VERSION")))
            .header("webhook-id", id)
            .header("webhook-timestamp", second)
            .header("webhook-signature", format!("v1,{signature}"));
        // The address may hold a token.
        let reply = request.body(body).send().await.map_err(|error| Failure::internal(causes(&error.without_url())))?;
        if reply.status().is_success() {
            return Ok(());
        }
        let asked = reply.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let pause = Duration::from_secs(asked.unwrap_or(0)).min(LONGEST_ASKED_PAUSE);
        let cause = format!("the receiver answered {}", reply.status());
        Err(Undelivered { cause, pause: (reply.status() != StatusCode::GONE).then_some(pause) })
    }
}

impl Farm {
    /// Returns once the coordinator is stopping, and all that was due has been tried.
    pub async fn send_webhooks(&self) {
        let pools = [self.pool.as_str(), ORPHANS];
        let pools = &pools[..1 + usize::from(self.webhooks.takes_orphans)];
        let mut under_way = FuturesUnordered::new();
        loop {
            let is_last = self.stopping.is_cancelled();
            match self.state.take_webhooks(pools, MAX_UNDER_WAY - under_way.len(), HOLD_TIME).await {
                Ok(due) => under_way.extend(due.into_iter().map(|(run, due)| self.try_webhook(run, due))),
                Err(failure) => tracing::warn!(%failure, "webhooks wait to be sent"),
            }
            if is_last {
                return under_way.collect().await;
            }
            tokio::select! {
                Some(()) = under_way.next() => {}
                () = self.stopping.cancelled() => {}
                _ = timeout(LOOK_PERIOD, self.webhooks.news.notified()) => {}
            }
        }
    }

    async fn try_webhook(&self, id: String, due: DueWebhook) {
        let trying = async {
            let run = self.stored_run(&id).await?.and_then(|stored| stored.run).filter(|_| !due.sealed.is_empty());
            let Some(run) = run else { return self.state.settle_webhook(&due.pool, &id, 0, None).await };
            let new = || Arc::new(Semaphore::new(TURNS));
            let turns = lock(&self.webhooks.turns).entry(run.organisation.clone()).or_insert_with(new).clone();
            let (tries, retry) = match timeout(TURN_TIME, turns.acquire()).await {
                Ok(_turn) => {
                    (due.tries + 1, self.pause_after(&id, due.tries, self.send_webhook(&run, &due.sealed).await))
                }
                Err(_) => (due.tries, Some(Duration::from_secs(rand::random_range(PUT_OFF_SECONDS)))),
            };
            self.state.settle_webhook(&due.pool, &id, tries, retry).await
        };
        if let Err(failure) = trying.await {
            tracing::warn!(run = id, %failure, "a webhook is left until its hold ends");
        }
    }

    async fn send_webhook(&self, run: &Run, sealed: &str) -> Result<(), Undelivered> {
        let hook: Webhook = self.vault.open(Purpose::Spec { run: &sealed_name(&run.id) }, sealed)?;
        let (id, time) = (format!("msg_{}", run.id), run.end_time.unwrap_or_default().to_string());
        let body = json!({"type": "run.ended", "timestamp": time, "data": to_full_json(run)}).to_string();
        let posted =
            timeout(SENDING_TIME, self.webhooks.post(&self.guard, ValidWebhook::parse(&hook)?, &id, body)).await;
        posted.map_err(|_| Failure::internal("the receiver did not answer"))?
    }

    /// Also counts and logs the try. Nothing if there is to be no other.
    fn pause_after(&self, run: &str, earlier_tries: usize, sent: Result<(), Undelivered>) -> Option<Duration> {
        let Err(Undelivered { cause, pause }) = sent else {
            METRICS.webhook_tried("delivered");
            return None;
        };
        let usual = PAUSE_SECONDS.get(earlier_tries).map(|seconds| Duration::from_secs(*seconds));
        let retry = pause.zip(usual).map(|(least, usual)| least.max(usual.mul_f64(rand::random_range(1.0..1.2))));
        METRICS.webhook_tried(if retry.is_some() { "failed" } else { "abandoned" });
        match retry {
            None => tracing::error!(run, cause, "a webhook is given up"),
            Some(_) if self.webhooks.takes_orphans => tracing::warn!(run, cause, "a webhook will be sent again"),
            Some(_) => tracing::error!(run, cause, "a webhook was not taken; `paddock up` sends it again"),
        }
        retry
    }
}
