//! Holds a run to its organisation's domains, by rewriting its spec. Nodes need to know nothing of organisations' rules.

use paddock_proto::{Domains, Reason, Resources, RunSpec};
use paddock_shared::{
    Failure,
    sites::{SitePattern, host_of},
    spec::{ValidRun, each},
};

/// Of each list. Together they must fit in a run's own.
const MAX_DOMAINS: usize = 300;

/// An entry covers its subdomains, whether or not it is written with `*.`.
fn domain(text: &str) -> Result<SitePattern, Failure> {
    Ok(match text.parse()? {
        SitePattern::Host(host) => format!("*.{host}").parse().unwrap_or(SitePattern::Host(host)),
        wide => wide,
    })
}

/// Checks the lists, and writes each entry as the pattern that it stands for.
pub fn normalise(domains: &Domains) -> Result<Domains, Failure> {
    let list = |field: &str, entries: &[String], allows: bool| {
        if entries.len() > MAX_DOMAINS {
            return Err(Failure::invalid(format!(
                "`{field}` has more than {MAX_DOMAINS} entries; each covers its subdomains"
            )));
        }
        each(field, entries, |text| match domain(text)? {
            SitePattern::Any if field != "resource_hosts" => {
                Err(Failure::invalid(format!("`{field}` takes domains, not `*`")))
            }
            pattern if allows => SitePattern::allowance(&pattern.to_string()).map(|pattern| pattern.to_string()),
            pattern => Ok(pattern.to_string()),
        })
    };
    if domains.allowed.is_empty() && !domains.resource_hosts.is_empty() {
        return Err(Failure::invalid("resource hosts add to the allowed domains; give at least one of those"));
    }
    Ok(Domains {
        allowed: list("allowed", &domains.allowed, true)?,
        resource_hosts: list("resource_hosts", &domains.resource_hosts, true)?,
        blocked: list("blocked", &domains.blocked, false)?,
    })
}

/// For a refusal, so that it names the rule.
pub fn describe(organisation: &str, domains: &Domains) -> String {
    let lists = [("allows only", &domains.allowed), ("blocks", &domains.blocked)];
    let rules =
        lists.iter().filter(|(_, list)| !list.is_empty()).map(|(verb, list)| format!("{verb} {}", list.join(", ")));
    let rules = paddock_shared::text::clip(&rules.collect::<Vec<_>>().join(" and "), 400);
    format!("the organisation {organisation} {rules}, which its admins set with `paddock orgs domains`")
}

/// A result goes only where one of the organisation's pages could send it.
pub fn check_receiver(url: &url::Url, organisation: &str, domains: &Domains) -> Result<(), Failure> {
    let is_in =
        |list: &[String]| list.iter().flat_map(|text| text.parse::<SitePattern>()).any(|it| it.matches(host_of(url)));
    if !is_in(&domains.blocked)
        && (domains.allowed.is_empty() || is_in(&domains.allowed) || is_in(&domains.resource_hosts))
    {
        return Ok(());
    }
    Err(Failure::new(Reason::SiteRefused, format!("{} is refused: {}", host_of(url), describe(organisation, domains))))
}

/// A spec that allows nothing beyond `domains`. It has yet to be validated again.
pub fn confine(run: ValidRun, organisation: &str, domains: &Domains) -> Result<RunSpec, Failure> {
    let patterns = |list: &[String]| each("domains", list, |text| text.parse::<SitePattern>());
    let (allowed, blocked) = (patterns(&domains.allowed)?, patterns(&domains.blocked)?);
    let refuse = |what: String, field: String| {
        Failure::new(Reason::SiteRefused, format!("{what} is refused: {}", describe(organisation, domains))).at(field)
    };
    for (field, url) in &run.addresses {
        let is_in = |list: &[SitePattern]| list.iter().any(|pattern| pattern.matches(host_of(url)));
        if is_in(&blocked) || !(allowed.is_empty() || is_in(&allowed)) {
            return Err(refuse(host_of(url).to_owned(), field.clone()));
        }
    }
    let narrow = |field: &str, asked: &[SitePattern], bounds: &[SitePattern]| {
        let mut kept = std::collections::BTreeSet::new();
        for (index, pattern) in asked.iter().enumerate() {
            match pattern {
                SitePattern::Any => kept.extend(bounds.iter().map(ToString::to_string)),
                _ if bounds.iter().any(|bound| bound.covers(pattern)) => kept.extend([pattern.to_string()]),
                _ => return Err(refuse(format!("`{field}: {pattern}`"), format!("{field}[{index}]"))),
            }
        }
        Ok(Vec::from_iter(kept))
    };
    let ValidRun { mut spec, rules, .. } = run;
    spec.block.extend(blocked.iter().filter(|pattern| !rules.block.contains(pattern)).map(ToString::to_string));
    if !allowed.is_empty() {
        spec.sites = narrow("sites", &rules.sites, &allowed)?;
        let is_public = rules.resources == Resources::Public;
        let asked = if is_public { vec![SitePattern::Any] } else { rules.resource_hosts };
        spec.resource_hosts =
            narrow("resource_hosts", &asked, &[allowed, patterns(&domains.resource_hosts)?].concat())?;
        spec.set_resources(if is_public { Resources::Sites } else { rules.resources });
    }
    Ok(spec)
}
