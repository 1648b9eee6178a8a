//! The release through its life.

use jobset_e2e::{JOBSETS, Kind, NODES, Object};
use serde_json::json;

use crate::site::{Site, helm, replicated_job};
use crate::supervisor::Supervised;

const LEASES: Kind = Kind::namespaced("coordination.k8s.io", "v1", "leases");
const CRDS: Kind = Kind::global("apiextensions.k8s.io", "v1", "customresourcedefinitions");
const CRD: &str = "jobsets.jobset.x-k8s.io";

#[tokio::test]
async fn the_chart_passes_its_own_test_and_its_webhooks_refuse_a_bad_set() {
    let site = Site::new("install").await;
    let spec = json!({
        "successPolicy": {"operator": "All", "targetReplicatedJobs": ["absent"]},
        "replicatedJobs": [replicated_job("main", 1, "Never", "true")],
    });
    let refusal = site.submit(&json!({"metadata": {"name": "bad"}, "spec": spec})).await.unwrap_err();
    assert!(refusal.to_string().contains("spec.successPolicy.targetReplicatedJobs[0]"), "{refusal}");
    let report = helm("test", &[]).await;
    assert!(report.contains("jobset-test") && report.contains("Succeeded"), "{report}");
}

#[tokio::test]
async fn the_charts_rights_cover_claims_suspension_restarts_and_expiry() {
    let site = Site::new("rights").await;
    let script = r#"[ "$ATTEMPT" = 1 ] || until [ -e /tmp/fail ]; do sleep 0.2; done; [ "$ATTEMPT" = 1 ]"#;
    let mut user = replicated_job("user", 1, "Never", "true");
    // No Jobs, since the cluster may have no storage. The claim is made all the same.
    user["replicas"] = 0.into();
    user["template"]["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] =
        json!([{"name": "data", "mountPath": "/data"}]);
    let spec = "
        ttlSecondsAfterFinished: 0
        failurePolicy: {maxRestarts: 1}
        volumeClaimPolicies:
        - templates:
          - metadata: {name: data}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}";
    site.create("life", spec, &[replicated_job("main", 2, "Never", script), user]).await;
    site.until_phase("life", "Running").await;
    site.api.get(jobset_e2e::PVCS, "data-life").await;

    site.api.patch(JOBSETS, "life", json!({"spec": {"suspend": true}})).await;
    site.until("the pods to go", async || site.pods.live().is_empty().then_some(())).await;
    site.api.patch(JOBSETS, "life", json!({"spec": {"suspend": false}})).await;
    let pod = site.until("a pod", async || site.pods.live().into_iter().find(|pod| pod.is_running())).await;
    site.kubectl.try_run(&["exec", pod.name(), "--", "touch", "/tmp/fail"], "").await;

    // It is deleted in the foreground, and a garbage collector can take 30 s to learn of a new CRD.
    let expired =
        async || site.api.try_get(JOBSETS, "life").await.unwrap().is_none_or(|set| set.is_deleting());
    site.until("the set to expire", async || expired().await.then_some(())).await;
    let history = site.jobs.history().await;
    assert!(history.iter().any(|change| change.object.attempt().0 == 1));
    assert!(
        site.api.list(jobset_e2e::EVENTS).await.iter().any(|event| event["reportingController"] == "jobset")
    );
    site.assert_nothing_forbidden().await;
}

#[tokio::test]
async fn the_charts_rights_cover_exclusive_placement_and_scaling() {
    let site = Site::new("placement").await;
    let annotations = json!({"alpha.jobset.sigs.k8s.io/exclusive-topology": "kubernetes.io/hostname"});
    let mut main = replicated_job("main", 2, "Never", "exec sleep 3600");
    main["template"]["metadata"] = json!({"annotations": annotations});
    site.create("near", "{}", &[main]).await;
    site.until_phase("near", "Running").await;

    let grow = ["parallelism", "completions"].map(|field| {
        json!({"op": "replace", "path": format!("/spec/replicatedJobs/0/template/spec/{field}"), "value": 3})
    });
    site.api.patch(JOBSETS, "near", json!(grow)).await;
    let pods =
        site.until("a third pod", async || Some(site.pods.live()).filter(|pods| pods.len() == 3)).await;
    let leader = pods.iter().find(|pod| pod.pod_index() == 0).unwrap();
    let host = site.api.get(NODES, leader.node()).await.label("kubernetes.io/hostname").to_owned();
    for follower in pods.iter().filter(|pod| pod.pod_index() > 0) {
        assert_eq!(follower["spec"]["nodeSelector"]["kubernetes.io/hostname"], host);
    }
    site.api.delete(JOBSETS, "near").await;
    site.assert_nothing_forbidden().await;
}

#[tokio::test]
async fn an_upgrade_and_the_loss_of_the_leader_disturb_no_running_set() {
    let mut site = Site::new("upgrade").await;
    let _alone = site.alone().await;
    // The other tests are over, and the upgrade is about to take their log away.
    site.assert_nothing_forbidden().await;
    let system = Site::system().await;
    let script = "until [ -e /tmp/done ]; do sleep 0.2; done";
    site.create("steady", "failurePolicy: {maxRestarts: 3}", &[replicated_job("main", 2, "Never", script)])
        .await;
    site.until_phase("steady", "Running").await;

    let supervised = Supervised::start(&site, "supervised", 2, "{}").await;

    // As if the CRD were an older release's.
    let column = "/spec/versions/0/additionalPrinterColumns/0/name";
    let older = json!([{"op": "replace", "path": column, "value": "Older"}]);
    site.api.patch(CRDS, &format!("{CRD}?fieldManager=helm"), older).await;

    let leader = async || {
        let lease = system.api.get(LEASES, "6d4f6a47.jobset.x-k8s.io").await;
        lease.text("/spec/holderIdentity").split_once('_').map(|(pod, _)| pod.to_owned())
    };
    let first = system.until("a leader", leader).await;
    let values = "--set=controller.replicas=2,controller.clientConnection.qps=400";
    helm("upgrade", &["charts/jobset", "--reuse-values", "--wait", "--force-conflicts", values]).await;
    assert_eq!(site.api.get(CRDS, CRD).await.text(column), "TerminalState");
    let second = system.until("a new leader", async || leader().await.filter(|pod| *pod != first)).await;
    supervised.until_attempts(&[0]).await;
    system.api.delete(jobset_e2e::PODS, &second).await;
    system.until("a third leader", async || leader().await.filter(|pod| *pod != second)).await;

    supervised.until_attempts(&[0]).await;
    let scale =
        async |replicas| system.kubectl.run(&["scale", "deployment/jobset-controller", replicas]).await;
    scale("--replicas=0").await;
    let is_gone = async || system.pods.live().iter().all(|pod| pod.has_ended()).then_some(());
    system.until("the controller to go", is_gone).await;
    supervised.run(0, "exit 1").await;
    scale("--replicas=2").await;
    supervised.until_attempts(&[0, 1]).await;
    assert_eq!(supervised.status().await["restartsCountTowardsMax"], 1);

    for pod in site.pods.live() {
        site.kubectl.try_run(&["exec", pod.name(), "--", "touch", "/tmp/done"], "").await;
    }
    let set = site.until_phase("steady", "Completed").await;
    assert_eq!(set["status"]["restarts"], 0);
    assert_eq!((site.jobs.created().await.len(), site.pods.created().await.len()), (1 + 2, 2 + 2));
}
