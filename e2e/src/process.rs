//! Processes and folders that cannot outlive their owner.
//!
//! Each has a shell that reads a pipe from us. The kernel closes the pipe however we end, SIGKILL
//! included, and the shell then cleans up.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::wait::eventually;

// The program takes over the shell's pid, so signals and exit codes need no relay. The guard kills its own
// process group, whose id cannot be reused while the guard is in it.
const GUARDED: &str = r#"exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-"#;

/// A background program, killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts `program`, appending all that it prints to `log`.
    pub fn spawn(program: &Path, args: &[impl AsRef<OsStr>], env: &[(String, String)], log: &Path) -> Self {
        let file = File::options().create(true).append(true).open(log).unwrap();
        let child = Command::new("/bin/sh")
            .args(["-c", GUARDED, "sh"])
            .arg(program)
            .args(args)
            .envs(env.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .process_group(0)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {}: {error}", program.display()));
        Self { child, log: log.to_owned() }
    }

    /// The program's own process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal, unless the program has ended.
    pub fn signal(&mut self, signal: Signal) {
        if self.exit_status().is_none() {
            kill(Pid::from_raw(self.pid().cast_signed()), signal).unwrap();
        }
    }

    /// How the program ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Waits for the program to end.
    pub async fn exited(&mut self) -> ExitStatus {
        eventually("a process to end", async || self.exit_status()).await
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        read_log(&self.log)
    }

    /// Panics with the end of the log if the program has ended.
    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!("a process ended with {status}; {} ends:\n{}", self.log.display(), tail(&self.log()));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(crate) fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The last lines of a log.
pub(crate) fn tail(log: &str) -> String {
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(60)..].join("\n")
}

/// A private temporary folder, removed when dropped or when this process ends.
pub struct ScratchDir {
    path: PathBuf,
    janitor: Child,
}

impl ScratchDir {
    /// Creates an empty folder.
    pub fn create() -> Self {
        use std::os::unix::fs::PermissionsExt;
        let private = fs::Permissions::from_mode(0o700);
        let path =
            tempfile::Builder::new().prefix("jobset-e2e-").permissions(private).tempdir().unwrap().keep();
        // The second try is for files that a dying process wrote during the first.
        let janitor = Command::new("/bin/sh")
            .args(["-c", r#"read -r _; rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#, "sh"])
            .arg(&path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        Self { path, janitor }
    }

    /// The path of `name` in the folder.
    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Writes a file in the folder and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        fs::write(&path, content).unwrap();
        path
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.janitor.wait();
    }
}

/// A loopback port that is free and that this process has not handed out before.
///
/// It lies below the kernel's ephemeral range, so no outgoing connection takes it before its server binds.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(rand::random::<u16>().into()));
    const FIRST: u32 = 12_000;
    const COUNT: u32 = 20_000;
    (0..COUNT)
        .map(|_| u16::try_from(FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT).unwrap())
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("no free port on loopback")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_process_ends_when_its_owners_pipe_closes() {
        let dir = ScratchDir::create();
        let mut process = Process::spawn(Path::new("sleep"), &["3600"], &[], &dir.join("log"));
        // All that the kernel does for an owner that is killed.
        drop(process.child.stdin.take());
        assert_eq!(process.exited().await.code(), None, "a signal must end it");

        let log = dir.join("log");
        assert!(log.exists());
        drop(dir);
        assert!(!log.exists());
    }
}
