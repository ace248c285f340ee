//! The actor's seat. A solver runs in a thread of its own, reads the prompt's lines, and waits while it is answered.

use std::{
    cell::RefCell,
    sync::mpsc::{Receiver, SyncSender, sync_channel},
};

use regex::Regex;
use serde_json::{Value, json};

use crate::harness::Asked;

const MAX_BATCH: usize = 10;

/// The groups of the first match. One that took no part is empty.
#[track_caller]
pub fn capture(text: &str, pattern: &str) -> Vec<String> {
    let Some(groups) = Regex::new(pattern).unwrap().captures(text) else { panic!("no {pattern} in {text}") };
    groups.iter().skip(1).map(|group| group.map_or("", |group| group.as_str()).to_owned()).collect()
}

pub fn numbers(text: &str) -> Vec<i64> {
    let words = text.split(|character: char| !character.is_ascii_digit() && character != '-');
    words.filter_map(|word| word.parse().ok()).collect()
}

/// The JSON string that `text` starts with.
fn unquote(text: &str) -> String {
    serde_json::Deserializer::from_str(text).into_iter().next().and_then(Result::ok).unwrap_or_default()
}

#[derive(Debug, Clone)]
pub struct Line {
    pub reference: String,
    pub kind: String,
    pub name: String,
    /// All that follows the reference.
    pub words: String,
}

impl Line {
    fn parse(line: &str) -> Option<Self> {
        let (reference, words) = line.trim_start_matches([' ', '-']).strip_prefix('[')?.split_once("] ")?;
        let (kind, rest) = words.split_once(' ').unwrap_or((words, ""));
        Some(Self { reference: reference.into(), kind: kind.into(), name: unquote(rest), words: words.into() })
    }

    pub fn has(&self, words: &str) -> bool {
        self.words.contains(words)
    }

    pub fn value(&self) -> String {
        self.words.split_once(" value=").map(|(_, value)| unquote(value)).unwrap_or_default()
    }

    /// Left, top, width and height.
    pub fn place(&self) -> [i64; 4] {
        numbers(self.words.rsplit_once("box=").unwrap().1).try_into().unwrap()
    }

    pub fn middle(&self) -> [i64; 2] {
        let [x, y, width, height] = self.place();
        [x + width / 2, y + height / 2]
    }

    pub fn color(&self) -> String {
        self.words.split_once("color=#").map(|(_, rest)| rest[..6].to_owned()).unwrap_or_default()
    }

    /// An action on it, with more fields.
    pub fn action(&self, action: &str, mut fields: Value) -> Value {
        (fields["action"], fields["ref"]) = (action.into(), self.reference.as_str().into());
        fields
    }

    pub fn click(&self) -> Value {
        self.action("click", json!({}))
    }

    pub fn fill(&self, text: impl ToString) -> Value {
        self.action("type", json!({"text": text.to_string()}))
    }
}

/// The model server's end.
pub struct Player {
    prompts: SyncSender<String>,
    replies: Receiver<Value>,
}

impl Player {
    pub fn new(name: &str, solve: fn(&Seat)) -> Self {
        let ((prompts, heard), (said, replies)) = (sync_channel::<String>(1), sync_channel(1));
        let solving = std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            let Ok(turn) = heard.recv() else { return };
            let task = turn.lines().find_map(Line::parse).unwrap().name;
            let seat = Seat { task, turn: RefCell::new(turn), heard, said };
            solve(&seat);
            seat.said.send(json!({"done": true})).unwrap();
        });
        solving.unwrap();
        Self { prompts, replies }
    }

    pub fn answer(&self, asked: &Asked) -> Value {
        let content = &asked.body["messages"].as_array().unwrap().last().unwrap()["content"];
        let _ = self.prompts.send(content.as_str().or(content[0]["text"].as_str()).unwrap().to_owned());
        self.replies.recv().unwrap_or_else(|_| json!({"give_up": "The solver has failed."}))
    }
}

pub struct Seat {
    /// The page's first line.
    pub task: String,
    /// The prompt's last turn.
    turn: RefCell<String>,
    heard: Receiver<String>,
    said: SyncSender<Value>,
}

impl Seat {
    fn say(&self, reply: Value) {
        self.said.send(reply).unwrap();
        self.turn.replace(self.heard.recv().expect("the run has ended"));
    }

    pub fn act(&self, actions: impl IntoIterator<Item = Value>) {
        for batch in Vec::from_iter(actions).chunks(MAX_BATCH) {
            self.say(json!({"actions": batch}));
        }
    }

    /// The groups of a pattern in the task.
    #[track_caller]
    pub fn asks(&self, pattern: &str) -> Vec<String> {
        capture(&self.task, pattern)
    }

    /// The task's last quoted words.
    pub fn quoted(&self) -> String {
        self.task.rsplit('"').nth(1).unwrap().to_owned()
    }

    pub fn number(&self, index: usize) -> i64 {
        numbers(&self.task)[index]
    }

    /// The groups of a pattern in the prompt's last turn.
    pub fn told(&self, pattern: &str) -> Vec<String> {
        capture(&self.turn.borrow(), pattern)
    }

    fn shown_after(&self, heading: &str) -> Option<Vec<Line>> {
        Some(self.turn.borrow().rsplit_once(heading)?.1.lines().filter_map(Line::parse).skip(1).collect())
    }

    /// The page below the task, with each line's place.
    pub fn placed(&self) -> Vec<Line> {
        self.shown_after("The lines that you asked for:").unwrap_or_else(|| {
            self.say(json!({"look": {"boxes": true}}));
            self.placed()
        })
    }

    /// The page below the task. A turn that gives only changes does not give their order, so it is asked for whole.
    pub fn lines(&self) -> Vec<Line> {
        let whole = self.shown_after("The lines that you asked for:").or_else(|| self.shown_after("The page now:"));
        whole.unwrap_or_else(|| self.placed())
    }

    pub fn all(&self, words: &str) -> Vec<Line> {
        self.lines().into_iter().filter(|line| line.has(words)).collect()
    }

    pub fn wait(&self, seconds: f64) {
        self.act([json!({"action": "wait", "seconds": seconds})]);
    }

    /// The first line that passes the test, once there is one.
    #[track_caller]
    pub fn until(&self, test: impl Fn(&Line) -> bool) -> Line {
        for tries in 1..=6 {
            if let Some(line) = self.lines().into_iter().find(&test) {
                return line;
            }
            self.wait(0.1 * f64::from(tries * tries));
        }
        panic!("it is not in {:#?}", self.lines().iter().map(|line| &line.words).collect::<Vec<_>>());
    }

    #[track_caller]
    pub fn first(&self, words: &str) -> Line {
        self.until(|line| line.has(words))
    }

    /// The first control with that name.
    #[track_caller]
    pub fn named(&self, name: &str) -> Line {
        self.until(|line| line.name == name && line.kind != "text")
    }

    /// The first line with `words` after the first with `start`.
    #[track_caller]
    pub fn after(&self, start: &str, words: &str) -> Line {
        self.lines().into_iter().skip_while(|line| !line.has(start)).skip(1).find(|line| line.has(words)).unwrap()
    }

    pub fn click(&self, line: &Line) {
        self.act([line.click()]);
    }

    #[track_caller]
    pub fn press(&self, name: &str) {
        self.click(&self.named(name));
    }

    /// Takes the actions, and presses Submit.
    pub fn submit(&self, actions: impl IntoIterator<Item = Value>) {
        let submit = self.named("Submit").click();
        self.act(actions.into_iter().chain([submit]));
    }

    /// Types into the last text field, and presses Submit.
    pub fn answer(&self, text: impl ToString) {
        self.submit([self.all("textbox").last().unwrap().fill(text)]);
    }
}
