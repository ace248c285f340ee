//! The folder in which a private farm keeps everything. Only its owner can enter it.

use std::{
    fs::{self, DirBuilder},
    io::{ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::Context;
use etcetera::BaseStrategy;
use paddock_shared::random_id;

pub struct DataDir(PathBuf);

fn new_key() -> String {
    random_id() + &random_id()
}

impl DataDir {
    pub fn open(given: Option<&Path>) -> anyhow::Result<Self> {
        let path = match given {
            Some(path) => std::path::absolute(path)?,
            None => etcetera::choose_base_strategy()
                .context("there is no home folder; give --data-dir")?
                .data_dir()
                .join("paddock"),
        };
        let prepare = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            // A folder that holds other things, such as /tmp, is not ours to close. What we put in it is.
            if fs::read_dir(&path)?.next().is_none() {
                fs::set_permissions(&path, PermissionsExt::from_mode(0o700))?;
            }
            ["redis", "store", "fetched"]
                .into_iter()
                .try_for_each(|part| DirBuilder::new().recursive(true).mode(0o700).create(path.join(part)))
        };
        prepare().with_context(|| {
            format!("the data folder {} cannot be used; give another with --data-dir", path.display())
        })?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn redis(&self) -> PathBuf {
        self.0.join("redis")
    }

    pub fn store(&self) -> PathBuf {
        self.0.join("store")
    }

    /// For pictures that were fetched from a real farm.
    pub fn fetched(&self) -> PathBuf {
        self.0.join("fetched")
    }

    fn write_aside(&self, line: &str) -> std::io::Result<tempfile::NamedTempFile> {
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        writeln!(file, "{line}")?;
        file.as_file().sync_all().map(|()| file)
    }

    /// The earlier keys stay behind the new one, for a rotation that is cut short and for backups.
    pub fn add_master_key(&self) -> anyhow::Result<()> {
        let folder = fs::File::open(&self.0)?;
        folder.lock()?;
        self.write_aside(&format!("{},{}", new_key(), self.key("master")?))?.persist(self.0.join("master.key"))?;
        Ok(folder.sync_all()?)
    }

    /// Made the first time that it is asked for. Two commands that ask at once get the same one.
    pub fn key(&self, name: &str) -> anyhow::Result<String> {
        let path = self.0.join(format!("{name}.key"));
        let make = || match self.write_aside(&new_key())?.persist_noclobber(&path) {
            Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
            _ => fs::File::open(&self.0)?.sync_all(),
        };
        let key = if path.exists() { Ok(()) } else { make() }.and_then(|()| fs::read_to_string(&path));
        Ok(key.with_context(|| format!("{} cannot be read or made", path.display()))?.trim().to_owned())
    }
}
