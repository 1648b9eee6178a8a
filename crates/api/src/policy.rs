//! The policy in force: the spec's fields, or those of the annotation that stands in for them.

use std::borrow::Cow;

use crate::admission::FieldPath;
use crate::admission::annotation::{self, PolicyAnnotation};
use crate::{ExtendedJobSet, FailurePolicy, IndexPolicy, JobSet, SpecExtensions, keys};

/// Why the policy annotation cannot be read, in one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PolicyError(String);

impl PolicyAnnotation {
    /// Reads the annotation's YAML or JSON, and names the rules that have no name. A field that it
    /// does not know is an error at any depth, since a rule that has lost its filter matches everything.
    /// The keys of [`SpecExtensions`] are checked and left out; see [`ExtendedJobSet::spec_in_force`].
    pub fn parse(text: &str) -> Result<Self, PolicyError> {
        Ok(read(text)?.policy)
    }
}

fn read(text: &str) -> Result<annotation::Content, PolicyError> {
    let reading = annotation::read(text, &FieldPath::default());
    reading.content.ok_or_else(|| {
        let fatal = reading.violations.iter().find(|violation| violation.kind.prevents_reading());
        PolicyError(fatal.map(ToString::to_string).unwrap_or_default())
    })
}

fn annotation_of(set: &JobSet) -> Option<&String> {
    set.metadata.annotations.as_ref()?.get(keys::POLICY)
}

impl ExtendedJobSet {
    /// The spec's extensions, each replaced by the policy annotation's where it has one. This
    /// parses the annotation, so keep the result for as long as the set does not change.
    pub fn spec_in_force(&self) -> Result<Cow<'_, SpecExtensions>, PolicyError> {
        let content = match annotation_of(&self.base) {
            Some(text) => read(text)?,
            None => annotation::Content::default(),
        };
        if content.extensions.is_empty() {
            return Ok(Cow::Borrowed(&self.spec));
        }
        content.lay_over(&self.spec).map(Cow::Owned).map_err(|error| PolicyError(error.to_string()))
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
        let Some(text) = annotation_of(set) else {
            return Ok(spec);
        };
        let annotation = PolicyAnnotation::parse(text)?;
        Ok(Self {
            failure: annotation.failure_policy.map(Cow::Owned).or(spec.failure),
            indexes: annotation.index_policies.map_or(spec.indexes, Cow::Owned),
            active_deadline_seconds: annotation.active_deadline_seconds.or(spec.active_deadline_seconds),
        })
    }

    /// The index policy of a replicated Job.
    pub fn for_replicated_job(&self, name: &str) -> Option<&IndexPolicy> {
        self.indexes.iter().find(|policy| policy.replicated_job == name)
    }
}
