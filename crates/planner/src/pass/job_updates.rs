//! How the existing Jobs of a replicated Job differ from what the spec asks for.

use jiff::Timestamp;

use super::inputs::Inputs;
use super::state::SetState;
use super::sweeps;
use crate::cache::{CachedJob, Existence, JobSummary};
use crate::time::after;
use crate::{Pod, build};

/// A healthy kubelet needs a moment to report the kill that ends a grace period.
pub(super) const KUBELET_REPORT_SECONDS: i64 = 10;

pub(super) enum JobUpdate {
    Scale {
        pods: i32,
        adds_pods: bool,
    },
    /// The set was edited, suspended and resumed between two passes, so the Job runs an old template.
    SuspendOutdated,
    /// It is due to resume once its pods have stopped, or at this time.
    WaitForPods(Option<Timestamp>),
    /// It needs a change that cannot be made to an existing Job.
    Replace,
    Resume {
        resizes: bool,
    },
}

impl JobUpdate {
    pub(super) fn starts_pods(&self) -> bool {
        match self {
            Self::Scale { adds_pods, .. } => *adds_pods,
            Self::Resume { .. } => true,
            Self::SuspendOutdated | Self::WaitForPods(_) | Self::Replace => false,
        }
    }
}

/// `may_resume` is false while ordering or a pending verdict holds the replicated Job back.
pub(super) fn job_updates<'a>(
    inputs: &Inputs<'a>,
    state: &SetState<'a>,
    position: usize,
    may_resume: bool,
) -> Vec<(&'a CachedJob, JobUpdate)> {
    let (replicated_job, features) = (&state.replicated_jobs[position], inputs.settings.features);
    let facts = replicated_job.spec.template.facts();
    let is_elastic = features.elastic_job_set && facts.indexed && facts.parallelism == facts.completions;
    let size = facts.parallelism.filter(|_| is_elastic);
    let (scheduling, resources) = build::digests(&replicated_job.spec.template);
    let resizes = |job: &JobSummary| {
        features.mutable_pod_resources && job.digests.is_some_and(|given| given.1 != resources)
    };
    let is_outdated =
        |job: &JobSummary| resizes(job) || job.digests.is_some_and(|given| given.0 != scheduling);
    let sweep = sweeps::find(inputs, &replicated_job.spec.name);
    let running = replicated_job.counts.running;
    let mut free_places = replicated_job.max_active.map_or(u32::MAX, |max| max.saturating_sub(running));

    let mut updates = Vec::new();
    for (index, job, cached) in replicated_job.current_jobs() {
        let is_stopping = job.existence != Existence::Exists
            || job.has_ended()
            || (inputs.is_suspended() && !job.is_suspended());
        if is_stopping || !state.ledger.entries[position].is_open(index) {
            continue;
        }
        let has_old_parameters = job.is_suspended()
            && sweep.is_some_and(|sweep| sweeps::has_old_parameters(sweep, index, &cached.job));
        let update = if has_old_parameters || (replicated_job.queued_by_job && is_outdated(job)) {
            JobUpdate::Replace
        } else if let Some(pods) = size
            && (job.parallelism, job.completions) != (size, size)
            // Kueue's partial admission lowers the size as it resumes the Job.
            && (job.is_suspended() || !replicated_job.queued_by_job)
        {
            JobUpdate::Scale { pods, adds_pods: !job.is_suspended() && size > job.parallelism }
        } else if replicated_job.queued_by_job {
            continue;
        } else if !job.is_suspended() {
            if !is_outdated(job) {
                continue;
            }
            JobUpdate::SuspendOutdated
        } else if inputs.is_suspended() || !may_resume || free_places == 0 {
            continue;
        } else if let Some(wait) = wait_before_resume(inputs, cached, is_outdated(job)) {
            wait
        } else if cached.resize_refused && resizes(job) {
            JobUpdate::Replace
        } else {
            free_places -= 1;
            JobUpdate::Resume { resizes: resizes(job) }
        };
        updates.push((cached, update));
    }
    updates
}

fn wait_before_resume(inputs: &Inputs<'_>, cached: &CachedJob, is_outdated: bool) -> Option<JobUpdate> {
    let pods = inputs.children.pods_of(&cached.job.id.uid);
    // The supervisor judges each pod's end, as a `podFailurePolicy` does.
    let has_policy = cached.job.has_pod_failure_policy || inputs.extensions.supervisor.is_some();
    // Resumed now, it would keep the pods of the old template, or those about to be killed.
    if (is_outdated || has_policy) && pods.clone().any(Pod::is_live) {
        return Some(JobUpdate::WaitForPods(None));
    }
    // A `podFailurePolicy` would fail the resumed Job for the exits that its suspension causes.
    let last_deadline = pods.filter_map(|pod| Some(pod.deletion?.deadline)).max()?;
    let reported = after(last_deadline, KUBELET_REPORT_SECONDS);
    (has_policy && inputs.now < reported).then_some(JobUpdate::WaitForPods(Some(reported)))
}
