//! The Helm chart, as far as it can be tested without nodes.

use jobset_e2e::{
    ControlPlane, JOBSETS, Kind, Manager, Object, Output, PlaneOptions, ScratchDir, eventually, repo_path,
    tool, yaml,
};
use serde_json::{Value, json};
use tokio::process::Command;

async fn helm(args: &[&str]) -> Output {
    Output::of(Command::new(tool("helm")).current_dir(repo_path("charts")).args(args), "").await
}

async fn render(release: &str, values: &str) -> Vec<Value> {
    let text =
        helm(&["template", release, "./jobset", "--namespace=system", "--set", values]).await.success();
    text.split("\n---\n").map(yaml).collect()
}

fn one<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind && object.name() == name);
    found.unwrap_or_else(|| panic!("no {kind} {name}"))
}

#[tokio::test]
async fn it_lints_and_has_the_version_of_the_binaries() {
    helm(&["lint", "--strict", "./jobset"]).await.success();
    let chart = yaml(&helm(&["show", "chart", "./jobset"]).await.success());
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
    let links = Output::of(Command::new("find").arg(repo_path("charts")).args(["-type", "l"]), "").await;
    assert_eq!(links.success(), "", "Flux drops symbolic links");
    for (version, code) in [("1.29.9", 1), ("1.30.4-gke.100", 0)] {
        assert_eq!(helm(&["template", "./jobset", "--kube-version", version]).await.code, Some(code));
    }
}

#[tokio::test]
async fn an_empty_priority_class_and_a_long_name_render() {
    let values = "controller.priorityClassName=null,manifestNames=true";
    let all = render(&"a".repeat(50), values).await;
    assert_eq!(all.iter().filter(|it| it["kind"] == "Service").map(|it| it.name().len()).max(), Some(63));
}

#[tokio::test]
async fn bad_values_are_refused_by_name() {
    for (values, expected) in [
        ("controller.replica=2", "replica"),
        ("controller.teardown=fast", "/controller/teardown"),
        ("controller.featureGates.RestartJobs=true", "RestartJobs"),
        ("controller.defaultBackoffMaxSeconds=-1", "/controller/defaultBackoffMaxSeconds"),
        ("controller.replicas=2,controller.leaderElection.enable=false", "controller.replicas"),
        (r"commonLabels.jobset\.sigs\.k8s\.io/jobset-name=x", "commonLabels"),
    ] {
        let output = helm(&["template", "./jobset", "--set", values]).await;
        assert!(output.code == Some(1) && output.stderr.contains(expected), "{values}: {}", output.stderr);
    }
}

#[tokio::test]
async fn the_optional_pieces_refer_to_each_other() {
    let values = "certManager.enable=true,prometheus.enable=true,controller.watchNamespace=team,\
                  controller.podDisruptionBudget.enabled=true,controller.podDisruptionBudget.maxUnavailable=0,\
                  controller.defaultBackoffMaxSeconds=2000000,controller.featureGates.RestartJob=false,\
                  grafana.enable=true";
    let all = render("a", values).await;

    let pod = &one(&all, "Deployment", "a-jobset-controller")["spec"]["template"]["spec"];
    assert!(pod.items("/containers/0/args").contains(&json!("--default-backoff-max-seconds=2000000")));
    for name in ["jobset-cert", "jobset-metrics-cert"] {
        let certificate = &one(&all, "Certificate", name)["spec"];
        one(&all, "Issuer", certificate.text("/issuerRef/name"));
        one(&all, "Service", certificate.text("/dnsNames/0").strip_suffix(".system.svc").unwrap());
        assert!(
            pod.items("/volumes").iter().any(|it| it["secret"]["secretName"] == certificate["secretName"])
        );
    }
    let monitor = one(&all, "ServiceMonitor", "a-jobset-metrics-service-monitor");
    let trusted = monitor.text("/spec/endpoints/0/tlsConfig/ca/secret/name");
    assert_eq!(one(&all, "Certificate", "jobset-metrics-cert")["spec"]["secretName"], trusted);
    let rules = one(&all, "PrometheusRule", "a-jobset-alerts").items("/spec/groups/0/rules");
    assert!(rules[0].text("/expr").contains(r#"job="a-jobset-metrics-service""#));

    let dashboard = one(&all, "ConfigMap", "a-jobset-dashboard");
    assert_eq!(dashboard.label("grafana_dashboard"), "1");
    assert_eq!(yaml(dashboard.text("/data/jobset.json"))["title"], "JobSet");

    let config = one(&all, "ConfigMap", "a-jobset-controller-config");
    let config = yaml(config.text("/data/controller_manager_config.yaml"));
    assert_eq!(config["internalCertManagement"]["enable"], false);
    assert_eq!(config["featureGates"], json!({"RestartJob": false}));
    assert!(all.iter().all(|object| object["kind"] != "Secret" || object.name() == "a-jobset-supervisor"));

    let hooks = one(&all, "MutatingWebhookConfiguration", "jobset-mutating-webhook-configuration");
    assert_eq!(hooks.annotation("cert-manager.io/inject-ca-from"), "system/jobset-cert");
    assert_eq!(hooks.text("/webhooks/1/namespaceSelector/matchLabels/kubernetes.io~1metadata.name"), "team");
    assert_eq!(one(&all, "RoleBinding", "a-jobset-controller")["metadata"]["namespace"], "team");
    let budget = &one(&all, "PodDisruptionBudget", "a-jobset-controller-pdb")["spec"];
    assert_eq!((&budget["maxUnavailable"], &budget["minAvailable"]), (&json!(0), &Value::Null));
}

#[tokio::test]
async fn the_manifests_have_the_names_and_the_selector_of_the_go_controllers() {
    let all = render("jobset", "manifestNames=true").await;
    let deployment = &one(&all, "Deployment", "jobset-controller-manager")["spec"];
    let selector = "{app.kubernetes.io/instance: jobset, app.kubernetes.io/managed-by: kustomize,
                     app.kubernetes.io/name: jobset, control-plane: controller-manager}";
    assert_eq!(deployment["selector"]["matchLabels"], yaml(selector));
    let pod = &deployment["template"]["spec"];
    assert_eq!(pod["containers"][0]["name"], "manager");
    one(&all, "ServiceAccount", pod.text("/serviceAccountName"));
    assert_eq!(
        pod["volumes"][0]["configMap"]["name"],
        one(&all, "ConfigMap", "jobset-manager-config").name()
    );
    for name in ["jobset-webhook-service", "jobset-controller-manager-metrics-service"] {
        assert_eq!(one(&all, "Service", name)["spec"]["selector"], yaml(selector));
    }
    // A binding's role cannot change either.
    for (kind, name) in [
        ("ClusterRole", "manager"),
        ("ClusterRole", "proxy"),
        ("Role", "leader-election"),
        ("Role", "manager-secrets"),
    ] {
        let binding = one(&all, &format!("{kind}Binding"), &format!("jobset-{name}-rolebinding"));
        assert_eq!(binding["roleRef"]["name"], one(&all, kind, &format!("jobset-{name}-role")).name());
        assert_eq!(binding["subjects"][0]["name"], "jobset-controller-manager");
    }
    let hooks = one(&all, "ValidatingWebhookConfiguration", "jobset-validating-webhook-configuration");
    assert_eq!(
        [hooks.text("/webhooks/0/name"), hooks.text("/webhooks/1/name")],
        ["vjobset.kb.io", "vpod.kb.io"]
    );
}

#[tokio::test]
async fn critical_pods_get_their_quota_and_the_lease_its_priority_level() {
    // What GKE sets.
    let limit = "
        apiVersion: apiserver.config.k8s.io/v1
        kind: AdmissionConfiguration
        plugins:
        - name: ResourceQuota
          configuration:
            apiVersion: apiserver.config.k8s.io/v1
            kind: ResourceQuotaConfiguration
            limitedResources:
            - resource: pods
              matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}]";
    let dir = ScratchDir::create();
    let file = dir.write("admission.json", yaml(limit).to_string());
    let api_server_args = vec![format!("--admission-control-config-file={}", file.display())];
    let plane = ControlPlane::start(PlaneOptions {
        crd: None,
        audit: false,
        api_server_args,
        ..PlaneOptions::default()
    })
    .await;
    let (api, kubectl) = (plane.api("default").await, plane.kubectl("default"));
    let critical = r#"--overrides={"spec": {"priorityClassName": "system-cluster-critical"}}"#;
    let refusal =
        async || kubectl.try_run(&["run", "p", "--image=p", "--dry-run=server", critical], "").await.stderr;
    eventually("a refusal", async || refusal().await.contains("insufficient quota").then_some(())).await;

    let values =
        "controller.priorityClassName=system-cluster-critical,controller.leaderElection.flowSchema=true";
    let cluster = format!("--kubeconfig={}", plane.kubeconfig().display());
    helm(&["install", "jobset", "./jobset", &cluster, "--set", values]).await.success();
    eventually("the pod's admission", async || refusal().await.is_empty().then_some(())).await;

    // The server names the FlowSchema of each request in a header, by its UID.
    let schemas = Kind::global("flowcontrol.apiserver.k8s.io", "v1", "flowschemas");
    let schema = api.get(schemas, "jobset-leader-election").await;
    let token = format!("--token={}", kubectl.run(&["create", "token", "jobset-controller"]).await.trim());
    let is_matched = async |path| {
        kubectl.try_run(&["get", "--raw", path, &token, "-v=8"], "").await.stderr.contains(schema.uid())
    };
    let lease = "/apis/coordination.k8s.io/v1/namespaces/default/leases/6d4f6a47.jobset.x-k8s.io";
    eventually("the Lease's FlowSchema", async || is_matched(lease).await.then_some(())).await;
    assert!(!is_matched("/apis/batch/v1/jobs").await);
}

#[tokio::test]
async fn the_package_installs_blocks_no_other_pod_and_leaves_jobsets_behind() {
    let bare = PlaneOptions { crd: None, manager: Manager::Off, audit: false, ..PlaneOptions::default() };
    let plane = ControlPlane::start(bare).await;
    let (api, kubectl) = (plane.api("default").await, plane.kubectl("default"));
    let dir = ScratchDir::create();
    helm(&["package", "./jobset", "--destination", dir.join("").to_str().unwrap()]).await.success();
    let package = std::fs::read_dir(dir.join("")).unwrap().next().unwrap().unwrap().path();
    let cluster = format!("--kubeconfig={}", plane.kubeconfig().display());
    helm(&["install", "jobset", package.to_str().unwrap(), &cluster]).await.success();

    // A Secret holds 1 MiB, which is a third more as text. Half of that is left for the CRD to grow in.
    let release = api.get(Kind::namespaced("", "v1", "secrets"), "sh.helm.release.v1.jobset.v1").await;
    assert!((1..700_000).contains(&release.text("/data/release").len()));

    // No controller runs here, so whatever reaches a webhook is refused.
    let pod =
        async |label| kubectl.try_run(&["run", "p", "--image=p", "--dry-run=server", "-l", label], "").await;
    let ours =
        async || pod("jobset.sigs.k8s.io/jobset-name=x").await.stderr.contains("failed calling webhook");
    eventually("the pod webhook", async || ours().await.then_some(())).await;
    pod("app=other").await.success();

    let can = async |request: &str| {
        let account = "--as=system:serviceaccount:default:jobset-controller";
        let args: Vec<_> = ["auth", "can-i", account].into_iter().chain(request.split(' ')).collect();
        kubectl.try_run(&args, "").await.stdout.trim() == "yes"
    };
    let certificates = "update secrets/jobset-webhook-server-cert";
    for request in [certificates, "list events", "patch pods", "delete pods", "list nodes", "watch nodes"] {
        assert!(can(request).await, "{request}");
    }
    for request in ["get secrets/other", "create pods", "update mutatingwebhookconfigurations/other"] {
        assert!(!can(request).await, "{request}");
    }

    kubectl.run(&["delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--all"]).await;
    let set = yaml(&crate::binary::set("kept", 1));
    eventually("a JobSet", async || api.try_create(JOBSETS, &set).await.ok()).await;
    helm(&["uninstall", "jobset", &cluster]).await.success();
    assert_eq!(kubectl.run(&["get", "deployments", "-o", "name"]).await, "");
    assert_eq!(
        kubectl.run(&["get", "crds", "-o", "jsonpath={.items[0].metadata.deletionTimestamp}"]).await,
        ""
    );
    assert!(!api.get(JOBSETS, "kept").await.is_deleting());
}
