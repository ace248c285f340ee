//! Tells which of the values that a site hands out could sign somebody in. An order number may sit in a cookie too,
//! and must stay readable.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

/// These count anywhere in a name, as in `PHPSESSID` and `csrftoken`.
const CREDENTIAL_PARTS: [&str; 15] = [
    "session",
    "sessid",
    "token",
    "csrf",
    "xsrf",
    "jwt",
    "remember",
    "secret",
    "credential",
    "apikey",
    "accesskey",
    "authkey",
    "authentic",
    "authoriz",
    "authoris",
];
/// These count at the end of a word, as in `APISID` and `oauth`, but not in `sidebar` or `author`.
const CREDENTIAL_ENDINGS: [&str; 3] = ["sid", "auth", "sess"];
const CREDENTIAL_WORDS: [&str; 2] = ["key", "login"];
const ORDINARY_NAMES: [&str; 11] =
    ["order", "cart", "basket", "invoice", "booking", "receipt", "product", "item", "ticket", "tracking", "confirm"];
/// Under a name that says it is a credential, and as part of a `name=value` pair.
const MIN_NAMED_BYTES: usize = 8;
/// Under any other name.
const MIN_UNNAMED_BYTES: usize = 20;

/// A token that announces itself, whether or not the proxy has seen it yet.
static ANNOUNCED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)(?:bearer(?: |%20)|(?:access|id|refresh)_token"?[=:] ?"?)([\w.~+/-]{16,}=*)"#)
        .expect("the pattern is valid")
});

/// One word of a name in snake, kebab or camel case.
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Z]?[a-z]+|[A-Z]+").expect("the pattern is valid"));
static DATE_OR_TIME: LazyLock<Regex> = LazyLock::new(|| {
    let (date, time) =
        (r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}", r"\d\d?:\d\d[\d:.]{0,13}(Z|[+-][\d:]{2,5})?");
    Regex::new(&format!("(?-u)^(({date})([T+]{time})?|{time}),?$")).expect("the pattern is valid")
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

/// Whether a value is made of dates and plain words, as a title or a slug is.
fn is_plain(value: &str) -> bool {
    const MAX_WORD_CHARS: usize = 15;
    let is_word = |part: &str| {
        part.chars().count() <= MAX_WORD_CHARS
            && part.starts_with(char::is_alphabetic)
            && part.chars().skip(1).all(char::is_lowercase)
    };
    let is_number = |part: &str| part.len() <= 4 && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_slug = |piece: &str| {
        let parts = || piece.split(['-', '_', '+', ',']);
        parts().any(is_word) && parts().all(|part| is_word(part) || is_number(part))
    };
    let value = percent_decode_str(value).decode_utf8_lossy();
    value.split(' ').all(|piece| piece.len() < MIN_NAMED_BYTES || is_slug(piece) || DATE_OR_TIME.is_match(piece))
}

fn words_of(name: &str) -> impl Iterator<Item = String> {
    WORD.find_iter(name).map(|word| word.as_str().to_ascii_lowercase())
}

fn names_a_credential(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    CREDENTIAL_PARTS.iter().any(|part| lower.contains(part))
        || words_of(name).any(|word| {
            CREDENTIAL_WORDS.contains(&word.as_str()) || CREDENTIAL_ENDINGS.iter().any(|ending| word.ends_with(ending))
        })
}

pub fn is_named_credential(name: &str, value: &str) -> bool {
    names_a_credential(name) && is_distinct(value) && !is_address(value) && !is_plain(value)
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
        && !is_address(bare)
        && !is_plain(bare);
    let is_ordinary =
        ORDINARY_NAMES.iter().any(|part| lower.contains(part)) || words_of(name).any(|word| word == "ref");
    if is_named_credential(name, bare) || (looks_random && !is_ordinary) {
        return Some(bare.to_owned());
    }
    // A link may well hold `author=Jane%20Austen` too.
    let is_harmless = is_plain(bare) && !names_a_credential(name);
    (bare.len() >= MIN_NAMED_BYTES && !is_harmless).then(|| format!("{name}={value}"))
}
