//! What the end-to-end tests stand on: sites that record what they receive, and real `paddock` processes.

// Each test binary uses its own part of this.
#![allow(dead_code, unused_imports)]

mod api;
mod collector;
mod farm;
mod model;
mod process;
mod site;
mod status;
mod traffic;
mod visits;
mod workspace;

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use self::{
    api::*, collector::*, farm::*, model::*, process::*, site::*, status::*, traffic::*, visits::*, workspace::*,
};

/// Far beyond what anything takes. Reaching it means a hang, not a slow machine.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// For what happens in another process, which sends no event.
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
