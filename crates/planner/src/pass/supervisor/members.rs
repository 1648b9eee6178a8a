//! The pods of the set's current Jobs, each with its agent.

use jiff::Timestamp;
use jobset_api::{ProcessRestart, Scope};
use jobset_protocol::Process;
use jobset_retry::Slot;

use super::counts::Counts;
use crate::cache::{Agent, CachedJob};
use crate::pass::inputs::Inputs;
use crate::pass::state::{IndexJob, SetState};
use crate::{Pod, PodPhase};

#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub(super) slot: Slot,
    pub(super) job: &'a CachedJob,
    pub(super) pod: &'a Pod,
    pub(super) exists: bool,
    pub(super) agent: Option<&'a Agent>,
    /// Its Job's current attempt.
    pub(super) attempt: u64,
}

impl<'a> Member<'a> {
    /// The process of the current attempt.
    pub(super) fn process(&self) -> Option<&'a Process> {
        self.agent?.report.process.as_ref().filter(|process| process.attempt >= self.attempt)
    }

    pub(super) fn has_succeeded(&self) -> bool {
        (self.pod.phase == PodPhase::Succeeded && !self.pod.stopping)
            || self.agent.is_some_and(Agent::has_succeeded)
    }

    /// Whether it can run a process, now or once it has started.
    pub(super) fn is_usable(&self) -> bool {
        self.exists
            && self.pod.is_live()
            && !self.pod.stopping
            && self
                .agent
                .is_none_or(|agent| agent.report.terminating.is_none() && !agent.was_killed(self.pod))
    }

    /// Whether it has been part of the set's work and has ended or is ending, against the user's will.
    pub(super) fn is_lost(&self) -> bool {
        let scaled_away = self.job.job.has_dropped(self.pod);
        let took_part = match self.agent {
            Some(agent) => !agent.was_suspended,
            // It went while no controller was listening. A pod from before a suspension is older than the start.
            None => {
                self.pod.was_stopped_while_running()
                    && (!self.exists || self.pod.phase != PodPhase::Live)
                    && self.job.job.start_time.is_some_and(|start| start <= self.pod.created)
            }
        };
        let was_surplus = self.pod.end.as_ref().is_some_and(|end| end.deleted_as_surplus);
        took_part && !self.is_usable() && !self.has_succeeded() && !scaled_away && !was_surplus
    }

    /// When it was last heard, or else when agents began to be.
    pub(super) fn silent_since(&self, inputs: &Inputs<'_>) -> Option<Timestamp> {
        let hearing_since = inputs.children.agents.as_ref()?.hearing_since;
        Some(self.agent.map_or(hearing_since, |agent| agent.last_heard.max(hearing_since)))
    }
}

/// The pods of the Job in this slot, if that is current. Deleted pods that are evidence are among them.
pub(super) fn of_slot<'a>(
    inputs: &Inputs<'a>,
    state: &SetState<'a>,
    counts: &Counts,
    slot: Slot,
) -> impl Iterator<Item = Member<'a>> + use<'a> {
    let (children, attempt) = (inputs.children, counts.attempt(state, slot));
    let job = match state.job_at(slot) {
        IndexJob::Current(_, job) => children.pods.get(&job.job.id.uid).map(|pods| (job, pods)),
        IndexJob::None | IndexJob::Stale(_) => None,
    };
    job.into_iter().flat_map(move |(job, pods)| {
        pods.with_deleted().map(move |pod| Member {
            slot,
            job,
            pod,
            exists: pods.present.contains_key(&pod.id.name),
            agent: children.agent_of(pod),
            attempt,
        })
    })
}

/// Whether the Job controller keeps pods running in this slot, and the set wants them.
pub(super) fn is_running(state: &SetState<'_>, slot: Slot) -> bool {
    matches!(state.job_at(slot), IndexJob::Current(job, _) if job.is_running()) && state.is_open(slot)
}

/// The Jobs that one restart includes.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::pass) struct Reach {
    pub(in crate::pass) scope: Scope,
    /// One of them.
    pub(in crate::pass) slot: Slot,
}

impl Reach {
    pub(super) const SET: Self = Self { scope: Scope::Set, slot: Slot { entry: 0, index: 0 } };

    pub(super) fn of(restart: &ProcessRestart, state: &SetState<'_>) -> Option<Self> {
        let Some(name) = &restart.replicated_job else { return Some(Self::SET) };
        let slot = state.slot_at(state.position(name)?, restart.index.unwrap_or(0).try_into().ok()?)?;
        Some(Self { scope: if restart.index.is_some() { Scope::Index } else { Scope::Entry }, slot })
    }

    pub(super) fn contains(self, other: Self) -> bool {
        match self.scope {
            Scope::Set => true,
            Scope::Entry => other.scope != Scope::Set && other.slot.entry == self.slot.entry,
            Scope::Index => other == self,
        }
    }

    pub(super) fn slots(self, state: &SetState<'_>) -> impl Iterator<Item = Slot> + Clone {
        let Slot { entry, index } = self.slot;
        let positions =
            if self.scope == Scope::Set { 0..state.replicated_jobs.len() } else { entry..entry + 1 };
        positions.flat_map(move |entry| {
            let all = 0..state.ledger.entries[entry].replicas();
            (if self.scope == Scope::Index { index..index + 1 } else { all })
                .map(move |index| Slot { entry, index })
        })
    }
}
