//! Signing in from a browser: the authorization code flow, with PKCE. All that a sign-in must remember comes from
//! one random verifier, which the browser keeps in a cookie.

use aws_lc_rs::digest::{SHA256, digest as sha};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use paddock_proto::Reason;
use paddock_shared::{Failure, digest, text::causes};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::{Oidc, refused};

/// The console's registration at the provider.
pub struct Client {
    pub id: String,
    pub secret: Option<String>,
}

fn unreachable(error: anyhow::Error) -> Failure {
    tracing::warn!(cause = causes(&*error), "a sign-in through the OIDC issuer failed");
    Failure::new(Reason::Unavailable, "the sign-in provider gave no usable answer; the coordinator's log says why")
}

fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

impl Oidc {
    pub fn serves_browsers(&self) -> bool {
        self.console.is_some()
    }

    fn console(&self) -> Result<&Client, Failure> {
        self.console
            .as_ref()
            .ok_or_else(|| Failure::new(Reason::NotFound, "the operator has given no --oidc-client-id"))
    }

    pub async fn sign_in_page(&self, verifier: &str, callback: &Url) -> Result<Url, Failure> {
        let client = self.console()?;
        let mut page = self.discover("authorization_endpoint").await.map_err(unreachable)?;
        page.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &client.id),
            ("redirect_uri", callback.as_str()),
            ("scope", if self.claim == "sub" { "openid" } else { "openid email profile" }),
            ("state", &digest(["state", verifier])),
            ("nonce", &digest(["nonce", verifier])),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(sha(&SHA256, verifier.as_bytes()))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(page)
    }

    /// The member whom the provider's code stands for.
    pub async fn redeem(&self, code: &str, state: &str, verifier: &str, callback: &Url) -> Result<String, Failure> {
        let client = self.console()?;
        if verifier.is_empty() || state != digest(["state", verifier]) {
            return Err(Failure::new(Reason::Unauthenticated, "this sign-in was not begun in this browser; try again"));
        }
        let asking = async {
            let fields = [
                ("grant_type", "authorization_code"),
                ("code", code),
                ("redirect_uri", callback.as_str()),
                ("client_id", &client.id),
                ("code_verifier", verifier),
            ];
            let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
            let request = self.client.post(self.discover("token_endpoint").await?).body(form);
            let request = request.header("content-type", "application/x-www-form-urlencoded");
            Self::answer_to(match &client.secret {
                Some(secret) => request.basic_auth(encoded(&client.id), Some(encoded(secret))),
                None => request,
            })
            .await
        };
        let tokens: Value = asking.await.map_err(unreachable)?;
        let claims = self.claims_of(tokens["id_token"].as_str().unwrap_or_default(), &client.id).await?;
        if claims["nonce"] != digest(["nonce", verifier]) {
            return Err(refused("is from another sign-in"));
        }
        self.subject_in(&claims)
    }
}
