//! `paddock run`: each file as its own run.

use std::path::PathBuf;

use futures::{StreamExt, stream};
use paddock_proto::{Reason, RunStatus, SubmitRunRequest};
use paddock_shared::{Failure, budget::Limits, describe, random_id};
use tokio_util::sync::CancellationToken;

use crate::{
    ci::CiOptions,
    client::Client,
    follow::{Follower, News},
    options::{FarmOptions, OperatorOptions},
    private::Capacity,
    result::{Outcome, exit_code, without_farm},
    run_file::{RunFile, VariableOptions, files_at},
    signals,
    terminal::{self, Progress},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Run files, YAML or JSON, and folders of them. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How many runs at a time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=4096))]
    concurrency: u32,
    /// Makes the command safe to repeat: the same id gets the first run. Takes one file
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    #[command(flatten)]
    variables: VariableOptions,
    #[command(flatten)]
    ci: CiOptions,
    #[command(flatten)]
    farm: FarmOptions,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn main(arguments: Arguments) -> anyhow::Result<u8> {
    let files = arguments.read_files();
    anyhow::ensure!(arguments.request_id.is_none() || files.len() == 1, "--request-id names one run; give one file");
    let reports = arguments.ci.open()?;
    let valid: Option<Vec<&RunFile>> = files.iter().map(|(_, file)| file.as_ref().ok()).collect();
    let (stop, _listening) = signals::listen()?;
    let capacity = Some(Capacity { slots: arguments.concurrency, expected_runs: Some(files.len()) });
    let opened = match valid {
        Some(valid) => Client::open(&arguments.farm, &arguments.operator, capacity).await.map(|client| (client, valid)),
        None => Err(anyhow::anyhow!("no run was started, because another file is not valid")),
    };
    let outcomes = match &opened {
        Ok((client, valid)) => arguments.run_all(client, valid, stop).await,
        Err(cause) => arguments.refuse_all(&files, &format!("{cause:#}")),
    };
    // Before the farm stops, which may take a while that a CI system does not give.
    let written = reports.write(&outcomes).inspect_err(|error| terminal::print_error(&format!("{error:#}")));
    if let Ok((client, _)) = opened {
        client.close().await;
    }
    // What the runs did matters more than a report of it, so their exit code stands unless all passed.
    let code = exit_code(&Vec::from_iter(outcomes.iter().map(|outcome| outcome.run.status())));
    Ok(if code == 0 && written.is_err() { exit_code(&[RunStatus::Error]) } else { code })
}

impl Arguments {
    /// What policy refuses is a result like any other. Bad input stops every run before any begins.
    fn read_files(&self) -> Vec<(String, Result<RunFile, Failure>)> {
        let ceilings = if self.farm.server.is_some() { Limits::NO_CEILING } else { self.operator.policy.ceilings };
        let read = |path: &PathBuf| {
            let file = RunFile::read(path, &self.variables)?;
            let flaw = file.validate(&ceilings).err().filter(|failure| failure.reason == Reason::InvalidArgument);
            flaw.map_or(Ok(file), Err)
        };
        let read_all = |given: &PathBuf| match files_at(given) {
            Ok(paths) => paths.iter().map(|path| (path.display().to_string(), read(path))).collect(),
            Err(failure) => vec![(given.display().to_string(), Err(failure))],
        };
        self.files.iter().flat_map(read_all).collect()
    }

    fn refuse_all(&self, files: &[(String, Result<RunFile, Failure>)], cause: &str) -> Vec<Outcome> {
        if files.iter().all(|(_, file)| file.is_ok()) {
            terminal::print_error(cause);
        }
        let refuse = |(file, read): &(String, Result<RunFile, Failure>)| {
            let flaw = read.as_ref().err().cloned().inspect(|flaw| terminal::print_error(&flaw.message));
            let run = without_farm("", flaw.unwrap_or_else(|| Failure::invalid(cause)));
            let outcome = Outcome { file: file.clone(), run, steps: Vec::new() };
            if self.farm.local.json {
                terminal::print_json(&outcome.to_json());
            }
            outcome
        };
        files.iter().map(refuse).collect()
    }

    /// In the order of the files.
    async fn run_all(&self, client: &Client, files: &[&RunFile], stop: CancellationToken) -> Vec<Outcome> {
        let shows_steps = self.concurrency == 1 || files.len() == 1;
        let batch = Batch { client, farm: &self.farm, progress: Progress::default(), stop, shows_steps };
        let runs = stream::iter(files).enumerate().map(async |(place, file)| {
            let mut outcome = batch.run(file, self.request_id.clone().unwrap_or_else(random_id)).await;
            // Only a report of a failure needs them, and a batch may be long.
            if outcome.run.status() == RunStatus::Passed {
                outcome.steps = Vec::new();
            }
            (place, outcome)
        });
        let ended: std::collections::BTreeMap<_, _> = runs.buffer_unordered(self.concurrency as usize).collect().await;
        let outcomes = Vec::from_iter(ended.into_values());
        if outcomes.len() > 1 {
            batch.progress.note(&format!("\n{}", Outcome::tally(&outcomes)));
        }
        outcomes
    }
}

/// Runs as they are shown while they go, and when they end.
pub struct Batch<'a> {
    pub client: &'a Client,
    pub farm: &'a FarmOptions,
    pub progress: Progress,
    pub stop: CancellationToken,
    pub shows_steps: bool,
}

impl Batch<'_> {
    pub async fn run(&self, file: &RunFile, request_id: String) -> Outcome {
        let bar = self.progress.begin(&file.name);
        let tell = |news: News<'_>| match news {
            News::Taken => bar.set_message("waiting for the first page"),
            News::Cancelling => bar.set_message("cancelling; press Ctrl-C again to leave at once"),
            News::Step(step) => {
                if self.shows_steps {
                    self.progress.note(&terminal::step_line(step));
                }
                let next = file.spec.steps.get(step.step as usize - 1).map(describe::step).unwrap_or_default();
                bar.set_message(terminal::inert(&next));
            }
        };
        let follower = Follower { client: self.client, stop: &self.stop, locate: |flaw| file.locate(flaw), tell };
        let (run, mut steps) =
            follower.carry_out(&SubmitRunRequest { request_id, spec: Some(file.spec.clone()) }).await;
        drop(bar);
        for step in &mut steps {
            if let Err(error) = self.client.localise(&run.id, step).await {
                self.progress.note(&terminal::inert(&format!("a picture was not fetched: {error}")));
            }
        }
        let outcome = Outcome { file: file.name.clone(), run, steps };
        let summary = || terminal::summary(&outcome.file, &outcome.run, &outcome.steps, self.farm);
        if self.farm.local.json {
            self.progress.above(|| terminal::print_json(&outcome.to_json()));
            if outcome.run.status() != RunStatus::Passed {
                self.progress.note(&summary());
            }
        } else {
            self.progress.above(|| terminal::print(&summary()));
        }
        outcome
    }
}
