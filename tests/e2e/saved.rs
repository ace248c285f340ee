//! A project's saved secrets, logins and sessions, and who gets them.

use paddock_proto::*;
use serde_json::{Value, json};

use crate::harness::*;

const PASSWORD: &str = "correct-horse-battery";
const SIGN_IN: &str = "
    logins: {shop: {saved: shop}}
    secrets: {code: {saved: door}}
    steps:
      - type: {into: {label: Name}, secret: shop.username}
      - type: {into: {label: Password}, secret: shop.password}
      - type: {into: {label: Code}, secret: code}
      - click: {text: Sign in}";

fn shop() -> Site {
    Site::new(|seen| match seen.line().as_str() {
        "POST /login" => html("Welcome").header("set-cookie", "session=the-sessions-own-cookie; HttpOnly"),
        _ => html(
            "<form method=post action=/login><input name=name aria-label=Name><input name=code aria-label=Code>
            <input name=pw type=password aria-label=Password><button>Sign in</button></form>",
        ),
    })
}

/// `command` makes a caller's command from its arguments.
fn save(command: impl Fn(&[&str]) -> std::process::Command) {
    for (arguments, value) in [
        (&["secrets", "save-login", "shop", "--username", "ada"][..], PASSWORD),
        (&["secrets", "save", "door"], "open-sesame-1234"),
    ] {
        let ended =
            Process::start(command(arguments).args(["--site", "a.test", "--env", "VALUE"]).env("VALUE", value)).wait();
        assert!(ended.code == Some(0) && !ended.stdout.contains(value), "{ended:?}");
    }
}

#[test]
fn a_saved_value_is_typed_only_for_its_project_on_its_sites_and_is_never_returned() {
    let (farm, site) = (Farm::start(&[]), shop());
    let _node = farm.node("only", 1);
    save(|arguments| farm.command_as(API_KEY, arguments));
    let ended = farm.run(&site, SIGN_IN);
    ended.passed();
    assert_eq!(site.bodies("POST /login"), [format!("name=ada&code=open-sesame-1234&pw={PASSWORD}")]);
    let lists =
        ["secrets list", "audit"].map(|command| Value::from(farm.manage(API_KEY, command)).to_string()).concat();
    assert!(lists.contains("door") && lists.contains("login.save"));
    let everything = farm.workspace.everything_stored() + &lists + &ended.stdout + &farm.coordinator.stderr();
    assert!(!everything.contains(PASSWORD) && !everything.contains("open-sesame"));

    let requests = site.seen().len();
    for wider in ["{saved: shop, sites: [b.test]}", "{saved: shop, sites: ['*']}"] {
        let result = farm.run(&site, &SIGN_IN.replace("{saved: shop}", wider)).stopped("blocked", "POLICY_DENIED");
        assert_says(&result["message"], "it was saved for a.test only");
    }
    farm.manage(API_KEY, "projects create other");
    let file = farm.workspace.file(run_file(&site, SIGN_IN));
    farm.call(&["run", &file, "--project", "other"]).wait().refused(&["default/other has no saved secret"]);
    assert_eq!(site.seen().len(), requests);
    // The run's first page would be the default, were the saved sites not kept.
    let elsewhere = farm.workspace.file(run_file(&site, SIGN_IN).replace("a.test", "b.test"));
    farm.call(&["run", &elsewhere]).wait().stopped("blocked", "POLICY_DENIED");

    let values =
        || walkdir::WalkDir::new(farm.workspace.path("store/v1/secrets")).min_depth(3).into_iter().flatten().count();
    save(|arguments| farm.command_as(API_KEY, arguments));
    assert_eq!(values(), 2, "a value that was replaced is erased");
    farm.manage(API_KEY, "secrets delete door");
    assert_eq!(values(), 1);
    farm.run(&site, SIGN_IN).refused(&["no saved secret"]);
    farm.manage(API_KEY, "projects delete default");
    assert_eq!((values(), site.count("POST /login")), (0, 1));
}

#[test]
fn a_forks_run_gets_nothing_saved_however_it_is_marked() {
    let (farm, site) = (Farm::start(&[]), shop());
    save(|arguments| farm.command_as(API_KEY, arguments));
    let fork_key = farm.key("--role member --fork");
    for rest in
        ["secrets: {a: {saved: door}}", "logins: {a: {saved: shop}}", "session: {from: a}", "session: {save_as: a}"]
    {
        farm.run(&site, &format!("fork: true\n{rest}")).stopped("blocked", "POLICY_DENIED");
        let file = farm.workspace.file(run_file(&site, &format!("fork: false\n{rest}")));
        assert_says(
            &farm.call_as(&fork_key, &["run", &file]).wait().stopped("blocked", "POLICY_DENIED")["message"],
            "fork",
        );
    }

    let event = |source: Value| {
        let event = json!({"repository": {"full_name": "acme/shop"}, "pull_request": {"head": {"repo": source}}});
        format!("GITHUB_EVENT_NAME=pull_request_target GITHUB_EVENT_PATH={}", farm.workspace.file(event.to_string()))
    };
    let file = farm.workspace.file(run_file(&site, SIGN_IN));
    let buildkite = "BUILDKITE_REPO=git@host.example:acme/shop.git BUILDKITE_PULL_REQUEST_REPO=https://host.example";
    for (variables, is_fork) in [
        (event(json!({"full_name": "eve/shop"})), true),
        (event(Value::Null), true),
        ("GITHUB_EVENT_NAME=pull_request GITHUB_EVENT_PATH=missing".to_owned(), true),
        (event(json!({"full_name": "acme/shop"})), false),
        ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID=2 CI_MERGE_REQUEST_PROJECT_ID=1".to_owned(), true),
        ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID=1 CI_MERGE_REQUEST_PROJECT_ID=1".to_owned(), false),
        ("SYSTEM_PULLREQUEST_ISFORK=True".to_owned(), true),
        ("SYSTEM_PULLREQUEST_ISFORK=False".to_owned(), false),
        (format!("{buildkite}/eve/shop.git"), true),
        (format!("{buildkite}/acme/shop.git"), false),
        ("CIRCLE_PR_NUMBER=7".to_owned(), true),
    ] {
        let call = |arguments: &[&str]| {
            let pairs = variables.split(' ').map(|pair| pair.split_once('=').unwrap());
            Process::start(farm.command_as(API_KEY, arguments).envs(pairs)).wait()
        };
        assert_eq!(call(&["whoami"]).results()[0]["fork"] == true, is_fork, "{variables}");
        if is_fork {
            call(&["run", &file]).stopped("blocked", "POLICY_DENIED");
        }
    }
    assert!(farm.manage(API_KEY, "list").is_empty());
}

#[test]
fn a_session_is_sealed_kept_for_its_project_and_expires() {
    let farm = Farm::start(&[]);
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "only");
    let using = |session: SessionUse| RunSpec { session: Some(session), ..bare_spec() };
    let from = |name: &str| using(SessionUse { from: name.into(), ..Default::default() });
    for (name, nanos) in [("lasting", None), ("brief", Some(1_000_000))] {
        let expires_in = nanos.map(|nanos| prost_types::Duration { seconds: 0, nanos });
        farm.queue(API_KEY, using(SessionUse { save_as: name.into(), expires_in, ..Default::default() })).unwrap();
        let lease = node.take().lease;
        answer(node.client.put_session(PutSessionRequest { lease, session: "the-sessions-state".into() })).unwrap();
    }
    assert!(!farm.workspace.everything_stored().contains("the-sessions-state"));
    farm.manage(API_KEY, "projects create other");
    let other = farm.key("--role member --project other");
    for (key, name) in [(API_KEY, "never"), (API_KEY, "brief"), (&other, "lasting")] {
        assert_eq!(farm.queue(key, from(name)).unwrap_err().reason, Reason::SessionMissing, "{name}");
    }
    farm.queue(API_KEY, from("lasting")).unwrap();
    let lease = node.take().lease;
    assert_eq!(
        answer(node.client.get_session(GetSessionRequest { lease: lease.clone() })).unwrap().session,
        "the-sessions-state"
    );
    assert!(answer(node.client.put_session(PutSessionRequest { lease, session: "unasked".into() })).is_err());
    assert_eq!(farm.manage(API_KEY, "secrets list").len(), 1);
    farm.manage(API_KEY, "secrets delete lasting");
    assert_eq!(farm.queue(API_KEY, from("lasting")).unwrap_err().reason, Reason::SessionMissing);
}

#[test]
fn after_a_rotation_everything_opens_under_the_new_master_key_alone() {
    let (mut farm, new_key) = (Farm::start(&["--lease-time", "10m"]), "n".repeat(32));
    save(|arguments| farm.command_as(API_KEY, arguments));
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "only");
    let session = Some(SessionUse { save_as: "kept".into(), ..Default::default() });
    let id = farm.queue(API_KEY, RunSpec { session, ..bare_spec() }).unwrap();
    let (run, recording) = (node.take(), Recording { needs_agent: true, ..Default::default() });
    let checkpoint = Checkpoint { next_step: 2, url: "there".into(), ..Default::default() };
    node.confirm(&run, checkpoint.clone());
    let (lease, checkpoint, client) = (run.lease, Some(checkpoint), &mut node.client);
    answer(client.put_session(PutSessionRequest { lease: lease.clone(), session: "state".into() })).unwrap();
    answer(client.put_recording(PutRecordingRequest {
        lease: lease.clone(),
        step: 1,
        recording: Some(recording.clone()),
    }))
    .unwrap();
    answer(client.end_attempt(EndAttemptRequest { lease, reason: Reason::NodeLost.into(), ..Default::default() }))
        .unwrap();

    farm.master_key = format!("{new_key},{}", farm.master_key);
    farm.restart_coordinator();
    assert_eq!(farm.manage(API_KEY, "vault rotate")[0]["resealed"], 7);
    farm.master_key = new_key;
    farm.restart_coordinator();

    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "only");
    let resumed = node.take();
    assert_eq!((id_of(&resumed), &resumed.checkpoint), (id.as_str(), &checkpoint));
    let replayed = answer(node.client.get_recording(GetRecordingRequest { lease: resumed.lease, step: 1 }));
    assert_eq!(replayed.unwrap().recording, Some(recording));
    let logins = [("shop".into(), Login { saved: "shop".into(), ..Default::default() })].into();
    let session = Some(SessionUse { from: "kept".into(), ..Default::default() });
    farm.queue(API_KEY, RunSpec { logins, session, ..bare_spec() }).unwrap();
    let password = node.take().spec.unwrap().logins["shop"].password.clone().unwrap();
    assert!(password.source == Some(secret::Source::Value(PASSWORD.into())));
}

#[test]
fn a_private_farm_keeps_its_saved_logins_through_a_rotation() {
    let (workspace, site) = (Workspace::new(), shop());
    save(|arguments| workspace.paddock(arguments));
    let mut up = Process::start(&mut workspace.paddock(&["up", "--json", "--listen", "127.0.0.1:0"]));
    up.first_line();
    workspace.output(&["vault", "rotate"]).refused(&["another command"]);
    up.signal(Signal::TERM);
    up.wait();
    assert_eq!(workspace.output(&["vault", "rotate", "--json"]).results()[0]["resealed"], 3);
    let keys = std::fs::read_to_string(workspace.data().join("master.key")).unwrap();
    std::fs::write(workspace.data().join("master.key"), keys.split_once(',').unwrap().0).unwrap();
    workspace.run(&site, SIGN_IN).passed();
    assert_eq!(site.all("POST /login")[0].field("pw"), PASSWORD);
}

#[test]
fn a_session_keeps_storage_that_is_not_valid_unicode() {
    let site = Site::page(
        r#"<body><script>const packed = 'a\ud800"\udfffb';
        document.body.append([localStorage, sessionStorage].every((storage) => storage[packed] === packed) ? 'Intact' : 'New');
        localStorage[packed] = sessionStorage[packed] = packed</script>"#,
    );
    let workspace = Workspace::new();
    workspace.run(&site, "session: {save_as: packed}\nsteps: [{check: {text: New}}]").passed();
    workspace.run(&site, "session: {from: packed}\nsteps: [{check: {text: Intact}}]").passed();
}
