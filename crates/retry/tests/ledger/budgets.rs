use jobset_api::Action::*;
use jobset_retry::{Limit, Outcome};

use super::*;

#[test]
fn an_index_with_a_budget_of_two_runs_three_times() {
    let (mut ledger, limits) = (fresh(&[2]), Limits { max_per_index: Some(2), ..limits(0) });
    let mut runs = 1;
    while matches!(ledger.apply(RestartJob, slot(0, 1), limits, failed(at(0))), Ruling::Restart { .. })
        && runs < 9
    {
        runs += 1;
    }
    assert_eq!((runs, ledger.used()), (3, 0));
    assert_eq!(ledger.entries[0].outcomes(), [Outcome::Open, Outcome::Failed]);
}

#[test]
fn the_first_outcome_stands() {
    let accounts = &mut fresh(&[1]).entries[0];
    let tries = [(0, Outcome::Open), (1, Outcome::Failed), (0, Outcome::Completed), (0, Outcome::Failed)];
    assert_eq!(tries.map(|(index, outcome)| accounts.finish(index, outcome)), [false, false, true, false]);
    assert_eq!((accounts.replicas(), accounts.completed(), accounts.failed()), (1, 1, 0));
}

#[test]
fn a_full_counter_fails_the_set_rather_than_wrap() {
    let mut ledger = fresh(&[1]);
    ledger.catch_up(u64::MAX);
    ledger.entries[0].catch_up(0, i32::MAX as u64 - 1);
    assert_eq!(
        [ledger.replace(slot(0, 0)), ledger.replace(slot(0, 0)), ledger.replace(slot(1, 0))],
        [true, false, false]
    );
    assert_eq!((ledger.restarts(), ledger.entries[0].job_attempt(0)), (i32::MAX as u32, i32::MAX as u64));
    for action in [RestartJobSetAndIgnoreMaxRestarts, RestartJobAndIgnoreMaxRestarts] {
        let full = Ruling::FailSet(Some(Limit::MaxRestarts(i32::MAX as u32)));
        assert_eq!(ledger.apply(action, slot(0, 0), limits(0), failed(at(0))), full);
    }
}

#[test]
fn catching_up_counts_the_replicated_jobs_restarts_and_never_lowers() {
    let mut ledger = fresh(&[1]);
    wait(&mut ledger, RestartReplicatedJob, slot(0, 0), limits(9), failed(at(0)));
    for claimed in [5, 3] {
        ledger.catch_up(claimed);
        ledger.entries[0].catch_up(0, claimed);
    }
    assert_eq!(
        (ledger.restarts(), ledger.entries[0].job_attempt(0), ledger.entries[0].record(0).restarts),
        (5, 5, 4)
    );
}
