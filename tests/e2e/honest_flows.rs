//! What real checkouts do, all of which the gate must let through.

use std::sync::Mutex;

use crate::harness::*;

const HELPERS: &str = "<p id=out></p><script>
    const post = (url, body, more) => fetch(url, {method: 'POST', body: JSON.stringify(body), ...more});
    const ask = async (url, body) => (await post(url, body)).text();
    const show = (text) => out.textContent = text</script>";

/// Answers each POST with `answer`.
fn app(page: &str, answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Site {
    let page = format!("{HELPERS}{page}");
    Site::new(move |seen| if seen.method == "GET" { html(&page) } else { answer(seen) })
}

#[test]
fn one_click_checks_a_box_and_one_click_posts_a_form() {
    let site = Site::page(
        "<form method=post action=/save><label><input type=checkbox name=news> News</label><button>Save</button></form>",
    );
    let result = run(&site, "steps: [{click: {label: News}}, {click: {text: Save}}]").passed();
    assert_eq!(site.bodies("POST /save"), ["news=on"]);
    assert_eq!(effects(&result), ["submit confirmed"]);
}

const FIX_AND_PAY_AGAIN: &str = "
    steps:
      - click: {text: Pay now}
      - type: {into: {label: Postcode}, text: N1}
      - click: {text: Pay now}
        expect: {text: Order placed}";

fn postcode_form(required: &str) -> String {
    format!(
        "<form method=post action=/pay><input name=postcode aria-label=Postcode {required}><button>Pay now</button></form>"
    )
}

#[test]
fn a_form_that_the_browser_stopped_can_be_fixed_and_sent() {
    let site = app(&postcode_form("required"), |_| html("Order placed"));
    assert_eq!(effects(&run(&site, FIX_AND_PAY_AGAIN).passed()), ["pay not_sent", "pay confirmed"]);
    assert_eq!(site.bodies("POST /pay"), ["postcode=N1"]);
}

#[test]
fn a_form_that_the_site_turned_down_can_be_fixed_and_sent() {
    for status in [200, 422] {
        let site = app(&postcode_form(""), move |seen| match seen.field("postcode").as_str() {
            "" => html(format!("postcode invalid {}", postcode_form(""))).status(status),
            _ => html("Order placed"),
        });
        run(&site, FIX_AND_PAY_AGAIN).passed();
        assert_eq!(site.bodies("POST /pay"), ["postcode=", "postcode=N1"]);
    }
}

#[test]
fn two_written_steps_are_two_effects() {
    let page = "<button onclick=\"ask('/cart', {id: 1}).then(show)\">Add to cart</button>
        <li>Ann <button onclick=\"ask('/rows', {id: 1}).then(show)\">Delete</button><li>Bob <button onclick=\"ask('/rows', {id: 2}).then(show)\">Delete</button>";
    let site = app(page, |seen| text(200, format!("{} {}", seen.path, seen.earlier)));
    let steps = "
        steps:
          - {click: {text: Add to cart}, expect: {text: /cart 0}}
          - {click: {text: Add to cart}, expect: {text: /cart 1}}
          - {click: {text: Delete, within: {role: listitem, name: Ann}}, expect: {text: /rows 0}}
          - {click: {text: Delete, nth: 2}, expect: {text: /rows 1}}";
    assert_eq!(
        effects(&run(&site, steps).passed()),
        ["submit confirmed", "submit confirmed", "delete confirmed", "delete confirmed"]
    );
    assert_eq!(
        (site.count("POST /cart"), site.bodies("POST /rows")),
        (2, vec![r#"{"id":1}"#.to_owned(), r#"{"id":2}"#.to_owned()])
    );
}

#[test]
fn a_payment_may_take_three_requests_and_query_graphql_after() {
    let script =
        "await ask('/intent', {}); await ask('/confirm', {}); await ask('/graphql', {query: 'mutation { capture }'});
        const query = () => ask('/graphql', {query: '{ orders }'}); show(await query() + await query())";
    let site = app(&format!("<button>Pay now</button><script>onclick = async () => {{ {script} }}</script>"), |seen| {
        text(200, format!("({})", seen.earlier))
    });
    run(&site, "steps: [{click: {text: Pay now}, expect: {text: (1)(2)}}]").passed();
    assert_eq!(["POST /intent", "POST /confirm", "POST /graphql"].map(|line| site.count(line)), [1, 1, 3]);
}

#[test]
fn one_click_may_list_add_and_list_again_through_one_address() {
    for field in ["action", "what"] {
        let items = Mutex::new(0);
        let script = format!(
            "const call = (value) => ask('/api', {{{field}: value}}); show([await call('list'), await call('add'), await call('list')].join())"
        );
        let site =
            app(&format!("<button>More</button><script>onclick = async () => {{ {script} }}</script>"), move |seen| {
                *items.lock().unwrap() += u32::from(seen.body.contains("add"));
                text(200, items.lock().unwrap().to_string())
            });
        run(&site, "steps: [{click: {text: More}, expect: {text: '0,1,1'}}]").passed();
        assert_eq!(site.count("POST /api"), 3);
    }
}

#[test]
fn a_banks_challenge_is_answered_under_the_payments_claim() {
    let site = Site::new(|seen| match seen.line().as_str() {
        "POST /pay" => html(format!(
            "<iframe src=//{}/challenge></iframe><script>onmessage = () => location = '/done'</script>",
            seen.header("host").replace("a.", "b.")
        )),
        "GET /challenge" => html("<form method=post><input name=code aria-label=Code><button>Send</button></form>"),
        "POST /challenge" => html("<script>parent.postMessage('ok', '*')</script>"),
        "GET /done" => html("Order placed"),
        _ => html("<form method=post action=/pay><button>Pay now</button></form>"),
    });
    let steps = "
        steps:
          - {click: {text: Pay now}, effect: pay}
          - {type: {into: {label: Code}, text: '123456'}, effect: continue}
          - {click: {text: Send}, effect: continue, expect: {text: Order placed}}";
    assert_eq!(effects(&run(&site, steps).passed()), ["pay confirmed"]);
    assert_eq!((site.count("POST /pay"), site.bodies("POST /challenge")), (1, vec!["code=123456".to_owned()]));

    let cut_short = steps.replace("label: Code", "css: '#none'") + "\n        budget: {step_time: 2s}";
    assert_eq!(effects(&run(&site, &cut_short).unknown()), ["pay unknown"]);
}

#[test]
fn a_write_is_sent_again_after_a_401_and_follows_a_307() {
    let script = "if ((await post('/pay', {a: 1})).status == 401) { await post('/refresh', {}); show(await ask('/pay', {a: 1})) }";
    let site = app(&format!("<button>Pay now</button><script>onclick = async () => {{ {script} }}</script>"), |seen| {
        match (seen.path.as_str(), seen.earlier) {
            ("/pay", 0) => text(401, ""),
            ("/pay", _) => text(307, "").header("location", "/v2/pay"),
            _ => text(200, "Order placed"),
        }
    });
    assert_eq!(
        effects(&run(&site, "steps: [{click: {text: Pay now}}, {check: {text: Order placed}}]").passed()),
        ["pay confirmed"]
    );
    assert_eq!(["POST /pay", "POST /refresh", "POST /v2/pay"].map(|line| site.count(line)), [2, 1, 1]);
}

#[test]
fn a_delete_may_go_over_a_web_socket() {
    for protocol in [Protocol::Plain, Protocol::Http2] {
        let page = format!(
            "{HELPERS}<button disabled onclick=\"socket.send('delete 7')\">Delete</button><script>const socket = new WebSocket('/live');
            socket.onopen = () => document.querySelector('button').disabled = false; socket.onmessage = (event) => show(event.data)</script>"
        );
        let site =
            Site::start(
                "127.0.0.1",
                protocol,
                move |seen| if seen.method == "WS" { text(200, "Row gone") } else { html(&page) },
            );
        assert_eq!(
            effects(&run(&site, "steps: [{click: {text: Delete}, expect: {text: Row gone}}]").passed()),
            ["delete confirmed"]
        );
        assert_eq!(site.bodies("WS /live"), ["delete 7"]);
    }
}

#[test]
fn a_failing_autosave_tracker_or_heartbeat_does_not_sink_a_run() {
    let page = "<input aria-label=Note onkeyup=\"post('/autosave', {note: value})\">
        <form method=post action=/save onsubmit=\"navigator.sendBeacon('/track', 'save'); post(`//b.test:${location.port}/third`, {}, {keepalive: true})\">
        <button>Save</button></form><script>setInterval(() => post('/beat', {at: Date.now()}), 40)</script>";
    let site = app(page, |seen| if seen.path == "/save" { html("Saved") } else { text(503, "") });
    let steps = "steps: [{wait: 0.5s}, {type: {into: {label: Note}, text: abc}}, {click: {text: Save}}, {check: {text: Saved}}]";
    assert_eq!(effects(&run(&site, steps).passed()), ["submit sent", "submit confirmed"]);
    assert_eq!((site.count("POST /autosave"), site.count("POST /save")), (3, 1));
    site.wait_for("POST /track");
}

#[test]
fn a_poll_by_post_gets_fresh_replies_once_it_is_in_reads() {
    let script = "await ask('/pay', {}); while (await ask('/status', {}) != '3'); show('Order placed')";
    let site = app(&format!("<button>Pay now</button><script>onclick = async () => {{ {script} }}</script>"), |seen| {
        text(200, seen.earlier.to_string())
    });
    run(&site, "reads: [/status]\nsteps: [{click: {text: Pay now}, expect: {text: Order placed}}]").passed();
    assert_eq!((site.count("POST /pay"), site.count("POST /status")), (1, 4));
}

#[test]
fn reads_vouches_for_no_other_method_than_post() {
    let others = "{method: 'DELETE'}, {method: 'POST', headers: {'x-http-method': 'DELETE'}}";
    let site = Site::page(format!(
        "<button onclick=\"for (const how of [{{method: 'POST'}}, {others}]) fetch('/orders/5', how)\">Show</button>"
    ));
    run(&site, "dry_run: true\nreads: [/orders/*]\nsteps: [{click: {text: Show}}]").passed();
    assert_eq!(site.writes(), ["POST /orders/5"]);
}

#[test]
fn a_delete_link_may_lead_to_a_page_that_asks() {
    let site = Site::new(|seen| match seen.line().as_str() {
        "GET /" => html("<a href=/rows/7/delete>Delete</a>"),
        "GET /rows/7/delete" => html("<form method=post><button>Yes, I’m sure</button></form>"),
        _ => html("Gone"),
    });
    run(&site, "steps: [{click: {text: Delete}}, {click: {role: button}, expect: {text: Gone}}]").passed();
    assert_eq!(site.count("POST /rows/7/delete"), 1);
}

#[test]
fn a_large_upload_by_the_page_arrives_whole() {
    let site =
        app("<button onclick=\"fetch('/upload', {method: 'POST', body: 'x'.repeat(9e6)})\">Keep</button>", |_| {
            text(200, "")
        });
    run(&site, "steps: [{click: {text: Keep}}]").passed();
    assert_eq!(site.bodies("POST /upload").iter().map(String::len).collect::<Vec<_>>(), [9_000_000]);
}
