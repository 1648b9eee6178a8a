//! Random histories, checked against what the queue promises.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{DELAYS, ms};
use crate::{Ending, Lane, Queue, Report, Urgency, Wake};

#[derive(Clone, Debug)]
enum Step {
    Wake(u8, Wake),
    Pop,
    Done(u8, Report),
    Remove(u8),
    Sleep(Duration),
}

fn step() -> impl Strategy<Value = Step> {
    let urgency = select(&[Urgency::Urgent, Urgency::Change, Urgency::Progress][..]);
    let wake = (urgency, -1..2, select(&[0, 0, 700][..])).prop_map(|(urgency, priority, debounce)| Wake {
        event: "event",
        urgency,
        priority,
        debounce: ms(debounce),
    });
    let ending = select(&[Ending::Clean, Ending::Refused, Ending::Errored][..]);
    let report = (ending, any::<bool>(), prop::option::of((0..20_000u64).prop_map(ms)), 0..50u32)
        .prop_map(|(ending, again, timer, size)| Report { ending, again, timer, size });
    prop_oneof![
        4 => (0..5u8, wake).prop_map(|(key, wake)| Step::Wake(key, wake)),
        4 => Just(Step::Pop),
        6 => (0..5u8, report).prop_map(|(key, report)| Step::Done(key, report)),
        1 => (0..5u8).prop_map(Step::Remove),
        3 => (0..900u64).prop_map(|millis| Step::Sleep(ms(millis))),
    ]
}

/// What each key is owed, kept apart from the queue's own books.
#[derive(Default)]
struct Ledger {
    known: BTreeSet<u8>,
    running: BTreeSet<u8>,
    /// The earliest time at which the key has a reason to run.
    owed: BTreeMap<u8, Duration>,
    barred_until: BTreeMap<u8, Duration>,
}

impl Ledger {
    fn owe(&mut self, key: u8, at: Duration) {
        self.owed.entry(key).and_modify(|first| *first = at.min(*first)).or_insert(at);
    }

    fn pop(&mut self, queue: &mut Queue<u8>, now: Duration) -> Option<u8> {
        let key = queue.pop(now)?.key;
        assert!(self.running.insert(key), "{key} is on two workers");
        assert!(self.owed.remove(&key).is_some_and(|at| at <= now), "{key} ran early or for no reason");
        assert!(self.barred_until.remove(&key).is_none_or(|at| at <= now), "{key} cut an error's delay");
        Some(key)
    }

    fn done(&mut self, queue: &mut Queue<u8>, key: u8, report: Report, now: Duration) {
        queue.done(&key, report, now);
        if !self.running.remove(&key) {
            return;
        }
        if !self.known.contains(&key) {
            self.owed.remove(&key);
            return;
        }
        let retry = (report.ending != Ending::Clean).then_some(now + DELAYS.initial);
        for at in [retry, report.timer, report.again.then_some(now)].into_iter().flatten() {
            self.owe(key, at);
        }
        if report.ending == Ending::Errored {
            self.barred_until.insert(key, now + DELAYS.initial);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_work_is_lost_invented_or_shared(steps in prop::collection::vec(step(), 1..200)) {
        let (mut queue, mut ledger, mut now) = (Queue::new(DELAYS, ()), Ledger::default(), ms(0));
        for step in steps {
            match step {
                Step::Wake(key, wake) => {
                    queue.wake(&key, wake, now);
                    ledger.known.insert(key);
                    ledger.owe(key, now + wake.debounce);
                }
                Step::Pop => drop(ledger.pop(&mut queue, now)),
                Step::Done(key, report) => ledger.done(&mut queue, key, report, now),
                Step::Remove(key) => {
                    queue.remove(&key);
                    ledger.known.remove(&key);
                    if !ledger.running.contains(&key) {
                        ledger.owed.remove(&key);
                        ledger.barred_until.remove(&key);
                    }
                }
                Step::Sleep(time) => now += time,
            }
            let waiting: usize = Lane::ALL.iter().map(|lane| queue.depth(*lane)).sum();
            prop_assert_eq!(waiting, ledger.known.difference(&ledger.running).count());
        }
        for key in ledger.running.clone() {
            ledger.done(&mut queue, key, Report::default(), now);
        }
        loop {
            while let Some(key) = ledger.pop(&mut queue, now) {
                ledger.done(&mut queue, key, Report::default(), now);
            }
            let Some(alarm) = queue.next_alarm() else { break };
            now = alarm;
        }
        prop_assert!(ledger.owed.is_empty(), "lost: {:?}", ledger.owed);
        prop_assert_eq!(queue.depth(Lane::Parked), ledger.known.len());
    }
}
