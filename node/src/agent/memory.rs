//! What the agent must remember within a step of the spec. It goes into checkpoints, so a resumed run has it too.

use std::collections::{BTreeMap, BTreeSet};

use paddock_proto::{Step, step::Action, type_action::Content};
use paddock_shared::{describe, digest, text::clip};
use serde::{Deserialize, Serialize};

/// The newest lines of the history are shown, and every older one that had an effect.
const SHOWN_LINES: usize = 20;
const MAX_LINE_CHARS: usize = 500;

#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    pub plan: Vec<String>,
    /// Each with whether it had an effect.
    history: Vec<(String, bool)>,
    /// What was last put into each field.
    inputs: BTreeMap<String, String>,
    /// Marks of the actions that may have worked and must not be done again as they were.
    pub spent: BTreeSet<String>,
}

impl Memory {
    pub fn note(&mut self, line: &str, had_effect: bool) {
        self.history.push((clip(line, MAX_LINE_CHARS), had_effect));
    }

    /// Takes back the last note.
    pub fn unnote(&mut self) {
        self.history.pop();
    }

    pub fn len(&self) -> usize {
        self.history.len()
    }

    pub fn history_from(&self, first: usize) -> Vec<String> {
        let recent = self.history.len().saturating_sub(SHOWN_LINES);
        let shown = self
            .history
            .iter()
            .enumerate()
            .skip(first)
            .filter(|(index, (_, had_effect))| *had_effect || *index >= recent);
        shown.map(|(_, (line, _))| line.clone()).collect()
    }

    pub fn note_input(&mut self, step: &Step) {
        let (field, value) = match &step.action {
            Some(Action::Type(typing)) => {
                (&typing.into, typing.content.as_ref().map(|(Content::Text(value) | Content::Secret(value))| value))
            }
            Some(Action::Select(select)) => (&select.from, Some(&select.option)),
            Some(Action::Click(toggle)) if matches!(toggle.role.as_str(), "checkbox" | "radio" | "switch") => {
                let field = describe::target(toggle);
                if self.inputs.remove(&field).is_none() {
                    self.inputs.insert(field, String::new());
                }
                return;
            }
            _ => return,
        };
        self.inputs.extend(field.as_ref().map(describe::target).zip(value.cloned()));
    }

    /// The same for two actions only if they work the same control on the same page with the same input.
    pub fn mark(&self, url: &str, action: &str) -> String {
        digest([url, action].into_iter().chain(self.inputs.iter().flat_map(|(field, value)| [field.as_str(), value])))
    }
}
