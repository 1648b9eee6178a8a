//! Prometheus metrics. Label values are `&'static str`, so that no input can add a series.

mod outcomes;
mod server;

use std::{
    fmt,
    time::{Duration, Instant},
};

use jobset_api::{Action, CauseKind, TimeState};
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

use self::outcomes::Outcomes;
pub(crate) use self::{outcomes::Outcome, server::MetricsServer};
use crate::{cache_sync::CacheSync, lease::Leadership};

type By<const N: usize, M> = Family<[(&'static str, &'static str); N], M>;

/// The value of the label `controller`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reconciler {
    JobSet,
    /// The repair of misplaced followers.
    Pod,
}

impl Reconciler {
    fn labels(self) -> [(&'static str, &'static str); 1] {
        match self {
            Self::JobSet => [("controller", "jobset")],
            Self::Pod => [("controller", "pod")],
        }
    }
}

/// The actions that restart something, each with its value of the label `action`.
const RESTARTS: [(Action, &str); 6] = [
    (Action::RestartJobSet, "RestartJobSet"),
    (Action::RestartJobSetAndIgnoreMaxRestarts, "RestartJobSetAndIgnoreMaxRestarts"),
    (Action::RestartReplicatedJob, "RestartReplicatedJob"),
    (Action::RestartReplicatedJobAndIgnoreMaxRestarts, "RestartReplicatedJobAndIgnoreMaxRestarts"),
    (Action::RestartJob, "RestartJob"),
    (Action::RestartJobAndIgnoreMaxRestarts, "RestartJobAndIgnoreMaxRestarts"),
];

/// With their values of the label `cause`.
const CAUSES: [(CauseKind, &str); 5] = [
    (CauseKind::Node, "Node"),
    (CauseKind::Disruption, "Disruption"),
    (CauseKind::Deletion, "Deletion"),
    (CauseKind::OutOfMemory, "OutOfMemory"),
    (CauseKind::Exit, "Exit"),
];

/// With their values of the label `state`.
const TIME_STATES: [(TimeState, &str); 4] = [
    (TimeState::Queued, "queued"),
    (TimeState::Starting, "starting"),
    (TimeState::Running, "running"),
    (TimeState::Recovering, "recovering"),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, prometheus_client::encoding::EncodeLabelSet)]
struct RequestLabels {
    verb: &'static str,
    /// 0 if no answer came.
    code: u16,
}

pub(crate) struct Metrics {
    outcomes: Outcomes,
    pass_errors: By<1, Counter>,
    pass_time: By<1, Histogram>,
    restarts: By<1, Counter>,
    restart_causes: By<1, Counter>,
    recovery: Histogram,
    time_spent: By<1, Counter>,
    failed_indexes: Counter,
    sets: By<1, Gauge>,
    requests: Family<RequestLabels, Counter>,
    queue_depth: By<1, Gauge>,
    queue_arrivals: By<2, Counter>,
    queue_wait: Histogram,
    event_time: By<1, Histogram>,
    leader: Gauge,
    leadership: Leadership,
    caches_synced: Gauge,
    caches: CacheSync,
    registry: Registry,
}

impl Metrics {
    pub(crate) fn new(leadership: Leadership, caches: CacheSync) -> Self {
        let mut registry = Registry::default();
        let r = &mut registry;
        let metrics = Self {
            outcomes: Outcomes::new(r),
            pass_errors: plain(r, "controller_runtime_reconcile_errors", "Passes that met an error"),
            pass_time: add(
                r,
                "controller_runtime_reconcile_time_seconds",
                "The length of a pass, its writes included",
                By::new_with_constructor(milliseconds_to_minutes),
            ),
            restarts: plain(r, "jobset_restarts", "Restarts, by the action that caused them"),
            restart_causes: plain(
                r,
                "jobset_restart_causes",
                "Restarts, by what happened to the pod at fault",
            ),
            recovery: add(
                r,
                "jobset_recovery_seconds",
                "The time from a failure until the JobSet is ready again",
                Histogram::new(exponential_buckets(1.0, 2.0, 13)),
            ),
            time_spent: plain(
                r,
                "jobset_time_spent_seconds",
                "Time that JobSets have spent in a state, added when it ends",
            ),
            failed_indexes: plain(r, "jobset_failed_indexes", "Indexes that were failed for good"),
            sets: plain(r, "jobset_sets", "JobSets, by phase"),
            requests: plain(r, "jobset_api_requests", "Requests to the API server; code 0 got no answer"),
            queue_depth: plain(r, "jobset_queue_depth", "JobSets in each lane of the queue"),
            queue_arrivals: plain(r, "jobset_queue_arrivals", "Arrivals in each lane, by their cause"),
            queue_wait: add(
                r,
                "jobset_queue_wait_seconds",
                "How long a JobSet with work waited for a worker",
                milliseconds_to_minutes(),
            ),
            event_time: add(
                r,
                "jobset_event_handling_seconds",
                "The time taken to apply one watch event to the caches and the queue",
                By::new_with_constructor(|| Histogram::new(exponential_buckets(1e-6, 4.0, 10))),
            ),
            leader: plain(r, "jobset_leader", "1 on the replica that leads"),
            leadership,
            caches_synced: plain(r, "jobset_caches_synced", "1 while this replica's caches are filled"),
            caches,
            registry,
        };
        // A rate misses the first count of a counter that did not start at 0.
        for reconciler in [Reconciler::JobSet, Reconciler::Pod] {
            metrics.pass_errors.get_or_create_owned(&reconciler.labels());
            metrics.pass_time.get_or_create_owned(&reconciler.labels());
        }
        for (_, action) in RESTARTS {
            metrics.restarts.get_or_create_owned(&[("action", action)]);
        }
        for (_, cause) in CAUSES {
            metrics.restart_causes.get_or_create_owned(&[("cause", cause)]);
        }
        for (_, state) in TIME_STATES {
            metrics.time_spent.get_or_create_owned(&[("state", state)]);
        }
        metrics
    }

    pub(crate) fn time_spent(&self, state: TimeState, seconds: u64) {
        if let Some((_, label)) = TIME_STATES.iter().find(|(known, _)| *known == state) {
            self.time_spent.get_or_create(&[("state", label)]).inc_by(seconds);
        }
    }

    pub(crate) fn pass(&self, reconciler: Reconciler, took: Duration, failed: bool) {
        self.pass_time.get_or_create(&reconciler.labels()).observe(took.as_secs_f64());
        if failed {
            self.pass_errors.get_or_create(&reconciler.labels()).inc();
        }
    }

    /// Call once the terminal status has been saved, or a conflict would count twice.
    pub(crate) fn finished(&self, namespace: &str, name: &str, outcome: Outcome) {
        self.outcomes.count(namespace, name, outcome);
    }

    /// Lets the series of a deleted JobSet expire.
    pub(crate) fn deleted(&self, namespace: &str, name: &str) {
        self.outcomes.retire(namespace, name, Instant::now());
    }

    pub(crate) fn restarted(&self, action: Action, cause: CauseKind) {
        if let Some(&(_, cause)) = CAUSES.iter().find(|(known, _)| *known == cause) {
            self.restart_causes.get_or_create(&[("cause", cause)]).inc();
        }
        if let Some(&(_, action)) = RESTARTS.iter().find(|(restart, _)| *restart == action) {
            self.restarts.get_or_create(&[("action", action)]).inc();
        }
    }

    pub(crate) fn recovered(&self, since_failure: Duration) {
        self.recovery.observe(since_failure.as_secs_f64());
    }

    pub(crate) fn indexes_failed(&self, count: u64) {
        self.failed_indexes.inc_by(count);
    }

    /// `from` is `None` for a set that is new to us, and `to` for one that is gone.
    pub(crate) fn phase_changed(&self, from: Option<&'static str>, to: Option<&'static str>) {
        for (phase, change) in [(from, -1), (to, 1)] {
            if let Some(phase) = phase {
                self.sets.get_or_create(&[("phase", phase)]).inc_by(change);
            }
        }
    }

    pub(crate) fn queue_depth(&self, lane: &'static str, depth: usize) {
        self.queue_depth.get_or_create(&[("lane", lane)]).set(depth.try_into().unwrap_or(i64::MAX));
    }

    pub(crate) fn queue_arrival(&self, lane: &'static str, event: &'static str) {
        self.queue_arrivals.get_or_create(&[("lane", lane), ("event", event)]).inc();
    }

    pub(crate) fn queue_wait(&self, waited: Duration) {
        self.queue_wait.observe(waited.as_secs_f64());
    }

    pub(crate) fn event_handled(&self, kind: &'static str, took: Duration) {
        self.event_time.get_or_create(&[("kind", kind)]).observe(took.as_secs_f64());
    }

    pub(crate) fn api_request(&self, verb: &'static str, code: Option<u16>) {
        self.requests.get_or_create(&RequestLabels { verb, code: code.unwrap_or(0) }).inc();
    }

    /// Everything, as OpenMetrics text.
    fn encode(&self) -> Result<String, fmt::Error> {
        self.outcomes.sweep(Instant::now());
        self.leader.set(self.leadership.is_held().into());
        self.caches_synced.set(self.caches.is_synced().into());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}

fn milliseconds_to_minutes() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 2.0, 18))
}

/// Registers `metric`. A counter's name gains `_total`.
fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn plain<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    add(registry, name, help, M::default())
}
