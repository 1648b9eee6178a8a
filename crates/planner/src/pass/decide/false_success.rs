//! A rank that is disrupted may save a checkpoint and exit with 0. That is no success if a rule says so.

use jobset_policy::Matcher;
use jobset_retry::Outcome;

use super::cause::Judge;
use super::decision::{Decision, Starts};
use super::evidence;
use super::failures::{FailedJob, Why};
use crate::pass::inputs::Inputs;
use crate::pass::state::IndexJob;
use crate::pass::success::{Doubt, Doubts, is_complete, restarts_by_name};
use crate::{Job, Pod};

const REASON: &str = "SucceededWhileDisrupted";

/// Returns the Jobs that have failed in this way, and records the doubted successes that stand.
pub(super) fn find<'a>(
    inputs: &Inputs<'a>,
    decision: &mut Decision<'_, 'a>,
    matcher: &mut Matcher,
) -> Vec<FailedJob<'a>> {
    let (doubts, mut failed, mut completed) = (Doubts::new(inputs), Vec::new(), Vec::new());
    if !doubts.are_possible() {
        return failed;
    }
    let mut judge = Judge::new(inputs, matcher);
    for (job_uid, pods) in &inputs.children.pods {
        let Some(slot) = pods.origin.as_ref().and_then(|origin| decision.state.slot(origin)) else {
            continue;
        };
        let IndexJob::Current(_, cached) = decision.state.job_at(slot) else { continue };
        if cached.job.id.uid != *job_uid || cached.job.failure().is_some() || !decision.state.is_open(slot) {
            continue;
        }
        match doubts.about(cached) {
            None => continue,
            Some(Doubt::Disrupted) => {}
            Some(Doubt::PodsUnseen(until)) => {
                decision.pending.set_timer(until);
                decision.doubted.insert(slot);
                continue;
            }
        }
        let mut named = None;
        for (pod, failure) in evidence::gather(pods, REASON, inputs.now) {
            if !pod.succeeded_under_disruption() || !counts_as_succeeded(&cached.job, pod) {
                continue;
            }
            let message = format!("Pod {} exited with 0 after it was disrupted", pod.id.name);
            let why = Why { time: failure.time, reason: REASON, message: message.into() };
            match judge.rule_for_disruption(&decision.state, slot, &failure, &why) {
                Ok(rule) if rule.is_some_and(restarts_by_name) => named = named.or(Some(why)),
                Ok(_) => {}
                Err(_) => {
                    decision.starts = Starts::HeldWhileMatching;
                    decision.doubted.insert(slot);
                }
            }
        }
        if let Some(why) = named {
            decision.doubted.insert(slot);
            failed.push(FailedJob { slot, cached, why });
        } else if is_complete(cached) && !decision.doubted.contains(&slot) {
            completed.push(slot);
        }
    }
    for slot in &completed {
        decision.ledger_mut().entries[slot.entry].finish(slot.index, Outcome::Completed);
    }
    if !completed.is_empty() {
        decision.ledger_changed(inputs);
    }
    failed
}

/// Without a podFailurePolicy, a Job takes a pod for failed as soon as it is deleted, and replaces it.
fn counts_as_succeeded(job: &Job, pod: &Pod) -> bool {
    job.has_succeeded() || (job.succeeded > 0 && (job.has_pod_failure_policy || pod.deleted_at.is_none()))
}
