//! The part of a spec that makes it a page read or the page checks.

use std::time::Duration;

use paddock_proto::{CheckJob, PagePicture, PageText, ReadJob, RunSpec, Visit, visit::Job};
use url::Url;

use crate::{Failure, budget::from_proto, scan::check_scannable};

const MAX_WAIT: Duration = Duration::from_secs(15);
pub const MAX_TEXT_BYTES: usize = 3_000_000;
/// About 12,000 tokens.
const USUAL_PART_BYTES: u32 = 50_000;
const MIN_PART_BYTES: u32 = 1000;

/// A visit with its defaults filled in.
#[derive(Debug, Clone, Copy)]
pub struct ValidVisit {
    pub job: Job,
    pub wait: Duration,
}

impl ValidVisit {
    pub(super) fn parse(spec: &RunSpec, url: &Url) -> Result<Option<Self>, Failure> {
        let Some(Visit { job, wait }) = spec.visit else { return Ok(None) };
        // What is allowed is listed, so that no new field of the spec reaches a visit by default.
        let allowed = RunSpec {
            url: spec.url.clone(),
            sites: spec.sites.clone(),
            block: spec.block.clone(),
            resources: spec.resources,
            resource_hosts: spec.resource_hosts.clone(),
            budget: spec.budget,
            fork: spec.fork,
            visit: spec.visit,
            ..RunSpec::default()
        };
        if *spec != allowed {
            let message = "a read or a check starts with an empty browser and takes no steps; give only `url`, `sites`, \
                `block`, `resources`, `resource_hosts` and `budget` with it";
            return Err(Failure::invalid(message).at("visit"));
        }
        let wait = wait.map_or(MAX_WAIT, |wait| from_proto(Some(wait)));
        if wait.is_zero() || wait > MAX_WAIT {
            return Err(Failure::invalid("`wait` is more than zero and at most 15s").at("visit.wait"));
        }
        let job = match job.ok_or_else(|| Failure::invalid("give `read` or `check`").at("visit"))? {
            Job::Read(read) => Job::Read(parse_read(read).map_err(|failure| failure.at("visit.read"))?),
            Job::Check(check) if check.is_scan => check_scannable(url).map(|()| Job::Check(check))?,
            check => check,
        };
        Ok(Some(Self { job, wait }))
    }

    /// For a read, these are the defaults.
    pub fn check(&self) -> CheckJob {
        if let Job::Check(check) = self.job { check } else { CheckJob::default() }
    }

    pub fn is_read(&self) -> bool {
        matches!(self.job, Job::Read(_))
    }
}

fn parse_read(mut read: ReadJob) -> Result<ReadJob, Failure> {
    if PageText::try_from(read.text).is_err() || PagePicture::try_from(read.picture).is_err() {
        return Err(Failure::invalid("`text` is main, whole or none, and `picture` is screen or full"));
    }
    if (read.text(), read.picture()) == (PageText::None, PagePicture::Unspecified) {
        return Err(Failure::invalid("the read asks for no text and no picture; ask for one of them"));
    }
    if read.part_bytes == 0 {
        read.part_bytes = USUAL_PART_BYTES;
    }
    if !(MIN_PART_BYTES..=MAX_TEXT_BYTES as u32).contains(&read.part_bytes) {
        return Err(Failure::invalid(format!("`part_bytes` is from {MIN_PART_BYTES} to {MAX_TEXT_BYTES}")));
    }
    Ok(read)
}
