//! Passes the process's stdout and stderr on, and keeps their end.
//!
//! Each has a thread, so a log that is slow to take output holds up the process, as it would without the
//! agent, and nothing else.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write},
    os::fd::{AsFd, BorrowedFd},
    process::Stdio,
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use jobset_protocol::MAX_OUTPUT_BYTES;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::progress::{Lines, Watchdog};

/// As much as a pipe holds.
const CHUNK_BYTES: usize = 64 << 10;
/// A descendant may go on writing after the process has exited.
const LONGEST_DRAIN: Duration = Duration::from_millis(200);
/// How long the log gets to take the last output.
const LONGEST_FLUSH: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(1);

type Tail = Arc<Mutex<VecDeque<u8>>>;

pub(super) struct Output {
    streams: [Stream; 2],
    tail: Tail,
}

struct Stream {
    reader: Arc<PipeReader>,
    writer: PipeWriter,
    thread: JoinHandle<()>,
}

impl Output {
    pub(super) fn start(watchdog: Arc<Watchdog>) -> io::Result<Self> {
        let tail = Tail::default();
        let stream = |log: BorrowedFd<'_>| -> io::Result<Stream> {
            let (log, (reader, writer)) = (File::from(log.try_clone_to_owned()?), io::pipe()?);
            let reader = Arc::new(reader);
            let (pipe, tail, watchdog) = (reader.clone(), tail.clone(), watchdog.clone());
            let thread = thread::Builder::new().spawn(move || pass_on(&pipe, log, &tail, &watchdog))?;
            Ok(Stream { reader, writer, thread })
        };
        Ok(Self { streams: [stream(io::stdout().as_fd())?, stream(io::stderr().as_fd())?], tail })
    }

    /// The stdout and stderr for a process.
    pub(super) fn pipes(&self) -> io::Result<[Stdio; 2]> {
        let [out, err] = &self.streams;
        Ok([out.writer.try_clone()?.into(), err.writer.try_clone()?.into()])
    }

    pub(super) fn forget(&self) {
        self.tail.lock().clear();
    }

    /// The end of what has been written up to now.
    pub(super) async fn tail(&self) -> String {
        let is_unread = |stream: &Stream| is_readable(&stream.reader, PollTimeout::ZERO);
        wait_while(LONGEST_DRAIN, || self.streams.iter().any(is_unread)).await;
        let text = String::from_utf8_lossy(self.tail.lock().make_contiguous()).into_owned();
        // What stands in for a byte that is not UTF-8 is longer than that byte.
        text[text.ceil_char_boundary(text.len().saturating_sub(MAX_OUTPUT_BYTES))..].to_owned()
    }

    /// Waits until the log has all of the output.
    pub(super) async fn finish(self) {
        let threads = self.streams.map(|stream| stream.thread);
        wait_while(LONGEST_FLUSH, || !threads.iter().all(JoinHandle::is_finished)).await;
    }
}

async fn wait_while(limit: Duration, holds: impl Fn() -> bool) {
    let end = Instant::now() + limit;
    while holds() && Instant::now() < end {
        sleep(POLL).await;
    }
}

fn is_readable(pipe: &PipeReader, patience: PollTimeout) -> bool {
    poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], patience) == Ok(1)
}

fn pass_on(mut pipe: &PipeReader, mut log: File, tail: &Tail, watchdog: &Watchdog) {
    let (mut buffer, mut lines) = (vec![0; CHUNK_BYTES], Lines::default());
    loop {
        if !is_readable(pipe, PollTimeout::NONE) {
            continue;
        }
        // Bytes move from the pipe to the tail under the lock, so an empty pipe means a complete tail.
        let mut tail = tail.lock();
        let chunk = match pipe.read(&mut buffer) {
            Ok(length @ 1..) => &buffer[..length],
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
        };
        tail.extend(&chunk[chunk.len().saturating_sub(MAX_OUTPUT_BYTES)..]);
        let excess = tail.len().saturating_sub(MAX_OUTPUT_BYTES);
        tail.drain(..excess);
        drop(tail);
        // A closed log must not end the process.
        let _ = log.write_all(chunk);
        watchdog.see_output(chunk, &mut lines);
    }
}
