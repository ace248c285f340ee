//! Whether this coordinator can do its work, for probes and for gRPC's health service.

use std::{sync::Arc, time::Duration};

use axum::{Router, extract::State, routing::get};
use paddock_proto::Reason;
use paddock_shared::{Failure, probes};
use tokio::time::{Instant, timeout};
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{Farm, state::key, store::object, vault::fingerprint_key_object};

const HEALTH_PERIOD: Duration = Duration::from_secs(1);
/// Each probe of S3 costs money, so its answer serves this long.
const PROBE_PERIOD: Duration = Duration::from_secs(3);
const PROBE_TIME: Duration = Duration::from_secs(3);

pub type LastProbe = tokio::sync::Mutex<Option<(Instant, Result<(), Failure>)>>;

impl Farm {
    /// A store that is full answers reads, and a folder that is not mounted takes writes, so this tries both.
    pub async fn check_store(&self) -> Result<(), Failure> {
        let mut last = self.store_probe.lock().await;
        if let Some((_, answer)) = last.as_ref().filter(|(asked, _)| asked.elapsed() < PROBE_PERIOD) {
            return answer.clone();
        }
        let away = |how: &str| Failure::new(Reason::Unavailable, format!("the store {how}"));
        let probe = async {
            self.store.get_text(&fingerprint_key_object()).await?.ok_or_else(|| away("has lost its contents"))?;
            if self.is_private { Ok(()) } else { self.store.put(&object(&["probe"]), "").await }
        };
        let answer = timeout(PROBE_TIME, probe).await.unwrap_or_else(|_| Err(away("does not answer")));
        last.insert((Instant::now(), answer)).1.clone()
    }

    /// Anyone may ask, so the answer names no host or path.
    async fn readiness(&self) -> Result<(), &'static str> {
        // It writes nothing, and a Redis that is full or read-only still refuses it.
        let mut write = redis::cmd("SET");
        match tokio::join!(self.state.query::<()>(write.arg(key(&["probe"])).arg("").arg("XX")), self.check_store()) {
            _ if self.stopping.is_cancelled() => Err("the coordinator is stopping"),
            (Err(_), _) => Err("Redis takes no writes"),
            (_, Err(_)) => Err("the store does not answer"),
            _ => Ok(()),
        }
    }

    pub async fn report_health(&self, reporter: HealthReporter) {
        loop {
            let status =
                if self.readiness().await.is_ok() { ServingStatus::Serving } else { ServingStatus::NotServing };
            for service in ["", paddock_proto::run_service_server::SERVICE_NAME] {
                reporter.set_service_status(service, status).await;
            }
            tokio::time::sleep(HEALTH_PERIOD).await;
        }
    }

    /// `/livez`, `/readyz` and `/metrics`. None takes a key.
    pub fn status_routes(self: &Arc<Self>, with_metrics: bool) -> Router {
        let farm = self.clone();
        let readiness = move || {
            let farm = farm.clone();
            async move { farm.readiness().await }
        };
        let metrics = get(async |State(farm): State<Arc<Self>>| farm.metrics().await).with_state(self.clone());
        if with_metrics { probes::routes(readiness).route("/metrics", metrics) } else { probes::routes(readiness) }
    }
}
