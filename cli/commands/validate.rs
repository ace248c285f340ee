use std::path::PathBuf;

use paddock_proto::{RunSpec, secret::Source, step::Action, type_action::Content};
use paddock_shared::{
    budget::Limits,
    describe,
    notation::{to_json, variables::escape},
    spec::{HIDDEN, declared_secrets, hide_header_values},
    text::names_a_password,
};

use crate::{
    run_file::{RunFile, VariableOptions},
    terminal,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A run file, YAML or JSON. `-` is standard input
    file: PathBuf,
    /// Prints on one line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: VariableOptions,
    #[command(flatten)]
    ceilings: Limits,
}

pub fn main(arguments: &Arguments) -> anyhow::Result<u8> {
    let mut spec = RunFile::read(&arguments.file, &arguments.variables)?.validate(&arguments.ceilings)?.spec;
    hide_secrets(&mut spec);
    terminal::print(&escape(&terminal::json_text(&to_json(&spec), !arguments.json)));
    Ok(0)
}

fn hide_secrets(spec: &mut RunSpec) {
    hide_header_values(spec);
    let sources = declared_secrets(spec).filter_map(|(_, secret)| match &mut secret.source {
        Some(Source::Value(value)) => Some(std::mem::replace(value, HIDDEN.to_owned())),
        _ => None,
    });
    let values: Vec<String> = sources.collect();
    for step in &mut spec.steps {
        // Only the page can say that a field is for a password. Without one, its name has to do.
        let is_password = names_a_password(&describe::step(step));
        if let Some(Action::Type(typing)) = &mut step.action
            && let Some(Content::Text(text)) = &mut typing.content
            && (is_password
                || values.iter().any(|value| text.split_whitespace().chain([text.as_str()]).any(|part| part == value)))
        {
            HIDDEN.clone_into(text);
        }
    }
}
