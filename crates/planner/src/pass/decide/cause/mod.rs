//! Choosing the one cause of an incident, from every pod and node in its scope.

mod job_reason;
mod reported;
mod suspects;

use std::collections::HashMap;

use jiff::Timestamp;
use jobset_api::{CauseKind, ExitCodeOperator, FailureRecord, Rule, names};
use jobset_policy::{Exit, Failure, Match, Matcher, OutOfWork, PodEvidence};
use jobset_retry::Slot;
use k8s_openapi::api::batch::v1::PodFailurePolicy;

use self::suspects::Suspect;
use super::failures::Why;
use super::{explain, history};
use crate::cache::{CachedJob, JobPods};
use crate::pass::incidents::covers;
use crate::pass::inputs::Inputs;
use crate::pass::state::SetState;
use crate::{Pod, PodPhase};

/// One Job in an incident's scope.
pub(super) struct Member<'a> {
    pub(super) slot: Slot,
    /// `None` once it has gone.
    pub(super) job: Option<&'a CachedJob>,
    pub(super) pods: Option<&'a JobPods>,
    /// `None` unless it has failed.
    pub(super) why: Option<Why<'a>>,
    /// Whether its failure can be the cause though no pod is at fault. If not, that failure is a consequence.
    pub(super) counts_without_pod: bool,
}

/// The moments by which a cause is told from a consequence.
#[derive(Clone, Copy)]
pub(super) struct Timeline {
    /// When the first pod failed, and the resourceVersion that showed the first failure.
    pub(super) first_failure: Timestamp,
    pub(super) first_version: u64,
    /// `None` while the incident is being opened.
    pub(super) opened_at: Option<Timestamp>,
    /// No more pods will be seen to stop.
    pub(super) is_last_look: bool,
}

impl Timeline {
    /// That of the failed Jobs among `members`, for an incident that is being opened.
    pub(super) fn of(members: &[Member<'_>], now: Timestamp) -> Self {
        // Our clock may be behind those that date the pods, so it must not cap the time of their failure.
        let first_failure = members.iter().filter_map(|member| Some(member.why.as_ref()?.time)).min();
        let mut timeline = Self {
            first_failure: first_failure.unwrap_or(now),
            first_version: u64::MAX,
            opened_at: None,
            is_last_look: true,
        };
        for member in members {
            timeline.is_last_look &= running_pods(member).next().is_none();
            if member.why.is_none() {
                continue;
            }
            for (pod, failure) in suspects::failed_pods(member, now) {
                timeline.first_failure = timeline.first_failure.min(failure.time);
                let version = pod.end.as_ref().and_then(|end| end.failed_version);
                timeline.first_version = timeline.first_version.min(version.unwrap_or(u64::MAX));
            }
        }
        timeline
    }

    pub(super) fn with_earlier(self, other: &Self) -> Self {
        Self {
            first_failure: self.first_failure.min(other.first_failure),
            first_version: self.first_version.min(other.first_version),
            ..self
        }
    }

    /// From then on pods are being stopped, and lose their peers through our doing.
    fn is_after_opening(&self, exit: &Exit) -> bool {
        self.opened_at.is_some_and(|opened| exit.time > opened)
    }
}

/// The pods of a Job that a kubelet may still report on.
pub(super) fn running_pods<'a>(member: &Member<'a>) -> impl Iterator<Item = &'a Pod> + use<'a> {
    let pods = member.pods.into_iter().flat_map(JobPods::existing);
    // The pods of a Job that has been ready have nodes, whether or not the pod watch has shown that yet.
    let has_been_ready = member.job.is_some_and(|cached| cached.has_been_ready);
    pods.filter(move |pod| {
        pod.phase == PodPhase::Live
            && (pod.node.is_some() || has_been_ready)
            && !pod.deletion.is_some_and(|deletion| deletion.immediate)
    })
}

#[derive(Clone)]
pub(super) struct Cause<'a> {
    pub(super) kind: CauseKind,
    pub(super) slot: Slot,
    /// When the fault began.
    pub(super) since: Timestamp,
    pub(super) matched: Match,
    pub(super) record: FailureRecord,
    /// `None` if no pod is at fault, or if it has left the cache.
    pub(super) pod: Option<&'a Pod>,
}

impl Cause<'_> {
    /// The lower, the likelier.
    pub(super) fn rank(&self) -> Rank {
        rank(self.kind, &self.matched, self.since)
    }
}

pub(super) type Rank = (CauseKind, usize, Timestamp);

fn rank(kind: CauseKind, matched: &Match, since: Timestamp) -> Rank {
    let rule = if kind == CauseKind::Exit { matched.rule.unwrap_or(usize::MAX) } else { 0 };
    (kind, rule, since)
}

/// What the rules make of one pod, or of a failed Job that has no pod at fault.
struct Candidate<'m, 'a> {
    member: &'m Member<'a>,
    suspect: Option<Suspect<'a>>,
    why: Why<'m>,
    /// The first of `failureReasons` that holds, or else a built-in reason that the evidence lacks.
    name: Option<String>,
    matched: Match,
}

impl Candidate<'_, '_> {
    fn rank(&self) -> (Rank, u64) {
        match &self.suspect {
            Some(suspect) => (rank(suspect.kind, &self.matched, suspect.evidence.time), suspect.version()),
            None => (rank(CauseKind::Exit, &self.matched, self.why.time), u64::MAX),
        }
    }
}

/// Tries the failure policy's rules on pods.
pub(super) struct Judge<'j, 'a> {
    inputs: &'j Inputs<'a>,
    matcher: &'j mut Matcher,
    /// By the position of the replicated Job.
    pod_failure_policies: HashMap<usize, Option<PodFailurePolicy>>,
}

impl<'j, 'a> Judge<'j, 'a> {
    pub(super) fn new(inputs: &'j Inputs<'a>, matcher: &'j mut Matcher) -> Self {
        Self { inputs, matcher, pod_failure_policies: HashMap::new() }
    }

    /// The likeliest cause among `members` whose own action covers the Job that failed first.
    pub(super) fn find_cause(
        &mut self,
        state: &SetState<'_>,
        (first_slot, first): (Slot, &Why<'_>),
        members: &[Member<'a>],
        timeline: &Timeline,
    ) -> Result<Option<Cause<'a>>, OutOfWork> {
        let mut all = Vec::new();
        for member in members {
            let failed = suspects::failed_pods(member, self.inputs.now);
            let found = suspects::of_job(self.inputs, member, failed, timeline);
            if found.is_empty() && member.counts_without_pod {
                all.push((member, None));
            }
            all.extend(found.into_iter().map(|suspect| (member, Some(suspect))));
        }
        let late = suspects::late_exits(self.inputs, members, timeline);
        all.extend(late.into_iter().map(|(position, suspect)| (&members[position], Some(suspect))));

        let mut best: Option<Candidate<'_, 'a>> = None;
        for (member, suspect) in all {
            let kind = suspect.as_ref().map_or(CauseKind::Exit, |suspect| suspect.kind);
            if best.as_ref().is_some_and(|best| best.rank().0.0 < kind) {
                continue;
            }
            let candidate = self.judge(state, member, suspect, first)?;
            let is_late = candidate.suspect.as_ref().is_some_and(|suspect| suspect.is_late);
            let counts = covers(candidate.matched.action.scope(), member.slot, first_slot)
                && (!is_late || self.rule(&candidate.matched).is_some_and(fails_by_named_code));
            if counts && best.as_ref().is_none_or(|best| candidate.rank() < best.rank()) {
                best = Some(candidate);
            }
        }
        Ok(best.map(|best| self.describe(state, best)))
    }

    /// The first rule that matches a disrupted pod.
    pub(super) fn rule_for_disruption(
        &mut self,
        state: &SetState<'_>,
        slot: Slot,
        pod: &PodEvidence,
        why: &Why<'_>,
    ) -> Result<Option<&'a Rule>, OutOfWork> {
        let why = self.by_pod_failure_policy(state, slot, pod, why.time).unwrap_or_else(|| why.clone());
        let matched = self.match_rules(state, slot, &why, vec![pod.clone()], &[])?;
        Ok(self.rule(&matched))
    }

    fn rule(&self, matched: &Match) -> Option<&'a Rule> {
        self.inputs.failure_policy()?.rules.get(matched.rule?)
    }

    fn judge<'m>(
        &mut self,
        state: &SetState<'_>,
        member: &'m Member<'a>,
        suspect: Option<Suspect<'a>>,
        first: &Why<'m>,
    ) -> Result<Candidate<'m, 'a>, OutOfWork> {
        let Some(suspect) = suspect else {
            let why = member.why.as_ref().unwrap_or(first).clone();
            let matched = self.match_rules(state, member.slot, &why, Vec::new(), &[])?;
            return Ok(Candidate { member, suspect: None, why, name: None, matched });
        };
        let why = self.why_of(state, member, &suspect.evidence, first);
        let mut reasons = self.names(&suspect)?;
        reasons.extend(suspect.reasons.iter().cloned());
        let matched = self.match_rules(state, member.slot, &why, vec![suspect.evidence.clone()], &reasons)?;
        Ok(Candidate { member, suspect: Some(suspect), why, name: reasons.into_iter().next(), matched })
    }

    /// What the pod has given its Job, or would have given it had it ended first.
    fn why_of<'m>(
        &mut self,
        state: &SetState<'_>,
        member: &'m Member<'a>,
        pod: &PodEvidence,
        first: &Why<'m>,
    ) -> Why<'m> {
        let by_policy = |why: &&Why<'_>| why.reason == job_reason::REASON;
        if let Some(why) = member.why.as_ref().filter(by_policy).filter(|why| why.message.contains(&pod.pod))
        {
            return why.clone();
        }
        let time = member.why.as_ref().unwrap_or(first).time;
        let own = member.why.as_ref().filter(|why| !by_policy(why));
        self.by_pod_failure_policy(state, member.slot, pod, time)
            .unwrap_or_else(|| own.unwrap_or(first).clone())
    }

    fn by_pod_failure_policy(
        &mut self,
        state: &SetState<'_>,
        slot: Slot,
        pod: &PodEvidence,
        time: Timestamp,
    ) -> Option<Why<'static>> {
        let policy = self.pod_failure_policies.entry(slot.entry).or_insert_with(|| {
            let text = state.replicated_jobs[slot.entry].spec.template.facts().pod_failure_policy.as_ref()?;
            serde_json::from_str(text).ok()
        });
        let namespace = self.inputs.set.metadata.namespace.as_deref().unwrap_or_default();
        let message = job_reason::message(policy.as_ref()?, namespace, pod)?;
        Some(Why { time, reason: job_reason::REASON, message: message.into() })
    }

    /// The names from `failureReasons` that hold for the pod, in their order there.
    fn names(&mut self, suspect: &Suspect<'_>) -> Result<Vec<String>, OutOfWork> {
        let reasons = &self.inputs.extensions.failure_reasons;
        let patterns = || {
            let all = reasons.iter().enumerate();
            all.filter_map(|(position, reason)| Some((position, reason.output_pattern.as_deref()?)))
        };
        let mut positions = suspect.faults.clone();
        if patterns().next().is_some() {
            let of_process =
                self.inputs.children.agent_of(suspect.pod).and_then(|agent| agent.exit.as_deref());
            let find = |exit: &Exit| {
                of_process
                    .filter(|known| known.exit == *exit)
                    .or_else(|| suspect.pod.end.as_deref()?.find(exit))
            };
            for exit in suspect.evidence.exits.iter().filter_map(find) {
                positions.extend(self.matcher.search_output(patterns(), &exit.output, exit.output_digest)?);
            }
        }
        positions.sort_unstable();
        Ok(positions.into_iter().map(|position| reasons[position].name.clone()).collect())
    }

    fn match_rules(
        &mut self,
        state: &SetState<'_>,
        slot: Slot,
        why: &Why<'_>,
        evidence: Vec<PodEvidence>,
        reasons: &[String],
    ) -> Result<Match, OutOfWork> {
        let entry = &state.replicated_jobs[slot.entry].spec.name;
        let failure =
            Failure { entry, reason: why.reason, message: &why.message, evidence, ..Failure::default() };
        self.matcher.judge(self.inputs.failure_policy(), &failure, reasons)
    }

    fn describe(&self, state: &SetState<'_>, candidate: Candidate<'_, 'a>) -> Cause<'a> {
        let ((kind, _, since), _) = candidate.rank();
        let Candidate { member, suspect, why, name, matched } = candidate;
        let slot = member.slot;
        let job_name = names::job(self.inputs.name, &state.replicated_jobs[slot.entry].spec.name, slot.index);
        let culprit =
            suspect.as_ref().map(|suspect| (&suspect.evidence, matched.cause.and_then(|cause| cause.exit)));
        let job = member.job.map(|cached| &cached.job);
        let mut record = history::record(&job_name, job, why.time, why.reason, &why.message, culprit);
        record.pod_reason = name.or(record.pod_reason);
        record.action = matched.action.to_string();
        if let Some((position, rule)) = matched.rule.zip(self.rule(&matched)) {
            record.rule = explain::rule_name(position, rule);
        }
        Cause { kind, slot, since, matched, record, pod: suspect.map(|suspect| suspect.pod) }
    }
}

fn fails_by_named_code(rule: &Rule) -> bool {
    !rule.action.is_restart()
        && rule.on_exit_codes.as_ref().is_some_and(|filter| filter.operator == ExitCodeOperator::In)
}
