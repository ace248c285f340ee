//! Decides from the ledger where an attempt begins, or that there is to be none. No step that may have worked is
//! ever carried out again.

use paddock_proto::{EffectKind, EffectState, Reason};

use crate::state::{Ending, Entry, Ledger, RunDocument};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Start<'a> {
    FromTheBeginning,
    /// From the checkpoint that follows this entry.
    After(&'a Entry),
    /// From this open entry's checkpoint, if its step's `verify` confirms it.
    ByVerifying(&'a Entry),
    Never(Ending),
}

/// `entries` are in the ledger's order.
pub fn decide<'a>(
    run: &RunDocument,
    ledger: &Ledger,
    entries: &'a [Entry],
    has_checkpoint: impl Fn(&Entry) -> bool,
) -> Start<'a> {
    let end = |reason, message: String, failed_step, reused_from: Option<&String>| {
        Start::Never(Ending { reason, message, failed_step, reused_from: reused_from.cloned(), output: None })
    };
    let is_same = |entry: &Entry| run.step_digests.get(entry.step as usize - 1) == Some(&entry.digest);
    let worked: Vec<&Entry> = entries.iter().filter(|entry| entry.may_have_worked()).collect();

    if let Some(entry) = worked.iter().find(|entry| !is_same(entry)) {
        let message = format!(
            "this effect key belongs to run {}, which reached step {} by other steps or values; use a new `effect_key`",
            entry.run, entry.step
        );
        return end(Reason::EffectKeyReused, message, 0, None);
    }
    if let Some(entry) = worked.iter().find(|entry| entry.state == EffectState::Unknown) {
        return end(Reason::EffectUnknown, String::new(), entry.step, Some(&entry.run));
    }
    if ledger.passed_by.is_some() && (!worked.is_empty() || ledger.passed_digest == run.digest) {
        return end(Reason::Unspecified, String::new(), 0, ledger.passed_by.as_ref());
    }
    if let Some(open) = worked.iter().find(|entry| entry.state == EffectState::Claimed) {
        return if open.verifiable && has_checkpoint(open) {
            Start::ByVerifying(open)
        } else {
            // Ending the run turns the open entry unknown, which then names the reason.
            end(Reason::Internal, "its node was lost, and no `verify` can tell".to_owned(), open.step, None)
        };
    }

    // Another run's sign-in is not worth resuming from: its session may be long dead.
    let is_usable = |entry: &&Entry| {
        matches!(entry.state, EffectState::Confirmed | EffectState::Sent)
            && has_checkpoint(entry)
            && is_same(entry)
            && (entry.kind != EffectKind::Repeatable || entry.run == run.id || !worked.is_empty())
    };
    let latest = entries.iter().rfind(is_usable);
    match worked.last().filter(|last| latest.is_none_or(|latest| last.number > latest.number)) {
        Some(last) => {
            let message = format!(
                "step {} has been carried out, and no checkpoint with this run's secrets follows it, so going on would repeat it; finish by hand or use a new `effect_key`",
                last.step
            );
            end(Reason::ResumeWouldRepeat, message, last.step, None)
        }
        None => latest.map_or(Start::FromTheBeginning, Start::After),
    }
}
