use paddock_proto::Reason;
use paddock_shared::{Failure, keys::Chord};
use serde::Deserialize;
use serde_json::json;

use crate::{
    detect::Control,
    page::{ClipboardUse, Handle},
    run::{Input, Turn},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Focus {
    r#ref: u32,
    is_password: bool,
    control: Option<Control>,
}

pub async fn perform(turn: &mut Turn<'_>, key: &str) -> Result<(), Failure> {
    let page = &turn.context.clone().page;
    let chord: Chord = key.parse()?;
    let may_type = chord.key.chars().count() == 1 || ClipboardUse::of(&chord) == Some(ClipboardUse::Paste);
    turn.picture_before().await?;
    // Frames come before the frames in them, so the last that has the focus is the one that gets the key.
    let (handle, control) = match page.call_each::<Focus>("inspectKey", |_| json!([chord.key])).await?.pop() {
        Some((_, focus)) if focus.is_password && turn.orders.by_agent && may_type => {
            return Err(Failure::new(Reason::PolicyDenied, "nothing but a named secret goes into a password field"));
        }
        Some((world, focus)) => (Handle { world, reference: focus.r#ref }, focus.control),
        None => (Handle { world: page.top_world().await?, reference: 0 }, None),
    };
    let world = handle.world.clone();
    turn.begin_input(Input { handle: Some(handle), control, is_decisive: true, ..Input::default() }).await?;
    page.press_in(&world, &chord).await
}
