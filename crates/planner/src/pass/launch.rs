//! Creating, suspending, scaling and resuming Jobs.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use jobset_api::{DependencyStatus, RestartStrategy, names};
use jobset_retry::{Outcome, Slot};

use super::outbox::MAX_REQUESTS;
use super::survey::Cell;
use super::waiting::{LINGER_SECONDS, Wait};
use super::{Pass, after};
use crate::build::{self, Mould};
use crate::text::counted;
use crate::tracker::jobs::Summary;
use crate::tracker::known::{KnownJob, Subject};
use crate::{JobEdit, NewJob, Origin, Pod, Request, Resume};

fn is_running(job: &Summary) -> bool {
    !job.suspend && !job.terminating && !job.ended
}

impl Pass<'_> {
    pub(super) fn suspend_jobs(&mut self) {
        if !self.set.spec.is_suspended() {
            return;
        }
        for (.., known) in self.survey.summaries().filter(|(_, job, _)| is_running(job)) {
            self.out.ask(Request::EditJob(known.job.id.clone(), JobEdit::Suspend));
        }
    }

    pub(super) fn launch(&mut self) {
        let gates = self.gates();
        let mut vacancies = Vec::new();
        for (at, gate) in gates.into_iter().enumerate() {
            self.update_jobs(at, gate.is_none());
            let (entry, accounts) = (&self.survey.entries[at], &self.ledger.entries[at]);
            let (name, done) = (&entry.spec.name, accounts.completed() + accounts.failed());
            match gate {
                None if self.due(at).next().is_some() => vacancies.push(at),
                Some(gate) if done + entry.tally.running < accounts.replicas() => {
                    let state = if gate.state == DependencyStatus::Ready { "be ready" } else { "complete" };
                    let lost = gate
                        .entry
                        .filter(|other| self.is_past_tolerance(*other))
                        .map(|other| self.failed_indexes(other));
                    self.waits(Wait::Dependency, || match lost {
                        Some(failed) => format!("{name} can never start, because {failed}"),
                        None => format!("{name} is waiting for {} to {state}", gate.name),
                    });
                }
                _ => {}
            }
        }

        let wanted = !vacancies.is_empty() && !self.undecided && !self.is_blocked_by_teardown();
        if self.ensure_shared(wanted) && wanted {
            vacancies.into_iter().for_each(|at| self.create_jobs(at));
        } else {
            self.out.complete &= vacancies.is_empty();
        }
    }

    /// The indexes of an entry that should have a Job now and have none, lowest first.
    fn due(&self, at: usize) -> impl Iterator<Item = u32> {
        let entry = &self.survey.entries[at];
        let places =
            entry.max_active.map_or(usize::MAX, |max| max.saturating_sub(entry.tally.unfinished) as usize);
        // A creation that met an error may have succeeded, so it keeps its place under `maxActive`.
        let tried = self.known.setbacks.iter().filter_map(|(subject, setback)| match subject {
            Subject::NewJob(job) if entry.max_active.is_some() && !setback.name_taken => {
                names::split_job(self.name, job).filter(|(name, _)| *name == entry.spec.name)
            }
            _ => None,
        });
        let tried: BTreeSet<u32> = tried.map(|(_, index)| index).collect();
        let accounts = &self.ledger.entries[at];
        let first = tried.clone().into_iter();
        first
            .chain((0..accounts.replicas()).filter(move |index| !tried.contains(index)))
            .filter(move |index| matches!(entry.cells.get(*index as usize), Some(Cell::Vacant)))
            .filter(move |index| accounts.outcome(*index) == Outcome::Open)
            .filter(move |index| self.ledger.due(Slot { entry: at, index: *index }) <= self.now)
            .take(places)
    }

    fn mould(&self, at: usize) -> Arc<Mould> {
        let features = self.settings.features;
        Arc::new(Mould {
            set: self.set.clone(),
            entry: self.survey.entries[at].spec.clone(),
            position: at,
            execution_attempt: self.status.execution_attempts.filter(|_| features.execution_attempts),
            avoided_nodes: self.status.avoided_nodes.clone(),
            always_label_job_attempt: features.restart_job,
            copy_resources: features.mutable_pod_resources,
            common: OnceLock::new(),
        })
    }

    fn create_jobs(&mut self, at: usize) {
        let (mould, accounts) = (self.mould(at), &self.ledger.entries[at]);
        let entry: Arc<str> = mould.entry.name.as_str().into();
        let window = self.known.windows.get(&entry).copied().unwrap_or(MAX_REQUESTS);
        // Enough to get past those that were refused, and to see that there are more.
        let indexes: Vec<_> = self.due(at).take(self.known.setbacks.len() + window + 1).collect();
        let requests = indexes.into_iter().map(|index| {
            let job_attempt = u32::try_from(accounts.job_attempt(index)).unwrap_or(u32::MAX);
            Request::CreateJob(NewJob {
                name: names::job(self.name, &entry, index).into(),
                origin: Origin {
                    entry: entry.clone(),
                    index,
                    attempt: Some(self.ledger.restarts()),
                    job_attempt,
                },
                suspend: self.set.spec.is_suspended(),
                mould: mould.clone(),
            })
        });
        self.out.ask_lazily(requests, window);
    }

    /// Scales an entry's Jobs, and brings them to run with its present template.
    fn update_jobs(&mut self, at: usize, may_start: bool) {
        let (entry, features) = (&self.survey.entries[at], self.settings.features);
        let (facts, digests) = (entry.spec.template.facts(), build::digests(&entry.spec.template));
        let size = facts
            .parallelism
            .filter(|_| features.elastic_job_set && facts.indexed && facts.parallelism == facts.completions);
        let resizes = |job: &Summary| {
            features.mutable_pod_resources && job.digests.is_some_and(|given| given.1 != digests.1)
        };
        let outdated = |job: &Summary| resizes(job) || job.digests.is_some_and(|given| given.0 != digests.0);
        let pods = |known: &KnownJob| {
            let pods = self.known.pods.get(&known.job.id.uid);
            pods.into_iter().flat_map(|pods| pods.present.values()).map(|known| &known.pod)
        };
        let last_exit = |known: &KnownJob| {
            let deadlines = pods(known).filter(|_| known.job.judges_pods).filter_map(|pod| pod.deletion);
            deadlines.map(|deletion| after(deletion.deadline, LINGER_SECONDS)).max()
        };
        let suspended = self.set.spec.is_suspended();
        let mut places = entry.max_active.map_or(u32::MAX, |max| max.saturating_sub(entry.tally.running));
        let (mut mould, mut new_pods, mut stopping) = (None, false, 0);
        let mut soonest = Timestamp::MAX;

        for (index, job, known) in entry.summaries() {
            let id = || known.job.id.clone();
            let open = self.ledger.entries[at].outcome(index) == Outcome::Open;
            if !open || job.terminating || job.ended || (suspended && !job.suspend) {
                continue;
            }
            if let Some(size) = size.filter(|size| job.size != (Some(*size), Some(*size))) {
                new_pods |= !job.suspend && Some(size) > job.size.0;
                self.out.ask(Request::EditJob(id(), JobEdit::Scale(size)));
            } else if !job.suspend {
                // The set was edited, suspended and resumed between two passes.
                if outdated(job) {
                    self.out.ask(Request::EditJob(id(), JobEdit::Suspend));
                }
            } else if suspended || !may_start || self.undecided || places == 0 {
                // It stays suspended.
            } else if (outdated(job) || known.job.judges_pods) && pods(known).any(Pod::is_live) {
                // Resumed now, it would keep the pods of the old template, or those about to be killed.
                stopping += 1;
            } else if let Some(end) = last_exit(known).filter(|end| *end > self.now) {
                // A `podFailurePolicy` would fail the resumed Job for the exits that its suspension causes.
                stopping += 1;
                soonest = soonest.min(end);
            } else if known.unresizable && resizes(job) {
                self.out.ask(Request::DeleteJob(id()));
            } else {
                (places, new_pods) = (places - 1, true);
                let resume = Resume {
                    job: id(),
                    started_at_version: known.job.start_time.map(|_| known.job.version),
                    resizes: resizes(job),
                    mould: mould.get_or_insert_with(|| self.mould(at)).clone(),
                };
                self.out.ask(Request::OpenJob(resume));
            }
        }
        if stopping > 0 {
            self.waits(Wait::Teardown, || {
                format!("Waiting for the old pods of {} to stop before resuming", counted(stopping, "Job"))
            });
        }
        if soonest < Timestamp::MAX {
            self.has_passed(soonest, 0);
        }
        if new_pods && self.uses(RestartStrategy::InPlaceRestart) {
            self.exempt_next_attempt();
        }
    }
}
