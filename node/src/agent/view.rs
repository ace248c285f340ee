//! The page as a model sees it: the frames within `sites`, capped, with references that stay the same for as long
//! as their elements live.

use std::collections::{HashMap, HashSet};

use futures::future::try_join_all;
use paddock_proto::Target;
use paddock_shared::Failure;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{page::Handle, run::Runner};

/// Of one view: about 4,000 tokens. Frames inside the page share a third of it.
const MAX_VIEW_CHARS: usize = 12_000;
const MAX_INDENT: usize = 6;

#[derive(Default)]
pub struct References {
    handles: Vec<Handle>,
    numbers: HashMap<(String, u32), usize>,
    /// For each document, the nodes that its scripts have been told listen for the mouse.
    listeners: HashMap<String, HashSet<i64>>,
}

impl References {
    fn name(&mut self, handle: Handle) -> String {
        let number = self.numbers.entry((handle.world.unique_id.clone(), handle.reference)).or_insert_with(|| {
            self.handles.push(handle);
            self.handles.len()
        });
        format!("e{number}")
    }

    pub fn handle(&self, name: &str) -> Option<&Handle> {
        self.handles.get(name.trim_matches(['[', ']']).strip_prefix('e')?.parse::<usize>().ok()?.checked_sub(1)?)
    }
}

/// Which part of a long page to show.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Look {
    pub find: String,
    pub from: usize,
    /// Each line says where its element is.
    pub boxes: bool,
    pub picture: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct View {
    /// Names the top document.
    pub document: String,
    pub url: String,
    title: String,
    pub lines: Vec<String>,
    /// What was left out, and how to get it.
    notes: Vec<String>,
}

#[derive(Deserialize)]
struct FrameView {
    title: String,
    lines: Vec<(i32, u32, String)>,
    total: usize,
    next: usize,
}

pub async fn look(runner: &mut Runner) -> Result<View, Failure> {
    look_at(runner, &Look::default()).await
}

pub async fn look_at(runner: &mut Runner, look: &Look) -> Result<View, Failure> {
    let page = &runner.context.page;
    let worlds = page.worlds().await?;
    let listed: Vec<_> = worlds.iter().filter(|world| page.is_within(world, &runner.run.rules)).collect();
    let (known, none) = (&mut runner.references.listeners, HashSet::new());
    let searches = listed.iter().map(|world| page.find_listeners(world, known.get(&world.unique_id).unwrap_or(&none)));
    let (_, found) = tokio::try_join!(page.open_new_closed_roots(), try_join_all(searches))?;
    for (world, nodes) in listed.iter().zip(found) {
        known.entry(world.unique_id.clone()).or_default().extend(nodes);
    }
    let share = MAX_VIEW_CHARS / 3 / worlds.len().saturating_sub(1).max(1);
    let size = |world: &_| if Some(world) == worlds.first() { MAX_VIEW_CHARS } else { share };
    let frames = page.call_each::<FrameView>("view", |world| json!([size(world), look])).await?;
    let mut view = View { document: worlds[0].unique_id.clone(), url: page.url(), ..View::default() };
    for (world, frame) in frames.into_iter().filter(|(_, frame)| frame.total > 0) {
        let address = page.frame_url(&world).filter(url::Url::has_host);
        let host = address.as_ref().map_or("this site", paddock_shared::sites::host_of);
        if !page.is_within(&world, &runner.run.rules) {
            view.notes.push(format!("A frame from {host} is left out: it is not in `sites`."));
            continue;
        }
        if world == worlds[0] {
            view.title = frame.title;
        } else {
            view.lines.push(format!("frame from {host}:"));
        }
        for (depth, reference, words) in frame.lines {
            let mut indent = " ".repeat((depth.unsigned_abs() as usize).min(MAX_INDENT));
            if depth < 0 {
                indent.replace_range(indent.len() - 1.., "-");
            }
            view.lines.push(format!(
                "{indent}[{}] {words}",
                runner.references.name(Handle { world: world.clone(), reference })
            ));
        }
        if frame.next < frame.total {
            let (left_out, next) = (frame.total - frame.next, frame.next);
            view.notes.push(format!("{left_out} more lines are left out. Get them with \"look\":{{\"from\":{next}}}, or search with \"look\":{{\"find\":\"…\"}}."));
        }
    }
    Ok(view)
}

/// Wraps what a page wrote in tags whose name the page cannot know.
pub struct Fence(String);

impl Default for Fence {
    fn default() -> Self {
        Self(format!("page-{}", &paddock_shared::random_id()[..8]))
    }
}

impl Fence {
    pub fn around<S: AsRef<str>>(&self, lines: impl IntoIterator<Item = S>) -> String {
        let body: String = lines.into_iter().map(|line| line.as_ref().replace(['\n', '\r'], " ") + "\n").collect();
        format!("<{0}>\n{body}</{0}>", self.0)
    }
}

impl View {
    fn render(&self, fence: &Fence, lines: impl Iterator<Item = String>) -> String {
        let head = [
            format!("URL: {}", paddock_shared::text::clip(&self.url, 2000)),
            format!("Title: {}", Value::from(self.title.as_str())),
        ];
        [fence.around(head.into_iter().chain(lines))].iter().chain(&self.notes).cloned().collect::<Vec<_>>().join("\n")
    }

    pub fn whole(&self, fence: &Fence) -> String {
        self.render(fence, self.lines.iter().cloned())
    }

    /// Lines that `other` does not have.
    pub fn without<'a>(&'a self, other: &Self) -> Vec<&'a str> {
        let theirs: HashSet<&String> = other.lines.iter().collect();
        self.lines.iter().filter(|line| !theirs.contains(line)).map(String::as_str).collect()
    }

    /// The lines, without references, that `other` does not have in any place: not a site's header and menus.
    pub fn own_words<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let words = |view: &'a Self| {
            view.lines.iter().map(|line| line.split_once("] ").map_or(line.as_str(), |(_, words)| words))
        };
        let theirs: HashSet<&str> = words(other).collect();
        words(self).filter(move |line| !theirs.contains(line))
    }

    /// What has changed since `earlier`, if that says it more shortly than the whole.
    pub fn changes(&self, earlier: &Self, fence: &Fence) -> Option<String> {
        let (new, gone) = (self.without(earlier), earlier.without(self));
        let is_short = self.document == earlier.document && new.len() + gone.len() <= self.lines.len().max(8) / 2;
        let marked = gone
            .iter()
            .map(|line| format!("gone: {}", line.trim_start()))
            .chain(new.iter().map(|line| format!("new: {}", line.trim_start())));
        let unchanged = (new.is_empty() && gone.is_empty()).then(|| "nothing has changed".to_owned());
        is_short.then(|| self.render(fence, marked.chain(unchanged)))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenTarget {
    role: String,
    name: String,
    text: String,
    test_id: String,
    css: String,
    within: Option<Box<WrittenTarget>>,
    nth: Option<u32>,
}

impl From<WrittenTarget> for Target {
    fn from(WrittenTarget { role, name, text, test_id, css, within, nth }: WrittenTarget) -> Self {
        Self {
            role,
            name,
            text,
            test_id,
            css,
            within: within.map(|outer| Box::new((*outer).into())),
            nth,
            ..Self::default()
        }
    }
}

/// The element as a caller would name it, and in words with what is around it. Nothing if it has gone.
/// `by_place` leaves its own text out of the target, as what is extracted differs from run to run.
pub async fn target_for(runner: &Runner, handle: &Handle, by_place: bool) -> Result<Option<(Target, String)>, Failure> {
    #[derive(Deserialize)]
    struct Named {
        target: WrittenTarget,
        words: String,
    }
    let named =
        runner.context.page.call::<Named>(&handle.world, "targetFor", json!([handle.reference, by_place])).await?;
    Ok(named.map(|Named { target, words }| (target.into(), words)))
}
