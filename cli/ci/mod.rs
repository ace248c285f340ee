//! What a CI system reads of a batch of runs.

mod junit;
mod summary;

use std::{
    fs::{File, OpenOptions},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Context;

use crate::{result::Outcome, run_file::is_named_as_run_file};

#[derive(clap::Args)]
pub struct CiOptions {
    /// Writes the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Adds a summary in Markdown to the end of this file, such as $GITHUB_STEP_SUMMARY
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
}

pub struct Reports {
    junit: Option<File>,
    summary: Option<File>,
}

fn open(path: &Path, how: &mut OpenOptions) -> anyhow::Result<File> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let file = folder.and_then(|()| how.create(true).open(path));
    file.with_context(|| format!("{} cannot be written; give another path", path.display()))
}

impl CiOptions {
    /// Before any run, so that a wrong path costs nothing.
    pub fn open(&self) -> anyhow::Result<Reports> {
        // `--summary $UNSET a.yaml b.yaml` must neither spoil a run file nor leave it out.
        if let Some(path) = self.junit.iter().chain(&self.summary).find(|path| is_named_as_run_file(path)) {
            anyhow::bail!("a report would overwrite {}; give it a name such as runs.xml or runs.md", path.display());
        }
        Ok(Reports {
            junit: self
                .junit
                .as_ref()
                .map(|path| open(path, File::options().write(true).truncate(true)))
                .transpose()?,
            summary: self.summary.as_ref().map(|path| open(path, File::options().append(true))).transpose()?,
        })
    }
}

impl Reports {
    pub fn write(self, outcomes: &[Outcome]) -> anyhow::Result<()> {
        if let Some(mut file) = self.junit {
            file.write_all(junit::report(outcomes).to_string()?.as_bytes()).context("--junit was not written")?;
        }
        if let Some(mut file) = self.summary {
            file.write_all(summary::markdown(outcomes).as_bytes()).context("--summary was not written")?;
        }
        Ok(())
    }
}
