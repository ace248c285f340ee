//! A run's secrets and logins, each bound to the sites on which it may be typed.

use std::{collections::BTreeMap, fmt};

use paddock_proto::{Login, RunSpec, Secret, secret::Source};
use url::Url;

use super::OneTimeCodes;
use crate::{
    Failure,
    sites::{SitePattern, host_of},
    text::names_a_password,
};

/// Room for a private key in PEM.
const MAX_SECRET_BYTES: usize = 16 << 10;
const MAX_NAME_BYTES: usize = 64;

#[derive(Clone)]
pub enum SecretKind {
    Plain,
    /// Goes only into a password field.
    Password,
    /// The value is a seed, and what is typed is the code of the moment.
    Totp(OneTimeCodes),
    /// A login's user name. It is bound like a secret but not hidden: `admin` is part of too many pages.
    Username,
}

#[derive(Clone)]
pub struct RunSecret {
    /// Empty for a saved one, until the coordinator has put it into the spec.
    pub value: String,
    pub purpose: String,
    pub kind: SecretKind,
    /// The key of the spec that lists its sites, for refusals.
    pub sites_key: String,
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

/// Each secret of a spec with its field, those of its logins and its webhook included.
pub fn declared_secrets(spec: &mut RunSpec) -> impl Iterator<Item = (String, &mut Secret)> {
    let of_logins = spec.logins.iter_mut().flat_map(|(name, login)| {
        let parts = [("password", login.password.as_mut()), ("totp", login.totp.as_mut())];
        parts.into_iter().filter_map(move |(part, secret)| Some((format!("logins.{name}.{part}"), secret?)))
    });
    let of_webhook =
        spec.webhook.iter_mut().filter_map(|hook| Some(("webhook.secret".to_owned(), hook.secret.as_mut()?)));
    spec.secrets.iter_mut().map(|(name, secret)| (format!("secrets.{name}"), secret)).chain(of_logins).chain(of_webhook)
}

/// For secrets, logins and sessions.
pub fn check_name(name: &str) -> Result<(), Failure> {
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
        return Ok(());
    }
    Err(Failure::invalid(format!("a name is 1 to {MAX_NAME_BYTES} letters, digits, `_`, `-` and `.`")))
}

/// By the names that steps use. A login `shop` gives `shop.username`, `shop.password` and `shop.totp`.
pub fn parse(spec: &RunSpec, url: &Url) -> Result<BTreeMap<String, RunSecret>, Failure> {
    let own_host = [SitePattern::Host(host_of(url).to_owned())];
    let mut secrets = BTreeMap::new();
    for (name, secret) in &spec.secrets {
        let parsed = parse_secret(name, secret, &own_host).map_err(|failure| failure.at(format!("secrets.{name}")))?;
        secrets.insert(name.clone(), parsed);
    }
    for (name, login) in &spec.logins {
        let at = |failure: Failure| failure.at(format!("logins.{name}"));
        for (name, part) in parse_login(name, login, &own_host).map_err(at)? {
            if secrets.insert(name.clone(), part).is_some() {
                return Err(at(Failure::invalid(format!("`{name}` is also an entry of `secrets`; rename one"))));
            }
        }
    }
    Ok(secrets)
}

/// A saved one has sites of its own, which only the coordinator knows.
fn sites_of(listed: &[String], is_saved: bool, default: &[SitePattern]) -> Result<Vec<SitePattern>, Failure> {
    match super::each("sites", listed, |text| SitePattern::allowance(text))? {
        sites if !sites.is_empty() => Ok(sites),
        _ if is_saved => Ok(vec![SitePattern::Any]),
        _ if default.is_empty() => Err(Failure::invalid("name the sites on which it may be typed").at("sites")),
        _ => Ok(default.to_vec()),
    }
}

pub fn parse_secret(name: &str, secret: &Secret, default_sites: &[SitePattern]) -> Result<RunSecret, Failure> {
    check_name(name)?;
    let value = match &secret.source {
        Some(Source::Value(value)) if (1..=MAX_SECRET_BYTES).contains(&value.len()) => Ok(value.clone()),
        Some(Source::Value(_)) => Err(format!("secret `{name}` must be 1 to {MAX_SECRET_BYTES} bytes long")),
        Some(Source::Env(_)) => {
            Err("the farm does not read its own environment; send the secret as `value`".to_owned())
        }
        Some(Source::Saved(saved)) => check_name(saved).map(|()| String::new()).map_err(|failure| failure.message),
        None => Err(format!("secret `{name}` has no source; give `env`, `value` or `saved`")),
    };
    let value = value.map_err(Failure::invalid)?;
    let is_password = secret.password.unwrap_or_else(|| names_a_password(&format!("{name} {}", secret.purpose)));
    let kind = match () {
        _ if secret.totp && !value.is_empty() => SecretKind::Totp(value.parse()?),
        _ if is_password && !secret.totp => SecretKind::Password,
        _ => SecretKind::Plain,
    };
    let sites = sites_of(&secret.sites, value.is_empty(), default_sites)?;
    Ok(RunSecret { value, purpose: secret.purpose.clone(), kind, sites_key: format!("secrets.{name}.sites"), sites })
}

pub fn parse_login(
    name: &str,
    login: &Login,
    default_sites: &[SitePattern],
) -> Result<Vec<(String, RunSecret)>, Failure> {
    check_name(name)?;
    let is_saved = !login.saved.is_empty();
    let sites = sites_of(&login.sites, is_saved, default_sites)?;
    let part = |part: &str, value: &str, kind| {
        let (purpose, sites_key) = (format!("the {part} of the login {name}"), format!("logins.{name}.sites"));
        let secret = RunSecret { value: value.to_owned(), purpose, kind, sites_key, sites: sites.clone() };
        (format!("{name}.{part}"), secret)
    };
    if is_saved {
        check_name(&login.saved).map_err(|failure| failure.at("saved"))?;
        if !login.username.is_empty() || login.password.is_some() || login.totp.is_some() {
            return Err(Failure::invalid("a saved login takes only `sites` beside `saved`; remove the rest"));
        }
        return Ok(["username", "password", "totp"].map(|name| part(name, "", SecretKind::Plain)).into());
    }
    if !(1..=MAX_SECRET_BYTES).contains(&login.username.len()) || login.password.is_none() {
        return Err(Failure::invalid("a login needs `saved`, or `username` and `password`"));
    }
    let mut parts = vec![part("username", &login.username, SecretKind::Username)];
    for (key, secret) in [("password", &login.password), ("totp", &login.totp)] {
        let Some(secret) = secret else { continue };
        let bare = Secret { source: secret.source.clone(), ..Secret::default() };
        if *secret != bare || matches!(secret.source, Some(Source::Saved(_))) {
            return Err(Failure::invalid("here a secret takes only `env` or `value`; `sites` go on the login").at(key));
        }
        let parsed = parse_secret(key, &Secret { totp: key == "totp", ..bare }, &sites).map_err(|f| f.at(key))?;
        parts.push(part(key, &parsed.value, parsed.kind));
    }
    Ok(parts)
}
