//! A real farm on one machine: a `redis-server`, a coordinator and nodes, each a process of its own.

use std::{process::Command, sync::Arc};

use serde_json::Value;

use super::{Ended, Process, Site, Workspace, run_file, wait_until};

pub const API_KEY: &str = "the-callers-key-0123456789abcdefghij";
pub const NODE_TOKEN: &str = "the-nodes-token-0123456789abcdefghij";
const MASTER_KEY: &str = "the-master-key-0123456789abcdefghijk";

pub const KEYS: [(&str, &str); 3] =
    [("PADDOCK_API_KEY", API_KEY), ("PADDOCK_NODE_TOKEN", NODE_TOKEN), ("PADDOCK_MASTER_KEY", MASTER_KEY)];

pub struct Farm {
    pub server: String,
    pub coordinator: Process,
    /// Nothing in the view through a second coordinator.
    pub redis: Option<Process>,
    pub workspace: Arc<Workspace>,
    /// For the next coordinator.
    pub master_key: String,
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

/// Redis cannot pick a port, and one that was free a moment ago may have been taken.
pub fn start_redis_on_a_port(workspace: &Workspace, settings: impl Fn(u16) -> String) -> (Process, u16) {
    let tried = (0..5).find_map(|_| {
        let port = super::free_port();
        let mut command = Command::new("redis-server");
        command.args(["--port", "0", "--bind", "127.0.0.1", "--unixsocket", "redis.sock", "--save", ""]);
        let mut redis = Process::start(command.args(settings(port).split(' ')).current_dir(workspace.path("")));
        wait_until("Redis answers", || redis.has_ended() || ask_redis::<()>(workspace, &["PING"]).is_ok());
        (!redis.has_ended()).then_some((redis, port))
    });
    tried.expect("Redis did not start")
}

fn redis_url(workspace: &Workspace) -> String {
    format!("redis+unix://{}", workspace.path("redis.sock").display())
}

pub fn ask_redis<T: redis::FromRedisValue>(workspace: &Workspace, command: &[&str]) -> redis::RedisResult<T> {
    redis::cmd(command[0]).arg(&command[1..]).query(&mut redis::Client::open(redis_url(workspace))?.get_connection()?)
}

pub fn coordinator_command(workspace: &Workspace, listen: &str) -> Command {
    let mut command = workspace.operator(&["coordinator", "--json", "--listen", listen]);
    command.envs(KEYS).env("PADDOCK_STORE", "store").env("PADDOCK_REDIS_URL", redis_url(workspace));
    command
}

impl Farm {
    pub fn start(flags: &[&str]) -> Self {
        let workspace = Arc::new(Workspace::new());
        let redis = Some(start_redis(&workspace, &[]));
        Self::on(workspace, redis, "127.0.0.1:0", MASTER_KEY, flags.iter().map(|flag| flag.to_string()).collect())
    }

    /// For a coordinator that a test has started in its own way.
    pub fn around(workspace: impl Into<Arc<Workspace>>, redis: Option<Process>, mut coordinator: Process) -> Self {
        let server =
            serde_json::from_str::<Value>(&coordinator.first_line()).unwrap()["server"].as_str().unwrap().to_owned();
        Self {
            server,
            coordinator,
            redis,
            workspace: workspace.into(),
            master_key: MASTER_KEY.to_owned(),
            flags: Vec::new(),
        }
    }

    fn on(
        workspace: Arc<Workspace>,
        redis: Option<Process>,
        listen: &str,
        master_key: &str,
        flags: Vec<String>,
    ) -> Self {
        let coordinator =
            Process::start(coordinator_command(&workspace, listen).args(&flags).env("PADDOCK_MASTER_KEY", master_key));
        Self { master_key: master_key.to_owned(), flags, ..Self::around(workspace, redis, coordinator) }
    }

    fn with_coordinator_on(&self, listen: &str) -> Self {
        Self::on(self.workspace.clone(), None, listen, &self.master_key, self.flags.clone())
    }

    /// The same farm, through a second coordinator.
    pub fn another_coordinator(&self) -> Self {
        self.with_coordinator_on("127.0.0.1:0")
    }

    /// Kills it, and starts another on the same port.
    pub fn restart_coordinator(&mut self) {
        self.coordinator.signal(super::Signal::KILL);
        wait_until("the coordinator has gone", || self.coordinator.has_ended());
        self.coordinator = self.with_coordinator_on(self.server.trim_start_matches("http://")).coordinator;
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
    pub fn command_as(&self, key: &str, arguments: &[&str]) -> Command {
        let mut command = self.workspace.paddock(arguments);
        command.args(["--json", "--server", &self.server]).env("PADDOCK_API_KEY", key);
        command
    }

    pub fn call_as(&self, key: &str, arguments: &[&str]) -> Process {
        Process::start(&mut self.command_as(key, arguments))
    }

    pub fn call(&self, arguments: &[&str]) -> Process {
        self.call_as(API_KEY, arguments)
    }

    /// What a command that must succeed prints. Its arguments have spaces between them.
    #[track_caller]
    pub fn manage(&self, key: &str, line: &str) -> Vec<Value> {
        let ended = self.call_as(key, &line.split(' ').collect::<Vec<_>>()).wait();
        assert_eq!(ended.code, Some(0), "{line}: {}", ended.stderr);
        ended.results()
    }

    pub fn key(&self, flags: &str) -> String {
        self.manage(API_KEY, &format!("keys create test {flags}"))[0]["token"].as_str().unwrap().to_owned()
    }

    pub fn submit(&self, site: &Site, rest: &str) -> Process {
        self.call(&["run", &self.workspace.file(run_file(site, rest))])
    }

    pub fn run(&self, site: &Site, rest: &str) -> Ended {
        self.submit(site, rest).wait()
    }
}
