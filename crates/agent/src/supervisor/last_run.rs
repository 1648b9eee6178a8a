//! A note for the next agent, in case the kubelet restarts this container. Without it, that agent would
//! start the same attempt again, and nobody would judge the failure.

use std::{
    fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use jobset_protocol::{Exit, Process};

pub(super) struct LastRun(PathBuf);

impl LastRun {
    pub(super) fn in_dir(dir: &Path) -> Self {
        Self(dir.join("last-run"))
    }

    /// `code` is what the process is taken to have exited with if the container ends now.
    pub(super) fn write(&self, attempt: u64, code: u8) {
        // A full disk is no reason to hold the process up.
        let _ = fs::write(&self.0, format!("{attempt} {code}"));
    }

    /// The process that failed with the last container.
    pub(super) fn read(&self) -> Option<Process> {
        let text = fs::read_to_string(&self.0).ok()?;
        let (attempt, code) = text.split_once(' ')?;
        let code = code.parse().ok().filter(|code| *code != 0)?;
        let output = "The container was restarted".into();
        let exit = Exit { code, time: Timestamp::now(), out_of_memory: false, output };
        Some(Process { attempt: attempt.parse().ok()?, exit: Some(exit), ..Process::default() })
    }
}
