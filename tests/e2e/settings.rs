//! The services' TOML file and variables.

use serde_json::Value;

use crate::harness::*;

#[test]
fn a_flag_wins_over_its_variable_and_that_over_the_file() {
    let farm = Farm::start(&[]);
    let file = farm.workspace.file(format!(
        "\u{feff}# One file for all\r\nslots = 1\r\nlease_time = \"9s\"\r\nname = \"filed\"\r\ncoordinator = \"{}\"\r\n\r\n\
         [node]\r\nslots = 3\r\njson = true\r\nlabel = {{ region = \"eu\", tier = 2 }}\r\n",
        farm.server
    ));
    let report = |flags: &[&str], variables: &[(&str, &str)]| {
        let mut command = farm.workspace.paddock(&["node"]);
        let mut node =
            Process::start(command.args(flags).envs(KEYS).env("PADDOCK_CONFIG", &file).envs(variables.iter().copied()));
        let name = serde_json::from_str::<Value>(&node.first_line()).unwrap()["name"].clone();
        wait_until("the node attaches", || node.stderr().contains("attached to the coordinator"));
        let nodes = farm.manage(API_KEY, "fleet")[0]["nodes"].clone();
        let report = &nodes.as_array().unwrap().iter().find(|node| node["name"] == name).unwrap()["report"];
        format!("{name} {} {}", report["slots"], report["labels"])
    };
    assert_eq!(report(&[], &[]), r#""filed" 3 {"region":"eu","tier":"2"}"#);
    let variables = [("PADDOCK_SLOTS", "5"), ("PADDOCK_NAME", "set"), ("PADDOCK_LABEL", "a=1, b=2")];
    assert_eq!(report(&["--name", "flagged"], &variables), r#""flagged" 5 {"a":"1","b":"2"}"#);
}

#[test]
fn a_bad_setting_stops_the_start_with_its_line_and_the_fix() {
    let workspace = Workspace::new();
    for (text, words) in [
        ("\nlease-tiem = \"8s\"", &["line 2", "did you mean `lease-time`"][..]),
        ("lease-time = 8s", &["line 1", "in quotes"]),
        ("lease-time = \"10ms\"", &["line 1", "at least 1s"]),
        ("[node]\nstore = \"x\"", &["line 2", "not a setting of [node]"]),
        ("[node]\nslots = [1, 2]", &["line 2", "one value"]),
        ("serve-in-clear = \"maybe\"", &["line 1", "true or false"]),
        ("master_key = \"hunter2\"", &["line 1", "PADDOCK_MASTER_KEY"]),
    ] {
        let ended = workspace.output(&["coordinator", "--config", &workspace.file(text)]);
        ended.refused(words);
        assert!(!ended.stderr.contains("hunter2"));
    }
    Process::start(workspace.paddock(&["node"]).env("PADDOCK_SLOTS", "many"))
        .wait()
        .refused(&["PADDOCK_SLOTS", "--slots"]);
}
