use std::path::PathBuf;

use paddock_proto::{RunSpec, secret::Source, step::Action, type_action::Content};
use paddock_shared::{budget::Limits, describe};

use crate::{
    run_file::{RunFile, to_json},
    terminal,
};

const HIDDEN: &str = "<hidden>";
/// Only the page can say that a field is for a password. Without one, its name has to do.
const PASSWORD_WORDS: [&str; 9] =
    ["passw", "passphrase", "passcode", "pwd", "kennwort", "mot de passe", "contraseña", "senha", "パスワード"];

#[derive(clap::Args)]
pub struct Arguments {
    /// A run file, YAML or JSON. `-` is standard input
    file: PathBuf,
    /// Prints on one line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    ceilings: Limits,
}

pub fn main(arguments: &Arguments) -> anyhow::Result<u8> {
    let mut spec = RunFile::read(&arguments.file)?.validate(&arguments.ceilings)?.spec;
    hide_secrets(&mut spec);
    terminal::print(&terminal::json_text(&to_json(&spec), !arguments.json));
    Ok(0)
}

fn hide_secrets(spec: &mut RunSpec) {
    for secret in spec.secrets.values_mut() {
        secret.source = Some(Source::Value(HIDDEN.to_owned()));
    }
    for step in &mut spec.steps {
        let field = describe::step(step).to_lowercase();
        if let Some(Action::Type(typing)) = &mut step.action
            && let Some(Content::Text(text)) = &mut typing.content
            && PASSWORD_WORDS.iter().any(|word| field.contains(word))
        {
            HIDDEN.clone_into(text);
        }
    }
}
