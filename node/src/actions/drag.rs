use paddock_proto::DragAction;
use paddock_shared::Failure;

use super::required;
use crate::{
    page::Point,
    run::{Input, Turn},
};

/// Past the distance at which browsers and libraries take a press for a drag.
const FIRST_MOVE_PIXELS: f64 = 8.0;

pub async fn perform(turn: &mut Turn<'_>, drag: &DragAction) -> Result<(), Failure> {
    let page = &turn.context.clone().page;
    let to = required(&drag.to)?;
    // Nothing is picked up unless there is somewhere to put it.
    page.find(turn.locator(to), turn.patience).await?;
    let from = turn.aim(required(&drag.from)?, true).await?;
    turn.begin_input(Input { handle: Some(from.handle), is_decisive: true, ..Input::default() }).await?;
    // Something that follows the pointer will cover the destination, so it is aimed at before the press if it can be.
    let in_view = page.aim_in_view(turn.locator(to), turn.patience).await?;
    page.press_button(from.point).await?;
    page.move_pointer(Point { x: from.point.x + FIRST_MOVE_PIXELS, ..from.point }, true).await?;
    let end = match in_view {
        Some(point) => point,
        None => page.aim(turn.locator(to), false, turn.patience).await?.point,
    };
    // The second move over the destination is what makes it a drop target.
    for point in [Point { x: from.point.x.midpoint(end.x), y: from.point.y.midpoint(end.y) }, end, end] {
        page.move_pointer(point, true).await?;
    }
    page.release_button(end).await
}
