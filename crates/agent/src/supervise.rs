//! The agent's life, from the barrier to its exit code.

use std::{pin::pin, time::Duration};

use anyhow::Result;
use nix::sys::signal::Signal::{self, SIGCHLD, SIGINT, SIGTERM};
use tokio::{
    select,
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    cluster, log, probe,
    settings::{Mode, Settings},
    signals::{self, Signals},
    worker::Worker,
};

/// A process of the group that is not our child ends without a signal to us.
const GROUP_POLL: Duration = Duration::from_millis(200);

pub(crate) async fn run(settings: Settings) -> Result<u8> {
    let mut signals = Signals::listen()?;
    let barrier = Notify::new();
    let mut restart = pin!(cluster::until_restart(&settings, &barrier));
    let mut lifted = false;
    let mut worker: Option<Worker> = None;
    loop {
        select! {
            biased;
            signal = signals.next() => match (signal, &mut worker) {
                (SIGTERM | SIGINT, worker) => {
                    if let Some(worker) = worker {
                        log(format_args!("passing on {signal} and waiting for the worker"));
                        stop(worker, signal, &mut signals).await;
                    }
                    // Never the worker's own code: 0 after a checkpoint would pass for finished work.
                    return Ok(signals::exit_code(signal as i32));
                }
                (SIGCHLD, Some(worker)) => {
                    if let Some(code) = worker.reap() {
                        log(format_args!("the worker exited with {code}"));
                        return Ok(code);
                    }
                }
                (signal, Some(worker)) => worker.signal(signal),
                (_, None) => {}
            },
            ended = &mut restart => {
                ended?;
                log("another pod has restarted, so this one restarts too");
                // No grace unless asked for: a worker whose peer has died is often stuck in a collective
                // operation, and every pod waits for the slowest.
                if let (Some(worker), Mode::MainContainer(command)) = (&mut worker, &settings.mode)
                    && !command.restart_grace.is_zero()
                {
                    let _ = timeout(command.restart_grace, stop(worker, SIGTERM, &mut signals)).await;
                }
                return Ok(settings.restart_code);
            }
            () = barrier.notified(), if !lifted => {
                lifted = true;
                log("the barrier is down");
                match &settings.mode {
                    Mode::Sidecar(probe) => probe::open(probe.clone()).await?,
                    Mode::MainContainer(command) => worker = Some(Worker::start(command)?),
                }
            }
        }
    }
}

/// Signals the worker and waits for all of it, passing on further signals meanwhile.
async fn stop(worker: &mut Worker, signal: Signal, signals: &mut Signals) {
    worker.signal(signal);
    while !worker.is_gone() {
        select! {
            signal = signals.next() => if signal != SIGCHLD { worker.signal(signal) },
            () = sleep(GROUP_POLL) => {}
        }
    }
}
