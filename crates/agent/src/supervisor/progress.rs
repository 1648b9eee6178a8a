//! Whether the process makes progress, by its output or by a file's time.

use std::time::{Duration, SystemTime};
use std::{fs, sync::Arc, thread};

use jobset_protocol::{Progress, ProgressRule};
use parking_lot::Mutex;
use regex::Regex;
use tokio::{sync::Notify, time::Instant};

use super::log;

/// Output is not searched for this long after a match, so a chatty process costs next to nothing. The
/// deadline is later by as much.
const REST: Duration = Duration::from_millis(100);
const FILE_PERIOD: Duration = Duration::from_millis(250);
/// Of a line that arrives in pieces, this much of the start is searched.
const MAX_LINE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Watchdog {
    state: Mutex<State>,
    resumed: Notify,
}

#[derive(Default)]
struct State {
    rule: Option<ProgressRule>,
    pattern: Option<Arc<Regex>>,
    started: Option<Instant>,
    last_progress: Option<Instant>,
    watches_file: bool,
}

impl State {
    /// With the time at which it ends, unless there is progress before.
    fn at(&self, now: Instant) -> (Progress, Option<Instant>) {
        let (Some(rule), Some(started)) = (&self.rule, self.started) else { return (Progress::NotYet, None) };
        let seconds = |count: u32| Duration::from_secs(count.into());
        let (deadline, before, after) = match self.last_progress {
            Some(last) => {
                (Some(last + seconds(rule.every_seconds) + REST), Progress::Moving, Progress::Stalled)
            }
            None => {
                let deadline = rule.first_within_seconds.map(|limit| started + seconds(limit));
                (deadline, Progress::NotYet, Progress::Overdue)
            }
        };
        if deadline.is_some_and(|deadline| deadline <= now) { (after, None) } else { (before, deadline) }
    }
}

impl Watchdog {
    pub(super) fn set_rule(self: &Arc<Self>, rule: Option<&ProgressRule>) {
        let mut state = self.state.lock();
        if state.rule.as_ref() == rule {
            return;
        }
        let source = |rule: &ProgressRule| (rule.output_pattern.clone(), rule.file.clone());
        if state.rule.as_ref().map(source) != rule.map(source) {
            // Nothing was looking for this kind of progress, so the time starts now.
            (state.started, state.last_progress) = (Some(Instant::now()), None);
        }
        let pattern = rule.and_then(|rule| rule.output_pattern.as_deref()).map(jobset_api::pattern::compile);
        (state.rule, state.pattern) = match pattern.transpose() {
            Ok(pattern) => (rule.cloned(), pattern.map(Arc::new)),
            Err(error) => {
                log(format_args!("progress is not watched, because outputPattern is not usable: {error}"));
                (None, None)
            }
        };
        if rule.is_some_and(|rule| rule.file.is_some()) && !state.watches_file {
            // On a thread of its own, since the hang may be that of the file's storage.
            let watchdog = self.clone();
            state.watches_file = thread::Builder::new().spawn(move || watchdog.watch_file()).is_ok();
        }
    }

    /// A process is about to start.
    pub(super) fn restart(&self) {
        let mut state = self.state.lock();
        (state.started, state.last_progress) = (Some(Instant::now()), None);
    }

    /// With the time at which to look again.
    pub(super) fn state(&self, now: Instant) -> (Progress, Option<Instant>) {
        self.state.lock().at(now)
    }

    /// Returns when progress has begun, or begun again.
    pub(super) async fn resumed(&self) {
        self.resumed.notified().await;
    }

    pub(super) fn see_output(&self, chunk: &[u8], lines: &mut Lines) {
        let state = self.state.lock();
        let is_resting = state.last_progress.is_some_and(|last| last.elapsed() < REST);
        let is_wanted = state.rule.as_ref().is_some_and(|rule| rule.file.is_none());
        let pattern = state.pattern.clone();
        drop(state);
        if is_wanted {
            let whole = lines.complete(chunk);
            let matches = |pattern: Arc<Regex>| {
                String::from_utf8_lossy(&whole)
                    .split_terminator(['\n', '\r'])
                    .any(|line| pattern.is_match(line))
            };
            if !is_resting && !whole.is_empty() && pattern.is_none_or(matches) {
                self.note_progress();
            }
        }
    }

    fn note_progress(&self) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        if state.at(now).0 != Progress::Moving {
            self.resumed.notify_one();
        }
        state.last_progress = Some(now);
    }

    fn watch_file(&self) {
        let (mut seen_in, mut seen) = (None, None);
        loop {
            let state = self.state.lock();
            let (run, file) = (state.started, state.rule.as_ref().and_then(|rule| rule.file.clone()));
            drop(state);
            let time = file.and_then(|file| fs::metadata(file).ok()?.modified().ok());
            // What an earlier attempt did to the file is no progress of this one. Only the file's own time
            // can tell the two apart in the first look after a start.
            let is_of_this_run = seen_in == run || time >= run.map(|run| SystemTime::now() - run.elapsed());
            if is_of_this_run && time.is_some() && time != seen {
                self.note_progress();
            }
            (seen_in, seen) = (run, time);
            thread::sleep(FILE_PERIOD);
        }
    }
}

/// The unfinished line of one stream. A carriage return ends a line too, as in a progress bar.
#[derive(Default)]
pub(super) struct Lines(Vec<u8>);

impl Lines {
    /// The lines that `chunk` ends.
    fn complete(&mut self, chunk: &[u8]) -> Vec<u8> {
        let end = chunk.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')).map_or(0, |last| last + 1);
        let (ended, rest) = chunk.split_at(end);
        let whole =
            if ended.is_empty() { Vec::new() } else { [&std::mem::take(&mut self.0), ended].concat() };
        self.0.extend(rest.iter().take(MAX_LINE_BYTES - self.0.len()));
        whole
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_step_has_its_own_limit() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        for (first_within_seconds, last_progress, now, expected) in [
            (None, None, 9999, Progress::NotYet),
            (Some(60), None, 59, Progress::NotYet),
            (Some(60), None, 60, Progress::Overdue),
            (Some(60), Some(70), 80, Progress::Moving),
            (Some(60), Some(5), 16, Progress::Stalled),
        ] {
            let rule = ProgressRule { every_seconds: 10, first_within_seconds, ..ProgressRule::default() };
            let (rule, started, last_progress) = (Some(rule), Some(start), last_progress.map(at));
            assert_eq!(State { rule, started, last_progress, ..State::default() }.at(at(now)).0, expected);
        }
    }

    #[test]
    fn a_file_that_is_touched_right_after_a_start_counts() {
        let (folder, watchdog) = (tempfile::tempdir().unwrap(), Arc::<Watchdog>::default());
        let file = folder.path().join("beat");
        let rule =
            ProgressRule { file: file.to_str().map(Into::into), every_seconds: 999, ..Default::default() };
        watchdog.set_rule(Some(&rule));
        for _ in 0..3 {
            watchdog.restart();
            fs::File::create(&file).unwrap().set_modified(SystemTime::now()).unwrap();
            let is_moving = || watchdog.state(Instant::now()).0 == Progress::Moving;
            assert!((0..6000).any(|_| {
                thread::sleep(Duration::from_millis(10));
                is_moving()
            }));
        }
    }

    #[test]
    fn a_line_counts_once_it_has_ended_however_it_arrives() {
        for (pattern, chunks, expected) in [
            (None, &["loading"][..], Progress::NotYet),
            (None, &["load", "ing\n"], Progress::Moving),
            (Some(r"^step \d+$"), &["a\nst", "ep", " 7\nb"], Progress::Moving),
            (Some(r"^step \d+$"), &["10%\rstep 7\r"], Progress::Moving),
            (Some(r"step\s+\d"), &["step\n7\n"], Progress::NotYet),
            (Some("("), &["(\n"], Progress::NotYet),
        ] {
            let (watchdog, mut lines) = (Arc::<Watchdog>::default(), Lines::default());
            let output_pattern = pattern.map(Into::into);
            watchdog.set_rule(Some(&ProgressRule {
                output_pattern,
                every_seconds: 99,
                ..Default::default()
            }));
            chunks.iter().for_each(|chunk| watchdog.see_output(chunk.as_bytes(), &mut lines));
            assert_eq!(watchdog.state(Instant::now()).0, expected, "{pattern:?} {chunks:?}");
        }
    }
}
