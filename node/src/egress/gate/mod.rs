//! The write gate: plain data and no I/O. It decides for each write whether the site may see it.
//!
//! Time is cut into windows. One opens with each input and lasts until the next, so a write that a page puts off
//! still meets the rules of the input that caused it.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use paddock_proto::EffectKind;
use paddock_shared::effect::{is_committing, is_payment};
use serde::{Deserialize, Serialize};

use super::write::Write;

/// Own writes remembered at once. No honest step comes near it.
const MAX_REMEMBERED: usize = 2000;

pub type WriteId = u32;

/// What the browser knows of a request that the wire does not show.
#[derive(Debug, Clone, Default)]
pub struct Sighting {
    pub is_beacon: bool,
    /// A form post that loads a page or a frame.
    pub is_document: bool,
    /// A reload, or a step back or forward.
    pub is_revisit: bool,
    /// The place in the page's code that sent it.
    pub caller: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Pending,
    Status(u16),
    /// It may have reached the site, and no reply came.
    Lost,
    /// The connection could not be made, or the ledger refused the claim.
    NotSent,
}

impl Outcome {
    pub fn is_accepted(self) -> bool {
        matches!(self, Self::Status(200..400)) && !self.releases()
    }

    pub fn is_in_doubt(self) -> bool {
        matches!(self, Self::Pending | Self::Lost | Self::Status(408 | 500..))
    }

    /// The site has not acted on it, and sending it again is honest.
    pub fn releases(self) -> bool {
        matches!(self, Self::NotSent | Self::Status(401 | 307 | 308))
    }
}

/// The input that writes now follow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Window {
    /// Unspecified while there is no input: after `goto`, and on a page that an earlier step has brought.
    pub kind: EffectKind,
    /// A click, key, select or drag. Typing, hovering and scrolling leave no doubt.
    pub is_decisive: bool,
    /// Under the same claim as the window before.
    pub continues: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    /// Forward it once the ledger holds an entry for the step.
    Own(WriteId),
    /// Forward it. It needs no entry and decides nothing.
    Background,
    /// Give it the reply to this earlier write.
    Replay(WriteId, &'static str),
    Stop(&'static str),
    /// The run is read-only.
    Hold {
        is_own: bool,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Sent {
    write: Write,
    outcome: Outcome,
    is_committing: bool,
    is_document: bool,
    leaves_doubt: bool,
    /// The rest means nothing to a later attempt.
    #[serde(skip)]
    id: WriteId,
    #[serde(skip)]
    window: u32,
    #[serde(skip)]
    is_own_host: bool,
    #[serde(skip)]
    is_abandoned: bool,
    #[serde(skip)]
    is_untallied: bool,
}

/// An own write, as the verdict on its entry needs it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tallied {
    pub outcome: Outcome,
    pub leaves_doubt: bool,
    pub is_own_host: bool,
}

#[derive(Debug, Default)]
pub struct Gate {
    window: Window,
    /// Of the current window, from 1.
    number: u32,
    /// Of the window in which the current claim began.
    claim_began: u32,
    /// The step's own work is over, or a new document has come: what follows is not what the step was for.
    is_aftermath: bool,
    pub is_read_only: bool,
    sent: Vec<Sent>,
    last_id: WriteId,
    /// What the page sends with no input, by shape and caller: how often, and the last one's values.
    unprompted: HashMap<(String, String), (u32, String)>,
}

const TWIN: &str = "the same write was already sent in this step; if it only reads, list its path in `reads`";
const ONE_PAYMENT: &str = "a payment lets one write of each shape through; if it only reads, list its path in `reads`";
const COMMITTED: &str = "a committing step has already sent this write; if it only reads, list its path in `reads`";
const IN_DOUBT: &str = "an earlier write like it may have worked; if it only reads, list its path in `reads`";
const REPOST: &str = "a form is not posted again without new input";

impl Gate {
    pub fn open(&mut self, window: Window) {
        self.number += 1;
        if !window.continues {
            self.claim_began = self.number;
            self.sent.retain(|sent| sent.is_untallied || sent.is_committing || sent.is_document || sent.is_doubted());
        }
        (self.window, self.is_aftermath) = (window, false);
    }

    pub fn begin_aftermath(&mut self) {
        self.is_aftermath = true;
    }

    pub fn is_committing(&self) -> bool {
        is_committing(self.window.kind)
    }

    /// A committing input that has caused no write yet may have led to the page that makes it.
    pub fn awaits_its_commit(&self) -> bool {
        self.is_committing() && !self.sent.iter().any(|sent| sent.window >= self.claim_began)
    }

    /// `is_own_host` says whether it goes to the page's site, the target's frame's site or a host in `sites`.
    pub fn decide(&mut self, write: &Write, sighting: &Sighting, is_own_host: bool) -> Decision {
        if let Some(decision) = self.across_steps(write, sighting) {
            return decision;
        }
        let is_own = self.is_own(write, sighting, is_own_host);
        if self.is_read_only && !write.is_sign_in_hop && !(is_own && self.window.kind == EffectKind::Repeatable) {
            return Decision::Hold { is_own };
        }
        // What looks like background may still be a step's own write, sent again as a beacon.
        if let Some(decision) = self.within_step(write) {
            return decision;
        }
        if !is_own || self.is_read_only && write.is_sign_in_hop {
            self.learn(write, sighting);
            return Decision::Background;
        }
        if self.sent.len() >= MAX_REMEMBERED {
            return Decision::Stop("the page has sent too many writes");
        }
        self.last_id += 1;
        let is_committing = self.is_committing();
        let is_decisive = self.window.is_decisive && !self.is_aftermath && self.window.kind != EffectKind::Repeatable;
        self.sent.push(Sent {
            write: write.clone(),
            outcome: Outcome::Pending,
            is_committing,
            is_document: sighting.is_document,
            leaves_doubt: is_committing
                || is_decisive
                || (sighting.is_document && self.window.kind != EffectKind::Repeatable),
            id: self.last_id,
            window: self.number,
            is_own_host,
            is_abandoned: false,
            is_untallied: true,
        });
        Decision::Own(self.last_id)
    }

    fn is_own(&self, write: &Write, sighting: &Sighting, is_own_host: bool) -> bool {
        let was_already_sending = self.unprompted.get(&(write.shape.clone(), sighting.caller.clone()));
        let is_habit = was_already_sending.is_some_and(|(times, last)| *times > 1 || *last == write.twin);
        let follows_input = self.window.kind != EffectKind::Unspecified && !is_habit;
        let is_beacon = sighting.is_beacon || write.is_report;
        !is_beacon && (is_own_host || self.is_committing()) && (follows_input || sighting.is_document)
    }

    fn learn(&mut self, write: &Write, sighting: &Sighting) {
        if self.window.kind == EffectKind::Unspecified && !sighting.is_beacon && self.unprompted.len() < MAX_REMEMBERED
        {
            let (times, last) = self.unprompted.entry((write.shape.clone(), sighting.caller.clone())).or_default();
            (*times, *last) = (*times + 1, write.twin.clone());
        }
    }

    fn across_steps(&self, write: &Write, sighting: &Sighting) -> Option<Decision> {
        let earlier = self.sent.iter().rev().filter(|sent| sent.window != self.number && !sent.outcome.releases());
        let mut same_shape = earlier.filter(|sent| sent.write.shape == write.shape);
        let has_new_input = self.window.kind != EffectKind::Unspecified && !sighting.is_revisit;
        same_shape.find_map(|sent| {
            let is_twin = sent.write.twin == write.twin;
            let has_new_claim = self.is_committing() && sent.window < self.claim_began;
            // A page that is posted again gets the page that it got before. Data would be stale, so it gets none.
            let refuse =
                |why| if sent.is_document && is_twin { Decision::Replay(sent.id, why) } else { Decision::Stop(why) };
            if sent.is_doubted() {
                Some(Decision::Stop(IN_DOUBT))
            } else if is_twin && sent.is_document && !has_new_input {
                Some(refuse(REPOST))
            } else if is_twin && sent.is_committing && !has_new_claim {
                Some(refuse(COMMITTED))
            } else {
                (is_payment(self.window.kind) && sent.window == self.claim_began).then_some(Decision::Stop(ONE_PAYMENT))
            }
        })
    }

    fn within_step(&self, write: &Write) -> Option<Decision> {
        let mut accepted_since = false;
        for sent in self.sent.iter().rev().filter(|sent| sent.window == self.number && !sent.outcome.releases()) {
            let is_same_shape = sent.write.shape == write.shape;
            // A retry may add a field, so while a commit is in doubt its whole route is closed.
            let is_alike = is_same_shape || (sent.is_committing && sent.write.route == write.route);
            let has_failed = sent.outcome.is_in_doubt() && sent.outcome != Outcome::Pending;
            if is_alike && sent.leaves_doubt && (has_failed || sent.is_abandoned) {
                return Some(Decision::Replay(sent.id, IN_DOUBT));
            }
            if sent.write.twin == write.twin && (sent.is_committing || sent.is_document || !accepted_since) {
                return Some(Decision::Replay(sent.id, TWIN));
            }
            // It has other values, so the first one's reply would tell the page a lie.
            if is_same_shape && is_payment(self.window.kind) {
                return Some(Decision::Stop(ONE_PAYMENT));
            }
            accepted_since |= sent.outcome.is_accepted() && sent.write.twin != write.twin;
        }
        None
    }

    fn find(&mut self, id: WriteId) -> Option<&mut Sent> {
        self.sent.iter_mut().rfind(|sent| sent.id == id)
    }

    pub fn finish(&mut self, id: WriteId, outcome: Outcome) {
        if let Some(sent) = self.find(id) {
            sent.outcome = outcome;
        }
    }

    /// The page has stopped waiting for the reply, so it may try again.
    pub fn abandon(&mut self, id: WriteId) {
        if let Some(sent) = self.find(id) {
            sent.is_abandoned = true;
        }
    }

    /// Whether a twin could still be given this write's reply.
    pub fn may_replay(&self, id: WriteId) -> bool {
        self.sent.iter().any(|sent| sent.id == id && (sent.is_document || sent.window >= self.claim_began))
    }

    /// The own writes under the open entry, in order.
    pub fn tally(&self) -> Vec<Tallied> {
        let untallied = self.sent.iter().filter(|sent| sent.is_untallied);
        untallied
            .map(|sent| Tallied {
                outcome: sent.outcome,
                leaves_doubt: sent.leaves_doubt,
                is_own_host: sent.is_own_host,
            })
            .collect()
    }

    pub fn close_tally(&mut self) {
        self.sent.iter_mut().for_each(|sent| sent.is_untallied = false);
    }

    /// What a later attempt must go on refusing.
    pub fn memory(&self) -> String {
        let lasting: Vec<&Sent> = self.sent.iter().filter(|sent| sent.is_committing || sent.is_doubted()).collect();
        serde_json::to_string(&lasting).expect("plain data has a JSON form")
    }

    pub fn remember(&mut self, memory: &str) -> serde_json::Result<()> {
        self.sent = serde_json::from_str(memory)?;
        Ok(())
    }
}

impl Sent {
    fn is_doubted(&self) -> bool {
        self.leaves_doubt && self.outcome.is_in_doubt()
    }
}
