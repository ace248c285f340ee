//! `paddock read` and `paddock check`, and what they print.

use serde_json::Value;

use super::{Ended, Process, Reply, Site, Workspace, bytes};

pub fn typed(content_type: &str, body: impl Into<bytes::Bytes>) -> Reply {
    bytes(body).header("content-type", content_type)
}

impl Workspace {
    /// `command` is `read` or `check`. Each path is one visit to the site.
    pub fn visit(&self, command: &str, site: &Site, paths: &[&str], flags: &[&str]) -> Ended {
        let urls = paths.iter().map(|path| format!("{}{path}", site.url));
        Process::start(self.operator(&[command, "--json"]).args(flags).args(urls)).wait()
    }
}

/// The results, in the order of the paths.
pub fn visit_all(command: &str, site: &Site, paths: &[&str], flags: &[&str]) -> Vec<Value> {
    let ended = Workspace::new().visit(command, site, paths, flags);
    assert_eq!(ended.results().len(), paths.len(), "{ended:#?}");
    ended.results()
}

/// The one result of a visit that has passed.
#[track_caller]
pub fn visit(command: &str, site: &Site, flags: &[&str]) -> Value {
    Workspace::new().visit(command, site, &["/"], flags).passed()
}

#[track_caller]
pub fn markdown(read: &Value) -> &str {
    read["markdown"].as_str().unwrap_or_else(|| panic!("there is no text in {read}"))
}

/// A result's `held_back` or `blocked`, sorted and without ports, as in `POST a.test/pay`.
pub fn withheld(result: &Value, list: &str) -> Vec<String> {
    let line = |request: &Value| {
        let url = url::Url::parse(request["url"].as_str().unwrap()).unwrap();
        format!("{} {}{}", request["method"].as_str().unwrap(), url.host_str().unwrap(), url.path())
    };
    let mut lines: Vec<String> = result[list].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

pub fn findings<'a>(report: &'a Value, rule: &str) -> Vec<&'a Value> {
    let all = report["findings"].as_array().unwrap_or_else(|| panic!("there is no report in {report}"));
    all.iter().filter(|finding| finding["rule"] == rule).collect()
}

/// The rules of one check that a report has findings of, sorted.
pub fn broken_rules<'a>(report: &'a Value, check: &str) -> Vec<&'a str> {
    let of_check = report["findings"].as_array().unwrap().iter().filter(|finding| finding["check"] == check);
    let rules: std::collections::BTreeSet<_> = of_check.map(|finding| finding["rule"].as_str().unwrap()).collect();
    rules.into_iter().collect()
}

impl Site {
    /// All that it has received but GETs.
    pub fn writes(&self) -> Vec<String> {
        self.seen().iter().filter(|seen| seen.method != "GET").map(|seen| seen.line()).collect()
    }
}
