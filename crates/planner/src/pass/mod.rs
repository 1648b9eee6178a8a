//! One pass over a set: [`decide`], then [`act`], then [`report`].
//!
//! Nothing may act on a verdict that is not saved, since a crash would lose the verdict and keep its
//! effect. So `decide` can ask only for reads, and `act` takes a [`Stored`] state, which no decision
//! can be turned into. A verdict is acted on by the pass after the one that saves it.

mod act;
mod budget;
mod decide;
mod draft;
mod incidents;
mod inputs;
mod job_updates;
mod kueue;
mod nodes;
mod order;
mod parsed;
mod pending;
mod report;
mod stale;
mod state;
mod success;
mod supervisor;
mod sweeps;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use jobset_api::{JobSetStatus, RestartStrategy};
use jobset_policy::Matcher;

pub(crate) use self::act::{CREATE_LIMIT_AFTER_REFUSAL, MAX_REQUESTS};
use self::decide::{Decision, Starts};
pub(crate) use self::inputs::Inputs;
pub(crate) use self::parsed::ParsedSpec;
use self::state::Stored;
pub(crate) use self::supervisor::orders::AgentOrder;
pub(crate) use self::supervisor::silence::note_silence;
use crate::cache::Target;
use crate::{Event, Request, Save, Uid};

/// etcd stores 1.5 MiB an object by default, and the spec needs its share.
const MAX_STATUS_BYTES: usize = 1 << 20;

/// Every agent receives every version of the set, so counts wait while pods gather at the barrier.
const PAUSE_AT_BARRIER: SignedDuration = SignedDuration::from_secs(10);

pub(crate) struct PassResult {
    pub(crate) save: Option<(Save, SaveWhen)>,
    pub(crate) requests: Vec<Request>,
    pub(crate) orders: Vec<AgentOrder>,
    /// Whether another pass should follow at once.
    pub(crate) again: bool,
    pub(crate) wake_at: Option<Timestamp>,
    /// The problems that stand, whether or not they have been reported.
    pub(crate) warnings: Vec<Event>,
    /// Deleted Jobs whose outcome is stored.
    pub(crate) prunable_tombstones: Vec<Arc<str>>,
    /// Of the writes that have failed, those still wanted. `None` if the pass has not looked at all of them.
    pub(crate) failures_still_wanted: Option<BTreeSet<Target>>,
    /// The Jobs whose pods an open incident looks at. `None` if the pass has not looked at all incidents.
    pub(crate) evidence_needed: Option<HashSet<Uid>>,
    pub(crate) all_ready: bool,
    /// A Job claims a later attempt than the status knows of.
    pub(crate) job_is_ahead: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SaveWhen {
    Now,
    /// It only reports progress, and may wait until this long after the last write.
    AfterPause(SignedDuration),
}

pub(crate) fn run(inputs: &Inputs<'_>, matcher: &mut Matcher) -> PassResult {
    let stored = Stored::read(inputs);
    let result = carry_out(inputs, &stored, decide::decide(inputs, &stored, matcher));
    let limit = inputs.children.refused_status_bytes.unwrap_or(MAX_STATUS_BYTES);
    match &result.save {
        Some((save, _)) if status_bytes(save) >= limit => {
            carry_out(inputs, &stored, decide::end_for_size(inputs, &stored, &save.status))
        }
        _ => result,
    }
}

pub(crate) fn status_bytes(save: &Save) -> usize {
    serde_json::to_vec(&save.whole_status()).map_or(0, |bytes| bytes.len())
}

fn carry_out<'a>(inputs: &Inputs<'a>, stored: &Stored<'a>, mut decision: Decision<'_, 'a>) -> PassResult {
    let reads = std::mem::take(&mut decision.reads);
    let actions = if decision.must_save_first {
        // Suspension follows from the spec alone, so it need not wait for the status.
        act::only_suspend(inputs, stored, decision.draft.is_finished())
    } else {
        act::act(inputs, stored, reads, decision.starts)
    };
    decision.pending.merge(actions.pending);
    let report = report::report(inputs, stored, &mut decision);

    let when = save_when(inputs, &decision, !actions.requests.is_empty()).filter(|_| !actions.deletes_set);
    let Decision { draft, verdicts, must_save_first, starts, pending, evidence_needed, .. } = decision;
    let save = when.map(|when| {
        let save = Save {
            version: inputs.set.metadata.resource_version.clone().unwrap_or_default(),
            finishes: draft.is_finished() && !inputs.is_finished(),
            begins_restart: draft.restart.is_some(),
            time_spent: report.time_spent,
            status: draft.status,
            extensions: draft.extensions,
            verdicts,
            events: draft.events,
        };
        (save, when)
    });
    PassResult {
        save,
        requests: actions.requests,
        orders: actions.orders,
        again: must_save_first || actions.has_more || starts == Starts::HeldWhileMatching,
        wake_at: pending.wake_at,
        warnings: report.warnings,
        prunable_tombstones: if must_save_first { Vec::new() } else { stored.prunable_tombstones(inputs) },
        failures_still_wanted: actions.failures_still_wanted,
        evidence_needed: evidence_needed.filter(|_| !must_save_first),
        all_ready: report.all_ready,
        job_is_ahead: !stored.ahead.is_empty(),
    }
}

/// `None` if the status need not be written by this pass.
fn save_when(inputs: &Inputs<'_>, decision: &Decision<'_, '_>, has_requests: bool) -> Option<SaveWhen> {
    let (draft, stored) = (&decision.draft, inputs.stored_status);
    let same_extensions = inputs.stored_extensions.is_none_or(|stored| *stored == draft.extensions);
    if draft.status == *stored && same_extensions {
        return None;
    }
    if decision.must_save_first {
        return Some(SaveWhen::Now);
    }
    let jobs: u32 = decision.state.ledger.entries.iter().map(|accounts| accounts.replicas()).sum();
    // A status costs more the larger the set, and a large set moves all the time.
    let paced = match inputs.settings.pace_progress {
        true => SaveWhen::AfterPause(SignedDuration::from_millis(jobs.clamp(100, 1000).into())),
        false => SaveWhen::Now,
    };
    if inputs.set.status.is_none() && has_requests {
        // A small new set's first status waits the moment that it takes to create its children.
        let is_quick = jobs as usize <= MAX_REQUESTS && inputs.children.write_failures.is_empty();
        return (!is_quick).then_some(paced);
    }
    let notable = |status: &JobSetStatus| {
        (status.phase, status.current_in_place_restart_attempt, status.previous_in_place_restart_attempt)
    };
    if !draft.events.is_empty() || notable(&draft.status) != notable(stored) {
        return Some(SaveWhen::Now);
    }
    let restarts_in_place = inputs.uses(RestartStrategy::InPlaceRestart)
        && stored.previous_in_place_restart_attempt.is_some()
        && decision.pending.is_at_barrier();
    Some(if restarts_in_place { SaveWhen::AfterPause(PAUSE_AT_BARRIER) } else { paced })
}
