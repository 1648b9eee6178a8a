//! The engine behind a lock, on the process's clocks.

use std::{collections::BTreeMap, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use jiff::Timestamp;
use jobset_engine::{Config, Decoded, Engine, Now, Outgoing, Output, View, Watch, WatchEvent};
use jobset_planner::Reply;
use jobset_queue::Lane;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};
use tracing::{Instrument, warn};

use super::{agents::Orders, events::Recorder, exchange, report::Reporter};
use crate::context::Context;

/// No sleep is longer, so that no timer can overflow the clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

pub(super) struct Driver {
    pub context: Context,
    pub orders: Orders,
    /// Where the engine's uptime starts.
    origin: Instant,
    state: Mutex<State>,
    /// Tells the task that starts passes that a list or a pass has ended, or that the queue has changed.
    stirred: Notify,
    /// For each of [`Watch::ON_DEMAND`], what starts it.
    demands: BTreeMap<Watch, Notify>,
}

struct State {
    engine: Engine,
    reporter: Reporter,
}

impl Driver {
    pub(super) fn new(context: Context, config: Config, recorder: Recorder) -> Self {
        let reporter = Reporter::new(context.metrics.clone(), recorder);
        let state = Mutex::new(State { engine: Engine::new(config), reporter });
        let demands = Watch::ON_DEMAND.iter().map(|watch| (*watch, Notify::new())).collect();
        Self {
            context,
            demands,
            orders: Orders::default(),
            origin: Instant::now(),
            state,
            stirred: Notify::new(),
        }
    }

    pub(super) fn observe<T: View>(self: &Arc<Self>, event: WatchEvent<Decoded<T>>) {
        let now = self.now();
        let may_sync = matches!(event, WatchEvent::ListEnded | WatchEvent::Unavailable);
        let mut state = self.state.lock();
        let before = outlook(&state.engine);
        state.engine.observe(event, now);
        // With no room for a pass, the queue is looked at when one ends.
        if may_sync || (outlook(&state.engine) != before && state.engine.has_room()) {
            self.stirred.notify_one();
        }
        self.carry_out(&mut state);
        self.context.metrics.event_handled(T::WATCH.spec().label, self.since(now));
    }

    /// For the thread that serves agents. Nothing that it tells the engine leads to a request at once.
    pub(super) fn tell<T>(self: &Arc<Self>, news: impl FnOnce(&mut Engine, Now) -> T) -> T {
        let mut state = self.state.lock();
        let before = outlook(&state.engine);
        let answer = news(&mut state.engine, self.now());
        if outlook(&state.engine) != before {
            self.stir();
        }
        self.carry_out(&mut state);
        answer
    }

    pub(super) fn stir(&self) {
        self.stirred.notify_one();
    }

    pub(super) fn take_over(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.engine.take_over(self.now());
        self.carry_out(&mut state);
    }

    /// Returns whether a pass was due.
    pub(super) fn start_pass(self: &Arc<Self>) -> bool {
        let mut state = self.state.lock();
        let now = self.now();
        let pass = state.engine.start_pass(now);
        if let Some(pass) = &pass {
            state.engine.plan_took(pass, self.since(now));
        }
        self.carry_out(&mut state);
        pass.is_some()
    }

    /// Brings the queue's gauges up to date, and says when a pass is next due.
    pub(super) fn before_sleep(&self) -> Instant {
        let engine = &self.state.lock().engine;
        for lane in Lane::ALL {
            self.context.metrics.queue_depth(lane.name(), engine.queue_depth(lane));
        }
        let latest = self.origin.elapsed() + LONGEST_SLEEP;
        self.origin + engine.next_alarm().unwrap_or(latest).min(latest)
    }

    pub(super) fn stop(&self) {
        self.state.lock().engine.stop();
    }

    /// Only one task may wait on this.
    pub(super) async fn stirred(&self) {
        self.stirred.notified().await;
    }

    /// Returns once the engine wants this watch, which for most is at once.
    pub(super) async fn until_needed(&self, watch: Watch) {
        if let Some(demand) = self.demands.get(&watch) {
            demand.notified().await;
        }
    }

    pub(super) async fn wait_until(&self, holds: impl Fn(&Engine) -> bool) {
        while !holds(&self.state.lock().engine) {
            self.stirred().await;
        }
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn carry_out(self: &Arc<Self>, State { engine, reporter }: &mut State) {
        while let Some(output) = engine.next_output() {
            match output {
                Output::Send(outgoing) => {
                    let span = reporter.span_of(&outgoing);
                    tokio::spawn(self.clone().send(outgoing).instrument(span));
                }
                Output::Order(pod, order) => self.orders.send(&pod, order),
                Output::StartWatch(watch) => {
                    if let Some(demand) = self.demands.get(&watch) {
                        demand.notify_one();
                    }
                }
                Output::Event(event) => reporter.event(event),
                Output::Saved(set, saved) => reporter.saved(&set, &saved),
                Output::PassEnded(end) => {
                    reporter.pass_ended(&end, self.origin.elapsed().saturating_sub(end.started));
                    self.stirred.notify_one();
                }
                Output::Ignored(watch, object) => {
                    let (kind, namespace, name) =
                        (watch.spec().label, &object.identity.namespace, &object.identity.name);
                    warn!(
                        kind,
                        namespace,
                        name,
                        error = object.error,
                        "ignoring a version that does not decode"
                    );
                }
                Output::Metric(metric) => reporter.metric(metric),
                _ => {}
            }
        }
    }

    async fn send(self: Arc<Self>, outgoing: Outgoing) {
        // Building a body and reading an answer are the planner's code. A pass whose request is never
        // answered would never end.
        let exchange = AssertUnwindSafe(exchange::send(&self.context.client, &outgoing)).catch_unwind();
        let reply =
            exchange.await.unwrap_or_else(|_| Reply::Failed("a bug in the controller; see its log".into()));
        let mut state = self.state.lock();
        if let Reply::Failed(error) = &reply {
            state.reporter.request_failed(outgoing.pass, error);
        }
        state.engine.answer(outgoing, reply, self.now());
        self.carry_out(&mut state);
    }

    fn now(&self) -> Now {
        Now::new(Timestamp::now(), self.origin.elapsed())
    }

    fn since(&self, then: Now) -> Duration {
        self.origin.elapsed().saturating_sub(then.uptime)
    }
}

/// While this stays the same, events give no reason to look at the queue.
fn outlook(engine: &Engine) -> impl PartialEq + use<> {
    (engine.next_alarm(), Lane::ALL.map(|lane| engine.queue_depth(lane)))
}
