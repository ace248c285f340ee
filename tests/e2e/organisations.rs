//! Organisations and projects keep apart, keys end, and the directory outlasts Redis.

use paddock_proto::{run_service_client::RunServiceClient, *};
use paddock_shared::Failure;
use serde_json::Value;

use crate::harness::*;

fn column(results: &[Value], field: &str) -> Vec<String> {
    results.iter().map(|result| result[field].as_str().unwrap_or_default().to_owned()).collect()
}

#[test]
fn request_ids_effect_keys_and_lists_belong_to_one_project() {
    let (farm, site) = (Farm::start(&[]), Site::page("<form method=post action=/pay><button>Pay now</button></form>"));
    let _node = farm.node("only", 2);
    farm.manage(API_KEY, "orgs create acme");
    farm.manage(API_KEY, "projects create web --org acme");
    let (acme, fork) = (farm.key("--org acme --role member"), farm.key("--org acme --role member --fork"));
    let file = farm.workspace.file(run_file(&site, "effect_key: order-1\nsteps: [{click: {text: Pay now}}]"));
    let callers = [(API_KEY, "default"), (&acme, "default"), (&acme, "acme/web"), (&fork, "default")];
    let run = |(key, project): (&str, &str), id: &str| {
        farm.call_as(key, &["run", &file, "--request-id", id, "--project", project]).wait().passed()
    };
    let ids = column(&callers.map(|caller| run(caller, "same")), "id");
    assert_eq!(site.count("POST /pay"), 4);
    assert_eq!(column(&callers.map(|caller| run(caller, "another")), "reused_from"), ids);
    assert_eq!(site.count("POST /pay"), 4);

    let listed = |key: &str, project: &str| {
        let listed = column(&farm.manage(key, &format!("list --project {project}")), "id");
        ids.iter().map(|id| listed.contains(id)).collect::<Vec<_>>()
    };
    assert_eq!(listed(API_KEY, "default"), [true, false, false, false]);
    assert_eq!(listed(&acme, "default"), [false, true, false, true]);
    assert_eq!(listed(&acme, "web"), [false, false, true, false]);
    assert_eq!(listed(&fork, "default"), [false, false, false, true]);
}

#[test]
fn an_outside_operator_learns_of_an_unknown_effect_but_not_what_it_is_about() {
    let farm = Farm::start(&[]);
    farm.manage(API_KEY, "orgs create acme");
    let (member, stranger) = (farm.key("--org acme --role member"), farm.key("--role admin"));
    farm.queue(&member, RunSpec { effect_key: "invoice-77".into(), ..bare_spec() }).unwrap();
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "only");
    let run = node.take();
    node.leave_unknown(&run);
    let shown = |key: &str| Value::from(farm.manage(key, "effects list")).to_string();
    assert!(shown(&member).contains("plumber") && shown(&member).contains("invoice-77"));
    assert!(
        shown(API_KEY).contains("acme") && !shown(API_KEY).contains("plumber") && !shown(API_KEY).contains("invoice")
    );
    assert_eq!(shown(&stranger), "[]");
}

#[test]
fn a_key_ends_on_every_coordinator_with_its_streams_when_it_is_revoked_or_expires() {
    let farm = Farm::start(&[]);
    let second = farm.another_coordinator();
    let (key, node_key) = (farm.key("--role member"), farm.key("--role node"));
    let id = second.queue(&key, bare_spec()).unwrap();
    let mut client = RunServiceClient::new(second.link(&key));
    let mut watch = answer(client.watch_run(WatchRunRequest { id, after_sequence: 0 })).unwrap();
    let mut node = SimulatedNode::named(&second, &node_key, "only");
    assert!(!farm.workspace.everything_stored().contains(&key[17..]), "only a key's hash is kept");

    for key in [&key, &node_key] {
        farm.manage(API_KEY, &format!("keys revoke {key}"));
    }
    assert_eq!(Failure::from(RUNTIME.block_on(watch.message()).unwrap_err()).reason, Reason::Unauthenticated);
    assert_eq!(node.next().unwrap_err().reason, Reason::Unauthenticated);

    let brief = farm.key("--role viewer --expires-in 1ms");
    farm.call_as(&brief, &["list"]).wait().refused(&["expired or revoked"]);
}

#[test]
fn the_directory_outlasts_redis_and_tells_who_changed_what() {
    let mut farm = Farm::start(&[]);
    let second = farm.another_coordinator();
    farm.manage(API_KEY, "orgs create acme");
    let admin = farm.key("--org acme --role admin");
    // Enough for a snapshot, from two coordinators that race for each number.
    RUNTIME.block_on(futures::future::join_all((0..70).map(async |count| {
        let mut client = admin_service_client::AdminServiceClient::new([&farm, &second][count % 2].link(&admin));
        client.create_project(CreateProjectRequest { name: format!("p{count}"), ..Default::default() }).await.unwrap();
    })));
    farm.manage(&admin, "orgs domains --allow a.test");
    farm.manage(API_KEY, "members set someone --role viewer");
    drop(second);
    ask_redis::<()>(&farm.workspace, &["FLUSHALL"]).unwrap();
    farm.restart_coordinator();

    let acme = &farm.manage(&admin, "orgs list")[..];
    assert_eq!((acme.len(), acme[0]["projects"].as_array().unwrap().len()), (1, 71));
    assert_eq!(acme[0]["domains"]["allowed"][0], "*.a.test");
    let trail = farm.manage(&admin, "audit --limit 1000");
    let expected = [&["domains.set"][..], &["project.create"; 70], &["key.create", "organisation.create"]].concat();
    assert_eq!(column(&trail, "action"), expected);
    assert!(column(&trail, "actor")[0].contains(&admin[..16]) && column(&trail, "actor")[72] == "the first key");
    assert_eq!(column(&farm.manage(API_KEY, "audit --limit 2"), "action"), ["member.set", "domains.set"]);

    let queued = farm.queue(&admin, bare_spec()).unwrap();
    farm.manage(API_KEY, "orgs delete acme");
    farm.call_as(&admin, &["get", &queued]).wait().refused(&["revoked"]);
    farm.call(&["orgs", "create", "acme"]).wait().refused(&["was deleted"]);
    let next = farm.queue(API_KEY, bare_spec()).unwrap();
    assert_eq!(id_of(&SimulatedNode::named(&farm, NODE_TOKEN, "only").take()), next);
}

#[test]
fn nothing_that_a_member_allows_goes_beyond_the_organisations_domains() {
    let (farm, other) = (Farm::start(&[]), Site::page("other"));
    let (b, c) = (other.at("b.test"), other.at("c.test"));
    let site = Site::new(move |seen| match seen.path.as_str() {
        "/away" => redirect(&format!("{b}/page")),
        _ => html(format!("<script src={b}/b.js></script><script src={c}/c.js></script>")),
    });
    for (flags, words) in
        [("--allow co.uk", "many owners"), ("--allow *", "not `*`"), ("--resource-host a.test", "allowed")]
    {
        farm.call(&[&["orgs", "domains"], &flags.split(' ').collect::<Vec<_>>()[..]].concat()).wait().refused(&[words]);
    }
    let early = farm.queue(API_KEY, RunSpec { url: other.at("c.test"), ..bare_spec() }).unwrap();
    farm.manage(API_KEY, "orgs domains --allow a.test,unused.test");
    let (unharmed_site, narrowed) =
        (Site::page(""), "orgs domains --allow a.test --resource-host b.test --block private.a.test");
    let unharmed = farm
        .queue(API_KEY, RunSpec { url: unharmed_site.url.clone(), sites: vec!["*".into()], ..bare_spec() })
        .unwrap();
    farm.manage(API_KEY, narrowed);
    let _node = farm.node("only", 1);
    farm.call(&["watch", &unharmed]).wait().passed();
    farm.call(&["watch", &early]).wait().stopped("blocked", "SITE_REFUSED");

    for rest in [
        "sites: [a.test, b.test]",
        "sites: ['*']\nsteps: [{goto: 'https://b.test/'}]",
        "sites: ['*']\nsteps: [{goto: 'https://x.private.a.test/'}]",
        "resources: sites\nresource_hosts: [c.test]",
    ] {
        let result = farm.run(&site, rest).stopped("blocked", "SITE_REFUSED");
        assert_says(&result["message"], "the organisation default allows only *.a.test and blocks *.private.a.test");
    }
    assert!(site.seen().is_empty() && other.seen().is_empty());

    let result = farm.run(&site, "sites: ['*']\nsteps: [{goto: /away}]").stopped("blocked", "SITE_REFUSED");
    assert_says(&result["message"], "allows only *.a.test");
    assert_eq!(other.seen().iter().map(Seen::line).collect::<Vec<_>>(), ["GET /b.js"]);
}

#[test]
fn a_call_whose_body_comes_after_its_key_was_revoked_is_refused() {
    let farm = Farm::start(&[]);
    let (admin, (body, held_back)) = (farm.key("--role admin"), tokio::sync::mpsc::channel(1));
    let (mut grpc, _runtime) = (tonic::client::Grpc::new(farm.link(&admin)), RUNTIME.enter());
    RUNTIME.block_on(grpc.ready()).unwrap();
    let call = paddock_shared::task::spawn(async move {
        let (request, codec) = (
            tonic::Request::new(tokio_stream::wrappers::ReceiverStream::new(held_back)),
            tonic_prost::ProstCodec::<_, ()>::default(),
        );
        grpc.client_streaming(request, "/paddock.v1.AdminService/CreateProject".parse().unwrap(), codec).await
    });
    farm.manage(&admin, "whoami");
    farm.manage(API_KEY, &format!("keys revoke {admin}"));
    body.try_send(CreateProjectRequest { name: "late".into(), ..Default::default() }).unwrap();
    drop(body);
    assert_eq!(Failure::from(RUNTIME.block_on(call).unwrap().unwrap_err()).reason, Reason::Unauthenticated);
}

#[test]
fn an_effect_key_gives_its_signed_in_checkpoint_only_to_the_same_secrets_or_the_same_submitter() {
    let farm = Farm::start(&[]);
    let (ada, eve, mut node) =
        (farm.key("--role member"), farm.key("--role member"), SimulatedNode::named(&farm, NODE_TOKEN, "only"));
    let with = |password: &str| {
        let secret = Secret { source: Some(secret::Source::Value(password.into())), ..Default::default() };
        RunSpec { effect_key: "one".into(), secrets: [("password".into(), secret)].into(), ..bare_spec() }
    };
    let fail = |node: &mut SimulatedNode, lease| {
        answer(node.client.end_attempt(EndAttemptRequest {
            lease,
            reason: Reason::CheckFailed.into(),
            ..Default::default()
        }))
        .unwrap()
    };
    farm.queue(&ada, with("right")).unwrap();
    let run = node.take();
    node.confirm(&run, Checkpoint { next_step: 2, session: "Ada's cookies".into(), ..Default::default() });
    fail(&mut node, run.lease);

    let guess = farm.queue(&eve, with("guessed")).unwrap();
    for (key, password) in [(&eve, "right"), (&ada, "changed")] {
        let id = farm.queue(key, with(password)).unwrap();
        let run = node.take();
        assert_eq!((id_of(&run), run.checkpoint.as_ref().unwrap().session.as_str()), (id.as_str(), "Ada's cookies"));
        fail(&mut node, run.lease);
    }
    assert_eq!(farm.get(&eve, &guess).reason(), Reason::ResumeWouldRepeat);
}
