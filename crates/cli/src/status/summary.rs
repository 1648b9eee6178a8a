//! What `status` shows, worked out from a set and its Jobs. It is also the JSON form.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use jobset_api::{
    Action, FailurePolicy, FailureRecord, FailureSummary, Incident, JobSet, JobSetStatus, Phase, Policy,
    ReplicatedJobStatus, SuccessOperator, TimeSpent, names,
};
use jobset_retry::{IndexState, Ledger, Slot, write_ranges};
use kube::ResourceExt;
use serde::Serialize;

use super::job::{JobState, Jobs};
use super::state::State;
use crate::set::StoredSet;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary {
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) phase: Phase,
    /// Why the set finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reason: Option<String>,
    /// What it waits for, or how it finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) start_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) completion_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) next_restart_time: Option<Timestamp>,
    pub(crate) total_restarts: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_restarts: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) restarts_remaining: Option<u64>,
    pub(super) replicated_jobs: Vec<Indexes>,
    pub(super) failures: Vec<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) failure_summary: Option<FailureSummary>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) incidents: Vec<Incident>,
    /// As stored, so that the passing of time alone is no change to `--watch`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) time_spent: Option<TimeSpent>,
    pub(super) avoided_nodes: Vec<String>,
    /// The status fields that could not be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) warnings: Vec<String>,
}

/// The indexes of one replicated Job.
#[derive(Debug, Serialize)]
pub(super) struct Indexes {
    pub(super) name: String,
    replicas: usize,
    pub(super) counts: BTreeMap<State, usize>,
    /// Ranges, never cut. Empty, like `states`, where only the counts are known.
    pub(super) indexes: BTreeMap<State, String>,
    #[serde(skip)]
    pub(super) states: Vec<State>,
}

/// How many indexes are to run, and how many of them have ended in each way.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Progress {
    pub(crate) total: usize,
    pub(crate) succeeded: usize,
    pub(crate) failed: usize,
    pub(crate) cancelled: usize,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Failure {
    #[serde(flatten)]
    pub(super) record: FailureRecord,
    /// The restart that the rule asks for, if a limit allowed none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) refused_action: Option<Action>,
}

impl Failure {
    fn new(record: &FailureRecord, policy: Option<&FailurePolicy>) -> Self {
        let asked = match policy {
            None => None,
            Some(_) if record.rule.is_empty() => Some(Action::RestartJobSet),
            Some(policy) => policy.rules.iter().find(|rule| rule.name == record.rule).map(|rule| rule.action),
        };
        let gave_up =
            [Action::FailJob, Action::FailJobSet].iter().any(|action| action.to_string() == record.action);
        Self { record: record.clone(), refused_action: asked.filter(|asked| asked.is_restart() && gave_up) }
    }
}

impl Indexes {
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

    fn count(&self, state: State) -> usize {
        self.counts.get(&state).copied().unwrap_or(0)
    }

    pub(super) fn progress(&self) -> Progress {
        Progress {
            total: self.replicas - self.count(State::LeftOut),
            succeeded: self.count(State::Succeeded),
            failed: self.count(State::Failed),
            cancelled: self.count(State::Cancelled),
        }
    }

    /// Another controller records no indexes, and its Jobs may be gone or in another cluster. Where its
    /// counts tell more than the Jobs here do, they are all that is shown.
    fn trust_counts(&mut self, stored: &ReplicatedJobStatus, all_succeeded: bool, is_over: bool) {
        let mut rest = self.progress().total - self.count(State::Cancelled);
        let unless_over = |count: i32| if is_over { 0 } else { count };
        let mut counts = BTreeMap::new();
        for (state, count) in [
            (State::Failed, stored.failed),
            (State::Succeeded, if all_succeeded { i32::MAX } else { stored.succeeded }),
            (State::Suspended, unless_over(stored.suspended)),
            (State::Running, unless_over(stored.ready)),
            (State::Starting, unless_over(stored.active.saturating_sub(stored.ready))),
            (State::Idle, i32::MAX),
        ] {
            let count = usize::try_from(count).unwrap_or(0).min(rest);
            rest -= count;
            counts.insert(state, count);
        }
        if counts[&State::Idle] < self.count(State::Idle) {
            counts.extend([State::LeftOut, State::Cancelled].map(|state| (state, self.count(state))));
            counts.retain(|_, count| *count > 0);
            (self.counts, self.indexes, self.states) = (counts, BTreeMap::new(), Vec::new());
        }
    }
}

/// The state of each index of the replicated Job at this position.
fn states(
    set: &JobSet,
    ledger: &Ledger,
    position: usize,
    jobs: &Jobs,
    is_over: bool,
    now: Timestamp,
) -> Vec<State> {
    let (name, accounts) = (set.name_any(), &ledger.entries[position]);
    let open = |index| {
        let is_current = |job: &JobState| job.is_of(ledger.restarts(), accounts.job_attempt(index));
        match jobs.get(&names::job(&name, &set.spec.replicated_jobs[position].name, index)) {
            Some(job) if is_current(job) && (!is_over || job.has_ended()) => job.state,
            _ if is_over => State::Idle,
            Some(_) => State::Restarting,
            None if ledger.due(Slot { entry: position, index }) > now => State::Restarting,
            None => State::Idle,
        }
    };
    let state = |index| match accounts.state(index) {
        IndexState::Completed => State::Succeeded,
        IndexState::Failed => State::Failed,
        IndexState::Cancelled => State::Cancelled,
        IndexState::LeftOut => State::LeftOut,
        _ => open(index),
    };
    (0..accounts.replicas()).map(state).collect()
}

/// Whether the set can complete only once all of this replicated Job has.
fn is_needed_whole(set: &JobSet, name: &String) -> bool {
    set.spec.success_policy.as_ref().is_none_or(|policy| {
        let targets = &policy.target_replicated_jobs;
        policy.operator == SuccessOperator::All && (targets.is_empty() || targets.contains(name))
    })
}

impl Summary {
    pub(crate) fn progress(&self) -> Progress {
        let mut sum = Progress::default();
        for part in self.replicated_jobs.iter().map(Indexes::progress) {
            sum.total += part.total;
            sum.succeeded += part.succeeded;
            sum.failed += part.failed;
            sum.cancelled += part.cancelled;
        }
        sum
    }

    pub(crate) fn new(stored: &StoredSet, jobs: &Jobs, now: Timestamp) -> Self {
        let (set, extensions, blank) = (&stored.typed.base, &stored.typed.status, JobSetStatus::default());
        let status = set.status.as_ref().unwrap_or(&blank);
        let (ledger, warnings) = stored.ledger();
        let phase = phase(status);
        let over = matches!(phase, Phase::Completed | Phase::Failed);
        let ending = status.conditions.iter().find(|condition| over && condition.type_ == phase.to_string());

        let counts: HashMap<_, _> =
            status.replicated_jobs_status.iter().map(|counts| (&counts.name, counts)).collect();
        let (mut replicated_jobs, no_counts) = (Vec::new(), ReplicatedJobStatus::default());
        for (position, replicated_job) in set.spec.replicated_jobs.iter().enumerate() {
            let name = &replicated_job.name;
            let mut indexes = Indexes::new(name, states(set, &ledger, position, jobs, over, now));
            if status.phase.is_none() || set.spec.is_managed_elsewhere() {
                let all_succeeded = phase == Phase::Completed && is_needed_whole(set, name);
                indexes.trust_counts(counts.get(name).unwrap_or(&&no_counts), all_succeeded, over);
            }
            replicated_jobs.push(indexes);
        }
        let policy = Policy::of(set).unwrap_or_else(|_| Policy::of_spec(set));
        let max_restarts = policy
            .failure
            .as_ref()
            .map(|policy| u64::try_from(policy.max_restarts.unwrap_or(0)).unwrap_or(0));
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
            replicated_jobs,
            failures: status
                .failures
                .iter()
                .map(|record| Failure::new(record, policy.failure.as_deref()))
                .collect(),
            failure_summary: extensions.failure_summary.clone().map(|mut summary| {
                summary.state.clear();
                summary
            }),
            incidents: extensions.incidents.clone(),
            time_spent: extensions.time_spent.clone(),
            avoided_nodes: status.avoided_nodes.clone(),
            warnings,
            name: set.name_any(),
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
        .any(|counts| counts.ready > 0 || counts.succeeded > 0 || counts.failed > 0);
    let shown = by_condition.into_iter().find(|(kind, _)| holds(kind)).map(|(_, phase)| phase);
    shown.or(status.phase).unwrap_or(if begun { Phase::Running } else { Phase::Pending })
}
