//! `kubectl jobset`: check a JobSet's policy before it runs, and explain it afterwards.

mod cluster;
mod complete;
mod finding;
mod logs;
mod manifest;
mod output;
mod simulate;
mod status;
mod suspend;
mod target;
mod validate;

use std::path::Path;
use std::process::ExitCode;
use std::{env, io};

use clap::{CommandFactory, Parser, Subcommand};

/// Check a JobSet's policy before it runs, and explain it afterwards
#[derive(Debug, Parser)]
#[command(name = "kubectl-jobset", bin_name = "kubectl jobset", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    cluster: cluster::Flags,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Check manifests as the cluster would, without one
    Validate(validate::Args),
    /// Show what a JobSet's policy does about given failures, without a cluster
    Simulate(simulate::Args),
    /// Show a JobSet's progress, what it waits for, and its failures
    Status(status::Args),
    /// Print the logs of a JobSet's pods
    Logs(logs::Args),
    /// Stop a JobSet's pods and keep its progress
    Suspend(suspend::Args),
    /// Let a suspended JobSet run again
    Resume(suspend::Args),
    /// Print a script that completes `kubectl-jobset` in a shell
    Completion {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// The exit codes, which let a script tell a bad answer from no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Success = 0,
    /// The manifest is invalid, or the set has failed.
    Negative = 1,
    /// Misuse, or the command could not do its work.
    Trouble = 2,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let exit = run().await.unwrap_or_else(|error| {
        // A reader such as `head` leaves when it has enough, and that needs no message.
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            output::note(&format!("error: {error:#}"));
        }
        Exit::Trouble
    });
    ExitCode::from(exit as u8)
}

async fn run() -> anyhow::Result<Exit> {
    let words: Vec<String> = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    if let Some((program, typed)) = words.split_first()
        && Path::new(program).file_stem().is_some_and(|name| name == complete::PROGRAM)
    {
        output::print(&complete::answer(typed).await)?;
        return Ok(Exit::Success);
    }
    let Cli { command, cluster } = Cli::parse();
    match command {
        Command::Validate(args) => validate::run(&args, cluster.namespace.as_deref()),
        Command::Simulate(args) => simulate::run(&args, cluster.namespace.as_deref()),
        Command::Status(args) => status::run(&cluster, &args).await,
        Command::Logs(args) => logs::run(&cluster, &args).await,
        Command::Suspend(args) => suspend::run(&cluster, &args, true).await,
        Command::Resume(args) => suspend::run(&cluster, &args, false).await,
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kubectl-jobset", &mut script);
            output::print(&String::from_utf8_lossy(&script))?;
            Ok(Exit::Success)
        }
    }
}
