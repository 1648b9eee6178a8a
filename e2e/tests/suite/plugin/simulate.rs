//! `simulate` held against a real run of the same manifest and the same failures.

use jiff::{SignedDuration, Timestamp};
use jobset_e2e::{Bed, Fate, JOBSETS, Object, yaml};
use serde_json::Value;

use super::Plugin;
use crate::story::{manifest, replicated_job, until_failure};

/// Each fault is an argument of `--fail` and the fate that does the same to a real pod.
async fn compare(set: Value, faults: &[(&str, Fate)], phase: &str) {
    let bed = Bed::new().await;
    let flags: String = faults.iter().map(|(fault, _)| format!(" --fail {fault}")).collect();
    let story = yaml(
        &Plugin::new(&bed).feed(&format!("simulate - -o json{flags}"), &set.to_string()).await.success(),
    );
    assert_eq!(story.items("/steps").len(), faults.len(), "{story:#}");

    bed.api.create(JOBSETS, &set).await;
    let mut jobs = Vec::new();
    for replicated_job in set.items("/spec/replicatedJobs") {
        jobs.extend(
            (0..replicated_job.number("/replicas"))
                .map(|index| format!("js-{}-{index}", replicated_job.text("/name"))),
        );
    }
    for (count, (step, (fault, fate))) in (1..).zip(story.items("/steps").iter().zip(faults)) {
        let verdict = &step["verdicts"][0];
        until_made(&bed, &jobs).await;
        let attempt = *bed.attempts(verdict.text("/job")).await.last().unwrap();
        let before = Timestamp::now();
        bed.end(verdict.text("/job"), attempt, fate.clone()).await;
        let real = until_failure(&bed, count).await;
        let after = Timestamp::now();
        for field in ["/job", "/rule", "/action", "/reason"] {
            assert_eq!(verdict.text(field), real.text(field), "{fault}: {field}");
        }

        let history = bed.sets.history().await;
        let recorded = &history
            .iter()
            .find(|change| change.object.items("/status/failures").len() == count)
            .unwrap()
            .object;
        assert_eq!(step["restartsRemaining"], recorded["status"]["restartsRemaining"], "{fault}");
        let wait = SignedDuration::from_secs(verdict.number("/waitSeconds"));
        match recorded.time("/status/nextRestartTime") {
            Some(due) => {
                assert!((before + wait..=after + wait).contains(&due), "{fault}: {wait:#} and {due}")
            }
            None => assert!(wait.is_zero(), "{fault}: the real run did not wait"),
        }
        jobs.extend(verdict.items("/restartedJobs").iter().map(|job| job.as_str().unwrap().to_owned()));
    }

    until_made(&bed, &jobs).await;
    bed.nodes.script(|_| Fate::succeed());
    let end = bed
        .until("the end", async || {
            for pod in bed.pods.live().iter().filter(|pod| pod.is_running()) {
                bed.nodes.set(pod, Fate::succeed()).await;
            }
            bed.sets.live().into_iter().find(|set| !set.text("/status/terminalState").is_empty())
        })
        .await;
    until_made(&bed, &jobs).await;
    assert_eq!((story.text("/end/phase"), end.phase()), (phase, phase));
    assert_eq!(story["end"]["reason"], end.condition(phase)["reason"]);
    assert_eq!(story["end"]["totalRestarts"], end["status"]["totalRestarts"]);
}

/// Waits until the Jobs ever made are exactly these, each as often as it is listed.
async fn until_made(bed: &Bed, expected: &[String]) {
    let mut expected = expected.to_vec();
    expected.sort();
    let probe = async || {
        let mut made: Vec<_> = bed.jobs.created().await.iter().map(|job| job.name().to_owned()).collect();
        made.sort();
        (made == expected).then_some(())
    };
    bed.until(&format!("the Jobs {expected:?}"), probe).await;
}

#[tokio::test]
async fn restarts_of_every_scope_until_the_budget_is_spent() {
    let policy = "
failurePolicy:
  maxRestarts: 3
  backoff: {initialSeconds: 2}
  rules:
  - {name: preempted, action: RestartJobAndIgnoreMaxRestarts, onPodFailureReasons: [Disrupted]}
  - {name: marked, action: RestartJob, onJobFailureMessagePatterns: ['exit code 42 matching FailJob rule at index 0$']}
  - {name: memory, action: RestartReplicatedJob, onPodFailureReasons: [OOMKilled], targetReplicatedJobs: [w]}";
    let marking = "podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [42]}}]}";
    let faults = [
        ("w/1:reason=PreemptionByScheduler", Fate::PREEMPT),
        ("w/1:exit=42", Fate::exit(42)),
        ("w/0:reason=OOMKilled", Fate::oom()),
        ("lead/0:reason=OOMKilled", Fate::oom()),
        ("w/0:exit=1", Fate::exit(1)),
    ];
    compare(
        manifest([replicated_job("lead", 1), replicated_job("w", 2).job(marking)], policy),
        &faults,
        "Failed",
    )
    .await;
}

#[tokio::test]
async fn an_index_spends_its_own_budget_and_is_tolerated() {
    let policy = "
indexPolicies: [{replicatedJob: w, maxRestartsPerIndex: 1, toleratedFailedIndexes: 2}]
failurePolicy:
  rules:
  - {name: badInput, action: FailJob, onExitCodes: {operator: In, values: [2]}}
  - {name: retry, action: RestartJob}";
    let faults = [("w/0:exit=2", Fate::exit(2)), ("w/2", Fate::exit(1)), ("w/2", Fate::exit(1))];
    compare(manifest([replicated_job("w", 3)], policy), &faults, "Completed").await;
}
