//! The Workload and the PodGroups, from a set's start to its end.

use jobset_e2e::{Bed, ControllerOptions, Fate, JOBS, JOBSETS, Object, Setup};
use serde_json::{Value, json};

use super::{COSCHEDULING, POD_GROUPS, VOLCANO, WORKLOADS, bed, serve, until_none, until_one};
use crate::story::*;

const TEMPLATE: &str = "scheduling.k8s.io/group-template-name";

fn needs(pods: i64) -> impl Fn(&Value) -> bool {
    move |group| group.number("/spec/schedulingPolicy/gang/minCount") == pods
}

/// The verbs of the controller's requests about Workloads and PodGroups.
fn gang_requests(bed: &Bed) -> Vec<String> {
    let mut requests = bed.plane.audit(&bed.api.namespace);
    requests.retain(|request| matches!(request.text("/objectRef/resource"), "workloads" | "podgroups"));
    requests.iter().map(|request| request.text("/verb").to_owned()).collect()
}

#[tokio::test]
async fn the_objects_come_first_outlast_a_restart_and_go_at_the_end() {
    let bed = bed(Setup::default()).await;
    // The stand-in drops the constraint and fills in defaults, and neither may count as a difference.
    let spec =
        "{failurePolicy: {maxRestarts: 1}, scheduling: {schedulingConstraints: {topology: [{key: rack}]}}}";
    submit(&bed, [replicated_job("lead", 1), replicated_job("w", 2).pods(2)], spec).await;
    bed.until_phase("js", "Running").await;
    let workload = until_one(&bed, WORKLOADS, "any", |_| true).await;
    let group = until_one(&bed, POD_GROUPS, "for 5 pods", needs(5)).await;
    let job = bed.jobs.created().await.remove(0);
    assert!(workload.version() < group.version() && group.version() < job.version());
    assert_eq!((job.annotation(TEMPLATE), group.name()), (workload.name(), workload.name()));

    bed.end("js-lead-0", FIRST, Fate::succeed()).await;
    until_one(&bed, POD_GROUPS, "without the finished Job", needs(4)).await;
    bed.controller.start();
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    bed.running("js-lead-0", (1, 0)).await;
    let raised = until_one(&bed, POD_GROUPS, "for all pods again", needs(5)).await;
    assert_eq!(raised.uid(), group.uid());
    let first_new = bed.jobs.first("a new Job", |change| change.object.attempt() == (1, 0)).await.object;
    assert!(raised.version() < first_new.version(), "the minimum must rise first");
    let pods = bed.pods.history().await;
    let last_old = pods.iter().rfind(|change| change.object.attempt() == FIRST).unwrap();
    assert!(
        last_old.removed && last_old.object.version() < first_new.version(),
        "the old pods must go first"
    );

    bed.end("js-w-1", (1, 0), Fate::exit(1)).await;
    until_failed(&bed, "ReachedMaxRestarts").await;
    until_none(&bed, POD_GROUPS).await;
    until_none(&bed, WORKLOADS).await;
    assert_eq!(gang_requests(&bed).iter().filter(|verb| *verb == "create").count(), 2);
}

#[tokio::test]
async fn a_suspended_set_has_no_objects_and_resumes_into_its_edited_groups() {
    let bed = bed(Setup::default()).await;
    submit(&bed, [replicated_job("w", 2)], "scheduling: {}").await;
    bed.until_phase("js", "Running").await;
    let group = until_one(&bed, POD_GROUPS, "for both Jobs", needs(2)).await;
    let hold = |finalizers: Value| {
        bed.api.patch(POD_GROUPS, group.name(), json!({"metadata": {"finalizers": finalizers}}))
    };
    hold(json!(["example.com/in-use"])).await;
    bed.edit("js", json!({"suspend": true})).await;
    until_none(&bed, WORKLOADS).await;
    bed.edit("js", json!({"suspend": false})).await;
    until_message(&bed, "Waiting for the old PodGroup").await;
    assert_eq!(bed.api.get(JOBS, "js-w-0").await["spec"]["suspend"], true);

    bed.edit("js", json!({"suspend": true})).await;
    bed.until_phase("js", "Suspended").await;
    hold(Value::Null).await;
    bed.edit("js", json!({"scheduling": {"replicatedJobs": [{"targetReplicatedJobs": ["w"], "job": {}}]}}))
        .await;
    bed.edit("js", json!({"suspend": false})).await;
    for index in 0..2 {
        let relinked = |job: &Value| job.annotation(TEMPLATE).starts_with(&format!("w-{index}-"));
        let job = bed.until_job(&format!("js-w-{index}"), "in its own group", relinked).await;
        assert!(needs(1)(&bed.api.get(POD_GROUPS, &format!("js-{}", job.annotation(TEMPLATE))).await));
        assert_eq!(bed.attempts(job.name()).await, [FIRST, FIRST]);
    }
}

#[tokio::test]
async fn a_set_waits_for_a_missing_api_and_delays_no_other() {
    let bed = Bed::new().await;
    let mut plain = manifest([replicated_job("w", 1)], "{}");
    plain["metadata"]["name"] = "plain".into();
    bed.api.create(JOBSETS, &plain).await;
    bed.end("plain-w-0", FIRST, Fate::Run).await;
    assert_eq!(gang_requests(&bed), [""; 0], "a cluster without gangs must cost nothing");

    submit(&bed, [replicated_job("w", 2).pod("schedulerName: volcano")], "scheduling: {}").await;
    until_message(&bed, "Waiting for the API scheduling.volcano.sh/v1beta1").await;
    bed.end("plain-w-0", FIRST, Fate::succeed()).await;
    bed.until_phase("plain", "Completed").await;
    assert_eq!(bed.attempts("js-w-0").await, []);

    serve(&bed.api, VOLCANO).await;
    let pod = bed.running("js-w-0", FIRST).await;
    let group = bed.api.get(VOLCANO, pod.annotation("scheduling.k8s.io/group-name")).await;
    assert_eq!(group["spec"], json!({"minMember": 2, "queue": "default"}));
}

#[tokio::test]
async fn the_flag_picks_the_kind_and_the_example_runs() {
    let args = vec!["--gang-scheduler=default-scheduler=coscheduling".into()];
    let bed =
        bed(Setup { controller: ControllerOptions { args, ..Default::default() }, ..Setup::default() }).await;
    bed.apply_example("gang").await;
    let pod = bed.running("gang-workers-0", FIRST).await;
    let group = until_one(&bed, COSCHEDULING, "for all pods", |group| group["spec"]["minMember"] == 3).await;
    assert_eq!(pod.label("scheduling.x-k8s.io/pod-group"), group.name());
    bed.api.delete(COSCHEDULING, group.name()).await;
    until_one(&bed, COSCHEDULING, "made again", |again| again.uid() != group.uid()).await;
    assert_eq!(bed.api.list(WORKLOADS).await, [""; 0]);
}

#[tokio::test]
async fn an_object_of_something_else_is_left_alone_and_no_job_starts() {
    let bed = bed(Setup::default()).await;
    submit(&bed, [replicated_job("w", 1)], "{suspend: true, scheduling: {}}").await;
    let name = bed.until_job("js-w-0", "suspended", |_| true).await.annotation(TEMPLATE).to_owned();
    let theirs = json!({
        "apiVersion": "scheduling.k8s.io/v1beta1", "kind": "PodGroup",
        "metadata": {"name": name}, "spec": {"schedulingPolicy": {"basic": {}}},
    });
    let theirs = bed.api.create(POD_GROUPS, &theirs).await;
    bed.edit("js", json!({"suspend": false})).await;
    bed.until_event("js", "SchedulingObjectsReconcileFailed").await;
    until_message(&bed, "belongs to something else").await;
    assert_eq!((bed.api.get(POD_GROUPS, &name).await, bed.pods.created().await), (theirs, vec![]));
    bed.api.delete(POD_GROUPS, &name).await;
    bed.running("js-w-0", FIRST).await;
}
