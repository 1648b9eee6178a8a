//! The journey of a request to the server and back.

use jobset_engine::Outgoing;
use jobset_memory_api::{HttpRequest, Status};
use jobset_planner::{Reply, Request, Verb};
use serde_json::Value;

use crate::Sabotage;
use crate::describe;
use crate::faults::Fault;
use crate::history::log;
use crate::oracle::{Checked, Invariant, Sender};
use crate::time::{MILLI, SECOND};
use crate::world::{Step, World};

/// A request on its way.
pub(crate) struct InFlight {
    outgoing: Outgoing,
    sender: Sender,
    /// The version of the set that its answer shows.
    set_version: Option<u64>,
}

impl World {
    pub(super) fn send(&mut self, outgoing: Outgoing, sender: Sender) {
        log!(self, Everything, "#{} sends: {}", sender.replica, describe::request(&outgoing.request));
        let delay = self.latency();
        self.after(delay, Step::Arrive(Box::new(InFlight { outgoing, sender, set_version: None })));
    }

    pub(crate) fn arrive(&mut self, mut flight: Box<InFlight>) -> Checked {
        let (sender, request) = (flight.sender, &flight.outgoing.request);
        let (at, call) = (sender.replica, HttpRequest::from(flight.outgoing.call()));
        let fault = self.request_fault(at, request);
        if let Some(fault @ (Fault::Error | Fault::LateWrite)) = fault {
            self.inject(fault);
            log!(self, Story, "FAULT {fault:?}: #{at} cannot {}", describe::request(request));
            if fault == Fault::LateWrite {
                let delay = self.random.span(50 * MILLI, 30 * SECOND);
                self.after(delay, Step::ArriveLate(Box::new((call, request.clone(), sender))));
            }
            self.reply(flight, Status::new(503, "ServiceUnavailable", "the server is unwell").to_reply());
            return Ok(());
        }

        let before = self.store.server().version();
        let mut reply = self.serve(call, request, &sender, "")?;
        let wrote = self.store.server().version() != before;
        if let Some(replica) = &mut self.replicas[at]
            && matches!(request, Request::GetSet | Request::SaveStatus(_))
            && !matches!(reply, Reply::Refused(..))
        {
            let set = self.store.set.as_ref().filter(|set| set.id == sender.set);
            flight.set_version = set.map(|set| set.stored.version);
            if wrote {
                replica.must_know = self.store.server().version();
            } else if self.sabotage == Some(Sabotage::ReadsComeFromCache)
                && let (Request::GetSet, Some(cached)) = (request, &replica.watched_set)
            {
                reply = request.decode(cached.to_json().as_bytes());
            }
        }
        match fault.filter(|_| wrote) {
            Some(Fault::CrashAfterWrite) => self.crash(at, Fault::CrashAfterWrite),
            Some(fault) => {
                self.inject(fault);
                log!(
                    self,
                    Story,
                    "FAULT {fault:?}: #{at} hears that it failed to {}",
                    describe::request(request)
                );
                (reply, flight.set_version) = (Reply::Failed("connection reset".into()), None);
            }
            None => {}
        }
        self.reply(flight, reply);
        Ok(())
    }

    /// Has the server carry out a request, and the oracle check what that wrote.
    pub(crate) fn serve(
        &mut self,
        mut call: HttpRequest,
        request: &Request,
        sender: &Sender,
        note: &str,
    ) -> Checked<Reply> {
        let (at, words) = (sender.replica, describe::request(request));
        if call.verb != Verb::Get {
            self.oracle.attempted(&words)?;
        }
        self.sabotage_call(&mut call);
        let reply = match self.store.write(|server| server.serve(call)) {
            Ok(body) => request.decode(body.as_bytes()),
            Err(status) if matches!(status.code, 400 | 405 | 415) => Reply::Failed(status.message),
            Err(status) => status.to_reply(),
        };
        match &reply {
            Reply::Failed(error) => return Err(Invariant::Model.broken(format!("{words}: {error}"))),
            Reply::Refused(refusal, _) => {
                self.oracle.refused = true;
                log!(self, Everything, "#{at} {words}{note}: {refusal:?}");
            }
            _ if describe::is_important(request) => log!(self, Story, "#{at} {words}{note}"),
            _ => log!(self, Everything, "#{at} {words}{note}"),
        }
        self.publish(Some((sender, request)))?;
        Ok(reply)
    }

    fn sabotage_call(&self, call: &mut HttpRequest) {
        let key = match self.sabotage {
            Some(Sabotage::ServerIgnoresVersions) => "resourceVersion",
            Some(Sabotage::ServerIgnoresUids) => "uid",
            Some(Sabotage::ServerListsNoPods) if call.verb == Verb::Get && call.path.ends_with("/pods") => {
                call.label_selector = Some("no-such-label".into());
                return;
            }
            _ => return,
        };
        // A write of a JobSet must name a version, so it gets the present one.
        let set =
            self.store.set.as_ref().filter(|_| key == "resourceVersion" && call.path.contains("/jobsets/"));
        for part in ["metadata", "preconditions"] {
            if let Some(condition) = call.body.get_mut(part).and_then(|part| part.get_mut(key)) {
                *condition = set.map_or(Value::Null, |set| set.stored.version.to_string().into());
            }
        }
    }

    fn reply(&mut self, flight: Box<InFlight>, reply: Reply) {
        if matches!((&flight.outgoing.request, &reply), (Request::ListEvidence(_), Reply::Failed(_))) {
            self.oracle.unlistable = true;
        }
        let delay = self.latency();
        self.after(delay, Step::Answer(flight, Box::new(reply)));
    }

    pub(crate) fn answer(&mut self, flight: InFlight, reply: Reply) -> Checked {
        let InFlight { outgoing, sender, set_version } = flight;
        let Some(replica) = &mut self.replicas[sender.replica] else { return Ok(()) };
        log!(
            self,
            Everything,
            "#{} has its answer: {}",
            sender.replica,
            describe::request(&outgoing.request)
        );
        if let Some(version) = set_version {
            replica.note_set_version(sender.set, version);
        }
        replica.is_retrying = matches!(reply, Reply::Failed(_) | Reply::Refused(..));
        replica.engine.answer(outgoing, reply, replica.now(self.now));
        self.drive(sender.replica)
    }
}
