//! One pass: a set, what is known of its children and the time go in, and an [`Outcome`] comes out.

mod conditions;
mod ending;
mod evidence;
mod history;
mod in_place;
mod judge;
mod launch;
mod order;
mod outbox;
mod problems;
mod shared;
mod story;
mod survey;
mod teardown;
mod upkeep;
mod waiting;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use jobset_api::{FailurePolicy, JobSet, JobSetStatus, Policy, RestartStrategy};
use jobset_retry::Ledger;

use self::outbox::Outbox;
pub(crate) use self::outbox::{MAX_REQUESTS, NARROW_WINDOW};
use self::survey::Survey;
use self::waiting::Wait;
use crate::tracker::known::{Known, Subject};
use crate::{Event, JobEdit, Request, Save, Settings, Verdict};

/// etcd stores 1.5 MiB an object by default, and the spec needs its share.
const MAX_STATUS_BYTES: usize = 1 << 20;

pub(crate) struct Outcome {
    pub(crate) save: Option<(Save, Urgency)>,
    pub(crate) requests: Vec<Request>,
    /// Whether another pass should follow at once.
    pub(crate) more: bool,
    pub(crate) wake_at: Option<Timestamp>,
    /// The problems that stand, whether or not they have been reported.
    pub(crate) warnings: Vec<Event>,
    /// Deleted Jobs that have nothing more to tell.
    pub(crate) forget: Vec<Arc<str>>,
    /// What is still wanted of the things that met a setback; all of them, if `complete`.
    pub(crate) blocked: BTreeSet<Subject>,
    pub(crate) complete: bool,
    pub(crate) all_ready: bool,
    /// A Job claims a later attempt than the status knows of.
    pub(crate) ahead: bool,
    pub(crate) jobs: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Urgency {
    Progress,
    Prompt,
}

struct Pass<'a> {
    set: &'a Arc<JobSet>,
    name: &'a str,
    stored: &'a JobSetStatus,
    policy: &'a Policy<'a>,
    known: &'a Known,
    settings: &'a Settings,
    now: Timestamp,

    ledger: Ledger,
    survey: Survey<'a>,
    status: JobSetStatus,
    /// Something has been decided that must be stored before it is acted on.
    decided: bool,
    /// A failure awaits its verdict, so nothing starts.
    undecided: bool,
    /// A Job has ended in this pass.
    progressed: bool,

    out: Outbox<'a>,
    verdicts: Vec<Verdict>,
    events: Vec<Event>,
    warnings: Vec<Event>,
    wait: Option<(Wait, String)>,
    wake_at: Option<Timestamp>,
}

pub(crate) fn run(set: &Arc<JobSet>, known: &Known, settings: &Settings, now: Timestamp) -> Outcome {
    let blank = JobSetStatus::default();
    let stored = set.status.as_ref().unwrap_or(&blank);
    let annotated = Policy::of(set);
    let of_spec = Policy::of_spec(set);
    let begin = || {
        let policy = annotated.as_ref().unwrap_or(&of_spec);
        let (ledger, damage) = Ledger::read(&set.spec, stored);
        let mut pass = Pass {
            set,
            name: set.metadata.name.as_deref().unwrap_or_default(),
            stored,
            policy,
            known,
            settings,
            now,
            survey: Survey::new(set, policy, known, &ledger),
            ledger,
            status: stored.clone(),
            decided: false,
            undecided: false,
            progressed: false,
            out: Outbox::new(known),
            verdicts: Vec::new(),
            events: Vec::new(),
            warnings: Vec::new(),
            wait: None,
            wake_at: None,
        };
        pass.find_problems(annotated.as_ref().err(), &damage);
        pass
    };

    let mut pass = begin();
    let ahead = !pass.survey.ahead.is_empty();
    pass.decide();
    let outcome = pass.act(ahead);
    let limit = known.refused_status_bytes.unwrap_or(MAX_STATUS_BYTES);
    match &outcome.save {
        Some((save, _)) if status_bytes(&save.status) >= limit => {
            let mut pass = begin();
            pass.end_for_size(&save.status);
            pass.act(ahead)
        }
        _ => outcome,
    }
}

pub(crate) fn status_bytes(status: &JobSetStatus) -> usize {
    serde_json::to_vec(status).map_or(0, |bytes| bytes.len())
}

impl<'a> Pass<'a> {
    /// Success comes first, so that workers that die because their launcher has finished do no harm.
    fn decide(&mut self) {
        self.record_successes();
        if !self.is_finished() {
            self.keep_time();
        }
        let steps = [
            Self::check_success,
            Self::check_deadline,
            Self::judge_failures,
            Self::check_failed_indexes,
            Self::check_success,
            Self::check_reach,
            Self::run_in_place,
        ];
        for step in steps {
            if !self.is_finished() {
                step(self);
            }
        }
        if self.is_finished() {
            self.record_last_outcomes();
        }
    }

    fn act(mut self, ahead: bool) -> Outcome {
        if self.is_finished() {
            self.stop_unfinished();
        } else {
            self.suspend_jobs();
        }
        self.tear_down();
        if !self.is_finished() {
            self.launch();
        }
        self.look_after_jobs();

        self.ledger.write(&self.set.spec, &mut self.status, self.now);
        let all_ready = self.report();
        // A pass that has decided something sends only its status, which expiry would hold back.
        let expired = !self.decided && self.expire();

        let (mut requests, mut more) = self.out.drain();
        if self.decided {
            // Suspension follows from the spec alone, so it need not wait for the status.
            let suspended = self.set.spec.is_suspended();
            requests.retain(|request| suspended && matches!(request, Request::EditJob(_, JobEdit::Suspend)));
            more = true;
        }
        let jobs = self.ledger.entries.iter().map(jobset_retry::EntryLedger::replicas).sum();
        // A small new set's first status waits the moment that it takes to create its children.
        let newborn = self.set.status.is_none() && !self.decided && !requests.is_empty();
        let early = newborn && jobs as usize <= MAX_REQUESTS && self.known.setbacks.is_empty();
        let notable = |s: &JobSetStatus| {
            (s.phase, s.current_in_place_restart_attempt, s.previous_in_place_restart_attempt)
        };
        let prompt = self.decided || !self.events.is_empty() || notable(&self.status) != notable(self.stored);
        let finishes = self.is_finished() && conditions::outcome(self.stored).is_none();
        let forget = self.spent_ghosts();
        let save = (self.status != *self.stored && !early && !expired).then(|| {
            let version = self.set.metadata.resource_version.clone().unwrap_or_default();
            let save =
                Save { version, status: self.status, verdicts: self.verdicts, events: self.events, finishes };
            (save, if prompt && !newborn { Urgency::Prompt } else { Urgency::Progress })
        });
        Outcome {
            forget,
            save,
            requests,
            more,
            wake_at: self.wake_at,
            warnings: self.warnings,
            blocked: self.out.blocked,
            complete: self.out.complete,
            all_ready,
            ahead,
            jobs,
        }
    }

    fn failure_policy(&self) -> Option<&'a FailurePolicy> {
        self.policy.failure.as_deref()
    }

    fn uses(&self, strategy: RestartStrategy) -> bool {
        self.failure_policy().is_some_and(|policy| policy.restart_strategy == strategy)
    }

    /// Whether `seconds` have passed since `start`. If not, a pass is due when they have.
    fn has_passed(&mut self, start: Timestamp, seconds: impl Into<i64>) -> bool {
        let end = after(start, seconds);
        if end > self.now {
            self.wake_at = Some(self.wake_at.map_or(end, |wake| wake.min(end)));
        }
        end <= self.now
    }
}

fn after(start: Timestamp, seconds: impl Into<i64>) -> Timestamp {
    start.checked_add(SignedDuration::from_secs(seconds.into().max(0))).unwrap_or(Timestamp::MAX)
}

/// A limit from the spec. The schema or admission refuses negative ones.
fn limit(value: Option<i32>) -> Option<u32> {
    value.map(|value| u32::try_from(value).unwrap_or(0))
}

fn int32(count: impl TryInto<i32>) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}
