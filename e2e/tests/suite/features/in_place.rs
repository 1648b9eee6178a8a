//! In-place restart with the real controller and a real sidecar agent for each simulated pod.

use std::collections::BTreeMap;

use jobset_e2e::{Bed, Fate, JOBSETS, Object, PODS};
use serde_json::{Value, json};

use super::{
    agent_process::{ATTEMPT, Agent, Launch, RESTART_CODE},
    example, job_spec, resume, scale, suspend, until_running,
};

const SET: &str = "in-place";
const FIRST_JOB: &str = "in-place-workers-0";

/// Two Jobs of one pod each, and the kubelet's part in running their agents.
struct Run {
    agents: BTreeMap<String, Agent>,
    bed: Bed,
}

impl Run {
    async fn create(mut policy: Value) -> Self {
        let mut set = example(SET);
        policy["restartStrategy"] = "InPlaceRestart".into();
        set["spec"]["failurePolicy"] = policy;
        job_spec(&mut set)["parallelism"] = 1.into();
        job_spec(&mut set)["completions"] = 1.into();
        let bed = Bed::new().await;
        bed.api.create(JOBSETS, &set).await;
        Self { agents: BTreeMap::new(), bed }
    }

    async fn started(policy: Value) -> Self {
        let mut run = Self::create(policy).await;
        run.until_working(2, 0).await;
        run
    }

    /// Starts a pod's agent, or restarts it as after a crash of its worker.
    fn start(&mut self, pod: &Value) {
        self.agents.remove(pod.name());
        self.agents.insert(pod.name().into(), Launch::sidecar(SET, pod.name()).start(&self.bed));
    }

    async fn crash(&mut self) {
        let pod = self.bed.until_pod("running", |pod| pod.job() == FIRST_JOB && pod.is_running()).await;
        self.start(&pod);
    }

    /// Keeps an agent running in each pod until all `count` are past the barrier of `attempt`.
    async fn until_working(&mut self, count: usize, attempt: i32) -> Value {
        let Self { agents, bed } = self;
        let probe = async || {
            let mut pods = bed.pods.live();
            pods.retain(|pod| pod.is_running());
            agents.retain(|name, agent| {
                agent.process.exit_status().is_none() && pods.iter().any(|pod| pod.name() == name)
            });
            let mut working = 0;
            for pod in &pods {
                let agent = agents
                    .entry(pod.name().into())
                    .or_insert_with(|| Launch::sidecar(SET, pod.name()).start(bed));
                working += usize::from(
                    pod.annotation(ATTEMPT) == attempt.to_string() && agent.barrier_is_down().await,
                );
            }
            (working == count).then_some(())
        };
        bed.until(&format!("{count} pods at work in attempt {attempt}"), probe).await;
        let set = bed.api.get(JOBSETS, SET).await;
        assert_eq!(set["status"]["currentInPlaceRestartAttempt"], attempt);
        assert!(!set.is("Failed"), "{}", set["status"]);
        set
    }

    async fn crash_past_the_budget(&mut self) {
        self.crash().await;
        let set = self.bed.until_phase(SET, "Failed").await;
        assert_eq!(set.condition("Failed")["reason"], "ReachedMaxRestarts");
        let record = set.items("/status/failures").last().unwrap();
        assert_eq!([&record["job"], &record["reason"]], [FIRST_JOB, "InPlaceRestart"]);
    }
}

#[tokio::test]
async fn workers_restart_together_in_their_pods_until_the_budget_is_spent() {
    let mut run = Run::create(json!({"maxRestarts": 1})).await;
    let pods = until_running(&run.bed, 2, |_| true).await;
    let [first, second] = [pods[0].name(), pods[1].name()];
    run.start(&pods[0]);
    run.bed.until_pod("at attempt 0", |pod| pod.annotation(ATTEMPT) == "0").await;
    assert_eq!(run.agents[first].get("/").await, None);
    run.until_working(2, 0).await;

    run.start(&pods[0]);
    assert_eq!(run.agents.get_mut(second).unwrap().exit_code().await, RESTART_CODE);
    assert_eq!(run.agents[first].get("/").await, None, "the barrier holds until the second pod is back");
    run.bed.controller.start();
    let set = run.until_working(2, 1).await;
    assert_eq!(set["status"]["previousInPlaceRestartAttempt"], 0);
    assert_eq!(set["status"]["restarts"], 0);
    assert_eq!(run.bed.pods.created().await.len(), 2);

    run.crash_past_the_budget().await;
}

#[tokio::test]
async fn a_resume_and_a_scale_up_are_free_and_a_crash_is_not() {
    let mut run = Run::started(json!({"maxRestarts": 0})).await;
    suspend(&run.bed, SET).await;
    resume(&run.bed, SET).await;
    run.until_working(2, 1).await;
    scale(&run.bed, SET, 2).await;
    run.until_working(4, 2).await;
    run.crash_past_the_budget().await;
}

#[tokio::test]
async fn a_budget_raised_in_mid_run_counts() {
    let mut run = Run::started(json!({"maxRestarts": 0})).await;
    run.bed.edit(SET, json!({"failurePolicy": {"maxRestarts": 1}})).await;
    run.crash().await;
    run.until_working(2, 1).await;
    run.crash_past_the_budget().await;
}

#[tokio::test]
async fn a_pod_that_has_succeeded_cannot_rejoin_so_the_jobs_are_recreated() {
    let mut run = Run::started(json!({"maxRestarts": 1})).await;
    run.bed.end("in-place-workers-1", (0, 0), Fate::succeed()).await;
    run.bed.until_set(SET, "one Job done", |set| set.replicated_job("workers")["succeeded"] == 1).await;
    run.crash().await;
    until_running(&run.bed, 2, |pod| pod.attempt().0 == 1).await;
    run.until_working(2, 1).await;
    run.crash_past_the_budget().await;
}

#[tokio::test]
async fn a_job_restarted_for_free_takes_the_other_pods_along_for_free() {
    let rule = json!({"name": "free", "action": "RestartJobAndIgnoreMaxRestarts"});
    let mut run = Run::started(json!({"maxRestarts": 0, "rules": [rule]})).await;
    run.bed.api.patch(jobset_e2e::JOBS, FIRST_JOB, json!({"spec": {"activeDeadlineSeconds": 0}})).await;
    run.bed.running(FIRST_JOB, (0, 1)).await;
    run.until_working(2, 1).await;
    assert_eq!(run.bed.pods.created().await.len(), 3);
    run.crash_past_the_budget().await;
}

#[tokio::test]
async fn a_malformed_attempt_is_reported_and_freezes_nothing() {
    let mut run = Run::create(json!({"maxRestarts": 0})).await;
    let pods = until_running(&run.bed, 2, |_| true).await;
    run.bed.api.patch(PODS, pods[0].name(), json!({"metadata": {"annotations": {ATTEMPT: "soon"}}})).await;
    let names_the_pod =
        |event: &Value| event["type"] == "Warning" && event.text("/note").contains(pods[0].name());
    run.bed.until("a Warning", async || run.bed.events(SET).await.into_iter().find(names_the_pod)).await;
    run.until_working(2, 0).await;
}
