//! The kinds of object that the planner reads and writes, and where each is served.

/// A kind of object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are Kubernetes' kinds")]
pub enum Kind {
    JobSet,
    Job,
    Pod,
    Service,
    PersistentVolumeClaim,
    Event,
    Workload,
    /// Kubernetes' own.
    PodGroup,
    CoschedulingPodGroup,
    VolcanoPodGroup,
}

impl Kind {
    /// An object's `apiVersion`.
    pub(crate) fn api_version(self) -> &'static str {
        match self {
            Self::JobSet => "jobset.x-k8s.io/v1alpha2",
            Self::Job => "batch/v1",
            Self::Pod | Self::Service | Self::PersistentVolumeClaim | Self::Event => "v1",
            Self::Workload | Self::PodGroup => "scheduling.k8s.io/v1beta1",
            Self::CoschedulingPodGroup => "scheduling.x-k8s.io/v1alpha1",
            Self::VolcanoPodGroup => "scheduling.volcano.sh/v1beta1",
        }
    }

    /// An object's `kind`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::JobSet => "JobSet",
            Self::Job => "Job",
            Self::Pod => "Pod",
            Self::Service => "Service",
            Self::PersistentVolumeClaim => "PersistentVolumeClaim",
            Self::Event => "Event",
            Self::Workload => "Workload",
            Self::PodGroup | Self::CoschedulingPodGroup | Self::VolcanoPodGroup => "PodGroup",
        }
    }

    /// The path of a namespace's objects. Each of these kinds has a regular plural.
    pub(super) fn collection(self, namespace: &str) -> String {
        let version = self.api_version();
        let root = if version.contains('/') { "apis" } else { "api" };
        format!("/{root}/{version}/namespaces/{namespace}/{}s", self.name().to_lowercase())
    }
}
