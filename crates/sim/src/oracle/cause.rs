//! Whether the cause that an incident is given is real, and is the one that the manual asks for.

use jobset_api::{Action, ExitCodeOperator, FailureRecord, JobSetSpec, RestartStrategy};

use super::accounts::{Scope, effect};
use super::rules::Evidence;
use super::{Checked, Invariant, JobHistory, Oracle, Sender, require};
use crate::Seen;
use crate::cluster::{
    Cause, End, Id, JobAttempt, PEER_EXIT, Pod, PodFailure, SLOW_EXIT, Set, Store, node_name,
};
use crate::describe::culprit;
use crate::time::{Micros, SECOND, seconds};

/// Why a pod really failed.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// The model struck it.
    Fault(PodFailure),
    /// It died because this pod had left.
    LostPeer(Id),
    /// It waited in vain for the successor of this pod, which would not stop.
    MissingPeer(Id),
}

/// What the controller says has caused an incident.
#[derive(Clone, Copy)]
pub(super) struct Claim<'a> {
    pub(super) record: &'a FailureRecord,
    pub(super) action: Action,
    /// The Job of the record, in the attempt that was current when the incident opened.
    pub(super) job: JobAttempt,
}

/// How an incident came to its verdict.
#[derive(Clone, Copy)]
pub(super) struct Closing<'a> {
    /// The Jobs whose pods were to be looked at.
    pub(super) members: &'a [JobAttempt],
    pub(super) opened_at: Micros,
    /// Whether it stayed open for late evidence.
    pub(super) waited: bool,
}

impl Oracle {
    pub(crate) fn note_origin(&mut self, pod: Id, origin: Origin) {
        self.origins.insert(pod, origin);
    }

    pub(super) fn pod_named(&self, name: &str) -> Option<&Pod> {
        self.pods.values().rev().map(|pod| &**pod).find(|pod| *pod.stored.name == *name)
    }

    /// The cause must be something that happened, and the action what the rules say about it.
    pub(super) fn check_cause(&self, claim: Claim<'_>, set: &Set, sender: &Sender, store: &Store) -> Checked {
        let Claim { record, action, job } = claim;
        let name = culprit(record);
        let failures = match &record.pod {
            Some(pod) => {
                let pod = self.pod_named(pod).filter(|pod| (pod.owner, pod.attempt) == (Some(set.id), job));
                let pod =
                    pod.ok_or_else(|| Invariant::ChargedOnce.broken(format!("{name} is not of {job:?}")))?;
                let node = pod.status.node.map(node_name);
                require!(Cause, record.node.is_none() || record.node == node, "{name} was on {node:?}");
                self.failures_of(pod)
            }
            None => {
                let mut runs = self.runs_at(set.id, job);
                let is_unexplained = runs.any(|run| !self.has_evidence(run, &record.reason, sender, store));
                require!(ChargedOnce, is_unexplained, "{name} gets {action}, with no look at its pod");
                vec![None]
            }
        };
        require!(ChargedOnce, !failures.is_empty(), "{name} gets {action}, but has not failed");
        let action_for = |failure| Evidence { job, reason: &record.reason, failure }.action(&set.spec);
        let actions: Vec<_> = failures.into_iter().map(action_for).collect();
        require!(
            ChargedOnce,
            actions.contains(&action),
            "{name} gets {action}, but the rules say {actions:?}"
        );
        Ok(())
    }

    /// Each way in which a pod has looked failed. `None` is a deletion.
    fn failures_of(&self, pod: &Pod) -> Vec<Option<PodFailure>> {
        let exits = pod.status.early_exit.into_iter().chain(pod.status.last_exit);
        let mut failures: Vec<_> = exits.map(|(_, code)| Some(PodFailure::Exit(code))).collect();
        failures.extend(pod.status.failure.map(|(_, failure)| Some(failure)));
        if self.losses_under(pod).next().is_some() {
            failures.push(Some(PodFailure::NodeLost));
        }
        if pod.deleted.is_some() && (self.edited || !self.is_undisturbed()) {
            failures.push(None);
        }
        failures
    }

    /// Whether a pod has made this Job fail, and the sender has no excuse for not knowing how.
    fn has_evidence(&self, run: &JobHistory, reason: &str, sender: &Sender, store: &Store) -> bool {
        let Some(End::Failed(_, cause @ Cause::Pod(pod, _))) = run.job.status.end else { return false };
        let lived = |pod: &Pod| pod.status.failure.is_some_and(|(time, _)| time - pod.created > SECOND);
        let seen_alive = self.is_undisturbed() && self.pods.get(&pod).is_some_and(|pod| lived(pod));
        let listable = store.pods.contains_key(&pod) && !self.unlistable;
        reason == cause.reason()
            && run.job.deleted.is_none()
            && (seen_alive || listable || self.was_shown(sender, pod))
    }

    /// With a sound controller and a user who keeps still, the verdict is that of the injected fault.
    pub(super) fn check_blame(&mut self, claim: Claim<'_>, closing: Closing<'_>, set: &Set) -> Checked {
        let Some(blamed) = claim.record.pod.as_ref().and_then(|name| self.pod_named(name)) else {
            return Ok(());
        };
        let struck = match self.origins.get(&blamed.id) {
            Some(Origin::LostPeer(peer)) => *peer,
            Some(Origin::Fault(..)) => blamed.id,
            Some(Origin::MissingPeer(_)) | None => return Ok(()),
        };
        let (Some(pod), Some(&Origin::Fault(failure))) = (self.pods.get(&struck), self.origins.get(&struck))
        else {
            return Ok(());
        };
        // A pod that outlives the loss of its node can be struck again, long after its peers have left.
        if failure != PodFailure::NodeLost && self.losses_under(pod).any(|loss| loss.until > pod.created) {
            return Ok(());
        }
        let is_named = struck == blamed.id;
        let is_node = claim.record.pod_reason.as_deref() == Some("NodeLost");
        let fault = Evidence { job: pod.attempt, reason: &claim.record.reason, failure: Some(failure) };
        let due = fault.action(&set.spec);
        let is_plain = self.is_undisturbed()
            && !self.edited
            && !set.uses(RestartStrategy::InPlaceRestart)
            && claim.record.reason == "BackoffLimitExceeded"
            && self
                .runs
                .get(&pod.job)
                .is_some_and(|run| !matches!(run.job.status.end, Some(End::Failed(_, Cause::Deadline))));
        let is_in_reach = closing.members.contains(&pod.attempt)
            && effect(claim.action).0.covers(claim.job, pod.attempt)
            && effect(due).0 >= effect(claim.action).0;
        if is_plain && is_in_reach && !is_node && self.must_win(pod, fault, claim, closing, &set.spec) {
            let (name, blamed) = (&pod.stored.name, &blamed.stored.name);
            require!(
                Cause,
                claim.action == due,
                "{blamed} gets {}, but {name} was struck by {failure:?} and gets {due}",
                claim.action
            );
            require!(
                Cause,
                is_named || !closing.waited,
                "{blamed} is blamed, but {name} was struck by {failure:?}"
            );
        }
        let has_victim =
            self.origins.values().any(|origin| matches!(origin, Origin::LostPeer(peer) if *peer == struck));
        if is_named && has_victim {
            self.count(Seen::CascadeTraced);
        }
        Ok(())
    }

    /// Whether the manual puts this fault before an exit of the pod that the claim blames.
    fn must_win(
        &self,
        pod: &Pod,
        fault: Evidence<'_>,
        claim: Claim<'_>,
        closing: Closing<'_>,
        spec: &JobSetSpec,
    ) -> bool {
        let policy = spec.failure_policy.as_ref();
        // A pod that is deleted by force takes its evidence with it, and one on a dead node keeps it.
        let may_vanish = policy.is_some_and(|policy| policy.teardown_deadline_seconds.is_some());
        let ends_in_time = !may_vanish && !self.any_node_died();
        let position =
            |evidence: Evidence<'_>| evidence.rule(spec).map_or(usize::MAX, |(position, _)| position);
        let victim = Evidence { job: claim.job, failure: Some(PodFailure::Exit(PEER_EXIT)), ..fault };
        match fault.failure {
            Some(PodFailure::Preempted) => self.faults_on(closing.members) == 1,
            Some(PodFailure::Evicted) => ends_in_time,
            Some(PodFailure::NodeLost) => {
                // A dead node is found to be lost well within the time that an incident may take.
                let died = pod.status.node.and_then(|node| self.dead_nodes.get(&node));
                !may_vanish && !pod.has_ended() && died.is_some_and(|died| *died < closing.opened_at)
            }
            Some(PodFailure::Exit(SLOW_EXIT)) => {
                let names_it = fault.rule(spec).is_some_and(|(_, rule)| {
                    let operator = rule.on_exit_codes.as_ref().map(|filter| filter.operator);
                    effect(rule.action).1.is_none() && operator == Some(ExitCodeOperator::In)
                });
                ends_in_time
                    && names_it
                    && position(fault) < position(victim)
                    && self.faults_on(closing.members) == 1
            }
            Some(PodFailure::Exit(_)) => position(fault) <= position(victim),
            None => false,
        }
    }

    fn faults_on(&self, jobs: &[JobAttempt]) -> usize {
        let struck = self.origins.iter().filter(|(_, origin)| matches!(origin, Origin::Fault(..)));
        struck.filter(|(pod, _)| self.pods.get(pod).is_some_and(|pod| jobs.contains(&pod.attempt))).count()
    }

    fn any_node_died(&self) -> bool {
        self.origins.values().any(|origin| matches!(origin, Origin::Fault(PodFailure::NodeLost)))
    }

    /// A rank that waits in vain for one that cannot start yet must not cost the set anything.
    pub(super) fn check_attempt_was_whole(
        &self,
        claim: Claim<'_>,
        set: &Set,
        store: &Store,
        now: Micros,
    ) -> Checked {
        let blamed = claim.record.pod.as_ref().and_then(|name| self.pod_named(name));
        let Some(Origin::MissingPeer(old)) = blamed.and_then(|pod| self.origins.get(&pod.id)) else {
            return Ok(());
        };
        let is_stuck = store.pods.get(old).is_some_and(|old| {
            !old.has_ended()
                && old.deleted.is_some_and(|time| time + seconds(2) < now)
                && store.jobs.contains_key(&old.job)
        });
        let applies = self.is_undisturbed() && !self.edited && set.uses(RestartStrategy::Recreate);
        let restarts_set = matches!(effect(claim.action), (Scope::Set, Some(_)));
        require!(
            ChargedOnce,
            !(applies && is_stuck && restarts_set),
            "half an attempt gets {}",
            claim.action
        );
        Ok(())
    }
}
