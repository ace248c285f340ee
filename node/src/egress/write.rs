//! Tells writes from reads, and reduces a write to digests that say which other writes are like it.

use bytes::Bytes;
use graphql_parser::query::{Definition, OperationDefinition, parse_query};
use http::{HeaderMap, Method, header};
use paddock_shared::digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Position, Url, form_urlencoded};

/// Headers that name the operation where one address serves many.
const OPERATION_HEADERS: [&str; 4] = ["next-action", "soapaction", "x-amz-target", "x-apollo-operation-name"];
/// Fields whose values do the same.
const OPERATION_FIELDS: [&str; 8] =
    ["operationName", "action", "method", "_method", "op", "operation", "cmd", "command"];
/// Query fields that make a retry look new.
const CACHE_BUSTERS: [&str; 12] =
    ["_", "_t", "_ts", "ts", "timestamp", "cb", "cachebust", "nocache", "rand", "rnd", "retry", "attempt"];
/// Fields of the automatic form posts of a single sign-on.
const SIGN_IN_FIELDS: [&str; 4] = ["SAMLRequest", "SAMLResponse", "id_token", "wresult"];
/// All that a GraphQL request holds. The last four name a persisted query.
const GRAPHQL_KEYS: [&str; 8] =
    ["query", "variables", "operationName", "extensions", "id", "documentId", "doc_id", "queryId"];
/// By these, a request asks to be taken for another method.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];
/// Bodies that the browser sends by itself.
const REPORT_TYPES: [&str; 3] = ["application/csp-report", "application/reports+json", "text/ping"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Write {
    /// Method, host, path and operation.
    pub route: String,
    /// The route, and the names of the query's and the body's fields.
    pub shape: String,
    /// The shape and every value.
    pub twin: String,
    pub is_report: bool,
    pub is_sign_in_hop: bool,
}

type Fields = Vec<(String, Vec<u8>)>;

pub fn is_safe(method: &Method) -> bool {
    [Method::GET, Method::HEAD, Method::OPTIONS].contains(method)
}

pub fn overrides_method(headers: &HeaderMap) -> bool {
    METHOD_OVERRIDES.iter().any(|name| headers.contains_key(*name))
}

impl Write {
    /// Nothing for a GraphQL query. Of a large body, `body` is the start, and its length tells it from others.
    pub async fn of(method: &Method, url: &Url, headers: &HeaderMap, body: &Bytes, is_whole: bool) -> Option<Self> {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let content_type = header(header::CONTENT_TYPE.as_str());
        let may_be_query = method == Method::POST && is_whole && !overrides_method(headers);
        let mut fields = Fields::new();
        // Pages send JSON under any content type, to spare themselves a preflight.
        match serde_json::from_slice::<Value>(body) {
            Ok(json) if may_be_query && is_graphql_read(&json) => return None,
            Ok(json) => flatten(String::new(), &json, &mut fields),
            Err(_)
                if may_be_query
                    && content_type.starts_with("application/graphql")
                    && is_query(&String::from_utf8_lossy(body), None) =>
            {
                return None;
            }
            Err(_) if content_type.starts_with("application/x-www-form-urlencoded") => {
                fields.extend(
                    form_urlencoded::parse(body).map(|(name, value)| (name.into_owned(), value.as_bytes().to_vec())),
                );
            }
            Err(_) => match multer::parse_boundary(content_type) {
                Ok(boundary) => read_parts(body.clone(), boundary, &mut fields).await,
                Err(_) => fields.push((String::new(), body.to_vec())),
            },
        }
        let is_sign_in_hop = fields.iter().any(|(name, _)| SIGN_IN_FIELDS.contains(&name.as_str()));
        let is_stamp = |text: &str| text.len() >= 10 && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        let is_buster = |name: &str, value: &str| {
            CACHE_BUSTERS.contains(&name) || (name == "t" && is_stamp(value)) || (value.is_empty() && is_stamp(name))
        };
        let query = url.query_pairs().filter(|(name, value)| !is_buster(name, value));
        fields.extend(query.map(|(name, value)| (format!("?{name}"), value.as_bytes().to_vec())));
        fields.sort_by(|a, b| a.0.cmp(&b.0));

        let names_operation = |name: &str| OPERATION_FIELDS.contains(&name.trim_start_matches(['?', '.', '[', ']']));
        let operations = fields.iter().filter(|(name, _)| names_operation(name)).map(|(_, value)| value.as_slice());
        let place = [method.as_str(), &url[..Position::AfterPath]]
            .into_iter()
            .chain(OPERATION_HEADERS.map(header))
            .chain(METHOD_OVERRIDES.map(header));
        let route = digest(place.map(str::as_bytes).chain(operations));
        let mut names: Vec<&str> = fields.iter().map(|(name, _)| name.as_str()).collect();
        names.dedup();
        let shape = digest([route.as_str()].into_iter().chain(names));
        let length = if is_whole { "" } else { header(header::CONTENT_LENGTH.as_str()) };
        let values = fields.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_slice()]);
        let twin = digest([shape.as_bytes(), length.as_bytes()].into_iter().chain(values));
        let is_report = REPORT_TYPES.iter().any(|kind| content_type.starts_with(kind));
        Some(Self { route, shape, twin, is_report, is_sign_in_hop })
    }
}

/// Items of a list share a name, so a longer basket has the same shape. The parser bounds the depth.
fn flatten(path: String, value: &Value, fields: &mut Fields) {
    const MAX_PATH_BYTES: usize = 256;
    match value {
        _ if path.len() > MAX_PATH_BYTES => fields.push((path, value.to_string().into_bytes())),
        Value::Object(object) => object.iter().for_each(|(key, inner)| flatten(format!("{path}.{key}"), inner, fields)),
        Value::Array(items) => items.iter().for_each(|inner| flatten(format!("{path}[]"), inner, fields)),
        // A GraphQL mutation that has no name is known by its text.
        Value::String(text) if path == ".query" && text.trim_start().starts_with("mutation") => {
            let operation =
                text.split('{').nth(1).and_then(|selection| selection.split('(').next()).unwrap_or_default();
            fields.extend([
                (path, text.clone().into_bytes()),
                ("operation".to_owned(), operation.trim().as_bytes().to_vec()),
            ]);
        }
        other => fields.push((path, other.to_string().into_bytes())),
    }
}

/// The boundary differs between twins, so the parts are compared and not the bytes.
async fn read_parts(body: Bytes, boundary: String, fields: &mut Fields) {
    let mut parts = multer::Multipart::new(futures::stream::iter([Ok::<_, std::io::Error>(body)]), boundary);
    while let Ok(Some(mut part)) = parts.next_field().await {
        let mut value = part.file_name().unwrap_or_default().as_bytes().to_vec();
        while let Ok(Some(chunk)) = part.chunk().await {
            value.extend_from_slice(&chunk);
        }
        fields.push((part.name().unwrap_or_default().to_owned(), value));
    }
}

fn is_graphql_read(json: &Value) -> bool {
    match json {
        Value::Array(batch) => !batch.is_empty() && batch.iter().all(is_graphql_read),
        Value::Object(request) => {
            request.keys().all(|key| GRAPHQL_KEYS.contains(&key.as_str()))
                && json["query"].as_str().is_some_and(|text| is_query(text, json["operationName"].as_str()))
        }
        _ => false,
    }
}

/// Whether the operation that would run is a query.
fn is_query(text: &str, wanted: Option<&str>) -> bool {
    let Ok(document) = parse_query::<&str>(text) else { return false };
    let operations: Vec<(Option<&str>, bool)> = document
        .definitions
        .iter()
        .filter_map(|definition| match definition {
            Definition::Operation(OperationDefinition::SelectionSet(_)) => Some((None, true)),
            Definition::Operation(OperationDefinition::Query(query)) => Some((query.name, true)),
            Definition::Operation(OperationDefinition::Subscription(subscription)) => Some((subscription.name, true)),
            Definition::Operation(OperationDefinition::Mutation(mutation)) => Some((mutation.name, false)),
            Definition::Fragment(_) => None,
        })
        .collect();
    let is_named = operations.iter().any(|(name, _)| wanted.is_some() && *name == wanted);
    !operations.is_empty()
        && operations.iter().filter(|(name, _)| !is_named || *name == wanted).all(|(_, reads)| *reads)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn post(url: &str, content_type: &str, body: &str) -> Option<Write> {
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, content_type.parse().unwrap())]);
        Write::of(
            &Method::POST,
            &format!("https://a.test{url}").parse().unwrap(),
            &headers,
            &body.to_owned().into(),
            true,
        )
        .await
    }

    #[tokio::test]
    async fn twins_survive_key_order_boundaries_and_cache_busters() {
        let json = post("/pay", "application/json", r#"{"a":1,"b":[2]}"#).await;
        assert_eq!(json, post("/pay?_=1712345678901", "text/plain", r#"{"b":[2],"a":1}"#).await);
        let form = async |boundary: &str, value: &str| {
            let body = format!(
                "--{boundary}\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n{value}\r\n--{boundary}--\r\n"
            );
            post("/pay", &format!("multipart/form-data; boundary={boundary}"), &body).await.unwrap()
        };
        assert_eq!(form("one", "1").await, form("two", "1").await);
        assert_eq!(form("one", "1").await.shape, form("two", "2").await.shape);
        assert_ne!(form("one", "1").await.twin, form("two", "2").await.twin);
    }

    #[tokio::test]
    async fn operations_behind_one_address_have_their_own_shapes() {
        for (first, second) in [
            (r#"{"action":"list"}"#, r#"{"action":"add"}"#),
            (r#"{"query":"mutation { tokenise(a: 1) }"}"#, r#"{"query":"mutation { charge(a: 1) }"}"#),
        ] {
            assert_ne!(
                post("/api", "application/json", first).await.unwrap().shape,
                post("/api", "application/json", second).await.unwrap().shape
            );
        }
    }

    #[tokio::test]
    async fn only_graphql_queries_are_reads() {
        for (body, is_read) in [
            (r#"{"query":"{ cart { id } }"}"#, true),
            (r#"[{"query":"query A { a }"},{"query":"mutation B { b }"}]"#, false),
            (r#"{"query":"query A { a } mutation B { b }","operationName":"A"}"#, true),
            (r#"{"query":"query A { a } mutation B { b }","operationName":"B"}"#, false),
            (r##"{"query":"# query\nmutation { pay }"}"##, false),
            (r#"{"query":"desk lamp"}"#, false),
            (r#"{"query":"{ a }","variables":{},"extensions":{},"id":"q1"}"#, true),
            (r#"{"email":"ada@example.com","confirm":true,"query":"{ x }"}"#, false),
        ] {
            assert_eq!(post("/graphql", "application/json", body).await.is_none(), is_read, "{body}");
        }
        let (url, query) = ("https://a.test/graphql".parse().unwrap(), Bytes::from(r#"{"query":"{ a }"}"#));
        for method in [Method::PUT, Method::DELETE] {
            assert!(Write::of(&method, &url, &HeaderMap::new(), &query, true).await.is_some(), "{method}");
        }
    }
}
