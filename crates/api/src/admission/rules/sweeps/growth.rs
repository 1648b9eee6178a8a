//! When the `replicas` of a sweep may change.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::raw::{by_name, has_finished, read_list};
use crate::admission::ViolationKind::{Forbidden, Invalid};
use crate::admission::json::{items, text};
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings, annotation};
use crate::keys;

/// Whether a spec has a sweep for the replicated Job of this name.
pub(in crate::admission) fn has_sweep(spec: &Value, name: &Value) -> bool {
    items(&spec["sweeps"]).any(|(_, sweep)| sweep["replicatedJob"] == *name)
}

/// What the rules on growth need to know of one update.
pub(in crate::admission) struct Growth {
    /// The replicated Jobs that have a sweep, each with whether that has `indexes`.
    sweeps: BTreeMap<String, bool>,
    /// The position and name of the last replicated Job that may have Jobs.
    last_started: Option<(usize, String)>,
    /// The replicated Jobs that have a gang for each Job, unless the set is suspended.
    with_live_gangs: HashSet<String>,
    finished: bool,
    in_place: bool,
}

impl Growth {
    pub(in crate::admission) fn new(set: &Value, old: &Value) -> Self {
        let mut sweeps = BTreeMap::new();
        for (_, sweep) in items(&sweeps_in_force(set)) {
            sweeps.insert(text(&sweep["replicatedJob"]).to_owned(), !sweep["indexes"].is_null());
        }
        let groups = items(&old["spec"]["scheduling"]["replicatedJobs"]).map(|(_, item)| item);
        let with_live_gangs = groups
            .filter(|item| !item["job"].is_null() && old["spec"]["suspend"] != true)
            .map(|item| text(&item["targetReplicatedJobs"][0]).to_owned())
            .collect();
        Self {
            with_live_gangs,
            last_started: if sweeps.is_empty() { None } else { last_started(old) },
            sweeps,
            finished: has_finished(old),
            in_place: old["spec"]["failurePolicy"]["restartStrategy"] == "InPlaceRestart",
        }
    }

    /// Checks any change to the `replicas` of the replicated Job at `position`.
    pub(in crate::admission) fn check(
        &self,
        position: usize,
        job: &Value,
        old: &Value,
        findings: &mut Findings,
    ) {
        if job["replicas"] == old["replicas"] {
            return;
        }
        let path = FieldPath::replicated_job(position).field("replicas");
        let Some(&has_indexes) = self.sweeps.get(text(&job["name"])) else {
            return findings.deny(
                path,
                Invalid,
                "field is immutable, unless spec.sweeps names this replicated Job",
            );
        };
        if replicas(job) < replicas(old) {
            let message =
                format!("can only grow from {}; use cancelledIndexes to drop indexes", replicas(old));
            findings.exceed(path, Invalid, replicas(old), message);
        } else if self.finished {
            findings.deny(path, Forbidden, "cannot grow once the JobSet has finished");
        } else if self.in_place {
            findings.deny(
                path,
                Forbidden,
                "cannot grow with InPlaceRestart, whose workers all start together",
            );
        } else if self.with_live_gangs.contains(text(&job["name"])) {
            // A Workload's list of groups is fixed, and it cannot be made again under running pods.
            findings.deny(
                path,
                Forbidden,
                "can grow only while the JobSet is suspended, since each Job is a gang",
            );
        } else if let Some((last, name)) = &self.last_started
            && *last > position
        {
            let message = format!(
                "cannot grow, since that would change the global indexes of the Jobs of {}; list a sweep last \
                 in replicatedJobs, or make what follows it depend on its completion",
                quote(name)
            );
            findings.deny(path, Forbidden, message);
        } else if has_indexes {
            findings.warn(path, "the new indexes will not run, since they are not among the sweep's indexes");
        }
    }
}

fn replicas(job: &Value) -> u64 {
    job["replicas"].as_u64().unwrap_or(0)
}

/// The annotation's sweeps if it has any, else the spec's.
fn sweeps_in_force(set: &Value) -> Value {
    let policy = text(&set["metadata"]["annotations"][keys::POLICY]);
    let fields =
        annotation::parse(policy, &FieldPath::default(), &mut Findings::default()).unwrap_or_default();
    fields.get("sweeps").unwrap_or(&set["spec"]["sweeps"]).clone()
}

/// The last replicated Job that may have Jobs. Admission sees no Jobs, so it goes by the stored set:
/// one has none if it has no replicas, or if it still waits for another to complete.
fn last_started(set: &Value) -> Option<(usize, String)> {
    let sweeps = sweeps_in_force(set);
    let sweeps = by_name(&sweeps, "replicatedJob");
    let statuses = by_name(&set["status"]["replicatedJobsStatus"], "name");
    let (mut incomplete, mut unstarted) = (HashSet::new(), HashSet::new());
    let mut last = None;
    for (position, job) in items(&set["spec"]["replicatedJobs"]) {
        let name = text(&job["name"]);
        let sweep = sweeps.get(name).map_or(&Value::Null, |(_, sweep)| sweep);
        let status = statuses.get(name).map_or(&Value::Null, |(_, status)| status);
        let count = |field: &str| status[field].as_u64().unwrap_or(0);
        let size = |field: &str| read_list(&sweep[field]).map(|indexes| indexes.len() as u64);

        let ended = count("succeeded") + count("failed");
        let is_incomplete =
            ended + size("cancelledIndexes").unwrap_or(0) < size("indexes").unwrap_or(replicas(job));
        let waits = items(&job["dependsOn"]).any(|(_, dependency)| {
            let other = text(&dependency["name"]);
            incomplete.contains(other) && (dependency["status"] == "Complete" || unstarted.contains(other))
        });
        if is_incomplete {
            incomplete.insert(name);
        }
        if waits && ended + count("active") + count("ready") + count("suspended") == 0 {
            unstarted.insert(name);
        } else if replicas(job) > 0 {
            last = Some((position, name.to_owned()));
        }
    }
    last
}
