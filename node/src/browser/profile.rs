//! A browser's temporary folder: its profile and its home. The folder is locked for as long as its node lives, so
//! one that is not locked was left by a node that was killed, and the next start removes it.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{MetadataExt, chown},
    path::{Path, PathBuf},
};

use nix::unistd::User;

const PREFIX: &str = "paddock-browser-";

pub struct Profile {
    path: PathBuf,
    _lock: File,
}

impl Profile {
    pub fn create(owner: Option<&User>) -> io::Result<Self> {
        let parent = parent_folder(owner.is_some());
        remove_abandoned(&parent);
        // It gets its name only once it is locked, or another node could take it for abandoned.
        let unnamed = tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in(&parent)?;
        let lock = File::open(unnamed.path())?;
        lock.lock()?;
        let path = parent.join(format!("{PREFIX}{}", &paddock_shared::random_id()[..12]));
        fs::rename(unnamed.keep(), &path)?;
        let profile = Self { path, _lock: lock };
        if let Some(owner) = owner {
            chown(&profile.path, Some(owner.uid.as_raw()), Some(owner.gid.as_raw()))?;
        }
        Ok(profile)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        // What a dying browser still writes is removed by the next start.
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// Root's own temporary folder is often closed to the user that the browser runs as.
fn parent_folder(for_another_user: bool) -> PathBuf {
    let usual = std::env::temp_dir();
    let is_open = |folder: &Path| folder.metadata().is_ok_and(|metadata| metadata.mode() & 0o001 != 0);
    if !for_another_user || usual.ancestors().all(is_open) { usual } else { "/tmp".into() }
}

fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_profile = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_profile && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
