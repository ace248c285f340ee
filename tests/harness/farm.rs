//! A real farm on one machine: a `redis-server`, a coordinator and nodes, each a process of its own.

use std::process::Command;

use serde_json::Value;

use super::{Ended, Process, Site, Workspace, run_file, wait_until};

pub const API_KEY: &str = "the-callers-key-0123456789abcdefghij";
pub const NODE_TOKEN: &str = "the-nodes-token-0123456789abcdefghij";
const MASTER_KEY: &str = "the-master-key-0123456789abcdefghijk";

pub struct Farm {
    pub server: String,
    pub coordinator: Process,
    pub redis: Process,
    pub workspace: Workspace,
    /// The coordinator's own flags.
    flags: Vec<String>,
}

pub fn start_redis(workspace: &Workspace, settings: &[&str]) -> Process {
    let mut command = Command::new("redis-server");
    command.args([
        "--port",
        "0",
        "--unixsocket",
        "redis.sock",
        "--save",
        "",
        "--appendonly",
        "yes",
        "--appendfsync",
        "always",
    ]);
    let redis = Process::start(command.args(settings).current_dir(workspace.path("")));
    wait_until("Redis answers", || ask_redis::<()>(workspace, &["PING"]).is_ok());
    redis
}

fn redis_url(workspace: &Workspace) -> String {
    format!("redis+unix://{}", workspace.path("redis.sock").display())
}

pub fn ask_redis<T: redis::FromRedisValue>(workspace: &Workspace, command: &[&str]) -> redis::RedisResult<T> {
    redis::cmd(command[0]).arg(&command[1..]).query(&mut redis::Client::open(redis_url(workspace))?.get_connection()?)
}

pub fn coordinator_command(workspace: &Workspace, listen: &str) -> Command {
    let mut command = workspace.operator(&[
        "coordinator",
        "--json",
        "--listen",
        listen,
        "--store",
        "store",
        "--redis",
        &redis_url(workspace),
    ]);
    command.envs([
        ("PADDOCK_API_KEY", API_KEY),
        ("PADDOCK_NODE_TOKEN", NODE_TOKEN),
        ("PADDOCK_MASTER_KEY", MASTER_KEY),
    ]);
    command
}

impl Farm {
    pub fn start(flags: &[&str]) -> Self {
        let workspace = Workspace::new();
        let redis = start_redis(&workspace, &[]);
        let mut coordinator = Process::start(coordinator_command(&workspace, "127.0.0.1:0").args(flags));
        let server =
            serde_json::from_str::<Value>(&coordinator.first_line()).unwrap()["server"].as_str().unwrap().to_owned();
        Self { server, coordinator, redis, workspace, flags: flags.iter().map(|flag| flag.to_string()).collect() }
    }

    /// Kills it, and starts another on the same port.
    pub fn restart_coordinator(&mut self) {
        self.coordinator.signal(super::Signal::KILL);
        wait_until("the coordinator has gone", || self.coordinator.has_ended());
        self.coordinator = Process::start(
            coordinator_command(&self.workspace, self.server.trim_start_matches("http://")).args(&self.flags),
        );
        self.coordinator.first_line();
    }

    pub fn node_command(&self, name: &str) -> Command {
        let mut command = self.workspace.operator(&["node", "--coordinator", &self.server, "--name", name]);
        command.env("PADDOCK_NODE_TOKEN", NODE_TOKEN);
        command
    }

    /// Returns once it has attached.
    pub fn node(&self, name: &str, slots: u32) -> Process {
        let node = Process::start(self.node_command(name).args(["--slots", &slots.to_string()]));
        wait_until("the node attaches", || node.stderr().contains("attached to the coordinator"));
        node
    }

    /// A caller's command, with `--json`.
    pub fn call(&self, arguments: &[&str]) -> Process {
        Process::start(
            self.workspace
                .paddock(arguments)
                .args(["--json", "--server", &self.server])
                .env("PADDOCK_API_KEY", API_KEY),
        )
    }

    pub fn submit(&self, site: &Site, rest: &str) -> Process {
        self.call(&["run", &self.workspace.file(run_file(site, rest))])
    }

    pub fn run(&self, site: &Site, rest: &str) -> Ended {
        self.submit(site, rest).wait()
    }
}
