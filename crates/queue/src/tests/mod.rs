//! The queue on a fake clock.

mod properties;

use std::time::Duration;

use crate::Ending::{Clean, Errored, Refused};
use crate::Urgency::{Change, Progress, Urgent};
use crate::queue::{PATIENCE, TURNS_PER_OLDEST};
use crate::{Delays, Ending, Lane, Observer, Queue, Report, Urgency, Wake};

const DELAYS: Delays = Delays { initial: ms(1000), cap: ms(10_000) };

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn wake(urgency: Urgency, priority: i32) -> Wake {
    Wake { priority, ..Wake::new("event", urgency) }
}

fn ended(ending: Ending) -> Report {
    Report { ending, ..Report::default() }
}

/// Takes `key` through one whole pass.
fn pass<O: Observer>(queue: &mut Queue<char, O>, key: char, report: Report, now: Duration) {
    queue.wake(&key, wake(Change, 0), now);
    assert_eq!(queue.pop(now).unwrap().key, key);
    queue.done(&key, report, now);
}

fn drain(queue: &mut Queue<char>, now: Duration) -> String {
    std::iter::from_fn(|| queue.pop(now)).map(|turn| turn.key).collect()
}

#[test]
fn active_keys_leave_by_priority_then_urgency_then_age() {
    type Event = (char, Urgency, i32);
    let cases: [(&[Event], &str); 6] = [
        (&[('b', Change, 0), ('a', Change, 0)], "ba"),
        (&[('a', Progress, 0), ('b', Change, 0), ('c', Urgent, 0)], "cba"),
        (&[('a', Urgent, -1), ('b', Urgent, 0), ('c', Progress, 9)], "cba"),
        // A second event can raise a key's urgency but not lower it, and keeps its age.
        (&[('a', Progress, 0), ('b', Urgent, 0), ('a', Urgent, 0)], "ab"),
        (&[('a', Urgent, 0), ('b', Change, 0), ('a', Progress, 0)], "ab"),
        (&[('a', Change, 5), ('b', Change, 1), ('a', Change, 0)], "ba"),
    ];
    for (events, order) in cases {
        let mut queue = Queue::new(DELAYS, ());
        events.iter().for_each(|&(key, urgency, priority)| queue.wake(&key, wake(urgency, priority), ms(0)));
        assert_eq!(drain(&mut queue, ms(0)), order, "{events:?}");
    }
}

#[test]
fn delays_double_up_to_a_cap_that_grows_with_size() {
    let off = Delays { cap: Duration::ZERO, ..DELAYS };
    let endless = Delays { initial: Duration::from_nanos(1), cap: Duration::MAX };
    for (delays, attempts, size, delay) in [
        (DELAYS, 1, 0, ms(1000)),
        (DELAYS, 4, 1, ms(8000)),
        (DELAYS, 5, 1, ms(10_000)),
        (DELAYS, 5, 100, ms(16_000)),
        (DELAYS, u32::MAX, 100, ms(100_000)),
        (off, 3, 100, ms(0)),
        (endless, u32::MAX, u32::MAX, Duration::MAX),
    ] {
        assert_eq!(delays.after(attempts, size), delay, "{attempts} attempts at size {size}");
    }
}

#[test]
fn refusals_and_errors_are_counted_apart() {
    let mut queue = Queue::new(DELAYS, ());
    let mut now = ms(0);
    for (ending, seconds) in [
        (Refused, 1),
        (Refused, 2),
        (Errored, 1),
        (Errored, 2),
        (Refused, 4),
        (Errored, 1),
        (Clean, 0),
        (Refused, 1),
    ] {
        pass(&mut queue, 'a', ended(ending), now);
        assert_eq!(queue.next_alarm().unwrap_or(now) - now, ms(seconds * 1000), "{ending:?}");
        now += ms(seconds * 1000);
    }
}

#[test]
fn a_cap_of_zero_retries_at_once() {
    for ending in [Refused, Errored] {
        let mut queue = Queue::new(Delays { cap: Duration::ZERO, ..DELAYS }, ());
        pass(&mut queue, 'a', ended(ending), ms(300));
        assert_eq!(drain(&mut queue, ms(300)), "a");
    }
}

#[test]
fn refused_keys_return_unwoken_in_whole_windows_by_priority() {
    let mut queue = Queue::new(DELAYS, ());
    for (key, priority, at) in [('a', 0, 100), ('b', 5, 900), ('c', 9, 1100)] {
        queue.wake(&key, wake(Change, priority), ms(at));
        queue.pop(ms(at));
        queue.done(&key, ended(Refused), ms(at));
    }
    assert_eq!(queue.depth(Lane::Parked), 3);
    assert_eq!([1999, 2000, 3000].map(|at| drain(&mut queue, ms(at))), ["", "ba", "c"]);
}

#[test]
fn an_idle_worker_takes_from_backoff_but_not_from_error_backoff() {
    let mut queue = Queue::new(DELAYS, ());
    pass(&mut queue, 'e', ended(Errored), ms(0));
    pass(&mut queue, 'r', ended(Refused), ms(0));
    pass(&mut queue, 's', ended(Refused), ms(0));
    for (key, priority) in [('e', 9), ('r', 1), ('s', 2), ('a', 0)] {
        queue.wake(&key, wake(Urgent, priority), ms(1));
    }
    assert_eq!(Lane::ALL.map(|lane| queue.depth(lane)), [1, 2, 1, 0]);
    assert_eq!([999, 1000].map(|at| drain(&mut queue, ms(at))), ["asr", "e"]);
}

#[test]
fn a_timer_is_never_early_and_only_an_error_makes_it_late() {
    for (ending, due) in [(Clean, 400), (Refused, 400), (Errored, 1000)] {
        let mut queue = Queue::new(DELAYS, ());
        pass(&mut queue, 'a', Report { timer: Some(ms(400)), ..ended(ending) }, ms(0));
        assert_eq!(queue.pop(ms(due - 1)), None, "{ending:?}");
        assert_eq!(queue.pop(ms(due)).unwrap().urgency, Urgent, "{ending:?}");
    }
}

#[test]
fn a_timer_promotes_a_key_that_is_already_active() {
    let mut queue = Queue::new(DELAYS, ());
    pass(&mut queue, 'a', Report { timer: Some(ms(400)), ..ended(Clean) }, ms(0));
    queue.wake(&'b', wake(Change, 0), ms(1));
    queue.wake(&'a', wake(Progress, 0), ms(2));
    assert_eq!(drain(&mut queue, ms(400)), "ab");
}

#[test]
fn debounced_events_share_a_pass_at_the_first_ones_time() {
    let mut queue = Queue::new(DELAYS, ());
    for at in [0, 50, 99] {
        queue.wake(&'a', Wake { debounce: ms(100), ..wake(Progress, 0) }, ms(at));
        assert_eq!(queue.pop(ms(at)), None);
    }
    assert_eq!(queue.pop(ms(130)).unwrap().waited, ms(30));
    queue.done(&'a', ended(Clean), ms(130));
    assert_eq!(queue.next_alarm(), None);
}

#[test]
fn leftover_work_goes_behind_its_equals() {
    let mut queue = Queue::new(DELAYS, ());
    "ab".chars().for_each(|key| queue.wake(&key, wake(Urgent, 0), ms(0)));
    queue.wake(&'c', wake(Change, 0), ms(0));
    queue.pop(ms(0));
    queue.done(&'a', Report { again: true, ..ended(Clean) }, ms(0));
    assert_eq!(drain(&mut queue, ms(0)), "bac");
}

#[test]
fn a_busy_key_of_high_priority_starves_nobody() {
    let mut queue = Queue::new(DELAYS, ());
    "ab".chars().for_each(|key| queue.wake(&key, wake(Progress, -1), ms(0)));
    let mut served = String::new();
    for _ in 0..2 * TURNS_PER_OLDEST {
        queue.wake(&'H', wake(Urgent, 9), PATIENCE);
        let key = queue.pop(PATIENCE).unwrap().key;
        queue.done(&key, ended(Clean), PATIENCE);
        served.push(key);
    }
    assert_eq!(served, "HHHHHHHaHHHHHHHb");
}

impl Observer for &mut Vec<String> {
    fn arrived(&mut self, lane: Lane, event: &'static str) {
        self.push(format!("{} by {event}", lane.name()));
    }
}

#[test]
fn each_change_of_lane_is_observed_once() {
    let mut heard = Vec::new();
    let mut queue = Queue::new(DELAYS, &mut heard);
    pass(&mut queue, 'a', ended(Refused), ms(0));
    queue.wake(&'a', wake(Change, 0), ms(0));
    pass(&mut queue, 'a', ended(Errored), ms(0));
    queue.advance(ms(1000));
    pass(&mut queue, 'a', ended(Clean), ms(1000));
    assert_eq!(
        heard.join(", "),
        "active by event, parked by refusal, backoff by event, error_backoff by error, active by timer, \
         parked by pass"
    );
}
