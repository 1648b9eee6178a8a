//! Events, sent in the background so that they never hold up a Job.

mod backlog;

use std::{collections::HashMap, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use http::{Request, header};
use http_body_util::BodyExt;
use jiff::Timestamp;
use jobset_api::{JobSet, keys};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::{Resource, core::Status};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep},
};
use tracing::{debug, warn};

use self::backlog::Backlog;

/// Few, so that Events take a small share of the rate limit while Jobs need it.
const OPEN_REQUESTS: usize = 4;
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Event {
    pub subject: Subject,
    pub warning: bool,
    pub reason: String,
    pub note: String,
    /// Whether repeats count up one Event, as those of a refusal do.
    pub folds: bool,
}

/// Takes Events without waiting. The sender ends once every clone is dropped and the backlog is sent.
#[derive(Clone)]
pub(super) struct Recorder(mpsc::UnboundedSender<Pending>);

impl Recorder {
    pub(super) fn start(client: &kube::Client, tasks: &mut JoinSet<()>) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "controller".into());
        let sender = Sender {
            client: client.clone(),
            instance: cut(format!("{}-{host}", keys::FIELD_MANAGER), REASON_BYTES),
            series: HashMap::new(),
            series_pruned: Instant::now(),
            serial: 0,
        };
        // The sender empties this channel into its backlog, which is what has the limits.
        let (recorder, events) = mpsc::unbounded_channel();
        tasks.spawn(sender.run(events));
        Self(recorder)
    }

    pub(super) fn record(&self, event: Event) {
        let event =
            Event { reason: cut(event.reason, REASON_BYTES), note: cut(event.note, NOTE_BYTES), ..event };
        // It fails only once the process is stopping.
        _ = self.0.send(Pending { event, time: Timestamp::now(), write: None, retries: 0 });
    }
}

struct Pending {
    event: Event,
    time: Timestamp,
    /// Chosen at the first try. A retry repeats it, so it cannot make a second Event or count twice.
    write: Option<Write>,
    retries: usize,
}

enum Write {
    Create { name: String },
    SetCount { name: String, count: i32 },
}

enum WriteError {
    /// No answer, or one that may be different next time.
    Transient(String),
    Refused(Box<Status>),
}

/// An Event that repeats.
struct Series {
    name: String,
    count: i32,
    last: Instant,
}

struct Sender {
    client: kube::Client,
    instance: String,
    series: HashMap<Event, Series>,
    series_pruned: Instant,
    /// The number in the last name.
    serial: u64,
}

impl Sender {
    async fn run(mut self, mut events: mpsc::UnboundedReceiver<Pending>) {
        let mut backlog = Backlog::<Pending>::new();
        let mut requests = FuturesUnordered::new();
        // A retry waits here and not among the requests, where it would hold up other sets.
        let mut delayed = FuturesUnordered::new();
        loop {
            while requests.len() < OPEN_REQUESTS
                && let Some(mut pending) = backlog.pop()
            {
                let (client, request) = (self.client.clone(), self.request(&mut pending));
                requests.push(async move { (send(&client, request).await, pending) });
            }
            tokio::select! {
                Some(pending) = events.recv() => {
                    if let Err(Pending { event, .. }) = backlog.push(pending.event.subject.uid.clone(), pending) {
                        let name = &*event.subject.name;
                        warn!(name, event.reason, event.note, "dropped an Event: too many are waiting");
                    }
                }
                Some((result, mut pending)) = requests.next() => match self.retry_delay(&mut pending, result) {
                    Some(delay) => delayed.push(async move {
                        sleep(delay).await;
                        pending
                    }),
                    None => backlog.done(&pending.event.subject.uid),
                },
                Some(pending) = delayed.next() => backlog.retry(pending.event.subject.uid.clone(), pending),
                else => return,
            }
        }
    }

    fn request(&mut self, pending: &mut Pending) -> http::Result<Request<kube::client::Body>> {
        let Pending { event, time, write, .. } = pending;
        let path = format!("/apis/events.k8s.io/v1/namespaces/{}/events", event.subject.namespace);
        let (request, media_type, body) = match write.get_or_insert_with(|| self.choose_write(event, *time)) {
            Write::Create { name } => {
                (Request::post(path), "application/json", self.manifest(event, name, *time))
            }
            Write::SetCount { name, count } => (
                Request::patch(format!("{path}/{name}")),
                "application/merge-patch+json",
                json!({"series": {"count": count, "lastObservedTime": MicroTime(*time)}}),
            ),
        };
        request.header(header::CONTENT_TYPE, media_type).body(body.to_string().into_bytes().into())
    }

    fn choose_write(&mut self, event: &Event, time: Timestamp) -> Write {
        let now = Instant::now();
        if now - self.series_pruned > SERIES_LIFE / 10 {
            self.series.retain(|_, series| now - series.last < SERIES_LIFE);
            self.series_pruned = now;
        }
        if let Some(series) = self.series.get_mut(event) {
            series.count = series.count.saturating_add(1);
            series.last = now;
            return Write::SetCount { name: series.name.clone(), count: series.count };
        }
        // `kubectl describe` lists these Events by name, so names rise with time.
        self.serial = u64::try_from(time.as_nanosecond()).unwrap_or(0).max(self.serial + 1);
        let name = name(&event.subject.name, self.serial);
        if event.folds {
            self.series.insert(event.clone(), Series { name: name.clone(), count: 1, last: now });
        }
        Write::Create { name }
    }

    /// Takes in the result of a try, and says when to try again, if at all.
    fn retry_delay(&mut self, pending: &mut Pending, result: Result<(), WriteError>) -> Option<Duration> {
        match result {
            Ok(()) => {}
            Err(WriteError::Transient(message)) => {
                if let Some(&delay) = RETRY_DELAYS.get(pending.retries) {
                    pending.retries += 1;
                    return Some(delay);
                }
                warn!(message, "cannot write an Event");
            }
            Err(WriteError::Refused(status)) => match (status.code, &pending.write) {
                // The server expires Events, and one that is gone is made again.
                (404, Some(Write::SetCount { .. })) => {
                    self.series.remove(&pending.event);
                    pending.write = None;
                    return Some(Duration::ZERO);
                }
                // The namespace is gone, or an earlier try was carried out after all.
                (404 | 409, _) => debug!(message = status.message, "an Event was not written"),
                _ => warn!(message = status.message, "cannot write an Event"),
            },
        }
        None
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
}

async fn send(
    client: &kube::Client,
    request: http::Result<Request<kube::client::Body>>,
) -> Result<(), WriteError> {
    let exchange = async {
        let (head, body) = client.send(request?).await?.into_parts();
        anyhow::Ok((head.status, body.collect().await?.to_bytes()))
    };
    let (code, body) =
        exchange.await.map_err(|error| WriteError::Transient(error.root_cause().to_string()))?;
    if code.is_success() {
        return Ok(());
    }
    match serde_json::from_slice::<Status>(&body) {
        Ok(status) if matches!(status.code, 429 | 500..) => Err(WriteError::Transient(status.message)),
        Ok(status) if status.code == code.as_u16() => Err(WriteError::Refused(status.into())),
        // Not from the API server: a proxy's 404 must not pass for an Event that has expired.
        Ok(_) | Err(_) => Err(WriteError::Transient(format!("HTTP {code}"))),
    }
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
    use std::{convert::Infallible, sync::Arc};

    use kube::client::Body;
    use parking_lot::Mutex;

    use super::*;

    fn event(set: &str, folds: bool) -> Event {
        let subject = Subject { namespace: set.into(), name: set.into(), uid: set.into() };
        Event { subject, warning: true, reason: "Failed".into(), note: String::new(), folds }
    }

    /// Records `events` against a server that answers with `code` for the method and the namespace.
    /// Returns each request as its method, its namespace and its body.
    async fn requests(events: Vec<Event>, code: fn(&str, &str) -> u16) -> Vec<(String, String, Value)> {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let server = tower::service_fn(move |request: Request<Body>| {
            let log = log.clone();
            async move {
                let method = request.method().to_string();
                let namespace = request.uri().path().split('/').nth(5).unwrap().to_owned();
                let code = code(&method, &namespace);
                let body = request.into_body().collect_bytes().await.unwrap();
                log.lock().push((method, namespace, serde_json::from_slice(&body).unwrap()));
                sleep(Duration::from_millis(5)).await;
                let status = json!({"status": "Failure", "code": code}).to_string().into_bytes();
                Ok::<_, Infallible>(http::Response::builder().status(code).body(Body::from(status)).unwrap())
            }
        });
        let mut tasks = JoinSet::new();
        let recorder = Recorder::start(&kube::Client::new(server, "default"), &mut tasks);
        for event in events {
            recorder.record(event);
        }
        drop(recorder);
        tasks.join_all().await;
        seen.lock().clone()
    }

    #[tokio::test(start_paused = true)]
    async fn sets_with_many_events_or_failing_writes_hold_up_no_other() {
        let mut events = Vec::new();
        for number in 0..OPEN_REQUESTS {
            events.extend(vec![event(&format!("large-{number}"), false); 100]);
            events.push(event(&format!("failing-{number}"), false));
        }
        events.push(event("small", false));
        let sent = requests(events, |_, set| if set.starts_with("failing") { 503 } else { 201 }).await;
        let position = sent.iter().position(|(_, set, _)| set == "small").unwrap();
        assert!(position <= 2 * OPEN_REQUESTS, "{position}");

        let tries: Vec<_> = sent.iter().filter(|(_, set, _)| set == "failing-0").collect();
        assert_eq!(tries, vec![tries[0]; 1 + RETRY_DELAYS.len()], "a retry repeats the same request");
        assert_eq!(sent.len(), OPEN_REQUESTS * (100 + tries.len()) + 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_repeat_counts_up_its_event_unless_that_has_expired() {
        let sent = requests(vec![event("a", true); 3], |_, _| 200).await;
        let counts: Vec<_> = sent.iter().map(|(.., body)| body["series"]["count"].as_i64()).collect();
        assert_eq!(counts, [None, Some(2), Some(3)]);

        let sent =
            requests(vec![event("a", true); 2], |method, _| if method == "PATCH" { 404 } else { 201 }).await;
        let methods: Vec<_> = sent.iter().map(|(method, ..)| method).collect();
        assert_eq!(methods, ["POST", "PATCH", "POST"]);
    }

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
