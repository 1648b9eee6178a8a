//! What is watched, and what a watch reports.

use jobset_api::keys;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// A kind of object that the engine follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are Kubernetes' kinds")]
pub enum Watch {
    JobSets,
    Jobs,
    Pods,
    Services,
    Nodes,
    PriorityClasses,
    Workloads,
    /// Kubernetes' own.
    PodGroups,
    CoschedulingPodGroups,
    VolcanoPodGroups,
}

/// How to ask the API server for a [`Watch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WatchSpec {
    /// The kind in lower case, for logs and metrics.
    pub label: &'static str,
    /// The path of its group and version, such as `/apis/batch/v1`.
    pub api: &'static str,
    /// The resource's name.
    pub plural: &'static str,
    /// Whether its objects are in namespaces.
    pub namespaced: bool,
    /// The `labelSelector` parameter.
    pub label_selector: Option<&'static str>,
    /// The `fieldSelector` parameter. It only saves traffic, so leave it off where the server refuses it.
    pub field_selector: Option<&'static str>,
    /// Whether passes wait for its first list.
    pub need: Need,
}

/// Whether passes wait for the first list of a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Need {
    /// No plan is right without it.
    Required,
    /// They wait until it is listed, or known to be [`WatchEvent::Unavailable`].
    IfAvailable,
    /// No plan reads it.
    Optional,
    /// It is watched only from [`Output::StartWatch`](crate::Output::StartWatch) on, and only the sets that
    /// need it wait.
    OnDemand,
}

impl Watch {
    /// Every watch that a driver runs from its start.
    pub const ALL: &[Self] =
        &[Self::JobSets, Self::Jobs, Self::Pods, Self::Services, Self::Nodes, Self::PriorityClasses];

    /// The watches that a driver starts when it is told to, so that a cluster without gangs pays nothing.
    pub const ON_DEMAND: &[Self] =
        &[Self::Workloads, Self::PodGroups, Self::CoschedulingPodGroups, Self::VolcanoPodGroups];

    /// How to ask for it.
    pub const fn spec(self) -> WatchSpec {
        let label_selector = Some(keys::JOBSET_NAME);
        match self {
            Self::JobSets => WatchSpec::all("jobset", "/apis/jobset.x-k8s.io/v1alpha2", "jobsets"),
            Self::Jobs => WatchSpec { label_selector, ..WatchSpec::all("job", "/apis/batch/v1", "jobs") },
            Self::Pods => WatchSpec { label_selector, ..WatchSpec::all("pod", "/api/v1", "pods") },
            // The Service carries no label, so this is the narrowest filter. It came in Kubernetes 1.31.
            Self::Services => WatchSpec {
                field_selector: Some("spec.clusterIP=None"),
                ..WatchSpec::all("service", "/api/v1", "services")
            },
            Self::Nodes => WatchSpec {
                namespaced: false,
                need: Need::IfAvailable,
                ..WatchSpec::all("node", "/api/v1", "nodes")
            },
            Self::PriorityClasses => WatchSpec {
                namespaced: false,
                need: Need::Optional,
                ..WatchSpec::all("priorityclass", "/apis/scheduling.k8s.io/v1", "priorityclasses")
            },
            Self::Workloads => {
                WatchSpec::on_demand("workload", "/apis/scheduling.k8s.io/v1beta1", "workloads")
            }
            Self::PodGroups => {
                WatchSpec::on_demand("podgroup", "/apis/scheduling.k8s.io/v1beta1", "podgroups")
            }
            Self::CoschedulingPodGroups => {
                WatchSpec::on_demand("podgroup", "/apis/scheduling.x-k8s.io/v1alpha1", "podgroups")
            }
            Self::VolcanoPodGroups => {
                WatchSpec::on_demand("podgroup", "/apis/scheduling.volcano.sh/v1beta1", "podgroups")
            }
        }
    }
}

impl WatchSpec {
    const fn all(label: &'static str, api: &'static str, plural: &'static str) -> Self {
        let need = Need::Required;
        Self { label, api, plural, namespaced: true, label_selector: None, field_selector: None, need }
    }

    const fn on_demand(label: &'static str, api: &'static str, plural: &'static str) -> Self {
        Self {
            need: Need::OnDemand,
            label_selector: Some(keys::JOBSET_NAME),
            ..Self::all(label, api, plural)
        }
    }

    /// The path of the collection, in one namespace or in all.
    pub fn path(&self, namespace: Option<&str>) -> String {
        match namespace {
            Some(namespace) if self.namespaced => {
                format!("{}/namespaces/{namespace}/{}", self.api, self.plural)
            }
            Some(_) | None => format!("{}/{}", self.api, self.plural),
        }
    }
}

/// What a watch reports.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WatchEvent<T> {
    /// A list begins. It reports no deletions: what it leaves out is gone.
    ListStarted,
    /// An object is in the list, or was added or changed.
    Applied(T),
    /// An object was deleted, or no longer matches the selector. This is its last state.
    Deleted(T),
    /// The list is complete.
    ListEnded,
    /// The cluster does not serve this kind, or does not let us read it. A list may follow later.
    Unavailable,
}

impl<T> WatchEvent<T> {
    /// The same event, about another form of its object.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> WatchEvent<U> {
        match self {
            Self::ListStarted => WatchEvent::ListStarted,
            Self::Applied(object) => WatchEvent::Applied(convert(object)),
            Self::Deleted(object) => WatchEvent::Deleted(convert(object)),
            Self::ListEnded => WatchEvent::ListEnded,
            Self::Unavailable => WatchEvent::Unavailable,
        }
    }
}

/// An object's view, or why it has none. One object that does not decode must hold up no other.
pub type Decoded<T> = Result<T, Box<Undecodable>>;

/// An object that does not fit its view.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Undecodable {
    /// Which object it is.
    pub identity: Identity,
    /// The field at fault, and what is wrong with it.
    pub error: String,
}

/// The part of an object that the API server itself vouches for.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are those of Kubernetes' metadata")]
pub struct Identity {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
}

impl Identity {
    /// Reads it from a whole object. It is empty if the text is no object.
    pub fn of(json: &str) -> Self {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        serde_json::from_str(json).map(|head: Head| head.metadata).unwrap_or_default()
    }
}

/// Reads an object as the API server sends it.
pub fn decode<T: DeserializeOwned>(json: &str) -> Decoded<T> {
    serde_json::from_str(json).map_err(|plain| {
        // Tracking the path is slow, so only a second reading does it.
        let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        let error = traced.err().map_or_else(|| plain.to_string(), |error| error.to_string());
        Box::new(Undecodable { identity: Identity::of(json), error })
    })
}
