//! What CI jobs, editors and agents use: folders, variables, reports, the schema, completions and the MCP server.

use std::{fs, io::Write, process::Stdio};

use serde_json::{Value, json};

use crate::harness::*;

fn write(workspace: &Workspace, name: &str, content: &str) {
    fs::create_dir_all(workspace.path(name).parent().unwrap()).unwrap();
    fs::write(workspace.path(name), content).unwrap();
}

#[test]
fn a_folder_runs_with_its_variables_as_text_and_is_summed_up() {
    let site = Site::page("<form method=post><input name=note aria-label=Note><button>Save</button></form>");
    let workspace = Workspace::new();
    let steps = "steps:\n- type: {into: {label: Note}, text: '${NOTE} $${NOTE} $5'}\n- click: {text: Save}";
    write(&workspace, "runs/a.yaml", &format!("url: ${{SITE}}/\n{steps}"));
    write(
        &workspace,
        "runs/more/b.yml",
        "url: ${SITE}/\nbudget: {step_time: 2s}\nsteps: [{click: {text: '`|<b>@all'}}]",
    );
    for ignored in ["runs/.hidden/c.yaml", "runs/README.md", "runs/run.schema.json"] {
        write(&workspace, ignored, "no run");
    }
    write(&workspace, "summary.md", "Earlier\n");
    let (of_site, note) = (format!("SITE={}", site.url), "a\", b: {c} # ${SITE}");
    let run = |flags: &[&str]| {
        let mut command = workspace.operator(&["run", "--json", "runs", "--var", &of_site, "--summary", "summary.md"]);
        Process::start(command.args(["--junit", "out/runs.xml"]).args(flags)).wait()
    };
    run(&[]).refused(&["runs/a.yaml, line 3", "--var NOTE="]);
    assert!(site.seen().is_empty());
    assert!(fs::read_to_string(workspace.path("out/runs.xml")).unwrap().contains("errors=\"2\""));

    let ended = run(&["--var", &format!("NOTE={note}")]);
    let results: Value = ended.results().iter().map(|result| json!([result["file"], result["status"]])).collect();
    assert_eq!((ended.code, results), (Some(1), json!([["runs/a.yaml", "passed"], ["runs/more/b.yml", "failed"]])));
    assert_eq!(site.all("POST /")[0].field("note"), format!("{note} ${{NOTE}} $5"));
    let summary = fs::read_to_string(workspace.path("summary.md")).unwrap();
    let row = summary.lines().find(|line| line.contains("TARGET_NOT_FOUND")).unwrap();
    assert!(summary.starts_with("Earlier\n") && summary.contains("### Paddock: 1 failed, 1 passed"), "{summary}");
    assert_eq!((row.matches('|').count(), row.matches('`').count()), (7, 6), "{row}");

    let id = ended.results()[0]["id"].clone();
    write(&workspace, "again.yaml", &workspace.output(&["export", id.as_str().unwrap()]).stdout);
    Process::start(&mut workspace.operator(&["run", "--json", "again.yaml"])).wait().passed();
    assert_eq!(site.bodies("POST /")[1], site.bodies("POST /")[0]);
}

#[test]
fn what_would_lose_a_file_or_run_nothing_is_refused() {
    let workspace = Workspace::new();
    write(&workspace, "empty/notes.txt", "");
    write(&workspace, "a.yaml", "url: https://a.test/\nsteps: [{click: {text: ${NAME}}}]");
    workspace.output(&["run", "empty"]).refused(&["empty holds no .yaml"]);
    for flag in ["--junit", "--summary"] {
        workspace.output(&["run", flag, "a.yaml", "empty"]).refused(&["would overwrite a.yaml"]);
    }
    workspace.output(&["run", "--junit", "empty", "a.yaml"]).refused(&["empty cannot be written"]);
    workspace
        .output(&["validate", "a.yaml", "--var", "NAME=x"])
        .refused(&["line 2", "quotes around text that holds a variable"]);
}

#[test]
fn the_schema_takes_every_example_and_flags_what_the_reader_refuses() {
    let workspace = Workspace::new();
    let schema = jsonschema::validator_for(&workspace.output(&["schema"]).stdout.parse().unwrap()).unwrap();
    let examples =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).unwrap().map(|entry| entry.unwrap().path());
    let examples: Vec<_> = examples.filter(|path| path.is_file()).collect();
    assert!(examples.len() >= 6);
    for example in examples {
        let mut command = workspace.paddock(&["validate", "--json", example.to_str().unwrap()]);
        let printed = Process::start(command.envs([("SHOP_PASSWORD", "a-b-c"), ("GITEA_PASSWORD", "a-b-c")])).wait();
        schema.validate(&printed.results()[0]).unwrap();
    }
    let with = |step: Value| json!({"url": "https://a.test/", "sites": "a.test", "steps": [step]});
    assert!(
        schema.is_valid(&with(json!({"click": {"text": 7, "nth": "${N}", "within": {"css": "a"}}, "effect": "pay"})))
    );
    for step in [json!({"clik": {}}), json!({"press": "a", "goto": "/"}), json!({"press": "a", "effect": "steal"})] {
        assert!(!schema.is_valid(&with(step.clone())), "{step}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let workspace = Workspace::new();
    let script = workspace.output(&["completions", "bash"]).stdout;
    let complete = "COMP_WORDS=(paddock run --jun); COMP_CWORD=2; _paddock paddock --jun run; echo \"${COMPREPLY[@]}\"";
    write(&workspace, "complete.sh", &format!("{script}\n{complete}"));
    assert_eq!(
        Process::start(std::process::Command::new("bash").arg(workspace.path("complete.sh"))).wait().stdout,
        "--junit\n"
    );
}

#[test]
fn an_mcp_server_that_is_stopped_cancels_its_runs() {
    let (farm, site) = (Farm::start(&[]), Site::page(""));
    let _node = farm.node("n", 1);
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let call = json!({"name": "run", "arguments": {"url": site.url, "steps": [{"wait": "40s"}]}});
    let messages = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}),
    ];
    let mut server = farm.command_as(API_KEY, &["mcp"]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    messages.iter().for_each(|message| writeln!(input, "{message}").unwrap());
    site.wait_for("GET /");
    send(server.id(), Signal::TERM);
    assert!(server.wait().unwrap().success());
    assert_eq!(farm.manage(API_KEY, "list")[0]["status"], "cancelled");
}
