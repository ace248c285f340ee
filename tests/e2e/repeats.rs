//! Every way in which a write could go twice. Each test counts requests at the site.

use crate::harness::*;

const PAY_FORM: &str =
    "<form method=post action=/pay><input name=card value=4242 aria-label=Card><button>Pay now</button></form>";
const PAY: &str = "steps: [{click: {role: button, name: Pay now}}]";

/// A "Pay now" button that runs `script`.
fn button(script: &str) -> String {
    format!(
        "<button>Pay now</button><p id=out></p><script>
        const post = (url, body, more) => fetch(url, {{method: 'POST', body: JSON.stringify(body), ...more}});
        const show = (text) => out.textContent = text;
        document.querySelector('button').onclick = async () => {{ {script} }}</script>"
    )
}

fn shop(protocol: Protocol, page: String, pay: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Site {
    Site::start("127.0.0.1", protocol, move |seen| match seen.path.as_str() {
        "/" => html(&page),
        "/pay" => pay(seen),
        _ => text(200, "{}").after(50),
    })
}

#[test]
fn a_payment_whose_reply_is_lost_is_sent_once_and_ends_unknown() {
    let six_idle_connections = "<script>for (let n = 0; n < 6; n++) fetch('/idle' + n)</script>";
    for protocol in [Protocol::Plain, Protocol::Tls, Protocol::Http2] {
        for page in [PAY_FORM.to_owned(), button("await post('/pay', {})")] {
            let site = shop(protocol, page + six_idle_connections, |_| dropped());
            let result = run(&site, PAY).unknown();
            assert_eq!(site.count("POST /pay"), 1, "{protocol:?}");
            assert_eq!(effects(&result), ["pay unknown"]);
            assert_says(&result["steps"][1]["requests"], "the site gave no reply");
        }
    }
}

#[test]
fn a_status_that_makes_chromium_send_again_does_not() {
    for (status, outcome) in [(408, "unknown"), (421, "failed")] {
        let site = shop(Protocol::Http2, PAY_FORM.to_owned(), move |_| text(status, "again"));
        run(&site, PAY).with_status(outcome);
        assert_eq!(site.count("POST /pay"), 1);
    }
}

fn shop_that_never_answers(orders_before: &'static str) -> Site {
    let paid = std::sync::atomic::AtomicBool::new(false);
    Site::new(move |seen| match seen.path.as_str() {
        "/pay" => (paid.store(true, std::sync::atomic::Ordering::SeqCst), never()).1,
        "/orders" if paid.load(std::sync::atomic::Ordering::SeqCst) => html("Order 7 is paid"),
        "/orders" => html(orders_before),
        _ => html(PAY_FORM),
    })
}

const PAY_AND_VERIFY: &str = "
    budget: {step_time: 3s}
    steps:
      - click: {role: button, name: Pay now}
        verify: {goto: /orders, text: Order 7 is paid}
      - extract: {pattern: 'Order (\\d+)', as: order}";

#[test]
fn a_late_reply_is_unknown_unless_verify_finds_the_order() {
    let site = shop_that_never_answers("No orders");
    run(&site, &format!("budget: {{step_time: 3s}}\n{PAY}")).unknown();
    assert_eq!(site.count("POST /pay"), 1);

    let site = shop_that_never_answers("No orders");
    let result = run(&site, PAY_AND_VERIFY).passed();
    assert_eq!((site.count("POST /pay"), effects(&result)), (1, vec!["pay confirmed".to_owned()]));
    assert_eq!(result["output"]["order"], "7");
}

#[test]
fn text_that_was_there_before_the_input_is_no_evidence() {
    let site = shop_that_never_answers("Order 7 is paid");
    run(&site, PAY_AND_VERIFY).unknown();
    assert_eq!(site.count("POST /pay"), 1);
}

#[test]
fn a_hopeful_page_is_no_evidence_for_a_write_that_failed() {
    let site = shop(Protocol::Plain, button("show('Order placed'); post('/pay', {})"), |_| dropped());
    run(&site, "steps: [{click: {text: Pay now}, expect: {text: Order placed}}]").unknown();
}

#[test]
fn two_handlers_on_one_button_post_once_and_both_get_the_reply() {
    let script = "const replies = await Promise.all([post('/pay', {order: 1}), post('/pay', {order: 1})]);
        show((await Promise.all(replies.map((reply) => reply.text()))).join(' and '))";
    let site = shop(Protocol::Plain, button(script), |seen| text(200, format!("receipt {}", seen.earlier)).after(100));
    let result = run(&site, "steps: [{click: {text: Pay now}, expect: {text: receipt 0 and receipt 0}}]").passed();
    assert_eq!(site.count("POST /pay"), 1);
    assert_says(&result["steps"][1]["requests"], "list its path in `reads`");
}

#[test]
fn a_form_that_is_submitted_twice_posts_once() {
    let page = format!("{PAY_FORM}<script>onsubmit = () => setTimeout(() => document.forms[0].submit(), 50)</script>");
    let site = shop(Protocol::Plain, page, |_| html("Order placed").after(400));
    run(&site, "steps: [{click: {text: Pay now}, expect: {text: Order placed}}]").passed();
    assert_eq!(site.count("POST /pay"), 1);
}

#[test]
fn a_page_that_retries_with_a_new_token_is_stopped() {
    let script = "for (let n = 0; n < 3; n++) {
        if ((await post('/pay', {token: Math.random(), ...(n ? {retry: n} : {})})).ok) return show('Order placed');
        await new Promise((go) => setTimeout(go, 100)) }";
    let site = shop(Protocol::Plain, button(script), |seen| text(if seen.earlier == 0 { 503 } else { 200 }, ""));
    run(&site, "steps: [{click: {text: Pay now}, expect: {text: Order placed}}]").unknown();
    assert_eq!(site.count("POST /pay"), 1);
}

#[test]
fn a_receipt_that_is_reloaded_or_gone_back_to_is_not_posted_again() {
    let receipt = "Receipt <button onclick=location.reload()>Refresh</button> <a href=/help>Help</a>";
    for effect in ["pay", "submit"] {
        let site = Site::new(move |seen| match seen.path.as_str() {
            "/pay" => html(receipt).header("cache-control", "no-store"),
            "/help" => html("<button onclick=history.back()>Return</button>"),
            _ => html(PAY_FORM),
        });
        let steps = format!(
            "steps: [{{click: {{text: Pay now}}, effect: {effect}}}, {{click: {{text: Refresh}}}}, {{check: {{text: Receipt}}}},
            {{click: {{text: Help}}}}, {{click: {{text: Return}}}}]"
        );
        let result = run(&site, &steps.replace('\n', " ")).results().remove(0);
        assert_eq!(site.count("POST /pay"), 1);
        assert_eq!(result["steps"][4]["status"], "passed", "{result}");
    }
}

#[test]
fn a_charge_that_follows_analytics_and_tokenising_goes_once() {
    let fired_twice = "await post('/pay', {token, nonce: 1}); await post('/pay', {token, nonce: 2})";
    let abandoned = "await post('/pay', {token}, {signal: AbortSignal.timeout(200)}).catch(() => post('/pay?_=' + Date.now(), {token}))";
    for charge in [fired_twice, abandoned] {
        let script = format!(
            "post('/analytics', {{event: 'pay'}}); const token = await (await post('/tokenise', {{card: 4242}})).text(); {charge}; show('Order placed')"
        );
        let site = shop(Protocol::Plain, button(&script), |_| text(200, "").after(600));
        run(&site, "steps: [{click: {text: Pay now}, expect: {text: Order placed}}]").passed();
        assert_eq!(["POST /analytics", "POST /tokenise", "POST /pay"].map(|line| site.count(line)), [1, 1, 1]);
    }
}

#[test]
fn writes_from_frames_popups_and_workers_meet_the_same_gate() {
    let twice = "for (const n of [1, 2]) await fetch('/pay', {method: 'POST', body: 'n=' + n})";
    for script in [
        "new Worker('/worker.js')",
        "new SharedWorker('/worker.js')",
        "navigator.serviceWorker.register('/worker.js')",
        "open('/writes')",
        "document.body.append(Object.assign(document.createElement('iframe'), {src: `//b.test:${location.port}/writes`}))",
    ] {
        let page = button(script);
        let site = Site::start("127.0.0.1", Protocol::Http2, move |seen| match seen.path.as_str() {
            "/worker.js" => {
                text(200, format!("(async () => {{ {twice} }})()")).header("content-type", "text/javascript")
            }
            "/writes" => html(format!("<script type=module>{twice}</script>")),
            "/pay" => dropped(),
            _ => html(&page),
        });
        run(&site, "steps: [{click: {text: Pay now}, expect: {text: Order placed}}]").unknown();
        assert_eq!(site.count("POST /pay"), 1, "{script}");
    }
}

#[test]
fn enter_in_a_field_and_a_select_that_submits_are_read_as_their_form() {
    let site = shop(Protocol::Plain, PAY_FORM.replace("Pay now", "Jetzt bezahlen"), |_| html("ok"));
    assert_eq!(
        effects(&run(&site, "steps: [{type: {into: {label: Card}, text: '1'}}, {press: Enter}]").passed()),
        ["pay confirmed"]
    );

    let site = Site::page(
        "<form method=post action=/rows><select name=do aria-label=Action onchange=form.submit()><option>Choose<option>Archive<option>Delete all</select></form>",
    );
    assert_eq!(
        effects(&run(&site, "steps: [{select: {from: {label: Action}, option: Delete all}}]").passed()),
        ["delete confirmed"]
    );
    assert_eq!(site.bodies("POST /rows"), ["do=Delete+all"]);
}

#[test]
fn a_control_that_cannot_be_read_is_still_caught_when_it_writes() {
    let site =
        shop(Protocol::Plain, "<button onclick=\"fetch('/pay', {method: 'POST'})\">➜</button>".to_owned(), |_| {
            dropped()
        });
    assert_eq!(effects(&run(&site, "steps: [{click: {css: button}}]").unknown()), ["submit unknown"]);
    assert_eq!(site.count("POST /pay"), 1);
}

#[test]
fn a_payment_that_the_page_puts_off_is_not_reported_as_unsent() {
    for (delay, then) in [(700, ""), (2000, ", {check: {text: Order placed}}")] {
        let site = shop(
            Protocol::Plain,
            button(&format!("setTimeout(async () => {{ await post('/pay', {{}}); show('Order placed') }}, {delay})")),
            |_| text(200, ""),
        );
        let result = run(&site, &format!("steps: [{{click: {{text: Pay now}}}}{then}]")).passed();
        assert_eq!((site.count("POST /pay"), &result["safe_to_retry"]), (1, &false.into()));
        assert_eq!(effects(&result).last().unwrap(), "pay confirmed");
    }
}

#[test]
fn a_page_that_shows_success_before_it_posts_is_given_time_to() {
    let site = shop(Protocol::Plain, button("show('Order placed'); setTimeout(() => post('/pay', {}), 600)"), |_| {
        text(200, "")
    });
    let result = run(&site, "steps: [{click: {text: Pay now}, expect: {text: Order placed}}]").passed();
    assert_eq!((site.count("POST /pay"), effects(&result)), (1, vec!["pay confirmed".to_owned()]));
}

#[test]
fn a_payment_by_get_is_not_sent_again_and_may_have_worked() {
    let site = shop(Protocol::Plain, button("fetch('/pay')"), |_| dropped());
    run(&site, PAY).unknown();
    assert_eq!(site.count("GET /pay"), 1);
}

#[test]
fn a_declined_payment_fails_the_run_and_is_safe_to_retry() {
    let site = shop(Protocol::Plain, PAY_FORM.to_owned(), |_| html("Declined").status(402));
    let result = run(&site, PAY).stopped("failed", "EFFECT_NOT_MADE");
    assert_eq!((effects(&result), &result["safe_to_retry"]), (vec!["pay refused".to_owned()], &true.into()));
}

#[test]
fn a_dry_run_signs_in_and_stops_before_the_first_other_write() {
    let site = Site::new(|seen| match seen.line().as_str() {
        "GET /" => html(
            "<form method=post action=/login><input name=u><input type=password name=p><button>Sign in</button></form>",
        ),
        _ => html(format!(
            "<form method=post action=/basket><button>Add</button></form>{PAY_FORM}<script>navigator.sendBeacon('/seen')</script>"
        )),
    });
    let workspace = Workspace::new();
    for last in ["Add", "Pay now"] {
        let steps =
            format!("steps: [{{click: {{text: Sign in}}}}, {{click: {{text: {last}}}}}, {{check: {{text: never}}}}]");
        let result = workspace.run(&site, &format!("dry_run: true\neffect_key: k\n{steps}")).passed();
        assert_says(&result["message"], "step 3");
        assert!(
            effects(&result).is_empty() && result["safe_to_retry"] == true && result["steps"][2]["before"].is_string()
        );
    }
    assert!(site.seen().iter().all(|seen| seen.method == "GET" || seen.path == "/login"));
    workspace.run(&site, "effect_key: k\nsteps: [{click: {text: Sign in}}, {click: {text: Pay now}}]").passed();
    assert_eq!((site.count("POST /login"), site.count("POST /pay")), (3, 1));
}
