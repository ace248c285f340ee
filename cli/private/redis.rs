//! The one Redis of a data folder, shared by the commands that use it.
//!
//! Each command holds a shared lock on `users.lock`. A keeper process runs Redis and waits for the exclusive lock,
//! which the kernel gives it once the last command has gone, however it went. It then stops Redis and exits.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::unix::{
        net::UnixStream,
        process::{CommandExt, ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};

const SOCKET: &str = "redis.sock";
const LOG: &str = "redis.log";
/// Long enough to load a large ledger from a slow disk.
const START_TIME: Duration = Duration::from_secs(60);
const STOP_TIME: Duration = Duration::from_secs(2);
const RESTART_PAUSE: Duration = Duration::from_millis(100);

pub fn executable() -> anyhow::Result<PathBuf> {
    ["redis-server", "valkey-server"].into_iter().find_map(|name| which::which(name).ok()).context(
        "redis-server is not installed; on Debian or Ubuntu, run `sudo apt-get install redis-server`; on macOS, `brew install redis`",
    )
}

fn lock_file(folder: &Path, name: &str) -> std::io::Result<File> {
    File::options().create(true).append(true).open(folder.join(format!("{name}.lock")))
}

/// Whether some command holds a [`Share`].
pub fn is_in_use(folder: &Path) -> bool {
    lock_file(folder, "users").is_ok_and(|users| users.try_lock().is_err())
}

/// Sends one command and returns the first line of the answer.
fn ask(socket: &Path, command: &str) -> std::io::Result<String> {
    let mut stream = UnixStream::connect(socket)?;
    stream.set_read_timeout(Some(STOP_TIME))?;
    write!(stream, "{command}\r\n")?;
    let mut answer = String::new();
    BufReader::new(stream).read_line(&mut answer)?;
    Ok(answer)
}

/// Redis runs for as long as any command holds one of these.
pub struct Share {
    folder: PathBuf,
    users: File,
    socket: PathBuf,
    _folder_handle: File,
}

impl Share {
    /// Blocks until Redis answers.
    pub fn acquire(folder: PathBuf) -> anyhow::Result<Self> {
        let server = executable()?;
        let users = lock_file(&folder, "users")?;
        users.lock_shared()?;
        let handle = File::open(&folder)?;
        // A socket's path is limited to about 100 bytes, and a data folder's is not.
        let base = if cfg!(target_os = "linux") {
            format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&handle)).into()
        } else {
            folder.clone()
        };
        let share = Self { socket: base.join(SOCKET), folder, users, _folder_handle: handle };

        let starting = lock_file(&share.folder, "start")?;
        starting.lock()?;
        let has_keeper = lock_file(&share.folder, "keeper")?.try_lock_shared().is_err();
        let mut keeper = None;
        if !has_keeper {
            let mut command = Command::new(std::env::current_exe()?);
            command.arg("keep-redis").arg(server).current_dir(&share.folder).env_clear().process_group(0);
            let log = File::create(share.folder.join(LOG))?;
            keeper = Some(command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?);
        }
        let started = Instant::now();
        // Nothing tells of a socket that has begun to listen.
        while !ask(&share.socket, "PING").is_ok_and(|answer| answer.starts_with("+PONG")) {
            if started.elapsed() > START_TIME
                || keeper.as_mut().is_some_and(|keeper| !matches!(keeper.try_wait(), Ok(None)))
            {
                let log = fs::read_to_string(share.folder.join(LOG)).unwrap_or_default();
                bail!(
                    "Redis did not start on {}: {}",
                    share.folder.display(),
                    log.lines().last().unwrap_or("it said nothing")
                );
            }
            thread::sleep(Duration::from_millis(2));
        }
        if let Some(mut keeper) = keeper {
            thread::spawn(move || keeper.wait());
        }
        Ok(share)
    }

    pub fn url(&self) -> String {
        format!("redis+unix://{}", self.socket.display())
    }

    /// If this was the last command, waits until Redis has gone.
    pub fn release(self) {
        let _ = self.users.unlock();
        // The exclusive lock is either free, or the keeper has just taken it.
        let was_last = self.users.try_lock().is_ok() || self.users.try_lock_shared().is_err();
        drop(self.users);
        if was_last && let Ok(keeper) = lock_file(&self.folder, "keeper") {
            let (done, gone) = mpsc::sync_channel(1);
            thread::spawn(move || done.send(keeper.lock_shared().is_ok()));
            let _ = gone.recv_timeout(STOP_TIME);
        }
    }
}

/// The keeper. It runs in the data folder's `redis` folder.
pub fn keep(server: &Path) -> anyhow::Result<()> {
    let here = Path::new(".");
    let keeper = lock_file(here, "keeper")?;
    keeper.lock()?;
    let mut redis = Command::new(std::env::current_exe()?);
    redis.arg("exec-redis").arg(server).arg(std::process::id().to_string());
    let users = lock_file(here, "users")?;
    let stopping = thread::spawn(move || {
        if users.lock().is_ok() && ask(Path::new(SOCKET), "SHUTDOWN NOSAVE").is_err() {
            // Redis is not listening yet, and goes when its keeper does.
            std::process::exit(0);
        }
        users
    });
    // One that was killed is started again. One that exits has been told to, or cannot start.
    while redis.status()?.signal().is_some() && !stopping.is_finished() {
        thread::sleep(RESTART_PAUSE);
    }
    // The next command must find no keeper by the time that it gets its share.
    drop(keeper);
    drop(stopping);
    Ok(())
}

/// Becomes Redis, having arranged to be killed if the keeper is.
pub fn exec(server: &Path, keeper: u32) -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    anyhow::ensure!(std::os::unix::process::parent_id() == keeper, "the keeper has gone");
    let settings = [
        ("port", "0"),
        ("unixsocket", SOCKET),
        ("unixsocketperm", "600"),
        ("save", ""),
        ("appendonly", "yes"),
        ("appendfsync", "always"),
        // Every start replays the log, so it is kept short.
        ("auto-aof-rewrite-min-size", "4mb"),
        ("maxmemory-policy", "noeviction"),
        ("loglevel", "warning"),
    ];
    Err(Command::new(server)
        .args(settings.into_iter().flat_map(|(name, value)| [format!("--{name}"), value.to_owned()]))
        .exec()
        .into())
}
