//! Replaces a run's secrets with `<secret:name>`, in the forms in which pages echo them: in another letter case,
//! escaped for JSON, HTML or a URL, in hex or base64, or cut short.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// Anything shorter turns up by chance: it is recognised only as a word of its own, and not in hex or base64.
const MIN_ENCODED_BYTES: usize = 6;
/// A form is recognised from its first half, but from no fewer and no more bytes than these.
const PREFIX_BYTES: (usize, usize) = (8, 16);
/// The name of text that was typed into a password field without being declared.
pub const TYPED_PASSWORD: &str = "password";

const URI_COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');
const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const URL_QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'\'');
const URL_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'?').add(b'`').add(b'{').add(b'}').add(b'^');

#[derive(Default)]
pub struct Redactor {
    /// Each form with its secret's name, in the order of the finder's patterns.
    forms: Vec<(String, String)>,
    finder: Option<AhoCorasick>,
    typed_passwords: Vec<String>,
}

fn forms_of(value: &str) -> BTreeSet<String> {
    let json = Value::from(value).to_string();
    let json = &json[1..json.len() - 1];
    let ascii_json = json
        .encode_utf16()
        .map(|unit| if unit < 0x80 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") });
    let html = value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let quoted = html.replace('"', "&quot;");
    let spaced = value.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut forms = BTreeSet::from([
        value.to_owned(),
        value.to_lowercase(),
        value.to_uppercase(),
        spaced,
        json.to_owned(),
        ascii_json.collect(),
    ]);
    forms.extend([
        json.replace('/', "\\/"),
        quoted.replace('\'', "&#39;"),
        quoted.replace('\'', "&#x27;"),
        quoted,
        html,
    ]);
    let components = [URI_COMPONENT, UNRESERVED, NON_ALPHANUMERIC, URL_QUERY, URL_PATH]
        .map(|set| utf8_percent_encode(value, set).to_string());
    forms.extend([
        components[0].replace('\'', "%27"),
        components[0].replace('%', "%25"),
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
    ]);
    forms.extend(components);
    if value.len() >= MIN_ENCODED_BYTES {
        forms.insert(hex::encode(value));
        // Inside a longer text, the value starts at one of three alignments. Its two ends depend on its neighbours.
        for offset in 0..3 {
            let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], value.as_bytes()].concat());
            let own = &encoded[(offset * 8).div_ceil(6)..];
            forms.extend([
                own.to_owned(),
                own.replace('+', "-").replace('/', "_"),
                own.replace('+', "%2B").replace('/', "%2F"),
            ]);
        }
    }
    forms.retain(|form| !form.is_empty());
    forms
}

impl Redactor {
    pub fn add<'a>(&mut self, secrets: impl IntoIterator<Item = (&'a str, &'a str)>) {
        for (name, value) in secrets {
            self.forms.extend(forms_of(value).into_iter().map(|form| (form, name.to_owned())));
        }
        let prefixes = self.forms.iter().map(|(form, _)| {
            &form.as_bytes()[..(form.len() / 2).clamp(PREFIX_BYTES.0, PREFIX_BYTES.1).min(form.len())]
        });
        let finder = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(aho_corasick::AhoCorasickKind::ContiguousNFA))
            .build(prefixes);
        self.finder = Some(finder.expect("the limits on secrets keep the automaton small"));
    }

    pub fn add_typed_password(&mut self, value: &str) {
        if !value.is_empty() && !self.typed_passwords.iter().any(|known| known == value) {
            self.typed_passwords.push(value.to_owned());
            self.add([(TYPED_PASSWORD, value)]);
        }
    }

    pub fn typed_passwords(&self) -> &[String] {
        &self.typed_passwords
    }

    pub fn redact(&self, text: &str) -> String {
        let is_word =
            |at: Option<usize>| at.and_then(|at| text.as_bytes().get(at)).is_some_and(u8::is_ascii_alphanumeric);
        // A card's three digits turn up inside order numbers, which must stay whole. After `%20` they stand alone.
        let is_by_chance = |found: &aho_corasick::Match| {
            let follows_escape = found.start().checked_sub(3).is_some_and(|at| text.as_bytes()[at] == b'%');
            found.len() < MIN_ENCODED_BYTES
                && ((is_word(found.start().checked_sub(1)) && !follows_escape) || is_word(Some(found.end())))
        };
        let found = self
            .finder
            .iter()
            .flat_map(|finder| finder.find_overlapping_iter(text))
            .filter(|found| !is_by_chance(found));
        let mut spans: Vec<(usize, usize, &str)> = found
            .map(|found| {
                let (form, name) = &self.forms[found.pattern()];
                let same = text.as_bytes()[found.start()..]
                    .iter()
                    .zip(form.as_bytes())
                    .take_while(|(a, b)| a.eq_ignore_ascii_case(b));
                (found.start(), text.ceil_char_boundary(found.start() + same.count()), name.as_str())
            })
            .collect();
        spans.sort_by_key(|(start, end, _)| (*start, std::cmp::Reverse(*end)));
        let (mut clean, mut done) = (String::new(), 0);
        for (start, end, name) in spans {
            if start >= done {
                clean.extend([&text[done..start], "<secret:", name, ">"]);
            }
            done = done.max(end);
        }
        clean + &text[done..]
    }

    pub fn redact_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.redact(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.redact_json(item)).collect(),
            Value::Object(fields) => fields.into_iter().map(|(key, field)| (key, self.redact_json(field))).collect(),
            Value::Number(number) if self.redact(&number.to_string()) != number.to_string() => {
                self.redact(&number.to_string()).into()
            }
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_secret_is_replaced_only_where_it_stands_alone() {
        let mut redactor = Redactor::default();
        redactor.add([("cvc", "123")]);
        assert_eq!(
            redactor.redact("order 51234, ?cvc=123&a=is%20123"),
            "order 51234, ?cvc=<secret:cvc>&a=is%20<secret:cvc>"
        );
    }

    #[test]
    fn every_echo_of_a_secret_is_replaced() {
        let mut redactor = Redactor::default();
        redactor.add([("pin", "Tr0ub4dor & \"ü\"/3")]);
        for echo in [
            "Tr0ub4dor & \"ü\"/3",
            "TR0UB4DOR & \"Ü\"/3",
            r#"Tr0ub4dor & \"\u00fc\"/3"#,
            "Tr0ub4dor &amp; &quot;ü&quot;/3",
            "Tr0ub4dor%20%26%20%22%c3%bc%22%2F3",
            "Tr0ub4dor+%26+%22%C3%BC%22%2F3",
            "547230756234646F7220262022C3BC222F33",
            "VHIwdWI0ZG9yICYgIsO8Ii8z",
            "Tr0ub4dor",
        ] {
            assert_eq!(redactor.redact(&format!("[{echo}]")), "[<secret:pin>]", "{echo}");
        }
        for before in ["a:", "ab:", "abc:"] {
            let redacted = redactor.redact(&BASE64_STANDARD_NO_PAD.encode(format!("{before}Tr0ub4dor & \"ü\"/3;")));
            assert!(redacted.replace("<secret:pin>", "").len() <= 9, "{redacted}");
        }
        assert_eq!(redactor.redact("Tr0ub is too short to tell"), "Tr0ub is too short to tell");
    }
}
