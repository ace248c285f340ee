//! `secrets` and `vault`. No value is ever an argument, where `ps` and the shell's history would show it.

use std::io::{IsTerminal, Read};

use anyhow::{Context, bail, ensure};
use paddock_proto::{save_secret_request::Content, *};

use crate::{
    client::{Client, ask},
    options::{FarmOptions, key_from_environment, parse_word},
    private::{DataDir, redis},
    terminal::date,
};

/// More than the farm takes, so that it is the farm which names the limit.
const MAX_READ_BYTES: u64 = 32 << 10;

#[derive(clap::Args)]
pub struct Saving {
    /// What runs will call it
    name: String,
    /// A site on which it may be typed: a host or `*.domain`. No run can add another
    #[arg(long, value_name = "SITE", required = true, value_delimiter = ',')]
    site: Vec<String>,
    /// Takes the value, or the login's password, from this variable [default: from standard input]
    #[arg(long, value_name = "VARIABLE")]
    env: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum Secrets {
    /// Saves one value, for `secrets: {NAME: {saved: NAME}}`
    Save {
        #[command(flatten)]
        saving: Saving,
        /// What it is for, as the agent will be told
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        purpose: String,
        /// The value is a TOTP seed
        #[arg(long)]
        totp: bool,
        /// Whether it goes only into password fields [default: by its name and purpose]
        #[arg(long, value_name = "true|false", hide_possible_values = true)]
        password: Option<bool>,
    },
    /// Saves an account, for `logins: {NAME: {saved: NAME}}`
    SaveLogin {
        #[command(flatten)]
        saving: Saving,
        /// The account's name or email address
        #[arg(long, value_name = "NAME")]
        username: String,
        /// Takes the account's TOTP seed from this variable
        #[arg(long, value_name = "VARIABLE")]
        totp_env: Option<String>,
    },
    /// Lists the project's secrets, logins and sessions, without their values
    List,
    /// Erases a secret, a login or a session
    Delete {
        name: String,
        /// secret, login or session, if several have the name
        #[arg(long, value_parser = parse_word::<SavedKind>)]
        kind: Option<SavedKind>,
    },
}

#[derive(clap::Subcommand)]
pub enum Vault {
    /// Seals everything again under the first key of PADDOCK_MASTER_KEY. A private farm first gets a new key
    Rotate,
}

fn read_value(variable: Option<&str>) -> anyhow::Result<Secret> {
    let value = match variable {
        Some(variable) => key_from_environment(variable, "the value")?,
        None if std::io::stdin().is_terminal() => {
            let terminal = console::Term::stderr();
            terminal.write_str("Value (not shown): ")?;
            terminal.read_secure_line()?
        }
        None => {
            let mut text = String::new();
            std::io::stdin().take(MAX_READ_BYTES).read_to_string(&mut text).context("the value is not UTF-8")?;
            // `echo` and editors add a line break, and some a byte-order mark.
            text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned()
        }
    };
    ensure!(!value.is_empty(), "there is no value; pipe it to standard input, or name a variable with --env");
    Ok(Secret { source: Some(secret::Source::Value(value)), ..Secret::default() })
}

pub async fn secrets(client: &Client, command: Secrets) -> anyhow::Result<()> {
    let list = async || ask!(client.secrets.list_secrets(ListSecretsRequest {})).map(|reply| reply.saved);
    let save = async |name, content| {
        ask!(client.secrets.save_secret(SaveSecretRequest { name, content: Some(content) }))
            .map(|reply| Vec::from_iter(reply.saved))
    };
    let shown = match command {
        Secrets::Save { saving: Saving { name, site: sites, env }, purpose, totp, password } => {
            save(name, Content::Secret(Secret { sites, purpose, totp, password, ..read_value(env.as_deref())? }))
                .await?
        }
        Secrets::SaveLogin { saving: Saving { name, site: sites, env }, username, totp_env } => {
            let totp = totp_env.map(|variable| read_value(Some(&variable))).transpose()?;
            let password = Some(read_value(env.as_deref())?);
            save(name, Content::Login(Login { saved: String::new(), username, password, totp, sites })).await?
        }
        Secrets::List => list().await?,
        Secrets::Delete { name, kind } => {
            let mut named = list().await?;
            named.retain(|saved| saved.name == name && kind.is_none_or(|kind| kind == saved.kind()));
            let kind = match &named[..] {
                [only] => only.kind,
                [] => bail!("nothing is saved under this name; `paddock secrets list` shows what is"),
                _ => bail!("several things are saved under this name; say which with --kind"),
            };
            ask!(client.secrets.delete_secret(DeleteSecretRequest { kind, name }))?;
            client.done("It is erased.");
            Vec::new()
        }
    };
    for saved in &shown {
        let bound = match saved.expire_time {
            Some(end) => format!("until {}", date(Some(end))),
            None => format!("on {}", saved.sites.join(", ")),
        };
        client.show_line(
            saved,
            &format!("{:<8} {}  {}  {bound}", saved.kind().word(), date(saved.save_time), saved.name),
        );
    }
    Ok(())
}

pub async fn vault(farm: &FarmOptions, Vault::Rotate: Vault) -> anyhow::Result<u8> {
    if farm.server.is_none() {
        let folder = DataDir::open(farm.local.data_dir.as_deref())?;
        ensure!(
            !redis::is_in_use(&folder.redis()),
            "another command is using this data folder and would lack the new key; stop it first"
        );
        folder.add_master_key()?;
    }
    Client::manage(farm, async |client| {
        let report = ask!(client.operator.rotate_vault(RotateVaultRequest {}))?;
        let RotateVaultResponse { key_id, resealed, unopened } = &report;
        client.show_line(&report, &format!("{resealed} values were sealed again, under master key {key_id}."));
        ensure!(*unopened == 0, "{unopened} values open under none of the keys; add their key to PADDOCK_MASTER_KEY");
        Ok(())
    })
    .await
}
