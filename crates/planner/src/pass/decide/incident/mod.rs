//! Incidents: one fault with all the failures that follow from it, and one verdict for them.
//!
//! The cause often shows last, and waiting for it would idle the whole set. So the first failure
//! opens an incident and begins its restart, and the charge and the blame follow when it closes.

mod close;
mod half_attempt;
mod late_evidence;
mod open;
mod pod_lists;

use jobset_api::{Incident, IncidentCause};
use jobset_policy::{Match, Matcher, OutOfWork};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

pub(super) use self::close::close_all;
use super::cause::{Cause, Judge};
use super::decision::{Decision, Starts};
use super::failures::{self, FailedJob};
use super::{explain, verdict};
use crate::pass::incidents::set_is_failing;
use crate::pass::inputs::Inputs;
use crate::pass::state::SetState;
use crate::pass::supervisor::restart;
use crate::time::whole_second;

/// `failed` are the Jobs that an earlier step has found to have failed.
pub(super) fn judge<'a>(
    inputs: &Inputs<'a>,
    decision: &mut Decision<'_, 'a>,
    matcher: &mut Matcher,
    failed: Vec<FailedJob<'a>>,
) {
    match close_and_open(inputs, decision, &mut Judge::new(inputs, matcher), failed) {
        Ok(true) => {}
        Ok(false) if decision.starts == Starts::Allowed => matcher.forget_results(),
        Ok(false) => {}
        Err(OutOfWork { .. }) => decision.starts = Starts::HeldWhileMatching,
    }
    verdict::record_from(inputs, decision, 0);
}

/// Returns whether there was anything to judge.
fn close_and_open<'a>(
    inputs: &Inputs<'a>,
    decision: &mut Decision<'_, 'a>,
    judge: &mut Judge<'_, 'a>,
    failed: Vec<FailedJob<'a>>,
) -> Result<bool, OutOfWork> {
    let any_open = !decision.draft.extensions.incidents.is_empty();
    half_attempt::end_clearing_up(inputs, decision);
    close::follow_up(inputs, decision, judge)?;
    restart::advance(inputs, decision);
    // A verdict may have made Jobs stale that were found before it, so new failures wait for the next pass.
    if !decision.verdicts.is_empty() || set_is_failing(&decision.draft.extensions.incidents) {
        return Ok(true);
    }
    let mut failed = failures::find(inputs, decision, failed);
    failed.retain(|job| {
        let is_current =
            job.cached.job.origin.as_ref().is_some_and(|origin| !decision.state.is_stale(origin, job.slot));
        is_current && !close::is_awaiting_verdict(&decision.draft.extensions.incidents, job)
    });
    if !failed.is_empty() {
        open::open(inputs, decision, judge, &failed)?;
        restart::advance(inputs, decision);
    }
    Ok(any_open || !failed.is_empty())
}

fn to_stored(cause: &Cause<'_>) -> IncidentCause {
    IncidentCause::new(
        cause.kind,
        Time(whole_second(cause.since)),
        cause.matched.action,
        cause.record.clone(),
    )
}

/// `None` if the status names a Job that the set does not have.
fn from_stored<'a>(inputs: &Inputs<'_>, state: &SetState<'_>, incident: &Incident) -> Option<Cause<'a>> {
    let IncidentCause { kind, since, action, record, .. } = &incident.cause;
    let mut rules = inputs.failure_policy().into_iter().flat_map(|policy| &policy.rules).enumerate();
    let rule = rules.position(|(position, rule)| explain::rule_name(position, rule) == record.rule);
    Some(Cause {
        kind: *kind,
        slot: state.slot_named(inputs.name, &record.job)?,
        since: since.0,
        matched: Match { rule, action: *action, cause: None, misses: Vec::new() },
        record: record.clone(),
        pod: None,
    })
}
