//! A real control plane on loopback.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};

use crate::api::{Api, JOBSETS};
use crate::kubectl::Kubectl;
use crate::paths::{repo_path, tool};
use crate::process::{Process, ScratchDir, free_port, read_log};
use crate::proxy::Proxy;
use crate::wait::eventually;

/// The user that tests and Kubernetes' own components act as.
pub const ADMIN_USER: &str = "admin";
/// The user that the controller under test acts as. It may do anything.
pub const CONTROLLER_USER: &str = "jobset-controller";

const CONTROLLERS: &str = "job,garbagecollector,namespace,ttl-after-finished,resourcequota,pvc-protection";
const STANDALONE: [&str; 2] = ["--leader-elect=false", "--secure-port=0"];
const HIGH_RATE: [&str; 2] = ["--kube-api-qps=1000", "--kube-api-burst=2000"];

/// How kube-controller-manager runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    /// Not at all: no pods, and no garbage collection.
    Off,
    /// With Kubernetes' default rate limits.
    Stock,
    /// With rate limits and workers raised, so that tests do not queue behind each other.
    Fast,
}

/// What a control plane is made of.
#[derive(Clone, Debug)]
pub struct PlaneOptions {
    /// The JobSet CRD to install, if any.
    pub crd: Option<PathBuf>,
    /// How kube-controller-manager runs.
    pub manager: Manager,
    /// Whether kube-scheduler runs. If not, the simulated nodes bind pods themselves.
    pub scheduler: bool,
    /// Whether to record the requests of [`CONTROLLER_USER`] for [`ControlPlane::audit`].
    pub audit: bool,
    /// Further flags for kube-apiserver.
    pub api_server_args: Vec<String>,
}

impl Default for PlaneOptions {
    fn default() -> Self {
        let crd = Some(repo_path("crds/jobsets.yaml"));
        Self { crd, manager: Manager::Fast, scheduler: false, audit: true, api_server_args: Vec::new() }
    }
}

/// etcd, kube-apiserver and the chosen controllers. All of it ends when this is dropped.
pub struct ControlPlane {
    options: PlaneOptions,
    secret: String,
    port: u16,
    etcd_url: String,
    // Dropped in this order, so that the folder goes last.
    components: Vec<Process>,
    api_server: Mutex<Option<Process>>,
    etcd: Mutex<Process>,
    dir: ScratchDir,
}

impl ControlPlane {
    /// The one control plane that this process's tests share.
    pub async fn shared() -> Arc<Self> {
        static SHARED: OnceCell<Arc<ControlPlane>> = OnceCell::const_new();
        SHARED.get_or_init(|| Self::start(PlaneOptions::default())).await.clone()
    }

    /// Starts a private control plane.
    pub async fn start(options: PlaneOptions) -> Arc<Self> {
        let dir = ScratchDir::create();
        let etcd_url = format!("http://127.0.0.1:{}", free_port());
        let mut plane = Self {
            options,
            secret: Alphanumeric.sample_string(&mut rand::rng(), 32),
            port: free_port(),
            etcd: Mutex::new(start_etcd(&dir, &etcd_url)),
            etcd_url,
            components: Vec::new(),
            api_server: Mutex::new(None),
            dir,
        };
        plane.write_credentials();
        plane.start_api_server().await;
        // The garbage collector looks for new kinds only every 30 s, so the CRD comes first.
        plane.install_crd().await;
        plane.start_components();
        Arc::new(plane)
    }

    /// The API server's URL.
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// etcd's client URL, for `etcdctl --endpoints`.
    pub fn etcd_url(&self) -> &str {
        &self.etcd_url
    }

    /// The API server's self-signed certificate and its key, in PEM. They are valid for 127.0.0.1.
    pub fn serving_certificate(&self) -> (PathBuf, PathBuf) {
        (self.dir.join("serving.crt"), self.dir.join("serving.key"))
    }

    /// The bearer token of [`ADMIN_USER`] or [`CONTROLLER_USER`].
    pub fn token(&self, user: &str) -> String {
        format!("{user}-{}", self.secret)
    }

    /// The kubeconfig of [`ADMIN_USER`].
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.join("kubeconfig")
    }

    /// The text of a kubeconfig with any token, for the API server or a proxy that shows its certificate.
    pub fn kubeconfig_text(&self, url: &str, token: &str) -> String {
        let cluster = json!({"server": url, "certificate-authority": self.serving_certificate().0});
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "local",
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": {"token": token}}],
        })
        .to_string()
    }

    /// A client for `namespace`, as [`ADMIN_USER`].
    pub async fn api(&self, namespace: &str) -> Api {
        Api::connect(&self.kubeconfig(), namespace).await
    }

    /// kubectl for `namespace`, as [`ADMIN_USER`].
    pub fn kubectl(&self, namespace: &str) -> Kubectl {
        Kubectl { kubeconfig: self.kubeconfig(), namespace: namespace.to_owned() }
    }

    pub(crate) fn has_scheduler(&self) -> bool {
        self.options.scheduler
    }

    /// The audit events of the controller's answered requests in `namespace`, oldest first.
    ///
    /// Those that create a Job carry it as `responseObject`.
    pub fn audit(&self, namespace: &str) -> Vec<Value> {
        assert!(self.options.audit, "this control plane keeps no audit log");
        let scope = format!(r#""namespace":"{namespace}""#);
        let log = read_log(&self.dir.join("audit.log"));
        // The last line may be half written.
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(&scope));
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Starts a kube-controller-manager that the test can stop, on a plane with [`Manager::Off`].
    pub fn start_manager(&self) -> Process {
        self.spawn_manager(&self.kubeconfig(), Manager::Fast)
    }

    /// The same, with its requests going through `proxy`.
    pub fn start_manager_behind(&self, proxy: &Proxy) -> Process {
        self.spawn_manager(&self.dir.write("proxied-kubeconfig", proxy.kubeconfig()), Manager::Fast)
    }

    /// Kills the API server.
    pub async fn stop_api_server(&self) {
        *self.api_server.lock().await = None;
    }

    /// Starts the API server on its usual port, killing any that runs, and waits until it is ready.
    pub async fn start_api_server(&self) {
        let mut slot = self.api_server.lock().await;
        *slot = None;
        let server = slot.insert(spawn(&self.dir, "kube-apiserver", &self.api_server_args()));
        let mut etcd = self.etcd.lock().await;
        let client = self.api("default").await.client;
        eventually("the API server", async || {
            etcd.assert_running();
            server.assert_running();
            client.request_text(http::Request::get("/readyz").body(Vec::new()).unwrap()).await.ok()
        })
        .await;
    }

    fn write_credentials(&self) {
        let serving = rcgen::generate_simple_self_signed(["127.0.0.1".into(), "localhost".into()]).unwrap();
        self.dir.write("serving.crt", serving.cert.pem());
        self.dir.write("serving.key", serving.signing_key.serialize_pem());
        let accounts = rcgen::KeyPair::generate().unwrap();
        self.dir.write("accounts.pub", accounts.public_key_pem());
        self.dir.write("accounts.key", accounts.serialize_pem());
        let line = |user| format!("{},{user},{user},system:masters\n", self.token(user));
        self.dir.write("tokens.csv", line(ADMIN_USER) + &line(CONTROLLER_USER));
        self.dir.write("kubeconfig", self.kubeconfig_text(&self.url(), &self.token(ADMIN_USER)));
    }

    fn api_server_args(&self) -> Vec<String> {
        let file = |flag, name| path_flag(flag, &self.dir.join(name));
        let mut args = vec![
            format!("--etcd-servers={}", self.etcd_url),
            format!("--secure-port={}", self.port),
            "--bind-address=127.0.0.1".into(),
            "--advertise-address=127.0.0.1".into(),
            "--endpoint-reconciler-type=none".into(),
            "--service-cluster-ip-range=10.96.0.0/16".into(),
            "--authorization-mode=RBAC".into(),
            // Nothing here makes service accounts, or lifts the taint from a new node.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition".into(),
            "--service-account-issuer=https://kubernetes.default.svc".into(),
            file("service-account-key-file", "accounts.pub"),
            file("service-account-signing-key-file", "accounts.key"),
            file("tls-cert-file", "serving.crt"),
            file("tls-private-key-file", "serving.key"),
            file("token-auth-file", "tokens.csv"),
        ];
        if self.options.audit {
            let policy = json!({
                "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitManagedFields": true,
                "omitStages": ["RequestReceived", "ResponseStarted"],
                "rules": [
                    {"level": "RequestResponse", "users": [CONTROLLER_USER], "verbs": ["create"],
                     "resources": [{"group": "batch", "resources": ["jobs"]}]},
                    {"level": "Metadata", "users": [CONTROLLER_USER]},
                ],
            });
            args.push(path_flag("audit-policy-file", &self.dir.write("audit.json", policy.to_string())));
            args.extend([file("audit-log-path", "audit.log"), "--audit-log-maxsize=10000".into()]);
        }
        args.extend(self.options.api_server_args.iter().cloned());
        args
    }

    async fn install_crd(&self) {
        let Some(crd) = &self.options.crd else { return };
        self.kubectl("default").run(&["create", "--validate=false", &path_flag("filename", crd)]).await;
        let api = self.api("default").await;
        eventually("the CRD to be served", async || api.try_list(JOBSETS).await.ok()).await;
    }

    fn start_components(&mut self) {
        let kubeconfig = self.kubeconfig();
        if self.options.manager != Manager::Off {
            self.components.push(self.spawn_manager(&kubeconfig, self.options.manager));
        }
        if self.options.scheduler {
            let kubeconfig = path_flag("kubeconfig", &kubeconfig);
            let args = [&[kubeconfig.as_str()][..], &STANDALONE, &HIGH_RATE].concat();
            self.components.push(spawn(&self.dir, "kube-scheduler", &args));
        }
    }

    fn spawn_manager(&self, kubeconfig: &Path, manager: Manager) -> Process {
        let kubeconfig = path_flag("kubeconfig", kubeconfig);
        let mut args = [&[kubeconfig.as_str(), "--controllers", CONTROLLERS][..], &STANDALONE].concat();
        if manager == Manager::Fast {
            args.extend(HIGH_RATE);
            args.push("--concurrent-job-syncs=20");
        }
        spawn(&self.dir, "kube-controller-manager", &args)
    }
}

fn start_etcd(dir: &ScratchDir, url: &str) -> Process {
    let peer = format!("http://127.0.0.1:{}", free_port());
    let args = [
        path_flag("data-dir", &dir.join("etcd")),
        format!("--listen-client-urls={url}"),
        format!("--advertise-client-urls={url}"),
        format!("--listen-peer-urls={peer}"),
        format!("--initial-advertise-peer-urls={peer}"),
        format!("--initial-cluster=default={peer}"),
        "--unsafe-no-fsync".into(),
        "--logger=zap".into(),
    ];
    // etcd 3.4 refuses to start on Arm without this, and ignores it elsewhere.
    let env = [("ETCD_UNSUPPORTED_ARCH".to_owned(), "arm64".to_owned())];
    Process::spawn(&tool("etcd"), &args, &env, &dir.join("etcd.log"))
}

fn spawn(dir: &ScratchDir, name: &str, args: &[impl AsRef<std::ffi::OsStr>]) -> Process {
    Process::spawn(&tool(name), args, &[], &dir.join(&format!("{name}.log")))
}

pub(crate) fn path_flag(flag: &str, path: &Path) -> String {
    format!("--{flag}={}", path.display())
}
