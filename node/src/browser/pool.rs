//! The node's browsers: one for each organisation that it serves, so that no process holds two organisations' pages.
//! Each has a keeper, which has contexts made before runs ask for them and replaces a browser that has died or is
//! worn. A worn one lives on until its last run has ended.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use paddock_proto::Reason;
use paddock_shared::{
    Failure, lock,
    task::{self, Task},
};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Browser, BrowserOptions, Context};
use crate::egress::Network;

/// Contexts kept ready. Each holds a renderer of about 20 MiB.
const SPARE_CONTEXTS: usize = 2;
/// Browsers that no run is using. The most recently used stays however long it idles.
const MAX_IDLE_BROWSERS: usize = 3;
const IDLE_TIME: Duration = Duration::from_secs(60);
/// Also the pace at which a browser that keeps dying while idle is started again.
const LOOK_PERIOD: Duration = Duration::from_secs(1);
const MAX_STARTS: u32 = 3;
/// The key of the browser that is started before any run has come.
const UNUSED: &str = "";

type Creation = Task<Result<Context, Failure>>;
/// With the [`Context::opening`] of the run that asks.
type Request = (oneshot::Sender<Creation>, CancellationToken);

struct Keeper {
    requests: mpsc::Sender<Request>,
    /// Has a token for each of its contexts that a run holds.
    in_use: TaskTracker,
    last_asked: Instant,
}

pub struct Browsers {
    options: BrowserOptions,
    network: Arc<Network>,
    keepers: Mutex<HashMap<String, Keeper>>,
    tasks: TaskTracker,
    /// How many browsers were replaced since this was last taken, by cause.
    pub restarts: Mutex<BTreeMap<String, u32>>,
    /// A browser could not be started.
    pub failed: CancellationToken,
}

impl Browsers {
    /// `expected_runs` spares a short-lived node from making contexts that nobody will use.
    pub async fn start(
        options: BrowserOptions,
        network: Arc<Network>,
        expected_runs: usize,
    ) -> anyhow::Result<Arc<Self>> {
        let first = Browser::start(&options, network.clone()).await?;
        let (keepers, tasks, restarts, failed) = Default::default();
        let browsers = Arc::new(Self { options, network, keepers, tasks, restarts, failed });
        lock(&browsers.keepers).insert(UNUSED.to_owned(), browsers.keeper(Some(first), expected_runs));
        Ok(browsers)
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        task::spawn(self.tasks.track_future(work)).detach();
    }

    fn keeper(self: &Arc<Self>, first: Option<Browser>, expected_runs: usize) -> Keeper {
        let (requests, inbox) = mpsc::channel(1);
        let browsers = self.clone();
        self.spawn(async move {
            if let Err(error) = browsers.keep(first, inbox, expected_runs).await {
                tracing::error!(%error, "a browser cannot be started");
                browsers.failed.cancel();
            }
        });
        Keeper { requests, in_use: TaskTracker::new(), last_asked: Instant::now() }
    }

    /// Ends when its [`Keeper`] is dropped.
    async fn keep(
        &self,
        mut first: Option<Browser>,
        mut inbox: mpsc::Receiver<Request>,
        mut expected_runs: usize,
    ) -> anyhow::Result<()> {
        let mut waiting = None;
        loop {
            let browser = match first.take() {
                Some(first) => first,
                None => self.start_another().await?,
            };
            let (mut spares, mut runs, born) = (VecDeque::new(), 0, Instant::now());
            let create = || task::spawn(Context::create(browser.link.clone(), browser.contexts.token()));
            let mut opening = CancellationToken::new();
            let cause = loop {
                if let Some(cause) = self.wear(&browser, runs, born) {
                    break Some(cause);
                }
                if let Some((reply, its_opening)) = waiting.take() {
                    (runs, expected_runs) = (runs + 1, expected_runs.saturating_sub(1));
                    let _ = oneshot::Sender::send(reply, spares.pop_front().unwrap_or_else(create));
                    opening = its_opening;
                    continue;
                }
                // Opening its first page is a run's busiest time, so a spare that is not needed yet waits for that.
                let is_time = spares.is_empty() || opening.is_cancelled();
                if is_time {
                    spares.extend((spares.len()..SPARE_CONTEXTS.min(expected_runs)).map(|_| create()));
                }
                tokio::select! {
                    asked = tokio::time::timeout(LOOK_PERIOD, inbox.recv()) => match asked {
                        Ok(None) => break None,
                        asked => waiting = asked.ok().flatten(),
                    },
                    () = opening.cancelled(), if !is_time => {}
                }
            };
            drop(spares);
            self.spawn(browser.stop_when_unused());
            let Some(cause) = cause else { return Ok(()) };
            tracing::info!(cause, runs, "a browser is replaced");
            *lock(&self.restarts).entry(cause.to_owned()).or_default() += 1;
        }
    }

    /// The node gives up all its runs if this fails, so one bad moment is not enough.
    async fn start_another(&self) -> anyhow::Result<Browser> {
        for _ in 1..MAX_STARTS {
            match Browser::start(&self.options, self.network.clone()).await {
                Ok(browser) => return Ok(browser),
                Err(error) => tracing::warn!(%error, "a browser did not start; trying again"),
            }
            tokio::time::sleep(LOOK_PERIOD).await;
        }
        Browser::start(&self.options, self.network.clone()).await
    }

    /// Why the browser must take no more runs.
    fn wear(&self, browser: &Browser, runs: u32, born: Instant) -> Option<&'static str> {
        match () {
            _ if browser.link.cdp.gone.is_cancelled() => Some("lost"),
            _ if runs == 0 => None,
            _ if runs >= self.options.browser_runs => Some("runs"),
            _ if born.elapsed() >= self.options.browser_age => Some("age"),
            _ if browser.link.memory.own_mib() >= self.options.browser_memory => Some("memory"),
            _ => None,
        }
    }

    pub async fn context(self: &Arc<Self>, tenant: &str) -> Result<Context, Failure> {
        let (requests, token) = {
            let mut keepers = lock(&self.keepers);
            let keeper = keepers.remove(tenant).or_else(|| keepers.remove(UNUSED));
            let keeper =
                Keeper { last_asked: Instant::now(), ..keeper.unwrap_or_else(|| self.keeper(None, usize::MAX)) };
            let handles = (keeper.requests.clone(), keeper.in_use.token());
            keepers.insert(tenant.to_owned(), keeper);
            handles
        };
        self.close_idle(false);
        let no_browser = || Failure::new(Reason::NodeLost, "the node has no browser");
        let ((reply, creation), opening) = (oneshot::channel(), CancellationToken::new());
        requests.send((reply, opening.clone())).await.map_err(|_| no_browser())?;
        let mut context = creation.await.map_err(|_| no_browser())?.await.map_err(Failure::internal)??;
        context.holds.push(token);
        context.opening = opening;
        Ok(context)
    }

    pub fn close_idle(&self, is_pressed: bool) {
        let mut keepers = lock(&self.keepers);
        let newest = keepers.values().map(|keeper| keeper.last_asked).max();
        let idle = keepers.iter().filter(|(_, keeper)| keeper.in_use.is_empty());
        let mut idle: Vec<(Instant, String)> =
            idle.map(|(tenant, keeper)| (keeper.last_asked, tenant.clone())).collect();
        idle.sort_by(|a, b| b.cmp(a));
        for (place, (asked, tenant)) in idle.into_iter().enumerate() {
            if Some(asked) != newest && (is_pressed || place >= MAX_IDLE_BROWSERS || asked.elapsed() > IDLE_TIME) {
                keepers.remove(&tenant);
            }
        }
    }

    /// Ends once every browser has stopped, which each does when its last context has gone.
    pub async fn stop(&self) {
        lock(&self.keepers).clear();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
