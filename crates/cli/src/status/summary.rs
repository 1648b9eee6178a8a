//! What `status` shows, worked out from a set and its Jobs. It is also the JSON form.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use jobset_api::{FailureRecord, JobSet, JobSetStatus, Phase, Policy, names};
use jobset_retry::{Ledger, Outcome, Slot, write_ranges};
use kube::ResourceExt;
use serde::Serialize;

use super::job::JobState;

/// What an index is doing. Where one mark stands for many indexes, the greatest shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum State {
    Succeeded,
    /// It has no Job: not yet, or no longer because the set has finished.
    Idle,
    Suspended,
    Running,
    Starting,
    Restarting,
    Failed,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary {
    pub(super) name: String,
    pub(super) namespace: String,
    pub(super) phase: Phase,
    /// Why the set finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reason: Option<String>,
    /// What it waits for, or how it finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) start_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) completion_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) next_restart_time: Option<Timestamp>,
    pub(super) total_restarts: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_restarts: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) restarts_remaining: Option<u64>,
    pub(super) replicated_jobs: Vec<Entry>,
    pub(super) failures: Vec<FailureRecord>,
    pub(super) avoided_nodes: Vec<String>,
    /// The status fields that could not be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(super) struct Entry {
    pub(super) name: String,
    replicas: usize,
    pub(super) counts: BTreeMap<State, usize>,
    /// Ranges, never cut.
    pub(super) indexes: BTreeMap<State, String>,
    #[serde(skip)]
    pub(super) states: Vec<State>,
}

impl Entry {
    fn new(name: &str, states: Vec<State>) -> Self {
        let mut by_state: BTreeMap<State, Vec<u32>> = BTreeMap::new();
        for (index, state) in (0..).zip(&states) {
            by_state.entry(*state).or_default().push(index);
        }
        Self {
            name: name.to_owned(),
            replicas: states.len(),
            counts: by_state.iter().map(|(state, indexes)| (*state, indexes.len())).collect(),
            indexes: by_state
                .into_iter()
                .map(|(state, indexes)| (state, write_ranges(indexes, usize::MAX)))
                .collect(),
            states,
        }
    }
}

impl Summary {
    pub(super) fn new(set: &JobSet, jobs: &HashMap<String, JobState>, now: Timestamp) -> Self {
        let (name, blank) = (set.name_any(), JobSetStatus::default());
        let status = set.status.as_ref().unwrap_or(&blank);
        let (ledger, damage) = Ledger::read(&set.spec, status);
        let phase = phase(status);
        let over = matches!(phase, Phase::Completed | Phase::Failed);
        let ending = status.conditions.iter().find(|condition| over && condition.type_ == phase.to_string());

        let entries = set.spec.replicated_jobs.iter().zip(&ledger.entries).enumerate().map(
            |(position, (entry, accounts))| {
                let state = |index| {
                    let current = |job: &JobState| job.is_of(ledger.restarts(), accounts.job_attempt(index));
                    match (accounts.outcome(index), jobs.get(&names::job(&name, &entry.name, index))) {
                        (Outcome::Completed, _) => State::Succeeded,
                        (Outcome::Failed, _) => State::Failed,
                        (_, Some(job)) if current(job) && (!over || job.has_ended()) => job.state,
                        _ if over => State::Idle,
                        (_, Some(_)) => State::Restarting,
                        _ if ledger.due(Slot { entry: position, index }) > now => State::Restarting,
                        _ => State::Idle,
                    }
                };
                Entry::new(&entry.name, (0..accounts.replicas()).map(state).collect())
            },
        );
        let policy = Policy::of(set).unwrap_or_else(|_| Policy::of_spec(set));
        let max_restarts =
            policy.failure.map(|policy| u64::try_from(policy.max_restarts.unwrap_or(0)).unwrap_or(0));
        let recorded = status.restarts_remaining.and_then(|left| u64::try_from(left).ok());
        Self {
            namespace: set.namespace().unwrap_or_default(),
            phase,
            reason: ending.map(|condition| condition.reason.clone()),
            message: ending
                .map(|condition| condition.message.clone())
                .or_else(|| waiting_for(set))
                .filter(|text| !text.is_empty()),
            start_time: status.start_time.as_ref().map(|time| time.0),
            completion_time: status.completion_time.as_ref().map(|time| time.0),
            next_restart_time: status.next_restart_time.as_ref().map(|time| time.0).filter(|_| !over),
            total_restarts: status
                .total_restarts
                .and_then(|total| u64::try_from(total).ok())
                .unwrap_or_else(|| ledger.total_restarts()),
            max_restarts,
            restarts_remaining: recorded.or(max_restarts.map(|max| max.saturating_sub(ledger.used()))),
            replicated_jobs: entries.collect(),
            failures: status.failures.clone(),
            avoided_nodes: status.avoided_nodes.clone(),
            warnings: damage.iter().map(ToString::to_string).collect(),
            name,
        }
    }
}

fn waiting_for(set: &JobSet) -> Option<String> {
    match (&set.status, &set.spec.managed_by) {
        (Some(status), _) => status.message.clone(),
        (None, Some(manager)) if set.spec.is_managed_elsewhere() => {
            Some(format!("waiting for {manager}, which manages this set"))
        }
        (None, _) => Some("no controller has looked at this set yet".into()),
    }
}

/// Other controllers write no phase, so theirs comes from the conditions and counts.
fn phase(status: &JobSetStatus) -> Phase {
    let holds = |kind: &str| {
        status.conditions.iter().any(|condition| condition.type_ == kind && condition.status == "True")
    };
    let by_condition = [
        ("Completed", Phase::Completed),
        ("Failed", Phase::Failed),
        ("Suspended", Phase::Suspended),
        ("RestartingJobSet", Phase::Restarting),
    ];
    let begun = status
        .replicated_jobs_status
        .iter()
        .any(|entry| entry.ready > 0 || entry.succeeded > 0 || entry.failed > 0);
    let shown = by_condition.into_iter().find(|(kind, _)| holds(kind)).map(|(_, phase)| phase);
    shown.or(status.phase).unwrap_or(if begun { Phase::Running } else { Phase::Pending })
}
