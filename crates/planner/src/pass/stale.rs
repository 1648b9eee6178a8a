//! Finding the pods of earlier attempts.

use super::inputs::Inputs;
use super::state::{IndexJob, SetState};
use crate::Uid;
use crate::cache::{CachedJob, JobPods};

/// The pods of one stale Job.
pub(super) struct StalePods<'a> {
    pub(super) job_uid: &'a Uid,
    pub(super) pods: &'a JobPods,
    /// `None` once the Job has gone.
    pub(super) job: Option<&'a CachedJob>,
    /// Another Job of the set has its name now.
    pub(super) is_replaced: bool,
}

pub(super) fn stale_pods<'a>(inputs: &Inputs<'a>, state: &SetState<'a>) -> Vec<StalePods<'a>> {
    let mut found = Vec::new();
    for (job_uid, pods) in &inputs.children.pods {
        let Some(origin) = &pods.origin else { continue };
        let Some(slot) = state.slot(origin) else { continue };
        let (job, is_replaced) = match state.job_at(slot) {
            IndexJob::Current(_, cached) if cached.job.id.uid == *job_uid => continue,
            IndexJob::Stale(cached) if cached.job.id.uid == *job_uid => (Some(cached), false),
            IndexJob::Current(..) | IndexJob::Stale(_) => (None, true),
            IndexJob::None => (None, false),
        };
        if job.is_some() || state.is_stale(origin, slot) {
            found.push(StalePods { job_uid, pods, job, is_replaced });
        }
    }
    found
}
