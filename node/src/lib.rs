//! The browser node. It runs strangers' code, so it holds only its own token and the secrets of its current runs.

mod actions;
mod actor;
mod agent;
mod boundary;
mod browser;
mod checks;
mod detect;
mod egress;
mod lease;
mod link;
mod page;
mod read;
mod redact;
mod run;

use std::{sync::Arc, time::Duration};

use paddock_proto::{MAX_MESSAGE_BYTES, node_service_client::NodeServiceClient};
use paddock_shared::{
    connect::LinkTls,
    guard::Guard,
    task::{self, Task},
    trust::TrustOptions,
};
use tokio::{sync::watch, task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{actor::NodeActor, browser::Browsers, egress::Network, lease::Leases, run::Services};
pub use crate::{browser::BrowserOptions, checks::try_axe};

/// For runs that have been told to stop, to settle their entries and store their last records.
const STOPPING_TIME: Duration = Duration::from_secs(3);

pub struct Options {
    pub server: String,
    pub token: String,
    pub tls: LinkTls,
    pub name: String,
    pub slots: u32,
    /// How many runs the node will get in its life, if that is known.
    pub expected_runs: Option<usize>,
    pub browser: BrowserOptions,
    pub trust: TrustOptions,
    pub guard: Guard,
}

/// What becomes of the runs that are under way when a node stops.
pub enum Leaving {
    /// They get this long to end, and then go to another node.
    Drain(Duration),
    Cancel,
}

pub struct Node {
    actor: NodeActor,
    browser: Task,
    _renewing: Task,
}

impl Node {
    /// Returns once the browser has started. Nothing is dialled until [`Node::serve`].
    pub async fn start(options: Options) -> anyhow::Result<Self> {
        let Options { server, token, tls, name, slots, expected_runs, browser, trust, guard } = options;
        let client =
            NodeServiceClient::new(tls.connect(&server, &token, &[])?).max_decoding_message_size(MAX_MESSAGE_BYTES);
        tokio::task::spawn_blocking(detect::warm_up);
        let network = Arc::new(Network::new(guard.clone(), &trust)?);
        let (browsers, browser) = Browsers::start(browser, network, expected_runs.unwrap_or(usize::MAX)).await?;
        let (leases, (lease_time, renewal_pace)) =
            (Leases::new(client.clone()), watch::channel(Duration::from_secs(1)));
        let renewed = leases.clone();
        let renewing = task::spawn(async move { renewed.keep_renewing(renewal_pace).await });
        let services = Services { client, leases, browsers, give_back: CancellationToken::new() };
        Ok(Self {
            actor: NodeActor { server, name, slots, guard, services, lease_time, runs: JoinSet::new() },
            browser,
            _renewing: renewing,
        })
    }

    /// Takes runs until it is dropped, the coordinator turns the node away, or it has no browser.
    pub async fn serve(&mut self) -> anyhow::Error {
        let browsers = self.actor.services.browsers.clone();
        tokio::select! {
        biased;
        // Without a browser, the node would take run after run only to lose it.
        () = browsers.failed() => anyhow::anyhow!("the browser died and cannot be started again; `paddock doctor` says why"),
        failure = self.actor.serve() => anyhow::anyhow!("the coordinator turned the node away: {failure}"),
        }
    }

    pub async fn stop(self, leaving: Leaving) {
        let Self { mut actor, browser, _renewing } = self;
        match leaving {
            Leaving::Cancel => actor.services.leases.cancel(None),
            Leaving::Drain(time) => {
                let _ = timeout(time, actor.finish_runs()).await;
                actor.services.give_back.cancel();
            }
        }
        let _ = timeout(STOPPING_TIME, actor.finish_runs()).await;
        actor.runs.shutdown().await;
        drop(actor);
        let _ = timeout(STOPPING_TIME, browser).await;
    }
}

/// Starts the browser, opens a context and takes a picture. Says what was found.
pub async fn try_browser(options: BrowserOptions) -> anyhow::Result<String> {
    let found = format!(
        "{}, {}",
        options.executable()?.display(),
        if options.no_sandbox { "without its sandbox" } else { "sandboxed" }
    );
    let network = Arc::new(Network::new(Guard::default(), &TrustOptions::default())?);
    let (browsers, actor) = Browsers::start(options, network, 1).await?;
    let tried = browsers.context().await.map(drop);
    drop(browsers);
    actor.await?;
    Ok(tried.map(|()| found)?)
}
