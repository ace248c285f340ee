//! Keeps a context's [`PageState`] up to date from the browser's events, and checks its top-level requests.

use std::sync::{Arc, OnceLock};

use chromiumoxide::cdp::browser_protocol::browser::BrowserContextId;
use paddock_shared::sites::site_of;
use tokio::{sync::watch, time::Instant};
use url::Url;

use super::{
    events::*,
    kit::{Kit, WORLD_NAME},
    state::{Loading, PageState, World, note},
};
use crate::{
    browser::{
        MemoryWatch,
        cdp::{Cdp, Event},
    },
    egress::{Egress, Sighting},
};

type Listener = Box<dyn Fn(&Event<'_>) + Send + Sync>;

pub struct Tracker {
    pub cdp: Arc<Cdp>,
    pub context: BrowserContextId,
    pub egress: Arc<Egress>,
    pub state: watch::Sender<PageState>,
    /// A page read or check, which has one tab and is given every event.
    pub visitor: OnceLock<Listener>,
    pub(super) kit: OnceLock<Kit>,
    pub(super) memory: Arc<MemoryWatch>,
}

impl Tracker {
    pub fn new(cdp: Arc<Cdp>, context: BrowserContextId, egress: Arc<Egress>, memory: Arc<MemoryWatch>) -> Self {
        let (state, visitor, kit) = Default::default();
        Self { cdp, context, egress, memory, state, visitor, kit }
    }

    /// Readers wake only if `change` returns something.
    pub(super) fn update(&self, change: impl FnOnce(&mut PageState) -> Option<()>) -> Option<()> {
        self.state.send_if_modified(|state| change(state).is_some()).then_some(())
    }

    pub fn has_frame(&self, id: &str) -> bool {
        self.state.borrow().frame(id).is_some()
    }

    /// Whether a paused document or beacon may go on to the proxy. Only here is it known which documents are pages.
    pub fn admit(&self, paused: &PausedRequest) -> bool {
        let Ok(url) = Url::parse(&paused.request.url) else { return false };
        let is_document = paused.resource_type == "Document";
        let (mut admitted, mut is_revisit) = (true, false);
        self.update(|state| {
            let is_closed = state.tabs.iter().all(|tab| tab.id != paused.frame_id);
            let frame = state.frame_mut(&paused.frame_id).filter(|_| is_document)?;
            if is_closed && frame.parent.is_none() {
                admitted = false;
                return None;
            }
            is_revisit = frame.is_revisiting;
            // A link with `download` is fetched as a document, although no navigation begins or ends.
            let is_download = paused.network_id.is_none() && !frame.url.is_empty();
            if !is_download {
                frame.loading = Loading::Underway(Instant::now());
            }
            if let Some(Err(refusal)) = frame.parent.is_none().then(|| self.egress.enter_page(&url)) {
                admitted = false;
                state.fatal.get_or_insert(refusal);
            } else if is_download && paused.redirected_request_id.is_none() {
                state.downloads.announce(Some(&url));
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
            ("Inspector", "targetCrashed") => self.on_crash(event.session),
            _ => None,
        }
    }

    fn on_page(&self, name: &str, event: &Event<'_>) -> Option<()> {
        let now = Instant::now();
        match name {
            "javascriptDialogOpening" => return self.on_dialog(event.session, event.parse()?),
            "fileChooserOpened" => return self.on_file_chooser(),
            _ => {}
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
                    state.answered_document.clear();
                    let frame = state.frame_mut(&navigated.id)?;
                    frame.url = navigated.unreachable_url.unwrap_or(navigated.url + &navigated.url_fragment);
                    if matches!(frame.loading, Loading::Underway(_)) {
                        frame.loading = Loading::Committed(now);
                    }
                    if frame.parent.is_none() {
                        self.egress.note_new_document();
                        state.requests.clear();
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

    fn on_network(&self, name: &str, event: &Event<'_>) -> Option<()> {
        if !matches!(name, "requestWillBeSent" | "responseReceived" | "loadingFinished" | "loadingFailed") {
            return None;
        }
        let RequestEvent { request_id, r#type: kind, frame_id, request, response, initiator, canceled } =
            event.parse()?;
        let now = Instant::now();
        self.update(|state| match (request, response) {
            (Some(request), _) if matches!(kind.as_str(), "Fetch" | "XHR" | "Script" | "Stylesheet") => {
                let (url, caller) = (Url::parse(&request.url).ok()?, initiator.caller());
                // A poll comes from a timer, and so always from the same place in the code.
                let habit = format!("{} {caller}", &url[..url::Position::AfterPath]);
                let asker = state.frame(&frame_id).or(state.top()).and_then(|frame| Url::parse(&frame.url).ok());
                let is_own_site = asker.is_some_and(|asker| site_of(&asker) == site_of(&url));
                self.egress.sight(&request.method, url, Sighting { caller, ..Sighting::default() });
                state.requests.begin(request_id, habit, is_own_site, now).then(|| state.activity += 1)
            }
            (Some(_), _) => None,
            (_, Some(response)) if kind == "Document" => {
                if !matches!(response.status, 204 | 205) {
                    state.answered_document = request_id;
                }
                state.frame_mut(&frame_id).map(|frame| frame.status = response.status)
            }
            (_, Some(_)) => state.requests.answer(&request_id, now),
            _ if canceled && request_id == state.answered_document => {
                state.downloads.announce(None);
                None
            }
            _ => state.requests.end(&request_id, now),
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
                "bindingCalled" if self.visitor.get().is_none() => state.downloads.announce(None),
                "exceptionThrown" => note(&mut state.console_errors, &exception_details?.text()),
                _ => return None,
            }
            Some(())
        })
    }
}

pub(super) fn forget_worlds(state: &mut PageState, is_gone: impl Fn(&World) -> bool) {
    for frame in &mut state.frames {
        frame.world.take_if(|world| is_gone(world));
    }
}
