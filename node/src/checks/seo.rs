//! The tags that search engines and link previews read.

use std::collections::BTreeMap;

use paddock_proto::{
    SeoTags,
    Severity::{Error, Info, Warning},
};
use paddock_shared::sites::site_of;
use serde::Deserialize;
use serde_json::Value;

use super::Findings;
use crate::read::Document;

/// About what a search result shows.
const LONGEST_TITLE: usize = 60;
const LONGEST_DESCRIPTION: usize = 160;
const MAX_LISTED: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tags {
    title: String,
    descriptions: Vec<String>,
    /// As they are written.
    canonicals: Vec<String>,
    base: String,
    robots: Vec<String>,
    language: String,
    /// Each with its level, its text and its place.
    headings: Vec<(u8, String, String)>,
    open_graph: BTreeMap<String, String>,
    json_ld: Vec<String>,
    microdata: Vec<String>,
}

pub(super) fn judge(tags: Tags, document: &Document, findings: &mut Findings<'_>) -> SeoTags {
    judge_snippet(&tags, findings);
    judge_headings(&tags, findings);
    judge_open_graph(&tags, findings);
    if tags.language.is_empty() {
        findings.add(
            Warning,
            "language-missing",
            "The page states no language",
            "html",
            "Add one, as in <html lang=\"en\">.",
        );
    } else if !is_language_tag(&tags.language) {
        let fix = "Use a BCP 47 tag, such as `en` or `pt-BR`.";
        findings.add(Warning, "language-invalid", "The page's language is not a language tag", "html", fix).evidence =
            tags.language.clone();
    }
    SeoTags {
        canonical: judge_canonical(&tags, document, findings),
        robots: judge_robots(&tags, document, findings),
        structured_data: judge_structured_data(&tags, findings),
        headings: tags.headings.iter().take(MAX_LISTED).map(|(level, text, _)| format!("h{level} {text}")).collect(),
        description: tags.descriptions.into_iter().next().unwrap_or_default(),
        title: tags.title,
        language: tags.language,
        open_graph: tags.open_graph,
    }
}

fn is_language_tag(text: &str) -> bool {
    let is_subtag = |part: &str| (1..=8).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
    text.split('-').all(is_subtag) && text.split('-').next().is_some_and(|language| (2..=3).contains(&language.len()))
}

fn judge_snippet(tags: &Tags, findings: &mut Findings<'_>) {
    let place = "meta[name=description]";
    if tags.title.is_empty() {
        findings.add(
            Error,
            "title-missing",
            "The page has no title",
            "head",
            "Add a <title> that says what this page is.",
        );
    } else if tags.title.chars().count() > LONGEST_TITLE {
        let fix = "Keep it to 60 characters, with what matters first.";
        findings.add(Info, "title-long", "Search results will cut the title", "title", fix).evidence =
            tags.title.clone();
    }
    match tags.descriptions.as_slice() {
        all if all.iter().all(String::is_empty) => {
            let fix = "Add <meta name=\"description\" content=\"…\"> with a sentence or two about this page.";
            findings.add(Warning, "description-missing", "The page has no description", "head", fix);
        }
        [only] if only.chars().count() > LONGEST_DESCRIPTION => {
            let fix = "Keep it to 160 characters.";
            findings.add(Info, "description-long", "Search results will cut the description", place, fix).evidence =
                only.clone();
        }
        [_] => {}
        _ => _ = findings.add(Warning, "description-repeated", "The page has several descriptions", place, "Keep one."),
    }
}

fn judge_canonical(tags: &Tags, document: &Document, findings: &mut Findings<'_>) -> String {
    let place = "link[rel=canonical]";
    let Some(written) = tags.canonicals.first() else {
        let fix = "Add <link rel=\"canonical\" href=\"…\">, so that the page's other addresses count as this one.";
        findings.add(Info, "canonical-missing", "The page names no canonical address", "head", fix);
        return String::new();
    };
    if tags.canonicals.iter().any(|other| other != written) {
        findings
            .add(Error, "canonical-conflict", "The page names several canonical addresses", place, "Keep one.")
            .evidence = tags.canonicals.join(", ");
    }
    let absolute = tags.base.parse::<url::Url>().and_then(|base| base.join(written)).ok();
    let (severity, rule, message) = match absolute.as_ref().filter(|url| url.scheme().starts_with("http")) {
        None => (Error, "canonical-invalid", "The canonical address is not a web address"),
        Some(_) if written.parse::<url::Url>().is_err() => {
            (Info, "canonical-relative", "The canonical address is relative")
        }
        Some(url) if site_of(url) != site_of(&document.url) => (
            Warning,
            "canonical-elsewhere",
            "The canonical address is on another site, which is listed in this one's place",
        ),
        Some(url) => return url.to_string(),
    };
    findings.add(severity, rule, message, place, "Give this page's own address in full, from https:// on.").evidence =
        written.clone();
    absolute.map_or_else(|| written.clone(), String::from)
}

fn judge_robots(tags: &Tags, document: &Document, findings: &mut Findings<'_>) -> String {
    let in_tags = tags.robots.iter().map(|rules| (rules, "meta[name=robots]"));
    let all: Vec<_> =
        in_tags.chain([(&document.robots_header, "X-Robots-Tag")]).filter(|(rules, _)| !rules.is_empty()).collect();
    for (rules, place) in &all {
        // `max-image-preview: none` is not `none`.
        let lower = rules.to_lowercase();
        let says = |word| {
            lower.split(',').any(|rule| rule.trim() == "none" || rule.split([' ', ':']).any(|part| part == word))
        };
        for (severity, word, message) in [
            (Warning, "noindex", "Search engines are told not to list the page"),
            (Info, "nofollow", "Search engines are told not to follow the page's links"),
        ] {
            if says(word) {
                let fix = format!("Remove `{word}`, unless that is meant.");
                findings.add(severity, &format!("robots-{word}"), message, place, &fix).evidence = rules.to_string();
            }
        }
    }
    all.iter().map(|(rules, _)| rules.as_str()).collect::<Vec<_>>().join(", ")
}

fn judge_headings(tags: &Tags, findings: &mut Findings<'_>) {
    let mut tops = tags.headings.iter().filter(|(level, ..)| *level == 1);
    if tops.next().is_none() {
        findings.add(Warning, "h1-missing", "The page has no h1", "body", "Make the page's main heading an <h1>.");
    }
    for (_, text, place) in tops {
        findings
            .add(Info, "h1-repeated", "The page has several h1s", place, "Keep one, and make the others <h2>.")
            .evidence = text.clone();
    }
    for [(above, ..), (level, text, place)] in tags.headings.array_windows() {
        if *level > above + 1 {
            findings
                .add(Info, "heading-skipped", "A heading skips a level", place, "Go down one level at a time.")
                .evidence = format!("h{level} after h{above}: {text}");
        }
    }
}

fn judge_open_graph(tags: &Tags, findings: &mut Findings<'_>) {
    let is_missing = |name: &&str| tags.open_graph.get(*name).is_none_or(String::is_empty);
    let missing: Vec<&str> = ["og:title", "og:type", "og:image", "og:url"].into_iter().filter(is_missing).collect();
    if !missing.is_empty() {
        let fix = "Add each as <meta property=\"og:…\" content=\"…\">.";
        findings.add(Info, "open-graph-missing", "Link previews lack Open Graph tags", "head", fix).evidence =
            missing.join(", ");
    }
    for name in ["og:image", "og:url"] {
        if let Some(address) =
            tags.open_graph.get(name).filter(|address| !address.is_empty() && address.parse::<url::Url>().is_err())
        {
            let (place, fix) = (format!("meta[property=\"{name}\"]"), "Write it in full, from https:// on.");
            findings.add(Warning, "open-graph-relative", "An Open Graph address is relative", &place, fix).evidence =
                address.clone();
        }
    }
}

fn judge_structured_data(tags: &Tags, findings: &mut Findings<'_>) -> Vec<String> {
    let mut types = Vec::new();
    for (number, text) in (1..).zip(&tags.json_ld) {
        let place = format!("script[type=\"application/ld+json\"], number {number}");
        match serde_json::from_str::<Value>(text) {
            Ok(data) => {
                let items: Vec<&Value> =
                    each(&data).flat_map(|item| each(item.get("@graph").unwrap_or(item))).collect();
                types.extend(
                    items.iter().flat_map(|item| each(&item["@type"])).filter_map(Value::as_str).map(String::from),
                );
                if each(&data).any(|item| item.get("@context").is_none())
                    || items.iter().any(|item| item.get("@type").is_none())
                {
                    let (message, fix) = (
                        "Structured data does not say what it describes",
                        "Give it an `@context` and each item a `@type`.",
                    );
                    findings.add(Warning, "structured-data-untyped", message, &place, fix);
                }
            }
            Err(error) => {
                let fix = "Mend its syntax: search engines ignore all of it.";
                findings
                    .add(Error, "structured-data-invalid", "Structured data is not valid JSON", &place, fix)
                    .evidence = error.to_string();
            }
        }
    }
    types.extend(tags.microdata.iter().map(|kind| kind.rsplit('/').next().unwrap_or_default().to_owned()));
    types.sort();
    types.dedup();
    types.truncate(MAX_LISTED);
    types
}

/// JSON-LD takes a list wherever it takes one thing.
fn each(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}
