//! Replaces a run's secrets with `<secret:name>`, in the forms in which pages echo them: in another letter case,
//! escaped for JSON, HTML or a URL, in hex or base64, cut short, or in pieces. Cookies and tokens go the same way.

mod finder;
mod fold;
mod issued;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeSet, HashSet},
    sync::LazyLock,
};

use paddock_shared::spec::{SecretKind, ValidRun};
use regex::Regex;
use serde_json::Value;

use self::{
    finder::{Finder, Found, Known},
    fold::{FOLDS, Unescaped, VIEW_BREAK},
};

/// The name of a password that was not declared: a step's text, or what a site filled in.
pub const TYPED_PASSWORD: &str = "password";
const COOKIE: &str = "cookie";
const AUTHORIZATION: &str = "authorization";
/// Beyond these, the oldest cookies and tokens are forgotten. A browser keeps 180 cookies for a site.
const MAX_ISSUED: usize = 2000;
const MAX_ISSUED_BYTES: usize = 8192;
/// Of a page check's cookies together: how much is known in hex and base64 too, and how much is known at all.
const MAX_ENCODED_COOKIE_BYTES: usize = 32 << 10;
const MAX_COOKIE_BYTES: usize = 1 << 20;
const MAX_FILLED_PASSWORDS: usize = 100;
const FILLED_PASSWORD_BYTES: std::ops::RangeInclusive<usize> = 6..=1024;
/// Shorter values would black out half of the page.
const MIN_MASKED_CHARS: usize = 4;

static BREAKS: LazyLock<Regex> = LazyLock::new(|| Regex::new(VIEW_BREAK).expect("the pattern is valid"));

#[derive(Default)]
pub struct Redactor {
    secrets: Finder,
    issued: Finder,
    values: HashSet<String>,
    names: HashSet<String>,
    filled_passwords: usize,
    edition: u32,
}

/// The name and the value of a `Set-Cookie` line, or of one cookie of a request.
pub fn pair_of(line: &str) -> (&str, &str) {
    let pair = line.split(';').next().unwrap_or_default();
    pair.split_once('=').map_or(("", pair.trim()), |(name, value)| (name.trim(), value.trim()))
}

impl Redactor {
    pub fn add<'a>(&mut self, secrets: impl IntoIterator<Item = (&'a str, &'a str)>) {
        for (name, value) in secrets {
            if !value.is_empty() {
                self.note(name, value);
                self.secrets.add(Known::secret(name, value));
            }
        }
    }

    /// Hides each of these values, whatever it looks like. The page chooses them, so the work is bounded.
    pub fn of_cookies(mut values: Vec<&str>) -> Self {
        values.sort_by_key(|value| value.len());
        let (mut redactor, mut bytes) = (Self::default(), 0);
        for value in &values {
            bytes += value.len();
            if bytes <= MAX_ENCODED_COOKIE_BYTES {
                redactor.add([(COOKIE, *value)]);
            } else {
                redactor.learn(COOKIE, &value[..value.floor_char_boundary(MAX_COOKIE_BYTES / values.len())]);
            }
        }
        redactor
    }

    pub fn add_run(&mut self, run: &ValidRun) {
        for (name, secret) in &run.secrets {
            match &secret.kind {
                SecretKind::Username => {}
                SecretKind::Totp(codes) => self.add([(name.as_str(), codes.seed().as_str())]),
                SecretKind::Plain | SecretKind::Password => self.add([(name.as_str(), secret.value.as_str())]),
            }
        }
        for header in &run.headers {
            let value =
                header.value.rsplit(' ').next().filter(|_| header.name == AUTHORIZATION).unwrap_or(&header.value);
            if issued::is_distinct(value) && !self.knows(value) && !header.name.starts_with("accept") {
                self.add([(header.name.as_str(), value)]);
            }
        }
    }

    fn note(&mut self, name: &str, value: &str) {
        self.values.insert(value.to_owned());
        self.names.insert(name.to_owned());
        self.edition += 1;
    }

    pub fn knows(&self, value: &str) -> bool {
        self.values.contains(value)
    }

    /// Whether there is more to hide than cookies and tokens.
    pub fn has_secrets(&self) -> bool {
        self.secrets.len() > 0
    }

    /// Rises whenever there is more to hide. Zero while there is nothing.
    pub fn edition(&self) -> u32 {
        self.edition
    }

    /// For what a password field holds. Sites also fill them with stars, or with the word itself.
    pub fn learn_password(&mut self, value: &str) {
        let is_filler = value.eq_ignore_ascii_case(TYPED_PASSWORD) || value.chars().collect::<HashSet<_>>().len() < 3;
        let fits = FILLED_PASSWORD_BYTES.contains(&value.len()) && self.filled_passwords < MAX_FILLED_PASSWORDS;
        if fits && !is_filler && !self.knows(value) {
            self.filled_passwords += 1;
            self.add([(TYPED_PASSWORD, value)]);
        }
    }

    pub fn learn_cookie(&mut self, name: &str, value: &str) {
        if !self.knows(value)
            && let Some(part) = issued::hidden_part(name, value)
        {
            self.learn(COOKIE, &part);
        }
    }

    /// For a request's header or an item of web storage, whose value may be JSON that holds tokens.
    pub fn learn_named(&mut self, name: &str, value: &str) {
        issued::announced_tokens(value).for_each(|token| self.learn(AUTHORIZATION, token.as_str()));
        let token = value.trim_matches('"').rsplit(' ').next().unwrap_or_default();
        if issued::is_named_credential(name, token) && !value.starts_with(['{', '[']) {
            self.learn(AUTHORIZATION, token);
        }
    }

    fn learn(&mut self, name: &str, value: &str) {
        let value = &value[..value.floor_char_boundary(MAX_ISSUED_BYTES)];
        if self.knows(value) {
            return;
        }
        if self.issued.len() >= MAX_ISSUED
            && let Some(oldest) = self.issued.remove_oldest()
        {
            self.values.remove(&oldest.value);
        }
        self.note(name, value);
        self.issued.add(Known::token(name, value));
    }

    /// In order, the longest first of those that start together.
    fn find(&self, text: &str) -> Vec<Found<'_>> {
        let mut found = Vec::new();
        let unescaped = (self.edition > 0).then(|| Unescaped::new(text));
        for (unescaped, fold) in unescaped.iter().flat_map(|unescaped| FOLDS.map(|fold| (unescaped, fold))) {
            let (folded, first) = (unescaped.folded(fold), found.len());
            self.secrets.find(fold, &folded, &mut found);
            self.issued.find(fold, &folded, &mut found);
            let places = if found.len() > first { unescaped.places(fold) } else { continue };
            for Found { place, reach, .. } in &mut found[first..] {
                let end = |at: usize| text.ceil_char_boundary(places[at - 1].1 as usize);
                (*place, *reach) =
                    (text.floor_char_boundary(places[place.start].0 as usize)..end(place.end), end(*reach));
            }
        }
        let announced = issued::announced_tokens(text);
        found.extend(announced.map(|token| Found {
            name: AUTHORIZATION,
            place: token.range(),
            reach: token.end(),
            telling: token.len(),
        }));
        found.retain(|found| !found.place.is_empty() && !self.is_in_marker(text, found));
        found.sort_by_key(|found| (found.place.start, std::cmp::Reverse(found.place.end)));
        found
    }

    /// A text may pass twice, and a secret may be a word such as `secret`.
    fn is_in_marker(&self, text: &str, found: &Found<'_>) -> bool {
        const MAX_MARKER_BYTES: usize = 100;
        let before =
            text.as_bytes()[..found.place.start].iter().rev().take(MAX_MARKER_BYTES).position(|byte| *byte == b'<');
        let Some(inside) = before.map(|distance| found.place.start - distance) else { return false };
        let marker = text[inside..text.floor_char_boundary(inside + MAX_MARKER_BYTES)].split_once('>');
        marker.is_some_and(|(marker, _)| {
            found.place.end <= inside + marker.len()
                && marker.strip_prefix("secret:").is_some_and(|name| self.names.contains(name))
        })
    }

    pub fn redact(&self, text: &str) -> String {
        let (mut clean, mut done) = (String::new(), 0);
        for Found { name, place, .. } in self.find(text) {
            if place.start >= done {
                clean.extend([&text[done..place.start], "<secret:", name, ">"]);
                // The agent keeps its references to the lines that held the pieces.
                for line in text[place.clone()]
                    .contains('\n')
                    .then(|| BREAKS.find_iter(&text[place.clone()]))
                    .into_iter()
                    .flatten()
                {
                    clean.extend([line.as_str(), "<secret:", name, ">"]);
                }
            }
            done = done.max(place.end);
        }
        clean + &text[done..]
    }

    /// The parts of a page's text to mask, of those recognised from `min_telling` bytes. The page can see its masks,
    /// so each part comes with a longer one, as long as the whole secret, which does not tell how far a guess was right.
    pub fn shown_in<'t>(&self, text: &'t str, min_telling: usize) -> BTreeSet<(&'t str, &'t str)> {
        let found = self.find(text).into_iter().filter(|found| found.telling >= min_telling);
        found
            .map(|found| (&text[found.place.clone()], &text[found.place.start..found.reach]))
            .filter(|(part, _)| part.chars().count() >= MIN_MASKED_CHARS)
            .collect()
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
