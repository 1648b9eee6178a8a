//! A seeded simulator: the controller's engine against a modelled cluster.
//!
//! A seed decides a JobSet, the luck of its pods, what its user does, every latency and every
//! fault. An oracle checks each write against the truth. `docs/simulator.md` has the details.

mod cluster;
mod describe;
mod faults;
mod history;
mod manifest;
mod oracle;
mod random;
mod replica;
mod report;
mod run;
mod steering;
#[cfg(test)]
mod tests;
mod time;
mod user;
mod world;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::Parser;

use self::faults::Fault;
use self::history::Detail;
use self::oracle::{Invariant, Violation};
use self::report::{Seen, Tally};
use self::run::{Sabotage, replay, sweep};

/// Runs the controller's engine against a modelled cluster full of faults.
#[derive(Parser)]
struct Args {
    /// Runs this seed alone, and prints its history
    #[arg(long, conflicts_with_all = ["from", "seeds"])]
    seed: Option<u64>,
    /// Prints every request, answer and event of a history
    #[arg(long, requires = "seed")]
    verbose: bool,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many seeds to run
    #[arg(long, default_value_t = 1_000_000)]
    seeds: u64,
    /// Stops once this many seeds have failed
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    max_failures: u64,
    /// How many seeds run at once [default: one for each core]
    #[arg(long)]
    threads: Option<NonZeroUsize>,
    /// Takes a safeguard away
    #[arg(long)]
    sabotage: Option<Sabotage>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let mut shown = args.seed;
    if shown.is_none() {
        let threads = args.threads.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
        let tally =
            sweep(args.from..args.from.saturating_add(args.seeds), args.sabotage, threads, args.max_failures);
        println!("{tally}");
        shown = tally.failures.into_keys().next();
    }
    let Some(seed) = shown else { return ExitCode::SUCCESS };
    let run = replay(seed, args.sabotage, if args.verbose { Detail::Everything } else { Detail::Story });
    println!("{run}");
    if run.tally.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
