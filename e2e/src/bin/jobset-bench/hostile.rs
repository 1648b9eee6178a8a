//! Sets that are valid but costly, and what they do to everything else in the controller.

use std::time::Duration;

use futures::FutureExt;
use jobset_e2e::{JOBSETS, Object};
use serde_json::{Value, json};

use crate::endpoints::{MUTATE, VALIDATE, timed};
use crate::manifests::{JobState, RESTART_JOB, RESTART_SET, set, small_set};
use crate::results::Figure;
use crate::rig::{Rig, slowest_until};

const PROBE_PERIOD: Duration = Duration::from_millis(50);
const ARRIVAL_PERIOD: Duration = Duration::from_millis(500);

/// Three sets whose failures are costly to judge, one after the other.
pub(crate) async fn costly_failures(rig: &Rig<'_>, shrink: u32) -> Vec<Figure> {
    let matching =
        |pattern: String| json!({"action": "FailJobSet", "onJobFailureMessagePatterns": [pattern]});
    let huge_patterns = (0..3).map(|n| matching(format!("(?i){}{n}", r"[\s\S]".repeat(650))));
    let ordinary_rules = (0..254).map(|n| matching(format!(r"(?i)worker exited with code {n}\b")));
    let rule_each =
        (0..100).map(|n| json!({"action": RESTART_JOB, "targetReplicatedJobs": [format!("w{n}")]}));

    let mut figures = Vec::new();
    for (label, set) in [
        ("Huge patterns", with_rules("patterns", 1, 1, huge_patterns)),
        ("Many rules", with_rules("rules", 1, 4000 / shrink, ordinary_rules)),
        ("Many failures", with_rules("failures", 100, 200 / shrink, rule_each)),
    ] {
        eprintln!("  running: {label}");
        figures.extend(fail_every_job(rig, label, &set).await);
    }
    figures
}

/// A set of the replicated Jobs `w0`, `w1` and so on, with `rules` before one that restarts any Job.
fn with_rules(name: &str, replicated_jobs: u32, replicas: u32, rules: impl Iterator<Item = Value>) -> Value {
    let mut set = set(name, replicas, 1, RESTART_JOB);
    let template = set["spec"]["replicatedJobs"][0].take();
    let named = |mut item: Value, name: String| {
        item["name"] = name.into();
        item
    };
    set["spec"]["replicatedJobs"] =
        (0..replicated_jobs).map(|n| named(template.clone(), format!("w{n}"))).collect();
    let rules = rules.chain([json!({"action": RESTART_JOB})]).enumerate();
    set["spec"]["failurePolicy"]["rules"] = rules.map(|(n, rule)| named(rule, format!("rule{n}"))).collect();
    set
}

async fn fail_every_job(rig: &Rig<'_>, label: &str, set: &Value) -> [Figure; 3] {
    let name = set.name();
    let jobs =
        set.items("/spec/replicatedJobs").iter().map(|one| one["replicas"].as_u64().unwrap() as u32).sum();
    rig.api.create(JOBSETS, set).await;
    rig.jobs.until(name, 0, jobs).await;
    rig.until_idle().await;

    // Only a controller that was not running sees all the failures at once.
    rig.stop_controller().await;
    rig.report(name, jobs, JobState::Failed).await;
    rig.restart_controller();
    rig.until_ready().await;

    let endpoints = rig.endpoints();
    let small = small_set("small").to_string();
    let (health, admission, wait) = {
        let over = async {
            // The costly set's own review is part of the load.
            if !endpoints.admits(VALIDATE, &set.to_string()).await {
                eprintln!("  admission refuses {name}; it is measured as a set that was stored earlier");
            }
            rig.jobs.until(name, 1, jobs).await;
        };
        let over = over.shared();
        tokio::join!(
            slowest_until(over.clone(), PROBE_PERIOD, |_| timed(async {
                endpoints.health.get("/healthz").await.unwrap();
            })),
            slowest_until(over.clone(), PROBE_PERIOD, |_| timed(async {
                assert!(endpoints.admits(VALIDATE, &small).await);
            })),
            async {
                rig.until_leading().await;
                let arrive = |n| async move { rig.wait_of_new_set(&format!("{name}-small-{n}")).await };
                slowest_until(over.clone(), ARRIVAL_PERIOD, arrive).await
            },
        )
    };
    [
        Figure::time(label, "the slowest /healthz", health),
        Figure::time(label, "the slowest admission answer", admission),
        Figure::time(label, "a small set's longest wait for its Job", wait),
    ]
}

/// Sixteen stored sets of 1 MiB of tolerations, and two reviews of 2.9 MiB.
pub(crate) async fn large_templates(rig: &Rig<'_>, shrink: u32) -> Vec<Figure> {
    // Each set has a template of its own, since equal ones are stored once.
    let with_tolerations = |n: u32, count: usize| {
        let mut set = set(&format!("tolerant-{n}"), 1, 1, RESTART_SET);
        let pod = &mut set["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["spec"];
        let key = char::from_digit(n, 36).unwrap();
        pod["tolerations"] = vec![json!({"key": key}); count].into();
        set
    };
    let endpoints = rig.endpoints();
    let oversized = with_tolerations(0, 253_000).to_string();
    let refuse_two = async || {
        let is_admitted = async || {
            endpoints.admits(MUTATE, &oversized).await && endpoints.admits(VALIDATE, &oversized).await
        };
        assert_eq!(tokio::join!(is_admitted(), is_admitted()), (false, false));
    };
    let refusal = timed(refuse_two()).await;
    let of_refusals = rig.peak_memory();

    let sets = (16 / shrink).max(2);
    for n in 0..sets {
        let set = with_tolerations(n, 86_000);
        // Admission refuses these, but an earlier release may have stored them.
        assert!(!endpoints.admits(VALIDATE, &set.to_string()).await);
        rig.submit(JOBSETS, [set].into_iter()).await;
    }
    refuse_two().await;
    for n in 0..sets {
        rig.jobs.until(&format!("tolerant-{n}"), 0, 1).await;
    }
    rig.until_idle().await;
    let of_everything = rig.peak_memory();

    // A new leader meets all the sets at once.
    rig.stop_controller().await;
    rig.restart_controller();
    rig.wait_of_new_set("after-restart").await;
    rig.until_idle().await;
    vec![
        Figure::time("Large templates", "until two reviews of 2.9 MiB are refused", refusal),
        Figure::memory("Large templates", "peak memory with those reviews", of_refusals),
        Figure::memory("Large templates", "peak memory with the sets too", of_everything),
        Figure::memory("Large templates", "the same after a controller restart", rig.peak_memory()),
    ]
}
