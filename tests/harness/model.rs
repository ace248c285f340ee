//! A scripted model: an HTTP server that answers in any provider's wire format, and keeps what it was asked.

use std::process::Command;

use serde_json::{Value, json};

use super::{Reply, Seen, Site, text};

/// One call, as the model got it.
pub struct Asked {
    pub body: Value,
    /// `planner`, `actor` or `checker`.
    pub role: String,
    /// All that it was shown but its instructions.
    pub text: String,
    /// How many calls of the same role came before it.
    pub earlier: usize,
}

fn text_of(content: &Value) -> String {
    content.as_str().or(content[0]["text"].as_str()).unwrap_or_default().to_owned()
}

impl Asked {
    fn new(seen: &Seen, earlier: impl Fn(&str) -> usize) -> Self {
        let body: Value = serde_json::from_str(&seen.body).unwrap();
        let mut turns: Vec<String> =
            body["messages"].as_array().unwrap().iter().map(|message| text_of(&message["content"])).collect();
        let system = if body["system"].is_null() { turns.remove(0) } else { text_of(&body["system"]) };
        let role = system.split(' ').nth(3).unwrap().to_owned();
        Self { body, earlier: earlier(&role), role, text: turns.join("\n") }
    }

    /// The reference on the last line that holds `words`.
    #[track_caller]
    pub fn reference(&self, words: &str) -> String {
        let line = self
            .text
            .lines()
            .rfind(|line| line.contains("[e") && line.contains(words))
            .unwrap_or_else(|| panic!("no {words} in {}", self.text));
        line.split(['[', ']']).nth(1).unwrap().to_owned()
    }

    pub fn click(&self, words: &str) -> Value {
        json!({"action": "click", "ref": self.reference(words)})
    }

    pub fn has_picture(&self) -> bool {
        self.body["messages"].as_array().unwrap().last().unwrap()["content"][1].is_object()
    }

    /// What a planner that plans little, and a checker that agrees with everything, would say.
    pub fn agree(&self) -> Reply {
        match self.role.as_str() {
            "planner" => says(json!({"plan": ["Do it"]})),
            _ => says(
                json!({"reasoning": "It looks right.", "steps": vec![true; 10], "met": true, "held_before": false}),
            ),
        }
    }
}

/// A body that reads the same in OpenAI's format and in Anthropic's.
pub fn completion(content: &str) -> Value {
    json!({
        "choices": [{"message": {"content": content}, "finish_reason": "stop"}],
        "content": [{"type": "text", "text": content}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "input_tokens": 100, "output_tokens": 10},
    })
}

pub fn says(reply: Value) -> Reply {
    text(200, completion(&reply.to_string()).to_string())
}

pub struct Model(pub Site);

impl Model {
    pub fn new(answer: impl Fn(&Asked) -> Reply + Send + Sync + 'static) -> Self {
        let roles = std::sync::Mutex::new(Vec::new());
        Self(Site::new(move |seen| {
            let asked = Asked::new(seen, |role| roles.lock().unwrap().iter().filter(|other| *other == role).count());
            roles.lock().unwrap().push(asked.role.clone());
            answer(&asked)
        }))
    }

    /// Only the actor is scripted.
    pub fn acting(act: impl Fn(&Asked) -> Value + Send + Sync + 'static) -> Self {
        Self::new(move |asked| if asked.role == "actor" { says(act(asked)) } else { asked.agree() })
    }

    pub fn calls(&self, role: &str) -> Vec<Asked> {
        self.0.seen().iter().map(|seen| Asked::new(seen, |_| 0)).filter(|asked| asked.role == role).collect()
    }

    /// At a dollar for a million tokens, so a call that reports its usage costs $0.00011.
    pub fn flags(&self) -> Vec<String> {
        let url = format!("http://127.0.0.1:{}/v1", self.0.port);
        ["--model", "scripted", "--model-url", &url, "--model-price", "1/1", "--model-zero-retention"]
            .map(String::from)
            .into()
    }

    pub fn drive(&self, mut command: Command) -> super::Ended {
        super::Process::start(command.args(self.flags()).env("PADDOCK_MODEL_KEY", "the-models-key")).wait()
    }

    pub fn run(&self, site: &Site, rest: &str) -> super::Ended {
        let workspace = super::Workspace::new();
        self.drive(workspace.command(site, rest))
    }
}
