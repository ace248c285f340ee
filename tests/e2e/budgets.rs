//! Budgets hold even when the page hangs. The bounds on times are wide, so that a busy machine passes.

use crate::harness::*;

fn seconds(step: &serde_json::Value) -> f64 {
    step["duration"].as_str().unwrap().trim_end_matches('s').parse().unwrap()
}

#[test]
fn a_page_in_an_endless_loop_ends_at_its_limit_and_frees_its_slot() {
    let stuck = Site::page("<button onclick='for(;;);'>Spin</button>");
    let neighbour = Site::page("<form method=post action=/done><button>Finish</button></form>");
    let workspace = Workspace::new();
    let stuck_file = workspace.file(run_file(&stuck, "budget: {step_time: 3s}\nsteps: [{click: {text: Spin}}]"));
    let fine = workspace.file(run_file(&neighbour, "steps: [{click: {text: Finish}}]"));
    for concurrency in ["1", "2"] {
        let command = Process::start(&mut workspace.operator(&[
            "run",
            "--json",
            "--concurrency",
            concurrency,
            &stuck_file,
            &fine,
        ]));
        let ended = command.wait();
        let result = ended.results().into_iter().find(|result| result["file"] == stuck_file.as_str()).unwrap();
        assert_eq!((ended.code, &result["reason"]), (Some(1), &"BUDGET_STEP_TIME".into()), "{}", ended.stderr);
        assert!((3.0..6.0).contains(&seconds(&result["steps"][1])), "{result}");
    }
    assert_eq!(neighbour.count("POST /done"), 2);
}

#[test]
fn a_stuck_renderer_does_not_outlive_its_run() {
    let (farm, site) = (Farm::start(&[]), Site::page("<script>for(;;);</script>"));
    let node = farm.node("only", 1);
    let renderers = || node.descendants().into_iter().filter(|(_, line)| line.contains("--type=renderer")).count();
    for _ in 0..3 {
        farm.run(&site, "budget: {step_time: 1s}").stopped("failed", "BUDGET_STEP_TIME");
    }
    wait_until("only the spare contexts' renderers are left", || renderers() <= 2);
}

#[test]
fn the_runs_time_ends_it_across_steps() {
    let site = Site::page("<form method=post><button>Late</button></form>");
    let result = run(&site, "budget: {time: 3s}\nsteps: [{wait: 2s}, {wait: 2s}, {click: {text: Late}}]")
        .stopped("failed", "BUDGET_TIME");
    assert!(result["spent"]["seconds"].as_f64().unwrap() >= 3.0 && result["failed_step"].as_u64() <= Some(3));
    assert_eq!(site.count("POST /"), 0);
}

#[test]
fn more_than_the_ceiling_is_refused_and_the_operator_can_raise_it() {
    let (site, workspace) = (Site::page("hello"), Workspace::new());
    workspace.run(&site, "budget: {time: 20m}").refused(&["line 2", "ceiling of 15m", "--max-time"]);
    Farm::start(&["--max-steps", "5"]).run(&site, "budget: {steps: 6}").refused(&["line 2", "ceiling of 5"]);
    assert!(site.seen().is_empty());
    Process::start(workspace.command(&site, "budget: {time: 20m}").args(["--max-time", "1h"])).wait().passed();
}

#[test]
fn a_run_that_no_node_takes_ends_at_the_queues_limit() {
    let result = Farm::start(&["--max-queue-time", "1s"]).run(&Site::page(""), "").stopped("error", "QUEUE_TIMEOUT");
    assert_eq!((&result["safe_to_retry"], &result["spent"]["seconds"]), (&true.into(), &0.0.into()));
}
