//! Keeps secrets out of pictures. A page's text is searched by the run's redactor before the picture and again after
//! it, and what cannot be searched is not shown.

use std::collections::HashSet;

use bytes::Bytes;
use futures::future::try_join_all;
use paddock_shared::{Failure, spec::ValidRun};
use serde::Deserialize;
use serde_json::json;

use super::{Page, World, unless_hung, unseen::Search};
use crate::link::Link;

/// For a page that keeps showing a secret in new forms, or whose frames keep being replaced.
const MAX_TRIES: u32 = 5;
/// From this try on, no frame is shown.
const FRAMELESS_TRY: u32 = 4;
/// A page can see its masks, so a stranger's frame could try out guesses. Only what is too long to guess is masked there.
const MIN_TELLING_FOR_STRANGERS: usize = 12;

/// What a frame shows that the node has not searched yet.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Exposure {
    text: Option<String>,
    passwords: Vec<String>,
    /// A field was showing a secret.
    is_unmasked: bool,
}

pub struct Masker<'a> {
    pub page: &'a Page,
    pub run: &'a ValidRun,
    pub link: &'a Link,
}

impl Masker<'_> {
    /// What `capture` gives while the masks are on, and the worlds that it shows. Nothing if no try was safe.
    pub async fn picture<F: Future<Output = Result<Bytes, Failure>>>(
        &self,
        capture: impl Fn() -> F,
    ) -> Result<Option<(Bytes, Vec<World>)>, Failure> {
        let (mut tries, mut restless) = (1, HashSet::new());
        while tries <= MAX_TRIES {
            self.page.forget_foresight();
            let top = self.page.top_world().await?;
            let (edition, is_strict) = self.to_hide();
            let exposed = self.page.call_each::<Exposure>("beforePicture", |_| json!([edition, is_strict])).await?;
            try_join_all(exposed.iter().map(|(world, exposure)| self.mask(world, exposure))).await?;
            let worlds: Vec<World> = exposed.into_iter().map(|(world, _)| world).collect();
            if worlds.first() != Some(&top) || self.to_hide().1 != is_strict {
                tokio::task::yield_now().await;
                continue;
            }
            let is_shown =
                |world: &&World| **world == top || (tries < FRAMELESS_TRY && !restless.contains(&world.frame));
            let shown: Vec<&World> = worlds.iter().filter(is_shown).collect();
            if is_strict {
                self.hide_frames_but(&shown).await?;
            }
            let roots = async { if is_strict { self.page.open_new_closed_roots().await } else { Ok(Search::Nothing) } };
            let (jpeg, roots) = tokio::try_join!(capture(), roots)?;
            match roots {
                Search::TooLarge => break,
                // The target may be in one of them too.
                Search::Found => self.page.forget_foresight(),
                Search::Nothing => {}
            }
            let checks = shown.iter().filter(|_| is_strict).map(|world| self.was_masked(world, roots == Search::Found));
            let verdicts = try_join_all(checks).await?;
            let now = self.page.worlds().await?;
            if now.first() != Some(&top) {
                continue;
            }
            // With only cookies to hide, a frame that has just arrived is worth one more try.
            if verdicts.iter().all(|verdict| *verdict == Some(true)) && (is_strict || tries > 1 || now == worlds) {
                return Ok(Some((jpeg, worlds)));
            }
            restless.extend(
                shown
                    .iter()
                    .zip(verdicts)
                    .filter(|(_, verdict)| verdict.is_none())
                    .map(|(world, _)| world.frame.clone()),
            );
            tries += 1;
        }
        Ok(None)
    }

    fn to_hide(&self) -> (u32, bool) {
        let redactor = self.link.redactor();
        (redactor.edition(), redactor.has_secrets())
    }

    fn is_top(&self, world: &World) -> bool {
        self.page.tracker.state.borrow().top().is_some_and(|top| top.id == world.frame)
    }

    /// Says whether everything had its mask already. Nothing if the frame does not answer.
    async fn mask(&self, world: &World, exposure: &Exposure) -> Result<Option<bool>, Failure> {
        let is_bound = |frame: url::Url| self.run.secrets.values().any(|secret| secret.is_bound_to(&frame));
        let is_trusted =
            self.page.is_within(world, &self.run.rules) || self.page.frame_url(world).is_some_and(is_bound);
        let parts = {
            let mut redactor = self.link.redactor();
            exposure.passwords.iter().filter(|_| is_trusted).for_each(|password| redactor.learn_password(password));
            let min_telling = if is_trusted { 0 } else { MIN_TELLING_FOR_STRANGERS };
            exposure.text.as_ref().map(|text| redactor.shown_in(text, min_telling)).unwrap_or_default()
        };
        let was_bare = match parts.is_empty() {
            true => Some(false),
            false => unless_hung(self.is_top(world), self.page.call(world, "maskShown", json!([parts]))).await?,
        };
        Ok(was_bare.map(|was_bare| !was_bare && !exposure.is_unmasked))
    }

    async fn was_masked(&self, world: &World, must_look: bool) -> Result<Option<bool>, Failure> {
        let asked = self.page.call(world, "afterPicture", json!([self.to_hide().0, must_look]));
        match unless_hung(self.is_top(world), asked).await? {
            Some(exposure) => self.mask(world, &exposure).await,
            None => Ok(None),
        }
    }

    /// A frame that hangs, or has no document yet, may show anything.
    async fn hide_frames_but(&self, shown: &[&World]) -> Result<(), Failure> {
        let world_of = |frame: &str| shown.iter().copied().find(|world| world.frame == frame);
        let hidden: Vec<(String, &World)> = {
            let state = self.page.tracker.state.borrow();
            let others = state.frames.iter().filter(|frame| world_of(&frame.id).is_none());
            others.filter_map(|frame| Some((frame.id.clone(), world_of(frame.parent.as_ref()?)?))).collect()
        };
        let hidings = hidden.iter().map(|(frame, outer)| {
            unless_hung(self.is_top(outer), self.page.call_on_owner::<()>(outer, frame, "hideFrame", json!([])))
        });
        try_join_all(hidings).await.map(drop)
    }
}
