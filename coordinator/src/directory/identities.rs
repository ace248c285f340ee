//! Changes to keys and members. Nobody can hand out more than they may manage.

use std::time::{Duration, SystemTime};

use paddock_proto::{directory_entry::Fact, *};
use paddock_shared::{Failure, budget::from_proto, describe, random_id};

use super::{
    Edit, Facts,
    facts::{key_path, member_path},
    organisations::check_room,
};
use crate::{
    Farm,
    auth::{Caller, hash_key},
};

/// For each organisation, of keys and of members.
const MAX_IDENTITIES: usize = 10_000;
const MAX_TEXT_BYTES: usize = 255;
const MAX_KEY_TIME: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub fn organisation_of(grant: &Option<Grant>) -> &str {
    grant.as_ref().map_or("", |grant| &grant.organisation)
}

fn check_text(field: &str, text: &str) -> Result<(), Failure> {
    if text.trim().is_empty() || text.len() > MAX_TEXT_BYTES || text.contains(char::is_control) {
        return Err(Failure::invalid(format!("`{field}` takes one line of 1 to {MAX_TEXT_BYTES} bytes")));
    }
    Ok(())
}

/// The grant with its organisation filled in, if the caller may give it and take it away.
fn authorise(facts: &Facts, caller: &Caller, grant: &Option<Grant>) -> Result<Grant, Failure> {
    let mut grant = grant.clone().unwrap_or_default();
    let is_the_farms = matches!(grant.role(), Role::Operator | Role::Node);
    if is_the_farms {
        caller.must_operate()?;
    }
    if !is_the_farms || !grant.organisation.is_empty() {
        grant.organisation = caller.manage(facts, &grant.organisation)?;
    }
    Ok(grant)
}

fn check_new(facts: &Facts, grant: &Grant) -> Result<(), Failure> {
    let projects = facts.organisation(&grant.organisation).map_or(&[][..], |organisation| &organisation.projects);
    let flaw = match grant.role() {
        Role::Unspecified => "give a role: viewer, member, admin, operator or node",
        Role::Operator if !grant.organisation.is_empty() => "an operator belongs to no organisation; leave it out",
        Role::Admin | Role::Operator | Role::Node if !grant.projects.is_empty() => {
            "only a viewer or a member can be held to projects; leave them out"
        }
        _ if grant.projects.len() > projects.len() || grant.projects.iter().any(|name| !projects.contains(name)) => {
            "the organisation has no such project; `paddock orgs list` shows those that it has"
        }
        _ => return Ok(()),
    };
    Err(Failure::invalid(flaw))
}

impl Farm {
    pub async fn create_key(&self, caller: &Caller, request: &CreateKeyRequest) -> Result<CreateKeyResponse, Failure> {
        let (id, now) = (format!("pdk_{}", &random_id()[..12]), SystemTime::now());
        let token = format!("{id}_{}{}", random_id(), random_id());
        self.edit(caller, |facts| {
            let grant = authorise(facts, caller, &request.grant)?;
            check_new(facts, &grant).and(check_text("label", &request.label))?;
            if request.fork && grant.role() != Role::Member {
                return Err(Failure::invalid("a key for forks has the role of member"));
            }
            let time = request.expires_in.map(|time| from_proto(Some(time)));
            if time.is_some_and(|time| time.is_zero() || time > MAX_KEY_TIME) {
                return Err(Failure::invalid("`expires_in` is more than zero and under 100 years"));
            }
            let others = facts.keys().filter(|(_, key)| organisation_of(&key.grant) == grant.organisation);
            check_room(others.count(), MAX_IDENTITIES, "keys")?;
            let for_forks = if request.fork { ", for forks" } else { "" };
            let detail = format!("{id} ({}): {}{for_forks}", request.label, describe::grant(&grant));
            let edit = Edit::new("key.create", &grant.organisation, detail);
            let key = ApiKey {
                id: id.clone(),
                label: request.label.clone(),
                grant: Some(grant),
                fork: request.fork,
                create_time: Some(now.into()),
                expire_time: time.map(|time| (now + time).into()),
            };
            let edit = edit.put(key_path(&hash_key(&token)), Fact::Key(key.clone()));
            Ok((Some(edit), CreateKeyResponse { key: Some(key), token: token.clone() }))
        })
        .await
    }

    pub fn list_keys(&self, caller: &Caller, organisation: &str) -> Result<Vec<ApiKey>, Failure> {
        let facts = self.directory.read();
        let only = caller.survey(&facts, organisation)?;
        let keys = facts.keys().map(|(_, key)| key);
        let mut keys: Vec<ApiKey> =
            keys.filter(|key| only.as_ref().is_none_or(|only| only == organisation_of(&key.grant))).cloned().collect();
        keys.sort_by_key(|key| key.create_time.map(|time| (time.seconds, time.nanos)));
        Ok(keys)
    }

    pub async fn revoke_key(&self, caller: &Caller, id: &str) -> Result<(), Failure> {
        self.edit(caller, |facts| {
            let is_seen =
                |key: &ApiKey| caller.is_operator() || caller.membership(organisation_of(&key.grant)).is_some();
            let (path, key) = facts.keys().find(|(_, key)| key.id == id && is_seen(key)).ok_or_else(|| {
                Failure::new(Reason::NotFound, "no key has this id; `paddock keys list` shows those that are left")
            })?;
            let grant = authorise(facts, caller, &key.grant)?;
            let edit = Edit::new("key.revoke", &grant.organisation, format!("{id} ({})", key.label));
            Ok((Some(edit.remove([path.clone()])), ()))
        })
        .await
    }

    pub async fn set_member(&self, caller: &Caller, member: &Member) -> Result<Member, Failure> {
        self.edit(caller, |facts| {
            let (subject, grant) = (member.subject.trim(), authorise(facts, caller, &member.grant)?);
            check_new(facts, &grant).and(check_text("subject", subject))?;
            if grant.role() == Role::Node {
                return Err(Failure::invalid("a node signs in with a key; make one with `paddock keys create`"));
            }
            let others = facts.members().filter(|(_, other)| other.subject != subject);
            let others = others.filter(|(_, other)| organisation_of(&other.grant) == grant.organisation);
            check_room(others.count(), MAX_IDENTITIES, "members")?;
            let edit = Edit::new("member.set", &grant.organisation, format!("{subject}: {}", describe::grant(&grant)));
            let path = member_path(subject, &grant.organisation);
            let member = Member { subject: subject.to_owned(), grant: Some(grant) };
            Ok((Some(edit.put(path, Fact::Member(member.clone()))), member))
        })
        .await
    }

    pub fn list_members(&self, caller: &Caller, organisation: &str) -> Result<Vec<Member>, Failure> {
        let facts = self.directory.read();
        let only = caller.survey(&facts, organisation)?;
        let members = facts.members().map(|(_, member)| member);
        let mut members: Vec<Member> = members
            .filter(|each| only.as_ref().is_none_or(|only| only == organisation_of(&each.grant)))
            .cloned()
            .collect();
        members.sort_by(|a, b| a.subject.cmp(&b.subject));
        Ok(members)
    }

    pub async fn remove_member(&self, caller: &Caller, request: &RemoveMemberRequest) -> Result<(), Failure> {
        let RemoveMemberRequest { subject, organisation, operator } = request;
        self.edit(caller, |facts| {
            let organisation = match operator {
                true => caller.must_operate().map(|()| String::new())?,
                false => caller.manage(facts, organisation)?,
            };
            facts.member(subject, &organisation).ok_or_else(|| {
                Failure::new(Reason::NotFound, "there is no such member there; `paddock members list` shows them")
            })?;
            let edit = Edit::new("member.remove", &organisation, subject);
            Ok((Some(edit.remove([member_path(subject, &organisation)])), ()))
        })
        .await
    }
}
