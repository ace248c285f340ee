//! Undoes what pages do to a text, so that a secret and its echo come out the same. Each byte of the result knows
//! where in the text it came from.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// The longest escape that is undone: a surrogate pair, `\ud83d\ude00`.
const MAX_ESCAPE_BYTES: usize = 12;

/// What the agent's view puts between two pieces of a page's text.
pub const VIEW_BREAK: &str = r#""?\n(?:new: |gone: )?[ -]*\[e[0-9]+\] [a-z]+(?: ")?"#;
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?-u){VIEW_BREAK}|</?[a-zA-Z][^<>\n]*>|<!-- ?-->")).expect("the pattern is valid")
});

/// Each finds what the one before misses, and may destroy what that one finds: `%41` could be part of a secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    /// Only the case of ASCII letters.
    Literal,
    /// Also escapes, however nested, the case of other letters, and runs of white space.
    Decoded,
    /// Also tags, white space and separators, so that pieces join.
    Joined,
}

pub const FOLDS: [Fold; 3] = [Fold::Literal, Fold::Decoded, Fold::Joined];

/// A text with its escapes undone.
pub struct Unescaped<'a> {
    text: &'a str,
    bytes: Vec<u8>,
    /// Where each byte's spelling starts in the text, and then the text's length.
    starts: Vec<u32>,
}

fn hex(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |sum, digit| Some(sum << 4 | char::from(*digit).to_digit(16)?))
}

/// The length of the escape that `bytes` end with, and what it stands for.
fn final_escape(bytes: &[u8]) -> Option<(usize, Vec<u8>)> {
    let utf8 = |code: u32| char::from_u32(code).map(|character| character.to_string().into_bytes());
    match bytes {
        [.., b';'] => {
            let length = 1 + bytes.iter().rev().take(MAX_ESCAPE_BYTES).position(|byte| *byte == b'&')?;
            let entity = str::from_utf8(&bytes[bytes.len() - length..]).ok()?;
            let meaning = html_escape::decode_html_entities(entity);
            (meaning.len() < length).then(|| (length, meaning.as_bytes().to_vec()))
        }
        [.., b'\\', mark @ (b'"' | b'\'' | b'/' | b'\\')] => Some((2, vec![*mark])),
        [.., b'\\', b'n' | b'r' | b't'] => Some((2, vec![b' '])),
        [.., b'%', a, b] => Some((3, vec![hex(&[*a, *b])? as u8])),
        [.., b'\\', b'x', a, b] => Some((4, vec![hex(&[*a, *b])? as u8])),
        [before @ .., b'\\' | b'%', b'u', a, b, c, d] => match (before, hex(&[*a, *b, *c, *d])?) {
            ([.., b'\\' | b'%', b'u', a, b, c, d], low @ 0xdc00..=0xdfff) => {
                let pair = char::decode_utf16([hex(&[*a, *b, *c, *d])? as u16, low as u16]).next()?.ok()?;
                Some((12, utf8(pair.into())?))
            }
            (_, code) => Some((6, utf8(code)?)),
        },
        _ => None,
    }
}

fn is_separator(character: char) -> bool {
    matches!(
        character,
        ' ' | '-' | '_' | '/' | '|' | '"' | '\\' | ',' | ':' | '\u{ad}' | '\u{200b}'
            ..='\u{200f}' | '\u{2060}' | '\u{feff}'
    )
}

impl<'a> Unescaped<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut bytes, mut starts) = (Vec::with_capacity(text.len()), Vec::with_capacity(text.len() + 1));
        let mut watched = 0;
        for (at, byte) in text.bytes().enumerate() {
            bytes.push(byte);
            starts.push(at as u32);
            if matches!(byte, b'%' | b'\\' | b'&') {
                watched = MAX_ESCAPE_BYTES;
            }
            if watched == 0 {
                continue;
            }
            watched -= 1;
            // Undoing one escape may complete another around it.
            while let Some((length, meaning)) = final_escape(&bytes) {
                let from = bytes.len() - length;
                let start = starts[from];
                bytes.splice(from.., meaning);
                starts.truncate(from);
                starts.resize(bytes.len(), start);
                watched = MAX_ESCAPE_BYTES;
            }
        }
        starts.push(text.len() as u32);
        Self { text, bytes, starts }
    }

    pub fn folded(&self, fold: Fold) -> Vec<u8> {
        if fold == Fold::Literal {
            return self.text.as_bytes().to_ascii_lowercase();
        }
        let mut folded = Vec::with_capacity(self.bytes.len());
        self.walk(fold, |byte, _| folded.push(byte));
        folded
    }

    /// For each byte of [`Self::folded`], the part of the text that spells it.
    pub fn places(&self, fold: Fold) -> Vec<(u32, u32)> {
        if fold == Fold::Literal {
            return (0..self.text.len() as u32).map(|at| (at, at + 1)).collect();
        }
        let mut places = Vec::with_capacity(self.bytes.len());
        self.walk(fold, |_, place| places.push(place));
        places
    }

    fn walk(&self, fold: Fold, mut emit: impl FnMut(u8, (u32, u32))) {
        let mut markup = MARKUP.find_iter(if fold == Fold::Joined { &self.bytes } else { &[] });
        let (mut skipped, mut at, mut was_space) = (markup.next(), 0, false);
        while at < self.bytes.len() {
            if let Some(found) = skipped.filter(|found| found.start() <= at) {
                (at, skipped) = (found.end(), markup.next());
                continue;
            }
            let (character, length) = self.character(at);
            let place = (self.starts[at], self.starts[at + length]);
            at += length;
            // A form sends a space as a plus.
            let character = if character == '+' || character.is_whitespace() { ' ' } else { character };
            let is_dropped = if fold == Fold::Joined { is_separator(character) } else { was_space && character == ' ' };
            was_space = character == ' ';
            match character {
                _ if is_dropped => {}
                '\0'..='\x7f' => emit((character as u8).to_ascii_lowercase(), place),
                _ => character.to_lowercase().to_string().bytes().for_each(|byte| emit(byte, place)),
            }
        }
    }

    /// A byte that is not UTF-8 is Latin-1, as JavaScript's `escape` writes it.
    fn character(&self, at: usize) -> (char, usize) {
        let first = self.bytes[at];
        if first.is_ascii() {
            return (first.into(), 1);
        }
        let whole = self.bytes.get(at..at + first.leading_ones() as usize).and_then(|bytes| str::from_utf8(bytes).ok());
        whole.and_then(|whole| Some((whole.chars().next()?, whole.len()))).unwrap_or((first.into(), 1))
    }
}
