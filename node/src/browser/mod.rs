//! One Chromium, and its contexts. A context serves one run and is then destroyed.

pub mod cdp;
mod launch;
mod memory;
mod pool;
mod profile;
mod router;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::anyhow;
use bytes::Bytes;
use chromiumoxide::cdp::browser_protocol::{browser, fetch, network::ResourceType, target};
use paddock_proto::Reason;
use paddock_shared::{
    Failure,
    task::{self, Task},
};
use tokio::{sync::OnceCell, time::timeout};
use tokio_util::{
    sync::CancellationToken,
    task::{TaskTracker, task_tracker::TaskTrackerToken},
};

use self::{
    cdp::{Cdp, SessionId},
    launch::Process,
    router::Router,
};
pub use self::{
    launch::{BrowserOptions, browser_user},
    memory::MemoryWatch,
    pool::Browsers,
    profile::Profile,
};
use crate::{
    egress::{Egress, Network, Terminator},
    page::{Kit, Page, Tracker},
};

/// A cold start on a busy machine takes a few seconds.
const START_TIME: Duration = Duration::from_secs(30);
/// A browser that takes longer than this to make or answer for a context has hung.
const CONTEXT_TIME: Duration = Duration::from_secs(10);

/// What contexts need of the browser that they are in.
struct Link {
    cdp: Arc<Cdp>,
    router: Router,
    network: Arc<Network>,
    terminator: Terminator,
    profile: Arc<Profile>,
    memory: Arc<MemoryWatch>,
    /// Only the headless shell draws a minimised tab at the usual pace once it has the focus.
    is_shell: bool,
    /// Every fresh context looks the same, so one picture serves them all.
    blank_picture: OnceCell<Bytes>,
    /// Unless it was, a spare context is made ready for a run.
    was_last_a_visit: AtomicBool,
}

struct Browser {
    link: Arc<Link>,
    process: Process,
    /// Has a token for each of its contexts.
    contexts: TaskTracker,
    _pump: Task,
}

impl Browser {
    async fn start(options: &BrowserOptions, network: Arc<Network>) -> anyhow::Result<Self> {
        let terminator = Terminator::new()?;
        let (process, to, from) = launch::launch(options, &terminator.key_digest)?;
        let (cdp, commands) = Cdp::new();
        let link = Arc::new(Link {
            cdp,
            router: Router::default(),
            network,
            terminator,
            profile: process.profile.clone(),
            memory: Arc::new(MemoryWatch::new(options.page_memory)),
            is_shell: process.is_shell,
            blank_picture: OnceCell::new(),
            was_last_a_visit: AtomicBool::new(false),
        });
        let (pumped, group) = (link.clone(), process.group());
        let pump = task::spawn(async move {
            let pumping = pumped.cdp.pump(commands, to, from, |event| _ = pumped.router.route(&pumped.cdp, &event));
            tokio::join!(pumping, pumped.memory.watch(&pumped.cdp, group));
        });

        // Set on the browser before any page exists, this sees the first request of every popup too.
        let pause = |kind| fetch::RequestPattern { resource_type: Some(kind), ..Default::default() };
        let patterns = [ResourceType::Document, ResourceType::Ping].map(pause).into();
        let root = SessionId::default();
        let pausing = link.cdp.call(&root, fetch::EnableParams { patterns: Some(patterns), ..Default::default() });
        let attaching = link.cdp.call(&root, attach_to(&["page", "shared_worker"]));
        match timeout(START_TIME, futures::future::try_join(pausing, attaching)).await {
            Ok(Ok(_)) => Ok(Self { link, process, contexts: TaskTracker::new(), _pump: pump }),
            _ => Err(anyhow!(launch::explain_failure(&process.stop().await))),
        }
    }

    async fn stop_when_unused(self) {
        self.contexts.close();
        self.link.cdp.gone.run_until_cancelled(self.contexts.wait()).await;
        self.process.stop().await;
    }
}

/// New targets of these kinds wait until their session has been set up.
pub fn attach_to(kinds: &[&str]) -> target::SetAutoAttachParams {
    let entries = kinds.iter().map(|kind| target::FilterEntry { exclude: None, r#type: Some((*kind).to_owned()) });
    let filter = target::TargetFilter::new(entries.collect::<Vec<_>>());
    target::SetAutoAttachParams {
        flatten: Some(true),
        filter: Some(filter),
        ..target::SetAutoAttachParams::new(true, true)
    }
}

/// A fresh browser context with one blank tab, behind a proxy of its own. Dropping it closes the proxy first.
pub struct Context {
    pub page: Page,
    pub egress: Arc<Egress>,
    /// Cancelled once its run's first step has done its work, or else when it is dropped.
    pub opening: CancellationToken,
    link: Arc<Link>,
    id: browser::BrowserContextId,
    _proxy: Task,
    _downloads: Task,
    /// Keep its browser running.
    holds: Vec<TaskTrackerToken>,
}

impl Context {
    async fn create(link: Arc<Link>, hold: TaskTrackerToken) -> Result<Self, Failure> {
        let created = timeout(CONTEXT_TIME, Self::try_create(link.clone(), hold)).await;
        let created = created.unwrap_or_else(|_| {
            link.cdp.gone.cancel();
            Err(Failure::new(Reason::NodeLost, "the browser stopped answering"))
        });
        created.map_err(|failure| Failure::new(Reason::NodeLost, failure.message))
    }

    async fn try_create(link: Arc<Link>, hold: TaskTrackerToken) -> Result<Self, Failure> {
        let (egress, proxy) =
            Egress::listen(link.network.clone(), link.terminator.clone()).map_err(Failure::internal)?;
        let root = SessionId::default();
        let params = target::CreateBrowserContextParams {
            dispose_on_detach: Some(true),
            proxy_server: Some(format!("http://{}", egress.address)),
            proxy_bypass_list: Some("<-loopback>".to_owned()),
            ..Default::default()
        };
        let id = link.cdp.call(&root, params).await?.browser_context_id;
        let tracker = Arc::new(Tracker::new(link.cdp.clone(), id.clone(), egress.clone(), link.memory.clone()));
        link.router.add(id.as_ref(), tracker.clone());
        let downloads = task::spawn(tracker.clone().watch_downloads(link.profile.clone()));
        let page = Page::new(tracker, link.profile.clone());
        let opening = CancellationToken::new();
        let context = Self { page, egress, opening, link, id, _proxy: proxy, _downloads: downloads, holds: vec![hold] };
        context.page.open_tab(context.link.is_shell).await?;
        if !context.link.was_last_a_visit.load(Ordering::Relaxed) {
            context.page.equip(Kit::Run)?;
        }
        context.link.blank_picture.get_or_try_init(|| context.page.blank_screenshot()).await?;
        Ok(context)
    }

    pub fn equip(&self, kit: Kit) -> Result<(), Failure> {
        self.link.was_last_a_visit.store(kit == Kit::Visit, Ordering::Relaxed);
        self.page.equip(kit)
    }

    pub fn blank_picture(&self) -> Bytes {
        self.link.blank_picture.get().cloned().unwrap_or_default()
    }

    /// Ends when the browser has died or hung. A page that hangs does not count: its run's budget deals with that.
    pub async fn browser_lost(&self) {
        self.link.cdp.gone.cancelled().await;
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.egress.close();
        self.opening.cancel();
        self.page.discard_downloads();
        self.link.router.remove(&self.link.cdp, self.id.as_ref());
        self.link.cdp.post("", target::DisposeBrowserContextParams::new(self.id.clone()));
    }
}
