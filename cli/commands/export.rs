//! Prints what a run did as a run file of written steps, which needs no model.

use anyhow::{Context, ensure};
use paddock_proto::{
    GetRunRequest, RunSpec, RunStatus, StepRecord, TypeAction, secret::Source, step::Action, type_action::Content,
};
use paddock_shared::{
    notation::{to_json, variables::escape},
    spec::HIDDEN,
};

use super::runs::OneRun;
use crate::{
    client::{Client, ask},
    terminal,
};

pub async fn main(OneRun { id, farm }: OneRun) -> anyhow::Result<u8> {
    let records = Client::with(&farm, async |client| {
        let run = ask!(client.runs.get_run(GetRunRequest { id: id.clone() }))?.run.unwrap_or_default();
        ensure!(run.status() == RunStatus::Passed, "only a run that has passed can be exported");
        ensure!(run.reused_from.is_empty(), "this run took its result from run {0}; export {0}", run.reused_from);
        ensure!(run.attempts == 1, "this run was resumed, so its records repeat steps; export one that was not");
        Ok(client.steps(&id).await?)
    })
    .await?;
    let spec = to_json(&to_spec(records)?);
    let json = |value| escape(&terminal::json_text(value, false));
    if farm.local.json {
        terminal::print(&json(&spec));
        return Ok(0);
    }
    // JSON is YAML's flow style, so each step can have a line of its own.
    for (key, value) in spec.as_object().into_iter().flatten() {
        terminal::print(&match value.as_array().filter(|_| key == "steps") {
            Some(steps) => steps.iter().fold("steps:".to_owned(), |text, step| text + "\n  - " + &json(step)),
            None => format!("{key}: {}", json(value)),
        });
    }
    Ok(0)
}

fn to_spec(mut records: Vec<StepRecord>) -> anyhow::Result<RunSpec> {
    let settings = records
        .first_mut()
        .and_then(|first| first.settings.take())
        .context("the run did not begin at its first page")?;
    let mut spec =
        RunSpec { steps: records.into_iter().skip(1).filter_map(|record| record.written).collect(), ..settings };
    ensure!(!spec.steps.is_empty(), "the run took no action after its first page, so there are no steps to write");
    take_secrets_from_environment(&mut spec);
    Ok(spec)
}

/// No record holds a value, so each one that the steps and headers use is read from a variable.
fn take_secrets_from_environment(spec: &mut RunSpec) {
    let variable = |name: &str| Some(Source::Env(name.to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_")));
    for header in spec.headers.iter_mut().filter(|header| header.text == HIDDEN) {
        (header.text, header.secret) = (String::new(), format!("header_{}", header.name.to_lowercase()));
        let host = header.origin.split("//").last().filter(|host| !host.is_empty());
        let secret = spec.secrets.entry(header.secret.clone()).or_default();
        secret.password = Some(false);
        secret.sites.extend(host.map(str::to_owned));
    }
    for (name, login) in &mut spec.logins {
        for (part, secret) in [("password", &mut login.password), ("totp", &mut login.totp)] {
            secret.iter_mut().for_each(|secret| secret.source = variable(&format!("{name}.{part}")));
        }
    }
    let typed = spec.steps.iter().filter_map(|step| match &step.action {
        Some(Action::Type(TypeAction { content: Some(Content::Secret(name)), .. })) => Some(name),
        _ => None,
    });
    let is_of_login = |name: &str| name.rsplit_once('.').is_some_and(|(login, _)| spec.logins.contains_key(login));
    for name in typed.chain(spec.headers.iter().map(|header| &header.secret)).filter(|name| !name.is_empty()) {
        if spec.secrets.contains_key(name) || !is_of_login(name) {
            spec.secrets.entry(name.clone()).or_default().source = variable(name);
        }
    }
    spec.secrets.retain(|_, secret| secret.source.is_some());
}
