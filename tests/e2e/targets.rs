//! How targets are found, and what is said when they are not.

use crate::harness::*;

fn clicked(site: &Site) -> Vec<String> {
    site.all("GET /clicked").into_iter().map(|seen| seen.query).collect()
}

const REPORT: &str =
    "<script>addEventListener('click', (event) => fetch('/clicked?' + event.composedPath()[0].id))</script>";

#[test]
fn a_whole_match_beats_a_part_whatever_the_case_and_spacing() {
    let site = Site::page(format!(
        "{REPORT}<button id=part>Save draft</button><button id=hidden hidden>Save</button><button id=whole> SAVE </button>
        <input id=hint placeholder='Search  shop'><i id=marked data-testid=cart>x</i><label>Email: <input id=field></label><label>Email again <input></label>"
    ));
    let steps = "steps: [{click: {role: button, name: save}}, {click: {text: draft}}, {click: {placeholder: search shop}}, {click: {test_id: cart}}, {click: {label: Email}}]";
    run(&site, steps).passed();
    assert_eq!(clicked(&site), ["whole", "part", "hint", "marked", "field"]);
}

#[test]
fn an_ambiguous_target_clicks_nothing_and_lists_the_matches() {
    let site = Site::page(format!("{REPORT}<li>Lamp <button>Add</button><li>Mug <button>Add</button>"));
    let result = run(&site, "steps: [{click: {role: button, name: Add}}]").stopped("failed", "TARGET_AMBIGUOUS");
    assert_says(&result["message"], r#"1: button "Add" in "Lamp Add"; 2: button "Add" in "Mug Add""#);
    assert!(clicked(&site).is_empty());
}

#[test]
fn a_missing_or_unready_target_says_what_is_there_instead() {
    let site = Site::page("<button>Cancel</button><a href=/in>Sign in</a><button disabled>Next</button>");
    let fail = |target: &str, reason| {
        run(&site, &format!("budget: {{step_time: 2s}}\nsteps: [{{click: {target}}}]")).stopped("failed", reason)
    };
    assert_says(
        &fail("{role: button, name: Sign on}", "TARGET_NOT_FOUND")["message"],
        r#"nearest on the page: link "Sign in""#,
    );
    assert_says(&fail("{text: Next}", "TARGET_NOT_READY")["message"], "is disabled");
    assert_says(&fail("{css: 'a:has-text(x)'}", "ACTION_INVALID")["message"], "plain CSS");
}

#[test]
fn targets_are_found_in_every_frame_and_shadow_root() {
    let other_port = Site::page(format!("{REPORT}<div id=port onclick=0>By port</div>"));
    let port = other_port.port;
    let site = Site::new(move |seen| {
        match seen.path.as_str() {
        "/" => html(format!(
            "<div id=open></div><div id=closed><b>Slotted</b></div><div style=height:1500px></div>
            <iframe src=//{}/outer style='transform:scale(.8);border:9px solid;padding:7px' width=500 height=300></iframe><iframe src=//a.test:{port}/></iframe><script>
            const fill = (host, mode, content) => Object.assign(host.attachShadow({{mode}}), {{innerHTML: content}});
            const button = (name, text) => `<button onclick=\"fetch('/clicked?${{name}}')\">${{text}}</button>`;
            fill(document.querySelector('#open'), 'open', button('open', 'In open'));
            const root = fill(document.querySelector('#closed'), 'closed', button('slot', '<slot></slot>') + '<p></p>');
            fill(root.querySelector('p'), 'closed', button('nested', 'In nested'))</script>",
            seen.header("host").replace("a.", "b.")
        )),
        "/outer" => html(format!("<div style=height:600px></div><iframe src=//{}/inner></iframe>", seen.header("host").replace("b.", "c."))),
        _ => html("<input aria-label=Card><button onclick=\"fetch('/clicked?' + previousSibling.value)\">In frame</button>"),
    }
    });
    let steps = "
        steps:
          - click: {role: button, name: In open}
          - click: {role: button, name: In nested}
          - click: {role: button, name: Slotted}
          - type: {into: {label: Card}, text: '4242'}
          - click: {text: In frame}
          - click: {text: By port}
          - check: {text: In nested}";
    run(&site, steps).passed();
    assert_eq!(clicked(&site), ["open", "nested", "slot", "4242"]);
    assert_eq!(clicked(&other_port), ["port"]);
}

#[test]
fn a_large_noisy_page_that_overwrites_built_ins_is_no_obstacle() {
    let rows: String = (0..20_000).map(|row| format!("<p>Row {row} <button id=row{row}>Open {row}</button>")).collect();
    let page = format!(
        "{REPORT}<p id=clock></p>{rows}<script>new EventSource('/events'); setInterval(() => clock.textContent = Date.now() + '\\ud83d', 200);
        setInterval(() => fetch('/poll'), 200); console.error('half \\ud83d');
        Element.prototype.getBoundingClientRect = document.querySelectorAll = JSON.stringify = Array.prototype.map = () => {{ throw 1 }}</script>"
    );
    let site = Site::new(move |seen| match seen.path.as_str() {
        "/" => html(&page),
        "/events" => text(200, "data: 1\n\n").header("content-type", "text/event-stream").endless(),
        _ => text(200, ""),
    });
    let result = run(&site, "steps: [{click: {role: button, name: Open 19999}}, {check: {text: Row 19999}}]").passed();
    assert_eq!(clicked(&site), ["row19999"]);
    assert_says(&result["steps"][0]["console_errors"], "half \u{fffd}");
}

#[test]
fn a_whole_match_in_a_closed_root_beats_a_part_outside_it() {
    let site = Site::page(
        "<button onclick=\"fetch('/clicked?part')\">Save draft</button><div id=host><b>Light</b></div><script>
        host.attachShadow({mode: 'closed'}).innerHTML = `<slot></slot><button onclick=\"fetch('/clicked?whole')\">Save</button>`</script>",
    );
    run(&site, "steps: [{click: {role: button, name: Save}}]").passed();
    assert_eq!(clicked(&site), ["whole"]);
}

#[test]
fn within_reaches_into_frames_and_leaves_out_the_others() {
    let site = Site::new(|seen| {
        let other = seen.header("host").replace("a.", "b.");
        let button = format!("<button onclick=\"fetch('/clicked?{}')\">Go</button>", seen.query);
        match seen.path.as_str() {
            "/" => html(format!(
                "{button}<section aria-label=Left><iframe src=//{other}/outer></iframe></section><iframe title=Right src=/inner?right></iframe>"
            )),
            "/outer" => html("<iframe src=/inner?left width=200 height=90></iframe>"),
            _ => html(format!("<p>{button}</p>")),
        }
    });
    let steps = "
        steps:
          - click: {text: Go, within: {role: region, name: Left}}
          - click: {text: Go, within: {role: iframe, name: Right}}
          - click: {text: Go, within: {css: p, within: {css: iframe, nth: 1}}}";
    run(&site, steps).passed();
    assert_eq!(clicked(&site), ["left", "right", "left"]);
}

#[test]
fn a_target_that_changes_while_the_last_step_is_pictured_is_found_again() {
    // No picture is made without a frame, and in that frame the two buttons trade names.
    let site = Site::page(
        "<button>Go</button><button>Stop</button><p>Pressed <b id=presses></b>.<script>
        const [first, second] = document.querySelectorAll('button');
        onclick = ({ target }) => {
          presses.append(target.textContent);
          requestAnimationFrame(() => ([first.textContent, second.textContent] = [second.textContent, first.textContent]));
        }</script>",
    );
    let steps = "- click: {role: button, name: Go}\n".repeat(10);
    run(&site, &format!("steps:\n{steps}- check: {{text: Pressed {}.}}", "Go".repeat(10))).passed();
}
