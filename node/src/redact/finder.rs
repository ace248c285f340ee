//! Finds the forms of many values in a text, in time that does not grow with their number.

use std::{
    collections::{BTreeSet, VecDeque},
    ops::Range,
    sync::OnceLock,
};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use serde_json::Value;

use super::fold::{FOLDS, Fold, Unescaped};

/// Anything shorter turns up by chance: it is recognised only as a word of its own, whole and not encoded.
const MIN_DISTINCT_BYTES: usize = 6;
/// A secret is recognised from its first half, but from no fewer and no more bytes than these.
const PREFIX_BYTES: (usize, usize) = (8, 16);
/// The `password` of `password123` is an ordinary word, so a prefix of letters alone must be this long.
const MIN_WORD_PREFIX_BYTES: usize = 12;
/// A token is recognised from this many bytes. Tokens of one site often begin alike.
const TOKEN_PREFIX_BYTES: usize = 24;
/// Inside a match that is longer, the same form is not looked for again.
const LONG_MATCH_BYTES: usize = 64;

struct Form {
    bytes: Vec<u8>,
    /// How many of them it is recognised from.
    telling: usize,
}

/// A value under its name, with its forms for each of [`FOLDS`].
pub struct Known {
    name: String,
    pub value: String,
    forms: [Vec<Form>; 3],
}

pub struct Found<'a> {
    pub name: &'a str,
    pub place: Range<usize>,
    /// Where it would end if all of the form were there.
    pub reach: usize,
    /// How many bytes it was recognised from.
    pub telling: usize,
}

impl Known {
    /// Also in hex and in base64.
    pub fn secret(name: &str, value: &str) -> Self {
        // With each, how many bytes at its end depend on what follows the value.
        let mut spellings =
            BTreeSet::from([value.to_owned(), value.to_uppercase(), value.replace('"', "\"\"")].map(|text| (text, 0)));
        let json = Value::from(value).to_string();
        let latin: Option<Vec<u8>> = value.chars().map(|character| u8::try_from(character).ok()).collect();
        let in_address: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
        let component = [("+", "%20"), ("%21", "!"), ("%27", "'"), ("%28", "("), ("%29", ")"), ("%7E", "~")]
            .iter()
            .fold(in_address.clone(), |text, (from, to)| text.replace(from, to));
        let encoded = [value, &json[1..json.len() - 1], &in_address, &component].map(str::as_bytes);
        let encoded: BTreeSet<&[u8]> = encoded.into_iter().chain(latin.as_deref()).collect();
        for bytes in encoded.into_iter().filter(|_| value.len() >= MIN_DISTINCT_BYTES) {
            spellings.insert((hex::encode(bytes), 0));
            // Inside a longer text, the value starts at one of three alignments.
            for offset in 0..3 {
                let whole = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], bytes].concat());
                let (own, unsure) =
                    (&whole[(offset * 8).div_ceil(6)..], usize::from(!(offset + bytes.len()).is_multiple_of(3)));
                spellings.extend([own.to_owned(), own.replace('+', "-").replace('/', "_")].map(|text| (text, unsure)));
            }
        }
        Self::new(name, value, &spellings, |form| {
            let half = (form.len() / 2).clamp(PREFIX_BYTES.0, PREFIX_BYTES.1);
            let is_word = form.iter().take(half + 1).filter(|byte| byte.is_ascii_alphabetic()).count() >= half;
            if is_word && form.len() <= value.len() { half.max(MIN_WORD_PREFIX_BYTES) } else { half }
        })
    }

    /// For what a site has issued, of which there is much.
    pub fn token(name: &str, value: &str) -> Self {
        Self::new(name, value, &BTreeSet::from([(value.to_owned(), 0)]), |_| TOKEN_PREFIX_BYTES)
    }

    fn new(name: &str, value: &str, spellings: &BTreeSet<(String, usize)>, telling: impl Fn(&[u8]) -> usize) -> Self {
        let spellings: Vec<_> = spellings.iter().map(|(text, unsure)| (Unescaped::new(text), *unsure)).collect();
        let forms = FOLDS.map(|fold| {
            let least = if fold == Fold::Joined { MIN_DISTINCT_BYTES } else { 1 };
            let folded: BTreeSet<_> = spellings.iter().map(|(text, unsure)| (text.folded(fold), *unsure)).collect();
            let usable = folded.into_iter().filter(|(bytes, unsure)| bytes.len() >= least + unsure && bytes != b" ");
            usable.map(|(bytes, unsure)| Form { telling: telling(&bytes).min(bytes.len() - unsure), bytes }).collect()
        });
        Self { name: name.to_owned(), value: value.to_owned(), forms }
    }
}

/// An automaton over the telling part of each form, and whose form each of its patterns is.
struct Index(AhoCorasick, Vec<(usize, usize)>);

#[derive(Default)]
pub struct Finder {
    known: VecDeque<Known>,
    /// Built when they are first needed, since values arrive in bursts.
    indexes: OnceLock<[Index; 3]>,
}

impl Finder {
    pub fn len(&self) -> usize {
        self.known.len()
    }

    pub fn add(&mut self, known: Known) {
        self.known.push_back(known);
        self.indexes.take();
    }

    pub fn remove_oldest(&mut self) -> Option<Known> {
        self.indexes.take();
        self.known.pop_front()
    }

    fn index(&self, fold: Fold) -> Index {
        let forms = |known: usize| &self.known[known].forms[fold as usize];
        let owners: Vec<_> =
            (0..self.len()).flat_map(|known| (0..forms(known).len()).map(move |form| (known, form))).collect();
        let patterns = owners.iter().map(|(known, form)| &forms(*known)[*form]).map(|form| &form.bytes[..form.telling]);
        let automaton = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(patterns);
        Index(automaton.expect("the limits on secrets keep the automaton small"), owners)
    }

    /// Places are within `folded`.
    pub fn find<'a>(&'a self, fold: Fold, folded: &[u8], found: &mut Vec<Found<'a>>) {
        if self.known.is_empty() {
            return;
        }
        let Index(automaton, owners) = &self.indexes.get_or_init(|| FOLDS.map(|fold| self.index(fold)))[fold as usize];
        let is_word = |at: Option<usize>| at.and_then(|at| folded.get(at)).is_some_and(u8::is_ascii_alphanumeric);
        let mut covered = vec![0; owners.len()];
        for hit in automaton.find_overlapping_iter(folded) {
            // A card's three digits turn up inside order numbers, which must stay whole.
            let is_by_chance =
                hit.len() < MIN_DISTINCT_BYTES && (is_word(hit.start().checked_sub(1)) || is_word(Some(hit.end())));
            if is_by_chance || hit.end() <= covered[hit.pattern()] {
                continue;
            }
            let (known, form) = owners[hit.pattern()];
            let Known { name, forms, .. } = &self.known[known];
            let Form { bytes, telling } = &forms[fold as usize][form];
            let same = folded[hit.start()..].iter().zip(bytes).take_while(|(a, b)| a == b).count();
            if same > LONG_MATCH_BYTES {
                covered[hit.pattern()] = hit.start() + same;
            }
            let reach = folded.len().min(hit.start() + bytes.len());
            found.push(Found { name, place: hit.start()..hit.start() + same, reach, telling: *telling });
        }
    }
}
