//! Single stories of a supervised set, in which the order or the timing matters.

use fastrand::Rng;
use jobset_protocol::Progress;
use serde_json::{Value, json};

use super::agent::Agent;
use super::{Run, TICK};
use crate::manifest::yaml;
use crate::steps;

const POLICY: &str = "
    supervisor: {progress: {everySeconds: 20}}
    job: {backoffLimit: 100}
    failurePolicy:
      maxRestarts: 10
      backoff: {maxSeconds: 0}
      rules:
      - {name: free, action: RestartJobSetAndIgnoreMaxRestarts, onPodFailureReasons: [Disrupted]}
      - {name: fatal, action: FailJobSet, onExitCodes: {operator: In, values: [42]}}
      - {name: alone, action: RestartJob, onExitCodes: {operator: In, values: [7]}}";

impl Run {
    fn start(size: &str, edits: &str) -> Self {
        let mut spec = yaml(POLICY).unwrap();
        json_patch::merge(&mut spec, &yaml(edits).unwrap());
        let mut run = Self::of(size, spec, true, Rng::with_seed(0));
        run.wait(3);
        run
    }

    fn wait(&mut self, seconds: i128) {
        (0..seconds * 1000 / TICK.as_millis()).for_each(|_| self.tick());
    }

    fn step(&mut self, step: &str) {
        steps::run(&mut self.case, step).unwrap();
    }

    fn agent(&mut self, pod: &str) -> &mut Agent {
        let pod = steps::find(&self.case, "pod", pod).unwrap();
        self.agents.get_mut(&pod.uid).unwrap()
    }

    fn exit(&mut self, pod: &str, code: u8) {
        let now = self.case.cluster.server.now;
        self.agent(pod).exit(code, now);
    }

    fn attempts(&self) -> Vec<u64> {
        self.agents.values().filter_map(Agent::running).collect()
    }

    /// Each failure's pod and rule, and how many restarts have been charged.
    #[track_caller]
    fn assert_verdicts(&self, records: &[(&str, Option<&str>)], charged: u64) {
        let status = self.case.status();
        let record = |record: &Value| json!([record["pod"], record["rule"]]);
        let found: Vec<_> = status["failures"].as_array().into_iter().flatten().map(record).collect();
        let expected: Vec<_> =
            records.iter().map(|(pod, rule)| json!([format!("js-{pod}-aaaaa"), rule])).collect();
        assert_eq!((found, &status["restartsRemaining"]), (expected, &json!(10 - charged)), "{status:#}");
    }
}

/// Rank 0 logs. The other printed a banner long ago.
fn one_rank_logs(size: &str, quiet: &str) -> Run {
    let mut run = Run::start(size, "{}");
    run.agent("w-0-0").set_progress(Progress::Moving);
    run.agent(quiet).set_progress(Progress::Stalled);
    run.wait(40);
    run
}

#[test]
fn the_end_of_the_rank_that_logs_gives_the_others_their_time() {
    for (size, quiet) in [("w=1x2", "w-0-1"), ("w=2", "w-1-0")] {
        let mut run = one_rank_logs(size, quiet);
        run.exit("w-0-0", 0);
        run.wait(1);
        run.step("exit w-0-0 0");
        run.wait(17);
        run.assert_verdicts(&[], 0);
        run.wait(10);
        assert_eq!(run.case.status()["failures"][0]["podReason"], "Stalled", "{size}");
    }
}

#[test]
fn a_restart_of_the_rank_that_logs_is_no_stall() {
    let mut run = one_rank_logs("w=2", "w-1-0");
    run.exit("w-0-0", 7);
    run.wait(15);
    run.assert_verdicts(&[("w-0-0", Some("alone"))], 1);
}

#[test]
fn a_rank_that_logs_while_it_saves_a_checkpoint_is_no_stall() {
    let mut run = one_rank_logs("w=2", "w-1-0");
    run.step("linger w-0-0");
    run.step("evict w-0-0 PreemptionByScheduler");
    run.wait(25);
    assert_eq!(run.attempts(), [0, 0]);
    run.step("exit w-0-0-a 143");
    run.wait(10);
    run.assert_verdicts(&[("w-0-0", Some("free"))], 0);
}

#[test]
fn the_first_exit_is_the_cause_though_a_new_leader_hears_of_it_last() {
    let mut run = Run::start("w=2", "{}");
    run.change_leader();
    run.agents.values_mut().for_each(|agent| agent.is_cut_off = true);
    run.exit("w-0-0", 42);
    run.wait(8);
    run.exit("w-1-0", 1);
    for pod in ["w-1-0", "w-0-0"] {
        run.agent(pod).is_cut_off = false;
        run.wait(2);
    }
    let status = run.case.status();
    assert_eq!([&status["terminalState"], &status["failures"][0]["rule"]], ["Failed", "fatal"], "{status:#}");
}

#[test]
fn a_pod_that_is_lost_before_a_new_leader_hears_it_is_judged() {
    let mut run = Run::start("w=2", "{}");
    run.change_leader();
    run.step("evict w-0-0 PreemptionByScheduler");
    run.settle();
    run.wait(20);
    run.assert_verdicts(&[("w-0-0", Some("free"))], 0);
    assert_eq!(run.attempts(), [1, 1]);
}

#[test]
fn exits_are_judged_after_a_suspension_that_the_job_controller_missed() {
    let mut run = Run::start("w=2", "{}");
    for step in
        ["job-controller stops", "patch set {spec: {suspend: true}}", "patch set {spec: {suspend: false}}"]
    {
        run.step(step);
        run.wait(2);
    }
    run.step("job-controller starts");
    run.wait(10);
    run.assert_verdicts(&[], 0);
    run.exit("w-0-0", 42);
    run.wait(5);
    assert_eq!(run.case.status()["terminalState"], "Failed");
}

#[test]
fn scaling_down_and_up_loses_no_pod() {
    let mut run = Run::start("w=1x3", "{}");
    for pods in [2, 3] {
        let mut jobs = run.case.set().unwrap().spec["replicatedJobs"].clone();
        json_patch::merge(
            &mut jobs[0]["template"]["spec"],
            &json!({"parallelism": pods, "completions": pods}),
        );
        run.step(&format!("patch set {}", json!({"spec": {"replicatedJobs": jobs}})));
        run.wait(5);
        assert_eq!(run.attempts(), vec![0; pods]);
    }
    run.assert_verdicts(&[], 0);
}

#[test]
fn a_pod_that_is_lost_during_a_backoff_costs_nothing_more() {
    let mut run = Run::start("w=2", "failurePolicy: {backoff: {initialSeconds: 20, maxSeconds: 20}}");
    for _ in 0..2 {
        run.exit("w-0-0", 1);
        run.wait(5);
    }
    assert_eq!(run.attempts(), [0; 0]);
    run.step("delete pod w-0-0");
    run.wait(25);
    run.assert_verdicts(&[("w-0-0", None), ("w-0-0", None)], 2);
    assert_eq!(run.attempts(), [2, 2]);
}

#[test]
fn a_new_pod_that_does_not_start_holds_up_its_peers_for_a_minute() {
    let mut run = Run::start("w=2", "{}");
    run.step("kubelets hold");
    run.step("evict w-0-0 PreemptionByScheduler");
    run.wait(55);
    assert_eq!(run.attempts(), [0; 0]);
    run.wait(10);
    assert_eq!(run.attempts(), [1]);
}

#[test]
fn a_worker_that_dies_after_rank_0_has_succeeded_leaves_its_job_time_to_complete() {
    let mut run = Run::start("w=1x2", "{}");
    run.exit("w-0-0", 0);
    run.exit("w-0-1", 1);
    run.wait(10);
    assert_eq!(run.case.status()["totalRestarts"].as_u64().unwrap_or(0), 0);
    run.wait(10);
    run.assert_verdicts(&[("w-0-1", None)], 1);
}

#[test]
fn an_agent_that_is_killed_beside_another_container_is_a_failure() {
    let containers = "[{name: main, image: a, command: [train]}, {name: helper, image: b}]";
    let mut run = Run::start("w=2", &format!("pod: {{containers: {containers}}}"));
    run.step("exit w-0-0 137 {container: main, reason: OOMKilled}");
    run.wait(10);
    run.assert_verdicts(&[("w-0-0", None)], 1);
    assert_eq!(
        (&run.case.status()["failures"][0]["podReason"], run.attempts()),
        (&json!("OOMKilled"), vec![1, 1])
    );
}

#[test]
fn processes_that_hold_kueues_quota_do_not_wait_for_a_job_in_its_queue() {
    let mut run = Run::start("w=2", "w: {template: {metadata: {labels: {kueue.x-k8s.io/queue-name: q}}}}");
    run.step("patch job w-0 {spec: {suspend: false}}");
    run.step("patch job w-1 {spec: {suspend: false}}");
    run.wait(3);
    run.step("evict w-0-0 PreemptionByScheduler");
    run.wait(10);
    assert_eq!(run.attempts(), [1]);
}

#[test]
fn a_process_that_one_new_job_depends_on_waits_for_no_other() {
    let mut run = Run::start("store=1 lead=1 work=1", "work: {dependsOn: [{name: store, status: Ready}]}");
    run.step("patch pod store-0-0 {status: {conditions: [{type: Ready, status: 'False'}]}}");
    // As a gang scheduler holds lead until work is there.
    run.step("kubelets hold");
    run.step("evict lead-0-0,work-0-0 PreemptionByScheduler");
    run.wait(10);
    assert_eq!(run.attempts(), [1]);
}
