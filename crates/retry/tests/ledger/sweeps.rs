use jobset_api::Action::*;
use jobset_retry::{IndexState, Outcome};

use super::*;

#[test]
fn a_retry_gives_a_new_budget_and_the_next_attempt_to_failed_indexes_alone() {
    let (mut ledger, own) = (fresh(&[3]), Limits { max_per_index: Some(1), ..limits(0) });
    let attempts_until_it_fails = |ledger: &mut Ledger| {
        while matches!(ledger.apply(RestartJob, slot(0, 0), own, failed(at(0))), Ruling::Restart { .. }) {}
        ledger.entries[0].job_attempt(0)
    };
    assert_eq!(attempts_until_it_fails(&mut ledger), 1);
    ledger.entries[0].finish(1, Outcome::Completed);

    let sweep = sweep(json!({"replicatedJob": "e0", "retries": ["0-2", 0]}));
    assert_eq!(ledger.entries[0].apply_retries(&sweep, 0).0.to_string(), "0");
    assert_eq!(ledger.entries[0].outcomes(), [Outcome::Open, Outcome::Completed, Outcome::Open]);
    assert_eq!(attempts_until_it_fails(&mut ledger), 3);
    assert_eq!(ledger.entries[0].apply_retries(&sweep, 2).0.to_string(), "");
    assert_eq!((ledger.entries[0].failed(), ledger.used()), (1, 0));
}

#[test]
fn a_cancelled_index_waits_for_nothing() {
    let mut ledger = fresh(&[1]);
    for _ in 0..2 {
        wait(&mut ledger, RestartJob, slot(0, 0), limits(9), failed(at(0)));
    }
    assert_eq!(ledger.next_due(at(0)), Some(at(10)));
    ledger.apply_sweeps(&spec(&[1]), &[sweep(json!({"replicatedJob": "e0", "cancelledIndexes": 0}))]);
    assert_eq!(ledger.next_due(at(0)), None);
}

#[test]
fn lists_that_bypassed_admission_are_reported_and_block_nothing() {
    let mut ledger = fresh(&[2]);
    ledger.entries[0].finish(0, Outcome::Failed);
    let sweeps = [sweep(
        json!({"replicatedJob": "e0", "indexes": "x", "cancelledIndexes": "1-9", "retries": [-1, "0-9"]}),
    )];
    let invalid = ledger.apply_sweeps(&spec(&[2]), &sweeps);
    assert_eq!(
        invalid.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            r#"indexes of the sweep of "e0" is not readable: "x" is not an index or a range; write a list such as 3,17,40-45"#
        ]
    );
    let (retried, invalid) = ledger.entries[0].apply_retries(&sweeps[0], 0);
    assert_eq!((retried.to_string().as_str(), invalid.len()), ("0", 1));
    assert_eq!([0, 1].map(|index| ledger.entries[0].state(index)), [IndexState::Open, IndexState::Cancelled]);
}
