//! What must be true when nothing is happening.

use jobset_api::{DependencyStatus, JobSet, Phase, RestartStrategy};

use super::book::{Book, Outcome, index_policy, tolerated};
use super::{Checked, Oracle, require};
use crate::cluster::{Id, Job, Place, Store};
use crate::time::{Micros, SECOND};

struct Scene<'a> {
    set: &'a JobSet,
    book: &'a Book,
    store: &'a Store,
}

impl Scene<'_> {
    fn jobs(&self) -> impl Iterator<Item = &Job> {
        let owner = Some(Id::of_set(self.set));
        self.store.jobs.values().map(|job| &**job).filter(move |job| job.owner == owner)
    }

    /// The Jobs of an entry whose index has no outcome yet.
    fn open_jobs(&self, entry: usize) -> impl Iterator<Item = &Job> {
        self.jobs().filter(move |job| job.place.entry == entry && self.book.wants(job.place))
    }

    fn has_reached(&self, entry: usize, state: DependencyStatus) -> bool {
        let counts = |job: &&Job| state == DependencyStatus::Ready && job.is_ready() && job.deleted.is_none();
        let of = &self.book.entries[entry];
        of.count(Outcome::Failed) <= tolerated(&self.set.spec, entry)
            && self.open_jobs(entry).filter(counts).count() >= of.count(Outcome::Open)
    }

    /// Whether ordering and `maxActive` let one more Job of an entry start, when `busy` have.
    fn may_start(&self, entry: usize, busy: usize) -> bool {
        let spec = &self.set.spec;
        let position = |name: &String| spec.replicated_jobs.iter().position(|other| other.name == *name);
        let mut dependencies = spec.replicated_jobs[entry].depends_on.iter();
        let in_order = spec.starts_in_order() && !spec.is_suspended();
        dependencies.all(|on| position(&on.name).is_some_and(|other| self.has_reached(other, on.status)))
            && (0..entry).all(|other| !in_order || self.has_reached(other, DependencyStatus::Ready))
            && index_policy(spec, entry)
                .and_then(|policy| policy.max_active)
                .is_none_or(|max| busy < max as usize)
    }

    /// The indexes that lack a Job, though nothing but a backoff could hold them back.
    fn vacancies(&self) -> impl Iterator<Item = Place> {
        self.book.places().filter(|place| {
            let of_entry = || self.jobs().filter(|job| job.place.entry == place.entry);
            let parked =
                |job: &Job| job.suspend && job.end.is_none() && self.book.outcome(job.place) != Outcome::Open;
            self.book.wants(*place)
                && of_entry().all(|job| job.place.index != place.index)
                && self.may_start(
                    place.entry,
                    of_entry().filter(|job| job.finished.is_none() && !parked(job)).count(),
                )
        })
    }
}

impl Oracle {
    fn scene<'a>(&'a self, store: &'a Store) -> Option<Scene<'a>> {
        let page = self.page(store.set_id()?, u64::MAX).ok()?;
        Some(Scene { set: &page.set, book: &page.book, store })
    }

    /// Nothing at all happens from `from` until `until`. With no faults, no restart is late by then.
    pub(crate) fn check_pause(&self, store: &Store, from: Micros, until: Micros) -> Checked {
        let Some(scene) = self.scene(store).filter(|_| self.is_undisturbed() && !self.refused) else {
            return Ok(());
        };
        let blocking = scene
            .set
            .spec
            .failure_policy
            .as_ref()
            .is_some_and(|p| p.restart_strategy == RestartStrategy::BlockingRecreate);
        let mut old = store
            .jobs
            .values()
            .map(|job| (job.owner, job.place))
            .chain(store.pods.values().map(|pod| (pod.owner, pod.place)));
        if blocking && old.any(|(owner, place)| owner == store.set_id() && scene.book.is_stale(place)) {
            return Ok(());
        }
        for place in scene.vacancies() {
            let slack = if blocking { 3 * SECOND } else { SECOND };
            let late = until - scene.book.due(place).unwrap_or(from).max(from);
            require!(Backoff, late <= slack, "nothing is done for {late} µs about {place:?}, which is due");
        }
        Ok(())
    }

    /// The faults have stopped, and no event, request or timer is left.
    pub(crate) fn check_rest(&self, store: &Store) -> Checked {
        let Some(scene) = self.scene(store) else {
            require!(Settles, store.jobs.is_empty() && store.pods.is_empty(), "children outlast their set");
            return Ok(());
        };
        let (spec, book, blank) = (&scene.set.spec, scene.book, Default::default());
        let status = scene.set.status.as_ref().unwrap_or(&blank);
        for job in scene.jobs() {
            require!(Settles, !book.is_stale(job.place) && job.deleted.is_none(), "the old {job} stays");
            let (outcome, template) =
                (book.outcome(job.place), &spec.replicated_jobs[job.place.entry].template);
            if job.end.is_some() {
                require!(NothingLost, outcome != Outcome::Open, "nothing is recorded of {job}");
                require!(
                    Settles,
                    template.facts().ttl_seconds_after_finished.is_none(),
                    "{job} never expires"
                );
            } else if outcome == Outcome::Failed {
                require!(Settles, job.suspend, "{job} runs on, though its index has failed");
            } else if book.finished {
                require!(Terminal, false, "{job} outlasts the end of the set");
            } else if spec.is_suspended() {
                require!(Suspension, job.suspend, "{job} runs on in a suspended set");
            } else if job.suspend {
                let running = scene.open_jobs(job.place.entry).filter(|job| !job.suspend).count();
                require!(
                    Settles,
                    outcome != Outcome::Open || !scene.may_start(job.place.entry, running),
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
        if book.finished {
            require!(Settles, spec.ttl_seconds_after_finished.is_none(), "the set never expires");
            return Ok(());
        }
        Self::check_unfinished(&scene, status)
    }

    fn check_unfinished(scene: &Scene<'_>, status: &jobset_api::JobSetStatus) -> Checked {
        let (spec, book) = (&scene.set.spec, scene.book);
        let vacancy = scene.vacancies().next();
        require!(Settles, vacancy.is_none(), "no Job is ever created for {vacancy:?}");
        require!(
            Settles,
            !book.is_met(spec, |place| book.outcome(place) == Outcome::Completed),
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
            require!(Settles, scene.jobs().any(|job| job.active > 0), "the set neither runs nor ends");
        }
        let wants_service =
            spec.network.as_ref().is_some_and(|network| network.enable_dns_hostnames == Some(true));
        require!(Settles, wants_service == scene.store.service.is_some(), "the Service is missing");
        for (at, stored) in status.replicated_jobs_status.iter().enumerate() {
            let ready = scene.open_jobs(at).filter(|job| job.is_ready()).count();
            let active = scene.jobs().filter(|job| job.place.entry == at && job.active > 0).count();
            let due = [
                ready,
                active,
                book.entries[at].count(Outcome::Completed),
                book.entries[at].count(Outcome::Failed),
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
