//! Churn for as long as `hack/soak` asks, under which the controller's memory must stay flat.

use std::fs;
use std::time::{Duration, Instant};

use jobset_e2e::{
    Bed, ControlPlane, Controller, ControllerOptions, Flow, JOBSETS, NAMESPACES, PlaneOptions, Proxy, Setup,
};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::binary::flags;
use crate::faults::drill::Drill;
use crate::faults::network::{ERRORS, weather};
use crate::story::FIRST;

/// How much the last sixth of the run may exceed the third, as a share.
const MOST_GROWTH: f64 = 0.05;

/// What one process holds.
#[derive(Clone, Copy, Debug)]
struct Usage {
    /// Resident heap and stacks. The binary's own pages come and go with the machine's load.
    kibibytes: f64,
    files: f64,
}

fn usage(controller: &Controller) -> Usage {
    let status = fs::read_to_string(format!("/proc/{}/status", controller.pid())).unwrap();
    let line =
        status.lines().find_map(|line| line.strip_prefix("RssAnon:")).expect("the controller has died");
    Usage {
        kibibytes: line.trim_end_matches("kB").trim().parse().unwrap(),
        files: fs::read_dir(format!("/proc/{}/fd", controller.pid())).unwrap().count() as f64,
    }
}

/// The median of each sixth of a series.
fn sixths(series: impl Iterator<Item = f64>) -> [f64; 6] {
    let series: Vec<_> = series.collect();
    std::array::from_fn(|nth| {
        let mut part = series[nth * series.len() / 6..(nth + 1) * series.len() / 6].to_vec();
        part.sort_by(f64::total_cmp);
        part[part.len() / 2]
    })
}

/// The first third is for warming up: a deleted set's metrics stay for 10 minutes.
fn is_flat(sixths: [f64; 6]) -> bool {
    sixths[5] <= sixths[2] * (1.0 + MOST_GROWTH)
}

#[test]
fn a_slow_leak_is_not_flat_and_a_warm_up_or_a_spike_is() {
    let flat = |at: fn(f64) -> f64| is_flat(sixths((0..180).map(f64::from).map(at)));
    assert!(!flat(|wave| 8000.0 + 6.0 * wave));
    assert!(flat(|wave| 8000.0 + 50.0 * wave.min(60.0)));
    assert!(flat(|wave| if wave % 10.0 == 9.0 { 100.0 * wave } else { 8000.0 }));
}

/// The drill in a new namespace, after a set that is deleted in mid-restart. Returns the Jobs and pods made.
async fn wave(bed: &Bed) -> (usize, usize) {
    let drill = Drill::new(bed);
    let twice = async {
        drill.submit_gang().await.exit("w-0", FIRST, 1).await;
        bed.until_set("gang", "a restart", |set| set["status"]["restarts"] == 1).await;
        bed.api.delete(JOBSETS, "gang").await;
        drill.gang().await;
    };
    tokio::join!(twice, drill.sweep(), drill.roles());
    let made = (bed.jobs.created().await.len(), bed.pods.created().await.len());
    bed.api.delete(NAMESPACES, &bed.api.namespace).await;
    made
}

#[tokio::test]
#[ignore = "hack/soak runs it"]
async fn memory_stays_flat_under_churn() {
    let minutes =
        std::env::var("JOBSET_SOAK_MINUTES").map_or(30, |text| text.parse().expect("whole minutes"));
    let plane = ControlPlane::start(PlaneOptions { audit: false, ..PlaneOptions::default() }).await;
    let proxy = Proxy::start(&plane).await;
    let replicas = [(); 2].map(|()| {
        let config = "leaderElection: {resourceNamespace: default, leaseDuration: 3m, renewDeadline: 2m}";
        let (config, kubeconfig) = (Some(config.into()), Some(proxy.kubeconfig()));
        Controller::new(
            &plane,
            None,
            ControllerOptions { config, kubeconfig, ..flags(&["--leader-elect=true"]) },
        )
    });
    for (replica, line) in replicas.iter().zip(["became the leader", "caches are in sync"]) {
        replica.start();
        jobset_e2e::eventually(line, async || replica.log().contains(line).then_some(())).await;
    }
    proxy.script(weather(ERRORS, 0.02, &mut StdRng::seed_from_u64(0)));

    let (started, mut samples, mut jobs, mut pods) = (Instant::now(), Vec::new(), 0, 0);
    // Its nodes must outlive its wave, or a pod that is still stopping would keep the namespace for ever.
    let mut beds = std::collections::VecDeque::new();
    while started.elapsed() < Duration::from_mins(minutes) || samples.len() < 6 {
        let bed =
            Bed::with(Setup { plane: Some(plane.clone()), start_controller: false, ..Setup::default() })
                .await;
        let made = wave(&bed).await;
        beds.push_front(bed);
        beds.truncate(3);
        proxy.watches(&["jobsets", "jobs", "pods", "services"], Flow::Cut);
        (jobs, pods) = (jobs + made.0, pods + made.1);
        let sample = replicas.each_ref().map(usage);
        println!("{:4} s, {jobs:5} Jobs: {sample:?}", started.elapsed().as_secs());
        samples.push(sample);
    }

    let (sets, faults) = (4 * samples.len(), proxy.count(|one| one.fault.is_some()));
    println!("{sets} sets, {jobs} Jobs, {pods} pods, {faults} faults, {} relists", proxy.expiries());
    println!("The median of each sixth of the run:");
    let figures = [0, 1].map(|at| {
        let of = |read: fn(Usage) -> f64| sixths(samples.iter().map(|sample| read(sample[at])));
        let (memory, files) = (of(|usage| usage.kibibytes), of(|usage| usage.files));
        println!("{:8} KiB {memory:?}, open files {files:?}", ["leader", "standby"][at]);
        (memory, files)
    });
    for (memory, files) in figures {
        assert!(is_flat(memory), "memory grew by more than {}%", 100.0 * MOST_GROWTH);
        // The pool of connections breathes with the load.
        assert!(files[5] <= files[2] + 10.0, "open files pile up");
    }
}
