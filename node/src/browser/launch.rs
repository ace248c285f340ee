//! Finds Chromium and starts it: on a pipe, sandboxed, isolated by site, and with no way out but a run's proxy.

use std::{
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail};
use command_fds::{CommandFdExt, FdMapping};
use nix::unistd::{Uid, User};
use paddock_shared::task::{self, Task};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpgid};
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe,
    process::{Child, Command},
};

use super::profile::Profile;

const HOW_TO_INSTALL: &str = "on Debian, run `sudo apt-get install chromium-headless-shell`; elsewhere, install Google Chrome \
    or run `npx @puppeteer/browsers install chrome-headless-shell`, and name it with --browser PATH";
/// Enough of the browser's first words to say why it did not start.
const KEPT_STDERR_BYTES: u64 = 8192;

const EXIT_TIME: Duration = Duration::from_secs(1);

const FEATURES: &[&str] = &[
    // Brings a picture a frame sooner.
    "CDPScreenshotNewSurface",
    // Does away with a process that, on Linux, has no sandbox.
    #[cfg(target_os = "linux")]
    "NetworkServiceInProcess2",
    // Nobody watches a scroll, so little is drawn ahead of one. The second is the least that Chromium takes.
    "SmallerInterestArea:size_in_pixels/64",
    "ExpandCompositedCullRect:pixels/1024",
];

const FLAGS: [&str; 31] = [
    "--remote-debugging-pipe",
    "--headless",
    "--enable-automation",
    "--site-per-process",
    // Nothing leaves but through a context's proxy: no DNS, no QUIC, no WebRTC over UDP, nothing of the browser's own.
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-breakpad",
    "--no-first-run",
    // No tab is slowed for being behind another, and each shows a change in the next frame.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-smooth-scrolling",
    "--allow-pre-commit-input",
    // Prerendering would load pages unchecked, and the second would hold what an input sets off until the next frame.
    // The rest cost CPU and give a fresh context nothing.
    "--disable-features=Prerender2,DeferRendererTasksAfterInput,\
     BackForwardCache,PaintHolding,RenderDocument,ProactivelySwapBrowsingInstance,\
     SpareRendererForSitePerProcess,HttpsUpgrades,Translate,MediaRouter,OptimizationHints,AutofillServerCommunication",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--mute-audio",
    // Every frame of a page is also drawn into its window. The viewport is emulated, and pictures are of that.
    "--window-size=16,16",
    // Each tile that is drawn is shared memory of its own. Strips make fewer than squares do.
    "--default-tile-width=1280",
    "--default-tile-height=128",
    // Most pages are gone before code that was optimised sooner would have paid for itself.
    "--js-flags=--invocation-count-for-maglev=3000",
    // A context keeps nothing on disk, so there is no cache to ask or to fill.
    "--v8-cache-options=none",
    "--accept-lang=en-US,en",
];

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Browser")]
pub struct BrowserOptions {
    /// Which Chromium to run [default: the headless shell on PATH, or else any Chromium or Chrome]
    #[arg(long, value_name = "PATH")]
    pub browser: Option<PathBuf>,
    /// Runs Chromium without its sandbox. A page that exploits the browser then has the node's rights
    #[arg(long)]
    pub no_sandbox: bool,
    /// Gives pages WebGL. Chromium then draws, and runs their shaders, in a process that has no sandbox
    #[arg(long)]
    pub webgl: bool,
    /// The memory that one page or cross-site frame may hold, in MiB. Past it, its run ends with PAGE_CRASHED
    #[arg(long, value_name = "MIB", default_value_t = 2048, value_parser = clap::value_parser!(u64).range(256..))]
    pub page_memory: u64,
    /// A browser is replaced once it has been given this many runs. Those that it has go on
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    pub browser_runs: u32,
    /// The same, once it is this old
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = humantime::parse_duration)]
    pub browser_age: Duration,
    /// The same, once it holds this many MiB beside its pages
    #[arg(long, value_name = "MIB", default_value_t = 1024)]
    pub browser_memory: u64,
}

impl BrowserOptions {
    pub fn executable(&self) -> anyhow::Result<PathBuf> {
        let path = match &self.browser {
            Some(path) => which::which(path)
                .ok()
                .with_context(|| format!("--browser {} is not a program; {HOW_TO_INSTALL}", path.display()))?,
            None => ["chromium-headless-shell", "chrome-headless-shell"]
                .into_iter()
                .find_map(|name| which::which(name).ok())
                .or_else(|| chromiumoxide::detection::default_executable(Default::default()).ok())
                .with_context(|| format!("Chromium is not installed; {HOW_TO_INSTALL}"))?,
        };
        if is_snap(&path) {
            bail!(
                "{} is a snap, whose confinement hides Paddock's pipe and folders from it; {HOW_TO_INSTALL}",
                path.display()
            );
        }
        Ok(path)
    }
}

/// Ubuntu's `chromium-browser` is a short script that starts the snap.
fn is_snap(path: &Path) -> bool {
    let is_short = path.metadata().is_ok_and(|metadata| metadata.len() < 16 << 10);
    path.starts_with("/snap")
        || path.canonicalize().is_ok_and(|real| real.ends_with("snap"))
        || (is_short && std::fs::read_to_string(path).is_ok_and(|script| script.contains("/snap/bin/")))
}

/// Kills the browser's processes and removes its folder when dropped.
pub struct Process {
    child: Child,
    stderr: Task<String>,
    pub profile: Arc<Profile>,
    /// Whether the program has the headless shell's name.
    pub is_shell: bool,
}

/// Nothing for the node's own. The sandbox does not work for root.
pub fn browser_user() -> anyhow::Result<Option<User>> {
    let missing = "there is no user `nobody` to run Chromium as; add one, or run Paddock as another user";
    Uid::effective().is_root().then(|| User::from_name("nobody")?.context(missing)).transpose()
}

pub fn launch(options: &BrowserOptions, trusted_key: &str) -> anyhow::Result<(Process, pipe::Sender, pipe::Receiver)> {
    let executable = options.executable()?;
    let user = browser_user()?;
    let profile = Profile::create(user.as_ref()).context("the browser's temporary folder cannot be made")?;
    let ((their_input, our_output), (our_input, their_output)) = (std::io::pipe()?, std::io::pipe()?);
    // The browser's processes outlive their parent when they are killed, and a container may have no init to reap them.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut command = Command::new(&executable);
    command
        .args(FLAGS)
        .arg(format!("--enable-features={}", FEATURES.join(",")))
        .args(options.no_sandbox.then_some("--no-sandbox"))
        // The drawing process skips its sandbox, unasked, once this has started threads in it.
        .args((!options.webgl).then_some("--disable-software-rasterizer"))
        .arg(format!("--user-data-dir={}", profile.path().join("profile").display()))
        .arg(format!("--ignore-certificate-errors-spki-list={trusted_key}"))
        // The node's environment holds keys.
        .env_clear()
        .envs(
            ["PATH", "LD_LIBRARY_PATH", "FONTCONFIG_PATH"]
                .into_iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        )
        .envs([("HOME", profile.path()), ("TMPDIR", profile.path())])
        // A run sees the same clock on every node.
        .env("TZ", "UTC")
        .current_dir(profile.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        // Ctrl-C in a terminal is for Paddock, which then ends its runs in order.
        .process_group(0)
        .fd_mappings(vec![
            FdMapping { parent_fd: their_input.into(), child_fd: 3 },
            FdMapping { parent_fd: their_output.into(), child_fd: 4 },
        ])?;
    if let Some(user) = &user {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    let as_whom = if user.is_some() { " as `nobody`; put it where every user can run it" } else { "" };
    let spawned = spawn_as_batch(&mut command);
    let mut child = spawned.with_context(|| format!("{} cannot be started{as_whom}", executable.display()))?;
    let mut stderr = child.stderr.take().context("stderr is piped")?;
    let stderr = task::spawn(async move {
        let mut first_words = Vec::new();
        let _ = (&mut stderr).take(KEPT_STDERR_BYTES).read_to_end(&mut first_words).await;
        let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
        String::from_utf8_lossy(&first_words).into_owned()
    });
    let (to, from) = (
        pipe::Sender::from_owned_fd(OwnedFd::from(our_output))?,
        pipe::Receiver::from_owned_fd(OwnedFd::from(our_input))?,
    );
    let is_shell = executable.to_string_lossy().ends_with("headless-shell");
    Ok((Process { child, stderr, profile: Arc::new(profile), is_shell }, to, from))
}

/// A browser's threads wake each other thousands of times a run. As batch work they let the waker finish first, which
/// saves CPU on a busy machine. They keep their share of it.
fn spawn_as_batch(command: &mut Command) -> std::io::Result<Child> {
    let runtime = tokio::runtime::Handle::current();
    // A process inherits the policy of the thread that starts it.
    let spawn = || {
        let _runtime = runtime.enter();
        #[cfg(target_os = "linux")]
        let _ = scheduler::set_self_policy(scheduler::Policy::Batch, 0);
        command.spawn()
    };
    std::thread::scope(|scope| scope.spawn(spawn).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Process {
    /// Ends once all its processes have gone. Returns what they wrote to stderr.
    pub async fn stop(mut self) -> String {
        let group = self.group();
        self.kill();
        let _ = self.child.wait().await;
        let reaping = tokio::task::spawn_blocking(move || {
            while group.is_some_and(|group| waitpgid(group, WaitOptions::empty()).is_ok()) {}
        });
        let _ = tokio::time::timeout(EXIT_TIME, reaping).await;
        tokio::time::timeout(EXIT_TIME, &mut self.stderr).await.ok().and_then(Result::ok).unwrap_or_default()
    }

    pub fn group(&self) -> Option<Pid> {
        Pid::from_raw(self.child.id()? as i32)
    }

    fn kill(&self) {
        if let Some(group) = self.group() {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        self.profile.remove();
    }
}

/// Why a browser that wrote `stderr` did not start, and what to do about it.
pub fn explain_failure(stderr: &str) -> String {
    let last_words =
        stderr.lines().find(|line| line.contains("FATAL")).or(stderr.lines().last()).unwrap_or("it said nothing");
    if stderr.to_lowercase().contains("sandbox") || stderr.contains("namespace") {
        format!(
            "Chromium's sandbox cannot start. It needs unprivileged user namespaces: allow them (on Ubuntu with an AppArmor \
             profile, in a container with a seccomp profile), or pass --no-sandbox if every page is trusted. Chromium said: {last_words}"
        )
    } else {
        format!("Chromium did not start ({last_words}); {HOW_TO_INSTALL}")
    }
}
