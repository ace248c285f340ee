//! `basic_auth` and `headers`: who gets them, and that no record does.

use crate::harness::*;

const SETTINGS: &str = "
logins: {staging: {username: ada, password: {value: open-sesame-9}}}
secrets: {key: {value: k3y-Xq7Zk3Vw9}}
basic_auth: [{login: staging}]
headers: [{name: X-Key, text: 'Token ', secret: key}, {name: X-Pass, text: l1teral-Hm8Bn2}]";

fn is_signed(seen: &Seen) -> bool {
    let values = ["authorization", "x-key", "x-pass"].map(|name| seen.header(name));
    assert!(values == [""; 3] || values == ["Basic YWRhOm9wZW4tc2VzYW1lLTk=", "Token k3y-Xq7Zk3Vw9", "l1teral-Hm8Bn2"]);
    !values[0].is_empty()
}

#[test]
fn headers_go_only_to_their_origin_and_only_for_its_own_pages() {
    for protocol in [Protocol::Plain, Protocol::Http2] {
        let other_port = Site::start("127.0.0.1", protocol, |_| html(""));
        let elsewhere = other_port.url.clone();
        let site = Site::start("127.0.0.1", protocol, move |seen| {
            let port = seen.field("port");
            match seen.path.as_str() {
                "/" => html(format!(
                    "<iframe></iframe><script>const ask = (url, method) => fetch(url, {{ mode: 'no-cors', method }});
                    const other = `//b.test:${{location.port}}`, port = `?port=${{location.port}}`;
                    document.querySelector('iframe').src = `${{other}}/frame${{port}}`;
                    const asked = ['/own', '{elsewhere}/port', `${{other}}/host`, `/out${{port}}`, `${{other}}/bounce${{port}}`].map((url) => ask(url));
                    onmessage = () => Promise.all(asked).then(async () => document.body.append(await (await fetch('/echo')).text()))</script>"
                )),
                "/frame" => html(format!(
                    "<script>Promise.all([{{}}, {{ referrerPolicy: 'no-referrer' }}].map((settings) =>
                    fetch('//a.test:{port}/ride', {{ mode: 'no-cors', cache: 'no-store', ...settings }}))).then(() => parent.postMessage('', '*'))</script>"
                )),
                "/out" => redirect(&format!("//b.test:{port}/redirected")),
                "/bounce" => redirect(&format!("//a.test:{port}/steered")),
                "/steered" => redirect("/steered-on"),
                "/echo" => text(200, format!("Echo {}", ["authorization", "x-key", "x-pass"].map(|name| seen.header(name)).join(" "))),
                _ => html(""),
            }
        });
        let workspace = Workspace::new();
        let ended = workspace.run(
            &site,
            &format!("{SETTINGS}\nsites: ['*']\nsteps: [{{check: {{text: Echo}}}}, {{extract: {{as: echo}}}}]"),
        );
        let result = ended.passed();
        let paths = |signed: bool| {
            let all = site.seen().into_iter().chain(other_port.seen()).filter(|seen| seen.path != "/favicon.ico");
            let mut paths: Vec<String> = all.filter(|seen| is_signed(seen) == signed).map(|seen| seen.path).collect();
            paths.sort();
            paths.join(" ")
        };
        assert_eq!(paths(true), "/ /echo /out /own", "{protocol:?}");
        assert_eq!(paths(false), "/bounce /frame /host /port /redirected /ride /ride /steered /steered-on");

        assert_says(&result["output"]["echo"], "Basic <secret:authorization> <secret:x-key> <secret:x-pass>");
        let exported = workspace.output(&["export", result["id"].as_str().unwrap()]).stdout;
        let everything = workspace.everything_stored()
            + &ended.stdout
            + &exported
            + &workspace.output(&["validate", "run-0.yaml"]).stdout;
        for trace in ["sesame", "c2VzYW1l", "Xq7Zk3", "l1teral"] {
            assert!(!everything.contains(trace), "{trace}");
        }
        let variables = [("STAGING_PASSWORD", "a"), ("KEY", "b"), ("HEADER_X_PASS", "c")];
        let again = Process::start(workspace.paddock(&["validate", &workspace.file(&exported)]).envs(variables)).wait();
        assert!(again.code == Some(0) && exported.contains("HEADER_X_PASS"), "{exported}{}", again.stderr);
    }
}

#[test]
fn a_challenge_with_no_login_does_not_hang() {
    let site = Site::new(|_| html("Who are you?").status(401).header("www-authenticate", "Basic realm=\"staging\""));
    run(&site, "steps: [{check: {text: Who are you}}]").passed();
}

#[test]
fn a_header_that_is_unsafe_is_refused_without_its_value() {
    let workspace = Workspace::new();
    for (setting, words) in [
        ("headers: [{name: Host, text: kumquat}]", "the browser's own"),
        ("headers: [{name: Proxy-Authorization, text: kumquat}]", "the browser's own"),
        ("headers: [{name: 'X-Key: kumquat', text: a}]", "name alone"),
        (r#"headers: [{name: X-Key, text: "kumquat\r\nHost: b"}]"#, "one line"),
        ("headers: [{name: X-Key, secret: kumquat}]", "must name an entry"),
        ("headers: [{name: X-Key, secret: shop.password}]", "a password never"),
        ("headers: [{name: X-Key, secret: shop.totp}]", "seed never"),
        (
            "headers: [{name: X-Key, secret: key, origin: 'https://api.example.com'}]",
            "add that host to `secrets.key.sites`",
        ),
        ("headers: [{name: X-Key, text: kumquat, origin: 'https://shop.example.com/api'}]", "an origin is"),
        ("headers: [{name: X-Key, text: kumquat}, {name: x-key, text: a}]", "keep one"),
        ("basic_auth: [{login: shop, origin: 'https://api.example.com'}]", "add that host to `logins.shop.sites`"),
    ] {
        let file = workspace.file(format!(
            "url: https://shop.example.com/\nsecrets: {{key: {{value: kumquat}}}}
logins: {{shop: {{username: ada, password: {{value: kumquat}}, totp: {{value: JBSWY3DPEHPK3PXP}}}}}}\n{setting}"
        ));
        let ended = workspace.output(&["validate", &file]);
        ended.refused(&["line 4", words]);
        assert!(!ended.stderr.contains("kumquat"), "{}", ended.stderr);
    }
}
