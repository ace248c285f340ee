use paddock_proto::{Reason, SelectAction};
use paddock_shared::{Failure, describe};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::{custom_list, invalid, required};
use crate::{
    detect::Control,
    page::Handle,
    run::{Input, Turn},
};

#[derive(Deserialize)]
struct Options {
    r#ref: u32,
    /// The indexes of the options that match best.
    matching: Vec<i64>,
    labels: Vec<String>,
    control: Option<Control>,
}

pub async fn perform(turn: &mut Turn<'_>, select: &SelectAction) -> Result<(), Failure> {
    let page = &turn.context.clone().page;
    let (from, wanted) = (required(&select.from)?, &select.option);
    let Handle { world, reference } = page.find(turn.locator(from), turn.patience).await?;
    if let Some(reference) = page.call(&world, "standInFor", json!([reference])).await? {
        turn.orders.pins.insert(0, (from.clone(), Handle { world, reference }));
    }
    // One dropdown often fills another, so the option is awaited as a target is.
    let (world, options, index) = loop {
        let (aim, options) = turn.aim_and_read::<Options>(from, true, "inspectSelect", json!(wanted)).await?;
        let Some(options) = options else {
            return custom_list::choose(turn, aim, from, wanted).await;
        };
        let (dropdown, labels) = (describe::target(from), options.labels.join("\", \""));
        match options.matching[..] {
            [index] => break (aim.handle.world, options, index),
            [] if page.pause(Instant::now(), turn.patience).await => {}
            [] => {
                return Err(Failure::new(
                    Reason::TargetNotFound,
                    format!("{dropdown} has no option \"{wanted}\"; it has \"{labels}\""),
                ));
            }
            _ => return Err(ambiguous(wanted, &labels)),
        }
    };
    let handle = Handle { world: world.clone(), reference: options.r#ref };
    turn.begin_input(Input {
        handle: Some(handle),
        control: options.control,
        is_decisive: true,
        begins_with_call: true,
        ..Input::default()
    })
    .await?;
    if page.call(&world, "approachOption", json!([options.r#ref, index])).await? == Some(true) {
        page.press_key("ArrowDown").await?;
    }
    // A page may put the dropdown back as it acts on the choice. It has then seen a change.
    if page.call(&world, "missedOption", json!([options.r#ref, index])).await? == Some(true) {
        return Err(invalid(format!("the page kept {} from taking \"{wanted}\"", describe::target(from))));
    }
    Ok(())
}

pub fn ambiguous(wanted: &str, labels: &str) -> Failure {
    Failure::new(Reason::TargetAmbiguous, format!("\"{wanted}\" matches \"{labels}\"; give the whole text of one"))
}
