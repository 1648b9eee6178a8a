use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use jobset_engine::{Config, Watch, WatchEvent as Shown};
use jobset_planner::Verb::{self, *};
use serde_json::{Value, json};

use crate::{Activity, Cluster, HttpRequest, Object, Propagation, Server, Status};

const JOBS: &str = "/apis/batch/v1/namespaces/ns/jobs";
const JOB: &str = "/apis/batch/v1/namespaces/ns/jobs/j";
const POD: &str = "/api/v1/namespaces/ns/pods/p";

fn call(server: &mut Server, verb: Verb, path: &str, body: Value) -> Result<Value, Status> {
    Ok(serde_json::from_str(&server.serve(HttpRequest::new(verb, path, body))?).unwrap())
}

fn job() -> Value {
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": {"template": {}}})
}

/// A Job `j` with a running pod `p`.
fn cluster() -> (Server, Arc<Object>) {
    let mut server = Server::new(Timestamp::constant(1000, 5));
    call(&mut server, Post, JOBS, job()).unwrap();
    let owner = server.get("Job", "ns", "j").unwrap().as_controller();
    let labels = json!({"a": "1", "b": "2"});
    let metadata = json!({"name": "p", "namespace": "ns", "labels": labels, "ownerReferences": [owner]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": "n"}});
    let pod = server.put(pod).unwrap();
    server.take_events();
    (server, pod)
}

#[test]
fn a_refused_request_says_why_and_writes_nothing() {
    let (other_uid, old_version) = (json!({"uid": "other"}), json!({"resourceVersion": "0"}));
    for (verb, path, body, reason, field) in [
        (Post, JOBS, job(), "AlreadyExists", None),
        (Get, "/apis/batch/v1/namespaces/other/jobs/j", Value::Null, "NotFound", None),
        (Put, JOB, json!({"metadata": other_uid}), "Conflict", None),
        (Put, JOB, json!({"metadata": old_version}), "Conflict", None),
        (Delete, JOB, json!({"preconditions": other_uid}), "Conflict", None),
        (Delete, JOB, json!({"preconditions": old_version}), "Conflict", None),
        (MergePatch, JOB, json!({"metadata": old_version}), "Conflict", None),
        (MergePatch, JOB, json!({"metadata": other_uid}), "Invalid", Some("metadata.uid")),
        (MergePatch, JOB, json!({"spec": {"template": {"spec": {}}}}), "Invalid", Some("spec.template")),
        (MergePatch, JOB, json!({"metadata": {"finalizers": 7}}), "BadRequest", None),
        (MergePatch, JOB, json!([]), "BadRequest", None),
        (Put, JOBS, job(), "MethodNotAllowed", None),
    ] {
        let (mut server, _) = cluster();
        let status = call(&mut server, verb, path, body.clone()).unwrap_err();
        let status: Value = serde_json::from_str(&status.to_json()).unwrap();
        assert_eq!(status["reason"], reason, "{verb:?} {body}");
        assert_eq!(status["details"]["causes"][0]["field"].as_str(), field, "{verb:?} {body}");
        assert!(server.take_events().is_empty());
    }
}

#[test]
fn quota_is_checked_before_the_name() {
    let (mut server, _) = cluster();
    server.set_quota("Job", Some(1));
    assert_eq!(call(&mut server, Post, JOBS, job()).unwrap_err().code, 403);
    assert!(call(&mut server, Post, "/apis/batch/v1/namespaces/other/jobs", job()).is_ok());
}

#[test]
fn any_kind_is_stored_whole_and_its_status_is_written_apart() {
    let (mut server, path) = (Server::default(), "/apis/example.com/v1/namespaces/ns/policies");
    let body = json!({
        "apiVersion": "example.com/v1", "kind": "Policy", "metadata": {"name": "a b", "new": 1},
        "spec": {"new": 2}, "status": {"new": 3}, "new": 4,
    });
    let mut stored = call(&mut server, Post, path, body).unwrap();
    assert_eq!(
        json!([stored["metadata"]["new"], stored["spec"]["new"], stored["status"], stored["new"]]),
        json!([1, 2, null, 4])
    );

    let path = format!("{path}/a%20b");
    (stored["spec"], stored["status"]) = (json!("spec"), json!("status"));
    let mut stored = call(&mut server, Put, &format!("{path}/status"), stored).unwrap();
    assert_eq!(
        json!([stored["spec"], stored["status"], stored["metadata"]["generation"]]),
        json!([{"new": 2}, "status", 1])
    );
    (stored["spec"], stored["status"]) = (json!("spec"), json!("other"));
    let stored = call(&mut server, Put, &path, stored).unwrap();
    assert_eq!(
        json!([stored["spec"], stored["status"], stored["metadata"]["generation"]]),
        json!(["spec", "status", 2])
    );

    assert_eq!(call(&mut server, Put, &path, stored.clone()).as_ref(), Ok(&stored));
    assert_eq!(call(&mut server, MergePatch, &path, json!({"metadata": {"new": 1}, "new": 4})), Ok(stored));
    assert_eq!(call(&mut server, StrategicPatch, &path, json!({})).unwrap_err().code, 415);
    assert_eq!(server.take_events().len(), 3);
}

#[test]
fn selectors_choose_by_label_and_by_field() {
    for (labels, fields, count) in [
        ("", "", Some(1)),
        ("a=1,b==2", "spec.nodeName=n,metadata.name=p", Some(1)),
        ("a in (0, 1),b notin (1),!c,b", "status.phase!=Failed", Some(1)),
        ("a=1,b!=2", "", Some(0)),
        ("a in (2,3)", "", Some(0)),
        ("c", "", Some(0)),
        ("", "involvedObject.uid=x", Some(0)),
        ("a in 1", "", None),
    ] {
        let mut request = HttpRequest::new(Get, "/api/v1/namespaces/ns/pods", Value::Null);
        (request.label_selector, request.field_selector) = (Some(labels.into()), Some(fields.into()));
        let list = cluster().0.serve(request).ok().map(|text| serde_json::from_str::<Value>(&text).unwrap());
        assert_eq!(list.map(|list| list["items"].as_array().unwrap().len()), count, "{labels} {fields}");
    }
}

#[test]
fn a_pod_stays_for_its_grace_period_and_its_finalizers() {
    let (mut server, pod) = cluster();
    call(&mut server, StrategicPatch, POD, json!({"metadata": {"finalizers": ["x"]}})).unwrap();
    call(&mut server, StrategicPatch, POD, json!({"metadata": {"finalizers": ["y"]}})).unwrap();
    let deletion = |server: &mut Server, options| {
        call(server, Delete, POD, options).unwrap();
        let deletion = server.latest(&pod).unwrap().deletion.unwrap();
        (deletion.deadline.as_second(), deletion.grace_seconds)
    };
    assert_eq!(deletion(&mut server, Value::Null), (1030, 30));
    server.now += SignedDuration::from_secs(7);
    assert_eq!(deletion(&mut server, Value::Null), (1030, 30));
    assert_eq!(deletion(&mut server, json!({"gracePeriodSeconds": 0})), (1007, 0));
    for finalizer in ["x", "y"] {
        let release = json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [finalizer]}});
        call(&mut server, StrategicPatch, POD, release).unwrap();
    }
    assert!(server.take_events().pop().unwrap().deleted && server.latest(&pod).is_none());
}

#[test]
fn propagation_decides_what_goes_first() {
    for (policy, order) in [
        (json!("Foreground"), vec!["p", "j"]),
        (json!("Background"), vec!["j", "p"]),
        (json!("Orphan"), vec!["j"]),
        (Value::Null, vec!["j"]),
    ] {
        let (mut server, _) = cluster();
        call(&mut server, Delete, JOB, json!({"propagationPolicy": policy})).unwrap();
        server.finish_deletions();
        let events = server.take_events();
        let gone: Vec<_> =
            events.iter().filter(|event| event.deleted).map(|event| &*event.object.name).collect();
        assert_eq!(gone, order, "{policy}");
        assert!(server.all().all(|object| object.owners.is_empty()));
    }
}

#[test]
fn a_successor_of_the_same_name_is_another_object() {
    let (mut server, pod) = cluster();
    let mut successor = pod.to_value();
    successor["metadata"]["uid"] = json!("next");
    let successor = server.put(successor).unwrap();
    assert_eq!(server.take_events().iter().map(|event| event.deleted).collect::<Vec<_>>(), [true, false]);
    assert_eq!(server.delete(&pod, Propagation::Background, Some(0)), None);
    assert_eq!(server.get("Pod", "ns", "p"), Some(&successor));
}

#[test]
fn an_object_that_loses_its_label_leaves_the_watch() {
    let (mut server, pod) = cluster();
    for label in [json!("js"), Value::Null] {
        server.patch(&pod, json!({"metadata": {"labels": {jobset_api::keys::JOBSET_NAME: label}}})).unwrap();
        assert_eq!(server.list_for(Watch::Pods).len(), usize::from(label.is_string()));
    }
    server.remove(&pod);
    let shown: Vec<_> = server.take_events().iter().filter_map(|event| event.as_watched()).collect();
    assert!(matches!(shown[..], [(Watch::Pods, Shown::Applied(_)), (Watch::Pods, Shown::Deleted(_))]));
}

#[test]
fn a_controller_on_the_server_starts_a_set_and_its_successor_has_nothing_to_write() {
    let mut cluster = Cluster::new(Server::new(Timestamp::constant(1000, 0)), Config::default());
    let spec = json!({"network": {"enableDNSHostnames": true}, "replicatedJobs": [{"name": "w", "replicas": 2, "template": job()}]});
    let metadata = json!({"name": "js", "namespace": "ns"});
    let set = json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": metadata, "spec": spec});
    cluster.server.put(set).unwrap();
    let mut created = Vec::new();
    let activities = cluster.settle(|_, writes| {
        created.extend(
            writes.iter().filter(|write| write.previous.is_none()).map(|write| write.object.name.to_string()),
        );
    });
    assert!(activities.unwrap().iter().any(|activity| matches!(activity, Activity::Saved(_))));
    created.sort();
    assert_eq!(created, ["js", "js", "js-w-0", "js-w-1"]);

    while let Some(time) = cluster.next_wake() {
        cluster.server.now = time;
        cluster.settle(|_, _| {}).unwrap();
    }
    let version = cluster.server.version();
    cluster.restart_controller();
    cluster.settle(|_, _| {}).unwrap();
    assert_eq!(cluster.server.version(), version);
}
