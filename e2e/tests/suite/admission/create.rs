//! Creating a set.

use jobset_e2e::{JOBS, JOBSETS, Object, PVCS, Setup, repo_path, yaml};
use serde_json::{Value, json};

use super::fixture::{Hooked, container, dry_run, fields, job, plain, refusal};
use crate::story::{assert_has, assert_mentions};

#[tokio::test]
async fn the_defaults_make_a_job_that_kubernetes_accepts() {
    let bed = Hooked::new().await;
    let mut set = plain("failurePolicy: {rules: [{action: FailJobSet}]}");
    job(&mut set)["parallelism"] = 2.into();
    job(&mut set)["podFailurePolicy"] =
        yaml("rules: [{action: FailJob, onExitCodes: {operator: In, values: [1]}}]");
    container(&mut set)["resources"] = yaml("limits: {cpu: 0.5}");
    let mut stored = bed.api.create(JOBSETS, &set).await;
    assert_has(&stored["spec"], "{network: {enableDNSHostnames: true}, successPolicy: {operator: All}}");
    assert_eq!(stored.text("/spec/failurePolicy/rules/0/name"), "failurePolicyRule0");
    assert_eq!(container(&mut stored)["resources"]["limits"]["cpu"], "500m");
    let job = bed.until_job("js-w-0", "created", |_| true).await;
    assert_has(
        &job["spec"],
        "{completionMode: Indexed, completions: 2, template: {spec: {restartPolicy: Never}}}",
    );
}

#[tokio::test]
async fn one_denial_lists_everything_and_warnings_reach_the_user() {
    let bed = Hooked::with(Setup::default(), "featureGates: {RestartJob: false}").await;
    let mut set = plain(
        "managedBy: nobody, coordinator: {replicatedJob: v},
         failurePolicy: {maxRestarts: -1, rules: [{action: RestartJob, onJobFailureMessagePatterns: ['(']}]}",
    );
    set["metadata"]["annotations"]["jobset-rs/policy"] = "activeDeadlineSecond: 5".into();
    let expected = [
        "metadata.annotations[jobset-rs/policy].activeDeadlineSecond",
        "spec.coordinator.replicatedJob",
        "spec.failurePolicy.maxRestarts",
        "spec.failurePolicy.rules[0].action",
        "spec.failurePolicy.rules[0].onJobFailureMessagePatterns[0]",
        "spec.managedBy",
    ];
    let status = refusal(bed.api.try_create(JOBSETS, &set).await);
    assert_eq!((status.code, &*status.reason, fields(&status)), (422, "Invalid", expected.into()));
    assert_eq!(status.details.as_ref().unwrap().kind, "JobSet");
    assert_mentions(&status.message, &expected);
    assert_mentions(&bed.apply(&set, &[]).await.stderr, &expected);

    container(&mut set)["resources"] = yaml("limits: {memory: 1GB}");
    let status = refusal(bed.api.try_create(JOBSETS, &set).await);
    assert_eq!(status.code, 400);
    assert_mentions(&status.message, &["containers[0].resources.limits[memory]", "1GB"]);

    let doubtful = plain("failurePolicy: {rules: [{action: RestartJobSet}, {action: FailJobSet}]}");
    let output = bed.apply(&doubtful, &["--dry-run=server"]).await;
    let warnings = [
        "Warning: spec.failurePolicy.rules[0].action: maxRestarts is 0",
        "Warning: spec.failurePolicy.rules[1]: never",
    ];
    assert_mentions(&output.stderr, &warnings);
    output.success();
}

#[tokio::test]
async fn limits_are_named() {
    let bed = Hooked::new().await;
    let with = |pointer: &str, value: Value| {
        let mut set = plain("failurePolicy: {rules: []}");
        set["spec"]["replicatedJobs"][0]["replicas"] = 100_000.into();
        container(&mut set)["args"] = json!([]);
        *set["spec"].pointer_mut(pointer).unwrap() = value;
        set
    };
    let rules = |count| json!(vec![json!({"action": "FailJobSet"}); count]);
    dry_run(&bed.api, JOBSETS, &with("/failurePolicy/rules", rules(256))).await.unwrap();
    let long_pattern = json!([{"action": "FailJob", "onJobFailureMessagePatterns": ["a".repeat(5000)]}]);
    for (pointer, value, limit) in [
        ("/replicatedJobs/0/replicas", json!(100_001), "at most 100000"),
        ("/failurePolicy/rules", rules(257), "at most 256"),
        ("/failurePolicy/rules", long_pattern, "at most 4096"),
        (
            "/replicatedJobs/0/template/spec/template/spec/containers/0/args",
            json!(["x".repeat(2 << 20)]),
            "at most 1048576",
        ),
    ] {
        assert_mentions(&refusal(dry_run(&bed.api, JOBSETS, &with(pointer, value)).await).message, &[limit]);
    }
}

/// Admission must not refuse a template that would have run.
#[tokio::test]
async fn kubernetes_refuses_the_templates_that_admission_does() {
    let bed = Hooked::new().await;
    let containers = |list: &str| format!("template: {{spec: {{containers: [{list}]}}}}");
    let policy = "podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [1]}}]}";
    for mistake in [
        "parallelism: 2",
        "{parallelism: 100001, completions: 1}",
        "backoffLimit: -1",
        "completionMode: indexed",
        "podReplacementPolicy: Never",
        "maxFailedIndexes: 0",
        "{completionMode: NonIndexed, backoffLimitPerIndex: 1}",
        "{completionMode: NonIndexed, successPolicy: {rules: [{succeededCount: 1}]}}",
        &format!("{{{policy}, podReplacementPolicy: TerminatingOrFailed}}"),
        &format!("{{{policy}, template: {{spec: {{restartPolicy: OnFailure}}}}}}"),
        "template: {spec: {restartPolicy: Always}}",
        "template: {spec: {initContainers: [{name: main, image: x}]}}",
        "template: {spec: {volumes: [{name: a.b}]}}",
        "template: {spec: {nodeSelector: {a: b c}}}",
        "template: {metadata: {annotations: {a b: c}}}",
        &containers(""),
        &containers("{name: main}"),
        &containers("{name: Main, image: x}"),
        &containers("{name: main, image: x, volumeMounts: [{name: v, mountPath: /v}]}"),
        &containers("{name: main, image: x, resources: {requests: {cpu: 2}, limits: {cpu: 1}}}"),
        "{}",
    ] {
        let mut set = plain("");
        json_patch::merge(
            job(&mut set),
            &yaml("{completionMode: Indexed, template: {spec: {restartPolicy: Never}}}"),
        );
        json_patch::merge(job(&mut set), &yaml(mistake));
        let alone = json!({"metadata": {"name": "alone"}, "spec": job(&mut set)});
        for outcome in [dry_run(&bed.api, JOBSETS, &set).await, dry_run(&bed.api, JOBS, &alone).await] {
            assert_eq!(outcome.is_ok(), mistake == "{}", "{mistake}: {outcome:?}");
        }
    }
}

#[tokio::test]
async fn a_retained_claim_is_used_again() {
    let bed = Hooked::new().await;
    let set = |storage: &str, when_deleted: &str| {
        let mut set = plain(&format!(
            "volumeClaimPolicies: [{{retentionPolicy: {{whenDeleted: {when_deleted}}}, templates: [{{metadata: {{name: data}},
               spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {storage}}}}}}}}}]}}]"
        ));
        container(&mut set)["volumeMounts"] = yaml("[{name: data, mountPath: /data}]");
        set
    };
    bed.api.create(JOBSETS, &set("1Gi", "Retain")).await;
    bed.until("the claim", async || bed.api.try_get(PVCS, "data-js").await.unwrap()).await;
    let claim = bed
        .api
        .patch(PVCS, "data-js", json!({"spec": {"volumeName": "pv", "storageClassName": "fast"}}))
        .await;
    bed.api.delete(JOBSETS, "js").await;

    for (set, field) in
        [(set("2Gi", "Retain"), "spec.resources.requests[storage]"), (set("1Gi", "Delete"), "metadata.name")]
    {
        let status = refusal(bed.api.try_create(JOBSETS, &set).await);
        assert_eq!(fields(&status), [format!("spec.volumeClaimPolicies[0].templates[0].{field}")]);
    }
    let again = bed.api.create(JOBSETS, &set("1073741824", "Retain")).await;
    let is_new = |job: &Value| job.label("jobset.sigs.k8s.io/jobset-uid") == again.uid();
    bed.until_job("js-w-0", "of the new set", is_new).await;
    assert_eq!(bed.api.get(PVCS, "data-js").await.uid(), claim.uid());
}

#[tokio::test]
async fn every_example_is_admitted_without_warnings() {
    let bed = Hooked::new().await;
    let examples = repo_path("examples");
    let files = std::fs::read_dir(&examples)
        .unwrap()
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap_or_default());
    let expected: usize = files.map(|text| text.lines().filter(|line| *line == "kind: JobSet").count()).sum();
    let output = bed
        .kubectl
        .try_run(&["create", "--dry-run=server", "--filename", examples.to_str().unwrap()], "")
        .await;
    assert_eq!(output.stderr, "");
    assert_eq!(output.success().lines().filter(|line| line.starts_with("jobset.")).count(), expected);
    assert!(expected > 0);
}
