//! Runs by filter: to list them, or to cancel them.

use futures::{StreamExt, TryStreamExt, stream};
use paddock_proto::*;
use paddock_shared::{Failure, failure::status_of, sites::SitePattern};

use crate::{
    Farm,
    api::paging,
    auth::Caller,
    state::{Filter, Index},
    store::PARALLEL_CALLS,
};

/// A filtered list looks at no more runs than this for one page.
const MAX_RUNS_SCANNED: usize = 3000;
const SCAN_BATCH: usize = 250;
const MAX_FILTER_BYTES: usize = 1000;

/// What an operator sees of a run from outside its organisation.
fn outline(run: Run) -> Run {
    let effects = run.effects.into_iter().map(|effect| Effect { action: String::new(), ..effect }).collect();
    Run { request_id: String::new(), message: String::new(), output: None, effects, ..run }
}

impl Farm {
    /// The filter, and the owner whose index to walk.
    fn filter(&self, caller: &Caller, asked: &RunFilter, role: Role) -> Result<(Filter, String), Failure> {
        if prost::Message::encoded_len(asked) > MAX_FILTER_BYTES {
            return Err(Failure::invalid(format!("a filter has at most {MAX_FILTER_BYTES} bytes")));
        }
        let mut filter = Filter::default();
        let owner = if asked.whole_farm || !asked.organisation.is_empty() {
            caller.must_operate().map(|()| String::new())?
        } else {
            let scope = caller.scope(&self.directory.read(), role)?;
            filter.require("fork", scope.is_fork.then_some(true));
            scope.to_string()
        };
        for (field, wanted) in
            [("organisation", &asked.organisation), ("node", &asked.node), ("trace_id", &asked.trace_id.to_lowercase())]
        {
            filter.require(field, Some(wanted.as_str()).filter(|wanted| !wanted.is_empty()));
        }
        match Some(&asked.site).filter(|site| !site.is_empty()).map(|site| site.parse()).transpose()? {
            Some(SitePattern::Host(host)) => filter.require("site", Some(host)),
            Some(SitePattern::Domain(domain)) => filter.domain = Some(domain),
            Some(SitePattern::Any) | None => {}
        }
        let is_unheard_of = RunStatus::try_from(asked.status).is_err() || Reason::try_from(asked.reason).is_err();
        match asked.status() {
            _ if is_unheard_of => return Err(Failure::invalid("no run has this status or reason")),
            RunStatus::Unspecified => {}
            live @ (RunStatus::Queued | RunStatus::Running) => filter.require("phase", Some(live.word())),
            ended => {
                filter.require("phase", Some("ended"));
                let reasons = every_reason().filter(|reason| status_of(*reason) == ended);
                filter.reasons = Some(reasons.map(|reason| (reason.word(), true)).collect());
            }
        }
        filter.require(
            "reason",
            Some(asked.reason()).filter(|reason| *reason != Reason::Unspecified).map(|it| it.word()),
        );
        Ok((filter, owner))
    }

    pub async fn list_runs(&self, caller: &Caller, request: &ListRunsRequest) -> Result<ListRunsResponse, Failure> {
        let asked = request.filter.clone().unwrap_or_default();
        let (filter, owner) = self.filter(caller, &asked, Role::Viewer)?;
        let is_live = matches!(asked.status(), RunStatus::Queued | RunStatus::Running);
        let index = if is_live { Index::NewestLive(&owner) } else { Index::NewestRuns(&owner) };
        let (size, mut after) = (paging::size(request.page_size), Some(paging::position(&request.page_token)?));
        let (batch, mut found) = (if filter.is_empty() { size + 1 } else { SCAN_BATCH }, Vec::new());
        'scanning: for _ in 0..MAX_RUNS_SCANNED / batch {
            let Some(from) = after.clone() else { break };
            let page = self.state.scan(index, &from, batch).await?;
            let ids: Vec<&str> = page.iter().map(|(id, _)| id.as_str()).collect();
            let mut matching = self.state.read_runs(&ids, &filter).await?;
            for (id, position) in &page {
                match matching.remove_entry(id) {
                    Some(_) if found.len() == size => break 'scanning,
                    run => found.extend(run),
                }
                after = Some(position.clone());
            }
            after.take_if(|_| page.len() < batch);
        }
        let reads = found.into_iter().map(async |(id, in_redis)| match in_redis {
            Some(snapshot) => Ok::<_, Failure>(Some(snapshot.to_run())),
            None => Ok(self.archived_run(&id).await?.and_then(|stored| stored.run)),
        });
        let runs: Vec<Option<Run>> =
            stream::iter(reads.collect::<Vec<_>>()).buffered(PARALLEL_CALLS).try_collect().await?;
        let runs = runs.into_iter().flatten().map(|run| if caller.sees(&(&run).into()) { run } else { outline(run) });
        Ok(ListRunsResponse {
            runs: runs.collect(),
            next_page_token: after.as_deref().map(paging::token).unwrap_or_default(),
        })
    }

    /// Returns how many runs were ended or told to stop.
    pub async fn cancel_runs(&self, caller: &Caller, request: &CancelRunsRequest) -> Result<u32, Failure> {
        let asked = request.filter.clone().unwrap_or_default();
        let (mut filter, owner) = self.filter(caller, &asked, Role::Member)?;
        if !request.all && (RunFilter { whole_farm: false, ..asked.clone() }) == RunFilter::default() {
            return Err(Failure::invalid("this filter matches every run; narrow it, or say `all`"));
        }
        let organisation = owner.split_once('/').map(|(organisation, _)| organisation);
        filter.require_owner(&owner);
        let detail = format!("by the filter {}", String::from_utf8_lossy(&json::encode(&asked)));
        // The trail is kept for ever, and anyone can open a pull request.
        if !caller.is_fork {
            self.audit(caller, "runs.cancel", organisation.unwrap_or(&asked.organisation), &detail).await?;
        }
        self.cancel_matching(&filter, &format!("{} cancelled it with others", caller.name)).await
    }

    pub async fn cancel_matching(&self, filter: &Filter, message: &str) -> Result<u32, Failure> {
        let (mut cursor, mut cancelled) = (Some(0), 0);
        while let Some(from) = cursor {
            let (next, ids) = self.state.scan_live(&self.pool, from).await?;
            cancelled += self.state.cancel(&ids, filter, message).await?;
            cursor = next;
        }
        Ok(cancelled)
    }
}
