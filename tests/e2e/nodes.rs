//! A node's browsers, its room, and how it leaves.

use std::time::{Duration, Instant};

use paddock_proto::*;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::harness::*;

/// Holds `/held` back until `released`.
fn site_holding(released: &CancellationToken) -> Site {
    let released = released.clone();
    Site::new(move |seen| if seen.path == "/held" { html("released").held_until(&released) } else { html("hello") })
}

const HELD: &str = "steps: [{goto: /held}]";

fn node_with(farm: &Farm, flags: &str) -> Process {
    let node = Process::start(farm.node_command("only").args(flags.split(' ')));
    wait_until("the node attaches", || node.stderr().contains("attached to the coordinator"));
    node
}

/// The profile folder of each of its Chromiums.
fn browsers(node: &Process) -> std::collections::BTreeSet<String> {
    let lines = node.descendants().into_iter().map(|(_, line)| line).filter(|line| !line.contains("--type="));
    lines.filter_map(|line| Some(line.split_once("--user-data-dir=")?.1.split(' ').next()?.to_owned())).collect()
}

#[test]
fn no_chromium_outlives_a_killed_node_and_the_next_removes_its_folder() {
    let (farm, site) = (Farm::start(&[]), site_holding(&CancellationToken::new()));
    let node = farm.node("killed", 1);
    let _caller = farm.submit(&site, HELD);
    site.wait_for("GET /held");
    let (processes, folders) = (node.descendants(), browsers(&node));
    assert!(processes.len() > 2 && folders.len() == 1);
    node.signal(Signal::KILL);
    wait_until("its browser has gone", || !processes.iter().any(|(process, _)| is_running(*process)));
    let _next = farm.node("next", 1);
    wait_until("its folder has gone", || !folders.iter().any(|folder| std::path::Path::new(folder).exists()));
}

#[test]
fn an_idle_browser_stays() {
    let (farm, site) = (Farm::start(&[]), Site::page("hello"));
    let node = farm.node("only", 1);
    let (first, since) = (node.browser(), Instant::now());
    // Longer than tokio keeps an idle thread. A browser that was tied to the thread that started it would be gone.
    wait_until("it has idled", || since.elapsed() > Duration::from_secs(15));
    farm.run(&site, "").passed();
    assert_eq!((node.browser(), farm.metric("browser_restarts_total")), (first, 0.0));
}

#[test]
fn two_hundred_runs_that_end_in_every_way_leave_the_node_as_they_found_it() {
    let page = "<script>setInterval(() => document.body.append(new Array(1e4).fill(0).length), 20)</script>";
    let site = Site::new(move |seen| if seen.path == "/never" { never() } else { html(format!("<body>{page}")) });
    let farm = Farm::start(&[]);
    let node = farm.node("only", 8);
    let batch = |count: usize| {
        let late = Budget { time: Some(Duration::from_millis(300).try_into().unwrap()), ..Default::default() };
        let (passing, hanging) = (format!("{}/", site.url), format!("{}/never", site.at("b.test")));
        let asked = site.count("GET /never");
        for _ in 0..count / 8 {
            farm.queue(API_KEY, RunSpec { url: hanging.clone(), ..bare_spec() }).unwrap();
        }
        wait_until("the slots hang", || site.count("GET /never") >= asked + (count / 8).min(8));
        farm.manage(API_KEY, "cancel --site b.test");
        for number in count / 8..count {
            let (url, budget) = if number % 4 == 0 { (hanging.clone(), Some(late)) } else { (passing.clone(), None) };
            farm.queue(API_KEY, RunSpec { url, budget, ..bare_spec() }).unwrap();
            wait_until("the queue is short", || number % 8 != 0 || farm.metric("runs_queued") < 8.0);
        }
        wait_until("all have ended", || farm.metric("runs_live") == 0.0);
    };
    let (processes, descriptors) = (12, node.descriptors() + 8);
    batch(16);
    let memory = mebibytes(node.id(), "status", "RssAnon:");
    batch(184);
    wait_until("processes and descriptors are back", || {
        node.descendants().len() <= processes && node.descriptors() <= descriptors
    });
    assert!(mebibytes(node.id(), "status", "RssAnon:") < memory + 20.0);
    let ended = |status| farm.metric(&format!("runs_ended_total{{reason=\"{status}\""));
    assert_eq!([ended(""), ended("BUDGET_TIME"), ended("CANCELLED")], [132.0, 43.0, 25.0]);
}

#[test]
fn one_slot_serves_on_after_a_caller_or_a_browser_goes_as_its_run_starts() {
    let (farm, site) =
        (Farm::start(&[]), Site::new(|seen| html("hello").after(if seen.earlier < 2 { 500 } else { 0 })));
    let node = farm.node("only", 1);
    let caller = farm.submit(&site, "");
    site.wait_for("GET /");
    drop(caller);
    let caller = farm.submit(&site, "");
    wait_until("the next run starts", || site.count("GET /") == 2);
    send(node.browser().unwrap(), Signal::KILL);
    caller.wait().passed();
    farm.run(&site, "").passed();
    assert_eq!(farm.manage(API_KEY, "list --status passed").len(), 3);
    wait_until("the gauges agree", || {
        let names = [
            "runs_live",
            "runs_ended_total",
            "slots{state=\"free\"}",
            "slots{state=\"busy\"}",
            "browser_restarts_total{cause=\"lost\"}",
        ];
        names.map(|name| farm.metric(name)) == [0.0, 3.0, 1.0, 0.0, 1.0]
    });
}

#[test]
fn a_draining_node_takes_no_run_and_exits_however_its_last_run_ends() {
    for (ending, rest) in [("crash", ""), ("timeout", "budget: {time: 6s}\n"), ("deadline", "")] {
        let (farm, site) = (Farm::start(&[]), site_holding(&CancellationToken::new()));
        let mut node = node_with(&farm, "--slots 2 --drain-time 1h --json --status-listen 127.0.0.1:0");
        let status = serde_json::from_str::<Value>(&node.first_line()).unwrap()["status"].as_str().unwrap().to_owned();
        assert_eq!(http_get(&status, "/readyz").0, 200);
        let _caller = farm.submit(&site, &format!("{rest}{HELD}"));
        site.wait_for("GET /held");
        match ending {
            "deadline" => drop(farm.manage(API_KEY, "fleet drain only --time 200ms")),
            _ => node.signal(Signal::TERM),
        }
        if ending == "crash" {
            wait_until("it is listed as draining", || farm.metric("nodes{state=\"draining\"}") == 1.0);
            assert_eq!((http_get(&status, "/readyz").0, http_get(&status, "/livez").0), (503, 200));
            farm.queue(API_KEY, RunSpec { url: site.url.clone(), ..bare_spec() }).unwrap();
            send(node.browser().unwrap(), Signal::KILL);
        }
        let processes = node.descendants();
        assert_eq!((node.wait().code, site.count("GET /")), (Some(0), 1), "{ending}");
        assert!(!processes.iter().any(|(process, _)| is_running(*process)), "{ending}");
    }
}

#[test]
fn a_worn_browser_is_replaced_while_its_run_goes_on() {
    for (cause, flag) in [("runs", "--browser-runs 1"), ("age", "--browser-age 1ms"), ("memory", "--browser-memory 1")]
    {
        let released = CancellationToken::new();
        let (farm, site) = (Farm::start(&[]), site_holding(&released));
        let node = node_with(&farm, &format!("--slots 2 {flag}"));
        let (first, caller) = (browsers(&node).pop_first().unwrap(), farm.submit(&site, HELD));
        site.wait_for("GET /held");
        wait_until("it is replaced", || farm.metric(&format!("browser_restarts_total{{cause=\"{cause}\"}}")) == 1.0);
        farm.run(&site, "").passed();
        assert!(browsers(&node).contains(&first));
        released.cancel();
        assert_eq!((&caller.wait().passed()["attempts"], site.count("GET /held")), (&1.into(), 1));
        wait_until("the worn browser has gone", || !browsers(&node).contains(&first));
    }
}

#[test]
fn one_browser_process_serves_one_organisation() {
    let released = CancellationToken::new();
    let (farm, site) = (Farm::start(&[]), site_holding(&released));
    let node = farm.node("only", 4);
    farm.manage(API_KEY, "orgs create acme");
    let (acme, fork, file) = (
        farm.key("--org acme --role member"),
        farm.key("--role member --fork"),
        farm.workspace.file(run_file(&site, HELD)),
    );
    let first = node.browser().unwrap();
    let callers = [(API_KEY, 1), (API_KEY, 1), (&acme, 2), (&fork, 3)].map(|(key, browser_count)| {
        let (held, caller) = (site.count("GET /held"), farm.call_as(key, &["run", &file]));
        wait_until("its page opens", || site.count("GET /held") > held);
        assert_eq!(browsers(&node).len(), browser_count);
        caller
    });
    send(first, Signal::KILL);
    wait_until("the first organisation's runs are back", || site.count("GET /held") == 6);
    released.cancel();
    assert_eq!(callers.map(|caller| caller.wait().passed()["attempts"].as_u64().unwrap()), [2, 2, 1, 1]);
}

#[test]
fn a_node_short_of_memory_takes_no_run_and_says_why() {
    let (farm, site) = (Farm::start(&["--max-queue-time", "1s"]), Site::page("hello"));
    let _node = node_with(&farm, "--min-free-memory 100000000 --label region=eu");
    farm.run(&site, "").stopped("error", "QUEUE_TIMEOUT");
    let report = &farm.manage(API_KEY, "fleet")[0]["nodes"][0]["report"];
    assert_eq!(
        (&report["pressure"], &report["labels"]["region"], site.seen().len()),
        (&"short of memory".into(), &"eu".into(), 0)
    );
}
