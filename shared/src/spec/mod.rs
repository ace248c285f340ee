//! The one validation of a run. Clients, the coordinator and nodes all pass a spec through it.

mod browsing;
mod headers;
mod placement;
mod reads;
mod secrets;
mod session;
mod steps;
mod totp;
mod visit;
mod webhook;

use std::collections::BTreeMap;

use paddock_proto::{EffectKind, Resources, RunSpec, Step, step::Action};
use prost::Message;
use url::Url;

pub use self::{
    browsing::{Emulation, unknown_time_zone},
    headers::{HIDDEN, OriginHeader, hide_header_values},
    placement::label_words,
    reads::ReadPattern,
    secrets::{RunSecret, SecretKind, check_name, declared_secrets, parse_login, parse_secret},
    steps::{compile_pattern, validate_step},
    totp::OneTimeCodes,
    visit::{MAX_TEXT_BYTES, ValidVisit},
    webhook::ValidWebhook,
};
use crate::{
    Failure,
    budget::Limits,
    effect::is_committing,
    sites::{SitePattern, SiteRules, host_of},
};

/// Room for a hundred steps that each type ten thousand characters.
pub const MAX_SPEC_BYTES: usize = 1 << 20;
/// For `sites`, `secrets` and the like.
const MAX_LIST_ENTRIES: usize = 1000;
const MAX_URL_BYTES: usize = 8192;
/// For request ids and effect keys.
pub const MAX_KEY_BYTES: usize = 200;

/// A spec that has passed validation.
#[derive(Debug, Clone)]
pub struct ValidRun {
    /// With its defaults filled in. Validating it again gives the same run.
    pub spec: RunSpec,
    pub url: Url,
    pub rules: SiteRules,
    pub limits: Limits,
    pub emulation: Emulation,
    /// The bytes of downloads that it may keep. Nothing if it keeps none.
    pub download_limit: Option<u64>,
    pub reads: Vec<ReadPattern>,
    pub secrets: BTreeMap<String, RunSecret>,
    /// From `basic_auth` and `headers`.
    pub headers: Vec<OriginHeader>,
    /// Step 1, which opens `url`, and then the spec's steps or its goal.
    pub steps: Vec<Step>,
    /// Every address that the spec names, with its field.
    pub addresses: Vec<(String, Url)>,
    /// For a page read or check.
    pub visit: Option<ValidVisit>,
}

impl ValidRun {
    pub fn new(mut spec: RunSpec, ceilings: &Limits) -> Result<Self, Failure> {
        check_sizes(&spec).and(placement::check(&spec))?;
        if spec.url.trim().is_empty() {
            return Err(Failure::invalid(
                "`url` is missing; add the first page, as in `url: https://shop.example.com/`",
            ));
        }
        let url = page_address(None, &spec.url).map_err(|failure| failure.at("url"))?;
        let visit = ValidVisit::parse(&spec, &url)?;
        let limits = ceilings.grant(&spec.budget.unwrap_or_default()).map_err(|failure| failure.at("budget"))?;
        let secrets = secrets::parse(&spec, &url)?;
        let headers = headers::parse(&spec, &url, &secrets)?;
        let steps = all_steps(&spec, &url, &secrets, &limits)?;
        let addresses = addresses(&spec, &url)?;
        let rules = site_rules(&spec, &addresses)?;
        let reads = each("reads", &spec.reads, |text| text.parse())?;
        if let Some(session) = &mut spec.session {
            session::complete(session).map_err(|failure| failure.at("session"))?;
        }
        if let Some(schema) = &spec.output_schema {
            output_validator(schema).map_err(|failure| failure.at("output_schema"))?;
        }
        spec.webhook.as_ref().map(ValidWebhook::parse).transpose()?;
        let emulation = Emulation::of(&spec)?;
        let download_limit = browsing::download_limit(&spec).map_err(|failure| failure.at("downloads"))?;
        spec.url = url.to_string();
        spec.budget = Some(limits.into());
        spec.sites = rules.sites.iter().map(ToString::to_string).collect();
        spec.block = rules.block.iter().map(ToString::to_string).collect();
        spec.set_resources(rules.resources);
        Ok(Self {
            spec,
            url,
            rules,
            limits,
            emulation,
            download_limit,
            reads,
            secrets,
            headers,
            steps,
            addresses,
            visit,
        })
    }

    /// How long a visit waits for its page. A short budget keeps a third of itself for the work that follows.
    pub fn longest_wait(&self) -> std::time::Duration {
        self.visit.map(|visit| visit.wait).unwrap_or_default().min(self.limits.step_time.min(self.limits.time) / 3 * 2)
    }

    /// The step with this number, counted from 1.
    pub fn step(&self, number: u32) -> Option<&Step> {
        self.steps.get((number as usize).checked_sub(1)?)
    }

    /// The last step of the commit that step `number` begins: the last `continue` before the next declared commit.
    pub fn end_of_commit(&self, number: u32) -> u32 {
        if !self.step(number).is_some_and(|step| is_committing(step.effect())) {
            return number;
        }
        let later = (number + 1..).zip(self.steps.iter().skip(number as usize));
        let same_commit = later.take_while(|(_, step)| !is_committing(step.effect()));
        same_commit.filter(|(_, step)| step.effect() == EffectKind::Continue).last().map_or(number, |(last, _)| last)
    }

    pub fn needs_model(&self) -> bool {
        self.spec.output_schema.is_some() || self.steps.iter().any(steps::asks_model)
    }
}

/// Parses the address of a page, which may be relative to `base`.
pub fn page_address(base: Option<&Url>, text: &str) -> Result<Url, Failure> {
    if text.len() > MAX_URL_BYTES {
        return Err(Failure::invalid(format!("the address is longer than {MAX_URL_BYTES} bytes")));
    }
    let url = Url::options().base_url(base).parse(text.trim()).map_err(|error| {
        Failure::invalid(format!("this is not a web address ({error}); write it as in https://shop.example.com/"))
    })?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(Failure::invalid(format!(
            "`{}:` addresses cannot be opened; use one that starts with https:// or http://",
            url.scheme()
        )));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Failure::invalid("the address holds a login; remove it, and type the password from `secrets`"));
    }
    Ok(url)
}

/// Compiles an `output_schema`. It fetches nothing: a `$ref` to another document is an error.
pub fn output_validator(schema: &prost_types::Struct) -> Result<jsonschema::Validator, Failure> {
    let schema = paddock_proto::json::from_struct(schema);
    if schema.get("type").is_some_and(|kind| kind != "object") {
        return Err(Failure::invalid(
            "the output is an object; put the value under a key, with `type: object` and `properties`",
        ));
    }
    let options = jsonschema::options().with_pattern_options(jsonschema::PatternOptions::regex());
    options
        .build(&schema.into())
        .map_err(|error| Failure::invalid(format!("this is not a JSON Schema that stands alone: {error}")))
}

/// Parses each entry of a list. A failure gets the entry's place.
pub fn each<I, T>(field: &str, items: &[I], parse: impl Fn(&I) -> Result<T, Failure>) -> Result<Vec<T>, Failure> {
    items
        .iter()
        .enumerate()
        .map(|(index, item)| parse(item).map_err(|failure| failure.at(format!("{field}[{index}]"))))
        .collect()
}

fn check_sizes(spec: &RunSpec) -> Result<(), Failure> {
    if spec.encoded_len() > MAX_SPEC_BYTES {
        return Err(Failure::invalid(format!("the run is larger than {MAX_SPEC_BYTES} bytes; split it into several")));
    }
    for (field, size, limit) in [
        ("sites", spec.sites.len(), MAX_LIST_ENTRIES),
        ("block", spec.block.len(), MAX_LIST_ENTRIES),
        ("reads", spec.reads.len(), MAX_LIST_ENTRIES),
        ("secrets", spec.secrets.len(), MAX_LIST_ENTRIES),
        ("logins", spec.logins.len(), MAX_LIST_ENTRIES),
        ("resource_hosts", spec.resource_hosts.len(), MAX_LIST_ENTRIES),
        ("effect_key", spec.effect_key.len(), MAX_KEY_BYTES),
    ] {
        if size > limit {
            return Err(Failure::invalid(format!("`{field}` has a length of {size}; the limit is {limit}")).at(field));
        }
    }
    Ok(())
}

fn all_steps(
    spec: &RunSpec,
    url: &Url,
    secrets: &BTreeMap<String, RunSecret>,
    limits: &Limits,
) -> Result<Vec<Step>, Failure> {
    let only = |action| Step { action: Some(action), ..Step::default() };
    let mut steps = vec![only(Action::Goto(url.to_string()))];
    match (spec.goal.trim(), spec.steps.as_slice()) {
        ("", written) => steps.extend_from_slice(written),
        (goal, []) => steps.push(only(Action::Do(goal.to_owned()))),
        _ => {
            return Err(Failure::invalid(
                "give `goal` or `steps`, not both; a `do` step hands part of a run to the agent",
            )
            .at("goal"));
        }
    }
    if steps.len() > limits.steps as usize {
        return Err(Failure::invalid(format!(
            "the run has {} steps, counting the opening of `url`, and its budget is {}; remove some or raise `budget.steps`",
            steps.len(),
            limits.steps
        ))
        .at("steps"));
    }
    each("steps", &spec.steps, |step| validate_step(step, secrets, limits))?;
    let mut commit_may_be_open = false;
    for (index, step) in spec.steps.iter().enumerate() {
        if step.effect() == EffectKind::Continue && !commit_may_be_open {
            let message = "`continue` follows a step with `effect: pay`, `order`, `send` or `delete`, with no `do` between; mark that step";
            return Err(Failure::invalid(message).at(format!("steps[{index}].effect")));
        }
        commit_may_be_open =
            (commit_may_be_open || is_committing(step.effect())) && !matches!(step.action, Some(Action::Do(_)));
    }
    Ok(steps)
}

fn addresses(spec: &RunSpec, url: &Url) -> Result<Vec<(String, Url)>, Failure> {
    let mut found = vec![("url".to_owned(), url.clone())];
    for (index, step) in spec.steps.iter().enumerate() {
        let opened = if let Some(Action::Goto(address)) = &step.action { Some(("goto", address)) } else { None };
        for (key, address) in opened.into_iter().chain(step.verify.iter().map(|verify| ("verify.goto", &verify.goto))) {
            let field = format!("steps[{index}].{key}");
            let address = page_address(Some(url), address).map_err(|failure| failure.at(&field))?;
            found.push((field, address));
        }
    }
    Ok(found)
}

fn site_rules(spec: &RunSpec, addresses: &[(String, Url)]) -> Result<SiteRules, Failure> {
    let mut sites = each("sites", &spec.sites, |text| SitePattern::allowance(text))?;
    if sites.is_empty() {
        let hosts: std::collections::BTreeSet<&str> = addresses.iter().map(|(_, url)| host_of(url)).collect();
        // Parsing keeps a host such as `*` from ever being read back as a pattern.
        for host in hosts {
            match host.parse() {
                Ok(site @ SitePattern::Host(_)) => sites.push(site),
                _ => return Err(Failure::invalid(format!("{host:?} is not a host name")).at("url")),
            }
        }
    }
    let resources = match Resources::try_from(spec.resources) {
        Ok(Resources::Unspecified) => Resources::Public,
        Ok(resources) => resources,
        Err(_) => return Err(Failure::invalid("`resources` is public, sites or same_host").at("resources")),
    };
    let resource_hosts = each("resource_hosts", &spec.resource_hosts, |text| SitePattern::allowance(text))?;
    if !resource_hosts.is_empty() && resources != Resources::Sites {
        return Err(Failure::invalid("`resource_hosts` goes with `resources: sites`; add that").at("resource_hosts"));
    }
    let rules = SiteRules { sites, resource_hosts, block: each("block", &spec.block, |text| text.parse())?, resources };
    for (field, address) in addresses {
        rules.check_page(address).map_err(|failure| failure.at(field))?;
    }
    Ok(rules)
}
