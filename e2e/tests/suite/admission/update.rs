//! Updating a set, as kubectl, Go programs and Kueue do.

use http::Method;
use jobset_e2e::{Bed, JOBSETS, Object, yaml};
use serde_json::{Value, json};

use super::fixture::{
    Hooked, MUTATE_PATH, MUTATING, VALIDATE_PATH, VALIDATING, container, dry_run, fields, job, plain,
    refusal, until_admission_works,
};
use crate::story::assert_mentions;

/// A set with all that a re-apply or a Go client is apt to change.
fn awkward() -> Value {
    let mut set = plain(
        "suspend: true, activeDeadlineSeconds: 600, indexPolicies: [{replicatedJob: w, maxActive: 1}],
         successPolicy: {operator: All, targetReplicatedJobs: []},
         failurePolicy: {maxRestarts: 0, backoff: {maxSeconds: 0},
           rules: [{action: FailJob, onExitCodes: {operator: In, values: [2]}}]},
         volumeClaimPolicies: [{templates: [{metadata: {name: data},
           spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]}]",
    );
    job(&mut set)["parallelism"] = 2.into();
    container(&mut set)["resources"] = yaml("limits: {cpu: 0.5, example.com/gpu: 1}");
    container(&mut set)["volumeMounts"] = yaml("[{name: data, mountPath: /data, readOnly: false}]");
    set
}

/// What is left of [`awkward`] after a round trip through the Go types.
fn through_go(mut set: Value) -> Value {
    let dropped = "{activeDeadlineSeconds: null, indexPolicies: null, successPolicy: {targetReplicatedJobs: null},
        failurePolicy: {maxRestarts: null, backoff: null, rules: [{name: failurePolicyRule0, action: FailJob}]}}";
    json_patch::merge(&mut set["spec"], &yaml(dropped));
    json_patch::merge(&mut set["status"], &yaml("{phase: null, message: null}"));
    set["spec"]["volumeClaimPolicies"][0]["templates"][0]["metadata"]["creationTimestamp"] = Value::Null;
    job(&mut set)["template"]["metadata"]["creationTimestamp"] = Value::Null;
    container(&mut set)["volumeMounts"] = yaml("[{name: data, mountPath: /data}]");
    set
}

/// A full update, tried again if the controller wrote the status in between.
async fn replace(bed: &Bed, edit: impl Fn(Value) -> Value) -> kube::Result<Value> {
    let path = format!("{}/js", bed.api.path(JOBSETS));
    loop {
        match bed
            .api
            .send(Method::PUT, &path, "application/json", &edit(bed.api.get(JOBSETS, "js").await))
            .await
        {
            Err(kube::Error::Api(status)) if status.code == 409 => {}
            outcome => return outcome,
        }
    }
}

#[tokio::test]
async fn applying_again_keeps_the_generation() {
    let bed = Hooked::new().await;
    for (name, flags) in [("client", &[][..]), ("server", &["--server-side"])] {
        let mut set = awkward();
        set["metadata"]["name"] = name.into();
        for _ in 0..2 {
            let output = bed.apply(&set, flags).await;
            assert_eq!((output.code, &*output.stderr), (Some(0), ""), "{name}");
            assert_eq!(bed.api.get(JOBSETS, name).await.number("/metadata/generation"), 1, "{name}");
        }
        set["spec"]["failurePolicy"]["maxRestarts"] = 5.into();
        bed.apply(&set, flags).await.success();
        container(&mut set)["image"] = "other".into();
        assert_mentions(&bed.apply(&set, flags).await.stderr, &["containers[0].image: field is immutable"]);
        assert_eq!(bed.api.get(JOBSETS, name).await.number("/metadata/generation"), 2, "{name}");
    }
}

#[tokio::test]
async fn a_full_update_from_go_loses_nothing() {
    let bed = Hooked::new().await;
    let created = bed.api.create(JOBSETS, &awkward()).await;
    bed.until_phase("js", "Suspended").await;
    let updated = replace(&bed, |set| {
        let mut set = through_go(set);
        set["metadata"]["labels"] = json!({"seen": "yes"});
        set
    });
    let updated = updated.await.unwrap();
    assert_eq!((&updated["spec"], updated.number("/metadata/generation")), (&created["spec"], 1));
    assert_eq!(updated.text("/metadata/labels/seen"), "yes");
}

#[tokio::test]
async fn kueue_admits_and_evicts_with_one_merge_patch() {
    let bed = Hooked::new().await;
    let created = bed.api.create(JOBSETS, &awkward()).await;
    let patch = |suspend: bool, flavor: Value| {
        let mut set = through_go(created.clone());
        job(&mut set)["template"]["spec"]["nodeSelector"] = flavor;
        json!({"spec": {"suspend": suspend, "replicatedJobs": set["spec"]["replicatedJobs"]}})
    };
    bed.api.patch(JOBSETS, "js", patch(false, json!({"flavor": "spot"}))).await;
    bed.until_job("js-w-0", "on its flavor", |job| {
        job.text("/spec/template/spec/nodeSelector/flavor") == "spot"
    })
    .await;
    let status = refusal(bed.api.try_patch(JOBSETS, "js", &patch(false, json!({"flavor": "other"}))).await);
    assert_eq!(fields(&status), ["spec.replicatedJobs[0].template.spec.template.spec.nodeSelector[flavor]"]);
    assert_eq!(bed.api.patch(JOBSETS, "js", patch(true, Value::Null)).await["spec"], created["spec"]);
}

#[tokio::test]
async fn a_set_stored_before_the_webhooks_can_still_be_managed() {
    let bed = Hooked::new().await;
    let name = format!("{}-jobsets", bed.api.namespace);
    for kind in [MUTATING, VALIDATING] {
        bed.api.delete(kind, &name).await;
    }
    let set = plain(
        "coordinator: {replicatedJob: v}, failurePolicy: {maxRestarts: -1, rules: [{name: '', action: FailJobSet}]}",
    );
    bed.until("no webhooks", async || {
        dry_run(&bed.api, JOBSETS, &set).await.ok().filter(|set| set["spec"]["network"].is_null())
    })
    .await;
    let mut expected = bed.api.create(JOBSETS, &set).await["spec"].take();
    bed.register(MUTATING, "jobsets", MUTATE_PATH).await;
    bed.register(VALIDATING, "jobsets", VALIDATE_PATH).await;
    until_admission_works(&bed.api).await;

    expected["suspend"] = true.into();
    assert_eq!(bed.edit("js", json!({"suspend": true})).await["spec"], expected);
    let worse =
        json!({"spec": {"coordinator": {"replicatedJob": "u"}, "successPolicy": {"operator": "Any"}}});
    let status = refusal(bed.api.try_patch(JOBSETS, "js", &worse).await);
    assert_eq!(fields(&status), ["spec.coordinator.replicatedJob", "spec.successPolicy"]);
}
