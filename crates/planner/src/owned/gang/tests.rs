use jobset_api::ExtendedJobSet;
use jobset_api::gang::{self, SchedulerNames};

use super::*;

/// The objects of `train`, whose one group has 9 pods.
fn objects(pod: Value, settings: Value) -> (JobSet, Vec<WantedObject>) {
    let job = |name| json!({"name": name, "template": {"spec": {"template": pod}}});
    let mut item = settings;
    item["targetReplicatedJobs"] = json!(["lead", "work"]);
    let set: ExtendedJobSet = serde_json::from_value(json!({
        "metadata": {"name": "train", "namespace": "ml", "uid": "u"},
        "spec": {"replicatedJobs": [job("lead"), job("work")], "scheduling": {"replicatedJobs": [item]}},
    }))
    .unwrap();
    let groups =
        gang::groups(&set.base, set.spec.scheduling.as_ref().unwrap(), SchedulerNames::default()).unwrap();
    let objects = wanted(&set.base, &[SizedGroup { group: &groups[0], minimum: 9 }]);
    (set.base, objects)
}

fn in_one_rack() -> Value {
    json!({"schedulingConstraints": {"topology": [{"key": "example.com/rack"}]}, "disruptionMode": {"all": {}}})
}

#[test]
fn kubernetes_gets_a_workload_and_a_pod_group_that_repeats_its_template() {
    let (set, objects) = objects(json!({"spec": {"priorityClassName": "research"}}), in_one_rack());
    let mut template = in_one_rack();
    template["schedulingPolicy"] = json!({"gang": {"minCount": 9}});
    template["priorityClassName"] = json!("research");
    let mut pod_group = template.clone();
    template["name"] = json!("lead-work-f8aff0375a");
    pod_group["workloadRef"] =
        json!({"workloadName": "train-8a3e49a5de", "templateName": "lead-work-f8aff0375a"});
    let workload = json!({
        "controllerRef": {"apiGroup": "jobset.x-k8s.io", "kind": "JobSet", "name": "train"},
        "podGroupTemplates": [template],
    });
    let object = |kind, name, spec| {
        let (labels, owners) = (json!({"jobset.sigs.k8s.io/jobset-name": "train"}), owner_references(&set));
        let metadata = json!({"name": name, "namespace": "ml", "labels": labels, "ownerReferences": owners});
        json!({"apiVersion": "scheduling.k8s.io/v1beta1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    assert_eq!(
        objects.iter().map(|wanted| wanted.body(&set)).collect::<Vec<_>>(),
        [
            object("Workload", "train-8a3e49a5de", workload),
            object("PodGroup", "train-lead-work-f8aff0375a", pod_group)
        ]
    );
}

#[test]
fn the_other_schedulers_get_one_pod_group() {
    let basic = json!({"schedulingPolicy": {"basic": {}}});
    for (scheduler, settings, api_version, spec) in [
        ("scheduler-plugins-scheduler", json!({}), "scheduling.x-k8s.io/v1alpha1", json!({"minMember": 9})),
        ("scheduler-plugins-scheduler", basic, "scheduling.x-k8s.io/v1alpha1", json!({"minMember": 1})),
        (
            "volcano",
            json!({}),
            "scheduling.volcano.sh/v1beta1",
            json!({"minMember": 9, "priorityClassName": "high", "queue": "q"}),
        ),
    ] {
        let pod = json!({
            "metadata": {"annotations": {"scheduling.volcano.sh/queue-name": "q"}},
            "spec": {"schedulerName": scheduler, "priorityClassName": "high"},
        });
        let (set, objects) = objects(pod, settings);
        let [only] = &objects[..] else { panic!("{} objects", objects.len()) };
        assert_eq!((&only.body(&set)["apiVersion"], &only.spec), (&json!(api_version), &spec));
    }
}

#[test]
fn what_the_server_fills_in_or_drops_is_no_difference() {
    let resized = Difference::Patch(json!({"schedulingPolicy": {"gang": {"minCount": 9}}}));
    for (settings, field, stored, expected) in [
        (json!({}), "priority", json!(0), Difference::None),
        (json!({}), "priorityClassName", json!("default"), Difference::None),
        (json!({}), "disruptionMode", json!({"single": {}}), Difference::None),
        (in_one_rack(), "schedulingConstraints", Value::Null, Difference::None),
        (in_one_rack(), "disruptionMode", json!({"single": {}}), Difference::Replace),
        (json!({}), "schedulingConstraints", json!({"topology": [{"key": "a"}]}), Difference::Replace),
        (json!({}), "schedulingPolicy", json!({"basic": {}}), Difference::Replace),
        (json!({}), "schedulingPolicy", json!({"gang": {"minCount": 4}}), resized),
    ] {
        let pod_group = objects(json!({}), settings).1.remove(1);
        let mut object = GangObject { spec: pod_group.spec.clone(), ..GangObject::default() };
        object.spec[field] = stored;
        assert_eq!(pod_group.difference(&object), expected, "{field}");
    }
}

#[test]
fn resizing_a_workload_keeps_what_the_server_has_filled_in() {
    let workload = objects(json!({}), json!({})).1.remove(0);
    let mut object = GangObject { spec: workload.spec.clone(), ..GangObject::default() };
    object.spec["podGroupTemplates"][0]["priority"] = json!(7);
    let patch = json!({"podGroupTemplates": object.spec["podGroupTemplates"]});
    object.spec["podGroupTemplates"][0]["schedulingPolicy"]["gang"]["minCount"] = json!(4);
    assert_eq!(workload.difference(&object), Difference::Patch(patch));
}
