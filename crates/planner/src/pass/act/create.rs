//! Creating, scaling and resuming Jobs.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use jobset_api::names;
use jobset_retry::Slot;

use super::gangs::Gangs;
use super::requests::{MAX_REQUESTS, Requests};
use super::{owned, teardown};
use crate::build::JobBuilder;
use crate::cache::Target;
use crate::pass::decide::Starts;
use crate::pass::inputs::Inputs;
use crate::pass::job_updates::{JobUpdate, job_updates};
use crate::pass::pending::{Pending, Wait};
use crate::pass::state::{IndexJob, Stored};
use crate::pass::{incidents, nodes, order, supervisor, sweeps};
use crate::{JobEdit, NewJob, Origin, Request, Resume};

pub(super) fn start_jobs<'a>(
    inputs: &Inputs<'a>,
    state: &Stored<'a>,
    starts: Starts,
    gangs: &Gangs<'_>,
    requests: &mut Requests<'a>,
    pending: &mut Pending<'a>,
) {
    if gangs.hold_any() {
        requests.note_some_left_out();
    }
    let mut with_due_indexes = Vec::new();
    for (position, blocker) in order::blockers(inputs, state).into_iter().enumerate() {
        if inputs.is_suspended() && state.replicated_jobs[position].queued_by_job {
            // Kueue would start any Job that it was given.
            continue;
        }
        let may_resume = blocker.is_none() && starts == Starts::Allowed;
        update_jobs(inputs, state, gangs, position, may_resume, requests, pending);
        let is_held = blocker.is_some() || incidents::is_clearing_up(inputs, state, position);
        if !is_held && due_indexes(inputs, state, position).next().is_some() {
            with_due_indexes.push(position);
        }
    }

    let creating = !with_due_indexes.is_empty()
        && starts == Starts::Allowed
        && !supervisor::is_unavailable(inputs)
        && teardown::lets_jobs_start(inputs, state, requests, pending);
    let owned_objects_tried = owned::ensure(inputs, state, creating, requests, pending);
    if creating && owned_objects_tried {
        for position in with_due_indexes {
            create_jobs(inputs, state, gangs, position, requests);
        }
    } else if !with_due_indexes.is_empty() {
        requests.note_some_left_out();
    }
}

/// The indexes of a replicated Job that should have a Job now and have none, lowest first.
fn due_indexes(inputs: &Inputs<'_>, state: &Stored<'_>, position: usize) -> impl Iterator<Item = u32> {
    let (replicated_job, accounts) = (&state.replicated_jobs[position], &state.ledger.entries[position]);
    let (mut free_places, mut tried) = (usize::MAX, BTreeSet::new());
    if let Some(max) = replicated_job.max_active {
        free_places = max.saturating_sub(replicated_job.counts.unfinished) as usize;
        // A creation that met an error may have succeeded, so it keeps its place under `maxActive`.
        for (target, failure) in &inputs.children.write_failures {
            if let Target::NewJob(job) = target
                && !failure.name_taken
                && let Some((name, index)) = names::split_job(inputs.name, job)
                && name == replicated_job.spec.name
            {
                tried.insert(index);
            }
        }
    }
    let tried_first = tried.clone().into_iter();
    let untried = (0..accounts.replicas()).filter(move |index| !tried.contains(index));
    let is_due = move |index: &u32| {
        matches!(replicated_job.by_index.get(*index as usize), Some(IndexJob::None))
            && accounts.is_open(*index)
            && state.ledger.due(Slot { entry: position, index: *index }) <= inputs.now
    };
    tried_first.chain(untried).filter(is_due).take(free_places)
}

fn job_builder(
    inputs: &Inputs<'_>,
    state: &Stored<'_>,
    gangs: &Gangs<'_>,
    position: usize,
) -> Arc<JobBuilder> {
    let (features, status) = (inputs.settings.features, inputs.stored_status);
    // A new set does not wait for its first status, whose count is bound to be 0.
    let execution_attempt = status.execution_attempts.or((!inputs.is_suspended()).then_some(0));
    Arc::new(JobBuilder {
        set: inputs.set.clone(),
        replicated_job: state.replicated_jobs[position].spec.clone(),
        position,
        execution_attempt: execution_attempt.filter(|_| features.execution_attempts),
        avoided_nodes: nodes::avoided(inputs),
        always_label_job_attempt: features.restart_job,
        copy_resources: features.mutable_pod_resources,
        gang_links: gangs.links(position),
        supervisor: inputs.extensions.supervisor.clone().zip(inputs.cluster.agent_setup().cloned()),
        common: OnceLock::new(),
    })
}

fn create_jobs(
    inputs: &Inputs<'_>,
    state: &Stored<'_>,
    gangs: &Gangs<'_>,
    position: usize,
    requests: &mut Requests<'_>,
) {
    let (builder, accounts) = (job_builder(inputs, state, gangs, position), &state.ledger.entries[position]);
    let name: Arc<str> = builder.replicated_job.name.as_str().into();
    let limit = inputs.children.create_limits.get(&name).copied().unwrap_or(MAX_REQUESTS);
    let sweep = sweeps::find(inputs, &name);
    let due = due_indexes(inputs, state, position).filter(|index| gangs.let_start(position, *index));
    let creations = due.map(|index| {
        let job_attempt = u32::try_from(accounts.job_attempt(index)).unwrap_or(u32::MAX);
        Request::CreateJob(NewJob {
            name: names::job(inputs.name, &name, index).into(),
            origin: Origin {
                entry: name.clone(),
                index,
                attempt: Some(state.ledger.restarts()),
                job_attempt,
            },
            suspend: inputs.is_suspended() || state.replicated_jobs[position].queued_by_job,
            parameters: sweep.map(|sweep| sweeps::parameters(sweep, index)),
            builder: builder.clone(),
        })
    });
    requests.add_creations(creations, limit);
}

fn update_jobs<'a>(
    inputs: &Inputs<'a>,
    state: &Stored<'a>,
    gangs: &Gangs<'_>,
    position: usize,
    may_resume: bool,
    requests: &mut Requests<'a>,
    pending: &mut Pending<'a>,
) {
    let (mut builder, mut waiting) = (None, 0);
    for (cached, update) in job_updates(inputs, state, position, may_resume) {
        let job = cached.job.id.clone();
        let index = cached.job.origin.as_ref().map_or(0, |origin| origin.index);
        let request = match update {
            JobUpdate::Scale { .. } if gangs.hold_all() => continue,
            JobUpdate::Resume { .. } if !gangs.let_start(position, index) => continue,
            JobUpdate::Scale { pods, .. } => Request::EditJob(job, JobEdit::Scale(pods)),
            JobUpdate::SuspendOutdated => Request::EditJob(job, JobEdit::Suspend),
            JobUpdate::Replace => Request::DeleteJob(job),
            JobUpdate::Resume { resizes } => Request::OpenJob(Resume {
                job,
                started_at_version: cached.job.start_time.map(|_| cached.job.version),
                resizes,
                index,
                builder: builder.get_or_insert_with(|| job_builder(inputs, state, gangs, position)).clone(),
            }),
            JobUpdate::WaitForPods(until) => {
                waiting += 1;
                if let Some(time) = until {
                    pending.set_timer(time);
                }
                continue;
            }
        };
        requests.add(request);
    }
    if waiting > 0 {
        pending.wait_for(Wait::PodsBeforeResume { jobs: waiting });
    }
}
