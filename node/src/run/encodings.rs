//! Redacts a text file whose encoding nothing states. It is read in each encoding that fits, the reading that shows
//! the most of a secret is taken for the true one, and the file is written back in that encoding.

use bytes::Bytes;
use encoding_rs::*;

const LEGACY: [&Encoding; 18] = [
    WINDOWS_1252,
    WINDOWS_1250,
    WINDOWS_1251,
    WINDOWS_1253,
    WINDOWS_1254,
    WINDOWS_1255,
    WINDOWS_1256,
    WINDOWS_1257,
    WINDOWS_874,
    ISO_8859_2,
    ISO_8859_15,
    KOI8_R,
    MACINTOSH,
    SHIFT_JIS,
    EUC_JP,
    GB18030,
    BIG5,
    EUC_KR,
];
const MARK: &str = "<secret:";

#[derive(Clone, Copy)]
enum Reading {
    Utf8,
    /// UTF-16 or UTF-32.
    Wide {
        bytes: usize,
        is_big_endian: bool,
    },
    Legacy(&'static Encoding),
}

impl Reading {
    fn all_for(content: &[u8]) -> Vec<Self> {
        let (is_utf8, has_zero) = (str::from_utf8(content).is_ok(), content.contains(&0));
        let wide = [(2, false), (2, true), (4, false), (4, true)];
        let wide = wide.map(|(bytes, is_big_endian)| Self::Wide { bytes, is_big_endian });
        let wide = wide.into_iter().filter(|_| has_zero || !is_utf8);
        // The older encodings have no zero in their text.
        let legacy = LEGACY.map(Self::Legacy).into_iter().filter(|_| !is_utf8 && !has_zero);
        [Self::Utf8].into_iter().chain(wide).chain(legacy).collect()
    }

    fn decode(self, content: &[u8]) -> String {
        match self {
            Self::Utf8 => String::from_utf8_lossy(content).into_owned(),
            Self::Legacy(encoding) => encoding.decode_without_bom_handling(content).0.into_owned(),
            Self::Wide { bytes: 2, is_big_endian } => {
                Self::Legacy(if is_big_endian { UTF_16BE } else { UTF_16LE }).decode(content)
            }
            Self::Wide { is_big_endian, .. } => {
                let read = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
                let units = content.as_chunks().0.iter().map(|unit| char::from_u32(read(*unit)));
                units.map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
            }
        }
    }

    fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into(),
            Self::Legacy(encoding) => encoding.encode(text).0.into_owned(),
            Self::Wide { bytes: 2, is_big_endian } => {
                text.encode_utf16().flat_map(if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect()
            }
            Self::Wide { is_big_endian, .. } => text
                .chars()
                .map(u32::from)
                .flat_map(if is_big_endian { u32::to_be_bytes } else { u32::to_le_bytes })
                .collect(),
        }
    }
}

/// How many characters are outside the redactor's marks.
fn unmarked_chars(text: &str) -> usize {
    let after_marks = text.split(MARK).enumerate().map(|(index, part)| match part.split_once('>') {
        Some((_, rest)) if index > 0 => rest,
        _ => part,
    });
    after_marks.map(|part| part.chars().count()).sum()
}

/// A file that holds no secret stays as it is, byte for byte.
pub fn redact_file(content: Bytes, redact: impl Fn(&str) -> String) -> Bytes {
    let mut best = None;
    for reading in Reading::all_for(&content) {
        let text = reading.decode(&content);
        let clean = redact(&text);
        if clean == text {
            continue;
        }
        // Of two readings that hide as much, the one that loses no byte keeps the rest of the file whole.
        let hidden = unmarked_chars(&text).saturating_sub(unmarked_chars(&clean));
        let merit = (hidden, !text.contains(char::REPLACEMENT_CHARACTER));
        if best.as_ref().is_none_or(|(best, _, _)| merit > *best) {
            best = Some((merit, reading, clean));
        }
    }
    best.map_or(content, |(_, reading, clean)| reading.encode(&clean).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_in_any_encoding_and_the_rest_is_kept() {
        let wide = |bytes, is_big_endian| Reading::Wide { bytes, is_big_endian };
        for (reading, around, secret) in [
            (Reading::Utf8, "日本", "pässwörd-1"),
            (wide(2, false), "\u{feff}é😀", "pässwörd-1"),
            (wide(2, false), "é", "password-1"),
            (wide(2, true), "é", "password-1"),
            (wide(4, false), "\u{feff}é", "pässwörd-1"),
            (Reading::Legacy(WINDOWS_1252), "€é", "pässwörd-1"),
            (Reading::Legacy(WINDOWS_1251), "Имя", "пароль-123"),
            (Reading::Legacy(SHIFT_JIS), "名前", "ひみつ-123"),
            (Reading::Legacy(SHIFT_JIS), "名前", "password-1"),
        ] {
            let file = |middle: &str| Bytes::from(reading.encode(&format!("{around},{middle},{around}")));
            let redact = |text: &str| text.replace(secret, "<secret:key>");
            assert_eq!(redact_file(file(secret), redact), file("<secret:key>"), "{around} {secret}");
            assert_eq!(redact_file(file("none"), redact), file("none"));
        }
    }
}
