//! A driver written against release 0.1.0, with `Tracker` alone, still takes a set through its life.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

use jiff::Timestamp;
use jobset_api::JobSet;
use jobset_memory_api::Server;
use jobset_planner::{Child, Job, Next, Reply, Settings, Tracker};
use serde_json::{Value, json};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// Passes on the server's writes and makes passes, until both are at rest. Returns the set's status.
fn settle(server: &mut Server, tracker: &mut Tracker) -> Value {
    let mut settings = Settings::default();
    settings.pace_progress = false;
    for _ in 0..50 {
        server.finish_deletions();
        let writes = server.take_events();
        for write in &writes {
            match (&*write.object.kind, write.deleted) {
                ("JobSet", _) => tracker.observe_set(write.object.decode::<JobSet>().unwrap()),
                (_, false) => tracker.observe_job(write.object.decode::<Child<Job>>().unwrap().view, NOW),
                (_, true) => tracker.job_deleted(write.object.decode::<Child<Job>>().unwrap().view, NOW),
            };
        }
        let mut requests = tracker.plan(&settings, NOW).requests;
        let set = tracker.set().unwrap().clone();
        while let Some(request) = requests.pop() {
            let reply = match server.serve(request.call(&set)) {
                Ok(body) => request.decode(body.as_bytes()),
                Err(status) => Reply::from_error(status.code, status.reason, &status.message),
            };
            requests.extend(tracker.settle(request, reply, NOW).requests);
        }
        if tracker.finish().0 == Next::Idle && writes.is_empty() {
            return Value::clone(&server.get("JobSet", "ns", "js").unwrap().status);
        }
    }
    panic!("the set does not come to rest");
}

fn end(server: &mut Server, job: &str, condition: &str) {
    let job = server.get("Job", "ns", job).unwrap().clone();
    let condition = json!({"type": condition, "status": "True", "lastTransitionTime": NOW});
    server.patch(&job, json!({"status": {"conditions": [condition]}})).unwrap();
}

#[test]
fn a_set_starts_restarts_and_completes() {
    let (mut server, mut tracker) = (Server::new(NOW), Tracker::default());
    let template = json!({"spec": {"template": {"spec": {"containers": [{"name": "main"}]}}}});
    let set = json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"namespace": "ns", "name": "js"},
        "spec": {
            "failurePolicy": {"maxRestarts": 1},
            "replicatedJobs": [{"name": "w", "replicas": 2, "template": template}],
        },
    });
    server.put(set).unwrap();
    tracker.take_over();
    assert_eq!(settle(&mut server, &mut tracker)["phase"], "Pending");

    end(&mut server, "js-w-1", "Failed");
    let status = settle(&mut server, &mut tracker);
    assert_eq!((&status["restarts"], &status["failures"][0]["job"]), (&json!(1), &json!("js-w-1")));
    let attempts: Vec<_> =
        server.list("Job").map(|job| job.label(jobset_api::keys::RESTART_ATTEMPT)).collect();
    assert_eq!(attempts, [Some("1"); 2]);

    end(&mut server, "js-w-0", "Complete");
    end(&mut server, "js-w-1", "Complete");
    assert_eq!(settle(&mut server, &mut tracker)["terminalState"], "Completed");
}
