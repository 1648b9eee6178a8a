//! What only a real kubelet, container runtime and DNS can show.

use jobset_e2e::Object;

use crate::site::{Site, replicated_job};

#[tokio::test]
async fn containers_find_each_other_by_hostname() {
    let site = Site::new("dns").await;
    let server = replicated_job("server", 2, "Never", "hostname >/tmp/name; exec httpd -f -p 8080 -h /tmp");
    let ask = r#"for peer in ring-server-0-0 ring-server-0-1; do
        until [ "$(wget -qO- "http://$peer.ring:8080/name")" = "$peer" ]; do sleep 1; done
    done"#;
    let spec = "successPolicy: {operator: All, targetReplicatedJobs: [client]}";
    site.create("ring", spec, &[server, replicated_job("client", 1, "Never", ask)]).await;
    site.until_phase("ring", "Completed").await;
}

/// The first attempt exits 42, the second runs out of memory and the third exits 2.
async fn failures_pick_their_rules(name: &str, restart_policy: &str) {
    let site = Site::new(name).await;
    let script =
        "case $ATTEMPT in 0) exit 42 ;; 1) exec dd if=/dev/zero of=/dev/null bs=1G ;; *) exit 2 ;; esac";
    let spec = "
        failurePolicy:
          maxRestarts: 1
          backoff: {maxSeconds: 0}
          rules:
          - {name: badInput, action: FailJobSet, onExitCodes: {operator: In, values: [2]}}
          - {name: memory, action: RestartJobSet, onPodFailureReasons: [OOMKilled]}
          - {name: retry, action: RestartJobSetAndIgnoreMaxRestarts, onExitCodes: {operator: In, values: [42]}}
          - {name: unexpected, action: FailJobSet}";
    site.create("rules", spec, &[replicated_job("main", 1, restart_policy, script)]).await;
    let set = site.until_phase("rules", "Failed").await;
    let failures = set.items("/status/failures");
    let verdicts: Vec<_> = failures.iter().map(|it| (it.text("/rule"), it.number("/exitCode"))).collect();
    assert_eq!(verdicts, [("retry", 42), ("memory", 137), ("badInput", 2)], "{:#}", set["status"]);
}

#[tokio::test]
async fn exit_codes_and_an_oom_kill_pick_their_rules_under_never() {
    failures_pick_their_rules("never", "Never").await;
}

#[tokio::test]
async fn exit_codes_and_an_oom_kill_pick_their_rules_under_on_failure() {
    failures_pick_their_rules("on-failure", "OnFailure").await;
}

#[tokio::test]
async fn a_restart_begins_while_a_sibling_that_ignores_sigterm_is_in_its_grace_period() {
    let site = Site::new("grace").await;
    // The second attempt does stop, or deleting the namespace would take the whole grace period.
    let script = r#"if [ "$ATTEMPT" = 0 ]; then trap '' TERM; else trap exit TERM; fi
        touch /tmp/deaf; until [ -e /tmp/fail ]; do sleep 0.2; done; exit 1"#;
    let mut pair = replicated_job("pair", 2, "Never", script);
    // Longer than any wait here, so the sibling cannot run out of it first.
    pair["template"]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 600.into();
    let bystander = replicated_job("other", 1, "Never", "exec sleep 3600");
    site.create("grace", "failurePolicy: {maxRestarts: 1}", &[pair, bystander]).await;

    let running = |job: &str, attempt, index| {
        let mut pods = site.pods.live().into_iter();
        pods.find(|pod| {
            (pod.job(), pod.attempt(), pod.pod_index()) == (job, attempt, index) && pod.is_running()
        })
    };
    let culprit = site.until("pod 0", async || running("grace-pair-0", (0, 0), 0)).await;
    let sibling = site.until("pod 1", async || running("grace-pair-0", (0, 0), 1)).await;
    let exec = async |pod: &str, script: &str| {
        site.kubectl.try_run(&["exec", pod, "--", "sh", "-c", script], "").await
    };
    exec(sibling.name(), "until [ -e /tmp/deaf ]; do sleep 0.2; done").await.success();
    // The container can end before the command has reported back.
    exec(culprit.name(), "touch /tmp/fail").await;

    site.until("the other Job's new pod", async || running("grace-other-0", (1, 0), 0)).await;
    let told_to_stop =
        async || site.pods.live().into_iter().find(|it| it.uid() == sibling.uid() && it.is_deleting());
    assert_eq!(site.until("the sibling to be stopping", told_to_stop).await.phase(), "Running");

    exec(sibling.name(), "touch /tmp/fail").await;
    site.until("the pair's new pod", async || running("grace-pair-0", (1, 0), 1)).await;
    site.api.delete(jobset_e2e::JOBSETS, "grace").await;
}
