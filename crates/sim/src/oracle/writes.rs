//! What the controller may create, start and delete.
//!
//! Kubernetes cannot make a write to a Job depend on the state of its set. So a Job that starts is
//! judged by what its sender had been shown or was bound to find out; a deletion, by the truth.

use jobset_api::RestartStrategy;

use super::book::index_policy;
use super::{Checked, Oracle, Sender, require};
use crate::Fault;
use crate::Sighting;
use crate::cluster::{Change, Id, Job, Object, Store};
use crate::time::{micros, seconds, whole};

impl Oracle {
    pub(super) fn check_write(&mut self, change: &Change, sender: &Sender, store: &Store) -> Checked {
        let (object, page) = (&change.after, self.page(sender.set, u64::MAX)?);
        let owner = match object {
            Object::Set(set) => Some(Id::of_set(set)),
            Object::Job(job) => job.owner,
            Object::Pod(pod) => pod.owner,
            Object::Service(service) => Some(service.owner),
        };
        require!(Deletion, owner == Some(sender.set), "a pass over {} writes to {object}", sender.set);
        match (&change.before, object) {
            (None, Object::Job(job)) => return self.check_creation(job, sender, store),
            (Some(Object::Job(old)), Object::Job(job)) => {
                if old.deleted.is_none() && job.deleted.is_some() {
                    require!(
                        Deletion,
                        page.book.finished || page.book.is_stale(job.place),
                        "the current {old} is deleted"
                    );
                }
                require!(
                    Deletion,
                    !change.removed || store.pods_of(job.id).next().is_none(),
                    "{old} goes before its pods"
                );
                if old.ttl != job.ttl {
                    require!(
                        NothingLost,
                        !page.book.wants(job.place),
                        "{job} can expire before it is recorded"
                    );
                }
                let known = self.page(sender.set, sender.told.max(sender.duty))?;
                let template = &known.set.spec.replicated_jobs[job.place.entry].template;
                if old.size != job.size {
                    let asked = template.facts().parallelism == Some(job.size as i32);
                    require!(Deletion, asked, "{old} is scaled to {} pods, which nobody asks for", job.size);
                }
                if !old.suspend && job.suspend && page.book.wants(job.place) {
                    let unseen = self.runs.get(&job.id).is_some_and(|run| run.retemplated > sender.jobs_seen);
                    let asked = known.set.spec.is_suspended() || !old.follows(template) || unseen;
                    require!(Deletion, asked, "the current {old} is suspended, which nobody asks for");
                }
                if old.suspend && !job.suspend {
                    require!(Suspension, !known.set.spec.is_suspended(), "a suspended set resumes {job}");
                    // A Job of another leader's can be ahead of the status that the sender knows.
                    let ahead =
                        job.place.attempt > known.book.place(job.place.entry, job.place.index).attempt;
                    let over = !ahead && !known.book.wants(job.place);
                    require!(RunsOnce, !over, "{job} is resumed, though its attempt is over");
                    self.sight(Sighting::JobResumed);
                }
            }
            (_, Object::Pod(pod)) => {
                require!(
                    Deletion,
                    page.book.is_stale(pod.place),
                    "the current {object} is deleted or released"
                );
            }
            (_, Object::Set(set)) if !page.gone && set.metadata.deletion_timestamp.is_some() => {
                let ended = set.status.as_ref().and_then(|status| status.completion_time.as_ref());
                let expiry = ended
                    .zip(set.spec.ttl_seconds_after_finished)
                    .map(|(end, ttl)| micros(end.0) + seconds(ttl));
                require!(
                    Deletion,
                    expiry.is_some_and(|time| time <= sender.clock),
                    "the set is deleted before its time"
                );
                self.sight(Sighting::SetExpired);
            }
            _ => {}
        }
        Ok(())
    }

    fn check_creation(&mut self, job: &Job, sender: &Sender, store: &Store) -> Checked {
        let (place, set) = (job.place, sender.set);
        let (known, truth) = (self.page(set, sender.told.max(sender.duty))?, self.page(set, u64::MAX)?);
        require!(Terminal, !known.book.finished && !known.gone, "a set that has ended creates {job}");
        require!(RunsOnce, known.book.wants(place), "{job} is created, though that attempt is not to run");
        require!(Suspension, job.suspend || !known.set.spec.is_suspended(), "a suspended set starts {job}");
        require!(NothingLost, job.ttl.is_none(), "{job} can expire before it is recorded");

        let due = known.book.due(place);
        // The end of a wait that is a minute old is stored to the second.
        let earliest = if self.tally.faults.contains_key(&Fault::ClockJump) { due.map(whole) } else { due };
        let early = earliest.map_or(0, |due| due - sender.clock);
        require!(Backoff, early <= 0, "{job} is created {early} µs before its backoff ends");

        let earlier = self.runs_at(set, place).next_back();
        if let Some(run) = earlier {
            let removed = run.removed.unwrap_or(u64::MAX);
            let recorded = !self.page(set, removed)?.book.wants(place);
            require!(RunsOnce, !recorded || sender.jobs_seen < removed, "{job} runs again after {}", run.job);
            // The cache holds one Job for a name, and an overtaken creation can take that name.
            let mut later = self.runs.range(run.job.id..).skip(1).map(|(_, other)| &other.job);
            let displaced = later.any(|other| other.owner == Some(set) && other.name == job.name);
            let lost = truth.book.wants(place) && self.has_witnessed(sender, run.job.id) && !displaced;
            require!(NothingLost, !lost, "{job} runs again, and nothing is recorded of {}", run.job);
        }

        let raced = !truth.book.wants(place) && !truth.gone;
        let blocking = known
            .set
            .spec
            .failure_policy
            .as_ref()
            .is_some_and(|p| p.restart_strategy == RestartStrategy::BlockingRecreate);
        if blocking && !self.tally.sightings.contains_key(&Sighting::CreationOvertaken) {
            let old =
                store.pods.values().find(|pod| pod.owner == Some(set) && known.book.is_stale(pod.place));
            require!(
                NoOverlap,
                old.is_none(),
                "{job} is created beside pod {}",
                old.map(|pod| pod.id).unwrap_or_default()
            );
        }
        if let Some(max) = index_policy(&known.set.spec, place.entry).and_then(|policy| policy.max_active) {
            let of_entry =
                store.jobs.values().filter(|job| job.owner == Some(set) && job.place.entry == place.entry);
            let busy = of_entry
                .filter(|job| {
                    job.end.is_none() && !job.suspend && job.deleted.is_none() && truth.book.wants(job.place)
                })
                .count();
            let rivals = [
                Fault::TwoLeaders,
                Fault::StaleTakeover,
                Fault::LateWrite,
                Fault::Crash,
                Fault::CrashAfterWrite,
            ];
            let alone = !rivals.iter().any(|fault| self.tally.faults.contains_key(fault));
            require!(Budget, !alone || busy <= max as usize, "{job} makes {busy} run, with maxActive {max}");
        }
        let sighting = match earlier {
            Some(_) if raced => Sighting::RanTwiceInARace,
            _ if raced => Sighting::CreationOvertaken,
            Some(run) if run.ended_by_itself => Sighting::EndDeletedUnseen,
            Some(_) => Sighting::DeletedJobReplaced,
            None => Sighting::JobCreated,
        };
        if sighting == Sighting::RanTwiceInARace {
            self.sight(Sighting::CreationOvertaken);
        }
        self.sight(sighting);
        Ok(())
    }
}
