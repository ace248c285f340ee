//! Sign-ins to the console. Redis has each, sealed, under the hash of its cookie. It holds no role, so a key that is
//! revoked or a member who is removed loses the console at once.

use std::time::Duration;

use paddock_proto::Reason;
use paddock_shared::{Failure, random_id};

use super::{Caller, Credential, hash_key};
use crate::{Farm, state::key, vault::Purpose};

pub const SESSION_TIME: Duration = Duration::from_secs(12 * 3600);

fn session_key(cookie: &str) -> String {
    key(&["console", &hash_key(cookie)])
}

impl Farm {
    /// Returns the cookie's value.
    pub async fn sign_in(&self, caller: &Caller) -> Result<String, Failure> {
        let who = match &caller.credential {
            Credential::KeyHash(hash) => format!("key {hash}"),
            Credential::Subject(subject) if !caller.grants.is_empty() => format!("subject {subject}"),
            _ => {
                let message =
                    format!("{} has no role here; an admin gives one with `paddock members set`", caller.name);
                return Err(Failure::new(Reason::PermissionDenied, message));
            }
        };
        let cookie = random_id() + &random_id();
        let name = session_key(&cookie);
        let sealed = self.vault.seal(Purpose::SignIn { name: &name }, &who);
        self.state.query::<()>(redis::cmd("SET").arg(&name).arg(sealed).arg("EX").arg(SESSION_TIME.as_secs())).await?;
        Ok(cookie)
    }

    pub async fn signed_in(&self, cookie: &str) -> Result<Option<Caller>, Failure> {
        let name = session_key(cookie);
        let sealed: Option<String> = self.state.query(redis::cmd("GET").arg(&name)).await?;
        let who = sealed.and_then(|sealed| self.vault.open::<String>(Purpose::SignIn { name: &name }, &sealed).ok());
        self.look_up(&match who.as_deref().and_then(|who| who.split_once(' ')) {
            Some(("key", hash)) => Credential::KeyHash(hash.to_owned()),
            Some(("subject", subject)) => Credential::Subject(subject.to_owned()),
            _ => return Ok(None),
        })
    }

    pub async fn sign_out(&self, cookie: &str) -> Result<(), Failure> {
        self.state.query(redis::cmd("DEL").arg(session_key(cookie))).await
    }
}
