//! Leading a set through the faults, one after another.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use jobset_api::{DependencyStatus, JobSet, Phase, Scope, names};
use jobset_memory_api::Object;
use jobset_retry::{IndexState, Ledger, Slot};
use kube::ResourceExt;

use super::fault::Fault;
use super::kubernetes::Ending;
use super::story::{Amount, End, InPlace, Step, Verdict};
use super::strike::Strike;
use super::world::World;
use crate::target::Target;

pub(super) struct Play {
    world: World,
    started: Timestamp,
}

impl Play {
    pub(super) fn new(world: World) -> Self {
        Self { started: world.now(), world }
    }

    pub(super) fn is_over(&self) -> bool {
        self.world.is_over()
    }

    fn set(&self) -> anyhow::Result<JobSet> {
        Ok(self.world.set()?.typed.base)
    }

    fn ledger(&self) -> anyhow::Result<Ledger> {
        Ok(self.world.set()?.ledger().0)
    }

    /// Waits until the fault's Jobs run, strikes them, and reports what the controller made of it.
    pub(super) fn step(&mut self, fault: &Fault) -> anyhow::Result<Step> {
        let mut step = Step { fail: fault.text.clone(), ..Step::default() };
        let names = self.reach(&fault.target, &mut step.notes)?;
        if !names.is_empty() {
            self.world.wait(fault.after)?;
        }
        let mut jobs: Vec<_> = names.iter().filter_map(|name| self.world.running_job(name)).collect();
        if self.is_over() || jobs.is_empty() {
            let why = if self.is_over() {
                "the set has finished"
            } else {
                "these Jobs have ended or can never start"
            };
            step.notes.push(format!("Does not happen: {why}."));
            jobs.clear();
        }
        let peers = self.running_peers(fault, &jobs)?;
        self.world.deleted_jobs = self.waiting_jobs()?;
        let struck_at = self.world.now();
        let mut strike = Strike::new(&mut self.world, fault);
        strike.inflict(&jobs, &peers)?;
        let Strike { mut endings, notes, .. } = strike;
        step.notes.extend(notes);

        let ending = jobs.first().and_then(|job| endings.get(&job.name)).cloned();
        match ending {
            Some(Ending::Waiting) => self.wait_for_deadline(&mut step.notes)?,
            Some(Ending::Ignored { rule }) => {
                step.notes.push(format!(
                    "The Job does not fail: rule {rule} of its podFailurePolicy replaces the pod."
                ));
            }
            Some(Ending::Failed { retries: retries @ 1.., .. }) => {
                let failures = retries + 1;
                step.notes.push(format!(
                    "The Job first tries the pod again, so this takes {failures} such failures."
                ));
            }
            Some(Ending::Failed { .. } | Ending::InPlace) | None => {}
        }

        let set = self.set()?;
        let status = set.status.clone().unwrap_or_default();
        let names = |jobs: &[Arc<Object>]| jobs.iter().map(|job| job.name.to_string()).collect::<Vec<_>>();
        if let Some(Ending::InPlace) = ending {
            let value = set.spec.failure_policy.as_ref().and_then(|policy| policy.max_restarts);
            let count = |number: Option<i32>| number.and_then(|number| number.try_into().ok()).unwrap_or(0);
            let budget =
                Amount { field: "maxRestarts", value: count(value), left: count(status.restarts_remaining) };
            step.in_place = Some(InPlace { jobs: names(&jobs), restarted: !self.is_over(), budget });
        }
        step.verdicts = self.take_verdicts(&set);
        for verdict in &mut step.verdicts {
            verdict.cause.take_if(|_| !fault.hides_its_cause());
            if let Some(Ending::Failed { reason, message, .. }) = endings.remove(&*verdict.job) {
                (verdict.reason, verdict.message) = (reason.into(), message);
            }
        }
        if !step.verdicts.is_empty() {
            step.overtaken_jobs = [names(&jobs), names(&peers)].concat();
            step.overtaken_jobs.retain(|job| endings.contains_key(job.as_str()));
        }
        // A pod that never starts fails only at its deadline.
        let failed_at = if let Some(Ending::Waiting) = ending { self.world.now() } else { struck_at };
        step.at_seconds = failed_at.duration_since(self.started).as_secs();
        (step.restarts_remaining, step.avoided_nodes) = (status.restarts_remaining, status.avoided_nodes);
        Ok(step)
    }

    /// The fault's peers that run, each once, and none of its own Jobs.
    fn running_peers(&self, fault: &Fault, own: &[Arc<Object>]) -> anyhow::Result<Vec<Arc<Object>>> {
        let (set, mut peers) = (self.set()?, Vec::new());
        let mut taken: HashSet<_> = own.iter().map(|job| job.name.clone()).collect();
        for target in &fault.peers {
            for index in target.find(&set)?.1.iter() {
                if let Some(job) =
                    self.world.running_job(&names::job(&set.name_any(), &target.replicated_job, index))
                    && taken.insert(job.name.clone())
                {
                    peers.push(job);
                }
            }
        }
        Ok(peers)
    }

    /// Lets backoffs end and dependencies complete until the target's open Jobs run, and names them.
    fn reach(&mut self, target: &Target, notes: &mut Vec<String>) -> anyhow::Result<Vec<String>> {
        let (set, name) = (self.set()?, &target.replicated_job);
        let (position, indexes) = target.find(&set)?;
        let (needed, mut completed) = (prerequisites(&set, name), false);
        loop {
            let (ledger, now) = (self.ledger()?, self.world.now());
            let open: Vec<u32> =
                indexes.iter().filter(|index| ledger.entries[position].is_open(*index)).collect();
            let jobs: Vec<_> = open.iter().map(|index| names::job(&set.name_any(), name, *index)).collect();
            if self.is_over() || jobs.iter().all(|job| self.world.running_job(job).is_some()) {
                return Ok(jobs);
            }
            let latest_due =
                open.iter().map(|index| ledger.due(Slot { entry: position, index: *index })).max();
            let own_wait = latest_due.filter(|due| *due > now);
            if own_wait.is_none() && self.world.succeed(|name| needed.contains(name))? {
                if !std::mem::replace(&mut completed, true) {
                    let needed = Vec::from_iter(needed.iter().copied()).join(" and ");
                    notes.push(format!("First the Jobs of {needed} succeed, as dependsOn requires."));
                }
            } else if let Some(due) = own_wait.or(ledger.next_due(now)) {
                self.world.wait(due.duration_since(now))?;
            } else {
                return Ok(jobs);
            }
        }
    }

    /// The Jobs that wait out a backoff. A wider restart takes them along, though there is nothing to delete.
    fn waiting_jobs(&self) -> anyhow::Result<Vec<Arc<str>>> {
        let (set, ledger, mut jobs) = (self.set()?, self.ledger()?, Vec::new());
        for (position, (replicated_job, accounts)) in
            set.spec.replicated_jobs.iter().zip(&ledger.entries).enumerate()
        {
            for index in accounts.indexes(IndexState::Open) {
                if ledger.due(Slot { entry: position, index }) > self.world.now() {
                    jobs.push(names::job(&set.name_any(), &replicated_job.name, index).into());
                }
            }
        }
        Ok(jobs)
    }

    fn wait_for_deadline(&mut self, notes: &mut Vec<String>) -> anyhow::Result<()> {
        let set = self.set()?;
        let startup = set.spec.failure_policy.as_ref().and_then(|policy| policy.startup_deadline_seconds);
        if startup.is_none() {
            notes
                .push("Without startupDeadlineSeconds no rule is asked, and the Job goes on waiting.".into());
        }
        // A deadline may be noticed a moment late, and waiting ends with the verdict.
        let deadline = startup.map(i64::from).or(set.spec.active_deadline_seconds);
        if let Some(seconds) = deadline {
            self.world.wait(SignedDuration::from_secs(seconds.min(i32::MAX.into()) + 60))?;
        }
        Ok(())
    }

    /// The verdicts since the last call, each with the Jobs that the controller deleted for it.
    fn take_verdicts(&mut self, set: &JobSet) -> Vec<Verdict> {
        let (name, rules) =
            (set.name_any(), set.spec.failure_policy.as_ref().map_or(&[][..], |policy| &policy.rules));
        let positions: HashMap<&str, usize> =
            set.spec.replicated_jobs.iter().map(|replicated_job| &*replicated_job.name).zip(0..).collect();
        let place = |job: &str| {
            let (replicated_job, index) = names::split_job(&name, job)?;
            Some((*positions.get(replicated_job)?, index))
        };
        let deleted: BTreeMap<_, _> =
            self.world.deleted_jobs.drain(..).filter_map(|job| Some((place(&job)?, job))).collect();
        let mut verdicts = Vec::new();
        for (at, decided) in self.world.verdicts.drain(..) {
            let mut verdict = Verdict::new(&decided, rules, at);
            if let Some(action) = decided.restart()
                && let Some((position, index)) = place(&decided.job)
            {
                let scope = match action.scope() {
                    Scope::Index => (position, index)..=(position, index),
                    Scope::Entry => (position, 0)..=(position, u32::MAX),
                    Scope::Set => (0, 0)..=(usize::MAX, u32::MAX),
                };
                verdict.restarted_jobs = deleted.range(scope).map(|(_, job)| job.to_string()).collect();
            }
            verdicts.push(verdict);
        }
        verdicts
    }

    /// Lets every Job that runs, or comes to run, succeed.
    pub(super) fn finish(mut self) -> anyhow::Result<End> {
        let rest_succeeded = !self.is_over();
        while !self.is_over() {
            let due = self.ledger()?.next_due(self.world.now());
            // Workers that share a barrier finish together.
            if due.is_some() && self.world.restarts_in_place || !self.world.succeed(|_| true)? {
                let Some(due) = due else { break };
                self.world.wait(due.duration_since(self.world.now()))?;
            }
        }
        let (set, ledger) = (self.set()?, self.ledger()?);
        let status = set.status.clone().unwrap_or_default();
        let ending = status
            .conditions
            .iter()
            .find(|condition| status.terminal_state.as_ref() == Some(&condition.type_));
        let mut failed_jobs = Vec::new();
        for (replicated_job, accounts) in set.spec.replicated_jobs.iter().zip(&ledger.entries) {
            let failed = accounts.indexes(IndexState::Failed);
            failed_jobs.extend(failed.map(|index| names::job(&set.name_any(), &replicated_job.name, index)));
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

/// The replicated Jobs that must complete before `name` can start, however indirectly.
fn prerequisites<'a>(set: &'a JobSet, name: &'a str) -> BTreeSet<&'a str> {
    let (mut awaited, mut needed) = (BTreeSet::from([name]), BTreeSet::new());
    // A replicated Job can depend only on earlier ones.
    for replicated_job in set.spec.replicated_jobs.iter().rev() {
        if awaited.contains(&*replicated_job.name) {
            awaited.extend(replicated_job.depends_on.iter().map(|dependency| &*dependency.name));
            let complete = replicated_job
                .depends_on
                .iter()
                .filter(|dependency| dependency.status == DependencyStatus::Complete);
            needed.extend(complete.map(|dependency| &*dependency.name));
        }
    }
    needed
}
