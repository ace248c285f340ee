use paddock_proto::ScrollAction;
use paddock_shared::Failure;
use serde_json::json;

use crate::{
    page::{Handle, Point, VIEWPORT},
    run::{Input, Turn},
};

pub async fn perform(turn: &mut Turn<'_>, scroll: &ScrollAction) -> Result<(), Failure> {
    let page = &turn.context.clone().page;
    let handle = match &scroll.to {
        Some(target) => page.find(turn.locator(target), turn.patience).await?,
        None => Handle { world: page.top_world().await?, reference: 0 },
    };
    turn.picture_before().await?;
    turn.begin_input(Input { handle: Some(handle.clone()), ..Input::default() }).await?;
    page.call::<()>(&handle.world, "bringIntoView", json!([handle.reference])).await?;
    if scroll.by != 0 {
        let point = match &scroll.to {
            Some(target) => turn.aim(target, false).await?.point,
            None => Point { x: VIEWPORT.0 as f64 / 2.0, y: VIEWPORT.1 as f64 / 2.0 },
        };
        page.turn_wheel(point, scroll.by).await?;
    }
    // A page hears of a scroll in the next frame, and may load more.
    page.call::<()>(&handle.world, "twoFrames", json!([])).await.map(drop)
}
