//! The watched kinds that belong to a set. A new one needs an `impl` here, and a variant of [`Watch`].

use jiff::Timestamp;
use jobset_planner::{Change, Job, Kind, Pod, Service, Tracker};

use crate::watch::Watch;

/// A kind of object that a tracker holds. Public only because [`View`](crate::View) names it.
pub trait Owned: Clone + Send + 'static {
    const WATCH: Watch;
    const KIND: Kind;

    fn name_and_uid(&self) -> (&str, &str);
    fn applied(self, tracker: &mut Tracker, now: Timestamp) -> Option<Change>;
    fn deleted(self, tracker: &mut Tracker, now: Timestamp) -> Option<Change>;

    /// Its resourceVersion, or 0 if the view has none.
    fn version(&self) -> u64 {
        0
    }

    /// The owner between it and its set, which is empty if there is none. `None` if no tracker wants it.
    fn parent(&self) -> Option<&str> {
        Some("")
    }

    /// The node that it is on.
    fn node(&self) -> Option<&str> {
        None
    }

    /// The view by which its former tracker finds it, after it has changed hands.
    fn disowned(self) -> Self {
        self
    }
}

impl Owned for Job {
    const WATCH: Watch = Watch::Jobs;
    const KIND: Kind = Kind::Job;

    fn name_and_uid(&self) -> (&str, &str) {
        (&self.id.name, &self.id.uid)
    }

    fn applied(self, tracker: &mut Tracker, now: Timestamp) -> Option<Change> {
        tracker.observe_job(self, now)
    }

    fn deleted(self, tracker: &mut Tracker, now: Timestamp) -> Option<Change> {
        tracker.job_deleted(self, now)
    }

    fn version(&self) -> u64 {
        self.version
    }
}

impl Owned for Pod {
    const WATCH: Watch = Watch::Pods;
    const KIND: Kind = Kind::Pod;

    fn name_and_uid(&self) -> (&str, &str) {
        (&self.id.name, &self.id.uid)
    }

    fn applied(self, tracker: &mut Tracker, _: Timestamp) -> Option<Change> {
        tracker.observe_pod(self)
    }

    fn deleted(self, tracker: &mut Tracker, _: Timestamp) -> Option<Change> {
        tracker.pod_deleted(self)
    }

    fn version(&self) -> u64 {
        self.version
    }

    fn parent(&self) -> Option<&str> {
        self.job.as_deref()
    }

    fn node(&self) -> Option<&str> {
        self.node.as_deref()
    }

    fn disowned(mut self) -> Self {
        self.job = None;
        self
    }
}

impl Owned for Service {
    const WATCH: Watch = Watch::Services;
    const KIND: Kind = Kind::Service;

    fn name_and_uid(&self) -> (&str, &str) {
        (&self.name, &self.uid)
    }

    fn applied(self, tracker: &mut Tracker, _: Timestamp) -> Option<Change> {
        tracker.observe_service(self)
    }

    fn deleted(self, tracker: &mut Tracker, _: Timestamp) -> Option<Change> {
        tracker.service_deleted(&self)
    }

    /// Before Kubernetes 1.31 the watch shows every Service, also one that a user has given to the set.
    fn parent(&self) -> Option<&str> {
        self.headless.then_some("")
    }
}
