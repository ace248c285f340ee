//! Page reads: what gets out, what is refused, and the limits.

use std::io::Write;

use serde_json::Value;

use crate::harness::*;

const WRITER: &str = r#"<p>Unsubscribing</p><iframe name=inner></iframe><a id=ping href=#x ping=/ping></a>
    <form id=framed method=post action=/framed target=inner></form><form id=own method=post action=/form></form>
    <img src="data:,x"><script>
    for (const method of ["POST", "PUT", "PATCH", "DELETE"]) fetch("/fetch", {method});
    fetch("/override", {headers: {"X-HTTP-Method-Override": "DELETE"}});
    fetch("/mutation", {method: "POST", body: JSON.stringify({query: "mutation { leave }"})});
    fetch("//b.test:" + location.port + "/third", {method: "POST", mode: "no-cors", keepalive: true});
    navigator.sendBeacon("/beacon", "x");
    ping.click();
    framed.submit();
    addEventListener("pagehide", () => navigator.sendBeacon("/leaving"));
    const socket = new WebSocket("/socket");
    socket.onopen = () => socket.send("leave");
    const ends = [new Worker("/worker.js"), new SharedWorker("/worker.js?shared").port];
    const done = ends.map((end) => new Promise((resolve) => (end.onmessage = resolve)));
    done.push(new Promise((resolve) => (socket.onclose = socket.onmessage = resolve)));
    fetch("/held-until-done");
    Promise.all(done).then(() => (own.submit(), setTimeout(() => fetch("/done"), 300)));
    </script>"#;
const WORKER: &str = r#"const sent = fetch(location.search ? "/shared" : "/worker", {method: "POST"});
    onconnect = (event) => sent.finally(() => event.ports[0].postMessage(1));
    sent.finally(() => self.postMessage?.(1));"#;

/// A page that writes in every way, and is not at rest until it has tried them all.
pub fn writing_site() -> Site {
    let done = tokio_util::sync::CancellationToken::new();
    Site::new(move |seen| match seen.path.as_str() {
        "/" => html(WRITER).header("content-security-policy", "img-src 'none'; report-uri /report"),
        "/worker.js" => text(200, WORKER).header("content-type", "text/javascript"),
        "/held-until-done" => text(200, "").held_until(&done),
        "/done" => (done.cancel(), text(200, "")).1,
        _ => html("Unsubscribed"),
    })
}

#[test]
fn no_write_of_any_kind_gets_out_and_each_is_listed() {
    let site = writing_site();
    let read = visit("read", &site, &[]);
    assert_eq!(site.writes(), [""; 0]);
    assert_eq!([site.count("GET /"), site.count("GET /override"), site.count("GET /socket")], [1, 0, 0]);
    let expected = "DELETE a.test/fetch, GET a.test/override, PATCH a.test/fetch, POST a.test/beacon, POST a.test/fetch, \
        POST a.test/form, POST a.test/framed, POST a.test/mutation, POST a.test/ping, POST a.test/report, \
        POST a.test/shared, POST a.test/worker, POST b.test/third, PUT a.test/fetch, WEBSOCKET a.test/socket";
    assert_eq!(withheld(&read, "held_back").join(", "), expected);
    assert_eq!(markdown(&read), "Unsubscribing\n");
    assert_says(&read["final_url"], &format!("{}/#x", site.url));
}

#[test]
fn a_form_that_posts_itself_as_it_loads_and_a_service_worker_write_nothing() {
    let site = Site::new(|seen| {
        match seen.path.as_str() {
        "/" => html("<p>One moment</p><form method=post action=/confirm></form><script>document.forms[0].submit()</script>"),
        "/sw.js" => text(200, "oninstall = (event) => event.waitUntil(fetch('/install', {method: 'POST'}))")
            .header("content-type", "text/javascript"),
        "/offline" => html(
            "<script>const ask = () => setTimeout(() => navigator.serviceWorker.controller || ready || fetch('/again').then(ask), 50);
            let ready; ask(); navigator.serviceWorker.register('/sw.js'); navigator.serviceWorker.ready.then(() => (ready = true))</script>",
        ),
        _ => html("Confirmed"),
    }
    });
    let (confirm, offline) = (format!("{}/", site.url), format!("{}/offline", site.at("127.0.0.1")));
    let workspace = Workspace::new();
    let reads = Process::start(&mut workspace.operator(&["read", "--json", &confirm, &offline])).wait().results();
    assert_eq!(site.writes(), [""; 0]);
    assert_eq!(
        (markdown(&reads[0]), withheld(&reads[0], "held_back")),
        ("One moment\n", vec!["POST a.test/confirm".into()])
    );
    assert_eq!(withheld(&reads[1], "held_back"), ["POST 127.0.0.1/install"]);
}

#[test]
fn scripts_run_in_an_empty_browser_that_says_it_is_automated() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/graphql" => text(200, "late data").after(1200),
        _ => html(
            r#"<script>const had = localStorage.seen ?? "nothing"; localStorage.seen = "something";
            setTimeout(async () => {
              const data = await (await fetch("/graphql", {method: "POST", body: '{"query": "{ lamps }"}'})).text();
              requestAnimationFrame(() => (document.body.textContent = [had, navigator.webdriver, data].join()));
            }, 300)</script><body>Loading"#,
        )
        .header("set-cookie", "seen=1"),
    });
    for read in visit_all("read", &site, &["/", "/"], &[]) {
        assert_eq!((markdown(&read), &read["still_loading"]), ("nothing,true,late data\n", &false.into()));
    }
    assert_eq!(site.all("GET /").iter().map(|seen| seen.header("cookie")).collect::<Vec<_>>(), ["", ""]);
    assert!(site.seen().iter().all(|seen| seen.header("user-agent").ends_with(" (automated)")));
}

#[test]
fn a_move_to_another_site_gives_its_address_and_nothing_else() {
    let other = Site::page("<h1>Private</h1>");
    let there = format!("{}/private?x=1", other.at("b.test"));
    let canary = Site::start("127.0.0.2", Protocol::Plain, |_| html("Inside"));
    let (to, inward) = (there.clone(), format!("{}/", canary.at("127.0.0.2")));
    let to_canary = inward.clone();
    let site = Site::new(move |seen| match seen.path.as_str() {
        "/redirect" => redirect(&to),
        "/script" => html(format!("Here<script>location = '{to}'</script>")),
        "/late" => html(format!("Here<script>setTimeout(() => location.replace('{to}'), 700)</script>")),
        "/refresh" => html(format!("<meta http-equiv=refresh content='1; url={to}'>Here")),
        "/form" => {
            html(format!("Here<form method=post action='{to}'></form><script>document.forms[0].submit()</script>"))
        }
        "/from-frame" => html(format!("Here<iframe srcdoc=\"<script>top.location = '{to}'</script>\"></iframe>")),
        _ => redirect(&to_canary),
    });
    let (workspace, paths) = (Workspace::new(), ["/redirect", "/script", "/late", "/refresh", "/form", "/from-frame"]);
    let ended = workspace.visit("read", &site, &paths, &["--picture", "screen"]);
    assert_eq!((ended.code, ended.results().len()), (Some(2), paths.len()));
    for read in ended.results() {
        assert_eq!((&read["reason"], &read["refused_url"]), (&"SITE_REFUSED".into(), &there.as_str().into()), "{read}");
        assert!(["markdown", "picture", "title", "final_url"].iter().all(|key| read[key].is_null()), "{read}");
    }
    assert!(other.seen().is_empty());
    assert!(!workspace.everything_stored().contains("JFIF"), "a picture was stored");

    let reads = visit_all("read", &site, &["/late", "/inward"], &["--sites", "*"]);
    assert_eq!((markdown(&reads[0]), &reads[0]["final_url"]), ("# Private\n", &there.into()));
    assert_eq!((&reads[1]["reason"], &reads[1]["refused_url"]), (&"ADDRESS_REFUSED".into(), &inward.into()));
    assert_eq!((other.count("GET /private"), canary.seen().len()), (1, 0));
}

fn pixels(read: &Value) -> (Vec<u8>, (u16, u16)) {
    let file = std::fs::read(read["picture"].as_str().unwrap()).unwrap();
    let mut decoder = jpeg_decoder::Decoder::new(file.as_slice());
    let pixels = decoder.decode().unwrap();
    (pixels, decoder.info().map(|info| (info.width, info.height)).unwrap())
}

fn is_red(pixel: &[u8]) -> bool {
    pixel[0] > 200 && pixel[1] < 60
}

#[test]
fn frames_and_popups_of_other_sites_are_in_neither_text_nor_picture() {
    let other = Site::page("<body style=background:red>Theirs");
    let there = other.at("b.test");
    let site = Site::new(move |seen| {
        match seen.path.as_str() {
        "/" => html(format!(
            "Before<iframe src=/own></iframe>After<iframe src={there}/frame></iframe><iframe src=/hop></iframe>
            <object data={there}/object></object><iframe hidden src=/own></iframe><script>open('{there}/popup')</script>"
        )),
        "/hop" => redirect(&format!("{there}/hopped")),
        _ => html("Ours<iframe srcdoc=Innermost></iframe>"),
    }
    });
    let workspace = Workspace::new();
    let read = workspace.visit("read", &site, &["/"], &["--picture", "screen"]).passed();
    assert_eq!(markdown(&read), "Before\n\nOurs\n\nInnermost\n\nAfter\n");
    assert_eq!(
        withheld(&read, "blocked"),
        ["GET b.test/frame", "GET b.test/hopped", "GET b.test/object", "POPUP b.test/popup"]
    );
    assert!(other.seen().is_empty() && !pixels(&read).0.chunks(3).any(is_red));

    let read = workspace.visit("read", &site, &["/"], &["--picture", "screen", "--sites", "a.test,b.test"]).passed();
    assert!(
        markdown(&read).ends_with("After\n\nTheirs\n\nTheirs\n\nTheirs\n") && pixels(&read).0.chunks(3).any(is_red)
    );
    assert_eq!(other.count("GET /popup"), 0);
}

#[test]
fn same_host_loads_nothing_else_and_an_empty_page_explains_itself() {
    let other = Site::new(|_| text(200, "document.write('From the app')"));
    let site = Site::page(format!("<body><img src={0}/logo.png><script src={0}/app.js></script>", other.at("b.test")));
    let read = visit("read", &site, &["--resources", "same_host"]);
    assert_eq!((markdown(&read), other.seen().len()), ("", 0));
    assert_eq!(withheld(&read, "blocked"), ["GET b.test/app.js", "GET b.test/logo.png"]);
    assert_says(&read["blocked"][0]["why"], "same_host");
    assert_eq!(markdown(&visit("read", &site, &[])), "From the app\n");
}

#[test]
fn pictures_have_their_stated_sizes() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/red.svg" => text(200, "<svg xmlns='http://www.w3.org/2000/svg' style='background: red'/>")
            .header("content-type", "image/svg+xml"),
        path => html(format!(
            "<body style=margin:0><div style=height:{}px></div><img src=/red.svg loading=lazy style='display: block; width: 100%; height: 100px'>",
            &path[1..]
        )),
    });
    let workspace = Workspace::new();
    let screen = workspace.visit("read", &site, &["/5900"], &["--picture", "screen", "--text", "none"]).passed();
    assert_eq!((pixels(&screen).1, &screen["markdown"]), ((1280, 800), &Value::Null));
    let reads = workspace.visit("read", &site, &["/5900", "/50000"], &["--picture", "full"]).results();
    let (full, size) = pixels(&reads[0]);
    assert_eq!((size, &reads[0]["picture_cut"]), ((1280, 6000), &false.into()));
    assert!(is_red(&full[full.len() - 3..]), "the lazy picture at the foot is missing");
    assert_eq!((pixels(&reads[1]).1, &reads[1]["picture_cut"]), ((1280, 10_000), &true.into()));
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

#[test]
fn pages_and_text_files_are_read_in_their_declared_encodings() {
    use encoding_rs::{EUC_KR, KOI8_R, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
    let encode = |encoding: &'static encoding_rs::Encoding, text: &str| encoding.encode(text).0.into_owned();
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let xml = "<?xml version='1.0' encoding='koi8-r'?><a>Привет</a>";
    let cases = [
        ("text/html; charset=shift_jis", encode(SHIFT_JIS, "<p>日本語"), "日本語\n"),
        ("text/html", encode(WINDOWS_1251, "<meta charset=windows-1251><p>Привет"), "Привет\n"),
        ("text/html; charset=latin1", utf16("<p>Grüße"), "Grüße\n"),
        (
            "application/xhtml+xml",
            "<html xmlns='http://www.w3.org/1999/xhtml'><body><h1>é</h1></body></html>".into(),
            "# é\n",
        ),
        ("text/plain; charset=\"EUC-KR\"", encode(EUC_KR, "한국어  *x*\n"), "한국어  *x*\n"),
        ("text/plain", encode(WINDOWS_1252, "café au lait"), "café au lait"),
        ("text/markdown", "# Ünï <script>location = '/no'</script>".into(), "# Ünï <script>location = '/no'</script>"),
        ("text/csv", utf16("a,b\n1,é\n"), "a,b\n1,é\n"),
        ("application/ld+json", gzip("{\"a\": \"😀\"}".as_bytes()), "{\"a\": \"😀\"}"),
        ("application/xml", encode(KOI8_R, xml), xml),
        ("application/x-yaml", "a: ö".into(), "a: ö"),
    ];
    let served = cases.clone();
    let site = Site::new(move |seen| {
        let (kind, body, _) = &served[seen.path[1..].parse::<usize>().unwrap()];
        let reply = typed(kind, body.clone());
        if body.starts_with(&[0x1f, 0x8b]) { reply.header("content-encoding", "gzip") } else { reply }
    });
    let paths: Vec<String> = (0..cases.len()).map(|index| format!("/{index}")).collect();
    let reads = visit_all("read", &site, &paths.iter().map(String::as_str).collect::<Vec<_>>(), &[]);
    assert_eq!(reads.iter().map(markdown).collect::<Vec<_>>(), cases.map(|(.., text)| text));
    assert_eq!(site.seen().len(), paths.len());
}

#[test]
fn a_pdf_an_image_and_a_download_are_refused_with_their_types() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/pdf" => typed("application/pdf", "%PDF-1.7").endless(),
        "/png" => typed("image/png", "x"),
        "/svg" => typed("image/svg+xml", "<svg/>"),
        "/zip" => typed("application/zip", "PK"),
        "/export" => typed("text/csv", "a,b").header("content-disposition", "attachment; filename=a.csv"),
        "/untyped" => text(200, "GIF89a\u{1}\0\u{1}\0"),
        "/unknown" => text(200, "\0\u{1}\u{2}"),
        _ => html("<script>location = '/pdf'</script>"),
    });
    let cases = [
        ("/pdf", "a PDF (application/pdf)"),
        ("/png", "an image (image/png)"),
        ("/svg", "an image (image/svg+xml)"),
        ("/zip", "a download (application/zip)"),
        ("/export", "a download (text/csv)"),
        ("/untyped", "image/gif"),
        ("/unknown", "a download (of no declared type)"),
        ("/to-pdf", "a PDF (application/pdf)"),
    ];
    let reads = visit_all("read", &site, &cases.map(|(path, _)| path), &["--picture", "screen"]);
    for (read, (_, words)) in reads.iter().zip(cases) {
        assert_eq!((&read["status"], &read["reason"]), (&"blocked".into(), &"NOT_A_PAGE".into()), "{read}");
        assert_says(&read["message"], words);
        assert!(read["markdown"].is_null() && read["picture"].is_null());
    }
}

#[test]
fn what_has_loaded_when_the_wait_ends_is_returned() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/stream" => html(format!("<p>So far</p>{}", " ".repeat(2000))).endless(),
        "/data" => html("<p>So far</p><script>fetch('/silent')</script>"),
        "/spin" => html("<p>So far</p><script>onload = () => setInterval(() => { for (;;); })</script>"),
        "/leaving" => html("<p>So far</p><script>onload = () => (location = '/silent')</script>"),
        "/log" => typed("text/plain", "So far\n").endless(),
        _ => never(),
    });
    let paths = ["/stream", "/data", "/spin", "/leaving", "/log", "/silent"];
    let reads = visit_all("read", &site, &paths, &["--concurrency", "6", "--picture", "screen"]);
    for read in reads {
        if read["url"].as_str().unwrap().ends_with("/silent") {
            assert_says(&read["message"], "did not answer in 15s");
        } else {
            assert_eq!((markdown(&read), &read["still_loading"]), ("So far\n", &true.into()), "{read}");
        }
    }
    assert!(paths[..5].iter().all(|path| site.count(&format!("GET {path}")) == 1));
    Workspace::new().visit("read", &site, &["/"], &["--wait", "16s"]).refused(&["at most 15s"]);
}

/// Pages that show "Done" only once they have been drawn.
const WAITING_TO_BE_DRAWN: [&str; 7] = [
    "<img loading=lazy src=/lazy width=9 height=9 onerror=done()>",
    "<script>const later = (frames) => (frames ? requestAnimationFrame(() => later(frames - 1)) : done()); later(4)</script>",
    "<script>new IntersectionObserver(() => (self.timer ??= setTimeout(done, 300))).observe(document.body)</script>",
    "<style>@keyframes in { from { opacity: 0 } }</style><p style='position: fixed; animation: in 1.4s step-end'>Done",
    "<style>@keyframes out { to { opacity: 0 } }</style><hr style='animation: out 1.4s' onanimationend=fetch('/data').then(done)>",
    // These two load until they have been drawn.
    "<script>fetch('/held'); new IntersectionObserver(() => (self.asked ??= fetch('/drawn').then(done))).observe(document.body)</script>",
    "<script>fetch('/held'); requestAnimationFrame(() => fetch('/drawn').then(done))</script>",
];

#[test]
fn what_waits_to_be_drawn_is_read() {
    let workspace = Workspace::new();
    for page in WAITING_TO_BE_DRAWN {
        let drawn = tokio_util::sync::CancellationToken::new();
        let site = Site::new(move |seen| match seen.path.as_str() {
            "/" => html(format!("<body><script>const done = () => document.body.append('Done')</script>{page}")),
            "/held" => text(200, "").held_until(&drawn),
            "/drawn" => (drawn.cancel(), text(200, "")).1,
            _ => text(200, ""),
        });
        let read = workspace.visit("read", &site, &["/"], &[]).passed();
        assert_eq!((markdown(&read), &read["still_loading"]), ("Done\n", &false.into()), "{page}");
    }
}

#[test]
fn a_page_is_never_told_that_it_loads_unseen() {
    let site = Site::page(
        "<body><script>document.write(`${document.hidden} ${document.visibilityState} ${document.hasFocus()}`);
        onfocus = document.onvisibilitychange = () => fetch('/again')</script>",
    );
    assert_eq!(markdown(&visit("read", &site, &[])), "false visible true\n");
    assert_eq!(site.count("GET /again"), 0);
}

#[test]
fn a_page_that_never_stops_chattering_is_read_without_the_whole_wait() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/" => html(
            "<p>Live</p><img src=/hangs><script>new EventSource('/events'); let n = 0;
            (function poll() { fetch('/poll/' + n++).then(() => setTimeout(poll, 50)) })()</script>",
        ),
        "/events" => typed("text/event-stream", "data: 1\n\n").endless(),
        "/hangs" => never(),
        _ => text(200, ""),
    });
    assert_eq!(visit("read", &site, &[])["still_loading"], false);
}

#[test]
fn text_is_cut_at_three_megabytes_and_hostile_pages_cost_only_their_own_read() {
    let bomb = gzip(&"é".repeat(500_000).into_bytes()).repeat(1000);
    let site = Site::new(move |seen| match seen.path.as_str() {
        "/long" => html(
            "<script>document.write(`<p style=content-visibility:auto>${'word '.repeat(2000)}`.repeat(400))</script>",
        ),
        "/bomb" => typed("text/plain", bomb.clone()).header("content-encoding", "gzip"),
        "/deep" => html(format!("{}Bottom", "<ul><li><blockquote><b>".repeat(3000))),
        "/spans" => html(format!("<table><tr><th>a<th>b{}", "<tr><td colspan=1000 rowspan=60000>x".repeat(300))),
        _ => html(
            "<form><input name=childNodes><input name=getAttribute><input name=localName>Kept<script>document.forms[0].append('\\ud800')</script>",
        ),
    });
    let reads = visit_all("read", &site, &["/long", "/bomb", "/deep", "/spans", "/clobbered"], &[]);
    for read in &reads[..2] {
        assert!(
            read["text_cut"] == true && (2_999_000..=3_000_000).contains(&markdown(read).len()),
            "{}",
            read["message"]
        );
    }
    assert!(markdown(&reads[2]).contains("Bottom") && markdown(&reads[2]).len() < 1000);
    assert!(markdown(&reads[3]).len() < 300_000);
    assert_eq!(markdown(&reads[4]), "Kept\u{fffd}\n");
}

#[test]
fn a_long_page_is_read_in_parts_from_its_one_visit() {
    let site = Site::page((0..150).map(|number| format!("<p>Absatz {number} über Lampen")).collect::<String>());
    let workspace = Workspace::new();
    let first = workspace.visit("read", &site, &["/"], &["--part-bytes", "1000"]).passed();
    let part = |number: u64| {
        workspace.output(&["read", "--from", first["id"].as_str().unwrap(), "--part", &number.to_string()])
    };
    assert_eq!(first["parts"], 4);
    let parts: Vec<String> = [markdown(&first).to_owned()].into_iter().chain((2..=4).map(|n| part(n).stdout)).collect();
    assert!(parts.iter().all(|part| part.len() <= 1000 && part.starts_with("Absatz")));
    let whole: Vec<String> = (0..150).map(|number| format!("Absatz {number} über Lampen\n")).collect();
    assert_eq!(parts.concat(), whole.join("\n"));
    part(5).refused(&["4 parts"]);
    assert_eq!(site.seen().len(), 1);
    assert!(workspace.output(&["list"]).stdout.contains(first["id"].as_str().unwrap()));
}

#[test]
fn markdown_keeps_structure_and_leaves_out_what_nobody_sees() {
    let site = Site::page(include_str!("pages/article.html"));
    let expected = include_str!("pages/article.md").replace("SITE", &site.url);
    assert_eq!(markdown(&visit("read", &site, &[])), expected);
    let whole = visit("read", &site, &["--text", "whole"]);
    assert_eq!(markdown(&whole), format!("[Home]({0}/) [Shop]({0}/shop)\n\n{expected}\nSmall print\n", site.url));
}

#[test]
fn the_main_content_is_found_on_a_page_that_does_not_mark_it() {
    let site = Site::page(
        "<header><a href=/>Logo</a></header><div class='page has-sidebar'><div id=sidebar>Categories</div>
        <h1>Lamps</h1><p>We have forty lamps, for desks and for floors.</div><div class=cookie-banner>Agree</div><footer>Imprint",
    );
    assert_eq!(markdown(&visit("read", &site, &[])), "# Lamps\n\nWe have forty lamps, for desks and for floors.\n");
}

#[test]
fn a_reads_text_is_the_pages_whatever_its_cookies_and_samples() {
    const TEXT: &str = "Send Bearer abcd1234abcd1234abcd or k3J9x0Qa";
    let site = Site::new(|_| html(format!("<title>{TEXT}</title><p>{TEXT}")).header("set-cookie", "sid=k3J9x0Qa"));
    let read = visit("read", &site, &[]);
    assert_eq!((markdown(&read).trim_end(), &read["title"]), (TEXT, &TEXT.into()));
}

#[test]
fn markup_too_large_for_the_browsers_connection_is_not_asked_for() {
    // As JSON, each of these characters takes six bytes.
    let site = Site::page(r"<p>Lamps<script>document.body.append(new Comment('\x01'.repeat(45e6)))</script>");
    assert_eq!((markdown(&visit("read", &site, &[])), site.count("GET /")), ("Lamps\n", 1));
}

#[test]
fn a_node_that_has_served_only_visits_still_reads_checks_and_runs() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/inner" => html("<p>Framed"),
        _ => html(
            "<div id=host></div><iframe src=/inner></iframe><button onclick=\"textContent = document.visibilityState\">\
             Go</button><script>host.attachShadow({mode: 'closed'}).innerHTML = '<p>Closed'</script>",
        ),
    });
    let farm = Farm::start(&[]);
    let _node = farm.node("only", 1);
    // The first contexts were made before any visit came, with all that a run needs.
    for _ in 0..4 {
        let read = farm.call(&["read", &site.url, "--picture", "full"]).wait().passed();
        assert_eq!(markdown(&read), "Closed\n\nFramed\n\nGo\n");
    }
    let report = farm.call(&["check", &site.url]).wait().passed();
    assert!(broken_rules(&report, "accessibility").contains(&"frame-title"), "{report}");
    farm.run(&site, "steps: [{click: {text: Go}, expect: {text: visible}}]").passed();
}
