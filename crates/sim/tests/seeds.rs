//! The short mode, and the proof that its checks can fail.

use jobset_sim::{Detail, Fault, Invariant, Sabotage, Sighting, replay, sweep};

const SEEDS: u64 = 3000;

#[test]
fn thousands_of_seeds_break_nothing() {
    let tally = sweep(0..SEEDS, None, 2, 1);
    if let Some(seed) = tally.failures.keys().next() {
        panic!("{}", replay(*seed, None, Detail::Story));
    }
    assert_eq!(tally.seeds, SEEDS);
    // A run in which nothing happens breaks nothing either.
    for fault in Fault::ALL {
        assert!(tally.faults.get(&fault) >= Some(&100), "too few of {fault:?}:\n{tally}");
    }
    use Sighting::*;
    let restarts = [SetRestarted, EntryRestarted, IndexRestarted, SuspendedJobReplaced, DeletedJobReplaced];
    for sighting in restarts.into_iter().chain([JobResumed, IndexFailed, SetCompleted, SetFailed, SetExpired])
    {
        assert!(tally.sightings.get(&sighting) >= Some(&30), "too few of {sighting:?}:\n{tally}");
    }
}

#[test]
fn a_seed_runs_the_same_way_whatever_is_printed() {
    for seed in 0..20 {
        let run = replay(seed, None, Detail::Everything);
        assert_eq!(run, replay(seed, None, Detail::Everything));
        assert_eq!(run.tally, replay(seed, None, Detail::Silent).tally);
    }
}
