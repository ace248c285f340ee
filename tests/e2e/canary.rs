//! Pages that echo a secret in every way, and a search of all that their runs leave behind. Whatever must not be
//! pictured is red, and what must be is blue.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::harness::*;

const SECRET: &str = "Xq7Zk3Vw9Jt5&\"ü/Hm8Bn2Rd4";
const STYLE: &str = "<style>body { margin: 0; font: bold 22px monospace; color: red } p { margin: 0 }
    input, select, ::placeholder { font: inherit; color: red } .kept { color: blue }</style><p class=kept>Signed in</p>";

/// How many pixels are red, and how many blue.
fn colours(jpeg: &[u8]) -> (usize, usize) {
    let pixels = jpeg_decoder::Decoder::new(jpeg).decode().unwrap();
    let count =
        |channel: usize| pixels.chunks(3).filter(|pixel| i32::from(pixel[channel]) - i32::from(pixel[1]) > 90).count();
    (count(0), count(2))
}

/// Says how many pictures showed the page.
#[track_caller]
fn assert_none_is_red(result: &Value, model: Option<&Model>) -> usize {
    let steps = result["steps"].as_array().unwrap().iter();
    let stored = steps.flat_map(|step| ["before", "after"].map(|when| step[when].as_str())).flatten();
    let mut pictures: Vec<_> = stored.map(|path| (path.to_owned(), std::fs::read(path).unwrap())).collect();
    for seen in model.iter().flat_map(|model| model.0.seen()) {
        let sent = seen.body.split_once("image/jpeg;base64,").map(|(_, rest)| rest.split('"').next().unwrap());
        pictures.extend(sent.map(|data| ("the model's".to_owned(), BASE64_STANDARD.decode(data).unwrap())));
    }
    pictures.dedup();
    let shows_page = |(name, jpeg): &&(String, Vec<u8>)| {
        let (red, blue) = colours(jpeg);
        assert_eq!(red, 0, "{name} has red pixels");
        blue > 100
    };
    pictures.iter().filter(shows_page).count()
}

#[track_caller]
fn assert_nowhere(traces: &[&str], places: &[(&str, String)]) {
    for (place, text) in places {
        let text = text.to_lowercase();
        for trace in traces {
            let around = text
                .find(&trace.to_lowercase())
                .map(|at| &text[text.floor_char_boundary(at.saturating_sub(200))..text.ceil_char_boundary(at + 60)]);
            assert_eq!(around, None, "{trace} is in {place}");
        }
    }
}

fn prompts(model: &Model) -> String {
    let without_picture = |seen: Seen| seen.body.split("image/jpeg;base64,").next().unwrap().to_owned();
    model.0.seen().into_iter().map(without_picture).collect()
}

fn looking_model() -> Model {
    Model::acting(|asked| if asked.earlier == 0 { json!({"look": {"picture": true}}) } else { json!({"done": true}) })
}

#[test]
fn an_echoed_secret_is_in_nothing_that_a_run_leaves_behind() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/" => html(format!("{STYLE}{}", include_str!("canary.html"))),
        "/frame" => {
            html(format!("{STYLE}<script>document.body.append(new URLSearchParams(location.search).get('v'))</script>"))
        }
        _ => text(404, ""),
    });
    let (workspace, collector, model) = (Workspace::new(), Collector::start(), looking_model());
    let mut command = workspace.command(
        &site,
        "sites: [a.test, b.test]
secrets: {password: {env: CANARY}}
budget: {step_time: 20s}
steps:
- type: {into: {label: Password}, secret: password}
- check: {text: Echoed}
- extract: {as: all}
- do: Look at the page
- click: {css: .twice}",
    );
    command.envs([("CANARY", SECRET), ("PADDOCK_LOG", "trace"), ("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.endpoint)]);
    let ended = model.drive(command);
    let result = ended.stopped("failed", "TARGET_AMBIGUOUS");
    assert_eq!(site.all("GET /frame")[0].field("v"), SECRET);

    let spans = collector.spans();
    assert!(["step", "chat"].iter().all(|name| spans.iter().any(|span| span.name == *name)));
    let places = [
        ("Redis or the store", workspace.everything_stored()),
        ("the result", ended.stdout.clone()),
        ("the prompts", prompts(&model)),
        ("the logs", ended.stderr.clone()),
        ("the spans", format!("{spans:?}")),
    ];
    assert!(places[..3].iter().all(|(_, text)| text.contains("<secret:password>")) && ended.stderr.contains("TRACE"));
    let in_base64 = (0..3).map(|skipped| BASE64_STANDARD.encode(&SECRET.as_bytes()[skipped..skipped + 9]));
    let in_base64: Vec<String> = in_base64.collect();
    let mut traces =
        vec!["Xq7Zk3", "Zk3Vw9", "Hm8Bn2", "Bn2Rd4", "X q 7 Z", "5871375a6b33", "&#88;&#113;", "%58%71%37", "u0058"];
    traces.extend(in_base64.iter().map(String::as_str));
    assert_nowhere(&traces, &places);
    assert_nowhere(&["Xq7", "Zk3", "Rd4"], &[("the view", model.calls("actor")[0].text.clone())]);
    assert!(model.calls("actor")[1].has_picture() && assert_none_is_red(&result, Some(&model)) >= 4);
}

#[test]
fn a_password_that_the_site_filled_in_stays_hidden_when_it_is_shown() {
    let site = Site::page(format!(
        "{STYLE}<input id=old type=password value=filled-by-site-1><input id=early type=password value=shown-at-once-22><p id=copy></p>
        <button onclick=\"old.replaceWith(Object.assign(document.createElement('input'), {{ value: old.value }}));
          console.error(copy.textContent = document.title = 'filled-by-' + 'site-1')\">Show</button><script>early.type = 'text'</script>"
    ));
    let (workspace, model) = (Workspace::new(), looking_model());
    let ended =
        model.drive(workspace.command(&site, "steps: [{click: {text: Show}}, {extract: {as: all}}, {do: Look}]"));
    assert!(assert_none_is_red(&ended.passed(), Some(&model)) >= 3);
    let places = [("the records", workspace.everything_stored() + &ended.stdout), ("the prompts", prompts(&model))];
    assert_nowhere(&["filled-by", "shown-at-once"], &places);
}

#[test]
fn a_frame_that_hangs_is_left_out_of_pictures() {
    let site = Site::new(|seen| {
        match seen.path.as_str() {
        "/" => html(format!(
            "{STYLE}<iframe src=//{}/frame></iframe><button onclick=\"frames[0].postMessage('', '*')\">Go</button>
            <script>onmessage = () => document.querySelector('.kept').append(' and hung')</script>",
            seen.header("host").replace("a.", "b.")
        )),
        // A picture shows the last frame that a hung page has drawn.
        _ => html(format!(
            "{STYLE}<canvas></canvas><script>onmessage = () => {{ document.body.style.background = 'red';
            requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(() => {{ parent.postMessage('', '*'); setTimeout(() => {{ for (;;); }}) }}))) }}</script>"
        )),
    }
    });
    let workspace = Workspace::new();
    let steps =
        "secrets: {key: {value: kumquat-77}}\nsteps: [{click: {text: Go}, expect: {text: and hung}}, {wait: 0.2s}]";
    let result = workspace.run(&site, steps).passed();
    let (red, blue) = colours(&std::fs::read(result["steps"][2]["after"].as_str().unwrap()).unwrap());
    assert!(red == 0 && blue > 100, "{red} red, {blue} blue");
}

#[test]
fn cookies_and_tokens_are_not_recorded_and_an_order_number_is() {
    let site = Site::new(|seen| {
        match seen.path.as_str() {
        "/" => html(format!(
            "{STYLE}<p id=echo></p><p class=kept id=order>ORD-2027-000551234</p><button onclick=\"go()\">Go</button><script>async function go() {{
              const token = 'b3arer' + 'Vw9Jt5Hm8Bn2Rd4';
              echo.textContent = await (await fetch('/api', {{ headers: {{ authorization: `Bearer ${{token}}` }} }})).text();
              document.cookie = 'csrftoken=scr1pt' + 'Zk3Vw9Jt5';
              console.error(document.cookie, token);
              history.replaceState(0, '', `?t=${{token}}`);
            }}</script>"
        ))
        .header("set-cookie", "sid=s3rverXq7Zk3Vw9; HttpOnly")
        .header("set-cookie", "last_order=ORD-2027-000551234"),
        _ => text(200, seen.header("cookie").split("sid=").nth(1).unwrap_or_default().split(';').next().unwrap()),
    }
    });
    let workspace = Workspace::new();
    let ended = workspace.run(&site, "steps: [{click: {text: Go}, expect: {url: '?t='}}, {extract: {as: all}}]");
    let result = ended.passed();
    assert_says(&result["output"]["all"], "<secret:cookie> ORD-2027-000551234");
    assert_says(&result["steps"][1]["console_errors"], "csrftoken=<secret:cookie> <secret:authorization>");
    assert_nowhere(&["s3rver", "b3arer", "scr1pt"], &[("the records", workspace.everything_stored() + &ended.stdout)]);
    assert!(assert_none_is_red(&result, None) >= 2);
}
