//! The browser's processes: what they hold, and that a renderer which crashes or bloats ends its own run and no other.

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::harness::*;

/// Each stops by itself at 800 MiB. Only the first is in the JavaScript heap.
const HOGS: [&str; 2] = ["new Array(4 << 20).fill(0.5)", "new Uint8Array(32 << 20).fill(1)"];

fn hog(block: &str) -> String {
    format!("<script>const kept = []; setInterval(() => kept.length < 25 && kept.push({block}), 20)</script>")
}

#[test]
fn a_bloated_page_or_frame_ends_only_its_own_run() {
    let released = CancellationToken::new();
    let held = released.clone();
    let site = Site::new(move |seen| match seen.path.as_str() {
        "/heap" => html(hog(HOGS[0])),
        "/buffers" => html(hog(HOGS[1])),
        "/framing" => html(format!("<iframe src=//{}/buffers></iframe>", seen.header("host").replace("a.", "b."))),
        "/last" => {
            held.cancel();
            html("")
        }
        "/wait" => text(200, "Done").held_until(&held),
        _ => html("<script>fetch('/wait').then(async (reply) => document.write(await reply.text()))</script>"),
    });
    let workspace = Workspace::new();
    let file = |path: &str, steps: &str| workspace.file(format!("url: {}{path}\nsteps: [{steps}]", site.url));
    let (waits, done) = ("{check: {text: Never shown}}", "{check: {text: Done}}");
    let files =
        [file("/", done), file("/heap", waits), file("/buffers", waits), file("/framing", waits), file("/last", "")];
    let mut command = workspace.operator(&["run", "--json", "--concurrency", "2", "--page-memory", "400"]);
    let results = Process::start(command.args(&files)).wait().results();
    let (passed, failed): (Vec<&Value>, Vec<&Value>) = results.iter().partition(|result| result["status"] == "passed");
    assert_eq!((passed.len(), failed.len(), site.count("GET /")), (2, 3, 1), "{results:#?}");
    for result in &failed {
        assert_eq!((&result["reason"], &result["attempts"]), (&"PAGE_CRASHED".into(), &1.into()), "{result}");
        assert_says(&result["message"], "more than 400 MiB");
    }
    assert_says(&failed[2]["message"], "the frame at http://b.test");
}

#[test]
fn a_crashed_renderer_ends_its_run_at_once() {
    let (site, workspace) = (Site::page("<img src=/loaded>"), Workspace::new());
    let running = workspace.start(&site, "steps: [{check: {text: Never shown}}]");
    site.wait_for("GET /loaded");
    for (id, _) in running.descendants().iter().filter(|(_, line)| line.contains("--type=renderer")) {
        send(*id, Signal::KILL);
    }
    assert_says(&running.wait().stopped("failed", "PAGE_CRASHED")["message"], "the page's renderer crashed");
}

#[test]
fn a_run_that_waits_gives_back_its_pictures_memory_unseen_by_the_page() {
    let released = CancellationToken::new();
    let held = released.clone();
    let site = Site::new(move |seen| match seen.path.as_str() {
        "/wait" => html("Done").held_until(&held),
        _ => html("<script>onresize = visualViewport.onresize = () => fetch('/resized')</script>"),
    });
    let workspace = Workspace::new();
    // The browser keeps two copies of a picture, which at this size are 32 MiB each.
    let steps = "viewport: {width: 3840, height: 2160}\nsteps: [{goto: /wait}]";
    let mut running = workspace.start(&site, steps);
    site.wait_for("GET /wait");
    let (drawing, _) = running.descendants().into_iter().find(|(_, line)| line.contains("--type=gpu")).unwrap();
    wait_until("the copies are freed", || mebibytes(drawing, "status", "RssAnon:") < 40.0);
    assert!(!running.has_ended());
    released.cancel();
    running.wait().passed();
    assert_eq!(site.count("GET /resized"), 0);
}

#[test]
fn the_browser_is_batch_work_and_its_node_is_not() {
    let (site, workspace) = (Site::page("<img src=/loaded>"), Workspace::new());
    let running = workspace.start(&site, "steps: [{check: {text: Never shown}}]");
    site.wait_for("GET /loaded");
    let policy = |thread: std::fs::DirEntry| {
        let status = std::fs::read_to_string(thread.path().join("stat")).ok()?;
        Some(status.rsplit(')').next()?.split_whitespace().nth(38)?.to_owned())
    };
    let policies = |process: u32| -> std::collections::BTreeSet<String> {
        std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten().filter_map(policy).collect()
    };
    assert_eq!(
        [policies(running.browser().unwrap()), policies(running.id())],
        ["3", "0"].map(|one| [one.into()].into())
    );
}

#[test]
fn pages_have_webgl_only_where_the_operator_allows_it() {
    let site = Site::page(
        "<canvas id=c></canvas><script>document.write(c.getContext('webgl2') ? 'Drawn' : 'Absent')</script>",
    );
    run(&site, "steps: [{check: {text: Absent}}]").passed();
    let workspace = Workspace::new();
    Process::start(workspace.command(&site, "steps: [{check: {text: Drawn}}]").arg("--webgl")).wait().passed();
}
