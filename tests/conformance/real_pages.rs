//! Reads and checks of Python's manual, as Debian's `python3-doc` has it.

use std::path::Path;

use crate::harness::*;

const MANUAL: &str = "/usr/share/doc/python3/html";

fn manual() -> Site {
    assert!(Path::new(MANUAL).is_dir(), "{MANUAL} is missing; `deploy/setup.sh conformance` installs it");
    Site::new(|seen| {
        let kind = match seen.path.rsplit('.').next() {
            Some("html") => "text/html",
            Some("css") => "text/css",
            Some("js") => "text/javascript",
            _ => "image/svg+xml",
        };
        std::fs::read(format!("{MANUAL}{}", seen.path)).map_or_else(|_| text(404, ""), |file| typed(kind, file))
    })
}

#[test]
fn the_manuals_largest_page_is_read_whole_with_its_code_and_tables() {
    let site = manual();
    let read =
        Workspace::new().visit("read", &site, &["/library/stdtypes.html"], &["--resources", "same_host"]).passed();
    let text = markdown(&read);
    assert!(text.starts_with("# Built-in Types\n") && text.len() > 200_000 && read["text_cut"] == false);
    for words in ["| Operation | Result | Notes |", "\n>>> n = -37\n>>> bin(n)\n", "\n## Special Attributes\n"] {
        assert!(text.contains(words), "{words:?} is missing");
    }
    assert!(text.contains(&format!("]({}/library/functions.html#int)", site.url)));
    assert!(["Previous topic", "¶", "\\>>>"].iter().all(|words| !text.contains(words)));
    assert_eq!((site.count("GET /library/stdtypes.html"), site.writes()), (1, vec![]));
}

#[test]
fn a_check_of_the_manual_finds_debians_canonical_link_to_a_file() {
    let site = manual();
    let report =
        Workspace::new().visit("check", &site, &["/library/colorsys.html"], &["--resources", "same_host"]).passed();
    assert_says(&findings(&report, "canonical-invalid")[0]["evidence"], "file:///usr/share/doc");
    assert!(!findings(&report, "landmark-unique").is_empty() && findings(&report, "not-checked").is_empty());
    assert_eq!((broken_rules(&report, "console"), broken_rules(&report, "cookies")), (vec![], vec![]));
    assert_eq!(site.count("GET /library/colorsys.html"), 1);
}
