//! What the controller may create, start and delete.
//!
//! Kubernetes cannot make a write to a Job depend on the state of its set. So a Job that starts is
//! judged by what its sender had been shown or was bound to find out; a deletion, by the truth.

use jobset_api::RestartStrategy;
use jobset_planner::Request;

use super::accounts::{Outcome, index_policy};
use super::{Checked, Oracle, Sender, require};
use crate::Fault;
use crate::Seen;
use crate::cluster::{Change, Job, JobAttempt, Object, Store};
use crate::time::{micros, seconds, whole};

impl Oracle {
    pub(super) fn check_write(
        &mut self,
        change: &Change,
        (sender, request): (&Sender, &Request),
        store: &Store,
    ) -> Checked {
        let (object, stored) = (&change.after, self.set_at(sender.set, u64::MAX)?);
        let owner = object.set();
        require!(Deletion, owner == Some(sender.set), "a pass over {} writes to {object}", sender.set);
        match (&change.before, object) {
            (None, Object::Job(job)) => return self.check_creation(job, sender, store),
            (Some(Object::Job(old)), Object::Job(job)) => {
                let is_deletion = old.deleted.is_none() && job.deleted.is_some();
                let is_cancellation =
                    is_deletion && stored.accounts.outcome(job.attempt) == Outcome::Cancelled;
                if is_deletion {
                    require!(
                        Deletion,
                        stored.accounts.finished || self.has_been_stale(sender, job.attempt),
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
                        !stored.accounts.wants(job.attempt),
                        "{job} can expire before it is recorded"
                    );
                }
                let known = self.set_at(sender.set, sender.set_seen.max(sender.must_know))?;
                let template = &known.set.spec.replicated_jobs[job.attempt.replicated_job].template;
                if old.size != job.size {
                    let asked = template.facts().parallelism == Some(job.size as i32);
                    require!(Deletion, asked, "{old} is scaled to {} pods, which nobody asks for", job.size);
                }
                if !old.suspend && job.suspend && stored.accounts.wants(job.attempt) {
                    let unseen =
                        self.runs.get(&job.id).is_some_and(|run| run.template_changed > sender.jobs_seen);
                    let asked = known.set.spec.is_suspended() || !old.follows(template) || unseen;
                    require!(Deletion, asked, "the current {old} is suspended, which nobody asks for");
                }
                if old.suspend && !job.suspend {
                    require!(Suspension, !known.set.spec.is_suspended(), "a suspended set resumes {job}");
                    // A Job of another leader's can be ahead of the status that the sender knows.
                    let over = !known.accounts.is_ahead(job.attempt) && !known.accounts.wants(job.attempt);
                    require!(RunsOnce, !over, "{job} is resumed, though its attempt is over");
                    // A deposed leader can undo a suspension, which the other leader does not expect.
                    if stored.set.spec.is_suspended() && self.tally.faults.contains_key(&Fault::TwoLeaders) {
                        self.note_disturbance(Some(sender.set));
                    }
                    self.count(Seen::JobResumed);
                }
                if is_cancellation {
                    self.count(Seen::IndexCancelled);
                }
            }
            (_, Object::Pod(pod)) => {
                // No Job would stop an orphan when its set is suspended or ends.
                let known = self.set_at(sender.set, sender.set_seen.max(sender.must_know))?;
                let must_stop =
                    pod.is_orphan() && (stored.accounts.finished || known.set.spec.is_suspended());
                let is_lost = self.may_give_up_on(pod, &known.set, sender.clock);
                require!(
                    Deletion,
                    self.has_been_stale(sender, pod.attempt) || must_stop || is_lost,
                    "the current {object} is deleted or released"
                );
                if let Request::DeleteLostPod(..) = request {
                    require!(LostNodes, is_lost, "{object} is deleted by force before its time");
                    self.count(Seen::LostPodForced);
                }
            }
            (_, Object::Set(set)) if !stored.gone && set.stored.deletion.is_some() => {
                let ended = set.status.completion_time.as_ref();
                let expiry = ended
                    .zip(set.spec.ttl_seconds_after_finished)
                    .map(|(end, ttl)| micros(end.0) + seconds(ttl));
                require!(
                    Deletion,
                    expiry.is_some_and(|time| time <= sender.clock),
                    "the set is deleted before its time"
                );
                self.count(Seen::SetExpired);
            }
            _ => {}
        }
        Ok(())
    }

    /// By the time that a deletion lands, a cancelled Job may have succeeded, or a failing set been saved.
    fn has_been_stale(&self, sender: &Sender, attempt: JobAttempt) -> bool {
        let versions = self.versions.get(&sender.set).into_iter().flatten();
        let accounts = versions.rev().map(|version| &version.accounts);
        accounts.into_iter().any(|accounts| {
            accounts.is_stale(attempt) || (accounts.is_failing() && !accounts.is_ahead(attempt))
        })
    }

    fn check_creation(&mut self, job: &Job, sender: &Sender, store: &Store) -> Checked {
        let (attempt, set) = (job.attempt, sender.set);
        let (known, truth) =
            (self.set_at(set, sender.set_seen.max(sender.must_know))?, self.set_at(set, u64::MAX)?);
        require!(Terminal, !known.accounts.finished && !known.gone, "a set that has ended creates {job}");
        require!(
            RunsOnce,
            known.accounts.wants(attempt),
            "{job} is created, though that attempt is not to run"
        );
        require!(Terminal, !known.accounts.is_failing(), "a failing set creates {job}");
        require!(Suspension, job.suspend || !known.set.spec.is_suspended(), "a suspended set starts {job}");
        require!(NothingLost, job.ttl.is_none(), "{job} can expire before it is recorded");

        let due = known.accounts.due(attempt);
        // The end of a wait that is a minute old is stored to the second.
        let earliest = if self.tally.faults.contains_key(&Fault::ClockJump) { due.map(whole) } else { due };
        let early = earliest.map_or(0, |due| due - sender.clock);
        require!(Backoff, early <= 0, "{job} is created {early} µs before its backoff ends");

        let earlier = self.runs_at(set, attempt).next_back();
        if let Some(run) = earlier {
            let removed = run.removed.unwrap_or(u64::MAX);
            let recorded = !self.set_at(set, removed)?.accounts.wants(attempt);
            // A deposed leader does not expect another's Jobs, and may have ignored this one.
            let may_be_unknown = sender.jobs_seen < removed || sender.is_deposed;
            require!(RunsOnce, !recorded || may_be_unknown, "{job} runs again after {}", run.job);
            // The cache holds one Job for a name, and an overtaken creation can take that name.
            let mut later = self.runs.range(run.job.id..).skip(1).map(|(_, other)| &other.job);
            let displaced =
                later.any(|other| other.owner == Some(set) && other.stored.name == job.stored.name);
            let lost = truth.accounts.wants(attempt) && self.was_shown(sender, run.job.id) && !displaced;
            // A failing set stops its Jobs, and their failures are consequences.
            let was_stopped = run.job.has_failed() && self.has_been_stale(sender, attempt);
            require!(
                NothingLost,
                !lost || was_stopped,
                "{job} runs again, and nothing is recorded of {}",
                run.job
            );
        }

        let raced = !truth.accounts.wants(attempt) && !truth.gone;
        let blocking = known.set.uses(RestartStrategy::BlockingRecreate);
        if blocking && !self.tally.seen.contains_key(&Seen::CreationOvertaken) {
            // Nothing deletes an orphan, and one that has ended is in nobody's way.
            let mut pods = store.pods.values().filter(|pod| !(pod.is_orphan() && pod.has_ended()));
            let old = pods.find(|pod| pod.owner == Some(set) && known.accounts.has_restarted(pod.attempt));
            require!(
                NoOverlap,
                old.is_none(),
                "{job} is created beside pod {}",
                old.map(|pod| pod.id).unwrap_or_default()
            );
        }
        require!(
            NoOverlap,
            !known.accounts.is_clearing_up(attempt),
            "{job} is created while old pods are awaited"
        );
        if let Some(max) =
            index_policy(&known.set.spec, attempt.replicated_job).and_then(|policy| policy.max_active)
        {
            let siblings = store
                .jobs
                .values()
                .filter(|job| job.owner == Some(set) && job.attempt.replicated_job == attempt.replicated_job);
            let busy = siblings
                .filter(|job| {
                    job.status.end.is_none()
                        && !job.suspend
                        && job.deleted.is_none()
                        && truth.accounts.wants(job.attempt)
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
        let first_replicas =
            self.versions[&set][0].accounts.replicated_jobs[attempt.replicated_job].indexes.len();
        let what = match earlier {
            Some(_) if raced => Seen::RanTwiceInARace,
            _ if raced => Seen::CreationOvertaken,
            Some(run) if run.ended_by_itself => Seen::EndDeletedUnseen,
            Some(_) => Seen::DeletedJobReplaced,
            None if attempt.index >= first_replicas => Seen::IndexAdded,
            None => Seen::JobCreated,
        };
        if what == Seen::RanTwiceInARace {
            self.count(Seen::CreationOvertaken);
        }
        self.count(what);
        Ok(())
    }
}
