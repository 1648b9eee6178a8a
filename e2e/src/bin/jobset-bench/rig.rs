//! A new control plane with one controller on it, and the means to load and measure that controller.

use std::convert::Infallible;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::{self, FuturesUnordered, StreamExt};
use http::Method;
use jiff::Timestamp;
use jobset_e2e::{
    ADMIN_USER, Api, CONTROLLER_USER, ControlPlane, JOBS, JOBSETS, Kind, Manager, Object, PlaneOptions,
    Process, ScratchDir, Signal, eventually, free_port,
};
use k8s_openapi::api::batch::v1::Job;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::creations::Creations;
use crate::endpoints::Endpoints;
use crate::manifests::{JobState, small_set};

/// How long any one wait may take.
pub(crate) const PATIENCE: Duration = Duration::from_secs(900);
/// How many requests the bench has open at once for one task.
pub(crate) const CONCURRENCY: usize = 16;
const NAMESPACE: &str = "default";
const LEASES: Kind = Kind::namespaced("coordination.k8s.io", "v1", "leases");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Ours,
    Reference,
}

/// A controller to measure.
pub(crate) struct Build {
    pub side: Side,
    pub binary: PathBuf,
    pub crd: PathBuf,
}

pub(crate) struct RigOptions {
    pub manager: Manager,
    pub audit: bool,
    /// Whether the controller holds a Lease and serves probes, webhooks and metrics, as in an install.
    pub serving: bool,
}

pub(crate) struct Rig<'a> {
    pub api: Api,
    pub jobs: Arc<Creations>,
    pub tasks: JoinSet<()>,
    build: &'a Build,
    /// `None` while it is stopped on purpose.
    controller: Arc<Mutex<Option<Process>>>,
    endpoints: Option<Endpoints>,
    started: Timestamp,
    plane: Arc<ControlPlane>,
    dir: ScratchDir,
}

impl<'a> Rig<'a> {
    /// Without a controller manager, the rig stands in for the garbage collector.
    pub(crate) async fn start(build: &'a Build, options: RigOptions) -> Self {
        let RigOptions { manager, audit, serving } = options;
        let crd = Some(build.crd.clone());
        let plane =
            ControlPlane::start(PlaneOptions { crd, manager, audit, ..PlaneOptions::default() }).await;
        let (api, dir, mut tasks) = (plane.api(NAMESPACE).await, ScratchDir::create(), JoinSet::new());
        let (deleting, deleted) = mpsc::unbounded_channel();
        let deleting = (manager == Manager::Off).then_some(deleting);
        let jobs = Creations::start::<Job>(api.client.clone(), &mut tasks, deleting).await;
        tasks.spawn(release(api.clone(), deleted));
        let endpoints = serving.then(|| Endpoints::new(&plane.token(ADMIN_USER)));
        let controller =
            Arc::new(Mutex::new(Some(spawn(build, &plane, &dir, endpoints.as_ref(), Vec::new()))));
        Self { api, jobs, tasks, build, controller, endpoints, started: Timestamp::now(), plane, dir }
    }

    /// Panics if the controller dies, which a workload would otherwise take for slowness.
    pub(crate) fn watchdog(&self) -> impl Future<Output = Infallible> + use<> {
        let controller = self.controller.clone();
        async move {
            loop {
                if let Some(process) = &mut *controller.lock() {
                    process.assert_running();
                }
                sleep(Duration::from_secs(1)).await;
            }
        }
    }

    /// Kills the controller, if it runs, and starts it again.
    pub(crate) fn restart_controller(&self) {
        self.restart_controller_with(Vec::new());
    }

    /// Like [`Self::restart_controller`], with further flags.
    pub(crate) fn restart_controller_with(&self, flags: Vec<String>) {
        let mut controller = self.controller.lock();
        *controller = None;
        *controller = Some(spawn(self.build, &self.plane, &self.dir, self.endpoints.as_ref(), flags));
    }

    /// Stops the controller cleanly, so that it releases the Lease.
    pub(crate) async fn stop_controller(&self) {
        let mut process = self.controller.lock().take().unwrap();
        process.signal(Signal::SIGTERM);
        assert!(process.exited().await.success(), "the controller did not stop cleanly");
    }

    pub(crate) fn side(&self) -> Side {
        self.build.side
    }

    pub(crate) fn kubeconfig(&self) -> PathBuf {
        self.plane.kubeconfig()
    }

    pub(crate) fn endpoints(&self) -> &Endpoints {
        self.endpoints.as_ref().expect("this workload's controller does not serve")
    }

    pub(crate) async fn until_ready(&self) {
        eventually("the controller to be ready", async || self.endpoints().health.get("/readyz").await.ok())
            .await;
    }

    /// Waits until the controller holds the Lease, which it takes once its caches are filled.
    pub(crate) async fn until_leading(&self) {
        let is_held = |lease: &Value| !lease.text("/spec/holderIdentity").is_empty();
        eventually("a leader", async || self.api.list(LEASES).await.iter().any(is_held).then_some(())).await;
    }

    /// Creates objects as fast as the server takes them.
    pub(crate) async fn submit(&self, kind: Kind, objects: impl Iterator<Item = Value>) {
        let path = self.api.path(kind);
        let create = async |object| send(&self.api, Method::POST, &path, &object).await.unwrap();
        stream::iter(objects).for_each_concurrent(CONCURRENCY, create).await;
    }

    /// Puts the first `count` Jobs of a set in `state`, each as soon as it exists.
    pub(crate) async fn report(&self, set: &str, count: u32, state: JobState) {
        let report = async |nth| {
            let path = format!("{}/{}/status", self.api.path(JOBS), self.jobs.until(set, 0, nth).await.name);
            send(&self.api, Method::PATCH, &path, &state.patch(self.started)).await.unwrap();
        };
        stream::iter(1..=count).for_each_concurrent(CONCURRENCY, report).await;
    }

    /// Submits a small set, and measures the time until its Job exists.
    pub(crate) async fn wait_of_new_set(&self, name: &str) -> Duration {
        let start = Instant::now();
        self.api.create(JOBSETS, &small_set(name)).await;
        self.jobs.until(name, 0, 1).await.at - start
    }

    /// The median of that time, over sets that arrive one by one.
    pub(crate) async fn usual_wait(&self, prefix: &str) -> Duration {
        let mut waits = Vec::new();
        for n in 0..101 {
            waits.push(self.wait_of_new_set(&format!("{prefix}-{n}")).await);
            sleep(Duration::from_millis(30)).await;
        }
        waits.sort();
        waits[waits.len() / 2]
    }

    /// Waits until the set passes `test`.
    pub(crate) async fn until_set(&self, name: &str, test: impl Fn(&Value) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !test(&self.api.get(JOBSETS, name).await) {
            assert!(Instant::now() < deadline, "{name} never reached the status that was waited for");
            sleep(Duration::from_millis(250)).await;
        }
    }

    /// Waits until the controller has used no CPU time, to the hundredth of a second, for two seconds.
    pub(crate) async fn until_idle(&self) {
        // One that serves also renews its Lease and reads its certificate, which shows in a debug build.
        let allowance = Duration::from_millis(if self.endpoints.is_some() { 30 } else { 0 });
        let deadline = Instant::now() + PATIENCE;
        loop {
            let before = self.cpu_time();
            sleep(Duration::from_secs(2)).await;
            if self.cpu_time() - before <= allowance {
                return;
            }
            assert!(Instant::now() < deadline, "the controller never settled");
        }
    }

    /// The controller's user and system time since it started.
    pub(crate) fn cpu_time(&self) -> Duration {
        let stat = self.read_proc("stat");
        // The name before them may hold spaces. Linux reports these two in hundredths of a second.
        let fields = stat.rsplit(')').next().unwrap().split_whitespace();
        Duration::from_millis(10 * fields.skip(11).take(2).map(|n| n.parse::<u64>().unwrap()).sum::<u64>())
    }

    /// The controller's highest resident memory so far, in MiB.
    pub(crate) fn peak_memory(&self) -> f64 {
        let status = self.read_proc("status");
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("the controller died");
        line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    }

    /// How many writes the controller has sent, by the API server's audit log.
    pub(crate) fn writes(&self) -> f64 {
        let requests = self.plane.audit(NAMESPACE);
        requests.iter().filter(|one| !matches!(one.text("/verb"), "get" | "list" | "watch")).count() as f64
    }

    fn read_proc(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.controller.lock().as_ref().unwrap().pid()))
            .unwrap()
    }
}

impl Drop for Rig<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read_to_string(self.dir.join("controller.log")).unwrap_or_default();
            let lines: Vec<_> = log.lines().map(|line| format!("{line:.300}")).collect();
            eprintln!("the controller's log ends:\n{}", lines[lines.len().saturating_sub(20)..].join("\n"));
        }
    }
}

/// Both controllers get the same flags and file: an install's log level and default rate limit.
fn spawn(
    build: &Build,
    plane: &ControlPlane,
    dir: &ScratchDir,
    endpoints: Option<&Endpoints>,
    flags: Vec<String>,
) -> Process {
    // The reference cannot run without its webhook server, though nothing calls it here.
    let (certificate, key) = plane.serving_certificate();
    fs::copy(certificate, dir.join("tls.crt")).unwrap();
    fs::copy(key, dir.join("tls.key")).unwrap();
    let webhook_port = endpoints.map_or_else(free_port, |endpoints| endpoints.webhooks.port);
    let config = json!({
        "apiVersion": "config.jobset.x-k8s.io/v1alpha1", "kind": "Configuration",
        "featureGates": {"RestartJob": true},
        "internalCertManagement": {"enable": false},
        "webhook": {"host": "127.0.0.1", "port": webhook_port, "certDir": dir.join("")},
        "leaderElection": {"resourceNamespace": NAMESPACE},
    });
    let kubeconfig = plane.kubeconfig_text(&plane.url(), &plane.token(CONTROLLER_USER));
    let mut args = vec![
        format!("--config={}", dir.write("config.yaml", config.to_string()).display()),
        format!("--kubeconfig={}", dir.write("kubeconfig", kubeconfig).display()),
        "--zap-log-level=2".to_owned(),
    ];
    if let Some(Endpoints { health, metrics, .. }) = endpoints {
        args.push(format!("--health-probe-bind-address=127.0.0.1:{}", health.port));
        args.push(format!("--metrics-bind-address=127.0.0.1:{}", metrics.port));
    } else {
        let off = ["--leader-elect=false", "--metrics-bind-address=0", "--health-probe-bind-address=0"];
        args.extend(off.map(String::from));
        if build.side == Side::Ours {
            args.push("--webhooks=false".to_owned());
        }
    }
    args.extend(flags);
    Process::spawn(&build.binary, &args, &[], &dir.join("controller.log"))
}

/// Starts a numbered `probe` at once and then every `period` until `end`, and returns the longest time that
/// one reports. Probes start while earlier ones wait, or a stall would hide itself.
pub(crate) async fn slowest_until<F: Future<Output = Duration>>(
    end: impl Future,
    period: Duration,
    probe: impl Fn(u32) -> F,
) -> Duration {
    let (mut open, mut slowest) = (FuturesUnordered::from_iter([probe(0)]), Duration::ZERO);
    let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + period, period);
    let (mut end, mut number) = (std::pin::pin!(end), 0);
    loop {
        tokio::select! {
            _ = &mut end => return open.fold(slowest, async |slowest, time| slowest.max(time)).await,
            Some(time) = open.next() => slowest = slowest.max(time),
            _ = ticks.tick() => {
                number += 1;
                open.push(probe(number));
            }
        }
    }
}

/// Lets deleted Jobs go, as the garbage collector does for a Job with no pods.
async fn release(api: Api, mut deleted: mpsc::UnboundedReceiver<String>) {
    let patch = json!({"metadata": {"finalizers": null}});
    stream::poll_fn(|context| deleted.poll_recv(context))
        .for_each_concurrent(CONCURRENCY, |name| {
            let (api, patch) = (&api, &patch);
            async move {
                match send(api, Method::PATCH, &format!("{}/{name}", api.path(JOBS)), patch).await {
                    Err(kube::Error::Api(status)) if status.code == 404 => {}
                    other => other.unwrap(),
                }
            }
        })
        .await;
}

/// A write whose answer is not parsed, since the bench shares its cores with what it measures.
async fn send(api: &Api, method: Method, path: &str, body: &Value) -> kube::Result<()> {
    let media = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
    let request = http::Request::builder().method(method).uri(path).header("content-type", media);
    api.client.request_text(request.body(body.to_string().into_bytes()).unwrap()).await.map(drop)
}
