//! One coordinator under a large fleet of simulated nodes, and one real node under a long soak. See `bench/run.sh`.

#![allow(clippy::unwrap_used)]

#[path = "../../tests/harness/mod.rs"]
mod harness;

mod console;
mod simulated;
mod soak;

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("fleet") => simulated::measure(),
        Some("soak") => soak::measure(),
        _ => eprintln!("run this as `bench/run.sh fleet` or `bench/run.sh soak`"),
    }
}
