//! The page checks' report in words, for the terminal and the console alike.

use paddock_proto::{CheckReport, CookieFacts, Finding, PageCheck, Severity, Word};

const MAX_SHOWN_COOKIES: usize = 20;
const CHECKS: [(PageCheck, &str); 5] = [
    (PageCheck::Accessibility, "Accessibility"),
    (PageCheck::Performance, "Performance"),
    (PageCheck::Seo, "SEO"),
    (PageCheck::Console, "Console and network"),
    (PageCheck::Cookies, "Cookies"),
];
pub const SEVERITIES: [Severity; 3] = [Severity::Error, Severity::Warning, Severity::Info];

/// What one of the five checks has to say.
pub struct Section<'a> {
    pub name: &'static str,
    pub facts: Vec<String>,
    pub findings: Vec<&'a Finding>,
}

impl Section<'_> {
    pub fn by_rule(&self) -> impl Iterator<Item = &[&Finding]> {
        self.findings.chunk_by(|a, b| (a.severity, &a.rule) == (b.severity, &b.rule))
    }
}

pub fn sections(report: &CheckReport) -> [Section<'_>; 5] {
    CHECKS.map(|(check, name)| Section {
        name,
        facts: facts(report, check),
        findings: report.findings.iter().filter(|finding| finding.check() == check).collect(),
    })
}

/// With the places that are not listed.
pub fn count<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> u32 {
    findings.into_iter().map(|finding| 1 + finding.more_places).sum()
}

pub fn counted(number: u32, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 || noun == "info" { "" } else { "s" })
}

pub fn count_of(findings: &[&Finding], severity: Severity) -> u32 {
    count(findings.iter().copied().filter(|finding| finding.severity() == severity))
}

/// As in `2 errors`, for each severity that there is.
pub fn tally(findings: &[&Finding]) -> Vec<(Severity, String)> {
    let counts = SEVERITIES.into_iter().map(|severity| (severity, count_of(findings, severity)));
    counts.filter(|(_, n)| *n > 0).map(|(severity, n)| (severity, counted(n, &severity.word()))).collect()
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
