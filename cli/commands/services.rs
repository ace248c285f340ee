//! `up`, `coordinator` and `node`: the commands that serve until they are told to stop.

use paddock_coordinator::{ConsoleOptions, Coordinator, Keys, MIN_KEY_CHARS, RedisOptions};
use paddock_node::{Leaving, Node, NodeOptions, default_slots};
use paddock_shared::{connect::LinkTls, guard::Guard, random_id};
use serde_json::json;

use crate::{
    config::ConfigOption,
    options::{ListenOptions, LocalOptions, OperatorOptions, StatusOption, key_from_environment},
    private::{Capacity, DataDir, PrivateFarm},
    signals, terminal,
};

#[derive(clap::Args)]
pub struct Up {
    /// How many runs at a time
    #[arg(long, value_name = "N", default_value_t = default_slots(), value_parser = clap::value_parser!(u32).range(1..=4096))]
    slots: u32,
    #[command(flatten)]
    config: ConfigOption,
    #[command(flatten)]
    local: LocalOptions,
    #[command(flatten)]
    console: ConsoleOptions,
    #[command(flatten)]
    listen: ListenOptions,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn up(Up { slots, local, console, listen, operator, .. }: Up) -> anyhow::Result<u8> {
    let (stop, _listening) = signals::listen()?;
    let folder = DataDir::open(local.data_dir.as_deref())?;
    let mut farm =
        PrivateFarm::start(&folder, &operator, &listen, console, Some(Capacity { slots, expected_runs: None })).await?;
    let (server, key) = (&farm.server, &farm.key);
    match local.json {
        true => terminal::print_json(&json!({"server": server, "console": server, "api_key": key})),
        false => terminal::print(&format!(
            "Paddock is up with {slots} slots. Its console is at {server}, and takes this key:\n\n  export PADDOCK_API_KEY={key}\n  paddock run --server {server} FILE\n"
        )),
    }
    let broken = stop.run_until_cancelled(farm.broken()).await;
    farm.stop().await;
    broken.transpose().map(|_| 0)
}

#[derive(clap::Args)]
#[command(
    after_help = "PADDOCK_MASTER_KEY must be set. PADDOCK_API_KEY is the first operator's key, needed until the farm has \
    another, and PADDOCK_NODE_TOKEN is a key that nodes may share. Give every coordinator the same values."
)]
pub struct CoordinatorArguments {
    /// Where records go: a folder that every coordinator shares, or s3://bucket/prefix
    #[arg(long, value_name = "PLACE", env = "PADDOCK_STORE")]
    store: String,
    /// When ready, prints the server's URL as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigOption,
    #[command(flatten)]
    status: StatusOption,
    #[command(flatten)]
    redis: RedisOptions,
    #[command(flatten)]
    console: ConsoleOptions,
    #[command(flatten)]
    listen: ListenOptions,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn coordinator(
    CoordinatorArguments { redis, console, store, json, listen, status, operator, .. }: CoordinatorArguments,
) -> anyhow::Result<u8> {
    let (stop, _listening) = signals::listen()?;
    let master = key_from_environment("PADDOCK_MASTER_KEY", "a key of its own, such as `openssl rand -hex 32` makes")?;
    let mut taken: Vec<String> = master.split(',').map(|key| key.trim().to_owned()).collect();
    let mut key = |variable| {
        let Ok(key) = key_from_environment(variable, "") else { return Ok(None) };
        anyhow::ensure!(
            key.trim().len() >= MIN_KEY_CHARS,
            "{variable} is shorter than {MIN_KEY_CHARS} characters; make one with `openssl rand -hex 32`"
        );
        anyhow::ensure!(
            !taken.contains(&key.trim().to_owned()),
            "the three keys must differ, or a node would hold more than its own"
        );
        taken.push(key.trim().to_owned());
        Ok(Some(key))
    };
    let keys = Keys { api: key("PADDOCK_API_KEY")?, node: key("PADDOCK_NODE_TOKEN")?, master };
    let (listener, tls, server) = listen.bind().await?;
    let OperatorOptions { policy, guard, model, trust, .. } = operator;
    let guard = Guard::new(guard);
    let options = paddock_coordinator::Options {
        listeners: vec![(listener, tls)],
        redis,
        console,
        store,
        keys,
        policy,
        guard: guard.clone(),
        model,
        trust,
        is_private: false,
        has_status_port: status.status_listen.is_some(),
        retention: listen.retention,
    };
    let mut coordinator = Coordinator::start(options).await?;
    let (status, _serving) = status.serve(coordinator.status_routes(), &guard).await?.unzip();
    tracing::info!(server, "the coordinator is serving");
    if json {
        terminal::print_json(&json!({"server": server, "status": status}));
    }
    let broken = stop.run_until_cancelled(coordinator.broken()).await;
    coordinator.stop().await;
    broken.transpose().map(|_| 0)
}

#[derive(clap::Args)]
#[command(
    after_help = "PADDOCK_NODE_TOKEN must be set: to a key with the role of node, or to the coordinator's value."
)]
pub struct NodeArguments {
    /// The coordinator's URL
    #[arg(
        long,
        alias = "server",
        value_name = "URL",
        env = "PADDOCK_COORDINATOR",
        default_value = "http://127.0.0.1:7400"
    )]
    coordinator: String,
    /// The node's name in records and logs [default: a random one]
    #[arg(long)]
    name: Option<String>,
    /// When ready, prints its name and its status port's URL as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigOption,
    #[command(flatten)]
    node: NodeOptions,
    #[command(flatten)]
    status: StatusOption,
    #[command(flatten)]
    tls: LinkTls,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn node(arguments: NodeArguments) -> anyhow::Result<u8> {
    let NodeArguments { coordinator: server, name, json, node, status, tls, operator, .. } = arguments;
    let (stop, _listening) = signals::listen()?;
    let token =
        key_from_environment("PADDOCK_NODE_TOKEN", "a node's key, as `paddock keys create --role node` prints")?;
    let name = name.unwrap_or_else(|| format!("node-{}", &random_id()[..8]));
    let OperatorOptions { guard, trust, browser, .. } = operator;
    let guard = Guard::new(guard);
    let options = paddock_node::Options {
        server,
        token,
        tls,
        name: name.clone(),
        node,
        expected_runs: None,
        browser,
        trust,
        guard: guard.clone(),
    };
    let mut node = Node::start(options).await?;
    let serving = async {
        let (status, _serving) = status.serve(node.status_routes(), &guard).await?.unzip();
        if json {
            terminal::print_json(&json!({"name": name, "status": status}));
        }
        node.serve(stop.cancelled()).await
    };
    let served = serving.await;
    node.stop(Leaving::GiveBack).await;
    served.map(|()| 0)
}
