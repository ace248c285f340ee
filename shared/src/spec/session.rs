//! A run's use of saved sessions.

use std::time::Duration;

use paddock_proto::SessionUse;

use super::check_name;
use crate::{
    Failure,
    budget::{from_proto, to_proto},
};

const DEFAULT_TIME: Duration = Duration::from_secs(24 * 3600);
const MAX_TIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// Checks it, and fills in its default.
pub fn complete(session: &mut SessionUse) -> Result<(), Failure> {
    for (key, name) in [("from", &session.from), ("save_as", &session.save_as)] {
        if !name.is_empty() {
            check_name(name).map_err(|failure| failure.at(key))?;
        }
    }
    match (session.save_as.is_empty(), session.expires_in) {
        (true, _) if session.from.is_empty() => Err(Failure::invalid("`session` needs `from`, `save_as` or both")),
        (true, Some(_)) => Err(Failure::invalid("`expires_in` goes with `save_as`; remove it").at("expires_in")),
        (true, None) => Ok(()),
        (false, asked) => {
            let time = asked.map_or(DEFAULT_TIME, |asked| from_proto(Some(asked)));
            session.expires_in = to_proto(time);
            let fits = !time.is_zero() && time <= MAX_TIME;
            fits.then_some(())
                .ok_or_else(|| Failure::invalid("`expires_in` is more than zero and at most 30 days").at("expires_in"))
        }
    }
}
