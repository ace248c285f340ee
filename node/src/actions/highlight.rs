use paddock_proto::{HighlightAction, Reason};
use paddock_shared::{Failure, describe};
use serde_json::json;

use super::required;
use crate::run::{Input, Turn};

pub async fn perform(turn: &mut Turn<'_>, highlight: &HighlightAction) -> Result<(), Failure> {
    let page = &turn.context.clone().page;
    let from = required(&highlight.from)?;
    let handle = turn.aim(from, false).await?.handle;
    turn.begin_input(Input { handle: Some(handle.clone()), ..Input::default() }).await?;
    if page.call(&handle.world, "highlightText", json!([handle.reference, highlight.text])).await? == Some(true) {
        return Ok(());
    }
    let message = format!("{} holds a secret, or does not hold the text to highlight", describe::target(from));
    Err(Failure::new(Reason::TargetNotFound, message))
}
