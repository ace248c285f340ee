//! Real key input.

use chromiumoxide::{
    cdp::{
        browser_protocol::input::{DispatchKeyEventParams, DispatchKeyEventType as Kind, InsertTextParams},
        js_protocol::runtime::EvaluateParams,
    },
    keys::get_key_definition,
};
use futures::future::join_all;
use paddock_shared::{
    Failure,
    keys::{Chord, MODIFIERS},
};
use serde_json::json;

use super::{Page, World, events::Evaluated, unless_gone};

/// Masks and suggestions read keys, and no field that has them is longer. What comes before goes in at once.
const MAX_KEYED_CHARS: usize = 64;
/// These are typed in the time that it takes to ask who listens.
const FEW_CHARS: usize = 4;
const SHIFT: i64 = 8;

#[derive(PartialEq, Eq)]
pub enum ClipboardUse {
    Copy,
    Paste,
}

impl ClipboardUse {
    pub fn of(chord: &Chord) -> Option<Self> {
        let holds = |name| chord.modifiers.contains(&name);
        match (chord.key.as_str(), holds("Control") || holds("Meta"), holds("Shift")) {
            ("v" | "V", true, _) | ("Insert", _, true) => Some(Self::Paste),
            ("c" | "C" | "x" | "X" | "Insert", true, _) | ("Delete", false, true) => Some(Self::Copy),
            _ => None,
        }
    }
}

fn event(kind: Kind, key: &str, modifiers: i64) -> DispatchKeyEventParams {
    let known = get_key_definition(key);
    let text = match key {
        "Enter" => Some("\r".to_owned()),
        _ if key.chars().count() > 1 || modifiers & !SHIFT != 0 => None,
        _ if modifiers == SHIFT => Some(key.to_uppercase()),
        _ => Some(key.to_owned()),
    };
    // The table lists the numeric keypad's keys first.
    let (code, key_code) = match (key, known) {
        ("-", _) => ("Minus", 189),
        ("/", _) => ("Slash", 191),
        ("+", _) => ("Equal", 187),
        ("*", _) => ("Digit8", 56),
        ("ArrowUp" | "ArrowDown" | "PageUp" | "PageDown", Some(known)) => (key, known.key_code),
        (_, Some(known)) => (known.code, known.key_code),
        (_, None) => ("", 0),
    };
    DispatchKeyEventParams {
        key: Some(key.to_owned()),
        code: Some(code.to_owned()),
        windows_virtual_key_code: Some(key_code),
        modifiers: Some(modifiers),
        text: text.filter(|_| kind == Kind::KeyDown),
        ..DispatchKeyEventParams::new(kind)
    }
}

fn stroke(key: &str, modifiers: i64) -> [DispatchKeyEventParams; 2] {
    [event(Kind::KeyDown, key, modifiers), event(Kind::KeyUp, key, modifiers)]
}

impl Page {
    async fn send_keys(&self, events: Vec<DispatchKeyEventParams>) -> Result<(), Failure> {
        let sent: Vec<_> = events.into_iter().map(|event| self.call_tab(event)).collect::<Result<_, _>>()?;
        join_all(sent).await.into_iter().try_for_each(|answer| unless_gone(answer).map(drop))
    }

    pub async fn press(&self, chord: &Chord) -> Result<(), Failure> {
        let held =
            (0..).zip(MODIFIERS).filter(|(_, name)| chord.modifiers.contains(name)).map(|(bit, _)| 1 << bit).sum();
        let downs = chord.modifiers.iter().map(|name| event(Kind::KeyDown, name, held));
        let ups = chord.modifiers.iter().rev().map(|name| event(Kind::KeyUp, name, 0));
        let is_lower_case = chord.key.len() == 1 && chord.key.bytes().all(|byte| byte.is_ascii_lowercase());
        let key = if is_lower_case && held & SHIFT != 0 { chord.key.to_uppercase() } else { chord.key.clone() };
        let mut keys = stroke(&key, held);
        if ClipboardUse::of(chord) == Some(ClipboardUse::Paste) {
            // The page sees the chord. The browser, which goes by this number, does not paste.
            keys.iter_mut().for_each(|event| event.windows_virtual_key_code = None);
        }
        self.send_keys(downs.chain(keys).chain(ups).collect()).await
    }

    /// Presses a chord in the frame that has the focus. Copy, cut and paste use a clipboard of the run's own.
    pub async fn press_in(&self, world: &World, chord: &Chord) -> Result<(), Failure> {
        let clipboard_use = ClipboardUse::of(chord);
        if clipboard_use == Some(ClipboardUse::Copy)
            && let Some(text) = self.call(world, "selectedText", json!([])).await?
        {
            self.tracker.state.send_modify(|state| state.clipboard = text);
        }
        self.press(chord).await?;
        let text = self.tracker.state.borrow().clipboard.clone();
        if clipboard_use == Some(ClipboardUse::Paste)
            && !text.is_empty()
            && self.call(world, "offerPaste", json!([text])).await? == Some(true)
        {
            self.insert_text(&text).await?;
        }
        Ok(())
    }

    pub async fn press_key(&self, key: &str) -> Result<(), Failure> {
        self.send_keys(stroke(key, 0).into()).await
    }

    /// One input event, as from a paste or an input method.
    pub async fn insert_text(&self, text: &str) -> Result<(), Failure> {
        unless_gone(self.call_tab(InsertTextParams::new(text))?.await).map(drop)
    }

    /// In doubt, it does.
    async fn hears_typing(&self, world: &World) -> Result<bool, Failure> {
        let (Some(main), script) = (self.main_world(world), concat!("(", include_str!("js/listeners.js"), ")()"))
        else {
            return Ok(true);
        };
        let params =
            json!({"expression": script, "uniqueContextId": main, "includeCommandLineAPI": true, "silent": true});
        let answer = self.cdp().call_untyped::<_, Evaluated>(&world.session, EvaluateParams::IDENTIFIER, &params).await;
        Ok(unless_gone(answer)?.is_none_or(|answer| answer.result.value != false))
    }

    /// Into the focused field of `world`: key by key where a keyboard has the keys, unless nothing listens for them.
    /// A line break or a tab is inserted: its key would submit or leave.
    pub async fn type_text(&self, world: &World, text: &str) -> Result<(), Failure> {
        // An editor moves its caret some time after a line break, and keys that followed at once would land before it.
        if text.contains('\n') {
            return self.insert_text(text).await;
        }
        // One key is still pressed, since a page may ask whether a person has been active.
        let keyed = if text.len() > FEW_CHARS && !self.hears_typing(world).await? { 1 } else { MAX_KEYED_CHARS };
        let keyed_from = text.char_indices().rev().nth(keyed - 1).map_or(0, |(index, _)| index);
        let has_key = |(index, character): &(usize, char)| *index >= keyed_from && (' '..='~').contains(character);
        for run in text.char_indices().collect::<Vec<_>>().chunk_by(|a, b| has_key(a) == has_key(b)) {
            if has_key(&run[0]) {
                self.send_keys(run.iter().flat_map(|(_, character)| stroke(&character.to_string(), 0)).collect())
                    .await?;
            } else {
                self.insert_text(&run.iter().map(|(_, character)| character).collect::<String>()).await?;
            }
        }
        Ok(())
    }
}
