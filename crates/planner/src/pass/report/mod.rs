//! The part of the status that only describes: counts, conditions, the phase and the message.

mod counts;
mod message;
mod sweeps;
mod time_spent;
mod waits;
mod warnings;

use jobset_api::{Phase, TimeState};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use self::time_spent::Progress;
pub(super) use self::waits::stuck_pods;
use super::decide::{Decision, Starts};
use super::draft::Draft;
use super::inputs::Inputs;
use super::state::{SetState, Stored};
use super::{incidents, order, supervisor};
use crate::Event;
use crate::conditions::{
    self, COMPLETED, FAILED, RESTARTING, STARTUP_COMPLETED, STARTUP_IN_PROGRESS, SUSPENDED,
};

pub(super) struct Report {
    pub(super) all_ready: bool,
    pub(super) warnings: Vec<Event>,
    /// The state that has ended, and how many seconds it lasted.
    pub(super) time_spent: Option<(TimeState, u64)>,
}

pub(super) fn report<'a>(
    inputs: &Inputs<'a>,
    stored: &Stored<'a>,
    decision: &mut Decision<'_, 'a>,
) -> Report {
    let Decision { state, draft, pending, starts, .. } = decision;
    state.ledger.write(&inputs.set.spec, &mut draft.status, inputs.now);
    counts::write(inputs, state, draft);
    sweeps::write(inputs, state, draft);
    let is_failing = incidents::set_is_failing(&draft.extensions.incidents);
    let all_ready = !inputs.is_suspended()
        && state.unready() == 0
        && *starts == Starts::Allowed
        && !is_failing
        && !supervisor::is_restarting(inputs, state, &draft.extensions);

    let phase = if let Some((phase, condition)) = conditions::terminal(&draft.status) {
        let time = condition.map(|condition| condition.last_transition_time.clone());
        draft.status.completion_time = time.or(draft.status.completion_time.take()).or(Some(draft.time()));
        draft.status.terminal_state = Some(phase.to_string());
        draft.status.next_restart_time = None;
        phase
    } else {
        let next_restart = state.ledger.next_due(inputs.now);
        draft.status.next_restart_time = next_restart.map(MicroTime);
        if let Some(time) = next_restart {
            pending.set_timer(time);
        }
        update_conditions(inputs, state, draft, all_ready);
        let job_ended = stored.has_new_success || draft.restart.is_some() || !decision.verdicts.is_empty();
        let phase = unfinished_phase(inputs, state, draft, all_ready, job_ended);
        supervisor::waits::find(inputs, state, pending);
        pending.merge(waits::find(inputs, state, phase, next_restart));
        phase
    };
    draft.status.phase = Some(phase);
    let progress = Progress {
        all_ready,
        job_succeeded: stored.has_new_success,
        at_barrier: pending.is_at_barrier(),
        is_failing,
    };
    let time_spent = time_spent::update(inputs, draft, progress);

    let warnings = warnings::find(inputs, state, &stored.damage, draft.is_finished());
    draft.status.message = message::compose(inputs, state, &draft.status, &warnings, pending.most_telling());
    // Kubeflow Trainer copies a terminal condition onto its TrainJob, where our generation means nothing.
    for condition in &mut draft.status.conditions {
        if condition.type_ != COMPLETED && condition.type_ != FAILED {
            condition.observed_generation = inputs.set.metadata.generation;
        }
    }
    Report { all_ready, warnings, time_spent }
}

fn update_conditions(inputs: &Inputs<'_>, state: &SetState<'_>, draft: &mut Draft, all_ready: bool) {
    if inputs.is_suspended() {
        if !state.current_jobs().any(|(slot, job, _)| job.is_running() && state.is_open(slot)) {
            draft.ensure_condition(SUSPENDED, true, "SuspendedJobs", "The set is suspended");
            draft.ensure_condition(RESTARTING, false, "JobSetSuspended", "The set is suspended");
        }
        return;
    }
    draft.ensure_condition(SUSPENDED, false, "ResumeJobs", "The set is resumed");
    if all_ready && draft.is_true(RESTARTING) {
        draft.set_condition(RESTARTING, false, "JobsReady", "All Jobs are ready again");
    } else if draft.is_true(RESTARTING) && only_waits_for_kueue(inputs, state, draft) {
        draft.set_condition(
            RESTARTING,
            false,
            "JobsReady",
            "All Jobs that Kueue has admitted are ready again",
        );
    }
    if inputs.set.spec.starts_in_order() {
        let done = (0..state.replicated_jobs.len()).all(|position| order::has_started(state, position));
        let (in_progress, completed) = match done {
            true => ("No replicated Job is left to start", "Every replicated Job has started"),
            false => ("The replicated Jobs are starting in order", "Not every replicated Job has started"),
        };
        draft.ensure_condition(STARTUP_IN_PROGRESS, !done, "InOrderStartupPolicyInProgress", in_progress);
        draft.ensure_condition(STARTUP_COMPLETED, done, "InOrderStartupPolicyCompleted", completed);
    }
}

/// Under a quota below `maxActive`, some Jobs are in the queue until the sweep is almost over.
fn only_waits_for_kueue(inputs: &Inputs<'_>, state: &SetState<'_>, draft: &Draft) -> bool {
    let queued = || state.replicated_jobs.iter().filter(|replicated_job| replicated_job.queued_by_job);
    let in_queue: u64 = queued().map(|replicated_job| u64::from(replicated_job.counts.suspended)).sum();
    queued().any(|replicated_job| replicated_job.counts.ready > 0)
        && u64::from(state.unready()) <= in_queue
        && state.stale.is_empty()
        && draft.extensions.incidents.is_empty()
        && !supervisor::is_restarting(inputs, state, &draft.extensions)
}

fn unfinished_phase(
    inputs: &Inputs<'_>,
    state: &SetState<'_>,
    draft: &Draft,
    all_ready: bool,
    job_ended: bool,
) -> Phase {
    let stored_phase = inputs.stored_status.phase;
    let has_run = job_ended
        || state.replicated_jobs.iter().any(|replicated_job| replicated_job.counts.ready > 0)
        || stored_phase == Some(Phase::Running)
        || (stored_phase == Some(Phase::Restarting) && all_ready);
    if draft.is_true(SUSPENDED) {
        Phase::Suspended
    } else if draft.is_true(RESTARTING) {
        Phase::Restarting
    } else if has_run {
        Phase::Running
    } else {
        Phase::Pending
    }
}
