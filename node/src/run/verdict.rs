//! Settles an entry's state from what the page and the wire show together.

use paddock_proto::{EffectKind, EffectState};
use paddock_shared::effect::is_committing;

use crate::egress::{Outcome, Wire};

/// Only what was false before the input counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    /// `verify` found it on a page fresh from the site.
    Verified,
    /// `expect` or the checker found it on the page that got the input, which may be only hopeful.
    Shown,
    /// It was looked for and not found, or the step was cut short.
    Missing,
    NothingToCheck,
}

/// Whether the browser's validation kept a commit from being made, with nothing to say otherwise.
pub fn was_stopped(kind: EffectKind, evidence: Evidence, was_invalid: bool) -> bool {
    was_invalid && evidence == Evidence::NothingToCheck && is_committing(kind)
}

/// `was_invalid` says that the browser's validation stopped a form.
pub fn settle(
    kind: EffectKind,
    is_declared: bool,
    wire: &Wire,
    evidence: Evidence,
    was_invalid: bool,
) -> (EffectState, &'static str) {
    use EffectState::*;
    match by_traffic(kind, is_declared, wire, evidence) {
        (NotSent, _) if was_invalid => (NotSent, "the browser's validation stopped the form"),
        (Confirmed | Sent, _) if was_stopped(kind, evidence, was_invalid) => {
            (Sent, "the browser's validation stopped the form, although other writes went out")
        }
        verdict => verdict,
    }
}

fn by_traffic(kind: EffectKind, is_declared: bool, wire: &Wire, evidence: Evidence) -> (EffectState, &'static str) {
    use EffectState::*;
    let reached: Vec<Outcome> =
        wire.writes.iter().map(|write| write.outcome).filter(|outcome| *outcome != Outcome::NotSent).collect();
    let accepted = wire.has(Outcome::is_accepted);
    let in_doubt = wire.has(Outcome::is_in_doubt);
    // The site may have acted before it sent the write on, and a refused tracker says nothing of a commit made otherwise.
    let may_have_acted = accepted || in_doubt || wire.has(|outcome| matches!(outcome, Outcome::Status(307 | 308)));
    let has_other_way = is_committing(kind)
        && (wire.sent_on_web_socket || (wire.reads > 0 && !wire.writes.iter().any(|write| write.is_own_host)));
    let was_refused = !may_have_acted
        && !has_other_way
        && matches!(reached.last(), Some(Outcome::Status(status @ 400..500)) if *status != 409);
    if evidence == Evidence::Verified {
        return (Confirmed, "`verify` found it on the site");
    }
    if was_refused {
        return (Refused, "the site turned the write down");
    }
    if !is_committing(kind) {
        let matters = wire.writes.iter().any(|write| write.leaves_doubt && write.outcome.is_in_doubt());
        return match () {
            _ if reached.is_empty() => (NotSent, "no write reached the site"),
            _ if matters && evidence != Evidence::Shown => (Unknown, "a write got no clear answer"),
            _ if accepted => (Confirmed, "the site accepted the write"),
            _ => (Sent, "a write got no clear answer, and the step does not depend on it"),
        };
    }
    let sent_none_over_http = wire.writes.is_empty() && wire.stopped == 0;
    // A write that was released counts by its second sending.
    let each_accepted = reached.last().is_some_and(|last| last.is_accepted())
        && reached.iter().all(|each| each.is_accepted() || each.releases());
    let only_read = sent_none_over_http && !wire.sent_on_web_socket && wire.reads_answered >= wire.reads;
    let is_whole =
        wire.stopped == 0 && !wire.writes.iter().any(|write| write.is_own_host && write.outcome == Outcome::NotSent);
    match evidence {
        _ if wire.is_silent() && wire.background > 0 => {
            (Sent, "the input sent nothing, unless it was among the page's beacons")
        }
        _ if wire.is_silent() => (NotSent, "the input sent nothing to the site"),
        Evidence::Shown if accepted || sent_none_over_http => (Confirmed, "the page shows it"),
        Evidence::NothingToCheck if each_accepted && is_whole => (Confirmed, "the site accepted each write"),
        Evidence::NothingToCheck if each_accepted && wire.stopped > 0 => {
            (Sent, "the site accepted each write that the gate let through")
        }
        // Most often a control that sounds final and leads to a page that asks "Are you sure?".
        Evidence::NothingToCheck if only_read && !is_declared => {
            (Sent, "the input only fetched pages, which were answered")
        }
        _ if in_doubt => (Unknown, "a write got no clear answer"),
        Evidence::NothingToCheck => {
            (Unknown, "the replies do not show whether it worked, and the step has no `expect` or `verify` that could")
        }
        _ => (Unknown, "something was sent, and nothing shows that it worked"),
    }
}

#[cfg(test)]
mod tests {
    use EffectState::*;
    use Evidence::*;
    use Outcome::{Lost, Status};

    use super::*;
    use crate::egress::Tallied;

    fn wire(outcomes: &[Outcome]) -> Wire {
        Wire {
            writes: outcomes
                .iter()
                .map(|&outcome| Tallied { outcome, leaves_doubt: true, is_own_host: true })
                .collect(),
            ..Wire::default()
        }
    }

    #[test]
    fn a_committing_step_settles_by_the_table() {
        let read = Wire { reads: 1, reads_answered: 1, ..Wire::default() };
        let framed = Wire { sent_on_web_socket: true, ..Wire::default() };
        for (wire, evidence, state) in [
            (wire(&[Status(303)]), Shown, Confirmed),
            (wire(&[Status(200), Status(503)]), Shown, Confirmed),
            (wire(&[Status(401), Status(200), Status(200)]), NothingToCheck, Confirmed),
            (wire(&[Lost]), Verified, Confirmed),
            (framed.clone(), Shown, Confirmed),
            (wire(&[Status(402)]), Missing, Refused),
            (wire(&[Status(401)]), NothingToCheck, Refused),
            (wire(&[]), Missing, NotSent),
            (wire(&[Outcome::NotSent]), Shown, NotSent),
            (wire(&[]), Shown, NotSent),
            (Wire { background: 1, ..Wire::default() }, NothingToCheck, Sent),
            (Wire { stopped: 1, ..wire(&[Status(200)]) }, NothingToCheck, Sent),
            (wire(&[Status(200), Outcome::NotSent]), NothingToCheck, Unknown),
            (wire(&[Status(307), Status(405)]), NothingToCheck, Unknown),
            (Wire { sent_on_web_socket: true, ..wire(&[Status(403)]) }, Shown, Unknown),
            (wire(&[Lost]), Shown, Unknown),
            (wire(&[Status(200)]), Missing, Unknown),
            (wire(&[Status(200), Status(402)]), NothingToCheck, Unknown),
            (wire(&[Status(409)]), NothingToCheck, Unknown),
            (wire(&[Status(408)]), NothingToCheck, Unknown),
            (wire(&[Status(503), Status(400)]), NothingToCheck, Unknown),
            (framed, NothingToCheck, Unknown),
            (read, NothingToCheck, Unknown),
        ] {
            assert_eq!(settle(EffectKind::Pay, true, &wire, evidence, false).0, state, "{wire:?} {evidence:?}");
        }
    }

    #[test]
    fn a_form_that_validation_stopped_is_not_confirmed_by_other_writes() {
        for (wire, evidence, state) in [
            (wire(&[]), NothingToCheck, NotSent),
            (wire(&[Status(200)]), NothingToCheck, Sent),
            (wire(&[Status(200)]), Shown, Confirmed),
            (wire(&[Lost]), NothingToCheck, Unknown),
        ] {
            assert_eq!(settle(EffectKind::Pay, true, &wire, evidence, true).0, state, "{wire:?} {evidence:?}");
        }
    }

    #[test]
    fn a_submit_is_unknown_only_for_a_decisive_write_in_doubt_with_no_evidence() {
        let autosave = Wire {
            writes: vec![Tallied { outcome: Status(503), leaves_doubt: false, is_own_host: true }],
            ..Wire::default()
        };
        for (wire, evidence, state) in [
            (wire(&[Lost]), NothingToCheck, Unknown),
            (wire(&[Lost]), Shown, Sent),
            (autosave, NothingToCheck, Sent),
            (wire(&[Status(200)]), Missing, Confirmed),
            (wire(&[Status(422)]), Missing, Refused),
        ] {
            assert_eq!(settle(EffectKind::Submit, false, &wire, evidence, false).0, state, "{wire:?} {evidence:?}");
        }
    }
}
