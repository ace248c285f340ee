use paddock_proto::{Reason, SelectAction, Target};
use paddock_shared::{Failure, describe};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::{invalid, required};
use crate::{
    detect::Control,
    page::{Handle, Locator},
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
    // One dropdown often fills another, so the option is awaited as a target is.
    let (world, options, index) = loop {
        let aim = turn.aim(from, true).await?;
        let looked = Instant::now();
        let Some(options) =
            page.call::<Options>(&aim.handle.world, "inspectSelect", json!([aim.handle.reference, wanted])).await?
        else {
            return choose_in_custom_list(turn, from, wanted).await;
        };
        let (dropdown, labels) = (describe::target(from), options.labels.join("\", \""));
        match options.matching[..] {
            [index] => break (aim.handle.world, options, index),
            [] if page.pause(looked, turn.patience).await => {}
            [] => {
                return Err(Failure::new(
                    Reason::TargetNotFound,
                    format!("{dropdown} has no option \"{wanted}\"; it has \"{labels}\""),
                ));
            }
            _ => {
                return Err(Failure::new(
                    Reason::TargetAmbiguous,
                    format!("\"{wanted}\" matches \"{labels}\"; give the whole text of one"),
                ));
            }
        }
    };
    let handle = Handle { world: world.clone(), reference: options.r#ref };
    turn.begin_input(Input { handle: Some(handle), control: options.control, is_decisive: true, ..Input::default() })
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

/// A dropdown of the page's own making: it is opened by a click, and its option is clicked.
async fn choose_in_custom_list(turn: &mut Turn<'_>, from: &Target, wanted: &str) -> Result<(), Failure> {
    let page = &turn.context.clone().page;
    let options = ["option", "menuitem", "menuitemradio"].map(|role| Target {
        role: role.to_owned(),
        name: wanted.to_owned(),
        ..Target::default()
    });
    let as_text = Target { text: wanted.to_owned(), ..Target::default() };
    let opener = turn.aim(from, true).await?;
    let shown_before = page.matches(&as_text).await?.0;
    let control = Control { name: wanted.to_owned(), is_link: true, ..Control::default() };
    turn.begin_input(Input {
        handle: Some(opener.handle),
        control: Some(control),
        is_decisive: true,
        ..Input::default()
    })
    .await?;
    let mut is_open = false;
    let chosen = loop {
        let looked = Instant::now();
        let mut found = Vec::new();
        for option in &options {
            found.extend(page.matches(option).await?.0);
        }
        if found.is_empty() && is_open {
            found = page.matches(&as_text).await?.0;
            found.retain(|handle| !shown_before.contains(handle));
        }
        match found.len() {
            1 => break found.remove(0),
            0 if !is_open => page.click(opener.point).await.map(|()| is_open = true)?,
            0 if page.pause(looked, turn.patience).await => {}
            0 => {
                return Err(Failure::new(
                    Reason::TargetNotFound,
                    format!("{} showed no option \"{wanted}\"", describe::target(from)),
                ));
            }
            count => {
                return Err(Failure::new(
                    Reason::TargetAmbiguous,
                    format!("{count} options match \"{wanted}\"; give the whole text of one"),
                ));
            }
        }
    };
    let aim = page.aim(Locator { target: &as_text, pinned: Some(&chosen) }, true, turn.patience).await?;
    page.click(aim.point).await
}
