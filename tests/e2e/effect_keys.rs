//! Runs that share an effect key, and the operator's decisions.

use tokio_util::sync::CancellationToken;

use crate::harness::*;

fn shop(pay: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Site {
    Site::new(move |seen| match seen.line().as_str() {
        "POST /basket" => redirect("/checkout").header("set-cookie", "basket=1"),
        "GET /checkout" => {
            html("<form method=post action=/pay><input name=to aria-label=To><button>Pay now</button></form>")
        }
        "POST /pay" => pay(seen),
        "GET /receipt" => html("Order 5512"),
        _ => html("<form method=post action=/basket><button>Add</button></form>"),
    })
}

const CHECKOUT: &str = "
    effect_key: order-1
    budget: {step_time: 20s}
    steps:
      - click: {text: Add}
      - type: {into: {label: To}, text: Ada}
      - click: {text: Pay now}
      - goto: /receipt
      - extract: {pattern: '\\d+', as: order}";

fn writes(site: &Site) -> [usize; 2] {
    ["POST /basket", "POST /pay"].map(|line| site.count(line))
}

#[test]
fn a_key_that_passed_gives_its_result_again_and_refuses_other_values() {
    let (site, workspace) = (shop(|_| redirect("/receipt")), Workspace::new());
    let first = workspace.run(&site, CHECKOUT).passed();
    let again = workspace.run(&site, CHECKOUT).passed();
    assert_eq!(
        (&again["reused_from"], &again["output"]["order"], &again["safe_to_retry"]),
        (&first["id"], &"5512".into(), &false.into())
    );
    workspace.run(&site, &CHECKOUT.replace("Ada", "Bob")).stopped("blocked", "EFFECT_KEY_REUSED");
    assert_eq!(writes(&site), [1, 1]);

    workspace.run(&site, &format!("{CHECKOUT}\n    fork: true")).passed();
    assert_eq!(writes(&site), [2, 2]);
}

#[test]
fn a_repeated_request_gets_its_run_even_where_policy_would_now_refuse_it() {
    let (site, workspace) = (shop(|_| redirect("/receipt")), Workspace::new());
    let submit = |flags: &[&str]| {
        Process::start(workspace.command(&site, CHECKOUT).args(["--request-id", "one"]).args(flags)).wait().passed()
    };
    assert_eq!(submit(&[])["id"], submit(&["--resolve", "a.test=127.0.0.2"])["id"]);
    assert_eq!(writes(&site), [1, 1]);
}

#[test]
fn a_run_joins_a_live_one_with_its_key_in_another_command() {
    let released = CancellationToken::new();
    let held = released.clone();
    let (site, workspace) = (shop(move |_| redirect("/receipt").held_until(&held)), Workspace::new());
    let first = workspace.start(&site, CHECKOUT);
    site.wait_for("POST /pay");
    let second = workspace.start(&site, CHECKOUT);
    wait_until("the second run is in", || workspace.output(&["list", "--json"]).results().len() == 2);
    released.cancel();
    assert_eq!(second.wait().passed()["reused_from"], first.wait().passed()["id"]);
    assert_eq!(writes(&site), [1, 1]);
}

#[test]
fn a_key_that_failed_goes_on_from_its_last_checkpoint() {
    let site = shop(|seen| if seen.earlier == 0 { html("Declined").status(402) } else { redirect("/receipt") });
    let workspace = Workspace::new();
    assert_eq!(workspace.run(&site, CHECKOUT).stopped("failed", "EFFECT_NOT_MADE")["safe_to_retry"], false);
    workspace.run(&site, CHECKOUT).passed();
    assert_eq!(writes(&site), [1, 2]);
    assert_eq!(site.all("POST /pay")[1].header("cookie"), "basket=1");
}

#[test]
fn an_unknown_effect_holds_its_key_until_an_operator_resolves_it() {
    for (finding, payments) in [("--happened", 1), ("--not-happened", 2)] {
        let (site, workspace) =
            (shop(|seen| if seen.earlier == 0 { dropped() } else { redirect("/receipt") }), Workspace::new());
        let first = workspace.run(&site, CHECKOUT).unknown();
        assert_eq!(workspace.run(&site, CHECKOUT).unknown()["reused_from"], first["id"]);
        assert_eq!(writes(&site), [1, 1]);

        let listed = workspace.output(&["effects", "list", "--json"]).results().remove(0);
        assert_eq!((&listed["effect_key"], &listed["effect"]["kind"]), (&"order-1".into(), &"pay".into()));
        assert!(std::path::Path::new(listed["evidence"]["before"].as_str().unwrap()).exists());
        let id = listed["effect"]["id"].as_str().unwrap();
        let resolve = || {
            workspace.output(&[
                "effects",
                "resolve",
                id,
                finding,
                "--by",
                "the on-call operator",
                "--why",
                "the statement",
            ])
        };
        assert_eq!(resolve().code, Some(0));
        resolve().refused(&["no unknown effect"]);
        assert!(workspace.output(&["effects", "list", "--json"]).results().is_empty());
        assert!(workspace.everything_stored().contains("the on-call operator"));

        assert_eq!(workspace.run(&site, CHECKOUT).passed()["output"]["order"], "5512");
        assert_eq!(writes(&site), [1, payments]);
    }
}

#[test]
fn a_claim_that_redis_has_forgotten_is_still_in_the_store() {
    let (site, workspace) = (shop(|_| redirect("/receipt")), Workspace::new());
    let first = workspace.run(&site, CHECKOUT).passed();
    std::fs::remove_dir_all(workspace.data().join("redis")).unwrap();
    workspace.run(&site, CHECKOUT).unknown();
    assert_eq!(writes(&site), [1, 1]);
    assert_eq!(workspace.output(&["get", "--json", first["id"].as_str().unwrap()]).passed()["steps"], first["steps"]);
}

#[test]
fn another_answer_to_a_prompt_is_another_value() {
    let site =
        Site::page("<button onclick=\"fetch('/pay', {method: 'POST', body: prompt('How much?')})\">Pay now</button>");
    let (workspace, steps) = (Workspace::new(), "effect_key: k\nsteps: [{click: {text: Pay now}, answer: '10'}]");
    workspace.run(&site, steps).passed();
    workspace.run(&site, &steps.replace("10", "99")).stopped("blocked", "EFFECT_KEY_REUSED");
    assert_eq!(site.bodies("POST /pay"), ["10"]);
}
