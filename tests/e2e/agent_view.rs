//! What the agent is shown of awkward pages. What it is shown can be used, by it and by written steps.

use serde_json::json;

use crate::harness::*;

fn clicked(site: &Site) -> Vec<String> {
    site.all("GET /clicked").into_iter().map(|seen| seen.query).collect()
}

#[track_caller]
fn assert_shows(asked: &Asked, lines: &[&str]) {
    for words in lines {
        assert!(asked.text.contains(words), "{words} is not in {}", asked.text);
    }
}

/// `listen(root)` makes each `div[data-id]` report its clicks, with no sign of it in the markup or the cursor.
const LISTEN: &str = "<script>const listen = (root) => root.querySelectorAll('div[data-id]').forEach((div) =>
    div.addEventListener('click', () => fetch('/clicked?' + div.dataset.id)))</script>";

#[test]
fn what_only_listens_is_listed_and_usable_in_every_frame_and_shadow_root() {
    let framed = |id: &str| format!("{LISTEN}<div data-id={id}>Use {id}</div><script>listen(document)</script>");
    let other_port = Site::page(framed("port"));
    let port = other_port.port;
    let site = Site::new(move |seen| {
        match seen.path.as_str() {
        "/" => html(format!(
            "{}<section id=a></section><section id=b><b>Use slot</b></section><iframe src=//a.test:{port}/></iframe><iframe src=//{}/frame></iframe><script>
            const fill = (host, mode, innerHTML) => ((root) => (listen(root), root))(Object.assign(host.attachShadow({{mode}}), {{innerHTML}}));
            fill(a, 'open', '<div data-id=open>Use open</div>');
            const root = fill(b, 'closed', '<div data-id=slot><slot></slot></div><section></section>');
            fill(root.querySelector('section'), 'closed', '<div data-id=nested>Use nested</div>')</script>",
            framed("plain"),
            seen.header("host").replace("a.", "b.")
        )),
        _ => html(framed("site")),
    }
    });
    const IDS: [&str; 6] = ["plain", "open", "slot", "nested", "site", "port"];
    let model = Model::acting(
        |asked| json!({"actions": IDS.map(|id| asked.click(&format!("clickable \"Use {id}\""))), "done": true}),
    );
    model.run(&site, "sites: [a.test, b.test]\nsteps: [{check: {text: Use site}}, {check: {text: Use port}}, {do: Use them all}]").passed();
    run(&site, &format!("steps: {}", json!(IDS.map(|id| json!({"click": {"text": format!("Use {id}")}}))))).passed();
    assert_eq!(
        (clicked(&site), clicked(&other_port)),
        (IDS[..5].repeat(2).iter().map(|id| id.to_string()).collect(), vec!["port".into(); 2])
    );
}

#[test]
fn states_icons_tables_and_lists_are_put_into_words() {
    let site = Site::page(
        "<button><i class='fa fa-trash'></i></button><div role=slider aria-label=Volume aria-valuenow=3 aria-valuemax=9>.</div>
        <select multiple aria-label=Tags><option selected>Red<option>Blue</select><details><summary>More</summary>Folded</details>
        <table><tr><th>Name<th>Age<tr><td>Ada<td>36</table><a href=# class=active>Today</a>
        <svg width=99 height=99 style=position:fixed;top:400px;left:0><circle onclick=0 cx=20 cy=20 r=10 fill=red></svg>",
    );
    let model = Model::acting(|_| json!({"done": true}));
    model.run(&site, "steps: [{do: Look}]").passed();
    let asked = &model.calls("actor")[0];
    let lines = [
        r#"button "" icon="fa-trash""#,
        r#"slider "Volume" value="3" max="9""#,
        r#"listbox "Tags" multiple"#,
        r#"option "Red" selected"#,
        r#"button "More" collapsed"#,
        r#"columns "Name | Age""#,
        r#"text "Ada | 36""#,
        r#"link "Today" active"#,
        r#"shape "" circle color=#ff0000 box=10,410,20,20"#,
    ];
    assert_shows(asked, &lines);
    assert!(!asked.text.contains("Folded"));
}

#[test]
fn a_virtual_list_shows_as_an_area_and_is_scrolled_to_a_row_that_is_not_drawn() {
    let site = Site::page(
        "<div id=list style=height:200px;overflow:auto><div id=rows style=height:2000px;position:relative></div></div><script>
        (list.onscroll = () => rows.innerHTML = Array.from({length: 11}, (_, row) => row + Math.floor(list.scrollTop / 20)).map((row) =>
          `<button style=position:absolute;top:${row * 20}px onclick=\"fetch('/clicked?${row}')\">Row ${99 - row}</button>`).join(''))()</script>",
    );
    let model = Model::acting(|asked| match asked.earlier {
        0 => {
            json!({"actions": [{"action": "scroll", "ref": asked.reference("area down=0/1800 height=200"), "by": 1000}]})
        }
        _ => json!({"actions": [asked.click("Row 45")], "done": true}),
    });
    model.run(&site, "steps: [{do: Open row 45}]").passed();
    assert_shows(&model.calls("actor")[1], &["down=1000/1800"]);
    run(&site, "steps: [{scroll: {through: {css: '#list'}, to: {text: Row 7}}}, {click: {text: Row 7}}]").passed();
    assert_eq!(clicked(&site), ["54", "92"]);
}

#[test]
fn a_page_that_hides_every_property_of_its_form_and_document_fools_nothing() {
    let site = Site::page(
        "<form id=order method=post action=/saved onclick=0><p>Ordinary text<label>Note <input name=note></label>
        <label>Size <select name=size><option>S<option>L</select></label><button>Save</button></form><script>
        const names = (object) => { const all = []; for (const name in object) all.push(name); return all };
        const [form, body, ofForm, ofDocument] = [order, document.body, names(order), names(document)];
        body.insertAdjacentHTML('beforeend', ofDocument.map((name) => `<img hidden name=${name}>`).join(''));
        form.insertAdjacentHTML('beforeend', ofForm.map((name) => `<input type=hidden name=${name}>`).join(''));
        Element.prototype.matches = Array.prototype.push = String.prototype.includes = window.getComputedStyle = () => { throw 1 }</script>",
    );
    let model = Model::acting(|asked| match asked.earlier {
        0 => json!({"look": {"boxes": true}}),
        1 => {
            json!({"actions": [{"action": "type", "ref": asked.reference("Note"), "text": "a"}, {"action": "hover", "ref": asked.reference("] form")}, asked.click("Save")]})
        }
        _ => json!({"done": true}),
    });
    model.run(&site, "steps: [{do: Save a note}]").passed();
    assert_shows(&model.calls("actor")[0], &["Ordinary text"]);
    let steps = "
        secrets: {note: {value: swordfish-swordfish}}
        steps:
          - type: {into: {label: Note, within: {role: form}}, secret: note}
          - select: {from: {label: Size}, option: L}
          - click: {css: form, at: {x: 600, y: 2}}
          - extract: {from: {css: form}, as: all}
          - check: {text: Ordinary text}
          - click: {role: button, name: Save}";
    run(&site, steps).passed();
    let notes: Vec<_> = site.all("POST /saved").iter().map(|seen| seen.field("note") + &seen.field("size")).collect();
    assert_eq!(notes, ["aS", "swordfish-swordfishL"]);
}
