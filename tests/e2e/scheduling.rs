//! Which run goes next, on nodes that speak the real link. That a run is held back shows in a later one going first.

use futures::{StreamExt, stream};
use paddock_proto::{run_service_client::RunServiceClient, *};
use paddock_shared::Failure;
use serde_json::json;
use tonic::Code;

use crate::harness::*;

const LONG_LEASES: [&str; 2] = ["--lease-time", "10m"];

fn members<const N: usize>(farm: &Farm, names: [&str; N]) -> [String; N] {
    names.map(|name| {
        farm.manage(API_KEY, &format!("orgs create {name}"));
        farm.key(&format!("--org {name} --role member"))
    })
}

fn flood(farm: &Farm, key: &str, spec: &RunSpec, count: usize) {
    let client = RunServiceClient::new(farm.link(key));
    let submit = async |_| {
        client
            .clone()
            .submit_run(SubmitRunRequest { request_id: String::new(), spec: Some(spec.clone()) })
            .await
            .unwrap();
    };
    RUNTIME.block_on(stream::iter(0..count).for_each_concurrent(32, submit));
}

fn on(host: &str) -> RunSpec {
    RunSpec { url: format!("http://{host}:1/"), ..bare_spec() }
}

#[test]
fn ten_thousand_queued_runs_delay_another_organisations_by_no_more_than_one_free_slot() {
    let farm = Farm::start(&LONG_LEASES);
    let [large, small] = members(&farm, ["large", "small"]);
    farm.manage(API_KEY, "fleet quota large --weight 1000");
    flood(&farm, &large, &RunSpec { priority: 100, ..bare_spec() }, 10_000);
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "only");
    for _ in 0..3 {
        let (busy, single) = (node.take(), farm.queue(&small, RunSpec { priority: -100, ..bare_spec() }).unwrap());
        node.pass(&busy);
        let next = node.take();
        assert_eq!((busy.organisation.as_str(), id_of(&next)), ("large", single.as_str()));
        node.pass(&next);
    }
    assert_eq!(farm.manage(&large, "cancel --status queued")[0]["cancelled"], 9997);
    assert!(farm.manage(API_KEY, "fleet")[0]["loads"].is_null());
}

#[test]
fn busy_slots_and_turns_at_a_single_slot_follow_the_weights() {
    let farm = Farm::start(&LONG_LEASES);
    members(&farm, ["heavy", "light"]).iter().for_each(|key| flood(&farm, key, &bare_spec(), 60));
    farm.manage(API_KEY, "fleet quota heavy --weight 3");
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "only");
    let heavy = |runs: &[Assignment]| runs.iter().filter(|run| run.organisation == "heavy").count();
    let in_turn: Vec<_> = (0..40).map(|_| Some(node.take()).inspect(|run| node.pass(run)).unwrap()).collect();
    assert!((29..=31).contains(&heavy(&in_turn)), "{}", heavy(&in_turn));
    node.offer(20);
    assert_eq!(heavy(&(0..20).map(|_| node.next().unwrap()).collect::<Vec<_>>()), 15);
}

#[test]
fn quotas_bound_running_and_queued_runs_and_a_full_queue_says_when_to_come_back() {
    let farm = Farm::start(&LONG_LEASES);
    let [acme] = members(&farm, ["acme"]);
    farm.manage(API_KEY, "fleet quota acme --max-running 1 --max-queued 2");
    let [low, high] = [0, 5].map(|priority| farm.queue(&acme, RunSpec { priority, ..bare_spec() }).unwrap());
    let request = SubmitRunRequest { request_id: "third".into(), spec: Some(bare_spec()) };
    let full = RUNTIME.block_on(RunServiceClient::new(farm.link(&acme)).submit_run(request.clone())).unwrap_err();
    assert_eq!(full.code(), Code::ResourceExhausted);
    assert!(
        matches!(Failure::from(full), Failure { reason: Reason::QueueFull, retry_after: Some(wait), .. } if !wait.is_zero())
    );

    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "only");
    let first = node.take();
    answer(RunServiceClient::new(farm.link(&acme)).submit_run(request)).unwrap();
    let others = [(); 3].map(|()| farm.queue(API_KEY, bare_spec()).unwrap());
    assert_eq!((id_of(&first), [(); 3].map(|()| id_of(&node.take()).to_owned())), (high.as_str(), others));
    node.pass(&first);
    assert_eq!(id_of(&node.take()), low);
}

#[test]
fn a_run_goes_only_to_a_node_with_its_labels_and_its_organisations_key() {
    let farm = Farm::start(&LONG_LEASES);
    let [acme] = members(&farm, ["acme"]);
    let labels =
        |pairs: &[(&str, &str)]| pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    let attach = |key: &str, pairs| {
        let report = Some(NodeReport { labels: labels(pairs), ..Default::default() });
        SimulatedNode::attach(&farm, key, AttachRequest { node: "node".into(), report, ..Default::default() })
    };
    let choosy =
        farm.queue(API_KEY, RunSpec { selector: labels(&[("region", "eu"), ("gpu", "yes")]), ..bare_spec() }).unwrap();
    let [plain, acmes] = [API_KEY, &acme].map(|key| farm.queue(key, bare_spec()).unwrap());
    let all = [("region", "eu"), ("gpu", "yes"), ("more", "too")];
    assert_eq!(id_of(&attach(&farm.key("--role node --org acme"), &all).take()), acmes);
    assert_eq!(id_of(&attach(NODE_TOKEN, &[("region", "eu"), ("gpu", "no")]).take()), plain);
    assert_eq!(id_of(&attach(NODE_TOKEN, &all).take()), choosy);
}

#[test]
fn runs_with_one_lock_never_overlap_at_the_site_even_from_two_commands() {
    let site = Site::new(|seen| html("").after(if seen.path == "/work" { 200 } else { 0 }));
    let workspace = Workspace::new();
    let file = workspace.file(run_file(&site, "lock: ada\nsteps: [{goto: /work}, {goto: /leave}]"));
    let commands =
        [(); 2].map(|()| Process::start(&mut workspace.operator(&["run", "--concurrency", "2", &file, &file])));
    assert_eq!(commands.map(|command| command.wait().code), [Some(0); 2]);
    assert_eq!(site.seen().into_iter().map(|seen| seen.path).collect::<Vec<_>>(), ["/", "/work", "/leave"].repeat(4));
}

#[test]
fn a_pause_or_a_cap_holds_back_only_its_own_runs_and_outlasts_redis() {
    let farm = Farm::start(&LONG_LEASES);
    let [acme] = members(&farm, ["acme"]);
    for command in ["pause --org acme", "pause --site *.b.test", "cap c.test 1"] {
        farm.manage(API_KEY, &format!("fleet {command}"));
    }
    ask_redis::<()>(&farm.workspace, &["FLUSHALL"]).unwrap();
    let detour = Step { action: Some(step::Action::Goto("http://b.test:1/".into())), ..Step::default() };
    let acmes = farm.queue(&acme, bare_spec()).unwrap();
    let [by_detour, first, second, free] =
        [RunSpec { steps: vec![detour], ..bare_spec() }, on("c.test"), on("c.test"), bare_spec()]
            .map(|spec| farm.queue(API_KEY, spec).unwrap());
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "only");
    let capped = node.take();
    assert_eq!([id_of(&capped), id_of(&node.take())], [&first, &free]);
    node.pass(&capped);
    assert_eq!(id_of(&node.take()), second);
    for (command, next) in [("--site *.b.test", by_detour), ("--org acme", acmes)] {
        node.offer(1);
        farm.manage(API_KEY, &format!("fleet resume {command}"));
        assert_eq!(id_of(&node.next().unwrap()), next);
    }
    assert_eq!(farm.manage(API_KEY, "fleet")[0]["controls"], json!([{"subject": "site:c.test", "max_running": 1}]));
}

#[test]
fn a_pause_stops_the_queues_clock() {
    let farm = Farm::start(&["--max-queue-time", "4s"]);
    farm.manage(API_KEY, "fleet pause --site a.test");
    let (paused, unpaused) = (farm.queue(API_KEY, bare_spec()).unwrap(), farm.queue(API_KEY, on("b.test")).unwrap());
    farm.call(&["watch", &unpaused]).wait().stopped("error", "QUEUE_TIMEOUT");

    farm.manage(API_KEY, "fleet pause --farm");
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "only");
    node.offer(1);
    farm.manage(API_KEY, "fleet resume --site a.test");
    assert_eq!(farm.get(API_KEY, &paused).status(), RunStatus::Queued);
    farm.manage(API_KEY, "fleet resume --farm");
    assert_eq!(id_of(&node.next().unwrap()), paused);
}

#[test]
fn a_node_that_is_cordoned_or_under_pressure_gets_no_run_and_every_coordinator_lists_it() {
    let farm = Farm::start(&LONG_LEASES);
    let second = farm.another_coordinator();
    let attach = |name: &str, free_slots, pressure: &str| {
        let report = Some(NodeReport { slots: 9, pressure: pressure.into(), ..Default::default() });
        SimulatedNode::attach(
            &second,
            NODE_TOKEN,
            AttachRequest { node: name.into(), free_slots, report, ..Default::default() },
        )
    };
    let (mut cordoned, _pressed, mut small) =
        (attach("cordoned", 9, ""), attach("pressed", 9, "memory"), attach("small", 1, ""));
    wait_until("the other coordinator's nodes are listed", || farm.manage(API_KEY, "fleet")[0]["nodes"][2].is_object());
    farm.call(&["fleet", "cordon", "mistyped"]).wait().refused(&["no node of this name"]);
    second.manage(API_KEY, "fleet cordon cordoned");
    assert_eq!(farm.manage(API_KEY, "fleet")[0]["nodes"][0]["report"]["slots"], 9);
    let [first, next] = [(); 2].map(|()| farm.queue(API_KEY, bare_spec()).unwrap());
    assert_eq!((id_of(&small.next().unwrap()), farm.get(API_KEY, &next).status()), (first.as_str(), RunStatus::Queued));
    farm.manage(API_KEY, "fleet uncordon cordoned");
    assert_eq!(id_of(&cordoned.next().unwrap()), next);
}

#[test]
fn runs_are_listed_and_cancelled_by_filter_before_and_after_they_leave_redis() {
    let farm = Farm::start(&LONG_LEASES);
    let [acme] = members(&farm, ["acme"]);
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "worker");
    let passed = farm.queue(API_KEY, on("b.test")).unwrap();
    Some(node.take()).inspect(|run| node.pass(run));
    let [here, there, acmes] = [(API_KEY, "b.test"), (API_KEY, "c.test"), (&acme, "b.test")]
        .map(|(key, host)| farm.queue(key, on(host)).unwrap());
    farm.call(&["cancel"]).wait().refused(&["every run"]);
    assert_eq!(farm.manage(API_KEY, "cancel --site b.test")[0]["cancelled"], 1);
    let trace = format!("--trace-id {}", farm.get(API_KEY, &passed).trace_id);
    let check = || {
        for (filter, expected) in [
            ("--site *.b.test", vec![&here, &passed]),
            ("--status queued", vec![&there]),
            ("--status passed", vec![&passed]),
            ("--reason CANCELLED", vec![&here]),
            ("--node worker", vec![&passed]),
            (&trace, vec![&passed]),
            ("--org acme", vec![&acmes]),
            ("--whole-farm --site b.test --status queued", vec![&acmes]),
        ] {
            let mut listed: Vec<String> = farm
                .manage(API_KEY, &format!("list {filter}"))
                .iter()
                .map(|run| run["id"].as_str().unwrap().into())
                .collect();
            listed.sort_by_key(|id| expected.iter().position(|other| *other == id));
            assert_eq!(listed.iter().collect::<Vec<_>>(), expected, "{filter}");
        }
    };
    check();
    wait_until("the ended runs have left Redis", || {
        ask_redis::<Vec<String>>(&farm.workspace, &["KEYS", "paddock1:run:*"]).unwrap().len() == 2
    });
    check();
    assert_eq!(farm.manage(API_KEY, "cancel --whole-farm --all")[0]["cancelled"], 2);
    assert!(farm.manage(API_KEY, "list --org acme")[0]["message"].is_null());
    assert_says(&farm.manage(&acme, "list")[0]["message"], "the first key");
}

#[test]
fn a_node_of_another_link_version_is_told_so() {
    let farm = Farm::start(&[]);
    let hello = stream::iter([AttachRequest { node: "old".into(), link_version: 999, ..Default::default() }]);
    let refusal = answer(node_service_client::NodeServiceClient::new(farm.link(NODE_TOKEN)).attach(hello)).unwrap_err();
    assert!(refusal.reason == Reason::VersionMismatch && refusal.message.contains("999"), "{refusal}");
}

#[test]
fn those_that_come_with_one_run_at_a_time_do_not_starve_a_backlog() {
    let farm = Farm::start(&LONG_LEASES);
    let [a, b, waiting] = members(&farm, ["a", "b", "waiting"]);
    flood(&farm, &waiting, &bare_spec(), 30);
    [&a, &b].into_iter().for_each(|key| flood(&farm, key, &bare_spec(), 1));
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "only");
    let turns = (0..30).map(|_| {
        let run = node.take();
        node.pass(&run);
        [("a", &a), ("b", &b)]
            .iter()
            .filter(|(name, _)| *name == run.organisation)
            .for_each(|(_, key)| flood(&farm, key, &bare_spec(), 1));
        run.organisation
    });
    let turns: Vec<String> = turns.collect();
    assert!(
        ["a", "b", "waiting"].iter().all(|name| turns.iter().filter(|turn| turn == name).count() >= 6),
        "{turns:?}"
    );
}

#[test]
fn public_scans_never_hold_more_than_their_slots() {
    let farm = Farm::start(&[
        "--lease-time",
        "10m",
        "--public-scan",
        "--scan-private",
        "--scans-an-hour",
        "9",
        "--max-running-scans",
        "1",
    ]);
    let _strangers = [(); 3]
        .map(|()| Process::start(&mut farm.workspace.paddock(&["scan", "http://a.test:1/", "--server", &farm.server])));
    wait_until("the scans wait", || farm.metric("runs_queued") == 3.0);
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "only");
    assert_eq!(node.take().organisation, "_scan");
    flood(&farm, API_KEY, &bare_spec(), 3);
    assert_eq!([(); 3].map(|()| node.take().organisation), ["default"; 3]);
}
