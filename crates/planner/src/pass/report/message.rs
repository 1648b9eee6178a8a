//! `status.message`: the one thing that the set is most waiting for, in words.

use jiff::Timestamp;
use jobset_api::{DependencyStatus, JobSetStatus, Phase, Placement, Scope, names};
use jobset_retry::{Slot, Streak};

use crate::pass::decide::describe_failed_indexes;
use crate::pass::inputs::Inputs;
use crate::pass::nodes;
use crate::pass::order::Blocker;
use crate::pass::pending::{GangWait, Wait};
use crate::pass::state::SetState;
use crate::text::{MAX_NOTE, and_more, counted, plain};
use crate::{Event, Obstacle, Pod, conditions};

/// The most unready Jobs that a message names.
const MAX_NAMED: usize = 3;

pub(super) fn compose(
    inputs: &Inputs<'_>,
    state: &SetState<'_>,
    status: &JobSetStatus,
    warnings: &[Event],
    wait: Option<&Wait<'_>>,
) -> Option<String> {
    let problem = warnings.first().map(|first| format!("{}{}", first.note, and_more(warnings.len())));
    let situation = match conditions::terminal(status) {
        // So that `kubectl get -o wide` says why.
        Some((Phase::Failed, Some(end))) if end.message.is_empty() => Some(end.reason.clone()),
        Some((Phase::Failed, Some(end))) => Some(end.message.clone()),
        Some(_) => None,
        None => wait.map(|wait| describe(inputs, state, wait)),
    };
    let parts: Vec<_> = problem.into_iter().chain(situation).collect();
    (!parts.is_empty()).then(|| plain(&parts.join(". "), MAX_NOTE))
}

fn describe(inputs: &Inputs<'_>, state: &SetState<'_>, wait: &Wait<'_>) -> String {
    match *wait {
        Wait::MaxActive { position } => {
            let replicated_job = &state.replicated_jobs[position];
            let held_back = counted(replicated_job.held_back(&state.ledger.entries[position]), "index");
            let max = replicated_job.max_active.unwrap_or(0);
            format!("maxActive is {max}, which holds back {held_back} of {}", replicated_job.spec.name)
        }
        Wait::Readiness { unready } => unready_jobs(state, unready),
        Wait::Kueue { position } => {
            let replicated_job = &state.replicated_jobs[position];
            let jobs = counted(replicated_job.counts.suspended, "Job");
            format!("Waiting for Kueue to admit {jobs} of {}", replicated_job.spec.name)
        }
        Wait::OtherJobsToEnd { position } => {
            format!("{}; waiting for the other Jobs to end", describe_failed_indexes(state, position))
        }
        Wait::Dependency { position, blocker } => dependency(state, position, blocker),
        Wait::ExitedContainer { pod, total } => exited_container(pod, total),
        Wait::Barrier { pods, attempt } => {
            format!("Waiting at the in-place restart barrier for all {pods} pods to reach attempt {attempt}")
        }
        Wait::StalePods(pods) => {
            format!("Waiting for {} of the last attempt to be deleted", counted(pods, "pod"))
        }
        Wait::PodsBeforeResume { jobs } => {
            format!("Waiting for the old pods of {} to stop before resuming", counted(jobs, "Job"))
        }
        Wait::StaleJobs(jobs) => {
            format!("Waiting for {} of the last attempt to be deleted", counted(jobs, "Job"))
        }
        Wait::JobsToSuspend => "Suspending its Jobs".into(),
        Wait::Resume => "Waiting for spec.suspend to be set to false".into(),
        Wait::Backoff { until } => {
            let (what, streak) = in_backoff(inputs, state, until);
            format!(
                "{what} is in backoff until {until:.0}, after {} in a row",
                counted(streak.count(), "failure")
            )
        }
        Wait::RefusedPod { job, message } => format!("Job {job} cannot create its pods: {message}"),
        Wait::StuckPod { slot, pod, obstacle, total } => stuck_pod(inputs, state, slot, pod, obstacle, total),
        Wait::OverduePod { pod, total } => format!(
            "Pod {} on node {}{} is still there after its grace period; if the node is lost, delete the pod by force",
            pod.id.name,
            pod.node_name(),
            and_more(total),
        ),
        Wait::OverdueStalePod { pod, total } => overdue_stale_pod(inputs, pod, total),
        Wait::Evidence { pod, total, ref job, failing } => {
            let stake = match failing {
                None => "Its restart is charged then",
                Some(Scope::Index) => "It fails for good then, unless the cause has a restart left",
                Some(Scope::Entry | Scope::Set) => "The set fails then, unless the cause has a restart left",
            };
            format!(
                "Job {job} has failed; waiting for pod {}{} to stop, to learn the cause. {stake}",
                pod.id.name,
                and_more(total)
            )
        }
        Wait::LostNode { pod, total } => lost_node(inputs, pod, total),
        Wait::PodList { job } => format!("Job {job} has failed, and its pods cannot be listed to learn why"),
        Wait::WriteFailure(message) => message.into(),
        Wait::Gang(ref wait) => gang(wait),
        Wait::Supervisor(ref wait) => wait.describe(inputs),
    }
}

fn lost_node(inputs: &Inputs<'_>, pod: &Pod, total: usize) -> String {
    let remedy = match nodes::after_seconds(inputs) {
        Some(_) if inputs.cluster.has_outage() => {
            "most nodes are, so the fault is probably the control plane's, and no pod is failed or deleted by force".into()
        }
        Some(seconds) => format!("nodeFailurePolicy deletes the pod by force {seconds}s after that"),
        None if pod.deletion.is_some() => {
            "if it does not come back, delete the pod by force, or set nodeFailurePolicy to have that done".into()
        }
        None => "set nodeFailurePolicy to recover without it".into(),
    };
    format!("Node {} of pod {}{} is lost; {remedy}", pod.node_name(), pod.id.name, and_more(total))
}

fn gang(wait: &GangWait) -> String {
    match wait {
        GangWait::Objects => "Waiting to read its PodGroups".into(),
        GangWait::Terminating { kind, name } => {
            format!("Waiting for the old {} {name} to be deleted before any Job starts", kind.name())
        }
        GangWait::Unplaced { name, minimum: Some(pods), reason } => {
            format!(
                "Gang {name}, with a minimum of {}, cannot be placed {reason}",
                counted(pods.unsigned_abs(), "pod")
            )
        }
        GangWait::Unplaced { name, minimum: None, reason } => {
            format!("Group {name} cannot be placed {reason}")
        }
        GangWait::MissingApi(kind) => format!(
            "Waiting for the API {} ({}), which spec.scheduling needs for the pods' schedulerName: the cluster does not serve it, or does not let the controller read it",
            kind.api_version(),
            kind.name(),
        ),
        GangWait::TooManyGroups => {
            format!("No Job is started, because spec.scheduling {}", jobset_api::gang::TooManyGroups)
        }
    }
}

/// The last few are the ones that someone has to go and look at.
fn unready_jobs(state: &SetState<'_>, unready: u32) -> String {
    let mut text = format!("Waiting for {} to be ready", counted(unready, "Job"));
    if unready as usize <= MAX_NAMED {
        let slow = state
            .current_jobs()
            .filter(|(slot, job, _)| state.is_open(*slot) && !job.has_ended() && !job.is_ready());
        let names: Vec<_> = slow.take(MAX_NAMED + 1).map(|(.., cached)| &*cached.job.id.name).collect();
        if names.len() == unready as usize {
            text += &format!(": {}", names.join(", "));
        }
    }
    text
}

fn dependency(state: &SetState<'_>, position: usize, blocker: Blocker<'_>) -> String {
    let name = &state.replicated_jobs[position].spec.name;
    if let Some(other) = blocker.position.filter(|other| state.is_past_tolerance(*other)) {
        return format!("{name} can never start, because {}", describe_failed_indexes(state, other));
    }
    match blocker.status {
        DependencyStatus::Ready => format!("{name} is waiting for {} to be ready", blocker.name),
        DependencyStatus::Complete => format!("{name} is waiting for {} to complete", blocker.name),
    }
}

fn exited_container(pod: &Pod, total: usize) -> String {
    let (container, code) = pod.exit_while_others_run().map_or(("", 0), |exit| (&exit.container, exit.code));
    format!(
        "Container {container} of pod {}{} has exited with code {code}, but the pod has not failed, because another container still runs",
        pod.id.name,
        and_more(total),
    )
}

fn stuck_pod(
    inputs: &Inputs<'_>,
    state: &SetState<'_>,
    slot: Slot,
    pod: &Pod,
    obstacle: &Obstacle,
    total: usize,
) -> String {
    let placement = Placement::of(inputs.set, state.replicated_jobs[slot.entry].spec);
    let trouble = if obstacle.reason != "Unschedulable" {
        format!("cannot start on node {}", pod.node_name())
    } else if let Some(placement) =
        placement.filter(|placement| !placement.by_node_selector && pod.index == Some(0))
    {
        format!("leads its Job and cannot be scheduled in a {} domain of its own", placement.topology)
    } else {
        "cannot be scheduled".into()
    };
    let mut text = format!("Pod {}{} {trouble} ({})", pod.id.name, and_more(total), obstacle.reason);
    let avoided = nodes::avoided(inputs);
    if let Some(first) = avoided.first().filter(|_| obstacle.reason == "Unschedulable") {
        text += &format!(" while the set avoids node {first}{}", and_more(avoided.len()));
    }
    if !obstacle.message.is_empty() {
        text += &format!(": {}", obstacle.message);
    }
    text
}

fn overdue_stale_pod(inputs: &Inputs<'_>, pod: &Pod, total: usize) -> String {
    let node = pod.node.as_ref().map_or_else(String::new, |node| format!(" on node {node}"));
    let remedy = if pod.deletion.is_some_and(|deletion| deletion.immediate) {
        "a finalizer holds it".into()
    } else if let Some(seconds) = inputs.failure_policy().and_then(|policy| policy.teardown_deadline_seconds)
    {
        format!("it is deleted by force {seconds}s after that")
    } else {
        "set failurePolicy.teardownDeadlineSeconds to delete it by force".into()
    };
    format!("Pod {}{node}{} is still there after its grace period; {remedy}", pod.id.name, and_more(total))
}

/// The set, the replicated Job or the Job whose wait ends at `until`.
fn in_backoff(inputs: &Inputs<'_>, state: &SetState<'_>, until: Timestamp) -> (String, Streak) {
    let of_set = ("The set".to_owned(), state.ledger.streak());
    if of_set.1.not_before() == until {
        return of_set;
    }
    let (mut first, mut waiting) = (None, 0);
    for (replicated_job, accounts) in state.with_accounts() {
        if accounts.streak().not_before() == until {
            return (replicated_job.spec.name.clone(), accounts.streak());
        }
        for index in 0..accounts.replicas() {
            let streak = accounts.record(index).streak;
            waiting += usize::from(streak.count() > 0 && streak.not_before() > inputs.now);
            if first.is_none() && streak.not_before() == until {
                first = Some((names::job(inputs.name, &replicated_job.spec.name, index), streak));
            }
        }
    }
    match first {
        Some((job, streak)) => (format!("Job {job}{}", and_more(waiting)), streak),
        None => of_set,
    }
}
