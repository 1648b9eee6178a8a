//! What happened in a run, in words. Nothing is formatted unless the run is being replayed.

use std::fmt::Arguments;

use crate::time::{Micros, SECOND};

/// How much of a run to write down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Detail {
    /// Nothing.
    #[default]
    Silent,
    /// Faults, edits, the ends of Jobs and the writes that matter.
    Story,
    /// Also every request, answer and watch event.
    Everything,
}

pub(crate) struct History {
    pub(crate) detail: Detail,
    pub(crate) lines: Vec<String>,
}

impl History {
    pub(crate) fn write(&mut self, now: Micros, words: Arguments<'_>) {
        self.lines.push(format!("{:>4}.{:06}  {words}", now / SECOND, now % SECOND));
    }
}

/// Adds a line to the history of a world, if that much detail is wanted.
macro_rules! log {
    ($world:expr, $detail:ident, $($words:tt)*) => {
        if $world.history.detail >= $crate::Detail::$detail {
            $world.history.write($world.now, format_args!($($words)*));
        }
    };
}
pub(crate) use log;
