//! The supervisor at scale. Each agent is a real connection with its pod's own token, and has no process.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use jobset_e2e::supervisor::{self, AUDIENCE, Peer};
use jobset_e2e::{JOBS, JOBSETS, Object, PODS};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, sleep_until};

use crate::manifests::{self, RESTART_SET};
use crate::results::Figure;
use crate::rig::{CONCURRENCY, Rig};

const PODS_PER_JOB: u32 = 4;
const CRASHES: u32 = 10;
const IDLE: Duration = Duration::from_secs(30);

struct Costs {
    restart: Duration,
    cpu: Duration,
    writes: f64,
    idle_share: f64,
    kibibytes_each: f64,
}

pub(crate) async fn agents(rig: &Rig<'_>, jobs: u32) -> Vec<Figure> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
    supervisor::prepare(&rig.api).await;
    rig.restart_controller_with(supervisor::flags(&rig.api.namespace));
    let (small, large) = (measure(rig, "small", jobs / 10).await, measure(rig, "large", jobs).await);
    vec![
        Figure::time(
            "Agents",
            "from a crash until the last process runs again, a tenth as many",
            small.restart,
        ),
        Figure::time("Agents", "from a crash until the last process runs again", large.restart),
        Figure::factor("Agents", "API writes for each restart", large.writes),
        Figure::time("Agents", "CPU time for each restart", large.cpu),
        Figure::factor("Agents", "in CPU times for a tenth as many", large.cpu.div_duration_f64(small.cpu)),
        Figure::factor("Agents", "share of a core while idle, with afterSeconds: 10", large.idle_share),
        Figure::factor("Agents", "KiB of peak memory for each", large.kibibytes_each),
    ]
}

async fn measure(rig: &Rig<'_>, name: &str, jobs: u32) -> Costs {
    let pods = start_pods(rig, name, jobs).await;
    rig.until_idle().await;
    let (memory, count) = (rig.peak_memory(), pods.len());
    let ((started, mut starts), (crash, crashes)) = (mpsc::unbounded_channel(), watch::channel(()));
    let mut tasks = JoinSet::new();
    let greet = async |(source, (pod, token)): (u16, (Value, String))| {
        (source, Peer::greet(&pod, source, 1, &token).await.unwrap())
    };
    // Many at a time, as real ones connect, since each waits for a pass over the whole set.
    let mut greeted = stream::iter((1..).zip(pods)).map(greet).buffer_unordered(250);
    while let Some((source, (peer, first))) = greeted.next().await {
        tasks.spawn(agent(peer, first, (source == 1).then(|| crashes.clone()), started.clone()));
    }
    let mut until_all_run = async || {
        for _ in 0..count {
            starts.recv().await.unwrap();
        }
    };
    until_all_run().await;
    sleep(Duration::from_secs(2)).await;

    let (cpu, writes, mut times) = (rig.cpu_time(), rig.writes(), Vec::new());
    for _ in 0..CRASHES {
        let start = Instant::now();
        crash.send_replace(());
        until_all_run().await;
        times.push(start.elapsed());
        // What follows the restart is part of its cost.
        sleep(Duration::from_secs(2)).await;
    }
    let (cpu, writes) = ((rig.cpu_time() - cpu) / CRASHES, (rig.writes() - writes) / f64::from(CRASHES));
    let status = &rig.api.get(JOBSETS, name).await["status"];
    assert_eq!([status.number("/restarts"), status.number("/totalRestarts")], [0, CRASHES.into()]);

    // That makes agents speak twelve times as often.
    rig.api.patch(JOBSETS, name, json!({"spec": {"nodeFailurePolicy": {"afterSeconds": 10}}})).await;
    sleep(Duration::from_secs(3)).await;
    let before = rig.cpu_time();
    sleep(IDLE).await;
    let idle_share = (rig.cpu_time() - before).div_duration_f64(IDLE);
    assert_eq!(rig.api.get(JOBSETS, name).await["status"]["totalRestarts"], CRASHES);
    let kibibytes_each = (rig.peak_memory() - memory) * 1024.0 / count as f64;
    rig.api.delete(JOBSETS, name).await;
    times.sort();
    Costs { restart: times[times.len() / 2], cpu, writes, idle_share, kibibytes_each }
}

/// Creates a set and its running pods, and returns each pod with its token.
async fn start_pods(rig: &Rig<'_>, name: &str, jobs: u32) -> Vec<(Value, String)> {
    let mut set = manifests::set(name, jobs, PODS_PER_JOB, RESTART_SET);
    let policy = json!({"maxRestarts": CRASHES, "backoff": {"maxSeconds": 0}});
    json_patch::merge(
        &mut set["spec"],
        &json!({"failurePolicy": policy, "supervisor": {"maxProcessRestartsInARow": CRASHES}}),
    );
    rig.api.create(JOBSETS, &set).await;
    let start_job = async |nth| {
        let job = rig.api.get(JOBS, &rig.jobs.until(name, 0, nth).await.name).await;
        let mut pods = Vec::new();
        for index in 0..PODS_PER_JOB {
            let mut pod = manifests::pod(&job, index);
            json_patch::merge(
                &mut pod["spec"],
                &json!({"serviceAccountName": "default", "nodeName": job.name()}),
            );
            let pod = rig.api.create(PODS, &pod).await;
            let container = json!({
                "name": "main", "image": "busybox", "imageID": "", "ready": true, "restartCount": 0,
                "state": {"running": {"startedAt": Timestamp::now()}},
            });
            let status = json!({"status": {"phase": "Running", "containerStatuses": [container]}});
            rig.api.patch(PODS, &format!("{}/status", pod.name()), status).await;
            let token = supervisor::token(&rig.api, &pod, AUDIENCE).await;
            pods.push((json!({"spec": {"containers": pod["spec"]["containers"]}}), token));
        }
        let status = json!({"startTime": Timestamp::now(), "active": PODS_PER_JOB, "ready": PODS_PER_JOB});
        rig.api.patch(JOBS, &format!("{}/status", job.name()), json!({"status": status})).await;
        pods
    };
    stream::iter(1..=jobs).map(start_job).buffer_unordered(CONCURRENCY).concat().await
}

/// Reports as the real agent does of a process that starts, and dies of SIGTERM, in no time.
async fn agent(
    mut peer: Peer,
    first: Value,
    mut crashes: Option<watch::Receiver<()>>,
    started: mpsc::UnboundedSender<()>,
) {
    let (mut order, mut process, mut sent) = (first["order"].clone(), Value::Null, Value::Null);
    let exit = |code| json!({"code": code, "time": Timestamp::now()});
    loop {
        let is_old = process.is_null() || process["attempt"] != order["attempt"];
        if is_old && order["step"] == "run" {
            process = json!({"attempt": order["attempt"]});
            started.send(()).unwrap();
        } else if is_old && !process.is_null() && process.get("exit").is_none() {
            process["toldToStop"] = json!(Timestamp::now());
            let stopping =
                json!({"container": "main", "attempt": order["attempt"], "process": process, "busy": true});
            peer.send(json!({"report": stopping})).await.unwrap();
            process["exit"] = exit(143);
        }
        let busy = !process.is_null() && process.get("exit").is_none();
        let report =
            json!({"container": "main", "attempt": order["attempt"], "process": process, "busy": busy});
        peer.send(if report == sent { json!("heartbeat") } else { json!({"report": report}) }).await.unwrap();
        sent = report;
        let pause = Duration::from_millis(order.number("/settings/heartbeatMillis").unsigned_abs());
        tokio::select! {
            message = peer.receive() => order = message.unwrap()["order"].take(),
            Some(Ok(())) = async { Some(crashes.as_mut()?.changed().await) } => process["exit"] = exit(1),
            () = sleep_until((Instant::now() + pause).into()) => {}
        }
    }
}
