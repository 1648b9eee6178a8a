//! The judge of every write. It knows the truth and keeps its own accounts, written from the manual
//! and sharing no code with the planner, the policy or the ledger.

mod accounts;
mod cause;
mod in_place;
mod incidents;
mod nodes;
mod rest;
mod rules;
mod status;
mod steering;
mod verdict;
mod writes;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::rc::Rc;

use jobset_planner::Request;

use self::accounts::Accounts;
pub(crate) use self::cause::Origin;
use self::in_place::InPlaceHistory;
use self::nodes::Loss;
use crate::cluster::{Change, Id, Job, JobAttempt, Object, Pod, Set, Store};
use crate::time::Micros;
use crate::{Fault, Seen, Tally};

/// A promise that the oracle checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Invariant {
    /// Each charge is for one real incident, which is judged once and by the right rule.
    ChargedOnce,
    /// No victim is blamed where the fault that it died of could be known.
    Cause,
    /// A restart begins at the first failure, and an incident closes in time.
    Prompt,
    /// Under `nodeFailurePolicy`, pods leave a lost node in time, and never sooner.
    LostNodes,
    /// No failure or success goes unrecorded.
    NothingLost,
    /// No restart goes past a budget, and none is refused within it.
    Budget,
    /// No counter falls, and no recorded outcome is undone but by a restart.
    CountersRise,
    /// No index runs twice in one attempt, or for an attempt that is not the current one.
    RunsOnce,
    /// Each retry, cancellation, restart and stop that the user asks for takes effect exactly once.
    ActedOnce,
    /// No restart starts before its backoff ends, or long after.
    Backoff,
    /// Under `BlockingRecreate`, attempts do not overlap.
    NoOverlap,
    /// The barrier of an in-place restart is lifted only when every Job is at it, and is lifted then.
    Barrier,
    /// A terminal state has its cause and never changes.
    Terminal,
    /// A suspended set starts nothing.
    Suspension,
    /// Nothing foreign is touched, and nothing current is deleted, or suspended or scaled unasked.
    Deletion,
    /// Once the faults stop, the set reaches the state that its spec asks for.
    Settles,
    /// A settled set causes no writes.
    Quiet,
    /// Nothing panics, and the model understands every request.
    Model,
}

/// A broken promise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Violation {
    /// Which one.
    pub(crate) invariant: Invariant,
    /// How.
    pub(crate) words: String,
}

impl Invariant {
    pub(crate) fn broken(self, words: impl Display) -> Violation {
        Violation { invariant: self, words: words.to_string() }
    }
}

impl Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.invariant, self.words)
    }
}

pub(crate) type Checked<T = ()> = Result<T, Violation>;

macro_rules! require {
    ($invariant:ident, $holds:expr, $($words:tt)*) => {
        if !$holds {
            return Err($crate::Invariant::$invariant.broken(format_args!($($words)*)));
        }
    };
}
use require;

/// Who planned a request, and what it had been shown by then.
#[derive(Clone, Copy)]
pub(crate) struct Sender {
    pub(crate) replica: usize,
    pub(crate) set: Id,
    pub(crate) step: u64,
    /// Its wall clock.
    pub(crate) clock: Micros,
    /// The latest version of the set that it had been shown.
    pub(crate) set_seen: u64,
    /// The server's version when it became leader or last wrote the status.
    pub(crate) must_know: u64,
    /// The version that its watch on Jobs had reached.
    pub(crate) jobs_seen: u64,
    /// Another has taken its lease, and it has yet to notice.
    pub(crate) is_deposed: bool,
}

/// The set and its accounts at one version.
struct SetVersion {
    version: u64,
    set: Rc<Set>,
    accounts: Rc<Accounts>,
    /// It has been deleted, or is being.
    gone: bool,
}

/// The life of one Job.
struct JobHistory {
    /// Its latest state.
    job: Rc<Job>,
    first_started: Option<Micros>,
    first_ready: Option<Micros>,
    /// Since when it has been ready without a break.
    ready_since: Option<Micros>,
    /// It has been suspended and failed at the same time.
    failed_suspended: bool,
    /// It ended before its deletion began.
    ended_by_itself: bool,
    /// The version at which its template last changed, or 0.
    template_changed: u64,
    /// The version at which it went.
    removed: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Oracle {
    versions: BTreeMap<Id, Vec<SetVersion>>,
    runs: BTreeMap<Id, JobHistory>,
    /// By replica and object, the step at which a leader was shown that it had ended or failed.
    shown_at: BTreeMap<(usize, Id), u64>,
    /// The latest state of every pod that there has been.
    pods: BTreeMap<Id, Rc<Pod>>,
    origins: BTreeMap<Id, Origin>,
    /// Since when each silent node has been so.
    dead_nodes: BTreeMap<usize, Micros>,
    losses: Vec<Loss>,
    /// The user has done something to the set since creating it.
    pub(crate) edited: bool,
    in_place: BTreeMap<Id, InPlaceHistory>,
    /// A list of pods has failed.
    pub(crate) unlistable: bool,
    /// A request has been refused, so a retry may be waiting its turn.
    pub(crate) refused: bool,
    /// The set has settled.
    pub(crate) resting: bool,
    pub(crate) tally: Tally,
}

impl Oracle {
    pub(crate) fn note_fault(&mut self, fault: Fault) {
        *self.tally.faults.entry(fault).or_default() += 1;
    }

    pub(crate) fn count(&mut self, what: Seen) {
        *self.tally.seen.entry(what).or_default() += 1;
    }

    /// How many Jobs have been created, in a run where a clock has jumped; otherwise 0.
    pub(crate) fn jobs_under_a_wrong_clock(&self) -> u64 {
        if self.tally.faults.contains_key(&Fault::ClockJump) { self.runs.len() as u64 } else { 0 }
    }

    fn is_undisturbed(&self) -> bool {
        self.tally.faults.is_empty()
    }

    pub(crate) fn note_shown(&mut self, replica: usize, object: &Object, step: u64) {
        let id = match object {
            Object::Job(job) if job.status.end.is_some() && job.deleted.is_none() => job.id,
            Object::Pod(pod) if pod.status.failure.is_some() => pod.id,
            _ => return,
        };
        self.shown_at.entry((replica, id)).or_insert(step);
    }

    fn was_shown(&self, sender: &Sender, object: Id) -> bool {
        self.shown_at.get(&(sender.replica, object)).is_some_and(|step| *step <= sender.step)
    }

    /// Even a write that is refused or changes nothing costs the server something.
    pub(crate) fn attempted(&self, write: &impl Display) -> Checked {
        require!(Quiet, !self.resting, "a settled set makes the controller {write}");
        Ok(())
    }

    pub(crate) fn check(
        &mut self,
        change: &Change,
        cause: Option<(&Sender, &Request)>,
        store: &Store,
        now: Micros,
    ) -> Checked {
        if let Some(cause) = cause {
            self.check_write(change, cause, store)?;
        }
        match &change.after {
            Object::Set(set) => {
                let id = set.id;
                let accounts = match (cause, self.set_at(id, u64::MAX)) {
                    (Some((sender, Request::SaveStatus(save))), Ok(_)) => {
                        Rc::new(self.check_status(set, &save.verdicts, sender, store)?)
                    }
                    (_, Ok(stored)) => Rc::new(Accounts::clone(&stored.accounts).following(set)),
                    (_, Err(_)) => Rc::new(Accounts::default().following(set)),
                };
                let gone = change.removed || set.stored.deletion.is_some();
                self.versions.entry(id).or_default().push(SetVersion {
                    version: change.version,
                    set: set.clone(),
                    accounts,
                    gone,
                });
            }
            Object::Job(job) => self.follow(job, change, now),
            Object::Pod(pod) => {
                self.pods.insert(pod.id, pod.clone());
                self.follow_agent(pod);
            }
            Object::Other(_) => {}
        }
        Ok(())
    }

    fn follow(&mut self, job: &Rc<Job>, change: &Change, now: Micros) {
        let run = self.runs.entry(job.id).or_insert_with(|| JobHistory {
            job: job.clone(),
            first_started: None,
            first_ready: None,
            ready_since: None,
            failed_suspended: false,
            ended_by_itself: false,
            template_changed: 0,
            removed: None,
        });
        if !run.job.stored.spec.is_shared_with(&job.stored.spec)
            && run.job.pod_template() != job.pod_template()
        {
            run.template_changed = change.version;
        }
        run.job = job.clone();
        run.first_started = run.first_started.or(job.status.started);
        run.first_ready = run.first_ready.or(job.is_ready().then_some(now)).filter(|_| !job.suspend);
        run.ready_since = job.is_ready().then(|| run.ready_since.unwrap_or(now));
        run.failed_suspended |= job.suspend && job.has_failed();
        run.ended_by_itself |= job.status.end.is_some() && job.deleted.is_none();
        run.removed = change.removed.then_some(change.version);
    }

    /// The set as it was when the server had this version.
    fn set_at(&self, set: Id, version: u64) -> Checked<&SetVersion> {
        let stored = self
            .versions
            .get(&set)
            .and_then(|versions| versions.iter().rfind(|stored| stored.version <= version));
        stored.ok_or_else(|| Invariant::Model.broken(format_args!("there was no set {set}")))
    }

    /// The Jobs that there have been for one attempt of an index, oldest first.
    fn runs_at(&self, set: Id, attempt: JobAttempt) -> impl DoubleEndedIterator<Item = &JobHistory> {
        self.runs.values().filter(move |run| run.job.owner == Some(set) && run.job.attempt == attempt)
    }
}
