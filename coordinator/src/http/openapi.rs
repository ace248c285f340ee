//! The OpenAPI description, made from the routes and the `.proto` files.

use paddock_proto::{Described, Run};
use paddock_shared::{
    connect::PROJECT_HEADER,
    notation::{Schemas, comment},
};
use prost_reflect::MethodDescriptor;
use serde_json::{Value, json};

use super::{Body, Reply, Route, request::HEADERS};

const EVENTS: &str = "Server-sent events. A `step` has a StepRecord, and the last, `ended`, has the Run: close the \
    stream then. `refused` has a Refusal, and after `UNAVAILABLE` the stream can be resumed.";

pub fn describe(routes: &[Route]) -> Value {
    let (mut schemas, mut paths) = (Schemas::under("#/components/schemas/"), json!({}));
    for route in routes {
        let call = paddock_proto::method(route.call).expect("each route names a call");
        paths[route.path][route.method.as_str().to_lowercase()] = operation(route, &call, &mut schemas);
    }
    let text = |description| json!({"type": "string", "description": description});
    let refusal = json!({"type": "object", "required": ["reason", "message"], "properties": {
        "reason": text("Stable, such as `INVALID_ARGUMENT`. `UNAVAILABLE` means maybe done."),
        "message": text("The cause and the fix, for people."),
        "field": {"type": ["string", "null"], "description": "The part of the request at fault."},
    }});
    let ended = json!({"type": "object", "properties": {
        "type": {"const": "run.ended"},
        "timestamp": {"type": "string", "format": "date-time"},
        "data": schemas.message(&Run::descriptor()),
    }});
    schemas.definitions.insert("Refusal".to_owned(), refusal);
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Paddock", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"key": []}],
        "paths": paths,
        "webhooks": {"run.ended": {"post": {
            "description": "Sent to a run's `webhook`, signed as Standard Webhooks describes.",
            "requestBody": {"content": {"application/json": {"schema": ended}}},
            "responses": {"2XX": {"description": "It is not sent again."}},
        }}},
        "components": {"schemas": schemas.definitions, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    })
}

fn operation(route: &Route, call: &MethodDescriptor, schemas: &mut Schemas) -> Value {
    let request = call.input();
    let project = json!({"type": "string", "description": "`ORGANISATION/PROJECT`, for a caller who is in several."});
    let mut parameters = vec![json!({"name": PROJECT_HEADER, "in": "header", "schema": project})];
    for (name, field) in HEADERS.iter().filter_map(|(name, field)| Some((name, request.get_field_by_name(field)?))) {
        parameters.push(json!({"name": name, "in": "header", "schema": schemas.field(&field)}));
    }
    for field in route.parameters(&request) {
        let is_in_path = route.path.contains(&format!("{{{}}}", field.name()));
        let (place, schema) = (if is_in_path { "path" } else { "query" }, schemas.field(&field));
        parameters.push(json!({"name": field.name(), "in": place, "required": is_in_path, "schema": schema}));
    }
    let mut of_json = |message| json!({"application/json": {"schema": schemas.message(&message)}});
    let answer = match route.reply {
        Reply::Whole => json!({"description": "The answer.", "content": of_json(call.output())}),
        Reply::Run => json!({"description": "The run as it stands.", "content": of_json(Run::descriptor())}),
        Reply::Events => json!({"description": EVENTS, "content": {"text/event-stream": {}}}),
        Reply::File => {
            json!({"description": "The file.", "content": {"image/jpeg": {}, "application/octet-stream": {}}})
        }
    };
    let refusal = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}});
    let mut operation = json!({
        "operationId": call.name(),
        "description": comment(&call.parent_file(), call.path()),
        "parameters": parameters,
        "responses": {"200": answer, "default": {"description": "The call was refused.", "content": refusal}},
    });
    let body = match route.body {
        Body::None => return operation,
        Body::Whole => Some(schemas.message(&request)),
        Body::Field(name) => request.get_field_by_name(name).map(|field| schemas.field(&field)),
    };
    let content = json!({"application/json": {"schema": body}, "application/yaml": {"schema": body}});
    operation["requestBody"] = json!({"required": true, "content": content});
    operation
}
