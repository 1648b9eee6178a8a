use std::collections::BTreeMap;

use jobset_api::{FailureRecord, FailureSummary};
use jobset_retry::{Outcome, write_ranges};
use proptest::prelude::*;

use super::*;

fn record(exit_code: i32) -> FailureRecord {
    serde_json::from_value(json!({
        "time": "2027-01-01T00:00:00Z", "job": "j", "action": "FailJob", "reason": "BackoffLimitExceeded",
        "exitCode": exit_code, "terminationMessage": format!("exit {exit_code}"),
    }))
    .unwrap()
}

/// A replicated Job whose summary is kept up to date as a controller would.
struct Summarized {
    spec: JobSetSpec,
    ledger: Ledger,
    summary: Option<FailureSummary>,
}

impl Summarized {
    fn new(replicas: u32) -> Self {
        Self { spec: spec(&[replicas]), ledger: fresh(&[replicas]), summary: None }
    }

    fn pass(&mut self, retries: &[u32], failures: impl IntoIterator<Item = (u32, FailureRecord)>) {
        let accounts = &mut self.ledger.entries[0];
        for index in retries {
            accounts.retry(*index);
        }
        let new = failures.into_iter().filter(|(index, _)| accounts.finish(*index, Outcome::Failed));
        let new: Vec<_> = new.map(|(index, record)| (slot(0, index), record)).collect();
        self.summary = self.ledger.summarize_failures(&self.spec, self.summary.as_ref(), &new);
    }
}

#[test]
fn failures_are_grouped_by_cause_and_leave_their_group_when_retried() {
    let mut run = Summarized::new(9);
    let killed =
        FailureRecord { pod_reason: Some("OOMKilled".into()), termination_message: None, ..record(137) };
    run.pass(&[], [(7, killed), (3, record(2))]);
    run.pass(&[], [(1, FailureRecord { termination_message: Some("later".into()), ..record(2) })]);
    assert_eq!(
        json!(run.summary),
        json!({"groups": [
            {"replicatedJob": "e0", "reason": "BackoffLimitExceeded", "exitCode": 2, "count": 2, "indexes": "1,3", "terminationMessage": "exit 2"},
            {"replicatedJob": "e0", "reason": "OOMKilled", "exitCode": 137, "count": 1, "indexes": "7"},
        ]})
    );
    run.pass(&[1, 7], []);
    assert_eq!(json!(run.summary)["groups"].as_array().unwrap().len(), 1);
    assert_eq!(json!(run.summary)["groups"][0]["indexes"], "3");
    run.pass(&[3], []);
    assert_eq!(run.summary, None);
}

#[test]
fn a_set_stored_without_a_summary_gets_one_only_when_it_changes() {
    let spec = spec(&[4]);
    let mut run = Summarized {
        ledger: read(&spec, &status_with(json!({"failedIndexes": "0,1"}))),
        spec,
        summary: None,
    };
    run.pass(&[], []);
    assert_eq!(run.summary, None);
    run.pass(&[], [(3, record(2))]);
    let groups = run.summary.unwrap().groups;
    let groups: Vec<_> = groups.iter().map(|group| (group.reason.as_str(), group.indexes.as_str())).collect();
    assert_eq!(groups, [("Unknown", "0,1"), ("BackoffLimitExceeded", "3")]);
}

#[test]
fn version_1_keeps_its_text() {
    let mut run = Summarized::new(30);
    run.pass(
        &[],
        (0..24)
            .map(|index| (index, FailureRecord { reason: "R".into(), ..record(index.min(20) as i32 - 1) })),
    );
    assert_eq!(
        run.summary.unwrap().state,
        "1:FqADUoAAAAmDFpDgANS/////4MAADUoAAAAADBgAalAAAAAQYUABqUAAAACBhYAGpQAAAAMGHAANSgAAAAgMOgAalAAAABQYeAA1KAAAADAw+ABqUAAAAHBiQABqUAAAAIBiSABqUAAAAJBiUABqUAAAAKBiWABqUAAAALBiYABqUAAAAMBiaABqUAAAANBicABqUAAAAOBieABqUAAAAPBiwAA1KAAAAIAxYgAalAAAAEQYsgANSgAAACQMWYA"
    );
}

/// The worst case: every index has been restarted, and has failed for another cause than its neighbours.
#[test]
fn the_status_of_a_hundred_thousand_failed_indexes_fits_in_a_mebibyte() {
    let mut run = Summarized::new(100_000);
    let mut state = 1_u64;
    let mut random = |below: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ((state >> 33) % below) as u32
    };
    let own = Limits { max_per_index: Some(100), ..limits(0) };
    for index in 0..100_000 {
        for _ in 0..if index % 64 == 0 { 100 } else { random(3) } {
            wait(&mut run.ledger, Action::RestartJob, slot(0, index), own, failed(at(0)));
        }
    }
    let template = FailureRecord { termination_message: Some("x".repeat(1024)), ..record(0) };
    let failures = (0..100_000)
        .map(|index| (index, FailureRecord { exit_code: Some(random(255) as i32), ..template.clone() }));
    run.pass(&[], failures);
    run.pass(&(0..100_000).step_by(10).collect::<Vec<_>>(), []);

    let mut status = JobSetStatus::default();
    run.ledger.write(&run.spec, &mut status, at(0));
    let summary = run.summary.unwrap();
    let bytes = json!([status, summary]).to_string().len();
    assert!((400_000..(1 << 20) - 64_000).contains(&bytes), "{bytes} bytes");
    let shown: i32 = summary.groups.iter().map(|group| group.count).sum();
    assert_eq!(
        (summary.groups.len(), summary.omitted_groups, shown + summary.omitted_indexes),
        (20, 235, 90_000)
    );
    assert!(summary.groups.iter().all(|group| group.reason != "Unknown" && group.indexes.ends_with("...")));
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn the_summary_agrees_with_a_table_of_every_index(
        passes in prop::collection::vec(
            (prop::collection::vec(0..120u32, 0..40), prop::collection::vec((0..120u32, -3..30i32), 0..40)),
            1..8,
        ),
    ) {
        let (mut run, mut table) = (Summarized::new(120), BTreeMap::new());
        for (retries, failures) in passes {
            run.pass(&retries, failures.iter().map(|(index, code)| (*index, record(*code))));
            table.retain(|index, _| !retries.contains(index));
            for (index, code) in failures {
                table.entry(index).or_insert(code);
            }

            let mut by_code: BTreeMap<i32, Vec<u32>> = BTreeMap::new();
            for (index, code) in &table {
                by_code.entry(*code).or_default().push(*index);
            }
            let mut expected: Vec<_> = by_code.into_iter().map(|(code, indexes)| {
                (indexes.len() as i32, Some(code), write_ranges(indexes, 999))
            }).collect();
            expected.sort_by_key(|(count, ..)| -count);
            let omitted = expected.split_off(expected.len().min(20));

            let summary = run.summary.clone().unwrap_or_default();
            let shown = summary.groups.into_iter().map(|group| (group.count, group.exit_code, group.indexes));
            prop_assert_eq!(shown.collect::<Vec<_>>(), expected);
            prop_assert_eq!(summary.omitted_groups as usize, omitted.len());
            prop_assert_eq!(summary.omitted_indexes, omitted.iter().map(|(count, ..)| count).sum::<i32>());
        }
    }

    #[test]
    fn any_edit_of_the_packed_state_still_counts_every_failed_index(at in 2..400usize, new in "[A-Za-z0-9+/]{0,3}") {
        let mut run = Summarized::new(30);
        run.pass(&[], (0..25).map(|index| (index, record(index as i32))));
        run.summary.as_mut().unwrap().state.replace_range(at..=at, &new);
        run.pass(&[], [(29, record(0))]);
        let summary = run.summary.unwrap();
        prop_assert_eq!(summary.groups.iter().map(|group| group.count).sum::<i32>() + summary.omitted_indexes, 26);
    }
}
