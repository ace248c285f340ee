//! Prints what a run did as a run file of written steps, which needs no model.

use anyhow::{Context, ensure};
use paddock_proto::{
    GetRunRequest, RunSpec, RunStatus, StepRecord, secret::Source, step::Action, type_action::Content,
};

use super::runs::OneRun;
use crate::{
    client::{Client, ask},
    run_file::to_json,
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
    if farm.local.json {
        terminal::print_json(&spec);
        return Ok(0);
    }
    // JSON is YAML's flow style, so each step can have a line of its own.
    for (key, value) in spec.as_object().into_iter().flatten() {
        match value.as_array().filter(|_| key == "steps") {
            Some(steps) => terminal::print(
                &steps
                    .iter()
                    .fold("steps:".to_owned(), |text, step| text + "\n  - " + &terminal::json_text(step, false)),
            ),
            None => terminal::print(&format!("{key}: {}", terminal::json_text(value, false))),
        }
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
    let typed = spec
        .steps
        .iter()
        .filter_map(|step| if let Some(Action::Type(typing)) = &step.action { typing.content.as_ref() } else { None });
    for name in typed.filter_map(|content| if let Content::Secret(name) = content { Some(name) } else { None }) {
        spec.secrets.entry(name.clone()).or_default().source =
            Some(Source::Env(name.to_uppercase().replace(['-', '.'], "_")));
    }
    spec.secrets.retain(|_, secret| secret.source.is_some());
    Ok(spec)
}
