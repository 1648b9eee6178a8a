//! The objects, with only the fields that somebody reads.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use jobset_api::{JobSet, JobTemplate};
use serde_json::Value;

use crate::time::Micros;

pub(crate) const GRACE_SECONDS: i64 = 4;

/// A UID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(pub(super) u32);

impl Id {
    pub(crate) fn parse(uid: &str) -> Option<Self> {
        uid.strip_prefix('u')?.parse().ok().map(Self)
    }

    pub(crate) fn of_set(set: &JobSet) -> Self {
        set.metadata.uid.as_deref().and_then(Self::parse).unwrap_or_default()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "u{}", self.0)
    }
}

#[derive(Clone)]
pub(crate) enum Object {
    Set(Rc<JobSet>),
    Job(Rc<Job>),
    Pod(Rc<Pod>),
    Service(Rc<Service>),
}

/// The index and the attempt that a Job's labels claim.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) entry: usize,
    pub(crate) index: usize,
    /// `restart-attempt` and `job-restart-attempt`.
    pub(crate) attempt: (i32, i32),
}

/// The labels that are read or selected on, and the same as the inside of a JSON object.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Labels {
    pub(super) pairs: Vec<(&'static str, String)>,
    pub(super) json: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Job {
    pub(crate) id: Id,
    pub(crate) name: Rc<str>,
    pub(crate) version: u64,
    pub(crate) owner: Option<Id>,
    pub(crate) place: Place,
    pub(crate) labels: Rc<Labels>,
    pub(crate) pod_labels: Rc<Labels>,
    /// The controller's own annotations.
    pub(crate) notes: Rc<BTreeMap<String, String>>,
    pub(crate) deleted: Option<Micros>,
    /// It has the `foregroundDeletion` finalizer.
    pub(crate) foreground: bool,

    pub(crate) template: Rc<Value>,
    pub(crate) suspend: bool,
    /// Both `parallelism` and `completions`.
    pub(crate) size: u32,
    pub(crate) ttl: Option<i64>,

    pub(crate) started: Option<Micros>,
    pub(crate) active: u32,
    pub(crate) ready: u32,
    /// A bit for each pod index that has succeeded.
    pub(crate) done: u32,
    /// It has the condition `Suspended`.
    pub(crate) halted: bool,
    pub(crate) end: Option<End>,
    /// When it got its final condition.
    pub(crate) finished: Option<Micros>,
}

impl Job {
    pub(crate) fn is_ready(&self) -> bool {
        self.finished.is_none() && !self.suspend && self.ready + self.done.count_ones() >= self.size
    }

    /// Whether it has the part of the pod template that the user edits.
    pub(crate) fn follows(&self, template: &JobTemplate) -> bool {
        let pool = |pod: &Value| pod["spec"]["nodeSelector"]["pool"].clone();
        pool(&self.template) == pool(&template.to_value()["spec"]["template"])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Succeeded,
    Failed(Micros, Cause),
}

/// Why a Job really failed, which the controller has to work out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Pod(Id, Blow),
    /// Its own `activeDeadlineSeconds`.
    Deadline,
    /// The Job controller counted the pods that a suspension killed.
    Suspension,
    /// It counted the pods that the Job's deletion killed.
    Deletion,
}

impl Cause {
    pub(crate) fn reason(self) -> &'static str {
        if self == Self::Deadline { "DeadlineExceeded" } else { "BackoffLimitExceeded" }
    }
}

/// A pod's own failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blow {
    Exit(i32),
    Preempted,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pod {
    pub(crate) id: Id,
    pub(crate) version: u64,
    pub(crate) job: Id,
    /// Those of its Job.
    pub(crate) owner: Option<Id>,
    pub(crate) place: Place,
    pub(crate) labels: Rc<Labels>,
    pub(crate) index: u32,
    pub(crate) created: Micros,
    pub(crate) deleted: Option<Micros>,
    pub(crate) grace: i64,
    /// It has the Job controller's finalizer.
    pub(crate) tracked: bool,
    pub(crate) phase: PodPhase,
    pub(crate) blow: Option<Blow>,
}

impl Pod {
    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.phase, PodPhase::Exited(..))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PodPhase {
    Pending,
    Running,
    /// When, and with which code.
    Exited(Micros, i32),
}

pub(crate) struct Service {
    pub(crate) id: Id,
    pub(crate) owner: Id,
}
