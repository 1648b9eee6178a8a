//! The fixture: the chart, installed once, and a namespace for each test.

use std::env;

use jobset_e2e::{
    Api, JOBS, JOBSETS, Kubectl, Mirror, NAMESPACES, Object, Output, PATIENCE, PODS, eventually, repo_path,
    tool, yaml,
};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::{OnceCell, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// The namespace of the release.
pub(crate) const SYSTEM: &str = "jobset-test-system";

/// Tests share the controller, but one that replaces it has it to itself.
static CONTROLLER: RwLock<()> = RwLock::const_new(());

pub(crate) fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run this suite with hack/test-nodes"))
}

/// An image with busybox in `/bin`, and `/in-place-restart-agent`. It runs as user 65532.
pub(crate) fn worker_image() -> String {
    variable("WORKER_IMAGE")
}

/// Runs a Helm command on the release, and returns what it printed.
pub(crate) async fn helm(verb: &str, args: &[&str]) -> String {
    let mut command = Command::new(tool("helm"));
    command.current_dir(repo_path("")).args([verb, "jobset", "--namespace", SYSTEM]).args(args);
    Output::of(&mut command, "").await.success()
}

/// A replicated Job of one Indexed Job, whose `pods` run a shell script and may not fail.
pub(crate) fn replicated_job(name: &str, pods: u32, restart_policy: &str, script: &str) -> Value {
    let attempt = "metadata.labels['jobset.sigs.k8s.io/restart-attempt']";
    let container = json!({
        "name": "main", "image": worker_image(), "command": ["sh", "-c", script],
        "env": [{"name": "ATTEMPT", "valueFrom": {"fieldRef": {"fieldPath": attempt}}}],
        "resources": {"limits": {"memory": "64Mi"}},
    });
    let pod = json!({"restartPolicy": restart_policy, "terminationGracePeriodSeconds": 1, "containers": [container]});
    json!({
        "name": name,
        "template": {"spec": {"parallelism": pods, "completions": pods, "backoffLimit": 0, "template": {"spec": pod}}},
    })
}

/// A namespace on a cluster where the chart is installed.
pub(crate) struct Site {
    pub api: Api,
    pub kubectl: Kubectl,
    pub jobs: Mirror,
    pub pods: Mirror,
    shared: Option<RwLockReadGuard<'static, ()>>,
}

impl Site {
    pub(crate) async fn new(name: &str) -> Self {
        static INSTALLED: OnceCell<()> = OnceCell::const_new();
        // Taken first, so that no test queues behind the one that waits to be alone.
        let shared = Some(CONTROLLER.read().await);
        INSTALLED.get_or_init(install).await;
        let site = Self::open(&format!("jobset-test-{name}"), json!({"jobset-rs/test": ""})).await;
        Self { shared, ..site }
    }

    /// Waits until no other test is running, and keeps it so.
    pub(crate) async fn alone(&mut self) -> RwLockWriteGuard<'static, ()> {
        self.shared = None;
        CONTROLLER.write().await
    }

    /// The release's own namespace.
    pub(crate) async fn system() -> Self {
        Self::open(SYSTEM, json!({"pod-security.kubernetes.io/enforce": "restricted"})).await
    }

    async fn open(namespace: &str, labels: Value) -> Self {
        let kubectl = Kubectl { kubeconfig: variable("KUBECONFIG").into(), namespace: namespace.to_owned() };
        let api = Api::connect(&kubectl.kubeconfig, namespace).await;
        api.ensure(NAMESPACES, &json!({"metadata": {"name": namespace, "labels": labels}})).await;
        let (jobs, pods) = tokio::join!(Mirror::start(&api, JOBS), Mirror::start(&api, PODS));
        Self { api, kubectl, jobs, pods, shared: None }
    }

    /// Creates a JobSet from the YAML of its spec and its replicated Jobs.
    pub(crate) async fn create(&self, name: &str, spec: &str, replicated_jobs: &[Value]) {
        let mut spec = yaml(spec);
        spec["replicatedJobs"] = replicated_jobs.into();
        self.submit(&json!({"metadata": {"name": name}, "spec": spec})).await.unwrap();
    }

    /// Creates a JobSet, trying again while the webhook's Service is not yet routed.
    pub(crate) async fn submit(&self, set: &Value) -> kube::Result<Value> {
        let mut set = set.clone();
        set["apiVersion"] = "jobset.x-k8s.io/v1alpha2".into();
        set["kind"] = "JobSet".into();
        eventually("the webhooks to answer", async || match self.api.try_create(JOBSETS, &set).await {
            Err(kube::Error::Api(status)) if status.message.contains("failed calling webhook") => None,
            answer => Some(answer),
        })
        .await
    }

    /// Creates a pod, trying again while the namespace has no service account or the webhooks no route.
    pub(crate) async fn create_pod(&self, pod: &Value) -> Value {
        self.until("a pod to be admitted", async || self.api.try_create(PODS, pod).await.ok()).await
    }

    /// Waits for a JobSet's `status.phase`. Ending in another phase fails at once.
    pub(crate) async fn until_phase(&self, name: &str, phase: &str) -> Value {
        let arrived = |set: &Value| [phase, "Completed", "Failed"].contains(&set.phase());
        let what = format!("JobSet {name} to be {phase}");
        let set = self.until(&what, async || Some(self.api.get(JOBSETS, name).await).filter(arrived)).await;
        assert_eq!(set.phase(), phase, "{:#}\n{}", set["status"], self.report().await);
        set
    }

    /// Waits until `probe` has an answer, and prints the state of the namespace if none comes.
    pub(crate) async fn until<T>(&self, what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
        match tokio::time::timeout(PATIENCE.mul_f32(0.95), eventually(what, probe)).await {
            Ok(answer) => answer,
            Err(_) => panic!("timed out waiting for {what}\n{}", self.report().await),
        }
    }

    async fn report(&self) -> String {
        let objects = self.kubectl.try_run(&["get", "jobsets,jobs,pods,events", "-o", "wide"], "").await;
        format!("{}\n{}", objects.stdout, self.controller_logs().await)
    }

    /// Fails if RBAC has refused the controller anything.
    pub(crate) async fn assert_nothing_forbidden(&self) {
        let logs = self.controller_logs().await;
        assert!(logs.contains("starting") && !logs.contains("is forbidden: User"), "{logs}");
    }

    async fn controller_logs(&self) -> String {
        let args = ["logs", "-n", SYSTEM, "-l", "app.kubernetes.io/component=controller", "--tail=-1"];
        self.kubectl.try_run(&args, "").await.stdout
    }
}

/// Installs the chart with no value but the image, under the restricted Pod Security profile.
async fn install() {
    Site::system().await;
    let image = variable("CONTROLLER_IMAGE");
    let (repository, tag) = image.rsplit_once(':').unwrap();
    let values = format!("--set-string=image.repository={repository},image.tag={tag}");
    helm("upgrade", &["charts/jobset", "--install", "--wait", &values]).await;
}
