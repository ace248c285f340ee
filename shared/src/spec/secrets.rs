//! A run's secrets, each bound to the sites on which it may be typed.

use std::{collections::BTreeMap, fmt};

use paddock_proto::{Secret, secret::Source};
use url::Url;

use crate::{
    Failure,
    sites::{SitePattern, host_of},
};

/// Room for a private key in PEM.
const MAX_SECRET_BYTES: usize = 16 << 10;
const MAX_NAME_BYTES: usize = 64;

#[derive(Clone)]
pub struct RunSecret {
    pub value: String,
    pub purpose: String,
    sites: Vec<SitePattern>,
}

impl RunSecret {
    pub fn is_bound_to(&self, frame: &Url) -> bool {
        self.sites.iter().any(|site| site.matches(host_of(frame)))
    }
}

impl fmt::Debug for RunSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunSecret").field("sites", &self.sites).finish_non_exhaustive()
    }
}

pub fn parse(secrets: &BTreeMap<String, Secret>, url: &Url) -> Result<BTreeMap<String, RunSecret>, Failure> {
    let parse = |(name, secret): (&String, _)| {
        Ok((name.clone(), parse_one(name, secret, url).map_err(|failure| failure.at(format!("secrets.{name}")))?))
    };
    secrets.iter().map(parse).collect()
}

fn parse_one(name: &str, secret: &Secret, url: &Url) -> Result<RunSecret, Failure> {
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
        return Err(Failure::invalid(format!(
            "a secret's name is 1 to {MAX_NAME_BYTES} letters, digits, `_`, `-` and `.`"
        )));
    }
    if secret.totp {
        return Err(Failure::invalid("`totp` is not supported yet; give the current code as a `value`").at("totp"));
    }
    let value = match &secret.source {
        Some(Source::Value(value)) if (1..=MAX_SECRET_BYTES).contains(&value.len()) => Ok(value.clone()),
        Some(Source::Value(_)) => Err(format!("secret `{name}` must be 1 to {MAX_SECRET_BYTES} bytes long")),
        Some(Source::Env(_)) => {
            Err("the farm does not read its own environment; send the secret as `value`".to_owned())
        }
        Some(Source::Saved(_)) => Err("`saved` is not supported yet; use `env` or `value`".to_owned()),
        None => Err(format!("secret `{name}` has no source; give `env` or `value`")),
    };
    let mut sites = super::each("sites", &secret.sites, |text| SitePattern::allowance(text))?;
    if sites.is_empty() {
        sites.push(SitePattern::Host(host_of(url).to_owned()));
    }
    Ok(RunSecret { value: value.map_err(Failure::invalid)?, purpose: secret.purpose.clone(), sites })
}
