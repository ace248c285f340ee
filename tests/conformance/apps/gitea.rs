//! Gitea from conda-forge, with an empty database.

use std::{fs, process::Command};

use serde_json::Value;

use super::{Server, tool};
use crate::harness::http_get;

pub struct Gitea {
    pub server: Server,
    _folder: tempfile::TempDir,
}

impl Gitea {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let server = Server::start(|port| {
            let settings = folder.path().join("app.ini");
            fs::write(&settings, include_str!("gitea.ini").replace("{port}", &port.to_string())).unwrap();
            let mut command = Command::new(tool("gitea/bin/gitea"));
            command.args(["web", "--config"]).arg(settings).arg("--work-path").arg(folder.path());
            command.env("HOME", folder.path());
            command
        });
        Self { server, _folder: folder }
    }

    /// What its API says of something public. Nothing if there is no such thing.
    pub fn api(&self, path: &str) -> Option<Value> {
        let (status, body) = http_get(&self.server.address, &format!("/api/v1/{path}"));
        assert!(matches!(status, 200 | 404), "{status}: {body}");
        (status == 200).then(|| serde_json::from_str(&body).unwrap())
    }

    /// The paths of the POSTs in its log.
    pub fn posts(&self) -> Vec<String> {
        let log = self.server.process.stderr();
        log.lines()
            .filter_map(|line| line.split_once("completed POST ")?.1.split([' ', '?']).next())
            .map(String::from)
            .collect()
    }
}
