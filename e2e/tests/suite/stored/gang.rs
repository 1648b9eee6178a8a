//! A set with `spec.scheduling`, of which one Job has finished and one has been restarted.

use jobset_e2e::{Fate, Object, Setup};

use super::capture::{bed_with, save};
use super::fixtures;
use super::resume::{assert_created, restore_with};
use crate::gangs::{POD_GROUPS, plane};
use crate::story::*;

async fn setup() -> Setup {
    Setup { plane: Some(plane().await), ..Setup::default() }
}

#[tokio::test]
#[ignore = "writes a fixture"]
async fn capture() {
    let spec = "
        failurePolicy: {maxRestarts: 2, rules: [{name: job, action: RestartJob}]}
        scheduling:
          replicatedJobs:
          - {targetReplicatedJobs: [lead, w], schedulingConstraints: {topology: [{key: rack}]}, disruptionMode: {all: {}}}
          - {targetReplicatedJobs: [side], job: {schedulingPolicy: {gang: {minCount: 1}},
             resourceClaims: [{name: a, resourceClaimName: a}, {name: b, resourceClaimTemplateName: b}]}}";
    let bed = bed_with("gang", setup().await).await;
    submit(
        &bed,
        [
            replicated_job("lead", 1).job("ttlSecondsAfterFinished: 0"),
            replicated_job("w", 2),
            replicated_job("side", 1),
        ],
        spec,
    )
    .await;
    bed.end("js-lead-0", FIRST, Fate::succeed()).await;
    bed.until("its Job to expire", async || (bed.jobs.live().len() == 3).then_some(())).await;
    bed.end("js-w-0", FIRST, Fate::exit(1)).await;
    save(&bed, "gang", |set| set["status"]["totalRestarts"] == 1).await;
}

#[tokio::test]
async fn its_groups_keep_their_names_and_leave_out_what_has_finished() {
    for objects in fixtures("gang") {
        let bed = restore_with(&objects, setup().await).await;
        bed.running("js-w-0", (0, 1)).await;
        for (job, pods) in [("js-w-1", 2), ("js-side-0", 1)] {
            let stored = objects.iter().find(|object| object.name() == job).unwrap();
            let name = format!("js-{}", stored.annotation("scheduling.k8s.io/group-template-name"));
            assert_eq!(
                bed.api.get(POD_GROUPS, &name).await.number("/spec/schedulingPolicy/gang/minCount"),
                pods
            );
        }
        assert_created(&bed, &[("js-w-0", (0, 1))]).await;
    }
}
