//! A `redis-server` that belongs to one test.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use crate::state::RedisOptions;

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

impl Drop for RedisServer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
