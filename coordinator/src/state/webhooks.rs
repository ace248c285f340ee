//! Webhooks that wait to be sent.

use std::{collections::HashMap, time::Duration};

use paddock_shared::Failure;
use serde::Deserialize;
use serde_json::json;

use super::{State, scripts::script};

#[derive(Deserialize)]
pub struct DueWebhook {
    pub pool: String,
    pub sealed: String,
    /// So far.
    pub tries: usize,
}

impl State {
    pub async fn take_webhooks(
        &self,
        pools: &[&str],
        count: usize,
        hold: Duration,
    ) -> Result<HashMap<String, DueWebhook>, Failure> {
        self.run(script!("take_webhooks"), json!({"pools": pools, "count": count, "hold_ms": hold.as_millis()})).await
    }

    pub async fn settle_webhook(
        &self,
        pool: &str,
        run: &str,
        tries: usize,
        retry: Option<Duration>,
    ) -> Result<(), Failure> {
        let args = json!({"pool": pool, "id": run, "tries": tries, "retry_ms": retry.map(|time| time.as_millis())});
        self.run(script!("settle_webhook"), args).await
    }
}
