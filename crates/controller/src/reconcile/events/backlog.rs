//! The Events that wait to be sent. Sets take turns, so one with thousands of Events delays no other.

use std::collections::{HashMap, VecDeque};

const MAX_PER_SET: usize = 8192;
const MAX_TOTAL: usize = 4 * MAX_PER_SET;
/// A set may have this many waiting even when others have used up the total.
const GUARANTEED_PER_SET: usize = 32;

/// A queue for each set, by UID. Only one Event of a set is out at a time, which keeps them in order.
pub(super) struct Backlog<T> {
    /// A set stays here, even with an empty queue, while one of its Events is out.
    queues: HashMap<Box<str>, VecDeque<T>>,
    /// The sets that have an Event waiting and none out, in the order of their turns.
    turns: VecDeque<Box<str>>,
    total: usize,
}

impl<T> Backlog<T> {
    pub(super) fn new() -> Self {
        Self { queues: HashMap::new(), turns: VecDeque::new(), total: 0 }
    }

    /// Gives the Event back if there is no room for it.
    pub(super) fn push(&mut self, set: Box<str>, event: T) -> Result<(), T> {
        match self.queues.get_mut(&set) {
            Some(queue) => {
                let limit = if self.total < MAX_TOTAL { MAX_PER_SET } else { GUARANTEED_PER_SET };
                if queue.len() >= limit {
                    return Err(event);
                }
                queue.push_back(event);
            }
            None => {
                self.queues.insert(set.clone(), VecDeque::from([event]));
                self.turns.push_back(set);
            }
        }
        self.total += 1;
        Ok(())
    }

    /// The oldest Event of the set whose turn it is. That set has no further turn until [`Self::done`].
    pub(super) fn pop(&mut self) -> Option<T> {
        let set = self.turns.pop_front()?;
        let event = self.queues.get_mut(&set)?.pop_front()?;
        self.total -= 1;
        Some(event)
    }

    /// The set's Event that was out has been sent or given up.
    pub(super) fn done(&mut self, set: &str) {
        if self.queues.get(set).is_some_and(|queue| !queue.is_empty()) {
            self.turns.push_back(set.into());
        } else {
            self.queues.remove(set);
        }
    }

    /// The set's Event that was out must be sent again, before its later ones.
    pub(super) fn retry(&mut self, set: Box<str>, event: T) {
        self.queues.entry(set.clone()).or_default().push_front(event);
        self.turns.push_back(set);
        self.total += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Numbered = Backlog<(&'static str, usize)>;

    /// Returns how many were taken.
    fn push(backlog: &mut Numbered, set: &'static str, count: usize) -> usize {
        (0..count).filter(|&number| backlog.push(set.into(), (set, number)).is_ok()).count()
    }

    fn send_next(backlog: &mut Numbered) -> Option<(&'static str, usize)> {
        backlog.pop().inspect(|(set, _)| backlog.done(set))
    }

    #[test]
    fn a_set_with_thousands_of_events_takes_turns_with_the_others() {
        let mut backlog = Backlog::new();
        push(&mut backlog, "large", 9000);
        push(&mut backlog, "small", 2);
        let sent = [(); 5].map(|()| send_next(&mut backlog).unwrap());
        assert_eq!(sent, [("large", 0), ("small", 0), ("large", 1), ("small", 1), ("large", 2)]);
    }

    #[test]
    fn a_set_s_events_stay_in_order_through_a_retry() {
        let mut backlog = Backlog::new();
        push(&mut backlog, "a", 1);
        let first = backlog.pop().unwrap();
        backlog.push("a".into(), ("a", 1)).unwrap();
        assert_eq!(backlog.pop(), None);
        backlog.retry("a".into(), first);
        assert_eq!([(); 3].map(|()| send_next(&mut backlog)), [Some(("a", 0)), Some(("a", 1)), None]);
        assert!(backlog.queues.is_empty() && backlog.total == 0);
    }

    #[test]
    fn sets_that_fill_the_backlog_leave_room_for_the_others() {
        let mut backlog = Backlog::new();
        for set in ["a", "b", "c", "d"] {
            assert_eq!(push(&mut backlog, set, 9000), MAX_PER_SET);
        }
        assert_eq!(push(&mut backlog, "e", 9000), GUARANTEED_PER_SET);
    }
}
