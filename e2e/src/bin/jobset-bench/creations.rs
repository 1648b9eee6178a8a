//! Notes when each Job or pod comes into being, from a watch on metadata alone.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::api::PartialObjectMeta;
use kube::{Resource, ResourceExt};
use kube_runtime::WatchStreamExt;
use kube_runtime::watcher::{self, Event};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

/// An object that was seen for the first time.
#[derive(Clone)]
pub(crate) struct Creation {
    pub name: String,
    pub at: Instant,
}

/// Creations by set and attempt, oldest first. The attempt is the set's restarts plus the Job's own.
#[derive(Default)]
pub(crate) struct Creations {
    by_attempt: Mutex<HashMap<(String, u32), Vec<Creation>>>,
}

impl Creations {
    /// Starts watching. The name of each object whose deletion has begun is sent to `deleting`.
    pub(crate) async fn start<K>(
        client: kube::Client,
        tasks: &mut JoinSet<()>,
        deleting: Option<mpsc::UnboundedSender<String>>,
    ) -> Arc<Self>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + Send + 'static,
    {
        let creations = Arc::new(Self::default());
        let (listed, is_listed) = oneshot::channel();
        let api = kube::Api::<PartialObjectMeta<K>>::all(client);
        let mut events = watcher::watcher(api, watcher::Config::default()).default_backoff().boxed();
        let writer = creations.clone();
        tasks.spawn(async move {
            let (mut seen, mut listed) = (HashSet::new(), Some(listed));
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::Apply(object) | Event::InitApply(object)) => {
                        if seen.insert((object.uid(), false)) {
                            writer.note(&object);
                        }
                        if let Some(deleting) = &deleting
                            && object.meta().deletion_timestamp.is_some()
                            && seen.insert((object.uid(), true))
                        {
                            let _ = deleting.send(object.name_any());
                        }
                    }
                    Ok(Event::InitDone) => drop(listed.take()),
                    _ => {}
                }
            }
        });
        let _: Result<(), _> = is_listed.await;
        creations
    }

    fn note(&self, object: &impl Resource) {
        let label = |key| object.labels().get(&format!("jobset.sigs.k8s.io/{key}")).cloned();
        let count = |key| label(key).and_then(|text| text.parse::<u32>().ok()).unwrap_or(0);
        let attempt = count("restart-attempt") + count("job-restart-attempt");
        let creation = Creation { name: object.name_any(), at: Instant::now() };
        let set = label("jobset-name").unwrap_or_default();
        self.by_attempt.lock().entry((set, attempt)).or_default().push(creation);
    }

    /// The `count`th creation in an attempt of a set, counted from 1, if it has happened.
    pub(crate) fn nth(&self, set: &str, attempt: u32, count: u32) -> Option<Creation> {
        self.by_attempt.lock().get(&(set.to_owned(), attempt))?.get(count as usize - 1).cloned()
    }

    /// Waits for that creation. Its time is that of the watch event, so polling adds nothing to it.
    pub(crate) async fn until(&self, set: &str, attempt: u32, count: u32) -> Creation {
        let deadline = Instant::now() + crate::rig::PATIENCE;
        loop {
            if let Some(creation) = self.nth(set, attempt, count) {
                return creation;
            }
            assert!(Instant::now() < deadline, "{set} never had {count} objects in attempt {attempt}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}
