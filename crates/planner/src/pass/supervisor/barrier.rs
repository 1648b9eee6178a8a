//! Whether the processes of a restart may start: all old ones have stopped, and new pods are there.

use std::collections::HashSet;

use jiff::Timestamp;
use jobset_api::ProcessRestart;
use jobset_retry::Slot;

use super::counts::Counts;
use super::members::{self, Member, Reach};
use crate::pass::inputs::Inputs;
use crate::pass::nodes;
use crate::pass::order::Blocker;
use crate::pass::state::{IndexJob, SetState};
use crate::time::after;

/// How long a new pod that has a node holds up the others. Its init container may be waiting for one of them.
const ARRIVAL_SECONDS: i64 = 60;

/// What the pods and Jobs of a restart are looked at with.
pub(super) struct View<'v, 'a> {
    pub(super) inputs: &'v Inputs<'a>,
    pub(super) state: &'v SetState<'a>,
    pub(super) counts: Counts,
    pub(super) avoided_nodes: &'v [String],
}

/// What a restart waits for.
#[derive(Default)]
pub(super) struct Barrier<'a> {
    /// Pods whose agent is stopping a process.
    pub(super) stopping: Vec<Member<'a>>,
    /// Pods that may have a process, and whose agent has not taken the order in.
    pub(super) unheard: Vec<Member<'a>>,
    /// Jobs that have to be replaced, and have not been.
    pub(super) broken: Vec<Slot>,
    /// Whether a replaced Job's agents are not all there.
    pub(super) awaits_jobs: bool,
    /// When the last of their pods that has a node stops being waited for.
    pub(super) patient_until: Option<Timestamp>,
}

impl<'a> View<'_, 'a> {
    pub(super) fn members(&self, slot: Slot) -> impl Iterator<Item = Member<'a>> + use<'a> {
        members::of_slot(self.inputs, self.state, &self.counts, slot)
    }

    /// Whether the Job has failed, has lost a pod, or has one on a node that it must leave.
    pub(super) fn is_broken(&self, slot: Slot) -> bool {
        let IndexJob::Current(summary, job) = self.state.job_at(slot) else { return false };
        let any_trouble = nodes::any_trouble(self.inputs);
        let must_leave = |Member { pod, .. }: Member<'_>| {
            let is_troubled = || {
                nodes::lost_since(self.inputs, pod).is_some()
                    || nodes::faults(self.inputs, pod).next().is_some()
            };
            let is_avoided = self.avoided_nodes.iter().any(|node| pod.node.as_deref() == Some(node));
            is_avoided || (any_trouble && is_troubled())
        };
        let has_loss = || {
            self.members(slot).any(|member| member.is_lost() || (member.is_usable() && must_leave(member)))
        };
        self.state.is_open(slot) && (job.job.failure().is_some() || (summary.is_running() && has_loss()))
    }

    /// Whether a pod in reach has succeeded. Only a new Job can run it again.
    pub(super) fn has_success(&self, reach: Reach) -> bool {
        reach.slots(self.state).any(|slot| {
            let by_job =
                matches!(self.state.job_at(slot), IndexJob::Current(_, job) if job.job.succeeded > 0);
            by_job
                || self
                    .members(slot)
                    .any(|member| member.has_succeeded() && !member.job.job.has_dropped(member.pod))
        })
    }

    /// Whether a pod waits for a node. It could take a replaced pod's, and the others would wait for ever.
    pub(super) fn lacks_room(&self, reach: Reach, replaced: &HashSet<Slot>) -> bool {
        let slots = reach.slots(self.state).filter(|slot| !replaced.contains(slot));
        let mut members = slots.flat_map(|slot| self.members(slot));
        members.any(|member| member.is_usable() && member.pod.node.is_none() && member.pod.obstacle.is_some())
    }

    /// `blockers` are those of [`crate::pass::order`].
    pub(super) fn barrier(
        &self,
        reach: Reach,
        replaced: &HashSet<Slot>,
        blockers: &[Option<Blocker<'_>>],
    ) -> Barrier<'a> {
        let (mut barrier, mut may_wait_for_us) = (Barrier::default(), false);
        for slot in reach.slots(self.state).filter(|slot| self.state.is_open(*slot)) {
            let is_replaced = replaced.contains(&slot);
            // A new Job that goes wrong has a failure of its own, or the restart could go on for ever.
            if !is_replaced && self.is_broken(slot) {
                barrier.broken.push(slot);
                continue;
            }
            let (mut arrived, is_running) = (0, members::is_running(self.state, slot));
            for member in self.members(slot).filter(|member| is_running && member.is_usable()) {
                let report = member.agent.map(|agent| &agent.report);
                match report.filter(|report| report.attempt >= Some(member.attempt)) {
                    Some(report) if report.busy => barrier.stopping.push(member),
                    Some(_) => arrived += 1,
                    None if is_replaced && member.pod.node.is_some() => {
                        let until = after(member.pod.created, ARRIVAL_SECONDS);
                        if until <= self.inputs.now {
                            arrived += 1;
                        } else {
                            barrier.patient_until = barrier.patient_until.max(Some(until));
                        }
                    }
                    None if is_replaced => {}
                    None if report.is_some() || member.pod.has_running_container => {
                        barrier.unheard.push(member)
                    }
                    None => {}
                }
            }
            match is_replaced.then(|| self.state.job_at(slot)) {
                // It is in Kueue's queue, and the processes that wait here may hold the quota.
                Some(IndexJob::Current(job, _)) if job.is_suspended() => may_wait_for_us = true,
                Some(IndexJob::Current(_, job)) => barrier.awaits_jobs |= arrived < job.job.width(),
                // It may depend on their readiness, and other new Jobs may be in a gang with it.
                Some(IndexJob::None) if blockers[slot.entry].is_some() => may_wait_for_us = true,
                Some(IndexJob::None | IndexJob::Stale(_)) => barrier.awaits_jobs = true,
                None => {}
            }
        }
        barrier.awaits_jobs &= !may_wait_for_us;
        barrier
    }
}

pub(super) fn replaced_slots(
    inputs: &Inputs<'_>,
    state: &SetState<'_>,
    restart: &ProcessRestart,
) -> HashSet<Slot> {
    restart.awaited_jobs.iter().filter_map(|job| state.slot_named(inputs.name, job)).collect()
}
