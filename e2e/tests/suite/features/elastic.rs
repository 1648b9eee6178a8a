//! Changing `parallelism` and `completions` while a set runs.

use jobset_e2e::{Bed, Fate, JOBS, JOBSETS, Object};
use serde_json::json;

use super::{example, job_spec, resume, scale, suspend, until_running};

#[tokio::test]
async fn jobs_grow_and_shrink_and_keep_their_size_across_a_resume_and_a_restart() {
    let bed = Bed::new().await;
    bed.api.create(JOBSETS, &example("elastic")).await;
    let before = until_running(&bed, 4, |_| true).await;
    scale(&bed, "elastic", 3).await;
    let after = until_running(&bed, 6, |_| true).await;
    assert!(before.iter().all(|old| after.iter().any(|pod| pod.uid() == old.uid())));
    scale(&bed, "elastic", 1).await;
    until_running(&bed, 2, |pod| pod.pod_index() == 0 && pod.attempt() == (0, 0)).await;

    suspend(&bed, "elastic").await;
    scale(&bed, "elastic", 2).await;
    resume(&bed, "elastic").await;
    until_running(&bed, 4, |pod| pod.attempt().0 == 0).await;

    bed.end("elastic-workers-1", bed.api.get(JOBS, "elastic-workers-1").await.attempt(), Fate::exit(1)).await;
    until_running(&bed, 4, |pod| pod.attempt().0 == 1).await;
}

#[tokio::test]
async fn a_finished_index_stays_finished_and_one_held_back_starts_at_the_new_size() {
    let bed = Bed::new().await;
    let mut set = example("elastic");
    set["spec"]["replicatedJobs"][0]["replicas"] = 3.into();
    set["spec"]["indexPolicies"] = json!([{"replicatedJob": "workers", "maxActive": 1}]);
    job_spec(&mut set)["parallelism"] = 1.into();
    job_spec(&mut set)["completions"] = 1.into();
    bed.api.create(JOBSETS, &set).await;
    bed.end("elastic-workers-0", (0, 0), Fate::succeed()).await;
    bed.running("elastic-workers-1", (0, 0)).await;

    scale(&bed, "elastic", 2).await;
    let pods = until_running(&bed, 2, |pod| pod.job_index() == 1).await;
    bed.nodes.script(|_| Fate::succeed());
    for pod in pods {
        bed.nodes.set(&pod, Fate::succeed()).await;
    }
    bed.until_phase("elastic", "Completed").await;
    let sizes: Vec<_> = bed.api.list(JOBS).await.iter().map(|job| job.number("/spec/completions")).collect();
    assert_eq!(sizes, [1, 2, 2]);
    assert_eq!(bed.jobs.created().await.len(), 3);
}
