use jobset_api::Action::*;
use jobset_api::ReplicatedJobStatus;
use jobset_retry::{Outcome, write_ranges};
use proptest::prelude::*;

use super::*;

fn stored(ledger: &Ledger, sizes: &[u32], now: Timestamp) -> JobSetStatus {
    let mut status = JobSetStatus::default();
    ledger.write(&spec(sizes), &mut status, now);
    status
}

fn stored_item(ledger: &Ledger, size: u32) -> ReplicatedJobStatus {
    stored(ledger, &[size], at(0)).replicated_jobs_status.remove(0)
}

#[test]
fn ranges_are_written_as_batch_writes_them() {
    for (indexes, room, expected) in [
        (&[][..], 99, ""),
        (&[0, 2, 3, 4, 5, 7, 8], 99, "0,2-5,7,8"),
        (&[0, 2, 3, 4, 5, 7, 8], 9, "0,2-5,7,8"),
        (&[0, 2, 3, 4, 5, 7, 8], 8, "0,2-5,..."),
        (&[u32::MAX - 1, u32::MAX], 99, "4294967294,4294967295"),
    ] {
        assert_eq!(write_ranges(indexes.iter().copied(), room), expected);
    }
}

#[test]
fn nonsense_is_reported_and_taken_as_empty() {
    let ranges = ["x", "3-1", "2,1", "1,1", "0-2,2", "4", "0-4", "-1", "1,,2", "99999999999"];
    let ranges = ranges.into_iter().flat_map(|text| [("completedIndexes", text), ("failedIndexes", text)]);
    for (field, text) in ranges.chain(["2:AAAA", "1:", "1:!", "hello"].map(|text| ("indexState", text))) {
        let (ledger, damage) = Ledger::read(&spec(&[4]), &status_with(json!({field: text})));
        let expected =
            format!("status.replicatedJobsStatus[e0].{field} is not readable and is taken as empty");
        assert_eq!(damage.iter().map(ToString::to_string).collect::<Vec<_>>(), [expected], "{text}");
        assert_eq!(ledger, fresh(&[4]), "{text}");
    }
}

#[test]
fn state_for_more_indexes_or_with_a_tail_is_nonsense() {
    let mut ledger = fresh(&[4]);
    wait(&mut ledger, RestartJob, slot(0, 3), limits(9), failed(at(0)));
    let text = stored_item(&ledger, 4).index_state;
    let damage =
        |size, text: &str| Ledger::read(&spec(&[size]), &status_with(json!({"indexState": text}))).1.len();
    assert_eq!(
        [damage(4, &text), damage(5, &text), damage(3, &text), damage(4, &(text.clone() + "AAAA"))],
        [0, 0, 1, 1]
    );
}

#[test]
fn a_column_of_64_bits_is_nonsense() {
    // No indexes, and all else 0 but the width of the first column: 63, and then 64.
    let damage = |text| Ledger::read(&spec(&[4]), &status_with(json!({"indexState": text}))).1.len();
    assert_eq!([damage("1:AAAAG/AAAAAAAAAA"), damage("1:AAAAHgAAAAAAAAAA")], [0, 1]);
}

#[test]
fn state_that_holds_only_a_replicated_jobs_streak_is_written_back_as_it_was() {
    let mut ledger = fresh(&[4]);
    wait(&mut ledger, RestartReplicatedJob, slot(0, 0), limits(9), failed(at(0)));
    let mut status = stored(&ledger, &[4], at(0));
    let text = status.replicated_jobs_status[0].index_state.clone();
    let mut again = read(&spec(&[4]), &status);
    again.entries[0].finish(1, Outcome::Completed);
    again.write(&spec(&[4]), &mut status, at(0));
    assert_eq!(status.replicated_jobs_status[0].index_state, text);
}

#[test]
fn charges_stay_with_their_indexes_from_one_status_to_the_next() {
    let mut status = stored(&fresh(&[3]), &[3], at(0));
    for index in [2, 0, 2] {
        let mut ledger = read(&spec(&[3]), &status);
        wait(&mut ledger, RestartJob, slot(0, index), limits(9), failed(at(0)));
        ledger.write(&spec(&[3]), &mut status, at(0));
    }
    assert_eq!(status.replicated_jobs_status[0].job_restarts_count_towards_max, [1, 0, 2]);
}

#[test]
fn an_index_with_no_streak_does_not_widen_the_times_of_the_others() {
    let mut ledger = fresh(&[2000]);
    for index in 0..1000 {
        wait(&mut ledger, RestartJob, slot(0, index), limits(9999), failed(at(-99 - i64::from(index % 2))));
    }
    let before = stored_item(&ledger, 2000).index_state.len();
    ledger.replace(slot(0, 1999));
    let after = stored_item(&ledger, 2000).index_state.len();
    assert!(after < before * 2, "{before} bytes became {after}");
}

#[test]
fn small_replicated_jobs_keep_the_plain_lists() {
    for (size, listed) in [(1024, true), (1025, false)] {
        let mut ledger = fresh(&[size]);
        wait(&mut ledger, RestartJobAndIgnoreMaxRestarts, slot(0, 0), limits(9), failed(at(0)));
        assert_eq!(stored_item(&ledger, size).job_restarts_count_towards_max, [0; 0]);
        wait(&mut ledger, RestartJob, slot(0, 1), limits(9), failed(at(0)));
        wait(
            &mut ledger,
            RestartJob,
            slot(0, 2),
            Limits { max_per_index: Some(1), ..limits(9) },
            failed(at(0)),
        );

        let accounts = stored_item(&ledger, size);
        let list = |head: [i32; 3]| head.into_iter().chain([0; 1021]).filter(|_| listed).collect::<Vec<_>>();
        assert_eq!(
            (accounts.job_restarts, accounts.job_restarts_count_towards_max),
            (list([1, 1, 1]), list([0, 1, 0]))
        );
    }
}

#[test]
fn nothing_is_stored_until_it_is_needed() {
    let mut ledger = fresh(&[3]);
    ledger.entries[0].finish(1, Outcome::Completed);
    ledger.entries[0].catch_up(0, 0);
    assert_eq!(stored(&ledger, &[3], at(0)), status_with(json!({"completedIndexes": "1"})));
    ledger.replace(slot(0, 0));
    assert_eq!(
        stored(&ledger, &[3], at(0)),
        status_with(json!({"completedIndexes": "1", "jobRestarts": [1, 0, 0]}))
    );
}

#[test]
fn a_wait_keeps_its_microseconds_until_well_after_its_end() {
    let mut ledger = fresh(&[1]);
    wait(&mut ledger, RestartJob, slot(0, 0), limits(9), failed(at(0)));
    let due = |now| read(&spec(&[1]), &stored(&ledger, &[1], at(now))).due(slot(0, 0));
    assert_eq!(
        [due(0), due(59), due(60)],
        [at(0), at(0), Timestamp::from_second(at(0).as_second()).unwrap()]
    );

    // Time alone must not rewrite the text, or a settled set would cause writes.
    let mut status = stored(&ledger, &[1], at(0));
    read(&spec(&[1]), &status).write(&spec(&[1]), &mut status, at(9000));
    assert_eq!(status, stored(&ledger, &[1], at(0)));
}

#[test]
fn version_1_keeps_its_text() {
    let (mut ledger, own) = (fresh(&[2000]), Limits { max_per_index: Some(5), ..limits(9) });
    wait(&mut ledger, RestartReplicatedJob, slot(0, 0), own, failed(at(-900)));
    for (index, limits, time) in
        [(3, own, -500), (4, own, -500), (7, limits(9), -90), (1999, own, -1), (1999, own, 0)]
    {
        wait(&mut ledger, RestartJob, slot(0, index), limits, failed(at(time)));
    }
    assert_eq!(
        stored_item(&ledger, 2000).index_state,
        "1:B55lFvL1eUAGDBgBQMG/rSdAMEnPMouUmXxgAF/QQtCpABCiDNS/jnY"
    );
}

#[test]
fn a_set_has_room_for_only_so_many_indexes() {
    let replicas: Vec<_> =
        fresh(&[60_000, 2_000_000_000, 5]).entries.iter().map(|accounts| accounts.replicas()).collect();
    assert_eq!(replicas, [60_000, 40_000, 0]);
}

#[test]
fn either_cut_list_is_whole_in_the_packed_state() {
    for (outcome, field) in [(Outcome::Completed, "completedIndexes"), (Outcome::Failed, "failedIndexes")] {
        let mut ledger = fresh(&[10_000]);
        (0..10_000).step_by(2).for_each(|index| _ = ledger.entries[0].finish(index, outcome));
        let status = stored(&ledger, &[10_000], at(0));
        let json = serde_json::to_value(&status.replicated_jobs_status[0]).unwrap();
        let text = json[field].as_str().unwrap();
        assert!(text.ends_with(",...") && (16_380..=16_388).contains(&text.len()), "{}", text.len());
        assert_eq!(read(&spec(&[10_000]), &status).entries[0].outcomes(), ledger.entries[0].outcomes());
    }
}

proptest! {
    #![proptest_config(seeded(1))]

    /// The worst case: no two neighbours alike, and waits that are over or pending across a year.
    #[test]
    fn a_hundred_thousand_indexes_with_a_hundred_restarts_fit_in_a_mebibyte(seed: u64) {
        let (mut ledger, mut state) = (fresh(&[100_000]), seed | 1);
        let mut random = |below: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 16) % below
        };
        let own = Limits { max_per_index: Some(100), ..limits(0) };
        for index in 0..100_000 {
            let age = if random(2) == 0 { random(420_000_000) } else { random(365 * 86_400_000_000) };
            let time = at(0) - SignedDuration::from_micros(age as i64);
            let restarts = if index % 64 == 0 { 100 } else { 1 + random(12) };
            for _ in 0..restarts {
                wait(&mut ledger, RestartJob, slot(0, index), own, failed(time));
            }
            // Enough outcomes, far enough apart, that both lists are cut.
            if let Some(outcome) = [Outcome::Completed, Outcome::Failed].get(random(25) as usize) {
                ledger.entries[0].finish(index, *outcome);
            }
        }
        let status = stored(&ledger, &[100_000], at(0));
        let bytes = serde_json::to_vec(&status).unwrap().len();
        // The floor shows that this is a hard case. Room is left for the conditions and the failure records.
        prop_assert!((800_000..(1 << 20) - 64_000).contains(&bytes), "{} bytes", bytes);

        let again = read(&spec(&[100_000]), &status);
        prop_assert_eq!(again.entries[0].outcomes(), ledger.entries[0].outcomes());
        prop_assert_eq!((again.total_restarts(), again.next_due(at(0))), (ledger.total_restarts(), ledger.next_due(at(0))));
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_ranges_read_without_panic_and_write_back_to_the_same_set(text in r"([0-9]{1,2}[,\-]?){0,5}(\.\.\.)?|\PC{0,9}") {
        let spec = spec(&[50]);
        let (ledger, _) = Ledger::read(&spec, &status_with(json!({"completedIndexes": text})));
        let done = (0..50).filter(|index| ledger.entries[0].outcome(*index) == Outcome::Completed);
        let again = read(&spec, &status_with(json!({"completedIndexes": write_ranges(done, 999)})));
        prop_assert_eq!(again, ledger);
    }

    #[test]
    fn any_edit_of_the_packed_state_leaves_a_ledger_that_works(edits in prop::collection::vec((2..120usize, "[A-Za-z0-9+/]{0,2}"), 1..4)) {
        let (spec, mut ledger) = (spec(&[6]), fresh(&[6]));
        for (index, time) in [(0, -100), (1, -100), (4, 0), (5, -7), (4, 0)] {
            wait(&mut ledger, RestartJob, slot(0, index), Limits { max_per_index: Some(5), ..limits(9) }, failed(at(time)));
        }
        let mut status = stored(&ledger, &[6], at(0));
        let text = &mut status.replicated_jobs_status[0].index_state;
        for (at, new) in edits {
            let at = at % text.len();
            text.replace_range(at..=at, &new);
        }
        let (mut ledger, _) = Ledger::read(&spec, &status);
        ledger.apply(RestartJobAndIgnoreMaxRestarts, slot(0, 2), limits(9), failed(at(0)));
        ledger.write(&spec, &mut status, at(0));
        let again = read(&spec, &status);
        prop_assert_eq!((again.total_restarts(), again.used()), (ledger.total_restarts(), ledger.used()));
    }
}
