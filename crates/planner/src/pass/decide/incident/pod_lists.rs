//! Making up for a pod watch that is behind the Job watch, by listing a failed Job's pods.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jobset_api::pod_reasons::STALLED;
use jobset_api::{CauseKind, Scope};

use super::open::OwnCause;
use crate::cache::PodListing;
use crate::pass::decide::decision::{Decision, Read, Starts};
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
    // The replicated Jobs with a failure that no cached pod explains, and that has had no list.
    let mut unexplained = BTreeSet::new();
    for own in failures {
        let (cached, depends_on_pods) = (own.failed.cached, own.cause.matched.hinges_on_pods());
        let lacks_pod = own.cause.pod.is_none() && own.failed.why.reason != "DeadlineExceeded";
        // What an agent has reported is whole, and no list could add to it.
        let is_reported =
            [faults::FAILED, STALLED].contains(&own.failed.why.reason) && cached.job.failure().is_none();
        // Only the watch tells whether a deletion made the Job fail, or was the Job controller's answer to that.
        let is_undated = cached.job.failure().is_some() && cached.failed_version.is_none();
        if own.cause.kind == CauseKind::Deletion && is_undated {
            lagging |= is_patient(inputs, decision, cached.seen_at);
        }
        if (depends_on_pods || lacks_pod) && !is_reported {
            match cached.pod_listing {
                PodListing::DoneAt(listed) => {
                    // The list lacked a pod that the cache has, so its last state is still on its way.
                    let pods = inputs.children.pods.get(&cached.job.id.uid);
                    let overdue =
                        pods.is_some_and(|pods| pods.present.values().any(|pod| pod.missing_from_list));
                    lagging |= overdue && is_patient(inputs, decision, listed);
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
                    if own.cause.pod.is_none() {
                        unexplained.insert(own.failed.slot.entry);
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
    let listed_at = ready.iter().filter_map(|own| match listing(own) {
        PodListing::NotTried => None,
        // A Job that outlives a restart of its processes still has the list of an earlier failure.
        PodListing::FailingSince(time) | PodListing::DoneAt(time) => Some(time.max(own.failed.why.time)),
    });
    // But a moment is worth it where the cause may be among the newcomers.
    let reaches_unexplained = |own: &OwnCause<'_, '_>| match own.cause.matched.action.scope() {
        Scope::Index => false,
        Scope::Entry => unexplained.contains(&own.failed.slot.entry),
        Scope::Set => !unexplained.is_empty(),
    };
    let awaits_lists = match listed_at.min() {
        Some(first) => ready.iter().any(reaches_unexplained) && is_patient(inputs, decision, first),
        None => !unlisted.is_empty(),
    };
    if lagging || awaits_lists {
        let rest = ready.iter().filter(|own| !matches!(listing(own), PodListing::DoneAt(_)));
        unlisted.extend(rest.map(|own| own.failed.cached.job.id.clone()));
        decision.reads.extend(unlisted.chunks(JOBS_PER_LIST).map(|jobs| Read::PodsOf(jobs.to_vec())));
        decision.starts = Starts::HeldForEvidence;
        return Vec::new();
    }
    ready
}

/// Whether a short wait that began at `since` goes on. If so, its end is worth a pass.
fn is_patient(inputs: &Inputs<'_>, decision: &mut Decision<'_, '_>, since: Timestamp) -> bool {
    let until = after(since, WATCH_PATIENCE_SECONDS);
    let goes_on = inputs.now < until;
    if goes_on {
        decision.pending.set_timer(until);
    }
    goes_on
}
