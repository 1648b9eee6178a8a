//! The CRD on its own, with no webhooks.

use http::Method;
use jobset_e2e::{Bed, JOBSETS, Kind, Object, Setup, yaml};
use serde_json::{Value, json};

use super::fixture::{container, job, plain, refusal};
use crate::story::assert_mentions;

const CRDS: Kind = Kind::global("apiextensions.k8s.io", "v1", "customresourcedefinitions");

async fn bare() -> Bed {
    Bed::with(Setup { start_controller: false, ..Setup::default() }).await
}

#[tokio::test]
async fn the_schema_refuses_typos_and_guards_fixed_fields() {
    let bed = bare().await;
    let mut typo = plain("");
    container(&mut typo)["comand"] = json!(["true"]);
    let mut ordered_twice = plain("startupPolicy: {startupPolicyOrder: InOrder}");
    ordered_twice["spec"]["replicatedJobs"][0]["dependsOn"] = yaml("[{name: v, status: Ready}]");
    for (set, expected) in [
        (typo, "containers[0].comand"),
        (ordered_twice, "InOrder cannot be combined with dependsOn"),
        (
            plain("volumeClaimPolicies: [{templates: [{metadata: {namespace: x}}]}]"),
            "templates[0].metadata.namespace",
        ),
        (plain("volumeClaimPolicies: [{}]"), "templates: Required"),
        (plain("ttlSecondsAfterFinished: -1"), "spec.ttlSecondsAfterFinished"),
    ] {
        assert_mentions(&refusal(bed.api.try_create(JOBSETS, &set).await).message, &[expected]);
    }

    let fixed =
        "network: {subdomain: a}, successPolicy: {operator: All}, volumeClaimPolicies: [{templates: []}]";
    let spec = format!(
        "{fixed}, startupPolicy: {{startupPolicyOrder: InOrder}}, failurePolicy: {{}}, replicatedJobs: null"
    );
    bed.api.create(JOBSETS, &plain(&spec)).await;
    bed.edit("js", json!({"failurePolicy": {"maxRestarts": 3}})).await;
    for edit in [
        "network: {subdomain: b}",
        "successPolicy: {operator: Any}",
        "startupPolicy: {startupPolicyOrder: AnyOrder}",
        "volumeClaimPolicies: []",
    ] {
        let status = refusal(bed.api.try_patch(JOBSETS, "js", &json!({"spec": yaml(edit)})).await);
        assert_mentions(&status.message, &["field is immutable"]);
    }
}

#[tokio::test]
async fn server_side_apply_merges_what_go_clients_send() {
    let bed = bare().await;
    let apply = async |manager: &str, variable: &str| {
        let mut set = plain("");
        job(&mut set)["template"]["metadata"] =
            json!({"creationTimestamp": null, "labels": {manager: "yes"}});
        container(&mut set)["env"] = json!([{"name": variable}]);
        // The server fills in a default for this null, so only its first manager can apply it again.
        if manager == "first" {
            container(&mut set)["readinessProbe"] = yaml("grpc: {port: 80, service: null}");
        }
        job(&mut set)["template"]["spec"]["volumes"] = yaml(
            "[{name: a, projected: {sources: null}},
              {name: b, ephemeral: {volumeClaimTemplate: {spec: {dataSource: {apiGroup: null, kind: K, name: x}}}}}]",
        );
        container(&mut set)["resources"] = yaml("limits: {cpu: 0.5, memory: 1000000}");
        let path = format!("{}/js?fieldManager={manager}&fieldValidation=Strict", bed.api.path(JOBSETS));
        bed.api.send(Method::PATCH, &path, "application/apply-patch+yaml", &set).await.unwrap()
    };
    apply("first", "A").await;
    apply("second", "B").await;
    let mut set = apply("first", "A").await;
    assert_eq!(container(&mut set)["env"], json!([{"name": "A"}, {"name": "B"}]));
    assert_eq!(job(&mut set)["template"]["metadata"]["labels"], json!({"first": "yes", "second": "yes"}));

    assert_eq!(container(&mut set)["readinessProbe"], yaml("grpc: {port: 80, service: ''}"));

    let table = bed.kubectl.run(&["get", "jobsets", "--output=wide"]).await;
    let header: Vec<&str> = table.lines().next().unwrap().split_whitespace().collect();
    assert_eq!(
        header.join(" "),
        "NAME TERMINALSTATE RESTARTS COMPLETED SUSPENDED PHASE AGE TOTALRESTARTS MESSAGE"
    );
}

#[tokio::test]
async fn the_embedded_schemas_agree_with_the_api_server() {
    let bed = bare().await;
    let crd = bed.api.get(CRDS, "jobsets.jobset.x-k8s.io").await;
    let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
    for (ours, group, name) in [
        (
            &spec["replicatedJobs"]["items"]["properties"]["template"],
            "apis/batch/v1",
            "batch.v1.JobTemplateSpec",
        ),
        (
            &spec["volumeClaimPolicies"]["items"]["properties"]["templates"]["items"],
            "api/v1",
            "core.v1.PersistentVolumeClaim",
        ),
    ] {
        let document = bed
            .api
            .send(Method::GET, &format!("/openapi/v3/{group}"), "application/json", &Value::Null)
            .await
            .unwrap();
        let types = &document["components"]["schemas"];
        let compared = compare(ours, &types[format!("io.k8s.api.{name}")], types, name);
        assert!(compared > 40, "only {compared} fields of {name} were compared");
    }
}

/// Holds our schema against the server's, and returns the number of fields compared.
fn compare(ours: &Value, theirs: &Value, types: &Value, path: &str) -> usize {
    assert!(ours.is_object(), "{path} is missing");
    let reference = [theirs.text("/$ref"), theirs.text("/allOf/0/$ref")].concat();
    let name = reference.rsplit('/').next().unwrap();
    if name.ends_with(".ObjectMeta") {
        return 1;
    }
    let keyword = |keyword| theirs.get(keyword).unwrap_or(&types[name][keyword]);
    let neutral =
        [json!("atomic"), json!("granular"), json!({}), json!(""), json!(0), json!(false), Value::Null];
    for (marker, neutral) in [
        ("x-kubernetes-list-type", &neutral[..]),
        ("x-kubernetes-list-map-keys", &neutral[1..]),
        ("x-kubernetes-map-type", &neutral[1..]),
        ("default", &neutral[1..]),
    ] {
        let telling = |value: &Value| (!neutral.contains(value)).then(|| value.clone());
        assert_eq!(telling(&ours[marker]), telling(keyword(marker)), "{path}: {marker}");
    }
    let fields = keyword("properties").as_object().into_iter().flatten();
    let mut count = 1;
    for (name, field) in fields {
        let required = keyword("required").items("").contains(&json!(name));
        assert!(required || !ours.items("/required").contains(&json!(name)), "{path}.{name} is optional");
        // Kueue's Workload has these defaults too, and Kueue replaces one that differs from its set.
        if !required && !field["default"].is_object() {
            assert_eq!(ours["properties"][name]["default"], field["default"], "{path}.{name}: default");
        }
        count += compare(&ours["properties"][name], field, types, &format!("{path}.{name}"));
    }
    for inner in ["items", "additionalProperties"].into_iter().filter(|inner| keyword(inner).is_object()) {
        count += compare(&ours[inner], keyword(inner), types, path);
    }
    count
}
