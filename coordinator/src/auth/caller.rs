//! What a caller may do. An organisation that is not the caller's is answered for as if it did not exist.

use std::fmt;

use paddock_proto::{Grant, Organisation, Reason, Role, Word};
use paddock_shared::{Failure, text::clip};

use crate::directory::{DEFAULT, Facts};

#[derive(Clone, Default)]
pub struct Caller {
    /// For the audit trail.
    pub name: String,
    pub grants: Vec<Grant>,
    pub is_fork: bool,
    /// `PROJECT`, `ORGANISATION/PROJECT`, or empty.
    pub wanted: String,
    pub(super) credential: Credential,
}

#[derive(Clone, Default)]
pub(super) enum Credential {
    #[default]
    None,
    KeyHash(String),
    /// Of an OIDC token that has been verified.
    Subject(String),
}

/// The project that a call acts in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Scope {
    pub organisation: String,
    pub project: String,
    pub is_fork: bool,
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.organisation, self.project)
    }
}

fn denied(message: String) -> Failure {
    Failure::new(Reason::PermissionDenied, message)
}

fn not_yours(what: &str, name: &str) -> Failure {
    let message = format!("you are in no {what} named {:?}; `paddock whoami` shows yours", clip(name, 130));
    Failure::new(Reason::NotFound, message)
}

fn covers(grant: &Grant, project: &str) -> bool {
    grant.projects.is_empty() || grant.projects.iter().any(|own| own == project)
}

impl Caller {
    pub fn node(&self) -> Option<&Grant> {
        self.grants.iter().find(|grant| grant.role() == Role::Node)
    }

    pub fn is_operator(&self) -> bool {
        !self.is_fork && self.grants.iter().any(|grant| grant.role() == Role::Operator)
    }

    fn memberships(&self) -> impl Iterator<Item = &Grant> {
        self.grants.iter().filter(|grant| matches!(grant.role(), Role::Viewer | Role::Member | Role::Admin))
    }

    pub fn membership(&self, organisation: &str) -> Option<&Grant> {
        self.memberships().find(|grant| grant.organisation == organisation)
    }

    pub fn must_operate(&self) -> Result<(), Failure> {
        if self.is_operator() { Ok(()) } else { Err(denied("this takes the role of operator; ask one".to_owned())) }
    }

    fn must_rank(&self, grant: &Grant, role: Role) -> Result<(), Failure> {
        if self.is_fork && role > Role::Member {
            return Err(denied("a fork's pull request manages nothing".to_owned()));
        }
        if grant.role() < role {
            let (needed, held, organisation) = (role.word(), grant.role().word(), &grant.organisation);
            return Err(denied(format!("this takes the role of {needed} in {organisation}, and yours is {held}")));
        }
        Ok(())
    }

    /// `named`, or else the one that the caller's project names, or else their only one.
    fn organisation<'a>(&'a self, named: &'a str) -> Result<&'a str, Failure> {
        let own: Vec<&str> = self.memberships().map(|grant| grant.organisation.as_str()).collect();
        match (named, self.wanted.split_once('/'), &own[..]) {
            ("", Some((organisation, _)), _) | ("", None, &[organisation]) => Ok(organisation),
            ("", None, []) if self.is_operator() => Err(denied(
                "an operator is in no organisation; name one to manage it, or use a member's key for runs".to_owned(),
            )),
            ("", None, []) => Err(denied(format!("{} is in no organisation; an admin can add them", self.name))),
            ("", None, several) => Err(Failure::invalid(format!(
                "you are in {}; choose with --project ORGANISATION/PROJECT, or the `paddock-project` header",
                several.join(", ")
            ))),
            _ => Ok(named),
        }
    }

    pub fn own_organisation(&self) -> Result<&str, Failure> {
        let name = self.organisation("")?;
        self.membership(name).map(|_| name).ok_or_else(|| not_yours("organisation", name))
    }

    /// The name of an organisation that the caller may manage.
    pub fn manage(&self, facts: &Facts, named: &str) -> Result<String, Failure> {
        let name = self.organisation(named)?;
        let missing = || not_yours("organisation", name);
        facts.organisation(name).ok_or_else(missing)?;
        if !self.is_operator() {
            self.must_rank(self.membership(name).ok_or_else(missing)?, Role::Admin)?;
        }
        Ok(name.to_owned())
    }

    /// The same for a list. An operator who names none gets nothing, which stands for all.
    pub fn survey(&self, facts: &Facts, named: &str) -> Result<Option<String>, Failure> {
        if named.is_empty() && self.is_operator() { Ok(None) } else { self.manage(facts, named).map(Some) }
    }

    /// The project that the caller asked for, or the only one that they can mean.
    pub fn scope(&self, facts: &Facts, role: Role) -> Result<Scope, Failure> {
        let name = self.organisation("")?;
        let (grant, organisation) =
            self.membership(name).zip(facts.organisation(name)).ok_or_else(|| not_yours("organisation", name))?;
        self.must_rank(grant, role)?;
        let own: Vec<&str> =
            organisation.projects.iter().map(String::as_str).filter(|project| covers(grant, project)).collect();
        let project = match (self.wanted.rsplit('/').next().unwrap_or_default(), &own[..]) {
            ("", [only]) => only,
            ("", [_, _, ..]) if !own.contains(&DEFAULT) => {
                return Err(Failure::invalid(format!(
                    "you are in the projects {}; choose with --project, or the `paddock-project` header",
                    own.join(", ")
                )));
            }
            ("", _) => DEFAULT,
            (named, _) => named,
        };
        if !own.contains(&project) {
            return Err(not_yours("project", &format!("{name}/{project}")));
        }
        Ok(Scope { organisation: name.to_owned(), project: project.to_owned(), is_fork: self.is_fork })
    }

    /// Each as `ORGANISATION/PROJECT`.
    pub fn projects(&self, facts: &Facts) -> Vec<String> {
        let own = self.memberships().filter_map(|grant| self.view_of(facts.organisation(&grant.organisation)?));
        own.flat_map(|own| own.projects.into_iter().map(move |project| format!("{}/{project}", own.name))).collect()
    }

    /// With only the projects that the caller is in.
    pub fn view_of(&self, organisation: &Organisation) -> Option<Organisation> {
        let mut seen = organisation.clone();
        if !self.is_operator() {
            let grant = self.membership(&organisation.name)?;
            seen.projects.retain(|project| covers(grant, project));
        }
        Some(seen)
    }

    /// Whether what belongs to `owner` exists for this caller.
    pub fn sees(&self, owner: &Scope) -> bool {
        self.membership(&owner.organisation).is_some_and(|grant| covers(grant, &owner.project))
            && (owner.is_fork || !self.is_fork)
    }

    /// For an unknown effect that the caller is shown.
    pub fn may_resolve(&self, owner: &Scope) -> Result<(), Failure> {
        if self.is_operator() { Ok(()) } else { self.must_be(Role::Admin, owner) }
    }

    /// For something that the caller [sees](Self::sees).
    pub fn must_be(&self, role: Role, owner: &Scope) -> Result<(), Failure> {
        let grant = self.membership(&owner.organisation);
        self.must_rank(grant.ok_or_else(|| not_yours("organisation", &owner.organisation))?, role)
    }
}
