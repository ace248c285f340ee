//! Decides whether a secret may go into a field, and which one-time code to type.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use paddock_proto::Reason;
use paddock_shared::{
    Failure,
    sites::host_of,
    spec::{OneTimeCodes, RunSecret, SecretKind},
};
use serde::Deserialize;
use tokio::time::Instant;
use url::Url;

use crate::run::Turn;

/// A code with less time left, or less than a third of its period, might reach the site too late.
const MIN_CODE_SECONDS: u64 = 5;

/// What a field's own document says of it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    origin: String,
    pub takes_password: bool,
}

pub fn denied(message: impl Into<String>) -> Failure {
    Failure::new(Reason::PolicyDenied, message)
}

pub fn not_a_password_field(name: &str, wanted: &str) -> Failure {
    denied(format!(
        "`{name}` is a password, and {wanted} is not a password field; if it is not a password, make it an entry of \
         `secrets` with `password: false`"
    ))
}

impl Place {
    pub fn admit(&self, name: &str, secret: &RunSecret, wanted: &str) -> Result<(), Failure> {
        let Some(frame) = Url::parse(&self.origin).ok().filter(Url::has_host) else {
            return Err(denied(format!(
                "secret `{name}` may not be typed into {wanted}: its frame is sandboxed or made from data, so it belongs to no site"
            )));
        };
        if !secret.is_bound_to(&frame) {
            let (host, key) = (host_of(&frame), &secret.sites_key);
            return Err(denied(format!("secret `{name}` may not be typed on {host}; add that host to `{key}`")));
        }
        match secret.kind {
            SecretKind::Password if !self.takes_password => Err(not_a_password_field(name, wanted)),
            _ => Ok(()),
        }
    }
}

/// The code of the moment. Nothing if it had to wait for the next, since the page may have changed meanwhile.
pub async fn fresh_code(turn: &mut Turn<'_>, name: &str, codes: &OneTimeCodes) -> Result<Option<String>, Failure> {
    let since_epoch = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let now = since_epoch(SystemTime::now());
    let (code, seconds_left) = codes.at(now.as_secs());
    // Sites take a code once, and a lost attempt may have sent the one that held when this attempt began.
    let may_be_used = turn.runner.link.redactor().knows(&code)
        || (turn.runner.attempt > 1 && codes.at(since_epoch(turn.runner.started).as_secs()).0 == code);
    if !may_be_used && seconds_left > MIN_CODE_SECONDS.min(codes.period() / 3) {
        turn.runner.link.redactor().add([(name, code.as_str())]);
        return Ok(Some(code));
    }
    let next = Instant::now() + (Duration::from_secs(now.as_secs() + seconds_left) - now);
    if next >= turn.deadline {
        return Err(Failure::new(
            Reason::BudgetStepTime,
            format!(
                "the next code of `{name}` is {seconds_left}s away, which is past the step's time; raise `budget.step_time`"
            ),
        ));
    }
    turn.patience = turn.deadline.min(turn.patience + Duration::from_secs(seconds_left));
    tokio::time::sleep_until(next).await;
    Ok(None)
}
