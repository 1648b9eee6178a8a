//! The policy in force: the spec's fields, or those of the annotation that stands in for them.

use std::borrow::Cow;

use serde::Deserialize;

use crate::admission::{FieldPath, annotation};
use crate::{FailurePolicy, IndexPolicy, JobSet, keys};

/// The content of the `jobset-rs/policy` annotation.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicyAnnotation {
    /// Stands in for `spec.failurePolicy`.
    pub failure_policy: Option<FailurePolicy>,
    /// Stands in for `spec.indexPolicies`.
    pub index_policies: Option<Vec<IndexPolicy>>,
    /// Stands in for `spec.activeDeadlineSeconds`.
    pub active_deadline_seconds: Option<i64>,
}

/// Why the policy annotation cannot be read, in one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PolicyError(String);

impl PolicyAnnotation {
    /// Reads the annotation's YAML or JSON, and names the rules that have no name. A field that it
    /// does not know is an error at any depth, since a rule that has lost its filter matches everything.
    pub fn parse(text: &str) -> Result<Self, PolicyError> {
        let root = FieldPath::default();
        let reading = annotation::read(text, &root);
        reading.policy.ok_or_else(|| {
            let fatal = reading.violations.iter().find(|violation| violation.kind.prevents_reading());
            PolicyError(fatal.map(ToString::to_string).unwrap_or_default())
        })
    }
}

/// The policy fields that apply to a set.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy<'a> {
    /// The failure policy, if there is one.
    pub failure: Option<Cow<'a, FailurePolicy>>,
    /// The index policies.
    pub indexes: Cow<'a, [IndexPolicy]>,
    /// The active deadline.
    pub active_deadline_seconds: Option<i64>,
}

impl<'a> Policy<'a> {
    /// The spec's own fields, whatever the annotation says.
    pub fn of_spec(set: &'a JobSet) -> Self {
        Self {
            failure: set.spec.failure_policy.as_ref().map(Cow::Borrowed),
            indexes: Cow::Borrowed(&set.spec.index_policies),
            active_deadline_seconds: set.spec.active_deadline_seconds,
        }
    }

    /// The spec's fields, each replaced by the annotation's where it has one.
    pub fn of(set: &'a JobSet) -> Result<Self, PolicyError> {
        let spec = Self::of_spec(set);
        let Some(text) = set.metadata.annotations.as_ref().and_then(|all| all.get(keys::POLICY)) else {
            return Ok(spec);
        };
        let annotation = PolicyAnnotation::parse(text)?;
        Ok(Self {
            failure: annotation.failure_policy.map(Cow::Owned).or(spec.failure),
            indexes: annotation.index_policies.map_or(spec.indexes, Cow::Owned),
            active_deadline_seconds: annotation.active_deadline_seconds.or(spec.active_deadline_seconds),
        })
    }

    /// The index policy of an entry.
    pub fn for_entry(&self, name: &str) -> Option<&IndexPolicy> {
        self.indexes.iter().find(|policy| policy.replicated_job == name)
    }
}
