//! Listing and then watching one kind, for ever.
//!
//! kube's watcher holds a whole answer in memory, so it has to list in pages, and those come from etcd
//! on many clusters. This one decodes a list as it arrives.

mod line;
mod list;
mod source;
#[cfg(test)]
mod tests;

use std::{convert::Infallible, time::Duration};

use http::StatusCode;
use jobset_engine::{Decoded, Need, View, WatchEvent};
use tokio::time::{Instant, sleep};
use tracing::{debug, info, warn};

use self::source::{Refused, Source};

const FIRST_RETRY: Duration = Duration::from_millis(100);
/// Short, because failures go unseen while a watch is down.
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// For a kind that the cluster does not serve or let us read, which may be so for good.
const LONGEST_RETRY_IF_UNAVAILABLE: Duration = Duration::from_secs(60);

/// Tells `see` of every object and of every change, and lists again whenever the server requires it.
pub(super) async fn watch<T: View>(
    client: kube::Client,
    namespace: Option<String>,
    mut see: impl FnMut(WatchEvent<Decoded<T>>),
) -> Infallible {
    let spec = T::WATCH.spec();
    let kind = spec.plural;
    let mut source = Source::new(client, &spec, namespace.as_deref());
    let (mut version, mut retry, mut was_unavailable) = (None, FIRST_RETRY, false);
    loop {
        let (started, before) = (Instant::now(), version.clone());
        let result = match &mut version {
            Some(version) => source.follow(version, &mut see).await,
            None => source.list(&mut see).await.map(|listed_at| version = Some(listed_at)),
        };
        // A watch that ends at once with nothing to say must not spin, even if that is no error.
        let has_worked = version != before || (result.is_ok() && started.elapsed() > LONGEST_RETRY);
        // A list does not count, or lists would spin while every watch is refused as expired.
        if has_worked && before.is_some() {
            (retry, was_unavailable) = (FIRST_RETRY, false);
        }
        let mut longest_retry = LONGEST_RETRY;
        match result {
            Ok(()) if has_worked => continue,
            Ok(()) => {}
            Err(error) => match error.downcast_ref::<Refused>().map(|refused| refused.code) {
                Some(StatusCode::GONE) => {
                    debug!(kind, "listing again");
                    version = None;
                }
                Some(StatusCode::BAD_REQUEST) if source.field_selector.is_some() => {
                    info!(kind, %error, "the server refuses the field selector; watching without it");
                    source.field_selector = None;
                    continue;
                }
                Some(StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) if spec.need != Need::Required => {
                    if !was_unavailable {
                        info!(kind, %error, "working without this kind until it can be read");
                    }
                    see(WatchEvent::Unavailable);
                    (version, was_unavailable) = (None, true);
                    // A kind that was asked for on demand has a set waiting for it.
                    if spec.need != Need::OnDemand {
                        longest_retry = LONGEST_RETRY_IF_UNAVAILABLE;
                    }
                }
                _ => warn!(kind, error = %error.root_cause(), "cannot watch; trying again"),
            },
        }
        retry = retry.min(longest_retry);
        sleep(retry.mul_f64(rand::random_range(0.5..1.0))).await;
        retry *= 2;
    }
}
