//! From failed Jobs to verdicts.

use jiff::Timestamp;
use jobset_api::{Action, Phase, Scope};
use jobset_policy::{Failure, Match, PodEvidence, Rules, select};
use jobset_retry::{Attempt, Limit, Limits, Outcome, Ruling, Schedule, Slot};

use super::waiting::Wait;
use super::{Pass, after, evidence, history, limit, story};
use crate::text::and_more;
use crate::tracker::known::KnownJob;
use crate::{Event, Request, Verdict};

const STARTUP_REASON: &str = "StartupDeadlineExceeded";

/// How long a verdict waits for the last state of a pod that is known to be gone.
const WATCH_PATIENCE_SECONDS: i64 = 5;

/// How long a rule with a pod filter waits for a list of pods that keeps failing.
const LIST_PATIENCE_SECONDS: i64 = 60;

/// Keeps the URL of a list within what proxies accept.
const JOBS_PER_LIST: usize = 100;

/// A current Job that has failed.
struct Case<'a> {
    slot: Slot,
    known: &'a KnownJob,
    time: Timestamp,
    reason: &'a str,
    message: String,
    evidence: Vec<PodEvidence>,
}

impl<'a> Pass<'a> {
    pub(super) fn judge_failures(&mut self) {
        let mut cases = self.failed_jobs();
        cases.extend(self.late_jobs());
        if cases.is_empty() {
            return;
        }
        let rules = Rules::new(self.failure_policy());
        let evidence: Vec<_> = cases.iter_mut().map(|case| std::mem::take(&mut case.evidence)).collect();
        let (mut ripe, mut judged, mut unlisted, mut lagging) = (Vec::new(), Vec::new(), Vec::new(), false);
        for (case, evidence) in cases.iter().zip(evidence) {
            let entry = &self.survey.entries[case.slot.entry];
            let failure = Failure {
                entry: &entry.spec.name,
                global_index: entry.offset + u64::from(case.slot.index),
                time: case.time,
                reason: case.reason,
                message: &case.message,
                evidence,
            };
            let found = rules.judge(&failure);
            // The pod watch can lag the Job watch. That could change the rule, or lose the cause.
            let hinges = found.hinges_on_pods();
            if hinges || (failure.evidence.is_empty() && case.reason != "DeadlineExceeded") {
                let pods = self.known.pods.get(&case.known.job.id.uid);
                let overdue = pods.is_some_and(|pods| pods.present.values().any(|pod| pod.overdue));
                match (case.known.listed_at, case.known.unlistable_since) {
                    (Some(listed), _) => {
                        lagging |= overdue && !self.has_passed(listed, WATCH_PATIENCE_SECONDS)
                    }
                    (None, Some(since)) if !hinges || self.has_passed(since, LIST_PATIENCE_SECONDS) => {}
                    (None, _) => {
                        unlisted.push(case.known.job.id.clone());
                        continue;
                    }
                }
            }
            ripe.push(case);
            judged.push((failure, found));
        }

        // Failures seen together are judged together, but a stream of new ones holds up no earlier one.
        let waited = ripe.iter().any(|case| case.known.listed_at.or(case.known.unlistable_since).is_some());
        if lagging || (!unlisted.is_empty() && !waited) {
            // Listing the pods of all marks them as having waited.
            unlisted.extend(
                ripe.iter()
                    .filter(|case| case.known.listed_at.is_none())
                    .map(|case| case.known.job.id.clone()),
            );
            for jobs in unlisted.chunks(JOBS_PER_LIST) {
                self.out.ask(Request::ListEvidence(jobs.to_vec()));
            }
            self.undecided = true;
            if let Some(case) = cases.iter().find(|case| case.known.unlistable_since.is_some()) {
                self.waits(Wait::Verdict, || {
                    format!(
                        "Job {} has failed, and its pods cannot be listed to learn why",
                        case.known.job.id.name
                    )
                });
            }
            return;
        }

        self.catch_up_indexes();
        for at in select(&judged) {
            let (failure, found) = &judged[at];
            let overtaken = |(other, _): &&(Failure<'_>, Match)| match found.action.scope() {
                Scope::Set => true,
                scope => scope == Scope::Entry && other.entry == failure.entry,
            };
            let together = if found.action.scope() == Scope::Index {
                1
            } else {
                judged.iter().filter(overtaken).count()
            };
            if !self.is_finished() {
                self.rule_on(ripe[at], failure, found, together);
            }
        }
        self.progressed = true;
        self.resurvey();
    }

    /// The Jobs that have failed, less those that their suspension killed, which are replaced here.
    fn failed_jobs(&mut self) -> Vec<Case<'a>> {
        let (mut cases, mut replaced) = (Vec::new(), false);
        for (slot, known) in self.survey.unrecorded.clone() {
            let Some(failure) = known.job.failure() else { continue };
            let time = failure.time.unwrap_or(self.now);
            if failure.while_suspended {
                self.catch_up_index(slot, known);
                if self.ledger.replace(slot) {
                    let note = format!(
                        "Job {} failed while it was suspended, and is replaced at no charge",
                        known.job.id.name
                    );
                    self.events.push(Event::new(false, "SuspendedJobReplaced", &note));
                    let record = history::record(&known.job, time, &failure.reason, &failure.message, None);
                    history::remember(
                        &mut self.status.failures,
                        self.name,
                        jobset_api::FailureRecord { action: "ReplaceJob".into(), ..record },
                    );
                    replaced = true;
                    continue;
                }
            }
            let pods = self.known.pods.get(&known.job.id.uid);
            let evidence = pods.map(|pods| evidence::gather(pods, &failure.reason, time)).unwrap_or_default();
            cases.push(Case {
                slot,
                known,
                time,
                reason: &failure.reason,
                message: failure.message.clone(),
                evidence,
            });
        }
        if replaced {
            self.resurvey();
        }
        cases
    }

    /// The Jobs that have missed the startup deadline.
    fn late_jobs(&mut self) -> Vec<Case<'a>> {
        let seconds = self.failure_policy().and_then(|policy| policy.startup_deadline_seconds);
        let Some((seconds, since)) = seconds.zip(self.status.startup_deadline_since.clone()) else {
            return Vec::new();
        };
        let starting = self.survey.current().filter(|(slot, known)| {
            let job = &known.job;
            let settled =
                job.was_ready || known.has_been_ready || job.end.is_some() || job.suspend || job.terminating;
            !settled && !self.set.spec.is_suspended() && self.outcome(*slot) == Outcome::Open
        });
        let starting: Vec<_> = starting
            .filter_map(|(slot, known)| Some((slot, known, known.job.start_time?.max(since.0))))
            .collect();
        let mut cases = Vec::new();
        for (slot, known, start) in starting {
            if !self.has_passed(start, seconds) || known.missing {
                continue;
            }
            // This verdict rests on news that has not come, which a watch that is behind would explain.
            if known.read_at < Some(after(start, seconds)) {
                self.out.ask(Request::GetJob(known.job.id.name.clone()));
                continue;
            }
            let (time, pods) = (after(start, seconds), self.known.pods.get(&known.job.id.uid));
            let mut evidence =
                pods.map(|pods| evidence::gather(pods, STARTUP_REASON, time)).unwrap_or_default();
            let words = pods.and_then(|pods| evidence::add_obstacles(pods, &mut evidence, time));
            let message = format!("The Job was not ready within {seconds}s")
                + &words.map_or_else(String::new, |words| format!(": {words}"));
            cases.push(Case { slot, known, time, reason: STARTUP_REASON, message, evidence });
        }
        cases
    }

    /// A Job whose label is ahead of the status would survive its restart and be charged again.
    fn catch_up_indexes(&mut self) {
        for (slot, known) in self.survey.ahead.clone() {
            self.catch_up_index(slot, known);
        }
    }

    fn catch_up_index(&mut self, slot: Slot, known: &KnownJob) {
        let claimed = known.job.origin.as_ref().map_or(0, |origin| origin.job_attempt.into());
        let accounts = &mut self.ledger.entries[slot.entry];
        if claimed > accounts.job_attempt(slot.index) {
            accounts.catch_up(slot.index, claimed);
        }
    }

    pub(super) fn limits(&self, entry: usize) -> Limits {
        let policy = self.failure_policy();
        Limits {
            max_restarts: limit(policy.and_then(|p| p.max_restarts)).unwrap_or(0),
            max_consecutive: limit(policy.and_then(|p| p.max_consecutive_restarts)),
            max_per_index: self.survey.entries.get(entry).and_then(|entry| entry.max_per_index),
            schedule: Schedule::new(
                policy.and_then(|p| p.backoff),
                self.settings.default_backoff_max_seconds,
            ),
        }
    }

    /// Charges an action to the ledger.
    pub(super) fn apply(&mut self, action: Action, slot: Slot, limits: Limits, attempt: Attempt) -> Ruling {
        if action.scope() != Scope::Set {
            return self.ledger.apply(action, slot, limits, attempt);
        }
        let mut ledger = self.ledger.clone();
        let claims = self.survey.ahead.iter().filter_map(|(_, known)| known.job.origin.as_ref()?.attempt);
        ledger.catch_up(claims.max().unwrap_or(0).into());
        let ruling = ledger.apply(action, slot, limits, attempt);
        if matches!(ruling, Ruling::Restart { .. }) {
            self.ledger = ledger;
        }
        ruling
    }

    fn rule_on(&mut self, case: &Case<'_>, failure: &Failure<'_>, found: &Match, together: usize) {
        let (action, job, policy) = (found.action, &case.known.job, self.failure_policy());
        let attempt = Attempt {
            failed_at: case.time,
            recorded_at: self.now,
            never_started: case.reason == STARTUP_REASON,
        };
        let ruling = self.apply_on_shared_budget(action, case.slot, attempt);

        let rule = found.rule.and_then(|at| Some((at, policy?.rules.get(at)?)));
        let culprit = found.cause.and_then(|cause| Some((failure.evidence.get(cause.pod)?, cause.exit)));
        let mut record = history::record(job, case.time, case.reason, failure.message, culprit);
        record.rule = rule.map(|(at, rule)| story::rule_name(at, rule)).unwrap_or_default();
        record.action = match ruling {
            Ruling::Restart { .. } => action,
            Ruling::FailIndex(_) => Action::FailJob,
            Ruling::FailSet(_) => Action::FailJobSet,
        }
        .to_string();

        let decision = story::decision(&record.rule, policy.map(|_| action), ruling, failure.entry, self.now);
        let others = if together > 1 {
            format!(" This covers Job {}{}.", job.id.name, and_more(together))
        } else {
            String::new()
        };
        let message = story::blame(&story::cause(&record), &format!("{decision}{others}"), &job.id.name);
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
            Ruling::FailSet(_) => self.finish(Phase::Failed, &reason, &message),
            _ => self.events.push(Event::warning(&reason, &message)),
        }
        match ruling {
            Ruling::Restart { .. } if action.scope() == Scope::Set => {
                self.restarted(
                    &rule.map_or("DefaultFailurePolicy".into(), |(_, rule)| {
                        format!("FailurePolicy_{}", rule.name)
                    }),
                    &message,
                );
            }
            Ruling::Restart { balance, .. } if !action.is_charged() || balance.per_index => {
                self.exempt_next_attempt()
            }
            _ => {}
        }

        let threshold = limit(policy.and_then(|policy| policy.avoid_node_after_failures));
        if let Some((threshold, (pod, _))) = threshold.zip(culprit).filter(|_| action.is_restart()) {
            self.events.extend(history::blame_node(&mut self.status, pod, threshold));
        }
        history::remember(&mut self.status.failures, self.name, record);
        self.verdicts.push(Verdict { job: job.id.name.to_string(), matched: found.clone(), ruling });
    }
}
