//! Where in a JobSet something is.

use std::fmt;

use super::wording::one_line;
use crate::keys;

/// One step into an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    /// A field: `.name`.
    Field(String),
    /// A key of a map, such as a label: `[name]`.
    Key(String),
    /// A position in a list: `[0]`.
    Index(usize),
}

/// The way from a JobSet's root to a field. It may end at a field that is absent, and it may go on
/// into the text of the policy annotation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldPath(Vec<Segment>);

impl FieldPath {
    /// The steps, from the root.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// Whether this is `parent`, or something inside it.
    pub(crate) fn is_within(&self, parent: &Self) -> bool {
        self.0.starts_with(&parent.0)
    }

    pub(crate) fn spec() -> Self {
        Self::default().field("spec")
    }

    pub(crate) fn replicated_job(index: usize) -> Self {
        Self::spec().field("replicatedJobs").index(index)
    }

    pub(crate) fn annotation(key: &str) -> Self {
        Self::default().fields("metadata.annotations").key(key)
    }

    pub(crate) fn policy_annotation() -> Self {
        Self::annotation(keys::POLICY)
    }

    pub(crate) fn field(&self, name: &str) -> Self {
        self.then(Segment::Field(name.into()))
    }

    /// Several fields at once, written with dots between them.
    pub(crate) fn fields(&self, names: &str) -> Self {
        names.split('.').fold(self.clone(), |path, name| path.field(name))
    }

    pub(crate) fn key(&self, key: &str) -> Self {
        self.then(Segment::Key(key.into()))
    }

    pub(crate) fn index(&self, index: usize) -> Self {
        self.then(Segment::Index(index))
    }

    fn then(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Names come from users, and a path must stay one short line.
        let tame = |name: &str| one_line(name, 320);
        self.0.iter().enumerate().try_for_each(|(at, segment)| match segment {
            Segment::Field(name) => write!(f, "{}{}", if at == 0 { "" } else { "." }, tame(name)),
            Segment::Key(key) => write!(f, "[{}]", tame(key)),
            Segment::Index(index) => write!(f, "[{index}]"),
        })
    }
}
