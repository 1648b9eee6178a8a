//! What a user asks of a running set: retries, a restart or a stop.
//!
//! The note that a request is done goes into the same status as its effect. So it is acted on
//! exactly once, wherever the controller dies.

use jobset_api::{Phase, keys, restart_receipt};
use jobset_retry::write_ranges;

use super::decision::Decision;
use crate::Event;
use crate::pass::inputs::Inputs;
use crate::pass::{incidents, sweeps};
use crate::text::{MAX_QUOTE, counted, plain};

/// A tool that writes an older annotation back must not restart the set again.
const RESTART_REQUESTS_KEPT: usize = 16;

pub(super) fn apply_retries<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) {
    // A driver that would not store the count would retry for ever.
    if inputs.stored_extensions.is_none() {
        return;
    }
    let mut any_done = false;
    for sweep in inputs.extensions.sweeps.iter().filter(|sweep| !sweep.retries.is_empty()) {
        let name = &sweep.replicated_job;
        let Some(position) = decision.state.position(name) else { continue };
        let status = sweeps::status_mut(&mut decision.draft.extensions, name);
        let done = usize::try_from(status.retries_done).unwrap_or(0);
        if done >= sweep.retries.len() {
            continue;
        }
        status.retries_done = sweep.retries.len().try_into().unwrap_or(i32::MAX);
        let (retried, _) = decision.ledger_mut().entries[position].apply_retries(sweep, done);
        let event = if retried.is_empty() {
            let note = format!("A retry names no index of {name} that has failed for good, and does nothing");
            Event::warning("NothingToRetry", &note)
        } else {
            let (count, list) = (counted(retried.len(), "index"), write_ranges(retried.iter(), MAX_QUOTE));
            Event::new(
                false,
                "IndexesRetried",
                &format!("Retrying {count} of {name} ({list}), with a new budget"),
            )
        };
        decision.draft.events.push(event);
        any_done = true;
    }
    if any_done {
        decision.ledger_changed(inputs);
    }
}

/// A stop wins, and leaves a restart beside it undone. So does a verdict that is about to fail the set.
pub(super) fn stop_or_restart<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) {
    let Some(annotations) = &inputs.set.metadata.annotations else { return };
    if let Some(message) = annotations.get(keys::STOP) {
        decision.finish(Phase::Failed, "Stopped", message);
    } else if let Some(value) = annotations.get(keys::RESTART)
        && inputs.stored_extensions.is_some()
        && !incidents::set_is_failing(inputs.stored_incidents())
    {
        restart_once(inputs, decision, value);
    }
}

fn restart_once<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>, value: &str) {
    let (receipt, done) = (restart_receipt(value), &mut decision.draft.extensions.restart_requests);
    if done.contains(&receipt) {
        return;
    }
    done.push(receipt);
    done.drain(..done.len().saturating_sub(RESTART_REQUESTS_KEPT));
    decision.must_save_first = true;
    // A set that was created with the annotation, as a copy of another is, has nothing to restart.
    if inputs.set.status.is_none() && inputs.children.jobs.values().next().is_none() {
        return;
    }

    // A Job whose label is ahead of the status would survive the restart, so the count passes it.
    let claimed =
        decision.state.ahead.iter().filter_map(|(_, cached)| cached.job.origin.as_ref()?.attempt).max();
    let ledger = decision.ledger_mut();
    ledger.catch_up(claimed.unwrap_or(0).into());
    if ledger.restart_on_request(inputs.now) {
        let message = format!(
            "The set restarts at no charge, as the annotation {} asks: {}",
            keys::RESTART,
            plain(value, MAX_QUOTE)
        );
        decision.note_set_restart(inputs, "RestartRequested", &message);
        decision.draft.note_restart(Some(inputs.now));
    }
    decision.ledger_changed(inputs);
}
