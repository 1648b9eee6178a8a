//! What goes wrong for the controller.

use jobset_engine::Watch;

use jobset_planner::Request;

use crate::Seen;
use crate::cluster::{Change, Object};
use crate::describe::is_turning_point;
use crate::history::log;
use crate::random::Random;

use crate::time::{MILLI, Micros, SECOND};
use crate::world::{Step, World};

/// A fault that the simulator injects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fault {
    /// The process dies after a write, before it hears the answer.
    CrashAfterWrite,
    /// A request is answered with an error and has no effect.
    Error,
    /// A write succeeds but reports an error.
    LostAnswer,
    /// A request reports an error and takes effect up to half a minute later.
    LateWrite,
    /// The process dies at any moment.
    Crash,
    /// One watch stands still for up to a minute.
    Lag,
    /// One watch loses its events for up to a minute, and then lists again.
    LostEvents,
    /// One watch sends its last events again.
    RepeatedEvents,
    /// One watch lists again at once.
    Relist,
    /// Another replica takes the lease while the leader goes on for up to half a minute.
    TwoLeaders,
    /// The lease passes to a standby whose watches have stood still.
    StaleTakeover,
    /// A replica's wall clock jumps by up to ten minutes, either way.
    ClockJump,
}

use Fault::*;

impl Fault {
    /// Every fault.
    pub(crate) const ALL: [Self; 12] = [
        CrashAfterWrite,
        Error,
        LostAnswer,
        LateWrite,
        Crash,
        Lag,
        LostEvents,
        RepeatedEvents,
        Relist,
        TwoLeaders,
        StaleTakeover,
        ClockJump,
    ];

    fn strikes_a_request(self) -> bool {
        self <= LateWrite
    }
}

/// The watches that faults strike, each as often as it is listed.
const WATCHES: [Watch; 11] = {
    use Watch::*;
    [JobSets, JobSets, JobSets, Jobs, Jobs, Jobs, Jobs, Pods, Pods, Services, Nodes]
};

/// The kinds of request that a run can aim its faults at.
const TARGETS: [fn(&Request) -> bool; 7] = [
    |request| matches!(request, Request::SaveStatus(save) if is_turning_point(save)),
    |request| matches!(request, Request::SaveStatus(_) | Request::GetSet),
    |request| matches!(request, Request::CreateJob(_) | Request::GetJob(_)),
    |request| matches!(request, Request::CreateJob(job) if job.origin.attempt > Some(0) || job.origin.job_attempt > 0),
    |request| matches!(request, Request::EditJob(..) | Request::OpenJob(_) | Request::ResumeJob(..)),
    |request| matches!(request, Request::DeleteJob(_) | Request::ReleaseJob(_) | Request::DeleteSet(_)),
    |request| matches!(request, Request::ListEvidence(_) | Request::ListPods | Request::DeletePods(_)),
];

/// How hard a run is. Each has only some of the faults, so that those meet each other often.
pub(crate) struct Scenario {
    /// The longest latency of a request, an answer or an event.
    pub(crate) max_latency: Micros,
    request_faults: Vec<Fault>,
    process_faults: Vec<Fault>,
    /// The requests that meet most of the faults.
    is_target: fn(&Request) -> bool,
    /// How many faults, failures of the work and edits may still come.
    pub(crate) faults: u32,
    pub(crate) failures: u32,
    pub(crate) edits: u32,
    /// How many requests a sweep may still get.
    pub(crate) requests: u32,
    /// The chance in percent that a pod runs for ever.
    pub(crate) endless: u32,
    /// Whether the pods die when a peer leaves, and how many may still give up on one that never came.
    pub(crate) cascades: bool,
    pub(crate) timeouts: u32,
    /// Whether some faults show only after their victims: slow exits, a kubelet's evictions and dead nodes.
    pub(crate) late_evidence: bool,
    /// Whether a second replica keeps warm caches.
    pub(crate) standby: bool,
}

impl Scenario {
    pub(crate) fn new(random: &mut Random) -> Self {
        let share = random.pick(&[0, 20, 35, 35, 50, 50, 100]);
        let chosen = Fault::ALL.into_iter().filter(|_| random.percent(share));
        let (request_faults, mut process_faults): (Vec<_>, Vec<_>) =
            chosen.partition(|fault| fault.strikes_a_request());
        // Most races need a cache that is behind, and something else.
        process_faults.extend((share > 0).then_some(Lag));
        let changes_leader = process_faults.contains(&TwoLeaders)
            || process_faults.contains(&Crash)
            || request_faults.contains(&CrashAfterWrite);
        let standby = process_faults.contains(&StaleTakeover) || (changes_leader && random.percent(20));
        Self {
            max_latency: random.pick(&[4, 32, 256]) * MILLI,
            request_faults,
            process_faults,
            is_target: random.pick(&TARGETS),
            faults: random.pick(&[3, 6, 12]),
            failures: random.pick(&[0, 1, 2, 2, 3, 3, 5]),
            edits: random.pick(&[0, 0, 1, 2, 4]),
            requests: random.pick(&[1, 2, 4]),
            endless: random.pick(&[0, 0, 50]),
            cascades: random.percent(45),
            timeouts: 3,
            late_evidence: random.percent(50),
            standby,
        }
    }
}

impl World {
    pub(crate) fn inject(&mut self, fault: Fault) {
        self.scenario.faults = self.scenario.faults.saturating_sub(1);
        self.oracle.note_fault(fault);
        let is_open = self.store.set.as_ref().is_some_and(|set| !set.status_extensions.incidents.is_empty());
        if is_open && matches!(fault, Crash | CrashAfterWrite) {
            self.oracle.count(Seen::CrashedInAnIncident);
        }
    }

    /// What, if anything, befalls a request.
    pub(crate) fn request_fault(&mut self, at: usize, request: &Request) -> Option<Fault> {
        if self.scenario.faults == 0 || self.scenario.request_faults.is_empty() {
            return None;
        }
        let chance = if (self.scenario.is_target)(request) { 50 } else { 4 };
        let fault = self.random.maybe(chance, &self.scenario.request_faults)?;
        // What breaks a request tends to hold up the watches too, which would else soon tell the truth.
        if self.random.percent(30) {
            let span = self.random.span(SECOND / 4, 16 * SECOND);
            self.oracle.note_fault(Lag);
            self.stall(at, Watch::ALL, span);
        }
        Some(fault)
    }

    /// Faults and edits follow writes, and turning points above all, since that is when they do harm.
    pub(crate) fn maybe_disturb(&mut self, change: &Change) {
        let turning = match (&change.before, &change.after) {
            (Some(Object::Job(old)), Object::Job(job)) => {
                change.removed
                    || (old.status.end, old.suspend, old.deleted)
                        != (job.status.end, job.suspend, job.deleted)
            }
            (Some(Object::Pod(old)), Object::Pod(pod)) => {
                (old.status.failure, old.status.restarts) != (pod.status.failure, pod.status.restarts)
            }
            (Some(Object::Set(old)), Object::Set(set)) => {
                old.stored.generation != set.stored.generation
                    || old.status_extensions.incidents.len() != set.status_extensions.incidents.len()
                    || !old.stored.annotations.is_shared_with(&set.stored.annotations)
            }
            _ => false,
        };
        let (faults, edits) = if turning { (30, 15) } else { (3, 2) };
        let requests = match (&change.before, &change.after) {
            (Some(Object::Set(old)), Object::Set(set)) if old.failed_in_sweep() != set.failed_in_sweep() => {
                90
            }
            _ if turning => 8,
            _ => 1,
        };
        let is_sweep = self.store.set.as_ref().is_some_and(|set| !set.extensions.sweeps.is_empty());
        for (left, chance, step) in [
            (self.scenario.faults, faults, Step::ProcessFault),
            (self.scenario.edits, edits, Step::Edit),
            (if is_sweep { self.scenario.requests } else { 0 }, requests, Step::Steer),
        ] {
            if left > 0 && self.random.percent(chance) {
                let delay = self.random.span(MILLI / 4, SECOND);
                self.after(delay, step);
            }
        }
    }

    fn stall(&mut self, at: usize, watches: &[Watch], span: Micros) {
        let until = self.now + span;
        for watch in watches {
            let Some(stream) = self.stream(at, *watch) else { return };
            stream.stalled_until = until;
        }
        log!(self, Story, "FAULT Lag: #{at} hears nothing of {watches:?} for {} ms", span / MILLI);
    }

    pub(crate) fn inject_process_fault(&mut self) {
        let alive = (0..self.replicas.len()).filter(|at| self.replicas[*at].is_some());
        let at = self.random.one_of(alive).filter(|_| self.scenario.faults > 0);
        let Some((at, fault)) = at.zip(self.random.one_of(self.scenario.process_faults.iter().copied()))
        else {
            return;
        };
        let Some(replica) = &mut self.replicas[at] else { return };
        let (watch, span) = (self.random.pick(&WATCHES), self.random.span(SECOND / 4, 64 * SECOND));
        let Some(stream) = replica.streams.get_mut(&watch) else { return };
        match fault {
            Crash => return self.crash(at, fault),
            Lag if self.random.percent(30) => self.stall(at, Watch::ALL, span),
            Lag => self.stall(at, &[watch], span),
            LostEvents | Relist => {
                stream.cut();
                let delay = if fault == Relist { 0 } else { span };
                log!(self, Story, "FAULT {fault:?}: #{at} lists the {watch:?} in {} ms", delay / MILLI);
                self.after(delay, Step::Relist(at, watch));
            }
            RepeatedEvents => {
                stream.rewind();
                log!(self, Story, "FAULT RepeatedEvents: #{at} hears its last events of {watch:?} again");
                self.schedule_delivery(at, watch);
            }
            ClockJump => {
                replica.skew = self.random.span(SECOND, 600 * SECOND) * self.random.pick(&[-1, 1]);
                log!(
                    self,
                    Story,
                    "FAULT ClockJump: the clock of #{at} is off by {} ms",
                    replica.skew / MILLI
                );
            }
            StaleTakeover => {
                let Some(standby) = self.standby() else { return };
                self.stall(standby, Watch::ALL, span);
                self.after(span / 2, Step::HandOver);
            }
            TwoLeaders => {
                let Some(old) = self.leader else { return };
                log!(self, Story, "FAULT TwoLeaders: #{old} goes on for {} ms", span / 2 / MILLI);
                self.after(span / 2, Step::Exit(old));
                // The worst that it can miss is its successor's status.
                if self.random.percent(50) {
                    self.stall(old, &[Watch::JobSets], span);
                }
                self.elect();
            }
            CrashAfterWrite | Error | LostAnswer | LateWrite => return,
        }
        self.inject(fault);
    }

    pub(crate) fn hand_over(&mut self) {
        if let Some(old) = self.leader {
            log!(self, Story, "FAULT StaleTakeover: #{old} steps down");
            self.replicas[old] = None;
            self.elect();
        }
    }

    pub(crate) fn crash(&mut self, at: usize, fault: Fault) {
        self.inject(fault);
        log!(self, Story, "FAULT {fault:?}: #{at} dies");
        self.replicas[at] = None;
        if self.leader.take_if(|leader| *leader == at).is_some() {
            let delay = self.random.span(10 * MILLI, 20 * SECOND);
            self.after(delay, Step::Elect);
        }
    }
}
