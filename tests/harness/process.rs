//! Child processes that end with their test.

use std::{
    fs,
    process::{Child, Command, Stdio},
};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use serde_json::Value;

use super::wait_until;

pub struct Process {
    child: Child,
    stdout: tempfile::NamedTempFile,
    stderr: tempfile::NamedTempFile,
}

/// What a command that has ended left behind.
#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (tempfile::NamedTempFile::new().unwrap(), tempfile::NamedTempFile::new().unwrap());
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = command.spawn().unwrap_or_else(|error| {
            panic!("{:?} cannot start ({error}); `make setup` installs it", command.get_program())
        });
        Self { child, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        send(self.id(), signal);
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    pub fn first_line(&mut self) -> String {
        let mut text = String::new();
        wait_until("the process prints a line", || {
            let has_ended = self.has_ended();
            text = fs::read_to_string(&self.stdout).unwrap();
            assert!(text.contains('\n') || !has_ended, "the process ended first: {}", self.stderr());
            text.contains('\n')
        });
        text.lines().next().unwrap().to_owned()
    }

    pub fn wait(mut self) -> Ended {
        wait_until("the process ends", || self.has_ended());
        Ended {
            code: self.child.wait().unwrap().code(),
            stdout: fs::read_to_string(&self.stdout).unwrap(),
            stderr: self.stderr(),
        }
    }

    /// Its children, their children and so on, each with its command line.
    pub fn descendants(&self) -> Vec<(u32, String)> {
        let mut found = vec![self.id()];
        for index in 0.. {
            let Some(parent) = found.get(index) else { break };
            let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
            let children: String =
                threads.map(|thread| fs::read_to_string(thread.path().join("children")).unwrap_or_default()).collect();
            found.extend(children.split_whitespace().map(|id| id.parse::<u32>().unwrap()));
        }
        let command_line = |id| {
            String::from_utf8_lossy(&fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default()).replace('\0', " ")
        };
        found[1..].iter().map(|&id| (id, command_line(id))).collect()
    }

    /// The main process of its Chromium.
    pub fn browser(&self) -> Option<u32> {
        let is_main = |line: &str| line.contains("--remote-debugging-pipe") && !line.contains("--type=");
        self.descendants().into_iter().rfind(|(_, line)| is_main(line)).map(|(id, _)| id)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Only for a process that the test has started, or that one of those has.
pub fn send(process: u32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(process as i32).unwrap(), signal);
}

pub fn is_running(process: u32) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

impl Ended {
    pub fn results(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {self:#?}")))
            .collect()
    }

    /// The one result, having checked its status and the exit code that goes with it.
    #[track_caller]
    pub fn with_status(&self, status: &str) -> Value {
        let mut results = self.results();
        assert_eq!(results.len(), 1, "{}", self.stderr);
        let result = results.remove(0);
        assert_eq!(
            result["status"],
            status,
            "{}\n{}",
            self.stderr,
            result["steps"].as_array().and_then(|steps| steps.last()).unwrap_or(&result)
        );
        let codes = [("passed", 0), ("failed", 1), ("blocked", 2), ("error", 3), ("unknown", 4), ("cancelled", 130)];
        assert_eq!(self.code, codes.iter().find(|(name, _)| *name == status).map(|(_, code)| *code));
        result
    }

    #[track_caller]
    pub fn passed(&self) -> Value {
        self.with_status("passed")
    }

    #[track_caller]
    pub fn stopped(&self, status: &str, reason: &str) -> Value {
        let result = self.with_status(status);
        assert_eq!(result["reason"], reason, "{}", self.stderr);
        result
    }

    #[track_caller]
    pub fn unknown(&self) -> Value {
        let result = self.stopped("unknown", "EFFECT_UNKNOWN");
        assert_eq!(result["safe_to_retry"], false);
        result
    }

    /// Exit 2, with these words on stderr.
    #[track_caller]
    pub fn refused(&self, words: &[&str]) {
        assert_eq!(self.code, Some(2), "{self:#?}");
        assert!(words.iter().all(|word| self.stderr.contains(word)), "{words:?} are not all in: {}", self.stderr);
    }
}

/// A result's ledger, as in `["submit confirmed", "pay unknown"]`.
pub fn effects(result: &Value) -> Vec<String> {
    let words = |effect: &Value| format!("{} {}", effect["kind"].as_str().unwrap(), effect["state"].as_str().unwrap());
    result["effects"].as_array().unwrap().iter().map(words).collect()
}

#[track_caller]
pub fn assert_says(text: &Value, words: &str) {
    assert!(text.as_str().map_or_else(|| text.to_string(), String::from).contains(words), "{words:?} is not in {text}");
}
