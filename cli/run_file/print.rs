//! A message of the API as JSON in the run file's spelling: short words, times with units, and dollars.

use paddock_proto::{Described, Usd, json};
use paddock_shared::budget::{Money, from_proto};
use prost_reflect::{DynamicMessage, Kind, ReflectMessage, Value as Field};
use serde_json::Value;

use super::schema::words;

pub fn to_json(message: &impl Described) -> Value {
    of_message(&message.to_dynamic())
}

fn of_message(message: &DynamicMessage) -> Value {
    match message.descriptor().full_name() {
        "google.protobuf.Duration" => format!("{}s", from_proto(message.transcode_to().ok()).as_secs_f64()).into(),
        "google.protobuf.Timestamp" => {
            message.transcode_to::<prost_types::Timestamp>().unwrap_or_default().to_string().into()
        }
        "google.protobuf.Struct" => json::from_struct(&message.transcode_to().unwrap_or_default()).into(),
        "paddock.v1.Usd" => Money(message.transcode_to::<Usd>().unwrap_or_default().micros).dollars().into(),
        _ => message.fields().map(|(field, value)| (field.name().to_owned(), of_value(value, &field.kind()))).collect(),
    }
}

fn of_value(value: &Field, kind: &Kind) -> Value {
    match (value, kind) {
        (Field::Message(message), _) => of_message(message),
        (Field::List(items), _) => items.iter().map(|item| of_value(item, kind)).collect(),
        (Field::Map(entries), Kind::Message(entry)) => {
            let kind = entry.map_entry_value_field().kind();
            let named = entries
                .iter()
                .map(|(key, value)| (key.as_str().unwrap_or_default().to_owned(), of_value(value, &kind)));
            named.collect::<std::collections::BTreeMap<_, _>>().into_iter().collect()
        }
        (Field::EnumNumber(number), Kind::Enum(kind)) => {
            let word = words(kind).into_iter().find(|(_, known)| known == number).map(|(word, _)| word);
            word.map(|word| if kind.name() == "Reason" { word.to_uppercase() } else { word }).into()
        }
        (Field::String(text), _) => text.as_str().into(),
        (Field::Bool(flag), _) => (*flag).into(),
        (Field::U32(number), _) => (*number).into(),
        (Field::I32(number), _) => (*number).into(),
        _ => Value::Null,
    }
}
