//! Running one seed, or many.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::report::{Replay, Tally};
use crate::world::World;
use crate::{Detail, Invariant};

/// A safeguard that the model takes away, to show that the oracle notices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Sabotage {
    /// The server takes a write whatever its `resourceVersion`.
    ServerIgnoresVersions,
    /// The server takes a write whatever its UID.
    ServerIgnoresUids,
    /// Consistent lists of pods come back empty.
    ServerListsNoPods,
    /// A read of the set gives the cached one.
    ReadsComeFromCache,
    /// What a relist leaves out stays in the cache.
    RelistForgetsNothing,
    /// Every other plan is made with a clock that is a second ahead.
    PlannerClockRunsFast,
    /// The queue is given no timers.
    QueueDropsTimers,
    /// The queue is not told of errors and refusals.
    QueueNeverRetries,
}

/// Runs one seed.
pub(crate) fn replay(seed: u64, sabotage: Option<Sabotage>, detail: Detail) -> Replay {
    let mut world = World::new(seed, sabotage, detail);
    let ending = catch_unwind(AssertUnwindSafe(|| world.run()));
    let violation = ending.unwrap_or_else(|_| Err(Invariant::Model.broken("it panicked"))).err();
    let failures = violation.map(|violation| (seed, violation)).into_iter().collect();
    let tally = Tally { seeds: 1, steps: world.steps, failures, ..world.oracle.tally };
    Replay { seed, sabotage, detail, history: world.history.lines, tally }
}

/// Runs the seeds on this many threads, and stops early once `enough` have failed.
pub(crate) fn sweep(seeds: Range<u64>, sabotage: Option<Sabotage>, threads: usize, enough: u64) -> Tally {
    let (next, failed) = (AtomicU64::new(seeds.start), AtomicU64::new(0));
    let work = || {
        let mut tally = Tally::default();
        while failed.load(Ordering::Relaxed) < enough {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= seeds.end {
                break;
            }
            let run = replay(seed, sabotage, Detail::Silent).tally;
            failed.fetch_add(run.failures.len() as u64, Ordering::Relaxed);
            tally.add(run);
        }
        tally
    };
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let mut tally = work();
        for other in others {
            tally.add(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        tally
    })
}
