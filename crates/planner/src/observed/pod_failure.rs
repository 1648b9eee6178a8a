//! Telling a pod's own failure from the effects of stopping it.

use jiff::Timestamp;
use jobset_api::pod_reasons::TERMINATION_BY_KUBELET;
use jobset_policy::{Exit, PodEvidence};
use serde::Deserialize;

use super::wire::{self, Condition, condition, or_default};
use super::{Obstacle, PodPhase};
use crate::text::{MAX_QUOTE, plain, plain_tail};

pub(super) const MAX_REASON: usize = 64;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    pub(super) phase: PodPhase,
    pub(super) reason: String,
    #[serde(deserialize_with = "or_default")]
    pub(super) conditions: Vec<Condition>,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Container {
    name: String,
    pub(super) restart_count: i32,
    state: State,
    last_state: State,
}

#[derive(Default, Deserialize)]
struct State {
    waiting: Option<Detail>,
    running: Option<Detail>,
    terminated: Option<Detail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Detail {
    exit_code: i32,
    reason: String,
    message: String,
    #[serde(deserialize_with = "wire::time")]
    started_at: Option<Timestamp>,
    #[serde(deserialize_with = "wire::time")]
    finished_at: Option<Timestamp>,
}

impl Detail {
    fn is_made_up(&self) -> bool {
        self.reason == "RestartingAllContainers"
    }

    /// SIGTERM or SIGKILL from the kubelet, or its stand-in for a container that it has lost.
    fn was_killed(&self) -> bool {
        matches!(self.exit_code, 137 | 143) && self.reason != "OOMKilled"
    }
}

impl Container {
    /// The start of its current or final run.
    fn started_at(&self) -> Option<Timestamp> {
        self.state.running.as_ref().or(self.state.terminated.as_ref())?.started_at
    }

    /// Its final exit and the one before, each with whether it is final and its whole termination message.
    pub(super) fn exits(&self, undated: Timestamp) -> impl Iterator<Item = (Exit, bool, &str)> {
        let ends = [(&self.state.terminated, true), (&self.last_state.terminated, false)];
        ends.into_iter().filter_map(move |(end, is_final)| {
            let end = end.as_ref().filter(|end| !end.is_made_up())?;
            Some((self.exit(end, undated), is_final, end.message.as_str()))
        })
    }

    fn exit(&self, end: &Detail, undated: Timestamp) -> Exit {
        Exit {
            container: self.name.clone(),
            code: end.exit_code,
            reason: plain(&end.reason, MAX_REASON),
            message: plain_tail(&end.message, MAX_QUOTE),
            time: end.finished_at.unwrap_or(undated),
            running_since: None,
        }
    }

    /// The kubelet's `RestartAllContainers` replaces a container's real exit with a made-up 137.
    pub(super) fn was_overwritten(&self) -> bool {
        let ends = [&self.state.terminated, &self.last_state.terminated];
        ends.into_iter().flatten().any(Detail::is_made_up)
    }
}

impl Status {
    pub(super) fn has_running_container(&self) -> bool {
        self.container_statuses.iter().any(|container| container.state.running.is_some())
    }

    /// Whether any container has ever run or ended.
    pub(super) fn has_started(&self) -> bool {
        // The kubelet reports a container that it cannot find as terminated, with no times. It gives
        // that one a last state too if it had been running.
        self.containers().any(|container| {
            let end = container.state.terminated.as_ref();
            container.state.running.is_some()
                || container.last_state.terminated.is_some()
                || end.is_some_and(|end| end.started_at.or(end.finished_at).is_some())
        })
    }

    /// The time to give a failure that has none of its own.
    pub(super) fn unready_since(&self, created: Timestamp) -> Timestamp {
        let unready = condition(&self.conditions, "Ready", "False");
        unready.and_then(|condition| condition.last_transition_time).unwrap_or(created)
    }

    /// When the last container ended, if none runs or waits to run again.
    pub(super) fn ended_at(&self) -> Option<Timestamp> {
        let is_done = |container: &Container| container.state.terminated.is_some();
        let is_over = self.phase != PodPhase::Live
            || (!self.container_statuses.is_empty() && self.container_statuses.iter().all(is_done));
        // The pod garbage collector fails the pods of a lost node, and leaves their containers running.
        if !is_over || self.has_running_container() {
            return None;
        }
        let main = self.container_statuses.iter().filter_map(|container| container.state.terminated.as_ref());
        let init =
            self.init_container_statuses.iter().filter_map(|container| container.state.terminated.as_ref());
        let failed_init = init.filter(|end| end.exit_code != 0).filter_map(|end| end.finished_at);
        main.filter_map(|end| end.finished_at).max().or(failed_init.max())
    }

    /// When the `DisruptionTarget` began. The kubelet stamps its own only after the containers have ended.
    pub(super) fn disrupted_at(&self) -> Option<Timestamp> {
        let disruption = condition(&self.conditions, "DisruptionTarget", "True")?;
        let stamped_late = self.ended_at().filter(|_| disruption.reason == TERMINATION_BY_KUBELET);
        disruption.last_transition_time.into_iter().chain(stamped_late).min()
    }

    /// When the kubelet began to stop the sidecars, and how many of the init containers can be among those.
    fn sidecar_stop(&self) -> Option<(Timestamp, usize)> {
        let ended_at = |container: &Container| {
            container.state.terminated.as_ref().filter(|end| end.started_at.is_some())?.finished_at
        };
        // It does so once the main containers are done...
        let main_ends: Option<Vec<_>> = self.container_statuses.iter().map(ended_at).collect();
        if let Some(done) = main_ends.and_then(|ends| ends.into_iter().max()) {
            return Some((done, self.init_container_statuses.len()));
        }
        // ...or once an init container has failed. That is the last one to have started, since they
        // start in order, and any earlier one that had not exited with 0 was a sidecar.
        if self.container_statuses.iter().any(|container| container.started_at().is_some()) {
            return None;
        }
        let last =
            self.init_container_statuses.iter().rposition(|container| container.started_at().is_some())?;
        let failed = &self.init_container_statuses[last];
        let has_failed = failed.state.terminated.as_ref().is_some_and(|end| end.exit_code != 0);
        Some((ended_at(failed).filter(|_| has_failed)?, last))
    }

    pub(super) fn containers(&self) -> impl Iterator<Item = &Container> {
        self.init_container_statuses.iter().chain(&self.container_statuses)
    }

    pub(super) fn has_run(&self, stopping: bool) -> bool {
        // A pod that is being stopped has lost its readiness, so its containers must tell.
        let started = |container: &Container| container.started_at().is_some();
        self.phase == PodPhase::Succeeded
            || condition(&self.conditions, "Ready", "True").is_some()
            || (stopping && self.container_statuses.iter().any(started))
    }

    pub(super) fn obstacle(&self) -> Option<Obstacle> {
        let unscheduled =
            condition(&self.conditions, "PodScheduled", "False").map(|c| (&c.reason, &c.message));
        let waiting = self.containers().filter_map(|container| container.state.waiting.as_ref());
        let waiting = waiting.map(|detail| (&detail.reason, &detail.message));
        // Later containers wait with these while an earlier one has the real trouble.
        let routine = |reason: &str| matches!(reason, "PodInitializing" | "ContainerCreating");
        let (reason, message) = unscheduled.or(waiting.min_by_key(|(reason, _)| routine(reason)))?;
        (self.phase == PodPhase::Live && !reason.is_empty())
            .then(|| Obstacle { reason: plain(reason, MAX_REASON), message: plain(message, 2 * MAX_QUOTE) })
    }
}

/// The pod's own failure, without its name and node. `deleted_at` is when its deletion was asked for.
pub(super) fn read(
    status: &Status,
    deleted_at: Option<Timestamp>,
    created: Timestamp,
) -> Option<PodEvidence> {
    let undated = status.unready_since(created);
    let disruption = condition(&status.conditions, "DisruptionTarget", "True");
    if disruption.is_some_and(|disruption| disruption.reason == TERMINATION_BY_KUBELET) {
        return Some(PodEvidence {
            time: status.disrupted_at().unwrap_or(undated),
            disruption: Some(TERMINATION_BY_KUBELET.into()),
            ..PodEvidence::default()
        });
    }
    // A pod that was already stopping is not made a cause by the node that then fails under it.
    let disruption = disruption.filter(|c| {
        c.last_transition_time.zip(deleted_at).is_none_or(|(disrupted, deleted)| disrupted <= deleted)
    });
    let disrupted_at = disruption.map(|c| c.last_transition_time.or(deleted_at).unwrap_or(created));
    let stop = disrupted_at.or(deleted_at);

    let sidecar_stop = status.sidecar_stop();
    let init = status.init_container_statuses.iter().enumerate().map(|(position, container)| {
        let as_sidecar = sidecar_stop.filter(|(_, sidecars)| position < *sidecars).map(|(time, _)| time);
        (container, as_sidecar.into_iter().chain(stop).min())
    });
    let main = status.container_statuses.iter().map(|container| (container, stop));
    let mut exits: Vec<_> = init.chain(main).filter_map(|(c, stop)| own_exit(c, stop, undated)).collect();
    exits.sort_by_key(|exit| exit.time);
    if status.phase == PodPhase::Succeeded && stop.is_none() {
        return None;
    }

    let rejected = status.phase == PodPhase::Failed && stop.is_none() && !status.reason.is_empty();
    let time = exits.last().map(|exit| exit.time).max(disrupted_at).or(rejected.then_some(undated))?;
    Some(PodEvidence {
        time,
        disruption: disruption.map(|c| plain(&c.reason, MAX_REASON)),
        obstacle: rejected.then(|| plain(&status.reason, MAX_REASON)),
        exits,
        ..PodEvidence::default()
    })
}

fn own_exit(container: &Container, stop: Option<Timestamp>, undated: Timestamp) -> Option<Exit> {
    let state = &container.state;
    // Times are whole seconds from two clocks, so a kill signal is never trusted near a stop.
    let latest = state.terminated.as_ref().filter(|end| {
        stop.is_none_or(|stop| !end.was_killed() && end.finished_at.is_some_and(|time| time < stop))
    });
    let earlier = container
        .last_state
        .terminated
        .as_ref()
        .filter(|end| stop.is_none_or(|stop| end.finished_at.is_some_and(|time| time <= stop)));
    let (end, running_since) = match latest.filter(|end| end.exit_code != 0 && !end.is_made_up()) {
        Some(end) => (end, None),
        None => (earlier?, container.started_at()),
    };
    (end.exit_code != 0 && !end.is_made_up()).then(|| Exit { running_since, ..container.exit(end, undated) })
}
