//! What is known of a context's tabs, frames and requests, as plain data.

use std::{collections::HashMap, time::Duration};

use paddock_shared::Failure;
use tokio::time::Instant;

use super::{dialogs::DialogAnswer, downloads::Downloads, emulation::Disguise, requests::Requests};
use crate::browser::cdp::SessionId;

/// How long a navigation or popup that a page has asked for may take to begin.
pub const ANNOUNCEMENT_TIME: Duration = Duration::from_millis(500);
/// How long a step waits for what may never end: a read, a frame, or the last pictures of a page.
pub const LINGER_TIME: Duration = Duration::from_secs(1);
/// For each step, of dialogs, of console errors and of refused downloads.
pub const MAX_NOTES: usize = 50;
/// Of a note before it is redacted and cut for its record: more than the longest secret.
const MAX_NOTE_CHARS: usize = 20_000;

pub fn note(notes: &mut Vec<String>, text: &str) {
    if notes.len() < MAX_NOTES {
        notes.push(paddock_shared::text::clip(text, MAX_NOTE_CHARS));
    }
}

/// What a session is attached to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TargetKind {
    Tab,
    /// One that has a process of its own.
    Frame,
    Worker,
}

/// Paddock's isolated world in one document.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct World {
    pub frame: String,
    pub session: SessionId,
    pub id: i64,
    pub unique_id: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loading {
    Done,
    Announced(Instant),
    Underway(Instant),
    Committed(Instant),
    Parsed(Instant),
}

#[derive(Debug)]
pub struct Frame {
    pub id: String,
    pub parent: Option<String>,
    pub url: String,
    pub loading: Loading,
    pub world: Option<World>,
    /// The unique id of the page's own world.
    pub main_world: Option<String>,
    /// Of the current document, if it came over HTTP.
    pub status: u16,
    /// The navigation that is under way is a reload, or goes back or forward.
    pub is_revisiting: bool,
}

#[derive(Debug, Clone)]
pub struct Tab {
    /// Also the id of its top frame.
    pub id: String,
    pub session: SessionId,
}

#[derive(Debug, Default)]
pub struct PageState {
    /// Oldest first.
    pub tabs: Vec<Tab>,
    /// Parents before their children.
    pub frames: Vec<Frame>,
    /// For each session, the kind and the id of its target.
    pub sessions: HashMap<String, (TargetKind, String)>,
    pub requests: Requests,
    /// The request of the newest document that came with content. If it is then cancelled, it was a download.
    pub answered_document: String,
    pub downloads: Downloads,
    pub disguise: Disguise,
    /// What the run last copied.
    pub clipboard: String,
    pub popup_announced: Option<Instant>,
    /// Counts requests and navigations, so that a step can tell whether anything more has begun.
    pub activity: u64,
    pub activity_at_rest: u64,
    pub dialog_answer: DialogAnswer,
    pub dialogs: Vec<String>,
    pub console_errors: Vec<String>,
    /// Ends the run.
    pub fatal: Option<Failure>,
}

impl PageState {
    pub fn frame(&self, id: &str) -> Option<&Frame> {
        self.frames.iter().find(|frame| frame.id == id)
    }

    /// A blank frame has that of its parent.
    pub fn address_of(&self, id: &str) -> Option<url::Url> {
        let frames = std::iter::successors(self.frame(id), |frame| self.frame(frame.parent.as_ref()?));
        frames.filter_map(|frame| url::Url::parse(&frame.url).ok()).find(url::Url::has_host)
    }

    pub fn frame_mut(&mut self, id: &str) -> Option<&mut Frame> {
        self.frames.iter_mut().find(|frame| frame.id == id)
    }

    pub fn add_frame(&mut self, id: &str, parent: Option<String>, loading: Loading) {
        if self.frame(id).is_none() {
            let id = id.to_owned();
            self.frames.push(Frame {
                id,
                parent,
                url: String::new(),
                loading,
                world: None,
                main_world: None,
                status: 0,
                is_revisiting: false,
            });
        }
    }

    /// The frame and everything in it.
    pub fn subtree(&self, id: &str) -> Vec<&Frame> {
        self.frames.iter().fold(Vec::new(), |mut found: Vec<&Frame>, frame| {
            if frame.id == id || found.iter().any(|outer| Some(&outer.id) == frame.parent.as_ref()) {
                found.push(frame);
            }
            found
        })
    }

    pub fn remove_frames_in(&mut self, id: &str) {
        let inside: Vec<String> = self.subtree(id).iter().skip(1).map(|frame| frame.id.clone()).collect();
        self.frames.retain(|frame| !inside.contains(&frame.id));
    }

    pub fn remove_frame(&mut self, id: &str) {
        self.remove_frames_in(id);
        self.frames.retain(|frame| frame.id != id);
    }

    /// The top frame of the newest open tab.
    pub fn top(&self) -> Option<&Frame> {
        self.frame(&self.tabs.last()?.id)
    }

    /// No step ends while this holds, however long it takes.
    pub fn is_navigating(&self) -> bool {
        self.top().is_some_and(|top| matches!(top.loading, Loading::Underway(_) | Loading::Committed(_)))
    }

    /// The last moment until which something else holds the step up.
    pub fn busy_until(&self) -> Option<Instant> {
        let frames = self.top().map(|top| self.subtree(&top.id)).unwrap_or_default();
        let loads = frames.into_iter().filter_map(|frame| match frame.loading {
            Loading::Done => None,
            Loading::Announced(since) => Some(since + ANNOUNCEMENT_TIME),
            Loading::Underway(since) | Loading::Committed(since) | Loading::Parsed(since) => Some(since + LINGER_TIME),
        });
        loads.chain(self.requests.busy_until()).chain(self.popup_announced.map(|since| since + ANNOUNCEMENT_TIME)).max()
    }
}
