use paddock_proto::{DragAction, Target};
use paddock_shared::{Failure, keys::held_bits};

use super::{click, required};
use crate::{
    page::{Aim, Demand, Point},
    run::{Input, Turn},
};

/// Past the distance at which browsers and libraries take a press for a drag.
const FIRST_MOVE_PIXELS: f64 = 8.0;

/// Scrolls to the destination if need be.
async fn aim_at_end(turn: &Turn<'_>, to: &Target) -> Result<(Aim, Point), Failure> {
    loop {
        let aim = turn.context.page.aim(turn.locator(to), &Demand::default(), turn.patience).await?;
        if to.at.is_none() {
            return Ok((aim.clone(), aim.point));
        }
        if let Some((place, _)) = click::refine(turn, to, aim.clone()).await? {
            return Ok((aim, place.point));
        }
    }
}

fn between(start: Point, end: Point, share: f64) -> Point {
    Point { x: start.x + (end.x - start.x) * share, y: start.y + (end.y - start.y) * share }
}

pub async fn perform(turn: &mut Turn<'_>, drag: &DragAction) -> Result<(), Failure> {
    let page = &turn.context.clone().page;
    let (held, by) = (held_bits(&turn.step.hold)?, drag.by.unwrap_or_default());
    let shifted = |point: Point| Point { x: point.x + f64::from(by.x), y: point.y + f64::from(by.y) };
    // Nothing is picked up unless there is somewhere to put it.
    let placed = match &drag.to {
        Some(to) if to.at.is_some() => Some(aim_at_end(turn, to).await?),
        Some(to) => page.find(turn.locator(to), turn.patience).await.map(|_| None)?,
        None => None,
    };
    let (from, pressed) = click::aim(turn, required(&drag.from)?, true).await?;
    let (start, area) = (from.point, from.rectangle);
    // Something that follows the pointer will cover the destination, so it is aimed at before the press if it can be.
    let in_view = match (&drag.to, placed) {
        (None, _) => Some(start),
        (_, Some((aim, point))) => page.is_still(&aim, false).await?.then_some(point),
        (Some(to), None) => page.aim_in_view(turn.locator(to), turn.patience).await?,
    }
    .map(shifted);
    // A press and a release on one control are a click, and a button may follow the pointer, as in "slide to pay".
    let ends_on_it = in_view.is_some_and(|end| pressed.reaches(area, end));
    let control = pressed.control().filter(|_| pressed.is_button || ends_on_it);
    turn.begin_input(Input { handle: Some(from.handle), control, is_decisive: true, ..Input::default() }).await?;
    page.press_button(start, held).await?;
    let toward = in_view.unwrap_or(Point { x: start.x + FIRST_MOVE_PIXELS, ..start });
    let first = between(start, toward, (FIRST_MOVE_PIXELS / (toward.x - start.x).hypot(toward.y - start.y)).min(1.0));
    page.drag_pointer(first, held).await?;
    let end = match in_view {
        Some(end) => end,
        None => shifted(aim_at_end(turn, required(&drag.to)?).await?.1),
    };
    // The second move over the destination is what makes it a drop target.
    for share in [0.5, 1.0, 1.0] {
        page.drag_pointer(between(first, end, share), held).await?;
    }
    page.release_button(end, held).await
}
