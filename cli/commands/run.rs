use std::path::PathBuf;

use futures::{StreamExt, stream};
use paddock_proto::{CancelRunRequest, Reason, Run, RunStatus, StepRecord, SubmitRunRequest};
use paddock_shared::{Failure, budget::Limits, describe, random_id};
use tokio_util::sync::CancellationToken;

use crate::{
    client::Client,
    options::{FarmOptions, OperatorOptions},
    private::Capacity,
    result::{EXIT_REFUSED, exit_code, run_json, without_farm},
    run_file::RunFile,
    signals,
    terminal::{self, Progress},
};

/// A farm that has lost its Redis has forgotten the run. Submitting it again is safe: the store remembers its claims.
const MAX_SUBMITS: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// Run files, YAML or JSON. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How many runs at a time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=4096))]
    concurrency: u32,
    /// Makes the command safe to repeat: the same id gets the first run. Takes one file
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    #[command(flatten)]
    farm: FarmOptions,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn main(arguments: Arguments) -> anyhow::Result<u8> {
    let Arguments { files: paths, concurrency, request_id, farm, operator } = arguments;
    anyhow::ensure!(request_id.is_none() || paths.len() == 1, "--request-id names one run; give one file");
    let ceilings = if farm.server.is_some() { Limits::NO_CEILING } else { operator.policy.ceilings };
    // What policy refuses is a result like any other. Bad input stops every run before any begins.
    let read = |path: &PathBuf| {
        let file = RunFile::read(path)?;
        file.validate(&ceilings).err().filter(|failure| failure.reason == Reason::InvalidArgument).map_or(Ok(file), Err)
    };
    let files: Vec<Result<RunFile, Failure>> = paths.iter().map(read).collect();
    let flaws: Vec<Option<Failure>> = files.iter().map(|file| file.as_ref().err().cloned()).collect();
    let common = match files.into_iter().collect::<Result<Vec<_>, _>>() {
        Ok(files) => match run_all(&files, concurrency, request_id, &farm, &operator).await {
            Ok(code) => return Ok(code),
            Err(error) => {
                terminal::print_error(&format!("{error:#}"));
                format!("{error:#}")
            }
        },
        Err(_) => "no run was started, because another file is not valid".to_owned(),
    };
    for (path, flaw) in paths.iter().zip(flaws) {
        flaw.iter().for_each(|flaw| terminal::print_error(&flaw.message));
        if farm.local.json {
            print_result(
                &path.display().to_string(),
                &without_farm("", flaw.unwrap_or_else(|| Failure::invalid(&common))),
                &[],
            );
        }
    }
    Ok(EXIT_REFUSED)
}

fn print_result(file: &str, run: &Run, steps: &[StepRecord]) {
    let mut result = run_json(run, Some(steps));
    result["file"] = file.into();
    terminal::print_json(&result);
}

pub async fn run_all(
    files: &[RunFile],
    concurrency: u32,
    request_id: Option<String>,
    farm: &FarmOptions,
    operator: &OperatorOptions,
) -> anyhow::Result<u8> {
    let (stop, _listening) = signals::listen()?;
    let client =
        Client::open(farm, operator, Some(Capacity { slots: concurrency, expected_runs: Some(files.len()) })).await?;
    let batch = Batch {
        client: &client,
        progress: Progress::default(),
        stop,
        is_json: farm.local.json,
        shows_steps: concurrency == 1 || files.len() == 1,
    };
    let runs = stream::iter(files).map(|file| batch.run(file, request_id.clone().unwrap_or_else(random_id)));
    let statuses: Vec<RunStatus> = runs.buffer_unordered(concurrency as usize).collect().await;
    client.close().await;
    Ok(exit_code(&statuses))
}

struct Batch<'a> {
    client: &'a Client,
    progress: Progress,
    stop: CancellationToken,
    is_json: bool,
    shows_steps: bool,
}

impl Batch<'_> {
    async fn run(&self, file: &RunFile, request_id: String) -> RunStatus {
        let request = SubmitRunRequest { request_id, spec: Some(file.spec.clone()) };
        let (mut run, mut steps) = self.submit_and_follow(file, &request).await;
        for _ in 1..MAX_SUBMITS {
            if run.reason() == Reason::NotFound {
                let first_id = run.id;
                (run, steps) = self.submit_and_follow(file, &request).await;
                run.safe_to_retry &= !run.id.is_empty() || first_id.is_empty();
            }
        }
        // A run that was never taken has not seen its key's ledger.
        run.safe_to_retry &= !run.id.is_empty() || file.spec.effect_key.is_empty();
        for step in &mut steps {
            if let Err(error) = self.client.localise(&run.id, step).await {
                self.progress.note(&terminal::inert(&format!("a picture was not fetched: {error}")));
            }
        }
        if self.is_json {
            self.progress.above(|| print_result(&file.name, &run, &steps));
            if run.status() != RunStatus::Passed {
                self.progress.note(&terminal::summary(&file.name, &run, &steps));
            }
        } else {
            self.progress.above(|| terminal::print(&terminal::summary(&file.name, &run, &steps)));
        }
        run.status()
    }

    async fn submit_and_follow(&self, file: &RunFile, request: &SubmitRunRequest) -> (Run, Vec<StepRecord>) {
        let mut steps = Vec::new();
        if self.stop.is_cancelled() {
            return (
                without_farm("", Failure::new(Reason::Cancelled, "the command was stopped before the run began")),
                steps,
            );
        }
        let id = match self.client.call(async || self.client.runs().submit_run(request.clone()).await).await {
            Ok(reply) => reply.run.unwrap_or_default().id,
            Err(failure) => {
                return (without_farm("", if failure.field.is_some() { file.locate(failure) } else { failure }), steps);
            }
        };
        let bar = self.progress.begin(&file.name);
        bar.set_message("waiting for the first page");
        let mut sequence = 0;
        let following = self.client.watch(&id, &mut sequence, |step| {
            if self.shows_steps {
                self.progress.note(&terminal::step_line(&step));
            }
            let next = file.spec.steps.get(step.step as usize - 1).map(describe::step).unwrap_or_default();
            bar.set_message(terminal::inert(&next));
            steps.push(step);
        });
        let cancelling = async {
            self.stop.cancelled().await;
            bar.set_message("cancelling; press Ctrl-C again to leave at once");
            let request = CancelRunRequest { id: id.clone() };
            match self.client.call(async || self.client.runs().cancel_run(request.clone()).await).await {
                Ok(_) => std::future::pending().await,
                Err(failure) => failure,
            }
        };
        let ended = tokio::select! {
            ended = following => ended,
            failure = cancelling => Err(failure),
        };
        (ended.unwrap_or_else(|failure| without_farm(&id, failure)), steps)
    }
}
