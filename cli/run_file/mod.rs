//! Run files: YAML or JSON whose keys are the fields of `RunSpec`.

mod print;
mod schema;
mod tree;

use std::{io::Read, path::Path};

use paddock_proto::{Described, RunSpec, secret::Source};
use paddock_shared::{
    Failure,
    budget::Limits,
    spec::{MAX_SPEC_BYTES, ValidRun, declared_secrets},
};

pub use self::{print::to_json, schema::nearest};
use self::{schema::Lines, tree::Flaw};

/// Leaves room for comments, indentation and UTF-16 around the largest spec.
const MAX_FILE_BYTES: usize = 4 * MAX_SPEC_BYTES;

pub struct RunFile {
    pub name: String,
    /// With each `env` secret read.
    pub spec: RunSpec,
    lines: Lines,
}

impl RunFile {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self, Failure> {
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
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Self::parse(name, &text),
            (text, ..) => {
                let line = 1 + text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0);
                Err(Failure::invalid(format!("{name}, line {line}: this is not UTF-8; save the file as UTF-8")))
            }
        }
    }

    pub fn parse(name: String, text: &str) -> Result<Self, Failure> {
        let mut lines = Lines::new();
        let message = tree::parse(text).and_then(|root| {
            let empty = || Flaw {
                line: 1,
                message: "the file is empty; a run needs at least `url: https://shop.example.com/`".to_owned(),
            };
            schema::read_message(&*root.ok_or_else(empty)?, &RunSpec::descriptor(), "", &mut lines)
        });
        let message =
            message.map_err(|Flaw { line, message }| Failure::invalid(format!("{name}, line {line}: {message}")))?;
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
