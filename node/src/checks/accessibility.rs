//! axe-core's default rules. It runs in Paddock's own world, where no content security policy applies and the page
//! cannot reach it, in each frame that is within the visit's sites.

use std::{collections::BTreeSet, time::Duration};

use paddock_proto::{Accessibility, Reason, Severity};
use paddock_shared::Failure;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{Findings, MAX_PLACES, axe};
use crate::{
    page::World,
    read::{Visitor, in_page},
};

/// Kept back from the step's time, so that the other four checks are reported even if this one does not end.
const REPORTING_TIME: Duration = Duration::from_secs(2);
/// For one frame. One that takes longer is reported as not tested.
const FRAME_TIME: Duration = Duration::from_secs(5);
const RUN: &str = in_page!("runAxe", "js/accessibility.js");
const FINISH: &str = in_page!("finishAxe", "js/accessibility.js");

/// One frame's results, and the frames in it: each with its id, if it may be entered, and what axe-core is to be
/// told there.
#[derive(Deserialize)]
struct Partial {
    results: String,
    frames: Vec<(Option<String>, Value)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Results {
    violations: Vec<Rule>,
    incomplete: Vec<Rule>,
    passed: u32,
    act_rules: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    id: String,
    help: String,
    is_advice: bool,
    act_rules: Vec<String>,
    count: u32,
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    impact: String,
    place: String,
    html: String,
    fix: String,
}

/// Nothing if the document has gone.
pub(super) async fn judge(
    visitor: &Visitor<'_>,
    top: &World,
    engine: &str,
    findings: &mut Findings<'_>,
) -> Result<Option<Accessibility>, Failure> {
    let mut summary = Accessibility { engine: format!("axe-core {}", axe::version()), ..Accessibility::default() };
    let deadline = visitor.deadline - REPORTING_TIME;
    // The rules on colour take most of the time, so a page too large for them still gets the others.
    for (of_colour, message) in
        [(false, "The accessibility check did not finish"), (true, "The rules on colour did not finish")]
    {
        let results = match timeout_at(deadline, run(visitor, top, engine, of_colour)).await {
            Ok(Ok(Some(results))) => results,
            Ok(Ok(None)) => return Ok(None),
            Ok(Err(failure)) if failure.reason != Reason::Internal => return Err(failure),
            unfinished => {
                let fix = "Check it again on a node that is less busy, or make the page smaller.";
                findings.add(Severity::Error, "not-checked", message, "html", fix).evidence = unfinished
                    .ok()
                    .and_then(Result::err)
                    .map_or("its time ran out".to_owned(), |failure| failure.message);
                break;
            }
        };
        summary.rules_passed += results.passed;
        summary.rules_failed += results.violations.len() as u32;
        summary.rules_to_review += results.incomplete.len() as u32;
        summary.act_rules.extend(results.act_rules);
        results.violations.into_iter().for_each(|rule| report(rule, true, findings));
        results.incomplete.into_iter().for_each(|rule| report(rule, false, findings));
    }
    Ok(Some(summary))
}

fn report(rule: Rule, is_certain: bool, findings: &mut Findings<'_>) {
    let name = if is_certain { rule.id } else { format!("review-{}", rule.id) };
    let message = if is_certain { rule.help } else { format!("For a person to judge: {}", rule.help) };
    let listed = rule.nodes.len();
    for (index, node) in rule.nodes.into_iter().enumerate() {
        let severity = match node.impact.as_str() {
            _ if !is_certain => Severity::Info,
            "critical" | "serious" if !rule.is_advice => Severity::Error,
            "minor" if rule.is_advice => Severity::Info,
            _ => Severity::Warning,
        };
        let finding = findings.add(severity, &name, &message, &node.place, &node.fix);
        (finding.evidence, finding.act_rules) = (node.html, rule.act_rules.clone());
        finding.more_places = if index + 1 == listed { rule.count.saturating_sub(listed as u32) } else { 0 };
    }
}

async fn run(visitor: &Visitor<'_>, top: &World, engine: &str, of_colour: bool) -> Result<Option<Results>, Failure> {
    let page = visitor.page();
    let frames = page.mark_frames(&visitor.run.rules).await?;
    let run_in = async |world: &World, context: Value| {
        if page.call(world, "() => globalThis.axe?.runPartial !== undefined", json!([])).await? == Some(false) {
            page.call::<()>(world, engine, json!([])).await?;
        }
        page.call::<Partial>(world, RUN, json!([context, of_colour])).await
    };
    let Some(Partial { results, frames: mut waiting }) = run_in(top, Value::Null).await? else { return Ok(None) };
    // axe-core takes the frames' results depth first, with a null for each that was not tested.
    let mut partials = vec![Some(results)];
    waiting.reverse();
    while let Some((id, context)) = waiting.pop() {
        let mut partial = None;
        if let Some((world, _)) = frames.iter().find(|(world, _)| Some(&world.frame) == id.as_ref()) {
            partial =
                timeout_at(Instant::now() + FRAME_TIME, run_in(world, context)).await.ok().and_then(|ran| ran.ok()?);
        }
        partials.push(partial.map(|Partial { results, frames }| {
            waiting.extend(frames.into_iter().rev());
            results
        }));
    }
    page.call(top, FINISH, json!([partials, of_colour, MAX_PLACES])).await
}
