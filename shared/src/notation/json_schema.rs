//! JSON Schemas of the API's messages in this notation, made from the `.proto` files and their comments.

use paddock_proto::{Described, RunSpec};
use prost_reflect::{FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};
use serde_json::{Map, Value, json};

use super::print::printed_words;

const DEFINITIONS: &str = "#/$defs/";

/// The comment above whatever has this path in its file, on one line.
pub fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let mut places = file.file_descriptor_proto().source_code_info.iter().flat_map(|info| &info.location);
    let text = places.find(|place| place.path == path).map(|place| place.leading_comments()).unwrap_or_default();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Gathers the definitions that its schemas refer to.
pub struct Schemas {
    pub definitions: Map<String, Value>,
    /// What a reference starts with.
    prefix: &'static str,
    /// An editor must flag an unknown key, and let by what the reader takes: `text: 007`, or a variable for a number.
    is_for_editors: bool,
}

impl Schemas {
    pub fn under(prefix: &'static str) -> Self {
        Self { definitions: Map::new(), prefix, is_for_editors: false }
    }

    pub fn of_run_files() -> Value {
        let mut schema = Self { is_for_editors: true, ..Self::under(DEFINITIONS) }.whole(&[RunSpec::descriptor()]);
        schema.insert("$schema".to_owned(), "http://json-schema.org/draft-07/schema#".into());
        schema.insert("title".to_owned(), "A Paddock run file".into());
        schema.into()
    }

    /// A schema that stands alone, of an object with the fields of all these messages.
    pub fn of_fields(messages: &[MessageDescriptor]) -> Map<String, Value> {
        Self::under(DEFINITIONS).whole(messages)
    }

    fn whole(mut self, messages: &[MessageDescriptor]) -> Map<String, Value> {
        let mut schema = self.object(messages);
        schema.extend((!self.definitions.is_empty()).then(|| ("$defs".to_owned(), self.definitions.into())));
        schema
    }

    fn object(&mut self, messages: &[MessageDescriptor]) -> Map<String, Value> {
        let fields = || messages.iter().flat_map(|message| message.fields());
        let properties: Value = fields().map(|field| (field.name().to_owned(), self.field(&field))).collect();
        let mut schema = Map::from_iter([("type".to_owned(), "object".into()), ("properties".to_owned(), properties)]);
        if self.is_for_editors {
            schema.insert("additionalProperties".to_owned(), false.into());
        }
        match messages[0].name() {
            "RunSpec" | "PageRequest" => drop(schema.insert("required".to_owned(), json!(["url"]))),
            "Step" => {
                let actions = fields().filter(|field| field.containing_oneof().is_some_and(|of| of.name() == "action"));
                schema.insert("oneOf".to_owned(), actions.map(|field| json!({"required": [field.name()]})).collect());
            }
            _ => {}
        }
        schema
    }

    pub fn message(&mut self, message: &MessageDescriptor) -> Value {
        match message.full_name() {
            "google.protobuf.Duration" => return json!({"type": "string", "examples": ["500ms", "45s", "2m"]}),
            "google.protobuf.Timestamp" => return json!({"type": "string", "format": "date-time"}),
            "google.protobuf.Struct" => return json!({"type": "object"}),
            "paddock.v1.Usd" => return self.or_text(json!({"type": "number", "minimum": 0})),
            _ => {}
        }
        let name = message.name().to_owned();
        if !self.definitions.contains_key(&name) {
            // A target may hold a target.
            self.definitions.insert(name.clone(), Value::Null);
            let mut schema = self.object(std::slice::from_ref(message));
            schema.insert("description".to_owned(), comment(&message.parent_file(), message.path()).into());
            self.definitions.insert(name.clone(), schema.into());
        }
        json!({"$ref": format!("{}{name}", self.prefix)})
    }

    pub fn field(&mut self, field: &FieldDescriptor) -> Value {
        let mut schema = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                json!({"type": "object", "additionalProperties": self.kind(&entry.map_entry_value_field().kind())})
            }
            Kind::String if field.is_list() && self.is_for_editors => {
                json!({"type": ["array", "string"], "items": self.kind(&Kind::String)})
            }
            kind if field.is_list() => json!({"type": "array", "items": self.kind(&kind)}),
            kind => self.kind(&kind),
        };
        schema["description"] = comment(&field.parent_file(), field.path()).into();
        schema
    }

    fn kind(&mut self, kind: &Kind) -> Value {
        match kind {
            Kind::Message(message) => self.message(message),
            Kind::String if self.is_for_editors => json!({"type": ["string", "number", "boolean"]}),
            Kind::String => json!({"type": "string"}),
            Kind::Bytes => json!({"type": "string", "contentEncoding": "base64"}),
            Kind::Enum(kind) => {
                let words: Value = printed_words(kind).map(|(word, _)| word).collect();
                self.or_text(json!({"type": "string", "enum": words}))
            }
            Kind::Bool => self.or_text(json!({"type": "boolean"})),
            Kind::Double => json!({"type": "number"}),
            Kind::Uint32 | Kind::Uint64 => self.or_text(json!({"type": "integer", "minimum": 0})),
            _ => self.or_text(json!({"type": "integer"})),
        }
    }

    fn or_text(&self, schema: Value) -> Value {
        let variable = json!({"type": "string", "pattern": "\\$\\{"});
        if self.is_for_editors { json!({"anyOf": [schema, variable]}) } else { schema }
    }
}
