//! Site rules against the Public Suffix List's own tests.

use paddock_shared::sites::{SitePattern, host_of, site_of};
use url::Url;

use crate::public_data;

/// Each name with its registrable domain, if it has one.
fn cases() -> Vec<(String, Option<String>)> {
    let text = public_data("psl/tests.txt");
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with("//"));
    let pairs: Vec<_> = lines.map(|line| line.split_once(' ').unwrap()).collect();
    assert!(pairs.len() >= 78, "there are only {} cases", pairs.len());
    let case = |(name, domain): (&str, &str)| {
        (if name == "null" { "" } else { name }.to_owned(), (domain != "null").then(|| domain.to_owned()))
    };
    pairs.into_iter().map(case).collect()
}

fn is_malformed(name: &str) -> bool {
    name.is_empty() || name.starts_with('.')
}

fn url(name: &str) -> Url {
    format!("https://{name}/").parse().unwrap()
}

#[test]
fn a_hosts_site_is_its_registrable_domain_or_else_itself() {
    for (name, domain) in cases().iter().filter(|(name, _)| !is_malformed(name)) {
        assert_eq!(site_of(&url(name)), host_of(&url(domain.as_ref().unwrap_or(name))), "{name}");
    }
}

#[test]
fn a_wildcard_is_allowed_only_under_one_owner() {
    for (name, domain) in cases() {
        // An ending that the list does not know, such as a company's own, has one owner.
        let has_one_owner = domain.is_some() || name == "example";
        assert_eq!(SitePattern::allowance(&format!("*.{name}")).is_ok(), has_one_owner, "*.{name}");
    }
}

#[test]
fn a_malformed_name_allows_nothing() {
    for (name, _) in cases().iter().filter(|(name, _)| is_malformed(name)) {
        assert!(SitePattern::allowance(name).is_err(), "{name:?}");
    }
}
