//! What must be true when nothing is happening.

use jobset_api::{DependencyStatus, IncidentState, Phase, RestartStrategy};

use super::accounts::{Accounts, Outcome, index_policy, tolerated};
use super::{Checked, Oracle, require, steering};
use crate::cluster::{GRACE_SECONDS, Job, JobAttempt, Set, Store};
use crate::time::{Micros, SECOND, micros};

const LONGEST_INCIDENT: Micros = (GRACE_SECONDS + 90) * SECOND;

struct Snapshot<'a> {
    set: &'a Set,
    accounts: &'a Accounts,
    store: &'a Store,
}

impl Snapshot<'_> {
    fn jobs(&self) -> impl Iterator<Item = &Job> {
        let owner = Some(self.set.id);
        self.store.jobs.values().map(|job| &**job).filter(move |job| job.owner == owner)
    }

    /// The Jobs of a replicated Job whose index has no outcome yet.
    fn open_jobs(&self, replicated_job: usize) -> impl Iterator<Item = &Job> {
        self.jobs().filter(move |job| {
            job.attempt.replicated_job == replicated_job && self.accounts.wants(job.attempt)
        })
    }

    fn has_reached(&self, replicated_job: usize, state: DependencyStatus) -> bool {
        let counts = |job: &&Job| state == DependencyStatus::Ready && job.is_ready() && job.deleted.is_none();
        let of = &self.accounts.replicated_jobs[replicated_job];
        of.count(Outcome::Failed) <= tolerated(&self.set.spec, replicated_job)
            && self.open_jobs(replicated_job).filter(counts).count() >= of.count(Outcome::Open)
    }

    /// Whether ordering and `maxActive` let one more Job of a replicated Job start, when `busy` have.
    fn may_start(&self, replicated_job: usize, busy: usize) -> bool {
        let spec = &self.set.spec;
        let position = |name: &String| spec.replicated_jobs.iter().position(|other| other.name == *name);
        let mut dependencies = spec.replicated_jobs[replicated_job].depends_on.iter();
        let in_order = spec.starts_in_order() && !spec.is_suspended();
        dependencies.all(|on| position(&on.name).is_some_and(|other| self.has_reached(other, on.status)))
            && (0..replicated_job).all(|other| !in_order || self.has_reached(other, DependencyStatus::Ready))
            && index_policy(spec, replicated_job)
                .and_then(|policy| policy.max_active)
                .is_none_or(|max| busy < max as usize)
    }

    /// Nothing happens from `from` until `until`, so no failure may be waiting for its incident.
    fn check_nothing_is_put_off(&self, from: Micros, until: Micros) -> Checked {
        let incidents = &self.accounts.incidents;
        for incident in incidents.iter().filter(|incident| incident.stored.state != IncidentState::ClearingUp)
        {
            let open_for = until - micros(incident.stored.opened_at.0);
            require!(
                Prompt,
                open_for <= LONGEST_INCIDENT || until - from <= SECOND,
                "the incident of {:?} stays open",
                incident.first
            );
        }
        for job in self.jobs().filter(|job| job.has_failed() && job.deleted.is_none()) {
            let is_seen_to = !self.accounts.wants(job.attempt)
                || self.accounts.is_failing()
                || incidents.iter().any(|incident| incident.first == job.attempt);
            require!(Prompt, is_seen_to, "nothing is done about {job}");
        }
        Ok(())
    }

    /// The indexes that lack a Job, though nothing but a backoff could hold them back.
    fn missing_jobs(&self) -> impl Iterator<Item = JobAttempt> {
        self.accounts.attempts().filter(|attempt| {
            let siblings = || self.jobs().filter(|job| job.attempt.replicated_job == attempt.replicated_job);
            let parked = |job: &Job| {
                job.suspend && job.status.end.is_none() && self.accounts.outcome(job.attempt) != Outcome::Open
            };
            self.accounts.wants(*attempt)
                && !self.accounts.is_failing()
                && !self.accounts.is_clearing_up(*attempt)
                && !self.accounts.is_about_to_fail(*attempt)
                && siblings().all(|job| job.attempt.index != attempt.index)
                && self.may_start(
                    attempt.replicated_job,
                    siblings().filter(|job| job.status.finished.is_none() && !parked(job)).count(),
                )
        })
    }
}

impl Oracle {
    fn snapshot<'a>(&'a self, store: &'a Store) -> Option<Snapshot<'a>> {
        let stored = self.set_at(store.set_id()?, u64::MAX).ok()?;
        Some(Snapshot { set: &stored.set, accounts: &stored.accounts, store })
    }

    /// Nothing at all happens from `from` until `until`. With no faults, no restart is late by then.
    pub(crate) fn check_pause(&self, store: &Store, from: Micros, until: Micros) -> Checked {
        let Some(snapshot) = self.snapshot(store) else { return Ok(()) };
        self.check_lost_pods(snapshot.set, store, from, until)?;
        if !self.is_undisturbed() || self.refused {
            return Ok(());
        }
        snapshot.check_nothing_is_put_off(from, until)?;
        let blocking = snapshot.set.uses(RestartStrategy::BlockingRecreate);
        let mut old = store
            .jobs
            .values()
            .map(|job| (job.owner, job.attempt))
            .chain(store.pods.values().map(|pod| (pod.owner, pod.attempt)));
        if blocking
            && old.any(|(owner, attempt)| owner == store.set_id() && snapshot.accounts.is_stale(attempt))
        {
            return Ok(());
        }
        for attempt in snapshot.missing_jobs() {
            let slack = if blocking { 3 * SECOND } else { SECOND };
            let late = until - snapshot.accounts.due(attempt).unwrap_or(from).max(from);
            require!(Backoff, late <= slack, "nothing is done for {late} µs about {attempt:?}, which is due");
        }
        Ok(())
    }

    /// The faults have stopped, and no event, request or timer is left.
    pub(crate) fn check_rest(&self, store: &Store) -> Checked {
        let Some(snapshot) = self.snapshot(store) else {
            require!(
                Settles,
                store.jobs.is_empty() && store.pods.values().all(|pod| pod.is_orphan()),
                "children outlast their set"
            );
            return Ok(());
        };
        let (spec, accounts, status) = (&snapshot.set.spec, snapshot.accounts, &snapshot.set.status);
        require!(Settles, accounts.incidents.is_empty(), "an incident never closes");
        for pod in store
            .pods
            .values()
            .filter(|pod| pod.owner == store.set_id() && pod.is_orphan() && pod.is_active())
        {
            let may_run = !accounts.is_stale(pod.attempt) && !accounts.finished && !spec.is_suspended();
            require!(Settles, may_run, "the orphaned pod {} runs on", pod.id);
        }
        for job in snapshot.jobs() {
            require!(
                Settles,
                !accounts.is_stale(job.attempt) && job.deleted.is_none(),
                "the old {job} stays"
            );
            let (outcome, template) =
                (accounts.outcome(job.attempt), &spec.replicated_jobs[job.attempt.replicated_job].template);
            if job.status.end.is_some() {
                require!(NothingLost, outcome != Outcome::Open, "nothing is recorded of {job}");
                require!(
                    Settles,
                    template.facts().ttl_seconds_after_finished.is_none(),
                    "{job} never expires"
                );
            } else if outcome == Outcome::Failed {
                require!(Settles, job.suspend, "{job} runs on, though its index has failed");
            } else if accounts.finished {
                require!(Terminal, false, "{job} outlasts the end of the set");
            } else if spec.is_suspended() {
                require!(Suspension, job.suspend, "{job} runs on in a suspended set");
            } else if job.suspend {
                let running =
                    snapshot.open_jobs(job.attempt.replicated_job).filter(|job| !job.suspend).count();
                require!(
                    Settles,
                    outcome != Outcome::Open || !snapshot.may_start(job.attempt.replicated_job, running),
                    "{job} is never resumed"
                );
            } else if outcome == Outcome::Open {
                require!(
                    Settles,
                    job.follows(template) && template.facts().parallelism == Some(job.size as i32),
                    "{job} keeps an old template"
                );
            }
        }
        if accounts.finished {
            require!(Settles, spec.ttl_seconds_after_finished.is_none(), "the set never expires");
            for (stored, due) in status.replicated_jobs_status.iter().zip(&accounts.replicated_jobs) {
                let counts = [stored.ready, stored.active, stored.succeeded, stored.failed]
                    .map(|count| count as usize);
                let due = [0, 0, due.count(Outcome::Completed), due.count(Outcome::Failed)];
                require!(
                    Terminal,
                    counts == due,
                    "ready, active, succeeded and failed of {} end as {counts:?}, not {due:?}",
                    stored.name
                );
            }
            return Ok(());
        }
        steering::check_all_answered(snapshot.set, accounts)?;
        Self::check_unfinished(&snapshot, status)
    }

    fn check_unfinished(snapshot: &Snapshot<'_>, status: &jobset_api::JobSetStatus) -> Checked {
        let (spec, accounts) = (&snapshot.set.spec, snapshot.accounts);
        let missing = snapshot.missing_jobs().next();
        require!(Settles, missing.is_none(), "no Job is ever created for {missing:?}");
        require!(
            Settles,
            !accounts.is_met(spec, |attempt| accounts.outcome(attempt) == Outcome::Completed),
            "the set never completes"
        );
        require!(
            Settles,
            spec.is_suspended() == (status.phase == Some(Phase::Suspended)),
            "the phase stays {:?}",
            status.phase
        );
        if !spec.is_suspended() {
            require!(Settles, spec.active_deadline_seconds.is_none(), "the set outlasts its deadline");
            require!(
                Settles,
                snapshot.jobs().any(|job| job.status.active > 0),
                "the set neither runs nor ends"
            );
        }
        let wants_service =
            spec.network.as_ref().is_some_and(|network| network.enable_dns_hostnames == Some(true));
        require!(Settles, wants_service == snapshot.store.service().is_some(), "the Service is missing");
        for (at, stored) in status.replicated_jobs_status.iter().enumerate() {
            let ready = snapshot.open_jobs(at).filter(|job| job.is_ready()).count();
            let active = snapshot
                .jobs()
                .filter(|job| job.attempt.replicated_job == at && job.status.active > 0)
                .count();
            let due = [
                ready,
                active,
                accounts.replicated_jobs[at].count(Outcome::Completed),
                accounts.replicated_jobs[at].count(Outcome::Failed),
            ];
            let counts =
                [stored.ready, stored.active, stored.succeeded, stored.failed].map(|count| count as usize);
            require!(
                Settles,
                counts == due,
                "ready, active, succeeded and failed of {} stay {counts:?}, not {due:?}",
                stored.name
            );
        }
        Ok(())
    }
}
