//! The in-place restart agent. It holds a pod's worker at a barrier until every pod of the JobSet has
//! reached the same attempt, and exits when another pod has moved on, so that the kubelet restarts it.
//!
//! The same program is the agent of `spec.supervisor`, which is in [`supervisor`].

mod cluster;
mod probe;
mod protocol;
mod settings;
mod signals;
mod supervise;
mod supervisor;
mod worker;

use std::{
    env, fmt, fs,
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context, Result, bail};

const USAGE: &str = "\
Usage: in-place-restart-agent               run in a pod of a JobSet
       in-place-restart-agent install DIR   copy this program into DIR
       in-place-restart-agent supervise COMMAND...
                                            what the controller runs for spec.supervisor

Environment:
  JOBSET_NAME, POD_NAME           required
  IN_PLACE_RESTART_EXIT_CODE      the exit code that asks for a restart (1)
  WORKER_COMMAND                  a shell command to run; without it the agent is a sidecar
  IN_PLACE_RESTART_GRACE_SECONDS  time between SIGTERM and SIGKILL for a worker that must restart (0)
  IN_PLACE_RESTART_KEEPALIVE_SECONDS
                                  how often the connection to the API server is tested (30)
  STARTUP_PROBE_PATH              the sidecar's probe (/barrier-is-down)
  STARTUP_PROBE_PORT              its port (8081)
  STARTUP_PROBE_ADDRESS           its IP address (all interfaces)";

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        log(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    match arguments.as_slice() {
        [] => {
            let settings = settings::Settings::read(|name| env::var_os(name))?;
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let code = runtime.block_on(supervise::run(settings));
            // Dropping the runtime would wait for a DNS lookup that hangs.
            runtime.shutdown_background();
            return code.map(ExitCode::from);
        }
        [verb, directory] if verb == "install" => install(Path::new(directory))
            .with_context(|| format!("cannot copy the agent into {}", directory.display()))?,
        [verb, command @ ..] if verb == "supervise" => return Ok(supervisor::main(command)),
        [flag] if flag == "--help" || flag == "-h" => writeln!(io::stdout(), "{USAGE}")?,
        _ => bail!("unexpected arguments {arguments:?}\n\n{USAGE}"),
    }
    Ok(ExitCode::SUCCESS)
}

/// Copies this program, for images that have no `cp`. Renaming works while an earlier copy runs.
fn install(directory: &Path) -> Result<()> {
    let copy = tempfile::NamedTempFile::new_in(directory)?;
    fs::copy(env::current_exe()?, &copy)?;
    copy.persist(directory.join(env!("CARGO_BIN_NAME")))?;
    Ok(())
}

/// The prefix sets our lines apart from the worker's. A closed log must not end the worker.
fn log(message: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("in-place-restart-agent: {message}\n").as_bytes());
}
