//! What the engine tells, as logs, traces, Events and metrics.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jobset_api::Phase;
use jobset_engine::{Metric, Outgoing, PassEnd, PassId, SetRef};
use jobset_planner::Saved;
use jobset_retry::Ruling;
use tracing::{Span, error, info, info_span, warn};

use super::events::{Event, Recorder, Subject};
use crate::metrics::{Metrics, Outcome, Reconciler};

pub(super) struct Reporter {
    metrics: Arc<Metrics>,
    recorder: Recorder,
    /// The passes under way that have done something. The others are not worth a trace.
    passes: HashMap<PassId, PassLog>,
}

struct PassLog {
    span: Span,
    has_warned: bool,
}

impl Reporter {
    pub(super) fn new(metrics: Arc<Metrics>, recorder: Recorder) -> Self {
        Self { metrics, recorder, passes: HashMap::new() }
    }

    pub(super) fn span_of(&mut self, outgoing: &Outgoing) -> Span {
        let meta = &outgoing.set.metadata;
        let [namespace, name] = [&meta.namespace, &meta.name].map(|text| text.as_deref().unwrap_or_default());
        self.span(outgoing.pass, namespace, name).clone()
    }

    fn span(&mut self, pass: PassId, namespace: &str, name: &str) -> &Span {
        let start =
            || PassLog { span: info_span!(parent: None, "reconcile", namespace, name), has_warned: false };
        &self.passes.entry(pass).or_insert_with(start).span
    }

    /// One warning a pass, however many of its requests fail.
    pub(super) fn request_failed(&mut self, pass: PassId, error: &str) {
        if let Some(log) = self.passes.get_mut(&pass)
            && !log.has_warned
        {
            warn!(error, "a request failed; it will be tried again");
            log.has_warned = true;
        }
    }

    pub(super) fn event(&mut self, event: jobset_engine::Event) {
        let jobset_engine::Event { pass, set, warning, reason, note, repeats, .. } = event;
        self.span(pass, &set.namespace, &set.name).in_scope(|| info!(reason, "{note}"));
        let subject =
            Subject { namespace: (*set.namespace).into(), name: (*set.name).into(), uid: (*set.uid).into() };
        self.recorder.record(Event { subject, warning, reason, note, folds: repeats });
    }

    pub(super) fn pass_ended(&mut self, end: &PassEnd, took: Duration) {
        if let Some(panic) = &end.panic {
            error!(uid = &*end.set, panic, "a pass panicked; please report this");
        }
        self.passes.remove(&end.pass);
        self.metrics.pass(Reconciler::JobSet, took, end.failed);
    }

    pub(super) fn saved(&self, set: &SetRef, saved: &Saved) {
        for verdict in &saved.verdicts {
            if let Some(action) = verdict.restart() {
                self.metrics.restarted(action, verdict.kind);
            } else if matches!(verdict.ruling, Ruling::FailIndex(_)) {
                self.metrics.indexes_failed(1);
            }
        }
        if let Some(phase) = saved.finished {
            let outcome = if phase == Phase::Completed {
                Outcome::Completed
            } else if saved.deadline_exceeded {
                Outcome::DeadlineExceeded
            } else {
                Outcome::Failed
            };
            self.metrics.finished(&set.namespace, &set.name, outcome);
        }
        if let Some((state, seconds)) = saved.time_spent {
            self.metrics.time_spent(state, seconds);
        }
        if let Some(time) = saved.recovered {
            self.metrics.recovered(time.try_into().unwrap_or_default());
        }
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    pub(super) fn metric(&self, metric: Metric) {
        match metric {
            Metric::PhaseChanged(from, to) => self.metrics.phase_changed(from.map(label), to.map(label)),
            Metric::SetDeleted(set) => self.metrics.deleted(&set.namespace, &set.name),
            Metric::Queued(lane, cause) => self.metrics.queue_arrival(lane.name(), cause),
            Metric::Waited(time) => self.metrics.queue_wait(time),
            _ => {}
        }
    }
}

fn label(phase: Phase) -> &'static str {
    match phase {
        Phase::Pending => "Pending",
        Phase::Running => "Running",
        Phase::Restarting => "Restarting",
        Phase::Suspended => "Suspended",
        Phase::Completed => "Completed",
        Phase::Failed => "Failed",
    }
}
