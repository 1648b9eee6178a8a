//! Learning why a Job lacks pods. The Job's status does not say that the server refuses them; only an Event does.

use super::requests::Requests;
use crate::Request;
use crate::pass::inputs::Inputs;
use crate::pass::pending::{Pending, Wait};
use crate::pass::state::Stored;
use crate::time::after;

/// How long the Job controller gets before its Events are read.
const FIRST_LOOK_SECONDS: i64 = 5;

/// A list of Events costs the server a scan of the namespace, so looks grow apart up to this.
const LONGEST_GAP_SECONDS: i64 = 300;

/// The Jobs of a replicated Job share a template, so one of each tells for all.
const MAX_JOBS_LOOKED_AT: usize = 4;

pub(super) fn look_for_refusals<'a>(
    inputs: &Inputs<'a>,
    state: &Stored<'a>,
    requests: &mut Requests<'a>,
    pending: &mut Pending<'a>,
) {
    // A driver of the released API may not know the request.
    if inputs.is_suspended() || inputs.stored_extensions.is_none() {
        return;
    }
    let short_of_pods = state.replicated_jobs.iter().filter_map(|replicated_job| {
        // Without a start time the Job controller has not come to the Job yet.
        let mut jobs = replicated_job.current_jobs();
        jobs.find(|(_, job, cached)| job.is_running() && !job.has_all_pods && cached.job.start_time.is_some())
    });
    for (.., cached) in short_of_pods.take(MAX_JOBS_LOOKED_AT) {
        let mut due = after(cached.seen_at, FIRST_LOOK_SECONDS);
        if let Some(refused) = &cached.refused_pod {
            let unchanged_for = refused.checked_at.duration_since(cached.seen_at).as_secs();
            due = due
                .max(after(refused.checked_at, unchanged_for.clamp(FIRST_LOOK_SECONDS, LONGEST_GAP_SECONDS)));
            // A pod that was created since shows that the refusal is over.
            let newest_pod = inputs.children.pods_of(&cached.job.id.uid).map(|pod| pod.created).max();
            if let Some((time, message)) = &refused.latest
                && Some(*time) >= newest_pod.max(cached.job.start_time)
            {
                pending.wait_for(Wait::RefusedPod { job: &cached.job.id.name, message });
            }
        }
        if inputs.now < due {
            pending.set_timer(due);
        } else {
            requests.add(Request::FindRefusedPod(cached.job.id.clone()));
        }
    }
}
