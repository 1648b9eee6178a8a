//! Two replicas and one Lease.

use jobset_e2e::{ADMIN_USER, Bed, Controller, ControllerOptions, Kind, Object, Setup, Signal};
use serde_json::Value;

use crate::binary::{flags, set};

pub(crate) const LEASES: Kind = Kind::namespaced("coordination.k8s.io", "v1", "leases");
pub(crate) const LEASE: &str = "6d4f6a47.jobset.x-k8s.io";

/// A leader, whose writes `Bed::writes` shows, and a standby, whose writes it does not.
async fn replicas(timing: &str) -> (Bed, Controller, Controller, Value) {
    let bed = Bed::with(Setup { start_controller: false, ..Setup::default() }).await;
    let namespace = bed.api.namespace.as_str();
    let config = Some(format!("leaderElection: {{resourceNamespace: {namespace}, {timing}}}"));
    let start = |kubeconfig| {
        let options =
            ControllerOptions { config: config.clone(), kubeconfig, ..flags(&["--leader-elect=true"]) };
        let replica = Controller::new(&bed.plane, Some(namespace), options);
        replica.start();
        replica
    };
    let leader = start(None);
    let lease = next_term(&bed, &Value::Null).await;
    let standby = start(Some(bed.plane.kubeconfig_text(&bed.plane.url(), &bed.plane.token(ADMIN_USER))));
    standby.ready().await;
    (bed, leader, standby, lease)
}

/// Waits until the Lease has a holder other than the one in `old`.
async fn next_term(bed: &Bed, old: &Value) -> Value {
    let holder = "/spec/holderIdentity";
    bed.until("a new leader", async || {
        let lease = bed.api.try_get(LEASES, LEASE).await.unwrap()?;
        (!["", old.text(holder)].contains(&lease.text(holder))).then_some(lease)
    })
    .await
}

#[tokio::test]
async fn a_standby_waits_and_takes_over_within_three_seconds_of_a_clean_stop() {
    let (bed, leader, _standby, lease) = replicas("leaseDuration: 60s, renewDeadline: 50s").await;
    // Frozen, the leader keeps its lease and does nothing, so any Job would be the standby's.
    leader.signal(Signal::SIGSTOP);
    bed.create(&set("first", 1)).await;
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    assert_eq!(bed.jobs.created().await.len(), 0);
    leader.signal(Signal::SIGCONT);
    bed.until_phase("first", "Running").await;

    assert!(leader.stop().await.success());
    let stopped = jiff::Timestamp::now();
    let lease = next_term(&bed, &lease).await;
    let handover = lease.time("/spec/acquireTime").unwrap().duration_since(stopped);
    assert!(handover.as_secs_f64() < 3.0, "{handover:?}");
    assert_eq!(lease["spec"]["leaseTransitions"], 1);

    bed.create(&set("second", 1)).await;
    bed.until_phase("second", "Running").await;
    assert_eq!(bed.jobs.created().await.len(), 2);
}

#[tokio::test]
async fn a_leader_that_was_frozen_past_its_lease_writes_nothing_and_ends() {
    let (bed, leader, standby, lease) =
        replicas("leaseDuration: 9s, renewDeadline: 8s, retryPeriod: 1s").await;
    bed.create(&set("before", 1)).await;
    bed.until_phase("before", "Running").await;
    leader.signal(Signal::SIGSTOP);
    let taken = next_term(&bed, &lease).await.time("/spec/acquireTime").unwrap();
    assert!(taken.duration_since(lease.time("/spec/renewTime").unwrap()).as_secs() >= 9);

    // The old leader wakes to a free Lease and to work that nobody else has done.
    assert!(standby.stop().await.success());
    bed.create(&set("meanwhile", 20)).await;
    let writes = bed.writes();
    leader.signal(Signal::SIGCONT);
    assert_eq!(leader.exited().await.code(), Some(1));
    assert!(leader.log().contains("lost the lease"), "{}", leader.log());
    assert_eq!(bed.jobs.created().await.len(), 1);
    assert_eq!(bed.writes(), writes);
}
