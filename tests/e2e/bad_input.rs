//! Run files and settings as people get them wrong.

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn a_bad_file_exits_2_with_its_line_and_the_fix_before_any_page_opens() {
    let (site, workspace) = (Site::page(""), Workspace::new());
    let good = workspace.file(run_file(&site, ""));
    let too_many = format!("steps:\n{}", "- press: Tab\n".repeat(100));
    for (rest, words) in [
        ("steps:\n- clik: {text: Go}", &["line 3", "`clik`", "did you mean `click`"][..]),
        ("steps:\n- click: {text: Go}\n  expct: {text: x}", &["line 4", "did you mean `expect`"]),
        ("steps:\n- click: Go", &["line 3", "{text: Sign in}"]),
        ("steps:\n- click: {text: Go}\n  press: Enter", &["line 4", "start a new step"]),
        ("steps:\n- click: {name: Go}", &["line 3", "`name` goes with `role`"]),
        ("steps:\n- check:\n    text: Order #12", &["line 4", "quotes"]),
        ("steps:\n- wait: 500", &["line 3", "500ms"]),
        ("steps:\n- press: Entr", &["line 3", "Enter"]),
        ("steps:\n- goto: file:///etc/passwd", &["line 3", "`file:`", "https://"]),
        ("steps:\n- {click: {text: Go}, effect: continue}", &["line 3", "effect: pay"]),
        ("steps:\n- extract: {pattern: '(', as: x}", &["line 3", "regular expression"]),
        ("steps:\n- type: {into: {label: A}, secret: pin}", &["line 3", "`secrets`"]),
        ("steps:\n\t- press: Tab", &["line 3", "spaces"]),
        (&too_many, &["line 2", "101 steps", "budget.steps"]),
        ("budget: {steps: many}", &["line 2", "whole number"]),
        ("url: https://b.test/", &["line 2", "already given on line 1"]),
        ("sites: []", &["line 2", "`sites` is empty"]),
        ("sites: ''", &["line 2", "not a site"]),
        ("sites: [',']", &["line 2", "not a site"]),
        ("secrets:\n  pin: {env: PADDOCK_TEST_UNSET}", &["line 3", "PADDOCK_TEST_UNSET", "export"]),
        (
            "secrets: {x.username: {value: a}, x.password: {value: b}}\nbasic_auth: [{login: x}]",
            &["line 3", "an entry of `logins`"],
        ),
        ("logins:\n  shop: {username: ada}", &["line 3", "`username` and `password`"]),
        ("secrets:\n  pin: {value: abc, totp: true}", &["line 3", "not a TOTP seed"]),
    ] {
        let bad = workspace.file(run_file(&site, "") + rest);
        Process::start(&mut workspace.operator(&["run", &good, &bad]))
            .wait()
            .refused(&[&[bad.as_str()], words].concat());
    }
    let bomb =
        (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    for (content, word) in [
        (&b""[..], "empty"),
        (b"# nothing\n", "empty"),
        (b"url: caf\xe9", "UTF-8"),
        (b"```yaml\nurl: https://a.test/\n```\n", "remove the ```"),
        (b"// note\n{\n\"url\": \"https://a.test/\"}", "start a comment with `#`"),
        ("url:\u{a0}https://a.test/\nsites: a.test\n".as_bytes(), "no-break space"),
        (bomb.as_bytes(), "simplify"),
        (&[b'['; 9999], "line 1"),
    ] {
        workspace.output(&["validate", &workspace.file(content)]).refused(&[word]);
    }
    assert!(site.seen().is_empty());
}

#[test]
fn a_file_gives_the_same_run_however_it_was_saved() {
    let workspace = Workspace::new();
    let validate = |content: &[u8]| {
        serde_json::from_str::<Value>(&workspace.output(&["validate", &workspace.file(content)]).stdout).unwrap()
    };
    let yaml = "url: https://Shop.example.com\nbudget: {cost_usd: 0.25}\nsteps:\n  - type: {into: {label: no}, text: 01.50}\n  - wait: 0.5s\n    expect: {text: 😀}\n";
    let normal = validate(yaml.as_bytes());
    let expected = json!({
        "url": "https://shop.example.com/", "sites": ["shop.example.com"], "resources": "public",
        "budget": {"time": "270s", "step_time": "45s", "steps": 100, "replans": 3, "cost_usd": 0.25},
        "steps": [{"type": {"into": {"label": "no"}, "text": "01.50"}}, {"wait": "0.5s", "expect": {"text": "😀"}}],
    });
    assert_eq!(normal, expected);
    let utf16: Vec<u8> = format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let json = format!("{normal:#}").replace("  ", "\t").replace('😀', "\\ud83d\\ude00");
    for content in [format!("\u{feff}---\n{yaml}...\n").replace('\n', "\r\n").as_bytes(), &utf16, json.as_bytes()] {
        assert_eq!(validate(content), normal);
    }
}

#[test]
fn validate_never_prints_a_secret() {
    let workspace = Workspace::new();
    for rest in [
        "secrets: {a: {value: hunter2}, b: {env: PIN}}\nsteps: [{type: {into: {label: Password}, text: hunter2}}]",
        "secrets: {a: hunter2}",
        "secrets: {a: {value: x,hunter2}}",
        "steps: [{type: {into: {label: A}, secret: hunter2}}]",
    ] {
        let file = workspace.file(format!("url: https://a.test/\n{rest}"));
        let ended = Process::start(workspace.paddock(&["validate", &file]).env("PIN", "hunter2")).wait();
        assert!(matches!(ended.code, Some(0 | 2)) && !(ended.stdout + &ended.stderr).contains("hunter2"), "{rest}");
    }
}

#[test]
fn a_missing_or_broken_dependency_says_how_to_get_it() {
    let (site, workspace) = (Site::page(""), Workspace::new());
    Process::start(workspace.command(&site, "").args(["--browser", "/no/such/browser"]))
        .wait()
        .refused(&["apt-get install chromium-headless-shell"]);
    Process::start(workspace.command(&site, "").env("PATH", "")).wait().refused(&["apt-get install redis-server"]);

    let folder =
        tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755)).tempdir().unwrap();
    for (name, script, words) in [
        ("snap", "exec /snap/bin/chromium", "is a snap"),
        ("boxed", "echo 'No usable sandbox!' >&2", "sandbox cannot start"),
    ] {
        // Written by another process, so that no child of this one holds it open when it is run.
        let browser = folder.path().join(format!("{name}-browser"));
        let write = "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\" && chmod 755 \"$0\"";
        assert!(
            std::process::Command::new("sh").args(["-c", write]).arg(&browser).arg(script).status().unwrap().success()
        );
        let doctor = workspace.output(&["doctor", "--browser", browser.to_str().unwrap()]);
        assert!(doctor.code == Some(2) && doctor.stdout.contains(words), "{doctor:?}");
    }
    assert_eq!(workspace.output(&["doctor"]).code, Some(0));
}

#[test]
fn unsafe_settings_are_refused() {
    let (site, workspace) = (Site::page(""), Workspace::new());
    Process::start(workspace.command(&site, "").args(["--server", "http://127.0.0.1:1"]))
        .wait()
        .refused(&["cannot go with --server"]);
    let farm = Farm::start(&[]);
    Process::start(coordinator_command(&farm.workspace, "127.0.0.1:0").env("PADDOCK_MASTER_KEY", "x".repeat(32)))
        .wait()
        .refused(&["another master key"]);
    let _redis = start_redis(&workspace, &["--maxmemory-policy", "allkeys-lru"]);
    Process::start(&mut coordinator_command(&workspace, "127.0.0.1:0"))
        .wait()
        .refused(&["maxmemory-policy noeviction"]);
    Process::start(&mut coordinator_command(&workspace, "0.0.0.0:0")).wait().refused(&["--tls-cert"]);
    let empty = Workspace::new();
    let _redis = start_redis(&empty, &[]);
    Process::start(coordinator_command(&empty, "127.0.0.1:0").env_remove("PADDOCK_API_KEY"))
        .wait()
        .refused(&["PADDOCK_API_KEY"]);
}
