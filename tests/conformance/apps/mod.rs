//! Real applications on loopback. Every `connect` of theirs, and of the Paddock that drives them, is traced.

mod gitea;
mod oscar;
mod todomvc;

use std::{
    fs,
    net::{IpAddr, SocketAddr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use serde_json::Value;

pub use self::{gitea::Gitea, oscar::Shop, todomvc::todomvc};
use crate::harness::*;

/// The shop's first start builds its database.
const START_TIME: Duration = Duration::from_secs(600);

/// strace stops a thread at every call until it has made a traced one, so those with which threads begin are traced too.
const TRACED: &str = "trace=connect,set_robust_list,sigaltstack,prctl";
/// Chromium asks the kernel for a route to here, to learn whether it has IPv6. On a UDP socket that sends nothing.
const ROUTE_PROBE: &str = "\"2001:4860:4860::8888\"";

/// How often each flow is run: `make conformance ROUNDS=20`.
pub fn rounds() -> impl Iterator<Item = u32> {
    let count = std::env::var("PADDOCK_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    (0..count).inspect(|round| println!("{}: round {}", std::thread::current().name().unwrap_or_default(), round + 1))
}

/// Something that `deploy/setup.sh conformance` has installed.
pub fn tool(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools").join(path);
    assert!(path.exists(), "{} is missing; `deploy/setup.sh conformance` installs it", path.display());
    path
}

/// The `connect` calls of a process and all its descendants. Resolvers make one too, so a look-up would show.
pub struct Trace(tempfile::NamedTempFile);

impl Trace {
    fn start(command: &Command) -> (Process, Self) {
        let (log, mut traced) = (tempfile::NamedTempFile::new().unwrap(), Command::new("strace"));
        // With `-D` the command stays the test's own child.
        traced.args(["-D", "-f", "-qq", "-yy", "--seccomp-bpf", "-e", TRACED, "-e", "signal=none", "-o"]);
        traced.arg(log.path()).arg(command.get_program()).args(command.get_args());
        traced.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        traced.current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
        (Process::start(&mut traced), Self(log))
    }

    fn addresses(&self) -> Vec<SocketAddr> {
        let address = |line: &str| {
            let (port, rest) = line.split_once("_port=htons(")?.1.split_once(')')?;
            Some(SocketAddr::new(rest.split('"').nth(1)?.parse::<IpAddr>().unwrap(), port.parse().unwrap()))
        };
        let is_probe =
            |line: &str| line.contains("<UDPv6:") && line.contains("htons(443)") && line.contains(ROUTE_PROBE);
        fs::read_to_string(&self.0).unwrap().lines().filter(|line| !is_probe(line)).filter_map(address).collect()
    }

    pub fn assert_stayed_on_loopback(&self) {
        let mut beyond = self.addresses();
        beyond.retain(|address| !address.ip().to_canonical().is_loopback() || address.port() == 53);
        assert_eq!(beyond, []);
    }
}

pub struct Server {
    pub process: Process,
    /// As in `127.0.0.1:7481`.
    pub address: String,
    pub trace: Trace,
}

impl Server {
    fn start(command: impl FnOnce(u16) -> Command) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let ((mut process, trace), started) = (Trace::start(&command(address.port())), Instant::now());
        while TcpStream::connect(address).is_err() {
            assert!(!process.has_ended() && started.elapsed() < START_TIME, "it did not start: {}", process.stderr());
            std::thread::sleep(Duration::from_millis(50));
        }
        Self { process, address: address.to_string(), trace }
    }
}

/// Runs one of `examples/` against the app at `address`, with `variable` set to `password`.
pub fn passes(example: &str, address: &str, (variable, password): (&str, &str)) -> Value {
    let written = example.split_once("url: http://").unwrap().1.split('/').next().unwrap();
    let workspace = Workspace::new();
    let file = workspace.file(example.replace(written, address));
    let (run, trace) = Trace::start(workspace.operator(&["run", "--json", &file]).env(variable, password));
    let result = run.wait().passed();
    assert!(!workspace.everything_stored().contains(password));
    assert!(trace.addresses().contains(&address.parse().unwrap()), "the trace missed the app itself");
    trace.assert_stayed_on_loopback();
    result
}
