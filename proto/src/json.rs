//! Protobuf's JSON mapping, and `google.protobuf.Struct` as plain JSON.

use prost_reflect::{DynamicMessage, SerializeOptions};
use prost_types::{ListValue, Struct, value::Kind};
use serde_json::{Map, Value};

use crate::Described;

/// Doubles hold every integer up to here exactly.
const LARGEST_EXACT_INTEGER: f64 = (1u64 << 53) as f64;

/// The message as JSON, with the field names of the `.proto` files.
pub fn encode(message: &impl Described) -> Vec<u8> {
    let mut out = serde_json::Serializer::new(Vec::new());
    message
        .to_dynamic()
        .serialize_with_options(&mut out, &SerializeOptions::new().use_proto_field_name(true))
        .expect("a generated message has a JSON form");
    out.into_inner()
}

pub fn decode<M: Described>(json: &[u8]) -> std::io::Result<M> {
    let message = DynamicMessage::deserialize(M::descriptor(), &mut serde_json::Deserializer::from_slice(json))?;
    Ok(message.transcode_to()?)
}

pub fn to_struct(object: Map<String, Value>) -> Struct {
    Struct { fields: object.into_iter().map(|(key, value)| (key, to_value(value))).collect() }
}

fn to_value(value: Value) -> prost_types::Value {
    let kind = match value {
        Value::Null => Kind::NullValue(0),
        Value::Bool(flag) => Kind::BoolValue(flag),
        Value::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Value::String(text) => Kind::StringValue(text),
        Value::Array(items) => Kind::ListValue(ListValue { values: items.into_iter().map(to_value).collect() }),
        Value::Object(object) => Kind::StructValue(to_struct(object)),
    };
    prost_types::Value { kind: Some(kind) }
}

/// Whole numbers come back as integers, although `Struct` keeps only doubles.
pub fn from_struct(object: &Struct) -> Map<String, Value> {
    object.fields.iter().map(|(key, value)| (key.clone(), from_value(value))).collect()
}

fn from_value(value: &prost_types::Value) -> Value {
    match &value.kind {
        None | Some(Kind::NullValue(_)) => Value::Null,
        Some(Kind::BoolValue(flag)) => (*flag).into(),
        Some(Kind::NumberValue(n)) if n.fract() == 0.0 && n.abs() <= LARGEST_EXACT_INTEGER => (*n as i64).into(),
        Some(Kind::NumberValue(n)) => (*n).into(),
        Some(Kind::StringValue(text)) => text.as_str().into(),
        Some(Kind::ListValue(list)) => list.values.iter().map(from_value).collect(),
        Some(Kind::StructValue(object)) => from_struct(object).into(),
    }
}
