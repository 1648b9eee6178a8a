//! Matching one failure, and choosing among several.
#![allow(clippy::unwrap_used)]

use jiff::Timestamp;
use jobset_api::{Action, FailurePolicy, Scope};
use jobset_policy::{Cause, Exit, Failure, Match, Miss, PodEvidence, Rules, select};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn policy(rules: Value) -> FailurePolicy {
    serde_json::from_value(json!({"rules": rules})).unwrap()
}

fn exit(container: &str, code: i32, reason: &str) -> Exit {
    Exit { container: container.into(), code, reason: reason.into(), ..Exit::default() }
}

/// Four pods: one with two exits, one out of memory, one preempted, one that cannot pull its image.
fn failure() -> Failure<'static> {
    let exited = |exits| PodEvidence { exits, ..PodEvidence::default() };
    Failure {
        entry: "workers",
        reason: "BackoffLimitExceeded",
        message: "failed with exit code 42",
        evidence: vec![
            exited(vec![exit("main", 1, "Error"), exit("log", 2, "Error")]),
            exited(vec![exit("log", 1, "Error"), exit("main", 137, "OOMKilled")]),
            PodEvidence { disruption: Some("PreemptionByScheduler".into()), ..PodEvidence::default() },
            PodEvidence { obstacle: Some("ErrImagePull".into()), ..PodEvidence::default() },
        ],
        ..Failure::default()
    }
}

#[test]
fn each_filter_matches_or_names_itself() {
    let codes = |operator, values: &[i32], container: Option<&str>| json!({"operator": operator, "values": values, "containerName": container});
    for (mut rule, expected) in [
        (json!({}), Ok((0, Some(0)))),
        (json!({"targetReplicatedJobs": ["driver", "workers"]}), Ok((0, Some(0)))),
        (json!({"targetReplicatedJobs": ["driver"]}), Err(Miss::Target)),
        (json!({"onJobFailureReasons": ["BackoffLimitExceeded"]}), Ok((0, Some(0)))),
        (json!({"onJobFailureReasons": ["DeadlineExceeded"]}), Err(Miss::JobReason)),
        (json!({"onJobFailureMessagePatterns": ["(", "nope", r"code \d+"]}), Ok((0, Some(0)))),
        (json!({"onJobFailureMessagePatterns": ["CODE"]}), Err(Miss::Message)),
        (json!({"onJobFailureMessagePatterns": ["("]}), Err(Miss::Message)),
        (json!({"onExitCodes": codes("In", &[2], None)}), Ok((0, Some(1)))),
        (json!({"onExitCodes": codes("In", &[2], Some("main"))}), Err(Miss::ExitCodes)),
        (json!({"onExitCodes": codes("NotIn", &[1], Some("main"))}), Ok((1, Some(1)))),
        (json!({"onExitCodes": codes("NotIn", &[1, 2, 137], None)}), Err(Miss::ExitCodes)),
        (json!({"onPodFailureReasons": ["OOMKilled"]}), Ok((1, Some(1)))),
        (json!({"onPodFailureReasons": ["Disrupted"]}), Ok((2, None))),
        (json!({"onPodFailureReasons": ["PreemptionByScheduler"]}), Ok((2, None))),
        (json!({"onPodFailureReasons": ["EvictionByEvictionAPI"]}), Err(Miss::PodReasons)),
        (json!({"onPodFailureReasons": ["ImagePullBackOff"]}), Ok((3, None))),
        (json!({"onPodFailureReasons": ["Unschedulable"]}), Err(Miss::PodReasons)),
        (
            json!({"onExitCodes": codes("In", &[1], None), "onPodFailureReasons": ["OOMKilled"]}),
            Ok((1, Some(0))),
        ),
        // Each filter is met, but not by one pod.
        (
            json!({"onExitCodes": codes("In", &[2], None), "onPodFailureReasons": ["OOMKilled"]}),
            Err(Miss::PodReasons),
        ),
    ] {
        rule["action"] = json!("FailJob");
        let found = Rules::new(Some(&policy(json!([rule])))).judge(&failure());
        let (rule_at, action, (pod, exit), misses) = match expected {
            Ok(cause) => (Some(0), Action::FailJob, cause, vec![]),
            Err(miss) => (None, Action::RestartJobSet, (0, Some(0)), vec![miss]),
        };
        assert_eq!(
            found,
            Match { rule: rule_at, action, cause: Some(Cause { pod, exit }), misses },
            "{rule}"
        );
        assert_eq!(
            found.hinges_on_pods(),
            matches!(expected, Err(Miss::ExitCodes | Miss::PodReasons)),
            "{rule}"
        );
    }
}

#[test]
fn only_pull_errors_stand_in_for_each_other() {
    let evidence = vec![PodEvidence { obstacle: Some("Unschedulable".into()), ..PodEvidence::default() }];
    let failure = Failure { evidence, ..Failure::default() };
    for (wanted, rule) in [("Unschedulable", Some(0)), ("ImagePullBackOff", None), ("Disrupted", None)] {
        let policy = policy(json!([{"action": "FailJob", "onPodFailureReasons": [wanted]}]));
        assert_eq!(Rules::new(Some(&policy)).judge(&failure).rule, rule, "{wanted}");
    }
}

#[test]
fn the_first_match_wins() {
    let policy = policy(json!([
        {"action": "FailJobSet", "targetReplicatedJobs": ["driver"]},
        {"action": "RestartJob"},
        {"action": "FailJob"},
    ]));
    let found = Rules::new(Some(&policy)).judge(&failure());
    assert_eq!((found.rule, found.action, found.misses), (Some(1), Action::RestartJob, vec![Miss::Target]));
}

#[test]
fn with_no_policy_a_failure_fails_the_set() {
    let found = Rules::new(None).judge(&Failure::default());
    assert_eq!(found, Match { rule: None, action: Action::FailJobSet, cause: None, misses: vec![] });
}

/// Entry, rule position, action and failure time; the global index is the position in the list.
type Row = (&'static str, Option<usize>, Action, i64);

fn judged(rows: &[Row]) -> Vec<(Failure<'static>, Match)> {
    let row = |(&(entry, rule, action, second), global_index): (&Row, u64)| {
        let time = Timestamp::from_second(second).unwrap();
        (
            Failure { entry, global_index, time, ..Failure::default() },
            Match { rule, action, cause: None, misses: vec![] },
        )
    };
    rows.iter().zip(0..).map(row).collect()
}

#[test]
fn failures_seen_together_are_ordered_and_overtaken() {
    use Action::*;
    let cases: [(&[Row], &[usize]); 7] = [
        (
            &[("a", Some(1), RestartJob, 1), ("a", Some(0), FailJob, 9), ("a", Some(1), RestartJob, 0)],
            &[1, 2, 0],
        ),
        (
            &[("a", None, RestartJobSet, 5), ("a", None, RestartJobSet, 4), ("b", None, RestartJobSet, 4)],
            &[1],
        ),
        (&[("a", None, RestartJobSet, 0), ("b", Some(7), FailJobSet, 9)], &[1]),
        (&[("a", Some(0), FailJob, 0), ("b", None, RestartJobSet, 9)], &[1]),
        (
            &[
                ("a", Some(0), RestartJob, 0),
                ("b", Some(0), RestartJob, 0),
                ("a", Some(1), RestartReplicatedJob, 0),
            ],
            &[1, 2],
        ),
        // The entry's restart ends its judging, so its later rule never speaks.
        (&[("a", Some(0), RestartReplicatedJob, 0), ("a", Some(1), FailJobSet, 0)], &[0]),
        (&[("a", Some(0), RestartReplicatedJob, 0), ("b", Some(1), FailJobSet, 0)], &[1]),
    ];
    for (rows, expected) in cases {
        assert_eq!(select(&judged(rows)), expected, "{rows:?}");
    }
}

fn rows() -> impl Strategy<Value = Vec<Row>> {
    const BY_RULE: [Action; 4] =
        [Action::FailJob, Action::RestartReplicatedJob, Action::RestartJob, Action::RestartJobSet];
    let row = (prop::sample::select(vec!["a", "b", "c"]), 0..4usize, 0..3i64);
    prop::collection::vec(row.prop_map(|(entry, rule, time)| (entry, Some(rule), BY_RULE[rule], time)), 1..8)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn exactly_one_verdict_covers_each_failure(rows in rows()) {
        let chosen = select(&judged(&rows));
        for (position, (entry, ..)) in rows.iter().enumerate() {
            let covers = |at: &&usize| match rows[**at].2.scope() {
                Scope::Set => true,
                Scope::Entry => rows[**at].0 == *entry,
                Scope::Index => **at == position,
            };
            prop_assert_eq!(chosen.iter().filter(covers).count(), 1);
        }
    }

    #[test]
    fn the_order_of_arrival_does_not_matter(rows in rows(), turn in 0..8usize) {
        let mut judged = judged(&rows);
        let jobs = |judged: &[(Failure<'_>, Match)]| select(judged).into_iter().map(|at| judged[at].0.global_index).collect::<Vec<_>>();
        let before = jobs(&judged);
        judged.rotate_left(turn % rows.len());
        prop_assert_eq!(jobs(&judged), before);
    }
}
