//! The chaos command: real farms buy from a shop that charges for every request, while faults strike them.
//! What they did is judged from what the shop received.

#![allow(clippy::unwrap_used)]

#[path = "../harness/mod.rs"]
mod harness;

mod caller;
mod faults;
mod judge;
mod plan;
mod relay;
mod report;
mod rig;
mod round;
mod shop;
mod stage;

use std::{
    process::ExitCode,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use clap::{Parser, ValueEnum, builder::RangedU64ValueParser};

use crate::{faults::Fault, judge::Case, plan::Plan, rig::Rig};

/// A fault that finds no run in flight is played again, this many times in all.
const MAX_TRIES: usize = 3;

#[derive(Parser)]
#[command(name = "chaos", about = "Strikes real farms with faults, and judges them from what a shop received")]
struct Options {
    /// The least number of faulted runs. Every fault strikes at least once, whatever this says
    #[arg(long, value_name = "N", default_value_t = 28)]
    runs: usize,
    /// Decides the faults, where they strike, and which runs have `verify`
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
    /// Independent farms that work side by side
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = RangedU64ValueParser::<usize>::new().range(1..=64))]
    farms: usize,
    /// Runs that a farm has in flight for each fault
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = RangedU64ValueParser::<usize>::new().range(1..=64))]
    batch: usize,
    /// Only these faults (repeats)
    #[arg(long = "fault", value_name = "KIND")]
    faults: Vec<Fault>,
    /// The coordinator's `--lease-time`
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = humantime::parse_duration)]
    lease_time: Duration,
    /// Uses the coordinator's default lease, to measure how long a lost node holds a run up
    #[arg(long, conflicts_with = "lease_time")]
    default_lease: bool,
    /// Prints a line for every run
    #[arg(long)]
    verbose: bool,
}

#[derive(Parser)]
struct CoordinatorDefaults {
    #[command(flatten)]
    policy: paddock_coordinator::Policy,
}

#[derive(Default)]
struct Progress {
    rounds: AtomicUsize,
    faulted: AtomicUsize,
}

fn main() -> ExitCode {
    let mut options = Options::parse();
    if !cfg!(feature = "failpoints") {
        eprintln!("the nodes of this build stop at no boundary; add `--features failpoints`");
        return ExitCode::from(2);
    }
    if options.faults.is_empty() {
        options.faults = Fault::value_variants().to_vec();
    }
    if options.default_lease {
        options.lease_time = CoordinatorDefaults::parse_from(["coordinator"]).policy.lease_time;
    }
    let Options { seed, farms, batch, lease_time, .. } = options;
    println!("seed {seed}, {farms} farms with {batch} runs in flight on each, a lease of {lease_time:?}");

    let (started, progress) = (Instant::now(), Progress::default());
    let cases: Vec<Case> = thread::scope(|scope| {
        let farms: Vec<_> = (0..farms).map(|_| scope.spawn(|| work_farm(&options, &progress))).collect();
        farms.into_iter().flat_map(|farm| farm.join().unwrap()).collect()
    });
    report::print_outcomes(&cases, options.verbose);
    println!("{} faulted runs of {} in {:.0?}\n", progress.faulted.into_inner(), cases.len(), started.elapsed());
    let checks = judge::checks(&cases, options.runs, &options.faults);
    report::print_checks(&checks);
    ExitCode::from(u8::from(checks.iter().any(|check| !check.holds)))
}

/// Plays rounds on one farm until all farms together have played enough.
fn work_farm(options: &Options, progress: &Progress) -> Vec<Case> {
    let mut rig = Rig::start(options.lease_time, options.batch);
    let mut played = Vec::new();
    loop {
        let number = progress.rounds.fetch_add(1, Relaxed);
        let has_enough = progress.faulted.load(Relaxed) >= options.runs || number >= options.runs * MAX_TRIES;
        if has_enough && number >= options.faults.len() {
            break;
        }
        let plan = Plan::draw(options.seed, number, &options.faults, options.batch);
        for _ in 0..MAX_TRIES {
            let started = Instant::now();
            let runs = round::play(&mut rig, &plan);
            let hit = runs.iter().filter(|run| run.hit.is_some()).count();
            let total = progress.faulted.fetch_add(hit, Relaxed) + hit;
            println!("round {number}: {} hit {hit} runs, {:.1?} ({total} so far)", plan.fault, started.elapsed());
            played.extend(runs);
            if hit > 0 {
                break;
            }
        }
    }
    // The shop's books are read only once nothing is left that could send a late request.
    let stage = rig.stop();
    played.into_iter().map(|run| Case { received: stage.order(run.order).received, run }).collect()
}
