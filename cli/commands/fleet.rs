//! `fleet`: the operator's view of nodes and the queue, and their hold on them.

use std::time::Duration;

use console::style;
use paddock_proto::{set_pause_request::Of, *};
use paddock_shared::{
    Failure,
    budget::{Money, to_proto},
    describe,
};

use super::orgs;
use crate::{
    client::{Client, ask},
    options::FarmOptions,
    terminal::inert,
};

/// A draining node sends no event to callers.
const LOOK_PERIOD: Duration = Duration::from_millis(250);
/// The order is lost if a link breaks under it, so it is given again after this many looks that do not show it.
const LOOKS_FOR_AN_ORDER: u32 = 20;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    farm: FarmOptions,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Paused {
    /// Every organisation's runs
    #[arg(long)]
    farm: bool,
    /// One organisation's runs
    #[arg(long, value_name = "NAME")]
    org: Option<String>,
    /// Runs with an address on this host, or under this `*.domain`
    #[arg(long)]
    site: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Gives a node no new runs
    Cordon { node: String },
    /// Lets a cordoned node have runs again
    Uncordon { node: String },
    /// Has a node finish its runs and exit, and waits for that
    Drain {
        node: String,
        /// How long its runs may go on before they are given to another node [default: the node's --drain-time]
        #[arg(long, value_parser = humantime::parse_duration)]
        time: Option<Duration>,
    },
    /// Holds queued runs back, with their clocks stopped. Runs on nodes go on
    Pause(Paused),
    /// Ends a pause
    Resume(Paused),
    /// Bounds how many runs may be on a site at once
    Cap {
        /// A host or `*.domain`
        site: String,
        runs: u32,
    },
    /// Lifts a site's cap
    Uncap { site: String },
    /// Changes an organisation's share of the farm. What is not given stays as it is
    Quota {
        org: String,
        /// Busy slots are shared in proportion to it: 1, the default, to 1,000
        #[arg(long, value_name = "N")]
        weight: Option<u32>,
        /// The most runs on nodes at once
        #[arg(long, value_name = "N")]
        max_running: Option<u32>,
        /// The most runs that may wait
        #[arg(long, value_name = "N")]
        max_queued: Option<u32>,
        /// The most that its runs may spend on models in a UTC day
        #[arg(long, value_name = "DOLLARS")]
        daily_cost_usd: Option<Money>,
        /// First puts everything back to the farm's defaults
        #[arg(long)]
        clear: bool,
    },
}

pub async fn main(Arguments { command, farm }: Arguments) -> anyhow::Result<u8> {
    Client::manage(&farm, async |client| {
        if let Some(command) = command {
            return change(client, command).await;
        }
        let fleet = ask!(client.fleet.get_fleet(GetFleetRequest {}))?;
        client.show(&fleet, &describe(&fleet));
        Ok(())
    })
    .await
}

async fn change(client: &Client, command: Command) -> anyhow::Result<()> {
    let cordon = async |name, lift| ask!(client.fleet.cordon_node(CordonNodeRequest { name, lift })).map(drop);
    let cap = async |site, max_running| ask!(client.fleet.cap_site(CapSiteRequest { site, max_running })).map(drop);
    let pause = async |Paused { farm, org, site }, lift| {
        let of = org.map(Of::Organisation).or(site.map(Of::Site)).or(Some(Of::Farm(farm)));
        ask!(client.fleet.set_pause(SetPauseRequest { of, lift })).map(drop)
    };
    let (done, words) = match command {
        Command::Cordon { node } => (cordon(node, false).await, "The node gets no new runs."),
        Command::Uncordon { node } => (cordon(node, true).await, "The node gets runs again."),
        Command::Pause(of) => (pause(of, false).await, "Queued runs are held back. Runs on nodes go on."),
        Command::Resume(of) => (pause(of, true).await, "The pause has ended."),
        Command::Cap { site, runs } => (cap(site, Some(runs)).await, "The site is capped."),
        Command::Uncap { site } => (cap(site, None).await, "The site has no cap."),
        Command::Drain { node, time } => (drain(client, node, time).await, "The node has finished its runs and left."),
        Command::Quota { org: organisation, weight, max_running, max_queued, daily_cost_usd, clear } => {
            let quota = Some(Quota { weight, max_running, max_queued, daily_cost_usd: daily_cost_usd.map(Usd::from) });
            let changed = ask!(client.fleet.set_quota(SetQuotaRequest { organisation, quota, clear }))?;
            orgs::show(client, &changed.organisation.unwrap_or_default());
            return Ok(());
        }
    };
    Ok(done.map(|()| client.done(words))?)
}

async fn drain(client: &Client, name: String, time: Option<Duration>) -> Result<(), Failure> {
    let report = async || {
        let nodes = ask!(client.fleet.get_fleet(GetFleetRequest {}))?.nodes;
        Ok::<_, Failure>(nodes.into_iter().find(|node| node.name == name).map(|node| node.report.unwrap_or_default()))
    };
    // A supervisor may start another under the same name at once.
    let first = report().await?.unwrap_or_default();
    let running =
        RunFilter { status: RunStatus::Running.into(), node: name.clone(), whole_farm: true, ..Default::default() };
    let (its_runs, mut is_draining) = (ListRunsRequest { filter: Some(running), ..Default::default() }, false);
    for looks in 0u32.. {
        if !is_draining && looks.is_multiple_of(LOOKS_FOR_AN_ORDER) {
            ask!(client.fleet.drain_node(DrainNodeRequest { name: name.clone(), time: time.and_then(to_proto) }))?;
        }
        tokio::time::sleep(LOOK_PERIOD).await;
        match report().await? {
            Some(now) if now.instance == first.instance => is_draining = now.draining,
            // A node is also missing while it dials another coordinator.
            None if !ask!(client.runs.list_runs(its_runs.clone()))?.runs.is_empty() => is_draining = true,
            _ => break,
        }
    }
    Ok(())
}

fn describe(GetFleetResponse { nodes, loads, controls }: &GetFleetResponse) -> String {
    let node = |node: &NodeStatus| {
        let NodeReport { slots, labels, version, pressure, .. } = node.report.clone().unwrap_or_default();
        let state = Some(describe::node_state(node)).filter(|state| *state != "pressed").unwrap_or(&pressure);
        let labels: String = labels.iter().map(|(key, value)| format!("  {key}={value}")).collect();
        (
            node.name.clone(),
            format!("{:>3} of {slots} busy  {state}  v{version}{labels}", slots.saturating_sub(node.free_slots)),
        )
    };
    let load =
        |load: &Load| (load.organisation.clone(), format!("{:>3} running, {} queued", load.running, load.queued));
    let control = |control: &Control| (control.subject.clone(), describe::control(control));
    let sections: [(_, Vec<_>); 3] = [
        ("Nodes", nodes.iter().map(node).collect()),
        ("Live runs", loads.iter().map(load).collect()),
        ("Controls", controls.iter().map(control).collect()),
    ];
    let width = sections.iter().flat_map(|(_, rows)| rows).map(|(name, _)| name.len()).max().unwrap_or(0);
    let section = |(title, rows): &(&str, Vec<(String, String)>)| {
        let lines: String =
            rows.iter().map(|(name, facts)| format!("\n  {}", inert(&format!("{name:<width$}  {facts}")))).collect();
        format!("{}{}", style(title).bold(), if rows.is_empty() { ": none" } else { &lines })
    };
    sections.iter().map(section).collect::<Vec<_>>().join("\n")
}
