//! Starting a pass: running it, and holding back what the cache cannot vouch for or what can wait.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use jobset_api::{JobSetStatus, SpecExtensions};

use super::{LiveRead, Next, PassInFlight, Plan, Tracker};
use crate::pass::{self, Inputs, ParsedSpec, SaveWhen};
use crate::{ClusterFacts, Event, Request, Settings};

impl Tracker {
    /// Starts a pass.
    pub fn plan_with(&mut self, settings: &Settings, cluster: &ClusterFacts, now: Timestamp) -> Plan {
        self.passes += 1;
        self.pass = Some(Box::default());
        let Some(set) = self.set.clone() else { return Plan::default() };
        if self.retired || set.metadata.deletion_timestamp.is_some() {
            return Plan::default();
        }
        if set.spec.is_managed_elsewhere() {
            return self.plan_for_set_managed_elsewhere(&set, now);
        }
        let read_first = Plan { requests: vec![Request::GetSet], ..Plan::default() };
        if self.live_read == LiveRead::Now {
            return read_first;
        }

        self.children.jobs.update_summaries();
        let (no_status, no_extensions) = (JobSetStatus::default(), SpecExtensions::default());
        let spec_extensions = self.spec_extensions.as_deref().unwrap_or(&no_extensions);
        let parsed = self.parsed.get_or_insert_with(|| Box::new(ParsedSpec::new(&set, spec_extensions)));
        let (policy, extensions) = parsed.annotation.in_force(&set, spec_extensions);
        let next_silence = pass::note_silence(&mut self.children, extensions, now);
        let inputs = Inputs {
            set: &set,
            name: set.metadata.name.as_deref().unwrap_or_default(),
            policy: &policy,
            extensions,
            spec_problems: &parsed.problems,
            stored_status: set.status.as_ref().unwrap_or(&no_status),
            stored_extensions: self.status_extensions.as_ref(),
            children: &self.children,
            cluster,
            settings,
            now,
        };
        let mut result = pass::run(&inputs, &mut parsed.matcher);

        let must_read = match self.live_read {
            LiveRead::NotNeeded => false,
            LiveRead::IfJobIsAhead => result.job_is_ahead,
            LiveRead::BeforeStartingOrStopping | LiveRead::Now => {
                // Suspension stops a Job that Kueue has admitted by deleting it.
                let suspends =
                    |request: &Request| set.spec.is_suspended() && matches!(request, Request::DeleteJob(_));
                result.job_is_ahead
                    || !result.orders.is_empty()
                    || result
                        .requests
                        .iter()
                        .any(|request| request.starts_or_stops_pods() || suspends(request))
            }
        };
        if must_read {
            return read_first;
        }
        for name in &result.prunable_tombstones {
            if let Some(cached) = self.children.jobs.remove(name) {
                self.children.prune_pods(&cached.job.id.uid);
            }
        }
        if let Some(needed) = &result.evidence_needed {
            self.children.release_evidence(|job| needed.contains(job));
        }
        if let Some(wanted) = &result.failures_still_wanted {
            self.children.write_failures.retain(|target, _| wanted.contains(target));
        }

        let mut wake_at = result.wake_at.into_iter().chain(next_silence).min();
        let last_saved = *self.last_saved.get_or_insert(now);
        if let Some((save, when)) = result.save {
            let due = match when {
                SaveWhen::Now => now,
                SaveWhen::AfterPause(pause) => last_saved.checked_add(pause).unwrap_or(now),
            };
            // A clock that has jumped back must not hold the status up.
            if (last_saved..due).contains(&now) {
                wake_at = Some(wake_at.map_or(due, |other| other.min(due)));
            } else {
                result.requests.insert(0, Request::SaveStatus(Box::new(save)));
            }
        }
        self.pass = Some(Box::new(PassInFlight {
            next: result.again.then_some(Next::Now),
            wake_at,
            all_ready: result.all_ready,
            began_with_write_failures: !self.children.write_failures.is_empty(),
            ..PassInFlight::default()
        }));
        let orders = self.keep_new_orders(result.orders, now);
        Plan { requests: result.requests, events: self.keep_unsent(result.warnings), orders }
    }

    /// A warning is sent once for as long as its problem stands.
    fn keep_unsent(&mut self, mut warnings: Vec<Event>) -> Vec<Event> {
        let sent = std::mem::replace(&mut self.sent_warnings, warnings.iter().map(digest).collect());
        warnings.retain(|warning| !sent.contains(&digest(warning)));
        warnings
    }
}

fn digest(event: &Event) -> u64 {
    let mut hasher = DefaultHasher::new();
    event.hash(&mut hasher);
    hasher.finish()
}
