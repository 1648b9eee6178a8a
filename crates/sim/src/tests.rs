//! The short mode, and the proof that its checks can fail.

use crate::{Detail, Fault, Invariant, Sabotage, Seen, replay, sweep};

const SEEDS: u64 = 2000;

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
    use Seen::*;
    let restarts =
        [SetRestarted, ReplicatedJobRestarted, IndexRestarted, SuspendedJobReplaced, DeletedJobReplaced];
    for what in restarts.into_iter().chain([
        JobResumed,
        IndexFailed,
        IndexRetried,
        IndexCancelled,
        IndexAdded,
        RestartedOnRequest,
        IncidentWaited,
        CauseChanged,
        HalfAttemptRestarted,
        CrashedInAnIncident,
        CascadeTraced,
        LostNodeBlamed,
        LostPodForced,
        SetCompleted,
        SetFailed,
        SetExpired,
        RestartedInPlace,
        RecreatedAfterSuccess,
    ]) {
        assert!(tally.seen.get(&what) >= Some(&20), "too few of {what:?}:\n{tally}");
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

#[test]
fn each_missing_safeguard_breaks_what_it_guards() {
    use {Invariant::*, Sabotage::*};
    for (sabotage, invariant) in [
        (ServerIgnoresVersions, ChargedOnce),
        (ServerIgnoresVersions, Terminal),
        (ServerIgnoresUids, Deletion),
        (ServerListsNoPods, ChargedOnce),
        (ReadsComeFromCache, RunsOnce),
        (RelistForgetsNothing, Settles),
        (PlannerClockRunsFast, Backoff),
        (QueueDropsTimers, NothingLost),
        (QueueNeverRetries, Settles),
    ] {
        let breaks = |seed: &u64| {
            let failures = replay(*seed, Some(sabotage), Detail::Silent).tally.failures;
            failures.values().any(|violation| violation.invariant == invariant)
        };
        assert!((0..5 * SEEDS).any(|seed| breaks(&seed)), "{sabotage:?} never breaks {invariant:?}");
    }
}

#[test]
fn a_failing_seed_prints_a_short_history_and_its_command() {
    let sabotage = Some(Sabotage::ServerIgnoresUids);
    let (seed, violation) = sweep(0..SEEDS, sabotage, 1, 1).failures.pop_first().unwrap();
    let text = replay(seed, sabotage, Detail::Story).to_string();
    assert!(text.contains("USER creates set") && text.lines().count() < 50, "{text}");
    let command =
        format!("cargo run -p jobset-sim -- --seed {seed} --verbose --sabotage server-ignores-uids");
    assert!(text.ends_with(&format!("seed {seed} breaks {violation}\nreplay: {command}")), "{text}");
}
