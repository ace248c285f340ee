//! A project's saved secrets and logins. A value leaves the store only inside the sealed spec of a run of that
//! project, bound to the sites that it was saved with.

mod sessions;

use std::time::SystemTime;

use object_store::path::Path;
use paddock_proto::{directory_entry::Fact, save_secret_request::Content, secret::Source, *};
use paddock_shared::{
    Failure, random_id,
    sites::SitePattern,
    spec::{SecretKind, declared_secrets, each, parse_login, parse_secret},
};

use crate::{
    Farm,
    auth::{Caller, Scope},
    directory::{Edit, Facts, check_room, saved_path},
    store::object,
    vault::Purpose,
};

/// For each project: of secrets and logins together, and of sessions.
const MAX_SAVED: usize = 1000;
const MAX_SAVED_BYTES: usize = 64 << 10;

/// `path` is the directory's, which holds the organisation and the project.
pub fn value_object(path: &str, saved: &SavedObject) -> Path {
    let owner: Vec<&str> = path.split('/').skip(1).take(2).collect();
    object(&[&["secrets"], &owner[..], &[&saved.object]].concat())
}

fn for_fork(what: &str) -> Failure {
    let message = format!("a fork's pull request gets no saved secret, login or session, and this run asks for {what}");
    Failure::new(Reason::PolicyDenied, message)
}

fn missing(scope: &Scope, kind: SavedKind) -> String {
    format!("the project {scope} has no saved {} of this name; `paddock secrets list` shows what it has", kind.word())
}

/// A run may name fewer sites than a value was saved with, and never others.
fn narrow(asked: &[String], saved: &[String]) -> Result<Vec<String>, Failure> {
    let bounds = each("sites", saved, |text| text.parse::<SitePattern>())?;
    each("sites", if asked.is_empty() { saved } else { asked }, |text| {
        let site = text.parse()?;
        if bounds.iter().any(|bound| bound.covers(&site)) {
            return Ok(text.clone());
        }
        let message =
            format!("it was saved for {} only; to use it on {site}, save it again with that --site", saved.join(", "));
        Err(Failure::new(Reason::PolicyDenied, message))
    })
}

fn project_of(caller: &Caller, facts: &Facts) -> Result<Scope, Failure> {
    if caller.is_fork {
        return Err(Failure::new(Reason::PermissionDenied, "a fork's pull request has no use of saved secrets"));
    }
    caller.scope(facts, Role::Member)
}

impl Farm {
    pub async fn save_secret(&self, caller: &Caller, request: SaveSecretRequest) -> Result<Saved, Failure> {
        let scope = project_of(caller, &self.directory.read())?;
        if prost::Message::encoded_len(&request) > MAX_SAVED_BYTES {
            return Err(Failure::invalid(format!(
                "with its sites, what is saved takes at most {MAX_SAVED_BYTES} bytes"
            )));
        }
        let SaveSecretRequest { name, content } = request;
        let (kind, sites, content) = match content {
            Some(Content::Secret(secret)) if !matches!(secret.source, Some(Source::Saved(_))) => {
                // Settled now, so that no run can make a password anything else by giving it another name.
                let password = Some(matches!(parse_secret(&name, &secret, &[])?.kind, SecretKind::Password));
                (SavedKind::Secret, secret.sites.clone(), Content::Secret(Secret { password, ..secret }))
            }
            Some(Content::Login(login)) if login.saved.is_empty() => {
                parse_login(&name, &login, &[])?;
                (SavedKind::Login, login.sites.clone(), Content::Login(login))
            }
            _ => return Err(Failure::invalid("give a `secret` or a `login`, with its values and its sites")),
        };
        let (path, save_time) = (saved_path(&scope, kind, &name), Some(SystemTime::now().into()));
        let detail = format!("{} in {}, for {}", name, scope.project, sites.join(", "));
        let saved =
            Saved { kind: kind.into(), name, sites, save_time, expire_time: None, saved_by: caller.name.clone() };
        let entry = SavedObject { saved: Some(saved.clone()), object: random_id() };
        let value = SaveSecretRequest { name: String::new(), content: Some(content) };
        self.store.put(&value_object(&path, &entry), self.vault.seal(Purpose::Saved { path: &path }, &value)).await?;
        let edit = |facts: &Facts| {
            project_of(caller, facts)?;
            let others = facts.saved_under(&format!("{scope}/")).filter(|(other, _)| **other != path);
            check_room(others.count(), MAX_SAVED, "saved secrets and logins")?;
            let edit = Edit::new(&format!("{}.save", kind.word()), &scope.organisation, &detail);
            Ok((Some(edit.put(path.clone(), Fact::Saved(entry.clone()))), facts.saved(&path).cloned()))
        };
        let (unused, result) = match self.edit(caller, edit).await {
            Ok(replaced) => (replaced, Ok(saved)),
            Err(failure) => ((!failure.is_maybe_done()).then_some(entry), Err(failure)),
        };
        if let Some(unused) = unused {
            self.store.delete(&value_object(&path, &unused)).await?;
        }
        result
    }

    pub async fn list_secrets(&self, caller: &Caller) -> Result<Vec<Saved>, Failure> {
        let scope = project_of(caller, &self.directory.read())?;
        let mut all = self.list_sessions(&scope).await?;
        all.extend(
            self.directory.read().saved_under(&format!("{scope}/")).filter_map(|(_, entry)| entry.saved.clone()),
        );
        all.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
        Ok(all)
    }

    /// The value goes first: if the rest fails, only a name is left.
    pub async fn delete_secret(&self, caller: &Caller, kind: SavedKind, name: &str) -> Result<(), Failure> {
        let scope = project_of(caller, &self.directory.read())?;
        self.directory.catch_up().await?;
        let path = saved_path(&scope, kind, name);
        let entry = self.directory.read().saved(&path).cloned();
        let value = match kind {
            SavedKind::Unspecified => return Err(Failure::invalid("give a `kind`: secret, login or session")),
            SavedKind::Session => {
                self.stored_session(&scope, name).await?.map(|_| sessions::session_object(&scope, name))
            }
            _ => entry.as_ref().map(|entry| value_object(&path, entry)),
        };
        self.store.delete(&value.ok_or_else(|| Failure::new(Reason::NotFound, missing(&scope, kind)))?).await?;
        self.edit(caller, |facts| {
            let action = format!("{}.delete", kind.word());
            let edit = Edit::new(&action, &scope.organisation, format!("{name} in {}", scope.project));
            let is_same = entry.is_some() && facts.saved(&path) == entry.as_ref();
            Ok((Some(edit.remove(is_same.then(|| path.clone()))), ()))
        })
        .await
    }

    /// All that an organisation, or `ORGANISATION/PROJECT`, has saved.
    pub async fn erase_saved(&self, owner: &str) -> Result<(), Failure> {
        for folder in ["secrets", "sessions"] {
            self.store.delete_all(&object(&[folder].into_iter().chain(owner.split('/')).collect::<Vec<_>>())).await?;
        }
        Ok(())
    }

    async fn open_saved(&self, scope: &Scope, kind: SavedKind, name: &str) -> Result<Option<Content>, Failure> {
        if scope.is_fork {
            return Err(for_fork(&format!("a {}", kind.word())));
        }
        let path = saved_path(scope, kind, name);
        let entry = self.directory.read().saved(&path).cloned();
        let entry = entry.ok_or_else(|| Failure::invalid(missing(scope, kind)).at("saved"))?;
        let sealed = self.store.get_text(&value_object(&path, &entry)).await?;
        let sealed = sealed.ok_or_else(|| Failure::new(Reason::Unavailable, "a saved value is being replaced"))?;
        Ok(self.vault.open::<SaveSecretRequest>(Purpose::Saved { path: &path }, &sealed)?.content)
    }

    /// Puts the saved values that a valid spec names into it.
    pub async fn fill_in_saved(&self, scope: &Scope, spec: &mut RunSpec) -> Result<(), Failure> {
        self.directory.catch_up().await?;
        for (field, secret) in declared_secrets(spec) {
            let at = |failure: Failure| failure.at(&field);
            if let Some(Source::Saved(saved)) = &secret.source
                && let Some(Content::Secret(saved)) =
                    self.open_saved(scope, SavedKind::Secret, saved).await.map_err(at)?
            {
                let purpose = if secret.purpose.is_empty() { &saved.purpose } else { &secret.purpose }.clone();
                *secret = Secret { sites: narrow(&secret.sites, &saved.sites).map_err(at)?, purpose, ..saved };
            }
        }
        for (name, login) in spec.logins.iter_mut().filter(|(_, login)| !login.saved.is_empty()) {
            let at = |failure: Failure| failure.at(format!("logins.{name}"));
            if let Some(Content::Login(saved)) =
                self.open_saved(scope, SavedKind::Login, &login.saved).await.map_err(at)?
            {
                *login = Login { sites: narrow(&login.sites, &saved.sites).map_err(at)?, ..saved };
            }
        }
        Ok(())
    }
}
