//! `kubectl jobset`: check a JobSet before it runs, steer it, and explain it afterwards.

mod cluster;
mod complete;
mod draft;
mod finding;
mod list;
mod logs;
mod manifest;
mod output;
mod parameters;
mod set;
mod simulate;
mod source;
mod status;
mod steer;
mod sweep;
mod target;
mod validate;
mod yaml;

use std::path::Path;
use std::process::ExitCode;
use std::{env, io};

use clap::{CommandFactory, Parser, Subcommand};

use self::steer::whole_set::{self, Order};
use self::steer::{cancel, retry, scale};

/// Check a JobSet before it runs, steer it, and explain it afterwards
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
    /// Print a manifest with its replicas and parameters filled in from a file
    Sweep(sweep::Args),
    /// List JobSets with their progress and what they wait for
    List(list::Args),
    /// Show a JobSet's progress, what it waits for, and its failures
    Status(status::Args),
    /// Print the logs of a JobSet's pods
    Logs(logs::Args),
    /// Run the indexes that have failed for good again
    Retry(retry::Args),
    /// Give up some indexes, and let the rest go on
    Cancel(cancel::Args),
    /// Add indexes, or change how many run at once
    Scale(scale::Args),
    /// Stop a JobSet's pods and keep its progress
    Suspend(whole_set::Args),
    /// Let a suspended JobSet run again
    Resume(whole_set::Args),
    /// Restart a whole JobSet at once, at no charge to its budget
    Restart(whole_set::Args),
    /// Fail a JobSet for good, and keep the object
    Stop {
        #[command(flatten)]
        sets: whole_set::Args,
        /// Why, for the set's status
        #[arg(short, long, value_name = "TEXT", default_value = "Stopped with kubectl jobset stop")]
        message: String,
    },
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
    /// A file is invalid, or the set has failed.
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
        Command::Sweep(args) => sweep::run(&args, cluster.namespace.as_deref()),
        Command::List(args) => list::run(&cluster, &args).await,
        Command::Retry(args) => retry::run(&cluster, &args).await,
        Command::Cancel(args) => cancel::run(&cluster, &args).await,
        Command::Scale(args) => scale::run(&cluster, &args).await,
        Command::Suspend(sets) => whole_set::run(&cluster, &sets, Order::Suspend).await,
        Command::Resume(sets) => whole_set::run(&cluster, &sets, Order::Resume).await,
        Command::Restart(sets) => whole_set::run(&cluster, &sets, Order::Restart).await,
        Command::Stop { sets, message } => whole_set::run(&cluster, &sets, Order::Stop { message }).await,
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kubectl-jobset", &mut script);
            output::print(&String::from_utf8_lossy(&script))?;
            Ok(Exit::Success)
        }
    }
}
