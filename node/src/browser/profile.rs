//! A browser's temporary folder: its profile, its home and its downloads. The folder is locked for as long as its node lives, so
//! one that is not locked was left by a node that was killed, and the next start removes it.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::{MetadataExt, chown},
    path::{Path, PathBuf},
};

use nix::unistd::User;
use rustix::fs::{Mode, OFlags};

const PREFIX: &str = "paddock-browser-";

pub struct Profile {
    path: PathBuf,
    lock: File,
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
        let profile = Self { path, lock };
        if let Some(owner) = owner {
            chown(&profile.path, Some(owner.uid.as_raw()), Some(owner.gid.as_raw()))?;
        }
        Ok(profile)
    }

    /// What a dying browser still writes is removed by the next start.
    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.path);
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The files in which the browser keeps a download: once it is whole, and until then.
    fn download_files(&self, guid: &str) -> impl Iterator<Item = PathBuf> {
        let is_guid = !guid.is_empty() && guid.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        [self.path.join(guid), self.path.join(format!("{guid}.crdownload"))].into_iter().filter(move |_| is_guid)
    }

    pub fn download_size(&self, guid: &str) -> u64 {
        self.download_files(guid).filter_map(|path| path.symlink_metadata().ok()).map(|file| file.len()).sum()
    }

    /// The folder is the browser's, and the node may have more rights. So only a plain file of the browser's user is read.
    pub fn read_download(&self, guid: &str, size: u64) -> io::Result<Vec<u8>> {
        let path = self.download_files(guid).next().ok_or(io::ErrorKind::InvalidInput)?;
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        let (found, mut content) = (file.metadata()?, Vec::new());
        if !found.is_file() || found.uid() != self.lock.metadata()?.uid() || found.len() > size {
            return Err(io::ErrorKind::InvalidData.into());
        }
        file.take(size).read_to_end(&mut content)?;
        Ok(content)
    }

    pub fn remove_download(&self, guid: &str) {
        self.download_files(guid).for_each(|path| drop(fs::remove_file(path)));
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        self.remove();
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
