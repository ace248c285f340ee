//! Runs whose node, browser, coordinator or store fails under them.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use tokio_util::sync::CancellationToken;

use crate::harness::*;

const LEASE: [&str; 2] = ["--lease-time", "3s"];

/// The first request for `held` is answered only once `released` is cancelled.
fn shop(held: &'static str, released: &CancellationToken) -> Site {
    let (paid, released) = (Arc::new(AtomicBool::new(false)), released.clone());
    Site::new(move |seen| {
        let is_signed_in = seen.header("cookie").contains("session=1");
        let reply = match seen.line().as_str() {
            "POST /login" => redirect("/shop").header("set-cookie", "session=1; HttpOnly"),
            _ if !is_signed_in => html(
                "<form method=post action=/login onsubmit=\"localStorage.token = 'kept'\"><input type=password aria-label=Password><button>Sign in</button></form>",
            ),
            "GET /shop" => html(
                "<input aria-label=Note><form method=post action=/basket target=sink><button>Add</button></form><iframe name=sink></iframe><a href=/checkout>Checkout</a>",
            ),
            "GET /checkout" => html(
                "<form method=post action=/pay><input name=token hidden><button>Pay now</button></form><script>document.forms[0].token.value = localStorage.token</script>",
            ),
            "POST /pay" => (paid.store(true, SeqCst), redirect("/orders")).1,
            _ => html(if paid.load(SeqCst) { "Order 7 is paid" } else { "Nothing yet" }),
        };
        if seen.line() == held && seen.earlier == 0 { reply.held_until(&released) } else { reply }
    })
}

const CHECKOUT: &str = "
    steps:
      - type: {into: {label: Password}, text: hunter2-hunter2}
      - click: {text: Sign in}
      - click: {text: Add}
      - click: {text: Checkout}
      - click: {text: Pay now}
        verify: {goto: /orders, text: Order 7 is paid}
      - check: {text: Order 7}";

fn writes(site: &Site) -> [usize; 3] {
    ["POST /login", "POST /basket", "POST /pay"].map(|line| site.count(line))
}

/// Runs `steps` until the site has `held`, kills the node, and lets another take over.
fn lose_node_at(held: &'static str, steps: &str) -> (Site, Ended) {
    let (farm, site) = (Farm::start(&LEASE), shop(held, &CancellationToken::new()));
    let first = farm.node("first", 1);
    let caller = farm.submit(&site, steps);
    site.wait_for(held);
    drop(first);
    let _second = farm.node("second", 1);
    let ended = caller.wait();
    (site, ended)
}

#[test]
fn a_lost_nodes_run_goes_on_elsewhere_with_its_session() {
    let (site, ended) = lose_node_at("GET /checkout", CHECKOUT);
    let result = ended.passed();
    assert_eq!((writes(&site), &result["attempts"]), ([1, 1, 1], &2.into()));
    assert_eq!(site.bodies("POST /pay"), ["token=kept"]);
    assert!(result["spent"]["seconds"].as_f64().unwrap() > 2.0, "the lost attempt's time is spent too");
}

#[test]
fn an_open_entry_is_verified_and_never_sent_again() {
    let (site, ended) = lose_node_at("POST /pay", CHECKOUT);
    assert_eq!(effects(&ended.passed()), ["submit confirmed", "pay confirmed"]);
    assert_eq!(writes(&site), [1, 1, 1]);

    let (site, ended) = lose_node_at("POST /pay", &CHECKOUT.replace("verify:", "# verify:"));
    assert_eq!(effects(&ended.unknown()), ["submit confirmed", "pay unknown"]);
    assert_eq!(writes(&site), [1, 1, 1]);
}

#[test]
fn a_run_stops_if_going_on_would_repeat_a_step() {
    let with_unsent_input = CHECKOUT
        .replace("- click: {text: Add}", "- type: {into: {label: Note}, text: gift}\n      - click: {text: Add}");
    let (site, ended) = lose_node_at("GET /checkout", &with_unsent_input);
    assert_eq!(ended.stopped("error", "RESUME_WOULD_REPEAT")["safe_to_retry"], false);
    assert_eq!(writes(&site), [1, 1, 0]);
}

#[test]
fn a_frozen_node_sends_nothing_when_it_wakes() {
    let released = CancellationToken::new();
    let farm = Farm::start(&LEASE);
    let held = released.clone();
    let site = Site::new(move |seen| match (seen.path.as_str(), seen.earlier) {
        ("/", 0) => html("<script>setInterval(() => fetch('/alive'), 20)</script><script src=/held></script>"),
        ("/held", _) => text(200, "").held_until(&held),
        _ => html("second"),
    });
    let frozen = farm.node("frozen", 1);
    let caller = farm.submit(&site, "steps: [{check: {text: second}}]");
    site.wait_for("GET /alive");
    frozen.signal(Signal::STOP);
    let _second = farm.node("second", 1);
    caller.wait().passed();
    let before = site.count("GET /alive");
    frozen.signal(Signal::CONT);
    wait_until("the node learns of its loss", || frozen.stderr().contains("the lease has ended"));
    assert_eq!(site.count("GET /alive"), before);
}

#[test]
fn a_run_outlives_its_browser_and_its_coordinator() {
    let released = CancellationToken::new();
    let (mut farm, site) = (Farm::start(&[]), shop("GET /checkout", &released));
    let node = farm.node("only", 1);
    let caller = farm.submit(&site, CHECKOUT);
    site.wait_for("GET /checkout");
    farm.restart_coordinator();
    send(node.browser().unwrap(), Signal::KILL);
    let result = caller.wait().passed();
    assert_eq!((writes(&site), &result["attempts"]), ([1, 1, 1], &2.into()));
    let numbers: Vec<u64> =
        result["steps"].as_array().unwrap().iter().map(|step| step["number"].as_u64().unwrap()).collect();
    assert!(numbers.iter().copied().eq(1..=numbers.len() as u64), "{numbers:?}");
}

#[test]
fn no_write_goes_out_without_the_ledger() {
    for step in ["Add", "Pay now"] {
        let farm = Farm::start(&[]);
        let claims = farm.workspace.path("store/v1/claims");
        let site = Site::new(move |_| {
            // A file where the folder should be fails every claim object.
            std::fs::create_dir_all(claims.parent().unwrap()).and_then(|()| std::fs::write(&claims, "")).unwrap();
            html("<form method=post><button>Add</button><button>Pay now</button></form>")
        });
        let _node = farm.node("only", 1);
        let result = farm
            .run(&site, &format!("budget: {{step_time: 3s}}\nsteps: [{{click: {{text: {step}}}}}]"))
            .stopped("error", "UNAVAILABLE");
        assert_eq!((site.count("POST /"), &result["safe_to_retry"]), (0, &true.into()));
    }
}

#[test]
fn a_run_gets_three_attempts() {
    let (farm, site) = (Farm::start(&[]), Site::new(|_| never()));
    let node = farm.node("only", 1);
    let caller = farm.submit(&site, "");
    for attempt in 1..=3 {
        wait_until("the next attempt opens the page", || site.count("GET /") == attempt);
        send(node.browser().unwrap(), Signal::KILL);
    }
    assert_eq!(caller.wait().stopped("error", "NODE_LOST")["attempts"], 3);
}

#[test]
fn a_stopping_node_gives_its_run_to_another() {
    let (farm, site) = (Farm::start(&[]), shop("GET /checkout", &CancellationToken::new()));
    let leaving = Process::start(farm.node_command("leaving").args(["--drain-time", "100ms"]));
    let caller = farm.submit(&site, CHECKOUT);
    site.wait_for("GET /checkout");
    leaving.signal(Signal::TERM);
    assert_eq!(leaving.wait().code, Some(0));
    let _next = farm.node("next", 1);
    caller.wait().passed();
    assert_eq!(writes(&site), [1, 1, 1]);
}
