use jobset_api::Action::*;

use super::*;

fn with(backoff: Value, default_max: u32) -> Limits {
    Limits { schedule: Schedule::new(serde_json::from_value(backoff).unwrap(), default_max), ..limits(99) }
}

#[test]
fn waits_double_up_to_the_cap() {
    for (backoff, default_max, expected) in [
        (json!(null), 360, [0, 10, 20, 40, 80, 160, 320, 360, 360]),
        (json!({}), 30, [0, 10, 20, 30, 30, 30, 30, 30, 30]),
        (json!({"maxSeconds": 0}), 360, [0; 9]),
        (
            json!({"initialSeconds": 3, "maxSeconds": 50, "immediateRestarts": 0}),
            5,
            [3, 6, 12, 24, 48, 50, 50, 50, 50],
        ),
        (json!({"initialSeconds": 1, "immediateRestarts": 7}), 360, [0, 0, 0, 0, 0, 0, 0, 1, 2]),
        (json!({"initialSeconds": -5}), 360, [0; 9]),
    ] {
        for action in [RestartJobSet, RestartReplicatedJobAndIgnoreMaxRestarts, RestartJob] {
            let (mut ledger, limits) = (fresh(&[1]), with(backoff.clone(), default_max));
            let waits = expected.map(|_| wait(&mut ledger, action, slot(0, 0), limits, failed(at(0))));
            assert_eq!(waits, expected, "{backoff} {action}");
        }
    }
}

#[test]
fn a_long_streak_does_not_overflow() {
    let (mut ledger, limits) =
        (fresh(&[1]), with(json!({"initialSeconds": i32::MAX, "maxSeconds": i32::MAX}), 0));
    let waits = (0..200)
        .map(|_| wait(&mut ledger, RestartJobAndIgnoreMaxRestarts, slot(0, 0), limits, failed(at(0))));
    assert!(waits.skip(1).all(|wait| wait == i64::from(i32::MAX)));
}

#[test]
fn an_attempt_that_lasts_ends_the_streak() {
    // The second restart's wait ends at 10, so the third attempt has lasted 600 s at 610.
    for (attempt, expected) in [
        (failed(at(609)), 20),
        (failed(at(610)), 0),
        (Attempt { never_started: true, ..failed(at(9000)) }, 20),
        (Attempt { failed_at: at(100), ..failed(at(9000)) }, 20),
        (Attempt { failed_at: at(9000), ..failed(at(100)) }, 20),
    ] {
        let mut ledger = fresh(&[1]);
        for _ in 0..2 {
            wait(&mut ledger, RestartJobSet, slot(0, 0), limits(9), failed(at(0)));
        }
        assert_eq!(wait(&mut ledger, RestartJobSet, slot(0, 0), limits(9), attempt), expected, "{attempt:?}");
    }
}

#[test]
fn an_index_waits_for_the_latest_of_three_and_delays_no_other() {
    let mut ledger = fresh(&[2, 1]);
    let mut restart = |action, seconds| {
        wait(
            &mut ledger,
            action,
            slot(0, 0),
            with(json!({"initialSeconds": seconds, "immediateRestarts": 0}), 360),
            failed(at(0)),
        )
    };
    assert_eq!(
        [restart(RestartJobSet, 5), restart(RestartReplicatedJob, 7), restart(RestartJob, 9)],
        [5, 7, 9]
    );
    assert_eq!([slot(1, 0), slot(0, 1), slot(0, 0)].map(|slot| ledger.due(slot)), [at(5), at(7), at(9)]);
    assert_eq!(
        [4, 5, 7, 9].map(|now| ledger.next_due(at(now))),
        [Some(at(5)), Some(at(7)), Some(at(9)), None]
    );

    let streaks =
        |l: &Ledger| [l.streak(), l.entries[0].streak(), l.entries[0].record(0).streak].map(|s| s.count());
    assert_eq!(streaks(&ledger), [1, 1, 1]);
    wait(&mut ledger, RestartReplicatedJob, slot(0, 1), limits(9), failed(at(10)));
    assert_eq!(streaks(&ledger), [1, 2, 0]);
    wait(&mut ledger, RestartJobSet, slot(1, 0), limits(9), failed(at(10)));
    assert_eq!(streaks(&ledger), [2, 0, 0]);
}
