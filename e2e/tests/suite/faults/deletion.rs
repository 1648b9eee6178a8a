//! Sets that vanish in the middle of a restart, beside sets that must not notice.

use std::time::Duration;

use http::Method;
use jobset_e2e::{
    Bed, ControlPlane, Controller, ControllerOptions, EVENTS, Flow, Held, JOBS, JOBSETS, NAMESPACES, PODS,
    PlaneOptions, SERVICES, Setup,
};
use rand::Rng;
use rand::rngs::StdRng;
use tokio::time::sleep;

use super::drill::Drill;
use super::trial::{Trial, rounds};
use crate::story::FIRST;

/// Brings `gang` into its first restart, and holds the answer to the deletion of one of its two Jobs.
async fn in_mid_restart(trial: &Trial, drill: &Drill<'_>, namespace: &str, rng: &mut StdRng) -> Held {
    let run = drill.submit_gang().await;
    run.running(&["w-0", "w-1"], FIRST).await;
    let (path, mut left) = (format!("/namespaces/{namespace}/jobs/gang-"), rng.random_range(1..=2));
    let trap = trial.proxy.trap(move |call| {
        left -= u32::from(call.method == Method::DELETE && call.uri.path().contains(&path));
        left == 0
    });
    run.exit("w-0", FIRST, 1).await;
    tokio::time::timeout(jobset_e2e::PATIENCE, trap).await.expect("the restart never came to that step")
}

#[tokio::test]
async fn a_set_deleted_and_created_again_under_its_name() {
    for mut rng in rounds() {
        let trial = Trial::start().await;
        let (bed, drill) = (&trial.bed, Drill::new(&trial.bed));
        let twice = async {
            let held = in_mid_restart(&trial, &drill, &bed.api.namespace, &mut rng).await;
            // The controller goes on with the restart of the old set while the new one has the name.
            trial.proxy.watches(&["jobsets"], Flow::Stalled);
            bed.api.delete(JOBSETS, "gang").await;
            let catch_up = async {
                bed.until_set("gang", "the new one", |set| set["status"].is_null()).await;
                drop(held);
                sleep(Duration::from_secs(2)).await;
                trial.proxy.watches(&["jobsets"], Flow::Open);
            };
            tokio::join!(drill.gang(), catch_up);
        };
        tokio::join!(twice, drill.sweep(), drill.roles());
        trial.check().await;
    }
}

#[tokio::test]
async fn a_namespace_deleted_in_mid_restart() {
    // One controller serves both namespaces, so it needs a cluster of its own.
    let plane = ControlPlane::start(PlaneOptions::default()).await;
    for (round, mut rng) in rounds().enumerate() {
        let trial = Trial::prepare(plane.clone()).await;
        let options = ControllerOptions { kubeconfig: Some(trial.proxy.kubeconfig()), ..Default::default() };
        let controller = Controller::new(&plane, None, options);
        trial.launch(&controller).await;
        let namespace = format!("doomed-{round}-ns");
        let setup = Setup {
            plane: Some(plane.clone()),
            namespace: Some(namespace.clone()),
            start_controller: false,
            ..Setup::default()
        };

        let doomed = Bed::with(setup).await;
        let delete = async {
            let held = in_mid_restart(&trial, &Drill::new(&doomed), &namespace, &mut rng).await;
            doomed.api.delete(NAMESPACES, &namespace).await;
            drop(held);
            let is_gone =
                async || doomed.api.try_get(NAMESPACES, &namespace).await.unwrap().is_none().then_some(());
            doomed.until("the namespace to go", is_gone).await;
        };
        tokio::join!(delete, trial.play());
        for kind in [JOBSETS, JOBS, PODS, SERVICES, EVENTS] {
            let left = doomed.api.list(kind).await;
            assert!(left.is_empty(), "{left:?}");
        }
        drop(doomed);

        // A set that the controller had not forgotten would be tried again every 3 s.
        let requests = || trial.proxy.count(|one| one.call.uri.path().contains(&namespace));
        let falls_silent = async || {
            let before = requests();
            sleep(Duration::from_secs(4)).await;
            (requests() == before).then_some(())
        };
        trial.bed.until("the controller to forget the namespace", falls_silent).await;
        assert!(!controller.log().contains("panicked"));
    }
}
