//! `keys` and `members`.

use std::time::Duration;

use anyhow::ensure;
use paddock_proto::*;
use paddock_shared::{Failure, budget::to_proto, describe};

use crate::{
    client::{Client, ask},
    options::{OwnerOption, parse_word},
    terminal::{self, date, inert},
};

#[derive(clap::Args)]
pub struct GrantOptions {
    /// viewer, member, admin, operator or, for a key, node. With --project A,B a viewer or a member gets only those
    #[arg(long, value_parser = parse_word::<Role>)]
    role: Role,
    #[command(flatten)]
    owner: OwnerOption,
}

impl GrantOptions {
    fn grant(self, client: &Client) -> anyhow::Result<Option<Grant>> {
        let mut grant = Grant { role: self.role.into(), organisation: self.owner.org, projects: Vec::new() };
        for named in client.project.split(',').map(str::trim).filter(|named| !named.is_empty()) {
            let (organisation, project) = named.split_once('/').unwrap_or(("", named));
            if grant.organisation.is_empty() {
                organisation.clone_into(&mut grant.organisation);
            }
            ensure!(
                ["", &grant.organisation].contains(&organisation),
                "a role holds in one organisation; name only its projects"
            );
            grant.projects.push(project.to_owned());
        }
        Ok(Some(grant))
    }
}

#[derive(clap::Subcommand)]
pub enum Keys {
    /// Issues a key and prints it, this once
    Create {
        /// What it is for
        label: String,
        #[command(flatten)]
        grant: GrantOptions,
        /// Marks all its runs as a fork's, which get no saved secret, login or session
        #[arg(long)]
        fork: bool,
        /// How long it lasts [default: until it is revoked]
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        expires_in: Option<Duration>,
    },
    /// Lists keys, oldest first
    List(OwnerOption),
    /// Ends a key
    Revoke {
        /// Its id, as `keys list` shows it
        id: String,
    },
}

#[derive(clap::Subcommand)]
pub enum Members {
    /// Gives a role to someone who signs in by OIDC
    Set {
        /// Their token's `sub`, or the claim that the farm goes by
        subject: String,
        #[command(flatten)]
        grant: GrantOptions,
    },
    /// Lists members
    List(OwnerOption),
    /// Takes a member's role away
    Remove {
        subject: String,
        #[command(flatten)]
        owner: OwnerOption,
        /// Takes the operator's role, which belongs to no organisation
        #[arg(long, conflicts_with = "org")]
        operator: bool,
    },
}

fn key_line(key: &ApiKey) -> String {
    let grant = describe::grant(&key.grant.clone().unwrap_or_default());
    let ends = key.expire_time.map(|end| format!(", until {}", date(Some(end)))).unwrap_or_default();
    format!(
        "{}  {}  {}: {grant}{}{ends}",
        key.id,
        date(key.create_time),
        key.label,
        if key.fork { ", for forks" } else { "" }
    )
}

pub async fn keys(client: &Client, command: Keys) -> anyhow::Result<()> {
    match command {
        Keys::Create { label, grant, fork, expires_in } => {
            let expires_in = expires_in.map(|time| to_proto(time).unwrap_or_default());
            let request = CreateKeyRequest { grant: grant.grant(client)?, label, fork, expires_in };
            // Sent once: after a lost reply, a second try would leave a key that nobody knows of.
            let issued = client.admin().create_key(request).await.map_err(Failure::from)?.into_inner();
            // The key alone is on stdout, for `$(…)`.
            client.show_line(&issued, &issued.token);
            terminal::Progress::default().note(&inert(&key_line(&issued.key.unwrap_or_default())));
        }
        Keys::List(owner) => {
            let keys = ask!(client.admin.list_keys(ListKeysRequest { organisation: owner.org }))?.keys;
            keys.iter().for_each(|key| client.show_line(key, &key_line(key)));
        }
        Keys::Revoke { id } => {
            // Whoever revokes a leaked key may paste all of it.
            let id = id.trim().split('_').take(2).collect::<Vec<_>>().join("_");
            ask!(client.admin.revoke_key(RevokeKeyRequest { id }))?;
            client.done("The key is revoked.");
        }
    }
    Ok(())
}

pub async fn members(client: &Client, command: Members) -> anyhow::Result<()> {
    let members = match command {
        Members::Set { subject, grant } => {
            let member = Some(Member { subject, grant: grant.grant(client)? });
            Vec::from_iter(ask!(client.admin.set_member(SetMemberRequest { member }))?.member)
        }
        Members::List(owner) => {
            ask!(client.admin.list_members(ListMembersRequest { organisation: owner.org }))?.members
        }
        Members::Remove { subject, owner, operator } => {
            ask!(client.admin.remove_member(RemoveMemberRequest { subject, organisation: owner.org, operator }))?;
            client.done("The member is removed.");
            Vec::new()
        }
    };
    for member in &members {
        client.show_line(
            member,
            &format!("{}: {}", member.subject, describe::grant(&member.grant.clone().unwrap_or_default())),
        );
    }
    Ok(())
}
