//! `status.message`: the one thing that the set is most waiting for.

use jobset_api::{Phase, Placement};
use jobset_retry::{Outcome, Slot};

use super::{Pass, conditions};
use crate::text::{MAX_NOTE, and_more, counted, plain};
use crate::{Obstacle, Pod, PodPhase};

/// The most unready Jobs that a message names.
const NAMED: usize = 3;

/// A healthy kubelet needs a moment to report the kill that ends a grace period.
pub(super) const LINGER_SECONDS: i64 = 10;

/// Kinds of waiting, from the least worth telling to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wait {
    Place,
    Readiness,
    Doomed,
    Dependency,
    Barrier,
    Teardown,
    Suspension,
    Backoff,
    Pod,
    Straggler,
    Verdict,
    Refusal,
}

/// What every pod goes through.
pub(super) fn is_routine(obstacle: &Obstacle) -> bool {
    matches!(obstacle.reason.as_str(), "ContainerCreating" | "PodInitializing" | "SchedulingGated")
}

impl<'a> Pass<'a> {
    /// Of two waits of one kind, the first stands.
    pub(super) fn waits(&mut self, kind: Wait, words: impl FnOnce() -> String) {
        if self.wait.as_ref().is_none_or(|(known, _)| *known < kind) {
            self.wait = Some((kind, words()));
        }
    }

    /// The pods of running Jobs that something keeps from starting.
    pub(super) fn stuck_pods(&self) -> impl Iterator<Item = (Slot, &'a Pod, &'a Obstacle)> {
        let running = self.survey.summaries().filter(|(_, job, _)| !job.suspend && !job.ended);
        let pods =
            running.filter_map(|(slot, _, known)| Some((slot, self.known.pods.get(&known.job.id.uid)?)));
        pods.flat_map(|(slot, pods)| {
            let live = pods.present.values().map(|known| &known.pod).filter(|pod| pod.is_live());
            live.filter_map(move |pod| {
                Some((slot, pod, pod.obstacle.as_deref().filter(|obstacle| !is_routine(obstacle))?))
            })
        })
    }

    pub(super) fn message(&mut self, phase: Phase) -> Option<String> {
        if let Some(refusal) = self.out.hindrance {
            self.waits(Wait::Refusal, || refusal.into());
        }
        let wait = match conditions::outcome(&self.status) {
            // So that `kubectl get -o wide` says why.
            Some((Phase::Failed, Some(end))) => {
                Some(if end.message.is_empty() { &end.reason } else { &end.message }.clone())
            }
            Some(_) => None,
            None => {
                self.describe_waits(phase);
                self.wait.take().map(|(_, words)| words)
            }
        };
        let problem =
            self.warnings.first().map(|first| format!("{}{}", first.note, and_more(self.warnings.len())));
        let parts: Vec<_> = problem.into_iter().chain(wait).collect();
        (!parts.is_empty()).then(|| plain(&parts.join(". "), MAX_NOTE))
    }

    fn describe_waits(&mut self, phase: Phase) {
        self.describe_lingering_pod();
        if self.set.spec.is_suspended() {
            let words = if phase == Phase::Suspended {
                "Waiting for spec.suspend to be set to false"
            } else {
                "Suspending its Jobs"
            };
            return self.waits(Wait::Suspension, || words.into());
        }
        self.describe_stuck_pod();
        self.describe_backoff();

        let unready = self.unready();
        if unready > 0 {
            // The last few are the ones that someone has to go and look at.
            let slow = self
                .survey
                .summaries()
                .filter(|(slot, job, _)| self.outcome(*slot) == Outcome::Open && !job.ended && !job.ready);
            let slow: Vec<_> = slow.take(NAMED + 1).map(|(.., known)| &*known.job.id.name).collect();
            let named = slow.len() <= NAMED && slow.len() == unready as usize;
            let which = if named { format!(": {}", slow.join(", ")) } else { String::new() };
            self.waits(Wait::Readiness, || {
                format!("Waiting for {} to be ready{which}", counted(unready, "Job"))
            });
        }
        for at in 0..self.survey.entries.len() {
            let (entry, accounts) = (&self.survey.entries[at], &self.ledger.entries[at]);
            let (name, open) =
                (&entry.spec.name, accounts.replicas() - accounts.completed() - accounts.failed());
            if let Some(max) = entry.max_active.filter(|max| open > *max) {
                self.waits(Wait::Place, || {
                    format!("maxActive is {max}, which holds back {} of {name}", counted(open - max, "index"))
                });
            }
            if self.is_past_tolerance(at) && self.wait.as_ref().is_none_or(|(kind, _)| *kind < Wait::Doomed) {
                let failed = self.failed_indexes(at);
                self.waits(Wait::Doomed, || format!("{failed}; waiting for the other Jobs to end"));
            }
        }
    }

    /// A current Job may wait for ever for a pod on a dead node: to replace it, to stop or to finish.
    fn describe_lingering_pod(&mut self) {
        let jobs = self.survey.summaries().filter(|(_, job, _)| !job.finished && (job.ended || !job.ready));
        let pods = jobs.filter_map(|(.., known)| self.known.pods.get(&known.job.id.uid));
        let pods = pods.flat_map(|pods| pods.present.values()).map(|known| &known.pod);
        let mut late: Vec<_> = pods
            .filter(|pod| pod.phase == PodPhase::Live)
            .filter_map(|pod| Some((pod, pod.deletion.filter(|deletion| !deletion.immediate)?.deadline)))
            .collect();
        late.retain(|(_, deadline)| self.has_passed(*deadline, LINGER_SECONDS));
        if let Some((pod, _)) = late.iter().min_by_key(|(pod, _)| &pod.id.name) {
            self.waits(Wait::Straggler, || {
                format!(
                    "Pod {} on node {}{} is still there after its grace period; if the node is lost, delete the pod by force",
                    pod.id.name,
                    pod.node.as_deref().unwrap_or("(none)"),
                    and_more(late.len()),
                )
            });
        }
    }

    fn describe_stuck_pod(&mut self) {
        if self.known.pods.is_empty() {
            return;
        }
        let stuck: Vec<_> = self.stuck_pods().collect();
        let Some((slot, pod, obstacle)) =
            stuck.iter().min_by_key(|(slot, pod, _)| (*slot, pod.index, &pod.id.name))
        else {
            return;
        };
        let placement = Placement::of(self.set, self.survey.entries[slot.entry].spec);
        let trouble = match (
            obstacle.reason.as_str(),
            placement.filter(|p| !p.by_node_selector && pod.index == Some(0)),
        ) {
            ("Unschedulable", Some(placement)) => {
                format!("leads its Job and cannot be scheduled in a {} domain of its own", placement.topology)
            }
            ("Unschedulable", None) => "cannot be scheduled".into(),
            _ => format!("cannot start on node {}", pod.node.as_deref().unwrap_or("(none)")),
        };
        let words =
            if obstacle.message.is_empty() { String::new() } else { format!(": {}", obstacle.message) };
        self.waits(Wait::Pod, || {
            format!("Pod {}{} {trouble} ({}){words}", pod.id.name, and_more(stuck.len()), obstacle.reason)
        });
    }

    fn describe_backoff(&mut self) {
        let Some(due) = self.status.next_restart_time.as_ref().map(|time| time.0) else { return };
        let entries = || self.survey.entries.iter().zip(&self.ledger.entries);
        let of_set = Some(("The set".to_owned(), self.ledger.streak()))
            .filter(|(_, streak)| streak.not_before() == due);
        let of_entry = || {
            let (entry, accounts) = entries().find(|(_, accounts)| accounts.streak().not_before() == due)?;
            Some((entry.spec.name.clone(), accounts.streak()))
        };
        let of_index = || {
            let streaks = entries().flat_map(|(entry, accounts)| {
                (0..accounts.replicas()).map(move |index| (entry, index, accounts.record(index).streak))
            });
            let waiting: Vec<_> =
                streaks.filter(|(.., streak)| streak.count() > 0 && streak.not_before() > self.now).collect();
            let (entry, index, streak) = waiting.iter().find(|(.., streak)| streak.not_before() == due)?;
            let job = jobset_api::names::job(self.name, &entry.spec.name, *index);
            Some((format!("Job {job}{}", and_more(waiting.len())), *streak))
        };
        if let Some((what, streak)) = of_set.or_else(of_entry).or_else(of_index) {
            self.waits(Wait::Backoff, || {
                format!(
                    "{what} is in backoff until {due:.0}, after {} in a row",
                    counted(streak.count(), "failure")
                )
            });
        }
    }
}
