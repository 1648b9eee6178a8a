//! A Job as the planner sees it, which leaves most of it undecoded; there may be 100,000.

use std::collections::HashMap;

use jobset_planner::{Child, JobEnd};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use serde::Deserialize;

use super::state::State;

/// A set's Jobs by name.
pub(crate) type Jobs = HashMap<String, JobState>;

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = "k8s_openapi::api::batch::v1::Job")]
#[serde(from = "Child<jobset_planner::Job>")]
pub(super) struct Job {
    metadata: ObjectMeta,
    pub(super) state: JobState,
}

/// A Job's state, and the attempts of the set and of its index that it belongs to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct JobState {
    pub(super) state: State,
    attempt: Option<(u32, u32)>,
}

impl From<Child<jobset_planner::Job>> for Job {
    fn from(Child { view: job, .. }: Child<jobset_planner::Job>) -> Self {
        let state = match job.end {
            Some(JobEnd::Succeeded) => State::Succeeded,
            _ if job.terminating => State::Restarting,
            Some(JobEnd::Failed(_)) => State::Failed,
            None if job.suspend => State::Suspended,
            None if job.is_ready() => State::Running,
            None => State::Starting,
        };
        let attempt = job.origin.and_then(|origin| Some((origin.attempt?, origin.job_attempt)));
        let (name, resource_version) = (Some(job.id.name.to_string()), Some(job.version.to_string()));
        Self {
            metadata: ObjectMeta { name, resource_version, ..ObjectMeta::default() },
            state: JobState { state, attempt },
        }
    }
}

impl JobState {
    pub(super) fn is_of(&self, set_attempt: u32, job_attempt: u64) -> bool {
        self.attempt.is_some_and(|(set, job)| set >= set_attempt && u64::from(job) >= job_attempt)
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.state, State::Succeeded | State::Failed)
    }
}
