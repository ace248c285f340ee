//! A run's page: in the console, as it changes, and as a file that stands alone.

use std::{collections::HashMap, sync::Arc};

use askama::Template;
use axum::{
    Form,
    extract::{Path, Query, State},
    response::{Redirect, Response, sse},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures::{TryStreamExt, stream};
use paddock_proto::{watch_run_response::Event, *};
use paddock_shared::{Failure, budget::from_proto};

use super::{
    TraceOption,
    checks::ChecksView,
    frame::{Page, Refusal},
    visitor::{BareForm, Visitor},
    words,
};
use crate::{Farm, http};

/// Where a run's files are.
#[derive(Clone, Copy)]
pub enum Files<'a> {
    Served {
        run: &'a str,
    },
    /// Pictures by name. There are no other files, and no other pages to link to.
    Inline(&'a HashMap<String, Bytes>),
}

impl Files<'_> {
    fn link(&self, name: &str) -> Option<String> {
        match self {
            Self::Served { run } if !name.is_empty() => Some(format!("/runs/{run}/files/{name}")),
            _ => None,
        }
    }

    fn picture(&self, name: &str) -> Option<String> {
        match self {
            Self::Served { .. } => self.link(name),
            Self::Inline(all) => Some(format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(all.get(name)?))),
        }
    }
}

#[derive(Template)]
#[template(path = "step.html")]
pub struct StepView<'a> {
    pub step: &'a StepRecord,
    pub files: Files<'a>,
}

impl StepView<'_> {
    /// Each with its caption, its source, and the target to mark in it.
    fn pictures(&self) -> Vec<(&'static str, Option<String>, Option<&Element>)> {
        let target = self.step.element.as_ref().filter(|element| element.picture_width > 0);
        let (before, after) = (self.files.picture(&self.step.before), self.files.picture(&self.step.after));
        match (&self.step.visit, &after) {
            (Some(_), None) => Vec::new(),
            (Some(_), Some(_)) => vec![("The page", after, None)],
            (None, _) => vec![("Before", before, target), ("After", after, None)],
        }
    }
}

struct Bar {
    name: &'static str,
    words: String,
    percent: u32,
}

#[derive(Template)]
#[template(path = "summary.html")]
struct Summary<'a> {
    run: &'a Run,
    longest_step: std::time::Duration,
    /// The number of the last record that is shown.
    last_record: u32,
    trace: Option<String>,
    /// Nothing in a file that stands alone.
    visitor: Option<&'a Visitor>,
}

impl Summary<'_> {
    fn bars(&self) -> [Bar; 5] {
        let (spent, budget) = (self.run.spent.unwrap_or_default(), self.run.budget.unwrap_or_default());
        let seconds = |time| from_proto(time).as_secs_f64();
        let bar = |name, used: f64, limit: f64, show: fn(f64) -> String| Bar {
            name,
            words: format!("{} of {}", show(used), show(limit)),
            percent: (100.0 * used / limit).ceil().clamp(0.0, 100.0) as u32,
        };
        let (count, dollars) = (|count: f64| count.to_string(), |micros| words::dollars(micros as u64));
        [
            bar("Time", seconds(spent.time), seconds(budget.time), words::seconds),
            bar("Longest step", self.longest_step.as_secs_f64(), seconds(budget.step_time), words::seconds),
            bar("Steps", spent.steps.into(), budget.steps().into(), count),
            bar("Re-plans", spent.replans.into(), budget.replans().into(), count),
            bar(
                "Model spend",
                words::cost(self.run) as f64,
                budget.cost_usd.unwrap_or_default().micros as f64,
                dollars,
            ),
        ]
    }

    fn output(&self) -> Vec<(String, String)> {
        let show = |value: serde_json::Value| value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned);
        self.run.output.iter().flat_map(json::from_struct).map(|(name, value)| (name, show(value))).collect()
    }

    fn may_cancel(&self) -> Option<&Visitor> {
        let is_member = |visitor: &&Visitor| visitor.caller.must_be(Role::Member, &self.run.into()).is_ok();
        self.visitor.filter(is_member).filter(|_| self.run.end_time.is_none())
    }
}

#[derive(Template)]
#[template(path = "run.html")]
struct RunView<'a> {
    summary: Summary<'a>,
    steps: Vec<StepView<'a>>,
    checks: Option<ChecksView<'a>>,
}

fn page_of(
    run: &Run,
    steps: &[StepRecord],
    checks: Option<&CheckReport>,
    files: Files<'_>,
    trace: &TraceOption,
    visitor: Option<&Visitor>,
) -> Page {
    let longest_step = steps.iter().map(|step| from_proto(step.duration)).max().unwrap_or_default();
    let view = RunView {
        summary: Summary {
            run,
            longest_step,
            last_record: steps.len() as u32,
            trace: trace.link(&run.trace_id),
            visitor,
        },
        steps: steps.iter().map(|step| StepView { step, files }).collect(),
        checks: checks.map(|report| ChecksView { report }),
    };
    let mut page = Page::new(format!("Run on {}", run.url), "/", &view);
    page.is_live = run.end_time.is_none();
    page
}

/// The run's page as one HTML file. `files` has its pictures and its check report, by name.
pub fn report(run: &Run, steps: &[StepRecord], files: &HashMap<String, Bytes>, trace: &TraceOption) -> String {
    let checks = steps.last().and_then(|step| json::decode(files.get(&step.visit.as_ref()?.report_file)?).ok());
    page_of(run, steps, checks.as_ref(), Files::Inline(files), trace, None).alone()
}

pub async fn page(State(farm): State<Arc<Farm>>, visitor: Visitor, Path(id): Path<String>) -> Result<Page, Refusal> {
    let StoredRun { run, record_attempts, .. } = farm.find_run(&visitor.caller, &id).await?;
    let (run, steps) = (run.unwrap_or_default(), farm.records(&id, &record_attempts, 0, usize::MAX).await?);
    let checks = match steps.last().and_then(|step| step.visit.as_ref()) {
        Some(visit) => farm.check_report(&run, visit).await?,
        None => None,
    };
    Ok(page_of(&run, &steps, checks.as_ref(), Files::Served { run: &id }, &farm.console.trace, Some(&visitor)))
}

#[derive(serde::Deserialize)]
pub struct Shown {
    steps: u32,
}

/// For `live.js`: each step beyond those that are shown, each followed by the summary as it then stands.
pub async fn live(
    State(farm): State<Arc<Farm>>,
    visitor: Visitor,
    Path(id): Path<String>,
    Query(shown): Query<Shown>,
) -> Result<Response, Refusal> {
    farm.find_run(&visitor.caller, &id).await?;
    let mut longest_step = std::time::Duration::ZERO;
    let changes = farm.watch_run(visitor.caller.clone(), id.clone(), 0).try_filter_map(move |change| {
        if let Some(Event::Step(step)) = &change.event {
            longest_step = longest_step.max(from_proto(step.duration));
        }
        let (farm, visitor, id) = (farm.clone(), visitor.clone(), id.clone());
        async move {
            // A carriage return would end an event's line, and JSON has none.
            let event =
                |name, html: String| sse::Event::default().event(name).data(serde_json::Value::from(html).to_string());
            let (own, run) = match change.event {
                Some(Event::Step(step)) if change.sequence > shown.steps => {
                    let view = StepView { step: &step, files: Files::Served { run: &id } };
                    (
                        event("step", format!("<li id=\"record-{}\">{view}</li>", step.number)),
                        farm.find_run(&visitor.caller, &id).await?.run.unwrap_or_default(),
                    )
                }
                Some(Event::Ended(run)) => (event("ended", String::new()), run),
                _ => return Ok(None),
            };
            let last_record = change.sequence - 1;
            let trace = farm.console.trace.link(&run.trace_id);
            let summary = Summary { run: &run, longest_step, last_record, trace, visitor: Some(&visitor) };
            Ok(Some(stream::iter([event("summary", summary.to_string()), own].map(Ok::<_, Failure>))))
        }
    });
    Ok(http::event_stream(tokio_stream::StreamExt::map_while(changes.try_flatten(), Result::ok)))
}

pub async fn file(
    State(farm): State<Arc<Farm>>,
    visitor: Visitor,
    Path((id, name)): Path<(String, String)>,
) -> Result<Response, Refusal> {
    Ok(http::file_response(farm.run_file(&visitor.caller, &id, &name).await?))
}

pub async fn cancel(
    State(farm): State<Arc<Farm>>,
    visitor: Visitor,
    Path(id): Path<String>,
    Form(form): Form<BareForm>,
) -> Result<Redirect, Refusal> {
    visitor.check_form(&form.token)?;
    Ok(Redirect::to(&format!("/runs/{}", farm.cancel_run(&visitor.caller, &id).await?.id)))
}
