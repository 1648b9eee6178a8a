//! A model of the agent, with the connection to its controller.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use jobset_engine::{AgentRef, Engine, Now};
use jobset_memory_api::Object;
use jobset_protocol::{Exit, Order, Process, Progress, Report, Step};

use crate::play::NAMESPACE;

pub(super) struct Agent {
    pub pod: Arc<Object>,
    report: Report,
    order: Option<Order>,
    /// How many verdicts were stored when its process was ordered to run.
    verdicts_at_start: u64,
    /// It does not connect.
    pub is_cut_off: bool,
    connection: Option<Connection>,
}

/// Messages keep their order, and those on their way are lost with the connection.
struct Connection {
    id: AgentRef,
    last_sent: Report,
    reports: VecDeque<Report>,
    orders: VecDeque<Order>,
}

impl Agent {
    pub(super) fn new(pod: Arc<Object>) -> Self {
        let report = Report { container: "main".into(), ..Report::default() };
        Self { pod, report, order: None, verdicts_at_start: 0, is_cut_off: false, connection: None }
    }

    pub(super) fn job(&self) -> String {
        self.pod.name.rsplitn(3, '-').last().unwrap().to_owned()
    }

    /// The attempt of its process, if that runs.
    pub(super) fn running(&self) -> Option<u64> {
        self.report.process.as_ref().filter(|process| process.exit.is_none()).map(|process| process.attempt)
    }

    /// Whether no message is on its way.
    pub(super) fn is_calm(&self) -> bool {
        let is_empty = |link: &Connection| {
            link.reports.is_empty() && link.orders.is_empty() && link.last_sent == self.report
        };
        self.connection.as_ref().is_some_and(is_empty)
    }

    pub(super) fn crash(&mut self, time: Timestamp) {
        self.exit(1, time);
    }

    pub(super) fn set_progress(&mut self, progress: Progress) {
        self.report.process.as_mut().unwrap().progress = progress;
    }

    pub(super) fn exit(&mut self, code: u8, time: Timestamp) {
        self.report.process.as_mut().unwrap().exit = Some(Exit { code, time, ..Exit::default() });
        self.report.busy = false;
    }

    pub(super) fn post(&mut self, order: Order) {
        if let Some(connection) = &mut self.connection {
            connection.orders.push_back(order);
        }
    }

    pub(super) fn forget_connection(&mut self) {
        self.connection = None;
    }

    pub(super) fn disconnect(&mut self, engine: &mut Engine, now: Now) {
        if let Some(connection) = self.connection.take() {
            engine.agent_disconnected(&connection.id, now);
        }
    }

    pub(super) fn talk(&mut self, engine: &mut Engine, now: Now, rng: &mut Rng, trouble: f64) {
        let mut goes_wrong = |weight: f64| rng.f64() < weight * trouble;
        if goes_wrong(0.25) {
            self.disconnect(engine, now);
        } else if goes_wrong(0.25) {
            // The controller does not notice this one.
            self.forget_connection();
        }
        let Some(link) = &mut self.connection else {
            if !goes_wrong(2.0) && !self.is_cut_off {
                let (last_sent, uid) = (self.report.clone(), self.pod.uid.clone());
                let id = engine.agent_connected(NAMESPACE, uid, last_sent.clone(), now);
                self.connection = id.map(|id| Connection {
                    id,
                    last_sent,
                    reports: VecDeque::new(),
                    orders: VecDeque::new(),
                });
            }
            return;
        };
        if link.last_sent != self.report || goes_wrong(1.0) {
            link.last_sent = self.report.clone();
            link.reports.push_back(self.report.clone());
        }
        while !goes_wrong(2.0)
            && let Some(report) = link.reports.pop_front()
        {
            engine.agent_heard(&link.id, Some(report), now);
        }
        while !goes_wrong(2.0)
            && let Some(order) = link.orders.pop_front()
        {
            self.report.attempt = self.report.attempt.max(Some(order.attempt));
            self.order = Some(order);
        }
    }

    /// Obeys its order. Returns the attempt of a process that it starts.
    pub(super) fn work(&mut self, now: Timestamp, stored_verdicts: u64, rng: &mut Rng) -> Option<u64> {
        let Order { attempt, step, .. } = *self.order.as_ref()?;
        if let Some(own) = self.running() {
            if own < attempt || step == Step::Stop {
                assert!(
                    stored_verdicts > self.verdicts_at_start,
                    "{} is stopped with no verdict stored",
                    self.pod.name
                );
                self.report.process.as_mut()?.told_to_stop.get_or_insert(now);
                if rng.bool() {
                    self.exit(143, now);
                }
            }
            return None;
        }
        let is_new = self.report.process.as_ref().is_none_or(|process| process.attempt < attempt);
        (step == Step::Run && is_new).then(|| {
            self.report.process = Some(Process { attempt, ..Process::default() });
            (self.report.busy, self.verdicts_at_start) = (true, stored_verdicts);
            attempt
        })
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {:?}, told {:?}",
            self.pod.name,
            self.report,
            self.order.as_ref().map(|order| (order.attempt, order.step))
        )
    }
}
