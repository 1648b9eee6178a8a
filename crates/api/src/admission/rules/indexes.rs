//! Index policies.

use std::collections::HashMap;

use super::{Located, Subject};
use crate::admission::Findings;
use crate::admission::ViolationKind::{Forbidden, Invalid};
use crate::admission::finding::quote;
use crate::{DependencyStatus, IndexPolicy, resolve_amount};

pub(super) fn check(subject: &Subject, policies: &Located<[IndexPolicy]>, findings: &mut Findings) {
    let waiters = readiness_waiters(subject);
    for (at, policy) in policies.value.iter().enumerate() {
        let path = policies.path.index(at);
        subject.expect_entry(&policy.replicated_job, path.field("replicatedJob"), findings);
        for (name, amount) in [
            ("maxFailedIndexes", &policy.max_failed_indexes),
            ("toleratedFailedIndexes", &policy.tolerated_failed_indexes),
        ] {
            if let Some(Err(error)) = amount.as_ref().map(|amount| resolve_amount(amount, 0)) {
                findings.deny(path.field(name), Invalid, error.to_string());
            }
        }
        if let Some(waiter) =
            waiters.get(policy.replicated_job.as_str()).filter(|_| policy.max_active.is_some())
        {
            let message = format!(
                "{} waits for all of this entry's Jobs to be ready, which maxActive holds back",
                quote(waiter)
            );
            findings.deny(path.field("maxActive"), Forbidden, message);
        }
    }
}

/// For each entry whose readiness is waited for, one entry that waits.
fn readiness_waiters<'a>(subject: &Subject<'a>) -> HashMap<&'a str, &'a str> {
    let entries = &subject.set.spec.replicated_jobs;
    if subject.set.spec.starts_in_order() {
        return entries
            .iter()
            .zip(entries.iter().skip(1))
            .map(|(entry, next)| (&*entry.name, &*next.name))
            .collect();
    }
    (entries.iter())
        .flat_map(|entry| entry.depends_on.iter().map(move |dependency| (dependency, entry)))
        .filter(|(dependency, _)| dependency.status == DependencyStatus::Ready)
        .map(|(dependency, entry)| (&*dependency.name, &*entry.name))
        .collect()
}
