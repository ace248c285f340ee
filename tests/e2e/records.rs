//! What an ended run leaves in Redis and in the store, and for how long.

use paddock_proto::*;

use crate::harness::*;

#[test]
fn a_finished_run_leaves_little_in_redis_and_its_key_still_gives_its_output_and_its_checkpoint() {
    let site = Site::new(|seen| match seen.line().as_str() {
        "GET /" => html("<form method=post action=/pay><button>Pay now</button></form>"),
        "POST /pay" => redirect("/receipt"),
        "GET /later" if seen.earlier == 0 => text(500, ""),
        _ => html(format!("<script>localStorage.big = 'x'.repeat(1e5)</script><p>{}", "word ".repeat(20_000))),
    });
    let farm = Farm::start(&[]);
    let _node = farm.node("only", 1);
    let steps =
        "effect_key: one\nsteps: [{click: {text: Pay now}}, {extract: {from: {css: p}, as: words}}, {goto: /later}]";
    let has_shrunk = || {
        let keys: Vec<String> = ask_redis(&farm.workspace, &["KEYS", "*"]).unwrap();
        let size =
            |key: &String| ask_redis::<Option<u64>>(&farm.workspace, &["MEMORY", "USAGE", key]).unwrap().unwrap_or(0);
        keys.iter().map(size).sum::<u64>() < 10_000
    };
    farm.run(&site, steps).stopped("failed", "NAVIGATION_FAILED");
    wait_until("the failed run has left Redis", has_shrunk);
    let first = farm.run(&site, steps).passed();
    wait_until("the passed run has left Redis", has_shrunk);
    let again = farm.run(&site, steps).passed();
    assert_eq!((&again["reused_from"], &again["output"]), (&first["id"], &first["output"]));
    assert_eq!((first["output"]["words"].as_str().unwrap().len(), site.count("POST /pay")), (99_999, 1));
}

#[test]
fn retention_removes_evidence_but_no_claim_and_nothing_of_an_unknown_effect() {
    let farm = Farm::start(&["--retention", "1s"]);
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "only");
    let start = |node: &mut SimulatedNode| {
        farm.queue(API_KEY, bare_spec()).unwrap();
        let run = node.take();
        let (records, files) =
            (vec![StepRecord { number: 1, attempt: 1, ..Default::default() }], [("1-1.jpg".into(), "x".into())].into());
        answer(node.client.store_steps(StoreStepsRequest { lease: run.lease.clone(), records, files, output: None }))
            .unwrap();
        run
    };
    let has_picture = |run: &Assignment| farm.workspace.path(&format!("store/v1/runs/{}/1-1.jpg", id_of(run))).exists();
    let doubted = start(&mut node);
    let effect = node.leave_unknown(&doubted);
    let plain = start(&mut node);
    node.pass(&plain);
    wait_until("the later run's evidence has gone", || !has_picture(&plain));
    assert!(has_picture(&doubted));
    assert_eq!(farm.manage(API_KEY, &format!("get {}", id_of(&plain)))[0]["status"], "passed");

    farm.manage(API_KEY, &format!("effects resolve {effect} --happened --by me --why seen"));
    assert_eq!(farm.get(API_KEY, id_of(&doubted)).effects[0].state(), EffectState::Confirmed);
    wait_until("the resolved run's evidence has gone", || !has_picture(&doubted));
    assert_eq!(walkdir::WalkDir::new(farm.workspace.path("store/v1/claims")).min_depth(2).into_iter().count(), 1);
}
