//! Checkpoints, and going on from one in a fresh browser.

use std::time::Duration;

use paddock_proto::{Checkpoint, Effect, EffectState, Reason, SettleEffectRequest, Step, json};
use paddock_shared::Failure;
use serde_json::json;
use tokio::time::timeout;

use super::{
    Turn,
    entries::Intent,
    runner::Runner,
    session::MAX_SESSION_BYTES,
    turn::Orders,
    verdict::{self, Evidence},
};
use crate::egress::Wire;

/// A page that takes longer to give up its storage gets no checkpoint.
const READING_TIME: Duration = Duration::from_secs(1);

impl Runner {
    /// With whether a field holds input that the site has not been sent.
    async fn checkpoint(&mut self, next_step: u32) -> Result<Option<(Checkpoint, bool)>, Failure> {
        let Ok(read) = timeout(READING_TIME, self.context.page.read_session(&mut self.session)).await else {
            return Ok(None);
        };
        let has_unsent_input = read?;
        self.session.teach(&mut self.link.redactor());
        let session = serde_json::to_string(&self.session).map_err(Failure::internal)?;
        let checkpoint = Checkpoint {
            next_step,
            url: self.context.page.url(),
            output: Some(json::to_struct(self.output.clone())),
            gate: self.context.egress.look(|traffic| traffic.gate.memory()),
            password_steps: self.password_steps.clone(),
            agent: self.agent_memory.clone(),
            session,
        };
        Ok((checkpoint.session.len() <= MAX_SESSION_BYTES).then_some((checkpoint, has_unsent_input)))
    }

    /// It is used only if the effect turns out to have happened, and then the input was sent.
    pub async fn checkpoint_for_claim(&mut self, next_step: u32) -> Result<Option<Checkpoint>, Failure> {
        let verify_page = self.baseline.verify.as_ref().and_then(|verify| self.run.url.join(&verify.goto).ok());
        Ok(self.checkpoint(next_step).await?.map(|(checkpoint, _)| Checkpoint {
            url: verify_page.map_or(checkpoint.url.clone(), String::from),
            ..checkpoint
        }))
    }

    /// Nothing if a fresh browser would lose input, or the page does not answer.
    async fn checkpoint_after(&mut self, next_step: u32) -> Option<Checkpoint> {
        let (checkpoint, has_unsent_input) = self.checkpoint(next_step).await.ok()??;
        (!has_unsent_input).then_some(checkpoint)
    }

    /// For an entry that has worked. If the page does not answer, a claim with `verify` has a checkpoint that serves,
    /// as it would have if the whole node had been lost.
    pub async fn checkpoint_to_settle(&mut self, intent: &Intent, next_step: u32) -> Option<Checkpoint> {
        if let Ok(Some((checkpoint, has_unsent_input))) = self.checkpoint(next_step).await {
            return (!has_unsent_input).then_some(checkpoint);
        }
        let claimed =
            intent.checkpoint.clone().filter(|claimed| intent.verifiable && claimed.next_step == next_step)?;
        Some(Checkpoint { gate: self.context.egress.look(|traffic| traffic.gate.memory()), ..claimed })
    }

    /// Has a record of its own. If an entry was left open, only its step's `verify` lets the run go on.
    pub async fn resume(&mut self, checkpoint: Checkpoint, open_effect: Option<Effect>) -> Result<(), Failure> {
        checkpoint.password_steps.iter().for_each(|step| self.hide_text_of(*step));
        self.output = checkpoint.output.as_ref().map(json::from_struct).unwrap_or_default();
        self.context.egress.change(|traffic| traffic.gate.remember(&checkpoint.gate)).map_err(Failure::internal)?;
        self.take_over_session(&checkpoint.session)?;

        self.agent_memory.clone_from(&checkpoint.agent);

        let no_step = Step::default();
        let mut turn = Turn::begin(
            self,
            &no_step,
            Orders::written(open_effect.as_ref().map_or(checkpoint.next_step - 1, |effect| effect.step)),
        )?;
        turn.record.action = format!("resume before step {}", checkpoint.next_step);
        turn.record.written = None;
        turn.record.before = turn.runner.camera.last().map(|(name, _)| name.to_owned()).unwrap_or_default();
        let result = turn.reopen(&checkpoint, open_effect).await;
        let (record, result) = turn.end(result).await;
        self.record(record).await.and(result)
    }
}

impl Turn<'_> {
    async fn reopen(&mut self, checkpoint: &Checkpoint, open_effect: Option<Effect>) -> Result<(), Failure> {
        let context = self.context.clone();
        let page = &context.page;
        let interrupts = self.runner.interrupts.clone();
        self.runner.camera.forget();
        interrupts.guard(self.deadline, page.restore_session(&self.runner.session, &self.runner.run.rules)).await?;
        if let Some(effect) = open_effect {
            return self.verify_open_effect(effect, checkpoint).await;
        }
        // Opening the page again is no input, so it may write nothing of its own but a sign-in.
        self.runner.begin_read_only();
        let opening = async {
            page.navigate(&checkpoint.url.parse().map_err(Failure::internal)?).await?;
            page.settle(None, None).await
        };
        interrupts.guard(self.deadline, opening).await?;
        self.runner.end_read_only().map_or(Ok(()), Err)
    }

    async fn verify_open_effect(&mut self, mut effect: Effect, checkpoint: &Checkpoint) -> Result<(), Failure> {
        let run = self.runner.run.clone();
        let verify = [effect.step, run.end_of_commit(effect.step)]
            .into_iter()
            .find_map(|number| run.step(number)?.verify.as_ref());
        let found = match verify {
            Some(verify) => self.runner.verify(verify).await?,
            None => false,
        };
        let (state, why) = match found {
            true => verdict::settle(effect.kind(), true, &Wire::default(), Evidence::Verified, false),
            false => (EffectState::Unknown, "its node was lost, and `verify` does not find it on the site"),
        };
        let next = if found {
            self.runner.checkpoint_after(checkpoint.next_step).await.or_else(|| Some(checkpoint.clone()))
        } else {
            None
        };
        self.runner
            .link
            .settle(SettleEffectRequest {
                lease: None,
                id: effect.id.clone(),
                state: state.into(),
                why: why.to_owned(),
                checkpoint: next,
            })
            .await?;
        effect.set_state(state);
        (effect.why, self.record.why) = (why.to_owned(), why.to_owned());
        self.record.effect = Some(effect);
        if found { Ok(()) } else { Err(Failure::new(Reason::EffectUnknown, why)) }
    }

    /// The site has taken a write, so the fields that went with the input no longer stand in a checkpoint's way.
    pub fn mark_input_sent(&self) {
        if let Some(handle) = self.sent.as_ref().and_then(|sent| sent.handle.as_ref()) {
            self.context.page.tell(&handle.world, "markSent", json!([handle.reference]));
        }
    }
}
