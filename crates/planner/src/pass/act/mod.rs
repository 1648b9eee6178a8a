//! Bringing the set's children in line with its spec and its stored status.

mod create;
mod gangs;
mod kept_pods;
mod lost_pods;
mod owned;
mod patches;
mod refused_pods;
mod requests;
mod teardown;

use std::collections::BTreeSet;

use self::requests::Requests;
pub(crate) use self::requests::{CREATE_LIMIT_AFTER_REFUSAL, MAX_REQUESTS};
use super::decide::{Read, Starts};
use super::incidents;
use super::inputs::Inputs;
use super::pending::{Pending, Wait};
use super::state::Stored;
use super::supervisor::orders::{AgentOrder, Orders};
use crate::cache::Target;
use crate::time::after;
use crate::{Request, conditions};

pub(super) struct Actions<'a> {
    pub(super) requests: Vec<Request>,
    pub(super) orders: Vec<AgentOrder>,
    /// Some were left for the next pass.
    pub(super) has_more: bool,
    pub(super) failures_still_wanted: Option<BTreeSet<Target>>,
    pub(super) pending: Pending<'a>,
    pub(super) deletes_set: bool,
}

/// `reads` are those that the next decision needs.
pub(super) fn act<'a>(
    inputs: &Inputs<'a>,
    state: &Stored<'a>,
    reads: Vec<Read>,
    starts: Starts,
) -> Actions<'a> {
    let (mut requests, mut pending) = (Requests::new(inputs), Pending::default());
    for read in reads {
        requests.add(read.into());
    }
    let held = kept_pods::keep_and_expire(inputs, &mut requests);
    let is_stopping = incidents::stops_all_jobs(inputs);
    let Orders { orders, exiting } = Orders::of(inputs, state, &mut pending);
    // While a supervised set may yet go on, its processes stop and its pods stay.
    if inputs.is_finished() || (is_stopping && inputs.extensions.supervisor.is_none()) {
        teardown::delete_unfinished_jobs(state, &held, &exiting, &mut requests);
    } else {
        patches::suspend_jobs(inputs, state, &mut requests);
    }
    teardown::tear_down(inputs, state, &held, &mut requests, &mut pending);
    lost_pods::delete_by_force(inputs, state, &mut requests, &mut pending);
    let gangs = gangs::maintain(inputs, state, &mut requests, &mut pending);
    if !is_stopping {
        create::start_jobs(inputs, state, starts, &gangs, &mut requests, &mut pending);
        refused_pods::look_for_refusals(inputs, state, &mut requests, &mut pending);
    }
    patches::patch_jobs(inputs, state, &exiting, &mut requests);
    patches::confirm_unwatched_jobs(inputs, state, &mut requests, &mut pending);
    let deletes_set = delete_set_after_ttl(inputs, &mut requests, &mut pending);
    Actions { orders, ..into_actions(requests, pending, deletes_set) }
}

/// All that a pass may do while it has a verdict to save.
pub(super) fn only_suspend<'a>(inputs: &Inputs<'a>, state: &Stored<'a>, set_finishes: bool) -> Actions<'a> {
    let mut requests = Requests::new(inputs);
    if !set_finishes {
        patches::suspend_jobs(inputs, state, &mut requests);
    }
    requests.note_some_left_out();
    into_actions(requests, Pending::default(), false)
}

fn into_actions<'a>(requests: Requests<'a>, mut pending: Pending<'a>, deletes_set: bool) -> Actions<'a> {
    if let Some(message) = requests.first_failure() {
        pending.wait_for(Wait::WriteFailure(message));
    }
    let has_more = requests.has_more();
    let (requests, failures_still_wanted) = requests.finish();
    Actions { requests, orders: Vec::new(), has_more, failures_still_wanted, pending, deletes_set }
}

/// Returns whether the TTL has run out.
fn delete_set_after_ttl(inputs: &Inputs<'_>, requests: &mut Requests<'_>, pending: &mut Pending<'_>) -> bool {
    let status = inputs.stored_status;
    let Some((_, condition)) = conditions::terminal(status) else { return false };
    let ended =
        condition.map(|condition| &condition.last_transition_time).or(status.completion_time.as_ref());
    let (Some(ended), Some(seconds)) = (ended, inputs.set.spec.ttl_seconds_after_finished) else {
        return false;
    };
    let expiry = after(ended.0, seconds);
    if inputs.now < expiry {
        pending.set_timer(expiry);
        return false;
    }
    requests.add(Request::DeleteSet(inputs.set.metadata.resource_version.clone().unwrap_or_default()));
    true
}
