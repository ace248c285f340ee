//! Puts an action into words that are the same however the mouse works its control, so that a repeat is known.

use paddock_proto::{Step, Target, step::Action};
use paddock_shared::{Failure, describe};

use super::{batch::Candidate, view::target_for};
use crate::{actions::Pressed, page::Handle, run::Runner};

/// A control is worked as well by a double click, with a key held, or at another place on it.
pub fn plain_words(step: &Step, around: &str) -> String {
    let action = match &step.action {
        Some(Action::Click(target) | Action::DoubleClick(target)) => {
            let is_one_control =
                matches!(target.role.as_str(), "button" | "link" | "menuitem") || !target.text.is_empty();
            Some(Action::Click(Target { at: target.at.filter(|_| !is_one_control), ..target.clone() }))
        }
        other => other.clone(),
    };
    describe::step(&Step { action, ..Step::default() }) + around
}

/// A plain click on the committing control that the action would press, be it by a drag or through what is around it.
pub async fn words_of_commit(runner: &Runner, candidate: &Candidate) -> Result<Option<String>, Failure> {
    let (Some(action), Some((target, handle))) = (&candidate.step.action, candidate.pins.first()) else {
        return Ok(None);
    };
    let is_drag = match action {
        Action::Click(_) | Action::DoubleClick(_) => false,
        Action::Drag(_) => true,
        _ => return Ok(None),
    };
    let arguments = Pressed::arguments(handle, target);
    let pressed = runner.context.page.call::<Pressed>(&handle.world, "inspectPressInView", arguments).await?;
    // Something that is carried to another target has not been pressed.
    let pressed = pressed.filter(|pressed| !is_drag || pressed.is_button || candidate.pins.len() == 1);
    let Some(reference) = pressed.and_then(|pressed| pressed.committing_element()) else { return Ok(None) };
    let named = target_for(runner, &Handle { world: handle.world.clone(), reference }, false).await?;
    let click = |target| Step { action: Some(Action::Click(target)), ..Step::default() };
    Ok(named.map(|(target, around)| plain_words(&click(target), &around)))
}
