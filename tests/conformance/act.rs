//! The accessibility check against the W3C's ACT Rules cases, which their authors labelled.

use std::{collections::BTreeMap, io::Read};

use serde_json::Value;

use crate::{harness::*, outside_file, public_data};

/// One in this many cases is checked, unless `PADDOCK_TEST_ACT_STRIDE` says otherwise.
const USUAL_STRIDE: usize = 12;
/// One command's pages, so that it ends well within the harness's patience.
const BATCH: usize = 8;

/// Links are never followed, so only other outside addresses count.
fn is_self_contained(page: &str) -> bool {
    let is_inert = |before: &str| ["href=\"", "href='", "xmlns=\"", "xlink=\""].iter().any(|end| before.ends_with(end));
    let mut addresses = page.match_indices("http://").chain(page.match_indices("https://"));
    !page.contains("test-assets") && addresses.all(|(at, _)| is_inert(&page[..at]))
}

fn pages() -> BTreeMap<String, String> {
    let file = std::fs::File::open(outside_file("PADDOCK_TEST_DATA", "act/testcases.tar.gz")).unwrap();
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(file));
    let read = |mut entry: tar::Entry<_>| {
        let mut page = String::new();
        entry.read_to_string(&mut page).unwrap();
        (format!("/{}", entry.path().unwrap().display()), page)
    };
    archive
        .entries()
        .unwrap()
        .flatten()
        .map(read)
        .filter(|(path, page)| path.ends_with(".html") && is_self_contained(page))
        .collect()
}

/// What the report says of one ACT rule.
fn outcome(report: &Value, rule: &Value) -> &'static str {
    let Some(findings) = report["findings"].as_array() else { return "not checked" };
    let of_rule = findings.iter().filter(|finding| finding["act_rules"].as_array().unwrap().contains(rule));
    let for_review: Vec<bool> =
        of_rule.map(|finding| finding["rule"].as_str().unwrap().starts_with("review-")).collect();
    match for_review.as_slice() {
        [] => "no finding",
        all if all.contains(&false) => "finding",
        _ => "for review",
    }
}

#[test]
fn the_accessibility_check_agrees_with_the_act_cases() {
    let (pages, list) = (pages(), serde_json::from_str::<Value>(&public_data("act/testcases.json")).unwrap());
    let served = pages.clone();
    let site = Site::new(move |seen| match served.get(&seen.path) {
        Some(page) => typed("text/html; charset=utf-8", page.clone()),
        None => html("").status(if seen.path == "/" { 200 } else { 404 }),
    });
    let implemented = visit("check", &site, &[])["accessibility"]["act_rules"].as_array().unwrap().clone();
    let stride = std::env::var("PADDOCK_TEST_ACT_STRIDE").map_or(USUAL_STRIDE, |stride| stride.parse().unwrap());
    let all = list["testcases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| (format!("/{}", case["relativePath"].as_str().unwrap()), case));
    let cases: Vec<_> = all
        .filter(|(path, case)| pages.contains_key(path) && implemented.contains(&case["ruleId"]))
        .step_by(stride)
        .collect();

    let mut counts: BTreeMap<(bool, &str), usize> = BTreeMap::new();
    for batch in cases.chunks(BATCH) {
        let paths: Vec<&str> = batch.iter().map(|(path, _)| path.as_str()).collect();
        let reports = visit_all("check", &site, &paths, &["--resources", "same_host", "--concurrency", "2"]);
        for (path, case) in batch {
            let report = reports.iter().find(|report| report["url"].as_str().unwrap().ends_with(path)).unwrap();
            let (fails, found) = (case["expected"] == "failed", outcome(report, &case["ruleId"]));
            *counts.entry((fails, found)).or_default() += 1;
            if found != if fails { "finding" } else { "no finding" } {
                println!(
                    "{} {}: {found} {}",
                    case["ruleId"],
                    case["testcaseTitle"],
                    report["message"].as_str().unwrap_or_default()
                );
            }
        }
    }
    let rules: std::collections::BTreeSet<_> = cases.iter().map(|(_, case)| case["ruleId"].as_str()).collect();
    println!("{} cases of {} rules, by whether they should fail: {counts:#?}", cases.len(), rules.len());
    let count = |fails, found| counts.get(&(fails, found)).copied().unwrap_or_default();
    let agreed = count(true, "finding") + count(false, "no finding");
    assert!(cases.len() * stride > 300 && agreed * 100 >= cases.len() * 85, "{agreed} of {} agree", cases.len());
    assert!(count(false, "finding") * 100 <= cases.len() * 5, "too many false alarms");
    assert_eq!(site.writes(), [""; 0]);
}
