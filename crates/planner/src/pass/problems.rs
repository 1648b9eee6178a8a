//! What admission would have refused, in a set that was stored without it.

use jobset_api::{MAX_JOBS, PolicyError, RestartStrategy, Scope, keys, pattern, resolve_amount};
use jobset_retry::Damage;

use super::{Pass, conditions};
use crate::Event;

/// More than this would only bury the first ones.
const MOST: usize = 10;

impl Pass<'_> {
    pub(super) fn find_problems(&mut self, annotation: Option<&PolicyError>, damage: &[Damage]) {
        let mut found: Vec<_> = damage.iter().map(|damage| ("InvalidStatus", damage.to_string())).collect();
        let stored = self.stored;
        if stored.restarts < 0 || stored.restarts_count_towards_max < 0 {
            found.push((
                "InvalidStatus",
                "status.restarts or status.restartsCountTowardsMax is negative, and is taken as 0".into(),
            ));
        }
        if conditions::outcome(stored).is_none() {
            if let Some(word) = stored.terminal_state.as_deref().filter(|word| !word.is_empty()) {
                found.push((
                    "InvalidStatus",
                    format!("status.terminalState is {word:?}, which means nothing"),
                ));
            }
            let unreadable = annotation.map(|error| {
                format!(
                    "The annotation {} cannot be read, so the spec's policy applies: {error}",
                    keys::POLICY
                )
            });
            found
                .extend(unreadable.into_iter().chain(self.spec_problems()).map(|note| ("InvalidSpec", note)));
            found.extend(self.gate_problems().map(|note| ("FeatureGateDisabled", note.to_owned())));
        }
        self.warnings.extend(found.iter().take(MOST).map(|(reason, note)| Event::warning(reason, note)));
    }

    fn spec_problems(&self) -> Vec<String> {
        let (spec, mut notes) = (&self.set.spec, Vec::new());
        let mut check_name = |path: &dyn Fn() -> String, name: &str, effect: &str| {
            if self.survey.position(name).is_none() {
                notes.push(format!("{} names {name:?}, which is not in replicatedJobs, {effect}", path()));
            }
        };
        for entry in &spec.replicated_jobs {
            for dependency in &entry.depends_on {
                check_name(
                    &|| format!("spec.replicatedJobs[{}].dependsOn", entry.name),
                    &dependency.name,
                    "so the entry never starts",
                );
            }
        }
        for name in spec.success_policy.iter().flat_map(|policy| &policy.target_replicated_jobs) {
            check_name(&|| "spec.successPolicy.targetReplicatedJobs".into(), name, "and is ignored");
        }
        if let Some(coordinator) = &spec.coordinator {
            check_name(
                &|| "spec.coordinator.replicatedJob".into(),
                &coordinator.replicated_job,
                "so the address leads nowhere",
            );
        }
        for policy in self.policy.indexes.iter() {
            check_name(&|| "spec.indexPolicies".into(), &policy.replicated_job, "and is ignored");
        }
        let rules = || self.failure_policy().into_iter().flat_map(|policy| policy.rules.iter().enumerate());
        for (at, rule) in rules() {
            for name in &rule.target_replicated_jobs {
                check_name(
                    &|| format!("spec.failurePolicy.rules[{at}].targetReplicatedJobs"),
                    name,
                    "and matches nothing",
                );
            }
        }

        for (at, rule) in rules() {
            for error in
                rule.on_job_failure_message_patterns.iter().filter_map(|text| pattern::check(text).err())
            {
                notes.push(format!("spec.failurePolicy.rules[{at}].onJobFailureMessagePatterns has a pattern that never matches: {error}"));
            }
        }
        for policy in self.policy.indexes.iter() {
            for (field, amount) in [
                ("maxFailedIndexes", &policy.max_failed_indexes),
                ("toleratedFailedIndexes", &policy.tolerated_failed_indexes),
            ] {
                if let Some(Err(error)) = amount.as_ref().map(|amount| resolve_amount(amount, 0)) {
                    notes.push(format!(
                        "spec.indexPolicies[{}].{field} is ignored: it {error}",
                        policy.replicated_job
                    ));
                }
            }
        }
        if self.failure_policy().is_some_and(|policy| policy.max_restarts.is_some_and(|max| max < 0)) {
            notes.push("spec.failurePolicy.maxRestarts is negative, and is taken as 0".into());
        }
        for (at, entry) in spec.replicated_jobs.iter().enumerate() {
            for dependency in entry.depends_on.iter().filter(|d| self.survey.position(&d.name) >= Some(at)) {
                notes.push(format!("spec.replicatedJobs[{}].dependsOn names {:?}, which is not an earlier entry, so it may never start", entry.name, dependency.name));
            }
        }
        if spec.replicated_jobs.iter().map(|entry| i64::from(entry.replicas)).sum::<i64>() > MAX_JOBS.into() {
            notes.push(format!(
                "spec.replicatedJobs has more than {MAX_JOBS} Jobs, and only that many are run"
            ));
        }
        notes
    }

    fn gate_problems(&self) -> impl Iterator<Item = &'static str> {
        let features = self.settings.features;
        let mut rules = self.failure_policy().into_iter().flat_map(|policy| &policy.rules);
        let restarts_one = rules.any(|rule| rule.action.is_restart() && rule.action.scope() == Scope::Index);
        [
            (restarts_one && !features.restart_job, "The feature gate RestartJob is off, but this set already has rules that need it, and they still apply"),
            (
                self.uses(RestartStrategy::InPlaceRestart) && !features.in_place_restart,
                "The feature gate InPlaceRestart is off, so nothing lifts the barrier that this set's pods wait at",
            ),
        ]
        .into_iter()
        .filter_map(|(applies, note)| applies.then_some(note))
    }
}
