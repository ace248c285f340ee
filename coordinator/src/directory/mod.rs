//! The directory: organisations, keys, members and the names of saved secrets. It lives in the store, so it
//! outlasts Redis, as a log of numbered changes. A change is made by creating the next number, which only one
//! coordinator can do. The log is also the audit trail, so nothing changes without an entry in it.

mod facts;
mod identities;
mod organisations;

use std::{
    sync::{PoisonError, RwLock, RwLockReadGuard},
    time::{Duration, Instant, SystemTime},
};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use paddock_proto::{AuditEvent, DirectoryChange, DirectoryEntry, Reason, directory_entry::Fact, json};
use paddock_shared::{Failure, lock};

pub use self::{
    facts::{DEFAULT, Facts, control_path, saved_path},
    organisations::check_room,
};
use crate::{
    Farm,
    auth::Caller,
    store::{PARALLEL_CALLS, Store, object},
};

/// A start reads the last snapshot, and no more changes than this.
const SNAPSHOT_PERIOD: u32 = 64;
/// A coordinator that has not seen the store for this long may have missed a revocation, and trusts no stored key.
const STALE_TIME: Duration = Duration::from_secs(300);

pub struct Directory {
    store: Store,
    facts: RwLock<Facts>,
    /// When the last look for changes began, of those that reached the end of the log.
    looked: std::sync::Mutex<Instant>,
    turn: tokio::sync::Mutex<()>,
}

/// A change that has not been made yet.
pub struct Edit(DirectoryChange);

impl Edit {
    pub fn new(action: &str, organisation: &str, detail: impl Into<String>) -> Self {
        let (action, organisation, detail) = (action.to_owned(), organisation.to_owned(), detail.into());
        let event = AuditEvent { action, organisation, detail, ..AuditEvent::default() };
        Self(DirectoryChange { event: Some(event), ..DirectoryChange::default() })
    }

    pub fn put(mut self, path: String, fact: Fact) -> Self {
        self.0.entries.insert(path, DirectoryEntry { fact: Some(fact) });
        self
    }

    pub fn remove(mut self, paths: impl IntoIterator<Item = String>) -> Self {
        self.0.entries.extend(paths.into_iter().map(|path| (path, DirectoryEntry::default())));
        self
    }
}

fn change_object(number: u32) -> Path {
    object(&["directory", &format!("{number:010}.json")])
}

fn snapshot_object() -> Path {
    object(&["directory", "snapshot.json"])
}

impl Directory {
    pub async fn open(store: Store) -> Result<Self, Failure> {
        let facts = store
            .get_message::<DirectoryChange>(&snapshot_object())
            .await?
            .map_or_else(Facts::of_new_farm, Facts::from);
        let (facts, looked) = (RwLock::new(facts), Instant::now().into());
        let directory = Self { store, facts, looked, turn: Default::default() };
        directory.read_on().await.map(|()| directory)
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Facts> {
        self.facts.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn check_fresh(&self) -> Result<(), Failure> {
        if lock(&self.looked).elapsed() < STALE_TIME {
            return Ok(());
        }
        Err(Failure::new(Reason::Unavailable, "the store has been away too long to tell whether the key is valid"))
    }

    /// Ends once every change made before the call is known here. Calls that wait together share one look.
    pub async fn catch_up(&self) -> Result<(), Failure> {
        let asked = Instant::now();
        let _turn = self.turn.lock().await;
        if *lock(&self.looked) > asked { Ok(()) } else { self.read_on().await }
    }

    async fn read_on(&self) -> Result<(), Failure> {
        let began = Instant::now();
        loop {
            let next = change_object(self.read().number + 1);
            let Some(change) = self.store.get_message(&next).await? else { break };
            self.apply(change);
        }
        *lock(&self.looked) = began;
        Ok(())
    }

    fn apply(&self, change: DirectoryChange) {
        self.facts.write().unwrap_or_else(PoisonError::into_inner).apply(change);
    }

    async fn append<T>(&self, actor: &str, edit: impl Fn(&Facts) -> Edited<T>) -> Result<T, Failure> {
        let _turn = self.turn.lock().await;
        loop {
            self.read_on().await?;
            let (number, edited) = {
                let facts = self.read();
                (facts.number + 1, edit(&facts)?)
            };
            let (mut change, result) = match edited {
                (Some(Edit(change)), result) => (change, result),
                (None, result) => return Ok(result),
            };
            let event = change.event.get_or_insert_default();
            (event.number, event.actor, event.time) = (number, actor.to_owned(), Some(SystemTime::now().into()));
            // A store that tries again by itself finds its own first try in the way.
            let path = change_object(number);
            if self.store.create(&path, json::encode(&change)).await?
                || self.store.get_message(&path).await?.as_ref() == Some(&change)
            {
                self.apply(change);
                if number.is_multiple_of(SNAPSHOT_PERIOD) {
                    let snapshot = json::encode(&self.read().snapshot());
                    // Without it, a start only reads more of the log.
                    let _ = self.store.put(&snapshot_object(), snapshot).await;
                }
                return Ok(result);
            }
        }
    }

    pub async fn events(&self, numbers: impl Iterator<Item = u32>) -> Result<Vec<AuditEvent>, Failure> {
        let read = async |number| self.store.get_message::<DirectoryChange>(&change_object(number)).await;
        let reads: Vec<_> = numbers.map(read).collect();
        let changes: Vec<_> = stream::iter(reads).buffered(PARALLEL_CALLS).try_collect().await?;
        Ok(changes.into_iter().filter_map(|change| change?.event).collect())
    }
}

/// The change, unless all is as asked already, and what to tell the caller.
pub type Edited<T> = Result<(Option<Edit>, T), Failure>;

impl Farm {
    /// `edit` sees the latest facts, and is asked again if another coordinator's change comes first.
    pub async fn edit<T>(&self, caller: &Caller, edit: impl Fn(&Facts) -> Edited<T>) -> Result<T, Failure> {
        let result = self.directory.append(&caller.name, edit).await?;
        // If this is lost, the others find the change when they next look.
        let _ = self.state.announce("directory").await;
        Ok(result)
    }

    /// For an act that changes no fact. It goes into the trail before it is carried out.
    pub async fn audit(&self, caller: &Caller, action: &str, organisation: &str, detail: &str) -> Result<(), Failure> {
        self.edit(caller, |_| Ok((Some(Edit::new(action, organisation, detail)), ()))).await
    }
}
