//! In-place restart: the barrier that the pods' agents wait at, and its budget.

use jobset_api::{Action, ExemptAttempts, Phase, RestartStrategy};
use jobset_retry::{Attempt, Limit, Limits, Outcome, Ruling, Slot};

use super::waiting::Wait;
use super::{Pass, history, story};
use crate::text::and_more;
use crate::{Event, InPlaceAttempt, Job, Pod, PodPhase};

impl Pass<'_> {
    fn exempt(&self) -> i64 {
        self.status.exempt_in_place_restart_attempts.map_or(0, |exempt| exempt.count.into())
    }

    /// How many of the attempts up to `attempt` count against `maxRestarts`.
    pub(super) fn charged_attempts(&self, attempt: i32) -> i64 {
        i64::from(attempt) - i64::from(self.ledger.free_restarts()) - self.exempt()
    }

    /// Applies a rule's action within what restarts in place, which the ledger does not count, have left.
    pub(super) fn apply_on_shared_budget(&mut self, action: Action, slot: Slot, attempt: Attempt) -> Ruling {
        let limits = self.limits(slot.entry);
        let charged = self.status.current_in_place_restart_attempt.map_or(0, |at| self.charged_attempts(at));
        let beyond = u64::try_from(charged).unwrap_or(0).saturating_sub(self.ledger.used());
        let (max, spent) = (limits.max_restarts, u32::try_from(beyond).unwrap_or(u32::MAX));
        let left = Limits { max_restarts: max.saturating_sub(spent), ..limits };
        let mut ruling = self.apply(action, slot, left, attempt);
        match &mut ruling {
            Ruling::Restart { balance, .. } if !balance.per_index => balance.of = max,
            Ruling::FailSet(Some(Limit::MaxRestarts(value))) if spent > 0 => *value = max,
            _ => {}
        }
        ruling
    }

    /// New pods take the next attempt, which restarts all the others through no fault of theirs.
    pub(super) fn exempt_next_attempt(&mut self) {
        let current = self
            .status
            .current_in_place_restart_attempt
            .filter(|_| self.uses(RestartStrategy::InPlaceRestart));
        let Some(current) = current else { return };
        let (next, exempt) = (current.saturating_add(1), &mut self.status.exempt_in_place_restart_attempts);
        let caused_by_crash = self.status.previous_in_place_restart_attempt >= Some(current);
        if !caused_by_crash && exempt.is_none_or(|exempt| exempt.latest != next) {
            *exempt = Some(ExemptAttempts {
                count: exempt.map_or(0, |exempt| exempt.count).saturating_add(1),
                latest: next,
            });
            self.decided = true;
        }
    }

    pub(super) fn run_in_place(&mut self) {
        if !self.uses(RestartStrategy::InPlaceRestart)
            || !self.settings.features.in_place_restart
            || self.undecided
        {
            return;
        }
        let (mut pods, mut succeeded): (Vec<(&Job, &Pod)>, _) = (Vec::new(), false);
        for (_, known) in self.survey.current().filter(|(slot, _)| self.outcome(*slot) == Outcome::Open) {
            succeeded |= known.job.succeeded > 0;
            let present =
                self.known.pods.get(&known.job.id.uid).into_iter().flat_map(|pods| pods.present.values());
            let counted = present
                .map(|known| &known.pod)
                .filter(|pod| pod.deletion.is_none() && pod.phase != PodPhase::Failed);
            pods.extend(counted.map(|pod| (&known.job, pod)));
        }
        succeeded |= self.ledger.entries.iter().any(|entry| entry.completed() > 0);

        let malformed: Vec<_> =
            pods.iter().filter(|(_, pod)| pod.in_place == InPlaceAttempt::Malformed).collect();
        if let Some(first) = malformed.iter().map(|(_, pod)| &pod.id.name).min() {
            let note = format!(
                "Pod {first}{} has an in-place restart attempt that is not a number, so the barrier waits for it",
                and_more(malformed.len())
            );
            self.warnings.push(Event::warning("InvalidInPlaceRestartAttempt", &note));
        }
        let attempt =
            |pod: &Pod| if let InPlaceAttempt::At(attempt) = pod.in_place { Some(attempt) } else { None };
        let attempts: Vec<_> = pods.iter().filter_map(|(_, pod)| attempt(pod)).collect();
        let newest = attempts.iter().copied().max();

        let max = self.limits(0).max_restarts;
        let cost = |pod: &Pod| {
            (i64::from(pod.restarts) - self.exempt()).max(self.charged_attempts(attempt(pod).unwrap_or(0)))
        };
        // The pod that crashed first is the one that has got furthest.
        let worst = pods.iter().max_by_key(|(_, pod)| {
            (cost(pod), std::cmp::Reverse(pod.failure.as_ref().map_or(jiff::Timestamp::MAX, |f| f.time)))
        });
        if let Some((job, pod)) = worst.filter(|(_, pod)| cost(pod) > i64::from(max)) {
            return self.fail_for(job, pod, max);
        }

        let current = self.status.current_in_place_restart_attempt;
        if let Some(next) =
            newest.filter(|newest| succeeded && current.is_some_and(|current| *newest > current))
        {
            return self.recreate_for(next);
        }
        let entries = self.survey.entries.iter().zip(&self.ledger.entries);
        let expected = entries.map(|(entry, accounts)| {
            let open = accounts.replicas() - accounts.completed() - accounts.failed();
            i64::from(open) * i64::from(entry.spec.template.facts().parallelism.unwrap_or(1))
        });
        let expected: i64 = expected.sum();
        let Some(newest) = newest else { return };
        let arrived = attempts.iter().filter(|attempt| **attempt == newest).count();
        if arrived == attempts.len() && arrived as i64 == expected {
            self.status.current_in_place_restart_attempt = current.max(Some(newest));
            return;
        }
        if newest > 0 {
            self.status.previous_in_place_restart_attempt =
                self.status.previous_in_place_restart_attempt.max(Some(newest - 1));
        }
        if current < Some(newest) {
            self.waits(Wait::Barrier, || format!("Waiting at the in-place restart barrier: {arrived} of {expected} pods have reached attempt {newest}"));
        }
    }

    /// Ends the set because `pod` has come back once too often. Its log goes with it, so its last words are recorded.
    fn fail_for(&mut self, job: &Job, pod: &Pod, max: u32) {
        let culprit = pod.failure.as_deref().map(|failure| (failure, Some(0)));
        let time = culprit.map_or(self.now, |(failure, _)| failure.time);
        let event = if pod.restarts == 0 { "took the place of another" } else { "restarted" };
        let message = format!("Pod {} {event}", pod.id.name);
        let mut record = history::record(job, time, "InPlaceRestart", &message, culprit);
        record.action = Action::FailJobSet.to_string();

        let mut cause = message;
        cause.extend(pod.node.as_ref().map(|node| format!(" on node {node}")));
        if let Some((container, code)) = record.container.as_ref().zip(record.exit_code) {
            cause += &format!(" after container {container} exited with code {code}");
            cause.extend(record.pod_reason.as_ref().map(|reason| format!(" ({reason})")));
            cause.extend(record.termination_message.as_ref().map(|words| format!(", saying \"{words}\"")));
        }
        let spent = story::spent(Limit::MaxRestarts(max));
        let decision = format!("All workers would restart in place, but {spent}: the set fails.");
        history::remember(&mut self.status.failures, self.name, record);
        self.finish(
            Phase::Failed,
            "ReachedMaxRestarts",
            &story::blame(&(cause + "."), &decision, &job.id.name),
        );
    }

    /// A pod that has succeeded will never come to the barrier, so all Jobs start over. Their pods
    /// take the attempt that is already under way, which is thus charged once or not at all.
    fn recreate_for(&mut self, attempt: i32) {
        let exempt = self
            .status
            .exempt_in_place_restart_attempts
            .as_mut()
            .filter(|exempt| exempt.latest == attempt && exempt.count > 0);
        let action = exempt.map_or(Action::RestartJobSet, |exempt| {
            exempt.count -= 1;
            Action::RestartJobSetAndIgnoreMaxRestarts
        });
        let limits = Limits { max_restarts: u32::MAX, max_consecutive: None, ..self.limits(0) };
        let ended = Attempt { failed_at: self.now, recorded_at: self.now, never_started: false };
        let message = "An in-place restart began after some pods had succeeded, so all Jobs are recreated";
        match self.apply(action, Slot { entry: 0, index: 0 }, limits, ended) {
            Ruling::Restart { .. } => self.restarted("InPlaceRestartAfterSuccess", message),
            _ => self.finish(Phase::Failed, "ReachedMaxRestarts", "The set cannot count another restart"),
        }
        self.resurvey();
    }
}
