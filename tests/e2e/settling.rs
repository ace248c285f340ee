//! A step ends when what it caused has ended, whatever else the page is doing.

use crate::harness::*;

/// A clock, a stream, a poll that is never idle, and a poll whose address keeps changing.
const NOISE: &str = "<p id=clock></p><script>new EventSource('/events'); setInterval(() => clock.textContent = Date.now(), 10);
    let polls = 0; setInterval(() => fetch('/never?at=' + Date.now(), {signal: AbortSignal.timeout(150)}).catch(() => ++polls == 5 && document.body.append('Polling')), 100)</script>";

fn noisy(page: &'static str) -> Site {
    Site::new(move |seen| match seen.path.as_str() {
        "/" => html(format!("{page}{NOISE}")),
        "/events" => text(200, "data: 1\n\n").header("content-type", "text/event-stream").endless(),
        "/never" => never(),
        "/slow" => text(200, "slow").after(1600),
        _ => text(200, format!("page {}", seen.earlier + 1)).after(350),
    })
}

#[test]
fn what_a_step_caused_is_there_for_the_next_to_read() {
    let site = noisy(
        "<p id=out>old</p><script>const get = async (path) => (await fetch(path)).text();
        const frames = (left, node) => left ? requestAnimationFrame(() => frames(left - 1, node.appendChild(document.createElement('i')))) : node.append('drawn')</script>
        <button onclick=\"get('/slow').then((text) => out.textContent = text)\">Slow</button>
        <button onclick=\"history.pushState(0, '', '/list'); setTimeout(() => get('/first').then(() => get('/second')).then((text) => out.textContent = text), 200)\">Route</button>
        <button onclick=\"get('/next').then((text) => out.textContent = text)\">Next</button>
        <button onclick=\"out.textContent = ''; frames(4, out)\">Draw</button>",
    );
    let read = |name: &str| format!("{{click: {{text: {name}}}}}, {{extract: {{from: {{css: '#out'}}, as: {name}}}}}");
    let next = "{click: {text: Next}}, ".repeat(4);
    let steps = format!("steps: [{}, {}, {next}{}, {}]", read("Slow"), read("Route"), read("Next"), read("Draw"));
    let output = &run(&site, &steps).passed()["output"];
    assert_eq!(*output, serde_json::json!({"Slow": "slow", "Route": "page 1", "Next": "page 5", "Draw": "drawn"}));
}

#[test]
fn noise_holds_no_step_up() {
    let site = noisy("<script>onkeydown = (event) => document.body.append(event.key)</script>");
    let presses = "{press: x}, ".repeat(5);
    let result =
        run(&site, &format!("steps: [{{check: {{text: Polling}}}}, {presses}{{check: {{text: xxxxx}}}}]")).passed();
    let seconds = |time: &serde_json::Value| time.as_str().unwrap().trim_end_matches('s').parse::<f64>().unwrap();
    let steps = &result["steps"].as_array().unwrap()[2..6];
    let after_input = steps.iter().map(|step| seconds(&step["duration"]) - seconds(&step["ready_duration"]));
    // A step that took the poll for its own would wait out all of its 5 s for reads, on a machine of any speed.
    assert!(after_input.fold(f64::MAX, f64::min) < 4.5, "{result}");
}
