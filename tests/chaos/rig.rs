//! One farm, with its shop and all that a fault needs to get hold of.

use std::{fs, time::Duration};

use paddock_shared::task::Task;

use crate::{
    harness::{Farm, NODE_TOKEN, Process, Signal, wait_until},
    relay::Relay,
    shop::Shop,
    stage::Stage,
};

const BOUNDARY_SOCKET: &str = "boundaries.sock";
/// A plain file that takes the place of the store's folder while the store fails.
pub const NOT_A_STORE: &str = "not-a-store";

pub struct Rig {
    /// Between rounds there is one, so that a fault on it hits every run. The newest is last.
    nodes: Vec<Process>,
    nodes_started: usize,
    slots: usize,
    pub lease_time: Duration,
    pub farm: Farm,
    pub relay: Relay,
    pub shop: Shop,
    pub stage: Stage,
    _hearing: Task,
}

impl Rig {
    pub fn start(lease_time: Duration, batch: usize) -> Self {
        let farm = Farm::start(&["--lease-time", &humantime::format_duration(lease_time).to_string()]);
        fs::write(farm.workspace.path(NOT_A_STORE), "").unwrap();
        let stage = Stage::default();
        let mut rig = Self {
            nodes: Vec::new(),
            nodes_started: 0,
            // With room for a run to start again beside an attempt that has not yet learnt that it is over.
            slots: batch * 2,
            lease_time,
            relay: Relay::start(&farm.server),
            shop: Shop::open(stage.clone()),
            _hearing: stage.listen(&farm.workspace.path(BOUNDARY_SOCKET)),
            farm,
            stage,
        };
        rig.add_node();
        rig
    }

    pub fn node(&self) -> &Process {
        self.nodes.last().unwrap()
    }

    /// Returns once it has attached.
    pub fn add_node(&mut self) {
        self.nodes_started += 1;
        let (name, slots) = (format!("node-{}", self.nodes_started), self.slots.to_string());
        let mut command = self.farm.workspace.operator(&["node", "--coordinator", &self.relay.url, "--name", &name]);
        command.args(["--slots", &slots, "--drain-time", "0s"]).env("PADDOCK_NODE_TOKEN", NODE_TOKEN);
        let mut node =
            Process::start(command.env("PADDOCK_BOUNDARY_SOCKET", self.farm.workspace.path(BOUNDARY_SOCKET)));
        wait_until("the node attaches", || {
            assert!(!node.has_ended(), "the node ended: {}", node.stderr());
            node.stderr().contains("attached to the coordinator")
        });
        self.nodes.push(node);
    }

    /// Stops all but the newest `kept` nodes.
    pub fn retire_nodes(&mut self, kept: usize) {
        for mut node in self.nodes.drain(..self.nodes.len() - kept) {
            if !node.has_ended() {
                node.signal(Signal::TERM);
            }
            node.wait();
        }
    }

    pub fn stop(mut self) -> Stage {
        self.retire_nodes(0);
        self.stage
    }
}
