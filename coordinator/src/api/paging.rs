//! Page sizes and opaque page tokens.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use paddock_shared::Failure;

const DEFAULT_SIZE: u32 = 50;
const MAX_SIZE: u32 = 500;

pub fn size(asked: u32) -> usize {
    (if asked == 0 { DEFAULT_SIZE } else { asked.min(MAX_SIZE) }) as usize
}

pub fn token(position: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(position)
}

/// Empty for the first page.
pub fn position(token: &str) -> Result<String, Failure> {
    let position = BASE64_URL_SAFE_NO_PAD.decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    position.filter(|text| text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b':')).ok_or_else(bad_token)
}

/// Nothing for the first page.
pub fn number(token: &str) -> Result<Option<u32>, Failure> {
    Some(position(token)?).filter(|text| !text.is_empty()).map(|text| text.parse().map_err(|_| bad_token())).transpose()
}

fn bad_token() -> Failure {
    Failure::invalid("this is not a page token; pass the previous page's `next_page_token`")
}
