//! The five page checks, from one load. Each is a file that turns what was seen into findings.

mod accessibility;
mod axe;
mod console;
mod cookies;
mod performance;
mod seo;

use std::{cmp::Reverse, collections::HashMap};

use paddock_proto::{CheckReport, Finding, PageCheck, Reason, Severity, VisitRecord};
use paddock_shared::{Failure, text::clip};
use serde::Deserialize;
use serde_json::json;

pub use self::{axe::try_axe, cookies::CookieValues};
use crate::{
    page::World,
    read::{Product, Visitor, in_page, not_a_page},
};

/// For each rule. The last says how many more there are.
const MAX_PLACES: usize = 20;
const MAX_TEXT_CHARS: usize = 500;

/// One check's findings.
struct Findings<'a> {
    check: PageCheck,
    all: &'a mut Vec<Finding>,
}

impl Findings<'_> {
    fn add(&mut self, severity: Severity, rule: &str, message: &str, place: &str, fix: &str) -> &mut Finding {
        self.all.push_mut(Finding {
            check: self.check.into(),
            severity: severity.into(),
            rule: rule.to_owned(),
            message: message.to_owned(),
            place: place.to_owned(),
            fix: fix.to_owned(),
            ..Finding::default()
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Facts {
    content_type: String,
    timings: performance::Timings,
    tags: seo::Tags,
}

pub async fn check(visitor: &Visitor<'_>, axe: &str) -> Result<Product, Failure> {
    visitor.page().observe(concat!("{\n", include_str!("js/timings.js"), "\nwatchTimings() }"))?;
    visitor.visit(|top| check_document(visitor, top, axe)).await
}

/// It is fetched before the visit's wait begins.
pub async fn engine() -> Result<&'static str, Failure> {
    axe::installer().await.map_err(|error| Failure::new(Reason::AxeMissing, error.to_string()))
}

async fn check_document(visitor: &Visitor<'_>, top: World, axe: &str) -> Result<Option<Product>, Failure> {
    const READ_FACTS: &str = in_page!("readFacts", "js/timings.js", "js/seo.js");
    let page = visitor.page();
    // Before axe-core runs, whose work would count as the page's.
    let Some(facts) = page.call::<Facts>(&top, READ_FACTS, json!([])).await? else { return Ok(None) };
    if !facts.content_type.contains("html") {
        return Err(not_a_page("not a web page", &facts.content_type));
    }
    let (Some(document), jar) = (visitor.document(), page.cookie_jar().await?) else { return Ok(None) };
    let unanswered = visitor.context.egress.look(|traffic| traffic.visit.unanswered.clone());
    let (mut report, mut all) = (CheckReport::default(), Vec::new());
    {
        let load = visitor.load.borrow();
        let mut findings = Findings { check: PageCheck::Performance, all: &mut all };
        report.performance = Some(performance::judge(facts.timings, &load, &unanswered, &document, &mut findings));
        findings.check = PageCheck::Seo;
        report.seo = Some(seo::judge(facts.tags, &document, &mut findings));
        findings.check = PageCheck::Console;
        console::judge(&load, &unanswered, &mut findings);
        findings.check = PageCheck::Cookies;
        report.cookies = cookies::judge(jar, &load, &document.url, &mut findings);
    }
    let mut findings = Findings { check: PageCheck::Accessibility, all: &mut all };
    let Some(accessibility) = accessibility::judge(visitor, &top, axe, &mut findings).await? else { return Ok(None) };
    (report.accessibility, report.findings) = (Some(accessibility), in_order(all));
    let title = report.seo.as_ref().map(|tags| tags.title.clone()).unwrap_or_default();
    Ok(Some(Product {
        record: VisitRecord { title, ..VisitRecord::default() },
        report: Some(report),
        ..Product::default()
    }))
}

/// Sorted, without repeats, and with no rule at more than [`MAX_PLACES`].
fn in_order(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| (finding.check, Reverse(finding.severity), finding.rule.clone()));
    let mut kept = Vec::new();
    for of_rule in findings.chunk_by(|a, b| (a.severity, &a.rule) == (b.severity, &b.rule)) {
        let mut seen = std::collections::HashSet::new();
        let distinct: Vec<_> = of_rule.iter().filter(|one| seen.insert((&one.place, &one.evidence))).collect();
        kept.extend(distinct.iter().take(MAX_PLACES).map(|finding| Finding::clone(finding)));
        if let Some(last) = kept.last_mut() {
            last.more_places += distinct.len().saturating_sub(MAX_PLACES) as u32;
        }
    }
    kept
}

/// Passes each text that came from the page through `clean`, and then cuts it.
pub fn cleaned(mut report: CheckReport, clean: impl Fn(&str) -> String) -> CheckReport {
    let tidy = |text: &String| clip(&clean(text), MAX_TEXT_CHARS);
    let mut texts: Vec<&mut String> = Vec::new();
    for finding in &mut report.findings {
        texts.extend([&mut finding.place, &mut finding.evidence]);
        // axe-core's advice quotes the page.
        texts.extend((finding.check == PageCheck::Accessibility as i32).then_some(&mut finding.fix));
    }
    texts.extend(report.cookies.iter_mut().flat_map(|cookie| [&mut cookie.name, &mut cookie.path]));
    if let Some(tags) = &mut report.seo {
        tags.open_graph = tags.open_graph.iter().map(|(name, value)| (tidy(name), tidy(value))).collect();
        texts.extend([
            &mut tags.title,
            &mut tags.description,
            &mut tags.canonical,
            &mut tags.robots,
            &mut tags.language,
        ]);
        texts.extend(tags.headings.iter_mut().chain(&mut tags.structured_data));
    }
    texts.into_iter().for_each(|text| *text = tidy(text));
    report
}

/// Addresses that the proxy answered in the site's place, with the cause unless it was a rule of the visit.
type Unanswered = HashMap<String, Option<String>>;
