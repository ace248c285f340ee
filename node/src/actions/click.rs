use paddock_proto::{Reason, Target};
use paddock_shared::{Failure, describe, effect::is_committing};
use serde::Deserialize;
use serde_json::json;

use crate::{
    detect::{Control, kind_of},
    page::Aim,
    run::{Input, Turn},
};

#[derive(Deserialize)]
struct Clicked {
    description: String,
    control: Option<Control>,
}

async fn aim(turn: &mut Turn<'_>, target: &Target) -> Result<(Aim, Clicked), Failure> {
    loop {
        let aim = turn.aim(target, true).await?;
        if let Some(clicked) =
            turn.context.page.call(&aim.handle.world, "inspectClick", json!([aim.handle.reference])).await?
        {
            return Ok((aim, clicked));
        }
    }
}

pub async fn perform(turn: &mut Turn<'_>, target: &Target) -> Result<(), Failure> {
    let page = &turn.context.clone().page;
    let (mut aimed, first) = aim(turn, target).await?;
    turn.name_element(first.description.clone());
    turn.begin_input(Input {
        handle: Some(aimed.handle.clone()),
        control: first.control.clone(),
        is_decisive: true,
        guards_pointer: true,
    })
    .await?;
    let commits = is_committing(turn.kind());
    // A commit gets one press, so whatever the pointer's arrival changes must have changed before it.
    let mut must_aim_again = commits;
    if commits {
        page.move_pointer(aimed.point, false).await?;
    }
    loop {
        if must_aim_again {
            let (again, now) = aim(turn, target).await?;
            if now.control.as_ref().map(kind_of) != first.control.as_ref().map(kind_of) {
                let message = format!(
                    "{} became {} under the pointer, so it was not clicked",
                    first.description, now.description
                );
                return Err(Failure::new(Reason::TargetNotReady, message));
            }
            page.watch_input(&again.handle.world, Some(&again.handle)).await?;
            turn.retarget(&again.handle);
            aimed = again;
        }
        page.click(aimed.point).await?;
        if !turn.read_report().await?.missed {
            return Ok(());
        }
        if commits {
            return Err(Failure::new(
                Reason::TargetNotReady,
                format!("something came over {} as it was pressed", describe::target(target)),
            ));
        }
        must_aim_again = true;
    }
}
