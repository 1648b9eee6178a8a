//! Leading a model through the faults, one after another.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use jobset_api::{DependencyStatus, JobSet, Phase, Scope, names};
use jobset_retry::{Ledger, Outcome, Slot};
use kube::ResourceExt;

use super::fault::Fault;
use super::kubernetes::Ending;
use super::model::Model;
use super::story::{Amount, End, InPlace, Step, Verdict};

pub(super) struct Play {
    model: Model,
    started: Timestamp,
}

fn ledger(set: &JobSet) -> Ledger {
    Ledger::read(&set.spec, &set.status.clone().unwrap_or_default()).0
}

impl Play {
    pub(super) fn new(model: Model) -> Self {
        Self { started: model.now, model }
    }

    pub(super) fn is_over(&self) -> bool {
        self.model.is_over()
    }

    /// Waits until the fault's Jobs run, strikes them, and reports what the planner made of it.
    pub(super) fn step(&mut self, fault: &Fault) -> anyhow::Result<Step> {
        let mut step = Step { fail: fault.text.clone(), ..Step::default() };
        let mut jobs = self.reach(fault, &mut step.notes)?;
        if !jobs.is_empty() {
            self.model.wait(fault.after)?;
        }
        jobs.retain(|job| self.model.is_running(job));
        if self.is_over() || jobs.is_empty() {
            let why = if self.is_over() {
                "the set has finished"
            } else {
                "these Jobs have ended or can never start"
            };
            step.notes.push(format!("Does not happen: {why}."));
            jobs.clear();
        }
        let mut endings = HashMap::new();
        for job in &jobs {
            endings.insert(job.as_str(), self.model.strike(job, fault)?);
        }
        self.model.deleted = self.waiting_jobs()?;
        self.model.settle()?;
        match endings.values().next() {
            Some(Ending::Waiting) => self.wait_for_deadline(&mut step.notes)?,
            Some(Ending::Ignored { rule }) => {
                step.notes.push(format!(
                    "The Job does not fail: rule {rule} of its podFailurePolicy replaces the pod."
                ));
            }
            Some(Ending::Failed { retries: retries @ 1.., .. }) => {
                step.notes.push(format!(
                    "The Job first tries the pod again, so this takes {} such failures.",
                    retries + 1
                ));
            }
            _ => {}
        }

        let set = self.model.set()?;
        let status = set.status.clone().unwrap_or_default();
        if let Some(Ending::InPlace) = endings.values().next() {
            let value = set.spec.failure_policy.as_ref().and_then(|policy| policy.max_restarts);
            let count = |number: Option<i32>| number.and_then(|number| number.try_into().ok()).unwrap_or(0);
            let budget =
                Amount { field: "maxRestarts", value: count(value), left: count(status.restarts_remaining) };
            step.in_place = Some(InPlace { jobs: jobs.clone(), restarted: !self.is_over(), budget });
        }
        step.verdicts = self.take_verdicts(&set);
        for verdict in &mut step.verdicts {
            (verdict.reason, verdict.message) = match endings.remove(&*verdict.job) {
                Some(Ending::Failed { reason, message, .. }) => (reason.into(), message),
                _ => status
                    .failures
                    .last()
                    .map(|record| (record.reason.clone(), record.message.clone()))
                    .unwrap_or_default(),
            };
        }
        if !step.verdicts.is_empty() {
            step.overtaken_jobs =
                jobs.iter().filter(|job| endings.contains_key(job.as_str())).cloned().collect();
        }
        step.at_seconds = self.model.now.duration_since(self.started).as_secs();
        (step.restarts_remaining, step.avoided_nodes) = (status.restarts_remaining, status.avoided_nodes);
        Ok(step)
    }

    /// Lets backoffs end and dependencies complete until the fault's open Jobs run, and names them.
    fn reach(&mut self, fault: &Fault, notes: &mut Vec<String>) -> anyhow::Result<Vec<String>> {
        let set = self.model.set()?;
        let ((entry, indexes), name) = (fault.target.find(&set)?, &fault.target.replicated_job);
        let (needed, mut completed) = (prerequisites(&set, name), false);
        loop {
            let ledger = ledger(&*self.model.set()?);
            let is_open = |index: &u32| {
                ledger.entries.get(entry).is_some_and(|accounts| accounts.outcome(*index) == Outcome::Open)
            };
            let open: Vec<u32> = indexes.iter().filter(is_open).collect();
            let jobs: Vec<_> = open.iter().map(|index| names::job(&set.name_any(), name, *index)).collect();
            if self.is_over() || jobs.iter().all(|job| self.model.is_running(job)) {
                return Ok(jobs);
            }
            let own_wait = open
                .iter()
                .map(|index| ledger.due(Slot { entry, index: *index }))
                .max()
                .filter(|due| *due > self.model.now);
            if own_wait.is_none() && self.model.succeed(|entry| needed.contains(entry))? {
                if !std::mem::replace(&mut completed, true) {
                    let needed: Vec<_> = needed.iter().copied().collect();
                    notes.push(format!(
                        "First the Jobs of {} succeed, as dependsOn requires.",
                        needed.join(" and ")
                    ));
                }
            } else if let Some(due) = own_wait.or(ledger.next_due(self.model.now)) {
                self.model.wait(due.duration_since(self.model.now))?;
            } else {
                return Ok(jobs);
            }
        }
    }

    /// The Jobs that wait out a backoff. A wider restart takes them along, though there is nothing to delete.
    fn waiting_jobs(&self) -> anyhow::Result<Vec<Arc<str>>> {
        let set = self.model.set()?;
        let (name, ledger, mut jobs) = (set.name_any(), ledger(&set), Vec::new());
        for (entry, (spec, accounts)) in set.spec.replicated_jobs.iter().zip(&ledger.entries).enumerate() {
            let waits = |index: &u32| ledger.due(Slot { entry, index: *index }) > self.model.now;
            let waiting = (0..accounts.replicas()).filter(waits);
            jobs.extend(waiting.map(|index| names::job(&name, &spec.name, index).into()));
        }
        Ok(jobs)
    }

    fn wait_for_deadline(&mut self, notes: &mut Vec<String>) -> anyhow::Result<()> {
        let set = self.model.set()?;
        let startup = set.spec.failure_policy.as_ref().and_then(|policy| policy.startup_deadline_seconds);
        if startup.is_none() {
            notes
                .push("Without startupDeadlineSeconds no rule is asked, and the Job goes on waiting.".into());
        }
        // A deadline may be noticed a moment late, and waiting ends with the verdict.
        let deadline = startup.map(i64::from).or(set.spec.active_deadline_seconds);
        deadline.map_or(Ok(()), |seconds| {
            self.model.wait(SignedDuration::from_secs(seconds.min(i32::MAX.into()) + 60))
        })
    }

    /// The verdicts since the last call, each with the Jobs that the planner deleted for it.
    fn take_verdicts(&mut self, set: &JobSet) -> Vec<Verdict> {
        let (name, rules) =
            (set.name_any(), set.spec.failure_policy.as_ref().map_or(&[][..], |policy| &policy.rules));
        let positions: HashMap<&str, usize> =
            set.spec.replicated_jobs.iter().map(|entry| &*entry.name).zip(0..).collect();
        let slot = |job: &str| {
            names::split_job(&name, job).and_then(|(entry, index)| Some((*positions.get(entry)?, index)))
        };
        let deleted: BTreeMap<_, _> =
            self.model.deleted.drain(..).filter_map(|job| Some((slot(&job)?, job))).collect();
        let verdicts = self.model.verdicts.drain(..).map(|(at, verdict)| {
            let reach =
                verdict.restart().zip(slot(&verdict.job)).map(|(action, (entry, index))| {
                    match action.scope() {
                        Scope::Index => (entry, index)..=(entry, index),
                        Scope::Entry => (entry, 0)..=(entry, u32::MAX),
                        Scope::Set => (0, 0)..=(usize::MAX, u32::MAX),
                    }
                });
            let restarted_jobs = reach
                .into_iter()
                .flat_map(|reach| deleted.range(reach))
                .map(|(_, job)| job.to_string())
                .collect();
            Verdict { restarted_jobs, ..Verdict::new(&verdict, rules, at) }
        });
        verdicts.collect()
    }

    /// Lets every Job that runs, or comes to run, succeed.
    pub(super) fn finish(mut self) -> anyhow::Result<End> {
        let rest_succeeded = !self.is_over();
        while !self.is_over() {
            let due = ledger(&*self.model.set()?).next_due(self.model.now);
            // Workers that share a barrier finish together.
            if due.is_some() && self.model.restarts_in_place() || !self.model.succeed(|_| true)? {
                let Some(due) = due else { break };
                self.model.wait(due.duration_since(self.model.now))?;
            }
        }
        let set = self.model.set()?;
        let (ledger, status) = (ledger(&set), set.status.clone().unwrap_or_default());
        let ending = status
            .conditions
            .iter()
            .find(|condition| status.terminal_state.as_ref() == Some(&condition.type_));
        let mut failed_jobs = Vec::new();
        for (entry, accounts) in set.spec.replicated_jobs.iter().zip(&ledger.entries) {
            let failed = (0..accounts.replicas()).filter(|index| accounts.outcome(*index) == Outcome::Failed);
            failed_jobs.extend(failed.map(|index| names::job(&set.name_any(), &entry.name, index)));
        }
        Ok(End {
            rest_succeeded,
            phase: status.phase.unwrap_or(Phase::Pending),
            reason: ending.map(|condition| condition.reason.clone()),
            message: ending
                .map(|condition| condition.message.clone())
                .or(status.message.clone())
                .unwrap_or_default(),
            total_restarts: status.total_restarts.unwrap_or(0),
            failed_jobs,
        })
    }
}

/// The entries that must complete before `name` can start, however indirectly.
fn prerequisites<'a>(set: &'a JobSet, name: &'a str) -> BTreeSet<&'a str> {
    let (mut awaited, mut needed) = (BTreeSet::from([name]), BTreeSet::new());
    // An entry can depend only on earlier ones.
    for entry in set.spec.replicated_jobs.iter().rev() {
        if awaited.contains(&*entry.name) {
            awaited.extend(entry.depends_on.iter().map(|dependency| &*dependency.name));
            let complete =
                entry.depends_on.iter().filter(|dependency| dependency.status == DependencyStatus::Complete);
            needed.extend(complete.map(|dependency| &*dependency.name));
        }
    }
    needed
}
