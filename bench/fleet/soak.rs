//! Real browser runs on one node with its default settings, and every process's memory along the way.

use std::time::Instant;

use crate::harness::*;

const PARTS: usize = 10;
const PAGE: &str =
    "<h1>Desk lamps</h1><p id=clock></p><script>setInterval(() => clock.textContent = Date.now(), 250)</script>
    <button onclick=\"fetch('/basket', {method: 'POST'}).then(() => this.after('Added'))\">Add</button>";

pub fn measure() {
    let runs: usize = std::env::var("BENCH_RUNS").map_or(5000, |count| count.parse().unwrap());
    let farm = Farm::start(&[]);
    let node = Process::start(&mut farm.node_command("soaked"));
    println!(
        "\n### A soak of {runs} runs\n\n| Runs | A second | Node | Its browsers | Coordinator | Redis | Descriptors |\n|{}",
        " --- |".repeat(7)
    );
    for part in 1..=PARTS {
        let (site, started) = (Site::page(PAGE), Instant::now());
        let file = farm.workspace.file(run_file(&site, "steps: [{click: {text: Add}, expect: {text: Added}}]"));
        let mut command = farm.command_as(API_KEY, &["run", "--concurrency", "6"]);
        let ended = command.args(vec![&file; runs / PARTS]).output().unwrap();
        assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
        assert_eq!(site.count("POST /basket"), runs / PARTS);
        let rate = (runs / PARTS) as f64 / started.elapsed().as_secs_f64();
        let [own, coordinator, redis] =
            [&node, &farm.coordinator, farm.redis.as_ref().unwrap()].map(|it| mebibytes(it.id(), "status", "VmRSS:"));
        let browsers: f64 =
            node.descendants().iter().map(|(process, _)| mebibytes(*process, "smaps_rollup", "Pss:")).sum();
        let (done, descriptors) = (part * runs / PARTS, node.descriptors());
        println!(
            "| {done} | {rate:.1} | {own:.0} MiB | {browsers:.0} MiB | {coordinator:.0} MiB | {redis:.0} MiB | {descriptors} |"
        );
    }
    println!("\nThe node's peak was {:.0} MiB.", mebibytes(node.id(), "status", "VmHWM:"));
}
