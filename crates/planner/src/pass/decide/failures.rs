//! Finding the Jobs that have failed, by Kubernetes' rules or by ours.

use std::borrow::Cow;

use jiff::Timestamp;
use jobset_api::FailureRecord;
use jobset_retry::Slot;

use super::decision::{Decision, Read};
use super::{charge, evidence, history};
use crate::cache::{CachedJob, Presence};
use crate::pass::inputs::Inputs;
use crate::pass::{nodes, supervisor};
use crate::time::after;
use crate::{Event, Job, PodPhase};

pub(super) const STARTUP_REASON: &str = "StartupDeadlineExceeded";
const NODE_REASON: &str = "NodeFailure";

/// A current Job whose failure has no verdict yet.
pub(super) struct FailedJob<'a> {
    pub(super) slot: Slot,
    pub(super) cached: &'a CachedJob,
    pub(super) why: Why<'a>,
}

/// What the rules on a Job's reason and message see.
#[derive(Clone)]
pub(super) struct Why<'a> {
    pub(super) time: Timestamp,
    pub(super) reason: &'a str,
    pub(super) message: Cow<'a, str>,
}

impl<'a> Why<'a> {
    /// `None` unless the Job has failed by Kubernetes' rules.
    pub(super) fn of(job: &'a Job, now: Timestamp) -> Option<Self> {
        let failure = job.failure()?;
        Some(Self {
            time: failure.time.unwrap_or(now),
            reason: &failure.reason,
            message: (&failure.message).into(),
        })
    }

    /// Whether the Job ran out of time, so that no pod need be at fault.
    pub(super) fn is_deadline(&self) -> bool {
        self.reason == "DeadlineExceeded" || self.reason == STARTUP_REASON
    }
}

/// One failure for each Job, by global index. `others` have been found already.
pub(super) fn find<'a>(
    inputs: &Inputs<'a>,
    decision: &mut Decision<'_, 'a>,
    others: Vec<FailedJob<'a>>,
) -> Vec<FailedJob<'a>> {
    let mut failed = failed_jobs(inputs, decision);
    failed.extend(jobs_on_failed_nodes(inputs, decision));
    failed.extend(others);
    failed.extend(by_supervisor(inputs, decision));
    failed.extend(late_jobs(inputs, decision));
    failed.sort_by_key(|job| job.slot);
    failed.dedup_by_key(|job| job.slot);
    failed
}

fn failed_jobs<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) -> Vec<FailedJob<'a>> {
    let (mut failed, mut replaced) = (Vec::new(), Vec::new());
    for (slot, cached) in decision.state.unrecorded.clone() {
        let Some(why) = Why::of(&cached.job, inputs.now) else { continue };
        if cached.job.failure().is_some_and(|failure| failure.while_suspended) {
            charge::catch_up_with_label(decision, slot, cached);
            if decision.ledger_mut().replace(slot) {
                let name = &cached.job.id.name;
                let note = format!("Job {name} failed while it was suspended, and is replaced at no charge");
                decision.draft.events.push(Event::new(false, "SuspendedJobReplaced", &note));
                let record =
                    history::record(name, Some(&cached.job), why.time, why.reason, &why.message, None);
                replaced.push(FailureRecord { action: "ReplaceJob".into(), ..record });
                continue;
            }
        }
        failed.push(FailedJob { slot, cached, why });
    }
    if !replaced.is_empty() {
        history::add_records(&mut decision.draft.status.failures, inputs.name, replaced);
        decision.ledger_changed(inputs);
    }
    failed
}

/// The running Jobs with a pod that `nodeFailurePolicy` has given up on.
fn jobs_on_failed_nodes<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) -> Vec<FailedJob<'a>> {
    let mut failed = Vec::new();
    if nodes::after_seconds(inputs).is_none() || !nodes::any_trouble(inputs) || inputs.is_suspended() {
        return failed;
    }
    for (slot, job, cached) in decision.state.current_jobs() {
        if !job.is_running() || !decision.state.is_open(slot) {
            continue;
        }
        let pods = inputs.children.pods_of(&cached.job.id.uid);
        let live = pods.filter(|pod| pod.phase == PodPhase::Live && !pod.is_written_off());
        let troubled = live.filter_map(|pod| {
            let faults = nodes::faults(inputs, pod).map(|(_, since)| since);
            let since = faults.chain(nodes::lost_since(inputs, pod)).min()?;
            Some((nodes::give_up_at(inputs, pod, since)?, pod))
        });
        let Some((time, pod)) = troubled.min_by_key(|(time, pod)| (*time, &pod.id.name)) else { continue };
        if inputs.now < time {
            decision.pending.set_timer(time);
        } else {
            let message = format!("nodeFailurePolicy has given up on node {}", pod.node_name());
            failed.push(FailedJob {
                slot,
                cached,
                why: Why { time, reason: NODE_REASON, message: message.into() },
            });
        }
    }
    failed
}

/// The running Jobs in which a supervised process has exited or stalled, or has lost its pod.
fn by_supervisor<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) -> Vec<FailedJob<'a>> {
    let Decision { state, draft, pending, .. } = decision;
    let faults = supervisor::faults::find(inputs, state, draft.extensions.supervisor.as_deref(), pending);
    let failed = faults.into_iter().map(|fault| {
        let why = Why { time: fault.time, reason: fault.reason, message: fault.message.into() };
        FailedJob { slot: fault.slot, cached: fault.job, why }
    });
    failed.collect()
}

/// The Jobs that have missed `startupDeadlineSeconds`.
fn late_jobs<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) -> Vec<FailedJob<'a>> {
    let seconds = inputs.failure_policy().and_then(|policy| policy.startup_deadline_seconds);
    let (Some(seconds), Some(since)) = (seconds, &decision.draft.status.startup_deadline_since) else {
        return Vec::new();
    };
    let mut failed = Vec::new();
    for (slot, job, cached) in decision.state.current_jobs() {
        let is_starting = job.is_running() && !cached.job.was_ready && !cached.has_been_ready;
        if !is_starting || inputs.is_suspended() || !decision.state.is_open(slot) {
            continue;
        }
        let Some(start) = cached.job.start_time else { continue };
        let time = after(start.max(since.0), seconds);
        if inputs.now < time {
            decision.pending.set_timer(time);
        } else if cached.presence == Presence::Missing {
            // The watch will show how it ended.
        } else if cached.read_at < Some(time) {
            // The Job watch may be behind and hide that the Job became ready, so read it live first.
            decision.reads.push(Read::Job(cached.job.id.name.clone()));
        } else {
            let mut message = format!("The Job was not ready within {seconds}s");
            let stuck =
                inputs.children.pods.get(&cached.job.id.uid).map(evidence::stuck_pods).unwrap_or_default();
            if let Some((_, obstacle)) = stuck.first().filter(|(_, obstacle)| !obstacle.message.is_empty()) {
                message += &format!(": {}", obstacle.message);
            }
            failed.push(FailedJob {
                slot,
                cached,
                why: Why { time, reason: STARTUP_REASON, message: message.into() },
            });
        }
    }
    failed
}
