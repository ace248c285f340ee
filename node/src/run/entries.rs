//! The run's one open ledger entry. A committing step claims it before its input; for any other step the proxy
//! claims it when the first own write arrives. Whoever holds the lock may claim or settle.

use std::{sync::Arc, time::Duration};

use paddock_proto::{Checkpoint, ClaimEffectRequest, Effect, EffectKind, EffectState, Reason, SettleEffectRequest};
use paddock_shared::{Failure, effect::may_have_worked, random_id};
use tokio::time::{Instant, timeout_at};

use crate::link::Link;

/// The least time that a claim gets, for a write that comes after its step's time.
const CLAIM_TIME: Duration = Duration::from_millis(500);

pub type Entries = tokio::sync::Mutex<Slot>;

/// What the next claim will say.
#[derive(Default, Clone)]
pub struct Intent {
    pub step: u32,
    /// Unspecified for a page that is only opened.
    pub kind: EffectKind,
    /// The kind is the caller's word, not a reading of the control.
    pub is_declared: bool,
    pub action: String,
    pub by_agent: bool,
    pub verifiable: bool,
    pub checkpoint: Option<Checkpoint>,
}

#[derive(Clone)]
pub struct Open {
    pub id: String,
    pub intent: Intent,
    /// Until it is, nothing has been sent under it, although the ledger may hold it.
    pub is_granted: bool,
}

pub struct Slot {
    link: Arc<Link>,
    pub intent: Intent,
    pub deadline: Instant,
    pub open: Option<Open>,
}

impl Slot {
    pub fn new(link: Arc<Link>) -> Self {
        Self { link, intent: Intent::default(), deadline: Instant::now(), open: None }
    }

    pub fn boundary(&self, name: &str) -> impl Future<Output = ()> + use<> {
        self.link.boundary(name, self.intent.step)
    }

    /// Succeeds only once the ledger holds an entry for the step.
    pub async fn claim(&mut self, is_sign_in_hop: bool) -> Result<(), Failure> {
        let open = self.open.get_or_insert_with(|| {
            let mut intent = self.intent.clone();
            if intent.kind == EffectKind::Unspecified {
                intent.kind = if is_sign_in_hop { EffectKind::Repeatable } else { EffectKind::Submit };
            }
            Open { id: random_id(), intent, is_granted: false }
        });
        if !open.is_granted {
            let Intent { step, kind, action, by_agent, verifiable, checkpoint, .. } = open.intent.clone();
            let request = ClaimEffectRequest {
                lease: None,
                id: open.id.clone(),
                step,
                kind: kind.into(),
                action,
                by_agent,
                verifiable,
                checkpoint,
            };
            self.link.boundary("before-claim", step).await;
            let claiming = tracing::Instrument::instrument(
                self.link.claim(request),
                tracing::info_span!("claim", step, kind = kind.as_str_name()),
            );
            let silent = |_| {
                Failure::new(Reason::Unavailable, "the ledger did not answer in the step's time, so nothing was sent")
            };
            timeout_at(self.deadline.max(Instant::now() + CLAIM_TIME), claiming).await.map_err(silent)??;
            open.is_granted = true;
            self.link.boundary("after-claim", step).await;
        }
        Ok(())
    }

    pub async fn settle(
        &mut self,
        state: EffectState,
        why: String,
        checkpoint: Option<Checkpoint>,
    ) -> Result<Option<Effect>, Failure> {
        let Some(Open { id, intent, .. }) = self.open.clone() else { return Ok(None) };
        self.link
            .settle(SettleEffectRequest {
                lease: None,
                id: id.clone(),
                state: state.into(),
                why: why.clone(),
                checkpoint,
            })
            .await?;
        self.open = None;
        // What the page writes late is the same effect only if that has not happened yet.
        (self.intent.verifiable, self.intent.checkpoint) = (false, None);
        if may_have_worked(intent.kind, state) {
            self.intent.kind = EffectKind::Submit;
        }
        Ok(Some(Effect {
            id,
            step: intent.step,
            kind: intent.kind.into(),
            state: state.into(),
            action: intent.action,
            why,
            ..Effect::default()
        }))
    }
}
