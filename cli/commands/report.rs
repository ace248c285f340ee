//! `paddock report`: a run's page as one HTML file.

use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
};

use anyhow::Context;
use futures::{StreamExt, TryStreamExt, stream};
use paddock_coordinator::TraceOption;
use paddock_proto::{GetRunRequest, StepRecord};
use serde_json::json;

use super::runs::OneRun;
use crate::{
    client::{Client, ask},
    terminal,
};

const FILES_AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write it [default: in the data folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    trace: TraceOption,
    #[command(flatten)]
    run: OneRun,
}

pub async fn main(Arguments { out, trace, run: OneRun { id, farm } }: Arguments) -> anyhow::Result<u8> {
    let path = Client::with(&farm, async |client| write(client, &id, out, &trace).await).await?;
    match farm.local.json {
        true => terminal::print_json(&json!({"id": id, "report": path.display().to_string()})),
        false => terminal::print(&terminal::file_link(&path)),
    }
    Ok(0)
}

/// Returns where it is.
pub async fn write(client: &Client, id: &str, out: Option<PathBuf>, trace: &TraceOption) -> anyhow::Result<PathBuf> {
    let run = ask!(client.runs.get_run(GetRunRequest { id: id.to_owned() }))?.run.unwrap_or_default();
    let steps = client.steps(id).await?;
    let shown = |step: &StepRecord| {
        [
            step.before.clone(),
            step.after.clone(),
            step.visit.as_ref().map(|it| it.report_file.clone()).unwrap_or_default(),
        ]
    };
    let names: BTreeSet<String> = steps.iter().flat_map(shown).filter(|name| !name.is_empty()).collect();
    let fetches = stream::iter(names).map(async |name| client.file(id, &name).await.map(|content| (name, content)));
    let files: HashMap<_, _> = fetches.buffer_unordered(FILES_AT_ONCE).try_collect().await?;
    let path = out.map_or_else(|| client.fetched_path(id, "report.html"), |out| Ok(std::path::absolute(out)?))?;
    std::fs::write(&path, paddock_coordinator::report(&run, &steps, &files, trace))
        .with_context(|| format!("{} cannot be written; give another path with --out", path.display()))?;
    Ok(path)
}
