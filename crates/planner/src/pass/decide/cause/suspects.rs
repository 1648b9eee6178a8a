//! The pods that may have caused an incident, each with its evidence.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use jobset_api::CauseKind;
use jobset_api::pod_reasons::{DELETED, NODE_LOST};
use jobset_policy::{Exit, PodEvidence};

use super::{Member, Timeline, reported};
use crate::cache::{CachedJob, JobPods};
use crate::observed::PodEnd;
use crate::pass::decide::evidence::{self, REACTION};
use crate::pass::decide::failures::{STARTUP_REASON, Why};
use crate::pass::decide::replacements::Replacements;
use crate::pass::inputs::Inputs;
use crate::pass::nodes;
use crate::{Pod, PodPhase};

/// A node's clock dates an exit, and the API server's a deletion.
pub(super) const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(5);

/// Lower codes are what any program that loses its peers gives, and higher ones come from shells and signals.
const LATE_EXIT_CODES: std::ops::RangeInclusive<i32> = 3..=125;

pub(super) struct Suspect<'a> {
    pub(super) kind: CauseKind,
    pub(super) pod: &'a Pod,
    /// Its time is when the fault began.
    pub(super) evidence: PodEvidence,
    /// The positions in `failureReasons` of its node's faults.
    pub(super) faults: Vec<usize>,
    /// Further pod reasons that rules can match.
    pub(super) reasons: Vec<String>,
    /// It exited after it was told to stop, so it counts only under a rule that names the code and fails.
    pub(super) is_late: bool,
}

impl<'a> Suspect<'a> {
    pub(super) fn new(kind: CauseKind, pod: &'a Pod, evidence: PodEvidence) -> Self {
        Self { kind, pod, evidence, faults: Vec::new(), reasons: Vec::new(), is_late: false }
    }

    /// Orders the faults of one second.
    pub(super) fn version(&self) -> u64 {
        let end = self.pod.end.as_deref();
        let version = if self.kind == CauseKind::Deletion {
            end.and_then(|end| end.deleted_version)
        } else {
            end.and_then(|end| end.failed_version)
        };
        version.unwrap_or(u64::MAX)
    }
}

/// The pods of one Job that have failed by themselves, each with the time at which its trouble began.
pub(super) fn failed_pods<'a>(member: &Member<'a>, now: Timestamp) -> Vec<(&'a Pod, PodEvidence)> {
    let Some(pods) = member.pods else { return Vec::new() };
    let (reason, time) = member.why.as_ref().map_or(("", now), |why| (why.reason, why.time));
    let mut failed = evidence::gather(pods, reason, time);
    if reason == STARTUP_REASON {
        evidence::add_obstacles(pods, &mut failed, time);
    }
    let is_deadline = member.why.as_ref().is_some_and(Why::is_deadline);
    failed.retain_mut(|(pod, failure)| {
        if ended_by_itself(pod) {
            // A drain also evicts the pods that have ended.
            failure.disruption = None;
        } else if !is_deadline {
            // The pod ran on without these containers, as it does when a helper dies.
            let ran_until = pod.told_to_stop_at().map_or(time, |stop| stop.min(time));
            let is_recent =
                |exit: &Exit| ran_until.duration_since(exit.running_since.unwrap_or(exit.time)) <= REACTION;
            failure.exits.retain(is_recent);
        }
        date_by_first_sign(pod, failure);
        let has_sign =
            !failure.exits.is_empty() || failure.disruption.is_some() || failure.obstacle.is_some();
        has_sign && !succeeded_by_itself(pod)
    });
    failed
}

/// An exit long before the pod's last sign of trouble did not begin that trouble, and is put last.
fn date_by_first_sign(pod: &Pod, failure: &mut PodEvidence) {
    let disrupted_at =
        pod.end.as_ref().and_then(|end| end.disrupted_at).filter(|_| failure.disruption.is_some());
    let signs = failure.exits.iter().map(|exit| exit.time).chain(disrupted_at);
    let Some(last) = signs.clone().max() else { return };
    let first = signs.filter(|time| last.duration_since(*time) <= REACTION).min().unwrap_or(last);
    failure.time = first;
    failure.exits.sort_by_key(|exit| exit.time < first);
}

/// Whether it had ended before anyone told it to stop.
fn ended_by_itself(pod: &Pod) -> bool {
    let came_first = match pod.ended_at().zip(pod.told_to_stop_at()) {
        Some((end, stop)) => stop.duration_since(end) > CLOCK_SKEW,
        None => !pod.stopping,
    };
    pod.phase != PodPhase::Live && came_first && !pod.was_stopped_by_kubelet()
}

fn succeeded_by_itself(pod: &Pod) -> bool {
    pod.phase == PodPhase::Succeeded && ended_by_itself(pod)
}

/// `failed` is what [`failed_pods`] has returned for this Job.
pub(super) fn of_job<'a>(
    inputs: &Inputs<'_>,
    member: &Member<'a>,
    failed: Vec<(&'a Pod, PodEvidence)>,
    timeline: &Timeline,
) -> Vec<Suspect<'a>> {
    let Some(pods) = member.pods else { return Vec::new() };
    let has_failed: HashSet<_> = failed.iter().map(|(pod, _)| &pod.id.uid).collect();
    let mut suspects: Vec<_> =
        failed.into_iter().filter_map(|(pod, failure)| by_failure(pod, failure, timeline)).collect();

    let mut others = Vec::new();
    let any_trouble = nodes::any_trouble(inputs);
    for pod in pods.with_deleted().filter(|pod| !succeeded_by_itself(pod) && !was_dismissed(pod, timeline)) {
        others.extend(any_trouble.then(|| by_node(inputs, pod)).flatten());
        others.extend(by_kubelet_reason(pod, timeline));
        others.extend(reported::by_loss(inputs, pod, timeline));
        others.extend(reported::by_exit(inputs, pod, timeline));
        if !has_failed.contains(&pod.id.uid) {
            others.extend(by_deletion(member, pod, timeline));
        }
    }
    others.extend(reported::by_stall(inputs, member));
    drop_replaced(inputs, member, &mut others);
    suspects.extend(others);
    suspects.retain(|suspect| !is_history(member, suspect, timeline));
    suspects
}

/// A Job keeps the pods of the indexes that it has finished with, however long ago. And once an incident
/// is open, a pod that ended long before it has been looked at already, while its Job could still tell.
fn is_history(member: &Member<'_>, suspect: &Suspect<'_>, timeline: &Timeline) -> bool {
    let pod = suspect.pod;
    let has_failed_indexes = member.job.is_some_and(|cached| cached.job.failed_pod_indexes > 0);
    let is_done_with = member.why.is_none() && (pod.phase == PodPhase::Succeeded || has_failed_indexes);
    let ended_at = pod.ended_at().unwrap_or(suspect.evidence.time);
    pod.phase != PodPhase::Live
        && timeline.first_failure.duration_since(ended_at) > REACTION
        && (is_done_with || timeline.opened_at.is_some())
}

fn drop_replaced(inputs: &Inputs<'_>, member: &Member<'_>, suspects: &mut Vec<Suspect<'_>>) {
    let Some(pods) = member.pods.filter(|_| !suspects.is_empty()) else { return };
    let replacements = Replacements::of(pods, member.why.as_ref().map_or(inputs.now, |why| why.time));
    suspects.retain(|suspect| {
        // We may not have seen the Job controller write it off before deleting it.
        let was_surplus = suspect.kind == CauseKind::Deletion && replacements.had_twin(suspect.pod);
        let is_replaced = was_surplus || replacements.has_replaced(suspect.pod, suspect.evidence.time);
        !is_replaced || reported::had_process(inputs, suspect.pod)
    });
}

/// Whether its Job had no more use for it before anything failed.
fn was_dismissed(pod: &Pod, timeline: &Timeline) -> bool {
    pod.end.as_ref().is_some_and(|end| end.deleted_as_surplus)
        && pod.deleted_at.is_some_and(|deleted| deleted < timeline.first_failure)
}

fn by_node<'a>(inputs: &Inputs<'_>, pod: &'a Pod) -> Option<Suspect<'a>> {
    let ended_at = match (pod.ended_at(), pod.phase) {
        (Some(time), _) => time,
        (None, PodPhase::Live) => Timestamp::MAX,
        // The pod garbage collector fails the pods of a deleted Node, and ends none of their containers.
        (None, PodPhase::Failed) => pod.failure.as_ref().map_or(Timestamp::MAX, |failure| failure.time),
        (None, PodPhase::Succeeded) => return None,
    };
    let lost = nodes::lost_since(inputs, pod).filter(|since| *since <= ended_at);
    let faults: Vec<_> = nodes::faults(inputs, pod).filter(|(_, since)| *since <= ended_at).collect();
    let since = faults.iter().map(|(_, since)| *since).chain(lost).min()?;
    let name =
        faults.first().map_or(NODE_LOST, |(position, _)| &inputs.extensions.failure_reasons[*position].name);
    let evidence =
        PodEvidence { disruption: Some(name.into()), ..evidence::bare(pod, since.max(pod.created)) };
    let own_reason = pod.failure.as_ref().and_then(|failure| failure.disruption.clone());
    Some(Suspect {
        faults: faults.into_iter().map(|(position, _)| position).collect(),
        reasons: lost.map(|_| NODE_LOST.into()).into_iter().chain(own_reason).collect(),
        ..Suspect::new(CauseKind::Node, pod, evidence)
    })
}

/// A pod that its kubelet has refused, or has evicted for overfilling its own storage. A kubelet that
/// restarts admits its pods anew, so it can refuse one that has run.
fn by_kubelet_reason<'a>(pod: &'a Pod, timeline: &Timeline) -> Option<Suspect<'a>> {
    let end = pod.end.as_deref().filter(|_| !pod.was_stopped_by_kubelet())?;
    let reason = end.kubelet_reason.clone()?;
    let time = end.ended_at.or(pod.failure.as_ref().map(|failure| failure.time)).unwrap_or(pod.created);
    let was_evicted = end.has_started && reason == "Evicted";
    let evidence = if !was_evicted && reason != "DeadlineExceeded" && pod.created <= timeline.first_failure {
        PodEvidence { disruption: Some(reason), ..evidence::bare(pod, time) }
    } else if was_evicted && end.disrupted_at.is_none() {
        PodEvidence { obstacle: Some(reason), ..evidence::bare(pod, time) }
    } else {
        return None;
    };
    Some(Suspect::new(CauseKind::Disruption, pod, evidence))
}

/// Pods are also deleted by us and by the Job controller, but only after something else has failed.
fn by_deletion<'a>(member: &Member<'_>, pod: &'a Pod, timeline: &Timeline) -> Option<Suspect<'a>> {
    let CachedJob { job, failed_version, .. } = member.job?;
    let failed_version = failed_version.unwrap_or(job.version);
    // The pod watch is in order, so a deletion that came first was known when the incident opened.
    let deleted_at = pod.deleted_at.filter(|_| timeline.opened_at.is_none())?;
    let end = pod.end.as_deref()?;
    let version = end.deleted_version?;
    let came_first = timeline.first_failure.duration_since(deleted_at) > CLOCK_SKEW
        || (deleted_at <= timeline.first_failure && version < timeline.first_version);
    let was_running = end.ended_at.is_none_or(|ended| deleted_at <= ended);
    let is_routine = job.suspend
        || end.deleted_as_surplus
        || job.start_time.is_some_and(|start| pod.created < start)
        || job.has_dropped(pod)
        || (job.has_succeeded() && pod.phase != PodPhase::Succeeded)
        || member
            .why
            .as_ref()
            .is_some_and(|why| why.is_deadline() || (why.time, failed_version) < (deleted_at, version));
    (came_first && was_running && !is_routine).then(|| Suspect {
        reasons: vec![DELETED.into()],
        ..Suspect::new(CauseKind::Deletion, pod, evidence::bare(pod, deleted_at))
    })
}

pub(super) fn by_failure<'a>(
    pod: &'a Pod,
    mut failure: PodEvidence,
    timeline: &Timeline,
) -> Option<Suspect<'a>> {
    let end = pod.end.as_deref();
    let disrupted_at = end.and_then(|end| end.disrupted_at).unwrap_or(failure.time);
    if disrupted_at > timeline.first_failure && !pod.was_stopped_by_kubelet() {
        failure.disruption = None;
    }
    if failure.disruption.is_some() {
        failure.obstacle = failure.obstacle.or_else(|| end?.kubelet_reason.clone());
        return Some(Suspect::new(CauseKind::Disruption, pod, failure));
    }
    failure.exits.retain(|exit| !timeline.is_after_opening(exit));
    let is_out_of_memory = |exit: &Exit| exit.reason == "OOMKilled" && exit.time >= failure.time;
    let kind = match failure.exits.iter().position(is_out_of_memory) {
        Some(position) => {
            failure.exits[..=position].rotate_right(1);
            CauseKind::OutOfMemory
        }
        None if failure.exits.is_empty() && failure.obstacle.is_none() => return None,
        None => CauseKind::Exit,
    };
    Some(Suspect::new(kind, pod, failure))
}

/// The exits of pods that had been told to stop, each with the position of its Job in `members`.
///
/// A rank may leave the group, clean up for a while, and exit with its own code only after its peers have
/// crashed. But a code with which all stopped pods end is just the program's answer to SIGTERM.
pub(super) fn late_exits<'a>(
    inputs: &Inputs<'a>,
    members: &[Member<'a>],
    timeline: &Timeline,
) -> Vec<(usize, Suspect<'a>)> {
    let mut stopped: Vec<(usize, &Pod, Vec<&Exit>)> = Vec::new();
    for (position, member) in members.iter().enumerate() {
        let pods = member.pods.into_iter().flat_map(JobPods::with_deleted);
        for pod in pods.filter(|pod| !pod.was_stopped_by_kubelet() && !was_dismissed(pod, timeline)) {
            if let Some(agent) = inputs.children.agent_of(pod) {
                stopped
                    .extend(reported::exits_after_stop(agent, timeline).map(|exits| (position, pod, exits)));
                continue;
            }
            let Some(end) = pod.end.as_deref().filter(|end| end.has_started) else { continue };
            let exits = exits_after_stop(pod, end, timeline);
            let still_runs = pod.stopping && end.ended_at.is_none();
            let is_recent = |exit: &&Exit| exit.time >= timeline.first_failure;
            if exits.iter().any(is_recent) || (exits.is_empty() && still_runs) {
                stopped.push((position, pod, exits));
            }
        }
    }
    let mut codes: Vec<_> = stopped.iter().flat_map(|(.., exits)| exits).map(|exit| exit.code).collect();
    codes.sort_unstable();
    codes.dedup();
    codes.retain(|code| {
        let ended_otherwise = |exits: &Vec<&Exit>| {
            exits.iter().all(|exit| exit.code != *code) && (!exits.is_empty() || timeline.is_last_look)
        };
        LATE_EXIT_CODES.contains(code)
            && ((stopped.len() == 1 && timeline.is_last_look)
                || stopped.iter().any(|(.., exits)| ended_otherwise(exits)))
    });

    let mut suspects = Vec::new();
    for (position, pod, exits) in stopped {
        for exit in exits.into_iter().filter(|exit| codes.contains(&exit.code)) {
            let evidence = PodEvidence { exits: vec![exit.clone()], ..evidence::bare(pod, exit.time) };
            suspects
                .push((position, Suspect { is_late: true, ..Suspect::new(CauseKind::Exit, pod, evidence) }));
        }
    }
    suspects
}

fn exits_after_stop<'a>(pod: &Pod, end: &'a PodEnd, timeline: &Timeline) -> Vec<&'a Exit> {
    let stop = pod.told_to_stop_at();
    let is_own = |exit: &Exit| {
        pod.failure
            .iter()
            .flat_map(|failure| &failure.exits)
            .any(|own| own.container == exit.container && own.time == exit.time)
    };
    let finals = end.exits.iter().filter(|exit| exit.is_final).map(|exit| &exit.exit);
    finals
        .filter(|exit| {
            timeline.is_after_opening(exit) || (stop.is_some_and(|stop| exit.time >= stop) && !is_own(exit))
        })
        .collect()
}
