//! Ends any renderer that holds more memory than the operator allows. Contexts share no renderer, so that ends one
//! run. The kernel's count is used: canvases, buffers and the DOM lie outside the JavaScript heap.

use std::{sync::Mutex, time::Duration};

use paddock_shared::lock;
use rustix::process::{Pid, Signal, getpgid, kill_process};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::cdp::{Cdp, SessionId};

/// A page can fill a few hundred MiB in this time.
const MEASURING_PERIOD: Duration = Duration::from_millis(200);
/// The browser names no process when it reports a crash, so one that comes this soon is put down to the limit.
const BLAME_TIME: Duration = Duration::from_secs(3);

pub struct MemoryWatch {
    limit_mib: u64,
    last_kill: Mutex<Option<Instant>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Processes {
    process_info: Vec<ProcessInfo>,
}

#[derive(Deserialize)]
struct ProcessInfo {
    r#type: String,
    id: i32,
}

/// In memory and in swap. Only Linux tells.
fn held_mib(process: Pid) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.as_raw_nonzero())).ok()?;
    let sizes = status.lines().filter_map(|line| line.strip_prefix("VmRSS:").or(line.strip_prefix("VmSwap:")));
    Some(sizes.filter_map(|size| size.trim_end_matches("kB").trim().parse::<u64>().ok()).sum::<u64>() >> 10)
}

impl MemoryWatch {
    pub fn new(limit_mib: u64) -> Self {
        Self { limit_mib, last_kill: Mutex::default() }
    }

    /// Ends with the browser. No process outside its `group` is touched, whatever the browser says.
    pub async fn watch(&self, cdp: &Cdp, group: Option<Pid>) {
        while !cdp.gone.is_cancelled() {
            sleep(MEASURING_PERIOD).await;
            let listed =
                cdp.call_untyped::<_, Processes>(&SessionId::default(), "SystemInfo.getProcessInfo", &json!({}));
            let renderers = listed.await.into_iter().flat_map(|listed| listed.process_info);
            for process in renderers
                .filter(|info| info.r#type == "renderer" && info.id > 0)
                .filter_map(|info| Pid::from_raw(info.id))
            {
                let Some(held) = held_mib(process).filter(|held| *held > self.limit_mib) else { continue };
                if group.is_some() && getpgid(Some(process)).ok() == group {
                    tracing::warn!(held_mib = held, "a renderer has passed the memory limit, and is ended");
                    *lock(&self.last_kill) = Some(Instant::now());
                    let _ = kill_process(process, Signal::KILL);
                }
            }
        }
    }

    /// What became of a renderer that has just gone.
    pub fn explain_crash(&self) -> String {
        match *lock(&self.last_kill) {
            Some(kill) if kill.elapsed() < BLAME_TIME => format!(
                "was ended for holding more than {} MiB of memory; the operator can raise --page-memory",
                self.limit_mib
            ),
            _ => "crashed".to_owned(),
        }
    }
}
