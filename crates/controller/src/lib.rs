//! The JobSet controller: the process around the planner.
//!
//! `reconcile` watches the cluster and carries plans out. The other modules are what it runs in: settings,
//! the API client, leader election, and what operators see of it.

mod address;
mod cache_sync;
mod chart_test;
mod client;
mod cluster;
mod config;
mod context;
mod health;
mod lease;
mod logging;
mod metrics;
mod placement;
mod process;
mod reconcile;
mod threads;
mod traces;
mod webhooks;

use std::process::ExitCode;

use anyhow::Context as _;

use crate::config::{Flags, Settings};

/// Runs the controller with this process's arguments, until a signal or a fatal error.
pub fn main() -> ExitCode {
    match run(&Flags::from_args(std::env::args_os()).unwrap_or_else(|usage| usage.exit())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("jobset-controller: {}", format!("{error:#}").replace('\n', " "));
            ExitCode::FAILURE
        }
    }
}

fn run(flags: &Flags) -> anyhow::Result<()> {
    let settings = Settings::load(flags)?;
    // The exporter blocks, so it starts before the runtime and is dropped after it.
    let traces = traces::Traces::from_env()?;
    logging::start(&flags.logging, traces.as_ref())?;
    tracing::debug!(?settings, "configured");
    // This thread keeps the lease and answers probes. `process` starts the others.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start the runtime")?;
    let result = match &flags.await_jobset {
        Some(name) => runtime.block_on(chart_test::await_jobset(&settings, name)),
        None => runtime.block_on(process::run(settings)),
    };
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}
