//! Turns Redis's announcements into wake-ups. They carry no state, so one that is lost only delays its reader.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::StreamExt;
use paddock_shared::{lock, task::Backoff};
use redis::aio::PubSub;
use tokio::sync::watch;

use crate::{Farm, state::key, watch::Feed};

const SUBSCRIBING_TIME: Duration = Duration::from_secs(3);

/// Those who wait for news of a run.
#[derive(Default)]
pub struct Watchers(Mutex<HashMap<String, watch::Sender<Arc<Feed>>>>);

impl Watchers {
    pub fn subscribe(&self, run: &str) -> watch::Receiver<Arc<Feed>> {
        lock(&self.0).entry(run.to_owned()).or_default().subscribe()
    }

    fn wake(&self, run: &str) {
        if let Some(sender) = lock(&self.0).get(run) {
            sender.send_modify(|_| {});
        }
    }

    pub fn forget_unwatched(&self) {
        lock(&self.0).retain(|_, sender| sender.receiver_count() > 0);
    }
}

impl Farm {
    /// While a private farm listens, other commands on its data folder know that it is alive.
    pub async fn subscribe(&self) -> anyhow::Result<PubSub> {
        let client = self.state.primary().borrow().client.clone();
        let mut subscription = tokio::time::timeout(SUBSCRIBING_TIME, client.get_async_pubsub()).await??;
        subscription.subscribe(&[key(&["events"]), key(&["alive", &self.pool])]).await?;
        if self.is_private {
            self.state.query::<()>(redis::cmd("SADD").arg(key(&["private-pools"])).arg(&self.pool)).await?;
        }
        Ok(subscription)
    }

    pub async fn relay_events(&self, mut subscription: PubSub) {
        let mut primary = self.state.primary();
        loop {
            let mut messages = subscription.into_on_message().take_until(Box::pin(primary.changed()));
            while let Some(message) = messages.next().await {
                let text: String = message.get_payload().unwrap_or_default();
                match text.splitn(3, ' ').collect::<Vec<_>>()[..] {
                    ["queue", pool] if pool == self.pool => self.fleet.wake.notify_one(),
                    ["webhook", pool] if pool == self.pool => self.webhooks.news.notify_one(),
                    ["directory"] => self.directory_news.notify_one(),
                    ["run", run] => self.watchers.wake(run),
                    ["drain", time, node] => self.fleet.drain(node, time.parse().ok().map(Duration::from_millis)),
                    ["cancel", run, node] => self.fleet.cancel(node, run),
                    _ => {}
                }
            }
            tracing::warn!("the link to Redis broke");
            let mut backoff = Backoff::default();
            subscription = loop {
                match self.subscribe().await {
                    Ok(subscription) => break subscription,
                    Err(_) => backoff.pause().await,
                }
            };
        }
    }
}
