//! Inflicting a fault on running Jobs, in the order in which a real cluster shows it.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::ensure;
use jiff::SignedDuration;
use jobset_api::keys;
use jobset_memory_api::{Object, Propagation};
use serde_json::json;

use super::fault::{Fault, PodFault};
use super::kubernetes::{self, Ending};
use super::world::World;
use super::{agents, objects};
use crate::output::duration;

const DEFAULT_GRACE_SECONDS: i64 = 30;
/// How long a pod tolerates an unreachable node, unless it says otherwise.
const TOLERATION: SignedDuration = SignedDuration::from_secs(300);
/// Longer than an incident stays open past the grace period.
const SETTLING: SignedDuration = SignedDuration::from_secs(120);

/// One fault on its way through the cluster.
pub(super) struct Strike<'a> {
    world: &'a mut World,
    fault: &'a Fault,
    /// By name, what the Job controller made of each Job that was struck.
    pub(super) endings: HashMap<Arc<str>, Ending>,
    pub(super) notes: Vec<String>,
}

impl<'a> Strike<'a> {
    pub(super) fn new(world: &'a mut World, fault: &'a Fault) -> Self {
        Self { world, fault, endings: HashMap::new(), notes: Vec::new() }
    }

    /// `jobs` have the fault itself, and `peers` only exit because of it.
    pub(super) fn inflict(&mut self, jobs: &[Arc<Object>], peers: &[Arc<Object>]) -> anyhow::Result<()> {
        let Some(first) = jobs.first() else { return Ok(()) };
        let grace = first.spec["template"]["spec"]["terminationGracePeriodSeconds"].as_i64();
        let grace =
            SignedDuration::from_secs(grace.unwrap_or(DEFAULT_GRACE_SECONDS).clamp(0, i32::MAX.into()));
        if self.fault.pod == PodFault::NodeLost {
            self.lose_node(jobs, peers, grace)?;
        } else if peers.is_empty() || self.world.restarts_in_place {
            for job in jobs {
                self.fail(job, self.fault)?;
            }
        } else {
            self.cascade(jobs, peers, grace)?;
        }
        self.world.settle()?;
        self.world.wait_until(grace + SETTLING, |world| !world.has_open_incident())
    }

    /// The pod fails, and its Job follows at once.
    fn fail(&mut self, job: &Object, fault: &Fault) -> anyhow::Result<()> {
        let ending = kubernetes::ending(job, fault, self.world.restarts_in_place)?;
        match &ending {
            Ending::InPlace => self.restart_in_place(job, fault)?,
            Ending::Waiting => self.get_stuck(job, fault)?,
            Ending::Ignored { .. } => self.remove_pod(job),
            Ending::Failed { reason, message, .. } => {
                self.end_pod(job, fault)?;
                objects::end_job(self.world.server(), job, "Failed", reason, message)?;
            }
        }
        self.endings.insert(job.name.clone(), ending);
        Ok(())
    }

    fn place_pod(&mut self, job: &Object, node: Option<&str>) -> anyhow::Result<Arc<Object>> {
        let server = self.world.server();
        let pod = objects::ensure_pod(server, job)?;
        let Some(node) = node else { return Ok(pod) };
        objects::ensure_node(server, node)?;
        Ok(server.patch(&pod, json!({"spec": {"nodeName": node}}))?)
    }

    fn end_pod(&mut self, job: &Object, fault: &Fault) -> anyhow::Result<()> {
        let pod = self.place_pod(job, fault.node.as_deref())?;
        let status = kubernetes::pod_status(job, &pod, fault, self.world.now())?;
        self.world.server().patch(&pod, json!({"status": status}))?;
        Ok(())
    }

    fn remove_pod(&mut self, job: &Object) {
        if let Some(pod) = objects::pod_of(self.world.server(), job) {
            self.world.server().remove(&pod);
        }
    }

    fn restart_in_place(&mut self, job: &Object, fault: &Fault) -> anyhow::Result<()> {
        let exit = if let PodFault::Exit { .. } = fault.pod {
            self.place_pod(job, fault.node.as_deref())?;
            Some((kubernetes::container(job, fault)?.0, kubernetes::terminated(fault, self.world.now())))
        } else {
            self.remove_pod(job);
            None
        };
        let status = self.world.status().clone();
        agents::start(self.world.server(), job, &status, exit)
    }

    /// A Job that has been ready is safe from its startup deadline, so a twin takes its place.
    fn get_stuck(&mut self, job: &Object, fault: &Fault) -> anyhow::Result<()> {
        self.remove_pod(job);
        let (mut twin, now) = (job.to_value(), self.world.now());
        let uid = format!("{}-twin", job.uid);
        let labels = json!({"batch.kubernetes.io/controller-uid": uid});
        let changes = json!({
            "metadata": {"uid": uid, "annotations": {keys::WAS_READY: null}},
            "spec": {"template": {"metadata": {"labels": labels}}},
            "status": {"ready": 0, "startTime": now},
        });
        json_patch::merge(&mut twin, &changes);
        let twin = self.world.server().put(twin)?;
        self.end_pod(&twin, fault)
    }

    /// Puts the pods on one node, and has the controller see them run there. They stop only when released.
    fn hold_pods(&mut self, jobs: &[Arc<Object>]) -> anyhow::Result<(String, Vec<Arc<Object>>)> {
        let unused = || format!("node-{}", self.world.server().list("Node").count());
        let node = self.fault.node.clone().unwrap_or_else(unused);
        let mut pods = Vec::new();
        for job in jobs {
            let pod = self.place_pod(job, Some(&node))?;
            self.world.lingering.insert(pod.uid.clone());
            pods.push(pod);
        }
        self.world.settle()?;
        Ok((node, pods))
    }

    fn pause(&mut self, time: SignedDuration) -> anyhow::Result<()> {
        self.world.settle()?;
        self.world.wait_until(time, |_| false)
    }

    /// The peers notice a second later, and their Jobs are the first to fail.
    fn fail_peers(&mut self, peers: &[Arc<Object>]) -> anyhow::Result<()> {
        self.pause(SignedDuration::from_secs(1))?;
        for peer in peers {
            if self.is_untouched(peer) {
                self.fail(peer, &self.fault.of_peer())?;
            }
        }
        Ok(())
    }

    /// Whether the Job still runs, and has not been replaced.
    fn is_untouched(&self, job: &Object) -> bool {
        self.world.running_job(&job.name).is_some_and(|latest| latest.uid == job.uid)
    }

    /// Marks the pod and deletes it, as the scheduler, the eviction API and the taint manager do.
    fn disrupt(&mut self, pod: &Object, reason: &str) -> anyhow::Result<()> {
        let target = objects::condition("DisruptionTarget", "True", reason, self.world.now());
        self.world.server().patch(pod, json!({"status": {"conditions": [target]}}))?;
        self.world.server().delete(pod, Propagation::Background, None);
        Ok(())
    }

    fn cascade(
        &mut self,
        jobs: &[Arc<Object>],
        peers: &[Arc<Object>],
        grace: SignedDuration,
    ) -> anyhow::Result<()> {
        let fault = self.fault;
        let late = fault.late.unwrap_or(match fault.pod {
            PodFault::Disrupted(_) => grace.min(SignedDuration::from_secs(5)),
            PodFault::None | PodFault::Exit { .. } | PodFault::Stuck(_) | PodFault::NodeLost => {
                SignedDuration::ZERO
            }
        });
        ensure!(
            late <= grace,
            "late is past the pod's grace period of {}, when it would be killed",
            duration(grace.as_secs())
        );
        let (_, pods) = self.hold_pods(jobs)?;
        for (job, pod) in jobs.iter().zip(&pods) {
            match fault.pod {
                // The kubelet writes its condition only once the containers have ended.
                PodFault::Disrupted("TerminationByKubelet") => {}
                PodFault::Disrupted(reason) => self.disrupt(pod, reason)?,
                _ if late.is_zero() => self.end_pod(job, fault)?,
                _ => {}
            }
        }
        self.fail_peers(peers)?;
        self.pause(late)?;
        for (job, pod) in jobs.iter().zip(&pods) {
            if self.is_untouched(job) {
                self.fail(job, fault)?;
            } else if self.world.has(pod) {
                self.end_pod(job, fault)?;
            }
        }
        self.world.settle()?;
        for pod in &pods {
            self.world.release(pod);
        }
        Ok(())
    }

    fn lose_node(
        &mut self,
        jobs: &[Arc<Object>],
        peers: &[Arc<Object>],
        grace: SignedDuration,
    ) -> anyhow::Result<()> {
        let (node, pods) = self.hold_pods(jobs)?;
        if !peers.is_empty() {
            self.fail_peers(peers)?;
            self.pause(self.fault.late.unwrap_or(SignedDuration::from_secs(20)))?;
        }
        objects::report_node(self.world.server(), &node, false)?;
        self.world.settle()?;
        let lost_at = self.world.now();
        let all_gone = |world: &World| !pods.iter().any(|pod| world.has(pod));
        self.world.wait_until(TOLERATION, all_gone)?;

        let eviction = self.fault.as_eviction();
        for (job, pod) in jobs.iter().zip(&pods) {
            if self.is_untouched(job) && self.world.has(pod) {
                self.disrupt(pod, "DeletionByTaintManager")?;
                // Otherwise the Job controller counts the pod as failed only once it has ended.
                if job.spec["podFailurePolicy"].is_null() && job.spec["podReplacementPolicy"] != "Failed" {
                    self.fail_job_alone(job, &eviction)?;
                }
            }
        }
        self.world.settle()?;
        self.world.wait_until(grace + SETTLING, all_gone)?;
        let waited = duration(self.world.now().duration_since(lost_at).as_secs());
        self.notes.push(if all_gone(self.world) {
            format!("The controller deletes the pods on {node} by force, {waited} after it turned not ready.")
        } else {
            format!(
                "The pods on {node} cannot stop, and hold up their Jobs until they are deleted by force, \
                 as nodeFailurePolicy would do. Here a person does it, {waited} after it turned not ready."
            )
        });
        for job in jobs {
            if self.is_untouched(job) {
                self.fail(job, &eviction)?;
            }
        }
        self.world.settle()?;
        for pod in &pods {
            self.world.release(pod);
        }
        self.world.settle()?;
        objects::report_node(self.world.server(), &node, true)
    }

    /// The Job gives up while its pod is still on record as running.
    fn fail_job_alone(&mut self, job: &Object, fault: &Fault) -> anyhow::Result<()> {
        let ending = kubernetes::ending(job, fault, self.world.restarts_in_place)?;
        if let Ending::Failed { reason, message, .. } = &ending {
            objects::end_job(self.world.server(), job, "Failed", reason, message)?;
            self.endings.insert(job.name.clone(), ending);
        }
        Ok(())
    }
}
