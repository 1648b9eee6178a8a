//! Three ranks of a program whose peers exit with 1 when one leaves.

use std::collections::HashSet;

use jobset_e2e::{Bed, Exit, JOBSETS, Object, Sigterm, next_second, yaml};
use serde_json::Value;

use crate::story::*;

/// Disruptions are free, exit 42 fails the set, and anything else is charged and blames a node.
const POLICY: &str = "
    failurePolicy:
      maxRestarts: 3
      avoidNodeAfterFailures: 1
      backoff: {maxSeconds: 0}
      rules:
      - {name: disrupted, action: RestartJobSetAndIgnoreMaxRestarts, onPodFailureReasons: [Disrupted]}
      - {name: badConfig, action: FailJobSet, onExitCodes: {operator: In, values: [42]}}";

/// A Job with this counts a deleted pod as failed only once it has ended.
pub(super) const POD_FAILURE_POLICY: &str = "podFailurePolicy: {rules: [{action: FailJob, onPodConditions: [{type: DisruptionTarget, status: 'True'}]}]}";

#[derive(Clone, Copy, Debug)]
pub(super) enum Layout {
    JobPerRank,
    OneIndexedJob,
}

pub(super) async fn in_both_layouts(story: impl AsyncFn(Layout)) {
    tokio::join!(story(Layout::JobPerRank), story(Layout::OneIndexedJob));
}

pub(super) struct Ranks {
    pub bed: Bed,
    /// The pods of the first attempt, by rank. Each has a node to itself.
    pub pods: [Value; 3],
}

impl Ranks {
    /// `spec` is merged into the usual policy.
    pub(super) async fn start(layout: Layout, spec: &str) -> Self {
        Self::start_on(Bed::with_own_nodes().await, layout, spec, "{}").await
    }

    /// `job` is merged into the Job's spec.
    pub(super) async fn start_on(bed: Bed, layout: Layout, spec: &str, job: &str) -> Self {
        let (jobs, pods_per_job) = match layout {
            Layout::JobPerRank => (3, 1),
            Layout::OneIndexedJob => (1, 3),
        };
        // Longer than any test, so a pod that ignores SIGTERM ends only when the test says so.
        let workers = replicated_job("w", jobs).pods(pods_per_job).pod("terminationGracePeriodSeconds: 600");
        let mut set = manifest([workers.job(job)], POLICY);
        json_patch::merge(&mut set["spec"], &yaml(spec));
        bed.api.create(JOBSETS, &set).await;
        let pods = running(&bed, 0).await;
        until_count(&bed, "w", "ready", jobs).await;
        assert_eq!(pods.iter().map(Object::node).collect::<HashSet<_>>().len(), 3);
        Self { bed, pods }
    }

    /// Ranks 0 and 2 exit with 1, and the controller reacts.
    pub(super) async fn peers_crash(&self) {
        self.peers_exit(Exit::code(1)).await;
        self.until_noticed().await;
    }

    /// Both exits show before either phase, so that neither pod is stopped by the other's failure.
    pub(super) async fn peers_exit(&self, exit: Exit) {
        for rank in [0, 2] {
            self.bed.nodes.exit_container(&self.pods[rank], exit.clone()).await;
        }
        for rank in [0, 2] {
            self.bed.nodes.report_phase(&self.pods[rank]).await;
        }
    }

    pub(super) async fn until_noticed(&self) -> Value {
        let noticed = |set: &Value| has_open_incident(set) || !set.items("/status/failures").is_empty();
        self.bed.until_set("js", "an incident", noticed).await
    }

    /// The rank will run on after SIGTERM.
    pub(super) fn linger(&self, rank: usize) {
        self.bed.nodes.on_sigterm(&self.pods[rank], Sigterm::Ignore);
    }

    /// Waits until the rank has been told to stop, and for a later second than that.
    pub(super) async fn until_told_to_stop(&self, rank: usize) {
        let uid = self.pods[rank].uid();
        self.bed.until_pod("told to stop", |pod| pod.uid() == uid && pod.is_deleting()).await;
        next_second().await;
    }

    /// Rank 1 is the cause of one restart that cost nothing and blamed no healthy node.
    pub(super) async fn assert_free_restart(&self, pod_reason: &str) {
        let set = self.assert_restart(1, &format!("podReason: {pod_reason}")).await;
        assert_eq!(set.number("/status/restartsCountTowardsMax"), 0, "{:#}", set["status"]);
        assert_eq!(set["status"]["restartsRemaining"], set.number("/spec/failurePolicy/maxRestarts"));
        // A node that cannot run its pods is at fault, unlike one from which they are moved.
        let is_at_fault = pod_reason == "TerminationByKubelet";
        let blamed = Vec::from_iter(is_at_fault.then(|| self.pods[1].node()));
        assert_eq!(set.items("/status/avoidedNodes"), blamed);
        assert_has(&set["status"], "{nodeFailures: null}");
    }

    /// The rank is the cause of one charged restart.
    pub(super) async fn assert_charged_restart(&self, rank: usize, record: &str) -> Value {
        let set = self.assert_restart(rank, record).await;
        assert_has(&set["status"], "{restartsCountTowardsMax: 1, restartsRemaining: 2}");
        set
    }

    async fn assert_restart(&self, rank: usize, record: &str) -> Value {
        let set = self.until_settled().await;
        assert!(!set.is("Failed"), "{:#}", set["status"]);
        running(&self.bed, 1).await;
        let set = self.assert_cause(rank, record).await;
        assert_has(&set["status"], "{restarts: 1, totalRestarts: 1}");
        set
    }

    /// Rank 1 is the cause for which a rule has failed the set.
    pub(super) async fn assert_set_fails(&self, record: &str) {
        self.until_settled().await;
        let set = self.assert_cause(1, record).await;
        assert_has(set.condition("Failed"), "{status: 'True', reason: FailJobSetFailurePolicyAction}");
        assert_mentions(set.condition("Failed").text("/message"), &[self.pods[1].name()]);
    }

    pub(super) async fn until_settled(&self) -> Value {
        let settled = |set: &Value| !has_open_incident(set) && !set.items("/status/failures").is_empty();
        self.bed.until_set("js", "the incident to close", settled).await
    }

    /// There is one record and one Event, which name the rank, and nothing was taken back on the way.
    pub(super) async fn assert_cause(&self, rank: usize, record: &str) -> Value {
        let (bed, cause) = (&self.bed, &self.pods[rank]);
        let set = bed.api.get(JOBSETS, "js").await;
        let [only] = set.items("/status/failures") else { panic!("not one record: {:#}", set["status"]) };
        assert_has(only, &format!("{{job: {}, pod: {}, node: {}}}", cause.job(), cause.name(), cause.node()));
        assert_has(only, record);

        let verdicts = async || {
            let mut events = bed.events("js").await;
            events.retain(|event| event.text("/reason").ends_with("FailurePolicyAction"));
            (!events.is_empty()).then_some(events)
        };
        let events = bed.until("the verdict's Event", verdicts).await;
        assert_eq!(events.len(), 1, "{events:#?}");
        assert_mentions(events[0].text("/note"), &[cause.name(), cause.node()]);

        let versions = bed.sets.history().await;
        for counter in ["/status/restarts", "/status/totalRestarts", "/status/restartsCountTowardsMax"] {
            assert!(
                versions.iter().map(|change| change.object.number(counter)).is_sorted(),
                "{counter} fell"
            );
        }
        let mut records = versions.iter().flat_map(|change| change.object.items("/status/failures"));
        assert_eq!(records.find(|earlier| *earlier != only), None, "a record was rewritten");
        set
    }
}

pub(super) fn has_open_incident(set: &Value) -> bool {
    !set.items("/status/incidents").is_empty()
}

/// Waits until all the ranks run in that attempt of the set.
pub(super) async fn running(bed: &Bed, attempt: u32) -> [Value; 3] {
    let rank = async |rank| {
        let is_it = |pod: &Value| pod.job_index() + pod.pod_index() == rank && pod.attempt().0 == attempt;
        bed.until_pod(&format!("rank {rank} of attempt {attempt}"), |pod| is_it(pod) && pod.is_running())
            .await
    };
    [rank(0).await, rank(1).await, rank(2).await]
}
