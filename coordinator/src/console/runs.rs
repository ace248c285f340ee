//! The list of runs.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use paddock_proto::*;
use paddock_shared::{Failure, notation::from_json};
use serde_json::json;

use super::{frame::Page, visitor::Visitor, words};
use crate::Farm;

/// In place of a project.
const WHOLE_FARM: &str = "farm";

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct Asked {
    project: String,
    status: String,
    reason: String,
    site: String,
    node: String,
    trace_id: String,
    page: String,
}

impl Asked {
    fn filters(&self) -> impl Iterator<Item = (&str, &str)> {
        let Self { status, reason, site, node, trace_id, .. } = self;
        let all = [("status", status), ("reason", reason), ("site", site), ("node", node), ("trace_id", trace_id)];
        all.into_iter().map(|(name, value)| (name, value.trim())).filter(|(_, value)| !value.is_empty())
    }
}

#[derive(Template)]
#[template(path = "runs.html")]
struct View<'a> {
    visitor: &'a Visitor,
    asked: &'a Asked,
    is_whole_farm: bool,
    found: Result<ListRunsResponse, Failure>,
}

impl View<'_> {
    fn link_to(&self, page: &str) -> String {
        format!("/{}", words::query(self.asked.filters().chain([("project", &*self.asked.project), ("page", page)])))
    }

    fn may_open(&self, run: &Run) -> bool {
        self.visitor.caller.sees(&run.into())
    }

    fn statuses(&self) -> impl Iterator<Item = String> {
        (1..).map_while(|number| RunStatus::try_from(number).ok()).map(|status| status.word())
    }

    fn reasons(&self) -> impl Iterator<Item = String> {
        every_reason().skip(1).map(words::reason)
    }
}

pub async fn page(State(farm): State<Arc<Farm>>, visitor: Visitor, Query(asked): Query<Asked>) -> Page {
    let is_whole_farm = asked.project == WHOLE_FARM || (visitor.projects.is_empty() && visitor.caller.is_operator());
    let found = async {
        let mut filter: serde_json::Value = asked.filters().collect();
        filter["whole_farm"] = is_whole_farm.into();
        farm.list_runs(&visitor.caller, &from_json(json!({"filter": filter, "page_token": asked.page}))?).await
    };
    Page::new("Runs", "/", &View { found: found.await, visitor: &visitor, asked: &asked, is_whole_farm })
}
