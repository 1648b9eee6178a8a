//! The supervisor in real containers. `drill` has it under preemption, eviction and a cut link.

use std::sync::Arc;

use jobset_e2e::{JOBSETS, NAMESPACES, Object, PODS, yaml};
use serde_json::{Value, json};

use crate::site::{Site, replicated_job, variable};

/// Runs the lines that are written to `/tmp/input`. The nodes share one kernel, and so one uptime.
const SCRIPT: &str = r#"
    trap 'exit 143' TERM
    [ -p /tmp/input ] || mkfifo /tmp/input
    read -r uptime _ </proc/uptime
    echo "started ${JOBSET_ATTEMPT:-$ATTEMPT} $uptime"
    while read -r line; do eval "$line"; done <>/tmp/input"#;

const POLICY: &str = "
    supervisor: {maxProcessRestartsInARow: 100}
    failurePolicy:
      maxRestarts: 20
      backoff: {maxSeconds: 0}
      rules:
      - {name: disrupted, action: RestartJobSetAndIgnoreMaxRestarts, onPodFailureReasons: [Disrupted]}
      - {name: fatal, action: FailJobSet, onExitCodes: {operator: In, values: [42]}}
      - {name: alone, action: RestartJob, onExitCodes: {operator: In, values: [7]}}";

/// A set of Jobs of one pod each, in pods as locked down as they can be.
pub(crate) struct Supervised<'a> {
    site: &'a Site,
    name: &'a str,
    jobs: u32,
}

impl<'a> Supervised<'a> {
    /// Waits until every process runs. `edits` are merged into the spec.
    pub(crate) async fn start(site: &'a Site, name: &'a str, jobs: u32, edits: &str) -> Self {
        let mut job = replicated_job("w", 1, "Never", SCRIPT);
        job["replicas"] = jobs.into();
        let pod = &mut job["template"]["spec"]["template"]["spec"];
        let locked = "{automountServiceAccountToken: false, volumes: [{name: tmp, emptyDir: {}}],
            securityContext: {runAsNonRoot: true, runAsUser: 1234, seccompProfile: {type: RuntimeDefault}}}";
        json_patch::merge(pod, &yaml(locked));
        let locked = "{volumeMounts: [{name: tmp, mountPath: /tmp}], securityContext:
            {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}}";
        json_patch::merge(&mut pod["containers"][0], &yaml(locked));
        let mut spec = yaml(POLICY);
        json_patch::merge(&mut spec, &yaml(edits));
        site.create(name, &spec.to_string(), &[job]).await;
        let set = Self { site, name, jobs };
        set.until_attempts(&[0]).await;
        set
    }

    async fn pod(&self, index: u32) -> Arc<Value> {
        let job = format!("{}-w-{index}", self.name);
        let is_it = |pod: &Arc<Value>| pod.job() == job && pod.is_running();
        self.site
            .until(&format!("a pod of {job}"), async || self.site.pods.live().into_iter().find(is_it))
            .await
    }

    async fn exec(&self, index: u32, script: &str) -> String {
        self.site.kubectl.run(&["exec", self.pod(index).await.name(), "--", "sh", "-c", script]).await
    }

    /// Has a process run a line, and returns the uptime at which it was told to.
    pub(crate) async fn run(&self, index: u32, line: &str) -> f64 {
        let script = format!("read -r uptime _ </proc/uptime; echo '{line}' >/tmp/input; echo $uptime");
        let pod = self.pod(index).await;
        // The container may end before the command does.
        let output = self.site.kubectl.try_run(&["exec", pod.name(), "--", "sh", "-c", &script], "").await;
        output.stdout.trim().parse().unwrap_or(f64::NAN)
    }

    /// The attempt and the uptime of each start in a Job's present pod.
    async fn starts(&self, index: u32) -> Vec<(u32, f64)> {
        let path = format!("{}/{}/log", self.site.api.path(PODS), self.pod(index).await.name());
        let request = http::Request::get(path).body(Vec::new()).unwrap();
        let log = self.site.api.client.request_text(request).await.unwrap_or_default();
        let starts = log.lines().filter_map(|line| line.strip_prefix("started ")?.split_once(' '));
        starts.map(|(attempt, uptime)| (attempt.parse().unwrap(), uptime.parse().unwrap())).collect()
    }

    /// Waits until a Job's process has reached an attempt, and returns all the starts in its pod.
    async fn until_attempt(&self, index: u32, attempt: u32) -> Vec<(u32, f64)> {
        let has_reached = |starts: &Vec<(u32, f64)>| starts.last().is_some_and(|(last, _)| *last >= attempt);
        let what = format!("attempt {attempt} in Job {index}");
        self.site.until(&what, async || Some(self.starts(index).await).filter(has_reached)).await
    }

    /// Waits until these are the attempts in every pod.
    pub(crate) async fn until_attempts(&self, expected: &[u32]) {
        for index in 0..self.jobs {
            let starts = self.until_attempt(index, expected[expected.len() - 1]).await;
            assert_eq!(
                starts.iter().map(|(attempt, _)| *attempt).collect::<Vec<_>>(),
                expected,
                "Job {index}"
            );
        }
    }

    pub(crate) async fn status(&self) -> Value {
        self.site.api.get(JOBSETS, self.name).await["status"].take()
    }
}

async fn restricted(name: &str) -> Site {
    let site = Site::new(name).await;
    let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    site.api.patch(NAMESPACES, &site.api.namespace, labels).await;
    site
}

#[tokio::test]
async fn ten_crashes_restart_all_processes_in_the_same_containers_and_exit_42_fails_the_set() {
    let site = restricted("supervised-crashes").await;
    let set = Supervised::start(&site, "js", 2, "{}").await;
    set.run(0, "(setsid sleep 3600 &)").await;
    let daemons = async || set.exec(0, "pidof sleep || true").await;
    site.until("the daemon", async || (!daemons().await.trim().is_empty()).then_some(())).await;
    for attempt in 1..=10 {
        set.run(attempt % 2, &format!("echo crash {attempt}; exit 3")).await;
        set.until_attempts(&Vec::from_iter(0..=attempt)).await;
        let status = set.status().await;
        let record = status.items("/failures").last().unwrap();
        assert_eq!(record["pod"], set.pod(attempt % 2).await.name());
        assert!(record.text("/terminationMessage").ends_with(&format!("crash {attempt}")), "{record}");
        assert_eq!(
            [status.number("/restarts"), status.number("/restartsCountTowardsMax")],
            [0, attempt.into()]
        );
    }
    assert_eq!(daemons().await.trim(), "");
    let pods = site.pods.live();
    assert!(pods.iter().all(|pod| pod["status"]["containerStatuses"][0]["restartCount"] == 0));

    let culprit = set.pod(1).await;
    set.run(1, "exit 42").await;
    assert_eq!(site.until_phase("js", "Failed").await["status"]["failures"][9]["rule"], "fatal");
    let code = async || {
        let pod = site.api.get(PODS, culprit.name()).await;
        pod.pointer("/status/containerStatuses/0/state/terminated/exitCode").cloned()
    };
    assert_eq!(site.until("the container to end", code).await, 42);
    assert_eq!(site.pods.created().await.len(), 2);
    site.assert_nothing_forbidden().await;
}

#[tokio::test]
async fn an_eviction_replaces_what_was_lost_and_a_restart_of_one_job_leaves_the_other_alone() {
    let site = restricted("supervised-parts").await;
    let set = Supervised::start(&site, "js", 2, "{}").await;
    let (evicted, kept) = (set.pod(0).await, set.pod(1).await);
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": evicted.name()}});
    let path = format!("{}/{}/eviction", site.api.path(PODS), evicted.name());
    site.api.send(http::Method::POST, &path, "application/json", &eviction).await.unwrap();
    assert_eq!((set.until_attempt(0, 1).await.len(), set.until_attempt(1, 1).await.len()), (1, 2));
    assert_eq!(set.pod(1).await.uid(), kept.uid());
    let status = set.status().await;
    assert_eq!(
        (status.text("/failures/0/podReason"), status.number("/restartsRemaining")),
        ("EvictionByEvictionAPI", 20)
    );

    set.run(1, "exit 7").await;
    set.until_attempt(1, 2).await;
    assert_eq!(set.starts(0).await.len(), 1);

    // Under cgroup v1 the kernel kills the process alone, and the container lives on.
    set.run(1, "exec tail /dev/zero").await;
    set.until_attempt(0, 2).await;
    assert_eq!(set.status().await["failures"][2]["podReason"], "OOMKilled");
    site.api.delete(JOBSETS, "js").await;
}

#[tokio::test]
async fn a_hang_is_caught_with_one_rank_logging_and_with_all_but_a_slow_first_step_is_not() {
    let site = restricted("supervised-hangs").await;
    let set =
        Supervised::start(&site, "js", 2, "supervisor: {progress: {outputPattern: step, everySeconds: 4}}")
            .await;
    for (attempt, loggers) in [(1, 0..1), (2, 0..2)] {
        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        set.until_attempts(&Vec::from_iter(0..attempt)).await;
        let steps = loggers.map(|index| set.run(index, "echo step"));
        let last_step = futures::future::join_all(steps).await.into_iter().fold(0.0, f64::max);
        set.until_attempts(&Vec::from_iter(0..=attempt)).await;
        println!(
            "running again {:.2} s after the last step",
            set.starts(0).await[attempt as usize].1 - last_step
        );
        assert_eq!(set.status().await.items("/failures").last().unwrap()["podReason"], "Stalled");
    }
    site.api.delete(JOBSETS, "js").await;
}

#[tokio::test]
async fn it_needs_no_shell() {
    let site = Site::new("supervised-no-shell").await;
    let mut job = replicated_job("w", 1, "Never", "");
    let container =
        json!({"image": variable("CONTROLLER_IMAGE"), "command": ["/manager"], "args": ["--version"]});
    json_patch::merge(&mut job["template"]["spec"]["template"]["spec"]["containers"][0], &container);
    site.create("js", "supervisor: {}", &[job]).await;
    site.until_phase("js", "Completed").await;
    assert!(site.kubectl.run(&["logs", "job/js-w-0", "-c", "main"]).await.starts_with("jobset-controller "));
}

/// `JOBSET_BINARIES=DIR hack/test-nodes supervisor::benchmark --ignored --nocapture`, with a release build in DIR.
#[tokio::test]
#[ignore = "a benchmark"]
async fn benchmark() {
    const PODS: u32 = 16;
    let site = Site::new("supervised-benchmark").await;
    for (name, edits, crashes) in [("supervisor", "{}", 10), ("recreate", "supervisor: null", 3)] {
        let (set, mut times) = (Supervised::start(&site, name, PODS, edits).await, Vec::new());
        for attempt in 1..=crashes {
            // Later, so that neither `kubectl exec` nor the reading of logs is in the way.
            let crashed = set.run(attempt, "sleep 2; exit 1").await + 2.0;
            tokio::time::sleep(std::time::Duration::from_secs(4)).await;
            let mut last = crashed;
            for index in 0..PODS {
                last = last.max(set.until_attempt(index, attempt).await.pop().unwrap().1);
            }
            times.push(format!("{:.2}", last - crashed));
        }
        println!(
            "{name}: {} s from each crash until the last of {PODS} processes ran again",
            times.join(", ")
        );
        if name == "supervisor" {
            println!("{}", set.exec(0, "grep -E 'VmRSS|RssAnon' /proc/1/status").await);
        }
        site.api.delete(JOBSETS, name).await;
        site.until("its pods to go", async || site.pods.live().is_empty().then_some(())).await;
    }
}
