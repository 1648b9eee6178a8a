//! Threads for the parts of the process that must not wait for each other.
//!
//! Each has a runtime of its own, so its timers and sockets go on while another thread computes.

use std::time::Duration;

use anyhow::{Context, bail};
use tokio::{
    runtime::{Builder, Handle},
    sync::oneshot,
    time::{sleep, timeout},
};

/// As much as Linux gives a main thread. Only what is used takes memory.
const STACK_BYTES: usize = 8 << 20;
/// How many admission reviews can compute at once.
const BLOCKING_THREADS: usize = 8;
const CHECK_PERIOD: Duration = Duration::from_secs(10);
/// The lease and the probes do not notice a thread that hangs, so it must end the process instead.
const HANG_TIMEOUT: Duration = Duration::from_mins(5);

/// Runs `work` on a new thread. Dropping the future stops it at its next `await`.
///
/// An API client is served by the runtime on which it was made, so `work` must make its own.
pub(crate) async fn run(
    name: &'static str,
    work: impl Future<Output = anyhow::Result<()>> + Send + 'static,
) -> anyhow::Result<()> {
    let (started, handle) = oneshot::channel();
    let (mut ended, result) = oneshot::channel();
    let main = move || {
        let mut builder = Builder::new_current_thread();
        let runtime = match builder.enable_all().max_blocking_threads(BLOCKING_THREADS).build() {
            Ok(runtime) => runtime,
            Err(error) => return drop(started.send(Err(error))),
        };
        _ = started.send(Ok(runtime.handle().clone()));
        runtime.block_on(async {
            tokio::select! {
                outcome = tokio::spawn(work) => drop(ended.send(outcome)),
                () = ended.closed() => {}
            }
        });
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
    };
    let cannot_start = || format!("cannot start the {name} thread");
    std::thread::Builder::new()
        .name(name.into())
        .stack_size(STACK_BYTES)
        .spawn(main)
        .with_context(cannot_start)?;
    let handle = handle.await?.with_context(cannot_start)?;
    tokio::select! {
        outcome = result => outcome?.with_context(|| format!("internal error on the {name} thread"))?,
        () = until_hung(&handle) => bail!("the {name} thread has been stuck for {HANG_TIMEOUT:?}"),
    }
}

async fn until_hung(runtime: &Handle) {
    while timeout(HANG_TIMEOUT, runtime.spawn(async {})).await.is_ok() {
        sleep(CHECK_PERIOD).await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_thread_that_computes_holds_up_no_other() {
        let (unblock, blocked) = mpsc::channel();
        let (report, is_blocking) = oneshot::channel();
        let busy = run("busy", async move {
            report.send(()).unwrap();
            Ok(blocked.recv()?)
        });
        let other = run("other", async move {
            is_blocking.await?;
            sleep(Duration::from_millis(1)).await;
            Ok(unblock.send(())?)
        });
        tokio::try_join!(busy, other).unwrap();
    }

    #[tokio::test(start_paused = true)]
    async fn a_thread_that_hangs_is_an_error() {
        let (_unblock, blocked) = mpsc::channel::<()>();
        let error = run("reconcile", async move { Ok(blocked.recv()?) }).await.unwrap_err();
        assert_eq!(error.to_string(), "the reconcile thread has been stuck for 300s");
    }

    #[tokio::test]
    async fn a_panic_is_an_error_and_a_dropped_future_stops_the_work() {
        let error = run("webhooks", async { panic!("on purpose") }).await.unwrap_err();
        assert_eq!(error.to_string(), "internal error on the webhooks thread");

        let (report, has_started) = oneshot::channel();
        let (alive, stopped) = oneshot::channel::<()>();
        let endless = tokio::spawn(run("endless", async move {
            let _alive = alive;
            report.send(()).unwrap();
            std::future::pending().await
        }));
        has_started.await.unwrap();
        endless.abort();
        stopped.await.unwrap_err();
    }
}
