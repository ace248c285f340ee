//! The closed schemas of the models' replies. What does not fit is never acted on, and no text is ever evaluated.

use std::time::Duration;

use bytes::Bytes;
use paddock_proto::{step::Action, type_action::Content, *};
use paddock_shared::{Failure, budget::to_proto, text::clip};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::view::Look;
use crate::run::Runner;

const MAX_UNUSABLE_REPLIES: u32 = 3;
/// More white space than this after the JSON is a model that has run away.
const MAX_TRAILING_BYTES: usize = 100;

/// A reply that can say why it is of no use although it parses.
pub trait Usable: DeserializeOwned {
    fn flaw(&self) -> Option<Failure> {
        None
    }
}

pub struct Question {
    pub role: ModelRole,
    pub turns: Vec<String>,
    pub picture: Bytes,
    pub replan: bool,
}

impl Question {
    pub fn new(role: ModelRole, turns: Vec<String>) -> Self {
        Self { role, turns, picture: Bytes::new(), replan: false }
    }

    /// The reply, parsed and as it was written. Each try is charged, and has a step's time.
    pub async fn ask<T: Usable>(self, runner: &Runner) -> Result<(T, String), Failure> {
        let system = match self.role {
            ModelRole::Planner => include_str!("prompts/planner.txt"),
            ModelRole::Actor => include_str!("prompts/actor.txt"),
            _ => include_str!("prompts/checker.txt"),
        };
        let mut prompt = Prompt { system: system.to_owned(), turns: self.turns, picture: self.picture };
        let mut tries = 0;
        loop {
            let deadline = runner.interrupts.step_deadline();
            let call = runner.link.call_model(self.role, prompt.clone(), deadline, self.replan && tries == 0);
            let text = runner.interrupts.guard(deadline, call).await?;
            let flaw = match parse::<T>(&text) {
                Ok(reply) => return Ok((reply, text.trim().to_owned())),
                Err(flaw) => flaw,
            };
            tries += 1;
            if tries == MAX_UNUSABLE_REPLIES {
                return Err(Failure::new(
                    flaw.reason,
                    format!("the {} gave {tries} unusable replies in a row; in the last, {flaw}", self.role.word()),
                ));
            }
            if let Some(last) = prompt.turns.last_mut() {
                last.push_str(&format!("\n\nYour last reply could not be used: {flaw}. Reply again with one short JSON object and nothing else."));
            }
        }
    }
}

fn parse<T: Usable>(text: &str) -> Result<T, Failure> {
    let unusable = |cause: String| Failure::new(Reason::ModelFailed, clip(&cause, 300));
    if text.trim().is_empty() || text.len() - text.trim_end().len() > MAX_TRAILING_BYTES {
        return Err(unusable("it was empty or ran into the length limit".to_owned()));
    }
    let reply: T =
        serde_json::from_str(text).map_err(|error| unusable(format!("it was not the JSON asked for ({error})")))?;
    reply.flaw().map_or(Ok(reply), Err)
}

#[derive(Deserialize)]
pub struct Plan {
    pub plan: Vec<String>,
}

impl Usable for Plan {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verdict {
    #[serde(default)]
    pub reasoning: String,
    #[serde(default)]
    pub steps: Vec<bool>,
    pub met: bool,
    pub held_before: Option<bool>,
    pub shows: Option<String>,
}

impl Usable for Verdict {}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Move {
    pub reasoning: String,
    pub actions: Vec<Chosen>,
    pub expect: Option<String>,
    pub done: bool,
    pub output: Option<Map<String, Value>>,
    pub look: Option<Look>,
    pub replan: Option<String>,
    pub give_up: Option<String>,
}

impl Usable for Move {
    fn flaw(&self) -> Option<Failure> {
        let does_something = !self.actions.is_empty()
            || self.done
            || self.look.is_some()
            || self.replan.is_some()
            || self.give_up.is_some();
        (!does_something).then(|| Failure::new(Reason::AgentStuck, "it had no actions and was not done"))
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Pay,
    Order,
    Send,
    Delete,
    Submit,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Accept,
    Dismiss,
    /// For a prompt.
    Text(String),
}

/// Pixels to the right and down.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Pixels(f64, f64);

impl From<Pixels> for Offset {
    fn from(Pixels(x, y): Pixels) -> Self {
        Self { x: x.round() as i32, y: y.round() as i32 }
    }
}

/// A click of any kind.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Press {
    r#ref: String,
    at: Option<Pixels>,
    hold: Option<String>,
    effect: Option<Effect>,
    dialog: Option<Answer>,
}

/// The same actions that a caller can write, with references in place of targets.
#[derive(Debug, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum Chosen {
    Click(Press),
    DoubleClick(Press),
    RightClick(Press),
    Highlight {
        r#ref: String,
        text: Option<String>,
    },
    Type {
        r#ref: String,
        text: Option<String>,
        secret: Option<String>,
    },
    Hover {
        r#ref: String,
        at: Option<Pixels>,
    },
    Drag {
        r#ref: String,
        at: Option<Pixels>,
        to: Option<String>,
        to_at: Option<Pixels>,
        by: Option<Pixels>,
        hold: Option<String>,
        effect: Option<Effect>,
        dialog: Option<Answer>,
    },
    Scroll {
        r#ref: Option<String>,
        by: Option<i32>,
        across: Option<i32>,
    },
    Press {
        key: String,
        effect: Option<Effect>,
        dialog: Option<Answer>,
    },
    Select {
        r#ref: String,
        option: String,
        effect: Option<Effect>,
        dialog: Option<Answer>,
    },
    Goto {
        url: String,
        effect: Option<Effect>,
    },
    Wait {
        seconds: f64,
    },
    Check {
        text: Option<String>,
        absent: Option<String>,
        url: Option<String>,
    },
    Extract {
        r#ref: Option<String>,
        r#as: String,
        pattern: Option<String>,
    },
}

impl Chosen {
    /// Each with the place on its element, if one is given.
    pub fn references(&self) -> Vec<(&String, Option<Offset>)> {
        match self {
            Self::Click(Press { r#ref, at, .. })
            | Self::DoubleClick(Press { r#ref, at, .. })
            | Self::RightClick(Press { r#ref, at, .. })
            | Self::Hover { r#ref, at } => vec![(r#ref, at.map(Offset::from))],
            Self::Type { r#ref, .. } | Self::Highlight { r#ref, .. } | Self::Select { r#ref, .. } => {
                vec![(r#ref, None)]
            }
            Self::Drag { r#ref, at, to, to_at, .. } => [(Some(r#ref), at), (to.as_ref(), to_at)]
                .into_iter()
                .filter_map(|(name, at)| Some((name?, at.map(Offset::from))))
                .collect(),
            Self::Scroll { r#ref, .. } | Self::Extract { r#ref, .. } => r#ref.iter().map(|name| (name, None)).collect(),
            Self::Press { .. } | Self::Goto { .. } | Self::Wait { .. } | Self::Check { .. } => Vec::new(),
        }
    }

    /// `targets` stand for [`Chosen::references`]. The step has yet to be validated.
    pub fn into_step(self, targets: Vec<Target>) -> Step {
        let mut targets = targets.into_iter();
        let mut target = || targets.next();
        let hold = match &self {
            Self::Click(Press { hold, .. })
            | Self::DoubleClick(Press { hold, .. })
            | Self::RightClick(Press { hold, .. })
            | Self::Drag { hold, .. } => hold.iter().flat_map(|keys| keys.split('+')).map(str::to_owned).collect(),
            _ => Vec::new(),
        };
        let (action, effect, dialog) = match self {
            Self::Click(press) => (Action::Click(target().unwrap_or_default()), press.effect, press.dialog),
            Self::DoubleClick(press) => (Action::DoubleClick(target().unwrap_or_default()), press.effect, press.dialog),
            Self::RightClick(press) => (Action::RightClick(target().unwrap_or_default()), press.effect, press.dialog),
            Self::Highlight { text, .. } => {
                (Action::Highlight(HighlightAction { from: target(), text: text.unwrap_or_default() }), None, None)
            }
            Self::Type { text, secret, .. } => (
                Action::Type(TypeAction {
                    into: target(),
                    content: secret.map(Content::Secret).or(text.map(Content::Text)),
                }),
                None,
                None,
            ),
            Self::Hover { .. } => (Action::Hover(target().unwrap_or_default()), None, None),
            Self::Drag { by, effect, dialog, .. } => {
                (Action::Drag(DragAction { from: target(), to: target(), by: by.map(Offset::from) }), effect, dialog)
            }
            Self::Scroll { by, across, .. } => (
                Action::Scroll(ScrollAction {
                    to: target(),
                    by: by.unwrap_or(0),
                    across: across.unwrap_or(0),
                    through: None,
                }),
                None,
                None,
            ),
            Self::Press { key, effect, dialog } => (Action::Press(key), effect, dialog),
            Self::Select { option, effect, dialog, .. } => {
                (Action::Select(SelectAction { from: target(), option }), effect, dialog)
            }
            Self::Goto { url, effect } => (Action::Goto(url), effect, None),
            Self::Wait { seconds } => (
                Action::Wait(Duration::try_from_secs_f64(seconds).ok().and_then(to_proto).unwrap_or_default()),
                None,
                None,
            ),
            Self::Check { text, absent, url } => {
                let [text, absent, url] = [text, absent, url].map(Option::unwrap_or_default);
                (Action::Check(Condition { text, absent, url, that: String::new() }), None, None)
            }
            Self::Extract { r#as, pattern, .. } => (
                Action::Extract(ExtractAction { from: target(), pattern: pattern.unwrap_or_default(), r#as }),
                None,
                None,
            ),
        };
        let effect = match effect {
            Some(Effect::Pay) => EffectKind::Pay,
            Some(Effect::Order) => EffectKind::Order,
            Some(Effect::Send) => EffectKind::Send,
            Some(Effect::Delete) => EffectKind::Delete,
            Some(Effect::Submit) | None => EffectKind::Unspecified,
        };
        let (dialog, answer) = match dialog {
            None => (Dialog::Unspecified, None),
            Some(Answer::Accept) => (Dialog::Accept, None),
            Some(Answer::Dismiss) => (Dialog::Dismiss, None),
            Some(Answer::Text(text)) => (Dialog::Accept, Some(text)),
        };
        Step { action: Some(action), effect: effect.into(), dialog: dialog.into(), answer, hold, ..Step::default() }
    }
}
