//! Which sets the watches' events wake, and that nothing is kept for ever.

use jobset_api::Phase;
use jobset_planner::Refusal;

use super::*;
use crate::WatchEvent::{Applied, Deleted, ListEnded, ListStarted, Unavailable};

fn set_of_class(name: &str, version: u32, class: &str) -> Value {
    let mut set = set(name, version, 1);
    set["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["spec"]["priorityClassName"] =
        class.into();
    set
}

#[test]
fn a_child_without_a_set_is_kept_only_while_it_exists_and_is_owned() {
    let version = |version, set| child("js-w-0", version, set);
    let (last, orphaned, stolen) = (version(2, Some("js")), version(3, None), version(2, Some("other")));
    let (mut garbled, mut handed_on) = (last.clone(), last.clone());
    garbled["metadata"]["deletionTimestamp"] = "never".into();
    handed_on["metadata"]["ownerReferences"][1]["uid"] = "another-job".into();
    let endings = [
        vec![Applied(&handed_on), Deleted(&handed_on)],
        vec![Deleted(&last)],
        vec![Applied(&orphaned)],
        vec![Applied(&stolen), Deleted(&orphaned)],
        vec![Deleted(&garbled)],
        vec![ListStarted, ListStarted, ListEnded],
    ];
    for watch in [Watch::Jobs, Watch::Pods, Watch::Services] {
        for ending in &endings {
            let mut driver = Driver::new();
            driver.apply(watch, &version(1, Some("js")));
            assert_eq!(driver.engine.cache.sizes().slots, 1, "{watch:?} wait for their set");
            for event in ending {
                driver.see(watch, event.clone());
            }
            assert_eq!(driver.engine.cache.sizes(), Sizes::default(), "{watch:?} {ending:?}");
            assert!(driver.start().is_empty());
        }
    }
}

#[test]
fn a_service_with_a_cluster_ip_is_never_taken_for_the_sets_own() {
    let (mut driver, mut service) = (Driver::new(), child("dashboard", 1, Some("js")));
    service["spec"]["clusterIP"] = "10.0.0.7".into();
    driver.apply(Watch::Services, &service);
    assert_eq!(driver.engine.cache.sizes(), Sizes::default());
}

#[test]
fn a_relist_drops_the_sets_that_it_leaves_out() {
    let (mut driver, mut gone, kept) = (Driver::new(), set("gone", 1, 1), set("kept", 2, 1));
    gone["status"] = json!({"phase": "Running"});
    driver.apply(Watch::JobSets, &gone);
    driver.apply(Watch::JobSets, &kept);
    for event in [ListStarted, Applied(&kept), ListEnded] {
        driver.see(Watch::JobSets, event);
    }
    assert_eq!(driver.start(), ["kept"]);
    assert_eq!(driver.engine.cache.sizes().slots, 1);
    driver.metrics.retain(|metric| !matches!(metric, Metric::Queued(..) | Metric::Waited(_)));
    let gone = SetRef { namespace: "ns".into(), name: "gone".into(), uid: "gone".into() };
    let running = Some(Phase::Running);
    assert_eq!(
        driver.metrics,
        [Metric::PhaseChanged(None, running), Metric::PhaseChanged(running, None), Metric::SetDeleted(gone)]
    );
}

#[test]
fn nothing_is_planned_until_every_kind_that_plans_read_is_listed() {
    for &late in Watch::ALL {
        let mut driver = Driver::standby();
        driver.apply(Watch::JobSets, &set("js", 1, 1));
        for &watch in Watch::ALL.iter().filter(|watch| **watch != late) {
            driver.see(watch, ListEnded);
        }
        driver.engine.take_over(driver.now);
        let need = late.spec().need;
        assert_eq!(driver.engine.has_room(), need == Need::Optional, "{late:?}");
        assert_eq!(driver.start().is_empty(), need != Need::Optional, "{late:?}");
        driver.see(late, Unavailable);
        assert_eq!(driver.engine.is_synced(), need != Need::Required, "{late:?}");
        driver.see(late, ListEnded);
        assert!(driver.engine.is_synced());
    }
}

#[test]
fn sets_are_queued_by_their_priority_class() {
    let mut driver = Driver::new();
    for (name, value, default) in
        [("low", -5, false), ("usual", 10, true), ("some", 5, false), ("high", 99, false)]
    {
        let class = json!({"metadata": metadata(name, 1), "value": value, "globalDefault": default});
        driver.apply(Watch::PriorityClasses, &class);
    }
    for class in ["low", "some", "unknown", "high"] {
        driver.apply(Watch::JobSets, &set_of_class(class, 1, class));
    }
    assert_eq!(driver.start(), ["high", "unknown", "some", "low"]);
}

#[test]
fn a_relist_wakes_sets_in_the_same_order_in_every_process() {
    let mut driver = Driver::new();
    let names: Vec<_> = (10..26).map(|n| format!("js{n}")).collect();
    for name in &names {
        let mut set = set(name, 1, 1);
        set["spec"]["managedBy"] = "example.com/other".into();
        driver.apply(Watch::JobSets, &set);
        driver.apply(Watch::Jobs, &child(&format!("{name}-w-0"), 1, Some(name)));
    }
    driver.start();
    driver.see(Watch::Jobs, ListStarted);
    driver.see(Watch::Jobs, ListEnded);
    assert_eq!(driver.start(), names);
}

#[test]
fn equal_templates_are_stored_once_and_unused_ones_dropped() {
    let mut driver = Driver::new();
    for n in 0..100 {
        driver.apply(Watch::JobSets, &set_of_class(&format!("same-{n}"), 1, "same"));
    }
    assert_eq!(driver.engine.cache.sizes().templates, 1);
    let template = |set| &driver.engine.tracker(set).unwrap().set().unwrap().spec.replicated_jobs[0].template;
    assert!(template("same-0").is_shared() && template("same-99").is_shared());
    for version in 1..1000 {
        driver.apply(Watch::JobSets, &set_of_class("edited", version, &format!("class-{version}")));
    }
    let kept = driver.engine.cache.sizes().templates;
    assert!(kept <= 20, "{kept}");
}

#[test]
fn an_unreadable_set_is_not_planned_until_it_is_mended() {
    let (mut driver, mut garbled) = (Driver::new(), set("js", 2, 1));
    garbled["spec"]["replicatedJobs"][0]["replicas"] = "many".into();
    driver.apply(Watch::JobSets, &set("js", 1, 1));
    driver.apply(Watch::JobSets, &garbled);
    assert_eq!(driver.start(), ["js"]);
    assert!(driver.open.is_empty());
    let [event] = &driver.events[..] else { panic!("{:?}", driver.events) };
    assert_eq!((event.reason.as_str(), &*event.set.name), ("UnreadableJobSet", "js"));
    assert!(event.note.contains(": spec.replicatedJobs[0].replicas: "), "{}", event.note);

    driver.apply(Watch::JobSets, &set("js", 3, 1));
    assert_eq!(driver.start(), ["js"]);
    assert!(!driver.open.is_empty());
}

#[test]
fn a_set_wakes_when_the_name_that_it_wants_is_freed() {
    let (mut driver, squatter) = (Driver::new(), child("js-w-0", 1, None));
    driver.apply(Watch::JobSets, &set("js", 1, 1));
    while !driver.start().is_empty() {
        while let Some(outgoing) = driver.open.pop() {
            let reply = match &outgoing.request {
                Request::CreateJob(_) => Reply::Refused(Refusal::AlreadyExists, String::new()),
                Request::GetJob(_) => outgoing.request.decode(squatter.to_string().as_bytes()),
                _ => driver.success(&outgoing),
            };
            driver.answer(outgoing, reply);
        }
    }
    assert!(driver.engine.cache.sizes().has_wanted_names);
    driver.see(Watch::Jobs, Deleted(&child("js-w-1", 3, None)));
    assert!(driver.start().is_empty());
    driver.see(Watch::Jobs, Deleted(&squatter));
    assert!(!driver.engine.cache.sizes().has_wanted_names);
    assert_eq!(driver.start(), ["js"]);
}
