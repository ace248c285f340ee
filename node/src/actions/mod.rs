//! The actions, one in each file. Each gets its target ready, calls [`Turn::begin_input`], and sends real input.

pub mod check;
mod click;
mod custom_list;
mod drag;
mod extract;
mod goto;
mod highlight;
mod hover;
mod press;
mod scroll;
mod secret;
mod select;
mod typing;
mod wait;

use paddock_proto::{Reason, Step, Target, step::Action};
use paddock_shared::Failure;

pub use self::click::Pressed;
use crate::{page::Click, run::Turn};

pub async fn perform(turn: &mut Turn<'_>) -> Result<(), Failure> {
    match &turn.step.action {
        Some(Action::Click(target)) => click::perform(turn, target, Click::Single).await,
        Some(Action::DoubleClick(target)) => click::perform(turn, target, Click::Double).await,
        Some(Action::RightClick(target)) => click::perform(turn, target, Click::Right).await,
        Some(Action::Highlight(highlight)) => highlight::perform(turn, highlight).await,
        Some(Action::Type(typing)) => typing::perform(turn, typing).await,
        Some(Action::Hover(target)) => hover::perform(turn, target).await,
        Some(Action::Drag(drag)) => drag::perform(turn, drag).await,
        Some(Action::Scroll(scroll)) => scroll::perform(turn, scroll).await,
        Some(Action::Press(key)) => press::perform(turn, key).await,
        Some(Action::Select(select)) => select::perform(turn, select).await,
        Some(Action::Goto(address)) => goto::perform(turn, address).await,
        Some(Action::Wait(time)) => wait::perform(turn, *time).await,
        Some(Action::Check(condition)) => check::perform(turn, condition).await,
        Some(Action::Extract(extract)) => extract::perform(turn, extract).await,
        Some(Action::Do(_)) | None => Err(Failure::internal("this step is not a single action")),
    }
}

/// What the commonest steps aim at first.
pub fn first_aim(step: &Step) -> Option<&Target> {
    match step.action.as_ref()? {
        Action::Click(target) | Action::DoubleClick(target) | Action::RightClick(target) | Action::Hover(target) => {
            Some(target)
        }
        Action::Type(typing) => typing.into.as_ref(),
        Action::Select(select) => select.from.as_ref(),
        _ => None,
    }
}

fn required(target: &Option<Target>) -> Result<&Target, Failure> {
    target.as_ref().ok_or_else(|| Failure::internal("a validated step has its targets"))
}

fn invalid(message: String) -> Failure {
    Failure::new(Reason::ActionInvalid, message)
}
