//! Small changes to Jobs that are neither starting nor being replaced.

use jobset_retry::Outcome;

use super::Pass;
use crate::text::and_more;
use crate::tracker::known::Source;
use crate::{Event, JobEdit, Request};

/// A Job that the watch has not shown for this long may have come and gone during a relist.
const CONFIRM_SECONDS: i64 = 60;

impl Pass<'_> {
    /// Deletes the Jobs of a finished set that are not about to end by themselves.
    pub(super) fn stop_unfinished(&mut self) {
        let open = self
            .survey
            .current()
            .filter(|(slot, _)| self.ledger.entries[slot.entry].outcome(slot.index) != Outcome::Failed);
        for known in open.map(|(_, known)| known).chain(self.survey.strays.iter().copied()) {
            if known.job.end.is_none() && !known.job.terminating {
                self.out.ask(Request::DeleteJob(known.job.id.clone()));
            }
        }
    }

    pub(super) fn look_after_jobs(&mut self) {
        let latching = !self.is_finished()
            && self.failure_policy().is_some_and(|p| p.startup_deadline_seconds.is_some());
        let suspending = !self.is_finished() && self.set.spec.is_suspended();
        let unrecorded = self.unrecorded_slots();
        let (mut unconfirmed, mut mislabelled) = (Vec::new(), Vec::new());
        for (slot, job, known) in self.survey.summaries() {
            let outcome = self.ledger.entries[slot.entry].outcome(slot.index);
            if job.unconfirmed {
                unconfirmed.push(known);
            }
            if job.mislabelled {
                mislabelled.push(&known.job.id.name);
            }
            let ttl = self.survey.entries[slot.entry].spec.template.facts().ttl_seconds_after_finished;
            let edit = match (outcome, ttl) {
                _ if job.terminating => continue,
                _ if job.unwatched => JobEdit::Relabel,
                // It missed the startup deadline, and would otherwise hold its resources for good.
                (Outcome::Failed, _) if !job.ended && !job.suspend && !suspending => JobEdit::Suspend,
                (Outcome::Open, _) if latching && job.unlatched && !job.ended => JobEdit::LatchReady,
                (Outcome::Completed | Outcome::Failed, Some(ttl))
                    if job.finished && !job.has_ttl && !unrecorded.contains(&slot) =>
                {
                    JobEdit::Expire(ttl)
                }
                _ => continue,
            };
            self.out.ask(Request::EditJob(known.job.id.clone(), edit));
        }

        unconfirmed
            .extend(self.survey.stale.iter().filter(|known| known.source == Source::Reply && !known.gone));
        for known in unconfirmed {
            if self.has_passed(known.seen_at, CONFIRM_SECONDS) {
                self.out.ask(Request::GetJob(known.job.id.name.clone()));
            }
        }

        let names = |jobs: &mut dyn Iterator<Item = &crate::tracker::known::KnownJob>| {
            jobs.map(|known| known.job.id.name.to_string()).collect::<Vec<_>>()
        };
        for (jobs, fault) in [
            (
                mislabelled.iter().map(ToString::to_string).collect(),
                "has a missing or wrong JobSet label; its name and annotations are used instead",
            ),
            (
                names(&mut self.survey.stale.iter().copied().filter(|known| known.job.mislabelled)),
                "has missing or wrong JobSet labels, and is replaced",
            ),
            (
                names(&mut self.survey.ahead.iter().map(|(_, known)| *known)),
                "is labelled with a later attempt than the status records, and is taken as current",
            ),
            (
                names(&mut self.survey.strays.iter().copied()),
                "is owned by the set but is none of its Jobs, and is not counted",
            ),
        ] {
            if let Some(first) = jobs.iter().min() {
                self.warnings.push(Event::warning(
                    "InvalidJob",
                    &format!("Job {first}{} {fault}", and_more(jobs.len())),
                ));
            }
        }
    }
}
