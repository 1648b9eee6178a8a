//! A pass, and the journey of its requests to the server and back.

use std::sync::Arc;

use jobset_api::JobSet;
use jobset_planner::{Change, Next, Reply, Request, Verb};
use jobset_queue::{Ending, Report};

use super::uptime;
use crate::Sabotage;
use crate::cluster::{Answer, Id, Server};
use crate::describe;
use crate::faults::Fault;
use crate::history::tell;
use crate::oracle::{Checked, Invariant, Sender};
use crate::time::{MILLI, SECOND, micros, timestamp};
use crate::world::{Step, World};

pub(super) struct Pass {
    /// The requests that have no answer yet.
    open: usize,
    /// Some were left for the next pass.
    cut: bool,
}

/// A request on its way.
#[derive(Clone)]
pub(crate) struct Flight {
    request: Request,
    set: Arc<JobSet>,
    sender: Sender,
    /// Its sender has given up on it.
    abandoned: bool,
}

impl World {
    pub(super) fn begin_pass(&mut self, at: usize, id: Id) {
        let Some(replica) = &mut self.replicas[at] else { return };
        let clock = self.now + replica.skew;
        let mut flights = Vec::new();
        if let Some(slot) = replica.slots.get_mut(&id)
            && let Some(set) = slot.tracker.set().cloned()
        {
            slot.planned = true;
            let (told, duty, jobs_seen) = (slot.told, slot.duty, slot.jobs_seen);
            let sender = Sender { replica: at, set: id, step: self.steps, clock, told, duty, jobs_seen };
            let fast = if self.sabotage == Some(Sabotage::PlannerClockRunsFast) { SECOND } else { 0 };
            let plan = slot.tracker.plan(&self.settings, timestamp(clock + fast * (self.steps % 2) as i64));
            let flight = |request| Flight { request, set: set.clone(), sender, abandoned: false };
            flights.extend(plan.requests.into_iter().map(flight));
        }
        // The controller leaves the tail of a long pass to the next one.
        let cut = flights.len() > 1
            && matches!(
                flights.last().map(|flight| &flight.request),
                Some(
                    Request::CreateJob(_)
                        | Request::EditJob(..)
                        | Request::OpenJob(_)
                        | Request::DeleteJob(_)
                )
            )
            && self.dice.percent(5);
        flights.truncate(flights.len() - usize::from(cut));
        replica.passes.insert(id, Pass { open: 0, cut });
        self.proceed(at, id, flights);
    }

    /// Sends further requests of a pass, and ends it when none is open.
    fn proceed(&mut self, at: usize, id: Id, flights: Vec<Flight>) {
        let sent = flights.len();
        for flight in flights {
            tell!(self, Everything, "#{at} sends: {}", describe::request(&flight.request));
            let delay = self.latency();
            self.after(delay, Step::Arrive(Box::new(flight)));
        }
        let Some(replica) = &mut self.replicas[at] else { return };
        let Some(pass) = replica.passes.get_mut(&id) else { return };
        pass.open += sent;
        if pass.open > 0 {
            return;
        }
        let cut = pass.cut;
        replica.passes.remove(&id);
        let (next, time) =
            replica.slots.get_mut(&id).map_or((Next::Idle, None), |slot| slot.tracker.finish());
        replica.change(id, self.now, |_| (next == Next::Soon).then_some(Change::Progress));
        let time = time.filter(|_| self.sabotage != Some(Sabotage::QueueDropsTimers));
        let report = Report {
            ending: match next {
                _ if self.sabotage == Some(Sabotage::QueueNeverRetries) => Ending::Clean,
                Next::Error => Ending::Errored,
                Next::Refused => Ending::Refused,
                _ => Ending::Clean,
            },
            again: cut || next == Next::Now,
            timer: time.map(|time| uptime(micros(time) - replica.skew)),
            size: 1,
        };
        replica.queue.done(&id, report, uptime(self.now));
    }

    pub(crate) fn arrive(&mut self, flight: Box<Flight>) -> Checked {
        let (at, words) = (flight.sender.replica, describe::request(&flight.request));
        let mishap = if flight.abandoned { None } else { self.mishap(at, &flight.request) };
        if let Some(fault @ (Fault::Error | Fault::LateWrite)) = mishap {
            self.inject(fault);
            tell!(self, Story, "FAULT {fault:?}: #{at} cannot {words}");
            if fault == Fault::LateWrite {
                let delay = self.dice.span(50 * MILLI, 30 * SECOND);
                self.after(delay, Step::Arrive(Box::new(Flight { abandoned: true, ..*flight.clone() })));
            }
            drop(words);
            self.reply(flight, Reply::from_error(503, "ServiceUnavailable", "the server is unwell"));
            return Ok(());
        }

        let call = flight.request.call(&flight.set);
        let writes = call.verb != Verb::Get;
        if writes {
            self.oracle.attempted(&words)?;
        }
        let server =
            Server { store: &mut self.store, now: self.now, quota: self.quota, sabotage: self.sabotage };
        let mut reply = match server.serve(call) {
            Answer::Json(body) => flight.request.decode(body.as_bytes()),
            Answer::Set(set) => Reply::Set(Box::new(JobSet::clone(&set))),
            Answer::Error(code, reason, message) => Reply::from_error(code, reason, message),
            Answer::Unmodelled => return Err(Invariant::Model.broken(format!("the server cannot {words}"))),
        };
        let late = if flight.abandoned { " (landing late)" } else { "" };
        match &reply {
            Reply::Failed(error) => return Err(Invariant::Model.broken(format!("{words}: {error}"))),
            Reply::Refused(refusal, _) => {
                self.oracle.refused = true;
                tell!(self, Everything, "#{at} {words}{late}: {refusal:?}");
            }
            _ if describe::is_telling(&flight.request) => tell!(self, Story, "#{at} {words}{late}"),
            _ => tell!(self, Everything, "#{at} {words}{late}"),
        }
        let wrote = !self.store.changes.is_empty();
        if let (Request::SaveStatus(_), true, Some(replica)) =
            (&flight.request, wrote && !flight.abandoned, &mut self.replicas[at])
        {
            replica.slots.entry(flight.sender.set).and_modify(|slot| slot.duty = self.store.version);
        }
        self.publish(Some((&flight.sender, &flight.request)))?;
        match mishap.filter(|_| wrote) {
            Some(Fault::CrashAfterWrite) => self.crash(at, Fault::CrashAfterWrite),
            Some(fault) => {
                self.inject(fault);
                tell!(self, Story, "FAULT {fault:?}: #{at} hears that it failed to {words}");
                reply = Reply::Failed("connection reset".into());
            }
            None => {}
        }
        drop(words);
        if !flight.abandoned {
            self.reply(flight, reply);
        }
        Ok(())
    }

    fn reply(&mut self, flight: Box<Flight>, reply: Reply) {
        if matches!((&flight.request, &reply), (Request::ListEvidence(_), Reply::Failed(_))) {
            self.oracle.unlistable = true;
        }
        let delay = self.latency();
        self.after(delay, Step::Answer(flight, Box::new(reply)));
    }

    pub(crate) fn answer(&mut self, flight: Flight, mut reply: Reply) {
        let Flight { request, set, sender, .. } = flight;
        let Some(replica) = &mut self.replicas[sender.replica] else { return };
        tell!(self, Everything, "#{} has its answer: {}", sender.replica, describe::request(&request));
        let mut requests = Vec::new();
        if let Some(slot) = replica.slots.get_mut(&sender.set) {
            match &mut reply {
                Reply::Version(version) => slot.note_version(Some(version)),
                Reply::Set(fresh) if self.sabotage == Some(Sabotage::ReadsComeFromCache) => {
                    **fresh = JobSet::clone(slot.tracker.set().unwrap_or(&set));
                }
                Reply::Set(fresh) if Id::of_set(fresh) == sender.set => {
                    slot.note_version(fresh.metadata.resource_version.as_deref());
                }
                _ => {}
            }
            requests = slot.tracker.settle(request, reply, timestamp(self.now + replica.skew)).requests;
        }
        replica.passes.entry(sender.set).and_modify(|pass| pass.open -= 1);
        let flight = |request| Flight { request, set: set.clone(), sender, abandoned: false };
        self.proceed(sender.replica, sender.set, requests.into_iter().map(flight).collect());
        self.dispatch(sender.replica);
    }
}
