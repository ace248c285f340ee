//! Controls as real pages build them, judged by what the page then posts.

use crate::{actions::notes, harness::*};

#[test]
fn a_controlled_input_sees_each_value_as_react_does() {
    // React shadows `value` on the element, and ignores an event that comes with the value which it last saw set.
    let page = "<input aria-label=Name><input aria-label=Day type=date><input aria-label=Time type=time><input aria-label=Level type=range><script>
        for (const field of document.querySelectorAll('input')) {
          const { get, set } = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value'); let tracked = field.value, state = '';
          Object.defineProperty(field, 'value', { get: () => get.call(field), set: (value) => set.call(field, tracked = value) });
          field.oninput = () => { if (field.value != tracked) state = field.value.toUpperCase(); field.value = state };
          field.onblur = () => note(state) }</script>";
    let steps = "{type: {into: {label: Name}, text: ada}}, {type: {into: {label: Day}, text: 2027-01-31}},
        {type: {into: {label: Time}, text: '09:30'}}, {type: {into: {label: Level}, text: 70}}";
    assert_eq!(notes(page, steps), ["ADA", "2027-01-31", "09:30", "70"]);
}

#[test]
fn a_suggestion_that_comes_late_and_closes_on_blur_is_picked() {
    let page = "<input aria-label=City oninput=\"clearTimeout(this.timer); this.timer = setTimeout(() => menu.hidden = false, 300)\" onblur=\"menu.hidden = true\">
        <ul id=menu hidden onmousedown=event.preventDefault() onclick=\"note(event.target.textContent); hidden = true\"><li>Paris<li>Parma</ul>";
    let steps = "{type: {into: {label: City}, text: Par}}, {click: {text: Parma}}, {select: {from: {label: City}, option: Paris}}";
    assert_eq!(notes(page, steps), ["Parma", "Paris"]);
}

#[test]
fn a_searchable_dropdown_is_searched_and_its_echo_is_not_taken() {
    let page = "<ul role=listbox onclick=\"note('other')\"><li role=option>Japan</ul>
        <div role=combobox aria-label=Country onclick=\"menu.hidden = false; query.focus()\">Choose</div>
        <div id=menu hidden><input id=query><ul id=list role=listbox onclick=\"note(event.target.textContent); menu.hidden = true\"><li role=option>Chad</ul></div><script>
        query.oninput = () => { list.innerHTML = `<li role=option>Create ${query.value}`;
          setTimeout(() => fetch('/countries').then(() => list.innerHTML += '<li role=option>Japan (old)<li role=option>Japan'), 200) }</script>
        <input aria-label=Fruit list=fruit onchange=note(value)><datalist id=fruit><option value=fig label=Figs></datalist>
        <select aria-label=Size style='width:1px;height:1px;position:absolute;clip:rect(0 0 0 0)'><option>L</select><span onclick=\"sizes.hidden = false\">Pick</span>
        <p id=sizes hidden onclick=\"note('drawn')\">Large</p>";
    let steps = "{select: {from: {label: Country}, option: Japan}}, {select: {from: {label: Fruit}, option: Figs}}, {select: {from: {label: Size}, option: Large}}";
    assert_eq!(notes(page, steps), ["Japan", "fig", "drawn"]);
}

#[test]
fn a_dropdown_is_opened_through_what_is_drawn_in_place_of_its_field() {
    let fields = [
        ("Covered", "<input aria-label=Covered readonly>"),
        ("Away", "<input aria-label=Away style='position:absolute;left:-9999px'>"),
        ("Faded", "<select aria-label=Faded style='opacity:0;pointer-events:none'><option>Tea</select>"),
    ];
    let page = fields.map(|(name, field)| format!(
        "<div style=position:relative onclick=\"nextSibling.hidden = false\">{field}<b style=position:absolute;inset:0>Choose</b>.</div><p hidden onclick=\"note('{name}'); hidden = true\">Tea</p>"
    ));
    let steps = fields.map(|(name, _)| format!("{{select: {{from: {{label: {name}}}, option: Tea}}}}"));
    assert_eq!(notes(&page.concat(), &steps.join(", ")), fields.map(|(name, _)| name));
}

#[test]
fn a_dropdown_that_draws_only_the_rows_in_view_is_scrolled_through() {
    let page = "<button aria-label=Item onclick=\"list.hidden = false; list.scrollTop = 2000; draw()\">Choose</button>
        <div id=list role=listbox hidden style='height:200px;overflow:auto' onscroll=draw() onclick=\"note(event.target.textContent); hidden = true\"><div id=rows style='height:4000px;position:relative'></div></div><script>
        const draw = () => rows.innerHTML = Array.from({length: 11}, (_, index) => Math.floor(list.scrollTop / 20) + index).filter((row) => row < 200)
          .map((row) => `<div role=option style='position:absolute;top:${row * 20}px'>Item ${row}</div>`).join('')</script>";
    let steps = "{select: {from: {label: Item}, option: Item 10}}, {select: {from: {label: Item}, option: Item 199}}";
    assert_eq!(notes(page, steps), ["Item 10", "Item 199"]);
}

#[test]
fn an_editor_that_shows_only_a_part_of_its_document_loses_all_of_it() {
    let page = "<div id=shown contenteditable>first line</div>
        <div id=code style=height:40px><div style=height:0;overflow:hidden><textarea id=keys></textarea></div>first line</div><script>
        for (const field of [shown, keys]) {
          let held = 'first line, last line', isSelected = false;
          field.onkeydown = ({ key, ctrlKey }) => {
            if (ctrlKey) isSelected ||= key == 'a'; else if (key == 'Backspace') held = isSelected ? '' : ', last line'; else held += key };
          field.onblur = () => note(held) }</script>";
    let steps = "{type: {into: {css: '#shown'}, text: new}}, {type: {into: {css: '#code'}, text: new}}";
    assert_eq!(notes(page, steps), ["new", "new"]);
}

#[test]
fn toggles_work_however_they_are_hidden() {
    let page = "<div onchange=note(event.target.id)>
        <label><input type=radio id=clipped style='position:absolute;clip:rect(0 0 0 0);width:1px;height:1px'>Clipped</label>
        <label><input type=checkbox id=far style='position:absolute;left:-9999px'>Far</label>
        <label style=position:relative><input type=checkbox id=under style='position:absolute;opacity:0;z-index:-1'><b>Under</b></label>
        <label><input type=checkbox id=linked hidden>I accept <a href=/terms>all of the very long terms</a> ok</label></div>";
    let steps = "{click: {role: radio, name: Clipped}}, {click: {label: Far}}, {click: {label: Under}}, {click: {role: checkbox, name: I accept}}";
    assert_eq!(notes(page, steps), ["clipped", "far", "under", "linked"]);
}

#[test]
fn targets_are_reached_in_inner_scroll_areas_under_sticky_bars_and_while_they_pulse() {
    let page = "<style>@keyframes pulse { to { transform: scale(1.2) } } html { scroll-behavior: smooth }</style>
        <header style='position:fixed;inset:0 0 auto;height:60vh;background:#fff;z-index:1'></header><div style=height:2000px></div>
        <div style='height:150px;width:400px;overflow:auto'><div style='width:2000px;padding:900px 0;display:flex'>
          <b style='position:sticky;left:0;width:300px;background:#fff'>Name</b><button style=margin-left:900px onclick=\"note('far')\">Far</button>
          <button style=margin-left:-500px;height:30px onclick=\"note('near')\">Near</button></div></div>
        <button style='animation:pulse .3s infinite alternate' onclick=\"note('pulse')\">Pulse</button><div style=height:2000px></div>";
    assert_eq!(
        notes(page, "{click: {text: Far}}, {click: {text: Near}}, {click: {text: Pulse}}"),
        ["far", "near", "pulse"]
    );
}

#[test]
fn controls_are_reached_in_turned_scaled_zoomed_and_scrolled_frames() {
    let site = Site::new(|seen| {
        let frame = |host: &str, path: &str, style: &str| {
            let host = seen.header("host").replacen(&seen.header("host")[..1], host, 1);
            format!(
                "<iframe src=//{host}{path} style='width:400px;height:200px;border:7px solid;padding:5px;{style}'></iframe>"
            )
        };
        match seen.path.as_str() {
            "/" => html(format!(
                "<div style='rotate:20deg;margin:90px;width:450px'>{}</div><div style=height:1200px></div>{}{}",
                frame("b", "/outer", "transform:rotate(70deg) scale(.9,.7);transform-origin:40% 60%"),
                frame("a", "/zoomed", "zoom:1.5"),
                frame("c", "/mirrored", "scale:-1 1;transform:skewX(15deg)"),
            )),
            "/outer" => {
                html(format!("<div style=height:500px></div>{}", frame("c", "/turned", "rotate:180deg;scale:.8")))
            }
            path => html(format!(
                "<div style=height:700px></div><button style=margin-left:290px onclick=\"fetch('/clicked?{0}')\">{0}</button>",
                &path[1..]
            )),
        }
    });
    run(&site, "steps: [{click: {text: turned}}, {click: {text: zoomed}}, {click: {text: mirrored}}]").passed();
    let clicked: Vec<String> = site.all("GET /clicked").into_iter().map(|seen| seen.query).collect();
    assert_eq!(clicked, ["turned", "zoomed", "mirrored"]);
}

#[test]
fn a_prompt_takes_the_steps_answer() {
    let page = "<button onclick=\"note(String(prompt('Name?', 'offered')))\">Ask</button>";
    let steps = "{click: {text: Ask}}, {click: {text: Ask}, dialog: accept}, {click: {text: Ask}, answer: Zoë}, {click: {text: Ask}, answer: ''}, {click: {text: Ask}}";
    assert_eq!(notes(page, steps), ["null", "offered", "Zoë", "", "null"]);
}

#[test]
fn tabs_past_the_cap_are_closed_before_they_load() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/" => html("<button onclick=\"for (let tab = 0; tab < 12; tab++) window.open('/tab')\">Open</button>"),
        _ => html("In a tab"),
    });
    let result = run(&site, "steps: [{click: {text: Open}}, {check: {text: In a tab}}]").passed();
    assert_says(&result["steps"].to_string().into(), "new tab: closed, since 10 are open");
    assert!(site.count("GET /tab") <= 9);
}

#[test]
fn a_run_pastes_what_it_copied_and_never_what_another_did() {
    let site = Site::page(
        "<input aria-label=From><input aria-label=To onpaste=\"fetch('/pasted?' + event.clipboardData.getData('text'))\">
        <button onclick=\"fetch('/holds?' + previousElementSibling.value)\">Report</button>",
    );
    let workspace = Workspace::new();
    let paste = "{click: {label: To}}, {press: Control+v}, {press: Shift+Insert}, {click: {text: Report}}";
    let copy = "{type: {into: {label: From}, text: private}}, {press: Control+a}, {press: Control+c}";
    let files = [format!("steps: [{copy}, {paste}]"), format!("steps: [{paste}]")]
        .map(|steps| workspace.file(run_file(&site, &steps)));
    let ended = Process::start(&mut workspace.operator(&["run", "--concurrency", "1", &files[0], &files[1]])).wait();
    assert_eq!(ended.code, Some(0), "{}", ended.stderr);
    let queries = |line| site.all(line).into_iter().map(|seen| seen.query).collect::<Vec<_>>();
    assert_eq!(queries("GET /holds"), ["privateprivate", ""]);
    assert_eq!(queries("GET /pasted"), ["private", "private"]);
}

#[test]
fn a_page_that_replaces_built_ins_keeps_its_timers_and_is_waited_for() {
    let site = Site::page(
        "<form><input name=matches><input name=getAnimations><input name=querySelectorAll><input name=getRootNode><input name=getAttribute>
        <button type=button onclick=\"setTimeout(() => send.call(window, '/pay', {method: 'POST'}), 600)\">Pay now</button></form><script>const send = fetch;
        Map = Promise = Object.assign = Function.prototype.apply = Array.prototype[Symbol.iterator] = fetch = requestAnimationFrame = MutationObserver =
          document.elementFromPoint = getComputedStyle = () => { throw 1 }</script>",
    );
    let result = run(&site, "steps: [{click: {text: Pay now}}]").passed();
    assert_eq!((site.count("POST /pay"), effects(&result)), (1, vec!["pay confirmed".to_owned()]));
}
