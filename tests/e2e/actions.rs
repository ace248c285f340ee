//! Each action, judged by what the page then posts.

use crate::harness::*;

/// Runs `steps` on `page`, whose scripts call `note(text)`, and returns the notes.
pub fn notes(page: &str, steps: &str) -> Vec<String> {
    let site = Site::page(format!(
        "<script>const notes = []; const note = (text) => notes.push(text)</script>{page}
        <form method=post action=/notes onsubmit=\"all.value = notes.join('|')\"><input name=all hidden><button>Report</button></form>"
    ));
    run(
        &site,
        &format!("budget: {{step_time: 10s}}\nsteps: [{}, {{click: {{text: Report}}}}]", steps.replace('\n', " ")),
    )
    .passed();
    site.all("POST /notes")[0].field("all").split('|').map(String::from).collect()
}

#[test]
fn input_is_real_input() {
    let page = "<button>Go</button><input aria-label=Name><select aria-label=Size><option>S<option disabled>M<option>L<option>XL</select><p>Menu</p><script>
        for (const type of ['click', 'change', 'keydown']) addEventListener(type, (e) => e.target.localName == 'select' && type == 'keydown' || note(`${type} ${e.key ?? e.target.value} ${e.isTrusted}`));
        document.querySelector('p').onmouseenter = (e) => note(`hover ${e.isTrusted}`)</script>";
    let steps = "{click: {text: Go}}, {type: {into: {label: Name}, text: 'a!'}}, {press: Tab}, {select: {from: {label: Size}, option: L}}, {hover: {text: Menu}}";
    let expected = [
        "click  true",
        "keydown a true",
        "keydown ! true",
        "keydown Tab true",
        "change a! true",
        "change L true",
        "hover true",
        "click  true",
    ];
    assert_eq!(notes(page, steps), expected);
}

#[test]
fn typing_replaces_the_content_and_reads_back_exactly() {
    let page = "<input aria-label=A value=old onchange=note(value)><textarea aria-label=B onchange=note(escape(value))>old</textarea>
        <div contenteditable aria-label=C onblur=note(innerText)>old</div><input type=date aria-label=D onchange=note(value)>
        <input aria-label=E value=old onchange=\"note(`[${value}]`)\"><input aria-label=F onchange=note(value) onkeydown=\"if (/^\\d$/.test(event.key)) { value += event.key + '-'; return false }\" onblur=note(value)>";
    let steps = r#"{type: {into: {label: A}, text: "日本語 12 Привет 😀3 -/+*.,"}}, {type: {into: {label: B}, text: "one\ntwo"}}, {type: {into: {label: C}, text: rich}},
        {type: {into: {label: D}, text: 2027-01-31}}, {type: {into: {label: E}, text: ""}}, {type: {into: {label: F}, text: 007}}"#;
    assert_eq!(notes(page, steps), ["日本語 12 Привет 😀3 -/+*.,", "one%0Atwo", "rich", "2027-01-31", "[]", "0-0-7-"]);
}

#[test]
fn a_chord_holds_its_modifiers() {
    let page = "<input aria-label=A onchange=note(value)>";
    assert_eq!(
        notes(
            page,
            "{type: {into: {label: A}, text: old}}, {press: ctrl+a}, {press: Shift+n}, {press: Space}, {press: x}"
        ),
        ["N x"]
    );
}

#[test]
fn keys_are_those_of_the_main_keyboard_and_not_the_keypad() {
    let keys = ["ArrowUp", "ArrowDown", "ArrowLeft", "PageUp", "PageDown", "Home", "End", "Insert", "Delete", "Enter"];
    let steps = keys.map(|key| format!("{{press: {key}}}")).join(", ");
    assert_eq!(notes("<body onkeydown=note(event.code)>", &steps), keys);
}

#[test]
fn drag_works_with_data_transfer_and_with_pointer_events() {
    let page = "<p draggable=true ondragstart=\"event.dataTransfer.setData('text', 'lamp')\">Lamp</p>
        <div id=basket style=height:80px ondragover=event.preventDefault() ondrop=\"event.preventDefault(); note(event.dataTransfer.getData('text'))\">Basket</div>
        <p><span onpointerdown=setPointerCapture(event.pointerId) onpointerup=\"note(event.clientX > 600)\">Knob</span><span style=margin-left:700px>End</span>";
    assert_eq!(
        notes(
            page,
            "{drag: {from: {text: Lamp}, to: {css: '#basket'}}}, {drag: {from: {text: Knob}, to: {text: End}}}"
        ),
        ["lamp", "true"]
    );
}

#[test]
fn scroll_brings_a_target_into_view_or_turns_the_wheel() {
    let page = "<div style=height:3000px></div><h2>Delivery</h2><div style=height:3000px></div><script>
        new IntersectionObserver(([entry]) => entry.isIntersecting && note('seen')).observe(document.querySelector('h2'));
        onwheel = (event) => note(event.deltaY)</script>";
    assert_eq!(notes(page, "{scroll: {to: {role: heading, name: Delivery}}}, {scroll: {by: 1000}}"), ["seen", "1000"]);
}

#[test]
fn a_custom_dropdown_and_a_styled_checkbox_work() {
    let page = "<div role=combobox aria-label=Country onclick=\"setTimeout(() => list.hidden = false, 100)\">Choose</div>
        <ul id=list role=listbox hidden onclick=note(event.target.textContent)><li role=option>Japan<li role=option>Jamaica</ul>
        <input type=checkbox id=terms style=display:none onchange=note(checked)><label for=terms>I agree</label>";
    assert_eq!(
        notes(page, "{select: {from: {label: Country}, option: Japan}}, {click: {role: checkbox, name: I agree}}"),
        ["Japan", "true"]
    );
}

#[test]
fn input_waits_until_its_target_is_there_enabled_still_and_uncovered() {
    let page = "<style>@keyframes slide { from { margin-left: 400px } }</style><div id=stage></div><script>
        const scenes = {
          late: (button, done) => { button.hidden = true; setTimeout(() => done(button.hidden = false), 300) },
          disabled: (button, done) => { button.setAttribute('aria-disabled', true); setTimeout(() => done(button.removeAttribute('aria-disabled')), 300) },
          animated: (button, done) => { button.style.animation = 'slide .4s'; button.onanimationend = done },
          moved: (button, done) => { let left = 40; const step = () => left-- ? requestAnimationFrame(step, button.style.marginLeft = left + 'px') : done(); step() },
          covered: (button, done) => {
            const cover = stage.appendChild(document.createElement('div'));
            cover.style = 'position:fixed;inset:0'; cover.onclick = () => note('cover'); setTimeout(() => done(cover.remove()), 300) },
        };
        const play = ([name, ...rest]) => {
          let ready = false; const button = Object.assign(document.createElement('button'), {textContent: name});
          button.onclick = () => { note(ready); rest.length && play(rest) };
          stage.replaceChildren(button); scenes[name](button, () => ready = true) };
        play(Object.keys(scenes))</script>";
    let steps = ["late", "disabled", "animated", "moved", "covered"]
        .map(|name| format!("{{click: {{role: button, name: {name}}}}}"));
    assert_eq!(notes(page, &steps.join(", ")), ["true"; 5]);
}

#[test]
fn a_press_that_would_land_on_something_else_is_kept_from_the_page() {
    let page = "<button onmouseover=\"onmouseover = null; trap.hidden = false; setTimeout(() => trap.hidden = true, 300)\" onclick=\"note('button')\">Go</button>
        <div id=trap hidden style=position:fixed;inset:0 onclick=\"note('trap')\"></div>";
    assert_eq!(notes(page, "{click: {text: Go}}"), ["button"]);
}

#[test]
fn dialogs_are_answered_and_recorded() {
    let site = Site::page(
        "<button onclick=\"alert('Hello')\">Greet</button><form method=post action=/gone onsubmit=\"return confirm('Sure?')\"><button>Delete</button></form>
        <script>onbeforeunload = () => 'Stay'</script>",
    );
    let result =
        run(&site, "steps: [{click: {text: Greet}}, {click: {text: Delete}}, {click: {text: Delete}, dialog: accept}]")
            .passed();
    assert_says(&result["steps"][1]["dialogs"], "Hello");
    assert_says(&result["steps"][2]["dialogs"], "dismissed");
    assert_eq!(
        (site.count("POST /gone"), effects(&result)),
        (1, vec!["delete not_sent".to_owned(), "delete confirmed".to_owned()])
    );
}

#[test]
fn a_new_tab_is_followed_and_left_when_it_closes() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/" => html("<a href=/tab target=_blank rel=opener>Open</a> First tab"),
        _ => html("<button onclick=window.close()>Done</button> Second tab").after(200),
    });
    run(&site, "steps: [{click: {text: Open}}, {check: {url: /tab, absent: First}}, {click: {text: Done}}, {check: {text: First tab}}]").passed();
}

#[test]
fn check_reads_only_visible_text_and_extract_outlives_a_failure() {
    let site = Site::page(
        "<p class=receipt>Order <b>No.</b>\n 5512</p><p hidden>Hidden</p><p style=opacity:0>Faded</p><p style=text-transform:uppercase>Loud</p>No order placed",
    );
    let steps = r#"
        budget: {step_time: 2s}
        steps:
          - check: {text: Order No. 5512, absent: Hidden}
          - check: {text: LOUD, absent: Faded}
          - extract: {from: {css: .receipt}, pattern: "No\\. (\\d+)", as: order_number}
          - check: {text: Order placed}"#;
    let result = run(&site, steps).stopped("failed", "CHECK_FAILED");
    assert_eq!(
        (&result["failed_step"], &result["output"]["order_number"], &result["safe_to_retry"]),
        (&5.into(), &"5512".into(), &true.into())
    );
}

#[test]
fn every_key_is_pressed_wherever_a_script_listens_and_the_text_arrives_where_none_does() {
    let site = Site::new(|seen| {
        match seen.method.as_str() {
        "GET" => html(format!(
            "<form method=post><input name=a aria-label=Field value=old maxlength=12><input type=hidden name=heard value=0></form>
            <script>const form = document.forms[0], hear = () => void form.heard.value++; {}</script>",
            seen.field("script")
        )),
        _ => html("Done"),
    }
    });
    let listeners = [
        "onkeyup=hear",
        "document.addEventListener(`keypress`,hear,true)",
        "form.oninput=hear",
        "form.a.onfocus=()=>form.a.onbeforeinput=hear",
        "x=document.createElement(`x-y`);x.append(form.a);form.append(x);x.attachShadow({mode:`closed`}).appendChild(document.createElement(`slot`)).onkeyup=hear",
        "",
    ];
    let fill = |script| {
        format!(
            "- goto: '/?script={script}'\n- type: {{into: {{label: Field}}, text: twelve chars and more}}\n- press: Enter\n"
        )
    };
    run(&site, &format!("steps:\n{}", listeners.map(fill).concat())).passed();
    let posted: Vec<_> = site
        .all("POST /")
        .iter()
        .map(|seen| (seen.field("a"), seen.field("heard").parse::<u32>().unwrap() >= 12))
        .collect();
    assert_eq!(posted, [true, true, true, true, true, false].map(|was_heard| ("twelve chars".to_owned(), was_heard)));
}
