//! Claims. Redis can lose acknowledged writes, so a claim that matters is granted only once the next numbered
//! object under its effect key has been created for it. The numbers have no gaps: whoever finds an object that
//! Redis does not know has found a forgotten claim.

use paddock_proto::{EffectState, Lease, Reason};
use paddock_shared::Failure;

use crate::{
    state::{Entry, State},
    store::Store,
};

pub async fn claim(
    state: &State,
    store: &Store,
    lease: &Lease,
    entry: &Entry,
    checkpoint: Option<String>,
) -> Result<(), Failure> {
    let claimed = state.claim(lease, entry, checkpoint).await?;
    let entry = claimed.entry;
    if !entry.has_object {
        return Ok(());
    }
    let (mut number, mut found) = (claimed.objects + 1, Vec::new());
    while let Some(other) = store.create_claim(number, &entry).await?.filter(|other| other.id != entry.id) {
        found.push(other);
        number += 1;
    }
    // The entry itself is compared too: Redis may have been emptied since it was written.
    found.push(entry.clone());
    if state.reconcile(&entry.ledger, &found, number).await? == 0 {
        return Ok(());
    }
    let why = "the store holds an earlier claim that Redis has forgotten";
    state.settle(lease, &entry.id, EffectState::NotSent, why, None).await?;
    Err(Failure::new(Reason::EffectUnknown, why))
}

/// Brings forgotten claims back before a run is accepted, so that it cannot end `safe_to_retry` without claiming.
pub async fn recover(state: &State, store: &Store, ledger: &str) -> Result<(), Failure> {
    let found = store.claims(ledger).await?;
    if !found.is_empty() {
        state.reconcile(ledger, &found, found.len() as u32).await?;
    }
    Ok(())
}
