//! Claims. Redis can lose acknowledged writes, so a claim that matters is granted only once the next numbered
//! object under its effect key has been created for it. The numbers have no gaps: whoever finds an object that
//! Redis does not know has found a forgotten claim.

use paddock_proto::{Lease, Reason};
use paddock_shared::Failure;

use crate::{
    state::{Entry, State},
    store::Store,
};

/// A claim's way along the numbered objects, from the first that Redis did not know to its own.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Walk {
    pub entry: Entry,
    /// The object to try next, and at the end the claim's own.
    pub number: u32,
    /// The entries of the objects so far. Its own is compared too: Redis may have lost it since it was written.
    pub found: Vec<Entry>,
}

impl Walk {
    /// Nothing if the entry needs no object.
    pub fn begin(entry: Entry, known_objects: u32) -> Option<Self> {
        entry.has_object.then(|| Self { entry, number: known_objects + 1, found: Vec::new() })
    }

    pub fn has_arrived(&self) -> bool {
        self.found.last().is_some_and(|last| last.id == self.entry.id)
    }

    /// Takes the store's answer to creating object `number`: the entry that already had it, if any.
    pub fn advance(&mut self, occupant: Option<Entry>) {
        self.found.push(occupant.unwrap_or_else(|| self.entry.clone()));
        self.number += u32::from(!self.has_arrived());
    }

    /// Grants the claim only if Redis judged it while knowing every object before its own. An entry that Redis holds
    /// now may have been brought back since then by another call, so the claim has to be judged again.
    pub fn verdict(&self, unknown: u32) -> Result<(), Failure> {
        if unknown > 0 {
            Err(Failure::new(Reason::EffectUnknown, "the store holds a claim whose outcome Redis does not know"))
        } else if self.found.len() > 1 {
            Err(Failure::new(Reason::Unavailable, "the ledger has caught up with the store; send the claim again"))
        } else {
            Ok(())
        }
    }
}

/// A refused entry stays open for the node to settle. Only the node knows whether another copy of this call was
/// granted.
pub async fn claim(
    state: &State,
    store: &Store,
    lease: &Lease,
    entry: &Entry,
    checkpoint: Option<String>,
) -> Result<(), Failure> {
    let claimed = state.claim(lease, entry, checkpoint).await?;
    let Some(mut walk) = Walk::begin(claimed.entry, claimed.objects) else { return Ok(()) };
    while !walk.has_arrived() {
        walk.advance(store.create_claim(walk.number, &walk.entry).await?);
    }
    walk.verdict(state.reconcile(&walk.entry.ledger, &walk.found, walk.number).await?)
}

/// Brings forgotten claims back before a run is accepted, so that it cannot end `safe_to_retry` without claiming.
pub async fn recover(state: &State, store: &Store, ledger: &str) -> Result<(), Failure> {
    let found = store.claims(ledger).await?;
    if !found.is_empty() {
        state.reconcile(ledger, &found, found.len() as u32).await?;
    }
    Ok(())
}
