//! The operator's commands for effects that may or may not have happened.

use paddock_proto::*;
use paddock_shared::notation::to_json;

use crate::{
    client::{Client, ask},
    options::FarmOptions,
    result::{effect_json, step_json},
    terminal::{self, inert},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Lists the unknown effects with their evidence, oldest first
    List {
        #[command(flatten)]
        farm: FarmOptions,
    },
    /// Records whether an unknown effect happened. Its effect key can then be used again
    #[command(group = clap::ArgGroup::new("finding").required(true))]
    Resolve {
        /// The effect's id
        id: String,
        /// The site shows that it happened: a run with its key goes on after it
        #[arg(long, group = "finding")]
        happened: bool,
        /// The site shows that it did not: a run with its key tries it again
        #[arg(long, group = "finding")]
        not_happened: bool,
        /// Who decided
        #[arg(long, value_name = "NAME", env = "USER")]
        by: String,
        /// What they went by
        #[arg(long, value_name = "TEXT")]
        why: String,
        #[command(flatten)]
        farm: FarmOptions,
    },
}

pub async fn main(command: Command) -> anyhow::Result<u8> {
    match command {
        Command::List { farm } => Client::with(&farm, async |client| list(client, farm.local.json).await).await,
        Command::Resolve { id, happened, by, why, farm, .. } => {
            let request = ResolveEffectRequest { id, happened: Some(happened), by, why };
            let resolve = async |client: &Client| Ok(ask!(client.operator.resolve_effect(request.clone()))?);
            let effect = Client::with(&farm, resolve).await?.effect.unwrap_or_default();
            match farm.local.json {
                true => terminal::print_json(&effect_json(&effect)),
                false => terminal::print(&format!(
                    "step {} of run {} is now {}",
                    effect.step,
                    inert(&effect.run_id),
                    effect.state().word()
                )),
            }
            Ok(0)
        }
    }
}

async fn list(client: &Client, is_json: bool) -> anyhow::Result<u8> {
    let mut request = ListUnknownEffectsRequest::default();
    loop {
        let page = ask!(client.operator.list_unknown_effects(request.clone()))?;
        if page.effects.is_empty() && request.page_token.is_empty() && !is_json {
            terminal::print("No effect is unknown.");
        }
        for mut unknown in page.effects {
            let effect = unknown.effect.clone().unwrap_or_default();
            if let Some(record) = &mut unknown.evidence {
                client.localise(&effect.run_id, record).await?;
            }
            if is_json {
                let mut json = to_json(&unknown);
                json["evidence"] = unknown.evidence.as_ref().map(step_json).into();
                terminal::print_json(&json);
            } else {
                terminal::print(&describe(&effect, &unknown));
            }
        }
        if page.next_page_token.is_empty() {
            return Ok(0);
        }
        request.page_token = page.next_page_token;
    }
}

fn describe(effect: &Effect, unknown: &UnknownEffect) -> String {
    let evidence = unknown.evidence.clone().unwrap_or_default();
    let mut facts = vec![
        ("step", format!("{} ({}): {}", effect.step, effect.kind().word(), effect.action)),
        ("why", effect.why.clone()),
        ("claimed", effect.claim_time.unwrap_or_default().to_string()),
        ("project", format!("{}/{}", unknown.organisation, unknown.project)),
        ("key", unknown.effect_key.clone()),
        ("run", effect.run_id.clone()),
        ("page", evidence.url),
        ("before", evidence.before),
        ("after", evidence.after),
    ];
    let outcome =
        |request: &RequestRecord| if request.status > 0 { request.status.to_string() } else { request.detail.clone() };
    facts.extend(
        evidence
            .requests
            .iter()
            .map(|request| ("request", format!("{} {}: {}", request.method, request.url, outcome(request)))),
    );
    terminal::facts(&effect.id, facts) + "\n"
}
