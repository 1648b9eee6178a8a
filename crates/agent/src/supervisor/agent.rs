//! The agent's life: orders and signals in, a process and reports out.

use std::{ffi::OsString, io::ErrorKind, sync::Arc, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use jobset_protocol::{Exit, Order, Process, Progress, Report, Step};
use nix::sys::signal::Signal::{self, SIGCHLD, SIGINT, SIGKILL, SIGTERM};
use tokio::{
    select,
    sync::watch,
    time::{Instant, sleep_until, timeout},
};

use super::{last_run::LastRun, link::Link, log, memory, output::Output, progress::Watchdog, tree::Tree};
use crate::signals::{self, Signals};

/// How long a process gets to print its stacks.
const DUMP_TIME: Duration = Duration::from_secs(1);
/// How often to look at processes that are stopping. One that is not our child ends without a signal to us,
/// and one that forks can slip past a SIGKILL.
const POLL: Duration = Duration::from_millis(100);
/// How long the last report gets to leave.
const LAST_REPORT_TIME: Duration = Duration::from_millis(500);

pub(super) struct Agent<'a> {
    command: &'a [OsString],
    last_run: LastRun,
    output: Output,
    watchdog: Arc<Watchdog>,
    order: Option<Order>,
    report: Report,
    /// Present while any part of the process is.
    tree: Option<Tree>,
    stop: Stop,
    /// The signal by which the container was told to stop.
    termination: Option<Signal>,
    /// The container's count of OOM kills when the process started.
    oom_kills: u64,
}

/// How far the stop of the process has got. Each time is that of the next step.
#[derive(Clone, Copy, PartialEq)]
enum Stop {
    NotAsked,
    Dumping(Instant),
    Grace(Instant),
    Killing,
    /// The kubelet keeps the time, so the process has the pod's whole grace period.
    LeftToKubelet,
}

impl<'a> Agent<'a> {
    pub(super) fn new(command: &'a [OsString], container: String, last_run: LastRun) -> Result<Self> {
        let watchdog = Arc::<Watchdog>::default();
        Ok(Self {
            command,
            report: Report { container, process: last_run.read(), ..Report::default() },
            last_run,
            output: Output::start(watchdog.clone())?,
            watchdog,
            order: None,
            tree: None,
            stop: Stop::NotAsked,
            termination: None,
            oom_kills: 0,
        })
    }

    /// Returns the container's exit code.
    pub(super) async fn run(mut self, link: Link) -> Result<u8> {
        let mut signals = Signals::listen()?;
        let (reports, to_send) = watch::channel(self.report.clone());
        let (received, mut orders) = watch::channel(None);
        let link = tokio::spawn(link.run(to_send, received));
        let code = loop {
            let alarm = self.next_alarm();
            select! {
                biased;
                signal = signals.next() => self.take_signal(signal),
                Ok(()) = orders.changed() => self.take_order(orders.borrow_and_update().clone()),
                () = self.watchdog.resumed() => {}
                () = sleep_until(alarm.unwrap_or_else(Instant::now)), if alarm.is_some() => {}
            }
            let code = self.advance().await;
            reports.send_if_modified(|sent| std::mem::replace(sent, self.report.clone()) != self.report);
            if let Some(code) = code {
                break code;
            }
        };
        if let Some(process) = &self.report.process {
            self.last_run.write(process.attempt, code);
        }
        drop((reports, self.tree));
        let _ = timeout(LAST_REPORT_TIME, link).await;
        self.output.finish().await;
        Ok(code)
    }

    fn take_signal(&mut self, signal: Signal) {
        // A process that has exited by now did not do so because of this signal.
        let is_running = self.tree.as_mut().is_some_and(|tree| tree.reap().is_none());
        if matches!(signal, SIGTERM | SIGINT) {
            self.termination.get_or_insert(signal);
            self.report.terminating.get_or_insert_with(Timestamp::now);
            if is_running {
                log(format_args!("passing on {signal} and waiting for the process"));
                self.note_told_to_stop();
            }
            match self.stop {
                Stop::Dumping(_) | Stop::Killing => return,
                // It has had its SIGTERM, and many programs take a second one as an order to give up.
                Stop::Grace(_) => return self.stop = Stop::LeftToKubelet,
                Stop::NotAsked | Stop::LeftToKubelet => self.stop = Stop::LeftToKubelet,
            }
        }
        if let Some(tree) = self.tree.as_ref().filter(|_| signal != SIGCHLD) {
            tree.signal_group(signal);
        }
    }

    fn take_order(&mut self, order: Option<Order>) {
        // A leader whose cache is behind may order an attempt that is over.
        let known = self.report.attempt.max(self.report.process.as_ref().map(|process| process.attempt));
        let Some(order) = order else { return };
        if Some(order.attempt) >= known || matches!(order.step, Step::Stop | Step::Exit) {
            self.watchdog.set_rule(order.settings.progress.as_ref());
            self.report.attempt = known.max(Some(order.attempt));
            self.order = Some(order);
        }
    }

    /// Does what is due, and returns the container's exit code once it has one.
    async fn advance(&mut self) -> Option<u8> {
        self.collect_exit().await;
        self.advance_stop();
        let code = self.container_exit_code();
        // A process that was stopped for a verdict which did not stand starts again in its own attempt.
        let process = self.report.process.as_ref().filter(|process| process.told_to_stop.is_none());
        let started = process.map(|process| process.attempt);
        if let Some(&Order { attempt, step: Step::Run, .. }) = self.order.as_ref()
            && Some(attempt) > started
            && code.is_none()
            && self.tree.is_none()
        {
            self.start(attempt);
        }
        self.report.busy = self.tree.is_some();
        if let Some(process) = self.report.process.as_mut().filter(|process| process.exit.is_none()) {
            process.progress = self.watchdog.state(Instant::now()).0;
        }
        code
    }

    fn start(&mut self, attempt: u64) {
        if attempt > 0 {
            log(format_args!("starting attempt {attempt}"));
        }
        self.last_run.write(attempt, signals::exit_code(SIGKILL as i32));
        self.output.forget();
        self.watchdog.restart();
        (self.stop, self.oom_kills) = (Stop::NotAsked, memory::oom_kills());
        let mut process = Process { attempt, ..Process::default() };
        match self.output.pipes().and_then(|pipes| Tree::start(self.command, attempt, pipes)) {
            Ok(tree) => self.tree = Some(tree),
            Err(error) => {
                let output = format!("cannot run {}: {error}", self.command[0].display());
                log(&output);
                // As a shell reports it.
                let code = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
                process.exit = Some(Exit { code, time: Timestamp::now(), out_of_memory: false, output });
            }
        }
        self.report.process = Some(process);
    }

    async fn collect_exit(&mut self) {
        let (Some(tree), Some(process)) = (&mut self.tree, &mut self.report.process) else { return };
        if let Some((code, time)) = tree.reap()
            && process.exit.is_none()
        {
            let was_stopped = process.told_to_stop.is_some();
            // The output of thousands of stopped processes would only burden the controller.
            let tells_something = code != 0 && !(was_stopped && code > 128);
            let output = if tells_something { self.output.tail().await } else { String::new() };
            let out_of_memory = code != 0 && memory::oom_kills() > self.oom_kills;
            process.exit = Some(Exit { code, time, out_of_memory, output });
            if code != 0 && !was_stopped {
                log(format_args!("the process exited with {code}"));
            }
        }
        self.tree.take_if(|tree| tree.is_gone());
    }

    fn advance_stop(&mut self) {
        let (Some(tree), Some(order), Some(process)) = (&self.tree, &self.order, &self.report.process) else {
            return;
        };
        let must_stop = order.attempt > process.attempt || matches!(order.step, Step::Stop | Step::Exit);
        let is_stuck = process.exit.is_none() && process.progress != Progress::Moving;
        let rule = order.settings.progress.as_ref().filter(|_| order.dump && is_stuck);
        let dump_signal = rule.and_then(|rule| rule.dump_signal.as_ref()?.parse::<Signal>().ok());
        let now = Instant::now();
        let terminate = || {
            tree.signal_all(self.termination.unwrap_or(SIGTERM));
            match self.termination {
                Some(_) => Stop::LeftToKubelet,
                None => Stop::Grace(now + Duration::from_secs(order.settings.stop_grace_seconds.into())),
            }
        };
        self.stop = match (self.stop, dump_signal) {
            (Stop::NotAsked, _) if !must_stop => return,
            (Stop::NotAsked, Some(signal)) => {
                log(format_args!("there is no progress; sending {signal}"));
                tree.signal_all(signal);
                Stop::Dumping(now + DUMP_TIME)
            }
            (Stop::NotAsked, None) => terminate(),
            (Stop::Dumping(until), _) if until <= now => terminate(),
            (Stop::Grace(until), _) if now < until => return,
            (Stop::Grace(_) | Stop::Killing, _) => {
                tree.signal_all(SIGKILL);
                Stop::Killing
            }
            (Stop::Dumping(_) | Stop::LeftToKubelet, _) => return,
        };
        self.note_told_to_stop();
    }

    fn note_told_to_stop(&mut self) {
        if let Some(process) = self.report.process.as_mut().filter(|process| process.exit.is_none()) {
            process.told_to_stop.get_or_insert_with(Timestamp::now);
        }
    }

    fn container_exit_code(&self) -> Option<u8> {
        let process = self.report.process.as_ref();
        let code = process.and_then(|process| Some(process.exit.as_ref()?.code));
        let own_code = code.filter(|_| process.is_some_and(|process| process.told_to_stop.is_none()));
        if own_code == Some(0) {
            return own_code;
        }
        if let Some(signal) = self.termination {
            // Never the answer to the signal: 0 after a checkpoint would pass for finished work.
            let has_ended = self.tree.as_ref().is_none_or(Tree::is_group_gone);
            return has_ended.then(|| own_code.unwrap_or(signals::exit_code(signal as i32)));
        }
        let must_exit = self.order.as_ref().is_some_and(|order| order.step == Step::Exit);
        let failure = code.filter(|code| *code != 0).unwrap_or(signals::exit_code(SIGTERM as i32));
        (must_exit && self.tree.is_none()).then_some(failure)
    }

    fn next_alarm(&self) -> Option<Instant> {
        self.tree.as_ref()?;
        let now = Instant::now();
        let process = self.report.process.as_ref().filter(|process| process.exit.is_none());
        match self.stop {
            Stop::NotAsked => match self.watchdog.state(now) {
                (progress, _) if progress != process?.progress => Some(now),
                (_, until) => until,
            },
            Stop::Dumping(until) | Stop::Grace(until) => Some(until),
            Stop::Killing | Stop::LeftToKubelet => Some(now + POLL),
        }
    }
}
