//! The kernel's count of OOM kills in this container. The kubelet says `OOMKilled` only of a container
//! that has ended, and this one lives on.

use std::fs;

/// Under cgroup v2, and under v1.
const FILES: [&str; 2] = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];

pub(super) fn oom_kills() -> u64 {
    let count = |file| {
        let text = fs::read_to_string(file).ok()?;
        text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
    };
    FILES.into_iter().find_map(count).unwrap_or(0)
}
