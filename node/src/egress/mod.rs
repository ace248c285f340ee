//! The egress proxy: the one way out for a context's pages. It is closed until a run opens it, and again once that
//! run or its lease has ended. It lives in the node's process, so if the node dies, nothing gets out.

mod credentials;
mod dial;
mod forward;
mod gate;
mod gated;
mod listen;
mod peer;
mod replies;
mod terminator;
mod traffic;
mod tunnel;
mod upstream;
mod visit;
mod write;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, OnceLock},
};

use paddock_proto::EffectKind;
use paddock_shared::{
    Failure,
    sites::{SiteRules, site_of},
    spec::{ReadPattern, ValidRun},
    task::{self, Task},
};
use tokio::{net::TcpListener, sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;
use url::Url;

#[cfg(test)]
pub use self::gate::Tallied;
use self::{credentials::Credentials, upstream::Upstream, visit::VisitRules};
pub use self::{
    dial::Network,
    gate::{Outcome, Sighting, Window},
    terminator::Terminator,
    traffic::{Traffic, Wire},
};
use crate::{lease::LeaseClock, link::Link, run::Entries};

/// Runs a proxy's tasks, all of which end when it closes.
#[derive(Clone, Default)]
struct Tasks(CancellationToken);

impl Tasks {
    fn spawn(&self, future: impl Future<Output = ()> + Send + 'static) {
        task::spawn(self.0.clone().run_until_cancelled_owned(future)).detach();
    }
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Tasks {
    fn execute(&self, future: F) {
        self.spawn(future);
    }
}

/// What the run that holds the proxy may do.
struct Access {
    rules: SiteRules,
    reads: Vec<ReadPattern>,
    lease: LeaseClock,
    entries: Arc<Entries>,
    upstream: Upstream,
    credentials: Credentials,
    /// For a page read or check.
    visit: Option<VisitRules>,
}

pub struct Egress {
    pub address: SocketAddr,
    network: Arc<Network>,
    access: OnceLock<Arc<Access>>,
    traffic: watch::Sender<Traffic>,
    tasks: Tasks,
}

impl Egress {
    pub fn listen(network: Arc<Network>, terminator: Terminator) -> io::Result<(Arc<Self>, Task)> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        network.guard.protect(address);
        let egress = Arc::new(Self {
            address,
            network,
            access: OnceLock::new(),
            traffic: watch::Sender::default(),
            tasks: Tasks::default(),
        });
        let accepting = task::spawn(listen::accept(egress.clone(), TcpListener::from_std(listener)?, terminator));
        Ok((egress, accepting))
    }

    pub fn open(&self, run: &ValidRun, lease: LeaseClock, entries: Arc<Entries>, link: Arc<Link>) {
        let visit = run.visit.map(|visit| VisitRules { visit, deadline: Instant::now() + run.longest_wait() });
        let narrowed = run.visit.filter(|visit| visit.check().public_addresses_only).map(|_| {
            let mut network = Network::clone(&self.network);
            network.guard = network.guard.for_strangers();
            network
        });
        let network = narrowed.as_ref().unwrap_or(&self.network);
        let upstream = Upstream::new(network, &lease, &self.tasks);
        self.access.get_or_init(|| {
            Arc::new(Access {
                rules: run.rules.clone(),
                reads: run.reads.clone(),
                lease,
                entries,
                upstream,
                credentials: Credentials::new(run, link),
                visit,
            })
        });
        self.change(|traffic| {
            traffic.gate.is_read_only = run.spec.dry_run;
            traffic.gate.open(Window::default());
        });
    }

    /// Ends every exchange at once. Whatever had not been sent by now never will be.
    pub fn close(&self) {
        self.tasks.0.cancel();
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Traffic) -> T) -> T {
        let mut result = None;
        self.traffic.send_modify(|traffic| result = Some(change(traffic)));
        result.expect("the change has run")
    }

    pub fn look<T>(&self, look: impl FnOnce(&Traffic) -> T) -> T {
        look(&self.traffic.borrow())
    }

    pub async fn wait_for(&self, test: impl FnMut(&Traffic) -> bool) {
        // The sender lives in `self`.
        let _ = self.traffic.subscribe().wait_for(test).await;
    }

    /// Checks a top-level document before it is asked for.
    pub fn enter_page(&self, url: &Url) -> Result<(), Failure> {
        self.check_page(url)?;
        self.change(|traffic| traffic.enter(without_fragment(url.clone())));
        Ok(())
    }

    /// A refusal also ends a visit.
    pub fn check_page(&self, url: &Url) -> Result<(), Failure> {
        let Some(access) = self.access.get() else { return Ok(()) };
        let checked =
            access.rules.check_page(url).and_then(|()| access.visit.map_or(Ok(()), |visit| visit.check_address(url)));
        checked.inspect_err(|refusal| {
            self.change(|traffic| _ = traffic.visit.refusal.get_or_insert((url.clone(), refusal.clone())));
        })
    }

    pub fn note_new_document(&self) {
        self.change(|traffic| {
            traffic.has_new_document = true;
            traffic.gate.begin_aftermath();
            traffic.forget_reads();
        });
    }

    pub fn sight(&self, method: &str, url: Url, sighting: Sighting) {
        if !method.parse().is_ok_and(|method| write::is_safe(&method)) {
            self.change(|traffic| traffic.sight(method, without_fragment(url), sighting));
        }
    }

    pub fn serve_blank_pages(&self, blank: bool) {
        self.change(|traffic| traffic.serves_blank_pages = blank);
    }

    /// An input is about to go to the frame at `frame`.
    pub fn open_window(&self, window: Window, frame: Option<Url>) {
        self.change(|traffic| {
            traffic.input_sites = traffic.page.iter().chain(&frame).map(|url| site_of(url).to_owned()).collect();
            traffic.has_new_document = false;
            traffic.gate.open(window);
            traffic.forget_sightings();
            let Traffic { gate, replies, .. } = traffic;
            replies.retain(|id| gate.may_replay(id));
            if !window.continues {
                traffic.wire = Wire::default();
            }
        });
    }

    /// A step is over. What a new document sends from now on, it sends by itself.
    pub fn end_step(&self) {
        if self.look(|traffic| traffic.has_new_document && !traffic.gate.awaits_its_commit()) {
            self.open_window(Window { kind: EffectKind::Unspecified, ..Window::default() }, None);
        }
        self.change(|traffic| traffic.gate.begin_aftermath());
    }
}

impl Drop for Egress {
    fn drop(&mut self) {
        self.network.guard.unprotect(self.address);
    }
}

fn without_fragment(mut url: Url) -> Url {
    url.set_fragment(None);
    url
}
