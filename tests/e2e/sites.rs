//! Where a run may go. The canary is on another loopback address, which no test's farm opens.

use crate::harness::*;

fn canary() -> Site {
    Site::start("127.0.0.2", Protocol::Plain, |_| html("canary"))
}

#[test]
fn a_site_that_is_not_listed_gets_no_request_however_it_is_reached() {
    let other = Site::page("other");
    let to = other.at("b.test");
    let ways = [
        "<a href=/away>Go</a>".to_owned(),
        format!("<a href={to}>Go</a>"),
        format!("<meta http-equiv=refresh content='0;{to}'>Go"),
        format!("<button onclick=\"location = '{to}'\">Go</button>"),
        format!("<button onclick=\"window.open('{to}')\">Go</button>"),
        format!("<a href={to} target=_blank rel=noopener>Go</a>"),
        format!("<form method=post action={to}><button>Go</button></form>"),
    ];
    let site = Site::new(move |seen| if seen.path == "/away" { redirect(&to) } else { html(&ways[seen.earlier]) });
    let workspace = Workspace::new();
    let file = workspace
        .file(run_file(&site, "budget: {step_time: 10s}\nsteps: [{click: {text: Go}}, {check: {text: other}}]"));
    let ended = Process::start(workspace.operator(&["run", "--json"]).args([&file; 7])).wait();
    for result in ended.results() {
        assert_eq!(result["reason"], "SITE_REFUSED", "{result}");
        assert_says(&result["message"], "b.test is not in `sites`");
    }
    assert_eq!((ended.code, site.count("GET /"), other.seen().len()), (Some(2), 7, 0));
}

#[test]
fn resources_and_block_decide_what_a_page_may_load() {
    for (rules, loads) in [
        ("", 1),
        ("resources: sites", 0),
        ("resources: sites\nsites: [a.test, b.test]", 1),
        ("resources: same_host\nsites: [a.test, b.test]", 0),
        ("block: [b.test]\nsites: ['*']", 0),
    ] {
        let other = Site::page("");
        run(&Site::page(format!("<script src={}/app.js></script>", other.at("b.test"))), rules).passed();
        assert_eq!(other.count("GET /app.js"), loads, "{rules}");
    }
}

#[test]
fn a_private_address_is_refused_at_submit_with_the_flag_to_add() {
    let (canary, workspace) = (canary(), Workspace::new());
    for host in ["127.0.0.2", "0x7f.2", "2130706434", "[::ffff:127.0.0.2]", "inside.test"] {
        let file = workspace.file(format!("url: http://{host}:{}/", canary.port));
        let result =
            Process::start(&mut workspace.operator(&["run", "--json", &file, "--resolve", "inside.test=127.0.0.2"]))
                .wait()
                .stopped("blocked", "ADDRESS_REFUSED");
        assert_says(&result["message"], "--allow-private 127.0.0.2/32");
    }
    assert!(canary.seen().is_empty());
}

#[test]
fn a_private_address_is_refused_at_every_connection() {
    let canary = canary();
    let inside = format!("inside.test:{}", canary.port);
    let site = Site::new(move |seen| match seen.path.as_str() {
        "/away" => redirect(&format!("http://{inside}/")),
        _ => html(format!(
            "<img src=//{inside}/img><iframe src=//{0}/frame></iframe><script>navigator.sendBeacon('//{inside}/beacon');
            new Worker(URL.createObjectURL(new Blob([`fetch('http://{inside}/worker')`])));
            new WebSocket('ws://{inside}/').onclose = () => document.body.append('closed')</script>",
            inside.replace("inside.test", "127.0.0.2")
        )),
    });
    let workspace = Workspace::new();
    let steps = "sites: ['*']\nsteps: [{check: {text: closed}}, {goto: /away}]";
    let result = Process::start(workspace.command(&site, steps).args(["--resolve", "inside.test=127.0.0.2"]))
        .wait()
        .stopped("blocked", "ADDRESS_REFUSED");
    assert_says(&result["steps"][0]["requests"], "refused");
    assert_eq!((&result["failed_step"], canary.seen().len()), (&3.into(), 0));
}

#[test]
fn the_farms_own_port_stays_closed_inside_an_exception() {
    let farm = Farm::start(&[]);
    let _node = farm.node("only", 1);
    let metrics = format!("{}/metrics", farm.server);
    farm.call(&["run", &farm.workspace.file(format!("url: {metrics}"))]).wait().stopped("blocked", "ADDRESS_REFUSED");
    let result =
        farm.run(&Site::new(move |_| redirect(&metrics)), "sites: ['*']").stopped("blocked", "ADDRESS_REFUSED");
    assert_says(&result["message"], "the farm's own address");
}

#[test]
fn a_certificate_is_verified_against_the_system_and_ca_file() {
    let site = Site::start("127.0.0.1", Protocol::Http2, |seen| {
        html(format!("[{}]", seen.header("cookie"))).header("set-cookie", "a=1; Secure").header("set-cookie", "b=2")
    });
    let workspace = Workspace::new();
    let file = workspace.file(run_file(&site, ""));
    let untrusted =
        workspace.output(&["run", "--json", &file, "--allow-private", "127.0.0.1", "--resolve", "a.test=127.0.0.1"]);
    assert_says(&untrusted.stopped("failed", "NAVIGATION_FAILED")["message"], "--ca-file");
    assert!(site.seen().is_empty());
    workspace.run(&site, "steps: [{goto: /again, expect: {text: '[a=1; b=2]'}}]").passed();
}

#[test]
fn each_run_has_a_fresh_context() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/cached.js" => text(200, "").header("cache-control", "max-age=600"),
        _ => html(
            "<script src=/cached.js></script><script>document.write(`[${document.cookie}${localStorage.length}]`); localStorage.a = document.cookie = 'a=1'</script>",
        ),
    });
    let workspace = Workspace::new();
    let file = workspace.file(run_file(&site, "steps: [{check: {text: '[0]'}}]"));
    assert_eq!(Process::start(&mut workspace.operator(&["run", &file, &file])).wait().code, Some(0));
    assert_eq!(site.count("GET /cached.js"), 2);
}
