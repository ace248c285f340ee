//! The tools. Their arguments are the API's own messages, in the notation of run files. A secret's `env` is left for
//! the farm to refuse: a model, or a page that has talked it round, must not read this process's environment.

use base64::{Engine, prelude::BASE64_STANDARD};
use paddock_proto::*;
use paddock_shared::{
    Failure,
    notation::{Schemas, from_json, to_json},
    random_id,
};
use rmcp::{
    RoleServer,
    model::{CallToolResult, ContentBlock, JsonObject, ProgressNotificationParam, Tool, ToolAnnotations},
    service::RequestContext,
};
use serde_json::Value;
use tokio::sync::watch;

use crate::{
    check_report,
    client::{Client, ask},
    follow::{Follower, News},
    result::run_json,
    terminal,
    visit::visit_json,
};

pub const RUN: &str = "run";
pub const READ: &str = "read";
pub const READ_PART: &str = "read_part";
pub const CHECK: &str = "check";

pub fn all() -> Vec<Tool> {
    let tool = |name, description, messages: &[_]| {
        let hints = ToolAnnotations::new().read_only(name != RUN).open_world(true);
        Tool::new(name, description, Schemas::of_fields(messages)).with_annotations(hints)
    };
    vec![
        tool(
            RUN,
            "Opens `url` in a fresh browser and carries out `steps`, as in [{\"type\": {\"into\": {\"label\": \"Email\"}, \
             \"text\": \"a@example.com\"}}, {\"click\": {\"role\": \"button\", \"name\": \"Send\"}}]. Give a run that \
             pays, orders, sends or deletes an `effect_key`, and the same one if you call again: then nothing is done \
             twice. Never repeat a run under another key if `safe_to_retry` is false.",
            &[RunSpec::descriptor()],
        ),
        tool(
            READ,
            "Reads a web page, with its scripts run, as Markdown and if asked as a picture. It sends no write.",
            &[PageRequest::descriptor(), ReadJob::descriptor()],
        ),
        tool(READ_PART, "Gives another part of a long read, with no new visit.", &[GetPagePartRequest::descriptor()]),
        tool(
            CHECK,
            "Checks a page's accessibility, performance, SEO tags, console errors and cookies, from one load.",
            &[PageRequest::descriptor()],
        ),
    ]
}

/// Some clients show a model only the structured result, and others only the content, so each has all the text.
fn result_of(run: &Run, facts: Value, picture: &[u8]) -> CallToolResult {
    let mut result = CallToolResult::structured(facts);
    result.is_error = Some(run.status() != RunStatus::Passed);
    result
        .content
        .extend((!picture.is_empty()).then(|| ContentBlock::image(BASE64_STANDARD.encode(picture), "image/jpeg")));
    result
}

pub async fn run(
    client: &Client,
    arguments: JsonObject,
    context: &RequestContext<RoleServer>,
) -> Result<CallToolResult, Failure> {
    let request = SubmitRunRequest { request_id: random_id(), spec: Some(from_json(arguments.into())?) };
    let (progress, mut latest) = watch::channel((0, String::new()));
    let tell = |news: News<'_>| {
        if let News::Step(step) = news {
            progress.send_replace((step.number, step.action.clone()));
        }
    };
    let locate =
        |flaw: Failure| Failure::new(flaw.reason, format!("{}: {flaw}", flaw.field.as_deref().unwrap_or_default()));
    let notifying = async {
        while let (Some(token), Ok(())) = (context.meta.get_progress_token(), latest.changed().await) {
            let (number, action) = latest.borrow_and_update().clone();
            let _ = context
                .peer
                .notify_progress(ProgressNotificationParam::new(token, number.into()).with_message(action))
                .await;
        }
        std::future::pending().await
    };
    let follower = Follower { client, stop: &context.ct, locate, tell };
    let (run, steps) = tokio::select! {
        ended = follower.carry_out(&request) => ended,
        never = notifying => never,
    };
    let brief = |step: &StepRecord| {
        let StepRecord { step, action, status, why, url, console_errors, dialogs, .. } = step.clone();
        to_json(&StepRecord { step, action, status, why, url, console_errors, dialogs, ..StepRecord::default() })
    };
    let mut facts = run_json(&run, None);
    facts["steps"] = steps.iter().map(brief).collect();
    // A picture that cannot be fetched must not hide what the run did.
    let picture = match terminal::last_picture(&steps) {
        Some(name) => client.file(&run.id, name).await.unwrap_or_default(),
        None => Default::default(),
    };
    Ok(result_of(&run, facts, &picture))
}

pub async fn read(client: &Client, arguments: JsonObject) -> Result<CallToolResult, Failure> {
    let (job, page): (JsonObject, JsonObject) =
        arguments.into_iter().partition(|(name, _)| ReadJob::descriptor().get_field_by_name(name).is_some());
    let (page, read): (PageRequest, _) = (from_json(page.into())?, Some(from_json(job.into())?));
    let url = page.url.clone();
    let request = ReadPageRequest { request_id: random_id(), page: Some(page), read, ..ReadPageRequest::default() };
    let read = client.call_patiently(async || client.pages().read_page(request.clone()).await).await?;
    let (run, visit) = (read.run.unwrap_or_default(), read.visit.unwrap_or_default());
    let mut facts = visit_json(&url, &run, &visit);
    (facts["parts"], facts["text_cut"]) = (read.parts.into(), visit.text_cut.into());
    facts["markdown"] = read.markdown.into();
    Ok(result_of(&run, facts, &read.picture))
}

pub async fn read_part(client: &Client, arguments: JsonObject) -> Result<CallToolResult, Failure> {
    let request: GetPagePartRequest = from_json(arguments.into())?;
    Ok(CallToolResult::structured(to_json(&ask!(client.pages.get_page_part(request))?)))
}

pub async fn check(client: &Client, arguments: JsonObject) -> Result<CallToolResult, Failure> {
    let page: PageRequest = from_json(arguments.into())?;
    let (url, request) = (page.url.clone(), CheckPageRequest { request_id: random_id(), page: Some(page) });
    let checked = client.call_patiently(async || client.pages().check_page(request.clone()).await).await?;
    let run = checked.run.unwrap_or_default();
    let mut facts = visit_json(&url, &run, &checked.visit.unwrap_or_default());
    checked.report.iter().for_each(|report| check_report::add_to_json(report, &mut facts));
    Ok(result_of(&run, facts, &[]))
}
