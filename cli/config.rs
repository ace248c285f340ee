//! Settings for the services from a TOML file and the environment. Each is one of their flags, so there is one list
//! of settings and one validation. A flag wins over its variable, and that over the file.

use std::{ffi::OsString, path::PathBuf};

use anyhow::{Context, anyhow, bail};
use clap::{Arg, ArgAction, Command, parser::ValueSource};
use paddock_shared::notation::nearest;
use toml::de::{DeTable, DeValue};

/// Each may have a table of its own in the file.
const SERVICES: [&str; 3] = ["coordinator", "node", "up"];

#[derive(clap::Args)]
pub struct ConfigOption {
    /// A TOML file whose keys are these flags. Each is also a variable: --lease-time is PADDOCK_LEASE_TIME
    #[arg(long, value_name = "FILE", env = "PADDOCK_CONFIG")]
    config: Option<PathBuf>,
}

fn flags(service: &Command) -> impl Iterator<Item = (&str, &Arg)> {
    let flags = service.get_arguments().filter_map(|flag| Some((flag.get_long()?, flag)));
    flags.filter(|(name, _)| !["config", "help"].contains(name))
}

/// The flag with these values as arguments, if it takes them.
fn spell(name: &str, flag: &Arg, values: &[String]) -> anyhow::Result<Vec<String>> {
    match (flag.get_action(), values) {
        (ArgAction::SetTrue, [value]) => match value.to_lowercase().as_str() {
            "true" | "1" => return Ok(vec![format!("--{name}")]),
            "false" | "0" => return Ok(Vec::new()),
            _ => bail!("it takes true or false"),
        },
        (ArgAction::Append, _) | (_, [_]) => {}
        _ => bail!("it takes one value, not a list"),
    }
    let alone =
        Command::new("paddock").arg(Arg::new("value").long("value").value_parser(flag.get_value_parser().clone()));
    let check = |value: &String| {
        let error = alone.clone().try_get_matches_from(["paddock", &format!("--value={value}")]).err();
        // clap's own message would repeat the value, which may hold a password.
        let cause = |error: clap::Error| {
            std::error::Error::source(&error).map_or_else(|| error.kind().to_string(), ToString::to_string)
        };
        error.map_or_else(
            || Ok(format!("--{name}={value}")),
            |error| Err(anyhow!("{}; see --{name} in --help", cause(error))),
        )
    };
    values.iter().map(check).collect()
}

fn values_of(value: &DeValue<'_>, text: &str, span: std::ops::Range<usize>) -> Vec<String> {
    match value {
        DeValue::String(text) => vec![text.to_string()],
        DeValue::Array(items) => items.iter().flat_map(|item| values_of(item.get_ref(), text, item.span())).collect(),
        DeValue::Table(pairs) => {
            let pair = |(key, value): (&toml::Spanned<_>, &toml::Spanned<DeValue<'_>>)| {
                format!("{}={}", key.get_ref(), values_of(value.get_ref(), text, value.span()).concat())
            };
            pairs.iter().map(pair).collect()
        }
        _ => vec![text[span].replace('_', "")],
    }
}

/// Checks the whole file, and returns what `service` gets from it by flag. Its own table comes last.
fn read_file(paddock: &Command, service: &str, text: &str) -> anyhow::Result<Vec<(String, Vec<String>)>> {
    let line = |offset: usize| text[..offset].matches('\n').count() + 1;
    let root = DeTable::parse(text).map_err(|error| {
        anyhow!(
            "line {}: {}; put text and times in quotes",
            line(error.span().unwrap_or_default().start),
            error.message()
        )
    })?;
    let (tables, common): (Vec<_>, Vec<_>) = root
        .get_ref()
        .iter()
        .partition(|(key, value)| SERVICES.contains(&key.get_ref().as_ref()) && value.get_ref().is_table());
    let own = tables.iter().flat_map(|(name, table)| {
        table.get_ref().as_table().into_iter().flatten().map(move |entry| (Some(name.get_ref().as_ref()), entry))
    });
    let mut settings = Vec::new();
    for (table, (key, value)) in common.into_iter().map(|entry| (None, entry)).chain(own) {
        let (name, place) =
            (key.get_ref().replace('_', "-"), format!("line {}: `{}`", line(key.span().start), key.get_ref()));
        let readers = SERVICES.iter().filter(|name| table.is_none_or(|table| table == **name));
        let known: Vec<(&str, &Arg)> =
            readers.filter_map(|name| paddock.find_subcommand(name)).flat_map(flags).collect();
        let Some((_, flag)) = known.iter().find(|(known, _)| *known == name) else {
            if ["master-key", "api-key", "node-token", "model-key"].contains(&name.as_str()) {
                bail!("{place} is a secret; give it as PADDOCK_{}", name.replace('-', "_").to_uppercase());
            }
            let names: Vec<String> = known.iter().map(|(name, _)| (*name).to_owned()).collect();
            let hint = nearest(&name, &names).map_or_else(
                || "the keys are the flags in --help".to_owned(),
                |meant| format!("did you mean `{meant}`?"),
            );
            bail!(
                "{place} is not a setting{}; {hint}",
                table.map(|table| format!(" of [{table}]")).unwrap_or_default()
            );
        };
        let arguments = spell(&name, flag, &values_of(value.get_ref(), text, value.span())).context(place)?;
        settings.extend(table.is_none_or(|table| table == service).then_some((name, arguments)));
    }
    Ok(settings)
}

/// The process's arguments, and for a service also those that its variables and its file stand for.
pub fn arguments(paddock: &Command) -> anyhow::Result<Vec<OsString>> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let Some(name) = SERVICES.into_iter().find(|name| arguments.get(1).is_some_and(|first| first == name)) else {
        return Ok(arguments);
    };
    let Ok(matches) = paddock.clone().ignore_errors(true).try_get_matches_from(&arguments) else {
        return Ok(arguments);
    };
    let Some((service, given)) = paddock.find_subcommand(name).zip(matches.subcommand_matches(name)) else {
        return Ok(arguments);
    };
    let mut from_file = Vec::new();
    if let Some(path) = given.get_one::<PathBuf>("config") {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("--config {} cannot be read as UTF-8", path.display()))?;
        from_file = read_file(paddock, name, text.trim_start_matches('\u{feff}'))
            .map_err(|error| anyhow!("{}, {error:#}", path.display()))?;
    }
    for (name, flag) in flags(service) {
        if given.value_source(flag.get_id().as_str()).is_some_and(|source| source != ValueSource::DefaultValue) {
            continue;
        }
        let variable = format!("PADDOCK_{}", name.replace('-', "_").to_uppercase());
        let more = match std::env::var(&variable).ok().filter(|value| !value.is_empty()) {
            Some(list) if matches!(flag.get_action(), ArgAction::Append) => {
                spell(name, flag, &list.split(',').map(|item| item.trim().to_owned()).collect::<Vec<_>>())
                    .context(variable)?
            }
            Some(value) => spell(name, flag, &[value]).context(variable)?,
            None => from_file
                .iter()
                .rfind(|(key, _)| key == name)
                .map(|(_, arguments)| arguments.clone())
                .unwrap_or_default(),
        };
        arguments.extend(more.into_iter().map(OsString::from));
    }
    Ok(arguments)
}
