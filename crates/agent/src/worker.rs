//! The worker: a shell and whatever it starts, in a process group of their own.

use std::{
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{self, Child, Stdio},
};

use anyhow::{Context, Result};
use nix::{
    sys::{
        signal::{Signal, killpg},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};

use crate::{settings::Command, signals};

/// Dropping it kills the group, so that no process of one attempt meets the next.
pub(crate) struct Worker {
    shell: Child,
    group: Pid,
    exit_code: Option<u8>,
}

impl Worker {
    pub(crate) fn start(command: &Command) -> Result<Self> {
        // Orphans come to us even when we are not pid 1, so that none stays in the group as a zombie.
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let shell = process::Command::new(&command.shell)
            .arg("-c")
            .arg(&command.script)
            .stdin(Stdio::null())
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot run {}", command.shell.display()))?;
        Ok(Self { group: Pid::from_raw(shell.id().cast_signed()), shell, exit_code: None })
    }

    pub(crate) fn signal(&self, signal: Signal) {
        // It fails if the group has ended already.
        let _ = killpg(self.group, signal);
    }

    /// Collects every child that has ended, and gives the shell's exit code once it has.
    pub(crate) fn reap(&mut self) -> Option<u8> {
        // The standard library goes first because nix loses the status of a death by a real-time signal.
        if let Ok(Some(status)) = self.shell.try_wait() {
            self.exit_code = status.signal().map(signals::exit_code).or(status.code().map(|code| code as u8));
        }
        loop {
            let (pid, code) = match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(pid, code)) => (pid, code as u8),
                Ok(WaitStatus::Signaled(pid, signal, _)) => (pid, signals::exit_code(signal as i32)),
                _ => return self.exit_code,
            };
            if pid == self.group {
                self.exit_code = Some(code);
            }
        }
    }

    /// Whether the whole group has ended. A shell often dies long before the program that it ran.
    pub(crate) fn is_gone(&mut self) -> bool {
        self.reap().is_some() && killpg(self.group, None).is_err()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}
