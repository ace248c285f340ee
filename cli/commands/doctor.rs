//! Tries each thing that a private farm needs, and says how to get what is missing.

use std::path::PathBuf;

use console::style;
use paddock_node::BrowserOptions;

use crate::{
    private::{DataDir, redis},
    result::EXIT_REFUSED,
    terminal::{self, inert},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The data folder to try [default: the XDG data folder]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    browser: BrowserOptions,
}

pub async fn main(Arguments { data_dir, browser }: Arguments) -> anyhow::Result<u8> {
    let folder = DataDir::open(data_dir.as_deref());
    let ledger = redis::executable().and_then(|server| {
        if let Ok(folder) = &folder {
            redis::Share::acquire(folder.redis())?.release();
        }
        Ok(server.display().to_string())
    });
    let findings = [
        ("Chromium", paddock_node::try_browser(browser).await),
        ("Redis", ledger),
        ("axe-core", paddock_node::try_axe().await),
        ("Data folder", folder.map(|folder| folder.path().display().to_string())),
    ];
    for (subject, finding) in &findings {
        terminal::print(&match finding {
            Ok(detail) => format!("{} {subject}: {}", style("✓").green(), inert(detail)),
            Err(error) => format!("{} {subject}: {}", style("✗").red(), inert(&format!("{error:#}"))),
        });
    }
    Ok(if findings.iter().all(|(_, finding)| finding.is_ok()) { 0 } else { EXIT_REFUSED })
}
