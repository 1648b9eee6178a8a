//! Watches that can be stalled and cut while they are open.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::fault::{broken_off, streamed};
use super::{Body, Cut};

type Events = BoxStream<'static, Result<Bytes, Cut>>;

/// What an open watch does with its events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// It passes them on, those that have piled up first.
    Open,
    /// It keeps them back, and the connection stays up.
    Stalled,
    /// It breaks off, in the middle of an event if one was kept back.
    Cut,
}

#[derive(Default)]
pub(super) struct Watches {
    open: Mutex<Vec<(String, watch::Sender<Flow>)>>,
    expiries: Arc<AtomicUsize>,
}

impl Watches {
    pub(super) fn set(&self, resources: &[&str], flow: Flow) {
        self.open.lock().retain(|(resource, valve)| {
            let chosen = resources.contains(&resource.as_str());
            if chosen {
                valve.send_replace(flow);
            }
            !(valve.is_closed() || (chosen && flow == Flow::Cut))
        });
    }

    pub(super) fn expiries(&self) -> usize {
        self.expiries.load(Ordering::Relaxed)
    }

    pub(super) fn relay(&self, resource: &str, events: Events) -> Body {
        let (valve, flow) = watch::channel(Flow::Open);
        self.open.lock().push((resource.to_owned(), valve));
        let expiries = self.expiries.clone();
        let events = events.inspect(move |chunk| {
            let text = chunk.as_deref().map(String::from_utf8_lossy).unwrap_or_default();
            let expired = text.contains(r#""type":"ERROR""#) && text.contains(r#""code":410"#);
            expiries.fetch_add(expired.into(), Ordering::Relaxed);
        });
        streamed(stream::unfold((events.boxed(), flow), next).flatten())
    }
}

/// What to send next: one chunk, or the break.
async fn next(
    (mut events, mut flow): (Events, watch::Receiver<Flow>),
) -> Option<(Events, (Events, watch::Receiver<Flow>))> {
    let chunk = tokio::select! {
        chunk = events.next() => chunk,
        () = flow.wait_for(|flow| *flow == Flow::Cut).map(drop) => None,
    };
    let is_open = flow.wait_for(|flow| *flow != Flow::Stalled).await.is_ok_and(|flow| *flow == Flow::Open);
    let output = match is_open {
        true => stream::iter([chunk?]).boxed(),
        false => broken_off(chunk.and_then(Result::ok).unwrap_or_default()).boxed(),
    };
    Some((output, (events, flow)))
}
