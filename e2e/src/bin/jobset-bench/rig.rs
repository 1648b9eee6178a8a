//! A new control plane with one controller on it, and the means to load and measure that controller.

use std::convert::Infallible;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use http::Method;
use jiff::Timestamp;
use jobset_e2e::{
    Api, CONTROLLER_USER, ControlPlane, JOBS, JOBSETS, Kind, Manager, Object, PlaneOptions, Process,
    ScratchDir, free_port,
};
use k8s_openapi::api::batch::v1::Job;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::census::Census;
use crate::manifests::{JobState, small_set};

/// How long any one wait may take.
pub(crate) const PATIENCE: Duration = Duration::from_secs(900);
/// How many requests the bench has open at once for one task.
const CONCURRENCY: usize = 16;
const NAMESPACE: &str = "default";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Ours,
    Reference,
}

/// A controller to measure.
pub(crate) struct Contender {
    pub side: Side,
    pub binary: PathBuf,
    pub crd: PathBuf,
}

pub(crate) struct Rig<'a> {
    pub api: Api,
    pub jobs: Arc<Census>,
    pub tasks: JoinSet<()>,
    contender: &'a Contender,
    controller: Arc<Mutex<Process>>,
    started: Timestamp,
    plane: Arc<ControlPlane>,
    dir: ScratchDir,
}

impl<'a> Rig<'a> {
    /// Without a controller manager, the rig stands in for the garbage collector.
    pub(crate) async fn start(contender: &'a Contender, manager: Manager, audit: bool) -> Self {
        let crd = Some(contender.crd.clone());
        let plane =
            ControlPlane::start(PlaneOptions { crd, manager, audit, ..PlaneOptions::default() }).await;
        let (api, dir, mut tasks) = (plane.api(NAMESPACE).await, ScratchDir::create(), JoinSet::new());
        let (deleting, deleted) = mpsc::unbounded_channel();
        let deleting = (manager == Manager::Off).then_some(deleting);
        let jobs = Census::start::<Job>(api.client.clone(), &mut tasks, deleting).await;
        tasks.spawn(release(api.clone(), deleted));
        let controller = Arc::new(Mutex::new(spawn(contender, &plane, &dir)));
        Self { api, jobs, tasks, contender, controller, started: Timestamp::now(), plane, dir }
    }

    /// Panics if the controller dies, which a workload would otherwise take for slowness.
    pub(crate) fn watchdog(&self) -> impl Future<Output = Infallible> + use<> {
        let controller = self.controller.clone();
        async move {
            loop {
                controller.lock().assert_running();
                sleep(Duration::from_secs(1)).await;
            }
        }
    }

    /// Kills the controller and starts it again.
    pub(crate) fn restart_controller(&self) {
        let mut controller = self.controller.lock();
        controller.signal(jobset_e2e::Signal::SIGKILL);
        *controller = spawn(self.contender, &self.plane, &self.dir);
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
        let deadline = Instant::now() + PATIENCE;
        loop {
            let before = self.cpu_time();
            sleep(Duration::from_secs(2)).await;
            if self.cpu_time() == before {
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
        fs::read_to_string(format!("/proc/{}/{file}", self.controller.lock().pid())).unwrap()
    }
}

impl Drop for Rig<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.controller.lock().log();
            let lines: Vec<_> = log.lines().map(|line| format!("{line:.300}")).collect();
            eprintln!("the controller's log ends:\n{}", lines[lines.len().saturating_sub(20)..].join("\n"));
        }
    }
}

/// Both controllers get the same flags and file: an install's log level and default rate limit.
fn spawn(contender: &Contender, plane: &ControlPlane, dir: &ScratchDir) -> Process {
    // The reference cannot run without its webhook server, though nothing calls it here.
    let (certificate, key) = plane.serving_certificate();
    fs::copy(certificate, dir.join("tls.crt")).unwrap();
    fs::copy(key, dir.join("tls.key")).unwrap();
    let config = json!({
        "apiVersion": "config.jobset.x-k8s.io/v1alpha1", "kind": "Configuration",
        "featureGates": {"RestartJob": true},
        "internalCertManagement": {"enable": false},
        "webhook": {"host": "127.0.0.1", "port": free_port(), "certDir": dir.join("")},
    });
    let kubeconfig = plane.kubeconfig_text(&plane.url(), &plane.token(CONTROLLER_USER));
    let mut args = vec![
        format!("--config={}", dir.write("config.yaml", config.to_string()).display()),
        format!("--kubeconfig={}", dir.write("kubeconfig", kubeconfig).display()),
        "--leader-elect=false".to_owned(),
        "--metrics-bind-address=0".to_owned(),
        "--health-probe-bind-address=0".to_owned(),
        "--zap-log-level=2".to_owned(),
    ];
    args.extend((contender.side == Side::Ours).then(|| "--webhooks=false".to_owned()));
    Process::spawn(&contender.binary, &args, &[], &dir.join("controller.log"))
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
