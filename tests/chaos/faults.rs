//! The faults. Each strikes in an instant, and is mended afterwards.

use std::{
    fmt,
    thread::sleep,
    time::{Duration, Instant},
};

use clap::ValueEnum;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::{
    harness::{Signal, ask_redis, is_running, send, start_redis, wait_until},
    relay::Link,
    rig::{NOT_A_STORE, Rig},
};

/// A long fault outlasts the lease by this much, which is time for the coordinator to give the runs away.
const PAST_THE_LEASE: Duration = Duration::from_secs(1);
/// A node gives up a silent browser sooner than this, if any run needs it.
const HANGING_TIME: Duration = Duration::from_secs(12);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Fault {
    /// SIGKILL, and another node starts
    KillNode,
    /// SIGSTOP, another node starts, and SIGCONT after the lease
    FreezeNode,
    /// SIGKILL to Chromium's main process
    KillBrowser,
    /// SIGSTOP to all of Chromium, and SIGCONT after the lease
    FreezeBrowser,
    /// SIGSTOP to all of Chromium until its node gives it up
    HangBrowser,
    /// SIGKILL, and another starts on the same port within the lease
    KillCoordinator,
    /// SIGSTOP, and SIGCONT after the lease
    FreezeCoordinator,
    /// SIGKILL, and another starts from its append-only file within the lease
    KillRedis,
    /// SIGSTOP, and SIGCONT after the lease
    FreezeRedis,
    /// FLUSHALL, and callers submit their runs again
    FlushRedis,
    /// The node cannot reach the coordinator until after the lease
    CutLink,
    /// For part of the lease, the node's calls arrive and their answers are lost
    LoseAnswers,
    /// For part of the lease, the shop carries out writes and hangs up with no reply
    CutShop,
    /// The store's folder is a plain file until after the lease
    FailStore,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.to_possible_value().unwrap().get_name())
    }
}

/// The processes that a fault is aimed at. They never stay frozen, even after a panic.
pub struct Victims {
    processes: Vec<u32>,
    are_frozen: bool,
}

impl Victims {
    fn signal(&self, signal: Signal) {
        self.processes.iter().for_each(|&process| send(process, signal));
    }
}

impl Drop for Victims {
    fn drop(&mut self) {
        if self.are_frozen {
            self.signal(Signal::CONT);
        }
    }
}

impl Fault {
    pub fn loses_node(self) -> bool {
        matches!(self, Self::KillNode | Self::FreezeNode)
    }

    pub fn loses_browser(self) -> bool {
        matches!(self, Self::KillBrowser | Self::FreezeBrowser | Self::HangBrowser)
    }

    /// Apart from the strike, because finding a browser's processes takes a while.
    pub fn aim(self, rig: &Rig) -> Victims {
        use Fault::*;
        let processes = match self {
            KillNode | FreezeNode => vec![rig.node().id()],
            KillBrowser => vec![rig.node().browser().expect("a node with runs has a browser")],
            FreezeBrowser | HangBrowser => rig.node().descendants().into_iter().map(|(id, _)| id).collect(),
            KillCoordinator | FreezeCoordinator => vec![rig.farm.coordinator.id()],
            KillRedis | FreezeRedis => vec![rig.farm.redis.as_ref().unwrap().id()],
            FlushRedis | CutLink | LoseAnswers | CutShop | FailStore => Vec::new(),
        };
        let are_frozen = matches!(self, FreezeNode | FreezeBrowser | HangBrowser | FreezeCoordinator | FreezeRedis);
        Victims { processes, are_frozen }
    }

    pub fn strike(self, rig: &Rig, victims: &Victims) {
        match self {
            Self::FlushRedis => ask_redis(&rig.farm.workspace, &["FLUSHALL"]).unwrap(),
            Self::CutLink => rig.relay.set(Link::Cut),
            Self::LoseAnswers => rig.relay.set(Link::OneWay),
            Self::CutShop => rig.shop.lose_replies(true),
            Self::FailStore => swap_store(rig),
            _ => victims.signal(if victims.are_frozen { Signal::STOP } else { Signal::KILL }),
        }
    }

    /// Lets the fault last its time, and puts the farm right.
    pub fn mend(self, rig: &mut Rig, victims: Victims, struck: Instant) {
        use Fault::*;
        if self.loses_node() {
            rig.add_node();
        }
        let time = match self {
            KillNode | KillBrowser | HangBrowser | FlushRedis => Duration::ZERO,
            KillCoordinator | KillRedis | LoseAnswers | CutShop => rig.lease_time / 4,
            FreezeNode | FreezeBrowser | FreezeCoordinator | FreezeRedis | CutLink | FailStore => {
                rig.lease_time + PAST_THE_LEASE
            }
        };
        sleep(time.saturating_sub(struck.elapsed()));
        match self {
            HangBrowser => wait_until("the browser is given up", || {
                !is_running(victims.processes[0]) || struck.elapsed() > HANGING_TIME
            }),
            KillCoordinator => rig.farm.restart_coordinator(),
            KillRedis => {
                wait_until("Redis has gone", || rig.farm.redis.as_mut().unwrap().has_ended());
                rig.farm.redis = Some(start_redis(&rig.farm.workspace, &[]));
            }
            CutLink | LoseAnswers => rig.relay.set(Link::Whole),
            CutShop => rig.shop.lose_replies(false),
            FailStore => swap_store(rig),
            _ => {}
        }
    }
}

/// In one step, or the coordinator would make a new folder in the gap.
fn swap_store(rig: &Rig) {
    let path = |name| rig.farm.workspace.path(name);
    renameat_with(CWD, path("store"), CWD, path(NOT_A_STORE), RenameFlags::EXCHANGE).unwrap();
}
