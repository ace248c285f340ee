//! Keys and chords as `press` takes them: `Enter`, `a`, `Control+Shift+Tab`.

use std::str::FromStr;

use crate::Failure;

const NAMED: [&str; 31] = [
    "Enter",
    "Tab",
    "Escape",
    "Backspace",
    "Delete",
    "Insert",
    "Space",
    "Home",
    "End",
    "PageUp",
    "PageDown",
    "ArrowUp",
    "ArrowDown",
    "ArrowLeft",
    "ArrowRight",
    "F1",
    "F2",
    "F3",
    "F4",
    "F5",
    "F6",
    "F7",
    "F8",
    "F9",
    "F10",
    "F11",
    "F12",
    "Alt",
    "Control",
    "Meta",
    "Shift",
];
/// In the order of their bits in the DevTools protocol.
pub const MODIFIERS: [&str; 4] = ["Alt", "Control", "Meta", "Shift"];
const ALIASES: [(&str, &str); 11] = [
    ("return", "Enter"),
    ("esc", "Escape"),
    ("del", "Delete"),
    ("ctrl", "Control"),
    ("cmd", "Meta"),
    ("command", "Meta"),
    ("option", "Alt"),
    ("up", "ArrowUp"),
    ("down", "ArrowDown"),
    ("left", "ArrowLeft"),
    ("right", "ArrowRight"),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chord {
    pub modifiers: Vec<&'static str>,
    /// The key's `KeyboardEvent.key`.
    pub key: String,
}

fn named(text: &str) -> Option<&'static str> {
    let alias = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(text)).map(|(_, name)| *name);
    alias.or_else(|| NAMED.into_iter().find(|name| name.eq_ignore_ascii_case(text)))
}

/// The keys of a step's `hold`, each as its bit.
pub fn held_bits(keys: &[String]) -> Result<i64, Failure> {
    keys.iter().try_fold(0, |bits, key| match MODIFIERS.iter().position(|name| Some(*name) == named(key.trim())) {
        Some(bit) => Ok(bits | 1 << bit),
        None => Err(Failure::invalid(format!("{key:?} cannot be held; list any of Alt, Control, Meta and Shift"))),
    })
}

impl FromStr for Chord {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        let invalid = || {
            Failure::invalid(format!(
                "{text:?} is not a key; write one character, a name such as Enter, Tab, Escape or ArrowDown, \
                 or a chord such as Control+a"
            ))
        };
        let (mut modifiers, mut rest) = (Vec::new(), text);
        while let Some((first, after)) = rest.split_once('+').filter(|(first, _)| !first.is_empty()) {
            modifiers.push(named(first.trim()).filter(|name| MODIFIERS.contains(name)).ok_or_else(invalid)?);
            rest = after.trim();
        }
        let key = match named(rest) {
            Some("Space") => " ",
            Some(name) => name,
            None if rest.chars().count() == 1 => rest,
            None => return Err(invalid()),
        };
        Ok(Self { modifiers, key: key.to_owned() })
    }
}
