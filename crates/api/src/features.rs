//! Feature gates.

use crate::gang::SchedulerNames;

/// The feature gates, all on by default, and what else admission and the controller must agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Features {
    /// `RestartJob`: the actions that restart one Job.
    pub restart_job: bool,
    /// `InPlaceRestart`: the restart strategy of that name.
    pub in_place_restart: bool,
    /// `ElasticJobSet`: `parallelism` and `completions` may change.
    pub elastic_job_set: bool,
    /// `MutablePodResourcesForSuspendedJobSets`: requests and limits may change while suspended.
    pub mutable_pod_resources: bool,
    /// `ExecutionAttemptsTracking`: `status.executionAttempts` and its annotation.
    pub execution_attempts: bool,
    /// `JobSetWorkloadAwareSchedulingAPI`: `spec.scheduling` and its PodGroups.
    pub gang_scheduling: bool,
    /// `JobSetActiveDeadlineSeconds`: `spec.activeDeadlineSeconds` and `status.startTime`.
    pub active_deadline: bool,
    /// Which gang scheduler answers to which `schedulerName`.
    #[doc(hidden)]
    pub scheduler_names: SchedulerNames,
}

impl Default for Features {
    fn default() -> Self {
        Self {
            restart_job: true,
            in_place_restart: true,
            elastic_job_set: true,
            mutable_pod_resources: true,
            execution_attempts: true,
            gang_scheduling: true,
            active_deadline: true,
            scheduler_names: SchedulerNames::default(),
        }
    }
}
