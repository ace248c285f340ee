//! Coordinators that restart, a Redis that fails over, and a store that is away or comes back from a backup.

use std::process::Command;

use crate::harness::*;

#[test]
fn coordinators_restart_one_by_one_under_load_with_no_run_disturbed() {
    let mut first = Farm::start(&[]);
    let mut second = first.another_coordinator();
    let (balancer, _serving) = balance(&[&first.server, &second.server]);
    let direct = std::mem::replace(&mut first.server, balancer);
    let (_node, payments) = (first.node("only", 3), Payments::start(&first, 16));
    first.server = direct;
    for (paid, farm) in [(2, &mut first), (7, &mut second)] {
        payments.wait_for(paid);
        farm.coordinator.signal(Signal::TERM);
        wait_until("the coordinator has stopped", || farm.coordinator.has_ended());
        payments.wait_for(paid + 2);
        farm.restart_coordinator();
    }
    for result in payments.judge() {
        assert_eq!((&result["status"], &result["attempts"]), (&"passed".into(), &1.into()), "{result}");
    }
    assert_eq!(first.metric("leases_lost_total"), 0.0);
}

#[test]
fn a_sentinel_failover_repeats_no_payment_and_loses_no_record() {
    let places = [(); 3].map(|()| Workspace::new());
    let server = |place, settings: String| start_redis_on_a_port(place, |port| format!("--port {port} {settings}"));
    let (primary, port) = server(&places[0], "--repl-diskless-sync-delay 0".to_owned());
    let (_replica, _) = server(&places[1], format!("--replicaof 127.0.0.1 {port}"));
    let says = |place, command: &[&str], words: &str| {
        format!("{:?}", ask_redis::<redis::Value>(place, command)).contains(words)
    };
    wait_until("the replica has caught up", || says(&places[1], &["INFO", "replication"], "master_link_status:up"));
    let sentinel_port = free_port();
    let settings = format!(
        "port {sentinel_port}\nbind 127.0.0.1\nunixsocket redis.sock\nsentinel monitor ledger 127.0.0.1 {port} 1\n\
         sentinel down-after-milliseconds ledger 1500\nsentinel failover-timeout ledger 5000\n"
    );
    let sentinel = places[2].path(&places[2].file(settings));
    let _sentinel =
        Process::start(Command::new("redis-server").arg(sentinel).arg("--sentinel").current_dir(places[2].path("")));
    wait_until("Sentinel knows the replica", || says(&places[2], &["SENTINEL", "REPLICAS", "ledger"], "\"ok\""));

    // The first Sentinel is one that has gone.
    let sentinels = [free_port(), sentinel_port].map(|port| format!("--redis-sentinel=redis://127.0.0.1:{port}"));
    let farm = Farm::start(&["--redis=redis://ledger", &sentinels[0], &sentinels[1], "--lease-time", "30s"]);
    let (_node, payments) = (farm.node("only", 3), Payments::start(&farm, 12));
    payments.wait_for(3);
    primary.signal(Signal::KILL);
    let results = payments.judge();
    assert!(
        says(&places[1], &["INFO", "replication"], "role:master") && farm.coordinator.stderr().contains("new primary")
    );
    // Those that were under way may have lost an entry, and are then unknown.
    assert!(results.iter().filter(|result| result["status"] == "passed").count() >= 8, "{results:#?}");
}

#[test]
fn while_the_store_or_redis_is_away_the_farm_is_not_ready_and_work_waits() {
    let farm = Farm::start(&["--lease-time", "60s"]);
    let (_node, payments) = (farm.node("only", 2), Payments::start(&farm, 4));
    let becomes =
        |status, words: &str| wait_until(words, || http_get(&farm.server, "/readyz") == (status, words.to_owned()));
    payments.wait_for(1);
    // Every call to the store fails while a file is in its folder's place.
    let (store, aside) = (farm.workspace.path("store"), farm.workspace.path("aside"));
    std::fs::write(&aside, "").unwrap();
    let swap = || {
        rustix::fs::renameat_with(rustix::fs::CWD, &store, rustix::fs::CWD, &aside, rustix::fs::RenameFlags::EXCHANGE)
            .unwrap()
    };
    swap();
    becomes(503, "the store does not answer");
    assert_eq!(farm.queue(API_KEY, bare_spec()).unwrap_err().reason, paddock_proto::Reason::Unavailable);
    assert_eq!(farm.metric("dependency_up{dependency=\"store\"}"), 0.0);
    swap();
    assert!(payments.judge().iter().all(|result| result["status"] == "passed"));

    farm.redis.as_ref().unwrap().signal(Signal::STOP);
    becomes(503, "Redis takes no writes");
    assert_eq!(http_get(&farm.server, "/livez").0, 200);
    farm.redis.as_ref().unwrap().signal(Signal::CONT);
    becomes(200, "ready");
}

#[test]
fn a_copy_of_the_store_and_the_master_key_bring_a_farm_back_with_no_first_key() {
    let (farm, site) = (
        Farm::start(&[]),
        Site::page("<form method=post><input name=pin aria-label=Code><button>Pay now</button></form>"),
    );
    let start = |workspace: &Workspace| {
        Process::start(coordinator_command(workspace, "127.0.0.1:0").env_remove("PADDOCK_API_KEY"))
    };
    start(&farm.workspace).wait().refused(&["no operator yet", "PADDOCK_API_KEY"]);
    let (operator, member, node) = (farm.key("--role operator"), farm.key("--role member"), farm.node("only", 1));
    Process::start(
        farm.command_as(&member, &["secrets", "save", "code", "--site", "a.test", "--env", "CODE"])
            .env("CODE", "open-sesame"),
    )
    .wait();
    let run = |farm: &Farm, key: &str| {
        let steps = "secrets: {code: {saved: code}}\nsteps: [{type: {into: {label: Code}, secret: code}}, {click: {text: Pay now}}]";
        farm.call_as(&member, &["run", &farm.workspace.file(run_file(&site, &format!("effect_key: {key}\n{steps}")))])
            .wait()
    };
    let id = run(&farm, "before").passed()["id"].as_str().unwrap().to_owned();
    wait_until("the result is stored", || farm.workspace.path(&format!("store/v1/runs/{id}/run.json")).exists());
    drop(node);

    let elsewhere = Workspace::new();
    let redis = start_redis(&elsewhere, &[]);
    assert!(
        Command::new("cp")
            .arg("-a")
            .arg(farm.workspace.path("store"))
            .arg(elsewhere.path(""))
            .status()
            .unwrap()
            .success()
    );
    let coordinator = start(&elsewhere);
    let restored = Farm::around(elsewhere, Some(redis), coordinator);
    let _node = restored.node("only", 1);
    restored.call(&["whoami"]).wait().refused(&["PADDOCK_API_KEY"]);
    assert_eq!(restored.manage(&operator, "audit")[0]["action"], "secret.save");
    assert_eq!(restored.manage(&member, &format!("get {id}"))[0]["steps"].as_array().unwrap().len(), 3);
    run(&restored, "before").unknown();
    run(&restored, "after").passed();
    assert_eq!(site.bodies("POST /"), ["pin=open-sesame"; 2]);
}
