//! Volume claim policies.

use jobset_e2e::{Bed, Fate, JOBSETS, Object, PVCS, QUOTAS};
use serde_json::{Value, json};

use super::{example, until_running};

#[tokio::test]
async fn claims_last_across_restarts_and_a_retained_one_serves_the_next_set() {
    let bed = Bed::new().await;
    let mut manifest = example("volume-claims");
    manifest["spec"]["failurePolicy"]["rules"] =
        json!([{"name": "wholeGroup", "action": "RestartReplicatedJob"}]);
    let mut plain = manifest["spec"]["replicatedJobs"][0].clone();
    plain["name"] = "plain".into();
    plain["replicas"] = 1.into();
    plain["template"]["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = json!([]);
    manifest["spec"]["replicatedJobs"].as_array_mut().unwrap().push(plain);
    let set = bed.api.create(JOBSETS, &manifest).await;

    let volume =
        |name: &str| json!({"name": name, "persistentVolumeClaim": {"claimName": format!("{name}-claims")}});
    let volumes = json!([volume("checkpoints"), volume("scratch")]);
    assert_eq!(bed.running("claims-plain-0", (0, 0)).await["spec"]["volumes"], Value::Null);
    let claims = bed.api.list(PVCS).await;
    let [kept, scratch] = &claims[..] else { panic!("{claims:?}") };
    assert_eq!([kept.name(), scratch.name()], ["checkpoints-claims", "scratch-claims"]);
    assert_eq!(kept.label("jobset.sigs.k8s.io/jobset-name"), "claims");
    assert_eq!(kept.text("/spec/resources/requests/storage"), "10Gi");
    assert_eq!([kept, scratch].map(|claim| claim.text("/metadata/ownerReferences/0/uid")), ["", set.uid()]);

    bed.end("claims-workers-0", (0, 0), Fate::exit(1)).await;
    assert_eq!(bed.running("claims-workers-1", (0, 1)).await["spec"]["volumes"], volumes);
    assert_eq!(bed.api.get(PVCS, scratch.name()).await.uid(), scratch.uid());
    let posts = bed.writes().into_iter().filter(|write| write["objectRef"]["resource"] == PVCS.plural);
    assert_eq!(posts.count(), 2, "a claim that exists is not posted again");

    bed.api.delete(JOBSETS, "claims").await;
    bed.until("the scratch claim to go", async || (bed.api.list(PVCS).await.len() == 1).then_some(())).await;
    let next = bed.api.create(JOBSETS, &manifest).await;
    until_running(&bed, 3, |pod| pod.label("jobset.sigs.k8s.io/jobset-uid") == next.uid()).await;
    assert_eq!(bed.api.get(PVCS, kept.name()).await.uid(), kept.uid());
    assert_eq!(bed.api.get(PVCS, scratch.name()).await.text("/metadata/ownerReferences/0/uid"), next.uid());
}

#[tokio::test]
async fn a_refused_claim_is_reported_and_retried_even_while_suspended() {
    let bed = Bed::new().await;
    let quota = json!({"metadata": {"name": "storage"}, "spec": {"hard": {"requests.storage": "5Gi"}}});
    bed.api.create(QUOTAS, &quota).await;
    let in_force = async || bed.api.get(QUOTAS, "storage").await["status"].get("used").cloned();
    bed.until("the quota to be in force", in_force).await;
    let mut manifest = example("volume-claims");
    manifest["spec"]["suspend"] = true.into();
    bed.api.create(JOBSETS, &manifest).await;

    let event = bed.until_event("claims", "PVCCreationFailed").await;
    assert!(event.text("/note").contains("exceeded quota"), "{event}");
    bed.until_set("claims", "naming the claim", |set| {
        set.text("/status/message").contains("checkpoints-claims")
    })
    .await;
    bed.api.delete(QUOTAS, "storage").await;
    bed.until("both claims", async || (bed.api.list(PVCS).await.len() == 2).then_some(())).await;
    bed.until_set("claims", "with its Jobs", |set| set.replicated_job("workers")["suspended"] == 2).await;
}
