//! Tells which of the values that a site hands out could sign somebody in. An order number may sit in a cookie too,
//! and must stay readable.

use std::sync::LazyLock;

use regex::Regex;

const CREDENTIAL_NAMES: [&str; 12] =
    ["sess", "sid", "token", "auth", "csrf", "xsrf", "jwt", "remember", "login", "secret", "key", "credential"];
const ORDINARY_NAMES: [&str; 12] = [
    "order", "cart", "basket", "invoice", "booking", "receipt", "ref", "product", "item", "ticket", "tracking",
    "confirm",
];
/// Under a name that says it is a credential, and as part of a `name=value` pair.
const MIN_NAMED_BYTES: usize = 8;
/// Under any other name.
const MIN_UNNAMED_BYTES: usize = 20;

/// A token that announces itself, whether or not the proxy has seen it yet.
static ANNOUNCED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)(?:bearer(?: |%20)|(?:access|id|refresh)_token"?[=:] ?"?)([\w.~+/-]{16,}=*)"#)
        .expect("the pattern is valid")
});

pub fn announced_tokens(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    let tokens = ANNOUNCED.captures_iter(text).filter_map(|groups| groups.get(1));
    tokens.filter(|token| token.as_str().contains(|character: char| character.is_ascii_digit()))
}

/// Whether a value is too long, or too unlike a word, to turn up by chance.
pub fn is_distinct(value: &str) -> bool {
    let is_word = || value.bytes().skip(1).all(|byte| byte.is_ascii_lowercase() || b"_- ".contains(&byte));
    value.len() >= MIN_UNNAMED_BYTES || (value.len() >= MIN_NAMED_BYTES && !is_word())
}

pub fn is_named_credential(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    CREDENTIAL_NAMES.iter().any(|part| name.contains(part)) && is_distinct(value) && !is_address(value)
}

fn is_address(value: &str) -> bool {
    ["/", "%2F", "http"].iter().any(|start| value.starts_with(start))
        && (value.contains(['%', ':']) || !value.contains(char::is_uppercase))
}

/// What to hide of a cookie: its value wherever it turns up, or only where it follows its name.
pub fn hidden_part(name: &str, value: &str) -> Option<String> {
    let (bare, lower) = (value.trim_matches('"'), name.to_ascii_lowercase());
    let looks_random = bare.len() >= MIN_UNNAMED_BYTES
        && bare.contains(|character: char| character.is_ascii_digit())
        && bare.contains(|character: char| character.is_ascii_alphabetic())
        && !is_address(bare);
    if is_named_credential(name, bare) || (looks_random && !ORDINARY_NAMES.iter().any(|part| lower.contains(part))) {
        return Some(bare.to_owned());
    }
    (bare.len() >= MIN_NAMED_BYTES).then(|| format!("{name}={value}"))
}
