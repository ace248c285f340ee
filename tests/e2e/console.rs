//! The console: in a real browser, driven by Paddock's own run files, and as a stranger's page would reach it.

use std::collections::HashMap;

use paddock_proto::*;
use serde_json::json;

use crate::harness::*;

const SIGN_IN: &str = "- type: {into: {label: API key}, secret: key}\n- click: {role: button, name: Sign in}";

/// Opens the console at `path` from a farm of its own, and signs in.
fn drive(farm: &Farm, workspace: &Workspace, path: &str, steps: &str) -> Process {
    let file =
        format!("url: {}{path}\nsecrets: {{key: {{value: {API_KEY}}}}}\nsteps:\n{SIGN_IN}\n{steps}", farm.server);
    Process::start(&mut workspace.operator(&["run", "--json", &workspace.file(file)]))
}

/// Every text of the record is `text` and the name of its place.
fn record(number: u32, text: &str) -> StepRecord {
    let at = |place: &str| format!("{text} in {place}");
    let request = RequestRecord { method: at("method"), url: at("address"), detail: at("detail"), fate: 3, status: 0 };
    StepRecord {
        number,
        step: number,
        attempt: 1,
        status: RunStatus::Passed.into(),
        action: at("action"),
        why: at("why"),
        url: at("page"),
        element: Some(Element { description: at("target"), ..Default::default() }),
        requests: vec![request],
        console_errors: vec![at("console")],
        dialogs: vec![at("dialog")],
        downloads: vec![Download { name: at("download"), file: "1-1.bin".into(), ..Default::default() }],
        actor_reasoning: at("actor"),
        checker_reasoning: at("checker"),
        ..Default::default()
    }
}

fn hostile(canary: &Site) -> String {
    format!("\"'></pre><img src={0}/img><script>fetch('{0}/script')</script>", canary.at("127.0.0.1"))
}

#[test]
fn a_runs_page_fills_in_as_it_goes_keeps_text_as_text_and_its_effect_is_resolved_there() {
    let (farm, workspace, canary) = (Farm::start(&["--lease-time", "10m"]), Workspace::new(), Site::page(""));
    let (mut node, text) = (SimulatedNode::named(&farm, NODE_TOKEN, "n"), hostile(&canary));
    let (id, run) = (farm.queue(API_KEY, bare_spec()).unwrap(), node.take());
    node.store(&run, record(1, &format!("first{text}")));
    let places = "action why page target method address detail console dialog download actor checker".split(' ');
    let shown = |which: &str| -> String {
        places
            .clone()
            .map(|place| format!("- check: {{text: {}}}\n", json!(format!("{text}{which} in {place}"))))
            .collect()
    };
    let steps = format!(
        "{}- check: {{text: Steps appear here}}\n{}- check: {{text: EFFECT_UNKNOWN, absent: Steps appear here}}
- click: {{role: link, name: Resolve it}}
- click: {{label: It did not happen}}
- type: {{into: {{label: What you went by}}, text: The bank has no such payment}}
- click: {{role: button, name: Record the decision}}
  expect: {{text: Nothing waits}}
- click: {{role: link, name: Runs}}
- select: {{from: {{label: Status}}, option: passed}}
- click: {{role: button, name: Filter}}
  expect: {{text: No run matches}}
- click: {{role: link, name: Fleet}}
  expect: {{text: 1 did not}}
- click: {{role: button, name: Sign out}}
- goto: /runs/{id}
  expect: {{url: /sign-in}}",
        shown(""),
        shown("later")
    );
    let driver = drive(&farm, &workspace, &format!("/runs/{id}"), &steps);
    // The driver prints each of its steps as it ends.
    wait_until("the page is open", || driver.stderr().contains("Steps appear here") || driver.stderr().contains('✗'));
    node.store(&run, record(2, &format!("\r\n{text}later")));
    node.leave_unknown(&run);
    let result = driver.wait().passed();
    assert!(result["steps"].as_array().unwrap().iter().all(|step| step["console_errors"].is_null()), "{result}");
    let effect = farm.get(API_KEY, &id).effects.remove(0);
    assert_eq!((effect.state(), effect.resolved_by.as_str()), (EffectState::NotSent, "the first key"));
    assert!(canary.seen().is_empty());
}

#[test]
fn pages_need_a_sign_in_and_a_role_and_forms_must_be_the_consoles_own() {
    let farm = Farm::start(&["--lease-time", "10m", "--trace-url", "https://traces.test/t/{trace_id}"]);
    farm.manage(API_KEY, "orgs create other");
    let mut node = SimulatedNode::named(&farm, NODE_TOKEN, "n");
    let (id, run) = (farm.queue(API_KEY, bare_spec()).unwrap(), node.take());
    node.store(&run, record(1, "private"));
    let (effect, queued) = (node.leave_unknown(&run), farm.queue(API_KEY, bare_spec()).unwrap());
    let of_run = ["", "/live?steps=0", "/files/1-1.bin"].map(|rest| format!("/runs/{id}{rest}"));
    for path in of_run.iter().map(String::as_str).chain(["/", "/effects", "/fleet"]) {
        let bearer = farm.http(API_KEY, &format!("GET {path}"), &[], "");
        assert!(bearer.status == 303 && bearer.header("location").starts_with("/sign-in"), "{path}: {bearer:?}");
    }
    assert_eq!(http(&farm.server, "GET /scan", &[], "").status, 403);
    for key in ["wrong", NODE_TOKEN] {
        assert_eq!(http(&farm.server, "POST /sign-in", &[FORM], format!("key={key}")).status, 401);
    }
    for (next, place) in
        [("/fleet", "/fleet"), ("//b.test", "/"), ("/%5Cb.test", "/"), ("/%09/b.test", "/"), ("http://b.test", "/")]
    {
        let answer = http(&farm.server, "POST /sign-in", &[FORM], format!("key={API_KEY}&next={next}"));
        assert_eq!(answer.header("location"), place);
        assert!(answer.header("set-cookie").contains("HttpOnly; SameSite=Lax"));
    }

    let viewers_key = farm.key("--org default --role viewer");
    let [admin, viewer, outsider] =
        [API_KEY, &viewers_key, &farm.key("--org other --role admin")].map(|key| farm.sign_in(key));
    assert_eq!(of_run.each_ref().map(|path| (viewer.get(path).status, outsider.get(path).status)), [(200, 404); 3]);
    let (page, file) = (viewer.get(&of_run[0]), viewer.get(&of_run[2]));
    assert!(page.body.contains(&format!("href=\"https://traces.test/t/{}\"", farm.get(API_KEY, &id).trace_id)));
    assert!(
        page.header("content-security-policy").starts_with("default-src 'none'; style-src 'self'; script-src 'self';")
    );
    assert_eq!(
        (file.header("content-disposition"), file.header("content-type")),
        ("attachment", "application/octet-stream")
    );
    for path in ["/", "/?project=default/default", "/?project=farm", "/effects", "/effects?project=default/default"] {
        assert!(!outsider.get(path).body.contains(&id) && admin.get(path).body.contains(&id), "{path}");
    }
    assert_eq!((viewer.get("/fleet").status, admin.get("/fleet").status), (403, 200));
    assert_eq!(http(&farm.server, "GET /v1/runs", &[("cookie", &admin.cookie)], "").status, 401);

    let (cancel, decision) = (format!("/runs/{queued}/cancel"), format!("id={effect}&happened=true&why=w"));
    for (path, fields) in [(cancel.as_str(), ""), ("/effects", &decision)] {
        let with_token = |visitor: &Visitor| format!("token={}&{fields}", visitor.form_token);
        let refused = [
            viewer.post(path, fields),
            admin.post_with(path, &[], fields),
            admin.post_with(path, &[], &with_token(&viewer)),
            admin.post_with(path, &[("sec-fetch-site", "same-site")], &with_token(&admin)),
            admin.post_with(path, &[("origin", "http://127.0.0.1:1")], &with_token(&admin)),
        ];
        assert_eq!(refused.map(|answer| answer.status), [403; 5], "{path}");
    }
    let elsewhere = [FORM, ("sec-fetch-site", "cross-site")];
    assert_eq!(http(&farm.server, "POST /sign-in", &elsewhere, format!("key={API_KEY}")).status, 403);
    let states = || (farm.get(API_KEY, &queued).status(), farm.get(API_KEY, &id).effects[0].state());
    assert_eq!(states(), (RunStatus::Queued, EffectState::Unknown));
    assert_eq!((admin.post(&cancel, "").status, admin.post("/effects", &decision).status), (303, 303));
    assert_eq!(states(), (RunStatus::Cancelled, EffectState::Confirmed));

    farm.manage(API_KEY, &format!("keys revoke {}", &viewers_key[..16]));
    admin.post("/sign-out", "");
    assert_eq!([&viewer, &admin, &outsider].map(|visitor| visitor.get("/").status), [303, 303, 200]);
}

#[test]
fn every_page_passes_paddocks_accessibility_check_in_light_and_dark() {
    let site = Site::new(|seen| match seen.method.as_str() {
        "POST" => dropped(),
        _ => html("<img src=data:,><form method=post><button>Pay now</button></form><script>null.x</script>"),
    });
    let farm = Farm::start(&["--public-scan", "--scan-private"]);
    let (_node, admin) = (farm.node("n", 2), farm.sign_in(API_KEY));
    let running = farm.submit(&site, "steps: [{click: {text: Pay now}}]");
    let scan = http(&farm.server, "POST /scan", &[FORM], format!("url={}", site.url));
    let id = running.wait().unknown()["id"].as_str().unwrap().to_owned();
    let paths =
        ["/", &format!("/runs/{id}"), "/effects", "/fleet", "/scan", scan.header("location"), "/sign-in", "/runs/0"];
    let pages: HashMap<String, String> = paths.iter().map(|path| (path.to_string(), admin.get(path).body)).collect();
    assert!(pages[paths[5]].contains("image-alt") && pages[paths[1]].contains("<rect x="));

    // A check takes no cookie and has no dark setting, so it is shown copies.
    let light = admin.get("/console.css").body;
    let dark = light.replace("(prefers-color-scheme: dark)", "all").replace("light dark", "dark");
    assert_ne!(light, dark);
    let copies = Site::new(move |seen| match pages.get(&seen.path) {
        Some(page) => typed("text/html", page.clone()),
        None => typed("text/css", if seen.header("referer").ends_with("?dark") { dark.clone() } else { light.clone() }),
    });
    let both: Vec<String> = paths.iter().flat_map(|path| [path.to_string(), format!("{path}?dark")]).collect();
    for report in visit_all("check", &copies, &Vec::from_iter(both.iter().map(String::as_str)), &["--concurrency", "2"])
    {
        let mut found = report["findings"].as_array().unwrap().clone();
        found.retain(|finding| finding["check"] == "accessibility" && finding["severity"] != "info");
        assert!(found.is_empty(), "{}: {found:#?}", report["url"]);
    }
}

#[test]
fn a_failed_run_says_how_to_get_its_report_which_needs_nothing_else() {
    let canary = Site::page("");
    let site = Site::page(format!(
        "<button>Go</button><script>console.error({})</script>",
        json!(hostile(&canary)).to_string().replace("</", "<\\/")
    ));
    let workspace = Workspace::new();
    let ended = workspace.run(&site, "budget: {step_time: 2s}\nsteps: [{click: {text: Go}}, {check: {text: Done}}]");
    let command = ended.stderr.lines().find_map(|line| line.split_once(" paddock ")).unwrap().1;
    assert_eq!(workspace.output(&command.split(' ').chain(["--out", "run.html"]).collect::<Vec<_>>()).code, Some(0));
    let report = std::fs::read_to_string(workspace.path("run.html")).unwrap();
    assert_eq!(report.matches("<img src=\"data:image/jpeg;base64,/9j/").count(), 6);

    let copy = Site::new(move |_| typed("text/html", report.clone()));
    let steps = format!("steps: [{{check: {{text: CHECK_FAILED}}}}, {{check: {{text: {}}}}}]", json!(hostile(&canary)));
    let opened = workspace.run(&copy, &steps).passed();
    assert_eq!((copy.seen().len(), canary.seen().len()), (1, 0));
    // The ground is white unless the policy has let the style in.
    assert!(pixel(&opened["steps"][0]["after"], 5, 400)[0] < 250);
}
