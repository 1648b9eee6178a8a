//! Which sets the watches' events wake, and that nothing is kept for ever.

use jobset_planner::{Child, Job, Pod, Refusal, Service};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::{
    lease::Leadership,
    reconcile::watch::{Decoded, Seen, decode},
};

fn cache() -> Cache {
    Cache::new(Arc::new(Metrics::new(Leadership::default(), Default::default())))
}

fn read<T: DeserializeOwned>(object: &Value) -> Decoded<T> {
    decode(&object.to_string())
}

fn metadata(name: &str, version: u32) -> Value {
    json!({"namespace": "ns", "name": name, "uid": name, "resourceVersion": version.to_string()})
}

/// A set of one Job, whose UID is its name.
fn set(name: &str, version: u32, priority_class: &str) -> Value {
    let template = json!({"spec": {"template": {"spec": {"priorityClassName": priority_class}}}});
    json!({"metadata": metadata(name, version), "spec": {"replicatedJobs": [{"name": "w", "template": template}]}})
}

/// Reads as a Job, a pod and a Service of `set`.
fn child(name: &str, version: u32, set: Option<&str>) -> Value {
    let mut child = json!({"metadata": metadata(name, version)});
    if let Some(set) = set {
        let owner = |kind| json!({"kind": kind, "name": set, "uid": set, "controller": true});
        child["metadata"]["ownerReferences"] = json!([owner("JobSet"), owner("Job")]);
        child["metadata"]["labels"] = json!({"jobset.sigs.k8s.io/jobset-uid": set});
    }
    child
}

/// Empties the queue of what is due now.
fn woken(cache: &mut Cache) -> Vec<String> {
    let sets: Vec<_> = std::iter::from_fn(|| cache.schedule.pop()).collect();
    sets.iter().for_each(|set| cache.schedule.done(set, Next::Idle, None, false, Weight::default()));
    sets.iter().map(ToString::to_string).collect()
}

fn leaves_nothing_behind<T: Tracked>()
where
    Child<T>: DeserializeOwned,
{
    let mut garbled = child("js-w-0", 2, Some("js"));
    garbled["metadata"]["deletionTimestamp"] = "never".into();
    let mut handed_on = child("js-w-0", 2, Some("js"));
    handed_on["metadata"]["ownerReferences"][1]["uid"] = "another-job".into();
    let endings = [
        vec![Seen::Applied(read(&handed_on)), Seen::Deleted(read(&handed_on))],
        vec![Seen::Deleted(read(&child("js-w-0", 2, Some("js"))))],
        vec![Seen::Applied(read(&child("js-w-0", 2, None)))],
        vec![
            Seen::Applied(read(&child("js-w-0", 2, Some("other")))),
            Seen::Deleted(read(&child("js-w-0", 3, None))),
        ],
        vec![Seen::Deleted(read(&garbled))],
        vec![Seen::Listing, Seen::Listing, Seen::Listed],
    ];
    for (case, ending) in endings.into_iter().enumerate() {
        let mut cache = cache();
        cache.see_child::<T>(Seen::Applied(read(&child("js-w-0", 1, Some("js")))));
        assert_eq!(cache.slots.len(), 1, "a {} waits for its set", T::EVENT);
        ending.into_iter().for_each(|seen| cache.see_child::<T>(seen));
        assert!(cache.slots.is_empty(), "{} case {case}", T::EVENT);
        assert!(cache.homes.of.values().all(HashMap::is_empty), "{} case {case}", T::EVENT);
        assert!(woken(&mut cache).is_empty());
    }
}

#[test]
fn a_child_without_a_set_is_kept_only_while_it_exists_and_is_owned() {
    leaves_nothing_behind::<Job>();
    leaves_nothing_behind::<Pod>();
    leaves_nothing_behind::<Service>();
}

#[test]
fn a_relist_drops_the_sets_that_it_leaves_out() {
    let mut cache = cache();
    cache.see_set(Seen::Applied(read(&set("gone", 1, ""))));
    cache.see_set(Seen::Applied(read(&set("kept", 2, ""))));
    for seen in [Seen::Listing, Seen::Applied(read(&set("kept", 2, ""))), Seen::Listed] {
        cache.see_set(seen);
    }
    assert_eq!(woken(&mut cache), ["kept"]);
    assert_eq!(cache.slots.len(), 1);
}

#[test]
fn it_is_synced_only_once_every_kind_is_listed() {
    let mut cache = cache();
    cache.see_set(Seen::Listed);
    cache.see_child::<Job>(Seen::Listed);
    cache.see_child::<Service>(Seen::Listed);
    assert!(!cache.is_synced());
    cache.see_child::<Pod>(Seen::Listed);
    assert!(cache.is_synced());
}

#[test]
fn sets_are_queued_by_their_priority_class() {
    let mut cache = cache();
    for (name, value, default) in
        [("low", -5, false), ("usual", 10, true), ("some", 5, false), ("high", 99, false)]
    {
        let class = json!({"metadata": metadata(name, 1), "value": value, "globalDefault": default});
        cache.priorities.see(Seen::Applied(read(&class)));
    }
    for class in ["low", "some", "unknown", "high"] {
        cache.see_set(Seen::Applied(read(&set(class, 1, class))));
    }
    assert_eq!(woken(&mut cache), ["high", "unknown", "some", "low"]);
}

#[test]
fn equal_templates_are_stored_once_and_unused_ones_dropped() {
    let mut cache = cache();
    for n in 0..100 {
        cache.see_set(Seen::Applied(read(&set(&format!("same-{n}"), 1, "same"))));
    }
    assert!(cache.templates.known.len() == 1 && cache.templates.known.iter().all(|one| one.is_shared()));
    for version in 1..1000 {
        cache.see_set(Seen::Applied(read(&set("edited", version, &format!("class-{version}")))));
    }
    assert!(cache.templates.known.len() <= 20, "{}", cache.templates.known.len());
}

#[test]
fn an_unreadable_set_is_not_planned_until_it_is_mended() {
    let (mut cache, uid, mut garbled) = (cache(), Uid::from("js"), set("js", 2, ""));
    garbled["spec"]["replicatedJobs"][0]["replicas"] = "many".into();
    cache.see_set(Seen::Applied(read(&set("js", 1, ""))));
    cache.see_set(Seen::Applied(read(&garbled)));
    let Some(Opening::Unreadable(bad)) = cache.open(&uid, &Settings::default()) else { panic!("planned") };
    assert!(bad.error.starts_with("spec.replicatedJobs[0].replicas"), "{}", bad.error);
    woken(&mut cache);
    cache.see_set(Seen::Applied(read(&set("js", 3, ""))));
    assert_eq!(woken(&mut cache), ["js"]);
    assert!(matches!(cache.open(&uid, &Settings::default()), Some(Opening::Plan(..))));
}

#[test]
fn a_set_wakes_when_the_name_that_it_wants_is_freed() {
    let (mut cache, squatter) = (cache(), child("js-w-0", 1, None));
    cache.see_set(Seen::Applied(read(&set("js", 1, ""))));
    while let Some(uid) = cache.schedule.pop() {
        let Some(Opening::Plan(_, Plan { mut requests, .. })) = cache.open(&uid, &Settings::default()) else {
            panic!("not planned")
        };
        while let Some(request) = requests.pop() {
            let reply = match &request {
                Request::CreateJob(_) => Reply::Refused(Refusal::AlreadyExists, String::new()),
                Request::GetJob(_) => Reply::Job(Box::new(read(&squatter).unwrap())),
                _ => Reply::Version("2".into()),
            };
            requests.extend(cache.settle(&uid, request, reply).requests);
        }
        cache.close(&uid, End::Whole);
    }
    assert_eq!(cache.waiting.len(), 1);
    cache.see_child::<Job>(Seen::Deleted(read(&child("js-w-1", 3, None))));
    assert!(woken(&mut cache).is_empty());
    cache.see_child::<Job>(Seen::Deleted(read(&squatter)));
    assert_eq!(woken(&mut cache), ["js"]);
    assert!(cache.waiting.is_empty());
}
