//! A message of the API as JSON in this notation.

use base64::{Engine, prelude::BASE64_STANDARD};
use paddock_proto::{Described, Usd, json};
use prost_reflect::{DynamicMessage, EnumDescriptor, FieldDescriptor, Kind, ReflectMessage, Value as Field};
use serde_json::Value;

use super::read::words;
use crate::budget::{Money, from_proto};

/// With only the fields that are set.
pub fn to_json(message: &impl Described) -> Value {
    of_message(&message.to_dynamic(), false)
}

/// For programs, which should not have to take an absent `safe_to_retry` for false.
pub fn to_full_json(message: &impl Described) -> Value {
    of_message(&message.to_dynamic(), true)
}

pub fn printed_words(kind: &EnumDescriptor) -> impl Iterator<Item = (String, i32)> {
    let is_code = kind.name() == "Reason";
    words(kind).into_iter().map(move |(word, number)| (if is_code { word.to_uppercase() } else { word }, number))
}

fn of_message(message: &DynamicMessage, is_full: bool) -> Value {
    let descriptor = message.descriptor();
    match descriptor.full_name() {
        "google.protobuf.Duration" => format!("{}s", from_proto(message.transcode_to().ok()).as_secs_f64()).into(),
        "google.protobuf.Timestamp" => {
            message.transcode_to::<prost_types::Timestamp>().unwrap_or_default().to_string().into()
        }
        "google.protobuf.Struct" => json::from_struct(&message.transcode_to().unwrap_or_default()).into(),
        "paddock.v1.Usd" => Money(message.transcode_to::<Usd>().unwrap_or_default().micros).dollars().into(),
        _ => {
            let has_zero = |field: &FieldDescriptor| !field.supports_presence() && field.kind().as_enum().is_none();
            let shown = descriptor.fields().filter(|field| message.has_field(field) || (is_full && has_zero(field)));
            shown
                .map(|field| (field.name().to_owned(), of_value(&message.get_field(&field), &field.kind(), is_full)))
                .collect()
        }
    }
}

fn of_value(value: &Field, kind: &Kind, is_full: bool) -> Value {
    match (value, kind) {
        (Field::Message(message), _) => of_message(message, is_full),
        (Field::List(items), _) => items.iter().map(|item| of_value(item, kind, is_full)).collect(),
        (Field::Map(entries), Kind::Message(entry)) => {
            let kind = entry.map_entry_value_field().kind();
            let named = entries
                .iter()
                .map(|(key, value)| (key.as_str().unwrap_or_default().to_owned(), of_value(value, &kind, is_full)));
            named.collect::<std::collections::BTreeMap<_, _>>().into_iter().collect()
        }
        (Field::EnumNumber(number), Kind::Enum(kind)) => {
            printed_words(kind).find(|(_, known)| known == number).map(|(word, _)| word).into()
        }
        (Field::String(text), _) => text.as_str().into(),
        (Field::Bytes(bytes), _) => BASE64_STANDARD.encode(bytes).into(),
        (Field::Bool(flag), _) => (*flag).into(),
        (Field::U32(number), _) => (*number).into(),
        (Field::I32(number), _) => (*number).into(),
        (Field::F64(number), _) => (*number).into(),
        _ => Value::Null,
    }
}
