//! The ledger against a naive model that keeps the whole history and counts it anew each time. The
//! ledger is stored and read back after every step, as if the controller had crashed.

use jobset_api::Scope;
use jobset_retry::{Balance, Limit, Outcome};
use proptest::prelude::*;

use super::*;

/// One entry with plain lists in the status, and one too large for them.
const SIZES: [u32; 2] = [3, 1025];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fact {
    Restarted { action: Action, slot: Slot, own_budget: bool, streak: u32, until: i64 },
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
        let replaced = self.0.iter().filter(|fact| **fact == Fact::Replaced(slot)).count() as u32;
        replaced
            + self.restarts(|action, of, _| action.scope() != Scope::Set && covers(action.scope(), of, slot))
    }

    fn outcome(&self, slot: Slot) -> Outcome {
        let latest = self.0.iter().rev().find_map(|fact| match *fact {
            Fact::Ended(of, outcome) if of == slot => Some(outcome),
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
            Fact::Restarted { action, slot: of, streak, until, .. }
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
            Some(_) => self.restarts(|action, of, own| own && action.is_charged() && of == slot),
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
                    Some(Fact::Restarted { action, slot, own_budget: own.is_some(), streak, until }),
                )
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Fail(Action, Limits),
    Complete,
    Replace,
}

fn steps() -> impl Strategy<Value = Vec<(Step, Slot, i64)>> {
    use Action::*;
    let actions = vec![
        FailJobSet,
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
        Step::Fail(action, Limits { max_consecutive, max_per_index, ..limits(max) })
    });
    let step = prop_oneof![10 => fail, 1 => Just(Step::Complete), 1 => Just(Step::Replace)];
    let slots = prop::sample::select(vec![slot(0, 0), slot(0, 2), slot(1, 1), slot(1, 1024)]);
    prop::collection::vec((step, slots, prop::sample::select(vec![0, 0, 10, 70, 300, 700])), 1..30)
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn the_ledger_agrees_with_the_history(steps in steps()) {
        let (spec, mut status, mut history, mut now) = (spec(&SIZES), JobSetStatus::default(), History::default(), 0);
        let time = |seconds: i64| Timestamp::from_second(1_800_000_000 + seconds).unwrap();
        for (step, slot, pause) in steps {
            now += pause;
            if history.outcome(slot) != Outcome::Open {
                continue;
            }
            let mut ledger = read(&spec, &status);
            let fact = match step {
                Step::Complete => ledger.entries[slot.entry].finish(slot.index, Outcome::Completed).then_some(Fact::Ended(slot, Outcome::Completed)),
                Step::Replace => ledger.replace(slot).then_some(Fact::Replaced(slot)),
                Step::Fail(action, limits) => {
                    let (expected, fact) = history.rule(action, slot, limits, now);
                    let ruling = match ledger.apply(action, slot, limits, failed(time(now))) {
                        Ruling::Restart { balance, .. } => Ok(balance),
                        other => Err(other),
                    };
                    prop_assert_eq!(ruling, expected);
                    fact
                }
            };
            history.0.extend(fact);
            let used = ledger.used();
            ledger.write(&spec, &mut status, time(now));

            let ledger = read(&spec, &status);
            let replaced = history.0.iter().filter(|fact| matches!(fact, Fact::Replaced(_))).count() as u32;
            prop_assert_eq!([used, ledger.used()], [u64::from(history.used()); 2]);
            prop_assert_eq!(ledger.restarts(), history.restarts(|action, _, _| action.scope() == Scope::Set));
            prop_assert_eq!(ledger.free_restarts(), history.restarts(|action, _, _| action == Action::RestartJobSetAndIgnoreMaxRestarts));
            prop_assert_eq!(ledger.total_restarts(), u64::from(history.restarts(|_, _, _| true) + replaced));
            for (entry, accounts) in ledger.entries.iter().enumerate() {
                let slots = [0, 1, 2, 1024].into_iter().filter(|index| *index < SIZES[entry]).map(|index| Slot { entry, index });
                let count = |outcome| slots.clone().filter(|slot| history.outcome(*slot) == outcome).count() as u32;
                prop_assert_eq!((accounts.completed(), accounts.failed()), (count(Outcome::Completed), count(Outcome::Failed)));
                for slot in slots {
                    let waits = [Scope::Set, Scope::Entry, Scope::Index].map(|scope| history.streak(scope, slot).map(|(_, until)| until));
                    prop_assert_eq!(ledger.due(slot), waits.into_iter().flatten().max().map_or(Timestamp::UNIX_EPOCH, time));
                    prop_assert_eq!(accounts.outcome(slot.index), history.outcome(slot));
                    prop_assert_eq!(accounts.job_attempt(slot.index), u64::from(history.job_attempt(slot)));
                }
            }
        }
    }
}
