//! Three sets that between them restart in every way, with budgets that one miscount would overdraw.
//!
//! A pod ends only once everything that must come before it has happened. So faults can change how long the
//! drill takes, but not which Jobs it needs.

use std::sync::Arc;

use jobset_e2e::{Bed, Fate, JOBSETS, Object};
use serde_json::{Value, json};
use tokio::sync::RwLock;

use crate::story::{FIRST, ReplicatedJob, manifest, replicated_job};

pub(super) const SET_UID: &str = "jobset.sigs.k8s.io/jobset-uid";

/// The users and the pods of the three sets.
pub(crate) struct Drill<'a> {
    bed: &'a Bed,
    server: Arc<RwLock<()>>,
}

/// One submitted set. Its pods are told by its UID, because its name may have been used before.
pub(crate) struct Run<'a> {
    drill: &'a Drill<'a>,
    set: Value,
}

impl<'a> Drill<'a> {
    pub(crate) fn new(bed: &'a Bed) -> Self {
        Self::between_outages(bed, Arc::default())
    }

    /// Whoever stops the API server holds `server` for writing, since the drill's own requests must not fail.
    pub(super) fn between_outages(bed: &'a Bed, server: Arc<RwLock<()>>) -> Self {
        Self { bed, server }
    }

    pub(crate) async fn play(&self) {
        tokio::join!(self.gang(), self.sweep(), self.roles());
    }

    /// Restarts as a whole, once charged and once free, and then fails for want of budget.
    pub(crate) async fn gang(&self) {
        let run = self.submit_gang().await;
        for (attempt, job, code) in [(0, "w-0", 1), (1, "w-1", 42), (2, "w-0", 1)] {
            run.running(&["w-0", "w-1"], (attempt, 0)).await;
            run.exit(job, (attempt, 0), code).await;
        }
        run.until_phase("Failed").await;
    }

    pub(crate) async fn submit_gang(&self) -> Run<'_> {
        let spec = "
            failurePolicy:
              maxRestarts: 1
              restartStrategy: BlockingRecreate
              backoff: {initialSeconds: 1}
              rules:
              - {name: free, action: RestartJobSetAndIgnoreMaxRestarts, onExitCodes: {operator: In, values: [42]}}";
        self.submit("gang", [replicated_job("w", 2)], spec).await
    }

    /// One index succeeds, one needs its retry, and one fails for good. Finished Jobs vanish at once.
    pub(crate) async fn sweep(&self) {
        let spec = "
            indexPolicies: [{replicatedJob: w, maxActive: 2, maxRestartsPerIndex: 1, toleratedFailedIndexes: 1}]
            failurePolicy: {rules: [{name: retry, action: RestartJob}]}";
        let shards = replicated_job("w", 3).job("ttlSecondsAfterFinished: 0");
        let report = replicated_job("report", 1).with("dependsOn: [{name: w, status: Complete}]");
        let run = self.submit("sweep", [shards, report], spec).await;
        for (job, attempt, code) in
            [("w-0", 0, 0), ("w-1", 0, 1), ("w-2", 0, 1), ("w-1", 1, 0), ("w-2", 1, 1), ("report-0", 0, 0)]
        {
            run.exit(job, (0, attempt), code).await;
        }
        run.until_phase("Completed").await;
    }

    /// A replicated Job and a single Job restart, which spends the whole budget. Then it is suspended and resumed.
    pub(crate) async fn roles(&self) {
        let spec = "
            failurePolicy:
              maxRestarts: 2
              rules:
              - {name: wholeGroup, action: RestartReplicatedJob, targetReplicatedJobs: [b]}
              - {name: job, action: RestartJob}";
        let (run, all) = (
            self.submit("roles", [replicated_job("a", 1), replicated_job("b", 2)], spec).await,
            ["a-0", "b-0", "b-1"],
        );
        run.running(&all, FIRST).await;
        run.exit("b-0", FIRST, 1).await;
        run.exit("a-0", FIRST, 1).await;
        run.running(&all, (0, 1)).await;
        run.suspend(true).await;
        run.until_phase("Suspended").await;
        let stopped = async || (!self.bed.pods.live().iter().any(|pod| run.owns(pod))).then_some(());
        self.bed.until("the pods of roles to go", stopped).await;
        run.suspend(false).await;
        for job in all {
            run.exit(job, (0, 1), 0).await;
        }
        run.until_phase("Completed").await;
    }

    async fn submit(
        &self,
        name: &str,
        replicated_jobs: impl IntoIterator<Item = ReplicatedJob>,
        spec: &str,
    ) -> Run<'_> {
        // No two namespaces have the same template, so the soak would show one that is kept for ever.
        let pod =
            format!("{{terminationGracePeriodSeconds: 1, serviceAccountName: {}}}", self.bed.api.namespace);
        let mut set =
            manifest(replicated_jobs.into_iter().map(|replicated_job| replicated_job.pod(&pod)), spec);
        set["metadata"]["name"] = name.into();
        let _up = self.server.read().await;
        Run { drill: self, set: self.bed.api.create(JOBSETS, &set).await }
    }
}

impl Run<'_> {
    fn owns(&self, pod: &Value) -> bool {
        pod.label(SET_UID) == self.set.uid()
    }

    /// Waits until each of these Jobs has a running pod in that attempt, and returns the last.
    pub(crate) async fn running(&self, jobs: &[&str], attempt: (u32, u32)) -> Value {
        let mut found = Value::Null;
        for job in jobs {
            let job = format!("{}-{job}", self.set.name());
            let test = |pod: &Value| {
                self.owns(pod) && pod.job() == job && pod.attempt() == attempt && pod.is_running()
            };
            found =
                self.drill.bed.until_pod(&format!("of {job}, running in attempt {attempt:?}"), test).await;
        }
        found
    }

    pub(crate) async fn exit(&self, job: &str, attempt: (u32, u32), code: i32) {
        let pod = self.running(&[job], attempt).await;
        let _up = self.drill.server.read().await;
        self.drill.bed.nodes.set(&pod, Fate::exit(code)).await;
    }

    async fn suspend(&self, suspend: bool) {
        let _up = self.drill.server.read().await;
        self.drill.bed.edit(self.set.name(), json!({"suspend": suspend})).await;
    }

    async fn until_phase(&self, phase: &str) {
        self.drill.bed.until_phase(self.set.name(), phase).await;
    }
}
