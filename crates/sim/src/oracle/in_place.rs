//! In-place restart: the barrier, and the budget that it shares with the rules.

use std::collections::BTreeMap;

use jobset_api::RestartStrategy;

use super::accounts::{Accounts, Outcome};
use super::{Checked, Oracle, require};
use crate::cluster::{Agent, Id, JobAttempt, Pod, Set, Store};
use crate::{Fault, Seen};

/// What really happened to the pods of one set.
#[derive(Default)]
pub(super) struct InPlaceHistory {
    /// Each attempt that an agent has announced, and the Job of its pod.
    announced: Vec<(i32, JobAttempt)>,
    /// Crashes, preemptions, failed Jobs and Jobs that the user deleted. Each may cost one restart.
    disturbances: i32,
    /// The restart attempts of the set in which a pod has succeeded.
    succeeded_in: Vec<i32>,
}

impl InPlaceHistory {
    fn newest(&self) -> Option<i32> {
        self.announced.iter().map(|(attempt, _)| *attempt).max()
    }
}

fn max_restarts(set: &Set) -> i32 {
    set.spec.failure_policy.as_ref().and_then(|policy| policy.max_restarts).unwrap_or(0)
}

impl Oracle {
    pub(crate) fn note_disturbance(&mut self, set: Option<Id>) {
        if let Some(set) = set {
            self.in_place.entry(set).or_default().disturbances += 1;
        }
    }

    pub(super) fn follow_agent(&mut self, pod: &Pod) {
        let (Some(set), Some(attempt)) = (pod.owner, pod.in_place_attempt()) else { return };
        let history = self.in_place.entry(set).or_default();
        if !history.announced.contains(&(attempt, pod.attempt)) {
            history.announced.push((attempt, pod.attempt));
        }
        if pod.has_succeeded() {
            history.succeeded_in.push(pod.attempt.number.0);
        }
    }

    fn in_place_history(&self, set: &Set) -> Option<&InPlaceHistory> {
        self.in_place.get(&set.id).filter(|_| set.uses(RestartStrategy::InPlaceRestart))
    }

    /// Whether enough has gone wrong to spend `maxRestarts`, with restarts in place counted.
    pub(super) fn may_have_spent_shared_budget(&self, set: &Set) -> bool {
        self.in_place_history(set).is_some_and(|history| history.disturbances > max_restarts(set))
    }

    /// Whether an in-place restart has begun that a pod can no longer join, because it has succeeded.
    pub(super) fn needs_new_jobs(&self, old: &Set) -> bool {
        self.in_place_history(old).is_some_and(|history| {
            history.succeeded_in.contains(&old.status.restarts)
                && history.newest() > old.status.current_in_place_restart_attempt
        })
    }

    pub(super) fn check_barrier(&mut self, old: &Set, set: &Set, accounts: &Accounts) -> Checked {
        let attempts = |set: &Set| {
            (set.status.previous_in_place_restart_attempt, set.status.current_in_place_restart_attempt)
        };
        let ((old_previous, old_current), (previous, current)) = (attempts(old), attempts(set));
        require!(
            CountersRise,
            old_previous <= previous && old_current <= current,
            "an in-place attempt falls"
        );
        let history = self.in_place_history(set);
        require!(
            Barrier,
            previous == old_previous || previous < history.and_then(InPlaceHistory::newest),
            "attempt {previous:?} is ended, though no pod has begun a later one"
        );
        if let Some((history, left)) = history.zip(set.status.restarts_remaining) {
            let (spent, real) = (max_restarts(set) - left, history.disturbances);
            require!(ChargedOnce, spent <= real, "{spent} restarts are charged for {real} failures");
        }
        let Some(current) = current.filter(|_| current != old_current) else { return Ok(()) };
        let mut has_left = false;
        for job in accounts.attempts().filter(|job| accounts.outcome(*job) == Outcome::Open) {
            let arrived = history.is_some_and(|history| history.announced.contains(&(current, job)));
            require!(Barrier, arrived, "the barrier of attempt {current} is lifted without {job:?}");
            let mut pods = self.pods.values().filter(|pod| (pod.owner, pod.attempt) == (Some(set.id), job));
            has_left |= !pods.any(|pod| pod.deleted.is_none() && pod.in_place_attempt() == Some(current));
        }
        // A watch that lags shows pods which a suspension has stopped, and their successors then cost a restart.
        if has_left && self.edited && self.tally.faults.contains_key(&Fault::Lag) {
            self.note_disturbance(Some(set.id));
        }
        self.count(if current == 0 { Seen::FirstBarrierLifted } else { Seen::RestartedInPlace });
        Ok(())
    }

    /// At rest, the workers of a running set all work, in one attempt.
    pub(crate) fn check_agents(&self, store: &Store, agents: &BTreeMap<Id, Agent>) -> Checked {
        let Some(set) = store.set.as_ref().filter(|set| set.status.terminal_state.is_none()) else {
            return Ok(());
        };
        let due = set.status.current_in_place_restart_attempt.map(Agent::Working);
        let accounts = self.set_at(set.id, u64::MAX)?.accounts.clone();
        for pod in store.pods.values().filter(|pod| pod.is_active() && !pod.is_orphan()) {
            // A creation that lands late can bring back an index that has succeeded. No barrier waits for it.
            let is_repeat = self.runs_at(set.id, pod.attempt).count() > 1
                && accounts.outcome(pod.attempt) == Outcome::Completed;
            if let Some(agent) = agents.get(&pod.id).filter(|_| !is_repeat) {
                require!(
                    Barrier,
                    Some(*agent) == due,
                    "the agent of pod {} stays {agent:?}, not {due:?}",
                    pod.id
                );
            }
        }
        Ok(())
    }
}
