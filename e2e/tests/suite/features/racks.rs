//! A bed for placement: racks of simulated nodes, the real scheduler, and the chart's webhooks.

use std::{collections::BTreeMap, fs, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine};
use jobset_e2e::{
    Bed, ControlPlane, ControllerOptions, JOBSETS, Kind, Node, Object, Output, PODS, PlaneOptions,
    ScratchDir, Setup, free_port, repo_path, tool, yaml,
};
use serde_json::{Value, json};
use tokio::{process::Command, sync::OnceCell};

use super::{example, job_spec, until_running};

pub(super) const RACK: &str = "example.com/rack";
const POOL: &str = "example.com/pool";

/// Rack `<pool>-<n>` has the nodes `<pool>-<n>.0` and `<pool>-<n>.1`. Each test has its own pool.
pub(super) struct Racks {
    pub bed: Bed,
    _certificates: ScratchDir,
}

pub(super) fn rack_of(pod: &Value) -> &str {
    pod.node().split('.').next().unwrap()
}

impl Racks {
    pub(super) async fn new(pool: &str, count: u32) -> Self {
        static PLANE: OnceCell<Arc<ControlPlane>> = OnceCell::const_new();
        let start = || ControlPlane::start(PlaneOptions { scheduler: true, ..PlaneOptions::default() });
        let plane = PLANE.get_or_init(start).await.clone();

        let (certificates, port) = (ScratchDir::create(), free_port());
        let (certificate, key) = plane.serving_certificate();
        let certificate = fs::read(certificate).unwrap();
        certificates.write("tls.crt", &certificate);
        certificates.write("tls.key", fs::read(key).unwrap());
        let config = json!({
            "webhook": {"host": "127.0.0.1", "port": port, "certDir": certificates.join("")},
            "internalCertManagement": {"enable": false},
        });
        let controller = ControllerOptions {
            args: vec!["--webhooks=true".into()],
            config: Some(config.to_string()),
            ..ControllerOptions::default()
        };
        let node = |number: u32| {
            let rack = format!("{pool}-{}", number / 2);
            Node::new(&format!("{rack}.{}", number % 2), &[(RACK, &rack), (POOL, pool)])
        };
        let nodes = (0..2 * count).map(node).collect();
        let setup = Setup {
            plane: Some(plane),
            namespace: Some(pool.into()),
            controller,
            nodes,
            start_controller: true,
        };
        let racks = Self { bed: Bed::with(setup).await, _certificates: certificates };
        racks.bed.controller.ready().await;
        racks.register_webhooks(port, &certificate).await;
        racks
    }

    async fn register_webhooks(&self, port: u16, certificate: &[u8]) {
        let Bed { api, .. } = &self.bed;
        let mut helm = Command::new(tool("helm"));
        helm.args(["template", "jobset", "--show-only=templates/webhooks.yaml"])
            .arg(repo_path("charts/jobset"));
        let rendered =
            Output::of(helm.arg(format!("--set=controller.watchNamespace={}", api.namespace)), "").await;
        for mut configuration in
            rendered.success().split("---\n").filter(|text| text.contains("kind:")).map(yaml)
        {
            configuration["metadata"]["name"] = api.namespace.as_str().into();
            for hook in configuration["webhooks"].as_array_mut().unwrap() {
                let url = format!("https://127.0.0.1:{port}{}", hook.text("/clientConfig/service/path"));
                hook["clientConfig"] = json!({"url": url, "caBundle": BASE64_STANDARD.encode(certificate)});
            }
            let plural = match configuration.text("/kind") {
                "MutatingWebhookConfiguration" => "mutatingwebhookconfigurations",
                _ => "validatingwebhookconfigurations",
            };
            api.create(Kind::global("admissionregistration.k8s.io", "v1", plural), &configuration).await;
        }
        let probe = async || {
            self.try_pod(true).await.ok().filter(|pod| pod.label("jobset.sigs.k8s.io/priority") == "0")
        };
        self.bed.until("the webhooks to be called", probe).await;
    }

    /// The dry run of a pod that is a JobSet's, or is not.
    pub(super) async fn try_pod(&self, of_a_set: bool) -> kube::Result<Value> {
        let keys = if of_a_set { json!({"jobset.sigs.k8s.io/jobset-name": "any"}) } else { json!({}) };
        let pod = json!({
            "metadata": {"name": "probe", "labels": keys, "annotations": keys},
            "spec": {"containers": [{"name": "main", "image": "busybox"}]},
        });
        let path = format!("{}?dryRun=All", self.bed.api.path(PODS));
        self.bed.api.send(http::Method::POST, &path, "application/json", &pod).await
    }

    /// Creates a set from an example, kept to this test's pool, after `edit` has had it.
    pub(super) async fn create(&self, file: &str, replicas: u32, edit: impl FnOnce(&mut Value)) {
        let mut set = example(file);
        set["spec"]["replicatedJobs"][0]["replicas"] = replicas.into();
        job_spec(&mut set)["template"]["spec"]["nodeSelector"] = json!({POOL: self.bed.api.namespace});
        edit(&mut set);
        self.bed.api.create(JOBSETS, &set).await;
    }

    /// Waits for `count` running pods, checks that no Job is spread over racks, and gives each Job's rack.
    pub(super) async fn until_placed(
        &self,
        count: usize,
        test: impl Fn(&Value) -> bool,
    ) -> BTreeMap<String, String> {
        let mut racks = BTreeMap::new();
        for pod in until_running(&self.bed, count, test).await {
            let rack = racks.entry(pod.job().to_owned()).or_insert_with(|| rack_of(&pod).to_owned());
            assert_eq!(rack, rack_of(&pod), "{} is away from its Job", pod.name());
        }
        racks
    }
}
