//! The whole farm's nodes. Each coordinator knows only its own, and posts them in Redis for the others.

use std::{collections::BTreeMap, time::Duration};

use paddock_proto::{DrainNodeRequest, GetFleetResponse, NodeStatus, Reason, json};
use paddock_shared::{Failure, budget::from_proto};
use tokio::time::Instant;

use crate::{Farm, auth::Caller};

const POST_PERIOD: Duration = Duration::from_secs(1);
/// A list that has not changed is posted again this often, and counts for three times as long.
const REFRESH_PERIOD: Duration = Duration::from_secs(3);

impl Farm {
    pub async fn post_nodes_for_ever(&self) {
        let mut last = (Vec::new(), Instant::now());
        if self.is_private {
            return;
        }
        loop {
            tokio::time::sleep(POST_PERIOD).await;
            let mut nodes = self.fleet.statuses();
            nodes.sort_by(|a, b| a.name.cmp(&b.name));
            let is_due = nodes != last.0 || (!nodes.is_empty() && last.1.elapsed() >= REFRESH_PERIOD);
            if is_due && self.post_nodes(nodes.clone()).await.is_ok() {
                last = (nodes, Instant::now());
            }
        }
    }

    pub async fn post_nodes(&self, nodes: Vec<NodeStatus>) -> Result<(), Failure> {
        let list = json::encode(&GetFleetResponse { nodes, ..GetFleetResponse::default() });
        self.state.post_nodes(&self.pool, &self.id, &String::from_utf8_lossy(&list), REFRESH_PERIOD * 3).await
    }

    /// By name.
    pub async fn nodes(&self) -> Result<Vec<NodeStatus>, Failure> {
        let mut others = BTreeMap::new();
        for list in self.state.posted_nodes(&self.pool, &self.id).await? {
            let list: GetFleetResponse = json::decode(list.as_bytes()).map_err(Failure::internal)?;
            others.extend(list.nodes.into_iter().map(|node| (node.name.clone(), node)));
        }
        // One that has moved here may still be in the list of the coordinator that it left.
        let mut nodes = self.fleet.statuses();
        nodes.iter().for_each(|node| drop(others.remove(&node.name)));
        nodes.extend(others.into_values().map(|node| NodeStatus { cordoned: self.is_cordoned(&node.name), ..node }));
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(nodes)
    }

    pub async fn find_node(&self, name: &str) -> Result<NodeStatus, Failure> {
        let missing = || Failure::new(Reason::NotFound, "no node of this name is attached; `paddock fleet` lists them");
        self.nodes().await?.into_iter().find(|node| node.name == name).ok_or_else(missing)
    }

    pub async fn get_fleet(&self, caller: &Caller) -> Result<GetFleetResponse, Failure> {
        caller.must_operate()?;
        let (nodes, loads) = tokio::try_join!(self.nodes(), self.state.loads(&self.pool))?;
        Ok(GetFleetResponse { nodes, loads, controls: self.directory.read().controls().cloned().collect() })
    }

    pub async fn drain_node(
        &self,
        caller: &Caller,
        DrainNodeRequest { name, time }: DrainNodeRequest,
    ) -> Result<(), Failure> {
        caller.must_operate()?;
        self.find_node(&name).await?;
        self.audit(caller, "node.drain", "", &name).await?;
        let time = time.map_or_else(|| "-".to_owned(), |time| from_proto(Some(time)).as_millis().to_string());
        self.state.announce(&format!("drain {time} {name}")).await
    }
}
