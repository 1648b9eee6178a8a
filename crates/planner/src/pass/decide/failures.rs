//! From failed Jobs to verdicts.

use jiff::Timestamp;
use jobset_api::{Action, FailureRecord, Phase, Scope};
use jobset_policy::{Failure, Match, Matcher, OutOfWork, PodEvidence, select};
use jobset_retry::{Attempt, Limit, Ruling, Slot};

use super::decision::{Decision, Read, Starts};
use super::{charge, evidence, explain, history, in_place};
use crate::cache::{CachedJob, PodListing, Presence};
use crate::pass::inputs::Inputs;
use crate::pass::pending::Wait;
use crate::pass::state::limit;
use crate::text::and_more;
use crate::time::after;
use crate::{Event, Verdict};

const STARTUP_REASON: &str = "StartupDeadlineExceeded";
const WATCH_PATIENCE_SECONDS: i64 = 5;
const LIST_PATIENCE_SECONDS: i64 = 60;
const JOBS_PER_LIST: usize = 100;
const MAX_VERDICTS: usize = 2000;

struct FailedJob<'a> {
    slot: Slot,
    cached: &'a CachedJob,
    time: Timestamp,
    reason: &'a str,
    message: String,
    evidence: Vec<PodEvidence>,
}

pub(super) fn judge_failures<'a>(
    inputs: &Inputs<'a>,
    decision: &mut Decision<'_, 'a>,
    matcher: &mut Matcher,
) {
    let mut cases = failed_jobs(inputs, decision);
    cases.extend(late_jobs(inputs, decision));
    if cases.is_empty() {
        return matcher.forget_results();
    }
    matcher.begin_pass();
    let evidence: Vec<_> = cases.iter_mut().map(|case| std::mem::take(&mut case.evidence)).collect();
    let (mut ripe, mut judged, mut unlisted, mut lagging) = (Vec::new(), Vec::new(), Vec::new(), false);
    for (case, evidence) in cases.iter().zip(evidence) {
        let replicated_job = &decision.state.replicated_jobs[case.slot.entry];
        let failure = Failure {
            entry: &replicated_job.spec.name,
            global_index: replicated_job.first_global_index + u64::from(case.slot.index),
            time: case.time,
            reason: case.reason,
            message: &case.message,
            evidence,
        };
        let found = match matcher.judge(inputs.failure_policy(), &failure, &[]) {
            Ok(found) => found,
            Err(OutOfWork { .. }) => return decision.starts = Starts::HeldWhileMatching,
        };
        let hinges = found.hinges_on_pods();
        if hinges || (failure.evidence.is_empty() && case.reason != "DeadlineExceeded") {
            let pods = inputs.children.pods.get(&case.cached.job.id.uid);
            let overdue = pods.is_some_and(|pods| pods.present.values().any(|pod| pod.missing_from_list));
            match case.cached.pod_listing {
                PodListing::DoneAt(listed) => {
                    if overdue && inputs.now < after(listed, WATCH_PATIENCE_SECONDS) {
                        decision.pending.set_timer(after(listed, WATCH_PATIENCE_SECONDS));
                        lagging = true;
                    }
                }
                PodListing::FailingSince(since)
                    if !hinges || after(since, LIST_PATIENCE_SECONDS) <= inputs.now => {}
                listing => {
                    if let PodListing::FailingSince(since) = listing {
                        decision.pending.set_timer(after(since, LIST_PATIENCE_SECONDS));
                        decision.pending.wait_for(Wait::PodList { job: &case.cached.job.id.name });
                    }
                    unlisted.push(case.cached.job.id.clone());
                    continue;
                }
            }
        }
        ripe.push(case);
        judged.push((failure, found));
    }

    let waited = ripe.iter().any(|case| case.cached.pod_listing != PodListing::NotTried);
    if lagging || (!unlisted.is_empty() && !waited) {
        let rest = ripe.iter().filter(|case| !matches!(case.cached.pod_listing, PodListing::DoneAt(_)));
        unlisted.extend(rest.map(|case| case.cached.job.id.clone()));
        decision.reads.extend(unlisted.chunks(JOBS_PER_LIST).map(|jobs| Read::PodsOf(jobs.to_vec())));
        decision.starts = Starts::HeldForEvidence;
        return;
    }

    for (slot, cached) in decision.state.ahead.clone() {
        charge::catch_up_with_label(decision, slot, cached);
    }
    let mut records = Vec::new();
    for at in select(&judged).into_iter().take(MAX_VERDICTS) {
        let (failure, found) = &judged[at];
        let together = match found.action.scope() {
            Scope::Set => judged.len(),
            Scope::Entry => judged.iter().filter(|(other, _)| other.entry == failure.entry).count(),
            Scope::Index => 1,
        };
        if !decision.is_finished() {
            records.push(rule_on(inputs, decision, ripe[at], failure, found, together));
        }
    }
    history::add_records(&mut decision.draft.status.failures, inputs.name, records);
    decision.ledger_changed(inputs);
}

fn failed_jobs<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) -> Vec<FailedJob<'a>> {
    let (mut cases, mut replaced) = (Vec::new(), Vec::new());
    for (slot, cached) in decision.state.unrecorded.clone() {
        let Some(failure) = cached.job.failure() else { continue };
        let time = failure.time.unwrap_or(inputs.now);
        if failure.while_suspended {
            charge::catch_up_with_label(decision, slot, cached);
            if decision.ledger_mut().replace(slot) {
                let note = format!(
                    "Job {} failed while it was suspended, and is replaced at no charge",
                    cached.job.id.name
                );
                decision.draft.events.push(Event::new(false, "SuspendedJobReplaced", &note));
                let record = history::record(&cached.job, time, &failure.reason, &failure.message, None);
                replaced.push(FailureRecord { action: "ReplaceJob".into(), ..record });
                continue;
            }
        }
        let pods = inputs.children.pods.get(&cached.job.id.uid);
        let evidence = pods.map(|pods| evidence::gather(pods, &failure.reason, time)).unwrap_or_default();
        cases.push(FailedJob {
            slot,
            cached,
            time,
            reason: &failure.reason,
            message: failure.message.clone(),
            evidence,
        });
    }
    if !replaced.is_empty() {
        history::add_records(&mut decision.draft.status.failures, inputs.name, replaced);
        decision.ledger_changed(inputs);
    }
    cases
}

fn late_jobs<'a>(inputs: &Inputs<'a>, decision: &mut Decision<'_, 'a>) -> Vec<FailedJob<'a>> {
    let seconds = inputs.failure_policy().and_then(|policy| policy.startup_deadline_seconds);
    let (Some(seconds), Some(since)) = (seconds, &decision.draft.status.startup_deadline_since) else {
        return Vec::new();
    };
    let mut cases = Vec::new();
    for (slot, job, cached) in decision.state.current_jobs() {
        let is_starting = job.is_running() && !cached.job.was_ready && !cached.has_been_ready;
        if !is_starting || inputs.is_suspended() || !decision.state.is_open(slot) {
            continue;
        }
        let Some(start) = cached.job.start_time else { continue };
        let time = after(start.max(since.0), seconds);
        if inputs.now < time {
            decision.pending.set_timer(time);
        } else if cached.presence == Presence::Missing {
        } else if cached.read_at < Some(time) {
            decision.reads.push(Read::Job(cached.job.id.name.clone()));
        } else {
            let pods = inputs.children.pods.get(&cached.job.id.uid);
            let mut evidence =
                pods.map(|pods| evidence::gather(pods, STARTUP_REASON, time)).unwrap_or_default();
            let words = pods.and_then(|pods| evidence::add_obstacles(pods, &mut evidence, time));
            let message = format!("The Job was not ready within {seconds}s")
                + &words.map_or_else(String::new, |words| format!(": {words}"));
            cases.push(FailedJob { slot, cached, time, reason: STARTUP_REASON, message, evidence });
        }
    }
    cases
}

fn rule_on(
    inputs: &Inputs<'_>,
    decision: &mut Decision<'_, '_>,
    case: &FailedJob<'_>,
    failure: &Failure<'_>,
    found: &Match,
    together: usize,
) -> FailureRecord {
    let (action, job, policy) = (found.action, &case.cached.job, inputs.failure_policy());
    let attempt = Attempt {
        failed_at: case.time,
        recorded_at: inputs.now,
        never_started: case.reason == STARTUP_REASON,
    };
    let ruling = charge::apply_action(inputs, decision, action, case.slot, attempt);

    let rule = found.rule.and_then(|at| Some((at, policy?.rules.get(at)?)));
    let culprit = found.cause.and_then(|cause| Some((failure.evidence.get(cause.pod)?, cause.exit)));
    let mut record = history::record(job, case.time, case.reason, failure.message, culprit);
    record.rule = rule.map(|(at, rule)| explain::rule_name(at, rule)).unwrap_or_default();
    record.action = match ruling {
        Ruling::Restart { .. } => action,
        Ruling::FailIndex(_) => Action::FailJob,
        Ruling::FailSet(_) => Action::FailJobSet,
    }
    .to_string();

    let words = explain::decision(&record.rule, policy.map(|_| action), ruling, failure.entry, inputs.now);
    let others = if together > 1 {
        format!(" This covers Job {}{}.", job.id.name, and_more(together))
    } else {
        String::new()
    };
    let message = explain::message(&explain::cause(&record), &format!("{words}{others}"), &job.id.name);
    let reason = match ruling {
        Ruling::FailIndex(Some(limit)) | Ruling::FailSet(Some(limit)) => match limit {
            Limit::MaxRestarts(_) => "ReachedMaxRestarts".into(),
            Limit::MaxRestartsPerIndex(_) => "ReachedMaxRestartsPerIndex".into(),
            Limit::MaxConsecutiveRestarts(_) => "ReachedMaxConsecutiveRestarts".into(),
        },
        _ if policy.is_none() => "FailedJobs".into(),
        _ => format!("{action}FailurePolicyAction"),
    };
    match ruling {
        Ruling::FailSet(_) => decision.finish(Phase::Failed, &reason, &message),
        _ => decision.draft.events.push(Event::warning(&reason, &message)),
    }
    match ruling {
        Ruling::Restart { .. } if action.scope() == Scope::Set => {
            let reason = rule
                .map_or("DefaultFailurePolicy".into(), |(_, rule)| format!("FailurePolicy_{}", rule.name));
            decision.note_set_restart(inputs, &reason, &message);
        }
        Ruling::Restart { balance, .. } if !action.is_charged() || balance.per_index => {
            in_place::exempt_next_attempt(inputs, decision)
        }
        _ => {}
    }

    let threshold = limit(policy.and_then(|policy| policy.avoid_node_after_failures));
    if let Some((threshold, (pod, _))) = threshold.zip(culprit).filter(|_| action.is_restart()) {
        decision.draft.events.extend(history::blame_node(&mut decision.draft.status, pod, threshold));
    }
    decision.draft.causes.push((case.slot, record.clone()));
    decision.verdicts.push(Verdict { job: job.id.name.to_string(), matched: found.clone(), ruling });
    record
}
