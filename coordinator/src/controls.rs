//! The operator's hold on the queue: quotas, pauses, caps and cordons. They are facts of the directory, and the
//! scripts work from a copy in Redis.

use paddock_proto::{directory_entry::Fact, set_pause_request::Of, *};
use paddock_shared::{
    Failure,
    budget::Money,
    describe::{self, NODE_SUBJECT, ORGANISATION_SUBJECT, SITE_SUBJECT},
    sites::{SitePattern, host_of},
    spec::ValidRun,
};
use serde_json::{Map, Value, json};

use crate::{
    Farm,
    auth::Caller,
    directory::{Edit, Facts, check_room, control_path},
    scan::SCAN_ORGANISATION,
};

const MAX_WEIGHT: u32 = 1000;
const MAX_CONTROLS: usize = 10_000;
const MAX_SITE_PATTERNS: usize = 1000;
/// Of a host, and of a node, which is often named for one.
pub const MAX_NAME_BYTES: usize = 253;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Quotas")]
pub struct QuotaOptions {
    /// The most runs that one organisation may have waiting, unless its quota says otherwise
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    max_queued_runs: u32,
    /// The most runs that one organisation may have on nodes, unless its quota says otherwise [default: no limit]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_running_runs: Option<u32>,
    /// The most public scans on nodes at once
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    max_running_scans: u32,
}

/// Every pattern that a site rule for this run could have, with spaces between them.
pub fn site_patterns(run: &ValidRun) -> Result<String, Failure> {
    let mut patterns = std::collections::BTreeSet::new();
    for (field, url) in &run.addresses {
        let host = host_of(url);
        if host.len() > MAX_NAME_BYTES || patterns.len() > MAX_SITE_PATTERNS {
            let message = format!(
                "a host has at most {MAX_NAME_BYTES} bytes, and a run's hosts and their domains number at most {MAX_SITE_PATTERNS}"
            );
            return Err(Failure::invalid(message).at(field));
        }
        let domains = std::iter::successors(url.domain().map(|_| host), |domain| Some(domain.split_once('.')?.1));
        patterns.extend(domains.map(|domain| format!("*.{domain}")).chain([host.to_owned()]));
    }
    Ok(Vec::from_iter(patterns).join(" "))
}

fn site_subject(site: &str) -> Result<String, Failure> {
    match site.parse()? {
        SitePattern::Any => Err(Failure::invalid("`*` is every site; pause the farm, or set quotas")),
        pattern => Ok(format!("{SITE_SUBJECT}{pattern}")),
    }
}

pub fn node_subject(name: &str) -> String {
    format!("{NODE_SUBJECT}{name}")
}

/// As `queue.lua` reads them.
fn rules(facts: &Facts, defaults: &QuotaOptions) -> Map<String, Value> {
    let limits = |quota: Quota| {
        let max_running = quota.max_running.or(defaults.max_running_runs).unwrap_or(u32::MAX);
        let max_queued = quota.max_queued.unwrap_or(defaults.max_queued_runs);
        json!({"weight": quota.weight.unwrap_or(1), "max_running": max_running, "max_queued": max_queued})
    };
    let scans = Quota { max_running: Some(defaults.max_running_scans), ..Quota::default() };
    let quotas =
        facts.organisations().filter_map(|organisation| Some((organisation.name.as_str(), organisation.quota?)));
    let quotas = quotas.chain([("*", Quota::default()), (SCAN_ORGANISATION, scans)]);
    let mut rules: Map<String, Value> =
        quotas.map(|(name, quota)| (format!("{ORGANISATION_SUBJECT}{name}"), limits(quota))).collect();
    for Control { subject, paused, max_running } in
        facts.controls().filter(|each| !each.subject.starts_with(NODE_SUBJECT))
    {
        let unset = || if subject.starts_with(ORGANISATION_SUBJECT) { limits(Quota::default()) } else { json!({}) };
        let rule = rules.entry(subject).or_insert_with(unset);
        rule["paused"] = (*paused).into();
        if let Some(max_running) = max_running {
            rule["max_running"] = (*max_running).into();
        }
    }
    rules
}

impl Farm {
    /// `force` is for a start: the defaults may have changed, or the store may be an older one from a backup.
    pub async fn copy_rules(&self, force: bool) -> Result<(), Failure> {
        if force || self.state.policy_version(&self.pool).await? < Some(self.directory.read().number) {
            let (version, rules) = {
                let facts = self.directory.read();
                (facts.number, rules(&facts, &self.policy.quotas))
            };
            self.state.set_policy(&self.pool, version, &rules, force).await?;
        }
        Ok(())
    }

    /// Holds the attached nodes to what the directory now says of their keys and their names.
    pub fn review_nodes(&self) {
        for peer in self.fleet.peers() {
            match self.authenticate_again(&peer.caller) {
                Ok(_) => self.fleet.cordon(peer.link, self.is_cordoned(&peer.name)),
                Err(failure) => self.fleet.detach(peer.link, Some(failure)),
            }
        }
    }

    pub fn is_cordoned(&self, node: &str) -> bool {
        self.directory.read().control(&node_subject(node)).is_some()
    }

    /// `action` is what the audit trail will call the change.
    async fn control(
        &self,
        caller: &Caller,
        action: &str,
        subject: String,
        change: impl Fn(&mut Control),
    ) -> Result<(), Failure> {
        self.edit(caller, |facts| {
            let none = Control { subject: subject.clone(), ..Control::default() };
            let before = facts.control(&subject).unwrap_or(&none);
            let mut control = before.clone();
            change(&mut control);
            let cap = control.max_running.map(|cap| format!(", at most {cap} running")).unwrap_or_default();
            let edit = Edit::new(
                action,
                subject.strip_prefix(ORGANISATION_SUBJECT).unwrap_or_default(),
                format!("{subject}{cap}"),
            );
            match control {
                same if same == *before => Ok((None, ())),
                unset if unset == none => Ok((Some(edit.remove([control_path(&subject)])), ())),
                set => {
                    check_room(
                        facts.controls().filter(|other| other.subject != subject).count(),
                        MAX_CONTROLS,
                        "controls",
                    )?;
                    Ok((Some(edit.put(control_path(&subject), Fact::Control(set))), ()))
                }
            }
        })
        .await?;
        self.review_nodes();
        self.copy_rules(false).await
    }

    pub async fn set_pause(
        &self,
        caller: &Caller,
        SetPauseRequest { of, lift }: SetPauseRequest,
    ) -> Result<(), Failure> {
        caller.must_operate()?;
        self.directory.catch_up().await?;
        let subject = match of {
            Some(Of::Farm(true)) => "farm".to_owned(),
            Some(Of::Organisation(name)) if name == SCAN_ORGANISATION => format!("{ORGANISATION_SUBJECT}{name}"),
            Some(Of::Organisation(name)) if !name.is_empty() => {
                format!("{ORGANISATION_SUBJECT}{}", caller.manage(&self.directory.read(), &name)?)
            }
            Some(Of::Site(site)) => site_subject(&site)?,
            _ => return Err(Failure::invalid("say what to pause: `farm`, an `organisation` or a `site`")),
        };
        self.control(caller, if lift { "pause.lift" } else { "pause.set" }, subject, |control| control.paused = !lift)
            .await
    }

    pub async fn cap_site(
        &self,
        caller: &Caller,
        CapSiteRequest { site, max_running }: CapSiteRequest,
    ) -> Result<(), Failure> {
        caller.must_operate()?;
        if max_running == Some(0) {
            return Err(Failure::invalid("a cap is at least 1; to hold every run back, pause the site"));
        }
        let action = if max_running.is_some() { "cap.set" } else { "cap.lift" };
        self.control(caller, action, site_subject(&site)?, |control| control.max_running = max_running).await
    }

    pub async fn cordon_node(
        &self,
        caller: &Caller,
        CordonNodeRequest { name, lift }: CordonNodeRequest,
    ) -> Result<(), Failure> {
        caller.must_operate()?;
        self.directory.catch_up().await?;
        // A name that is mistyped would leave the real node taking runs.
        if !self.is_cordoned(&name) {
            self.find_node(&name).await?;
        }
        let action = if lift { "cordon.lift" } else { "cordon.set" };
        self.control(caller, action, node_subject(&name), |control| control.paused = !lift).await
    }

    pub async fn set_quota(&self, caller: &Caller, request: SetQuotaRequest) -> Result<Organisation, Failure> {
        caller.must_operate()?;
        let asked = request.quota.unwrap_or_default();
        let is_odd = asked.weight.is_some_and(|weight| !(1..=MAX_WEIGHT).contains(&weight))
            || asked.max_running == Some(0)
            || asked.daily_cost_usd.is_some_and(|cap| Money(cap.micros) > Money::MAX);
        if is_odd {
            let message = format!(
                "a weight is 1 to {MAX_WEIGHT}, a day's cost at most {}, and `max_running` at least 1; to stop an organisation's runs, pause it",
                Money::MAX
            );
            return Err(Failure::invalid(message));
        }
        let edit = |facts: &Facts| {
            let organisation = facts.managed_by(caller, &request.organisation)?;
            let kept = organisation.quota.filter(|_| !request.clear).unwrap_or_default();
            let quota = Quota {
                weight: asked.weight.or(kept.weight),
                max_running: asked.max_running.or(kept.max_running),
                max_queued: asked.max_queued.or(kept.max_queued),
                daily_cost_usd: asked.daily_cost_usd.or(kept.daily_cost_usd),
            };
            Edit::new("quota.set", &organisation.name, describe::quota(&quota))
                .with_organisation(Organisation { quota: Some(quota), ..organisation })
        };
        let organisation = self.edit(caller, edit).await?;
        self.copy_rules(false).await.map(|()| organisation)
    }
}
