//! Figures and addresses as the templates show them.

use paddock_proto::{Reason, Run};
use paddock_shared::{
    budget::{Money, from_proto},
    failure::reason_code,
};

/// In UTC.
pub fn date(time: &Option<prost_types::Timestamp>) -> String {
    let text = time.map(|time| prost_types::Timestamp { nanos: 0, ..time }.to_string()).unwrap_or_default();
    text.replace('T', " ").replace('Z', "")
}

pub fn time(time: &Option<prost_types::Duration>) -> String {
    seconds(from_proto(*time).as_secs_f64())
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        ..10.0 => format!("{seconds:.2} s"),
        _ => format!("{seconds:.0} s"),
    }
}

pub fn dollars(micros: u64) -> String {
    let decimals = if micros.is_multiple_of(10_000) || micros >= 1_000_000 { 2 } else { 4 };
    format!("${:.decimals$}", Money(micros).dollars())
}

pub fn cost(run: &Run) -> u64 {
    run.spent.unwrap_or_default().cost_usd.unwrap_or_default().micros
}

pub fn reason(reason: Reason) -> String {
    if reason == Reason::Unspecified { String::new() } else { reason_code(reason) }
}

/// Messages start in lower case, as a terminal has them.
pub fn sentence(message: &str) -> String {
    let first_word = message.split(' ').next().unwrap_or_default();
    let capitals = usize::from(!first_word.is_empty() && first_word.bytes().all(|byte| byte.is_ascii_lowercase()));
    message[..capitals].to_uppercase() + &message[capitals..]
}

/// With its `?`, and without the fields that are empty.
pub fn query<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = fields.into_iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { query } else { format!("?{query}") }
}
