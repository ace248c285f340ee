//! What the directory's changes add up to, as plain data.

use std::collections::BTreeMap;

use paddock_proto::{directory_entry::Fact, *};
use paddock_shared::digest;

use crate::auth::Scope;

/// The organisation that every farm starts with, and the project that every organisation does.
pub const DEFAULT: &str = "default";

#[derive(Default)]
pub struct Facts {
    /// Of the last change.
    pub number: u32,
    by_path: BTreeMap<String, Fact>,
}

pub fn organisation_path(name: &str) -> String {
    format!("organisation/{name}")
}

pub fn key_path(hash: &str) -> String {
    format!("key/{hash}")
}

pub fn member_path(subject: &str, organisation: &str) -> String {
    format!("member/{}/{organisation}", digest([subject]))
}

pub fn saved_path(scope: &Scope, kind: SavedKind, name: &str) -> String {
    format!("saved/{scope}/{}/{name}", kind.word())
}

pub fn control_path(subject: &str) -> String {
    format!("control/{subject}")
}

pub fn retired_path(name: &str) -> String {
    format!("retired/{name}")
}

pub fn new_organisation(name: &str) -> Organisation {
    Organisation { name: name.to_owned(), projects: vec![DEFAULT.to_owned()], ..Organisation::default() }
}

/// The facts of one kind whose paths start with a prefix, each with its path.
macro_rules! under {
    ($facts:expr, $prefix:expr, $kind:ident) => {
        $facts.under($prefix.into()).filter_map(|(path, fact)| match fact {
            Fact::$kind(fact) => Some((path, fact)),
            _ => None,
        })
    };
}

macro_rules! at {
    ($facts:expr, $path:expr, $kind:ident) => {
        if let Some(Fact::$kind(fact)) = $facts.by_path.get($path) { Some(fact) } else { None }
    };
}

impl From<DirectoryChange> for Facts {
    fn from(snapshot: DirectoryChange) -> Self {
        let mut facts = Self::default();
        facts.apply(snapshot);
        facts
    }
}

impl Facts {
    pub fn of_new_farm() -> Self {
        Self {
            number: 0,
            by_path: [(organisation_path(DEFAULT), Fact::Organisation(new_organisation(DEFAULT)))].into(),
        }
    }

    pub fn apply(&mut self, change: DirectoryChange) {
        self.number = change.event.unwrap_or_default().number;
        for (path, entry) in change.entries {
            match entry.fact {
                Some(fact) => self.by_path.insert(path, fact),
                None => self.by_path.remove(&path),
            };
        }
    }

    pub fn snapshot(&self) -> DirectoryChange {
        let entry = |(path, fact): (&String, &Fact)| (path.clone(), DirectoryEntry { fact: Some(fact.clone()) });
        let event = Some(AuditEvent { number: self.number, ..AuditEvent::default() });
        DirectoryChange { event, entries: self.by_path.iter().map(entry).collect() }
    }

    fn under(&self, prefix: String) -> impl Iterator<Item = (&String, &Fact)> {
        self.by_path.range(prefix.clone()..).take_while(move |(path, _)| path.starts_with(&prefix))
    }

    pub fn organisation(&self, name: &str) -> Option<&Organisation> {
        at!(self, &organisation_path(name), Organisation)
    }

    pub fn organisations(&self) -> impl Iterator<Item = &Organisation> {
        under!(self, organisation_path(""), Organisation).map(|(_, organisation)| organisation)
    }

    /// `name` is an organisation's, or `ORGANISATION/PROJECT`.
    pub fn is_retired(&self, name: &str) -> bool {
        self.by_path.contains_key(&retired_path(name))
    }

    pub fn is_deleted(&self, scope: &Scope) -> bool {
        self.is_retired(&scope.organisation) || self.is_retired(&scope.to_string())
    }

    pub fn key(&self, hash: &str) -> Option<&ApiKey> {
        at!(self, &key_path(hash), Key)
    }

    pub fn keys(&self) -> impl Iterator<Item = (&String, &ApiKey)> {
        under!(self, key_path(""), Key)
    }

    pub fn members(&self) -> impl Iterator<Item = (&String, &Member)> {
        under!(self, "member/", Member)
    }

    pub fn member(&self, subject: &str, organisation: &str) -> Option<&Member> {
        at!(self, &member_path(subject, organisation), Member)
    }

    pub fn has_operator(&self) -> bool {
        let grants = self.keys().map(|(_, key)| &key.grant).chain(self.members().map(|(_, member)| &member.grant));
        grants.flatten().any(|grant| grant.role() == Role::Operator)
    }

    pub fn grants_of(&self, subject: &str) -> Vec<Grant> {
        under!(self, member_path(subject, ""), Member).filter_map(|(_, member)| member.grant.clone()).collect()
    }

    pub fn control(&self, subject: &str) -> Option<&Control> {
        at!(self, &control_path(subject), Control)
    }

    pub fn controls(&self) -> impl Iterator<Item = &Control> {
        under!(self, control_path(""), Control).map(|(_, control)| control)
    }

    pub fn saved(&self, path: &str) -> Option<&SavedObject> {
        at!(self, path, Saved)
    }

    /// `owner` is `ORGANISATION/`, `ORGANISATION/PROJECT/`, or empty for the whole farm.
    pub fn saved_under(&self, owner: &str) -> impl Iterator<Item = (&String, &SavedObject)> + use<'_> {
        under!(self, format!("saved/{owner}"), Saved)
    }
}
