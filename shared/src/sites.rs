//! Which hosts a run may open, and which it may load from. A block wins over every allowance.

use std::{fmt, str::FromStr};

use paddock_proto::{Reason, Resources};
use url::Url;

use crate::Failure;

/// The URL's host as rules see it: lower case, punycode, without a final dot.
pub fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

/// The registrable domain (`example.co.uk`), or the host itself if it has none.
pub fn site_of(url: &Url) -> &str {
    url.domain().and_then(|_| psl::domain_str(host_of(url))).unwrap_or_else(|| host_of(url))
}

fn is_public_suffix(name: &str) -> bool {
    psl::suffix(name.as_bytes()).is_some_and(|suffix| suffix.is_known() && suffix == name)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SitePattern {
    Host(String),
    /// The domain and its subdomains.
    Domain(String),
    Any,
}

impl SitePattern {
    pub fn matches(&self, host: &str) -> bool {
        match self {
            Self::Host(exact) => host == exact,
            Self::Domain(domain) => {
                host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            }
            Self::Any => true,
        }
    }

    /// Whether it matches every host that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (_, Self::Host(host)) | (Self::Domain(_), Self::Domain(host)) => self.matches(host),
            _ => *self == Self::Any,
        }
    }

    /// A pattern that allows. Unlike one that blocks, it may not cover an ending that many owners share.
    pub fn allowance(text: &str) -> Result<Self, Failure> {
        match text.parse()? {
            // Under a rule such as `*.ck`, it is the subdomains that are public suffixes.
            Self::Domain(domain) if is_public_suffix(&domain) || is_public_suffix(&format!("any.{domain}")) => Err(
                Failure::invalid(format!("many owners share *.{domain}; name one of them, as in *.example.{domain}")),
            ),
            pattern => Ok(pattern),
        }
    }
}

impl FromStr for SitePattern {
    type Err = Failure;

    /// Takes a host as people paste it: with a scheme, a port or a final slash.
    fn from_str(text: &str) -> Result<Self, Failure> {
        let invalid =
            || Failure::invalid(format!("{text:?} is not a site; write one host, `*.domain` or `*` for each entry"));
        let bare = text.trim().trim_start_matches("https://").trim_start_matches("http://");
        if bare == "*" {
            return Ok(Self::Any);
        }
        let (wide, name) = bare.strip_prefix("*.").map_or((false, bare), |name| (true, name));
        let url = Url::parse(&format!("http://{name}")).map_err(|_| invalid())?;
        let host = host_of(&url);
        let is_label =
            |label: &str| !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
        let well_formed = if url.domain().is_some() { host.split('.').all(is_label) } else { !wide };
        if !well_formed
            || url.authority().contains("..")
            || name.trim_end_matches('/').contains(['/', '\\', '?', '#', '@'])
        {
            return Err(invalid());
        }
        Ok(if wide { Self::Domain(host.to_owned()) } else { Self::Host(host.to_owned()) })
    }
}

impl fmt::Display for SitePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host) => f.write_str(host),
            Self::Domain(domain) => write!(f, "*.{domain}"),
            Self::Any => f.write_str("*"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct SiteRules {
    pub sites: Vec<SitePattern>,
    pub resource_hosts: Vec<SitePattern>,
    pub block: Vec<SitePattern>,
    pub resources: Resources,
}

impl SiteRules {
    pub fn lists(&self, url: &Url) -> bool {
        self.sites.iter().any(|site| site.matches(host_of(url)))
    }

    /// For a top-level document.
    pub fn check_page(&self, url: &Url) -> Result<(), Failure> {
        self.check_block(url)?;
        if self.lists(url) {
            return Ok(());
        }
        Err(refusal(format!("{} is not in `sites`; add it there if the run may open it", host_of(url))))
    }

    /// For any request, made while the top-level page is at `page`.
    pub fn check_resource(&self, url: &Url, page: Option<&Url>) -> Result<(), Failure> {
        self.check_block(url)?;
        let host = host_of(url);
        match self.resources {
            Resources::Sites if !self.lists(url) && !self.resource_hosts.iter().any(|other| other.matches(host)) => {
                Err(refusal(format!(
                    "{host} is in neither `sites` nor `resource_hosts`, the run's or its organisation's"
                )))
            }
            Resources::SameHost if page.map(host_of) != Some(host) => {
                Err(refusal(format!("{host} is not the page's host, and `resources` is `same_host`")))
            }
            _ => Ok(()),
        }
    }

    fn check_block(&self, url: &Url) -> Result<(), Failure> {
        match self.block.iter().find(|pattern| pattern.matches(host_of(url))) {
            Some(pattern) => Err(refusal(format!("{} is refused by `block: {pattern}`", host_of(url)))),
            None => Ok(()),
        }
    }
}

fn refusal(message: String) -> Failure {
    Failure::new(Reason::SiteRefused, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_its_own_hosts_only() {
        for (pattern, host, covered) in [
            ("*.example.com", "example.com", true),
            ("*.example.com", "a.b.example.com", true),
            ("*.example.com", "badexample.com", false),
            ("example.com", "www.example.com", false),
            ("https://Shop.Example.com.:8443/", "shop.example.com", true),
            ("bücher.example", "xn--bcher-kva.example", true),
            ("alice.github.io", "alice.github.io", true),
        ] {
            assert_eq!(SitePattern::allowance(pattern).unwrap().matches(host), covered, "{pattern} {host}");
        }
    }

    #[test]
    fn an_empty_malformed_or_shared_pattern_allows_nothing() {
        for text in [
            "",
            ",",
            " ",
            "5..",
            "a.com,b.com",
            "*.com",
            "*.co.uk",
            "*.github.io",
            "a.*.com",
            "a.com/x",
            "u@a.com",
            "*.",
        ] {
            assert!(SitePattern::allowance(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn a_pattern_over_a_family_of_public_suffixes_allows_nothing() {
        assert!(SitePattern::allowance("*.kawasaki.jp").is_err());
        assert!(SitePattern::allowance("*.city.kawasaki.jp").is_ok());
    }

    #[test]
    fn a_pattern_covers_only_narrower_ones() {
        let widening: Vec<SitePattern> =
            ["a.example.com", "*.a.example.com", "*.example.com", "*"].map(|text| text.parse().unwrap()).into();
        for (outer, wide) in widening.iter().enumerate() {
            for (inner, narrow) in widening.iter().enumerate() {
                assert_eq!(wide.covers(narrow), outer >= inner, "{wide} {narrow}");
            }
        }
        assert!(!widening[2].covers(&"*.badexample.com".parse().unwrap()));
    }

    #[test]
    fn a_block_wins_over_a_wider_allowance() {
        let block = vec!["ads.example.com".parse().unwrap()];
        let rules = SiteRules {
            sites: vec![SitePattern::Any],
            resource_hosts: Vec::new(),
            block,
            resources: Resources::Public,
        };
        let ads = "https://ADS.example.com./x".parse().unwrap();
        assert!(rules.check_page(&ads).is_err() && rules.check_resource(&ads, None).is_err());
    }
}
