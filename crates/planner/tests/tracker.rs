//! What a tracker makes of watches that lag and answers that are lost.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use jiff::{SignedDuration, Timestamp};
use jobset_api::{JobSetStatus, keys};
use jobset_planner::{Child, Job, JobEdit, Pod, Reply, Request, Settings, Tracker};
use serde_json::{Value, json};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn set(version: u64, suspend: bool, completed: &str) -> jobset_api::JobSet {
    let counts = json!({
        "name": "w", "ready": 0, "succeeded": 0, "failed": 0, "active": 0, "suspended": 0,
        "completedIndexes": completed,
    });
    let set = json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet",
        "metadata": {"name": "js", "uid": "set", "resourceVersion": version.to_string()},
        "spec": {
            "suspend": suspend, "failurePolicy": {"maxRestarts": 1},
            "replicatedJobs": [{"name": "w", "replicas": 2, "template": {}}],
        },
        "status": {"startTime": NOW, "executionAttempts": 0, "replicatedJobsStatus": [counts]},
    });
    serde_json::from_value(set).unwrap()
}

/// `js-w-0`. Each word is `suspend`, `deleted` or the type of a condition.
fn job_object(version: u64, words: &[&str]) -> Value {
    let condition = |kind| json!({"type": kind, "status": "True", "reason": "DeadlineExceeded", "lastTransitionTime": NOW});
    json!({
        "metadata": {
            "name": "js-w-0", "uid": "job", "resourceVersion": version.to_string(),
            "deletionTimestamp": words.contains(&"deleted").then_some(NOW),
            "labels": {keys::JOBSET_NAME: "js", keys::RESTART_ATTEMPT: "0"},
            "ownerReferences": [{"controller": true, "kind": "JobSet", "name": "js", "uid": "set"}],
        },
        "spec": {"suspend": words.contains(&"suspend")},
        "status": {"conditions": words.iter().map(condition).collect::<Value>()},
    })
}

fn job(version: u64, words: &[&str]) -> Child<Job> {
    serde_json::from_value(job_object(version, words)).unwrap()
}

/// A Job at `FailureTarget` for a reason that only a pod can give.
fn failed_by_a_pod(name: &str, version: u64, more_words: &[&str]) -> Job {
    let mut object = job_object(version, &[&["FailureTarget"], more_words].concat());
    if name != "js-w-0" {
        (object["metadata"]["name"], object["metadata"]["uid"]) = (name.into(), name.into());
    }
    for condition in object["status"]["conditions"].as_array_mut().unwrap() {
        condition["reason"] = "BackoffLimitExceeded".into();
    }
    serde_json::from_value::<Child<Job>>(object).unwrap().view
}

/// A pod at index 0 of `js-w-0`, which has exited with this code or else is ready.
fn pod(name: &str, version: u64, exit_code: Option<i32>) -> Pod {
    let status = match exit_code {
        Some(code) => json!({"containerStatuses": [{"state": {"terminated": {"exitCode": code}}}]}),
        None => json!({"conditions": [{"type": "Ready", "status": "True"}]}),
    };
    stopped_pod(name, version, None, &status)
}

fn at(second: i64) -> Timestamp {
    NOW + SignedDuration::from_secs(second)
}

/// Such a pod with any status. `deleted` is the second of its deletion, as this version tells it.
fn stopped_pod(name: &str, version: u64, deleted: Option<i64>, status: &Value) -> Pod {
    let metadata = json!({
        "name": name, "uid": name, "resourceVersion": version.to_string(), "creationTimestamp": at(-99),
        "deletionTimestamp": deleted.map(at),
        "labels": {keys::REPLICATED_JOB_NAME: "w", keys::JOB_INDEX: "0", keys::RESTART_ATTEMPT: "0"},
        "annotations": {"batch.kubernetes.io/job-completion-index": "0"},
        "ownerReferences": [{"controller": true, "kind": "Job", "name": "js-w-0", "uid": "job"}],
    });
    serde_json::from_value::<Child<Pod>>(json!({"metadata": metadata, "status": status})).unwrap().view
}

fn plan(tracker: &mut Tracker) -> Vec<Request> {
    plan_at(tracker, NOW)
}

fn plan_at(tracker: &mut Tracker, now: Timestamp) -> Vec<Request> {
    tracker.finish();
    let mut settings = Settings::default();
    settings.pace_progress = false;
    tracker.plan(&settings, now).requests
}

fn created(requests: &[Request]) -> Vec<u32> {
    let indexes = requests.iter().filter_map(|request| match request {
        Request::CreateJob(job) => Some(job.origin.index),
        _ => None,
    });
    indexes.collect()
}

fn next_status(tracker: &mut Tracker) -> JobSetStatus {
    let save = plan(tracker).into_iter().find_map(|request| match request {
        Request::SaveStatus(save) => Some(save.status),
        _ => None,
    });
    save.unwrap()
}

fn running() -> Tracker {
    let mut tracker = Tracker::default();
    tracker.observe_set(set(1, false, ""));
    tracker
}

/// A suspended set whose running Job has just been patched, with this answer.
fn after_suspending(answer: Child<Job>) -> Tracker {
    let mut tracker = Tracker::default();
    tracker.observe_set(set(1, true, ""));
    tracker.observe_job(job(2, &[]).view, NOW);
    let patch = plan(&mut tracker).into_iter().find(|r| matches!(r, Request::EditJob(_, JobEdit::Suspend)));
    tracker.settle(patch.unwrap(), Reply::Job(Box::new(answer)), NOW);
    tracker
}

#[test]
fn a_new_leader_does_not_run_an_index_that_the_last_one_saw_through() {
    let mut tracker = running();
    tracker.take_over();
    assert!(matches!(plan(&mut tracker)[..], [Request::GetSet]));

    tracker.settle(Request::GetSet, Reply::Set(Box::new(set(9, false, "0"))), NOW);
    assert_eq!(created(&plan(&mut tracker)), [1]);
}

#[test]
fn a_failure_in_the_answer_to_a_suspension_is_free_only_if_the_job_had_been_halted() {
    for (words, charged, replaced) in [
        (&["suspend", "FailureTarget"][..], 1, &[][..]),
        (&["suspend", "Suspended", "FailureTarget"], 0, &[1, 0]),
    ] {
        let status = next_status(&mut after_suspending(job(5, words)));
        assert_eq!(status.restarts_count_towards_max, charged, "{words:?}");
        assert_eq!(status.replicated_jobs_status[0].job_restarts, replaced, "{words:?}");
    }
}

#[test]
fn a_late_event_can_show_that_a_failure_came_first() {
    for excuse in ["deleted", "Suspended"] {
        let mut tracker = after_suspending(job(5, &["suspend", excuse, "FailureTarget"]));
        assert!(tracker.observe_job(job(3, &["FailureTarget"]).view, NOW).is_some());
        assert_eq!(next_status(&mut tracker).restarts_count_towards_max, 1, "{excuse}");
    }
}

#[test]
fn a_new_leader_does_not_resume_what_the_last_one_suspended() {
    let mut tracker = running();
    tracker.observe_job(job(2, &["suspend"]).view, NOW);
    tracker.observe_set(set(2, false, "1"));
    assert!(plan(&mut tracker).iter().any(|request| matches!(request, Request::OpenJob(_))));
    tracker.take_over();
    assert!(matches!(plan(&mut tracker)[..], [Request::GetSet]));
}

#[test]
fn a_new_leader_does_not_suspend_what_the_last_one_resumed() {
    let mut tracker = Tracker::default();
    tracker.observe_set(set(1, true, ""));
    tracker.observe_job(job(3, &[]).view, NOW);
    tracker.take_over();
    assert!(matches!(plan(&mut tracker)[..], [Request::GetSet]));

    tracker.settle(Request::GetSet, Reply::Set(Box::new(set(2, false, ""))), NOW);
    assert!(!plan(&mut tracker).iter().any(|request| matches!(request, Request::EditJob(..))));
}

#[test]
fn a_job_of_a_later_attempt_has_the_set_read_once_before_anything_else() {
    for label in [keys::RESTART_ATTEMPT, keys::JOB_RESTART_ATTEMPT] {
        let mut object = job_object(5, &["Complete"]);
        object["metadata"]["labels"][label] = "1".into();
        let mut tracker = Tracker::default();
        tracker.observe_set(set(1, false, "0"));
        tracker.observe_job(serde_json::from_value::<Child<Job>>(object).unwrap().view, NOW);
        assert!(matches!(plan(&mut tracker)[..], [Request::GetSet]), "{label}");

        tracker.settle(Request::GetSet, Reply::Set(Box::new(set(1, false, "0"))), NOW);
        assert_eq!(created(&plan(&mut tracker)), [1], "{label}");
    }
}

#[test]
fn a_late_job_whose_name_has_passed_to_another_owner_is_read_once() {
    let (mut set, long_ago) = (set(1, false, "1"), json!(Timestamp::UNIX_EPOCH));
    set.spec.failure_policy.as_mut().unwrap().startup_deadline_seconds = Some(1);
    set.status.as_mut().unwrap().startup_deadline_since = serde_json::from_value(long_ago.clone()).unwrap();
    let mut object = job_object(2, &[]);
    object["status"]["startTime"] = long_ago;
    let mut tracker = Tracker::default();
    tracker.observe_set(set);
    tracker.observe_job(serde_json::from_value::<Child<Job>>(object.clone()).unwrap().view, NOW);
    let read = |tracker: &mut Tracker| plan(tracker).into_iter().find(|r| matches!(r, Request::GetJob(_)));

    object["metadata"]["uid"] = "successor".into();
    object["metadata"]["ownerReferences"][0]["uid"] = "another".into();
    let first = read(&mut tracker).unwrap();
    tracker.settle(first, Reply::Job(serde_json::from_value(object).unwrap()), NOW);
    assert!(read(&mut tracker).is_none());
}

#[test]
fn a_late_event_of_a_pod_does_not_hide_the_failure_that_a_list_has_shown() {
    let mut tracker = running();
    tracker.observe_job(job(5, &["FailureTarget"]).view, NOW);
    let list = Request::ListEvidence(vec![job(5, &[]).view.id]);
    tracker.settle(list, Reply::Pods(vec![pod("culprit", 4, Some(2))]), NOW);
    tracker.observe_pod(pod("culprit", 3, None));
    assert_eq!(next_status(&mut tracker).failures[0].exit_code, Some(2));
}

#[test]
fn a_pods_evidence_is_the_same_whenever_a_list_shows_whichever_version() {
    let state = |state| json!({"containerStatuses": [{"name": "main", "state": state}]});
    let ended = |code, second| state(json!({"terminated": {"exitCode": code, "finishedAt": at(second)}}));
    let runs = state(json!({"running": {"startedAt": at(-90)}}));
    let (shut_down, crashed, killed) = (ended(2, -5), ended(2, -10), ended(137, -5));
    // Each pod is told to stop at -10, and the kubelet's final delete moves that to -2.
    for (history, blamed) in [
        ([(None, &runs), (Some(-10), &runs), (Some(-2), &shut_down), (Some(-2), &shut_down)], None),
        ([(None, &runs), (None, &crashed), (Some(-10), &killed), (Some(-2), &killed)], Some(2)),
        ([(None, &crashed), (Some(-10), &crashed), (Some(-2), &crashed), (Some(-2), &crashed)], Some(2)),
    ] {
        let versions: Vec<_> =
            (2..).zip(history).map(|(n, (deleted, status))| stopped_pod("p", n, deleted, status)).collect();
        // The fifth event is the pod's end.
        for (listed, arrival) in versions.iter().flat_map(|pod| (0..=5).map(move |arrival| (pod, arrival))) {
            let mut tracker = running();
            tracker.observe_job(job(9, &["FailureTarget"]).view, NOW);
            for event in 0..=5 {
                if event == arrival {
                    let list = Request::ListEvidence(vec![job(9, &[]).view.id]);
                    tracker.settle(list, Reply::Pods(vec![listed.clone()]), NOW);
                }
                match event {
                    0..4 => tracker.observe_pod(versions[event].clone()),
                    4 => tracker.pod_deleted(versions[3].clone()),
                    _ => None,
                };
            }
            let exit_code = next_status(&mut tracker).failures[0].exit_code;
            assert_eq!(exit_code, blamed, "version {} before event {arrival} of {history:?}", listed.version);
        }
    }
}

#[test]
fn a_job_that_its_suspension_has_killed_is_not_resumed() {
    for (words, writes) in [(&["suspend"][..], 1), (&["suspend", "FailureTarget"], 0)] {
        let mut tracker = running();
        tracker.observe_job(job(2, &["suspend"]).view, NOW);
        let open = plan(&mut tracker).into_iter().find(|request| matches!(request, Request::OpenJob(_)));
        let settled = tracker.settle(open.unwrap(), Reply::Object(job_object(3, words)), NOW);
        assert_eq!(settled.requests.len(), writes, "{words:?}");
    }
}

#[test]
fn a_pod_that_goes_before_its_job_is_seen_is_still_evidence() {
    let mut tracker = running();
    tracker.pod_deleted(pod("culprit", 3, Some(2)));
    tracker.observe_job(job(4, &["FailureTarget"]).view, NOW);
    assert_eq!(next_status(&mut tracker).failures[0].exit_code, Some(2));
}

#[test]
fn a_pod_from_before_a_suspension_does_not_cancel_the_failure_of_its_successor() {
    let mut tracker = running();
    tracker.observe_job(job(2, &["FailureTarget"]).view, NOW);
    tracker.observe_pod(pod("successor", 3, Some(2)));
    tracker.pod_deleted(pod("slow-to-stop", 4, None));
    assert_eq!(next_status(&mut tracker).failures[0].exit_code, Some(2));
}

#[test]
fn a_creation_that_may_have_succeeded_keeps_its_place_under_max_active() {
    let limited = |version, completed| {
        let mut set = set(version, false, completed);
        set.spec.index_policies =
            serde_json::from_value(json!([{"replicatedJob": "w", "maxActive": 1}])).unwrap();
        set
    };
    let mut tracker = Tracker::default();
    tracker.observe_set(limited(1, "0"));
    let create = plan(&mut tracker).into_iter().find(|request| matches!(request, Request::CreateJob(_)));
    tracker.settle(create.unwrap(), Reply::Failed("connection reset".into()), NOW);
    // A lower index becomes due.
    tracker.observe_set(limited(2, ""));
    assert_eq!(created(&plan(&mut tracker)), [1]);
}

#[test]
fn a_child_with_the_latest_time_that_the_server_stores_still_decodes() {
    let never = "9999-12-31T23:59:59Z";
    let mut object = job_object(1, &["Failed"]);
    object["status"]["startTime"] = never.into();
    object["status"]["conditions"][0]["lastTransitionTime"] = never.into();
    let job = serde_json::from_value::<Child<Job>>(object.clone()).unwrap().view;
    assert_eq!((job.finished, job.start_time), (true, None));

    let state = json!({"terminated": {"exitCode": 2, "startedAt": never, "finishedAt": never}});
    object["status"]["phase"] = "Failed".into();
    object["status"]["containerStatuses"] = json!([{"name": "main", "state": state}]);
    let pod = serde_json::from_value::<Child<Pod>>(object).unwrap().view;
    assert_eq!(pod.failure.unwrap().exits[0].code, 2);
}

#[test]
fn a_list_from_before_a_failure_does_not_stand_in_for_a_look_at_its_pods() {
    let mut tracker = running();
    tracker.observe_job(job(2, &[]).view, NOW);
    tracker.settle(Request::ListEvidence(vec![job(2, &[]).view.id]), Reply::Pods(Vec::new()), NOW);
    tracker.observe_job(failed_by_a_pod("js-w-0", 5, &[]), NOW);
    assert!(lists_pods(&plan(&mut tracker)));
}

#[test]
fn a_peer_that_the_job_controller_deletes_is_no_cause_however_far_the_job_watch_is_ahead() {
    let mut tracker = running();
    let failed = failed_by_a_pod("js-w-0", 5, &[]);
    tracker.observe_job(failed.clone(), NOW);
    tracker.observe_job(failed_by_a_pod("js-w-0", 9, &["Failed"]), NOW);
    let peer = stopped_pod("peer", 6, Some(0), &json!({"phase": "Running"}));
    tracker.settle(Request::ListEvidence(vec![failed.id]), Reply::Pods(vec![peer]), NOW);
    assert_eq!(next_status(&mut tracker).failures[0].pod, None);
}

#[test]
fn a_verdict_waits_for_the_list_of_a_failed_job_in_its_scope_whose_pods_were_never_seen() {
    let mut tracker = running();
    let (first, second) = (failed_by_a_pod("js-w-0", 5, &[]), failed_by_a_pod("js-w-1", 7, &[]));
    tracker.observe_job(first.clone(), NOW);
    tracker.settle(Request::ListEvidence(vec![first.id]), Reply::Pods(vec![pod("victim", 4, Some(1))]), NOW);
    tracker.observe_job(second.clone(), NOW);
    let requests = plan(&mut tracker);
    assert!(
        requests.iter().any(|r| matches!(r, Request::ListEvidence(jobs) if *jobs == [second.id.clone()]))
    );
    assert!(!restarts(&requests));
}

fn lists_pods(requests: &[Request]) -> bool {
    requests.iter().any(|request| matches!(request, Request::ListEvidence(_)))
}

fn restarts(requests: &[Request]) -> bool {
    requests.iter().any(|request| matches!(request, Request::SaveStatus(save) if save.status.restarts > 0))
}

#[test]
fn a_list_that_was_under_way_when_the_job_failed_is_made_again() {
    let mut tracker = running();
    tracker.observe_job(job(2, &[]).view, NOW);
    plan(&mut tracker);
    tracker.observe_job(failed_by_a_pod("js-w-0", 5, &[]), NOW);
    tracker.settle(Request::ListEvidence(vec![job(2, &[]).view.id]), Reply::Pods(Vec::new()), NOW);
    assert!(lists_pods(&plan(&mut tracker)));
}

#[test]
fn failures_that_keep_coming_put_a_verdict_off_for_a_few_seconds_only() {
    let mut tracker = running();
    let first = failed_by_a_pod("js-w-0", 5, &[]);
    tracker.observe_job(first.clone(), NOW);
    let victim = pod("victim", 4, Some(1));
    tracker.settle(Request::ListEvidence(vec![first.id]), Reply::Pods(vec![victim]), at(-5));
    tracker.observe_job(failed_by_a_pod("js-w-1", 7, &[]), NOW);
    assert!(!restarts(&plan_at(&mut tracker, at(4))), "the wait counts from the failure, not an older list");
    assert!(restarts(&plan_at(&mut tracker, at(5))));
}

#[test]
fn a_deletion_is_not_blamed_until_the_watch_has_dated_the_jobs_failure() {
    let mut tracker = running();
    let mut answer = job(9, &[]);
    answer.view = failed_by_a_pod("js-w-0", 9, &[]);
    let id = answer.view.id.clone();
    tracker.observe_job(job(2, &[]).view, NOW);
    tracker.settle(Request::GetJob(id.name.clone()), Reply::Job(Box::new(answer)), NOW);
    let peer = stopped_pod("peer", 6, Some(0), &json!({"phase": "Running"}));
    tracker.settle(Request::ListEvidence(vec![id]), Reply::Pods(vec![peer]), NOW);
    assert!(!restarts(&plan(&mut tracker)));

    assert!(tracker.observe_job(failed_by_a_pod("js-w-0", 5, &[]), NOW).is_some());
    assert_eq!(next_status(&mut tracker).failures[0].pod, None);
}

#[test]
fn only_a_deadline_is_the_cause_before_its_pods_have_been_listed() {
    for (reason, rule) in [("DeadlineExceeded", "other"), ("PodFailurePolicy", "")] {
        let mut with_rules = set(2, false, "");
        let policy = json!({"maxRestarts": 1, "rules": [
            {"name": "moved", "action": "RestartJobSetAndIgnoreMaxRestarts", "onPodFailureReasons": ["Disrupted"]},
            {"name": "other", "action": "FailJobSet", "onJobFailureReasons": [reason]},
        ]});
        with_rules.spec.failure_policy = serde_json::from_value(policy).unwrap();
        let mut tracker = running();
        tracker.observe_set(with_rules);
        let first = failed_by_a_pod("js-w-0", 5, &[]);
        tracker.observe_job(first.clone(), NOW);
        let victim = pod("victim", 4, Some(1));
        tracker.settle(Request::ListEvidence(vec![first.id]), Reply::Pods(vec![victim]), NOW);
        let mut second = job_object(7, &["FailureTarget"]);
        (second["metadata"]["name"], second["metadata"]["uid"]) = ("js-w-1".into(), "second".into());
        second["status"]["conditions"][0]["reason"] = reason.into();
        tracker.observe_job(serde_json::from_value::<Child<Job>>(second).unwrap().view, NOW);
        let judged = |request: &Request| matches!(request, Request::SaveStatus(save) if save.status.failures[0].rule == rule);
        assert!(plan_at(&mut tracker, at(5)).iter().any(judged), "{reason}");
    }
}
