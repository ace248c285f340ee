use paddock_proto::Target;
use paddock_shared::Failure;

use super::click;
use crate::run::{Input, Turn};

pub async fn perform(turn: &mut Turn<'_>, target: &Target) -> Result<(), Failure> {
    let (aim, _) = click::aim(turn, target, false).await?;
    turn.begin_input(Input { handle: Some(aim.handle), ..Input::default() }).await?;
    turn.context.page.move_pointer(aim.point).await
}
