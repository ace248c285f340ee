//! A temporary folder from which a test runs `paddock` as a user would.

use std::{
    fs,
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
};

use super::{CERTIFICATE, Ended, HOSTS, Process, Site};

pub struct Workspace {
    folder: tempfile::TempDir,
    files: AtomicU32,
}

impl Workspace {
    pub fn new() -> Self {
        let workspace = Self { folder: tempfile::tempdir().unwrap(), files: AtomicU32::new(0) };
        fs::write(workspace.path("ca.pem"), CERTIFICATE.cert.pem()).unwrap();
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The default data folder of its commands.
    pub fn data(&self) -> PathBuf {
        self.path("paddock")
    }

    /// Returns the file's name.
    pub fn file(&self, content: impl AsRef<[u8]>) -> String {
        let name = format!("run-{}.yaml", self.files.fetch_add(1, Ordering::Relaxed));
        fs::write(self.path(&name), content).unwrap();
        name
    }

    pub fn paddock(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_paddock"));
        // A CI system's variables, or the developer's own, would change what the command does.
        let is_kept = |name: &str| {
            ["PATH", "HOME", "USER", "TMPDIR", "XDG_CACHE_HOME", "LD_LIBRARY_PATH"].contains(&name)
                || name.starts_with("PADDOCK_") && name != "PADDOCK_PROJECT"
        };
        command.env_clear().envs(std::env::vars().filter(|(name, _)| is_kept(name)));
        command.args(arguments).current_dir(self.folder.path()).env("XDG_DATA_HOME", self.folder.path());
        command
    }

    pub fn output(&self, arguments: &[&str]) -> Ended {
        Process::start(&mut self.paddock(arguments)).wait()
    }

    /// With the operator's flags that open the tests' sites, and no other address.
    pub fn operator(&self, arguments: &[&str]) -> Command {
        let mut command = self.paddock(arguments);
        command.args(["--allow-private", "127.0.0.1", "--ca-file", "ca.pem"]);
        command.args(HOSTS.iter().flat_map(|host| ["--resolve".to_owned(), format!("{host}=127.0.0.1")]));
        command
    }

    /// `rest` is the run file after its `url`.
    pub fn command(&self, site: &Site, rest: &str) -> Command {
        self.operator(&["run", "--json", &self.file(run_file(site, rest))])
    }

    pub fn start(&self, site: &Site, rest: &str) -> Process {
        Process::start(&mut self.command(site, rest))
    }

    pub fn run(&self, site: &Site, rest: &str) -> Ended {
        self.start(site, rest).wait()
    }

    /// Every byte that Redis and the store have written, as text.
    pub fn everything_stored(&self) -> String {
        let files = walkdir::WalkDir::new(self.folder.path())
            .min_depth(2)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        files.map(|entry| String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into_owned()).collect()
    }
}

/// Takes `rest` as it is indented in a test's source.
pub fn run_file(site: &Site, rest: &str) -> String {
    let lines = rest.lines().filter(|line| !line.trim().is_empty());
    let indent = lines.clone().map(|line| line.len() - line.trim_start().len()).min().unwrap_or(0);
    lines.fold(format!("url: {}/\n", site.url), |file, line| file + &line[indent..] + "\n")
}

pub fn run(site: &Site, rest: &str) -> Ended {
    Workspace::new().run(site, rest)
}
