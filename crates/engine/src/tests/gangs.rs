//! When the watches on Workloads and PodGroups start, and which sets they wake.

use super::*;
use crate::WatchEvent::{ListEnded, Unavailable};

fn gang(name: &str, scheduler: &str) -> Value {
    let mut set = set(name, 1, 1);
    set["spec"]["scheduling"] = json!({});
    set["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["spec"]["schedulerName"] =
        scheduler.into();
    set
}

fn started_by(driver: &mut Driver, set: &Value) -> Vec<Watch> {
    driver.apply(Watch::JobSets, set);
    let outputs = std::iter::from_fn(|| driver.engine.next_output());
    outputs
        .filter_map(|output| if let Output::StartWatch(watch) = output { Some(watch) } else { None })
        .collect()
}

#[test]
fn even_a_standby_starts_each_watch_once_and_only_for_a_set_that_needs_it() {
    let (mut driver, mut elsewhere) = (Driver::standby(), gang("elsewhere", "volcano"));
    elsewhere["spec"]["managedBy"] = "example.com/other".into();
    for (set, expected) in [
        (set("plain", 1, 1), &[][..]),
        (elsewhere, &[]),
        (gang("a", "volcano"), &[Watch::VolcanoPodGroups]),
        (gang("b", "volcano"), &[]),
        (gang("c", "scheduler-plugins-scheduler"), &[Watch::CoschedulingPodGroups]),
        (gang("d", "default-scheduler"), &[Watch::Workloads, Watch::PodGroups]),
    ] {
        assert_eq!(started_by(&mut driver, &set), expected);
    }
}

#[test]
fn a_kind_stays_listed_when_nodes_cannot_be_read() {
    let mut driver = Driver::new();
    driver.see(Watch::VolcanoPodGroups, ListEnded);
    driver.see(Watch::Nodes, Unavailable);
    driver.apply(Watch::JobSets, &gang("js", "volcano"));
    driver.start();
    assert!(
        driver.open.iter().any(|outgoing| outgoing.call().path.ends_with("/podgroups")),
        "{:?}",
        driver.open
    );
}
