//! What goes wrong for the controller.

use std::ops::Range;

use jobset_planner::Request;

use crate::cluster::{Change, Object};
use crate::dice::Dice;
use crate::history::tell;
use crate::replica::KINDS;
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

const UNLUCKY: [fn(&Request) -> bool; 7] = [
    |request| matches!(request, Request::SaveStatus(save) if !save.verdicts.is_empty()),
    |request| matches!(request, Request::SaveStatus(_) | Request::GetSet),
    |request| matches!(request, Request::CreateJob(_) | Request::GetJob(_)),
    |request| matches!(request, Request::CreateJob(job) if job.origin.attempt > Some(0) || job.origin.job_attempt > 0),
    |request| matches!(request, Request::EditJob(..) | Request::OpenJob(_) | Request::ResumeJob(..)),
    |request| matches!(request, Request::DeleteJob(_) | Request::ReleaseJob(_) | Request::DeleteSet(_)),
    |request| matches!(request, Request::ListEvidence(_) | Request::ListPods | Request::DeletePods(_)),
];

/// How hard a run is. Each has only some of the faults, so that those meet each other often.
pub(crate) struct Weather {
    /// The longest latency of a request, an answer or an event.
    pub(crate) pace: Micros,
    mishaps: Vec<Fault>,
    upsets: Vec<Fault>,
    /// The requests that meet most of the mishaps.
    unlucky: fn(&Request) -> bool,
    /// How many faults, failures of the work and edits may still come.
    pub(crate) faults: u32,
    pub(crate) failures: u32,
    pub(crate) edits: u32,
    /// The chance in percent that a pod runs for ever.
    pub(crate) endless: u32,
    /// Whether a second replica keeps warm caches.
    pub(crate) standby: bool,
}

impl Weather {
    pub(crate) fn new(dice: &mut Dice) -> Self {
        let share = dice.pick(&[0, 20, 35, 35, 50, 50, 100]);
        let chosen = Fault::ALL.into_iter().filter(|_| dice.percent(share));
        let (mishaps, mut upsets): (Vec<_>, Vec<_>) = chosen.partition(|fault| fault.strikes_a_request());
        // Most races need a cache that is behind, and something else.
        upsets.extend((share > 0).then_some(Lag));
        let changes_leader =
            upsets.contains(&TwoLeaders) || upsets.contains(&Crash) || mishaps.contains(&CrashAfterWrite);
        let standby = upsets.contains(&StaleTakeover) || (changes_leader && dice.percent(20));
        Self {
            pace: dice.pick(&[4, 32, 256]) * MILLI,
            mishaps,
            upsets,
            unlucky: dice.pick(&UNLUCKY),
            faults: dice.pick(&[3, 6, 12]),
            failures: dice.pick(&[0, 1, 2, 2, 3, 3, 5]),
            edits: dice.pick(&[0, 0, 1, 2, 4]),
            endless: dice.pick(&[0, 0, 50]),
            standby,
        }
    }
}

impl World {
    pub(crate) fn inject(&mut self, fault: Fault) {
        self.weather.faults = self.weather.faults.saturating_sub(1);
        self.oracle.note_fault(fault);
    }

    /// What, if anything, befalls a request.
    pub(crate) fn mishap(&mut self, at: usize, request: &Request) -> Option<Fault> {
        if self.weather.faults == 0 || self.weather.mishaps.is_empty() {
            return None;
        }
        let chance = if (self.weather.unlucky)(request) { 50 } else { 4 };
        let mishap = self.dice.maybe(chance, &self.weather.mishaps)?;
        // What breaks a request tends to hold up the watches too, which would else soon tell the truth.
        if self.dice.percent(30) {
            let span = self.dice.span(SECOND / 4, 16 * SECOND);
            self.oracle.note_fault(Lag);
            self.stall(at, 0..KINDS.len(), span);
        }
        Some(mishap)
    }

    /// Faults and edits follow writes, and turning points above all, since that is when they do harm.
    pub(crate) fn tempt_fate(&mut self, change: &Change) {
        let turning = match (&change.before, &change.after) {
            (Some(Object::Job(old)), Object::Job(job)) => {
                change.removed || (old.end, old.suspend, old.deleted) != (job.end, job.suspend, job.deleted)
            }
            (Some(Object::Pod(old)), Object::Pod(pod)) => old.blow != pod.blow,
            (Some(Object::Set(old)), Object::Set(set)) => old.metadata.generation != set.metadata.generation,
            _ => false,
        };
        let (faults, edits) = if turning { (30, 15) } else { (3, 2) };
        for (left, chance, step) in
            [(self.weather.faults, faults, Step::Upset), (self.weather.edits, edits, Step::Edit)]
        {
            if left > 0 && self.dice.percent(chance) {
                let delay = self.dice.span(MILLI / 4, SECOND);
                self.after(delay, step);
            }
        }
    }

    fn stall(&mut self, at: usize, kinds: Range<usize>, span: Micros) {
        let Some(replica) = &mut self.replicas[at] else { return };
        replica.watches[kinds.clone()].iter_mut().for_each(|watch| watch.stalled_until = self.now + span);
        tell!(self, Story, "FAULT Lag: #{at} hears nothing of {:?} for {} ms", &KINDS[kinds], span / MILLI);
    }

    pub(crate) fn upset(&mut self) {
        let alive = (0..self.replicas.len()).filter(|at| self.replicas[*at].is_some());
        let at = self.dice.one_of(alive).filter(|_| self.weather.faults > 0);
        let Some((at, fault)) = at.zip(self.dice.one_of(self.weather.upsets.iter().copied())) else { return };
        let Some(replica) = &mut self.replicas[at] else { return };
        let (kind, span) =
            (self.dice.pick(&[0, 0, 0, 1, 1, 1, 1, 2, 2, 3]), self.dice.span(SECOND / 4, 64 * SECOND));
        let (watch, name, millis) = (&mut replica.watches[kind], KINDS[kind], span / MILLI);
        match fault {
            Crash => return self.crash(at, fault),
            Lag if self.dice.percent(30) => self.stall(at, 0..KINDS.len(), span),
            Lag => self.stall(at, kind..kind + 1, span),
            LostEvents | Relist => {
                watch.cut();
                let delay = if fault == Relist { 0 } else { span };
                tell!(self, Story, "FAULT {fault:?}: #{at} lists every {name:?} in {} ms", delay / MILLI);
                self.after(delay, Step::Relist(at, kind));
            }
            RepeatedEvents => {
                watch.rewind();
                tell!(self, Story, "FAULT RepeatedEvents: #{at} hears its last {name:?} events again");
                self.pump(at, kind);
            }
            ClockJump => {
                replica.skew = self.dice.span(SECOND, 600 * SECOND) * self.dice.pick(&[-1, 1]);
                tell!(
                    self,
                    Story,
                    "FAULT ClockJump: the clock of #{at} is off by {} ms",
                    replica.skew / MILLI
                );
            }
            StaleTakeover => {
                let Some(standby) = self.standby() else { return };
                self.stall(standby, 0..KINDS.len(), span);
                self.after(span / 2, Step::HandOver);
            }
            TwoLeaders => {
                let Some(old) = self.leader else { return };
                tell!(self, Story, "FAULT TwoLeaders: #{old} goes on for {} ms", millis / 2);
                self.after(span / 2, Step::Exit(old));
                // The worst that it can miss is its successor's status.
                if self.dice.percent(50) {
                    self.stall(old, 0..1, span);
                }
                self.elect();
            }
            CrashAfterWrite | Error | LostAnswer | LateWrite => return,
        }
        self.inject(fault);
    }

    pub(crate) fn hand_over(&mut self) {
        if let Some(old) = self.leader {
            tell!(self, Story, "FAULT StaleTakeover: #{old} steps down");
            self.replicas[old] = None;
            self.elect();
        }
    }

    pub(crate) fn crash(&mut self, at: usize, fault: Fault) {
        self.inject(fault);
        tell!(self, Story, "FAULT {fault:?}: #{at} dies");
        self.replicas[at] = None;
        if self.leader.take_if(|leader| *leader == at).is_some() {
            let delay = self.dice.span(10 * MILLI, 20 * SECOND);
            self.after(delay, Step::Elect);
        }
    }
}
