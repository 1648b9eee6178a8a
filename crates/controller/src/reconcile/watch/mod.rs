//! Listing and then watching one kind, for ever.
//!
//! kube's watcher holds a whole answer in memory, so it has to list in pages, and those come from etcd
//! on many clusters. This one decodes a list as it arrives.

mod decode;
mod list;

use std::{convert::Infallible, io::BufRead, time::Duration};

use anyhow::{anyhow, bail};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use kube::{Resource, client::Body, core::Status};
use tokio::{
    task::coop::consume_budget,
    time::{Instant, sleep},
};
use tracing::{debug, warn};

pub(super) use self::decode::{Decoded, Identity, Undecodable, View, decode};
use self::{decode::Event, list::Splitter};

const FIRST_RETRY: Duration = Duration::from_millis(100);
/// Short, because failures go unseen while a watch is down.
const LONGEST_RETRY: Duration = Duration::from_secs(5);

/// What a watch reports.
pub(super) enum Seen<T> {
    /// A list begins. It reports no deletions: what it leaves out is gone.
    Listing,
    Applied(Decoded<T>),
    Deleted(Decoded<T>),
    Listed,
}

/// Which objects the server sends.
#[derive(Clone, Copy)]
pub(super) enum Filter {
    All,
    Labels(&'static str),
    Fields(&'static str),
}

/// The server no longer has the version that was asked for.
#[derive(Debug, thiserror::Error)]
#[error("the version has expired")]
struct Expired;

/// Tells `see` of every object and of every change, and lists again whenever the server requires it.
pub(super) async fn watch<T: View>(
    client: kube::Client,
    namespace: Option<String>,
    filter: Filter,
    mut see: impl FnMut(Seen<T>),
) -> Infallible {
    let source = Source { client, path: T::Of::url_path(&(), namespace.as_deref()), filter };
    let (mut version, mut is_first, mut retry) = (None, true, FIRST_RETRY);
    loop {
        let (started, before) = (Instant::now(), version.clone());
        let result = match &mut version {
            Some(version) => source.follow(version, &mut see).await,
            None => source.list(std::mem::take(&mut is_first), &mut see).await.map(|at| version = Some(at)),
        };
        // A watch that ends at once with nothing to say must not spin, even if that is no error.
        let has_worked = version != before || (result.is_ok() && started.elapsed() > LONGEST_RETRY);
        // A list does not count, or lists would spin while every watch is refused as expired.
        if has_worked && before.is_some() {
            retry = FIRST_RETRY;
        }
        let kind = T::Of::plural(&());
        match result {
            Ok(()) if has_worked => continue,
            Ok(()) => {}
            Err(error) if error.is::<Expired>() => {
                debug!(%kind, "listing again");
                version = None;
            }
            Err(error) => warn!(%kind, error = %error.root_cause(), "cannot watch; trying again"),
        }
        sleep(retry.mul_f64(rand::random_range(0.5..1.0))).await;
        retry = (retry * 2).min(LONGEST_RETRY);
    }
}

struct Source {
    client: kube::Client,
    path: String,
    filter: Filter,
}

impl Source {
    /// Returns the version of the list.
    ///
    /// The first may come from the server's cache, which is cheap and no further behind than its watches.
    /// A later one has to be consistent, or another server could take our caches back in time.
    async fn list<T: View>(&self, is_first: bool, see: &mut impl FnMut(Seen<T>)) -> anyhow::Result<String> {
        see(Seen::Listing);
        let mut from = is_first.then(|| ("resourceVersion", "0".to_owned()));
        loop {
            let mut query = vec![("limit", "500")];
            query.extend(from.as_ref().map(|(key, value)| (*key, value.as_str())));
            let (mut body, mut splitter) = (self.get(&query).await?, Splitter::default());
            let mut item = |json: &str| see(Seen::Applied(decode(json)));
            while let Some(bytes) = next_bytes(&mut body).await? {
                splitter.push(&bytes, &mut item);
            }
            let meta = splitter.finish(item)?;
            if meta.next.is_empty() {
                see(Seen::Listed);
                return Ok(meta.resource_version);
            }
            from = Some(("continue", meta.next));
        }
    }

    /// Follows one watch to its end, keeping `version` at the last event.
    async fn follow<T: View>(
        &self,
        version: &mut String,
        see: &mut impl FnMut(Seen<T>),
    ) -> anyhow::Result<()> {
        let query = [
            ("watch", "true"),
            ("timeoutSeconds", "290"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
        ];
        let (mut body, mut line) = (self.get(&query).await?, Vec::new());
        while let Some(bytes) = next_bytes(&mut body).await? {
            let mut rest = &bytes[..];
            while rest.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                match Event::read(str::from_utf8(&line)?)? {
                    Event::At(next, seen) => {
                        // An empty version would mean "from now on", and lose what lies between.
                        if !next.is_empty() {
                            *version = next;
                        }
                        seen.into_iter().for_each(&mut *see);
                    }
                    Event::Error(status) if status.code == StatusCode::GONE => bail!(Expired),
                    Event::Error(status) => bail!(status.message),
                }
                line.clear();
            }
        }
        Ok(())
    }

    async fn get(&self, query: &[(&str, &str)]) -> anyhow::Result<Body> {
        let selector = match self.filter {
            Filter::All => None,
            Filter::Labels(labels) => Some(("labelSelector", labels)),
            Filter::Fields(fields) => Some(("fieldSelector", fields)),
        };
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query)
            .extend_pairs(selector)
            .finish();
        let request = http::Request::get(format!("{}?{query}", self.path)).body(Body::empty())?;
        let response = self.client.send(request).await?;
        match response.status() {
            code if code.is_success() => Ok(response.into_body()),
            StatusCode::GONE => bail!(Expired),
            code => {
                let answer = response.into_body().collect_bytes().await?;
                let message = serde_json::from_slice(&answer).map(|status: Status| status.message);
                Err(anyhow!("HTTP {code}: {}", message.unwrap_or_default()))
            }
        }
    }
}

async fn next_bytes(body: &mut Body) -> kube::Result<Option<Bytes>> {
    // A long list is always ready, and must not keep other tasks waiting.
    consume_budget().await;
    Ok(body.frame().await.transpose()?.map(|frame| frame.into_data().unwrap_or_default()))
}
