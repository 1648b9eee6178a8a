//! Making up for a pod watch that is behind the Job watch, by listing a failed Job's pods.

use jobset_api::Scope;
use jobset_api::pod_reasons::STALLED;

use super::open::OwnCause;
use crate::PodPhase;
use crate::cache::{CachedJob, PodListing};
use crate::pass::decide::decision::{Decision, Read, Starts};
use crate::pass::incidents::covers;
use crate::pass::inputs::Inputs;
use crate::pass::pending::Wait;
use crate::pass::supervisor::faults;
use crate::time::after;

const WATCH_PATIENCE_SECONDS: i64 = 5;
const LIST_PATIENCE_SECONDS: i64 = 60;
const JOBS_PER_LIST: usize = 100;

/// The failures that can be judged now. It is none of them while lists are on their way, since any of
/// those may change the verdict on all.
pub(super) fn ready_to_judge<'f, 'a>(
    inputs: &Inputs<'a>,
    decision: &mut Decision<'_, 'a>,
    failures: Vec<OwnCause<'f, 'a>>,
) -> Vec<OwnCause<'f, 'a>> {
    let (mut ready, mut unlisted, mut lagging) = (Vec::new(), Vec::new(), false);
    let mut unseen = Vec::new();
    for own in failures {
        let (cached, depends_on_pods) = (own.failed.cached, own.cause.matched.hinges_on_pods());
        let lacks_pod = own.cause.pod.is_none() && own.failed.why.reason != "DeadlineExceeded";
        // What an agent has reported is whole, and no list could add to it.
        let is_reported =
            [faults::FAILED, STALLED].contains(&own.failed.why.reason) && cached.job.failure().is_none();
        if (depends_on_pods || lacks_pod) && !is_reported {
            match cached.pod_listing {
                PodListing::DoneAt(listed) => {
                    // The list lacked a pod that the cache has, so its last state is still on its way.
                    let pods = inputs.children.pods.get(&cached.job.id.uid);
                    let overdue =
                        pods.is_some_and(|pods| pods.present.values().any(|pod| pod.missing_from_list));
                    if overdue && inputs.now < after(listed, WATCH_PATIENCE_SECONDS) {
                        decision.pending.set_timer(after(listed, WATCH_PATIENCE_SECONDS));
                        lagging = true;
                    }
                }
                PodListing::FailingSince(since)
                    if !depends_on_pods || after(since, LIST_PATIENCE_SECONDS) <= inputs.now => {}
                PodListing::FailingSince(since) => {
                    decision.pending.set_timer(after(since, LIST_PATIENCE_SECONDS));
                    decision.pending.wait_for(Wait::PodList { job: &cached.job.id.name });
                    unlisted.push(cached.job.id.clone());
                    continue;
                }
                PodListing::NotTried => {
                    if lacks_pod && !has_running_pod(inputs, cached) {
                        unseen.push(own.failed.slot);
                    }
                    unlisted.push(cached.job.id.clone());
                    continue;
                }
            }
        }
        ready.push(own);
    }

    // Failures that keep coming must not put off those that have had their list.
    let listing = |own: &OwnCause<'_, '_>| own.failed.cached.pod_listing;
    let waited = ready.iter().any(|own| listing(own) != PodListing::NotTried);
    // But the cause may be in one of those, and an incident stays open only for pods that the cache has.
    let reaches_unseen = |own: &OwnCause<'_, '_>| {
        let scope = own.cause.matched.action.scope();
        scope != Scope::Index && unseen.iter().any(|slot| covers(scope, own.failed.slot, *slot))
    };
    if lagging || ready.iter().any(reaches_unseen) || (!unlisted.is_empty() && !waited) {
        let rest = ready.iter().filter(|own| !matches!(listing(own), PodListing::DoneAt(_)));
        unlisted.extend(rest.map(|own| own.failed.cached.job.id.clone()));
        decision.reads.extend(unlisted.chunks(JOBS_PER_LIST).map(|jobs| Read::PodsOf(jobs.to_vec())));
        decision.starts = Starts::HeldForEvidence;
        return Vec::new();
    }
    ready
}

fn has_running_pod(inputs: &Inputs<'_>, job: &CachedJob) -> bool {
    inputs.children.pods_of(&job.job.id.uid).any(|pod| pod.phase == PodPhase::Live && pod.node.is_some())
}
