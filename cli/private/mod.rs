//! The private farm: the same coordinator and node as in a real one, over the same gRPC, in one process, with a
//! Redis on a Unix socket and a file store.

mod data_dir;
pub mod redis;

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Context;
use paddock_coordinator::{ConsoleOptions, Coordinator, Keys, RedisOptions};
use paddock_node::{Leaving, Node, NodeOptions};
use paddock_shared::{
    guard::Guard,
    random_id,
    task::{self, Task},
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use self::data_dir::DataDir;
use self::redis::Share;
use crate::options::{ListenOptions, OperatorOptions};

/// The node that a command needs. A command that only reads records needs none.
pub struct Capacity {
    pub slots: u32,
    pub expected_runs: Option<usize>,
}

pub struct PrivateFarm {
    pub server: String,
    pub key: String,
    pub store: PathBuf,
    coordinator: Coordinator,
    node: Option<Task>,
    stopping: CancellationToken,
    redis: Share,
}

impl PrivateFarm {
    pub async fn start(
        folder: &DataDir,
        operator: &OperatorOptions,
        listen: &ListenOptions,
        console: ConsoleOptions,
        capacity: Option<Capacity>,
    ) -> anyhow::Result<Self> {
        let (listener, tls, server) = listen.bind().await?;
        let (key, token) = (folder.key("api")?, random_id());
        let keys = Keys { master: folder.key("master")?, api: Some(key.clone()), node: Some(token.clone()) };
        let (guard, store) = (Guard::new(operator.guard.clone()), folder.store());
        // The node's link stays on loopback, whatever the farm listens on.
        let node_listener = TcpListener::bind(SocketAddr::from(([127, 0, 0, 1], 0))).await?;
        let node_server = format!("http://{}", node_listener.local_addr()?);
        let start_node = async {
            let Some(Capacity { slots, expected_runs }) = capacity else { return Ok(None) };
            let (browser, trust, guard) = (operator.browser.clone(), operator.trust.clone(), guard.clone());
            // There is no other node for a run to go to, so this one takes it under any pressure.
            let node = NodeOptions {
                slots: Some(slots),
                label: Vec::new(),
                min_free_memory: Some(0),
                drain_time: Default::default(),
            };
            let name = "private".to_owned();
            Node::start(paddock_node::Options {
                server: node_server,
                token,
                tls: Default::default(),
                name,
                node,
                expected_runs,
                browser,
                trust,
                guard,
            })
            .await
            .map(Some)
        };
        let (redis_folder, store_path, settings, coordinator_guard) =
            (folder.redis(), store.clone(), operator.clone(), guard.clone());
        let retention = listen.retention;
        let mut start_coordinator = task::spawn(async move {
            let redis = tokio::task::spawn_blocking(|| Share::acquire(redis_folder)).await??;
            let options = paddock_coordinator::Options {
                listeners: vec![(listener, tls), (node_listener, None)],
                redis: RedisOptions::at(redis.url()),
                console,
                store: store_path
                    .to_str()
                    .context("the data folder's path is not UTF-8; give another with --data-dir")?
                    .to_owned(),
                keys,
                policy: settings.policy,
                model: settings.model,
                trust: settings.trust,
                guard: coordinator_guard,
                is_private: true,
                has_status_port: false,
                retention,
            };
            anyhow::Ok((Coordinator::start(options).await?, redis))
        });
        let (node, coordinator) = tokio::join!(start_node, &mut start_coordinator);
        let (coordinator, redis) = coordinator??;
        let mut farm = Self { server, key, store, coordinator, node: None, stopping: CancellationToken::new(), redis };
        match node {
            Ok(node) => farm.node = node.map(|node| task::spawn(serve(node, farm.stopping.clone()))),
            Err(error) => {
                farm.stop().await;
                return Err(error);
            }
        }
        Ok(farm)
    }

    /// Returns only if the coordinator breaks.
    pub async fn broken(&mut self) -> anyhow::Result<()> {
        self.coordinator.broken().await
    }

    /// Cancels the runs that are left, and leaves no process behind.
    pub async fn stop(self) {
        let Self { coordinator, node, stopping, redis, .. } = self;
        stopping.cancel();
        if let Some(node) = node {
            let _ = node.await;
        }
        coordinator.stop().await;
        let _ = tokio::task::spawn_blocking(|| redis.release()).await;
    }
}

async fn serve(mut node: Node, stopping: CancellationToken) {
    if let Some(Err(error)) = stopping.run_until_cancelled(node.serve(std::future::pending())).await {
        tracing::error!(%error, "the private node has stopped");
    }
    node.stop(Leaving::Cancel).await;
}
