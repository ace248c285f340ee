//! Hands each of a browser's events to the one context that it belongs to.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use chromiumoxide::cdp::browser_protocol::{fetch, network::ErrorReason, target::CloseTargetParams};
use paddock_shared::lock;
use serde::Deserialize;

use super::cdp::{Cdp, Event};
use crate::page::{Attached, DownloadEvent, PausedRequest, Tracker};

#[derive(Default)]
pub struct Router(Mutex<Routes>);

#[derive(Default)]
struct Routes {
    contexts: HashMap<String, Arc<Tracker>>,
    sessions: HashMap<String, Arc<Tracker>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Detached {
    session_id: String,
}

impl Router {
    pub fn add(&self, context: &str, tracker: Arc<Tracker>) {
        lock(&self.0).contexts.insert(context.to_owned(), tracker);
    }

    pub fn remove(&self, cdp: &Cdp, context: &str) {
        let mut routes = lock(&self.0);
        let Some(tracker) = routes.contexts.remove(context) else { return };
        routes
            .sessions
            .extract_if(|_, other| Arc::ptr_eq(other, &tracker))
            .for_each(|(session, _)| cdp.abandon(&session));
    }

    pub fn route(&self, cdp: &Cdp, event: &Event<'_>) -> Option<()> {
        let mut routes = lock(&self.0);
        match event.method {
            "Target.attachedToTarget" => {
                let attached: Attached = event.parse()?;
                let Some(tracker) = routes.contexts.get(&attached.target_info.browser_context_id).cloned() else {
                    // A full Chromium opens a tab of its own, and exits with it.
                    if attached.waiting_for_debugger {
                        cdp.post("", CloseTargetParams::new(attached.target_info.target_id));
                    }
                    return None;
                };
                routes.sessions.insert(attached.session_id.clone(), tracker.clone());
                tracker.attach(attached);
            }
            "Target.detachedFromTarget" => {
                let Detached { session_id } = event.parse()?;
                routes.sessions.remove(&session_id)?.detach(&session_id);
                cdp.abandon(&session_id);
            }
            "Fetch.requestPaused" => {
                let paused: PausedRequest = event.parse()?;
                // Every tab is known before its first request, so a frame that nobody knows is not a top-level one.
                match routes.contexts.values().find(|tracker| tracker.has_frame(&paused.frame_id)) {
                    Some(tracker) if !tracker.admit(&paused) => {
                        cdp.post("", fetch::FailRequestParams::new(paused.request_id, ErrorReason::BlockedByClient));
                    }
                    _ => cdp.post("", fetch::ContinueRequestParams::new(paused.request_id)),
                }
            }
            "Browser.downloadWillBegin" => {
                let download: DownloadEvent = event.parse()?;
                match routes.contexts.values().find(|tracker| tracker.has_frame(&download.frame_id)) {
                    Some(tracker) => tracker.begin_download(download),
                    // Its frame has gone, so no run's limit would hold it.
                    None => routes.contexts.values().for_each(|tracker| tracker.cancel_download(&download.guid)),
                }
            }
            "Browser.downloadProgress" => {
                let download: DownloadEvent = event.parse()?;
                routes
                    .contexts
                    .values()
                    .find(|tracker| tracker.has_download(&download.guid))?
                    .advance_download(download);
            }
            _ => routes.sessions.get(event.session)?.handle(event)?,
        }
        Some(())
    }
}
