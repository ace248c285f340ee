//! What the kinds and states of effects mean.

use paddock_proto::{EffectKind, EffectState};

/// Claimed before its input is sent, and tried again only if it certainly did not work.
pub fn is_committing(kind: EffectKind) -> bool {
    is_payment(kind) || matches!(kind, EffectKind::Send | EffectKind::Delete)
}

pub fn is_payment(kind: EffectKind) -> bool {
    matches!(kind, EffectKind::Pay | EffectKind::Order)
}

/// The kind that is guarded more closely, or `first` if they are equal.
pub fn strictest(first: EffectKind, second: EffectKind) -> EffectKind {
    let rank = |kind| match kind {
        EffectKind::Unspecified => 0,
        EffectKind::Repeatable => 1,
        EffectKind::Submit | EffectKind::Continue => 2,
        EffectKind::Send | EffectKind::Delete => 3,
        EffectKind::Pay | EffectKind::Order => 4,
    };
    if rank(second) > rank(first) { second } else { first }
}

/// Whether doing the entry's step again could do it twice.
pub fn may_have_worked(kind: EffectKind, state: EffectState) -> bool {
    kind != EffectKind::Repeatable && !matches!(state, EffectState::Refused | EffectState::NotSent)
}
