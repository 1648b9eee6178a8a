//! The workloads. Only Recovery and the sweeps have a Job controller; elsewhere
//! the rig writes Job status itself.

use std::time::{Duration, Instant};

use jobset_e2e::{JOBS, JOBSETS, Manager, Object, PODS};
use k8s_openapi::api::core::v1::Pod;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::creations::Creations;
use crate::manifests::{self, JobState, RESTART_JOB, RESTART_SET, set, small_set};
use crate::results::Figure;
use crate::rig::{Build, PATIENCE, Rig, RigOptions, slowest_until};
use crate::{agents, hostile, nodes, sweep};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, Deserialize, Serialize)]
pub(crate) enum Workload {
    /// 100 Jobs of 4 pods under a default controller manager; one pod exits 1
    Recovery,
    /// 500 of 1,000 Jobs fail together and restart one by one
    Burst,
    /// 5,000 Jobs are created, turn ready and complete
    LargeSet,
    /// A set of 5,000 Jobs restarts while small sets arrive
    Neighbour,
    /// 10,000 suspended sets are submitted, a running set's Job fails, and then they lie parked
    Flood,
    /// 10,000 pods that belong to no JobSet
    ForeignPods,
    /// 10,000 scheduling-gated pods of other JobSets
    GatedPods,
    /// One set of 100,000 indexes with maxActive: 500 runs to its end
    ManyIndexes,
    /// 500 indexes with maxActive: 100 run under a default Job controller
    Sweep,
    /// The same with 2,000 indexes, under a Job controller with --kube-api-qps=200
    FastSweep,
    /// Huge patterns, 4,000 failures under 254 rules, and 20,000 failures over 100 replicated Jobs
    Hostile,
    /// Sixteen sets of 1 MiB of tolerations, and two refused reviews of 2.9 MiB
    LargeTemplates,
    /// 5,000 Nodes that no set is on are created and updated
    Nodes,
    /// The supervisor with 500 agents on loopback, 4 to a Job, and then with 5,000; one process crashes
    Agents,
}

impl Workload {
    /// Whether the reference runs it too.
    pub(crate) fn is_compared(self) -> bool {
        matches!(
            self,
            Self::Recovery
                | Self::Burst
                | Self::LargeSet
                | Self::Neighbour
                | Self::Flood
                | Self::Sweep
                | Self::FastSweep
        )
    }

    pub(crate) async fn run(self, build: &Build, shrink: u32) -> Vec<Figure> {
        let manager = if self == Self::Recovery { Manager::Stock } else { Manager::Off };
        let audit = matches!(self, Self::LargeSet | Self::Agents);
        let serving = matches!(self, Self::Hostile | Self::LargeTemplates | Self::Nodes);
        let rig = &mut Rig::start(build, RigOptions { manager, audit, serving }).await;
        let watchdog = rig.watchdog();
        tokio::select! {
            figures = self.measure(rig, shrink) => figures,
            never = watchdog => match never {},
        }
    }

    async fn measure(self, rig: &mut Rig<'_>, shrink: u32) -> Vec<Figure> {
        rig.wait_of_new_set("warm-up").await;
        match self {
            Self::Recovery => recovery(rig, 100 / shrink).await,
            Self::Burst => burst(rig, 1000 / shrink).await,
            Self::LargeSet => large_set(rig, 5000 / shrink).await,
            Self::Neighbour => neighbour(rig, 5000 / shrink).await,
            Self::Flood => flood(rig, 10_000 / shrink).await,
            Self::ForeignPods => foreign_pods(rig, 10_000 / shrink).await,
            Self::GatedPods => gated_pods(rig, 100 / shrink).await,
            Self::ManyIndexes => many_indexes(rig, 100_000 / shrink).await,
            Self::Sweep => sweep::sweep(rig, 500 / shrink, sweep::DEFAULT_QPS).await,
            Self::FastSweep => sweep::sweep(rig, 2000 / shrink, 200).await,
            Self::Hostile => hostile::costly_failures(rig, shrink).await,
            Self::LargeTemplates => hostile::large_templates(rig, shrink).await,
            Self::Agents => agents::agents(rig, 1250 / shrink).await,
            Self::Nodes => nodes::nodes(rig, 5000 / shrink).await,
        }
    }
}

fn counts(field: &str, jobs: u32) -> impl Fn(&Value) -> bool {
    move |set| set.replicated_job("w")[field] == jobs
}

/// Submits a set and waits until its Jobs exist and the controller is idle.
async fn settle(rig: &Rig<'_>, name: &str, jobs: u32, action: &str) {
    rig.api.create(JOBSETS, &set(name, jobs, 1, action)).await;
    rig.jobs.until(name, 0, jobs).await;
    rig.until_idle().await;
}

async fn recovery(rig: &mut Rig<'_>, jobs: u32) -> Vec<Figure> {
    let pods = Creations::start::<Pod>(rig.api.client.clone(), &mut rig.tasks, None).await;
    // Once this pod exists, the controller manager has started.
    pods.until("warm-up", 0, 1).await;
    let start = Instant::now();
    rig.api.create(JOBSETS, &set("train", jobs, 4, RESTART_SET)).await;
    let cold = pods.until("train", 0, 4 * jobs).await.at - start;
    rig.until_set("train", counts("active", jobs)).await;
    rig.until_idle().await;

    let culprit = pods.until("train", 0, 1).await.name;
    let start = Instant::now();
    rig.api.patch(PODS, &format!("{culprit}/status"), manifests::crashed_pod()).await;
    let again = pods.until("train", 1, 4 * jobs).await.at - start;
    vec![
        Figure::time("Recovery", "cold start, until every pod exists", cold),
        Figure::time("Recovery", "until every new pod exists", again),
        Figure::factor("Recovery", "in cold starts", again.div_duration_f64(cold)),
    ]
}

async fn burst(rig: &Rig<'_>, jobs: u32) -> Vec<Figure> {
    settle(rig, "shards", jobs, RESTART_JOB).await;
    let start = Instant::now();
    rig.report("shards", jobs / 2, JobState::Failed).await;
    let replaced = rig.jobs.until("shards", 1, jobs / 2).await.at - start;
    vec![Figure::time("Burst", "until all are replaced", replaced)]
}

async fn large_set(rig: &Rig<'_>, jobs: u32) -> Vec<Figure> {
    rig.api.create(JOBSETS, &set("large", jobs, 1, RESTART_SET)).await;
    rig.jobs.until("large", 0, jobs).await;
    rig.report("large", jobs, JobState::Ready).await;
    rig.until_set("large", counts("ready", jobs)).await;
    rig.report("large", jobs, JobState::Complete).await;
    rig.until_set("large", |set| set.is("Completed")).await;
    rig.until_idle().await;
    vec![
        Figure::time("Large set", "CPU time", rig.cpu_time()),
        Figure::memory("Large set", "peak memory", rig.peak_memory()),
        Figure::factor("Large set", "writes per Job", rig.writes() / f64::from(jobs)),
    ]
}

async fn neighbour(rig: &Rig<'_>, jobs: u32) -> Vec<Figure> {
    settle(rig, "large", jobs, RESTART_SET).await;
    let start = Instant::now();
    rig.report("large", 1, JobState::Failed).await;
    let arrive = |n| async move { rig.wait_of_new_set(&format!("small-{n}")).await };
    let longest = slowest_until(rig.jobs.until("large", 1, jobs), Duration::from_millis(500), arrive).await;
    let restarted = rig.jobs.until("large", 1, jobs).await.at - start;
    vec![
        Figure::time("Neighbour", "the longest wait for a first Job", longest),
        Figure::time("Neighbour", "the large restart", restarted),
    ]
}

async fn flood(rig: &Rig<'_>, sets: u32) -> Vec<Figure> {
    settle(rig, "running", 1, RESTART_SET).await;
    let suspended = (0..sets).map(|n| {
        let mut set = small_set(&format!("parked-{n}"));
        set["spec"]["suspend"] = true.into();
        set
    });
    rig.submit(JOBSETS, suspended).await;
    let start = Instant::now();
    rig.report("running", 1, JobState::Failed).await;
    let replaced = rig.jobs.until("running", 1, 1).await.at - start;

    for n in 0..sets {
        rig.jobs.until(&format!("parked-{n}"), 0, 1).await;
    }
    let is_parked = |set: &&Value| set.is("Suspended") && counts("suspended", 1)(set);
    let deadline = Instant::now() + PATIENCE;
    loop {
        rig.until_idle().await;
        if rig.api.list(JOBSETS).await.iter().filter(is_parked).count() == sets as usize {
            break;
        }
        assert!(Instant::now() < deadline, "the controller is idle, but not every set has its status");
    }
    let (cpu, memory, wait) = (rig.cpu_time(), rig.peak_memory(), rig.usual_wait("new").await);
    rig.restart_controller();
    let after_restart = rig.wait_of_new_set("after-restart").await;
    vec![
        Figure::time("Flood", "until the failed Job is replaced", replaced),
        Figure::time("Parked", "CPU time so far", cpu),
        Figure::memory("Parked", "peak memory", memory),
        Figure::time("Parked", "a new set's wait for its Job", wait),
        Figure::time("Parked", "the same after a controller restart", after_restart),
    ]
}

async fn foreign_pods(rig: &Rig<'_>, pods: u32) -> Vec<Figure> {
    rig.until_idle().await;
    let without = rig.peak_memory();
    let pod = |n| json!({"metadata": {"name": format!("foreign-{n}")}, "spec": manifests::pod_spec()});
    rig.submit(PODS, (0..pods).map(pod)).await;
    let watched = rig.peak_memory();
    rig.restart_controller();
    rig.wait_of_new_set("after-restart").await;
    rig.until_idle().await;
    let factor = watched.max(rig.peak_memory()) / without;
    vec![
        Figure::memory("Foreign pods", "peak memory without them", without),
        Figure::factor("Foreign pods", "with them, as a multiple", factor),
    ]
}

async fn gated_pods(rig: &Rig<'_>, sets: u32) -> Vec<Figure> {
    const PODS_EACH: u32 = 100;
    let mut jobs = Vec::new();
    for name in (0..sets).map(|n| format!("gated-{n}")) {
        rig.api.create(JOBSETS, &set(&name, 1, PODS_EACH, RESTART_SET)).await;
        jobs.push(rig.api.get(JOBS, &rig.jobs.until(&name, 0, 1).await.name).await);
    }
    rig.until_idle().await;
    let without = rig.usual_wait("before").await;
    rig.submit(PODS, jobs.iter().flat_map(|job| (0..PODS_EACH).map(|n| manifests::gated_pod(job, n)))).await;
    rig.until_idle().await;
    let factor = rig.usual_wait("after").await.div_duration_f64(without);
    vec![
        Figure::time("Gated pods", "a new set's wait without them", without),
        Figure::factor("Gated pods", "with them, as a multiple", factor),
    ]
}

async fn many_indexes(rig: &Rig<'_>, indexes: u32) -> Vec<Figure> {
    let mut sweep = set("sweep", indexes, 1, RESTART_JOB);
    sweep["spec"]["indexPolicies"] = json!([{"replicatedJob": "w", "maxActive": 500}]);
    let start = Instant::now();
    rig.api.create(JOBSETS, &sweep).await;
    rig.report("sweep", indexes, JobState::Complete).await;
    rig.until_set("sweep", |set| set.is("Completed")).await;
    vec![
        Figure::time("Many indexes", "until the set completes", start.elapsed()),
        Figure::time("Many indexes", "CPU time", rig.cpu_time()),
        Figure::memory("Many indexes", "peak memory", rig.peak_memory()),
    ]
}
