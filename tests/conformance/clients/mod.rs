//! What Paddock serves and writes, as other people's clients take it, and the examples in `examples/clients`.

use std::{path::Path, process::Command};

use serde_json::{Value, json};

use crate::{apps::tool, harness::*};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[track_caller]
fn succeeds(command: &mut Command) -> Ended {
    let ended = Process::start(command.env("no_proxy", "*").env("PYTHONDONTWRITEBYTECODE", "1")).wait();
    assert_eq!(ended.code, Some(0), "{}\n{}", ended.stdout, ended.stderr);
    ended
}

fn python(workspace: &Workspace, arguments: &[&str]) -> Command {
    let mut command = Command::new(tool("clients/bin/python"));
    command.args(arguments).current_dir(workspace.path(""));
    command
}

#[test]
fn the_official_mcp_client_runs_reads_and_checks() {
    let site = Site::new(|seen| match seen.method.as_str() {
        "POST" => html("Order placed"),
        _ => html(format!("<form method=post><button>Pay now</button></form>{}", "<p>A lamp with a base.".repeat(100))),
    });
    let pay =
        json!({"url": site.url, "effect_key": "order-1", "steps": [{"click": {"text": "Pay now"}}, {"wait": "200ms"}]});
    let calls = json!([
        ["run", pay],
        ["run", pay],
        ["run", {"url": site.url, "secrets": {"a": {"env": "CALLS"}}}],
        ["run", {"url": site.url, "stepz": []}],
        ["read", {"url": site.url, "picture": "screen", "part_bytes": 1500}],
        ["read_part", {"run_id": "the last", "part": 2}],
        ["check", {"url": site.url}],
    ]);
    let workspace = Workspace::new();
    let server = workspace.operator(&["mcp", "--data-dir", "farm"]);
    let mut client = python(&workspace, &[&format!("{ROOT}/tests/conformance/clients/mcp_client.py")]);
    let results =
        succeeds(client.arg(server.get_program()).args(server.get_args()).env("CALLS", calls.to_string())).results();
    let [tools, paid, again, with_env, misspelt, read, part, checked] = &results[..] else { panic!("{results:?}") };
    assert_eq!(*tools, json!(["check", "read", "read_part", "run"]));
    assert_eq!((effects(&paid["structuredContent"]), site.count("POST /")), (vec!["pay confirmed".to_owned()], 1));
    assert_eq!(again["structuredContent"]["reused_from"], paid["structuredContent"]["id"]);
    assert_says(&paid["progress"], "Pay now");
    for (refused, words) in [(with_env, "its own environment"), (misspelt, "did you mean `steps`")] {
        assert_eq!(refused["isError"], true);
        assert_says(&refused["content"][0]["text"], words);
    }
    assert_eq!([&paid["content"][1]["mimeType"], &read["content"][1]["mimeType"]], ["image/jpeg"; 2]);
    let text = [read, part].map(|result| markdown(&result["structuredContent"])).concat();
    assert_eq!(text.matches("A lamp with a base.").count(), 100);
    assert_eq!(findings(&checked["structuredContent"], "html-has-lang").len(), 1);
}

#[test]
fn stock_libraries_verify_a_webhook_and_parse_the_junit_report() {
    let (site, receiver, workspace) = (Site::page("Hello"), Site::page(""), Workspace::new());
    let hook = format!("webhook: {{url: '{}', secret: {{value: '{WEBHOOK_SECRET}'}}}}", receiver.url);
    let missing = r#"{budget: {step_time: 2s}, steps: [{check: {text: "<a> & ]]> \e[2J \0 \uffff é"}}], url: SITE}"#;
    let files =
        [run_file(&site, &hook), missing.replace("SITE", &json!(site.url).to_string()), "url: http://10.0.0.1/".into()];
    let mut run = workspace.operator(&["run", "--junit", "runs.xml"]);
    assert_eq!(Process::start(run.args(files.map(|file| workspace.file(file)))).wait().code, Some(2));

    let parse = "import json, junitparser
for case in next(iter(junitparser.JUnitXml.fromfile('runs.xml'))):
    print(json.dumps([case.name, [[type(result).__name__, result.type, result.message] for result in case.result]]))";
    let cases = succeeds(&mut python(&workspace, &["-c", parse])).results();
    assert_eq!(cases[0], json!(["run-0.yaml", []]));
    assert_eq!([&cases[1][1][0][0], &cases[2][1][0][0], &cases[2][1][0][1]], ["Failure", "Error", "ADDRESS_REFUSED"]);
    assert_says(&cases[1][1][0][2], "<a> & ]]>");

    let [sent] = &receiver.all("POST /")[..] else { panic!("{:?}", receiver.seen()) };
    let headers: Value = ["id", "timestamp", "signature"]
        .map(|name| format!("webhook-{name}"))
        .iter()
        .map(|name| (name, sent.header(name)))
        .collect();
    let verify = "import json, sys, standardwebhooks
print(standardwebhooks.Webhook(sys.argv[1]).verify(sys.argv[2], json.loads(sys.argv[3]))['data']['status'])";
    let verify = |body: &str| python(&workspace, &["-c", verify, WEBHOOK_SECRET, body, &headers.to_string()]);
    assert_eq!(succeeds(&mut verify(&sent.body)).stdout, "passed\n");
    assert!(
        Process::start(&mut verify(&sent.body.replace("passed", "failed")))
            .wait()
            .stderr
            .contains("No matching signature")
    );
}

/// The farm has no node, and a name that got past validation would be looked up, so every `url` is held to one of
/// the tests' own. A run that has ended is there to be found.
#[test]
fn schemathesis_finds_no_server_error_and_no_answer_outside_the_description() {
    let farm = Farm::start(&["--max-queue-time", "1ms", "--lease-time", "10m"]);
    let id = farm.queue(API_KEY, bare_spec()).unwrap();
    let settings = format!("[parameters]\n\"path.id\" = \"{id}\"\n\"path.run_id\" = \"{id}\"");
    std::fs::write(farm.workspace.path("schemathesis.toml"), settings).unwrap();
    let examples = std::env::var("PADDOCK_TEST_EXAMPLES").unwrap_or("15".into());
    let mut command = Command::new(tool("clients/bin/schemathesis"));
    command
        .current_dir(farm.workspace.path(""))
        .env("SCHEMATHESIS_HOOKS", format!("{ROOT}/tests/conformance/clients/hooks.py"));
    command.args([
        "run",
        &format!("{}/v1/openapi.json", farm.server),
        "-H",
        &format!("Authorization: Bearer {API_KEY}"),
    ]);
    command.args(["--checks", "not_a_server_error,content_type_conformance,response_schema_conformance,ignored_auth"]);
    command.args(["--phases", "fuzzing", "--seed", "1", "--max-examples", &examples, "--suppress-health-check", "all"]);
    let printed = succeeds(&mut command).stdout;
    assert!(printed.contains("Tested: 10"), "{printed}");
}

#[test]
fn the_examples_submit_and_watch_a_run() {
    let (site, farm) = (Site::page("Hello"), Farm::start(&[]));
    let _node = farm.node("n", 2);
    let protos = std::fs::read_dir(format!("{ROOT}/proto/paddock/v1")).unwrap().map(|entry| entry.unwrap().path());
    let compile = ["-m", "grpc_tools.protoc", "-I", &format!("{ROOT}/proto"), "--python_out=.", "--grpc_python_out=."];
    succeeds(python(&farm.workspace, &compile).args(protos));

    let address = farm.server.trim_start_matches("http://");
    let mut in_rust = Command::new(Path::new(env!("CARGO_BIN_EXE_paddock")).with_file_name("examples/submit"));
    let mut in_python = python(&farm.workspace, &[&format!("{ROOT}/examples/clients/submit.py")]);
    let mut in_shell = Command::new(format!("{ROOT}/examples/clients/submit.sh"));
    for example in [in_rust.arg(&farm.server), in_python.arg(address).env("PYTHONPATH", "."), in_shell.arg(address)] {
        let printed = succeeds(example.args([&site.url, "Hello"]).env("PADDOCK_API_KEY", API_KEY)).stdout;
        let lines: Vec<&str> = printed.lines().collect();
        assert!(
            matches!(lines[..], [_, check, end] if check.contains("Hello") && end.starts_with("RUN_STATUS_PASSED")),
            "{printed}"
        );
    }
    assert_eq!(site.count("GET /"), 3);
}
