//! Keeps a context's [`PageState`] up to date from the browser's events, and answers those that wait on us:
//! new tabs and frames, dialogs, and top-level requests.

use std::sync::{Arc, OnceLock};

use chromiumoxide::cdp::{
    browser_protocol::{emulation, network, page, target},
    js_protocol::runtime,
};
use paddock_proto::Reason;
use paddock_shared::Failure;
use tokio::{sync::watch, time::Instant};
use url::Url;

use super::{
    VIEWPORT,
    events::*,
    state::{BODY_TIME, LINGER_TIME, Loading, PageState, Tab, World},
};
use crate::{
    browser::{
        attach_to,
        cdp::{Cdp, Event},
    },
    egress::{Egress, Sighting},
};

pub(super) const WORLD_NAME: &str = "paddock";
const SCRIPTS: &str = concat!(
    include_str!("js/dom.js"),
    include_str!("js/tree.js"),
    include_str!("js/names.js"),
    include_str!("js/find.js"),
    include_str!("js/ready.js"),
    include_str!("js/secret.js"),
    include_str!("js/mask.js"),
    include_str!("js/picture.js"),
    include_str!("js/controls.js"),
    include_str!("js/pointer.js"),
    include_str!("js/words.js"),
    include_str!("js/view.js"),
    include_str!("js/written.js"),
);
/// Tabs beyond these are closed before they load anything.
const MAX_TABS: usize = 10;
/// For each step, of dialogs and of console errors.
const MAX_NOTES: usize = 50;
/// Of a note before it is redacted and cut for its record: more than the longest secret.
const MAX_NOTE_CHARS: usize = 20_000;
const MAX_TRACKED_REQUESTS: usize = 2000;

type Listener = Box<dyn Fn(&Event<'_>) + Send + Sync>;

pub struct Tracker {
    pub cdp: Arc<Cdp>,
    pub egress: Arc<Egress>,
    pub state: watch::Sender<PageState>,
    /// A page read or check, which has one tab and is given every event.
    pub visitor: OnceLock<Listener>,
}

fn note(notes: &mut Vec<String>, text: &str) {
    if notes.len() < MAX_NOTES {
        notes.push(paddock_shared::text::clip(text, MAX_NOTE_CHARS));
    }
}

impl Tracker {
    pub fn new(cdp: Arc<Cdp>, egress: Arc<Egress>) -> Self {
        Self { cdp, egress, state: watch::Sender::default(), visitor: OnceLock::new() }
    }

    /// Readers wake only if `change` returns something.
    fn update(&self, change: impl FnOnce(&mut PageState) -> Option<()>) -> Option<()> {
        self.state.send_if_modified(|state| change(state).is_some()).then_some(())
    }

    pub fn has_frame(&self, id: &str) -> bool {
        self.state.borrow().frame(id).is_some()
    }

    pub fn attach(&self, Attached { session_id: session, target_info: info, .. }: Attached) {
        let cdp = &self.cdp;
        if info.r#type == "page" {
            if self.state.borrow().tabs.len() >= MAX_TABS || self.visitor.get().is_some() {
                // Its frame stays known, so that its first request is still checked.
                self.state.send_modify(|state| state.add_frame(&info.target_id, None, Loading::Done));
                // While it is held, so is its opener, with which it may share a process.
                cdp.post(&session, runtime::RunIfWaitingForDebuggerParams::default());
                return cdp.post("", target::CloseTargetParams::new(info.target_id));
            }
            self.state.send_modify(|state| {
                let was_announced = state.popup_announced.take().is_some();
                state.add_frame(
                    &info.target_id,
                    None,
                    if was_announced { Loading::Announced(Instant::now()) } else { Loading::Done },
                );
                state.tabs.push(Tab { id: info.target_id.clone(), session: session.as_str().into() });
                state.activity += 1;
            });
            cdp.post(&session, emulation::SetDeviceMetricsOverrideParams::new(VIEWPORT.0, VIEWPORT.1, 1.0, false));
            cdp.post(&session, emulation::SetFocusEmulationEnabledParams::new(true));
        }
        if info.r#type == "iframe" {
            // Its document was committed before this session could report it.
            self.update(|state| {
                state.frame_mut(&info.target_id).filter(|_| !info.url.is_empty()).map(|frame| frame.url = info.url)
            });
        }
        cdp.post(&session, runtime::EnableParams::default());
        let no_bodies = network::EnableParams {
            max_total_buffer_size: Some(0),
            max_resource_buffer_size: Some(0),
            max_post_data_size: Some(1),
            ..Default::default()
        };
        cdp.post(&session, no_bodies);
        if matches!(info.r#type.as_str(), "page" | "iframe") {
            cdp.post(&session, page::EnableParams::default());
            let scripts = page::AddScriptToEvaluateOnNewDocumentParams {
                world_name: Some(WORLD_NAME.to_owned()),
                run_immediately: Some(true),
                ..page::AddScriptToEvaluateOnNewDocumentParams::new(SCRIPTS)
            };
            cdp.post(&session, scripts);
        }
        // Chromium holds every kind of child back, even one that is not attached to and so could never be let go.
        cdp.post(&session, attach_to(&["iframe", "worker", "service_worker", "worklet"]));
        cdp.post(&session, runtime::RunIfWaitingForDebuggerParams::default());
    }

    pub fn detach(&self, session: &str) {
        self.state.send_modify(|state| {
            forget_worlds(state, |world| *world.session == *session);
            if let Some(index) = state.tabs.iter().position(|tab| *tab.session == *session) {
                let tab = state.tabs.remove(index);
                state.remove_frame(&tab.id);
                state.requests.clear();
                state.activity += 1;
                if let Some(url) = state.top().and_then(|top| top.url.parse().ok()) {
                    let _ = self.egress.enter_page(&url);
                }
            }
        });
    }

    /// Whether a paused document or beacon may go on to the proxy. Only here is it known which documents are pages.
    pub fn admit(&self, paused: &PausedRequest) -> bool {
        let Ok(url) = Url::parse(&paused.request.url) else { return false };
        let is_document = paused.resource_type == "Document";
        let (mut admitted, mut is_revisit) = (true, false);
        self.update(|state| {
            let is_closed = self.visitor.get().is_some() && state.tabs.iter().all(|tab| tab.id != paused.frame_id);
            let frame = state.frame_mut(&paused.frame_id).filter(|_| is_document)?;
            if is_closed && frame.parent.is_none() {
                admitted = false;
                return None;
            }
            is_revisit = frame.is_revisiting;
            frame.loading = Loading::Underway(Instant::now());
            if let Some(Err(refusal)) = frame.parent.is_none().then(|| self.egress.enter_page(&url)) {
                admitted = false;
                state.fatal.get_or_insert(refusal);
            }
            Some(())
        });
        if admitted {
            self.egress.sight(
                &paused.request.method,
                url,
                Sighting { is_beacon: !is_document, is_document, is_revisit, caller: String::new() },
            );
        }
        admitted
    }

    pub fn handle(&self, event: &Event<'_>) -> Option<()> {
        self.visitor.get().inspect(|listen| listen(event));
        match event.method.split_once('.')? {
            ("Page", name) => self.on_page(name, event),
            ("Network", name) => self.on_network(name, event),
            ("Runtime", name) => self.on_runtime(name, event),
            ("Inspector", "targetCrashed") => {
                self.cdp.abandon(event.session);
                self.update(|state| {
                    forget_worlds(state, |world| *world.session == *event.session);
                    if state.tabs.iter().any(|tab| *tab.session == *event.session) {
                        let message = "the page's renderer crashed, most often for want of memory";
                        state.fatal.get_or_insert(Failure::new(Reason::PageCrashed, message));
                    }
                    Some(())
                })
            }
            _ => None,
        }
    }

    fn on_page(&self, name: &str, event: &Event<'_>) -> Option<()> {
        let now = Instant::now();
        if name == "javascriptDialogOpening" {
            return self.on_dialog(event.session, event.parse()?);
        }
        let FrameEvent { frame_id, parent_frame_id, reason, disposition, navigation_type, url, frame: navigated } =
            event.parse()?;
        self.update(|state| {
            match name {
                "frameAttached" => state.add_frame(&frame_id, parent_frame_id, Loading::Done),
                // A frame that is swapped has only moved to another process.
                "frameDetached" if reason != "swap" => state.remove_frame(&frame_id),
                "frameRequestedNavigation" if disposition == "currentTab" => {
                    let frame =
                        state.frame_mut(&frame_id).filter(|frame| !matches!(frame.loading, Loading::Underway(_)))?;
                    frame.loading = Loading::Announced(now);
                }
                "frameStartedNavigating" if !navigation_type.to_lowercase().contains("samedocument") => {
                    let frame = state.frame_mut(&frame_id)?;
                    (frame.loading, frame.is_revisiting) =
                        (Loading::Underway(now), navigation_type != "differentDocument");
                }
                "frameNavigated" => {
                    let navigated = navigated?;
                    state.remove_frames_in(&navigated.id);
                    let frame = state.frame_mut(&navigated.id)?;
                    frame.url = navigated.unreachable_url.unwrap_or(navigated.url + &navigated.url_fragment);
                    if matches!(frame.loading, Loading::Underway(_)) {
                        frame.loading = Loading::Committed(now);
                    }
                    if frame.parent.is_none() {
                        self.egress.note_new_document();
                        state.requests.clear();
                        state.asked.clear();
                    }
                }
                "navigatedWithinDocument" => {
                    let frame = state.frame_mut(&frame_id)?;
                    frame.url = url;
                    if matches!(frame.loading, Loading::Announced(_)) {
                        frame.loading = Loading::Done;
                    }
                    return Some(());
                }
                "domContentEventFired" => {
                    let tab = state.tabs.iter().find(|tab| *tab.session == *event.session)?.id.clone();
                    state.frame_mut(&tab).filter(|frame| matches!(frame.loading, Loading::Committed(_)))?.loading =
                        Loading::Parsed(now);
                }
                "frameStoppedLoading" => {
                    state
                        .frame_mut(&frame_id)
                        .filter(|frame| !matches!(frame.loading, Loading::Announced(_)))?
                        .loading = Loading::Done;
                }
                "windowOpen" => state.popup_announced = Some(now),
                _ => return None,
            }
            state.activity += 1;
            Some(())
        })
    }

    fn on_dialog(&self, session: &str, dialog: DialogOpening) -> Option<()> {
        self.update(|state| {
            // An alert has one answer, and a page may not hold on to a run that is leaving it.
            let accept = state.accept_dialogs || matches!(dialog.r#type.as_str(), "alert" | "beforeunload");
            let answer =
                page::HandleJavaScriptDialogParams { accept, prompt_text: dialog.default_prompt.filter(|_| accept) };
            self.cdp.post(session, answer);
            let outcome = if accept { "accepted" } else { "dismissed; `dialog: accept` would accept it" };
            note(&mut state.dialogs, &format!("{} \"{}\": {outcome}", dialog.r#type, dialog.message));
            Some(())
        })
    }

    fn on_network(&self, name: &str, event: &Event<'_>) -> Option<()> {
        if !matches!(name, "requestWillBeSent" | "responseReceived" | "loadingFinished" | "loadingFailed") {
            return None;
        }
        let RequestEvent { request_id, r#type: kind, frame_id, request, response, initiator } = event.parse()?;
        let now = Instant::now();
        self.update(|state| match (request, response) {
            (Some(request), _) if matches!(kind.as_str(), "Fetch" | "XHR" | "Script" | "Stylesheet") => {
                let url = Url::parse(&request.url).ok()?;
                let path = url[..url::Position::AfterPath].to_owned();
                self.egress.sight(&request.method, url, Sighting { caller: initiator.caller(), ..Sighting::default() });
                if state.asked.len().max(state.requests.len()) >= MAX_TRACKED_REQUESTS {
                    return None;
                }
                // A poll comes from a timer, and so always from the same place in the code.
                let times = state.asked.entry(format!("{path} {}", initiator.caller())).or_default();
                *times += 1;
                if *times <= 3 {
                    state.activity += 1;
                }
                state.requests.insert(request_id, now + if *times <= 3 { LINGER_TIME } else { BODY_TIME });
                Some(())
            }
            (Some(_), _) => None,
            (_, Some(response)) if kind == "Document" => {
                state.frame_mut(&frame_id).map(|frame| frame.status = response.status)
            }
            (_, Some(_)) => state.requests.get_mut(&request_id).map(|until| *until = now + BODY_TIME),
            (None, None) => state.requests.remove(&request_id).map(drop),
        })
    }

    fn on_runtime(&self, name: &str, event: &Event<'_>) -> Option<()> {
        let RuntimeEvent { context, execution_context_unique_id: destroyed, r#type: level, args, exception_details } =
            event.parse()?;
        self.update(|state| {
            match name {
                "executionContextCreated" => {
                    let Context { id, unique_id, name, aux_data } = context?;
                    let frame = state.frame_mut(&aux_data.frame_id)?;
                    if aux_data.is_default {
                        frame.main_world = Some(unique_id);
                    } else if name == WORLD_NAME {
                        frame.world =
                            Some(World { frame: aux_data.frame_id, session: event.session.into(), id, unique_id });
                    }
                }
                "executionContextDestroyed" => forget_worlds(state, |world| world.unique_id == destroyed),
                "executionContextsCleared" => forget_worlds(state, |world| *world.session == *event.session),
                "consoleAPICalled" if level == "error" || level == "assert" => {
                    note(&mut state.console_errors, &args.iter().map(RemoteValue::text).collect::<Vec<_>>().join(" "));
                }
                "exceptionThrown" => note(&mut state.console_errors, &exception_details?.text()),
                _ => return None,
            }
            Some(())
        })
    }
}

fn forget_worlds(state: &mut PageState, is_gone: impl Fn(&World) -> bool) {
    for frame in &mut state.frames {
        frame.world.take_if(|world| is_gone(world));
    }
}
