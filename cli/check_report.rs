//! The page checks' report, for people and for programs.

use console::{Style, style};
use paddock_proto::{CheckReport, CookieFacts, Finding, Severity, Word};
use paddock_shared::{
    findings::{self, SEVERITIES, count, count_of, counted},
    text::clip,
};
use serde_json::{Value, json};

use crate::{result::or_null, terminal::inert};

const USUAL_PLACES: usize = 3;

pub fn add_to_json(report: &CheckReport, result: &mut Value) {
    let finding = |finding: &Finding| {
        json!({
            "check": finding.check().word(), "severity": finding.severity().word(), "rule": finding.rule,
            "message": finding.message, "place": finding.place, "fix": finding.fix, "evidence": or_null(&finding.evidence),
            "more_places": finding.more_places, "act_rules": finding.act_rules,
        })
    };
    let cookie = |cookie: &CookieFacts| {
        json!({
            "name": cookie.name, "domain": cookie.domain, "path": cookie.path, "secure": cookie.secure,
            "http_only": cookie.http_only, "same_site": or_null(&cookie.same_site),
            "lifetime_seconds": cookie.lifetime.map(|lifetime| lifetime.seconds), "third_party": cookie.third_party,
        })
    };
    let all: Vec<&Finding> = report.findings.iter().collect();
    result["counts"] = SEVERITIES.iter().map(|severity| (severity.word(), count_of(&all, *severity))).collect();
    result["findings"] = report.findings.iter().map(finding).collect();
    result["cookies"] = report.cookies.iter().map(cookie).collect();
    let axe = report.accessibility.clone().unwrap_or_default();
    result["accessibility"] = json!({
        "engine": axe.engine, "rules_passed": axe.rules_passed, "rules_failed": axe.rules_failed,
        "rules_to_review": axe.rules_to_review, "act_rules": axe.act_rules,
    });
    let speed = report.performance.clone().unwrap_or_default();
    let weights =
        speed.weights.iter().map(|one| json!({"type": one.r#type, "requests": one.requests, "bytes": one.bytes}));
    result["performance"] = json!({
        "ttfb_ms": speed.ttfb_ms, "fcp_ms": speed.fcp_ms, "lcp_ms": speed.lcp_ms, "cls": speed.cls,
        "blocking_ms": speed.blocking_ms, "weights": weights.collect::<Value>(),
    });
    let tags = report.seo.clone().unwrap_or_default();
    result["seo"] = json!({
        "title": or_null(&tags.title), "description": or_null(&tags.description), "canonical": or_null(&tags.canonical),
        "robots": or_null(&tags.robots), "language": or_null(&tags.language), "headings": tags.headings,
        "open_graph": tags.open_graph, "structured_data": tags.structured_data,
    });
}

pub fn for_terminal(report: &CheckReport, lists_all: bool) -> String {
    let mut lines = Vec::new();
    for section in findings::sections(report) {
        lines.push(format!("{}  {}", style(section.name).bold(), tally(&section.findings)));
        lines.extend(section.facts.iter().map(|fact| format!("  {}", style(inert(&clip(fact, 160))).dim())));
        for of_rule in section.by_rule() {
            lines.push(String::new());
            lines.extend(rule_lines(of_rule, if lists_all { usize::MAX } else { USUAL_PLACES }));
        }
        lines.push(String::new());
    }
    lines.push(format!("{}  {}\n", style("In all").bold(), tally(&Vec::from_iter(&report.findings))));
    lines.join("\n")
}

fn colour(severity: Severity) -> Style {
    match severity {
        Severity::Error => Style::new().red(),
        Severity::Warning => Style::new().yellow(),
        _ => Style::new().cyan(),
    }
}

fn tally(findings: &[&Finding]) -> String {
    let tally = findings::tally(findings).into_iter();
    let words: Vec<_> = tally.map(|(severity, words)| colour(severity).apply_to(words).to_string()).collect();
    if words.is_empty() { style("no findings").green().to_string() } else { words.join(", ") }
}

/// A fix that all the places share is said once.
fn rule_lines(findings: &[&Finding], most: usize) -> Vec<String> {
    let (first, shown) = (findings[0], &findings[..findings.len().min(most)]);
    let severity = colour(first.severity()).apply_to(format!("{:<7}", first.severity().word()));
    let mut lines = vec![format!("  {severity}  {}  {}", inert(&first.message), style(inert(&first.rule)).dim())];
    let mut add = |label: &str, text: &str| lines.push(format!("{:>9}  {}", style(label).dim(), inert(text)));
    let has_one_fix = shown.iter().all(|finding| finding.fix == first.fix);
    for finding in shown {
        add("at", &finding.place);
        if !finding.evidence.is_empty() {
            add("", &clip(&finding.evidence, 140));
        }
        if !has_one_fix {
            add("fix", &finding.fix);
        }
    }
    let unlisted = count(findings.iter().copied()) - shown.len() as u32;
    if unlisted > 0 {
        add("and", &counted(unlisted, "more place"));
    }
    if has_one_fix {
        add("fix", &first.fix);
    }
    lines
}
