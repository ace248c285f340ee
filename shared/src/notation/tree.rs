//! YAML or JSON as a tree that keeps each value's line and its text as written. What a value means is left to the
//! schema, so `text: 01234` and `option: no` stay what they look like.

use std::{collections::HashMap, rc::Rc};

use granit_parser::{Event, Parser, ScalarStyle};

/// A run nests about six deep, and a JSON Schema perhaps twenty.
const MAX_DEPTH: usize = 30;
/// With aliases written out. A run of a thousand steps has about ten thousand.
const MAX_VALUES: usize = 200_000;
/// With aliases and variables written out: four times the largest spec.
const MAX_TEXT_BYTES: usize = 4 << 20;
/// Each is part of the path of every value under it.
const MAX_KEY_BYTES: usize = 512;

/// What is wrong with a file, and where.
#[derive(Debug)]
pub struct Flaw {
    pub line: usize,
    pub message: String,
}

pub struct Node {
    pub line: usize,
    pub value: Value,
    /// How many values it stands for.
    size: usize,
    bytes: usize,
    depth: usize,
}

pub enum Value {
    Text {
        text: String,
        is_quoted: bool,
        runs_into_comment: bool,
    },
    List(Vec<Rc<Node>>),
    /// Each key with its line.
    Map(Vec<(String, usize, Rc<Node>)>),
}

impl Node {
    fn text(line: usize, text: String, is_quoted: bool, runs_into_comment: bool) -> Self {
        Self { line, size: 1, bytes: text.len(), depth: 0, value: Value::Text { text, is_quoted, runs_into_comment } }
    }

    pub fn flaw(&self, message: impl Into<String>) -> Flaw {
        Flaw { line: self.line, message: message.into() }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.value, Value::Text { text, is_quoted: false, .. } if ["", "~", "null", "Null", "NULL"].contains(&text.as_str()))
    }
}

/// A list or a map whose end has not been read yet.
struct Unfinished {
    line: usize,
    anchor: usize,
    is_map: bool,
    children: Vec<Rc<Node>>,
}

impl Unfinished {
    fn finish(self) -> Result<Node, Flaw> {
        let size = 1 + self.children.iter().map(|child| child.size).sum::<usize>();
        let depth = 1 + self.children.iter().map(|child| child.depth).max().unwrap_or(0);
        let bytes = self.children.iter().map(|child| child.bytes).sum();
        if size > MAX_VALUES || bytes > MAX_TEXT_BYTES || depth > MAX_DEPTH {
            return Err(too_large(self.line));
        }
        if !self.is_map {
            return Ok(Node { line: self.line, value: Value::List(self.children), size, bytes, depth });
        }
        let (mut entries, mut lines) = (Vec::new(), HashMap::new());
        for [key, value] in self.children.as_chunks().0 {
            let Value::Text { text, .. } = &key.value else {
                return Err(
                    key.flaw("a key must be a word; if this is text that starts with `{` or `[`, put it in quotes")
                );
            };
            if text.len() > MAX_KEY_BYTES {
                return Err(key.flaw(format!("a key is longer than {MAX_KEY_BYTES} bytes; shorten it")));
            }
            if let Some(first) = lines.insert(text, key.line) {
                return Err(key.flaw(format!(
                    "`{text}` is already given on line {first}; remove one, or start a new step with `- `"
                )));
            }
            entries.push((text.clone(), key.line, value.clone()));
        }
        Ok(Node { line: self.line, value: Value::Map(entries), size, bytes, depth })
    }
}

fn too_large(line: usize) -> Flaw {
    Flaw {
        line,
        message: format!(
            "the file nests more than {MAX_DEPTH} deep, or holds more than {MAX_VALUES} values or {MAX_TEXT_BYTES} bytes of text; simplify it"
        ),
    }
}

/// The parser trips on what is pasted from a web page or a chat up to two lines later, and in words that hide the cause.
fn syntax_flaw(lines: &[&str], line: usize, complaint: &str) -> Flaw {
    let pasted = (line.saturating_sub(2).max(1)..=line).find_map(|line| {
        let text = lines.get(line - 1)?.trim_start_matches([' ', '\t']);
        let fix = if text.starts_with("```") {
            "remove the ``` lines around the run"
        } else if text.starts_with("//") || text.starts_with("/*") {
            "start a comment with `#`"
        } else if text.starts_with('\u{a0}') || text.contains(":\u{a0}") || text.starts_with("-\u{a0}") {
            "replace the no-break space with a plain one"
        } else {
            return None;
        };
        Some((line, fix))
    });
    let usual = match lines.get(line.saturating_sub(1)).is_some_and(|text| text.contains("${")) {
        true => "between `{` and `}`, put quotes around text that holds a variable",
        false => "indent with spaces, and put quotes around text that holds `: ` or starts with a symbol",
    };
    let (line, fix) = pasted.unwrap_or((line, usual));
    Flaw { line, message: format!("this is not valid YAML or JSON: {complaint}; {fix}") }
}

/// It has no lines.
pub fn of_json(json: serde_json::Value) -> Result<Rc<Node>, Flaw> {
    let parent = |is_map, children: Vec<serde_json::Value>| {
        let children = children.into_iter().map(of_json).collect::<Result<_, _>>()?;
        Unfinished { line: 0, anchor: 0, is_map, children }.finish()
    };
    Ok(Rc::new(match json {
        serde_json::Value::Array(items) => parent(false, items)?,
        serde_json::Value::Object(fields) => {
            parent(true, fields.into_iter().flat_map(|(key, value)| [key.into(), value]).collect())?
        }
        serde_json::Value::String(text) => Node::text(0, text, true, false),
        other => Node::text(0, other.to_string(), false, false),
    }))
}

/// Nothing for a file that holds no value.
pub fn parse(source: &str, expand: impl Fn(&str) -> Result<Option<String>, String>) -> Result<Option<Rc<Node>>, Flaw> {
    let lines: Vec<&str> = source.lines().collect();
    let (mut open, mut anchors, mut root): (Vec<Unfinished>, HashMap<usize, Rc<Node>>, _) =
        (Vec::new(), HashMap::new(), None);
    for event in Parser::new_from_str(source) {
        let (event, span) =
            event.map_err(|error| syntax_flaw(&lines, error.marker().line(), &error.info().to_string()))?;
        let line = span.start.line();
        let (node, anchor) = match event {
            Event::SequenceStart { .. } | Event::MappingStart { .. } if open.len() >= MAX_DEPTH => {
                return Err(too_large(line));
            }
            Event::SequenceStart { anchor_id: anchor, .. } | Event::MappingStart { anchor_id: anchor, .. } => {
                open.push(Unfinished {
                    line,
                    anchor,
                    is_map: matches!(event, Event::MappingStart { .. }),
                    children: Vec::new(),
                });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(unfinished) = open.pop() else { continue };
                let anchor = unfinished.anchor;
                (Rc::new(unfinished.finish()?), anchor)
            }
            Event::Scalar { tag: Some(tag), .. } if !tag.is_yaml_core_schema() => {
                return Err(Flaw {
                    line,
                    message: "YAML takes a word that starts with `!` for a tag; put the text in quotes".to_owned(),
                });
            }
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_quoted = !matches!(style, ScalarStyle::Plain { .. });
                let rest = lines
                    .get(span.end.line().saturating_sub(1))
                    .filter(|text| !is_quoted && text.len() < 4096)
                    .map(|text| text.chars().skip(span.end.col()));
                let mut rest = rest.into_iter().flatten().skip_while(|character| *character == ' ');
                let runs_into_comment =
                    rest.next() == Some('#') && rest.next().is_some_and(|next| !next.is_whitespace());
                let expanded = expand(&value).map_err(|message| Flaw { line, message })?;
                let is_quoted = is_quoted || expanded.is_some();
                let text = expanded.unwrap_or_else(|| value.into_owned());
                (Rc::new(Node::text(line, text, is_quoted, runs_into_comment)), anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let node = anchors
                    .get(&anchor_id)
                    .ok_or_else(|| Flaw { line, message: "an alias cannot refer to what it is in".to_owned() })?;
                (node.clone(), 0)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.is_null() => {}
            None if root.is_some() => {
                return Err(node.flaw("a second document starts here; put each run in a file of its own"));
            }
            None => root = Some(node),
        }
    }
    Ok(root)
}
