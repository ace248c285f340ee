//! The API's messages as people write them: YAML or JSON with short words, times with units, and dollars. Run files,
//! the HTTP API and the MCP tools all use this one notation.

mod json_schema;
mod print;
mod read;
mod tree;
pub mod variables;

use std::borrow::Cow;

use paddock_proto::Described;
use prost_reflect::{DynamicMessage, MessageDescriptor};

pub use self::{
    json_schema::{Schemas, comment},
    print::{to_full_json, to_json},
    read::{Lines, nearest},
    tree::Flaw,
};
use crate::{Failure, spec::MAX_SPEC_BYTES};

/// Leaves room for comments, indentation and UTF-16 around the largest spec.
pub const MAX_FILE_BYTES: usize = 4 * MAX_SPEC_BYTES;

/// `expand` may replace each text, and gives nothing to leave it as it is.
pub fn read_file(
    bytes: &[u8],
    descriptor: &MessageDescriptor,
    expand: impl Fn(&str) -> Result<Option<String>, String>,
) -> Result<(DynamicMessage, Lines), Flaw> {
    let empty = || Flaw {
        line: 1,
        message: "the file is empty; a run needs at least `url: https://shop.example.com/`".to_owned(),
    };
    let (root, mut lines) = (tree::parse(&decode(bytes)?, expand)?.ok_or_else(empty)?, Lines::new());
    Ok((read::read_message(&root, descriptor, "", &mut lines)?, lines))
}

fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Flaw> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, ..) => Err(Flaw {
            line: 1 + text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0),
            message: "this is not UTF-8; save the file as UTF-8".to_owned(),
        }),
    }
}

pub fn read_json(value: serde_json::Value, descriptor: &MessageDescriptor) -> Result<DynamicMessage, Failure> {
    let message = tree::of_json(value).and_then(|root| read::read_message(&root, descriptor, "", &mut Lines::new()));
    message.map_err(|flaw| Failure::invalid(flaw.message))
}

pub fn from_json<M: Described>(value: serde_json::Value) -> Result<M, Failure> {
    read_json(value, &M::descriptor())?.transcode_to().map_err(Failure::internal)
}
