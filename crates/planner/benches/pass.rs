//! The cost of one pass, which must grow no faster than the set.
#![allow(missing_docs, clippy::unwrap_used, reason = "criterion writes the public function")]

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use jiff::Timestamp;
use jobset_planner::{Child, Job, Reply, Request, Settings, Tracker};
use serde_json::json;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// A set in mid-run, with its status stored: every third Job is complete and the others are ready.
fn running(jobs: u32, settings: &Settings) -> Tracker {
    let template = json!({"spec": {"template": {"spec": {"containers": [{"name": "main"}]}}}});
    let set = json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet",
        "metadata": {"name": "js", "namespace": "ns", "uid": "set", "resourceVersion": "1"},
        "spec": {"replicatedJobs": [{"name": "w", "replicas": jobs, "template": template}]},
    });
    let mut tracker = Tracker::default();
    tracker.observe_set(serde_json::from_value(set).unwrap());
    for version in 2.. {
        let requests = tracker.plan(settings, NOW).requests;
        let settled = requests.is_empty();
        for request in requests {
            let Request::CreateJob(new) = &request else {
                tracker.settle(request, Reply::Version(version.to_string()), NOW);
                continue;
            };
            let mut job = new.body();
            (job["metadata"]["uid"], job["metadata"]["resourceVersion"]) = (json!(*new.name), json!("1"));
            job["status"] = match new.origin.index % 3 {
                0 => json!({"conditions": [{"type": "Complete", "status": "True"}]}),
                _ => json!({"active": 1, "ready": 1}),
            };
            tracker.observe_job(serde_json::from_value::<Child<Job>>(job).unwrap().view, NOW);
        }
        tracker.finish();
        if settled {
            break;
        }
    }
    let counts = &tracker.set().unwrap().status.as_ref().unwrap().replicated_jobs_status[0];
    assert_eq!(u32::try_from(counts.ready + counts.succeeded), Ok(jobs));
    tracker
}

fn pass(criterion: &mut Criterion) {
    let mut settings = Settings::default();
    settings.pace_progress = false;
    let mut group = criterion.benchmark_group("pass");
    for jobs in [1_000, 10_000, 100_000] {
        let mut tracker = None;
        group.throughput(Throughput::Elements(jobs.into()));
        group.bench_function(BenchmarkId::from_parameter(jobs), |bencher| {
            let tracker = tracker.get_or_insert_with(|| running(jobs, &settings));
            bencher.iter(|| (tracker.plan(&settings, NOW), tracker.finish()));
        });
    }
    group.finish();
}

criterion_group!(benches, pass);
criterion_main!(benches);
