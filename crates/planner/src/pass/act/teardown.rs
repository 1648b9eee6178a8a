//! Removing the Jobs and pods of earlier attempts, and those of a finished set.

use std::collections::BTreeSet;

use jobset_api::RestartStrategy;
use jobset_retry::Outcome;

use super::kept_pods::HeldJobs;
use super::requests::{Requests, Try};
use crate::cache::{CachedJob, CachedPod, DeletedByUs, StoppedByUs};
use crate::pass::incidents;
use crate::pass::inputs::Inputs;
use crate::pass::pending::{Pending, Wait};
use crate::pass::stale::{StalePods, stale_pods};
use crate::pass::state::Stored;
use crate::pass::supervisor::orders::ExitingJobs;
use crate::time::after;
use crate::{JobEdit, Origin, Request};

/// The server deletes a collection one pod at a time, so several requests share the work.
const PODS_PER_DELETE: usize = 64;
const JOBS_PER_CHECK: usize = 100;

/// How long a Job in mid-start gets to confirm that it creates no more pods.
const SUSPEND_PATIENCE_SECONDS: i64 = 30;

/// How soon pods are listed again when the list showed old ones that the watch has not.
const LIST_AGAIN_SECONDS: i64 = 2;

/// Deletes the Jobs of a finished or failing set that are not about to end by themselves.
pub(super) fn delete_unfinished_jobs(
    state: &Stored<'_>,
    held: &HeldJobs<'_>,
    exiting: &ExitingJobs<'_>,
    requests: &mut Requests<'_>,
) {
    let not_failed = state.current_jobs().filter(|(slot, ..)| state.outcome(*slot) != Outcome::Failed);
    for cached in not_failed.map(|(.., cached)| cached).chain(state.strays.iter().copied()) {
        let is_held = held.contains(&cached.job.id.uid) || exiting.contains(&cached.job.id.uid);
        if cached.job.end.is_none() && !cached.job.terminating && !is_held {
            requests.add(Request::DeleteJob(cached.job.id.clone()));
        }
    }
}

pub(super) fn tear_down<'a>(
    inputs: &Inputs<'a>,
    state: &Stored<'a>,
    held: &HeldJobs<'_>,
    requests: &mut Requests<'a>,
    pending: &mut Pending<'a>,
) {
    for cached in
        state.stale.iter().filter(|cached| !cached.job.terminating && !held.contains(&cached.job.id.uid))
    {
        let slot = cached.job.origin.as_ref().and_then(|origin| state.slot(origin));
        // Kueue would resume a Job that it has admitted.
        let is_queued = slot.is_some_and(|slot| state.replicated_jobs[slot.entry].queued_by_job);
        if is_queued || !suspend_before_deleting(inputs, cached, requests, pending) {
            requests.add(Request::DeleteJob(cached.job.id.clone()));
        }
    }
    let stale = stale_pods(inputs, state);
    if inputs.settings.direct_teardown {
        remove_pods(inputs, &stale, requests);
    }
    delete_orphans(inputs, &stale, requests);
    delete_pods_of_replaced_jobs(inputs, &stale, requests);
    force_overdue_pods(inputs, &stale, requests, pending);
}

/// The Job controller finishes a batch of pods even if their Job is deleted meanwhile. Where
/// attempts must not overlap, a Job in mid-start is therefore suspended first: the controller
/// confirms that only after the batch. Returns whether the deletion has to wait.
fn suspend_before_deleting(
    inputs: &Inputs<'_>,
    cached: &CachedJob,
    requests: &mut Requests<'_>,
    pending: &mut Pending<'_>,
) -> bool {
    // With no pod anywhere, there may be no Job controller to answer.
    let will_answer = cached.stopped_by_us == StoppedByUs::Suspended || !inputs.children.pods.is_empty();
    if !inputs.uses(RestartStrategy::BlockingRecreate) || cached.job.has_all_pods() || !will_answer {
        return false;
    }
    if !cached.job.suspend {
        return requests.add(Request::EditJob(cached.job.id.clone(), JobEdit::Suspend)) == Try::First;
    }
    let give_up_at = after(cached.seen_at, SUSPEND_PATIENCE_SECONDS);
    if inputs.now < give_up_at {
        pending.set_timer(give_up_at);
    }
    inputs.now < give_up_at
}

fn needs_deleting(cached: &CachedPod) -> bool {
    cached.pod.deletion.is_none() && cached.deleted_by_us == DeletedByUs::No
}

/// Does the garbage collector's work, which it does for the whole cluster at a dozen pods a second.
/// Only a Job in the cache proves, by its owner, that its pods are the set's.
fn remove_pods(inputs: &Inputs<'_>, stale: &[StalePods<'_>], requests: &mut Requests<'_>) {
    let mut deleted_jobs = Vec::new();
    for old in stale {
        if let Some(cached) = old.job.filter(|cached| cached.job.terminating && cached.job.foreground) {
            deleted_jobs.push((cached, old.pods));
        }
    }
    if deleted_jobs.is_empty() {
        return;
    }
    // A copy of a Job with a manual selector gives its pods the label by which the original's are selected.
    let all_pods = inputs.children.pods.values().flat_map(|pods| pods.existing());
    let shared_labels: BTreeSet<_> = all_pods.filter_map(|pod| pod.label_of_other_job.as_ref()).collect();

    let (mut batch, mut batch_pods, mut drained) = (Vec::new(), 0, Vec::new());
    for (cached, pods) in &deleted_jobs {
        let uid = &cached.job.id.uid;
        let to_delete = pods
            .present
            .values()
            .filter(|pod| pod.pod.selectable && !pod.kept && needs_deleting(pod))
            .count();
        if to_delete > 0 && !shared_labels.contains(uid) {
            batch.push(uid.clone());
            batch_pods += to_delete;
        }
        if batch_pods >= PODS_PER_DELETE {
            requests.add(Request::DeletePods(std::mem::take(&mut batch)));
            batch_pods = 0;
        }
        // A Job that may still create pods keeps its finalizer, so that the collector sees them.
        if cached.creates_no_pods && pods.present.is_empty() {
            drained.push(cached.job.id.clone());
        }
    }
    if !batch.is_empty() {
        requests.add(Request::DeletePods(batch));
    }
    for jobs in drained.chunks(JOBS_PER_CHECK) {
        requests.add(Request::CheckDrained(jobs.to_vec()));
    }
    for (cached, pods) in deleted_jobs {
        for pod in pods.existing().filter(|pod| pod.tracked && pod.selectable) {
            requests.add(Request::ReleasePod(cached.job.id.uid.clone(), pod.id.clone()));
        }
    }
}

/// A pod whose Job was deleted with no propagation runs on, and nothing else would ever stop it.
/// It is left alone for as long as its attempt runs.
fn delete_orphans(inputs: &Inputs<'_>, stale: &[StalePods<'_>], requests: &mut Requests<'_>) {
    let groups: Vec<_> = if incidents::stops_all_jobs(inputs) || inputs.is_suspended() {
        inputs.children.pods.iter().collect()
    } else {
        stale.iter().map(|old| (old.job_uid, old.pods)).collect()
    };
    for (job_uid, pods) in groups {
        for cached in pods.present.values() {
            if cached.pod.orphaned && cached.pod.is_live() && needs_deleting(cached) {
                requests.add(Request::DeletePod(job_uid.clone(), cached.pod.id.clone()));
            }
        }
    }
}

/// A Job controller whose watch is behind still creates pods for a Job that has gone. If that watch then
/// lists another Job under the name, the garbage collector misses the deletion, and they would run for ever.
fn delete_pods_of_replaced_jobs(inputs: &Inputs<'_>, stale: &[StalePods<'_>], requests: &mut Requests<'_>) {
    // The watch may still show a kept pod as its Job's.
    let kept_pods = inputs.stored_extensions.map_or(&[][..], |stored| &stored.kept_pods);
    let is_kept = |cached: &CachedPod| kept_pods.iter().any(|kept| kept.uid == *cached.pod.id.uid);
    for old in stale.iter().filter(|old| old.is_replaced) {
        for cached in old.pods.present.values().filter(|cached| !cached.pod.orphaned && !is_kept(cached)) {
            if needs_deleting(cached) {
                requests.add(Request::DeletePod(old.job_uid.clone(), cached.pod.id.clone()));
            }
            if cached.pod.tracked && inputs.settings.direct_teardown {
                requests.add(Request::ReleasePod(old.job_uid.clone(), cached.pod.id.clone()));
            }
        }
    }
}

fn force_overdue_pods(
    inputs: &Inputs<'_>,
    stale: &[StalePods<'_>],
    requests: &mut Requests<'_>,
    pending: &mut Pending<'_>,
) {
    let Some(seconds) = inputs.failure_policy().and_then(|policy| policy.teardown_deadline_seconds) else {
        return;
    };
    for old in stale {
        for cached in old.pods.present.values().filter(|cached| cached.deleted_by_us != DeletedByUs::ByForce)
        {
            let Some(deletion) = cached.pod.deletion.filter(|deletion| !deletion.immediate) else { continue };
            let due = after(deletion.deadline, seconds);
            if inputs.now < due {
                pending.set_timer(due);
            } else {
                requests.add(Request::ForceDeletePod(old.job_uid.clone(), cached.pod.id.clone()));
            }
        }
    }
}

/// False under `BlockingRecreate` while anything of an earlier attempt may be left.
pub(super) fn lets_jobs_start<'a>(
    inputs: &Inputs<'a>,
    state: &Stored<'a>,
    requests: &mut Requests<'a>,
    pending: &mut Pending<'a>,
) -> bool {
    if !inputs.uses(RestartStrategy::BlockingRecreate) || state.ledger.total_restarts() == 0 {
        return true;
    }
    if !state.stale.is_empty() {
        return false;
    }
    let stale = stale_pods(inputs, state);
    let left = stale.iter().flat_map(|old| old.pods.existing()).filter(|pod| pod.holds_up_restart()).count();
    if left > 0 {
        pending.wait_for(Wait::StalePods(left));
        return false;
    }
    // The pod watch may be behind the Job watch, so only a list can tell that none is left.
    if let Some(list) = &inputs.children.live_pod_list {
        let is_stale = |origin: &Origin| state.slot(origin).is_some_and(|slot| state.is_stale(origin, slot));
        if !list.origins.iter().any(is_stale) {
            return true;
        }
        let due = after(list.at, LIST_AGAIN_SECONDS);
        if inputs.now < due {
            pending.set_timer(due);
            return false;
        }
    }
    requests.add(Request::ListPods);
    false
}
