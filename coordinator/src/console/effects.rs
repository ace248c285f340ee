//! Unknown effects beside their evidence, and the decision on each.

use std::sync::Arc;

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    response::Redirect,
};
use paddock_proto::*;
use serde::Deserialize;

use super::{
    frame::{Page, Refusal},
    run::{Files, StepView},
    visitor::Visitor,
    words,
};
use crate::{Farm, auth::Scope};

/// Each comes with all its run's records.
const PAGE_SIZE: u32 = 10;

#[derive(Template)]
#[template(path = "effects.html")]
struct View<'a> {
    visitor: &'a Visitor,
    found: ListUnknownEffectsResponse,
}

impl View<'_> {
    fn evidence<'a>(&self, unknown: &'a UnknownEffect) -> Option<StepView<'a>> {
        let files = Files::Served { run: &unknown.effect.as_ref()?.run_id };
        Some(StepView { step: unknown.evidence.as_ref()?, files })
    }

    fn may_resolve(&self, UnknownEffect { organisation, project, .. }: &UnknownEffect) -> bool {
        let owner = Scope { organisation: organisation.clone(), project: project.clone(), is_fork: false };
        self.visitor.caller.may_resolve(&owner).is_ok()
    }

    fn next_page(&self) -> String {
        words::query([("project", &*self.visitor.caller.wanted), ("page", &self.found.next_page_token)])
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    page: String,
    /// Only this effect, so that a link cannot lead to another's form.
    id: String,
}

pub async fn page(
    State(farm): State<Arc<Farm>>,
    visitor: Visitor,
    Query(asked): Query<Asked>,
) -> Result<Page, Refusal> {
    let request = ListUnknownEffectsRequest { page_size: PAGE_SIZE, page_token: asked.page };
    let found = match asked.id.as_str() {
        "" => farm.list_unknown_effects(&visitor.caller, &request).await?,
        id => ListUnknownEffectsResponse {
            effects: vec![farm.unknown_effect(&visitor.caller, id).await?],
            ..Default::default()
        },
    };
    Ok(Page::new("Unknown effects", "/effects", &View { visitor: &visitor, found }))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Decision {
    token: String,
    id: String,
    happened: Option<bool>,
    why: String,
}

pub async fn resolve(
    State(farm): State<Arc<Farm>>,
    visitor: Visitor,
    Form(Decision { token, id, happened, why }): Form<Decision>,
) -> Result<Redirect, Refusal> {
    visitor.check_form(&token)?;
    let request = ResolveEffectRequest { id, happened, by: visitor.caller.name.clone(), why };
    farm.resolve_effect(&visitor.caller, &request).await?;
    Ok(Redirect::to(&visitor.link("/effects")))
}
