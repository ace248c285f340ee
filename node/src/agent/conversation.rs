//! What the planner and the actor are shown. On one page the actor's prompt only grows, by what has changed, so a
//! provider can cache its start.

use paddock_shared::spec::{SecretKind, ValidRun};
use serde_json::Value;

use super::{
    memory::Memory,
    view::{Fence, View},
};

/// Past this, the conversation starts afresh from the history and the page as it is.
const MAX_CONVERSATION_BYTES: usize = 32_000;

pub struct Conversation {
    /// The goal and what the run allows. It is the same in every call.
    brief: String,
    fence: Fence,
    turns: Vec<String>,
    seen: View,
    told: usize,
}

impl Conversation {
    pub fn new(goal: &str, run: &ValidRun, asks_for_output: bool) -> Self {
        let secrets: Vec<String> = run
            .secrets
            .iter()
            .map(|(name, secret)| {
                let kind = match secret.kind {
                    SecretKind::Password => " (for a password field)",
                    SecretKind::Totp(_) => {
                        " (types the current one-time code; in a row of boxes, type it into the first)"
                    }
                    SecretKind::Plain | SecretKind::Username => "",
                };
                format!("{name} {}", Value::from(secret.purpose.as_str())).replace(" \"\"", "") + kind
            })
            .collect();
        let mut brief = format!(
            "Goal: {goal}\nSites: {}\nSecrets: {}",
            run.spec.sites.join(", "),
            if secrets.is_empty() { "none".to_owned() } else { secrets.join(", ") }
        );
        if let Some(schema) = run.spec.output_schema.as_ref().filter(|_| asks_for_output) {
            brief += &format!(
                "\nThe output must fit this JSON Schema (extract gives only strings): {}",
                Value::from(paddock_proto::json::from_struct(schema))
            );
        }
        Self { brief, fence: Fence::default(), turns: Vec::new(), seen: View::default(), told: 0 }
    }

    /// Everything at once, in one turn.
    pub fn opening(&self, memory: &Memory, view: &View) -> String {
        let mut parts = vec![self.brief.clone()];
        parts.extend((!memory.plan.is_empty()).then(|| format!("Plan: {}", Value::from(memory.plan.clone()))));
        parts.extend((memory.len() > 0).then(|| format!("History:\n{}", self.fence.around(memory.history_from(0)))));
        parts.push(format!("The page now:\n{}", view.whole(&self.fence)));
        parts.join("\n")
    }

    pub fn restart(&mut self) {
        self.turns.clear();
    }

    /// The turns of the actor's next call. `part` is a part of the page that it has asked to see.
    pub fn next(&mut self, memory: &Memory, view: &View, part: Option<&View>) -> Vec<String> {
        let has_room =
            !self.turns.is_empty() && self.turns.iter().map(String::len).sum::<usize>() < MAX_CONVERSATION_BYTES;
        let mut turn = match view.changes(&self.seen, &self.fence).filter(|_| has_room) {
            Some(changes) => format!(
                "Results:\n{}\nHow the page has changed:\n{changes}",
                self.fence.around(memory.history_from(self.told))
            ),
            None => {
                self.restart();
                self.opening(memory, view)
            }
        };
        turn.extend(part.map(|part| format!("\nThe lines that you asked for:\n{}", part.whole(&self.fence))));
        self.turns.push(turn);
        (self.seen, self.told) = (view.clone(), memory.len());
        self.turns.clone()
    }

    pub fn heard(&mut self, reply: String) {
        self.turns.push(reply);
    }
}
