//! Typed views of the stored objects, with what really happened to them.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use jobset_api::{JobSetSpec, JobSetStatus, JobTemplate, RestartStrategy, SpecExtensions, StatusExtensions};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::Value;

use crate::manifest::{NAME, REPLICATED_JOBS};
use crate::time::Micros;

pub(crate) const GRACE_SECONDS: i64 = 4;
pub(super) const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";

/// An object as the API server holds it.
pub(crate) type Stored = Arc<jobset_memory_api::Object>;

/// A UID. Later objects have higher ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(pub(super) u32);

impl Id {
    /// Reads a UID that the server made.
    pub(crate) fn of(uid: &str) -> Self {
        Self(uid.trim_start_matches('u').parse().unwrap_or_default())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "u{}", self.0)
    }
}

#[derive(Clone)]
pub(crate) enum Object {
    Set(Rc<Set>),
    Job(Rc<Job>),
    Pod(Rc<Pod>),
    /// Such as the Service.
    Other(Stored),
}

impl Object {
    /// The set that it is or really belongs to.
    pub(crate) fn set(&self) -> Option<Id> {
        match self {
            Self::Set(set) => Some(set.id),
            Self::Job(job) => job.owner,
            Self::Pod(pod) => pod.owner,
            Self::Other(stored) => stored.controller().map(|owner| Id::of(&owner.uid)),
        }
    }

    pub(crate) fn stored(&self) -> &Stored {
        match self {
            Self::Set(set) => &set.stored,
            Self::Job(job) => &job.stored,
            Self::Pod(pod) => &pod.stored,
            Self::Other(stored) => stored,
        }
    }
}

pub(crate) struct Set {
    pub(crate) stored: Stored,
    pub(crate) id: Id,
    pub(crate) spec: Rc<JobSetSpec>,
    pub(crate) extensions: Rc<SpecExtensions>,
    pub(crate) status: JobSetStatus,
    pub(crate) status_extensions: StatusExtensions,
}

impl Set {
    /// The `failedIndexes` of the last replicated Job, which is the sweep if there is one.
    pub(crate) fn failed_in_sweep(&self) -> &str {
        self.status.replicated_jobs_status.last().map_or("", |last| &last.failed_indexes)
    }

    pub(crate) fn uses(&self, strategy: RestartStrategy) -> bool {
        self.spec.failure_policy.as_ref().is_some_and(|policy| policy.restart_strategy == strategy)
    }
}

/// Whether a list such as `0,2-5` has an index.
pub(crate) fn lists_index(ranges: &str, index: usize) -> bool {
    ranges.split(',').any(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        first.parse().is_ok_and(|first: usize| first <= index)
            && last.parse().is_ok_and(|last: usize| index <= last)
    })
}

pub(crate) fn list_text(list: &IntOrString) -> String {
    match list {
        IntOrString::Int(index) => index.to_string(),
        IntOrString::String(ranges) => ranges.clone(),
    }
}

/// One attempt of one index, as a Job's labels claim it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct JobAttempt {
    /// Its position in `spec.replicatedJobs`.
    pub(crate) replicated_job: usize,
    pub(crate) index: usize,
    /// `restart-attempt` and `job-restart-attempt`.
    pub(crate) number: (i32, i32),
}

impl JobAttempt {
    /// The name of its Job.
    pub(crate) fn name(self) -> String {
        format!("{NAME}-{}-{}", REPLICATED_JOBS[self.replicated_job], self.index)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Job {
    pub(crate) stored: Stored,
    pub(crate) id: Id,
    /// The set that created it.
    pub(crate) owner: Option<Id>,
    pub(crate) attempt: JobAttempt,
    /// When its deletion was asked for.
    pub(crate) deleted: Option<Micros>,
    pub(crate) suspend: bool,
    /// Both `parallelism` and `completions`.
    pub(crate) size: u32,
    pub(crate) ttl: Option<i64>,
    /// Its `backoffLimit` is the highest possible, as in-place restart needs. Otherwise it is 0.
    pub(crate) replaces_pods: bool,
    pub(crate) status: JobStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct JobStatus {
    pub(crate) started: Option<Micros>,
    pub(crate) active: u32,
    pub(crate) ready: u32,
    /// A bit for each pod index that has succeeded.
    pub(crate) done: u32,
    /// It has the condition `Suspended`.
    pub(crate) suspension_confirmed: bool,
    pub(crate) end: Option<End>,
    /// When it got its final condition.
    pub(crate) finished: Option<Micros>,
}

impl Job {
    pub(crate) fn is_ready(&self) -> bool {
        let status = &self.status;
        status.finished.is_none() && !self.suspend && status.ready + status.done.count_ones() >= self.size
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.status.end, Some(End::Failed(..)))
    }

    pub(crate) fn pod_template(&self) -> &Value {
        &self.stored.spec["template"]
    }

    /// Whether it has the part of the pod template that the user edits.
    pub(crate) fn follows(&self, template: &JobTemplate) -> bool {
        let pool = |pod: &Value| pod["spec"]["nodeSelector"]["pool"].clone();
        pool(self.pod_template()) == pool(&template.to_value()["spec"]["template"])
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
    Pod(Id, PodFailure),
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
pub(crate) enum PodFailure {
    Exit(i32),
    Preempted,
    /// By its kubelet.
    Evicted,
    /// Only the Node shows this.
    NodeLost,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Pod {
    pub(crate) stored: Stored,
    pub(crate) id: Id,
    /// The Job that created it, even if that has orphaned it since.
    pub(crate) job: Id,
    /// Those of that Job.
    pub(crate) owner: Option<Id>,
    pub(crate) attempt: JobAttempt,
    pub(crate) index: u32,
    pub(crate) created: Micros,
    /// When its deletion was first asked for.
    pub(crate) deleted: Option<Micros>,
    pub(crate) status: PodStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct PodStatus {
    pub(crate) node: Option<usize>,
    /// When its container first started.
    pub(crate) started: Micros,
    pub(crate) phase: PodPhase,
    /// When, and with which code, its container ended, while its kubelet had yet to say why.
    pub(crate) early_exit: Option<(Micros, i32)>,
    /// When, and how, it failed by itself.
    pub(crate) failure: Option<(Micros, PodFailure)>,
    /// How often its container has restarted in place.
    pub(crate) restarts: i32,
    /// When, and with which code, its container last ended before a restart.
    pub(crate) last_exit: Option<(Micros, i32)>,
}

impl Pod {
    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.status.phase, PodPhase::Exited(..))
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        matches!(self.status.phase, PodPhase::Exited(_, 0))
    }

    /// Whether it runs or still may, and is not being deleted.
    pub(crate) fn is_active(&self) -> bool {
        !self.has_ended() && self.deleted.is_none()
    }

    /// Whether it is being deleted, and its kubelet has yet to confirm that.
    pub(crate) fn is_in_grace_period(&self) -> bool {
        self.stored.deletion.is_some_and(|deletion| deletion.grace_seconds > 0)
    }

    /// Whether it has the Job controller's finalizer.
    pub(crate) fn is_tracked(&self) -> bool {
        self.stored.has_finalizer(JOB_TRACKING)
    }

    pub(crate) fn is_orphan(&self) -> bool {
        self.stored.owners.is_empty()
    }

    /// What its agent has written on it.
    pub(crate) fn in_place_attempt(&self) -> Option<i32> {
        self.stored.annotations[jobset_api::keys::IN_PLACE_RESTART_ATTEMPT].as_str()?.parse().ok()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum PodPhase {
    /// It has no node yet.
    #[default]
    Pending,
    /// Since when its container runs.
    Running(Micros),
    /// When, and with which code.
    Exited(Micros, i32),
}
