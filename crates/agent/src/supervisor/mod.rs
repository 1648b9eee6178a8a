//! The agent of `spec.supervisor`. It stays alive as its container's first process, and starts and stops the
//! user's command as the controller orders. It decides nothing: without a controller, the process runs on.

mod agent;
mod last_run;
mod link;
mod memory;
mod output;
mod progress;
mod tree;

use std::{
    env,
    ffi::OsString,
    fmt,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use jobset_protocol::pod;

use self::{agent::Agent, last_run::LastRun, link::Link};

pub(crate) fn main(command: &[OsString]) -> ExitCode {
    run(command).map(ExitCode::from).unwrap_or_else(|error| {
        log(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn run(command: &[OsString]) -> Result<u8> {
    ensure!(!command.is_empty(), "supervise needs a command");
    let variable = |name| env::var(name).with_context(|| format!("cannot read {name}"));
    let dir = PathBuf::from(variable(pod::DIR)?);
    let token = dir.join(pod::IDENTITY_DIR).join(pod::TOKEN_FILE);
    let link = Link::new(variable(pod::ADDRESS)?, &variable(pod::CERTIFICATE)?, token)?;
    let last_run = LastRun::in_dir(&dir.join(pod::AGENT_DIR));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let code =
        runtime.block_on(async { Agent::new(command, variable(pod::CONTAINER)?, last_run)?.run(link).await });
    // Dropping the runtime would wait for a name lookup that hangs.
    runtime.shutdown_background();
    code
}

/// The prefix sets our lines apart from the process's. A closed log must not end the process.
fn log(message: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("jobset-supervisor: {message}\n").as_bytes());
}
