//! Reading and writing the Lease's record, by the rules of client-go's leader election.

use std::time::Duration;

use k8s_openapi::{api::coordination::v1::LeaseSpec, apimachinery::pkg::apis::meta::v1::MicroTime};
use tokio::time::Instant;

/// Another holder's record, and when we first saw it as it is. The times in it come from another machine's
/// clock, so they only tell us that it has changed.
#[derive(Default)]
pub(super) struct OtherHolder(Option<(LeaseSpec, Instant)>);

impl OtherHolder {
    /// Takes in the current record, or its absence, and says whether `identity` may claim the Lease.
    pub(super) fn allows_claim(&mut self, record: Option<&LeaseSpec>, identity: &str, now: Instant) -> bool {
        // Deleting the Lease does not stop its holder, so an absent record leaves the last one in force.
        if let Some(record) = record {
            if holder(record).is_none_or(|holder| holder == identity) {
                self.0 = None;
            } else if self.0.as_ref().is_none_or(|(seen, _)| seen != record) {
                self.0 = Some((record.clone(), now));
            }
        }
        self.0.as_ref().is_none_or(|(record, since)| {
            let seconds = record.lease_duration_seconds.unwrap_or_default().max(0).unsigned_abs();
            now - *since >= Duration::from_secs(seconds.into())
        })
    }
}

pub(super) fn holder(record: &LeaseSpec) -> Option<&str> {
    record.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

/// The record by which `identity` takes or keeps the Lease.
pub(super) fn claimed(old: Option<LeaseSpec>, identity: &str, duration: Duration) -> LeaseSpec {
    let now = Some(MicroTime(jiff::Timestamp::now()));
    let mut record = match old {
        Some(ours) if holder(&ours) == Some(identity) => ours,
        old => LeaseSpec {
            holder_identity: Some(identity.to_owned()),
            acquire_time: now.clone(),
            lease_transitions: Some(
                old.map_or(0, |old| old.lease_transitions.unwrap_or(0).saturating_add(1)),
            ),
            ..LeaseSpec::default()
        },
    };
    record.renew_time = now;
    // Rounded down, it could fall below the renew deadline.
    record.lease_duration_seconds = Some(duration.as_secs_f64().ceil() as i32);
    record
}

/// The record that lets any candidate in at once.
pub(super) fn released(ours: LeaseSpec) -> LeaseSpec {
    LeaseSpec { holder_identity: Some(String::new()), lease_duration_seconds: Some(1), ..ours }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_lease_is_claimed_only_after_a_whole_duration_without_change() {
        let start = Instant::now();
        let theirs = claimed(None, "them", Duration::from_millis(14_500));
        // Their clock says 1970, which must not make the record look expired.
        let renewed =
            LeaseSpec { renew_time: Some(MicroTime(jiff::Timestamp::UNIX_EPOCH)), ..theirs.clone() };
        let free = released(theirs.clone());
        let ours = claimed(Some(theirs.clone()), "us", Duration::from_secs(15));
        assert_eq!((theirs.lease_transitions, ours.lease_transitions), (Some(0), Some(1)));

        let stories: [&[(u64, Option<&LeaseSpec>, bool)]; 5] = [
            &[(0, None, true)],
            &[(0, Some(&theirs), false), (14, Some(&theirs), false), (15, Some(&theirs), true)],
            &[(0, Some(&theirs), false), (9, Some(&renewed), false), (23, None, false), (24, None, true)],
            &[(0, Some(&theirs), false), (1, Some(&free), true), (2, Some(&theirs), false)],
            &[(0, Some(&theirs), false), (1, Some(&ours), true)],
        ];
        for (number, story) in stories.into_iter().enumerate() {
            let mut other_holder = OtherHolder::default();
            for &(second, record, expected) in story {
                let now = start + Duration::from_secs(second);
                assert_eq!(
                    other_holder.allows_claim(record, "us", now),
                    expected,
                    "story {number} at {second} s"
                );
            }
        }
    }
}
