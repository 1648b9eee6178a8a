//! The only counters labelled by JobSet. Their series go some time after the set does.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

/// Long enough for a scrape to see a set that is deleted as soon as it finishes.
const LINGER: Duration = Duration::from_mins(10);

type Labels = [(&'static str, String); 2];

/// How a JobSet ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Completed,
    Failed,
    /// It failed for running past `activeDeadlineSeconds`.
    DeadlineExceeded,
}

pub(super) struct Outcomes {
    completed: Family<Labels, Counter>,
    failed: Family<Labels, Counter>,
    deadline_exceeded: Family<Labels, Counter>,
    expiry: Mutex<Expiry>,
}

#[derive(Default)]
struct Expiry {
    in_order: VecDeque<(Instant, Labels)>,
    /// A name can be used again, and then its earlier places in the queue no longer count.
    current: HashMap<Labels, Instant>,
}

impl Outcomes {
    pub(super) fn new(registry: &mut Registry) -> Self {
        Self {
            completed: super::plain(registry, "jobset_completed", "JobSets that completed"),
            failed: super::plain(registry, "jobset_failed", "JobSets that failed"),
            deadline_exceeded: super::plain(
                registry,
                "jobset_active_deadline_exceeded",
                "JobSets that failed for running past activeDeadlineSeconds",
            ),
            expiry: Mutex::default(),
        }
    }

    pub(super) fn count(&self, namespace: &str, name: &str, outcome: Outcome) {
        let labels = labels(namespace, name);
        let mut expiry = self.expiry.lock();
        expiry.current.remove(&labels);
        match outcome {
            Outcome::Completed => self.completed.get_or_create(&labels).inc(),
            Outcome::Failed => self.failed.get_or_create(&labels).inc(),
            Outcome::DeadlineExceeded => {
                self.deadline_exceeded.get_or_create(&labels).inc();
                self.failed.get_or_create(&labels).inc()
            }
        };
    }

    pub(super) fn retire(&self, namespace: &str, name: &str, now: Instant) {
        // Sweeping here as well bounds the series even if nobody scrapes.
        self.sweep(now);
        let labels = labels(namespace, name);
        if self.completed.get(&labels).is_some() || self.failed.get(&labels).is_some() {
            let mut expiry = self.expiry.lock();
            expiry.current.insert(labels.clone(), now + LINGER);
            expiry.in_order.push_back((now + LINGER, labels));
        }
    }

    pub(super) fn sweep(&self, now: Instant) {
        let mut expiry = self.expiry.lock();
        while let Some((due, labels)) = expiry.in_order.pop_front_if(|(due, _)| *due <= now) {
            if expiry.current.get(&labels) == Some(&due) {
                expiry.current.remove(&labels);
                self.completed.remove(&labels);
                self.failed.remove(&labels);
                self.deadline_exceeded.remove(&labels);
            }
        }
    }
}

fn labels(namespace: &str, name: &str) -> Labels {
    [("jobset_name", name.to_owned()), ("namespace", namespace.to_owned())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_outlives_its_set_for_a_while_or_until_the_name_is_reused() {
        let outcomes = Outcomes::new(&mut Registry::default());
        let now = Instant::now();
        for name in ["kept", "deleted", "reused"] {
            outcomes.count("ns", name, Outcome::Failed);
        }
        outcomes.retire("ns", "deleted", now);
        outcomes.retire("ns", "reused", now);
        outcomes.count("ns", "reused", Outcome::Failed);
        let counts_at = |time| {
            outcomes.sweep(time);
            ["kept", "deleted", "reused"]
                .map(|name| outcomes.failed.get(&labels("ns", name)).map(|c| c.get()))
        };
        assert_eq!(counts_at(now + LINGER / 2), [Some(1), Some(1), Some(2)]);
        assert_eq!(counts_at(now + LINGER), [Some(1), None, Some(2)]);
    }
}
