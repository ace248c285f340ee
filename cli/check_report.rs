//! The page checks' report, for people and for programs.

use console::{Style, style};
use paddock_proto::{CheckReport, CookieFacts, Finding, PageCheck, Severity, Word};
use paddock_shared::text::clip;
use serde_json::{Value, json};

use crate::{result::or_null, terminal::inert};

const USUAL_PLACES: usize = 3;
const MAX_SHOWN_COOKIES: usize = 20;
const CHECKS: [(PageCheck, &str); 5] = [
    (PageCheck::Accessibility, "Accessibility"),
    (PageCheck::Performance, "Performance"),
    (PageCheck::Seo, "SEO"),
    (PageCheck::Console, "Console and network"),
    (PageCheck::Cookies, "Cookies"),
];
const SEVERITIES: [Severity; 3] = [Severity::Error, Severity::Warning, Severity::Info];

/// With the places that are not listed.
pub fn count<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> u32 {
    findings.into_iter().map(|finding| 1 + finding.more_places).sum()
}

pub fn counted(number: u32, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 || noun == "info" { "" } else { "s" })
}

fn count_of(findings: &[&Finding], severity: Severity) -> u32 {
    count(findings.iter().copied().filter(|finding| finding.severity() == severity))
}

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
    for (check, name) in CHECKS {
        let findings: Vec<&Finding> = report.findings.iter().filter(|finding| finding.check() == check).collect();
        lines.push(format!("{}  {}", style(name).bold(), tally(&findings)));
        lines.extend(facts(report, check).iter().map(|fact| format!("  {}", style(inert(&clip(fact, 160))).dim())));
        for of_rule in findings.chunk_by(|a, b| (a.severity, &a.rule) == (b.severity, &b.rule)) {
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
    let counts =
        SEVERITIES.into_iter().map(|severity| (severity, count_of(findings, severity))).filter(|(_, n)| *n > 0);
    let words: Vec<_> =
        counts.map(|(severity, n)| colour(severity).apply_to(counted(n, &severity.word())).to_string()).collect();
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

fn facts(report: &CheckReport, check: PageCheck) -> Vec<String> {
    match (check, report) {
        (PageCheck::Accessibility, CheckReport { accessibility: Some(axe), .. }) => vec![format!(
            "{}: {} rules held, {} broken, {} for a person to judge",
            axe.engine, axe.rules_passed, axe.rules_failed, axe.rules_to_review
        )],
        (PageCheck::Performance, CheckReport { performance: Some(speed), .. }) => {
            let time = |time: Option<u32>| time.map_or("none".to_owned(), |time| format!("{time} ms"));
            let [ttfb, fcp, lcp, blocking] = [speed.ttfb_ms, speed.fcp_ms, speed.lcp_ms, speed.blocking_ms].map(time);
            let weights = speed
                .weights
                .iter()
                .map(|one| format!("{} {} kB ({})", one.r#type, one.bytes.div_ceil(1000), one.requests));
            vec![
                format!("TTFB {ttfb}, FCP {fcp}, LCP {lcp}, CLS {}, blocking {blocking}", speed.cls()),
                weights.collect::<Vec<_>>().join(", "),
            ]
        }
        (PageCheck::Seo, CheckReport { seo: Some(tags), .. }) => {
            let all = [
                ("title", &tags.title),
                ("description", &tags.description),
                ("canonical", &tags.canonical),
                ("robots", &tags.robots),
                ("language", &tags.language),
                ("structured data", &tags.structured_data.join(", ")),
            ];
            all.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("{name}: {value}")).collect()
        }
        (PageCheck::Cookies, _) => report.cookies.iter().take(MAX_SHOWN_COOKIES).map(cookie_line).collect(),
        _ => Vec::new(),
    }
}

fn cookie_line(cookie: &CookieFacts) -> String {
    let life = match cookie.lifetime.map(|lifetime| lifetime.seconds as u32) {
        None => "until the browser closes".to_owned(),
        Some(seconds @ ..7200) => counted(seconds.div_ceil(60), "minute"),
        Some(seconds @ ..172_800) => counted(seconds.div_ceil(3600), "hour"),
        Some(seconds) => counted(seconds.div_ceil(86_400), "day"),
    };
    let same_site = format!("SameSite={}", cookie.same_site);
    let flags = [
        (true, life.as_str()),
        (cookie.secure, "Secure"),
        (cookie.http_only, "HttpOnly"),
        (!cookie.same_site.is_empty(), &same_site),
        (cookie.third_party, "third party"),
    ];
    let flags: Vec<&str> = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect();
    format!("{} at {}: {}", cookie.name, cookie.domain, flags.join(", "))
}
