//! Which sets a Node's event wakes.

use super::*;
use crate::WatchEvent::{Applied, Deleted, ListEnded, ListStarted, Unavailable};

fn node(name: &str, ready: &str) -> Value {
    json!({"metadata": {"name": name}, "status": {"conditions": [{"type": "Ready", "status": ready}]}})
}

fn pod(set: &str, name: &str, version: u32, node: Option<&str>) -> Value {
    let mut pod = child(name, version, Some(set));
    pod["spec"]["nodeName"] = node.into();
    pod
}

/// Set `a` has two pods on `n1`, `b` one there and one on `n2`, and `c` one that is not scheduled.
/// Another controller manages them, so that a pass ends at once.
fn cluster() -> Driver {
    let mut driver = Driver::new();
    for name in ["a", "b", "c"] {
        let mut set = set(name, 1, 1);
        set["spec"]["managedBy"] = "example.com/other".into();
        set["status"] = json!({"phase": "Running"});
        driver.apply(Watch::JobSets, &set);
    }
    for name in ["n1", "n2", "n3"] {
        driver.apply(Watch::Nodes, &node(name, "True"));
    }
    for (set, name, node) in [
        ("a", "a0", Some("n1")),
        ("a", "a1", Some("n1")),
        ("b", "b0", Some("n1")),
        ("b", "b1", Some("n2")),
        ("c", "c0", None),
    ] {
        driver.apply(Watch::Pods, &pod(set, name, 1, node));
    }
    driver.start();
    driver
}

/// The sets that wake when this node is lost and comes back.
fn woken_by(driver: &mut Driver, name: &str) -> Vec<String> {
    driver.start();
    driver.apply(Watch::Nodes, &node(name, "Unknown"));
    driver.apply(Watch::Nodes, &node(name, "True"));
    driver.start()
}

#[test]
fn a_node_wakes_the_sets_that_have_a_pod_on_it_for_as_long_as_they_do() {
    let mut driver = cluster();
    assert_eq!(woken_by(&mut driver, "n1"), ["a", "b"]);
    assert_eq!(woken_by(&mut driver, "n2"), ["b"]);
    assert!(woken_by(&mut driver, "n3").is_empty());

    driver.apply(Watch::Pods, &pod("c", "c0", 2, Some("n3")));
    driver.apply(Watch::Pods, &pod("c", "c0", 3, Some("n3")));
    assert_eq!(woken_by(&mut driver, "n3"), ["c"]);
    driver.see(Watch::Pods, Deleted(&pod("c", "c0", 4, Some("n3"))));
    assert!(woken_by(&mut driver, "n3").is_empty());

    driver.see(Watch::Pods, Deleted(&pod("a", "a0", 2, Some("n1"))));
    assert_eq!(woken_by(&mut driver, "n1"), ["a", "b"]);
    driver.apply(Watch::Pods, &child("a1", 2, None));
    assert_eq!(woken_by(&mut driver, "n1"), ["b"]);
}

#[test]
fn a_heartbeat_wakes_nothing() {
    let (mut driver, mut beat) = (cluster(), node("n1", "True"));
    beat["status"]["conditions"][0]["lastHeartbeatTime"] = "2030-01-01T00:00:00Z".into();
    driver.apply(Watch::Nodes, &beat);
    assert!(driver.start().is_empty());
}

#[test]
fn a_relist_of_pods_hides_no_node() {
    let mut driver = cluster();
    for event in [ListStarted, ListStarted, Applied(&pod("b", "b0", 1, Some("n1")))] {
        driver.see(Watch::Pods, event);
    }
    assert_eq!(woken_by(&mut driver, "n1"), ["a", "b"]);
    driver.see(Watch::Pods, ListEnded);
    assert_eq!(woken_by(&mut driver, "n1"), ["b"]);
}

#[test]
fn a_node_that_a_relist_leaves_out_is_gone_but_not_one_that_does_not_decode() {
    let (mut driver, mut garbled) = (cluster(), node("n1", "True"));
    garbled["spec"]["taints"] = "many".into();
    for event in [ListStarted, Applied(&garbled), Applied(&node("n3", "True"))] {
        driver.see(Watch::Nodes, event);
    }
    driver.start();
    driver.see(Watch::Nodes, ListEnded);
    assert_eq!(driver.start(), ["b"]);
}

#[test]
fn losing_the_right_to_read_nodes_wakes_each_set_once() {
    let mut driver = cluster();
    for woken in [&["a", "b", "c"][..], &[]] {
        driver.see(Watch::Nodes, ListStarted);
        driver.see(Watch::Nodes, Unavailable);
        assert_eq!(driver.start(), woken);
    }
}
