//! Which pods `failedPodsHistoryLimit` keeps. `act::kept_pods` takes them from their Jobs.

use jobset_api::KeptPod;

use super::cause::Cause;
use super::decision::Decision;
use crate::PodPhase;
use crate::pass::inputs::Inputs;
use crate::pass::state::{IndexJob, limit};

fn history_limit(inputs: &Inputs<'_>) -> usize {
    limit(inputs.extensions.failed_pods_history_limit).unwrap_or(0) as usize
}

/// Keeps the cause's pod, if it has ended and would go with its Job.
pub(super) fn keep_pod(
    inputs: &Inputs<'_>,
    decision: &mut Decision<'_, '_>,
    cause: &Cause<'_>,
    restarts: bool,
) {
    let Some(pod) = cause.pod.filter(|pod| pod.phase != PodPhase::Live && pod.deletion.is_none()) else {
        return;
    };
    // A failed Job that is not replaced stays, and so do its pods.
    let job_stays = !restarts
        && matches!(decision.state.job_at(cause.slot), IndexJob::Current(job, _) if job.has_ended());
    let kept = &mut decision.draft.extensions.kept_pods;
    let is_wanted = history_limit(inputs) > 0 && inputs.stored_extensions.is_some() && !job_stays;
    if is_wanted && !kept.iter().any(|known| known.uid == *pod.id.uid) {
        let mut new = KeptPod::default();
        (new.name, new.uid) = (pod.id.name.to_string(), pod.id.uid.to_string());
        kept.push(new);
    }
}

/// A pod that was taken for the cause has turned out to be a victim.
pub(super) fn release_pod(decision: &mut Decision<'_, '_>, name: &str) {
    for pod in decision.draft.extensions.kept_pods.iter_mut().filter(|pod| pod.name == name) {
        pod.expired = true;
    }
}

/// Marks the pods that are past the limit, and forgets those that have been deleted since.
pub(super) fn expire(inputs: &Inputs<'_>, decision: &mut Decision<'_, '_>) {
    let kept = &mut decision.draft.extensions.kept_pods;
    kept.retain(|pod| !inputs.children.deleted_kept_pods.iter().any(|uid| **uid == pod.uid));
    // The pod of an open incident may yet be released, so it pushes no other out.
    let incidents = &decision.draft.extensions.incidents;
    let is_settled = |pod: &&mut KeptPod| {
        incidents.iter().all(|incident| incident.cause.record.pod.as_ref() != Some(&pod.name))
    };
    let wanted = kept.iter_mut().rev().filter(|pod| !pod.expired).filter(is_settled);
    for pod in wanted.skip(history_limit(inputs)) {
        pod.expired = true;
    }
    // One that was never stored still goes with its Job. Listing the thousands that a sweep can lose at
    // once would fill the status.
    let stored = inputs.stored_extensions.map_or(&[][..], |stored| &stored.kept_pods);
    kept.retain(|pod| !pod.expired || stored.iter().any(|known| known.uid == pod.uid));
}
