//! A gang's minimum: the number of its pods that are due to run together now.
//!
//! Schedulers count the pods that run towards it. So it must fall as pods finish, or a pod that is
//! replaced later could never make it up; and it must rise before more Jobs are created, or some of their
//! pods could start without the rest.

use jobset_api::gang::{self, GangScheduler, Group};
use jobset_retry::Slot;

use super::readiness::is_linked;
use crate::owned::gang::SizedGroup;
use crate::pass::inputs::Inputs;
use crate::pass::order;
use crate::pass::state::{IndexJob, SetState};
use crate::{Job, PodPhase};

/// Whether a Job that waits out a backoff counts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InBackoff {
    LeftOut,
    Counted,
}

pub(super) fn of_groups<'g>(
    inputs: &Inputs<'_>,
    state: &SetState<'_>,
    groups: &'g [Group<'g>],
) -> Vec<SizedGroup<'g>> {
    let awaited = awaited_by_their_gang(inputs, state, groups);
    let mut sized = Vec::new();
    for group in groups {
        let count = |in_backoff| -> u64 {
            let members = group.members.iter();
            members
                .map(|&position| due_pods(inputs, state, group, position, awaited[position], in_backoff))
                .sum()
        };
        // One index's backoff delays no other. But while all wait, the size is that with which they return.
        let mut pods = match count(InBackoff::LeftOut) {
            0 => count(InBackoff::Counted),
            pods => pods,
        };
        if let Some(enough) = group.min_count.and_then(|count| u64::try_from(count).ok()) {
            pods = pods.min(enough);
        }
        if group.scheduler == GangScheduler::Volcano && pods > 0 {
            pods += succeeded_pods(inputs, state, group);
        }
        sized.push(SizedGroup { group, minimum: i32::try_from(pods).unwrap_or(i32::MAX).max(1) });
    }
    sized
}

/// For each replicated Job, whether its gang waits for those of its Jobs that have yet to start.
fn awaited_by_their_gang(inputs: &Inputs<'_>, state: &SetState<'_>, groups: &[Group<'_>]) -> Vec<bool> {
    let blockers = order::blockers(inputs, state);
    let mut awaited = vec![true; blockers.len()];
    if blockers.iter().any(Option::is_some) {
        let late = gang::late_joiners(&inputs.set.spec, groups);
        for (position, never_starts) in order::blocked_for_good(inputs, state).into_iter().enumerate() {
            awaited[position] = blockers[position].is_none() || !(never_starts || late.contains(&position));
        }
    }
    awaited
}

/// The pods that one replicated Job has due in a group.
fn due_pods(
    inputs: &Inputs<'_>,
    state: &SetState<'_>,
    group: &Group<'_>,
    position: usize,
    is_awaited: bool,
    in_backoff: InBackoff,
) -> u64 {
    let replicated_job = &state.replicated_jobs[position];
    let template = replicated_job.spec.template.facts();
    let is_scaled = inputs.settings.features.elastic_job_set && template.indexed;
    let scaled_to =
        template.parallelism.filter(|_| is_scaled && template.parallelism == template.completions);
    // The group of a single Job has the same size whenever `maxActive` lets it start.
    let limit = replicated_job.max_active.filter(|_| group.only_index().is_none());
    let mut free_places = limit.map_or(u32::MAX, |max| max.saturating_sub(replicated_job.counts.running));

    let mut pods = 0;
    for (index, job) in (0..).zip(&replicated_job.by_index) {
        let slot = Slot { entry: position, index };
        if group.only_index().is_some_and(|only| only != index) || !state.is_open(slot) {
            continue;
        }
        let is_due = in_backoff == InBackoff::Counted || state.ledger.due(slot) <= inputs.now;
        let current = match job {
            IndexJob::Current(_, cached) => Some(&cached.job),
            IndexJob::None | IndexJob::Stale(_) => None,
        };
        let kept = current.filter(|job| !job.terminating && is_linked(job, group));
        if current.is_some_and(|job| !job.suspend) {
            pods += match kept {
                Some(job) => pods_left(job, scaled_to),
                // It is made again once it has gone.
                None if current.is_some_and(|job| job.terminating) => gang::pods_at_start(template).into(),
                // It was started while the feature gate was off, and its pods are in no group.
                None => 0,
            };
        } else if is_awaited && is_due && free_places > 0 {
            free_places -= 1;
            pods += kept.map_or(gang::pods_at_start(template).into(), |job| pods_left(job, scaled_to));
        }
    }
    pods
}

/// How many pods the Job controller keeps running for a Job.
fn pods_left(job: &Job, scaled_to: Option<i32>) -> u64 {
    let parallelism = scaled_to.or(job.parallelism).unwrap_or(1);
    let pods = match scaled_to.or(job.completions) {
        _ if job.has_succeeded() => 0,
        Some(completions) => {
            let finished = job.succeeded.saturating_add(job.failed_pod_indexes);
            parallelism.min(completions.saturating_sub(finished))
        }
        // A work queue gets no new pod once one has succeeded.
        None if job.succeeded > 0 => job.active,
        None => parallelism,
    };
    u64::try_from(pods).unwrap_or(0)
}

/// Volcano counts these towards the minimum for as long as they exist, whatever their attempt.
fn succeeded_pods(inputs: &Inputs<'_>, state: &SetState<'_>, group: &Group<'_>) -> u64 {
    let mut count = 0;
    for pods in inputs.children.pods.values() {
        let Some(slot) = pods.origin.as_ref().and_then(|origin| state.slot(origin)) else { continue };
        let is_in_no_group =
            matches!(state.job_at(slot), IndexJob::Current(_, cached) if !is_linked(&cached.job, group));
        if group.contains(slot.entry, slot.index) && !is_in_no_group {
            count += pods.existing().filter(|pod| pod.phase == PodPhase::Succeeded).count() as u64;
        }
    }
    count
}
