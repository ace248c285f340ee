use paddock_proto::{Reason, Target, TypeAction, step::Action, type_action::Content};
use paddock_shared::{Failure, describe, spec::SecretKind};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    invalid, required,
    secret::{Place, denied, fresh_code, not_a_password_field},
};
use crate::{
    page::{Handle, World},
    redact::TYPED_PASSWORD,
    run::{Input, Turn},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Field {
    r#ref: u32,
    description: String,
    is_set_by_value: bool,
    is_read_only: bool,
    /// Not a search box, a comment box or an editor.
    is_one_line: bool,
    #[serde(flatten)]
    place: Place,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct Focus {
    has_focus: bool,
    is_empty: bool,
    /// It keeps a document of its own, of which the page shows only a part.
    is_editor: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Insertion {
    Typed,
    Unfocused,
    /// It stopped being a password field when it got the focus.
    Misplaced,
    Short,
}

/// What goes into the field.
#[derive(Default)]
struct Entry<'a> {
    text: String,
    /// The name of a secret. It goes in as one event, so that the page cannot log its prefixes.
    secret: Option<&'a str>,
    is_hidden: bool,
    is_password: bool,
}

pub async fn perform(turn: &mut Turn<'_>, typing: &TypeAction) -> Result<(), Failure> {
    let page = &turn.context.clone().page;
    let (into, wanted) = (required(&typing.into)?, describe::target(required(&typing.into)?));
    let (world, field, entry) = loop {
        let (world, field) = find_field(turn, into, &wanted).await?;
        turn.name_element(field.description.clone());
        let entry = match &typing.content {
            Some(Content::Secret(name)) => secret_entry(turn, name, &field, &wanted).await?,
            Some(Content::Text(text)) => Some(text_entry(turn, text, &field, &wanted)?),
            None => Some(Entry::default()),
        };
        if let Some(entry) = entry {
            break (world, field, entry);
        }
    };
    let Entry { text, secret, is_hidden, is_password } = entry;
    turn.is_password = is_hidden;

    let reference = field.r#ref;
    let handle = Some(Handle { world: world.clone(), reference });
    turn.begin_input(Input { handle, begins_with_call: true, ..Input::default() }).await?;
    let unfocused =
        || Failure::new(Reason::TargetNotReady, format!("{wanted} did not keep the focus, so nothing was typed"));
    if let Some(name) = secret.filter(|_| !field.is_set_by_value) {
        return match page.call(&world, "typeSecret", json!([reference, text, is_hidden, is_password])).await? {
            Some(Insertion::Typed) => Ok(()),
            Some(Insertion::Misplaced) => Err(not_a_password_field(name, &wanted)),
            Some(Insertion::Short) => Err(invalid(format!(
                "{wanted} takes one character; name the first of a row that has a box for each character of `{name}`"
            ))),
            Some(Insertion::Unfocused) | None => Err(unfocused()),
        };
    }
    let focus: Focus = page.call(&world, "focusField", json!([reference, is_hidden])).await?.unwrap_or_default();
    if !focus.has_focus {
        return Err(unfocused());
    }
    if field.is_set_by_value {
        return match page.call(&world, "setValue", json!([reference, text])).await? {
            Some(false) => Err(invalid(format!(
                "{wanted} does not take this value; write dates as 2027-01-31, times as 09:30, and numbers within its range"
            ))),
            _ => Ok(()),
        };
    }
    if focus.is_editor {
        page.press(&if cfg!(target_os = "macos") { "Meta+a" } else { "Control+a" }.parse()?).await?;
    }
    if !focus.is_empty {
        page.press_key("Backspace").await?;
    }
    page.type_text(&world, &text).await
}

async fn find_field(turn: &mut Turn<'_>, into: &Target, wanted: &str) -> Result<(World, Field), Failure> {
    let page = &turn.context.clone().page;
    loop {
        let (aim, field) = turn.aim_and_read::<Field>(into, true, "inspectField", Value::Null).await?;
        match field {
            Some(field) if !field.is_read_only => return Ok((aim.handle.world, field)),
            Some(_) if page.pause(Instant::now(), turn.patience).await => {}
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
    }
}

/// Nothing if the field must be found again.
async fn secret_entry<'a>(
    turn: &mut Turn<'_>,
    name: &'a str,
    field: &Field,
    wanted: &str,
) -> Result<Option<Entry<'a>>, Failure> {
    let run = turn.runner.run.clone();
    let secret = run.secrets.get(name).ok_or_else(|| denied(format!("the run has no secret `{name}`")))?;
    field.place.admit(name, secret, wanted)?;
    let is_hidden = !matches!(secret.kind, SecretKind::Username);
    if turn.orders.by_agent && is_hidden && !field.place.takes_password && !field.is_one_line {
        return Err(denied(format!("secret `{name}` does not belong in {wanted}, where others might read it")));
    }
    let text = match &secret.kind {
        SecretKind::Totp(codes) => fresh_code(turn, name, codes).await?,
        _ => Some(secret.value.clone()),
    };
    let is_password = matches!(secret.kind, SecretKind::Password);
    Ok(text.map(|text| Entry { text, secret: Some(name), is_hidden, is_password }))
}

fn text_entry(turn: &mut Turn<'_>, text: &str, field: &Field, wanted: &str) -> Result<Entry<'static>, Failure> {
    if field.place.takes_password && turn.orders.by_agent {
        return Err(denied("nothing but a named secret goes into a password field"));
    }
    if !field.place.takes_password || text.is_empty() {
        turn.record.action = format!("type \"{text}\" into {wanted}");
        return Ok(Entry { text: text.to_owned(), ..Entry::default() });
    }
    turn.runner.hide_text_of(turn.orders.number);
    if let Some(Action::Type(written)) = turn.record.written.as_mut().and_then(|step| step.action.as_mut()) {
        written.content = Some(Content::Secret(TYPED_PASSWORD.to_owned()));
    }
    Ok(Entry { text: text.to_owned(), secret: Some(TYPED_PASSWORD), is_hidden: true, is_password: false })
}
