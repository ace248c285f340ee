//! A write stays the same write under the changes that a retry makes, and only GraphQL passes for a read.
//! The input is a content type, a query and a body, with a line break after each of the first two.

#![no_main]

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header};
use paddock_fuzz::write::Write;
use serde_json::Value;
use url::Url;

fn write(content_type: &HeaderValue, path: &str, query: &str, body: &[u8]) -> Option<Write> {
    let mut url = Url::parse("https://shop.example.com/").ok()?.join(path).ok()?;
    url.set_query(Some(query));
    let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, content_type.clone())]);
    futures::executor::block_on(Write::of(&Method::POST, &url, &headers, &Bytes::copy_from_slice(body), true))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [kind, query, body] = input.splitn(3, |byte| *byte == b'\n').collect::<Vec<_>>()[..] else { return };
    let (Ok(kind), query) = (HeaderValue::from_bytes(kind), String::from_utf8_lossy(query)) else { return };
    let json = serde_json::from_slice::<Value>(body).ok();
    let Some(first) = write(&kind, "/pay", &query, body) else {
        let is_graphql = json.map_or(kind.as_bytes().starts_with(b"application/graphql"), |json| {
            json.to_string().contains("\"query\":")
        });
        return assert!(is_graphql, "a write passes for a read");
    };
    assert_eq!(
        write(&kind, "/pay", &format!("_=1700000000&{query}"), body).as_ref(),
        Some(&first),
        "a cache buster hides a twin"
    );
    let elsewhere = write(&kind, "/other", &query, body).expect("the path does not make it a read");
    assert!(elsewhere.route != first.route && elsewhere.shape != first.shape && elsewhere.twin != first.twin);
    let with =
        |value: &str| write(&kind, "/pay", &format!("amount={value}&{query}"), body).expect("nor does the query");
    let (one, two) = (with("1"), with("2"));
    assert!(one.shape == two.shape && one.twin != two.twin, "a value changes the twin alone");
    if json.is_some() {
        let spaced = [b" ", body, b"\n"].concat();
        assert_eq!(write(&kind, "/pay", &query, &spaced), Some(first), "white space hides a twin");
    }
});
