//! A watch that remembers every version of every object of one kind.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use jiff::Timestamp;
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use kube_runtime::watcher::{self, Event};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::JoinHandle;

use crate::api::{Api, Kind};
use crate::object::Object;
use crate::wait::{MEMORY_PAUSE, REQUEST_PAUSE, poll};

/// One event of a watch.
#[derive(Clone, Debug)]
pub struct Change {
    /// When it arrived here, which is never before it happened.
    pub seen: Timestamp,
    /// The object as it then was.
    pub object: Arc<Value>,
    /// Whether this is the first sight of the object.
    pub added: bool,
    /// Whether the object is now gone.
    pub removed: bool,
}

#[derive(Default)]
struct State {
    synced: bool,
    live: BTreeMap<String, Arc<Value>>,
    history: Vec<Change>,
}

impl State {
    fn record(&mut self, object: Arc<Value>, removed: bool) {
        let uid = object.uid().to_owned();
        let before = if removed { self.live.remove(&uid) } else { self.live.insert(uid, object.clone()) };
        self.history.push(Change { seen: Timestamp::now(), object, added: before.is_none(), removed });
    }
}

/// The objects of one kind in one namespace, and their history.
///
/// If the API server restarts or compacts, what came and went during the gap is missed.
pub struct Mirror {
    api: Api,
    kind: Kind,
    state: Arc<Mutex<State>>,
    task: JoinHandle<()>,
}

impl Mirror {
    /// Starts watching, and returns once nothing later can be missed.
    pub async fn start(api: &Api, kind: Kind) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let task = tokio::spawn(follow(api.clone(), kind, state.clone()));
        let synced = poll(MEMORY_PAUSE, async || state.lock().synced.then_some(())).await;
        assert!(synced.is_some(), "cannot list {}", kind.plural);
        Self { api: api.clone(), kind, state, task }
    }

    /// The objects as last seen, in order of name. This can lag behind the server.
    pub fn live(&self) -> Vec<Arc<Value>> {
        let mut objects: Vec<_> = self.state.lock().live.values().cloned().collect();
        objects.sort_by(|a, b| a.name().cmp(b.name()));
        objects
    }

    /// Every change in the server's order, after catching up with the server.
    pub async fn history(&self) -> Vec<Change> {
        let newest = self.api.list(self.kind).await.iter().map(Object::version).max();
        let caught_up = poll(MEMORY_PAUSE, async || {
            let history = &self.state.lock().history;
            (history.iter().map(|change| change.object.version()).max() >= newest).then(|| history.clone())
        });
        caught_up.await.unwrap_or_else(|| panic!("the watch on {} is stuck", self.kind.plural))
    }

    /// The earliest change that passes `test`, which must exist.
    pub async fn first(&self, what: &str, test: impl Fn(&Change) -> bool) -> Change {
        self.history().await.into_iter().find(test).unwrap_or_else(|| panic!("the watch never showed {what}"))
    }

    /// Every object that has existed, as it was created, oldest first.
    pub async fn created(&self) -> Vec<Arc<Value>> {
        self.history().await.into_iter().filter(|change| change.added).map(|change| change.object).collect()
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn follow(api: Api, kind: Kind, state: Arc<Mutex<State>>) {
    let resource =
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(kind.group, kind.version, ""), kind.plural);
    let objects = kube::Api::<DynamicObject>::namespaced_with(api.client, &api.namespace, &resource);
    let mut events = watcher::watcher(objects, watcher::Config::default()).boxed();
    let mut listed = HashSet::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(object)) => state.lock().record(plain(object), false),
            Ok(Event::Delete(object)) => state.lock().record(plain(object), true),
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => {
                let object = plain(object);
                listed.insert(object.uid().to_owned());
                state.lock().record(object, false);
            }
            Ok(Event::InitDone) => {
                let mut state = state.lock();
                let gone: Vec<_> =
                    state.live.values().filter(|old| !listed.contains(old.uid())).cloned().collect();
                gone.into_iter().for_each(|object| state.record(object, true));
                state.synced = true;
            }
            Err(_) => tokio::time::sleep(REQUEST_PAUSE).await,
        }
    }
}

fn plain(mut object: DynamicObject) -> Arc<Value> {
    object.metadata.managed_fields = None;
    Arc::new(serde_json::to_value(object).unwrap())
}
