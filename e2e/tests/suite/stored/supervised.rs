//! A supervised set in the middle of a restart of processes.

use jobset_e2e::supervisor::Agent;
use jobset_e2e::{Fate, Object};
use serde_json::Value;

use super::capture::save;
use super::fixtures;
use super::resume::restore_into;
use crate::story::*;
use crate::supervisor::{bed_in, manifest, start_agent, start_agents, until_attempt};

const SPEC: &str = r"
    supervisor:
      container: main
      stopGraceSeconds: 2000000000
      progress: {outputPattern: 'step \d+', everySeconds: 2000000000, firstWithinSeconds: 2000000000, per: Job, dumpSignal: SIGUSR1}";

#[tokio::test]
#[ignore = "writes a fixture"]
async fn capture() {
    let bed = bed_in("stored-0-2-0-supervised").await;
    bed.controller.start();
    let mut set = manifest("js", 4, SPEC);
    set["spec"]["failurePolicy"]["rules"][0]["action"] = "RestartReplicatedJobAndIgnoreMaxRestarts".into();
    let mut other = set["spec"]["replicatedJobs"][0].clone();
    (other["name"], other["replicas"]) = ("v".into(), 1.into());
    set["spec"]["replicatedJobs"][0]["replicas"] = 2.into();
    set["spec"]["replicatedJobs"].as_array_mut().unwrap().push(other);
    bed.create(&set.to_string()).await;
    let [first, second] = start_agents(&bed, FIRST).await;
    let solo = Agent::start(&bed.api, &bed.running("js-v-0", FIRST).await).await;
    until_attempt(&bed, [&first, &second, &solo], 0).await;
    first.run("exit 1");
    until_attempt(&bed, [&first, &second, &solo], 1).await;

    bed.nodes.set(&second.pod, Fate::PREEMPT).await;
    bed.running("js-w-1", (0, 1)).await;
    solo.call("(trap '' TERM; while [ -e input ]; do sleep 0.2; done) & sleep 0.5").await;
    solo.run("exit 7");
    save(&bed, "supervised", |set| set.items("/status/supervisor/restarting").len() == 2).await;
}

#[tokio::test]
async fn processes_go_on_from_their_attempts_once_the_replaced_job_is_there() {
    for objects in fixtures("supervised") {
        let bed = bed_in(objects[0].text("/metadata/namespace")).await;
        // The stored Jobs hold the address and the certificate of another install, so they get this one's.
        bed.controller.start();
        bed.create(&manifest("probe", 1, "{}").to_string()).await;
        let env = "/spec/template/spec/containers/0/env";
        let probe = bed.until_job("probe-w-0", "it exists", |_| true).await;
        bed.controller.kill();
        let mut objects = objects.clone();
        for job in &mut objects[1..] {
            *job.pointer_mut(env).unwrap() = probe.items(env).into();
        }
        restore_into(&bed, &objects).await;

        let solo = Agent::start(&bed.api, &bed.running("js-v-0", FIRST).await).await;
        let (kept, replaced) = (start_agent(&bed, 0, FIRST).await, start_agent(&bed, 1, (0, 1)).await);
        until_attempt(&bed, [&solo, &kept, &replaced], 2).await;
        let is_settled = |set: &Value| set.pointer("/status/supervisor/restarting").is_none();
        let set = bed.until_set("js", "no restart under way", is_settled).await;
        assert_has(&set["status"], "{restarts: 0, totalRestarts: 3, restartsRemaining: 18}");
        assert_eq!(bed.attempts("js-w-1").await, [(0, 1)]);
    }
}
