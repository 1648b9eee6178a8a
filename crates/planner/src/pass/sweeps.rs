//! What several steps of a pass need to know about sweeps.

use jobset_api::{IndexSet, JobSet, StatusExtensions, Sweep, SweepStatus};

use super::inputs::Inputs;
use crate::Job;
use crate::build::{Parameters, parameters_digest};

/// The sweep of a replicated Job, if it has one.
pub(super) fn find<'a>(inputs: &Inputs<'a>, replicated_job: &str) -> Option<&'a Sweep> {
    inputs.extensions.sweeps.iter().find(|sweep| sweep.replicated_job == replicated_job)
}

/// The status of a sweep, added if there is none yet.
pub(super) fn status_mut<'s>(status: &'s mut StatusExtensions, replicated_job: &str) -> &'s mut SweepStatus {
    let found = status.sweeps.iter().position(|item| item.replicated_job == replicated_job);
    let place = found.unwrap_or(status.sweeps.len());
    if found.is_none() {
        let mut item = SweepStatus::default();
        item.replicated_job = replicated_job.into();
        status.sweeps.push(item);
    }
    &mut status.sweeps[place]
}

pub(super) fn parameters(sweep: &Sweep, index: u32) -> Parameters {
    sweep.parameters.get(index as usize).cloned().unwrap_or_default()
}

/// Whether the parameters of a Job's index have been edited since the Job was made.
pub(super) fn has_old_parameters(sweep: &Sweep, index: u32, job: &Job) -> bool {
    job.parameters_digest != sweep.parameters.get(index as usize).and_then(parameters_digest)
}

/// Adds what admission would have refused in the sweeps.
pub(super) fn find_problems(set: &JobSet, sweeps: &[Sweep], problems: &mut Vec<String>) {
    for sweep in sweeps {
        let name = &sweep.replicated_job;
        let Some(replicated_job) = set.spec.replicated_jobs.iter().find(|job| job.name == *name) else {
            problems
                .push(format!("spec.sweeps names {name:?}, which is not in replicatedJobs, and is ignored"));
            continue;
        };
        let (maps, replicas) = (sweep.parameters.len(), replicated_job.replicas);
        if maps > 0 && i32::try_from(maps) != Ok(replicas) {
            problems.push(format!("spec.sweeps[{name}].parameters has {maps} maps for {replicas} replicas"));
        }
        for (field, lists) in [
            ("indexes", sweep.indexes.as_slice()),
            ("cancelledIndexes", sweep.cancelled_indexes.as_slice()),
            ("retries", sweep.retries.as_slice()),
        ] {
            if let Some(error) = lists.iter().find_map(|list| IndexSet::try_from(list).err()) {
                problems.push(format!("spec.sweeps[{name}].{field} has a list that is ignored: {error}"));
            }
        }
    }
}
