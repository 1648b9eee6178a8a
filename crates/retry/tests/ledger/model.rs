//! The ledger against a naive model that keeps the whole history and counts it anew each time. The
//! ledger is stored and read back after every step, as if the controller had crashed.

use jobset_api::{IndexSet, Scope};
use jobset_retry::{Balance, IndexState, Limit, Outcome};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use proptest::prelude::*;

use super::*;

/// One replicated Job with plain lists in the status, and one that outgrows them at once.
const SIZES: [u32; 2] = [3, 1024];
/// The index that the first sweep leaves out.
const LEFT_OUT: Slot = Slot { entry: 0, index: 1 };

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fact {
    /// With the length of its streak and the end of its wait, unless it was outside the streak.
    Restarted {
        action: Action,
        slot: Slot,
        own_budget: bool,
        streak: Option<(u32, i64)>,
    },
    Retried(Slot),
    Cancelled(Slot),
    Replaced(Slot),
    Ended(Slot, Outcome),
}

#[derive(Default)]
struct History(Vec<Fact>);

fn covers(scope: Scope, of: Slot, slot: Slot) -> bool {
    scope == Scope::Set || (of.entry == slot.entry && (scope == Scope::Entry || of.index == slot.index))
}

impl History {
    fn restarts(&self, test: impl Fn(Action, Slot, bool) -> bool) -> u32 {
        let counted = |fact: &&Fact| matches!(**fact, Fact::Restarted { action, slot, own_budget, .. } if test(action, slot, own_budget));
        self.0.iter().filter(counted).count() as u32
    }

    fn used(&self) -> u32 {
        self.restarts(|action, _, own| action.is_charged() && !own)
    }

    fn job_attempt(&self, slot: Slot) -> u32 {
        let replaced =
            self.0.iter().filter(|fact| [Fact::Replaced(slot), Fact::Retried(slot)].contains(fact)).count()
                as u32;
        replaced
            + self.restarts(|action, of, _| action.scope() != Scope::Set && covers(action.scope(), of, slot))
    }

    fn is_cancelled(&self, slot: Slot) -> bool {
        self.0.contains(&Fact::Cancelled(slot))
    }

    fn state(&self, slot: Slot) -> IndexState {
        match self.outcome(slot) {
            Outcome::Completed => IndexState::Completed,
            Outcome::Failed => IndexState::Failed,
            Outcome::Open if slot == LEFT_OUT => IndexState::LeftOut,
            Outcome::Open if self.is_cancelled(slot) => IndexState::Cancelled,
            Outcome::Open => IndexState::Open,
        }
    }

    /// What an index has charged to its own budget since it was last retried.
    fn spent(&self, slot: Slot) -> u32 {
        let since = self.0.rsplit(|fact| *fact == Fact::Retried(slot)).next().unwrap();
        History(since.to_vec()).restarts(|action, of, own| own && action.is_charged() && of == slot)
    }

    fn outcome(&self, slot: Slot) -> Outcome {
        let latest = self.0.iter().rev().find_map(|fact| match *fact {
            Fact::Ended(of, outcome) if of == slot => Some(outcome),
            Fact::Retried(of) if of == slot => Some(Outcome::Open),
            Fact::Restarted { action, slot: of, .. } if covers(action.scope(), of, slot) => {
                Some(Outcome::Open)
            }
            _ => None,
        });
        latest.unwrap_or_default()
    }

    /// The length of a streak and the end of its wait.
    fn streak(&self, scope: Scope, slot: Slot) -> Option<(u32, i64)> {
        self.0.iter().rev().find_map(|fact| match *fact {
            Fact::Ended(of, _) if of == slot && scope == Scope::Index => Some(None),
            Fact::Restarted { action, slot: of, streak: Some((streak, until)), .. }
                if action.scope() >= scope && covers(action.scope(), of, slot) =>
            {
                Some((action.scope() == scope).then_some((streak, until)))
            }
            _ => None,
        })?
    }

    /// The ruling, less its streak, and the fact that it adds.
    fn rule(
        &self,
        action: Action,
        slot: Slot,
        limits: Limits,
        now: i64,
    ) -> (Result<Balance, Ruling>, Option<Fact>) {
        let give_up = |limit| (Err(Ruling::FailIndex(limit)), Some(Fact::Ended(slot, Outcome::Failed)));
        match action {
            Action::FailJobSet => return (Err(Ruling::FailSet(None)), None),
            Action::FailJob => return give_up(None),
            _ => {}
        }
        let own = limits.max_per_index.filter(|_| action.scope() == Scope::Index);
        let spent = match own {
            Some(_) => self.spent(slot),
            None => self.used(),
        };
        let of = own.unwrap_or(limits.max_restarts);
        let streak = self
            .streak(action.scope(), slot)
            .filter(|(_, until)| now - until < 600)
            .map_or(1, |(count, _)| count + 1);
        let limit = if action.is_charged() && spent >= of {
            Some(own.map_or(Limit::MaxRestarts(of), Limit::MaxRestartsPerIndex))
        } else {
            limits.max_consecutive.filter(|max| streak > *max).map(Limit::MaxConsecutiveRestarts)
        };
        match (limit, own) {
            (Some(_), Some(_)) => give_up(limit),
            (Some(_), None) => (Err(Ruling::FailSet(limit)), None),
            (None, _) => {
                let until = now + [0, 10, 20, 40, 80, 160, 320].get(streak as usize - 1).unwrap_or(&360);
                let balance = Balance {
                    left: of.saturating_sub(spent + u32::from(action.is_charged())),
                    of,
                    per_index: own.is_some(),
                };
                (
                    Ok(balance),
                    Some(Fact::Restarted {
                        action,
                        slot,
                        own_budget: own.is_some(),
                        streak: Some((streak, until)),
                    }),
                )
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Fail(Action, Limits),
    /// A free restart outside the streak, and then its cost.
    ChargeLater(Action, Limits),
    Retry,
    Cancel,
    Grow,
    Complete,
    Replace,
}

fn steps() -> impl Strategy<Value = Vec<(Step, Slot, i64)>> {
    use Action::*;
    let actions = vec![
        FailJobSet,
        FailJob,
        FailJob,
        RestartJobSet,
        RestartJobSetAndIgnoreMaxRestarts,
        RestartReplicatedJob,
        RestartReplicatedJobAndIgnoreMaxRestarts,
        RestartJob,
        RestartJob,
        RestartJob,
        RestartJobAndIgnoreMaxRestarts,
    ];
    let fail =
        (prop::sample::select(actions), 0..12u32, prop::option::of(0..5u32), prop::option::of(0..4u32));
    let fail = fail.prop_map(|(action, max, max_consecutive, max_per_index)| {
        (action, Limits { max_consecutive, max_per_index, ..limits(max) })
    });
    let restart = fail.clone().prop_filter("a restart", |(action, _)| action.is_restart());
    let step = prop_oneof![
        20 => fail.prop_map(|(action, limits)| Step::Fail(action, limits)),
        3 => restart.prop_map(|(action, limits)| Step::ChargeLater(action, limits)),
        8 => Just(Step::Retry),
        2 => Just(Step::Complete),
        2 => Just(Step::Replace),
        3 => Just(Step::Grow),
        1 => Just(Step::Cancel),
    ];
    let slots = prop::sample::select(vec![
        slot(0, 0),
        slot(0, 0),
        LEFT_OUT,
        slot(0, 3),
        slot(1, 1),
        slot(1, 1),
        slot(1, 1024),
    ]);
    prop::collection::vec((step, slots, prop::sample::select(vec![0, 0, 10, 70, 300, 700])), 1..50)
}

/// The spec and the status as the API server holds them, and all that has happened to them.
struct Run {
    sizes: [u32; 2],
    sweeps: [Sweep; 2],
    status: JobSetStatus,
    retries_done: [usize; 2],
    history: History,
    now: i64,
}

fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + seconds).unwrap()
}

impl Run {
    fn new() -> Self {
        let sweeps =
            [json!({"replicatedJob": "e0", "indexes": "0,2-99"}), json!({"replicatedJob": "e1"})].map(sweep);
        let history = History::default();
        Self { sizes: SIZES, sweeps, status: JobSetStatus::default(), retries_done: [0; 2], history, now: 0 }
    }

    fn read(&self) -> Ledger {
        let mut ledger = read(&spec(&self.sizes), &self.status);
        assert_eq!(ledger.apply_sweeps(&spec(&self.sizes), &self.sweeps), []);
        ledger
    }

    /// What the user does to the spec.
    fn edit(&mut self, step: Step, slot: Slot) {
        let sweep = &mut self.sweeps[slot.entry];
        match step {
            Step::Grow => self.sizes[slot.entry] += 1,
            Step::Cancel => {
                let cancelled: IndexSet = sweep.cancelled().unwrap().iter().chain([slot.index]).collect();
                sweep.cancelled_indexes = Some(cancelled.into());
                self.history.0.push(Fact::Cancelled(slot));
            }
            Step::Retry => {
                sweep.retries.push(IntOrString::Int(slot.index as i32));
                if self.history.state(slot) == IndexState::Failed && !self.history.is_cancelled(slot) {
                    self.history.0.push(Fact::Retried(slot));
                }
            }
            Step::Fail(..) | Step::ChargeLater(..) | Step::Complete | Step::Replace => {}
        }
    }

    /// What the controller does to the status.
    fn pass(&mut self, step: Step, slot: Slot) {
        let mut ledger = self.read();
        for (position, sweep) in self.sweeps.iter().enumerate() {
            ledger.entries[position].apply_retries(sweep, self.retries_done[position]);
            self.retries_done[position] = sweep.retries.len();
        }
        let state = self.history.state(slot);
        let fact = match step {
            Step::Complete => {
                let counts = matches!(state, IndexState::Open | IndexState::Cancelled);
                assert_eq!(ledger.entries[slot.entry].finish(slot.index, Outcome::Completed), counts);
                counts.then_some(Fact::Ended(slot, Outcome::Completed))
            }
            _ if state != IndexState::Open => {
                assert!(!ledger.entries[slot.entry].finish(slot.index, Outcome::Failed));
                None
            }
            Step::Replace => ledger.replace(slot).then_some(Fact::Replaced(slot)),
            Step::Fail(action, limits) => {
                let (expected, fact) = self.history.rule(action, slot, limits, self.now);
                let ruling = match ledger.apply(action, slot, limits, failed(time(self.now))) {
                    Ruling::Restart { balance, .. } => Ok(balance),
                    other => Err(other),
                };
                assert_eq!(ruling, expected);
                fact
            }
            Step::ChargeLater(action, limits) => {
                let limits = Limits { max_consecutive: None, ..limits };
                let (expected, _) = self.history.rule(action, slot, limits, self.now);
                assert!(ledger.restart_outside_streak(action.scope(), slot));
                let charged = ledger.charge(action, slot, limits);
                assert_eq!(charged.ok(), expected.ok());
                let action = if charged.is_ok() { action } else { free(action.scope()) };
                let own_budget = charged.is_ok_and(|balance| balance.per_index);
                Some(Fact::Restarted { action, slot, own_budget, streak: None })
            }
            Step::Grow | Step::Cancel | Step::Retry => None,
        };
        self.history.0.extend(fact);
        self.check(&ledger);
        ledger.write(&spec(&self.sizes), &mut self.status, time(self.now));
    }

    fn check(&self, ledger: &Ledger) {
        let history = &self.history;
        let replaced = history.0.iter().filter(|fact| matches!(fact, Fact::Replaced(_) | Fact::Retried(_)));
        assert_eq!(ledger.used(), u64::from(history.used()));
        assert_eq!(ledger.restarts(), history.restarts(|action, _, _| action.scope() == Scope::Set));
        assert_eq!(ledger.free_restarts(), history.restarts(|action, _, _| action == free(Scope::Set)));
        assert_eq!(
            ledger.total_restarts(),
            u64::from(history.restarts(|_, _, _| true) + replaced.count() as u32)
        );
        for (position, accounts) in ledger.entries.iter().enumerate() {
            let size = self.sizes[position];
            let touched = [0, 1, 2, 3, 1023, 1024, 1025].into_iter().filter(|index| *index < size);
            let slots: Vec<Slot> = touched.map(|index| slot(position, index)).collect();
            let count = |state| slots.iter().filter(|slot| history.state(**slot) == state).count() as u32;
            let [completed, failed, cancelled, left_out] =
                [IndexState::Completed, IndexState::Failed, IndexState::Cancelled, IndexState::LeftOut]
                    .map(count);
            assert_eq!(
                [
                    accounts.completed(),
                    accounts.failed(),
                    accounts.cancelled(),
                    accounts.selected(),
                    accounts.open()
                ],
                [
                    completed,
                    failed,
                    cancelled,
                    size - left_out,
                    size - completed - failed - cancelled - left_out
                ]
            );
            for slot in slots {
                let waits = [Scope::Set, Scope::Entry, Scope::Index].map(|scope| history.streak(scope, slot));
                let due = waits.into_iter().flatten().map(|(_, until)| until).max();
                assert_eq!(ledger.due(slot), due.map_or(Timestamp::UNIX_EPOCH, time));
                assert_eq!(accounts.state(slot.index), history.state(slot));
                assert_eq!(accounts.job_attempt(slot.index), u64::from(history.job_attempt(slot)));
            }
        }
    }
}

fn free(scope: Scope) -> Action {
    match scope {
        Scope::Set => Action::RestartJobSetAndIgnoreMaxRestarts,
        Scope::Entry => Action::RestartReplicatedJobAndIgnoreMaxRestarts,
        Scope::Index => Action::RestartJobAndIgnoreMaxRestarts,
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_ledger_agrees_with_the_history(steps in steps()) {
        let mut run = Run::new();
        for (step, slot, pause) in steps {
            run.now += pause;
            if slot.index < run.sizes[slot.entry] || matches!(step, Step::Grow) {
                run.edit(step, slot);
                run.pass(step, slot);
                run.check(&run.read());
            }
        }
    }
}
