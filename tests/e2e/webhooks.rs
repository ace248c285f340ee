//! A run's end, as its webhook's receiver sees it. `tests/conformance/clients` has a stock library check the signature.

use paddock_proto::{secret::Source, *};
use serde_json::Value;

use crate::harness::*;

fn with_hook(url: &str, source: Source) -> RunSpec {
    let secret = Some(Secret { source: Some(source), ..Default::default() });
    RunSpec { webhook: Some(Webhook { url: url.to_owned(), secret }), ..bare_spec() }
}

fn signed(url: &str) -> RunSpec {
    with_hook(url, Source::Value(WEBHOOK_SECRET.to_owned()))
}

#[test]
fn a_webhook_outlasts_its_coordinator_and_is_sent_until_it_is_taken() {
    let receiver = Site::new(|seen| match (seen.path.as_str(), seen.earlier) {
        ("/gone", _) => text(410, ""),
        (_, 0) => redirect("/elsewhere").status(307),
        _ => text(204, ""),
    });
    let mut farm = Farm::start(&["--lease-time", "10m"]);
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "n");
    let id = farm.queue(API_KEY, signed(&format!("{}/hook?token=in-the-address", receiver.url))).unwrap();
    let run = node.take();
    assert_eq!(run.spec.as_ref().unwrap().webhook, None);
    node.leave_unknown(&run);
    // Once the first try has failed, only Redis knows of the next.
    wait_until("a try has failed", || farm.coordinator.stderr().contains("a webhook will be sent again"));
    let log = farm.coordinator.stderr();
    farm.restart_coordinator();
    let gone = farm.queue(API_KEY, signed(&format!("{}/gone", receiver.url))).unwrap();
    farm.manage(API_KEY, &format!("cancel {gone}"));
    wait_until("none waits", || ask_redis::<Vec<String>>(&farm.workspace, &["KEYS", "*webhook*"]).unwrap().is_empty());

    let tries = receiver.all("POST /hook");
    assert_eq!((receiver.count("POST /gone"), receiver.count("POST /elsewhere")), (1, 0));
    assert!(tries.len() > 1 && tries.iter().all(|seen| seen.header("webhook-id") == format!("msg_{id}")));
    let event: Value = tries[1].body.parse().unwrap();
    assert_eq!([&event["type"], &event["data"]["id"], &event["data"]["status"]], ["run.ended", &id, "unknown"]);
    let kept = farm.workspace.everything_stored() + &log;
    assert!(!kept.contains("in-the-address") && !kept.contains(&WEBHOOK_SECRET[6..]));
}

#[test]
fn a_webhook_goes_only_where_the_guard_the_organisation_and_its_secret_allow() {
    let (canary, receiver) = (Site::start("127.0.0.2", Protocol::Plain, |_| text(200, "")), Site::page(""));
    let farm = Farm::start(&[]);
    farm.manage(API_KEY, "orgs domains --allow a.test --allow b.test --allow 127.0.0.1 --resource-host 127.0.0.2");
    let secret = Secret {
        source: Some(Source::Value(WEBHOOK_SECRET.into())),
        sites: vec!["a.test".into()],
        ..Default::default()
    };
    let save = SaveSecretRequest { name: "hook".into(), content: Some(save_secret_request::Content::Secret(secret)) };
    answer(secret_service_client::SecretServiceClient::new(farm.link(API_KEY)).save_secret(save)).unwrap();
    let saved = |url: &str| with_hook(url, Source::Saved("hook".into()));
    for (spec, words) in [
        (signed(&canary.at("127.0.0.2")), "--allow-private 127.0.0.2/32"),
        (signed(&farm.server), "the farm's own address"),
        (signed(&receiver.at("c.test")), "c.test is refused"),
        (RunSpec { fork: true, ..signed(&receiver.url) }, "fork"),
        (with_hook(&receiver.url, Source::Value("short".into())), "openssl rand"),
        (saved(&receiver.at("b.test")), "leave out b.test"),
    ] {
        let refusal = farm.queue(API_KEY, spec).unwrap_err();
        assert!(refusal.message.contains(words), "{words}: {refusal}");
    }
    farm.manage(API_KEY, &format!("cancel {}", farm.queue(API_KEY, saved(&receiver.url)).unwrap()));
    receiver.wait_for("POST /");
    assert!(canary.seen().is_empty());
}

#[test]
fn a_command_tries_its_webhook_and_up_sends_it_again_under_its_own_guard() {
    let receiver =
        Site::start("127.0.0.2", Protocol::Plain, |seen| text(if seen.earlier == 0 { 500 } else { 200 }, ""));
    let (site, workspace, open) = (Site::page(""), Workspace::new(), ["--allow-private", "127.0.0.2"]);
    let hook = format!("webhook: {{url: '{}', secret: {{env: HOOK}}}}", receiver.at("127.0.0.2"));
    let ended = Process::start(workspace.command(&site, &hook).args(open).env("HOOK", WEBHOOK_SECRET)).wait();
    ended.passed();
    assert!(ended.stderr.contains("`paddock up` sends it again") && receiver.count("POST /") == 1, "{ended:?}");

    let up = |flags: &[&str]| {
        Process::start(workspace.operator(&["up", "--listen", "127.0.0.1:0", "--slots", "1"]).args(flags))
    };
    let guarded = up(&[]);
    wait_until("the guard refuses it", || guarded.stderr().contains("--allow-private 127.0.0.2/32"));
    guarded.signal(Signal::TERM);
    guarded.wait();
    assert_eq!(receiver.count("POST /"), 1);
    let _up = up(&open);
    wait_until("it is sent again", || receiver.count("POST /") == 2);
}
