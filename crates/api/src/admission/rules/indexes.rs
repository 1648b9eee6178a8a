//! Index policies.

use std::collections::HashMap;

use super::subject::{Located, Subject};
use crate::admission::Findings;
use crate::admission::ViolationKind::Forbidden;
use crate::admission::wording::quote;
use crate::{DependencyStatus, IndexPolicy};

pub(super) fn check(subject: &Subject, policies: &Located<[IndexPolicy]>, findings: &mut Findings) {
    let waiters = readiness_waiters(subject);
    for (at, policy) in policies.value.iter().enumerate() {
        let path = policies.path.index(at);
        subject.expect_replicated_job(&policy.replicated_job, path.field("replicatedJob"), findings);
        if let Some(waiter) =
            waiters.get(policy.replicated_job.as_str()).filter(|_| policy.max_active.is_some())
        {
            let message = format!(
                "{} waits for all of this replicated Job's Jobs to be ready, which maxActive holds back",
                quote(waiter)
            );
            findings.deny(path.field("maxActive"), Forbidden, message);
        }
    }
}

/// For each replicated Job whose readiness is waited for, one replicated Job that waits.
fn readiness_waiters<'a>(subject: &Subject<'a>) -> HashMap<&'a str, &'a str> {
    let replicated_jobs = &subject.set.spec.replicated_jobs;
    let mut waiters = HashMap::new();
    if subject.set.spec.starts_in_order() {
        for (awaited, waiter) in replicated_jobs.iter().zip(replicated_jobs.iter().skip(1)) {
            waiters.insert(awaited.name.as_str(), waiter.name.as_str());
        }
    }
    for waiter in replicated_jobs {
        for awaited in waiter.depends_on.iter().filter(|awaited| awaited.status == DependencyStatus::Ready) {
            waiters.insert(awaited.name.as_str(), waiter.name.as_str());
        }
    }
    waiters
}
