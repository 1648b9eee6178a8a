//! What keeps the Jobs of a group from starting.

use jobset_api::gang::Group;

use crate::cache::{CachedJob, Existence, JobSummary};
use crate::pass::act::requests::Requests;
use crate::pass::inputs::Inputs;
use crate::pass::pending::{Pending, Wait};
use crate::pass::stale::stale_pods;
use crate::pass::state::SetState;
use crate::{Job, PodPhase, Request};

/// A server without the feature gate `GenericWorkload` drops `schedulingGroup`, so its absence says nothing.
pub(super) fn is_linked(job: &Job, group: &Group<'_>) -> bool {
    job.gang.as_deref().is_some_and(|names| {
        names.template == group.template_name
            && names.pod_group.as_ref().is_none_or(|name| *name == group.pod_group_name)
    })
}

/// The current Jobs of a group whose index has yet to finish.
pub(super) fn unfinished_jobs<'a>(
    state: &SetState<'a>,
    group: &Group<'_>,
) -> impl Iterator<Item = (&'a JobSummary, &'a CachedJob)> {
    group.members.iter().flat_map(move |&position| {
        let jobs = state.replicated_jobs[position].current_jobs().filter(move |(index, job, _)| {
            group.only_index().is_none_or(|only| only == *index)
                && state.ledger.entries[position].is_open(*index)
                && !job.has_ended()
        });
        jobs.map(|(_, job, cached)| (job, cached))
    })
}

/// A Job's group cannot be changed. So if `spec.scheduling` was edited during a suspension, the suspended
/// Jobs are deleted, to be made again in the same attempt. Returns whether all of them may stay.
pub(super) fn replace_unlinked_jobs(
    state: &SetState<'_>,
    groups: &[Group<'_>],
    requests: &mut Requests<'_>,
) -> bool {
    let suspended = |group| {
        unfinished_jobs(state, group)
            .filter(|(job, _)| job.is_suspended() && job.existence == Existence::Exists)
    };
    if groups.iter().all(|group| suspended(group).all(|(_, cached)| is_linked(&cached.job, group))) {
        return true;
    }
    for (_, cached) in groups.iter().flat_map(suspended) {
        requests.add(Request::DeleteJob(cached.job.id.clone()));
    }
    false
}

/// Whether pods of an earlier attempt or run are left. A scheduler would count them towards the minimum,
/// and let a part of the new pods start.
pub(super) fn has_old_pods(
    inputs: &Inputs<'_>,
    state: &SetState<'_>,
    group: &Group<'_>,
    pending: &mut Pending<'_>,
) -> bool {
    let is_member = |origin: &Option<crate::Origin>| {
        let slot = origin.as_ref().and_then(|origin| state.slot(origin));
        slot.is_some_and(|slot| group.contains(slot.entry, slot.index))
    };
    // The pod watch may be behind, but a Job that is deleted in the foreground outlasts its pods.
    if state.stale.iter().any(|cached| is_member(&cached.job.origin)) {
        return true;
    }
    let stale = stale_pods(inputs, state);
    let stale = stale.iter().filter(|old| is_member(&old.pods.origin)).flat_map(|old| old.pods.existing());
    let left = stale.filter(|pod| pod.phase == PodPhase::Live).count();
    if left > 0 {
        pending.wait_for(Wait::StalePods(left));
        return true;
    }
    let stopping = unfinished_jobs(state, group).filter(|(job, cached)| {
        let mut pods = inputs.children.pods_of(&cached.job.id.uid);
        !job.is_running() && pods.any(|pod| pod.phase == PodPhase::Live)
    });
    let jobs = stopping.count();
    if jobs > 0 {
        pending.wait_for(Wait::PodsBeforeResume { jobs });
    }
    jobs > 0
}
