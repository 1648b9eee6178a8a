//! Feature gates.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use jobset_api::Features;

/// Every gate is on unless `gates` turns it off, by name or through `AllAlpha`.
pub(super) fn resolve(gates: &BTreeMap<String, bool>) -> anyhow::Result<Features> {
    let mut known = vec!["AllAlpha", "AllBeta", "TLSOptions"];
    let mut alpha = |name: &'static str| {
        known.push(name);
        gates.get(name).or(gates.get("AllAlpha")).copied().unwrap_or(true)
    };
    let mut features = Features::default();
    features.in_place_restart = alpha("InPlaceRestart");
    features.restart_job = alpha("RestartJob");
    features.elastic_job_set = alpha("ElasticJobSet");
    features.mutable_pod_resources = alpha("MutablePodResourcesForSuspendedJobSets");
    features.execution_attempts = alpha("ExecutionAttemptsTracking");
    features.gang_scheduling = alpha("JobSetWorkloadAwareSchedulingAPI");
    features.active_deadline = alpha("JobSetActiveDeadlineSeconds");
    // A configuration written for the reference may name it. It does nothing here.
    known.push("JobSetGangOfGangs");
    if let Some(name) = gates.keys().find(|name| !known.contains(&name.as_str())) {
        bail!("featureGates.{name}: unknown gate, expected one of {}", known.join(", "));
    }
    ensure!(gates.get("TLSOptions") != Some(&false), "featureGates.TLSOptions: cannot be turned off");
    Ok(features)
}
