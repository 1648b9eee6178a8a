//! The life of an incident: it opens for a real failure, restarts once, and is charged once at most.

use jobset_api::{Action, FailureRecord, Incident, IncidentScope, IncidentState, RestartStrategy};
use jobset_planner::Verdict;
use jobset_retry::Ledger;

use super::accounts::{Accounts, Decision, OpenIncident, Outcome, Scope, effect, free_restart};
use super::cause::{Claim, Closing};
use super::verdict::claimed;
use super::{Checked, Invariant, Oracle, Sender, require};
use crate::Seen;
use crate::cluster::{JobAttempt, Set, Store};
use crate::describe::culprit;
use crate::time::micros;

/// One write of the status.
#[derive(Clone, Copy)]
pub(super) struct Write<'a> {
    pub(super) set: &'a Set,
    pub(super) sender: &'a Sender,
    pub(super) store: &'a Store,
}

fn scope_of(incident: &Incident) -> Scope {
    match incident.scope {
        IncidentScope::Job => Scope::Index,
        IncidentScope::ReplicatedJob => Scope::ReplicatedJob,
        _ => Scope::Set,
    }
}

fn find_job(jobs: &[JobAttempt], name: &str) -> Checked<JobAttempt> {
    let job = jobs.iter().find(|job| job.name() == name).copied();
    job.ok_or_else(|| Invariant::ChargedOnce.broken(format!("{name} has no part in the incident")))
}

fn claim<'a>(record: &'a FailureRecord, action: Action, jobs: &[JobAttempt]) -> Checked<Claim<'a>> {
    Ok(Claim { record, action, job: find_job(jobs, &record.job)? })
}

fn is_same_cause(one: &FailureRecord, other: &FailureRecord) -> bool {
    (&one.job, &one.pod, &one.time, &one.rule) == (&other.job, &other.pod, &other.time, &other.rule)
}

/// The length of a streak that no verdict has told yet.
fn stored_streak(set: &Set, scope: Scope, job: JobAttempt) -> i32 {
    let (ledger, _) = Ledger::read(&set.spec, &set.status);
    let streak = match scope {
        Scope::Set => ledger.streak(),
        Scope::ReplicatedJob => ledger.entries[job.replicated_job].streak(),
        Scope::Index => ledger.entries[job.replicated_job].record(job.index as u32).streak,
    };
    streak.count() as i32
}

impl Oracle {
    /// Books the verdicts of a write, and the incidents that it opens. Returns whether one fails the set.
    pub(super) fn record_incidents(
        &mut self,
        accounts: &mut Accounts,
        verdicts: &[Verdict],
        write: Write<'_>,
    ) -> Checked<bool> {
        let stored = &write.set.status_extensions.incidents;
        let is_over = write.set.status.terminal_state.is_some();
        require!(Terminal, !is_over || stored.is_empty(), "a finished set has an open incident");
        let current: Vec<_> =
            accounts.attempts().filter(|job| accounts.outcome(*job) != Outcome::Failed).collect();

        let (mut closed, mut opened) = (std::mem::take(&mut accounts.incidents), Vec::new());
        for incident in stored {
            match closed.iter().position(|known| known.stored.first == incident.first) {
                Some(position) => {
                    accounts.incidents.push(self.follow_incident(closed.remove(position), incident, write)?)
                }
                None => opened.push(incident),
            }
        }
        closed.retain(|incident| incident.stored.state != IncidentState::ClearingUp);

        let (mut fails_set, mut judged) = (false, Vec::new());
        for verdict in verdicts {
            let decision = match closed.iter().position(|incident| self.is_about(verdict, incident, &current))
            {
                Some(position) => self.close(accounts, &closed.remove(position), verdict, write)?,
                None => {
                    let claim = claim(&verdict.record, verdict.matched.action, &current)?;
                    let overtakes = |other: &JobAttempt| effect(claim.action).0.covers(claim.job, *other);
                    require!(
                        ChargedOnce,
                        is_over || !judged.iter().any(overtakes),
                        "a verdict stands that {} overtakes",
                        claim.action
                    );
                    judged.push(claim.job);
                    self.judge_at_once(accounts, claim, claimed(verdict.ruling), &current, write)?
                }
            };
            fails_set |= decision == Decision::FailSet;
        }
        for incident in closed {
            // A Job that was about to fail alone needs no verdict once it has been replaced or cancelled, or
            // has been deleted, run again and succeeded.
            let is_moot = incident.stored.state == IncidentState::Failing
                && incident.scope == Scope::Index
                && (!accounts.wants(incident.first) || self.has_succeeded(write.sender, incident.first));
            // Nor does one that a wider restart has made a consequence.
            let is_absorbed = verdicts.iter().any(|verdict| {
                let reach = effect(verdict.matched.action).0;
                let is_wider = reach > incident.scope
                    || (incident.stops_the_set() && reach > effect(incident.stored.cause.action).0);
                let covers = |job| reach.covers(job, incident.first);
                is_wider && verdict.restart().is_some() && find_job(&current, &verdict.job).is_ok_and(covers)
            });
            let owes = incident.stored.state == IncidentState::Restarting
                && effect(incident.stored.cause.action).1.is_some();
            require!(
                NothingLost,
                is_moot || is_absorbed || (is_over && !owes),
                "the incident of {:?} closes with no verdict",
                incident.first
            );
        }
        for incident in opened {
            self.open(accounts, incident, &current, write)?;
        }
        Ok(fails_set)
    }

    fn is_about(&self, verdict: &Verdict, incident: &OpenIncident, current: &[JobAttempt]) -> bool {
        let Some(pod) = verdict.record.pod.as_ref().and_then(|name| self.pod_named(name)) else {
            return is_same_cause(&verdict.record, &incident.stored.cause.record);
        };
        // Where nothing has been restarted, two incidents can have the same Jobs.
        incident.members.contains(&pod.attempt)
            && (effect(verdict.matched.action).0.covers(pod.attempt, incident.first)
                || !current.contains(&pod.attempt))
    }

    /// No late evidence was awaited, so the incident opens and closes in one write.
    fn judge_at_once(
        &mut self,
        accounts: &mut Accounts,
        claim: Claim<'_>,
        decision: Decision,
        current: &[JobAttempt],
        Write { set, sender, store }: Write<'_>,
    ) -> Checked<Decision> {
        let (name, action) = (culprit(claim.record), claim.action);
        let covered =
            current.iter().filter(|job| accounts.wants(**job) && effect(action).0.covers(claim.job, **job));
        let times: Vec<_> = covered.flat_map(|job| self.failure_times(*job, set, sender)).collect();
        require!(
            ChargedOnce,
            !times.is_empty(),
            "{name} gets {action}, but no Job has a failure to answer for"
        );
        self.check_cause(claim, set, sender, store)?;
        self.check_attempt_was_whole(claim, set, store, sender.clock)?;
        self.check_blame(claim, Closing { members: current, opened_at: sender.clock, waited: false }, set)?;
        self.check_decision((action, claim.job, decision), &times, set, accounts)?;
        self.note_missed_deadline(claim.record, set);
        self.book(accounts, claim, decision, set, sender);
        Ok(decision)
    }

    /// That is the one real failure which the model itself does not announce.
    fn note_missed_deadline(&mut self, record: &FailureRecord, set: &Set) {
        if record.reason == "StartupDeadlineExceeded" {
            self.note_disturbance(Some(set.id));
        }
    }

    fn book(
        &mut self,
        accounts: &mut Accounts,
        claim: Claim<'_>,
        decision: Decision,
        set: &Set,
        sender: &Sender,
    ) {
        if claim.record.pod_reason.as_deref() == Some("NodeLost") {
            self.count(Seen::LostNodeBlamed);
        }
        match decision {
            Decision::Restart(nth) => {
                accounts.restart(&set.spec, claim.action, claim.job, nth, sender.clock);
                self.count(match effect(claim.action).0 {
                    Scope::Set => Seen::SetRestarted,
                    Scope::ReplicatedJob => Seen::ReplicatedJobRestarted,
                    Scope::Index => Seen::IndexRestarted,
                });
            }
            Decision::FailIndex => {
                accounts.fail(claim.job);
                self.count(Seen::IndexFailed);
            }
            Decision::FailSet => {}
        }
    }

    fn open(
        &mut self,
        accounts: &mut Accounts,
        incident: &Incident,
        current: &[JobAttempt],
        write: Write<'_>,
    ) -> Checked {
        let Write { set, sender, store } = write;
        let (first, scope) = (find_job(current, &incident.first.job)?, scope_of(incident));
        let times = self.failure_times(first, set, sender);
        let is_new = accounts.wants(first) && accounts.incidents.iter().all(|other| other.first != first);
        require!(
            ChargedOnce,
            is_new && !times.is_empty(),
            "an incident opens for {first:?}, which has no failure to answer for"
        );
        let claim = claim(&incident.cause.record, incident.cause.action, current)?;
        self.check_cause(claim, set, sender, store)?;
        self.note_missed_deadline(claim.record, set);

        let (action, reach) = (claim.action, effect(claim.action).0);
        require!(
            Cause,
            reach.covers(claim.job, first),
            "{action} of {:?} does not reach {first:?}",
            claim.job
        );
        match incident.state {
            IncidentState::Restarting => {
                require!(ChargedOnce, scope == reach, "{action} restarts a {:?}", incident.scope);
                self.check_attempt_was_whole(claim, set, store, sender.clock)?;
                let decision = Decision::Restart(stored_streak(set, scope, claim.job));
                self.check_decision((action, claim.job, decision), &times, set, accounts)?;
                self.book(accounts, Claim { action: free_restart(scope), ..claim }, decision, set, sender);
            }
            IncidentState::Failing => {
                // The last restart of a budget may be owed to another incident.
                let may_be_owed =
                    accounts.incidents.iter().any(|other| other.stored.state == IncidentState::Restarting);
                let decision = if scope == Scope::Set { Decision::FailSet } else { Decision::FailIndex };
                if !may_be_owed {
                    self.check_decision((action, claim.job, decision), &times, set, accounts)?;
                }
            }
            _ => {
                let mut old = self
                    .runs
                    .values()
                    .filter(|run| run.job.owner == Some(set.id) && accounts.is_stale(run.job.attempt));
                let is_half = old.any(|run| {
                    scope.covers(first, run.job.attempt)
                        && run.removed.is_none_or(|version| version > sender.jobs_seen)
                });
                require!(
                    ChargedOnce,
                    is_half && set.uses(RestartStrategy::Recreate),
                    "a whole attempt is restarted for free"
                );
                accounts.restart_outside_streak(scope, first);
                self.count(Seen::HalfAttemptRestarted);
            }
        }
        let members = current.iter().filter(|job| scope.covers(first, **job)).copied().collect();
        accounts.incidents.push(OpenIncident { stored: incident.clone(), first, scope, members });
        Ok(())
    }

    /// Only a likelier cause may replace the one that is stored.
    fn follow_incident(
        &self,
        known: OpenIncident,
        now: &Incident,
        write: Write<'_>,
    ) -> Checked<OpenIncident> {
        let before = &known.stored;
        let is_same =
            (before.state, before.scope, &before.opened_at) == (now.state, now.scope, &now.opened_at);
        require!(ChargedOnce, is_same, "the incident of {:?} is opened again", known.first);
        if before.cause != now.cause {
            require!(
                Cause,
                now.cause.kind <= before.cause.kind,
                "{:?} replaces {:?}",
                now.cause.kind,
                before.cause.kind
            );
            let claim = claim(&now.cause.record, now.cause.action, &known.members)?;
            self.check_cause(claim, write.set, write.sender, write.store)?;
        }
        Ok(OpenIncident { stored: now.clone(), ..known })
    }

    fn close(
        &mut self,
        accounts: &mut Accounts,
        incident: &OpenIncident,
        verdict: &Verdict,
        Write { set, sender, store }: Write<'_>,
    ) -> Checked<Decision> {
        let (stored, action, decision) = (&incident.stored, verdict.matched.action, claimed(verdict.ruling));
        let claim = claim(&verdict.record, action, &incident.members)?;
        require!(
            Cause,
            verdict.kind <= stored.cause.kind,
            "{:?} replaces {:?}",
            verdict.kind,
            stored.cause.kind
        );
        if !is_same_cause(&verdict.record, &stored.cause.record) {
            self.check_cause(claim, set, sender, store)?;
        }
        let opened_at = micros(stored.opened_at.0);
        // A set that ends for another reason waits for nothing.
        let is_over = set.status.terminal_state.is_some();
        if !is_over || decision == Decision::FailSet {
            self.check_blame(claim, Closing { members: &incident.members, opened_at, waited: true }, set)?;
        }
        self.count(Seen::IncidentWaited);
        if claim.job != incident.first {
            self.count(Seen::CauseChanged);
        }

        let (reach, cost) = effect(action);
        let set_has_restarted = accounts.account.restarts > incident.first.number.0;
        // An incident that the set's end cuts short pays for the restart that it began, and begins no wider one.
        let at = claim.job.replicated_job;
        let has_widened = set.status.restarts > accounts.account.restarts
            || set.status.replicated_jobs_status[at].restarts > accounts.replicated_jobs[at].account.restarts;
        let is_cut_short = match decision {
            Decision::FailSet => set.status.terminal_state.as_deref() == Some("Completed"),
            Decision::Restart(_) | Decision::FailIndex => is_over && !has_widened,
        };
        if let Some(cost) = cost
            && stored.state == IncidentState::Restarting
            && (reach <= incident.scope || set_has_restarted || is_cut_short)
        {
            let due = accounts.charge(&set.spec, reach.min(incident.scope), claim.job, cost).err();
            let refused = Some(decision).filter(|decision| !matches!(decision, Decision::Restart(_)));
            let spent_in_place = decision == Decision::FailSet && self.may_have_spent_shared_budget(set);
            require!(
                Budget,
                refused == due || spent_in_place,
                "the late {action} comes to {decision:?}, not {due:?}"
            );
            if refused.is_none() {
                return Ok(decision);
            }
        } else {
            self.check_decision((action, claim.job, decision), &[Some(opened_at)], set, accounts)?;
        }
        self.book(accounts, claim, decision, set, sender);
        if incident.stops_the_set() && decision != Decision::FailSet {
            self.replace_stopped_jobs(accounts, set);
            self.count(Seen::FailingSetSaved);
        }
        Ok(decision)
    }

    /// The Jobs that were deleted while the set was failing may start anew, under their next attempt.
    fn replace_stopped_jobs(&self, accounts: &mut Accounts, set: &Set) {
        for job in accounts.attempts().collect::<Vec<_>>() {
            let was_stopped =
                accounts.wants(job) && self.runs_at(set.id, job).any(|run| run.job.deleted.is_some());
            let account = &mut accounts.replicated_jobs[job.replicated_job].indexes[job.index].0;
            let stored = &set.status.replicated_jobs_status[job.replicated_job].job_restarts;
            if was_stopped && stored.get(job.index) > Some(&account.restarts) {
                account.restarts += 1;
            }
        }
    }
}
