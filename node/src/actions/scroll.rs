use paddock_proto::{ScrollAction, Target};
use paddock_shared::Failure;
use serde_json::json;
use tokio::time::Instant;

use crate::{
    page::{Handle, Point},
    run::{Input, Turn},
};

/// Of an area's height in one turn of the wheel, so that no row passes unseen.
const PAGE_SHARE: f64 = 0.8;

pub async fn perform(turn: &mut Turn<'_>, scroll: &ScrollAction) -> Result<(), Failure> {
    let page = &turn.context.clone().page;
    let mut handle = match scroll.through.as_ref().or(scroll.to.as_ref()) {
        Some(target) => page.find(turn.locator(target), turn.patience).await?,
        None => Handle { world: page.top_world().await?, reference: 0 },
    };
    turn.picture_before().await?;
    turn.begin_input(Input { handle: Some(handle.clone()), ..Input::default() }).await?;
    if let (Some(area), Some(target)) = (&scroll.through, &scroll.to) {
        handle = seek(turn, area, target, scroll).await?;
    }
    page.call::<()>(&handle.world, "bringIntoView", json!([handle.reference])).await?;
    if scroll.through.is_none() && (scroll.across, scroll.by) != (0, 0) {
        let point = match &scroll.to {
            Some(target) => turn.aim(target, false).await?.point,
            None => Point { x: page.viewport().0 as f64 / 2.0, y: page.viewport().1 as f64 / 2.0 },
        };
        page.turn_wheel(point, scroll.across, scroll.by).await?;
    }
    // A page hears of a scroll in the next frame, and may load more.
    page.call::<()>(&handle.world, "twoFrames", json!([])).await.map(drop)
}

/// Turns the wheel over a list that draws only the rows in view, until the target is among them.
async fn seek(turn: &mut Turn<'_>, area: &Target, target: &Target, scroll: &ScrollAction) -> Result<Handle, Failure> {
    let page = &turn.context.clone().page;
    let aim = turn.aim(area, false).await?;
    let (across, down) = match (scroll.across, scroll.by) {
        (0, 0) => (0, (aim.rectangle.height.min(page.viewport().1 as f64) * PAGE_SHARE) as i32),
        given => given,
    };
    while Instant::now() < turn.patience && !page.has_whole_match(target).await? {
        page.turn_wheel(aim.point, across, down).await?;
        page.call::<()>(&aim.handle.world, "twoFrames", json!([])).await?;
        page.settle(Some(&aim.handle.world), None).await?;
    }
    page.find(turn.locator(target), turn.patience).await
}
