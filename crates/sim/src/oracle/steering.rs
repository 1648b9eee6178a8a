//! Retries and restarts that the user asks for: each takes effect once, in the write that notes it.

use jobset_api::keys;

use super::accounts::{Accounts, Outcome};
use super::{Checked, Oracle, Sender, require};
use crate::Seen;
use crate::cluster::{Set, list_text, lists_index};

fn retries_done(set: &Set) -> usize {
    set.status_extensions.sweeps.first().map_or(0, |sweep| sweep.retries_done as usize)
}

/// The value of the restart annotation, unless it has been acted on.
fn wanted_restart<'a>(set: &'a Set, accounts: &Accounts) -> Option<&'a str> {
    let value = set.stored.annotations[keys::RESTART].as_str();
    value.filter(|value| !accounts.restart_requests.iter().any(|done| done == value))
}

impl Oracle {
    /// Books the requests that this write says are done. The caller then compares the counters.
    pub(super) fn record_requests(
        &mut self,
        accounts: &mut Accounts,
        (old, set): (&Set, &Set),
        sender: &Sender,
    ) -> Checked {
        let (before, done) = (retries_done(old), retries_done(set));
        let asked = set.extensions.sweeps.first().map_or(&[][..], |sweep| &sweep.retries);
        require!(
            ActedOnce,
            (before..=asked.len()).contains(&done),
            "retriesDone goes from {before} to {done}"
        );
        for item in &asked[before..done] {
            let Some(sweep) = accounts.replicated_jobs.last_mut() else { break };
            for index in (0..sweep.indexes.len()).filter(|index| lists_index(&list_text(item), *index)) {
                if sweep.retry(index) {
                    self.count(Seen::IndexRetried);
                }
            }
        }

        let noted = &set.status_extensions.restart_requests;
        if let Some(value) = wanted_restart(set, accounts).filter(|value| noted.iter().any(|n| n == value)) {
            accounts.restart_requests.push(value.into());
            // A set with no status may be a copy that came with the annotation, and has not run yet.
            if !old.stored.status.is_absent() || set.status.restarts > 0 {
                accounts.restart_on_request(sender.clock);
                self.count(Seen::RestartedOnRequest);
            }
        }
        require!(ActedOnce, *noted == accounts.restart_requests, "restartRequests becomes {noted:?}");
        Ok(())
    }
}

/// A set must not end of itself while a request that would keep it running is waiting.
pub(super) fn check_no_retry_waits(set: &Set) -> Checked {
    let asked = set.extensions.sweeps.first().map_or(0, |sweep| sweep.retries.len());
    require!(ActedOnce, retries_done(set) == asked, "{} of {asked} retries are done", retries_done(set));
    Ok(())
}

/// At rest, an unfinished set has answered every request.
pub(super) fn check_all_answered(set: &Set, accounts: &Accounts) -> Checked {
    check_no_retry_waits(set)?;
    let restart = wanted_restart(set, accounts);
    require!(ActedOnce, restart.is_none(), "the restart {restart:?} never happens");
    require!(ActedOnce, set.stored.annotations[keys::STOP].is_null(), "the set is never stopped");
    let due = accounts.replicated_jobs.last().map_or(0, |sweep| sweep.count(Outcome::Cancelled));
    let stored = set.status_extensions.sweeps.first().map_or(0, |sweep| sweep.cancelled as usize);
    require!(ActedOnce, stored == due, "{stored} indexes count as cancelled, not {due}");
    Ok(())
}
