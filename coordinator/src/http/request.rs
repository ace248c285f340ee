//! From an HTTP request to a gRPC call's.

use axum::{
    RequestPartsExt,
    body::to_bytes,
    extract::{Path, Request},
    http::{header, request::Parts},
};
use paddock_proto::Described;
use paddock_shared::{
    Failure,
    notation::{self, Flaw, MAX_FILE_BYTES},
    text::clip,
};
use prost_reflect::{DynamicMessage, FieldDescriptor, MessageDescriptor, Value as Field};
use serde_json::{Map, Value};
use tonic::metadata::MetadataMap;

use super::{Body, Route};
use crate::Farm;

/// Headers that clients send by themselves, each with the field that it stands for.
pub const HEADERS: [(&str, &str); 2] = [("Idempotency-Key", "request_id"), ("Last-Event-ID", "after_sequence")];
/// Its fields are parameters under their own names.
const FILTER: &str = "filter";

impl Route {
    /// The fields of the request that are not in the body.
    pub(super) fn parameters(&self, request: &MessageDescriptor) -> Vec<FieldDescriptor> {
        let fields = request.fields().filter(|field| match self.body {
            Body::None => true,
            Body::Whole => false,
            Body::Field(name) => field.name() != name,
        });
        let spread = |field: FieldDescriptor| match field.kind().as_message() {
            Some(filter) => filter.fields().collect(),
            None => vec![field],
        };
        fields.flat_map(spread).collect()
    }

    /// The caller is known before the body is read.
    pub(super) async fn read<M: Described>(&self, farm: &Farm, request: Request) -> Result<tonic::Request<M>, Failure> {
        let (mut head, body) = request.into_parts();
        let caller = farm.authenticate(&head.headers, false).await?;
        let descriptor = M::descriptor();
        let mut message = notation::read_json(self.read_parameters(&mut head, &descriptor).await?, &descriptor)?;
        match self.body {
            Body::None => {}
            Body::Whole => {
                let given = read_body(&head, body, &descriptor).await?;
                if given
                    .fields()
                    .any(|(field, value)| message.has_field(&field) && *message.get_field(&field) != *value)
                {
                    return Err(Failure::invalid("Idempotency-Key and `request_id` differ; give one of them"));
                }
                message.transcode_from(&given).map_err(Failure::internal)?;
            }
            Body::Field(name) => {
                let kind = descriptor.get_field_by_name(name).and_then(|field| field.kind().as_message().cloned());
                let kind = kind.ok_or_else(|| Failure::internal("a route names no message for its body"))?;
                message.set_field_by_name(name, Field::Message(read_body(&head, body, &kind).await?));
            }
        }
        head.extensions.insert(caller);
        let message = message.transcode_to().map_err(Failure::internal)?;
        Ok(tonic::Request::from_parts(MetadataMap::from_headers(head.headers), head.extensions, message))
    }

    async fn read_parameters(&self, head: &mut Parts, request: &MessageDescriptor) -> Result<Value, Failure> {
        let in_path = head.extract::<Path<Vec<(String, String)>>>().await;
        let Path(in_path) = in_path.map_err(|rejection| Failure::invalid(rejection.body_text()))?;
        let known = self.parameters(request);
        let (mut values, mut filter) = (Map::new(), Map::new());
        for (name, value) in url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()) {
            let Some(field) = known.iter().find(|field| field.name() == name) else {
                let message = format!("there is no parameter `{}` here; /v1/openapi.json lists them", clip(&name, 60));
                return Err(Failure::invalid(message));
            };
            let place = if field.parent_message() == request { &mut values } else { &mut filter };
            if place.insert(name.to_string(), value.into()).is_some() {
                return Err(Failure::invalid(format!("`{name}` is given twice; give one value")));
            }
        }
        // A header wins, since a browser's stream sends its first query again when it resumes.
        for (header, name) in HEADERS.into_iter().filter(|(_, name)| request.get_field_by_name(name).is_some()) {
            let value = head.headers.get(header).map(|value| String::from_utf8_lossy(value.as_bytes()));
            values.extend(value.map(|value| (name.to_owned(), value.into())));
        }
        values.extend(in_path.into_iter().map(|(name, value)| (name, value.into())));
        values.extend((!filter.is_empty()).then(|| (FILTER.to_owned(), filter.into())));
        Ok(values.into())
    }
}

/// Anything that is not said to be JSON is read as a run file is, so `curl --data-binary @run.yaml` works.
async fn read_body(head: &Parts, body: axum::body::Body, kind: &MessageDescriptor) -> Result<DynamicMessage, Failure> {
    let too_large = |_| Failure::invalid(format!("the body is larger than {MAX_FILE_BYTES} bytes, or was cut short"));
    let bytes = to_bytes(body, MAX_FILE_BYTES).await.map_err(too_large)?;
    if head.headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
        let not_json =
            |error| Failure::invalid(format!("the body is not JSON ({error}); send YAML as application/yaml"));
        return notation::read_json(serde_json::from_slice(&bytes).map_err(not_json)?, kind);
    }
    let read = notation::read_file(&bytes, kind, notation::variables::expander(&Default::default()));
    read.map(|(message, _)| message)
        .map_err(|Flaw { line, message }| Failure::invalid(format!("line {line}: {message}")))
}
