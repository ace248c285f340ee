//! Downloads and file choosers, judged by what is stored.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

const SECRET: &str = "pässwörd-of-the-shop";
const LINKS: [&str; 5] = ["Plain", "Marked", "Tab", "Posted", "Made"];

fn attachment(name: &str, content: &str) -> Reply {
    text(200, content).header("content-disposition", &format!("attachment; filename=\"{name}\""))
}

/// Offers a file in each of the ways that pages do.
fn site() -> Site {
    Site::new(|seen| {
        match seen.path.as_str() {
        "/" => html(format!(
            "<a href=/file?plain>Plain</a> <a href=/slow download=marked.json>Marked</a> <a href=/file?tab target=_blank>Tab</a>
            <form method=post action=/file?posted><button>Posted</button></form> <a href=/large>Large</a> <a href=/endless>Endless</a>
            <a href=/hostile>Hostile</a> <a href=/missing download>Missing</a>
            <button onclick=\"save('made.txt', Uint16Array.from('\\ufeffmade {SECRET}', (c) => c.charCodeAt()))\">Made</button>
            <button onclick=\"save('old.csv', Uint8Array.from('é {SECRET}', (c) => c.charCodeAt()))\">Old</button>
            <button onclick=\"save('a.bin', new Uint8Array([0, 255, 1]))\">Binary</button>
            <script>const save = (download, bytes) => Object.assign(document.createElement('a'), {{download, href: URL.createObjectURL(new Blob([bytes]))}}).click()</script>"
        )),
        "/file" => attachment("report.csv", &format!("{} {SECRET}", seen.query)),
        "/slow" => text(200, format!("marked {SECRET}")).after(300),
        "/large" => attachment("large.bin", &"x".repeat(700 << 10)),
        "/endless" => attachment("endless.bin", &"x".repeat(2 << 20)).endless(),
        "/hostile" => attachment("../../$(id)<b>.x-key-of-the-shop.sh;", "x"),
        _ => text(404, "no"),
    }
    })
}

fn clicks(names: &[&str]) -> String {
    format!(
        "steps: [{}]",
        names.iter().map(|name| format!("{{click: {{text: {name}}}}}")).collect::<Vec<_>>().join(", ")
    )
}

fn only_download(step: &Value) -> &Value {
    assert_eq!(step["downloads"].as_array().map(Vec::len), Some(1), "{step}");
    &step["downloads"][0]
}

fn content(step: &Value) -> Vec<u8> {
    fs::read(only_download(step)["file"].as_str().unwrap_or_else(|| panic!("{step}"))).unwrap()
}

#[test]
fn downloads_are_refused_by_default_and_the_record_says_so() {
    let (site, workspace) = (site(), Workspace::new());
    let result = workspace.run(&site, &clicks(&LINKS)).passed();
    for step in &result["steps"].as_array().unwrap()[1..] {
        assert_says(&only_download(step)["why"], "refused; `downloads: {keep: true}`");
        assert_eq!(only_download(step)["file"], Value::Null);
    }
    assert!(!workspace.everything_stored().contains(SECRET));
    let result = workspace.run(&site, "steps: [{goto: /file}]").stopped("failed", "NAVIGATION_FAILED");
    assert_says(&result["message"], "it is a download");
}

#[test]
fn kept_downloads_are_stored_with_their_secrets_redacted_in_any_encoding() {
    let (site, workspace) = (site(), Workspace::new());
    let steps = clicks(&[&LINKS[..], &["Old", "Binary", "Hostile"]].concat()).replace(']', ", {goto: /file?opened}]");
    let secrets = format!("secrets: {{pw: {{value: {SECRET}}}, key: {{value: key-of-the-shop}}}}");
    let result = workspace.run(&site, &format!("downloads: {{keep: true}}\n{secrets}\n{steps}")).passed();
    let steps = &result["steps"];
    for (index, word) in [(1, "plain"), (2, "marked"), (3, "tab"), (4, "posted"), (9, "opened")] {
        assert_eq!(content(&steps[index]), format!("{word} <secret:pw>").as_bytes());
    }
    assert_eq!(
        content(&steps[5]),
        "\u{feff}made <secret:pw>".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()
    );
    assert_eq!(content(&steps[6]), b"\xe9 <secret:pw>");
    assert_eq!((content(&steps[7]), &only_download(&steps[7])["redacted"]), (vec![0, 255, 1], &Value::Null));
    assert_eq!((&only_download(&steps[1])["name"], site.count("POST /file")), (&json!("report.csv"), 1));
    let hostile = only_download(&steps[8]);
    assert_says(&hostile["name"], "<secret:key>");
    let stored = hostile["file"].as_str().unwrap().rsplit('/').next().unwrap();
    assert!(stored.starts_with("1-") && stored.ends_with(".bin"), "{hostile}");
    assert!(!workspace.everything_stored().contains("-of-the-shop"));
}

#[test]
fn a_download_that_passes_the_limit_or_breaks_fails_its_step() {
    let (site, workspace) = (site(), Workspace::new());
    for (names, words) in [
        (&["Endless"][..], "would pass 1 MiB"),
        (&["Large", "Large"], "would pass 1 MiB"),
        (&["Missing"], "did not send"),
    ] {
        let ended = workspace.run(&site, &format!("downloads: {{keep: true, max_mib: 1}}\n{}", clicks(names)));
        let result = ended.stopped("failed", "DOWNLOAD_FAILED");
        assert_says(&result["message"], words);
        assert_eq!(result["failed_step"], names.len() + 1);
        assert_eq!(only_download(&result["steps"][names.len()])["file"], Value::Null);
    }
}

#[test]
fn the_agent_downloads_nothing_even_in_a_run_that_keeps_downloads() {
    let model = Model::acting(|asked| json!({"actions": [asked.click("Marked")], "done": true}));
    let steps = "downloads: {keep: true}\nsteps: [{click: {text: Plain}}, {do: Get the file}, {click: {text: Binary}}]";
    let result = model.run(&site(), steps).passed();
    let downloads = result["steps"].as_array().unwrap().iter().filter_map(|step| step["downloads"].get(0));
    let kept: Vec<bool> = downloads.map(|download| download["file"].is_string()).collect();
    assert_eq!(kept, [true, false, true]);
}

#[test]
fn a_file_chooser_is_cancelled() {
    let site = Site::page("<input type=file aria-label=Photo oncancel=\"document.body.append('Cancelled')\">");
    let result = run(&site, "steps: [{click: {label: Photo}}, {check: {text: Cancelled}}]").passed();
    assert_says(&result["steps"].to_string().into(), "file chooser: cancelled");
}

#[test]
fn a_file_from_a_frame_of_another_site_or_one_that_never_begins_fails_its_step() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/" => html(format!(
            "<button onclick=\"frames[0].location = '//{}/file'\">Framed</button><iframe></iframe><a href=/never download>Never</a>",
            seen.header("host").replace("a.", "b.")
        )),
        "/file" => attachment("planted.csv", "a,b"),
        _ => text(200, "late").after(60_000),
    });
    for (link, words) in [("Framed", "not in `sites`"), ("Never", "had not ended")] {
        let result = run(&site, &format!("downloads: {{keep: true}}\n{}", clicks(&[link])));
        assert_says(&result.stopped("failed", "DOWNLOAD_FAILED")["message"], words);
    }
}
