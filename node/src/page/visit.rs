//! What a page read or check needs of its one tab.

use std::time::Duration;

use chromiumoxide::cdp::{
    browser_protocol::{emulation, log, page},
    js_protocol::runtime,
};
use futures::future::join_all;
use paddock_shared::{Failure, sites::SiteRules};
use serde_json::json;
use tokio::time::timeout;

use super::{
    FRAME_TIME, Page, Receiver, World,
    kit::WORLD_NAME,
    state::{Loading, PageState},
};
use crate::browser::cdp::Event;

/// Frames beyond these are left out.
const MAX_FRAMES: usize = 50;
/// A page that does not answer in this time, once its wait has ended, is stuck in a script.
const STUCK_TIME: Duration = Duration::from_secs(1);
/// The function that `js/frames.js` calls when the page first asks for a frame.
const DRAWING_BINDING: &str = "askToBeDrawn";
/// Leaves a waiting function where [`Page::await_put_off_work`] finds it.
const WATCH_PUT_OFF_WORK: &str = concat!(
    "if (window === top) Object.defineProperty(window, Symbol.for('paddock'), {value: (\n",
    include_str!("js/frames.js"),
    ")((\n",
    include_str!("js/timers.js"),
    ")(true))})"
);

fn is_leaving(state: &PageState) -> bool {
    state.top().is_some_and(|top| matches!(top.loading, Loading::Underway(_)))
}

impl Page {
    /// The id of the tab, and of its top frame.
    pub fn tab_id(&self) -> Result<String, Failure> {
        Ok(self.tab()?.id)
    }

    /// From now on, `listener` is given every event, and popups are closed before they load.
    pub fn begin_visit(&self, listener: impl Fn(&Event<'_>) + Send + Sync + 'static) -> Result<(), Failure> {
        let _ = self.tracker.visitor.set(Box::new(listener));
        let session = self.tab()?.session;
        self.cdp().post(&session, runtime::AddBindingParams::new(DRAWING_BINDING));
        self.cdp().post(&session, page::AddScriptToEvaluateOnNewDocumentParams::new(WATCH_PUT_OFF_WORK));
        Ok(())
    }

    /// Has the browser report its own complaints, and runs `script` in Paddock's world as each document begins.
    pub fn observe(&self, script: &str) -> Result<(), Failure> {
        let (session, script) = (self.tab()?.session, page::AddScriptToEvaluateOnNewDocumentParams::new(script));
        self.cdp().post(&session, log::EnableParams::default());
        let world_name = Some(WORLD_NAME.to_owned());
        self.cdp().post(&session, page::AddScriptToEvaluateOnNewDocumentParams { world_name, ..script });
        Ok(())
    }

    /// Waits for the frames that the page has asked for and the short timers that it has set. Says whether it had any.
    pub async fn await_put_off_work(&self, world: &World) -> Result<bool, Failure> {
        let (Some(main), call) = (self.main_world(world), "() => window[Symbol.for('paddock')]?.()") else {
            return Ok(false);
        };
        let answer = self.evaluate(&world.session, Receiver::World(&main), call, json!([]), true).await?;
        Ok(answer.is_some_and(|answer| answer.result.value == true))
    }

    /// Whether the tab is on its way to another document.
    pub fn is_leaving(&self) -> bool {
        is_leaving(&self.tracker.state.borrow())
    }

    pub async fn arrived(&self) {
        self.wait_for(|state| (!is_leaving(state)).then_some(())).await;
    }

    /// Stops the page's loading, and a script that will not end.
    pub async fn halt(&self) -> Result<(), Failure> {
        self.stop_loading();
        let answers = async { self.call::<u8>(&self.top_world().await?, "() => 0", json!([])).await };
        if timeout(STUCK_TIME, answers).await.is_err() {
            // The first waits in the page's queue, ahead of the page's next script. The second jumps the queue.
            let session = self.tab()?.session;
            self.cdp().post(&session, emulation::SetScriptExecutionDisabledParams::new(true));
            self.cdp().post(&session, runtime::TerminateExecutionParams::default());
        }
        Ok(())
    }

    /// The frames that lie wholly within the sites, outer ones first, each with its parent. In the parent's world,
    /// the element that holds a frame gets the frame's id as `paddockFrame`.
    pub async fn mark_frames(&self, rules: &SiteRules) -> Result<Vec<(World, String)>, Failure> {
        let worlds = self.worlds().await?;
        let mut pairs: Vec<(&World, &World)> = Vec::new();
        for world in worlds.iter().skip(1).filter(|world| self.is_within(world, rules)).take(MAX_FRAMES) {
            let parent = self.tracker.state.borrow().frame(&world.frame).and_then(|frame| frame.parent.clone());
            let mut known = worlds.first().into_iter().chain(pairs.iter().map(|(world, _)| *world));
            let parent = known.find(|known| Some(&known.frame) == parent.as_ref());
            pairs.extend(parent.map(|parent| (world, parent)));
        }
        let marks = pairs.into_iter().map(|(world, parent)| async move {
            let mark = "function (id) { this.paddockFrame = id; return true }";
            self.call_on_owner::<bool>(parent, &world.frame, mark, json!([world.frame])).await.ok()??;
            Some((world.clone(), parent.frame.clone()))
        });
        let marks: Vec<_> = marks.map(|mark| timeout(3 * FRAME_TIME, mark)).collect();
        Ok(join_all(marks).await.into_iter().flatten().flatten().collect())
    }
}
