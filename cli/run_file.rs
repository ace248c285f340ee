//! Run files: YAML or JSON whose keys are the fields of `RunSpec`.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use paddock_proto::{Described, RunSpec, secret::Source};
use paddock_shared::{
    Failure,
    budget::Limits,
    notation::{
        self, Flaw, Lines, MAX_FILE_BYTES,
        variables::{self, Variables, parse_variable},
    },
    spec::{ValidRun, declared_secrets},
};
use walkdir::{DirEntry, WalkDir};

#[derive(Default, clap::Args)]
pub struct VariableOptions {
    /// What `${NAME}` in a run file stands for
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_variable)]
    variables: Vec<(String, String)>,
}

pub struct RunFile {
    pub name: String,
    /// With each `env` secret read.
    pub spec: RunSpec,
    lines: Lines,
}

/// The schema that an editor reads may lie beside them.
pub fn is_named_as_run_file(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending)) && !name.ends_with("schema.json")
}

/// A folder stands for the run files in it and under it, by name. What is hidden is left out.
pub fn files_at(path: &Path) -> Result<Vec<PathBuf>, Failure> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_run_file = |entry: &DirEntry| !entry.file_type().is_dir() && is_named_as_run_file(entry.path());
    let is_shown = |entry: &DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    let walk = WalkDir::new(path).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    let entries: Result<Vec<DirEntry>, _> = walk.filter_entry(is_shown).collect();
    let entries = entries.map_err(|error| Failure::invalid(format!("{} cannot be read: {error}", path.display())))?;
    let files: Vec<PathBuf> = entries.into_iter().filter(is_run_file).map(DirEntry::into_path).collect();
    let none = || Failure::invalid(format!("{} holds no .yaml, .yml or .json file; name run files", path.display()));
    Some(files).filter(|files| !files.is_empty()).ok_or_else(none)
}

impl RunFile {
    /// `-` is standard input.
    pub fn read(path: &Path, variables: &VariableOptions) -> Result<Self, Failure> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        let source: std::io::Result<Box<dyn Read>> = if name == "-" {
            Ok(Box::new(std::io::stdin()))
        } else {
            std::fs::File::open(path).map(|file| Box::new(file) as _)
        };
        source.and_then(|source| source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)).map_err(|error| {
            Failure::invalid(format!("{name} cannot be read ({error}); give the path of a run file"))
        })?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Failure::invalid(format!(
                "{name} is larger than {MAX_FILE_BYTES} bytes; split it into several runs"
            )));
        }
        Self::parse(name, &bytes, variables)
    }

    pub fn parse(name: String, bytes: &[u8], options: &VariableOptions) -> Result<Self, Failure> {
        let variables = Variables::from_iter(options.variables.iter().cloned());
        let (message, lines) = notation::read_file(bytes, &RunSpec::descriptor(), variables::expander(&variables))
            .map_err(|Flaw { line, message }| Failure::invalid(format!("{name}, line {line}: {message}")))?;
        let mut file = Self { name, spec: message.transcode_to().map_err(Failure::internal)?, lines };
        file.read_environment().map_err(|failure| file.locate(failure))?;
        Ok(file)
    }

    fn read_environment(&mut self) -> Result<(), Failure> {
        for (field, secret) in declared_secrets(&mut self.spec) {
            if let Some(Source::Env(variable)) = &secret.source {
                let unset = || {
                    Failure::invalid(format!(
                        "`{field}` needs the environment variable {variable}, which is unset or empty; export it"
                    ))
                };
                let value = std::env::var(variable).ok().filter(|value| !value.is_empty());
                secret.source = Some(Source::Value(value.ok_or_else(|| unset().at(&field))?));
            }
        }
        Ok(())
    }

    pub fn validate(&self, ceilings: &Limits) -> Result<ValidRun, Failure> {
        ValidRun::new(self.spec.clone(), ceilings).map_err(|failure| self.locate(failure))
    }

    /// Puts the file, and the line of the field at fault, in front of the message.
    pub fn locate(&self, failure: Failure) -> Failure {
        let outer_fields =
            std::iter::successors(failure.field.as_deref(), |field| field.rfind(['.', '[']).map(|end| &field[..end]));
        let line = outer_fields.filter_map(|field| self.lines.get(field)).next().unwrap_or(&1);
        Failure::new(failure.reason, format!("{}, line {line}: {failure}", self.name))
    }
}
