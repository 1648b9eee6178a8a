//! Waiting for a condition.

use std::time::{Duration, Instant};

/// How long any one wait may take. It is generous because only a failing test spends it.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Asks `probe` until it has an answer, or gives up after [`PATIENCE`].
pub(crate) async fn poll<T>(every: Duration, mut probe: impl AsyncFnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let answer = probe().await;
        if answer.is_some() || Instant::now() > deadline {
            return answer;
        }
        tokio::time::sleep(every).await;
    }
}

/// The pause between probes that each cost a request.
pub(crate) const REQUEST_PAUSE: Duration = Duration::from_millis(200);
/// The pause between probes that only read memory.
pub(crate) const MEMORY_PAUSE: Duration = Duration::from_millis(40);

/// Waits until `probe` has an answer, and panics with `what` if none comes.
pub async fn eventually<T>(what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
    poll(REQUEST_PAUSE, probe).await.unwrap_or_else(|| panic!("timed out waiting for {what}"))
}

/// Waits for the clock's next second. Kubernetes' times are whole seconds, so only this tells two events apart.
pub async fn next_second() {
    let elapsed = Duration::from_nanos(jiff::Timestamp::now().subsec_nanosecond().unsigned_abs().into());
    tokio::time::sleep(Duration::from_millis(1010).saturating_sub(elapsed)).await;
}
