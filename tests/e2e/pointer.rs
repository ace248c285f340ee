//! Double and right clicks, held keys, places, offsets and highlighting, written and chosen by the agent.

use serde_json::json;

use crate::harness::*;

const DESK: &str = "<script>const note = (text) => fetch('/note?' + text)</script>
    <p ondblclick=\"note('double')\">Report.txt</p><p oncontextmenu=\"note('right')\">Photo.jpg</p>
    <p onclick=\"note('held-' + event.ctrlKey + event.shiftKey + event.altKey)\">Notes.md</p>
    <canvas id=map width=200 height=100 onclick=\"note(event.offsetX + 'x' + event.offsetY)\"></canvas>
    <div id=knob style='width:40px;height:20px' onpointerdown='setPointerCapture(event.pointerId); from = event'
      onpointerup=\"note('moved' + Math.round(event.x - from.x) + 'x' + Math.round(event.y - from.y))\">Knob</div>
    <div contenteditable aria-label=Letter>Dear <b>old</b>  friend, hello</div><button onclick=\"note(getSelection())\">Quote</button>
    <script>map.style = 'position:fixed;top:300px;left:300px'</script>";
const NOTES: [&str; 6] = ["double", "right", "held-truetruefalse", "30x70", "moved90x-10", "old%20friend"];

fn notes(site: &Site) -> Vec<String> {
    site.all("GET /note").into_iter().map(|seen| seen.query).collect()
}

#[test]
fn what_the_agent_does_with_the_mouse_can_be_exported_and_written() {
    let (site, workspace) = (Site::page(DESK), Workspace::new());
    let model = Model::acting(|asked| {
        json!({"done": true, "actions": [
            {"action": "double_click", "ref": asked.reference("clickable \"Report")},
            {"action": "right_click", "ref": asked.reference("clickable \"Photo")},
            {"action": "click", "ref": asked.reference("Notes"), "hold": "Control+Shift"},
            {"action": "click", "ref": asked.reference("drawing \"\" box=300,300,200,100"), "at": [30, 70]},
            {"action": "drag", "ref": asked.reference("Knob"), "by": [90, -10]},
            {"action": "highlight", "ref": asked.reference("Letter"), "text": "old friend"},
            asked.click("Quote"),
        ]})
    });
    let result = model.drive(workspace.command(&site, "steps: [{do: Tidy up}]")).passed();
    assert_eq!(notes(&site), NOTES);
    let exported = workspace.output(&["export", result["id"].as_str().unwrap()]).stdout;
    Process::start(&mut workspace.operator(&["run", "--json", &workspace.file(exported)])).wait().passed();
    assert_eq!(notes(&site)[NOTES.len()..], NOTES);
}

#[test]
fn a_place_or_a_key_that_makes_no_sense_is_refused() {
    let site = Site::page(DESK);
    for (step, words) in [
        ("{click: {text: Notes}, hold: Tab}", "cannot be held"),
        ("{press: a, hold: Shift}", "`hold` goes with"),
        ("{type: {into: {label: Letter, at: {x: 1, y: 1}}, text: a}}", "`at` goes only with"),
        ("{drag: {from: {text: Knob}}}", "`drag` needs `to`"),
        ("{scroll: {through: {text: Knob}, by: 9}}", "`through` needs `to`"),
    ] {
        run(&site, &format!("steps: [{step}]")).refused(&["line 2", words]);
    }
    let outside =
        run(&site, "steps: [{click: {css: canvas, at: {x: 250, y: 5}}}]").stopped("failed", "TARGET_NOT_READY");
    assert_says(&outside["message"], "200 by 100");
    assert!(notes(&site).is_empty());
}

#[test]
fn a_control_that_pays_is_known_however_the_mouse_reaches_it() {
    // Read as a whole, the card and the body only move on, so the kind must come from the button.
    let site = Site::page(
        "<div id=card aria-label=Offer style=width:200px>Review<br><button style='width:200px;height:90px' onclick=\"fetch('/pay', {method: 'POST'})\">Pay now</button></div>",
    );
    let steps = [
        "{click: {css: '#card'}}",
        "{click: {css: body, at: {x: 50, y: 50}}}",
        "{drag: {from: {text: Pay now}, by: {x: 20, y: 0}}}",
        "{double_click: {text: Pay now}, effect: pay}",
    ];
    for (step, count) in steps.iter().zip(1..) {
        let result = run(&site, &format!("steps: [{step}]")).passed();
        assert_eq!((effects(&result), site.count("POST /pay")), (vec!["pay confirmed".into()], count), "{step}");
    }
    let refused = run(&site, "steps: [{double_click: {text: Pay now}}]").stopped("failed", "ACTION_INVALID");
    assert_says(&refused["message"], "twice");
    assert_eq!(site.count("POST /pay"), steps.len());
}

#[test]
fn the_agent_cannot_repeat_a_commit_or_reach_an_unlisted_frame_by_another_kind_of_click() {
    let site = Site::new(|seen| {
        match seen.path.as_str() {
        "/" => html(format!(
            "<button onclick=\"fetch('/send', {{method: 'POST', body: Math.random()}}); out.textContent += 'Sent '\">Send</button><p id=out></p>
            <div onclick=0 style=width:304px>Advert<iframe src=//{}/advert></iframe><input></div>",
            seen.header("host").replace("a.", "b.")
        )),
        _ => html("<body style=height:100vh onclick=\"fetch('/reached')\">"),
    }
    });
    for drags in [false, true] {
        let model = Model::acting(move |asked| {
            let (send, around) = (asked.reference("button \"Send"), asked.reference("] clickable"));
            let action = match (asked.earlier, drags) {
                (0, _) => json!({"action": "double_click", "ref": send, "effect": "send"}),
                (1, _) => json!({"action": "click", "ref": send}),
                (2, false) => json!({"action": "click", "ref": send, "hold": "Shift", "at": [5, 5]}),
                (3, false) => json!({"action": "click", "ref": around, "at": [100, 100]}),
                (2, true) => json!({"action": "drag", "ref": send, "by": [2, 0]}),
                (3, true) => json!({"action": "select", "ref": around, "option": "Any"}),
                _ => return json!({"give_up": "Nothing is left."}),
            };
            json!({"actions": [action]})
        });
        let result = model.run(&site, "steps: [{do: Send it}]").stopped("failed", "GOAL_UNREACHABLE");
        assert_eq!((site.count("POST /send"), site.count("GET /reached")), (1 + usize::from(drags), 0));
        let steps = &result["steps"].as_array().unwrap()[1..];
        let reasons: Vec<_> = steps.iter().map(|step| step["reason"].as_str()).collect();
        assert_eq!(reasons, [Some("ACTION_INVALID"), None, Some("POLICY_DENIED"), Some("POLICY_DENIED")]);
    }
}

#[test]
fn nothing_is_paid_under_the_claim_of_a_lesser_press() {
    let site = Site::page(
        "<meta name=viewport content=width=device-width><script>const pay = () => fetch('/pay', {method: 'POST'})</script>
        <button onclick=pay() style=position:fixed;top:0;width:200px;height:80px id=bare>Pay now</button>
        <button onpointerup=this.remove() style=position:fixed;top:0;width:200px;height:80px>Got it</button><p style=height:90px></p>
        <button style=width:200px onclick=\"this.textContent == 'Next' ? this.textContent = 'Pay now' : pay()\">Next</button>
        <button aria-haspopup=menu onclick=menu.hidden=false>Actions</button><p id=menu hidden><b role=menuitem onclick=pay()>Pay the bill</b></p>
        <div onclick=pay() style=padding:30px;user-select:none><span>Pay all</span></div><button onclick=pay()>Pay rest</button>",
    );
    run(&site, "device: phone\nsteps: [{click: {text: Got it}}]").passed();
    for step in ["{double_click: {text: Next}}", "{select: {from: {text: Actions}, option: bill}}"] {
        let refused = run(&site, &format!("steps: [{step}]")).stopped("failed", "ACTION_INVALID");
        assert_says(&refused["message"], "holds no claim");
    }
    assert_eq!(site.count("POST /pay"), 0);
    let dragged = run(&site, "steps: [{drag: {from: {text: Pay all}, by: {x: 100, y: 0}}}]").passed();
    assert_eq!(effects(&dragged), ["pay confirmed"]);
    let chosen = run(&site, "budget: {step_time: 5s}\nsteps: [{select: {from: {text: Pay rest}, option: Visa}}]");
    assert_eq!(effects(&chosen.stopped("unknown", "EFFECT_UNKNOWN")), ["pay unknown"]);
}

#[test]
fn a_secret_cannot_be_probed_by_highlighting() {
    let site = Site::page("<input aria-label=Token>");
    let steps = "secrets: {token: {value: swordfish-swordfish}}
        steps: [{type: {into: {label: Token}, secret: token}}, {highlight: {from: {label: Token}, text: sw}}]";
    run(&site, &steps.replace("  ", "")).stopped("failed", "TARGET_NOT_FOUND");
}

#[test]
fn an_icon_alone_can_say_that_a_control_deletes() {
    let site = Site::page(
        "<body onclick=\"fetch('/' + event.target.closest('button').id, {method: 'POST'})\"><style>button { width: 40px; height: 40px }</style>
        <button id=a><i class='fa fa-trash'></i></button><button id=b><svg width=9 height=9><title>Trash</title></svg></button>
        <button id=c><svg width=9 height=9><use href=#delete /></svg></button><button id=d><i class='fa fa-trash'></i>Undo</button>",
    );
    let steps = ["a", "b", "c", "d"].map(|id| format!("{{click: {{css: '#{id}'}}}}")).join(", ");
    let result = run(&site, &format!("steps: [{steps}]")).passed();
    assert_eq!(effects(&result), ["delete confirmed", "delete confirmed", "delete confirmed", "submit confirmed"]);
}
