//! The private farm's life: what it starts, what it shares, and what it leaves.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::harness::*;

/// Its first page waits for `released`, and its second takes a payment.
fn slow_shop(released: &CancellationToken) -> Site {
    let released = released.clone();
    Site::new(move |_| html("<form method=post action=/pay><button>Pay now</button></form>").held_until(&released))
}

const PAY: &str = "steps: [{click: {text: Pay now}}]";

#[test]
fn the_demo_orders_once_and_its_run_is_there_afterwards() {
    let workspace = Workspace::new();
    let ended = workspace.output(&["demo"]);
    assert!(ended.code == Some(0) && ended.stdout.contains("Orders that the shop received: 1"), "{ended:?}");
    let report = std::fs::read_to_string(ended.stdout.trim().rsplit_once("file://").unwrap().1).unwrap();
    assert!(report.contains("pay: confirmed") && report.contains("5512"));
    assert_eq!(workspace.output(&["list", "--json"]).passed()["output"]["order_number"], "5512");
    assert_eq!(workspace.data().metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn chromium_runs_sandboxed_as_another_user_than_root_with_no_port_and_no_keys() {
    let (site, workspace) = (Site::new(|_| never()), Workspace::new());
    let command = Process::start(workspace.command(&site, "").env("PADDOCK_API_KEY", "in-the-environment"));
    site.wait_for("GET /");
    let (browser, processes) = (command.browser().unwrap(), command.descendants());
    let line = &processes.iter().find(|(id, _)| *id == browser).unwrap().1;
    assert!(
        line.contains("--site-per-process")
            && !line.contains("debugging-port")
            && !line.contains(workspace.data().to_str().unwrap())
    );
    assert_ne!(std::fs::metadata(format!("/proc/{browser}")).unwrap().uid(), 0);
    assert!(
        !String::from_utf8_lossy(&std::fs::read(format!("/proc/{browser}/environ")).unwrap())
            .contains("in-the-environment")
    );
    let is_sandboxed = |id: &u32| {
        std::fs::read_to_string(format!("/proc/{id}/status")).is_ok_and(|status| status.contains("Seccomp:\t2"))
    };
    for kind in ["--type=renderer", "--type=gpu-process"] {
        assert!(processes.iter().any(|(id, line)| line.contains(kind) && is_sandboxed(id)), "{kind}");
    }
    assert!(processes.iter().all(|(_, line)| !line.contains("--no-sandbox")));
}

#[test]
fn a_killed_command_leaves_no_process_and_its_run_never_goes_on() {
    let released = CancellationToken::new();
    let (site, workspace) = (slow_shop(&released), Workspace::new());
    let command = workspace.start(&site, PAY);
    site.wait_for("GET /");
    let processes = command.descendants();
    let profile = std::fs::read_link(format!("/proc/{}/cwd", command.browser().unwrap())).unwrap();
    assert!(processes.iter().any(|(_, line)| line.contains("redis-server")));
    drop(command);
    wait_until("its processes have gone", || !processes.iter().any(|(id, _)| is_running(*id)));

    released.cancel();
    workspace.run(&Site::page(""), "").passed();
    let statuses: Vec<Value> =
        workspace.output(&["list", "--json"]).results().into_iter().map(|run| run["status"].clone()).collect();
    assert_eq!(statuses, ["passed", "cancelled"]);
    assert_eq!((site.count("GET /"), site.count("POST /pay"), profile.exists()), (1, 0, false));
}

#[test]
fn a_command_killed_while_it_pays_leaves_its_key_unknown() {
    let site = Site::new(|seen| {
        if seen.method == "POST" {
            never()
        } else {
            html("<form method=post action=/pay><button>Pay now</button></form>")
        }
    });
    let (workspace, steps) = (Workspace::new(), format!("effect_key: k\n{PAY}"));
    let command = workspace.start(&site, &steps);
    site.wait_for("POST /pay");
    drop(command);
    workspace.run(&site, &steps).unknown();
    assert_eq!(site.count("POST /pay"), 1);
}

#[test]
fn two_commands_share_a_deep_data_folder_and_the_first_may_leave_first() {
    let (first_released, second_released) = (CancellationToken::new(), CancellationToken::new());
    let (first_site, second_site, workspace) =
        (slow_shop(&first_released), slow_shop(&second_released), Workspace::new());
    let deep = "a folder with a long name % é/".repeat(6);
    let first = Process::start(workspace.command(&first_site, PAY).args(["--data-dir", &deep]));
    first_site.wait_for("GET /");
    let processes = first.descendants();
    let second = Process::start(workspace.command(&second_site, PAY).args(["--data-dir", &deep]));
    second_site.wait_for("GET /");
    first_released.cancel();
    first.wait().passed();
    second_released.cancel();
    let picture = second.wait().passed()["steps"][1]["after"].clone();
    assert!(std::path::Path::new(picture.as_str().unwrap()).exists());
    wait_until("Redis has gone with the last command", || !processes.iter().any(|(id, _)| is_running(*id)));
}

#[test]
fn ctrl_c_cancels_the_run_and_those_that_have_not_begun() {
    let (site, workspace) = (slow_shop(&CancellationToken::new()), Workspace::new());
    let file = workspace.file(run_file(&site, PAY));
    let command = Process::start(&mut workspace.operator(&["run", "--json", &file, &file]));
    site.wait_for("GET /");
    let browser = command.browser().unwrap();
    command.signal(Signal::INT);
    let ended = command.wait();
    assert!(
        !std::path::Path::new(&format!("/proc/{browser}")).exists(),
        "the browser is reaped before the command ends"
    );
    assert!(ended.results().iter().all(|result| result["status"] == "cancelled" && result["safe_to_retry"] == true));
    assert_eq!((ended.code, ended.results().len(), site.seen().len()), (Some(130), 2, 1));
}

#[test]
fn up_serves_callers_who_have_its_key() {
    let (site, workspace) = (Site::page("hello"), Workspace::new());
    let mut up = Process::start(&mut workspace.operator(&["up", "--json", "--slots", "1", "--listen", "127.0.0.1:0"]));
    let ready: Value = serde_json::from_str(&up.first_line()).unwrap();
    let file = workspace.file(run_file(&site, ""));
    let call = |key: &str| {
        Process::start(
            workspace
                .paddock(&["run", "--json", &file, "--server", ready["server"].as_str().unwrap()])
                .env("PADDOCK_API_KEY", key),
        )
        .wait()
    };
    call("wrong").stopped("blocked", "UNAUTHENTICATED");
    let result = call(ready["api_key"].as_str().unwrap()).passed();
    assert!(std::fs::read(result["steps"][0]["after"].as_str().unwrap()).unwrap().starts_with(&[0xff, 0xd8]));
    assert_eq!(site.count("GET /"), 1);

    let metrics = http_get(ready["console"].as_str().unwrap(), "/metrics").1;
    assert!(metrics.contains("paddock_runs_ended_total{reason=\"\",status=\"passed\"} 1"), "{metrics}");
    up.signal(Signal::TERM);
    assert_eq!(up.wait().code, Some(0));
}
