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
mod machine;
mod page;
mod read;
mod redact;
mod run;

use std::{sync::Arc, time::Duration};

use paddock_proto::{MAX_MESSAGE_BYTES, NodeReport, node_service_client::NodeServiceClient};
use paddock_shared::{
    connect::LinkTls,
    guard::Guard,
    probes, random_id,
    spec::label_words,
    task::{self, Task},
    trust::TrustOptions,
};
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{actor::NodeActor, browser::Browsers, egress::Network, lease::Leases, run::Services};
pub use crate::{browser::BrowserOptions, checks::try_axe, machine::default_slots};

/// For runs that have been told to stop, to settle their entries and store their last records.
const STOPPING_TIME: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Node")]
pub struct NodeOptions {
    /// How many runs at a time [default: two for each core, as far as memory allows]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4096))]
    pub slots: Option<u32>,
    /// For runs' selectors
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label)]
    pub label: Vec<(String, String)>,
    /// With less free memory, the node takes no new run. 0 turns this off [default: a tenth of all, at most 1024]
    #[arg(long, value_name = "MIB")]
    pub min_free_memory: Option<u64>,
    /// After SIGTERM, how long runs may go on before they are given to another node
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = humantime::parse_duration)]
    pub drain_time: Duration,
}

fn parse_label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write a key and a value, as in region=eu")?;
    let label = (key.to_owned(), value.to_owned());
    label_words(&[label.clone()].into()).map(|_| label).map_err(|failure| failure.message)
}

pub struct Options {
    pub server: String,
    pub token: String,
    pub tls: LinkTls,
    pub name: String,
    pub node: NodeOptions,
    /// How many runs the node will get in its life, if that is known.
    pub expected_runs: Option<usize>,
    pub browser: BrowserOptions,
    pub trust: TrustOptions,
    pub guard: Guard,
}

/// What becomes of the runs that are under way when a node stops.
pub enum Leaving {
    GiveBack,
    Cancel,
}

pub struct Node {
    actor: NodeActor,
    _renewing: Task,
}

impl Node {
    /// Returns once the browser has started. Nothing is dialled until [`Node::serve`].
    pub async fn start(options: Options) -> anyhow::Result<Self> {
        let Options { server, token, tls, name, node: options, expected_runs, browser, trust, guard } = options;
        let client =
            NodeServiceClient::new(tls.connect(&server, &token, &[])?).max_decoding_message_size(MAX_MESSAGE_BYTES);
        tokio::task::spawn_blocking(detect::warm_up);
        let network = Arc::new(Network::new(guard.clone(), &trust)?);
        let browsers = Browsers::start(browser, network, expected_runs.unwrap_or(usize::MAX)).await?;
        let (leases, (lease_time, renewal_pace)) =
            (Leases::new(client.clone()), watch::channel(Duration::from_secs(1)));
        let renewed = leases.clone();
        let renewing = task::spawn(async move { renewed.keep_renewing(renewal_pace).await });
        let services = Services { client, leases, browsers, give_back: CancellationToken::new() };
        let report = NodeReport {
            slots: options.slots.unwrap_or_else(default_slots),
            labels: options.label.iter().cloned().collect(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            instance: random_id(),
            ..NodeReport::default()
        };
        let (is_attached, departure, runs) = Default::default();
        let actor =
            NodeActor { server, name, options, report, guard, services, lease_time, is_attached, departure, runs };
        Ok(Self { actor, _renewing: renewing })
    }

    /// `/livez` and `/readyz`.
    pub fn status_routes(&self) -> axum::Router {
        let NodeActor { services, is_attached, departure, .. } = &self.actor;
        let (failed, is_attached, departure) =
            (services.browsers.failed.clone(), is_attached.subscribe(), departure.clone());
        probes::routes(move || {
            std::future::ready(match () {
                _ if failed.is_cancelled() => Err("the node has no working browser"),
                _ if departure.is_ordered() => Err("the node is draining"),
                _ if !*is_attached.borrow() => Err("the node has no link to a coordinator"),
                _ => Ok(()),
            })
        })
    }

    /// Takes runs until it has drained, at an operator's order or after `drain` has ended. It fails if the coordinator
    /// turns it away, or it has no browser.
    pub async fn serve(&mut self, drain: impl Future<Output = ()>) -> anyhow::Result<()> {
        let (departure, time) = (self.actor.departure.clone(), self.actor.options.drain_time);
        let failed = self.actor.services.browsers.failed.clone();
        let ordering = async {
            drain.await;
            departure.order(time);
            std::future::pending().await
        };
        tokio::select! {
            biased;
            // Without a browser, the node would take run after run only to lose it.
            () = failed.cancelled() => anyhow::bail!("the browser died and cannot be started again; `paddock doctor` says why"),
            served = self.actor.serve() => served.map_err(|failure| anyhow::anyhow!("the coordinator turned the node away: {failure}")),
            () = departure.due() => Ok(()),
            never = ordering => never,
        }
    }

    pub async fn stop(self, leaving: Leaving) {
        let Self { mut actor, _renewing } = self;
        match leaving {
            Leaving::Cancel => actor.services.leases.cancel(None),
            Leaving::GiveBack => actor.services.give_back.cancel(),
        }
        let _ = timeout(STOPPING_TIME, actor.finish_runs()).await;
        actor.runs.shutdown().await;
        let _ = timeout(STOPPING_TIME, actor.services.browsers.stop()).await;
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
    let browsers = Browsers::start(options, network, 1).await?;
    let tried = browsers.context("doctor").await.map(drop);
    browsers.stop().await;
    Ok(tried.map(|()| found)?)
}
