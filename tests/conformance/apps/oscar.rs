//! django-oscar, as the real shop's `serve.sh` installs and seeds it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::Server;
use crate::{harness::*, outside_file};

pub struct Shop {
    pub server: Server,
    /// There is one installed shop, so its tests take turns.
    _turn: fs::File,
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("real-shop")
}

fn script(argument: &str) -> Command {
    let mut command = Command::new("bash");
    command.arg(outside_file("PADDOCK_TEST_SHOP", "serve.sh")).arg(folder()).arg(argument);
    command
}

fn ask(argument: &str) -> String {
    let ended = Process::start(&mut script(argument)).wait();
    assert_eq!(ended.code, Some(0), "{}", ended.stderr);
    ended.stdout.trim().to_owned()
}

impl Shop {
    /// With its database as it was seeded.
    pub fn start() -> Self {
        fs::create_dir_all(folder()).unwrap();
        let turn = fs::File::create(folder().join("turn.lock")).unwrap();
        turn.lock().unwrap();
        let serve = || Server::start(|port| script(&port.to_string()));
        // Its first start fetches its packages, which is no part of any flow.
        if !folder().join("seed.sqlite3").exists() {
            drop(serve());
        }
        ask("reset");
        Self { server: serve(), _turn: turn }
    }

    pub fn orders(&self) -> u32 {
        ask("orders").parse().unwrap()
    }

    /// The paths of the POSTs in its log.
    pub fn posts(&self) -> Vec<String> {
        let log = self.server.process.stderr();
        log.lines().filter_map(|line| line.split_once("\"POST ")?.1.split(' ').next()).map(String::from).collect()
    }
}
