//! A `redis-server` that belongs to one test.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    time::Duration,
};

use tempfile::TempDir;

use super::scripts::POOL;
use crate::{
    fleet::Class,
    state::{Leased, RedisOptions, State},
};

pub struct RedisServer {
    child: Child,
    folder: TempDir,
}

impl RedisServer {
    pub fn start(options: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let child = Command::new("redis-server")
            .args(["--port", "0", "--save", "", "--unixsocket"])
            .arg(folder.path().join("socket"))
            .args(options)
            .current_dir(folder.path())
            .stdout(Stdio::piped())
            .spawn()
            .expect("these tests need `redis-server` on the PATH");
        let mut server = Self { child, folder };
        let mut log = BufReader::new(server.child.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
        assert!(log.any(|line| line.to_lowercase().contains("ready to accept")), "redis-server ended as it started");
        server
    }

    pub fn options(&self) -> RedisOptions {
        RedisOptions::at(format!("redis+unix://{}", self.folder.path().join("socket").display()))
    }
}

impl State {
    /// For one node with no labels. The lease ends only when a test says so.
    pub async fn lease_one(&self) -> Option<Leased> {
        self.lease(POOL, 0, &Class::default(), &["node"], Duration::from_secs(3600)).await.unwrap().leased.pop()
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
