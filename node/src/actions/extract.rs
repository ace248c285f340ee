use paddock_proto::{ExtractAction, Reason};
use paddock_shared::{Failure, spec::compile_pattern};
use serde_json::json;
use tokio::time::Instant;

use super::invalid;
use crate::run::Turn;

/// Of all that one run extracts.
const MAX_OUTPUT_BYTES: usize = 1 << 20;

pub async fn perform(turn: &mut Turn<'_>, extract: &ExtractAction) -> Result<(), Failure> {
    let page = &turn.context.clone().page;
    let pattern = (!extract.pattern.is_empty()).then(|| compile_pattern(&extract.pattern)).transpose()?;
    turn.picture_before().await?;
    let value = loop {
        let text = match &extract.from {
            Some(target) => {
                let handle = page.find(turn.locator(target), turn.patience).await?;
                page.call::<String>(&handle.world, "readElement", json!([handle.reference])).await?
            }
            None if turn.orders.by_agent => Some(page.own_text().await?),
            None => Some(page.text().await?),
        };
        let looked = Instant::now();
        // A pattern could pick a part of a secret that is too short to recognise.
        let text = text.map(|text| turn.runner.link.redactor().redact(&text));
        let found = text.as_deref().and_then(|text| match &pattern {
            Some(pattern) => pattern
                .captures(text)
                .and_then(|groups| groups.iter().skip(1).flatten().next().or(groups.get(0)))
                .map(|found| found.as_str()),
            None => Some(text),
        });
        match (found, &text) {
            (Some(found), _) => break found.to_owned(),
            _ if page.pause(looked, turn.patience).await => {}
            (_, Some(text)) => {
                return Err(Failure::new(
                    Reason::CheckFailed,
                    format!("the pattern {} is not in: {text}", extract.pattern),
                ));
            }
            (_, None) => return Err(invalid("the element is a password field, or keeps leaving the page".to_owned())),
        }
    };
    let size: usize = turn.runner.output.values().map(|earlier| earlier.to_string().len()).sum();
    if size + value.len() > MAX_OUTPUT_BYTES {
        return Err(invalid(format!(
            "the output would pass {MAX_OUTPUT_BYTES} bytes; narrow the target or add a `pattern`"
        )));
    }
    turn.record.why = format!("{} is \"{value}\"", extract.r#as);
    turn.runner.output.insert(extract.r#as.clone(), value.into());
    Ok(())
}
