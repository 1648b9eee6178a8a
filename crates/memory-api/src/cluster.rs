//! The server with one controller on it, whose requests and watches take no time.

use std::sync::Arc;

use jiff::Timestamp;
use jobset_engine::{Config, Engine, Event, Now, Output, Watch, WatchEvent as Shown};
use jobset_planner::{Reply, Request, Saved, Uid};

use crate::{Object, Server, WatchEvent};

/// Far more passes in a row than the largest set needs.
const MAX_PASSES: u32 = 10_000;

/// Answers a request in the server's place, or lets it through with `None`.
pub type Interceptor = Box<dyn FnMut(&Request) -> Option<Reply>>;

/// A server, and an engine that leads.
#[non_exhaustive]
pub struct Cluster {
    /// Its clock is the engine's too. Leave its events to the cluster, which passes them on.
    pub server: Server,
    /// The controller.
    pub engine: Engine,
    /// The watches that are behind. Their events wait until they are taken off this list.
    pub stalled: Vec<Watch>,
    /// Sees each request first.
    pub interceptor: Option<Interceptor>,
    config: Config,
    watching: Vec<Watch>,
    undelivered: Vec<(Watch, Shown<Arc<Object>>)>,
    /// The writes that the callback of [`Self::settle`] has not been shown.
    writes: Vec<WatchEvent>,
}

/// Something that the controller did.
#[derive(Debug)]
#[non_exhaustive]
pub enum Activity {
    /// It sent a request, and got this reply.
    Request(Request, Reply),
    /// It knows that a status is stored.
    Saved(Saved),
    /// It recorded a Kubernetes Event.
    Event(Event),
    /// It gave an order to the supervisor's agent in the pod with this UID.
    Order(Uid, jobset_protocol::Order),
}

/// A bug in the controller.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    /// With the panic's message.
    #[error("the planner panicked: {0}")]
    Panicked(String),
    /// Each pass leads to another.
    #[error("the controller does not come to rest")]
    NeverSettles,
}

impl Cluster {
    /// Starts a controller on what the server holds.
    pub fn new(server: Server, mut config: Config) -> Self {
        config.debounce = false;
        let mut cluster = Self {
            server,
            engine: Engine::new(config),
            stalled: Vec::new(),
            interceptor: None,
            config,
            watching: Vec::new(),
            undelivered: Vec::new(),
            writes: Vec::new(),
        };
        cluster.restart_controller();
        cluster
    }

    /// Replaces the controller with a new process, which knows only what it lists.
    pub fn restart_controller(&mut self) {
        self.engine = Engine::new(self.config);
        self.writes.extend(self.server.take_events());
        self.undelivered.clear();
        self.watching.clear();
        for &watch in Watch::ALL {
            self.start_watch(watch);
        }
        self.engine.take_over(self.now());
    }

    /// The server's time, as the engine takes it.
    pub fn now(&self) -> Now {
        Now::at(self.server.now)
    }

    /// When the next pass is due if nothing else happens.
    pub fn next_wake(&self) -> Option<Timestamp> {
        self.engine.next_alarm().map(|alarm| self.now().wall_at(alarm))
    }

    /// Passes the server's latest writes on to the watches.
    pub fn deliver(&mut self) {
        for write in self.server.take_events() {
            self.undelivered.extend(write.as_watched().filter(|(watch, _)| self.watching.contains(watch)));
            self.writes.push(write);
        }
        for (watch, event) in std::mem::take(&mut self.undelivered) {
            if self.stalled.contains(&watch) {
                self.undelivered.push((watch, event));
            } else {
                self.show(watch, event);
            }
        }
    }

    /// Delivers the latest writes, and runs the next pass to its end. `None` if none is due.
    pub fn pass(&mut self) -> Result<Option<Vec<Activity>>, ClusterError> {
        self.deliver();
        let now = self.now();
        let started = self.engine.start_pass(now);
        let mut activities = Vec::new();
        while let Some(output) = self.engine.next_output() {
            match output {
                Output::Send(outgoing) => {
                    let intercepted = self.interceptor.as_mut().and_then(|answer| answer(&outgoing.request));
                    let reply =
                        intercepted.unwrap_or_else(|| self.server.answer(&outgoing.request, &outgoing.set));
                    activities.push(Activity::Request(outgoing.request.clone(), reply.clone()));
                    self.engine.answer(outgoing, reply, now);
                }
                Output::StartWatch(watch) => self.start_watch(watch),
                Output::Saved(_, saved) => activities.push(Activity::Saved(saved)),
                Output::Event(event) => activities.push(Activity::Event(event)),
                Output::Order(pod, order) => activities.push(Activity::Order(pod, order)),
                Output::PassEnded(end) => {
                    if let Some(message) = end.panic {
                        return Err(ClusterError::Panicked(message));
                    }
                }
                _ => {}
            }
        }
        Ok(started.map(|_| activities))
    }

    /// Runs passes until none is due at this moment. Before each, `react` plays the rest of
    /// Kubernetes: it is shown the writes since its last call, its own too, until it makes no more.
    pub fn settle(
        &mut self,
        mut react: impl FnMut(&mut Server, &[WatchEvent]),
    ) -> Result<Vec<Activity>, ClusterError> {
        let mut activities = Vec::new();
        for _ in 0..MAX_PASSES {
            self.deliver();
            let writes = std::mem::take(&mut self.writes);
            if !writes.is_empty() {
                react(&mut self.server, &writes);
                continue;
            }
            match self.pass()? {
                Some(more) => activities.extend(more),
                None => return Ok(activities),
            }
        }
        Err(ClusterError::NeverSettles)
    }

    fn start_watch(&mut self, watch: Watch) {
        self.watching.push(watch);
        self.show(watch, Shown::ListStarted);
        for object in self.server.list_for(watch) {
            self.show(watch, Shown::Applied(object));
        }
        self.show(watch, Shown::ListEnded);
    }

    fn show(&mut self, watch: Watch, event: Shown<Arc<Object>>) {
        let mut json = String::new();
        let event = event.map(|object| json = object.to_json());
        self.engine.observe_json(watch, event.map(|()| json.as_str()), self.now());
    }
}
