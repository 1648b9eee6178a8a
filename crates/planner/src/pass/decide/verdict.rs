//! Making an incident's verdict known: its record, its Event, its blame and the set's conditions.

use jiff::Timestamp;
use jobset_api::{Action, Phase, Rule, Scope};
use jobset_retry::{Limit, Ruling};

use super::cause::Cause;
use super::decision::Decision;
use super::{avoid, explain, history, in_place, keep};
use crate::conditions::RESTARTING;
use crate::pass::inputs::Inputs;
use crate::text::{MAX_NOTE, counted, plain};
use crate::{Event, Verdict};

/// When the restart began, if the verdict is one.
#[derive(Clone, Copy)]
pub(super) enum Begun {
    Now,
    /// When the incident was opened, at this time.
    Earlier(Timestamp),
}

pub(super) fn rule_of<'a>(inputs: &Inputs<'a>, cause: &Cause<'_>) -> Option<&'a Rule> {
    inputs.failure_policy()?.rules.get(cause.matched.rule?)
}

/// `ruling` is in the ledger already. `failed_jobs` is how many Jobs have failed in the incident.
pub(super) fn announce(
    inputs: &Inputs<'_>,
    decision: &mut Decision<'_, '_>,
    cause: Cause<'_>,
    ruling: Ruling,
    failed_jobs: usize,
    begun: Begun,
) {
    let (action, policy) = (cause.matched.action, inputs.failure_policy());
    let mut record = cause.record.clone();
    record.action = match ruling {
        Ruling::Restart { .. } => action,
        Ruling::FailIndex(_) => Action::FailJob,
        Ruling::FailSet(_) => Action::FailJobSet,
    }
    .to_string();

    let replicated_job = &decision.state.replicated_jobs[cause.slot.entry].spec.name;
    let decided_at = match begun {
        Begun::Now => inputs.now,
        Begun::Earlier(time) => time,
    };
    let mut words =
        explain::decision(&record.rule, policy.map(|_| action), ruling, replicated_job, decided_at);
    let what = explain::cause(&record);
    if failed_jobs > 1 {
        let others = format!("{} failed after it", counted(failed_jobs - 1, "other Job"));
        words += &format!(" {others}.");
        record.message = format!("{} ({others})", record.message).trim_start().into();
    }
    let message = explain::message(&what, &words, &record.job);
    let reason = match ruling {
        Ruling::FailIndex(Some(limit)) | Ruling::FailSet(Some(limit)) => match limit {
            Limit::MaxRestarts(_) => "ReachedMaxRestarts".into(),
            Limit::MaxRestartsPerIndex(_) => "ReachedMaxRestartsPerIndex".into(),
            Limit::MaxConsecutiveRestarts(_) => "ReachedMaxConsecutiveRestarts".into(),
        },
        _ if policy.is_none() => "FailedJobs".into(),
        _ => format!("{action}FailurePolicyAction"),
    };
    match ruling {
        Ruling::FailSet(_) if !decision.is_finished() => decision.finish(Phase::Failed, &reason, &message),
        Ruling::FailSet(_) | Ruling::FailIndex(_) | Ruling::Restart { .. } => {
            decision.draft.events.push(Event::warning(&reason, &message));
        }
    }
    match (ruling, begun) {
        (Ruling::Restart { balance, .. }, Begun::Now) => {
            begin_restart(inputs, decision, &cause, &message);
            if action.scope() != Scope::Set && (!action.is_charged() || balance.per_index) {
                in_place::exempt_next_attempt(inputs, decision);
            }
        }
        (Ruling::Restart { .. }, Begun::Earlier(_)) if action.scope() == Scope::Set => {
            name_cause_in_condition(inputs, decision, &cause, &message);
        }
        (Ruling::Restart { .. } | Ruling::FailIndex(_) | Ruling::FailSet(_), _) => {}
    }
    if action.is_restart() {
        avoid::blame_node(inputs, decision, &record);
    }
    keep::keep_pod(inputs, decision, &cause, matches!(ruling, Ruling::Restart { .. }));
    decision.draft.causes.push((cause.slot, record.clone()));
    decision.verdicts.push(Verdict {
        job: record.job.clone(),
        matched: cause.matched,
        ruling,
        kind: cause.kind,
        record,
    });
    decision.must_save_first = true;
}

/// Adds the verdicts from this position on to `status.failures`.
pub(super) fn record_from(inputs: &Inputs<'_>, decision: &mut Decision<'_, '_>, position: usize) {
    let records: Vec<_> =
        decision.verdicts.iter().skip(position).map(|verdict| verdict.record.clone()).collect();
    if !records.is_empty() {
        history::add_records(&mut decision.draft.status.failures, inputs.name, records);
    }
}

/// Notes in the conditions and clocks that the restart which the cause's action asks for has begun.
pub(super) fn begin_restart(
    inputs: &Inputs<'_>,
    decision: &mut Decision<'_, '_>,
    cause: &Cause<'_>,
    message: &str,
) {
    let scope = cause.matched.action.scope();
    if scope == Scope::Set {
        decision.note_set_restart(inputs, &explain::restart_reason(rule_of(inputs, cause)), message);
    }
    // The indexes of a sweep do not wait for one another.
    let name = &decision.state.replicated_jobs[cause.slot.entry].spec.name;
    let is_sweep = inputs.policy.for_replicated_job(name).is_some()
        || inputs.extensions.sweeps.iter().any(|sweep| sweep.replicated_job == *name);
    decision.draft.note_restart((scope != Scope::Index || !is_sweep).then_some(cause.since));
}

/// The condition was set before the cause was known. Its Event has been sent, so this sends none.
fn name_cause_in_condition(
    inputs: &Inputs<'_>,
    decision: &mut Decision<'_, '_>,
    cause: &Cause<'_>,
    message: &str,
) {
    let mut conditions = decision.draft.status.conditions.iter_mut();
    if let Some(condition) =
        conditions.find(|condition| condition.type_ == RESTARTING && condition.status == "True")
    {
        condition.reason = explain::restart_reason(rule_of(inputs, cause));
        condition.message = plain(message, MAX_NOTE);
    }
}
