//! `orgs`, `projects`, `audit` and `whoami`.

use paddock_proto::*;
use paddock_shared::describe;

use crate::{
    client::{Client, ask},
    options::OwnerOption,
    terminal::{self, date},
};

#[derive(clap::Subcommand)]
pub enum Orgs {
    /// Lists your organisations with their projects and rules. An operator gets all
    List,
    /// Makes an organisation, with the project `default`
    Create { name: String },
    /// Removes an organisation with its keys, members and saved secrets. The name cannot be used again
    Delete { name: String },
    /// Replaces the domains that an organisation's runs are held to. Each covers its subdomains
    #[command(group = clap::ArgGroup::new("rules").required(true).multiple(true))]
    Domains {
        #[command(flatten)]
        owner: OwnerOption,
        /// Runs may open only these, and `*` in a run means this list
        #[arg(long, value_name = "DOMAIN", value_delimiter = ',', group = "rules")]
        allow: Vec<String>,
        /// Pages may also load from these, or from anywhere with `*`
        #[arg(long, value_name = "DOMAIN", value_delimiter = ',', group = "rules")]
        resource_host: Vec<String>,
        /// These get no request
        #[arg(long, value_name = "DOMAIN", value_delimiter = ',', group = "rules")]
        block: Vec<String>,
        /// Lifts every rule
        #[arg(long, group = "rules", conflicts_with_all = ["allow", "resource_host", "block"])]
        clear: bool,
    },
}

#[derive(clap::Subcommand)]
pub enum Projects {
    /// Makes a project
    Create {
        name: String,
        #[command(flatten)]
        owner: OwnerOption,
    },
    /// Removes a project with its saved secrets. The name cannot be used again
    Delete {
        name: String,
        #[command(flatten)]
        owner: OwnerOption,
    },
}

#[derive(clap::Args)]
pub struct Trail {
    #[command(flatten)]
    owner: OwnerOption,
    /// The most events to show
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u32,
}

pub fn show(client: &Client, organisation: &Organisation) {
    let Domains { allowed, resource_hosts, blocked } = organisation.domains.clone().unwrap_or_default();
    let quota = organisation.quota.as_ref().map(describe::quota).unwrap_or_default();
    let lists = [
        ("projects", &organisation.projects),
        ("allowed", &allowed),
        ("loads", &resource_hosts),
        ("blocked", &blocked),
    ];
    let facts = lists.map(|(label, list)| (label, list.join(", "))).into_iter().chain([("quota", quota)]);
    client.show(organisation, &terminal::facts(&organisation.name, facts));
}

pub async fn orgs(client: &Client, command: Orgs) -> anyhow::Result<()> {
    let organisations = match command {
        Orgs::List => ask!(client.admin.list_organisations(ListOrganisationsRequest {}))?.organisations,
        Orgs::Create { name } => {
            Vec::from_iter(ask!(client.admin.create_organisation(CreateOrganisationRequest { name }))?.organisation)
        }
        Orgs::Delete { name } => {
            ask!(client.admin.delete_organisation(DeleteOrganisationRequest { name }))?;
            client.done("The organisation is deleted.");
            Vec::new()
        }
        Orgs::Domains { owner, allow: allowed, resource_host: resource_hosts, block: blocked, .. } => {
            let request = SetDomainsRequest {
                organisation: owner.org,
                domains: Some(Domains { allowed, resource_hosts, blocked }),
            };
            Vec::from_iter(ask!(client.admin.set_domains(request))?.organisation)
        }
    };
    organisations.iter().for_each(|organisation| show(client, organisation));
    Ok(())
}

pub async fn projects(client: &Client, command: Projects) -> anyhow::Result<()> {
    let organisation = match command {
        Projects::Create { name, owner } => {
            ask!(client.admin.create_project(CreateProjectRequest { organisation: owner.org, name }))?.organisation
        }
        Projects::Delete { name, owner } => {
            ask!(client.admin.delete_project(DeleteProjectRequest { organisation: owner.org, name }))?.organisation
        }
    };
    show(client, &organisation.unwrap_or_default());
    Ok(())
}

pub async fn audit(client: &Client, Trail { owner, limit }: Trail) -> anyhow::Result<()> {
    let mut request = ListAuditEventsRequest { organisation: owner.org, page_size: limit, page_token: String::new() };
    while request.page_size > 0 {
        let ListAuditEventsResponse { events, next_page_token } =
            ask!(client.admin.list_audit_events(request.clone()))?;
        for event in &events {
            let AuditEvent { time, actor, organisation, action, detail, .. } = event;
            client.show_line(event, &format!("{}  {organisation:<12} {action:<19} {detail}  by {actor}", date(*time)));
        }
        request.page_size =
            if next_page_token.is_empty() { 0 } else { request.page_size.saturating_sub(events.len() as u32) };
        request.page_token = next_page_token;
    }
    Ok(())
}

pub async fn whoami(client: &Client) -> anyhow::Result<()> {
    let caller = ask!(client.admin.get_caller(GetCallerRequest {}))?;
    let roles = caller.grants.iter().map(|grant| ("role", describe::grant(grant)));
    let fork = caller.fork.then(|| ("fork", "runs are marked as a fork's".to_owned()));
    client.show(&caller, &terminal::facts(&caller.name, roles.chain(fork)));
    Ok(())
}
