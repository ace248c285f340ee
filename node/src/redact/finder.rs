//! Finds the forms of many values in a text, in time that does not grow with their number.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet, VecDeque},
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
/// How many bytes are compared for each byte of a text. Only values that were made to overlap need more, and from
/// then on each is taken to be all there.
const MAX_EFFORT: usize = 256;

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

/// An automaton over the distinct telling parts, and for each of them the forms that begin so, in their bytes' order.
struct Index(AhoCorasick, Vec<Vec<FormId>>);

/// Which value's, and which of its forms.
type FormId = (usize, usize);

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

    fn form(&self, fold: Fold, (known, form): FormId) -> &[u8] {
        &self.known[known].forms[fold as usize][form].bytes
    }

    fn index(&self, fold: Fold) -> Index {
        let mut groups: BTreeMap<&[u8], Vec<FormId>> = BTreeMap::new();
        for (known, Known { forms, .. }) in self.known.iter().enumerate() {
            for (form, Form { bytes, telling }) in forms[fold as usize].iter().enumerate() {
                groups.entry(&bytes[..*telling]).or_default().push((known, form));
            }
        }
        for group in groups.values_mut() {
            group.sort_by_key(|id| self.form(fold, *id));
            group.dedup_by_key(|id| self.form(fold, *id));
        }
        let automaton = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(groups.keys());
        Index(automaton.expect("the limits on secrets keep the automaton small"), groups.into_values().collect())
    }

    /// The form that has the most bytes in common with the start of `text`, and how many. It sorts next to the text.
    fn closest(&self, fold: Fold, group: &[FormId], text: &[u8]) -> (FormId, usize) {
        let after = group.partition_point(|id| self.form(fold, *id) <= text);
        let [below, above] = [after.saturating_sub(1), after.min(group.len() - 1)]
            .map(|at| (group[at], text.iter().zip(self.form(fold, group[at])).take_while(|(a, b)| a == b).count()));
        if above.1 > below.1 { above } else { below }
    }

    /// Places are within `folded`. Those that overlap, and were recognised from as many bytes, are joined.
    pub fn find<'a>(&'a self, fold: Fold, folded: &[u8], found: &mut Vec<Found<'a>>) {
        if self.known.is_empty() {
            return;
        }
        let Index(automaton, groups) = &self.indexes.get_or_init(|| FOLDS.map(|fold| self.index(fold)))[fold as usize];
        let is_word = |at: Option<usize>| at.and_then(|at| folded.get(at)).is_some_and(u8::is_ascii_alphanumeric);
        let (mut covered, mut effort) = (vec![0; groups.len()], MAX_EFFORT * folded.len());
        let mut latest: BTreeMap<usize, usize> = BTreeMap::new();
        let longest = LazyCell::new(|| groups.iter().flatten().map(|id| self.form(fold, *id).len()).max());
        for hit in automaton.find_overlapping_iter(folded) {
            // A card's three digits turn up inside order numbers, which must stay whole.
            let is_by_chance =
                hit.len() < MIN_DISTINCT_BYTES && (is_word(hit.start().checked_sub(1)) || is_word(Some(hit.end())));
            if is_by_chance || hit.end() <= covered[hit.pattern()] {
                continue;
            }
            let (group, rest) = (&groups[hit.pattern()], &folded[hit.start()..]);
            let (id, same) = match effort {
                0 => (group[0], rest.len().min(longest.unwrap_or_default())),
                _ => self.closest(fold, group, rest),
            };
            effort = effort.saturating_sub(same);
            let (end, reach) = (hit.start() + same, hit.start() + self.form(fold, id).len().clamp(same, rest.len()));
            if same > LONG_MATCH_BYTES {
                covered[hit.pattern()] = end;
            }
            match latest.get(&hit.len()).map(|at| &mut found[*at]).filter(|last| hit.start() < last.place.end) {
                Some(last) => (last.place.end, last.reach) = (last.place.end.max(end), last.reach.max(reach)),
                None => {
                    latest.insert(hit.len(), found.len());
                    found.push(Found {
                        name: &self.known[id.0].name,
                        place: hit.start()..end,
                        reach,
                        telling: hit.len(),
                    });
                }
            }
        }
    }
}
