//! The screen, language and clock that a run asks for, judged by what pages and their servers see.

use crate::harness::*;

/// Reports what `who` sees. A worker has no media queries.
fn report(who: &str) -> String {
    format!(
        "fetch('/seen/{who}?' + new URLSearchParams({{facts: [navigator.language, (1234.5).toLocaleString(),
            new Date(0).getHours(), self.matchMedia?.('(prefers-color-scheme: dark)').matches]}}));"
    )
}

fn reporting_site() -> Site {
    Site::start("127.0.0.1", Protocol::Tls, |seen| {
        match seen.path.as_str() {
        "/" => html(format!(
            "<script>{} new Worker('/worker.js'); new SharedWorker('/shared.js'); navigator.serviceWorker.register('/service.js');</script>
            <iframe src=//{}/frame></iframe><a href=/tab target=_blank>Open</a>",
            report("page"),
            seen.header("host").replace("a.", "b.")
        )),
        "/frame" | "/tab" => html(format!("<script>{}</script>", report(&seen.path[1..]))),
        path if path.ends_with(".js") => {
            text(200, report(path[1..].trim_end_matches(".js"))).header("content-type", "text/javascript")
        }
        _ => text(200, ""),
    }
    })
}

#[test]
fn locale_time_zone_and_colours_reach_every_frame_tab_and_worker_of_one_run() {
    let (site, plain, workspace) = (reporting_site(), reporting_site(), Workspace::new());
    let steps = "steps: [{click: {text: Open}}, {check: {text: Never shown}}]";
    let files = [(&site, "locale: de-de\ntime_zone: Asia/Tokyo\ncolor_scheme: dark\n"), (&plain, "")]
        .map(|(site, keys)| workspace.file(run_file(site, &format!("{keys}{steps}"))));
    let runs = Process::start(&mut workspace.operator(&["run", "--concurrency", "2", &files[0], &files[1]]));
    for who in ["page", "frame", "tab", "worker", "shared", "service"] {
        let (line, has_screen) = (format!("GET /seen/{who}"), ["page", "frame", "tab"].contains(&who));
        for (site, facts, is_dark, languages) in
            [(&site, "de-DE,1.234,5,9,", "true", "de-DE,de;q=0.9"), (&plain, "en-US,1,234.5,0,", "false", "en-US")]
        {
            site.wait_for(&line);
            let seen = &site.all(&line)[0];
            assert_eq!(seen.field("facts"), format!("{facts}{}", if has_screen { is_dark } else { "" }), "{who}");
            assert!(seen.header("accept-language").starts_with(languages), "{who}: {:?}", seen.headers);
            assert!(seen.header("user-agent").contains("Linux x"), "{who}: {:?}", seen.headers);
        }
    }
    runs.signal(Signal::INT);
    runs.wait();
}

fn picture_size(path: &serde_json::Value) -> (u16, u16) {
    let mut decoder = jpeg_decoder::Decoder::new(std::fs::File::open(path.as_str().unwrap()).unwrap());
    decoder.read_info().unwrap();
    decoder.info().map(|info| (info.width, info.height)).unwrap()
}

#[test]
fn the_viewport_sizes_the_page_and_its_pictures() {
    let site = Site::page(
        "<button style='position:fixed;left:600px;top:400px' onclick=\"fetch('/size?' + [innerWidth, innerHeight, devicePixelRatio])\">Go</button>",
    );
    let workspace = Workspace::new();
    let result =
        workspace.run(&site, "viewport: {width: 700, height: 500, scale: 2}\nsteps: [{click: {text: Go}}]").passed();
    assert_eq!(site.all("GET /size")[0].query, "700,500,2");
    assert_eq!(picture_size(&result["steps"][1]["before"]), (1400, 1000));
    assert_eq!(result["steps"][1]["element"]["x"], 1200);
}

#[test]
fn a_phone_taps_on_pages_that_fit_are_shrunk_or_overflow() {
    let site = Site::start("127.0.0.1", Protocol::Tls, |seen| {
        let button = |name: &str, style: &str| {
            format!(
                "<button style='{style}' ontouchend=\"this.touched = event.isTrusted\"
                onclick=\"fetch('/tapped?{name},' + [this.touched, matchMedia('(pointer: coarse)').matches])\">{name}</button>"
            )
        };
        let meta = "<meta name=viewport content='width=device-width,initial-scale=1'>";
        let frame = format!("<iframe src=//{}/frame></iframe>", seen.header("host").replace("a.", "b."));
        match seen.path.as_str() {
            "/" => html(format!(
                "{meta}<script>document.write('Width ' + innerWidth)</script>{}<input aria-label=Name>
                <select aria-label=Size onchange=\"fetch('/tapped?' + previousElementSibling.value + value)\"><option>S<option>M</select>",
                button("fits", "")
            )),
            "/shrunk" => html(format!("{}{frame}", button("shrunk", "margin:1500px 0 0 800px"))),
            "/wide" => html(format!("{meta}<div style='width:1500px;height:3000px'></div>{}{frame}", button("wide", "margin-left:900px"))),
            _ => html(button("framed", "margin:60px")),
        }
    });
    let steps = "
        device: phone
        steps:
          - check: {text: Width 390}
          - click: {text: fits}
          - type: {into: {label: Name}, text: Ada}
          - select: {from: {label: Size}, option: M}
          - goto: /shrunk
          - click: {text: shrunk}
          - click: {text: framed}
          - goto: /wide
          - click: {text: wide}
          - click: {text: framed}";
    run(&site, steps).passed();
    let taps: Vec<String> = site.all("GET /tapped").into_iter().map(|seen| seen.query).collect();
    assert_eq!(taps.join(" ").replace(",true,true", "!"), "fits! AdaM shrunk! framed! wide! framed!");
    for line in ["GET /", "GET /frame"] {
        let seen = &site.all(line)[0];
        assert!(seen.header("user-agent").contains("Android") && seen.header("user-agent").contains("Mobile"));
        assert_eq!((seen.header("sec-ch-ua-mobile"), seen.header("sec-ch-ua-platform")), ("?1", "\"Android\""));
    }
}

#[test]
fn a_bad_setting_is_refused_before_any_page_opens() {
    let (site, workspace) = (Site::page(""), Workspace::new());
    for (setting, words) in [
        ("viewport: {width: 10}", "from 200 to 3840"),
        ("viewport: {width: 3840, height: 2160, scale: 2}", "more than a 4K screen"),
        ("device: tablet", "desktop, phone"),
        ("locale: en_US", "pt-BR"),
        ("locale: \"de\\r\\nX: 1\"", "not a language tag"),
        ("time_zone: +02:00", "Europe/Berlin"),
        ("colour_scheme: dark", "did you mean `color_scheme`"),
        ("downloads: {keep: true, max_mib: 25}", "from 1 to 24"),
        ("downloads: {max_mib: 5}", "keep: true"),
        ("steps: [{press: Enter, dialog: dismiss, answer: x}]", "keep one"),
    ] {
        workspace.output(&["validate", &workspace.file(run_file(&site, setting))]).refused(&[words]);
    }
    let result = workspace.run(&site, "time_zone: Europe/Atlantis").stopped("blocked", "INVALID_ARGUMENT");
    assert_says(&result["message"], "`time_zone` is not in the IANA database");
    assert!(site.seen().is_empty());
}

#[test]
fn a_page_and_its_frames_are_told_of_a_window_as_large_as_the_viewport() {
    let site = Site::new(|seen| {
        let popup = "<button onclick='w = window.open(); w.document.write(`popup ${w.outerWidth}x${w.outerHeight}`)'>Open</button>";
        let frame = format!("{popup}<iframe src=//{}/frame></iframe>", seen.header("host").replace("a.", "b."));
        let frame = if seen.path == "/" { frame.as_str() } else { "" };
        html(format!(
            "<script>document.write(`${{location.pathname}} ${{outerWidth}}x${{outerHeight}}`)</script>{frame}"
        ))
    });
    for (settings, size) in [("", "1280x800"), ("viewport: {width: 1600, height: 900}", "1600x900")] {
        let checks = format!("{{check: {{text: / {size}}}}}, {{check: {{text: /frame {size}}}}}");
        let popup = format!("{{click: {{text: Open}}, expect: {{text: popup {size}}}}}");
        run(&site, &format!("{settings}\nsteps: [{checks}, {popup}]")).passed();
    }
}
