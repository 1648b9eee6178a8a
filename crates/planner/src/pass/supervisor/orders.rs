//! What the stored status means for each agent.

use std::collections::HashSet;
use std::sync::Arc;

use jobset_api::pod_reasons::STALLED;
use jobset_api::{Action, FailureRecord, IncidentState, Supervisor};
use jobset_protocol::{LONGEST_HEARTBEAT, Order, ProgressRule, Settings, Step};
use jobset_retry::Slot;

use super::counts::Counts;
use super::members::{self, Member, Reach};
use super::silence;
use crate::Uid;
use crate::cache::{Agent, Agents};
use crate::pass::inputs::Inputs;
use crate::pass::pending::Pending;
use crate::pass::state::{IndexJob, Stored};
use crate::time::after;

/// How long Kubernetes gets to see a container end and to fail its Job, once the process has stopped.
const EXIT_SECONDS: i64 = 10;

pub(crate) struct AgentOrder {
    pub(crate) pod: Uid,
    pub(crate) order: Order,
    /// The pod is stopped for a suspension.
    pub(crate) is_suspended: bool,
}

/// The UIDs of the Jobs in which a container is told to exit. A Job that fails by itself keeps its failed
/// pod and that pod's log, so these are left alone for a moment.
pub(in crate::pass) type ExitingJobs<'a> = HashSet<&'a Uid>;

#[derive(Default)]
pub(in crate::pass) struct Orders<'a> {
    /// One for every agent that needs one, whether or not it has had it.
    pub(in crate::pass) orders: Vec<AgentOrder>,
    pub(in crate::pass) exiting: ExitingJobs<'a>,
}

/// What the status says beyond the ledger.
struct Situation<'a> {
    restarting: HashSet<Slot>,
    /// The Jobs that fail when an incident closes, unless its cause turns out to be another.
    failing: HashSet<Slot>,
    /// The latest verdict, if it was to fail.
    fatal: Option<&'a FailureRecord>,
}

fn is_stall(record: &FailureRecord) -> bool {
    record.pod_reason.as_deref() == Some(STALLED)
}

impl<'a> Orders<'a> {
    pub(in crate::pass) fn of(inputs: &Inputs<'a>, state: &Stored<'a>, pending: &mut Pending<'_>) -> Self {
        let mut all = Self::default();
        let (Some(supervisor), Some(agents)) = (&inputs.extensions.supervisor, &inputs.children.agents)
        else {
            return all;
        };
        let status = inputs.stored_extensions.and_then(|extensions| extensions.supervisor.as_deref());
        let (counts, settings) = (Counts::read(status, state), Arc::new(settings(inputs, supervisor)));
        let (incidents, latest) = (inputs.stored_incidents(), inputs.stored_status.failures.last());
        let restarting = status
            .iter()
            .flat_map(|status| &status.restarting)
            .filter_map(|restart| Reach::of(restart, state));
        let failing = incidents
            .iter()
            .filter(|incident| incident.state == IncidentState::Failing)
            .filter_map(|incident| {
                Some(Reach {
                    scope: incident.scope.into(),
                    slot: state.slot_named(inputs.name, &incident.first.job)?,
                })
            });
        let is_fatal = |record: &&FailureRecord| {
            [Action::FailJob, Action::FailJobSet].iter().any(|action| action.to_string() == record.action)
        };
        let situation = Situation {
            restarting: restarting.flat_map(|reach| reach.slots(state)).collect(),
            failing: failing.flat_map(|reach| reach.slots(state)).collect(),
            fatal: latest.filter(is_fatal),
        };
        let is_for_stall = match incidents {
            [] => latest.is_some_and(is_stall),
            open => open.iter().any(|incident| is_stall(&incident.cause.record)),
        };
        let order = |attempt, step| Order {
            attempt,
            step,
            dump: is_for_stall && step != Step::Run,
            settings: settings.clone(),
        };

        for slot in Reach::SET.slots(state) {
            let IndexJob::Current(job, _) = state.job_at(slot) else { continue };
            // Not the set's: if that is resumed before its Jobs are suspended, the pods stay.
            let is_suspended = job.is_suspended();
            let members = || members::of_slot(inputs, state, &counts, slot).filter(|member| member.exists);
            let is_losing_a_pod = members().any(|member| member.is_lost() && member.process().is_some());
            for member in members() {
                let Some(agent) = member.agent else { continue };
                let mut step = situation.step(inputs, state, &member, agent);
                // The Job controller replaces a pod that is still saving its checkpoint. Two must not have one rank.
                if step == Step::Run && is_losing_a_pod && member.process().is_none() {
                    step = Step::Hold;
                }
                if step == Step::Exit && (agent.is_connected || agent.told_to_exit.is_some()) {
                    let patience = i64::from(supervisor.stop_grace()) + EXIT_SECONDS;
                    let until = after(agent.told_to_exit.unwrap_or(inputs.now), patience);
                    if inputs.now < until && job.is_running() {
                        pending.set_timer(until);
                        all.exiting.insert(&member.job.job.id.uid);
                    }
                }
                all.orders.push(AgentOrder {
                    pod: member.pod.id.uid.clone(),
                    order: order(member.attempt, step),
                    is_suspended,
                });
            }
        }
        for (pod, agent) in outlived(inputs, state, agents, &all.orders) {
            let order = order(agent.report.attempt.unwrap_or(0), Step::Stop);
            all.orders.push(AgentOrder { pod: pod.clone(), order, is_suspended: false });
        }
        all
    }
}

impl Situation<'_> {
    fn step(&self, inputs: &Inputs<'_>, state: &Stored<'_>, member: &Member<'_>, agent: &Agent) -> Step {
        let slot = member.slot;
        if inputs.is_finished() || !state.is_open(slot) {
            let is_cause = self.fatal.is_some_and(|record| {
                record.pod.as_deref() == Some(&member.pod.id.name)
                    && (agent.exit.is_some() || is_stall(record))
            });
            return if is_cause || agent.has_own_exit() {
                Step::Exit
            } else if self.fatal.is_some_and(is_stall) {
                Step::Stop
            } else {
                // Kubernetes stops the pod, with its whole grace period.
                Step::Hold
            };
        }
        let may_run = !inputs.is_suspended()
            && members::is_running(state, slot)
            && member.is_usable()
            && !self.restarting.contains(&slot)
            && state.ledger.due(slot) <= inputs.now;
        match (self.failing.contains(&slot) && !inputs.is_suspended(), may_run) {
            (true, _) => Step::Stop,
            (false, true) => Step::Run,
            (false, false) => Step::Hold,
        }
    }
}

/// The agents whose pods are of an earlier attempt, or have been deleted under them.
fn outlived<'a>(
    inputs: &Inputs<'a>,
    state: &Stored<'_>,
    agents: &'a Agents,
    current: &[AgentOrder],
) -> Vec<(&'a Uid, &'a Agent)> {
    if current.len() == agents.by_pod.len() {
        return Vec::new();
    }
    // The Job watch may be behind, so a pod whose Job is unknown may yet turn out to be current.
    let not_stale = inputs.children.pods.values().filter(|pods| {
        let place = pods.origin.as_ref().and_then(|origin| Some((origin, state.slot(origin)?)));
        place.is_none_or(|(origin, slot)| !state.is_stale(origin, slot))
    });
    let wanted: HashSet<&Uid> = not_stale.flat_map(|pods| pods.existing()).map(|pod| &pod.id.uid).collect();
    agents.by_pod.iter().filter(|(pod, agent)| agent.is_connected && !wanted.contains(pod)).collect()
}

fn settings(inputs: &Inputs<'_>, supervisor: &Supervisor) -> Settings {
    let longest = u32::try_from(LONGEST_HEARTBEAT.as_millis()).unwrap_or(u32::MAX);
    // So that three heartbeats can be late before an agent counts as silent.
    let heartbeat = silence::limit_seconds(inputs.extensions).map(|seconds| seconds.saturating_mul(250));
    Settings {
        stop_grace_seconds: supervisor.stop_grace(),
        heartbeat_millis: heartbeat.unwrap_or(longest).min(longest),
        progress: supervisor.progress.as_ref().map(|progress| ProgressRule {
            output_pattern: progress.output_pattern.clone(),
            file: progress.file.clone(),
            every_seconds: progress.every(),
            first_within_seconds: progress.first_within_seconds.and_then(|seconds| seconds.try_into().ok()),
            dump_signal: progress.dump_signal.clone(),
        }),
    }
}
