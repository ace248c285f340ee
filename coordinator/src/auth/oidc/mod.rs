//! Bearer tokens from the operator's OpenID Connect provider. A token says only who is calling: roles come from
//! the directory.

mod code_flow;

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use jsonwebtoken::{Algorithm, DecodingKey, Validation, errors::ErrorKind, jwk::Jwk};
use paddock_proto::Reason;
use paddock_shared::{Failure, lock, text::causes};
use serde_json::Value;
use url::{Host, Url};

const FETCH_TIME: Duration = Duration::from_secs(5);
/// A key that the provider withdraws is trusted for this much longer.
const KEYS_TIME: Duration = Duration::from_secs(300);
/// While the provider does not answer, its last keys serve for this long.
const OUTAGE_TIME: Duration = Duration::from_secs(3600);
/// Strangers can name unknown keys at will, so the provider is asked no more often than this.
const FETCH_PERIOD: Duration = Duration::from_secs(2);
const CLOCK_SKEW_SECONDS: u64 = 30;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Sign-in")]
pub struct OidcOptions {
    /// Also takes bearer tokens from this OpenID Connect issuer, written exactly as in their `iss`
    #[arg(long, value_name = "URL", requires = "oidc_audience")]
    oidc_issuer: Option<String>,
    /// The `aud` that tokens must have
    #[arg(long, value_name = "NAME", requires = "oidc_issuer")]
    oidc_audience: Option<String>,
    /// Where the issuer's keys are [default: found by discovery]
    #[arg(long, value_name = "URL", requires = "oidc_issuer")]
    oidc_jwks_url: Option<Url>,
    /// The claim that names a member. `email` counts only with `email_verified` [default: sub]
    #[arg(long, value_name = "CLAIM", requires = "oidc_issuer")]
    oidc_claim: Option<String>,
    /// Lets members sign in to the console through the issuer, at which this client has the redirect address
    /// PUBLIC-URL/sign-in/callback. Its secret, if it has one, is in PADDOCK_OIDC_CLIENT_SECRET
    #[arg(long, value_name = "ID", requires_all = ["oidc_issuer", "public_url"])]
    oidc_client_id: Option<String>,
}

pub struct Oidc {
    issuer: String,
    audience: String,
    jwks_url: Option<Url>,
    claim: String,
    console: Option<code_flow::Client>,
    client: reqwest::Client,
    keys: Mutex<Option<(Instant, Vec<Jwk>)>>,
    /// When the provider was last asked.
    asking: tokio::sync::Mutex<Option<Instant>>,
}

/// Whoever can change the keys on their way here can sign in as anyone.
fn protected(address: &str) -> anyhow::Result<Url> {
    let url =
        Url::parse(address).with_context(|| format!("{address:?} is not a URL; write the issuer's, with https://"))?;
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    ensure!(url.scheme() == "https" || is_loopback, "the issuer's keys would come in the clear from {url}; use https");
    Ok(url)
}

fn refused(cause: &str) -> Failure {
    Failure::new(Reason::Unauthenticated, format!("the token {cause}; sign in again, or use a key"))
}

impl Oidc {
    pub fn new(options: OidcOptions, client: reqwest::ClientBuilder) -> anyhow::Result<Option<Self>> {
        let OidcOptions { oidc_issuer, oidc_audience, oidc_jwks_url: jwks_url, oidc_claim, oidc_client_id } = options;
        let Some((issuer, audience)) = oidc_issuer.zip(oidc_audience) else { return Ok(None) };
        protected(jwks_url.as_ref().map_or(&issuer, Url::as_str))?;
        let (claim, client) = (oidc_claim.unwrap_or_else(|| "sub".to_owned()), client.timeout(FETCH_TIME).build()?);
        let secret = std::env::var("PADDOCK_OIDC_CLIENT_SECRET").ok().filter(|secret| !secret.is_empty());
        let (console, (keys, asking)) = (oidc_client_id.map(|id| code_flow::Client { id, secret }), Default::default());
        Ok(Some(Self { issuer, audience, jwks_url, claim, console, client, keys, asking }))
    }

    pub async fn subject_of(&self, token: &str) -> Result<String, Failure> {
        self.subject_in(&self.claims_of(token, &self.audience).await?)
    }

    async fn claims_of(&self, token: &str, audience: &str) -> Result<Value, Failure> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| refused("is not a signed JWT"))?;
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err(refused("is not signed with one of the issuer's keys"));
        }
        let key = self.key(header.kid.as_deref()).await?.ok_or_else(|| refused("names a key that the issuer lacks"))?;
        let mut rules = Validation::new(header.alg);
        rules.set_issuer(&[&self.issuer]);
        rules.set_audience(&[audience]);
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        (rules.validate_nbf, rules.leeway) = (true, CLOCK_SKEW_SECONDS);
        let decoded = jsonwebtoken::decode::<Value>(token, &key, &rules).map_err(|error| match error.kind() {
            ErrorKind::ExpiredSignature => refused("has expired"),
            ErrorKind::ImmatureSignature => refused("is not valid yet"),
            ErrorKind::InvalidIssuer => refused("is from another issuer"),
            ErrorKind::InvalidAudience => refused("is for another audience"),
            ErrorKind::MissingRequiredClaim(claim) => refused(&format!("has no `{claim}`")),
            _ => refused("is not signed with one of the issuer's keys"),
        });
        Ok(decoded?.claims)
    }

    fn subject_in(&self, claims: &Value) -> Result<String, Failure> {
        if self.claim == "email" && claims["email_verified"] != true {
            return Err(refused("has no verified email address"));
        }
        let subject = claims[&self.claim].as_str().filter(|subject| !subject.is_empty());
        subject.map(str::to_owned).ok_or_else(|| refused(&format!("has no `{}`", self.claim)))
    }

    async fn key(&self, id: Option<&str>) -> Result<Option<DecodingKey>, Failure> {
        let known = |age: Duration| {
            let keys = lock(&self.keys);
            let (_, keys) = keys.as_ref().filter(|(fetched, _)| fetched.elapsed() < age)?;
            let key = keys.iter().find(|key| key.common.key_id.as_deref() == id || (id.is_none() && keys.len() == 1));
            Some(key.and_then(|key| DecodingKey::from_jwk(key).ok()))
        };
        if let Some(Some(key)) = known(KEYS_TIME) {
            return Ok(Some(key));
        }
        let mut asked = self.asking.lock().await;
        if asked.is_none_or(|asked| asked.elapsed() > FETCH_PERIOD) {
            match self.fetch_keys().await {
                Ok(keys) => *lock(&self.keys) = Some((Instant::now(), keys)),
                Err(error) => tracing::warn!(cause = causes(&*error), "the OIDC issuer's keys were not fetched"),
            }
            *asked = Some(Instant::now());
        }
        known(OUTAGE_TIME).ok_or_else(|| Failure::new(Reason::Unavailable, "the OIDC issuer's keys cannot be fetched"))
    }

    async fn answer_to(request: reqwest::RequestBuilder) -> anyhow::Result<Value> {
        Ok(serde_json::from_slice(&request.send().await?.error_for_status()?.bytes().await?)?)
    }

    /// One of the addresses in the issuer's description of itself.
    async fn discover(&self, name: &str) -> anyhow::Result<Url> {
        let discovery = format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'));
        let description = Self::answer_to(self.client.get(discovery)).await?;
        protected(description[name].as_str().with_context(|| format!("discovery gave no `{name}`"))?)
    }

    async fn fetch_keys(&self) -> anyhow::Result<Vec<Jwk>> {
        let url = match &self.jwks_url {
            Some(url) => url.clone(),
            None => self.discover("jwks_uri").await?,
        };
        let set = Self::answer_to(self.client.get(url)).await?;
        let keys = set["keys"].as_array().context("the answer has no `keys`")?.iter().filter(|key| key["use"] != "enc");
        // A kind of key that is not known here must not spoil the others.
        Ok(keys.filter_map(|key| serde_json::from_value(key.clone()).ok()).collect())
    }
}
