//! The counts behind read groups and the public scan.

use paddock_shared::Failure;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{State, scripts::script};

#[derive(Deserialize)]
pub struct GroupPlace {
    /// This call counted the read, and no earlier one.
    pub is_new: bool,
    pub left: u32,
}

#[derive(Serialize)]
pub struct ScanLimit<'a> {
    /// Whose scans are counted.
    pub of: &'a str,
    pub most: u32,
    pub window_ms: u64,
}

#[derive(Deserialize)]
pub struct FullLimit {
    /// Its index.
    pub limit: usize,
    pub wait_ms: u64,
}

impl State {
    pub async fn join_group(
        &self,
        group: &str,
        read: &str,
        cap: Option<u32>,
        usual_cap: u32,
    ) -> Result<GroupPlace, Failure> {
        self.run(script!("join_group"), json!({"group": group, "read": read, "cap": cap, "usual_cap": usual_cap})).await
    }

    pub async fn leave_group(&self, group: &str, read: &str) -> Result<(), Failure> {
        self.run(script!("join_group"), json!({"group": group, "read": read, "leave": true})).await
    }

    pub async fn count_scan(&self, id: &str, limits: &[ScanLimit<'_>]) -> Result<Option<FullLimit>, Failure> {
        self.run(script!("count_scan"), json!({"id": id, "limits": limits})).await
    }
}
