use paddock_proto::{Reason, TypeAction, step::Action, type_action::Content};
use paddock_shared::{Failure, describe, sites::host_of, text::names_a_password};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;
use url::Url;

use super::{invalid, required};
use crate::{
    page::Handle,
    redact::TYPED_PASSWORD,
    run::{Input, Turn},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Field {
    r#ref: u32,
    description: String,
    is_password: bool,
    is_set_by_value: bool,
    is_read_only: bool,
    /// Not a search box, a comment box or an editor.
    is_one_line: bool,
    origin: String,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct Focus {
    has_focus: bool,
    is_empty: bool,
}

pub async fn perform(turn: &mut Turn<'_>, typing: &TypeAction) -> Result<(), Failure> {
    let (page, run) = (&turn.context.clone().page, turn.runner.run.clone());
    let (into, wanted) = (required(&typing.into)?, describe::target(required(&typing.into)?));
    let (aim, field) = loop {
        let aim = turn.aim(into, true).await?;
        let looked = Instant::now();
        match page.call::<Field>(&aim.handle.world, "inspectField", json!([aim.handle.reference])).await? {
            Some(field) if !field.is_read_only => break (aim, field),
            Some(_) if page.pause(looked, turn.patience).await => {}
            Some(_) => {
                return Err(Failure::new(
                    Reason::TargetNotReady,
                    format!("at the end of the step's time, {wanted} is read-only"),
                ));
            }
            None if !page.is_still(&aim, true).await? => {}
            None => {
                return Err(invalid(format!("{wanted} does not take text; name a field, or use `click` or `select`")));
            }
        }
    };
    turn.name_element(field.description.clone());
    let (text, is_secret) = match &typing.content {
        Some(Content::Secret(name)) => {
            let frame = Url::parse(&field.origin).ok();
            let secret =
                run.secrets.get(name).filter(|secret| frame.as_ref().is_some_and(|frame| secret.is_bound_to(frame)));
            let unbound = || {
                let host = frame.as_ref().map_or("this frame", host_of);
                Failure::new(
                    Reason::PolicyDenied,
                    format!("secret `{name}` may not be typed on {host}; add that host to `secrets.{name}.sites`"),
                )
            };
            let secret = secret.ok_or_else(unbound)?;
            let is_password = names_a_password(&format!("{name} {}", secret.purpose));
            if turn.orders.by_agent && !field.is_password && (is_password || !field.is_one_line) {
                return Err(Failure::new(
                    Reason::PolicyDenied,
                    format!("secret `{name}` does not belong in {wanted}, where others might read it"),
                ));
            }
            (secret.value.as_str(), true)
        }
        Some(Content::Text(_)) if field.is_password && turn.orders.by_agent => {
            return Err(Failure::new(Reason::PolicyDenied, "nothing but a named secret goes into a password field"));
        }
        Some(Content::Text(text)) if field.is_password => {
            turn.runner.link.redactor().add_typed_password(text);
            if let Some(Action::Type(written)) = turn.record.written.as_mut().and_then(|step| step.action.as_mut()) {
                written.content = Some(Content::Secret(TYPED_PASSWORD.to_owned()));
            }
            (text.as_str(), true)
        }
        Some(Content::Text(text)) => {
            turn.record.action = format!("type \"{text}\" into {wanted}");
            (text.as_str(), false)
        }
        None => ("", false),
    };
    turn.is_password = is_secret;

    let (world, reference) = (aim.handle.world, field.r#ref);
    turn.begin_input(Input { handle: Some(Handle { world: world.clone(), reference }), ..Input::default() }).await?;
    let focus: Focus = page.call(&world, "focusField", json!([reference, is_secret])).await?.unwrap_or_default();
    if !focus.has_focus {
        return Err(Failure::new(
            Reason::TargetNotReady,
            format!("{wanted} did not keep the focus, so nothing was typed"),
        ));
    }
    if field.is_set_by_value {
        return match page.call(&world, "setValue", json!([reference, text])).await? {
            Some(false) => Err(invalid(format!(
                "{wanted} does not take this value; write dates as 2027-01-31, times as 09:30, and numbers within its range"
            ))),
            _ => Ok(()),
        };
    }
    if !focus.is_empty {
        page.press_key("Backspace").await?;
    }
    // A secret goes in as one event, so that the page cannot log its prefixes.
    if is_secret { page.insert_text(text).await } else { page.type_text(text).await }
}
