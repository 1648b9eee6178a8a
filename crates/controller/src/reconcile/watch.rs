//! Watches that decode into slim views, and that no single object can break.

use std::{borrow::Cow, fmt, future::ready, time::Duration};

use futures::{Stream, StreamExt};
use kube::{
    Api, Resource,
    core::{DynamicResourceScope, ObjectMeta},
};
use kube_runtime::watcher::{self, Event};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tracing::{debug, warn};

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

pub(super) type Decoded<T> = Result<T, Box<Undecodable>>;

/// An object that does not fit its view.
#[derive(Clone, Debug)]
pub(super) struct Undecodable {
    pub identity: Identity,
    pub error: String,
}

/// The part of an object that the API server itself vouches for.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Identity {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
}

impl Identity {
    fn of(json: &str) -> Self {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        serde_json::from_str(json).map(|head: Head| head.metadata).unwrap_or_default()
    }
}

/// A view of the objects of one kind.
pub(super) trait View: DeserializeOwned + Clone + Send + 'static {
    type Of: Resource<DynamicType = ()>;

    /// The resourceVersion, if the view keeps it. That saves reading the object twice.
    fn resource_version(&self) -> Option<String> {
        None
    }
}

/// Lists in pages and then watches, for ever, and lists again whenever the server requires it.
pub(super) fn watch<T: View>(
    client: kube::Client,
    namespace: Option<&str>,
    config: watcher::Config,
) -> impl Stream<Item = Seen<T>> + Send + use<T> {
    let api: Api<Guarded<T>> = match namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &()),
        None => Api::all(client),
    };
    let afresh = move || {
        watcher::watcher(api.clone(), config.clone()).take_while(|item| ready(!is_refused_as_gone(item)))
    };
    let events = futures::stream::repeat_with(afresh).flatten().boxed();
    futures::stream::unfold((events, FIRST_RETRY), async |(mut events, mut retry)| {
        loop {
            let seen = match events.next().await? {
                // This comes before each try at a list, so it is no sign of recovery.
                Ok(Event::Init) => return Some((Seen::Listing, (events, retry))),
                Ok(Event::InitApply(object) | Event::Apply(object)) => Seen::Applied(object.view),
                Ok(Event::Delete(object)) => Seen::Deleted(object.view),
                Ok(Event::InitDone) => Seen::Listed,
                Err(error) => {
                    report(&T::Of::plural(&()), &error);
                    tokio::time::sleep(retry.mul_f64(rand::random_range(0.5..1.0))).await;
                    retry = (retry * 2).min(LONGEST_RETRY);
                    continue;
                }
            };
            return Some((seen, (events, FIRST_RETRY)));
        }
    })
}

/// Whether a watch got 410 as its HTTP status. kube's watcher lists again only for one that comes as an
/// event, and would ask for the expired version for ever.
fn is_refused_as_gone<T>(item: &watcher::Result<T>) -> bool {
    matches!(item, Err(watcher::Error::WatchStartFailed(kube::Error::Api(status))) if status.code == 410)
}

fn report(kind: &str, error: &watcher::Error) {
    match error {
        watcher::Error::WatchError(status) if status.code == 410 => debug!(kind, "listing again"),
        _ => warn!(kind, %error, "cannot watch; trying again"),
    }
}

/// What kube's watcher is given to decode. It always succeeds, and keeps no metadata but the version.
#[derive(Clone)]
struct Guarded<T> {
    metadata: ObjectMeta,
    view: Decoded<T>,
}

impl<'de, T: View> Deserialize<'de> for Guarded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        let view = decode::<T>(json);
        let version = view.as_ref().ok().and_then(T::resource_version);
        let resource_version = version.or_else(|| Some(Identity::of(json).resource_version));
        Ok(Self { metadata: ObjectMeta { resource_version, ..ObjectMeta::default() }, view })
    }
}

pub(super) fn decode<T: DeserializeOwned>(json: &str) -> Decoded<T> {
    serde_json::from_str(json).map_err(|plain| {
        // Tracking the path is slow, so only a second reading does it.
        let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        let error = traced.err().map_or_else(|| plain.to_string(), |error| error.to_string());
        Box::new(Undecodable { identity: Identity::of(json), error })
    })
}

impl<T> fmt::Debug for Guarded<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.metadata.resource_version.fmt(f)
    }
}

impl<T: View> Resource for Guarded<T> {
    type DynamicType = ();
    type Scope = DynamicResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        T::Of::kind(&())
    }

    fn group((): &()) -> Cow<'_, str> {
        T::Of::group(&())
    }

    fn version((): &()) -> Cow<'_, str> {
        T::Of::version(&())
    }

    fn plural((): &()) -> Cow<'_, str> {
        T::Of::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
