//! `sweeps`: what holds for them at any time.

mod growth;
mod raw;
mod update;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::Value;

pub(in crate::admission) use self::growth::{Growth, has_sweep};
pub(in crate::admission) use self::update::restore;
use super::subject::{Extension, InForce, Located, Subject};
use crate::admission::ViolationKind::{Forbidden, Invalid, TooLong};
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings};
use crate::{
    IndexSet, MAX_PARAMETER_BYTES, RestartStrategy, SpecExtensions, Sweep, check_parameter_name, keys,
};

pub(super) const RULES: Extension = Extension { key: "sweeps", check, check_update: Some(update::check) };

/// A fault in one parameter tends to be in every row, and a few examples say enough.
const MAX_FAULTS: usize = 10;

fn check(subject: &Subject, extensions: &Located<SpecExtensions>, findings: &mut Findings) {
    let sweeps = &extensions.value.sweeps;
    for (position, sweep) in sweeps.iter().enumerate() {
        let path = extensions.path.index(position);
        let name = &sweep.replicated_job;
        if let Some(job) = subject.expect_replicated_job(name, path.field("replicatedJob"), findings) {
            check_parameters(&sweep.parameters, job.replicas(), &path.field("parameters"), findings);
            check_lists(sweep, job.replicas(), &path, findings);
            check_peers(subject, sweep, &path, findings);
        }
    }
    let mut bytes = 0;
    for sweep in sweeps.iter().filter(|sweep| !sweep.parameters.is_empty()) {
        bytes += serde_json::to_vec(&sweep.parameters).map_or(0, |json| json.len());
    }
    if bytes > MAX_PARAMETER_BYTES {
        let message = format!(
            "the parameters are {bytes} bytes as JSON, and may be at most {MAX_PARAMETER_BYTES} so that the \
             status has room; keep large inputs in a file, and pick them by JOBSET_INDEX"
        );
        findings.exceed(extensions.path.clone(), TooLong, MAX_PARAMETER_BYTES, message);
    }
}

fn check_parameters(
    rows: &[BTreeMap<String, String>],
    replicas: u32,
    path: &FieldPath,
    findings: &mut Findings,
) {
    if !rows.is_empty() && rows.len() != replicas as usize {
        let message =
            format!("has {} maps, and must have one for each of the {replicas} replicas", rows.len());
        findings.deny(path.clone(), Invalid, message);
    }
    let mut faults = 0;
    for (index, row) in rows.iter().enumerate() {
        for (name, value) in row {
            let message = match check_parameter_name(name) {
                Err(error) => error.to_string(),
                Ok(()) if value.contains('\0') => "a variable cannot hold the NUL character".into(),
                Ok(()) => continue,
            };
            findings.deny(path.index(index).key(name), Invalid, message);
            faults += 1;
            if faults == MAX_FAULTS {
                return;
            }
        }
    }
}

fn check_lists(sweep: &Sweep, replicas: u32, path: &FieldPath, findings: &mut Findings) {
    if let Some(list) = &sweep.indexes {
        check_list(list, replicas, path.field("indexes"), findings);
        if IndexSet::try_from(list).is_ok_and(|indexes| indexes.is_empty()) {
            findings.deny(path.field("indexes"), Invalid, "must name an index; leave it out to run them all");
        }
    }
    if let Some(list) = &sweep.cancelled_indexes {
        check_list(list, replicas, path.field("cancelledIndexes"), findings);
    }
    for (position, list) in sweep.retries.iter().enumerate() {
        check_list(list, replicas, path.field("retries").index(position), findings);
    }
}

fn check_list(list: &IntOrString, replicas: u32, path: FieldPath, findings: &mut Findings) {
    match IndexSet::try_from(list).map(|indexes| indexes.last()) {
        Err(error) => findings.deny(path, Invalid, error.to_string()),
        Ok(Some(last)) if last >= replicas => {
            let message = format!("has the index {last}, and each must be less than replicas, {replicas}");
            findings.exceed(path, Invalid, i64::from(replicas) - 1, message);
        }
        Ok(_) => {}
    }
}

/// An index that does not run must not be one that other pods wait for.
fn check_peers(subject: &Subject, sweep: &Sweep, path: &FieldPath, findings: &mut Findings) {
    let spec = &subject.set.spec;
    let selected = sweep.selected().unwrap_or_default();
    let cancelled = sweep.cancelled().unwrap_or_default();
    if spec
        .failure_policy
        .as_ref()
        .is_some_and(|policy| policy.restart_strategy == RestartStrategy::InPlaceRestart)
    {
        for (field, is_used) in [("indexes", selected.is_some()), ("cancelledIndexes", !cancelled.is_empty())]
        {
            if is_used {
                let message = "cannot be used with InPlaceRestart, whose workers would wait for the Jobs that do not run";
                findings.deny(path.field(field), Forbidden, message);
            }
        }
    }
    if let Some(coordinator) = &spec.coordinator
        && coordinator.replicated_job == sweep.replicated_job
        && let Ok(index) = u32::try_from(coordinator.job_index.unwrap_or(0))
    {
        let message = format!("index {index} is the coordinator, and will not run");
        if selected.is_some_and(|selected| !selected.contains(index)) {
            findings.warn(path.field("indexes"), message);
        } else if cancelled.contains(index) {
            findings.warn(path.field("cancelledIndexes"), message);
        }
    }
}

/// Kueue sizes a set's Workload from `replicas`, so `maxActive` does not make it fit a smaller quota.
pub(super) fn advise_on_queue(
    subject: &Subject,
    labels: &Value,
    in_force: &InForce,
    findings: &mut Findings,
) {
    if labels[keys::KUEUE_QUEUE_NAME].is_null() {
        return;
    }
    for (position, policy) in in_force.indexes.value.iter().enumerate() {
        if policy.max_active.is_some() && subject.replicated_job(&policy.replicated_job).is_some() {
            let message = format!(
                "Kueue reserves quota for all replicas of {} at once; to queue Job by Job, move the label {} \
                 from the JobSet to its Job template",
                quote(&policy.replicated_job),
                keys::KUEUE_QUEUE_NAME,
            );
            findings.warn(in_force.indexes.path.index(position).field("maxActive"), message);
        }
    }
}
