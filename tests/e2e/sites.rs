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

#[test]
fn an_empty_list_of_sites_never_means_everything() {
    let (other, workspace) = (Site::page(""), Workspace::new());
    let to = other.at("b.test");
    let site = Site::new(move |_| redirect(&to));
    for sites in ["[]", "''", "','", "['']", "[',']", ""] {
        workspace.run(&site, &format!("sites: {sites}")).refused(&["line 2"]);
    }
    assert!(site.seen().is_empty());
    // Over gRPC, an empty list and an absent one are the same spec.
    workspace.run(&site, "").stopped("blocked", "SITE_REFUSED");
    assert!(other.seen().is_empty());
}

#[test]
fn a_host_that_serves_the_pages_scripts_cannot_be_opened() {
    let other = Site::new(|_| text(200, "document.write(`<a href=${document.currentScript.src}.html>Go</a>`)"));
    let site = Site::page(format!("<script src={}/app></script>", other.at("b.test")));
    let result = run(&site, "steps: [{click: {text: Go}}]").stopped("blocked", "SITE_REFUSED");
    assert_eq!((&result["failed_step"], other.count("GET /app"), other.seen().len()), (&2.into(), 1, 1));
}

/// Chromium keeps WebRTC off loopback by itself, so a script starts it with flags that lift that. The same script,
/// with Paddock's own flag taken out, shows that the canary would hear it.
#[test]
fn webrtc_and_webtransport_send_nothing_around_the_proxy() {
    use std::os::unix::fs::PermissionsExt;

    let canary = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    canary.set_nonblocking(true).unwrap();
    let site = Site::start("127.0.0.1", Protocol::Tls, {
        let port = canary.local_addr().unwrap().port();
        move |_| {
            html(format!(
                "<body><script>(async () => {{
                  await navigator.mediaDevices.getUserMedia({{ audio: true }}).catch(() => {{}});
                  const iceServers = ['stun:127.0.0.1', 'stun:localhost', 'turn:127.0.0.1'].map((host) => ({{ urls: `${{host}}:{port}`, username: 'a', credential: 'b' }}));
                  const peer = new RTCPeerConnection({{ iceServers }});
                  const gathered = new Promise((resolve) => {{ peer.onicecandidate = ({{ candidate }}) => candidate || resolve(); setTimeout(resolve, 3000) }});
                  peer.createDataChannel('');
                  await peer.setLocalDescription();
                  await Promise.allSettled([gathered, new WebTransport('https://127.0.0.1:{port}/').ready]);
                  document.body.append('Tried');
                }})()</script>"
            ))
        }
    });
    let (workspace, folder) = (Workspace::new(), tempfile::tempdir().unwrap());
    let defaults = <paddock_node::BrowserOptions as clap::Args>::augment_args(clap::Command::new("paddock"));
    let options: paddock_node::BrowserOptions =
        clap::FromArgMatches::from_arg_matches(&defaults.get_matches_from(["paddock"])).unwrap();
    let real = options.executable().unwrap();
    for (name, dropped, is_heard) in
        [("guarded", "--none", false), ("bare", "--force-webrtc-ip-handling-policy=*", true)]
    {
        let script = folder.path().join(name);
        let lifted =
            "--allow-loopback-in-peer-connection --use-fake-device-for-media-stream --use-fake-ui-for-media-stream";
        let filter = format!("for flag; do shift; case $flag in {dropped}) ;; *) set -- \"$@\" \"$flag\";; esac; done");
        std::fs::write(&script, format!("#!/bin/sh\n{filter}\nexec {} {lifted} \"$@\"\n", real.display())).unwrap();
        for path in [&script, folder.path()] {
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
        }
        Process::start(workspace.command(&site, "steps: [{check: {text: Tried}}]").arg("--browser").arg(script))
            .wait()
            .passed();
        assert_eq!(canary.recv(&mut [0; 1500]).is_ok(), is_heard, "{name}");
    }
}

/// The TCP ports on which a process listens.
fn ports_of(process: &Process) -> Vec<u16> {
    let files = std::fs::read_dir(format!("/proc/{}/fd", process.id())).unwrap().flatten();
    let sockets: Vec<_> = files.filter_map(|file| std::fs::read_link(file.path()).ok()).collect();
    let table = std::fs::read_to_string("/proc/net/tcp").unwrap();
    let rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    let own = rows.filter(|row| row[3] == "0A" && sockets.contains(&format!("socket:[{}]", row[9]).into()));
    own.map(|row| u16::from_str_radix(&row[1][9..], 16).unwrap()).collect()
}

#[test]
fn no_page_and_no_other_user_can_use_a_runs_proxy() {
    use std::io::{Read, Write};

    let (farm, workspace) = (Farm::start(&[]), Workspace::new());
    let node = farm.node("only", 2);
    let victim = Site::page("");
    let _running = farm.submit(&victim, "steps: [{wait: 40s}, {wait: 40s}]");
    victim.wait_for("GET /");
    let ports = ports_of(&node);
    assert!(!ports.is_empty());
    let thief = Site::page(format!(
        "<body><script>Promise.allSettled({ports:?}.flatMap((port) => ['/stolen', '/{0}/stolen'].map((path) =>
        fetch(`http://127.0.0.1:${{port}}${{path}}`, {{ mode: 'no-cors' }})))).then(() => document.body.append('Tried'))</script>",
        victim.url
    ));
    let steps = "steps: [{check: {text: Tried}}]";
    assert_says(&farm.run(&thief, steps).passed()["steps"], "the farm's own address");
    // Another node does not know these ports, and its request is not one for a proxy.
    workspace.run(&thief, steps).passed();
    assert!(victim.seen().iter().all(|seen| !seen.path.contains("stolen")));

    // Under root, the browser is `nobody` and this test is a stranger. Otherwise they are one user.
    for port in ports {
        let Ok(mut proxy) = std::net::TcpStream::connect(("127.0.0.1", port)) else { continue };
        let _ = write!(proxy, "GET {}/local HTTP/1.1\r\nhost: a.test\r\nconnection: close\r\n\r\n", victim.url);
        let _ = proxy.read_to_end(&mut Vec::new());
    }
    assert_eq!(victim.count("GET /local"), usize::from(!rustix::process::geteuid().is_root()));
}
