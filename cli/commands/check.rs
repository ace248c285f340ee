//! `paddock check` and `paddock scan`: the page checks, with a key or without one.

use paddock_proto::{
    CheckPageRequest, CheckPageResponse, Finding, PageCheck, PageRequest, Reason, RunStatus, ScanPageRequest, Severity,
    Word, scan_service_client::ScanServiceClient,
};
use paddock_shared::{connect::LinkTls, findings, random_id};

use crate::{
    check_report,
    client::Client,
    result::exit_code,
    terminal::{self, Progress},
    visit::{VisitOptions, refused, visit_json, visit_lines},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The pages, each checked in a visit of its own
    #[arg(required = true, value_name = "URL")]
    urls: Vec<String>,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    visit: VisitOptions,
}

#[derive(clap::Args)]
pub struct ScanArguments {
    /// A public page
    url: String,
    /// A farm whose operator has turned the public scan on. It takes no key
    #[arg(long, value_name = "URL")]
    server: String,
    /// Prints the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    tls: LinkTls,
}

#[derive(clap::Args)]
struct ReportOptions {
    /// Exits 1 on a finding of this severity or worse: error, warning or info. `CHECK=SEVERITY` counts only one of
    /// accessibility, performance, seo, console and cookies
    #[arg(long, value_name = "SEVERITY", value_delimiter = ',', value_parser = parse_threshold)]
    fail_on: Vec<Threshold>,
    /// Lists every place of a finding, not only the first three
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy)]
struct Threshold(Option<PageCheck>, Severity);

fn parse_threshold(text: &str) -> Result<Threshold, String> {
    let (check, severity) = text.split_once('=').map_or((None, text), |(check, severity)| (Some(check), severity));
    let known = |word| PageCheck::from_word(word).filter(|check| *check != PageCheck::Unspecified);
    let check =
        check.map(|word| known(word).ok_or("the checks are accessibility, performance, seo, console and cookies"));
    let severity = Severity::from_word(severity).filter(|severity| *severity != Severity::Unspecified);
    Ok(Threshold(check.transpose()?, severity.ok_or("the severities are error, warning and info")?))
}

impl Threshold {
    fn is_met_by(self, finding: &Finding) -> bool {
        finding.severity() >= self.1 && self.0.is_none_or(|check| check == finding.check())
    }
}

pub async fn main(Arguments { urls, report, visit }: Arguments) -> anyhow::Result<u8> {
    let check = async |client: &Client, page: PageRequest, progress: &Progress| {
        let (url, request) = (page.url.clone(), CheckPageRequest { request_id: random_id(), page: Some(page) });
        let answer = client.call_patiently(async || client.pages().check_page(request.clone()).await).await;
        report.show(&url, answer, visit.farm.local.json, progress)
    };
    visit.for_each(&urls, check).await
}

pub async fn scan(ScanArguments { url, server, json, report, tls }: ScanArguments) -> anyhow::Result<u8> {
    let progress = Progress::default();
    let spinner = progress.begin(&url);
    // It is sent once: each call counts against the limits.
    let answer = ScanServiceClient::new(tls.connect(&server, "none", &[])?)
        .scan_page(ScanPageRequest { url: url.clone() })
        .await;
    drop(spinner);
    let answer = answer.map(|answer| answer.into_inner().scan.unwrap_or_default()).map_err(Into::into);
    Ok(exit_code(&[report.show(&url, answer, json, &progress)]))
}

impl ReportOptions {
    fn show(
        &self,
        url: &str,
        answer: Result<CheckPageResponse, paddock_shared::Failure>,
        is_json: bool,
        progress: &Progress,
    ) -> RunStatus {
        let CheckPageResponse { run, visit, report } = answer
            .unwrap_or_else(|failure| CheckPageResponse { run: refused(failure), ..CheckPageResponse::default() });
        let (mut run, visit) = (run.unwrap_or_default(), visit.unwrap_or_default());
        let all = report.iter().flat_map(|report| &report.findings);
        let failing = findings::count(all.filter(|finding| self.fail_on.iter().any(|at| at.is_met_by(finding))));
        if failing > 0 {
            run.set_status(RunStatus::Failed);
            run.set_reason(Reason::CheckFailed);
            run.message = format!("--fail-on is met by {}", findings::counted(failing, "finding"));
        }
        let lines = visit_lines(url, &run, &visit).join("\n");
        if is_json {
            let mut result = visit_json(url, &run, &visit);
            report.iter().for_each(|report| check_report::add_to_json(report, &mut result));
            progress.above(|| terminal::print_json(&result));
            if run.status() != RunStatus::Passed {
                progress.note(&lines);
            }
        } else {
            let report = report.map(|report| check_report::for_terminal(&report, self.all)).unwrap_or_default();
            progress.above(|| terminal::print(&(report + &lines)));
        }
        run.status()
    }
}
