//! Events, sent in the background so that they never hold up a Job.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use jiff::Timestamp;
use jobset_api::{JobSet, keys};
use jobset_planner::Verb;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Resource;
use serde_json::{Value, json};
use tokio::{sync::mpsc, task::JoinSet, time::Instant};
use tracing::{debug, warn};

use super::exchange::{self, Failure};

/// Each sender has one request open, so Events take a small share of the rate limit while Jobs need it.
const SENDERS: usize = 4;
/// How many Events one sender may have waiting. Room is allocated only as it is used.
const BACKLOG: usize = 8192;
const RETRY_DELAYS: [Duration; 4] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4), Duration::from_secs(16)];
/// A refusal that comes back after this long starts a new series.
const SERIES_LIFE: Duration = Duration::from_secs(30 * 60);
const NOTE_BYTES: usize = 1024;
const REASON_BYTES: usize = 128;

/// The set that an Event is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Subject {
    pub namespace: Box<str>,
    pub name: Box<str>,
    pub uid: Box<str>,
}

impl Subject {
    pub(super) fn of(set: &JobSet) -> Self {
        let text = |field: &Option<String>| field.as_deref().unwrap_or_default().into();
        Self {
            namespace: text(&set.metadata.namespace),
            name: text(&set.metadata.name),
            uid: text(&set.metadata.uid),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Event {
    pub subject: Subject,
    pub warning: bool,
    pub reason: String,
    pub note: String,
    /// Whether repeats count up one Event, as those of a refusal do.
    pub folds: bool,
}

/// Takes Events without waiting. The senders end once every clone is dropped and their backlog is sent.
#[derive(Clone)]
pub(super) struct Recorder {
    backlogs: [mpsc::Sender<(Event, Timestamp)>; SENDERS],
    hasher: RandomState,
}

impl Recorder {
    pub(super) fn start(client: &kube::Client, tasks: &mut JoinSet<()>) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "controller".into());
        let instance = cut(format!("{}-{host}", keys::FIELD_MANAGER), REASON_BYTES);
        let backlogs = std::array::from_fn(|_| {
            let (backlog, events) = mpsc::channel(BACKLOG);
            tasks.spawn(Sender { client: client.clone(), instance: instance.clone() }.run(events));
            backlog
        });
        Self { backlogs, hasher: RandomState::new() }
    }

    pub(super) fn record(&self, event: Event) {
        let event =
            Event { reason: cut(event.reason, REASON_BYTES), note: cut(event.note, NOTE_BYTES), ..event };
        // One set always has the same sender, which keeps its Events in order.
        let backlog = &self.backlogs[self.hasher.hash_one(&event.subject.uid) as usize % SENDERS];
        if let Err(mpsc::error::TrySendError::Full((event, _))) = backlog.try_send((event, Timestamp::now()))
        {
            warn!(
                name = &*event.subject.name,
                event.reason, event.note, "dropped an Event: too many are waiting"
            );
        }
    }
}

struct Sender {
    client: kube::Client,
    instance: String,
}

struct Series {
    name: String,
    count: i32,
    last: Instant,
}

impl Sender {
    async fn run(self, mut events: mpsc::Receiver<(Event, Timestamp)>) {
        let (mut series, mut swept) = (HashMap::<Event, Series>::new(), Instant::now());
        let mut serial = 0;
        while let Some((event, time)) = events.recv().await {
            let now = Instant::now();
            if now - swept > SERIES_LIFE / 10 {
                series.retain(|_, one| now - one.last < SERIES_LIFE);
                swept = now;
            }
            if let Some(one) = series.get_mut(&event) {
                (one.count, one.last) = (one.count.saturating_add(1), now);
                let patch = json!({"series": {"count": one.count, "lastObservedTime": MicroTime(time)}});
                let path = format!("{}/{}", path(&event), one.name);
                // The server expires Events, and one that is gone is made again.
                if self.send(Verb::MergePatch, &path, &patch).await != Some(404) {
                    continue;
                }
            }
            // `kubectl describe` lists these Events by name, so names rise with time.
            serial = u64::try_from(time.as_nanosecond()).unwrap_or(0).max(serial + 1);
            let name = name(&event.subject.name, serial);
            self.send(Verb::Post, &path(&event), &self.manifest(&event, &name, time)).await;
            if event.folds {
                series.insert(event, Series { name, count: 1, last: now });
            }
        }
    }

    fn manifest(&self, event: &Event, name: &str, time: Timestamp) -> Value {
        let set = &event.subject;
        json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": name},
            "eventTime": MicroTime(time),
            "reportingController": keys::FIELD_MANAGER,
            "reportingInstance": self.instance,
            "action": "Reconciling",
            "type": if event.warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "note": event.note,
            "regarding": {
                "apiVersion": JobSet::api_version(&()), "kind": JobSet::kind(&()),
                "namespace": set.namespace, "name": set.name, "uid": set.uid,
            },
        })
    }

    /// Returns the code of a refusal. Sending again is safe, since the name stays the same.
    async fn send(&self, verb: Verb, path: &str, body: &Value) -> Option<u16> {
        let mut delays = RETRY_DELAYS.into_iter();
        loop {
            let Failure { code, message, .. } =
                exchange::write(&self.client, verb, path, body).await.err()?;
            match (code, delays.next()) {
                (None | Some(429 | 500..), Some(delay)) => tokio::time::sleep(delay).await,
                (Some(404 | 409), _) => {
                    debug!(message, "an Event was not written");
                    return code;
                }
                _ => {
                    warn!(message, "cannot write an Event");
                    return code;
                }
            }
        }
    }
}

fn path(event: &Event) -> String {
    format!("/apis/events.k8s.io/v1/namespaces/{}/events", event.subject.namespace)
}

/// A DNS subdomain, however long the set's name is.
fn name(set: &str, unique: u64) -> String {
    format!("{}.{unique:016x}", set[..set.floor_char_boundary(236)].trim_end_matches(['.', '-']))
}

fn cut(mut text: String, bytes: usize) -> String {
    text.truncate(text.floor_char_boundary(bytes));
    text.shrink_to_fit();
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!([4, 3, 2].map(|bytes| cut("a€".into(), bytes)), ["a€", "a", "a"]);
    }

    #[test]
    fn names_stay_valid() {
        assert_eq!(name("set", 255), "set.00000000000000ff");
        assert_eq!(name(&"a".repeat(253), 0).len(), 253);
        assert_eq!(name(&format!("{}-b", "a".repeat(235)), 0), name(&"a".repeat(235), 0));
    }
}
