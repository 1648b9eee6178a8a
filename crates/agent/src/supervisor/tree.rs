//! One run of the command, with all its descendants.
//!
//! The agent adopts every orphan, so even a daemon that has left its session stays below it. Nothing of a
//! run is left once the agent has no child.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs,
    io::{self, IsTerminal},
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Command, Stdio},
};

use jiff::Timestamp;
use jobset_protocol::pod;
use nix::{
    errno::Errno,
    sys::{
        signal::{Signal, kill, killpg},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};

use crate::signals;

/// Dropping it kills what is left.
pub(super) struct Tree {
    root: Child,
    group: Pid,
    exit: Option<(u8, Timestamp)>,
    has_children: bool,
}

impl Tree {
    /// `command` is not empty.
    pub(super) fn start(command: &[OsString], attempt: u64, [out, err]: [Stdio; 2]) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(true)?;
        // A group that is not in the foreground is stopped if it reads a terminal.
        let stdin = if io::stdin().is_terminal() { Stdio::null() } else { Stdio::inherit() };
        let root = Command::new(&command[0])
            .args(&command[1..])
            .env(pod::ATTEMPT, attempt.to_string())
            .env_remove(pod::ADDRESS)
            .env_remove(pod::CERTIFICATE)
            .env_remove(pod::CONTAINER)
            .env_remove(pod::DIR)
            .stdin(stdin)
            .stdout(out)
            .stderr(err)
            .process_group(0)
            .spawn()?;
        Ok(Self { group: Pid::from_raw(root.id().cast_signed()), root, exit: None, has_children: true })
    }

    /// Collects every child that has ended, and gives the command's exit code and time once it has.
    pub(super) fn reap(&mut self) -> Option<(u8, Timestamp)> {
        // The standard library goes first because nix loses the status of a death by a real-time signal.
        let status = if self.exit.is_none() { self.root.try_wait().ok().flatten() } else { None };
        let mut code = status.and_then(|status| {
            status.signal().map(signals::exit_code).or(status.code().map(|code| code as u8))
        });
        loop {
            match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::StillAlive) => break,
                Ok(WaitStatus::Exited(pid, own)) if pid == self.group => code = Some(own as u8),
                Ok(WaitStatus::Signaled(pid, signal, _)) if pid == self.group => {
                    code = Some(signals::exit_code(signal as i32));
                }
                Ok(_) | Err(Errno::EINVAL | Errno::EINTR) => {}
                Err(_) => {
                    self.has_children = false;
                    code.get_or_insert(u8::MAX);
                    break;
                }
            }
        }
        self.exit = self.exit.or_else(|| Some((code?, Timestamp::now())));
        self.exit
    }

    /// As of the last [`Self::reap`].
    pub(super) fn is_gone(&self) -> bool {
        !self.has_children
    }

    /// A shell often dies long before the program that it ran.
    pub(super) fn is_group_gone(&self) -> bool {
        self.exit.is_some() && killpg(self.group, None).is_err()
    }

    pub(super) fn signal_group(&self, signal: Signal) {
        // It fails if the group has ended already.
        let _ = killpg(self.group, signal);
    }

    /// Signals each process once.
    pub(super) fn signal_all(&self, signal: Signal) {
        // Read first: a process that the signal ends hands its children on, and the walk could miss them.
        let all = descendants();
        self.signal_group(signal);
        for process in all.into_iter().filter(|process| process.group != self.group) {
            let _ = kill(process.pid, signal);
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if self.has_children {
            self.signal_all(Signal::SIGKILL);
        }
    }
}

#[derive(Debug, PartialEq)]
struct Stat {
    pid: Pid,
    parent: Pid,
    group: Pid,
}

impl Stat {
    /// Reads `/proc/PID/stat`, in which the program's name may hold any bytes.
    fn parse(text: &str) -> Option<Self> {
        let pid = |field: &str| field.parse().ok().map(Pid::from_raw);
        let mut fields = text.rsplit_once(") ")?.1.split(' ').skip(1);
        Some(Self {
            pid: pid(text.split_once(' ')?.0)?,
            parent: pid(fields.next()?)?,
            group: pid(fields.next()?)?,
        })
    }
}

fn descendants() -> Vec<Stat> {
    let mut by_parent: HashMap<Pid, Vec<Stat>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit)
            && let Ok(bytes) = fs::read(entry.path().join("stat"))
            && let Some(stat) = Stat::parse(&String::from_utf8_lossy(&bytes))
        {
            by_parent.entry(stat.parent).or_default().push(stat);
        }
    }
    let (mut found, mut parents) = (Vec::new(), vec![Pid::this()]);
    while let Some(parent) = parents.pop() {
        let children = by_parent.remove(&parent).unwrap_or_default();
        parents.extend(children.iter().map(|child| child.pid));
        found.extend(children);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_other_fields() {
        let [pid, parent, group] = [7, 3, 5].map(Pid::from_raw);
        assert_eq!(Stat::parse("7 (a) S 1 1 (b) R 3 5 5 0"), Some(Stat { pid, parent, group }));
        assert_eq!(Stat::parse(""), None);
    }
}
