//! The life of a context's tabs, cross-site frames and workers. Each is set up before it runs anything.

use chromiumoxide::cdp::{
    browser_protocol::{emulation, network, page, target},
    js_protocol::runtime,
};
use paddock_proto::Reason;
use paddock_shared::Failure;
use serde_json::json;
use tokio::time::Instant;

use super::{
    Attached, Tracker,
    kit::WORLD_NAME,
    state::{Loading, PageState, Tab, TargetKind, note},
    tracker::forget_worlds,
};
use crate::browser::attach_to;

/// Tabs beyond these are closed before they load anything.
const MAX_TABS: usize = 10;
/// The function in `js/` by which a page's own download is made known before it begins.
const DOWNLOAD_BINDING: &str = "announceDownload";

impl Tracker {
    pub fn attach(&self, Attached { session_id: session, target_info: info, .. }: Attached) {
        let kind = match info.r#type.as_str() {
            "page" => TargetKind::Tab,
            "iframe" => TargetKind::Frame,
            _ => TargetKind::Worker,
        };
        let is_full = self.state.borrow().tabs.len() >= MAX_TABS || self.visitor.get().is_some();
        let is_one_too_many = kind == TargetKind::Tab && is_full;
        self.state.send_modify(|state| {
            state.sessions.insert(session.clone(), (kind, info.target_id.clone()));
            if kind == TargetKind::Tab {
                let announced = state.popup_announced.take().map(|_| Loading::Announced(Instant::now()));
                // Even that of a tab too many, so that its first request is still checked.
                state.add_frame(&info.target_id, None, announced.unwrap_or(Loading::Done));
            }
            if is_one_too_many {
                note(&mut state.dialogs, &format!("new tab: closed, since {MAX_TABS} are open"));
            } else if kind == TargetKind::Tab {
                state.tabs.push(Tab { id: info.target_id.clone(), session: session.as_str().into() });
                state.activity += 1;
            } else if let Some(frame) = state.frame_mut(&info.target_id).filter(|_| !info.url.is_empty()) {
                // Its document was committed before this session could report it.
                frame.url = info.url;
            }
        });
        if is_one_too_many {
            // While it is held, so is its opener, with which it may share a process.
            self.cdp.post(&session, runtime::RunIfWaitingForDebuggerParams::default());
            return self.cdp.post("", target::CloseTargetParams::new(info.target_id));
        }
        self.set_up(&session, kind);
    }

    fn set_up(&self, session: &str, kind: TargetKind) {
        let cdp = &self.cdp;
        cdp.post(session, runtime::EnableParams::default());
        let no_bodies = network::EnableParams {
            max_total_buffer_size: Some(0),
            max_resource_buffer_size: Some(0),
            max_post_data_size: Some(1),
            ..Default::default()
        };
        cdp.post(session, no_bodies);
        self.disguise(session, kind);
        // The first tab is put in front, or not, once it is known what it is for.
        if kind == TargetKind::Tab && self.kit.get().is_some() {
            cdp.post(session, emulation::SetFocusEmulationEnabledParams::new(true));
        }
        if kind != TargetKind::Worker {
            cdp.post(session, page::EnableParams::default());
            let cancel = json!({"enabled": true, "cancel": true});
            cdp.post_untyped(session, page::SetInterceptFileChooserDialogParams::IDENTIFIER, &cancel);
            let binding = json!({"name": DOWNLOAD_BINDING, "executionContextName": WORLD_NAME});
            cdp.post_untyped(session, runtime::AddBindingParams::IDENTIFIER, &binding);
            self.kit.get().inspect(|kit| self.add_scripts(session, **kit, true));
        }
        // Chromium holds every kind of child back, even one that is not attached to and so could never be let go.
        cdp.post(session, attach_to(&["iframe", "worker", "service_worker", "worklet"]));
        cdp.post(session, runtime::RunIfWaitingForDebuggerParams::default());
    }

    pub fn detach(&self, session: &str) {
        self.state.send_modify(|state| {
            forget_worlds(state, |world| *world.session == *session);
            state.sessions.remove(session);
            if let Some(index) = state.tabs.iter().position(|tab| *tab.session == *session) {
                let tab = state.tabs.remove(index);
                state.remove_frame(&tab.id);
                state.requests.clear();
                state.activity += 1;
                self.return_to_page(state);
            }
            state.sessions.keys().for_each(|other| self.set_place(other, &state.disguise.emulation));
        });
    }

    /// Tells the proxy that the newest tab's document is the page again.
    pub(super) fn return_to_page(&self, state: &PageState) {
        if let Some(url) = state.top().and_then(|top| top.url.parse().ok()) {
            let _ = self.egress.enter_page(&url);
        }
    }

    /// A service worker that has merely stopped is reported in the same way, so only documents count.
    pub(super) fn on_crash(&self, session: &str) -> Option<()> {
        self.cdp.abandon(session);
        self.update(|state| {
            forget_worlds(state, |world| *world.session == *session);
            let whose = match state.sessions.get(session)? {
                (TargetKind::Tab, _) => "the page's renderer".to_owned(),
                (TargetKind::Frame, id) => format!("the renderer of the frame at {}", state.frame(id)?.url),
                (TargetKind::Worker, _) => return Some(()),
            };
            let message = format!("{whose} {}", self.memory.explain_crash());
            state.fatal.get_or_insert(Failure::new(Reason::PageCrashed, message));
            Some(())
        })
    }
}
