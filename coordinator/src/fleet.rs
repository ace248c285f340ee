//! The nodes that are attached to this coordinator, and which of them has room. Plain data under one lock.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use paddock_proto::{AttachResponse, Drain, NodeReport, NodeStatus, attach_response::Message};
use paddock_shared::{Failure, budget::to_proto, lock, spec::label_words};
use tokio::sync::{Notify, mpsc};
use tonic::Status;

use crate::auth::Caller;

pub type Outbox = mpsc::Sender<Result<AttachResponse, Status>>;
pub type LinkId = u64;

/// Nodes of one class can take the same runs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Class {
    pub labels: Vec<String>,
    /// If its key is one organisation's.
    pub organisation: Option<String>,
}

impl Class {
    pub fn meets(&self, selector: &str) -> bool {
        selector.split(' ').all(|wanted| self.labels.iter().any(|label| label == wanted))
    }
}

/// Who is at the other end of a link.
pub struct Peer {
    pub link: LinkId,
    pub name: String,
    pub caller: Caller,
}

struct Attached {
    peer: Arc<Peer>,
    outbox: Outbox,
    class: Arc<Class>,
    status: NodeStatus,
}

impl Attached {
    fn room(&self) -> Option<(u32, LinkId)> {
        let NodeStatus { report, free_slots, cordoned, .. } = &self.status;
        let is_willing =
            !cordoned && report.as_ref().is_none_or(|report| !report.draining && report.pressure.is_empty());
        (is_willing && *free_slots > 0).then_some((*free_slots, self.peer.link))
    }

    fn send(&self, message: Message) {
        if self.outbox.try_send(Ok(AttachResponse { message: Some(message) })).is_err() {
            tracing::warn!(node = self.peer.name, "a node is not reading its link");
        }
    }
}

#[derive(Default)]
struct Links {
    last: LinkId,
    all: HashMap<LinkId, Attached>,
    /// The nodes that would take a run now, by how many.
    with_room: HashMap<Arc<Class>, BTreeSet<(u32, LinkId)>>,
}

impl Links {
    fn remove(&mut self, link: LinkId) -> Option<Attached> {
        let node = self.all.remove(&link)?;
        if let Some((room, class)) = node.room().zip(self.with_room.get_mut(&node.class)) {
            class.remove(&room);
            if class.is_empty() {
                self.with_room.remove(&node.class);
            }
        }
        Some(node)
    }

    fn insert(&mut self, node: Attached) {
        if let Some(room) = node.room() {
            self.with_room.entry(node.class.clone()).or_default().insert(room);
        }
        self.all.insert(node.peer.link, node);
    }

    fn change(&mut self, link: LinkId, change: impl FnOnce(&mut Attached)) {
        if let Some(mut node) = self.remove(link) {
            change(&mut node);
            self.insert(node);
        }
    }
}

#[derive(Default)]
pub struct Fleet {
    links: Mutex<Links>,
    pub wake: Notify,
}

impl Fleet {
    pub fn attach(&self, name: String, caller: Caller, cordoned: bool, outbox: Outbox) -> LinkId {
        let organisation = caller.node().map(|grant| grant.organisation.clone()).filter(|name| !name.is_empty());
        let status = NodeStatus { name: name.clone(), cordoned, ..NodeStatus::default() };
        let mut links = lock(&self.links);
        links.last += 1;
        let (link, class) = (links.last, Arc::new(Class { labels: Vec::new(), organisation }));
        links.insert(Attached { peer: Arc::new(Peer { link, name, caller }), outbox, class, status });
        link
    }

    /// With `why`, the node is told. It then dials again or exits, as the reason says.
    pub fn detach(&self, link: LinkId, why: Option<Failure>) {
        if let Some((node, why)) = lock(&self.links).remove(link).zip(why) {
            let _ = node.outbox.try_send(Err(why.into()));
        }
    }

    /// Takes slots that have become free, and the node's news of itself.
    pub fn hear(&self, link: LinkId, free_slots: u32, report: Option<NodeReport>) -> Result<(), Failure> {
        let labels = report.as_ref().map(|report| label_words(&report.labels)).transpose()?;
        lock(&self.links).change(link, |node| {
            node.status.free_slots = node.status.free_slots.saturating_add(free_slots);
            if let Some(labels) = labels {
                (Arc::make_mut(&mut node.class).labels, node.status.report) = (labels, report);
            }
        });
        self.wake.notify_one();
        Ok(())
    }

    /// Says whether the node is still attached.
    pub fn send(&self, link: LinkId, message: Message) -> bool {
        lock(&self.links).all.get(&link).map(|node| node.send(message)).is_some()
    }

    pub fn peers(&self) -> Vec<Arc<Peer>> {
        lock(&self.links).all.values().map(|node| node.peer.clone()).collect()
    }

    pub fn cordon(&self, link: LinkId, cordoned: bool) {
        let mut links = lock(&self.links);
        if links.all.get(&link).is_some_and(|node| node.status.cordoned != cordoned) {
            links.change(link, |node| node.status.cordoned = cordoned);
            self.wake.notify_one();
        }
    }

    fn tell(&self, name: &str, message: &Message) {
        lock(&self.links)
            .all
            .values()
            .filter(|node| node.peer.name == name)
            .for_each(|node| node.send(message.clone()));
    }

    /// If this is lost, the node's next renewal tells it.
    pub fn cancel(&self, node: &str, run: &str) {
        self.tell(node, &Message::Cancel(run.to_owned()));
    }

    pub fn drain(&self, node: &str, time: Option<Duration>) {
        self.tell(node, &Message::Drain(Drain { time: time.and_then(to_proto) }));
    }

    pub fn statuses(&self) -> Vec<NodeStatus> {
        lock(&self.links).all.values().map(|node| node.status.clone()).collect()
    }

    /// The one with the roomiest node first.
    pub fn classes_with_room(&self) -> Vec<Arc<Class>> {
        let mut classes: Vec<_> =
            lock(&self.links).with_room.iter().map(|(class, nodes)| (nodes.last().copied(), class.clone())).collect();
        classes.sort_unstable_by_key(|(room, _)| std::cmp::Reverse(*room));
        classes.into_iter().map(|(_, class)| class).collect()
    }

    /// Up to `most` free slots of a class, in the order that spreads runs over the roomiest nodes.
    pub fn free_slots(&self, class: &Class, most: usize) -> Vec<Arc<Peer>> {
        let links = lock(&self.links);
        let roomiest = links.with_room.get(class).into_iter().flatten().rev().take(most);
        let mut slots: Vec<(u32, LinkId)> =
            roomiest.flat_map(|&(free, link)| (1..=free).rev().take(most).map(move |left| (left, link))).collect();
        slots.sort_unstable_by(|a, b| b.cmp(a));
        slots.iter().take(most).map(|(_, link)| links.all[link].peer.clone()).collect()
    }

    pub fn take_slot(&self, link: LinkId) {
        lock(&self.links).change(link, |node| node.status.free_slots = node.status.free_slots.saturating_sub(1));
    }
}
