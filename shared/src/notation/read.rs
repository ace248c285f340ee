//! Reads a tree as a message of the API, by reflection, so that a run file has no schema of its own to drift.

use std::collections::HashMap;

use paddock_proto::{Usd, json};
use prost_reflect::{DynamicMessage, EnumDescriptor, FieldDescriptor, Kind, MapKey, MessageDescriptor, Value as Field};

use super::tree::{Flaw, Node, Value};
use crate::{
    budget::{Money, to_proto},
    text::clip,
};

/// Fields of free text, in which ` #` is more likely meant as text than as a comment.
const PROSE: [&str; 11] =
    ["text", "name", "label", "css", "value", "option", "absent", "pattern", "goal", "do", "that"];

/// The line of every field that was read, by its path.
pub type Lines = HashMap<String, usize>;

/// The words for an enum's values, with their numbers.
pub fn words(kind: &EnumDescriptor) -> Vec<(String, i32)> {
    let prefix = kind.default_value().name().len() - "UNSPECIFIED".len();
    kind.values().skip(1).map(|value| (value.name()[prefix..].to_lowercase(), value.number())).collect()
}

pub fn nearest<'a>(word: &str, known: &'a [String]) -> Option<&'a String> {
    let word = word.to_lowercase();
    let likeness = |other: &String| {
        strsim::normalized_damerau_levenshtein(&word, other).max(strsim::jaro_winkler(&word, other) - 0.2)
    };
    known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|best| likeness(best) >= 0.5)
}

pub fn read_message(
    node: &Node,
    descriptor: &MessageDescriptor,
    path: &str,
    lines: &mut Lines,
) -> Result<DynamicMessage, Flaw> {
    let known: Vec<String> = descriptor.fields().map(|field| field.name().to_owned()).collect();
    let Value::Map(entries) = &node.value else {
        let (subject, example) = match descriptor.name() {
            "RunSpec" => ("a run".to_owned(), "`url: https://shop.example.com/`"),
            "Step" => ("a step".to_owned(), "`- click: {role: button, name: Sign in}`"),
            "Secret" => (format!("`{path}`"), "`{env: SHOP_PASSWORD}`"),
            "Target" | "Condition" => (format!("`{}`", last_key(path)), "`{text: Sign in}`"),
            _ if path.is_empty() => ("the request".to_owned(), "`{key: value}`"),
            _ => (format!("`{}`", last_key(path)), "`{key: value}`"),
        };
        return Err(
            node.flaw(format!("{subject} takes keys and values, as in {example}; its keys are {}", known.join(", ")))
        );
    };
    let mut message = DynamicMessage::new(descriptor.clone());
    for (key, line, value) in entries {
        let flaw = |message| Flaw { line: *line, message };
        let Some(field) = descriptor.get_field_by_name(key).or_else(|| descriptor.get_field_by_json_name(key)) else {
            // A comma in an unquoted password makes the rest of it a key, so such a key is not repeated.
            let may_be_secret = value.is_null() && matches!(descriptor.name(), "Secret" | "TypeAction");
            return Err(flaw(match nearest(key, &known) {
                _ if may_be_secret => {
                    "this line has a key with no value; put quotes around text that holds a comma".to_owned()
                }
                Some(meant) => format!("unknown key `{}`; did you mean `{meant}`?", clip(key, 60)),
                None if value.is_null() => {
                    format!("unknown key `{}`; put quotes around text that holds a comma or a colon", clip(key, 60))
                }
                None => format!("unknown key `{}`; the keys here are {}", clip(key, 60), known.join(", ")),
            }));
        };
        let rivals = field.containing_oneof().map_or_else(|| vec![field.clone()], |oneof| oneof.fields().collect());
        if let Some(rival) = rivals.iter().find(|rival| message.has_field(rival)) {
            let fix = if descriptor.name() == "Step" { "start a new step with `- `" } else { "keep one" };
            return Err(flaw(format!("`{key}` cannot go with `{}`; {fix}", rival.name())));
        }
        let path = if path.is_empty() { field.name().to_owned() } else { format!("{path}.{}", field.name()) };
        lines.insert(path.clone(), *line);
        if value.is_null() {
            return Err(flaw(format!(
                "`{key}` has no value; give one (in quotes if it is empty, `null` or starts with `#`), or remove the key"
            )));
        }
        message.set_field(&field, read_field(value, &field, &path, lines)?);
    }
    Ok(message)
}

fn last_key(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

fn read_field(node: &Node, field: &FieldDescriptor, path: &str, lines: &mut Lines) -> Result<Field, Flaw> {
    let mut read_at = |node: &Node, kind: &Kind, path: String, line| {
        lines.insert(path.clone(), line);
        read_value(node, kind, &path, lines)
    };
    let (name, kind) = (field.name(), field.kind());
    match (&node.value, kind.as_message().filter(|_| field.is_map())) {
        (Value::Map(entries), Some(entry)) => {
            let kind = entry.map_entry_value_field().kind();
            let read = entries.iter().map(|(key, line, value)| {
                Ok((MapKey::String(key.clone()), read_at(value, &kind, format!("{path}.{key}"), *line)?))
            });
            read.collect::<Result<_, _>>().map(Field::Map)
        }
        (_, Some(_)) => {
            Err(node.flaw(format!("`{name}` takes names and values, as in `password: {{env: SHOP_PASSWORD}}`")))
        }
        (Value::List(items), _) if field.is_list() => {
            if items.is_empty() && name == "sites" {
                return Err(
                    node.flaw("`sites` is empty, so nothing could be opened; list the hosts, or remove the key")
                );
            }
            let read = items
                .iter()
                .enumerate()
                .map(|(index, item)| read_at(item, &kind, format!("{path}[{index}]"), item.line));
            read.collect::<Result<_, _>>().map(Field::List)
        }
        (Value::Text { .. }, _) if field.is_list() && kind == Kind::String => {
            Ok(Field::List(vec![read_value(node, &kind, path, lines)?]))
        }
        _ if field.is_list() => Err(node.flaw(format!("`{name}` takes a list; start each entry with `- `"))),
        _ => read_value(node, &kind, path, lines),
    }
}

fn read_value(node: &Node, kind: &Kind, path: &str, lines: &mut Lines) -> Result<Field, Flaw> {
    let key = last_key(path);
    let wrong = |wanted: &str| node.flaw(format!("`{key}` takes {wanted}"));
    let (text, runs_into_comment) = match &node.value {
        Value::Text { text, runs_into_comment, .. } => (Some(text.as_str()), *runs_into_comment),
        _ => (None, false),
    };
    let word = text.unwrap_or_default().trim().to_lowercase();
    match kind {
        Kind::String if runs_into_comment && PROSE.contains(&key) => Err(node.flaw(format!(
            "YAML takes ` #` for the start of a comment; put the whole of `{key}` in quotes, or a space after the `#`"
        ))),
        Kind::String => text
            .map(|text| Field::String(text.to_owned()))
            .ok_or_else(|| wrong("text; if it starts with `{` or `[`, put it in quotes")),
        Kind::Bool => match word.as_str() {
            "true" | "yes" | "on" => Ok(Field::Bool(true)),
            "false" | "no" | "off" => Ok(Field::Bool(false)),
            _ => Err(wrong("true or false")),
        },
        Kind::Uint32 => word
            .trim_end_matches(".0")
            .parse()
            .map(Field::U32)
            .map_err(|_| wrong("a whole number that is not negative")),
        Kind::Sint32 => word.trim_end_matches(".0").parse().map(Field::I32).map_err(|_| wrong("a whole number")),
        Kind::Enum(kind) => {
            let words = words(kind);
            let full = kind.get_value_by_name(&word.to_uppercase()).map(|value| value.number());
            let number =
                words.iter().find(|(known, _)| *known == word.replace('-', "_")).map(|(_, number)| *number).or(full);
            let names: Vec<&str> = words.iter().map(|(word, _)| word.as_str()).collect();
            number.map(Field::EnumNumber).ok_or_else(|| wrong(&format!("one of {}", names.join(", "))))
        }
        Kind::Message(descriptor) => {
            let mut message = DynamicMessage::new(descriptor.clone());
            let filled = match descriptor.full_name() {
                "google.protobuf.Duration" => {
                    let time = humantime::parse_duration(&word).ok().and_then(to_proto);
                    message
                        .transcode_from(&time.ok_or_else(|| wrong("a time with its unit, such as 500ms, 0.5s or 2m"))?)
                }
                "paddock.v1.Usd" => message.transcode_from(&Usd::from(
                    word.parse::<Money>().map_err(|_| wrong("an amount of dollars, such as 0.50"))?,
                )),
                "google.protobuf.Struct" => match plain_json(node) {
                    serde_json::Value::Object(object) => message.transcode_from(&json::to_struct(object)),
                    _ => return Err(wrong("keys and values, as in `{type: object, properties: {…}}`")),
                },
                _ => return read_message(node, descriptor, path, lines).map(Field::Message),
            };
            filled.map(|()| Field::Message(message)).map_err(|error| node.flaw(error.to_string()))
        }
        _ => Err(wrong("a value that run files cannot express")),
    }
}

/// Where no schema says what a value is, its spelling does.
fn plain_json(node: &Node) -> serde_json::Value {
    match &node.value {
        Value::Text { text, is_quoted: false, .. } => {
            serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into())
        }
        Value::Text { text, .. } => text.as_str().into(),
        Value::List(items) => items.iter().map(|item| plain_json(item)).collect(),
        Value::Map(entries) => entries.iter().map(|(key, _, value)| (key.clone(), plain_json(value))).collect(),
    }
}
