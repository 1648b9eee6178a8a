//! Measures the controller, and optionally another one, on the local control plane. See `hack/bench`.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a panic fails one workload")]

mod agents;
mod creations;
mod endpoints;
mod hostile;
mod manifests;
mod nodes;
mod plot;
mod results;
mod rig;
mod sweep;
mod workloads;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use futures::FutureExt;
use jobset_e2e::{binary, repo_path};

use crate::results::Results;
use crate::rig::{Build, Side};
use crate::workloads::Workload;

/// Runs each workload on a new control plane, and prints a table.
#[derive(Parser)]
#[command(name = "hack/bench")]
struct Flags {
    /// The workloads to run [default: all]
    workloads: Vec<Workload>,
    /// Also measure this controller, with its own CRD, and print the ratios
    #[arg(long, num_args = 2, value_names = ["BINARY", "CRD"], action = clap::ArgAction::Set)]
    reference: Vec<PathBuf>,
    /// The jobset-controller to measure [default: the one just built]
    #[arg(long, value_name = "BINARY")]
    controller: Option<PathBuf>,
    /// Divide every size by this, to try a workload out
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100))]
    shrink: u32,
    /// Keep the figures of an earlier run, and replace only those that are measured now
    #[arg(long)]
    update: bool,
    /// Where the table, the plot and the raw figures are saved after each workload
    #[arg(long, value_name = "FOLDER", default_value_os_t = repo_path("target/bench"))]
    out: PathBuf,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let flags = Flags::parse();
    if let Some(missing) = flags.reference.iter().chain(&flags.controller).find(|path| !path.is_file()) {
        eprintln!("{} is not a file", missing.display());
        return ExitCode::from(2);
    }
    let ours = flags.controller.unwrap_or_else(|| binary("jobset-controller"));
    let mut builds = vec![Build { side: Side::Ours, binary: ours, crd: repo_path("crds/jobsets.yaml") }];
    if let [binary, crd] = &flags.reference[..] {
        builds.push(Build { side: Side::Reference, binary: binary.clone(), crd: crd.clone() });
    }
    let workloads = if flags.workloads.is_empty() { Workload::value_variants() } else { &flags.workloads };

    let mut results = match flags.update.then(|| Results::load(&flags.out, flags.shrink)) {
        None => Results::new(flags.shrink),
        Some(Ok(saved)) => saved,
        Some(Err(error)) => {
            eprintln!("--update: {error}");
            return ExitCode::from(2);
        }
    };
    let mut exit = ExitCode::SUCCESS;
    for &workload in workloads {
        for build in builds.iter().filter(|one| one.side == Side::Ours || workload.is_compared()) {
            eprintln!("{workload:?}: {}", build.binary.display());
            let figures = AssertUnwindSafe(workload.run(build, flags.shrink)).catch_unwind().await;
            if figures.is_err() {
                exit = ExitCode::FAILURE;
            }
            results.set(workload, build.side, figures.unwrap_or_default());
            results.save(&flags.out);
        }
    }
    print!("{}", results.table());
    eprintln!("saved in {}", flags.out.display());
    exit
}
