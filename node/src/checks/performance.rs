//! Timings and weight. The limits of the timings are those of the Web Vitals, which are meant for visitors' own
//! devices: a page that misses them on a node is slow anywhere.

use std::{cmp::Reverse, collections::BTreeMap};

use paddock_proto::{Performance, Severity, Weight};
use serde::Deserialize;

use super::{Findings, Unanswered};
use crate::read::{Document, Load, Request};

const HEAVY_PAGE_BYTES: u64 = 3_000_000;
const HEAVY_RESOURCE_BYTES: u64 = 500_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Timings {
    ttfb: Option<f64>,
    fcp: Option<f64>,
    lcp: Option<f64>,
    cls: f64,
    blocking: f64,
    /// The element of the largest paint, and the one that moved most.
    largest: String,
    shifted: String,
}

pub(super) fn judge(
    timings: Timings,
    load: &Load,
    unanswered: &Unanswered,
    document: &Document,
    findings: &mut Findings<'_>,
) -> Performance {
    let page = document.url.as_str();
    // Each has its value, the values at which it is no longer good and is poor, and a place.
    let measures = [
        (
            "ttfb",
            timings.ttfb,
            [800.0, 1800.0],
            page,
            "The first byte comes late",
            "Cache the page, speed up its server, and cut redirects.",
        ),
        (
            "fcp",
            timings.fcp,
            [1800.0, 3000.0],
            page,
            "The first paint comes late",
            "Defer scripts and styles that block rendering.",
        ),
        (
            "lcp",
            timings.lcp,
            [2500.0, 4000.0],
            &timings.largest,
            "The largest element is painted late",
            "Shrink or preload what this element needs, and do not load it lazily.",
        ),
        (
            "cls",
            Some(timings.cls),
            [0.1, 0.25],
            &timings.shifted,
            "The layout shifts while the page loads",
            "Reserve room for what arrives above this element, with `width` and `height` or `min-height`.",
        ),
        (
            "blocking-time",
            Some(timings.blocking),
            [200.0, 600.0],
            page,
            "Long tasks keep the page from answering input",
            "Split long scripts into tasks of under 50 ms, or load them later.",
        ),
    ];
    for (rule, value, [good, poor], place, message, fix) in measures {
        let Some(value) = value.filter(|value| *value > good) else { continue };
        let severity = if value > poor { Severity::Error } else { Severity::Warning };
        let show = |value: f64| if rule == "cls" { format!("{value:.2}") } else { format!("{value:.0} ms") };
        findings.add(severity, rule, message, if place.is_empty() { page } else { place }, fix).evidence =
            format!("{}; good is up to {}", show(value), show(good));
    }
    let answered = load.requests.iter().filter(|request| request.status != 0 && !unanswered.contains_key(&request.url));
    let whole = |time: Option<f64>| time.map(|time| time.round() as u32);
    Performance {
        ttfb_ms: whole(timings.ttfb),
        fcp_ms: whole(timings.fcp),
        lcp_ms: whole(timings.lcp),
        cls: Some((timings.cls * 1000.0).round() / 1000.0),
        blocking_ms: whole(Some(timings.blocking)),
        weights: weigh(answered, page, findings),
    }
}

fn weigh<'a>(requests: impl Iterator<Item = &'a Request>, page: &str, findings: &mut Findings<'_>) -> Vec<Weight> {
    let mut by_type: BTreeMap<String, (u32, u64)> = BTreeMap::new();
    for request in requests {
        let kind = match request.kind.as_str() {
            kind @ ("Document" | "Script" | "Stylesheet" | "Image" | "Font" | "Media") => kind.to_lowercase(),
            "Fetch" | "XHR" | "EventSource" => "data".to_owned(),
            _ => "other".to_owned(),
        };
        if request.bytes > HEAVY_RESOURCE_BYTES && kind != "media" {
            let fix = if kind == "image" {
                "Scale it to the size that is shown, and serve it as AVIF or WebP."
            } else {
                "Serve it compressed, and split off what the first screen does not need."
            };
            findings
                .add(Severity::Warning, "heavy-resource", "One resource is over 500 kB", &request.url, fix)
                .evidence = format!("{} kB", request.bytes / 1000);
        }
        let (count, bytes) = by_type.entry(kind).or_default();
        (*count, *bytes) = (*count + 1, *bytes + request.bytes);
    }
    let total: u64 = by_type.values().map(|(_, bytes)| bytes).sum();
    if total > HEAVY_PAGE_BYTES {
        let fix = "Begin with the heaviest type: compress it, and load lazily what is below the first screen.";
        findings.add(Severity::Warning, "heavy-page", "The page is over 3 MB", page, fix).evidence =
            format!("{} kB", total / 1000);
    }
    let weight =
        |(r#type, (requests, bytes))| Weight { r#type, requests, bytes: u32::try_from(bytes).unwrap_or(u32::MAX) };
    let mut weights: Vec<Weight> = by_type.into_iter().map(weight).collect();
    weights.sort_by_key(|weight| Reverse(weight.bytes));
    weights
}
