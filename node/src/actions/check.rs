//! `check`, and the conditions that `expect` and `verify` share with it.

use paddock_proto::{Condition, Reason};
use paddock_shared::{Failure, describe};
use percent_encoding::percent_decode_str;
use tokio::time::Instant;

use crate::{
    agent,
    page::{ClosedRoots, Page},
    run::Turn,
};

pub async fn perform(turn: &mut Turn<'_>, condition: &Condition) -> Result<(), Failure> {
    turn.picture_before().await?;
    wait_for(&turn.context.page, condition, turn.patience).await?;
    agent::judge(turn, &condition.that).await?;
    turn.is_shown = true;
    turn.record.why = format!("the page has {}", describe::condition(condition));
    Ok(())
}

/// The parts that do not hold, in words. Nothing while the page is between two documents.
pub async fn unmet(page: &Page, condition: &Condition) -> Result<Option<Vec<String>>, Failure> {
    let mut unmet = Vec::new();
    for (text, should_show, complaint) in
        [(&condition.text, true, "does not show"), (&condition.absent, false, "still shows")]
    {
        if !text.trim().is_empty() {
            let Some(shows) = page.shows(text).await? else { return Ok(None) };
            unmet.extend((shows != should_show).then(|| format!("the page {complaint} \"{text}\"")));
        }
    }
    let (address, wanted) = (page.url(), condition.url.trim());
    if !address.contains(wanted) && !percent_decode_str(&address).decode_utf8_lossy().contains(wanted) {
        unmet.push(format!("the address {address} does not hold \"{wanted}\""));
    }
    Ok(Some(unmet))
}

/// Whether the condition is false now, so that it can be evidence later.
pub async fn is_news(page: &Page, condition: &Condition) -> Result<bool, Failure> {
    Ok(unmet(page, condition).await?.is_some_and(|unmet| !unmet.is_empty()))
}

pub async fn wait_for(page: &Page, condition: &Condition, deadline: Instant) -> Result<(), Failure> {
    let mut closed_roots = ClosedRoots::default();
    // Text that no script can see must not pass for absent.
    if !condition.absent.is_empty() {
        closed_roots.search(page).await?;
    }
    loop {
        let looked = Instant::now();
        let unmet = unmet(page, condition).await?.unwrap_or_else(|| vec!["the page is still loading".to_owned()]);
        if unmet.is_empty() {
            return Ok(());
        }
        if !closed_roots.search(page).await? && !page.pause(looked, deadline).await {
            let message = format!(
                "at the end of the step's time, {}; its text is: {}",
                unmet.join(" and "),
                page.own_text().await?
            );
            return Err(Failure::new(Reason::CheckFailed, message));
        }
    }
}
