//! What is worked out once for each version of the spec, because it costs too much for every pass.

use std::borrow::Cow;
use std::collections::HashMap;

use jobset_api::{ExtendedJobSet, JobSet, MAX_JOBS, Policy, SpecExtensions, keys, pattern, resolve_amount};
use jobset_policy::Matcher;

/// More than this would only bury the first ones.
const MAX_PROBLEMS: usize = 10;

#[derive(Debug, Default)]
pub(crate) struct ParsedSpec {
    pub(crate) annotation: PolicyAnnotation,
    /// What admission would have refused, in a set that was stored without it.
    pub(crate) problems: Vec<String>,
    pub(crate) matcher: Matcher,
    pub(crate) is_supervised: bool,
}

/// What is in force, if the set has a policy annotation that can be read.
#[derive(Debug, Default)]
pub(crate) struct PolicyAnnotation(Option<Box<(Policy<'static>, SpecExtensions)>>);

impl PolicyAnnotation {
    fn read(set: &JobSet, extensions: &SpecExtensions) -> Result<Self, jobset_api::PolicyError> {
        if set.metadata.annotations.as_ref().is_none_or(|all| !all.contains_key(keys::POLICY)) {
            return Ok(Self(None));
        }
        let policy = Policy::of(set)?;
        let policy = Policy {
            failure: policy.failure.map(|failure| Cow::Owned(failure.into_owned())),
            indexes: Cow::Owned(policy.indexes.into_owned()),
            active_deadline_seconds: policy.active_deadline_seconds,
        };
        let mut extended = ExtendedJobSet::default();
        extended.base.metadata = set.metadata.clone();
        extended.spec = extensions.clone();
        Ok(Self(Some(Box::new((policy, extended.spec_in_force()?.into_owned())))))
    }

    pub(crate) fn in_force<'a>(
        &'a self,
        set: &'a JobSet,
        of_spec: &'a SpecExtensions,
    ) -> (Policy<'a>, &'a SpecExtensions) {
        let Some((policy, extensions)) = self.0.as_deref() else { return (Policy::of_spec(set), of_spec) };
        let borrowed = Policy {
            failure: policy.failure.as_deref().map(Cow::Borrowed),
            indexes: Cow::Borrowed(&policy.indexes),
            active_deadline_seconds: policy.active_deadline_seconds,
        };
        (borrowed, extensions)
    }
}

impl ParsedSpec {
    pub(crate) fn new(set: &JobSet, extensions: &SpecExtensions) -> Self {
        let mut problems = Vec::new();
        let annotation = PolicyAnnotation::read(set, extensions).unwrap_or_else(|error| {
            let key = keys::POLICY;
            problems
                .push(format!("The annotation {key} cannot be read, so the spec's policy applies: {error}"));
            PolicyAnnotation::default()
        });
        let (policy, in_force) = annotation.in_force(set, extensions);
        find_unknown_names(set, &policy, &mut problems);
        find_bad_values(set, &policy, &mut problems);
        super::sweeps::find_problems(set, &in_force.sweeps, &mut problems);
        super::supervisor::find_problems(set, in_force, &mut problems);
        let is_supervised = in_force.supervisor.is_some();
        problems.truncate(MAX_PROBLEMS);
        problems.shrink_to_fit();
        Self { annotation, problems, matcher: Matcher::default(), is_supervised }
    }
}

fn find_unknown_names(set: &JobSet, policy: &Policy<'_>, problems: &mut Vec<String>) {
    let spec = &set.spec;
    let positions: HashMap<&str, usize> = spec
        .replicated_jobs
        .iter()
        .enumerate()
        .map(|(position, job)| (job.name.as_str(), position))
        .collect();
    let is_unknown = |name: &&String| !positions.contains_key(name.as_str());
    let unknown = |path: &str, name: &str, effect: &str| {
        format!("{path} names {name:?}, which is not in replicatedJobs, {effect}")
    };
    for (position, replicated_job) in spec.replicated_jobs.iter().enumerate() {
        for name in replicated_job.depends_on.iter().map(|dependency| &dependency.name) {
            let path = format!("spec.replicatedJobs[{}].dependsOn", replicated_job.name);
            match positions.get(name.as_str()) {
                None => problems.push(unknown(&path, name, "so the replicated Job never starts")),
                Some(other) if *other >= position => problems.push(format!(
                    "{path} names {name:?}, which is not an earlier replicated Job, so it may never start"
                )),
                Some(_) => {}
            }
        }
    }
    let success_targets = spec.success_policy.iter().flat_map(|policy| &policy.target_replicated_jobs);
    for name in success_targets.filter(is_unknown) {
        problems.push(unknown("spec.successPolicy.targetReplicatedJobs", name, "and is ignored"));
    }
    if let Some(name) = spec.coordinator.as_ref().map(|pod| &pod.replicated_job).filter(is_unknown) {
        problems.push(unknown("spec.coordinator.replicatedJob", name, "so the address leads nowhere"));
    }
    for name in policy.indexes.iter().map(|item| &item.replicated_job).filter(is_unknown) {
        problems.push(unknown("spec.indexPolicies", name, "and is ignored"));
    }
    for (position, rule) in policy.failure.iter().flat_map(|policy| policy.rules.iter().enumerate()) {
        for name in rule.target_replicated_jobs.iter().filter(is_unknown) {
            let path = format!("spec.failurePolicy.rules[{position}].targetReplicatedJobs");
            problems.push(unknown(&path, name, "and matches nothing"));
        }
    }
}

fn find_bad_values(set: &JobSet, policy: &Policy<'_>, problems: &mut Vec<String>) {
    for (position, rule) in policy.failure.iter().flat_map(|policy| policy.rules.iter().enumerate()) {
        for text in &rule.on_job_failure_message_patterns {
            if let Err(error) = pattern::check(text) {
                problems.push(format!(
                    "spec.failurePolicy.rules[{position}].onJobFailureMessagePatterns has a pattern that never matches: {error}"
                ));
            }
        }
    }
    for item in policy.indexes.iter() {
        for (field, amount) in [
            ("maxFailedIndexes", &item.max_failed_indexes),
            ("toleratedFailedIndexes", &item.tolerated_failed_indexes),
        ] {
            if let Some(amount) = amount
                && let Err(error) = resolve_amount(amount, 0)
            {
                let name = &item.replicated_job;
                problems.push(format!("spec.indexPolicies[{name}].{field} is ignored: it {error}"));
            }
        }
    }
    if policy.failure.as_ref().is_some_and(|policy| policy.max_restarts.is_some_and(|max| max < 0)) {
        problems.push("spec.failurePolicy.maxRestarts is negative, and is taken as 0".into());
    }
    if set.spec.replicated_jobs.iter().map(|job| i64::from(job.replicas)).sum::<i64>() > MAX_JOBS.into() {
        problems
            .push(format!("spec.replicatedJobs has more than {MAX_JOBS} Jobs, and only that many are run"));
    }
}
