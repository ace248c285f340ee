//! What `paddock read` and `paddock check` share: their flags, their way through a list of pages, and how a visit is
//! shown.

use std::time::Duration;

use console::style;
use futures::{StreamExt, stream};
use paddock_proto::{PageRequest, Reason, Resources, Run, RunStatus, VisitRecord, Withheld};
use paddock_shared::{Failure, budget::to_proto, failure::reason_code, text::clip};
use serde_json::{Value, json};

use crate::{
    client::Client,
    options::{FarmOptions, OperatorOptions},
    private::Capacity,
    result::{exit_code, or_null, run_json},
    signals,
    terminal::{self, Progress, inert},
};

/// In a terminal. JSON has all that the farm kept.
const MAX_SHOWN_REQUESTS: usize = 10;

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
enum ResourcesFlag {
    Public,
    Sites,
    #[value(alias = "same-host")]
    SameHost,
}

#[derive(clap::Args)]
pub struct VisitOptions {
    /// A host, `*.domain` or `*` that the page may move to, and whose frames count [default: the URL's host]
    #[arg(long, alias = "site", value_name = "HOST", value_delimiter = ',')]
    sites: Vec<String>,
    /// A host that gets no request of any kind
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    block: Vec<String>,
    /// What the page may load
    #[arg(long, value_name = "FROM", default_value = "public")]
    resources: ResourcesFlag,
    /// With `--resources sites`: another host that the page may load from
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    resource_hosts: Vec<String>,
    /// The longest wait for the page [default and most: 15s]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    wait: Option<Duration>,
    /// How many pages at a time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=4096))]
    concurrency: u32,
    #[command(flatten)]
    pub farm: FarmOptions,
    #[command(flatten)]
    operator: OperatorOptions,
}

impl VisitOptions {
    /// Visits each address, and returns the command's exit code.
    pub async fn for_each(
        &self,
        urls: &[String],
        visit: impl AsyncFn(&Client, PageRequest, &Progress) -> RunStatus,
    ) -> anyhow::Result<u8> {
        let (stop, _listening) = signals::listen()?;
        let capacity = Capacity { slots: self.concurrency, expected_runs: Some(urls.len()) };
        let (client, progress) = (Client::open(&self.farm, &self.operator, Some(capacity)).await?, Progress::default());
        let visits = stream::iter(urls).map(async |url| {
            let _spinner = progress.begin(url);
            visit(&client, self.request(url), &progress).await
        });
        let statuses = stop.run_until_cancelled(visits.buffer_unordered(self.concurrency as usize).collect()).await;
        client.close().await;
        Ok(exit_code(&statuses.unwrap_or(vec![RunStatus::Cancelled])))
    }

    fn request(&self, url: &str) -> PageRequest {
        let resources = match self.resources {
            ResourcesFlag::Public => Resources::Public,
            ResourcesFlag::Sites => Resources::Sites,
            ResourcesFlag::SameHost => Resources::SameHost,
        };
        PageRequest {
            url: url.to_owned(),
            sites: self.sites.clone(),
            block: self.block.clone(),
            resources: resources.into(),
            resource_hosts: self.resource_hosts.clone(),
            wait: self.wait.and_then(to_proto),
        }
    }
}

/// The run of a call that was refused, or that got no answer. A visit sends no write, so it can always be tried again.
pub fn refused(failure: Failure) -> Option<Run> {
    Some(Run { safe_to_retry: true, ..crate::result::without_farm("", failure) })
}

pub fn visit_json(url: &str, run: &Run, visit: &VisitRecord) -> Value {
    let list = |requests: &[Withheld]| -> Value {
        requests
            .iter()
            .map(|request| json!({"method": request.method, "url": request.url, "why": request.why}))
            .collect()
    };
    let mut result = run_json(run, None);
    for (key, value) in [
        ("url", url.into()),
        ("final_url", or_null(&visit.final_url)),
        ("refused_url", or_null(&visit.refused_url)),
        ("http_status", (visit.http_status != 0).then_some(visit.http_status).into()),
        ("content_type", or_null(&visit.content_type)),
        ("title", or_null(&visit.title)),
        ("still_loading", visit.still_loading.into()),
        ("held_back", list(&visit.held_back)),
        ("held_back_count", visit.held_back_count.into()),
        ("blocked", list(&visit.blocked)),
        ("blocked_count", visit.blocked_count.into()),
    ] {
        result[key] = value;
    }
    result
}

pub fn labelled(label: &str, text: &str) -> String {
    format!("  {} {}", style(format!("{label:<9}")).dim(), inert(text))
}

/// A line for the visit, and one for each thing that a person should know of it.
pub fn visit_lines(url: &str, run: &Run, visit: &VisitRecord) -> Vec<String> {
    let status = terminal::colour(run.status()).bold().apply_to(paddock_proto::Word::word(&run.status()));
    let mut lines = vec![format!("{status}  {}", inert(&clip(url, 200)))];
    let mut add = |label, text: &str| lines.extend((!text.is_empty()).then(|| labelled(label, &clip(text, 700))));
    if run.reason() != Reason::Unspecified {
        add("reason", &reason_code(run.reason()));
    }
    add("message", &run.message);
    if run.reason() == Reason::SiteRefused {
        add("fix", "allow the host with --sites, if it may be visited");
    }
    add("title", &visit.title);
    add(
        "moved to",
        if visit.final_url.trim_end_matches('/') == url.trim_end_matches('/') { "" } else { &visit.final_url },
    );
    if visit.http_status >= 400 {
        add("status", &format!("the site answered {}", visit.http_status));
    }
    add("loading", if visit.still_loading { "the page was still loading when the wait ended" } else { "" });
    for (label, requests, count) in
        [("held back", &visit.held_back, visit.held_back_count), ("blocked", &visit.blocked, visit.blocked_count)]
    {
        for Withheld { method, url, why } in requests.iter().take(MAX_SHOWN_REQUESTS) {
            add(label, &format!("{method} {} ({why})", clip(url, 120)));
        }
        if requests.len() > MAX_SHOWN_REQUESTS {
            add(label, &format!("and more: {count} in all"));
        }
    }
    lines
}
