//! Finding what an unfinished set waits for, from the state of its Jobs and pods.

use jiff::Timestamp;
use jobset_api::Phase;
use jobset_retry::Slot;

use crate::pass::inputs::Inputs;
use crate::pass::job_updates::KUBELET_REPORT_SECONDS;
use crate::pass::pending::{Pending, Wait};
use crate::pass::stale::stale_pods;
use crate::pass::state::SetState;
use crate::pass::{nodes, order};
use crate::time::after;
use crate::{Deletion, Obstacle, Pod, PodPhase};

/// A pod with no grace period, or with no containers left, is overdue only after this long.
const FINALIZER_SECONDS: i64 = 30;

pub(super) fn find<'a>(
    inputs: &Inputs<'a>,
    state: &SetState<'a>,
    phase: Phase,
    next_restart: Option<Timestamp>,
) -> Pending<'a> {
    let mut pending = Pending::default();
    if !state.stale.is_empty() {
        pending.wait_for(Wait::StaleJobs(state.stale.len()));
    }
    if !inputs.children.pods.is_empty() {
        find_overdue_pods(inputs, state, &mut pending);
        find_lost_pods(inputs, &mut pending);
    }
    if inputs.is_suspended() {
        pending.wait_for(if phase == Phase::Suspended { Wait::Resume } else { Wait::JobsToSuspend });
        return pending;
    }
    if !inputs.children.pods.is_empty() {
        find_troubled_pods(inputs, state, &mut pending);
    }
    if let Some(until) = next_restart {
        pending.wait_for(Wait::Backoff { until });
    }
    let unready = state.unready();
    if unready > 0 {
        pending.wait_for(Wait::Readiness { unready });
    }
    for (position, blocker) in order::blockers(inputs, state).into_iter().enumerate() {
        if let Some(blocker) = blocker.filter(|_| order::has_jobs_to_start(state, position)) {
            pending.wait_for(Wait::Dependency { position, blocker });
        }
        if state.replicated_jobs[position].held_back(&state.ledger.entries[position]) > 0 {
            pending.wait_for(Wait::MaxActive { position });
        }
        if state.replicated_jobs[position].queued_by_job
            && state.replicated_jobs[position].counts.suspended > 0
        {
            pending.wait_for(Wait::Kueue { position });
        }
        if state.is_past_tolerance(position) {
            pending.wait_for(Wait::OtherJobsToEnd { position });
        }
    }
    pending
}

/// The pods that may yet run, of the Jobs that are running.
fn live_pods<'a>(inputs: &Inputs<'a>, state: &SetState<'a>) -> impl Iterator<Item = (Slot, &'a Pod)> {
    let children = inputs.children;
    let jobs = state.current_jobs().filter(|(_, job, _)| !job.is_suspended() && !job.has_ended());
    jobs.flat_map(|(slot, _, cached)| {
        children.pods_of(&cached.job.id.uid).filter(|pod| pod.is_live()).map(move |pod| (slot, pod))
    })
}

/// The pods that something keeps from starting.
pub(in crate::pass) fn stuck_pods<'a>(
    inputs: &Inputs<'a>,
    state: &SetState<'a>,
) -> Vec<(Slot, &'a Pod, &'a Obstacle)> {
    let with_obstacle =
        live_pods(inputs, state).filter_map(|(slot, pod)| Some((slot, pod, pod.obstacle.as_deref()?)));
    with_obstacle.filter(|(.., obstacle)| !obstacle.is_routine()).collect()
}

fn find_troubled_pods<'a>(inputs: &Inputs<'a>, state: &SetState<'a>, pending: &mut Pending<'a>) {
    let stuck = stuck_pods(inputs, state);
    if let Some(&(slot, pod, obstacle)) =
        stuck.iter().min_by_key(|(slot, pod, _)| (*slot, pod.index, &pod.id.name))
    {
        return pending.wait_for(Wait::StuckPod { slot, pod, obstacle, total: stuck.len() });
    }
    let exited: Vec<_> =
        live_pods(inputs, state).filter(|(_, pod)| pod.exit_while_others_run().is_some()).collect();
    if let Some((_, pod)) = exited.iter().min_by_key(|(slot, pod)| (*slot, pod.index, &pod.id.name)) {
        pending.wait_for(Wait::ExitedContainer { pod, total: exited.len() });
    }
}

fn find_lost_pods<'a>(inputs: &Inputs<'a>, pending: &mut Pending<'a>) {
    let lost: Vec<_> = nodes::pods_on_lost_nodes(inputs).map(|(_, cached)| &cached.pod).collect();
    if let Some(pod) = lost.iter().min_by_key(|pod| &pod.id.name) {
        pending.wait_for(Wait::LostNode { pod, total: lost.len() });
    }
}

fn find_overdue_pods<'a>(inputs: &Inputs<'a>, state: &SetState<'a>, pending: &mut Pending<'a>) {
    let still_runs = |pod: &Pod, deletion: Deletion| pod.phase == PodPhase::Live && !deletion.immediate;

    // A current Job may wait for ever for a pod on a dead node: to replace it, to stop or to finish.
    let jobs =
        state.current_jobs().filter(|(_, job, _)| !job.is_finished() && (job.has_ended() || !job.is_ready()));
    let pods = jobs.flat_map(|(.., cached)| inputs.children.pods_of(&cached.job.id.uid));
    let slack = |pod: &Pod, deletion| still_runs(pod, deletion).then_some(KUBELET_REPORT_SECONDS);
    if let Some((pod, total)) = first_overdue(pods, slack, inputs.now, pending) {
        pending.wait_for(Wait::OverduePod { pod, total });
    }

    let stale = stale_pods(inputs, state);
    let pods = stale.iter().flat_map(|old| old.pods.existing());
    let slack = |pod: &Pod, deletion| Some(if still_runs(pod, deletion) { 1 } else { FINALIZER_SECONDS });
    if let Some((pod, total)) = first_overdue(pods, slack, inputs.now, pending) {
        pending.wait_for(Wait::OverdueStalePod { pod, total });
    }
}

/// The first by name, and the number, of the pods that are `slack` seconds past their grace period.
fn first_overdue<'a>(
    pods: impl Iterator<Item = &'a Pod>,
    slack: impl Fn(&Pod, Deletion) -> Option<i64>,
    now: Timestamp,
    pending: &mut Pending<'_>,
) -> Option<(&'a Pod, usize)> {
    let mut overdue = Vec::new();
    for pod in pods {
        let Some(deletion) = pod.deletion else { continue };
        let Some(seconds) = slack(pod, deletion) else { continue };
        let due = after(deletion.deadline, seconds);
        if now < due {
            pending.set_timer(due);
        } else {
            overdue.push(pod);
        }
    }
    Some((overdue.iter().min_by_key(|pod| &pod.id.name)?, overdue.len()))
}
