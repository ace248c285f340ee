//! A sign-in over three hosts. The shop at a.test opens a popup; b.test asks for the email and then the password;
//! c.test asks for a one-time code, and posts its assertion back to the shop by itself.

use std::{
    sync::Mutex,
    time::{SystemTime, UNIX_EPOCH},
};

use paddock_shared::spec::OneTimeCodes;

use crate::harness::*;

const SEED: &str = "otpauth://totp/Work:ada?secret=JBSWY3DPEHPK3PXPJBSWY3DP&period=4";
const SIGN_IN: &str = "
- click: {text: Sign in with Work}
- type: {into: {label: Email}, secret: work.username}
- click: {text: Next}
  effect: repeatable
- type: {into: {label: Password}, secret: work.password}
- click: {text: Sign in}
- type: {into: {label: Code}, secret: work.totp}
- click: {text: Verify}
  effect: repeatable
- check: {text: Hello ada}";
const PAY: &str = "
- click: {text: Checkout}
- click: {text: Pay now}
  verify: {goto: /orders, text: Order 7 is paid}
- check: {text: Order 7}";

fn file(sites: &str, bound: &str, steps: &str) -> String {
    format!(
        "sites: [{sites}]\nlogins: {{work: {{username: ada@example.com, password: {{value: open-sesame-9}}, totp: {{value: '{SEED}'}}, sites: [{bound}]}}}}
steps:{steps}"
    )
}

fn everywhere(steps: &str) -> String {
    file("a.test, b.test, c.test", "b.test, c.test", steps)
}

/// The first request for `held` is never answered. A payment is taken, and its reply is lost.
fn hosts(held: &'static str) -> Site {
    let (codes, used, is_paid): (OneTimeCodes, _, _) =
        (SEED.parse().unwrap(), Mutex::new(Vec::new()), Mutex::new(false));
    Site::new(move |seen| {
        let (host, port) = seen.header("host").split_once(':').unwrap();
        let has = |cookie: &str| seen.header("cookie").contains(cookie);
        let form = |action: &str, field: &str, button: &str| {
            html(format!("<form method=post action={action}>{field}<button>{button}</button></form>"))
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        let is_fresh = |code: String| {
            let mut used = used.lock().unwrap();
            let is_fresh = (now - 30..=now).any(|second| codes.at(second).0 == code) && !used.contains(&code);
            used.push(code);
            is_fresh
        };
        let reply = match (host, seen.line().as_str()) {
            ("a.test", "GET /sso") => redirect(&format!("//b.test:{port}/email")),
            ("b.test", "GET /email") => form("/email", "<input name=email aria-label=Email>", "Next"),
            ("b.test", "POST /email") if seen.field("email") == "ada@example.com" => redirect("/password").header("set-cookie", "who=ada"),
            ("b.test", "GET /password") => form("/password", "<input name=pw type=password aria-label=Password>", "Sign in"),
            ("b.test", "POST /password") if has("who=ada") && seen.field("pw") == "open-sesame-9" => redirect(&format!("//c.test:{port}/code")),
            ("c.test", "GET /code") => form("/code", "<input name=code aria-label=Code autocomplete=one-time-code><script>localStorage.device = 'known'</script>", "Verify"),
            ("c.test", "POST /code") if is_fresh(seen.field("code")) => html(format!(
                "<form method=post action=//a.test:{port}/acs><input type=hidden name=SAMLResponse value=signed></form><script>document.forms[0].submit()</script>"
            )),
            ("c.test", "GET /device") => html("<script>document.write(`Device ${localStorage.device}`)</script>"),
            ("a.test", "POST /acs") if seen.field("SAMLResponse") == "signed" => {
                html("<script>localStorage.name = 'ada'; if (opener) { opener.location.reload(); close() } else location = '/'</script>")
                    .header("set-cookie", "session=s3ssionXq7Zk3Vw9; HttpOnly")
            }
            ("a.test", "GET /") if !has("session=s3ssion") => html("<button onclick=\"window.open('/sso')\">Sign in with Work</button>"),
            _ if !has("session=s3ssion") => html("Refused").status(403),
            (_, "GET /") => html("<script>document.write(`Hello ${localStorage.name}`)</script> <a href=/checkout>Checkout</a>"),
            (_, "GET /checkout") => form("/pay", "", "Pay now"),
            (_, "POST /pay") => (*is_paid.lock().unwrap() = true, dropped()).1,
            _ => html(if *is_paid.lock().unwrap() { "Order 7 is paid" } else { "Nothing yet" }),
        };
        if seen.line() == held && seen.earlier == 0 { never() } else { reply }
    })
}

#[test]
fn it_passes_and_verify_is_signed_in_too() {
    let site = hosts("");
    let result = run(&site, &everywhere(&format!("{SIGN_IN}{PAY}"))).passed();
    assert_eq!(effects(&result).last().unwrap(), "pay confirmed");
    assert_eq!(["POST /password", "POST /code", "POST /acs", "POST /pay"].map(|line| site.count(line)), [1; 4]);
}

#[test]
fn it_passes_when_its_node_is_lost_during_or_after_it() {
    let farm = Farm::start(&["--lease-time", "5s"]);
    let mut node = farm.node("first", 1);
    for held in ["POST /acs", "POST /pay"] {
        let site = hosts(held);
        let caller = farm.submit(&site, &everywhere(&format!("{SIGN_IN}{PAY}")));
        site.wait_for(held);
        drop(node);
        node = farm.node("next", 1);
        let result = caller.wait().passed();
        assert!(result["attempts"].as_u64().unwrap() >= 2 && site.count("POST /pay") == 1, "{held}: {result}");
    }
}

#[test]
fn a_refusal_names_the_host_and_the_key_to_add_it_to() {
    let (site, workspace) = (hosts(""), Workspace::new());
    let unlisted =
        workspace.run(&site, &file("a.test, b.test", "b.test, c.test", SIGN_IN)).stopped("blocked", "SITE_REFUSED");
    assert_says(&unlisted["message"], "c.test is not in `sites`");
    assert_eq!(site.count("GET /code"), 0);
    let unbound =
        workspace.run(&site, &file("a.test, b.test, c.test", "b.test", SIGN_IN)).stopped("blocked", "POLICY_DENIED");
    assert_says(&unbound["message"], "on c.test; add that host to `logins.work.sites`");
    assert_eq!(site.count("POST /code"), 0);
}

#[test]
fn a_later_run_starts_from_the_saved_session() {
    let (site, workspace) = (hosts(""), Workspace::new());
    let is_missing = || workspace.run(&site, "session: {from: work}").stopped("blocked", "SESSION_MISSING");
    workspace.run(&site, "session: {save_as: work}\ndry_run: true").passed();
    workspace
        .run(&site, "session: {save_as: work}\nsteps: [{goto: /nothing}, {click: {css: '['}}]")
        .with_status("failed");
    is_missing();
    workspace.run(&site, &format!("session: {{save_as: work}}\n{}", everywhere(SIGN_IN))).passed();
    workspace.run(&site, "session: {from: work, save_as: work}\nsteps: [{check: {text: Hello ada}}]").passed();
    let device = format!("{{goto: '{}/device', expect: {{text: Device known}}}}", site.at("c.test"));
    workspace
        .run(&site, &format!("session: {{from: work}}\nsteps: [{{check: {{text: Hello ada}}}}, {device}]"))
        .passed();
    assert_eq!(site.count("POST /password"), 1);
    assert!(
        site.seen().iter().all(|seen| !seen.path.contains("blank"))
            && !workspace.everything_stored().contains("s3ssion")
    );
}
