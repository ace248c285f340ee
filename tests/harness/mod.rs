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
mod web;
mod workspace;

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use self::{
    api::*, collector::*, farm::*, model::*, process::*, site::*, status::*, traffic::*, visits::*, web::*,
    workspace::*,
};

/// Far beyond what anything takes. Reaching it means a hang, not a slow machine.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub const WEBHOOK_SECRET: &str = "whsec_dGhlLXJlY2VpdmVycy1rZXktMDEyMzQ1Njc4OQ==";

/// Of a picture of the usual size, by its path.
pub fn pixel(picture: &serde_json::Value, x: usize, y: usize) -> [u8; 3] {
    let pixels =
        jpeg_decoder::Decoder::new(std::fs::read(picture.as_str().unwrap()).unwrap().as_slice()).decode().unwrap();
    assert_eq!(pixels.len(), 1280 * 800 * 3);
    pixels[(y * 1280 + x) * 3..][..3].try_into().unwrap()
}

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// For what happens in another process, which sends no event.
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
