//! `get`, `list`, `watch` and `cancel`.

use paddock_proto::*;
use paddock_shared::{budget::from_proto, failure::reason_code};

use crate::{
    client::{Client, ask},
    options::{FarmOptions, parse_word},
    result::{exit_code, run_json},
    terminal,
};

#[derive(clap::Args)]
pub struct OneRun {
    /// The run's id
    pub id: String,
    #[command(flatten)]
    pub farm: FarmOptions,
}

#[derive(clap::Args)]
pub struct Matching {
    /// Only runs that are queued, running, passed, failed, blocked, error, unknown or cancelled
    #[arg(long, value_parser = parse_word::<RunStatus>)]
    status: Option<RunStatus>,
    /// Only runs that ended for this reason, such as BUDGET_TIME
    #[arg(long, value_parser = parse_word::<Reason>)]
    reason: Option<Reason>,
    /// Only runs whose first page is on this host, or under this `*.domain`
    #[arg(long, value_name = "HOST", default_value = "", hide_default_value = true)]
    site: String,
    /// Only runs whose latest attempt was on this node
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    node: String,
    /// Only runs in this trace
    #[arg(long, value_name = "ID", default_value = "", hide_default_value = true)]
    trace_id: String,
    /// For an operator: every project's runs
    #[arg(long)]
    whole_farm: bool,
    /// For an operator: the runs of all of one organisation's projects
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    org: String,
}

impl From<Matching> for RunFilter {
    fn from(Matching { status, reason, site, node, trace_id, whole_farm, org: organisation }: Matching) -> Self {
        let (status, reason) = (status.unwrap_or_default().into(), reason.unwrap_or_default().into());
        Self { status, reason, site, node, trace_id, whole_farm, organisation }
    }
}

#[derive(clap::Args)]
pub struct Cancelling {
    /// The run's id. Without it, the filter says which runs
    #[arg(conflicts_with_all = ["Matching", "all"])]
    id: Option<String>,
    #[command(flatten)]
    matching: Matching,
    /// Allows a filter that narrows nothing
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    farm: FarmOptions,
}

#[derive(clap::Args)]
pub struct Listing {
    #[command(flatten)]
    matching: Matching,
    /// The most runs to show
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u32,
    #[command(flatten)]
    farm: FarmOptions,
}

async fn show(client: &Client, run: &Run, mut steps: Vec<StepRecord>, farm: &FarmOptions) -> anyhow::Result<()> {
    for step in &mut steps {
        client.localise(&run.id, step).await?;
    }
    match farm.local.json {
        true => terminal::print_json(&run_json(run, Some(&steps))),
        false => terminal::print(&terminal::summary(&run.url, run, &steps, farm)),
    }
    Ok(())
}

pub async fn get(OneRun { id, farm }: OneRun) -> anyhow::Result<u8> {
    Client::with(&farm, async |client| {
        let run = ask!(client.runs.get_run(GetRunRequest { id: id.clone() }))?.run.unwrap_or_default();
        let steps = client.steps(&id).await?;
        if !farm.local.json {
            steps.iter().for_each(|step| terminal::print(&terminal::step_line(step)));
        }
        show(client, &run, steps, &farm).await.map(|()| 0)
    })
    .await
}

/// Exits as `run` would.
pub async fn watch(OneRun { id, farm }: OneRun) -> anyhow::Result<u8> {
    Client::with(&farm, async |client| {
        // A farm that is not there at all is reported sooner than one that is restarting.
        ask!(client.runs.get_run(GetRunRequest { id: id.clone() }))?;
        let (progress, mut steps) = (terminal::Progress::default(), Vec::new());
        let bar = progress.begin(&id);
        let show_step = |step| {
            progress.note(&terminal::step_line(&step));
            steps.push(step);
        };
        let run = client.watch(&id, &mut 0, show_step).await?;
        drop(bar);
        show(client, &run, steps, &farm).await.map(|()| exit_code(&[run.status()]))
    })
    .await
}

/// For one run, waits until it has stopped, since only then is it known what it did.
pub async fn cancel(Cancelling { id, matching, all, farm }: Cancelling) -> anyhow::Result<u8> {
    Client::with(&farm, async |client| {
        let Some(id) = id else {
            let reply = ask!(client.runs.cancel_runs(CancelRunsRequest { filter: Some(matching.into()), all }))?;
            client.show_line(&reply, &format!("{} runs were told to stop.", reply.cancelled));
            return Ok(0);
        };
        ask!(client.runs.cancel_run(CancelRunRequest { id: id.clone() }))?;
        let mut steps = Vec::new();
        let run = client.watch(&id, &mut 0, |step| steps.push(step)).await?;
        show(client, &run, steps, &farm).await.map(|()| 0)
    })
    .await
}

pub async fn list(listing: Listing) -> anyhow::Result<u8> {
    let Listing { matching, limit, farm } = listing;
    let mut request = ListRunsRequest { filter: Some(matching.into()), page_size: limit, page_token: String::new() };
    Client::with(&farm, async |client| {
        while request.page_size > 0 {
            let page = ask!(client.runs.list_runs(request.clone()))?;
            for run in &page.runs {
                if farm.local.json { terminal::print_json(&run_json(run, None)) } else { terminal::print(&row(run)) }
            }
            request.page_size = if page.next_page_token.is_empty() {
                0
            } else {
                request.page_size.saturating_sub(page.runs.len() as u32)
            };
            request.page_token = page.next_page_token;
        }
        Ok(0)
    })
    .await
}

fn row(run: &Run) -> String {
    let status = terminal::colour(run.status()).apply_to(format!("{:<9}", run.status().word()));
    let seconds = from_proto(run.spent.unwrap_or_default().time).as_secs_f64();
    let reason = if run.reason() == Reason::Unspecified { String::new() } else { reason_code(run.reason()) };
    format!(
        "{}  {}  {status} {seconds:>7.2} s  {}  {reason}",
        terminal::inert(&run.id),
        terminal::date(run.create_time),
        terminal::inert(&run.url)
    )
}
