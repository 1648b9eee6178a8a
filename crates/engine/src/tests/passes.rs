//! Passes: their limits, their ends, and what one set can do to another.

use super::*;

/// A driver in the midst of a pass that creates 100 Jobs.
fn creating() -> Driver {
    let mut driver = Driver::new();
    driver.apply(Watch::JobSets, &set("js", 1, 100));
    driver.run_until_jobs_are_created();
    driver.ended.clear();
    driver
}

#[test]
fn a_standby_plans_nothing() {
    let mut driver = Driver::standby();
    driver.apply(Watch::JobSets, &set("js", 1, 1));
    for &watch in Watch::ALL {
        driver.see(watch, WatchEvent::ListEnded);
    }
    assert!(driver.start().is_empty());
    driver.wait(Duration::from_secs(60));
    driver.engine.take_over(driver.now);
    assert_eq!(driver.start(), ["js"]);
    assert!(driver.metrics.contains(&Metric::Waited(Duration::ZERO)), "{:?}", driver.metrics);
}

#[test]
fn passes_are_limited_and_a_set_has_one_at_a_time() {
    let mut driver = Driver::new();
    for n in 0..20 {
        driver.apply(Watch::JobSets, &set(&format!("js{n}"), 1, 1));
    }
    assert_eq!((driver.start().len(), driver.engine.passes_under_way()), (16, 16));
    driver.engine.wake(&"js0".into(), driver.now);
    while driver.ended.is_empty() {
        // The newest first, so that js0 is still waiting.
        let outgoing = driver.open.pop().unwrap();
        let reply = driver.success(&outgoing);
        driver.answer(outgoing, reply);
    }
    assert_eq!(driver.start(), ["js16"]);
}

#[test]
fn open_requests_are_shared_among_the_passes() {
    let mut driver = creating();
    let open_for = |driver: &Driver, name: &str| {
        driver.open.iter().filter(|outgoing| outgoing.set.metadata.name.as_deref() == Some(name)).count()
    };
    assert_eq!(open_for(&driver, "js"), 32);
    driver.apply(Watch::JobSets, &set("other", 1, 100));
    assert_eq!(driver.start(), ["other"]);
    for _ in 0..32 {
        driver.accept_oldest();
    }
    assert_eq!(open_for(&driver, "js"), 16);
    assert!((1..=16).contains(&open_for(&driver, "other")));
}

#[test]
fn an_undisturbed_pass_sends_everything() {
    let mut driver = creating();
    assert_eq!(driver.accept_all(), 100);
    assert!(!driver.ended[0].was_cut_short && !driver.ended[0].failed);
}

#[test]
fn a_pass_is_cut_short_by_time_an_edit_a_deletion_or_a_stop() {
    type Disturbance = fn(&mut Driver);
    let cases: [(Disturbance, &[&str]); 4] = [
        (|driver| driver.wait(Duration::from_millis(501)), &["js"]),
        (|driver| driver.apply(Watch::JobSets, &set("js", 999, 50)), &["js"]),
        (|driver| driver.see(Watch::JobSets, WatchEvent::Deleted(&set("js", 999, 100))), &[]),
        (|driver| driver.engine.stop(), &[]),
    ];
    for (case, (disturb, planned_again)) in cases.into_iter().enumerate() {
        let mut driver = creating();
        disturb(&mut driver);
        assert!(driver.accept_all() <= 32, "case {case}");
        assert!(driver.ended[0].was_cut_short, "case {case}");
        assert_eq!(driver.start(), planned_again, "case {case}");
    }
}

#[test]
fn time_does_not_cut_a_pass_that_has_got_nowhere() {
    let mut driver = creating();
    driver.wait(Duration::from_secs(60));
    while let Some(outgoing) = driver.open.pop() {
        driver.answer(outgoing, Reply::Failed("timed out".into()));
    }
    assert!(!driver.ended[0].was_cut_short && driver.ended[0].failed);
}

#[test]
fn a_panic_stops_one_pass_and_that_set_is_tried_again_later() {
    for broken in [PANICS_IN_PLAN, PANICS_IN_SETTLE] {
        let mut driver = Driver::new();
        driver.apply(Watch::JobSets, &set(broken, 1, 1));
        driver.apply(Watch::JobSets, &set("sound", 1, 1));
        let mut created = 0;
        while !driver.start().is_empty() {
            driver.open.sort_by_key(|outgoing| outgoing.pass);
            created += driver.accept_all();
        }
        assert!(created >= 1 && driver.engine.passes_under_way() == 0);
        for end in &driver.ended {
            let is_broken = &*end.set == broken;
            assert_eq!((end.failed, end.panic.is_some()), (is_broken, is_broken), "{end:?}");
        }
        assert!(!driver.engine.tracker("sound").unwrap().is_childless());
        driver.wait(Duration::from_secs(1));
        assert!(driver.start().contains(&broken.to_owned()));
    }
}

#[test]
fn a_deadline_on_the_wall_clock_becomes_an_alarm_on_the_other() {
    let (mut driver, mut expiring) = (Driver::new(), set("js", 1, 0));
    expiring["spec"]["ttlSecondsAfterFinished"] = 90.into();
    expiring["status"] = json!({"terminalState": "Completed", "conditions": [{
        "type": "Completed", "status": "True", "reason": "AllJobsCompleted", "message": "",
        "lastTransitionTime": "2030-01-01T00:00:00Z",
    }]});
    driver.apply(Watch::JobSets, &expiring);
    let mut waited = Duration::ZERO;
    while !driver.open.iter().any(|outgoing| matches!(outgoing.request, Request::DeleteSet(_))) {
        driver.accept_all();
        if driver.start().is_empty() {
            let wait = driver.engine.next_alarm().unwrap() - driver.now.uptime;
            driver.wait(wait);
            waited += wait;
        }
    }
    assert_eq!(waited, Duration::from_secs(90));
}
