//! Ends any renderer that holds more memory than the operator allows. Contexts share no renderer, so that ends one
//! run. The kernel's count is used: canvases, buffers and the DOM lie outside the JavaScript heap.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use paddock_shared::lock;
use rustix::process::{Pid, Signal, getpgid, kill_process};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::{
    CONTEXT_TIME, START_TIME,
    cdp::{Cdp, CdpError, SessionId},
};

/// A page can fill a few hundred MiB in this time.
const MEASURING_PERIOD: Duration = Duration::from_millis(200);
/// The browser names no process when it reports a crash, so one that comes this soon is put down to the limit.
const BLAME_TIME: Duration = Duration::from_secs(3);

pub struct MemoryWatch {
    limit_mib: u64,
    own_mib: AtomicU64,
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
fn held_mib(process: Pid, in_memory: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.as_raw_nonzero())).ok()?;
    let sizes = status.lines().filter_map(|line| line.strip_prefix(in_memory).or(line.strip_prefix("VmSwap:")));
    Some(sizes.filter_map(|size| size.trim_end_matches("kB").trim().parse::<u64>().ok()).sum::<u64>() >> 10)
}

impl MemoryWatch {
    pub fn new(limit_mib: u64) -> Self {
        Self { limit_mib, own_mib: AtomicU64::new(0), last_kill: Mutex::default() }
    }

    /// What the browser's processes other than renderers hold of their own. That is what grows with age.
    pub fn own_mib(&self) -> u64 {
        self.own_mib.load(Ordering::Relaxed)
    }

    /// Ends with the browser, and gives up one that has hung. No process outside its `group` is touched, whatever the
    /// browser says.
    pub async fn watch(&self, cdp: &Cdp, group: Option<Pid>) {
        let mut patience = START_TIME;
        loop {
            sleep(MEASURING_PERIOD).await;
            let listed =
                cdp.call_untyped::<_, Processes>(&SessionId::default(), "SystemInfo.getProcessInfo", &json!({}));
            let listed = match timeout(std::mem::replace(&mut patience, CONTEXT_TIME), listed).await {
                Ok(Err(CdpError::BrowserGone)) | Err(_) => return cdp.gone.cancel(),
                Ok(listed) => listed.into_iter().flat_map(|listed| listed.process_info).filter(|info| info.id > 0),
            };
            let (renderers, others): (Vec<_>, Vec<_>) = listed.partition(|info| info.r#type == "renderer");
            let own = others.iter().filter_map(|info| held_mib(Pid::from_raw(info.id)?, "RssAnon:")).sum();
            self.own_mib.store(own, Ordering::Relaxed);
            for process in renderers.iter().filter_map(|info| Pid::from_raw(info.id)) {
                let Some(held) = held_mib(process, "VmRSS:").filter(|held| *held > self.limit_mib) else { continue };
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
