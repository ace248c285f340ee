//! `select` in a dropdown of the page's own making. It is opened by a click, searched or scrolled if the option does
//! not show, and the option is clicked.

use std::time::Duration;

use paddock_proto::{Reason, Target};
use paddock_shared::{Failure, describe};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::click::{self, Pressed};
use crate::{
    detect::Control,
    page::{Aim, Demand, Handle, Locator, Page},
    run::{Input, Turn},
};

/// How long an option that is not ready is watched before the list is read again.
const REDRAW_TIME: Duration = Duration::from_millis(200);

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct Offered {
    /// The options that match best.
    refs: Vec<u32>,
    is_whole: bool,
    labels: Vec<String>,
}

struct List<'a> {
    page: &'a Page,
    opener: &'a Handle,
    wanted: &'a str,
}

impl List<'_> {
    async fn ask<T: serde::de::DeserializeOwned + Default>(&self, function: &str) -> Result<T, Failure> {
        let args = json!([self.opener.reference, self.wanted]);
        Ok(self.page.call(&self.opener.world, function, args).await?.unwrap_or_default())
    }

    /// Sends input, and waits for the options that it brings.
    async fn after(&self, input: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
        let world = &self.opener.world;
        let timers = self.page.watch_timers(world, false).await?;
        input.await?;
        self.page.call::<()>(world, "nextTask", json!([])).await?;
        if self.ask::<Offered>("findOption").await?.is_whole {
            return Ok(());
        }
        self.page.settle(Some(world), timers.as_ref()).await?;
        self.page.changes_ended(world).await
    }

    /// A part of an option's text is taken only once no search or scroll can bring the whole.
    async fn search(&self, deadline: Instant) -> Result<Offered, Failure> {
        let (mut has_typed, mut has_scrolled_past_a_part) = (false, false);
        loop {
            let (looked, offered) = (Instant::now(), self.ask::<Offered>("findOption").await?);
            if offered.is_whole || looked >= deadline {
                return Ok(offered);
            }
            if !has_typed && self.ask("beginSearch").await? {
                has_typed = true;
                // One search and not one for each key. The key is for a page that listens to nothing else.
                self.after(async { self.page.insert_text(self.wanted).await.and(self.page.press_key("End").await) })
                    .await?;
            } else if self.ask("showMoreOptions").await? {
                has_scrolled_past_a_part |= !offered.refs.is_empty();
            } else if !offered.refs.is_empty() || has_scrolled_past_a_part || !self.page.pause(looked, deadline).await {
                return Ok(offered);
            }
        }
    }
}

pub async fn choose(turn: &mut Turn<'_>, opener: Aim, from: &Target, wanted: &str) -> Result<(), Failure> {
    let page = &turn.context.clone().page;
    let (list, world) = (List { page, opener: &opener.handle, wanted }, &opener.handle.world);
    let opens_with = click::refine(turn, from, opener.clone()).await?.map(|(_, pressed)| pressed);
    // A dropdown shows its choice, such as "Send later". Anything else with such a name does what it says.
    let commits = opens_with.as_ref().filter(|pressed| !pressed.opens_list && pressed.committing_element().is_some());
    let is_menu = opens_with.as_ref().is_some_and(|pressed| pressed.control().is_some());
    let option = Control { name: wanted.to_owned(), is_link: !is_menu, ..Control::default() };
    let control = commits.and_then(Pressed::control).or(Some(option));
    turn.begin_input(Input { handle: Some(opener.handle.clone()), control, is_decisive: true, ..Input::default() })
        .await?;
    if let Some(value) = list.ask::<Option<String>>("suggestedValue").await? {
        return page.insert_text(&value).await;
    }
    if !list.ask::<bool>("beginChoice").await? {
        list.after(page.click(opener.point)).await?;
    }
    let (dropdown, target) = (describe::target(from), Target { text: wanted.to_owned(), ..Target::default() });
    loop {
        let Offered { refs, labels, .. } = list.search(turn.patience).await?;
        let labels = labels.join("\", \"");
        let option = match refs[..] {
            [reference] => Handle { world: world.clone(), reference },
            [] => {
                let shown = if labels.is_empty() { labels } else { format!("; it shows \"{labels}\"") };
                let message = format!("{dropdown} showed no option \"{wanted}\"{shown}");
                return Err(Failure::new(Reason::TargetNotFound, message));
            }
            _ => return Err(super::select::ambiguous(wanted, &labels)),
        };
        // A list that is drawn again, or that reuses its rows as it scrolls, is searched again.
        let soon = turn.patience.min(Instant::now() + REDRAW_TIME);
        match page
            .aim(
                Locator { target: &target, pinned: Some(&option) },
                &Demand { must_be_enabled: true, reader: None },
                soon,
            )
            .await
        {
            Err(failure) if failure.reason != Reason::TargetNotReady || soon == turn.patience => return Err(failure),
            Ok(aim) if list.ask::<Offered>("findOption").await?.refs == refs => {
                if let Some((_, pressed)) = click::refine(turn, &target, aim.clone()).await? {
                    pressed.check_covered(turn, "open the list and `click` it")?;
                }
                page.watch_input(world, Some(&option)).await?;
                page.click(aim.point).await?;
                if !turn.read_report().await?.missed {
                    return Ok(());
                }
            }
            _ => {}
        }
    }
}
