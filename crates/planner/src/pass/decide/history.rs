//! The status's record of failures.

use std::collections::HashSet;

use jiff::Timestamp;
use jobset_api::{FailureRecord, names};
use jobset_policy::PodEvidence;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::Job;
use crate::text::{MAX_QUOTE, plain};
use crate::time::whole_second;

const RECORDS_KEPT: usize = 10;
/// Each replicated Job's latest failure is kept, up to this many.
const MAX_RECORDS: usize = 100;

/// A record with no rule and no action yet. `job` is `None` once it has gone. `culprit` is a pod and the
/// position of one of its exits.
pub(super) fn record(
    job_name: &str,
    job: Option<&Job>,
    time: Timestamp,
    reason: &str,
    message: &str,
    culprit: Option<(&PodEvidence, Option<usize>)>,
) -> FailureRecord {
    let pod = culprit.map(|(pod, _)| pod);
    let exit = culprit.and_then(|(pod, exit)| pod.exits.get(exit?));
    let mut message = plain(message, MAX_QUOTE);
    if let Some(failure) = job.and_then(Job::failure).filter(|failure| !failure.failed_indexes.is_empty()) {
        message += &format!(" (failed pod indexes: {})", failure.failed_indexes);
    }
    let telling =
        exit.map(|exit| exit.reason.clone()).filter(|reason| !reason.is_empty() && reason != "Error");
    FailureRecord {
        time: Time(whole_second(time)),
        job: job_name.into(),
        reason: reason.into(),
        message,
        rule: String::new(),
        action: String::new(),
        pod: pod.map(|pod| pod.pod.clone()),
        node: pod.and_then(|pod| pod.node.clone()),
        container: exit.map(|exit| exit.container.clone()),
        exit_code: exit.map(|exit| exit.code),
        pod_reason: pod.and_then(|pod| pod.disruption.clone().or(telling).or_else(|| pod.obstacle.clone())),
        termination_message: exit.map(|exit| exit.message.clone()).filter(|message| !message.is_empty()),
    }
}

/// Adds records, and drops the oldest ones that are not the latest of their replicated Job.
pub(super) fn add_records(failures: &mut Vec<FailureRecord>, set: &str, records: Vec<FailureRecord>) {
    failures.extend(records);
    failures.sort_by_key(|record| record.time.0);
    let mut seen = HashSet::new();
    let mut is_latest = vec![false; failures.len()];
    for (place, record) in failures.iter().enumerate().rev() {
        is_latest[place] = seen.insert(names::split_job(set, &record.job).map(|(name, _)| name));
    }
    let mut excess = failures.len().saturating_sub(RECORDS_KEPT);
    let mut is_latest = is_latest.into_iter();
    failures.retain(|_| {
        let keep = is_latest.next() == Some(true) || excess == 0;
        excess -= usize::from(!keep);
        keep
    });
    failures.drain(..failures.len().saturating_sub(MAX_RECORDS));
}
