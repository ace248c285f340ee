//! Changes to organisations and their projects.

use paddock_proto::{Domains, Organisation, Reason, directory_entry::Fact};
use paddock_shared::{Failure, describe::ORGANISATION_SUBJECT};

use super::{
    DEFAULT, Edit, Edited, Facts,
    facts::{control_path, new_organisation, organisation_path, retired_path},
    identities::organisation_of,
};
use crate::{Farm, auth::Caller, confine, state::Filter};

const MAX_ORGANISATIONS: usize = 10_000;
const MAX_PROJECTS: usize = 1000;

fn check_new_name(facts: &Facts, owner: &str, name: &str) -> Result<(), Failure> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    if !is_plain || !(1..=63).contains(&name.len()) || name.starts_with('-') {
        return Err(Failure::invalid("a name is 1 to 63 lower-case letters, digits and hyphens, as in `web-team`"));
    }
    if facts.is_retired(&format!("{owner}{name}")) {
        return Err(Failure::invalid(format!("{owner}{name} was deleted, and its runs keep the name; choose another")));
    }
    Ok(())
}

pub fn check_room(count: usize, limit: usize, what: &str) -> Result<(), Failure> {
    if count < limit {
        Ok(())
    } else {
        Err(Failure::invalid(format!("the limit is {limit} {what}; remove some first")))
    }
}

impl Edit {
    /// The organisation is also the result.
    pub fn with_organisation(self, organisation: Organisation) -> Edited<Organisation> {
        let path = organisation_path(&organisation.name);
        Ok((Some(self.put(path, Fact::Organisation(organisation.clone()))), organisation))
    }

    /// `owner` is an organisation's name, or `ORGANISATION/PROJECT`.
    fn retire(self, facts: &Facts, owner: &str) -> Self {
        let saved = facts.saved_under(&format!("{owner}/")).map(|(path, _)| path.clone());
        self.put(retired_path(owner), Fact::Retired(true)).remove(saved)
    }
}

impl Facts {
    pub fn managed_by(&self, caller: &Caller, name: &str) -> Result<Organisation, Failure> {
        Ok(self.organisation(&caller.manage(self, name)?).cloned().unwrap_or_default())
    }
}

impl Farm {
    /// For an organisation, or `ORGANISATION/PROJECT`, that has been deleted. Its runs' records wait for retention.
    async fn wind_up(&self, owner: &str) -> Result<(), Failure> {
        let mut its_runs = Filter::default();
        its_runs.require_owner(owner);
        self.cancel_matching(&its_runs, "its project was deleted").await?;
        self.erase_saved(owner).await
    }

    pub async fn create_organisation(&self, caller: &Caller, name: &str) -> Result<Organisation, Failure> {
        caller.must_operate()?;
        self.edit(caller, |facts| {
            if let Some(organisation) = facts.organisation(name) {
                return Ok((None, organisation.clone()));
            }
            check_new_name(facts, "", name)?;
            check_room(facts.organisations().count(), MAX_ORGANISATIONS, "organisations")?;
            Edit::new("organisation.create", name, name).with_organisation(new_organisation(name))
        })
        .await
    }

    pub async fn delete_organisation(&self, caller: &Caller, name: &str) -> Result<(), Failure> {
        caller.must_operate()?;
        if name.is_empty() || name == DEFAULT {
            return Err(Failure::invalid("name an organisation other than `default`, which the first key belongs to"));
        }
        self.edit(caller, |facts| {
            if facts.is_retired(name) && !name.contains('/') {
                return Ok((None, ()));
            }
            caller.manage(facts, name)?;
            let keys = facts.keys().map(|(path, key)| (path, &key.grant));
            let grants = keys.chain(facts.members().map(|(path, member)| (path, &member.grant)));
            let paths = grants.filter(|(_, grant)| organisation_of(grant) == name).map(|(path, _)| path.clone());
            let edit = Edit::new("organisation.delete", name, name).retire(facts, name);
            Ok((
                Some(edit.remove(
                    paths.chain([organisation_path(name), control_path(&format!("{ORGANISATION_SUBJECT}{name}"))]),
                )),
                (),
            ))
        })
        .await?;
        self.wind_up(name).await
    }

    pub async fn set_domains(&self, caller: &Caller, name: &str, domains: &Domains) -> Result<Organisation, Failure> {
        self.edit(caller, |facts| {
            let organisation = facts.managed_by(caller, name)?;
            let domains = confine::normalise(domains)?;
            let Domains { allowed, resource_hosts, blocked } = &domains;
            let detail = format!("allowed {allowed:?}, resource hosts {resource_hosts:?}, blocked {blocked:?}");
            Edit::new("domains.set", &organisation.name, detail)
                .with_organisation(Organisation { domains: Some(domains), ..organisation })
        })
        .await
    }

    pub async fn create_project(&self, caller: &Caller, owner: &str, name: &str) -> Result<Organisation, Failure> {
        self.edit(caller, |facts| {
            let mut organisation = facts.managed_by(caller, owner)?;
            let Err(place) = organisation.projects.binary_search(&name.to_owned()) else {
                return Ok((None, organisation));
            };
            check_new_name(facts, &format!("{}/", organisation.name), name)?;
            check_room(organisation.projects.len(), MAX_PROJECTS, "projects")?;
            organisation.projects.insert(place, name.to_owned());
            Edit::new("project.create", &organisation.name, name).with_organisation(organisation)
        })
        .await
    }

    pub async fn delete_project(&self, caller: &Caller, owner: &str, name: &str) -> Result<Organisation, Failure> {
        let edit = |facts: &Facts| {
            let mut organisation = facts.managed_by(caller, owner)?;
            let full_name = format!("{}/{name}", organisation.name);
            match organisation.projects.binary_search(&name.to_owned()) {
                Ok(place) => organisation.projects.remove(place),
                Err(_) if facts.is_retired(&full_name) => return Ok((None, organisation)),
                Err(_) => {
                    return Err(Failure::new(Reason::NotFound, "there is no such project; see `paddock orgs list`"));
                }
            };
            Edit::new("project.delete", &organisation.name, name)
                .retire(facts, &full_name)
                .with_organisation(organisation)
        };
        let organisation = self.edit(caller, edit).await?;
        self.wind_up(&format!("{}/{name}", organisation.name)).await.map(|()| organisation)
    }
}
