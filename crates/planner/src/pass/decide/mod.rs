//! Deciding what the set's Jobs mean for it: verdicts, and its end. Nothing here can write to a child.

mod avoid;
mod cause;
mod charge;
mod clock;
mod decision;
mod evidence;
mod explain;
mod failures;
mod false_success;
mod history;
mod in_place;
mod incident;
mod keep;
mod outcome;
mod replacements;
mod steering;
mod verdict;

use jobset_api::{JobSetStatus, Phase};
use jobset_policy::Matcher;

pub(super) use self::decision::{Decision, Read, Starts};
pub(super) use self::explain::describe_failed_indexes;
use super::inputs::Inputs;
use super::state::Stored;
use crate::conditions;

pub(super) fn decide<'s, 'a>(
    inputs: &Inputs<'a>,
    stored: &'s Stored<'a>,
    matcher: &mut Matcher,
) -> Decision<'s, 'a> {
    let mut decision = Decision::new(inputs, stored);
    if !decision.is_finished() {
        clock::update_start_time(inputs, &mut decision);
        decide_unfinished(inputs, &mut decision, matcher);
    }
    if decision.is_finished() {
        incident::close_all(inputs, &mut decision);
        outcome::record_last_outcomes(inputs, &mut decision);
        *matcher = Matcher::default();
    }
    keep::expire(inputs, &mut decision);
    decision
}

type Step = for<'a> fn(&Inputs<'a>, &mut Decision<'_, 'a>);

/// Runs the steps in order, until one finishes the set.
fn decide_unfinished<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>, matcher: &mut Matcher) {
    // A retry that arrives with the last success must keep the set open.
    steering::apply_retries(inputs, decision);
    matcher.begin_pass();
    let false_successes = false_success::find(inputs, decision, matcher);
    // Success comes first, so that workers that die because their launcher has finished do no harm.
    outcome::complete_if_succeeded(inputs, decision);
    if !decision.is_finished() {
        steering::stop_or_restart(inputs, decision);
    }
    if !decision.is_finished() {
        clock::fail_if_past_deadline(inputs, decision);
    }
    if !decision.is_finished() {
        incident::judge(inputs, decision, matcher, false_successes);
    }
    let after_verdicts: [Step; 6] = [
        outcome::fail_if_too_many_failed,
        outcome::complete_if_succeeded,
        outcome::fail_if_success_unreachable,
        avoid::update_nodes,
        in_place::advance_barrier,
        in_place::exempt_attempt_of_new_pods,
    ];
    for step in after_verdicts {
        if !decision.is_finished() {
            step(inputs, decision);
        }
    }
}

/// Ends the set without recording what `wanted`, a status too large to store, would have.
pub(super) fn end_for_size<'s, 'a>(
    inputs: &Inputs<'a>,
    stored: &'s Stored<'a>,
    wanted: &JobSetStatus,
) -> Decision<'s, 'a> {
    let mut decision = Decision::new(inputs, stored);
    if decision.is_finished() {
        return decision;
    }
    if inputs.children.refused_status_bytes.is_some() {
        // The server may have room for nothing more, and a finished set needs no budgets.
        for item in &mut decision.draft.status.replicated_jobs_status {
            item.index_state.clear();
        }
    }
    decision.draft.extensions.incidents.clear();
    if let Some((phase, Some(end))) = conditions::terminal(wanted) {
        decision.finish(phase, &end.reason, &end.message);
    } else {
        let message =
            "The records of its indexes no longer fit in the status, so their budgets cannot be kept";
        decision.finish(Phase::Failed, "StatusTooLarge", message);
    }
    decision
}
