//! The one `paddock` binary.

mod check_report;
mod ci;
mod client;
mod commands;
mod config;
mod follow;
mod fork;
mod options;
mod private;
mod result;
mod run_file;
mod signals;
mod terminal;
mod visit;

use std::{path::PathBuf, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser};
use paddock_shared::{Failure, failure::status_of, notation::Schemas, telemetry};

use crate::{
    client::Client,
    commands::{
        check, demo, doctor, effects, export, fleet, identities, mcp, orgs, read, report, run, runs, secrets, services,
        validate,
    },
    options::{Family, FarmOptions, OperatorOptions},
    result::{EXIT_REFUSED, exit_code},
};

/// A browser farm for runs that must not go wrong twice.
#[derive(Parser)]
#[command(name = "paddock", version, max_term_width = 120)]
enum Command {
    /// Carries out each file as its own run
    Run(run::Arguments),
    /// Reads a page as Markdown, as a picture, or both. No write gets out
    Read(read::Arguments),
    /// Checks a page's accessibility, performance, SEO tags, console and cookies
    Check(check::Arguments),
    /// Asks a farm's public scan for the page checks, with no key
    Scan(check::ScanArguments),
    /// Prints a run as normalised JSON, or what is wrong with it
    Validate(validate::Arguments),
    /// Runs a checkout on a bundled shop and shows the result
    Demo(demo::Arguments),
    /// Keeps a one-machine farm running
    Up(services::Up),
    /// Shows a run and its steps
    Get(runs::OneRun),
    /// Lists runs, newest first
    List(runs::Listing),
    /// Follows a run to its end
    Watch(runs::OneRun),
    /// Stops a run, or all that match a filter
    Cancel(runs::Cancelling),
    /// Writes a run's page, with its pictures, as one HTML file
    Report(report::Arguments),
    /// Prints a run that has passed as a run file of written steps
    Export(runs::OneRun),
    /// Lists and resolves effects that may or may not have happened
    #[command(subcommand)]
    Effects(effects::Command),
    /// Saves, lists and erases a project's secrets, logins and sessions
    Secrets(Family<secrets::Secrets>),
    /// Says who the farm takes you for
    Whoami(FarmOptions),
    /// Manages organisations, and the domains that their runs are held to
    Orgs(Family<orgs::Orgs>),
    /// Manages an organisation's projects
    Projects(Family<orgs::Projects>),
    /// Issues, lists and revokes keys
    Keys(Family<identities::Keys>),
    /// Manages the roles of those who sign in by OIDC
    Members(Family<identities::Members>),
    /// Shows who changed what, newest first
    Audit {
        #[command(flatten)]
        which: orgs::Trail,
        #[command(flatten)]
        farm: FarmOptions,
    },
    /// Shows the nodes and the queue; cordons, drains, pauses, caps and sets quotas
    Fleet(fleet::Arguments),
    /// Changes the master key
    Vault(Family<secrets::Vault>),
    /// Serves the API of a real farm
    Coordinator(services::CoordinatorArguments),
    /// Carries out a real farm's runs
    Node(services::NodeArguments),
    /// Serves runs, reads and checks as MCP tools, on standard input and output
    Mcp(mcp::Arguments),
    /// Prints the JSON Schema of run files, for an editor
    Schema,
    /// Prints a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Says what is missing on this machine and how to get it
    Doctor(doctor::Arguments),
    #[command(hide = true)]
    KeepRedis { server: PathBuf },
    #[command(hide = true)]
    ExecRedis { server: PathBuf, keeper: u32 },
}

fn main() -> ExitCode {
    ExitCode::from(parse().and_then(execute).unwrap_or_else(|error| {
        terminal::print_error(&format!("{error:#}"));
        error.downcast_ref::<Failure>().map_or(EXIT_REFUSED, |failure| exit_code(&[status_of(failure.reason)]))
    }))
}

fn parse() -> anyhow::Result<Command> {
    let paddock = Command::command();
    let arguments = config::arguments(&paddock)?;
    let matches = paddock.get_matches_from(arguments);
    if let Some(of_caller) = ["run", "read", "check", "mcp"].iter().find_map(|name| matches.subcommand_matches(name)) {
        OperatorOptions::refuse_beside_server(of_caller)?;
    }
    Ok(Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()))
}

fn execute(command: Command) -> anyhow::Result<u8> {
    match command {
        Command::Validate(arguments) => validate::main(&arguments),
        Command::Schema => print(&terminal::json_text(&Schemas::of_run_files(), true)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "paddock", &mut script);
            print(&String::from_utf8(script)?)
        }
        Command::KeepRedis { server } => private::redis::keep(&server).map(|()| 0),
        Command::ExecRedis { server, keeper } => private::redis::exec(&server, keeper).map(|()| 0),
        Command::Run(arguments) => block_on("error", run::main(arguments)),
        Command::Read(arguments) => block_on("error", read::main(arguments)),
        Command::Check(arguments) => block_on("error", check::main(arguments)),
        Command::Scan(arguments) => block_on("error", check::scan(arguments)),
        Command::Demo(arguments) => block_on("error", demo::main(arguments)),
        Command::Get(arguments) => block_on("error", runs::get(arguments)),
        Command::List(arguments) => block_on("error", runs::list(arguments)),
        Command::Watch(arguments) => block_on("error", runs::watch(arguments)),
        Command::Cancel(arguments) => block_on("error", runs::cancel(arguments)),
        Command::Report(arguments) => block_on("error", report::main(arguments)),
        Command::Mcp(arguments) => block_on("error", mcp::main(arguments)),
        Command::Export(arguments) => block_on("error", export::main(arguments)),
        Command::Effects(command) => block_on("error", effects::main(command)),
        Command::Fleet(arguments) => block_on("error", fleet::main(arguments)),
        Command::Secrets(family) => manage(family, secrets::secrets),
        Command::Whoami(farm) => block_on("error", Client::manage(&farm, orgs::whoami)),
        Command::Orgs(family) => manage(family, orgs::orgs),
        Command::Projects(family) => manage(family, orgs::projects),
        Command::Keys(family) => manage(family, identities::keys),
        Command::Members(family) => manage(family, identities::members),
        Command::Audit { which, farm } => {
            block_on("error", Client::manage(&farm, async |client| orgs::audit(client, which).await))
        }
        Command::Vault(Family { command, farm }) => block_on("error", secrets::vault(&farm, command)),
        Command::Doctor(arguments) => block_on("error", doctor::main(arguments)),
        Command::Up(arguments) => block_on("warn", services::up(arguments)),
        Command::Coordinator(arguments) => block_on("info", services::coordinator(arguments)),
        Command::Node(arguments) => block_on("info", services::node(arguments)),
    }
}

fn print(text: &str) -> anyhow::Result<u8> {
    terminal::print(text);
    Ok(0)
}

fn manage<C: clap::Subcommand>(
    Family { command, farm }: Family<C>,
    work: impl AsyncFnOnce(&Client, C) -> anyhow::Result<()>,
) -> anyhow::Result<u8> {
    block_on("error", Client::manage(&farm, async |client| work(client, command).await))
}

fn block_on(log_level: &str, command: impl Future<Output = anyhow::Result<u8>>) -> anyhow::Result<u8> {
    // For the libraries that take no configuration of ours. It fails only if one is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    // Each run holds a few dozen sockets, and the usual soft limit is 1024.
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let most = limit.maximum.map_or(1 << 16, |maximum| maximum.min(1 << 16)).max(limit.current.unwrap_or(0));
    let _ = rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit { current: Some(most), ..limit },
    );
    // An agent's step nests deeply: unoptimised, it takes most of the usual 2 MiB. Stack that is not used costs nothing.
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(8 << 20).build()?;
    let telemetry = runtime.block_on(async { telemetry::start(log_level) })?;
    let code = runtime.block_on(command);
    drop(telemetry);
    runtime.shutdown_background();
    code
}
