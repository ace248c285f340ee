//! Where a run's end is told, and the key that signs it.

use base64::{Engine, prelude::BASE64_STANDARD};
use paddock_proto::{Secret, Webhook};
use url::Url;

use super::{page_address, parse_secret};
use crate::{
    Failure,
    sites::{SitePattern, host_of},
};

const SECRET_PREFIX: &str = "whsec_";
/// As Standard Webhooks has it.
const KEY_BYTES: std::ops::RangeInclusive<usize> = 24..=64;

pub struct ValidWebhook {
    pub url: Url,
    /// Empty for a saved secret, until the coordinator has put it into the spec.
    pub key: Vec<u8>,
}

impl ValidWebhook {
    pub fn parse(webhook: &Webhook) -> Result<Self, Failure> {
        let url = page_address(None, &webhook.url).map_err(|failure| failure.at("webhook.url"))?;
        let key = key_for(&url, webhook.secret.as_ref()).map_err(|failure| failure.at("webhook.secret"))?;
        Ok(Self { url, key })
    }
}

fn key_for(url: &Url, secret: Option<&Secret>) -> Result<Vec<u8>, Failure> {
    let how = format!("`echo {SECRET_PREFIX}$(openssl rand -base64 32)` makes one");
    let secret = secret.ok_or_else(|| Failure::invalid(format!("a webhook needs a `secret` to sign with; {how}")))?;
    let secret = parse_secret("webhook", secret, &[SitePattern::Host(host_of(url).to_owned())])?;
    if !secret.is_bound_to(url) {
        return Err(Failure::invalid(format!("the secret's sites leave out {}; add that host", host_of(url))));
    }
    let key = BASE64_STANDARD.decode(secret.value.trim().trim_start_matches(SECRET_PREFIX)).ok();
    key.filter(|key| secret.value.is_empty() || KEY_BYTES.contains(&key.len())).ok_or_else(|| {
        Failure::invalid(format!("a webhook's secret is {SECRET_PREFIX} and then 24 to 64 bytes in base64; {how}"))
    })
}
