//! The five page checks, their report, and how axe-core is installed.

use serde_json::{Value, json};

use crate::{harness::*, reads::writing_site};

const SOUND: &str = r#"<html lang=en><title>Lamps</title><meta name=description content="Forty lamps.">
    <link rel=canonical href=https://a.test/><meta property=og:title content=Lamps><meta property=og:type content=website>
    <meta property=og:image content=https://a.test/a.png><meta property=og:url content=https://a.test/>
    <script type=application/ld+json>{"@context": "https://schema.org", "@graph": [{"@type": ["Store", "Place"]}]}</script>
    <main><h1>Lamps</h1><p itemscope itemtype=https://schema.org/Product>Forty of them.</main>"#;

fn places<'a>(report: &'a Value, rule: &str) -> Vec<&'a str> {
    findings(report, rule).iter().map(|finding| finding["place"].as_str().unwrap()).collect()
}

#[test]
fn a_sound_page_has_no_findings_and_is_loaded_once() {
    let site = Site::page(SOUND);
    let report = visit("check", &site, &["--fail-on", "accessibility=info,seo=info,console=info,cookies=info"]);
    assert_eq!(site.seen().len(), 1);
    assert_eq!(report["seo"]["structured_data"], json!(["Place", "Product", "Store"]));
    assert_eq!((&report["seo"]["headings"], &report["seo"]["language"]), (&json!(["h1 Lamps"]), &json!("en")));
    assert!(report["accessibility"]["rules_passed"].as_u64() > Some(5));
    assert!(["ttfb_ms", "fcp_ms", "lcp_ms"].iter().all(|timing| report["performance"][timing].is_u64()), "{report}");
}

#[test]
fn a_check_sends_no_write_and_does_not_blame_the_page_for_that() {
    let site = writing_site();
    let report = visit("check", &site, &[]);
    assert_eq!((site.writes(), site.count("GET /"), withheld(&report, "held_back").len()), (vec![], 1, 15));
    // The one complaint is of the page's own content security policy.
    assert_eq!(broken_rules(&report, "console"), ["browser-error"], "{}", report["findings"]);
}

#[test]
fn axe_runs_in_frames_and_shadow_roots_under_a_strict_policy_where_the_page_cannot_reach_it() {
    let site = Site::new(|seen| {
        let at = |host| format!("//{}", seen.header("host").replace("a.test", host));
        let reply = match seen.path.as_str() {
            "/" => html(format!(
                "<script nonce=n>window.axe = {{run() {{}}}}; Element.prototype.getAttribute = () => 'fine'; JSON.stringify = null</script>
                <img id=top src=/i><div id=host><template shadowrootmode=open><img id=shadowed src=/i></template></div>
                <iframe id=unlisted title=a src={}/frame></iframe><iframe id=listed title=b src={}/frame></iframe>",
                at("c.test"),
                at("b.test")
            )),
            "/frame" => html("<img id=framed src=/i><iframe id=inner title=c srcdoc='<img id=deepest src=/i>'></iframe>"),
            _ => typed("image/svg+xml", "<svg xmlns='http://www.w3.org/2000/svg'/>"),
        };
        reply.header("content-security-policy", "script-src 'nonce-n'; require-trusted-types-for 'script'")
    });
    let report = visit("check", &site, &["--sites", "a.test,b.test"]);
    let expected = ["#top", "#host >>> #shadowed", "#listed >>> #framed", "#listed >>> #inner >>> #deepest"];
    assert_eq!(places(&report, "image-alt"), expected);
    assert_eq!(places(&report, "review-frame-tested"), ["#unlisted"]);
    let finding = findings(&report, "image-alt")[0];
    assert_eq!((&finding["severity"], &finding["act_rules"]), (&json!("error"), &json!(["23a2a8"])));
    assert_says(&finding["fix"], "alt attribute");
}

#[test]
fn a_slow_shifting_heavy_page_is_measured() {
    let site = Site::new(|seen| {
        match seen.path.as_str() {
        "/" => html(
            "<div id=banner></div><div id=moved style='height: 700px; background: #eee'>Text</div><script src=/heavy.js></script><script>
            fetch('/painted');
            new PerformanceObserver(() => setTimeout(() => {
              banner.style.height = '500px';
              for (const end = performance.now() + 700; performance.now() < end; );
              fetch('/done');
            })).observe({type: 'largest-contentful-paint', buffered: true})</script>",
        )
        .after(900),
        "/heavy.js" => typed("text/javascript", " ".repeat(600_000)),
        _ => text(200, "").after(1500),
    }
    });
    let report = visit("check", &site, &[]);
    let figure = |name: &str| report["performance"][name].as_f64().unwrap();
    assert!(
        900.0 <= figure("ttfb_ms") && figure("ttfb_ms") <= figure("fcp_ms") && figure("fcp_ms") <= figure("lcp_ms")
    );
    assert!(figure("cls") > 0.25 && figure("blocking_ms") >= 640.0, "{}", report["performance"]);
    let script = &report["performance"]["weights"][0];
    assert!(script["type"] == "script" && (600_000..601_000).contains(&script["bytes"].as_u64().unwrap()), "{script}");
    assert_eq!((places(&report, "cls"), places(&report, "ttfb").len()), (vec!["#moved"], 1));
    assert_eq!(places(&report, "heavy-resource"), [format!("{}/heavy.js", site.url)]);
    assert_eq!(findings(&report, "blocking-time")[0]["severity"], "error");
}

#[test]
fn faults_in_seo_tags_are_found() {
    let site = Site::new(|seen| {
        match seen.path.as_str() {
        "/bare" => html("Nothing"),
        _ => html(format!(
            r#"<html lang=english><title>{0}</title><meta name=description content="{0}{0}"><meta name=robots content=NOFOLLOW>
            <link rel=canonical href=https://b.test/><link rel=canonical href=/b><meta property=og:image content=/a.png>
            <script type=application/ld+json>{{"a": 1,}}</script><script type=application/ld+json>{{"name": "x"}}</script>
            <h1>a</h1><h1>b</h1><h4 id=deep>c</h4>"#,
            "long ".repeat(20)
        ))
        .header("x-robots-tag", "googlebot: noindex"),
    }
    });
    let reports = visit_all("check", &site, &["/bare", "/wrong"], &[]);
    let bare = "canonical-missing description-missing h1-missing language-missing open-graph-missing title-missing";
    assert_eq!(broken_rules(&reports[0], "seo").join(" "), bare);
    let wrong = "canonical-conflict canonical-elsewhere description-long h1-repeated heading-skipped language-invalid \
        open-graph-missing open-graph-relative robots-nofollow robots-noindex structured-data-invalid \
        structured-data-untyped title-long";
    assert_eq!(broken_rules(&reports[1], "seo").join(" "), wrong);
    assert_eq!(
        (places(&reports[1], "heading-skipped"), places(&reports[1], "robots-noindex")),
        (vec!["#deep"], vec!["X-Robots-Tag"])
    );
    for finding in reports.iter().flat_map(|report| report["findings"].as_array().unwrap()) {
        assert!(["severity", "message", "place", "fix"].iter().all(|key| finding[key] != ""), "{finding}");
    }
}

#[test]
fn errors_failed_requests_and_mixed_content_are_found() {
    let plain = Site::page("");
    let (insecure, blocked) = (plain.at("b.test"), plain.at("c.test").replace("http:", "https:"));
    let page = format!(
        "<script src=/missing.js></script><script src={insecure}/mixed.js></script><script src={blocked}/blocked.js></script>
        <script>console.error('It broke', 7); fetch('/api'); fetch('/dropped').catch(() => {{}})</script>\n<script>null.x</script>"
    );
    let site = Site::start("127.0.0.1", Protocol::Tls, move |seen| match seen.path.as_str() {
        "/" => html(&page),
        "/api" => text(500, ""),
        "/dropped" => dropped(),
        _ => text(404, ""),
    });
    let report = visit("check", &site, &["--block", "c.test"]);
    assert_eq!(places(&report, "mixed-content"), [format!("{insecure}/mixed.js")]);
    assert_eq!(places(&report, "uncaught-exception"), [format!("{}/:3", site.url)]);
    assert_eq!(findings(&report, "console-error")[0]["evidence"], "It broke 7");
    let mut failed = places(&report, "request-failed");
    failed.sort_unstable();
    assert_eq!(failed, ["/api", "/dropped", "/missing.js"].map(|path| format!("{}{path}", site.url)));
    assert_eq!((withheld(&report, "blocked"), plain.seen().len()), (vec!["GET c.test/blocked.js".into()], 0));
}

#[test]
fn cookies_are_reported_and_their_values_are_nowhere() {
    let site = Site::start("127.0.0.1", Protocol::Http2, |seen| {
        match seen.path.as_str() {
        "/" => html(
            r#"<h1>Lamps</h1><img src=/x data-id=OLD-VALUE-31337><script>document.cookie = "mine=SCRIPT-VALUE/4242; Secure; SameSite=Lax";
            console.error(document.cookie); document.title = document.cookie.slice(-60);
            navigator.sendBeacon("/collect?c=" + encodeURIComponent(document.cookie)); fetch("/gone?c=" + btoa(document.cookie));
            new Image().src = "//b.test:" + location.port + "/pixel"</script>"#,
        )
        .header("set-cookie", "sessionid=SESSION-VALUE-9000")
        .header("set-cookie", "rotated=OLD-VALUE-31337; Secure; HttpOnly; SameSite=Strict")
        .header("set-cookie", "bad=REJECTED-VALUE-1; SameSite=None"),
        "/pixel" => text(204, "").header("set-cookie", "track=THIRD-VALUE-77; Secure; SameSite=None; Max-Age=99999999"),
        _ => text(404, "").header("set-cookie", "rotated=NEW-VALUE-1234; Secure; HttpOnly; SameSite=Strict; Max-Age=3600"),
    }
    });
    let workspace = Workspace::new();
    let ended = workspace.visit("check", &site, &["/"], &[]);
    let report = ended.passed();
    let everything = ended.stdout.clone() + &ended.stderr + &workspace.everything_stored();
    assert!(!everything.contains("-VALUE"), "{report}");
    assert_says(&findings(&report, "console-error")[0]["evidence"], "sessionid=<secret:cookie>");
    let cookies = report["cookies"].as_array().unwrap();
    assert_eq!(
        cookies.iter().map(|cookie| &cookie["name"]).collect::<Vec<_>>(),
        ["mine", "rotated", "sessionid", "track"]
    );
    assert!(
        cookies[1]["http_only"] == true
            && cookies[1]["same_site"] == "Strict"
            && cookies[2]["lifetime_seconds"].is_null()
    );
    assert!((3500..=3600).contains(&cookies[1]["lifetime_seconds"].as_u64().unwrap()));
    for (rule, place) in [
        ("cookie-not-secure", "sessionid at a.test"),
        ("cookie-not-http-only", "sessionid at a.test"),
        ("cookie-no-same-site", "sessionid at a.test"),
        ("cookie-long-lived", "track at b.test"),
        ("cookie-third-party", "track at b.test"),
        ("cookie-rejected", "bad"),
    ] {
        assert_eq!(places(&report, rule), [place], "{rule}");
    }
}

#[test]
fn the_terminal_report_is_inert_and_fail_on_sets_the_exit_code() {
    let site =
        Site::page(format!("{SOUND}{}<script>console.error('\\x1b[2Jwiped')</script>", "<img src=data:,>".repeat(25)));
    let workspace = Workspace::new();
    let ended =
        Process::start(&mut workspace.operator(&["check", &site.url, "--fail-on", "accessibility=error"])).wait();
    assert_eq!(ended.code, Some(1), "{ended:#?}");
    for words in
        ["Accessibility  25 errors", "image-alt", "22 more places", "TTFB", "\\u{1b}[2Jwiped", "is met by 25 findings"]
    {
        assert!(ended.stdout.contains(words), "{words:?} is not in {}", ended.stdout);
    }
    assert!(!ended.stdout.contains('\x1b'));
    workspace.output(&["check", &site.url, "--fail-on", "grave"]).refused(&["error, warning and info"]);
    for command in ["read", "check"] {
        let beside = [command, &site.url, "--server", "http://127.0.0.1:1", "--allow-private", "127.0.0.1"];
        workspace.output(&beside).refused(&["--allow-private is the operator's"]);
    }
    assert_eq!(site.seen().len(), 1);
}

#[test]
fn axe_core_is_fetched_once_with_no_node_js_and_only_its_pinned_bytes_are_used() {
    let pin = include_str!("../../node/src/checks/axe-core.pin");
    let name = format!("axe-core-{}.tgz", pin.split(' ').next().unwrap());
    let cache = etcetera::BaseStrategy::cache_dir(&etcetera::choose_base_strategy().unwrap());
    let package = std::fs::read(cache.join("paddock").join(&name)).expect("`make setup` installs axe-core");
    let served = package.clone();
    let registry = Site::new(move |seen| match seen.path.starts_with("/honest/") {
        true => typed("application/octet-stream", served.clone()),
        false => typed("application/octet-stream", [served.as_slice(), b"\0"].concat()),
    });
    let (site, workspace) = (Site::page(SOUND), Workspace::new());
    // Only what a private farm needs is on the path: no npm.
    std::fs::create_dir(workspace.path("bin")).unwrap();
    std::os::unix::fs::symlink(which::which("redis-server").unwrap(), workspace.path("bin/redis-server")).unwrap();
    let browser = which::which("chromium-headless-shell").unwrap();
    let launcher = format!("#!/bin/sh\nPATH='{}' exec '{}' \"$@\"", std::env::var("PATH").unwrap(), browser.display());
    std::fs::write(workspace.path("bin/chromium-headless-shell"), launcher).unwrap();
    for path in ["", "bin", "bin/chromium-headless-shell"] {
        std::fs::set_permissions(workspace.path(path), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }
    let start = |mut command: std::process::Command, folder: &str| {
        command.env("PATH", workspace.path("bin")).env("XDG_CACHE_HOME", workspace.path("cache"));
        command
            .env("NPM_CONFIG_REGISTRY", format!("{}/{folder}/", registry.at("127.0.0.1")))
            .env("NO_PROXY", "127.0.0.1");
        Process::start(&mut command).wait()
    };
    let check = |folder| start(workspace.operator(&["check", "--json", &site.url]), folder);
    let (kept, download) = (workspace.path("cache/paddock").join(&name), format!("GET /honest/axe-core/-/{name}"));

    assert_says(&check("forged").stopped("error", "AXE_MISSING")["message"], "pinned hash");
    assert!(!kept.exists() && site.seen().is_empty());
    check("honest").passed();
    assert!(start(workspace.paddock(&["doctor"]), "honest").stdout.contains("✓ axe-core"));
    assert_eq!(registry.count(&download), 1);

    std::fs::write(&kept, [package.as_slice(), b"\0"].concat()).unwrap();
    assert!(start(workspace.paddock(&["doctor"]), "forged").stdout.contains("✗ axe-core"));
    start(workspace.paddock(&["doctor"]), "honest");
    assert!(registry.count(&download) == 2 && std::fs::read(&kept).unwrap() == package);
}
