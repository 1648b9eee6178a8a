//! Every change to a stored status must follow from something that really happened.

use jobset_api::{JobSet, JobSetSpec, JobSetStatus, ReplicatedJobStatus};
use jobset_planner::Verdict;

use super::book::{Account, Book, Outcome, Reach, Sentence, amount, index_policy, meaning};
use super::{Checked, Invariant, Oracle, Sender, require};
use crate::Sighting;
use crate::cluster::{End, Place, Store};
use crate::time::{micros, seconds};

fn name(spec: &JobSetSpec, place: Place) -> String {
    format!("{}-{}-{}", crate::manifest::NAME, spec.replicated_jobs[place.entry].name, place.index)
}

fn listed(list: &[i32], index: usize) -> i32 {
    list.get(index).copied().unwrap_or(0)
}

fn stored_outcome(entry: &ReplicatedJobStatus, index: usize) -> Outcome {
    let has = |ranges: &str| {
        ranges.split(',').any(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            first.parse().is_ok_and(|first: usize| first <= index)
                && last.parse().is_ok_and(|last: usize| index <= last)
        })
    };
    match (has(&entry.completed_indexes), has(&entry.failed_indexes)) {
        (true, _) => Outcome::Completed,
        (_, true) => Outcome::Failed,
        _ => Outcome::Open,
    }
}

/// The condition that ends a set: its type, reason and time.
fn ending(status: &JobSetStatus) -> Option<(&str, &str, i64)> {
    let end = status
        .conditions
        .iter()
        .find(|c| matches!(&*c.type_, "Completed" | "Failed") && c.status == "True")?;
    Some((&end.type_, &end.reason, micros(end.last_transition_time.0)))
}

fn compare(what: std::fmt::Arguments<'_>, stored: (i32, i32), due: &Account, earlier: &Account) -> Checked {
    let fell = stored.0 < earlier.restarts || stored.1 < earlier.charged;
    require!(CountersRise, !fell, "the restarts and charges of {what} fall to {stored:?}");
    let due = (due.restarts, due.charged);
    require!(ChargedOnce, stored == due, "the restarts and charges of {what} are {stored:?}, not {due:?}");
    Ok(())
}

impl Oracle {
    /// Returns the accounts after this write.
    pub(super) fn check_status(
        &mut self,
        set: &JobSet,
        claims: &[Verdict],
        sender: &Sender,
        store: &Store,
    ) -> Checked<Book> {
        let (page, blank) = (self.page(sender.set, u64::MAX)?, JobSetStatus::default());
        let (earlier, old_set) = (page.book.clone(), page.set.clone());
        let (old, status) =
            (old_set.status.as_ref().unwrap_or(&blank), set.status.as_ref().unwrap_or(&blank));
        let (spec, entries) = (&set.spec, &status.replicated_jobs_status);
        require!(CountersRise, entries.len() == earlier.entries.len(), "the status lacks an entry");
        if earlier.finished {
            let same = ending(old) == ending(status) && old.terminal_state == status.terminal_state;
            require!(Terminal, same && claims.is_empty(), "{:?} becomes {:?}", ending(old), ending(status));
        }
        require!(
            CountersRise,
            old.execution_attempts <= status.execution_attempts,
            "executionAttempts falls"
        );

        let mut book = Book::clone(&earlier);
        // A restart of one index that no verdict claims can only replace what a suspension killed.
        for place in earlier.places() {
            let account = &mut book.entries[place.entry].indexes[place.index].0;
            if listed(&entries[place.entry].job_restarts, place.index) > account.restarts
                && !claims.iter().any(|claim| claim.job == name(spec, place))
                && earlier.wants(place)
                && self.runs_at(sender.set, place).any(|run| run.failed_suspended)
            {
                account.restarts += 1;
                self.sight(Sighting::SuspendedJobReplaced);
            }
        }
        let condemned = self.enter_verdicts(&mut book, spec, claims, sender, store)?;

        compare(
            format_args!("the set"),
            (status.restarts, status.restarts_count_towards_max),
            &book.account,
            &earlier.account,
        )?;
        for (at, stored) in entries.iter().enumerate() {
            let (due, before) = (&book.entries[at], &earlier.entries[at]);
            let counts = (stored.restarts, stored.restarts_count_towards_max);
            compare(format_args!("{}", stored.name), counts, &due.account, &before.account)?;
            for (index, (due, before)) in due.indexes.iter().zip(&before.indexes).enumerate() {
                let counts = (
                    listed(&stored.job_restarts, index),
                    listed(&stored.job_restarts_count_towards_max, index),
                );
                compare(format_args!("{}-{index}", stored.name), counts, &due.0, &before.0)?;
            }
        }
        let total: i32 = book.accounts().map(|account| account.restarts).sum();
        require!(ChargedOnce, status.total_restarts == Some(total.into()), "totalRestarts is not {total}");

        if !earlier.finished {
            self.check_ending(&book, (spec, old, status), (condemned, !claims.is_empty()), sender)?;
        }
        book.finished = status.terminal_state.is_some();
        self.enter_outcomes(&mut book, spec, entries, sender)?;
        Ok(book)
    }

    /// Returns whether a verdict fails the set.
    fn enter_verdicts(
        &mut self,
        book: &mut Book,
        spec: &JobSetSpec,
        claims: &[Verdict],
        sender: &Sender,
        store: &Store,
    ) -> Checked<bool> {
        let mut judged: Vec<(Place, Reach)> = Vec::new();
        for claim in claims {
            let (job, action) = (&claim.job, claim.matched.action);
            let place = book.places().find(|place| name(spec, *place) == *job);
            let place = place
                .ok_or_else(|| Invariant::ChargedOnce.broken(format!("{job} is not one of the set's")))?;
            let reach = meaning(action).0;
            let overtakes = |(other, _): &(Place, Reach)| {
                reach == Reach::Set || (reach == Reach::Entry && other.entry == place.entry)
            };
            require!(
                ChargedOnce,
                !judged.iter().any(overtakes),
                "a verdict stands that {action} of {job} overtakes"
            );
            judged.push((place, reach));
            match self.check_verdict(claim, place, (spec, book), sender, store)? {
                Sentence::Restart(nth) => {
                    book.restart(spec, action, place, nth, sender.clock);
                    self.sight(match reach {
                        Reach::Set => Sighting::SetRestarted,
                        Reach::Entry => Sighting::EntryRestarted,
                        Reach::Index => Sighting::IndexRestarted,
                    });
                }
                Sentence::FailIndex => {
                    book.entries[place.entry].indexes[place.index].1 = Outcome::Failed;
                    self.sight(Sighting::IndexFailed);
                }
                Sentence::FailSet => return Ok(true),
            }
        }
        Ok(false)
    }

    fn has_succeeded(&self, sender: &Sender, place: Place) -> bool {
        self.runs_at(sender.set, place).any(|run| run.job.end == Some(End::Succeeded))
    }

    fn enter_outcomes(
        &self,
        book: &mut Book,
        spec: &JobSetSpec,
        stored: &[ReplicatedJobStatus],
        sender: &Sender,
    ) -> Checked {
        for place in book.places().collect::<Vec<_>>() {
            let (known, outcome) = (book.outcome(place), stored_outcome(&stored[place.entry], place.index));
            if known == outcome {
                continue;
            }
            let job = name(spec, place);
            require!(CountersRise, known == Outcome::Open, "{job} was {known:?} and becomes {outcome:?}");
            // The failures of a finished set are recorded with no verdict.
            let failed =
                || self.runs_at(sender.set, place).any(|run| matches!(run.job.end, Some(End::Failed(..))));
            let real = if outcome == Outcome::Completed {
                self.has_succeeded(sender, place)
            } else {
                book.finished && failed()
            };
            require!(ChargedOnce, real, "{job} is recorded as {outcome:?} for no reason");
            book.entries[place.entry].indexes[place.index].1 = outcome;
        }
        Ok(())
    }

    fn check_ending(
        &mut self,
        book: &Book,
        (spec, old, status): (&JobSetSpec, &JobSetStatus, &JobSetStatus),
        (condemned, judged): (bool, bool),
        sender: &Sender,
    ) -> Checked {
        let failed = |at: usize| book.entries[at].count(Outcome::Failed);
        let too_many = (0..book.entries.len()).any(|at| {
            amount(index_policy(spec, at).and_then(|policy| policy.max_failed_indexes.as_ref()))
                .is_some_and(|max| failed(at) > max)
        });
        let end = ending(status);
        require!(
            Terminal,
            end.map(|(word, ..)| word) == status.terminal_state.as_deref(),
            "terminalState is not {end:?}"
        );
        let Some((word, reason, _)) = end else {
            require!(Budget, !(condemned || judged && too_many), "the set goes on past a limit");
            return Ok(());
        };
        let justified = match reason {
            _ if word == "Completed" => {
                !condemned
                    && book.is_met(spec, |place| {
                        book.outcome(place) != Outcome::Failed && self.has_succeeded(sender, place)
                    })
            }
            "DeadlineExceeded" => {
                let limit = spec
                    .active_deadline_seconds
                    .zip(old.start_time.as_ref())
                    .filter(|_| !spec.is_suspended());
                limit.is_some_and(|(limit, start)| micros(start.0) + seconds(limit) <= sender.clock)
            }
            "MaxFailedIndexesExceeded" => too_many,
            "FailedIndexes" => {
                !book.is_met(spec, |place| book.outcome(place) != Outcome::Failed)
                    || (0..book.entries.len()).any(|at| failed(at) > super::book::tolerated(spec, at))
            }
            _ => condemned,
        };
        require!(Terminal, justified, "the set ends as {word} by {reason} with no cause");
        self.sight(if word == "Completed" { Sighting::SetCompleted } else { Sighting::SetFailed });
        Ok(())
    }
}
