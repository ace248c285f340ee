//! The HTTP API.

use serde_json::{Value, json};

use crate::harness::*;

const JSON: (&str, &str) = ("content-type", "application/json");

/// Each event's name, id and data.
fn events(answer: &Answer) -> Vec<(String, String, Value)> {
    let field = |event: &str, name: &str| event.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
    let parse =
        |event| Some((field(event, "event: ")?, field(event, "id: ")?, field(event, "data: ")?.parse().unwrap()));
    answer.body.split("\n\n").filter_map(parse).collect()
}

#[test]
fn a_run_is_submitted_once_followed_and_fetched_and_pages_are_read_and_checked() {
    let site = Site::new(|seen| match seen.method.as_str() {
        "POST" => html("Order placed"),
        _ => {
            html("<h1>Till</h1><form method=post action=/pay><input name=note aria-label=Note><button>Pay now</button>")
        }
    });
    let farm = Farm::start(&[]);
    let _node = farm.node("n", 2);
    let call = |line: &str, headers: &[(&str, &str)], body: String| farm.http(API_KEY, line, headers, body);
    let get = |path: &str| call(&format!("GET {path}"), &[], String::new());

    let steps = json!([{"type": {"into": {"label": "Note"}, "text": "EMOJI ${A}"}}, {"click": {"text": "Pay now"}, "effect": "pay"}]);
    let spec = json!({"url": site.url, "budget": {"time": "1m", "cost_usd": 0.5}, "steps": steps});
    let body = spec.to_string().replace("EMOJI", "\\ud83d\\ude00");
    let submit = |body: &str| call("POST /v1/runs", &[JSON, ("idempotency-key", "order-1")], body.to_owned());
    let run = submit(&body).json();
    let id = run["id"].as_str().unwrap();
    assert_eq!((&run["budget"]["cost_usd"], &run["safe_to_retry"]), (&json!(0.5), &json!(false)));
    let all = events(&get(&format!("/v1/runs/{id}/events")));
    let names: Vec<String> = all.iter().map(|(name, id, _)| format!("{name} {id}")).collect();
    assert_eq!(names, ["step 1", "step 2", "step 3", "ended 4"]);
    assert_eq!((&all[3].2["status"], &all[3].2["effects"][0]["state"]), (&json!("passed"), &json!("confirmed")));
    assert_eq!(events(&call(&format!("GET /v1/runs/{id}/events"), &[("last-event-id", "2")], String::new())), all[2..]);
    assert_eq!((submit(&body).json(), get(&format!("/v1/runs/{id}")).json()), (all[3].2.clone(), all[3].2.clone()));
    assert_eq!(submit(&body.replace("1m", "2m")).status, 409);
    assert_eq!(Vec::from_iter(site.all("POST /pay").iter().map(|seen| seen.field("note"))), ["😀 ${A}"]);

    let second = get(&format!("/v1/runs/{id}/steps?page_size=2")).json()["steps"][1].clone();
    let picture = get(&format!("/v1/runs/{id}/files/{}", second["before"].as_str().unwrap()));
    assert_eq!((&second, picture.header("content-type")), (&all[1].2, "image/jpeg"));

    let held = call("POST /v1/runs", &[], run_file(&site, "selector: {no: node}")).json()["id"].clone();
    assert_eq!(get("/v1/runs?status=queued&site=a.test").json()["runs"][0]["id"], held);
    assert_eq!(
        call(&format!("POST /v1/runs/{}/cancel", held.as_str().unwrap()), &[], String::new()).json()["reason"],
        "CANCELLED"
    );
    assert_eq!(get("/v1/runs?status=queued").json(), json!({"runs": [], "next_page_token": ""}));

    let read = json!({"page": {"url": site.url}, "read": {"picture": "screen"}});
    let read = call("POST /v1/reads", &[JSON], read.to_string()).json();
    assert!(markdown(&read).starts_with("# Till") && read["picture"].as_str().unwrap().starts_with("/9j/"));
    assert_eq!(
        get(&format!("/v1/reads/{}/parts/1", read["run"]["id"].as_str().unwrap())).json()["markdown"],
        read["markdown"]
    );
    let checked = call("POST /v1/checks", &[JSON], json!({"page": {"url": site.url}}).to_string()).json();
    assert_eq!(findings(&checked["report"], "html-has-lang")[0]["severity"], "error");
}

#[test]
fn each_route_has_the_auth_and_the_validation_of_its_call() {
    let farm = Farm::start(&["--max-queued-runs", "1"]);
    farm.manage(API_KEY, "orgs create other");
    let (viewer, outsider) = (farm.key("--org default --role viewer"), farm.key("--org other --role admin"));
    let id = farm.queue(API_KEY, bare_spec()).unwrap();
    let description = http(&farm.server, "GET /v1/openapi.json", &[], "").json();
    let paths = description["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 9);
    for (path, method) in
        paths.iter().flat_map(|(path, of)| of.as_object().unwrap().keys().map(move |method| (path, method)))
    {
        let place =
            path.replace("{id}", &id).replace("{run_id}", &id).replace("{name}", "1-1.jpg").replace("{part}", "1");
        let line = format!("{} {place}", method.to_uppercase());
        let status = |key: &str| farm.http(key, &line, &[JSON], "{}").status;
        assert_eq!([status("wrong"), status(NODE_TOKEN)], [401; 2], "{line}");
        assert!(!place.contains(&id) || status(&outsider) == 404, "{line}");
        assert!(method == "get" || status(&viewer) == 403, "{line}");
    }
    for (line, body, status, words) in [
        (
            "POST /v1/runs",
            "url: http://a.test:1/\nstepz: []",
            400,
            "line 2: unknown key `stepz`; did you mean `steps`?",
        ),
        ("POST /v1/runs", "url: http://10.0.0.1/", 403, "--allow-private"),
        ("POST /v1/runs", "url: http://a.test:1/\nsecrets: {a: {env: PADDOCK_MASTER_KEY}}", 400, "its own environment"),
        ("POST /v1/runs", &" ".repeat(4 << 20 | 1), 400, "larger than"),
        ("POST /v1/runs", &format!("sites: [&a {}{}]", "a".repeat(1 << 20), ", *a".repeat(9)), 400, "bytes of text"),
        ("POST /v1/runs", &json!({"k".repeat(600): 1}).to_string(), 400, "a key is longer"),
        ("POST /v1/runs", "url: http://a.test:1/", 429, "submit the run again"),
        ("GET /v1/runs?state=passed", "", 400, "no parameter `state`"),
        ("GET /v1/runs?status=good", "", 400, "one of queued"),
        ("GET /v1/run", "", 404, "/v1/openapi.json"),
    ] {
        let answer = farm.http(API_KEY, line, &[], body.to_owned());
        assert_eq!((answer.status, answer.header("retry-after").is_empty()), (status, status != 429), "{answer:?}");
        assert_says(&answer.json()["message"], words);
    }
}
