//! The public scan's form and report. They need no sign-in.

use std::sync::Arc;

use askama::Template;
use axum::{
    Form,
    extract::{Path, State},
    http::request::Parts,
    response::{IntoResponse, Redirect, Response},
};
use paddock_proto::{CheckPageResponse, Run, VisitRecord, Word};

use super::{
    checks::ChecksView,
    frame::{Page, Refusal},
    words,
};
use crate::{Farm, http::with_status_of, scan::Stranger};

#[derive(Default, Template, serde::Deserialize)]
#[template(path = "scan.html")]
pub struct ScanForm {
    url: String,
    #[serde(skip)]
    complaint: String,
}

impl ScanForm {
    fn page(&self) -> Page {
        Page::new("Scan a page", "/scan", self)
    }
}

#[derive(Template)]
#[template(path = "scan_report.html")]
struct Report<'a> {
    run: Run,
    visit: VisitRecord,
    checks: Option<ChecksView<'a>>,
}

pub async fn form(State(farm): State<Arc<Farm>>) -> Result<Page, Refusal> {
    Ok(farm.scan_options().map(|_| ScanForm::default().page())?)
}

pub async fn start(
    State(farm): State<Arc<Farm>>,
    head: Parts,
    Form(form): Form<ScanForm>,
) -> Result<Response, Refusal> {
    farm.scan_options()?;
    let call = tonic::Request::from_parts(Default::default(), head.extensions, ());
    let url = if form.url.contains("://") { form.url.clone() } else { format!("https://{}", form.url.trim()) };
    Ok(match farm.scan_page(&Stranger::new(call.remote_addr(), &head.headers)?, url).await {
        Ok(scan) => Redirect::to(&format!("/scan/{}", scan.run.unwrap_or_default().id)).into_response(),
        Err(failure) => with_status_of(&failure, ScanForm { complaint: failure.message.clone(), ..form }.page()),
    })
}

pub async fn report(State(farm): State<Arc<Farm>>, Path(id): Path<String>) -> Result<Page, Refusal> {
    let CheckPageResponse { run, visit, report } = farm.scan(&id).await?;
    let checks = report.as_ref().map(|report| ChecksView { report });
    let view = Report { run: run.unwrap_or_default(), visit: visit.unwrap_or_default(), checks };
    Ok(Page::new(format!("Scan of {}", view.run.url), "/scan", &view))
}
