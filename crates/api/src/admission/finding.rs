//! What admission has to say about a JobSet.

use std::fmt;

use super::path::FieldPath;
use super::wording::quote;

/// The most violations, and the most warnings, that are listed. A request can have a fault in every
/// other byte, and each finding takes about 1 KiB.
pub(super) const MAX_FINDINGS: usize = 1000;

/// The reasons to refuse a set, and the doubts about it. Of each, the first 1,000 are listed. If there
/// are more violations, a last one says so.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// Any of these refuses the request.
    pub violations: Vec<Violation>,
    /// These are shown to the user, and the request goes through.
    pub warnings: Vec<Warning>,
}

/// One reason to refuse a set.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Violation {
    /// The field at fault.
    pub path: FieldPath,
    /// The kind of fault.
    pub kind: ViolationKind,
    /// What is wrong, in one line that includes the limit.
    pub message: String,
    /// The bound that was passed, if that is the fault.
    pub limit: Option<i64>,
}

/// The kinds of fault, after the causes in a Kubernetes `Status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ViolationKind {
    /// The field must be set.
    Required,
    /// The value breaks a rule.
    Invalid,
    /// The value cannot be decoded.
    TypeInvalid,
    /// There is no such field.
    UnknownField,
    /// The value is none of the choices.
    NotSupported,
    /// The value names something that does not exist.
    NotFound,
    /// The value is already in use.
    Duplicate,
    /// The value would be fine, but not here or not now.
    Forbidden,
    /// The text, or a name made from it, is too long.
    TooLong,
    /// The list has too many items.
    TooMany,
    /// The value could not be checked.
    Internal,
}

/// Something that will not do what it seems to say.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Warning {
    /// The field in doubt.
    pub path: FieldPath,
    /// What will happen, in one line.
    pub message: String,
}

impl ViolationKind {
    /// The `reason` of a cause in a Kubernetes `Status`.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Required => "FieldValueRequired",
            Self::Invalid => "FieldValueInvalid",
            Self::TypeInvalid => "FieldValueTypeInvalid",
            Self::NotSupported => "FieldValueNotSupported",
            Self::NotFound => "FieldValueNotFound",
            Self::Duplicate => "FieldValueDuplicate",
            Self::Forbidden | Self::UnknownField => "FieldValueForbidden",
            Self::TooLong => "FieldValueTooLong",
            Self::TooMany => "FieldValueTooMany",
            Self::Internal => "InternalError",
        }
    }

    /// Whether a fault against the schema leaves the meaning unknown, and not just out of bounds.
    pub(crate) fn prevents_reading(self) -> bool {
        !matches!(self, Self::Invalid | Self::Duplicate | Self::TooMany)
    }
}

impl Violation {
    pub(crate) fn new(path: FieldPath, kind: ViolationKind, message: impl Into<String>) -> Self {
        Self { path, kind, message: message.into(), limit: None }
    }
}

impl Findings {
    pub(super) fn is_full(&self) -> bool {
        self.violations.len() >= MAX_FINDINGS
    }

    /// Past the limit it still keeps the first of each kind, since some checks ask whether a kind occurred.
    pub(super) fn add(&mut self, violation: Violation) {
        let mut past_the_limit = self.violations.iter().skip(MAX_FINDINGS);
        if past_the_limit.all(|kept| kept.kind != violation.kind) {
            self.violations.push(violation);
        }
    }

    /// Cuts the list for the user, and says so.
    pub(super) fn finish(mut self) -> Self {
        if self.violations.len() > MAX_FINDINGS {
            self.violations.truncate(MAX_FINDINGS);
            let message = format!("has more than {MAX_FINDINGS} violations; the others are not listed");
            self.exceed(FieldPath::spec(), ViolationKind::TooMany, MAX_FINDINGS, message);
        }
        self
    }

    pub(crate) fn deny(&mut self, path: FieldPath, kind: ViolationKind, message: impl Into<String>) {
        self.add(Violation::new(path, kind, message));
    }

    pub(crate) fn exceed(
        &mut self,
        path: FieldPath,
        kind: ViolationKind,
        limit: impl TryInto<i64>,
        message: String,
    ) {
        self.add(Violation { path, kind, message, limit: limit.try_into().ok() });
    }

    pub(crate) fn at_least(&mut self, path: FieldPath, number: i64, limit: i64) {
        if number < limit {
            self.exceed(
                path,
                ViolationKind::Invalid,
                limit,
                format!("is {number}, and must be at least {limit}"),
            );
        }
    }

    pub(crate) fn too_many(&mut self, path: FieldPath, limit: i64) {
        self.exceed(path, ViolationKind::TooMany, limit, format!("may have at most {limit} items"));
    }

    pub(crate) fn not_among(&mut self, path: FieldPath, value: &str, choices: &[impl AsRef<str>]) {
        let choices: Vec<&str> = choices.iter().map(AsRef::as_ref).collect();
        if !choices.contains(&value) {
            let message = format!("{} is not one of {}", quote(value), choices.join(", "));
            self.deny(path, ViolationKind::NotSupported, message);
        }
    }

    pub(crate) fn warn(&mut self, path: FieldPath, message: impl Into<String>) {
        if self.warnings.len() < MAX_FINDINGS {
            self.warnings.push(Warning { path, message: message.into() });
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.segments().is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.message)
    }
}
