//! A step ends when what it caused has ended: its navigation, its requests and, where it matters, its timers.
//! Whatever the page was doing before the input holds nothing up.

use std::{sync::Arc, time::Duration};

use chromiumoxide::cdp::js_protocol::runtime::{CallFunctionOnParams, ReleaseObjectParams};
use paddock_shared::Failure;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::{Handle, Page, Patience, Receiver, World};
use crate::browser::cdp::{Cdp, SessionId};

/// A page that keeps starting new requests is left to it after this long.
const CHATTER_TIME: Duration = Duration::from_secs(3);

/// What became of an input inside the page.
#[derive(Debug, Default, Clone, Copy, Deserialize)]
pub struct InputReport {
    /// The press landed on something else, and was kept from the page.
    pub missed: bool,
    /// The browser's own validation stopped a form.
    pub invalid: bool,
}

/// The timers that a page sets from now on.
pub struct Timers {
    cdp: Arc<Cdp>,
    session: SessionId,
    object: String,
}

impl Drop for Timers {
    fn drop(&mut self) {
        let stop = json!({"objectId": self.object, "functionDeclaration": "function () { this(true) }"});
        self.cdp.post_untyped(&self.session, CallFunctionOnParams::IDENTIFIER, &stop);
        self.cdp.post(&self.session, ReleaseObjectParams::new(self.object.clone()));
    }
}

impl Page {
    /// Forgets the requests that are under way: they are not the coming input's.
    pub fn begin_input(&self, patience: Patience) {
        self.forget_foresight();
        self.tracker.state.send_modify(|state| state.requests.begin_input(patience, Instant::now()));
    }

    /// With `guarded`, a press on anything but that element is kept from the page.
    pub async fn watch_input(&self, world: &World, guarded: Option<&Handle>) -> Result<(), Failure> {
        self.call::<()>(world, "watchInput", json!([guarded.map(|handle| handle.reference)])).await.map(drop)
    }

    /// The same with no guard and no wait: see [`Page::tell`].
    pub fn watch_input_of_next_call(&self, world: &World) {
        self.tell(world, "watchInput", json!([null]));
    }

    /// If the document has gone, the input worked.
    pub async fn input_report(&self, world: &World) -> Result<InputReport, Failure> {
        let report = self.call(world, "afterInput", json!([])).await?;
        self.tracker.state.send_modify(|state| state.requests.end_input());
        Ok(report.unwrap_or_default())
    }

    /// Waits until the document has stopped changing, but for the parts that never do.
    pub async fn changes_ended(&self, world: &World) -> Result<(), Failure> {
        self.call::<()>(world, "changesEnded", json!([])).await.map(drop)
    }

    pub async fn watch_timers(&self, world: &World, every_timer: bool) -> Result<Option<Timers>, Failure> {
        let Some(main) = self.main_world(world) else { return Ok(None) };
        let answer = self
            .evaluate(&world.session, Receiver::World(&main), include_str!("js/timers.js"), json!([every_timer]), false)
            .await?;
        Ok(answer
            .filter(|answer| answer.exception_details.is_none())
            .and_then(|answer| answer.result.object_id)
            .map(|object| Timers { cdp: self.tracker.cdp.clone(), session: world.session.clone(), object }))
    }

    /// Waits for the page to come to rest. `world` is where the input went, if that was not the top frame.
    pub async fn settle(&self, world: Option<&World>, timers: Option<&Timers>) -> Result<(), Failure> {
        let mut chatter_ends = None;
        loop {
            let waited = self.rest().await;
            let chatter_ends = *chatter_ends.get_or_insert_with(|| Instant::now() + CHATTER_TIME);
            let activity = self.tracker.state.borrow().activity;
            let mut ran = false;
            if let Some(Timers { session, object, .. }) = timers {
                let idle =
                    self.evaluate(session, Receiver::Object(object), "function () { return this() }", json!([]), true);
                ran = timeout_at(chatter_ends, idle)
                    .await
                    .unwrap_or(Ok(None))?
                    .is_some_and(|answer| answer.result.value == true);
            }
            // Whatever has just ended may have a callback that starts something more.
            if waited || ran {
                let top = self.top_world().await?;
                for world in std::iter::once(&top).chain(world.filter(|world| world.session != top.session)) {
                    self.call::<()>(world, "nextTask", json!([])).await?;
                }
            }
            let state = self.tracker.state.borrow();
            if !state.is_navigating() && (state.activity == activity || Instant::now() >= chatter_ends) {
                return Ok(());
            }
        }
    }

    pub async fn requests_ended(&self) {
        self.wait_for(|state| state.requests.busy_until().is_none().then_some(())).await;
    }

    /// Says whether anything had happened to wait for.
    async fn rest(&self) -> bool {
        let mut state = self.tracker.state.subscribe();
        let mut lingers_until = None;
        loop {
            let (is_navigating, busy_until, patient_until, has_stirred) = {
                let state = state.borrow_and_update();
                (
                    state.is_navigating(),
                    state.busy_until(),
                    state.requests.patient_until(),
                    state.activity != state.activity_at_rest,
                )
            };
            let latest = if is_navigating {
                None
            } else {
                patient_until.max(Some(*lingers_until.get_or_insert_with(|| Instant::now() + CHATTER_TIME / 2)))
            };
            match latest.map(|latest| busy_until.map(|until| until.min(latest)).filter(|until| *until > Instant::now()))
            {
                None => drop(state.changed().await),
                Some(Some(until)) => drop(timeout_at(until, state.changed()).await),
                Some(None) => {
                    self.tracker.state.send_if_modified(|state| {
                        state.activity_at_rest = state.activity;
                        false
                    });
                    return has_stirred;
                }
            }
        }
    }
}
