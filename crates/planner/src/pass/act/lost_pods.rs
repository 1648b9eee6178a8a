//! Under `nodeFailurePolicy`, removing the pods whose kubelet will never confirm that they have stopped.

use super::requests::Requests;
use crate::cache::DeletedByUs;
use crate::pass::inputs::Inputs;
use crate::pass::pending::Pending;
use crate::pass::state::{IndexJob, Stored};
use crate::pass::{incidents, nodes};
use crate::{Pod, Request, Uid};

pub(super) fn delete_by_force(
    inputs: &Inputs<'_>,
    state: &Stored<'_>,
    requests: &mut Requests<'_>,
    pending: &mut Pending<'_>,
) {
    if nodes::after_seconds(inputs).is_none() {
        return;
    }
    for (job, cached) in nodes::pods_on_lost_nodes(inputs) {
        let pod = &cached.pod;
        let due = nodes::lost_since(inputs, pod).and_then(|since| nodes::give_up_at(inputs, pod, since));
        let Some(due) = due else { continue };
        let is_forced = cached.deleted_by_us == DeletedByUs::ByForce
            || pod.deletion.is_some_and(|deletion| deletion.immediate);
        if inputs.now < due {
            pending.set_timer(due);
        } else if awaits_verdict(inputs, state, job, pod) {
            // The pod is the evidence, so it stays until its failure is stored.
        } else if !is_forced {
            requests.add(Request::DeleteLostPod(job.clone(), pod.id.clone()));
        } else if pod.tracked {
            // With a podFailurePolicy, the Job controller keeps its finalizer on until the pod has ended.
            requests.add(Request::ReleasePod(job.clone(), pod.id.clone()));
        }
    }
}

fn awaits_verdict(inputs: &Inputs<'_>, state: &Stored<'_>, job: &Uid, pod: &Pod) -> bool {
    let origin = inputs.children.pods.get(job).and_then(|pods| pods.origin.as_ref());
    let Some(slot) = origin.and_then(|origin| state.slot(origin)) else { return false };
    let IndexJob::Current(summary, cached) = state.job_at(slot) else { return false };
    let fails_its_job = summary.is_running() && !inputs.is_suspended() && !pod.is_written_off();
    let may_fail = fails_its_job || cached.job.failure().is_some();
    cached.job.id.uid == *job && may_fail && state.is_open(slot) && !incidents::stops_all_jobs(inputs)
}
