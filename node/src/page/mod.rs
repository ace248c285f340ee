//! A context's newest open tab, as a run sees it. Nothing here bounds its own time unless it takes a deadline:
//! a page may never answer, so the run races every call against its budget.

mod aim;
mod attach;
mod dialogs;
mod downloads;
mod emulation;
mod events;
mod find;
mod foresight;
mod keyboard;
mod kit;
mod mask;
mod picture;
mod pointer;
mod requests;
mod session;
mod settle;
mod state;
mod touch;
mod tracker;
mod unseen;
mod visit;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use chromiumoxide::{
    Command,
    cdp::{
        browser_protocol::{browser::BrowserContextId, dom, emulation::SetFocusEmulationEnabledParams, page, target},
        js_protocol::runtime,
    },
};
use futures::future::join_all;
use paddock_proto::Reason;
use paddock_shared::{Failure, sites::SiteRules};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};
use url::Url;

pub use self::{
    aim::{Aim, Demand, Point, Rectangle},
    downloads::{Downloaded, Loss},
    events::{Attached, DownloadEvent, PausedRequest},
    find::{Handle, Locator},
    keyboard::ClipboardUse,
    kit::Kit,
    mask::Masker,
    picture::{Camera, Hints},
    pointer::Click,
    requests::Patience,
    session::Session,
    settle::{InputReport, Timers},
    state::World,
    tracker::Tracker,
    unseen::ClosedRoots,
};
use self::{
    events::Evaluated,
    state::{PageState, Tab},
};
use crate::browser::{
    Profile,
    cdp::{Cdp, CdpError, SessionId},
};

/// A frame that takes longer to answer is left out, so that a hung advert cannot hang the page around it.
const FRAME_TIME: Duration = Duration::from_secs(1);
/// The longest between two looks at a page. Most looks are prompted sooner, by a change.
const LOOK_PERIOD: Duration = Duration::from_millis(100);

pub struct Page {
    tracker: Arc<Tracker>,
    context: BrowserContextId,
    /// Where the browser puts downloads.
    folder: Arc<Profile>,
    release: picture::Release,
    foresight: Mutex<Option<foresight::Foresight>>,
}

/// What a page said during a step.
pub struct Notes {
    pub console_errors: Vec<String>,
    pub dialogs: Vec<String>,
}

/// What a function in the page is called on.
enum Receiver<'a> {
    World(&'a str),
    Object(&'a str),
}

impl Page {
    pub fn new(tracker: Arc<Tracker>, folder: Arc<Profile>) -> Self {
        let page = Self {
            context: tracker.context.clone(),
            tracker,
            folder,
            release: Arc::default(),
            foresight: Mutex::default(),
        };
        page.set_download_behaviour(false);
        page
    }

    fn cdp(&self) -> &Cdp {
        &self.tracker.cdp
    }

    async fn wait_for<T>(&self, mut find: impl FnMut(&PageState) -> Option<T>) -> T {
        let mut state = self.tracker.state.subscribe();
        loop {
            if let Some(found) = find(&state.borrow_and_update()) {
                return found;
            }
            // The sender lives in `self`.
            let _ = state.changed().await;
        }
    }

    fn tab(&self) -> Result<Tab, Failure> {
        let tab = self.tracker.state.borrow().tabs.last().cloned();
        tab.ok_or_else(|| Failure::new(Reason::NavigationFailed, "the page has closed its last tab"))
    }

    fn call_tab<C: Command>(
        &self,
        command: C,
    ) -> Result<impl Future<Output = Result<C::Response, CdpError>> + use<C>, Failure> {
        Ok(self.cdp().call(&self.tab()?.session, command))
    }

    /// Opens a blank tab, which becomes the newest. Returns its id. A minimised one is shown by [`Page::put_in_front`].
    pub async fn open_tab(&self, is_minimised: bool) -> Result<String, Failure> {
        let params = target::CreateTargetParams {
            browser_context_id: Some(self.context.clone()),
            window_state: is_minimised.then_some(target::WindowState::Minimized),
            ..target::CreateTargetParams::new("about:blank")
        };
        let id: String = self.cdp().call(&SessionId::default(), params).await?.target_id.into();
        let ready = self.wait_for(|state| state.frame(&id)?.main_world.as_ref().map(drop));
        self.cdp().gone.run_until_cancelled(ready).await.ok_or(CdpError::BrowserGone)?;
        Ok(id)
    }

    /// A tab in front is visible and has the focus. A minimised one that is not draws nothing.
    pub fn put_in_front(&self, is_in_front: bool) -> Result<(), Failure> {
        self.cdp().post(&self.tab()?.session, SetFocusEmulationEnabledParams::new(is_in_front));
        Ok(())
    }

    pub async fn close_tab(&self, id: &str) {
        self.cdp().post("", target::CloseTargetParams::new(id.to_owned()));
        self.wait_for(|state| state.frame(id).is_none().then_some(())).await;
    }

    /// Ends once the new document has begun. [`Page::settle`] waits for the rest.
    pub async fn navigate(&self, url: &Url) -> Result<(), Failure> {
        let answer = self.call_tab(page::NavigateParams::new(url.as_str()))?.await?;
        match answer.error_text {
            Some(_) if answer.is_download == Some(true) && self.tracker.state.borrow().downloads.are_kept() => Ok(()),
            // A reply with an error status and no body is still the site's answer.
            Some(error) if error != "net::ERR_HTTP_RESPONSE_CODE_FAILURE" => {
                let cause = match answer.is_download {
                    Some(true) => "it is a download, which only a written step keeps, with `downloads: {keep: true}`",
                    _ if error == "net::ERR_ABORTED" => "it has no content",
                    _ => &error,
                };
                Err(self
                    .fatal()
                    .unwrap_or_else(|| Failure::new(Reason::NavigationFailed, format!("{url} did not open: {cause}"))))
            }
            _ => Ok(()),
        }
    }

    /// A navigation that hangs keeps the page from answering anything else.
    pub fn stop_loading(&self) {
        let _ = self.call_tab(page::StopLoadingParams {});
    }

    pub fn url(&self) -> String {
        self.tracker.state.borrow().top().map(|top| top.url.clone()).unwrap_or_default()
    }

    pub fn frame_url(&self, world: &World) -> Option<Url> {
        self.tracker.state.borrow().frame(&world.frame)?.url.parse().ok()
    }

    /// Whether the frame is on a listed site.
    pub fn is_within(&self, world: &World, rules: &SiteRules) -> bool {
        self.tracker.state.borrow().address_of(&world.frame).is_some_and(|url| rules.check_page(&url).is_ok())
    }

    /// The HTTP status of the page's document.
    pub fn status(&self) -> u16 {
        self.tracker.state.borrow().top().map_or(0, |top| top.status)
    }

    pub fn fatal(&self) -> Option<Failure> {
        self.tracker.state.borrow().fatal.clone()
    }

    /// Ends when the page has crashed, or has tried to open a site that the run may not.
    pub async fn broken(&self) -> Failure {
        self.wait_for(|state| state.fatal.clone()).await
    }

    pub fn take_notes(&self) -> Notes {
        let mut notes = Notes { console_errors: Vec::new(), dialogs: Vec::new() };
        self.tracker.state.send_modify(|state| {
            (notes.console_errors, notes.dialogs) =
                (std::mem::take(&mut state.console_errors), std::mem::take(&mut state.dialogs));
        });
        notes
    }

    pub async fn top_world(&self) -> Result<World, Failure> {
        self.wait_for(|state| match state.top() {
            Some(top) => top.world.clone().map(Some),
            None => Some(None),
        })
        .await
        .ok_or_else(|| Failure::new(Reason::NavigationFailed, "the page has closed its last tab"))
    }

    /// The worlds of the tab's frames, the top one first.
    pub async fn worlds(&self) -> Result<Vec<World>, Failure> {
        let top = self.top_world().await?;
        let state = self.tracker.state.borrow();
        let inner = state.subtree(&top.frame).into_iter().skip(1).filter_map(|frame| frame.world.clone());
        Ok(std::iter::once(top.clone()).chain(inner).collect())
    }

    /// Calls one of the functions in `js/`. Arguments travel as data, never as source.
    /// There is no answer if the document has gone.
    pub async fn call<T: DeserializeOwned>(
        &self,
        world: &World,
        function: &str,
        args: Value,
    ) -> Result<Option<T>, Failure> {
        self.call_on(&world.session, Receiver::World(&world.unique_id), function, args).await
    }

    /// The same with no wait. It is carried out before any later call in that frame, but input may overtake it.
    pub fn tell(&self, world: &World, function: &str, args: Value) {
        let params = call_params(Receiver::World(&world.unique_id), function, args, true);
        self.cdp().post_untyped(&world.session, runtime::CallFunctionOnParams::IDENTIFIER, &params);
    }

    /// As [`Page::call`], in each frame at once. A frame that does not answer is left out.
    pub async fn call_each<T: DeserializeOwned>(
        &self,
        function: &str,
        args: impl Fn(&World) -> Value,
    ) -> Result<Vec<(World, T)>, Failure> {
        let calls = self.worlds().await?.into_iter().enumerate().map(|(index, world)| {
            let args = args(&world);
            async move {
                let answer = unless_hung(index == 0, self.call(&world, function, args)).await;
                answer.map(|answer| answer.map(|answer| (world, answer))).transpose()
            }
        });
        join_all(calls).await.into_iter().flatten().collect()
    }

    /// The unique id of the page's own world in the same frame.
    fn main_world(&self, world: &World) -> Option<String> {
        self.tracker.state.borrow().frame(&world.frame)?.main_world.clone()
    }

    /// Calls a function with the element of `outer` that holds the frame `inner` as `this`.
    async fn call_on_owner<T: DeserializeOwned>(
        &self,
        outer: &World,
        inner: &str,
        function: &str,
        args: Value,
    ) -> Result<Option<T>, Failure> {
        let owner = self.cdp().call(&outer.session, dom::GetFrameOwnerParams::new(inner.to_owned())).await;
        let Some(owner) = unless_gone(owner)? else { return Ok(None) };
        self.call_on_node(outer, owner.backend_node_id, function, args).await
    }

    /// Calls a function with a node of `world`'s document as `this`.
    async fn call_on_node<T: DeserializeOwned>(
        &self,
        world: &World,
        node: dom::BackendNodeId,
        function: &str,
        args: Value,
    ) -> Result<Option<T>, Failure> {
        let resolve = dom::ResolveNodeParams {
            backend_node_id: Some(node),
            execution_context_id: Some(runtime::ExecutionContextId::new(world.id)),
            ..Default::default()
        };
        let resolved = unless_gone(self.cdp().call(&world.session, resolve).await)?;
        let Some(object) = resolved.and_then(|resolved| resolved.object.object_id) else { return Ok(None) };
        let answer = self.call_on(&world.session, Receiver::Object(object.as_ref()), function, args).await;
        self.cdp().post(&world.session, runtime::ReleaseObjectParams::new(object));
        answer
    }

    async fn call_on<T: DeserializeOwned>(
        &self,
        session: &SessionId,
        on: Receiver<'_>,
        function: &str,
        args: Value,
    ) -> Result<Option<T>, Failure> {
        match self.evaluate(session, on, function, args, true).await? {
            None => Ok(None),
            Some(Evaluated { exception_details: Some(thrown), .. }) => {
                Err(Failure::internal(format!("{function} failed in the page: {}", thrown.text())))
            }
            Some(Evaluated { result, .. }) => serde_json::from_value(result.value).map_err(Failure::internal),
        }
    }

    async fn evaluate(
        &self,
        session: &SessionId,
        on: Receiver<'_>,
        function: &str,
        args: Value,
        by_value: bool,
    ) -> Result<Option<Evaluated>, Failure> {
        let params = call_params(on, function, args, by_value);
        unless_gone(self.cdp().call_untyped(session, runtime::CallFunctionOnParams::IDENTIFIER, &params).await)
    }

    /// Waits until another look is worth taking, and says whether there is time for one. The last look began at
    /// `looked`: a page that is slow to search gets as long again to itself.
    pub async fn pause(&self, looked: Instant, deadline: Instant) -> bool {
        let earliest = Instant::now() + looked.elapsed().max(Duration::from_millis(4));
        let change = async {
            if let Ok(top) = self.top_world().await {
                let _ = self.call::<()>(&top, "nextChange", json!([LOOK_PERIOD.as_millis()])).await;
            }
            tokio::time::sleep_until(earliest).await;
        };
        tokio::time::timeout_at(deadline, change).await.is_ok() && Instant::now() < deadline
    }

    /// Whether some frame shows `text`.
    pub async fn shows(&self, text: &str) -> Result<Option<bool>, Failure> {
        let top = self.top_world().await?;
        let answers = self.call_each::<bool>("showsText", |_| json!([text])).await?;
        // Between two documents nothing is shown, and that proves nothing.
        let was_there =
            answers.first().is_some_and(|(world, _)| *world == top) && !self.tracker.state.borrow().is_navigating();
        let shown = answers.iter().any(|(_, shown)| *shown);
        Ok((shown || was_there).then_some(shown))
    }

    /// Of the top frame alone, which is always within the run's sites.
    pub async fn own_text(&self) -> Result<String, Failure> {
        Ok(self.call(&self.top_world().await?, "pageText", json!([])).await?.unwrap_or_default())
    }

    pub async fn text(&self) -> Result<String, Failure> {
        let texts = self.call_each::<String>("pageText", |_| json!([])).await?;
        Ok(texts.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join(" ").trim_end().to_owned())
    }
}

fn call_params(on: Receiver<'_>, function: &str, args: Value, by_value: bool) -> Value {
    let arguments: Vec<Value> = args.as_array().into_iter().flatten().map(|value| json!({"value": value})).collect();
    let mut params = json!({"functionDeclaration": function, "arguments": arguments, "returnByValue": by_value, "awaitPromise": true});
    match on {
        Receiver::World(id) => params["uniqueContextId"] = id.into(),
        Receiver::Object(id) => params["objectId"] = id.into(),
    }
    params
}

/// The browser refuses a call about a document, frame or tab that has gone. That is an answer, not a fault.
fn unless_gone<T>(answer: Result<T, CdpError>) -> Result<Option<T>, Failure> {
    match answer {
        Ok(answer) => Ok(Some(answer)),
        Err(CdpError::Refused(message)) => {
            tracing::trace!(message, "the browser refused a call");
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}

/// A frame inside the page that does not answer in time has nothing to say.
async fn unless_hung<T: Default>(is_top: bool, asked: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    timeout(if is_top { Duration::MAX } else { FRAME_TIME }, asked).await.unwrap_or_else(|_| Ok(T::default()))
}
