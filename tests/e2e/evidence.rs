//! What a run stores, and what it never does.

use crate::harness::*;

#[test]
fn each_picture_shows_its_own_step_with_runs_side_by_side() {
    let paint = |count: &str| format!("document.body.style.background = `rgb(${{{count} * 30}} 128 128)`");
    let site = Site::new(move |seen| {
        html(format!(
            "<body><button onclick=\"count++; {0}\">Paint</button><a href=# onclick=\"href = '/?n=' + (count + 1)\">Load</a><script>count = +'{1}'; {0}</script>",
            paint("count"),
            seen.field("n")
        ))
    });
    let workspace = Workspace::new();
    let file = workspace
        .file(run_file(&site, &format!("steps:\n{}", "- click: {text: Paint}\n- click: {text: Load}\n".repeat(3))));
    let results =
        Process::start(&mut workspace.operator(&["run", "--json", "--concurrency", "3", &file, &file, &file]))
            .wait()
            .results();
    assert_eq!(results.len(), 3);
    for steps in results.iter().map(|result| result["steps"].as_array().unwrap()) {
        let count = |picture| (f64::from(pixel(picture, 600, 400)[0]) / 30.0).round() as usize;
        assert_eq!(pixel(&steps[0]["before"], 600, 400), [255; 3]);
        assert_eq!(steps.iter().map(|step| count(&step["after"])).collect::<Vec<_>>(), [0, 1, 2, 3, 4, 5, 6]);
        assert_eq!(steps[1..].iter().map(|step| count(&step["before"])).collect::<Vec<_>>(), [0, 1, 2, 3, 4, 5]);
    }
}

#[test]
fn a_picture_is_drawn_to_its_edges_after_a_scroll_of_any_length() {
    let site =
        Site::page(format!("<body style=margin:0>{}", "<div style=height:50px;background:red></div>".repeat(400)));
    let steps = [100, 400, 511, 700, 5000, -300, -900].map(|by| format!("{{scroll: {{by: {by}}}}}")).join(", ");
    let workspace = Workspace::new();
    let result = workspace.run(&site, &format!("steps: [{steps}]")).passed();
    for (step, y) in result["steps"].as_array().unwrap().iter().flat_map(|step| [(step, 0), (step, 400), (step, 799)]) {
        assert!(pixel(&step["after"], 600, y)[1] < 30, "row {y} of {step}");
    }
}

#[test]
fn a_picture_is_not_reused_once_the_page_has_changed() {
    let site = Site::page(
        "<body><script>setTimeout(() => { document.body.innerHTML = '<button>Go</button>'; document.body.style.background = 'black' }, 150)</script>",
    );
    let workspace = Workspace::new();
    let result = workspace.run(&site, "steps: [{click: {text: Go}}]").passed();
    assert!(pixel(&result["steps"][1]["before"], 600, 400)[0] < 10);
}

#[test]
fn a_record_holds_the_steps_errors_and_the_terminal_shows_them_as_text() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/" => html(
            "<button onclick=\"console.error('out of', 3); fetch('/missing'); null.x\">Go</button> \u{1b}[2J\u{9b}31m",
        ),
        _ => text(404, ""),
    });
    let ended = run(&site, "budget: {step_time: 2s}\nsteps: [{click: {text: Go}}, {check: {text: Done}}]");
    let step = &ended.stopped("failed", "CHECK_FAILED")["steps"][1];
    assert_eq!(
        (&step["action"], &step["element"]["description"]),
        (&r#"click text "Go""#.into(), &r#"button "Go""#.into())
    );
    assert_eq!(
        (&step["url"], &step["console_errors"][0], &step["requests"][0]["status"]),
        (&format!("{}/", site.url).into(), &"out of 3".into(), &404.into())
    );
    assert_says(&step["console_errors"][1], "TypeError");
    assert!(!(ended.stderr + &ended.stdout).contains(['\u{1b}', '\u{9b}']));
}

#[test]
fn no_secret_is_stored_printed_or_pictured() {
    let (declared, literal) = ("swordfish & 99 ü", "typed-literally-42");
    let site = Site::page(
        "<style>input, p { position: absolute; margin: 0; width: 400px; font-size: 30px; background: white } </style>
        <form method=post action=/login oninput=\"const v = event.target.value; console.error(v, btoa(unescape(encodeURIComponent(v))));
          history.replaceState(0, '', '?q=' + encodeURIComponent(v)); echo.innerHTML = `<b>${v.slice(0, 4)}</b>${v.slice(4)}`\">
        <input name=token aria-label=Token style=top:100px><input name=pw type=password aria-label=Password style=top:200px>
        <p id=echo style=top:300px></p><button type=button onclick=\"pw.type = 'text'\">Show</button><button>Sign in</button></form>",
    );
    let workspace = Workspace::new();
    let steps = format!(
        "secrets: {{token: {{env: TOKEN}}}}
steps:
- type: {{into: {{label: Token}}, secret: token}}
- extract: {{from: {{css: '#echo'}}, as: echo}}
- type: {{into: {{label: Password}}, text: {literal}}}
- click: {{text: Show}}
- click: {{text: Sign in}}"
    );
    let ended =
        Process::start(workspace.command(&site, &steps).env("TOKEN", declared).env("PADDOCK_LOG", "paddock=trace"))
            .wait();
    let result = ended.passed();
    let posted = &site.all("POST /login")[0];
    assert_eq!((posted.field("token").as_str(), posted.field("pw").as_str()), (declared, literal));
    let everything = workspace.everything_stored() + &ended.stdout + &ended.stderr;
    for trace in ["swordfish", "c3dvcmRmaXNo", "typed-literally", "dHlwZWQtbGl0"] {
        assert!(!everything.contains(trace), "{trace}");
    }
    assert_eq!(result["output"]["echo"], "<secret:token>");
    assert!(result["steps"][1]["after"].is_null() && result["steps"][3]["after"].is_null());
    for (x, y) in [115, 215, 315].into_iter().flat_map(|y| (20..200).step_by(9).map(move |x| (x, y))).step_by(7) {
        assert!(pixel(&result["steps"][4]["after"], x, y).iter().all(|channel| *channel < 40), "at {x}, {y}");
    }
}

#[test]
fn a_secret_is_typed_only_on_its_own_sites() {
    let site = Site::new(|seen| match seen.path.as_str() {
        "/" => html(format!("<iframe src=//{}/frame></iframe>", seen.header("host").replace("a.", "b."))),
        _ => html("<input aria-label=Card oninput=\"fetch('/typed')\">"),
    });
    let steps = "secrets: {card: {value: '42424242'}}\nsteps: [{type: {into: {label: Card}, secret: card}}]";
    assert_says(
        &run(&site, steps).stopped("blocked", "POLICY_DENIED")["message"],
        "add that host to `secrets.card.sites`",
    );
    assert_eq!(site.count("GET /typed"), 0);
    run(&site, &steps.replace("'42424242'", "'42424242', sites: [b.test]")).passed();
    assert_eq!(site.count("GET /typed"), 1);
}
