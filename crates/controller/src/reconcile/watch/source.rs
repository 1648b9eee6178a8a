//! One list or one watch of a collection, over HTTP.

use std::io::BufRead;

use anyhow::bail;
use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use jobset_engine::{Decoded, View, WatchEvent, WatchSpec, decode};
use kube::{client::Body, core::Status};
use tokio::time::Instant;

use super::{line::Line, list::Splitter};
use crate::reconcile::turns::Turn;

/// The server answered with an error.
#[derive(Debug, thiserror::Error)]
#[error("HTTP {code}: {message}")]
pub(super) struct Refused {
    pub code: StatusCode,
    message: String,
}

pub(super) struct Source {
    client: kube::Client,
    path: String,
    label_selector: Option<&'static str>,
    pub field_selector: Option<&'static str>,
    is_first_list: bool,
    turn: Turn,
}

impl Source {
    pub(super) fn new(client: kube::Client, spec: &WatchSpec, namespace: Option<&str>) -> Self {
        Self {
            client,
            path: spec.path(namespace),
            label_selector: spec.label_selector,
            field_selector: spec.field_selector,
            is_first_list: true,
            turn: Turn::default(),
        }
    }

    /// Returns the version of the list.
    ///
    /// The first may come from the server's cache, which is cheap and no further behind than its watches.
    /// A later one has to be consistent, or another server could take our caches back in time.
    pub(super) async fn list<T: View>(
        &mut self,
        see: &mut impl FnMut(WatchEvent<Decoded<T>>),
    ) -> anyhow::Result<String> {
        let mut query = vec![("limit", "500")];
        if std::mem::take(&mut self.is_first_list) {
            query.push(("resourceVersion", "0"));
        }
        // Before the request: an object that an answer shows from now on may be newer than the list.
        see(WatchEvent::ListStarted);
        let mut page = self.get(&query).await?;
        loop {
            let mut splitter = Splitter::default();
            let mut item = |json: &str| see(WatchEvent::Applied(decode(json)));
            while let Some(bytes) = next_bytes(&mut page).await? {
                let started = Instant::now();
                splitter.push(&bytes, &mut item);
                self.turn.spend(started.elapsed()).await;
            }
            let meta = splitter.finish(item)?;
            if meta.next.is_empty() {
                see(WatchEvent::ListEnded);
                return Ok(meta.resource_version);
            }
            page = self.get(&[("limit", "500"), ("continue", &meta.next)]).await?;
        }
    }

    /// Follows one watch to its end, keeping `version` at the last event.
    pub(super) async fn follow<T: View>(
        &mut self,
        version: &mut String,
        see: &mut impl FnMut(WatchEvent<Decoded<T>>),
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
                let started = Instant::now();
                match Line::read(str::from_utf8(&line)?)? {
                    Line::At(next, event) => {
                        // An empty version would mean "from now on", and lose what lies between.
                        if !next.is_empty() {
                            *version = next;
                        }
                        if let Some(event) = event {
                            see(event);
                        }
                    }
                    Line::Error(status) => {
                        let code = status.code.try_into().unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
                        bail!(Refused { code, message: status.message });
                    }
                }
                line.clear();
                self.turn.spend(started.elapsed()).await;
            }
        }
        Ok(())
    }

    async fn get(&self, query: &[(&str, &str)]) -> anyhow::Result<Body> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query)
            .extend_pairs(self.label_selector.map(|labels| ("labelSelector", labels)))
            .extend_pairs(self.field_selector.map(|fields| ("fieldSelector", fields)))
            .finish();
        let request = http::Request::get(format!("{}?{query}", self.path)).body(Body::empty())?;
        let response = self.client.send(request).await?;
        let code = response.status();
        if code.is_success() {
            return Ok(response.into_body());
        }
        let answer = response.into_body().collect_bytes().await?;
        let message = serde_json::from_slice(&answer).map(|status: Status| status.message);
        bail!(Refused { code, message: message.unwrap_or_default() })
    }
}

async fn next_bytes(body: &mut Body) -> kube::Result<Option<Bytes>> {
    Ok(body.frame().await.transpose()?.map(|frame| frame.into_data().unwrap_or_default()))
}
