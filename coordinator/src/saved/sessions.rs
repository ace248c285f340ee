//! Saved sessions: the cookies and web storage that one run leaves for later runs of its project.

use std::time::{Duration, SystemTime};

use futures::TryStreamExt;
use object_store::path::Path;
use paddock_proto::{Reason, Saved, SavedKind, SessionUse, StoredSession, json};
use paddock_shared::{Failure, digest};

use super::{MAX_SAVED, for_fork};
use crate::{
    Farm,
    auth::Scope,
    directory::check_room,
    state::RunDocument,
    store::{PARALLEL_CALLS, object},
    vault::Purpose,
};

fn folder(scope: &Scope) -> Path {
    object(&["sessions", &scope.organisation, &scope.project])
}

pub fn session_object(scope: &Scope, name: &str) -> Path {
    folder(scope).join(digest([name]))
}

fn is_live(session: &StoredSession) -> bool {
    let end = session.saved.as_ref().and_then(|saved| SystemTime::try_from(saved.expire_time?).ok());
    end.is_some_and(|end| end > SystemTime::now())
}

impl Farm {
    pub(super) async fn stored_session(&self, scope: &Scope, name: &str) -> Result<Option<StoredSession>, Failure> {
        let stored: Option<StoredSession> = self.store.get_message(&session_object(scope, name)).await?;
        let is_asked = |stored: &StoredSession| {
            stored.scope == scope.to_string() && stored.saved.as_ref().is_some_and(|saved| saved.name == name)
        };
        Ok(stored.filter(is_asked))
    }

    /// Those that have expired are erased on the way.
    pub async fn list_sessions(&self, scope: &Scope) -> Result<Vec<Saved>, Failure> {
        self.live_sessions(&folder(scope)).await
    }

    pub async fn live_sessions(&self, folder: &Path) -> Result<Vec<Saved>, Failure> {
        let read = |path: Path| async move {
            match self.store.get_message::<StoredSession>(&path).await? {
                Some(session) if !is_live(&session) => self.store.delete(&path).await.map(|()| None),
                session => Ok(session.and_then(|session| session.saved)),
            }
        };
        let found: Vec<_> =
            self.store.list(folder).map_ok(read).try_buffer_unordered(PARALLEL_CALLS).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Before anything is opened: the session to start from is there, and the one to save has room.
    pub async fn check_session(&self, scope: &Scope, asked: &SessionUse) -> Result<(), Failure> {
        if scope.is_fork {
            return Err(for_fork("a session"));
        }
        if !asked.from.is_empty() {
            self.session(scope, &asked.from).await.map_err(|failure| failure.at("from"))?;
        }
        if !asked.save_as.is_empty() {
            let names: Vec<Path> = self.store.list(&folder(scope)).try_collect().await?;
            // Only then are they read, to see how many have expired.
            if names.len() >= MAX_SAVED && !names.contains(&session_object(scope, &asked.save_as)) {
                check_room(self.list_sessions(scope).await?.len(), MAX_SAVED, "saved sessions")?;
            }
        }
        Ok(())
    }

    pub async fn session(&self, scope: &Scope, name: &str) -> Result<String, Failure> {
        let session = self.stored_session(scope, name).await?.filter(is_live).ok_or_else(|| {
            let message = format!(
                "the project {scope} has no session `{name}`, or it has expired; sign in with a run that has `session.save_as`"
            );
            Failure::new(Reason::SessionMissing, message)
        })?;
        self.vault.open(Purpose::Session(&session), &session.sealed)
    }

    pub async fn save_session(&self, run: &RunDocument, state: &String) -> Result<(), Failure> {
        if run.save_session.is_empty() || self.directory.read().is_deleted(&run.scope()) {
            return Err(Failure::new(
                Reason::PolicyDenied,
                "the run did not ask to save its session, or its project is gone",
            ));
        }
        let now = SystemTime::now();
        let saved = Saved {
            kind: SavedKind::Session.into(),
            name: run.save_session.clone(),
            sites: Vec::new(),
            save_time: Some(now.into()),
            expire_time: Some((now + Duration::from_millis(run.session_ms)).into()),
            saved_by: format!("run {}", run.id),
        };
        let mut session = StoredSession { saved: Some(saved), scope: run.scope().to_string(), sealed: String::new() };
        session.sealed = self.vault.seal(Purpose::Session(&session), state);
        self.store.put(&session_object(&run.scope(), &run.save_session), json::encode(&session)).await
    }
}
