//! Ctrl-C, SIGTERM and SIGHUP. The first asks for an orderly stop, and the second ends the process at once.

use std::io::IsTerminal;

use paddock_shared::task::{self, Task};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub fn listen() -> std::io::Result<(CancellationToken, Task)> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Listening would undo `nohup`, which also takes stderr off the terminal.
    let mut hang_up = std::io::stderr().is_terminal().then(|| signal(SignalKind::hangup())).transpose()?;
    let stop = CancellationToken::new();
    let asked = stop.clone();
    let listening = task::spawn(async move {
        loop {
            let hung_up = async { hang_up.as_mut()?.recv().await };
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                Some(()) = hung_up => {
                    // A closing terminal may send two, and nobody is there to be impatient.
                    asked.cancel();
                    continue;
                }
            }
            if asked.is_cancelled() {
                crate::terminal::print_error(
                    "left before the runs had stopped; see `paddock list` before you retry one",
                );
                std::process::exit(130);
            }
            asked.cancel();
        }
    });
    Ok((stop, listening))
}
