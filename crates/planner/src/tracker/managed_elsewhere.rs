//! The one thing that is done to a set that another controller runs: deleting it after its TTL.

use jiff::Timestamp;
use jobset_api::JobSet;

use super::{LiveRead, Plan, Tracker};
use crate::time::after;
use crate::{Request, conditions};

impl Tracker {
    pub(super) fn plan_for_set_managed_elsewhere(&mut self, set: &JobSet, now: Timestamp) -> Plan {
        let Some(expiry) = expiry(set) else { return Plan::default() };
        if now < expiry {
            if let Some(pass) = &mut self.pass {
                pass.wake_at = Some(expiry);
            }
            return Plan::default();
        }
        let request = if self.live_read == LiveRead::Now {
            Request::GetSet
        } else {
            Request::DeleteSet(set.metadata.resource_version.clone().unwrap_or_default())
        };
        Plan { requests: vec![request], ..Plan::default() }
    }
}

/// Only a condition counts, as the manager's word that it has finished with the set.
fn expiry(set: &JobSet) -> Option<Timestamp> {
    let (_, condition) = conditions::terminal(set.status.as_ref()?)?;
    Some(after(condition?.last_transition_time.0, set.spec.ttl_seconds_after_finished?))
}
