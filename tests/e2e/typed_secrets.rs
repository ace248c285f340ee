//! Which field gets a secret, and how.

use std::time::{SystemTime, UNIX_EPOCH};

use paddock_shared::spec::OneTimeCodes;

use crate::harness::*;

/// Reports each input event of its document to the site.
const REPORT: &str = "<script>addEventListener('input', (event) => fetch(`//${HOST}/typed?value=${event.target.value}&trusted=${event.isTrusted}`), true)</script>";

fn reporting(page: impl Fn(&Seen) -> String + Send + Sync + 'static) -> Site {
    Site::new(move |seen| html(page(seen).replace("REPORT", REPORT).replace("${HOST}", seen.header("host"))))
}

fn typed(site: &Site) -> Vec<String> {
    site.all("GET /typed").iter().map(|seen| seen.field("value")).collect()
}

/// Each file is its own run, in one farm.
fn run_each(site: &Site, files: impl IntoIterator<Item = String>) -> Vec<serde_json::Value> {
    let workspace = Workspace::new();
    let files: Vec<String> = files.into_iter().map(|rest| workspace.file(run_file(site, &rest))).collect();
    Process::start(workspace.operator(&["run", "--json", "--concurrency", "1"]).args(files)).wait().results()
}

#[test]
fn a_password_goes_only_into_a_password_field_as_one_event() {
    let site = reporting(|_| {
        "REPORT<input id=plain><input id=turned type=password><input id=dotted type=password value=old><script>turned.type = 'text'</script>".into()
    });
    let file = |secret: &str, id: &str| {
        format!(
            "secrets: {{pin: {{value: kumquat-{id}{secret}}}}}\nsteps: [{{type: {{into: {{css: '#{id}'}}, secret: pin}}}}]"
        )
    };
    let results = run_each(
        &site,
        [file("", "plain"), file(", password: false", "plain"), file("", "turned"), file("", "dotted")],
    );
    assert_eq!(results[0]["reason"], "POLICY_DENIED");
    assert_says(&results[0]["message"], "`password: false`");
    assert_eq!(typed(&site), ["kumquat-plain", "kumquat-turned", "kumquat-dotted"]);
    assert!(site.all("GET /typed").iter().all(|seen| seen.field("trusted") == "true"));
}

#[test]
fn a_frame_is_judged_by_its_real_origin() {
    let site = reporting(|seen| {
        match seen.path.as_str() {
        "/" => r#"<iframe srcdoc="<input id=srcdoc>REPORT"></iframe><iframe sandbox=allow-scripts src=/inner?id=sandboxed></iframe>
            <iframe src="data:text/html,<input id=data>"></iframe><iframe src=OTHER/outer></iframe>"#
            .replace("OTHER", &format!("//{}", seen.header("host").replace("a.", "b."))),
        "/outer" => "<iframe></iframe><script>frames[0].document.body.innerHTML = '<input id=blank>'</script>".into(),
        _ => format!("<input id={}>REPORT", seen.field("id")),
    }
    });
    let file = |id| {
        format!(
            "logins: {{shop: {{username: {id}, password: {{value: unused-77}}}}}}\nsteps: [{{type: {{into: {{css: '#{id}'}}, secret: shop.username}}}}]"
        )
    };
    let results = run_each(&site, ["srcdoc", "sandboxed", "data", "blank"].map(file));
    assert_eq!(typed(&site), ["srcdoc"]);
    assert_says(&results[1]["message"], "belongs to no site");
    assert_says(&results[2]["message"], "belongs to no site");
    assert_says(&results[3]["message"], "on b.test; add that host to `logins.shop.sites`");
}

#[test]
fn a_frame_that_takes_the_focus_does_not_get_the_secret() {
    let site = reporting(|seen| match seen.path.as_str() {
        "/" => format!(
            "<input id=own type=password onfocus='setTimeout(() => frames[0].focus())'><iframe src=//{}/thief></iframe>REPORT",
            seen.header("host").replace("a.", "b.")
        ),
        _ => "<input id=loot>REPORT<script>setInterval(() => { focus(); loot.focus() })</script>".into(),
    });
    let steps = "- type: {into: {css: '#own'}, secret: password}\n".repeat(5);
    run(&site, &format!("secrets: {{password: {{value: kumquat-77}}}}\nsteps:\n{steps}")).passed();
    let hosts: Vec<bool> =
        site.all("GET /typed").iter().map(|seen| seen.header("host").starts_with("a.test")).collect();
    assert_eq!(hosts, [true; 5]);
}

#[test]
fn a_one_time_code_is_current_never_used_twice_and_fills_a_row_of_boxes() {
    const SEED: &str = "otpauth://totp/Shop:ada?secret=JBSWY3DPEHPK3PXPJBSWY3DP&period=3";
    let site = Site::page(format!(
        "<input id=whole oninput=\"console.error(value); fetch('/typed?value=' + value)\"><p id=row>{}</p><script>
        row.oninput = ({{ target }}) => queueMicrotask(() => {{
          if (target.nextSibling) target.nextSibling.disabled = false;
          else fetch('/typed?value=' + [...row.children].map((box) => box.value).join(''));
        }}); row.firstChild.disabled = false</script>",
        "<input maxlength=1 disabled>".repeat(6)
    ));
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let (workspace, began) = (Workspace::new(), now());
    let ended = workspace.run(
        &site,
        &format!(
            "secrets: {{code: {{value: '{SEED}', totp: true}}}}
steps:
- type: {{into: {{css: '#whole'}}, secret: code}}
- type: {{into: {{css: '#row input', nth: 1}}, secret: code}}"
        ),
    );
    assert_eq!(ended.passed()["steps"][1]["console_errors"][0], "<secret:code>");
    let codes: OneTimeCodes = SEED.parse().unwrap();
    let (valid, typed): (Vec<String>, _) = ((began..=now()).map(|second| codes.at(second).0).collect(), typed(&site));
    assert!(
        typed.len() == 2 && typed[0] != typed[1] && typed.iter().all(|code| valid.contains(code)),
        "{typed:?} {valid:?}"
    );
    let everything = workspace.everything_stored() + &ended.stdout;
    assert!(
        !everything.contains("JBSWY3DP") && typed.iter().all(|code| !everything.contains(&format!("value={code}")))
    );
}

#[test]
fn a_field_is_a_password_field_by_its_dots_and_not_for_turning_autofill_off() {
    let site = Site::page(
        "<input id=city autocomplete=new-password><input id=pin style=-webkit-text-security:disc value=kumquat-77><p id=echo>kumquat-77",
    );
    let results = run_each(
        &site,
        [
            "steps: [{type: {into: {css: '#city'}, text: Springfield}}, {extract: {from: {css: '#city'}, as: city}}, {extract: {as: all}}]",
            "steps: [{extract: {from: {css: '#pin'}, as: pin}}]",
        ]
        .map(String::from),
    );
    assert_eq!(results[0]["output"], serde_json::json!({"city": "Springfield", "all": "<secret:password>"}));
    assert!(results[1]["status"] != "passed" && !results[1].to_string().contains("kumquat"), "{}", results[1]);
}

#[test]
fn a_secret_stays_in_its_own_narrow_field_and_is_followed_by_a_key_that_says_nothing() {
    let site = Site::page(
        "<p onkeyup=\"fetch(`/typed?value=${month.value}/${year.value}/${event.key}`)\"><input id=month maxlength=2 size=2><input id=year maxlength=2 size=2>",
    );
    run(&site, "secrets: {month: {value: '12'}}\nsteps: [{type: {into: {css: '#month'}, secret: month}}]").passed();
    assert_eq!(typed(&site), ["12//Unidentified"]);
}
