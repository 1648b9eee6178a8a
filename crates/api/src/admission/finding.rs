//! What admission has to say about a JobSet.

use std::fmt;

use super::FieldPath;

/// The reasons to refuse a set, and the doubts about it.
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
    pub(crate) fn deny(&mut self, path: FieldPath, kind: ViolationKind, message: impl Into<String>) {
        self.violations.push(Violation::new(path, kind, message));
    }

    pub(crate) fn exceed(
        &mut self,
        path: FieldPath,
        kind: ViolationKind,
        limit: impl TryInto<i64>,
        message: String,
    ) {
        self.violations.push(Violation { path, kind, message, limit: limit.try_into().ok() });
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
        self.warnings.push(Warning { path, message: message.into() });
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

/// A user's text in quotes, safe to print.
pub(crate) fn quote(text: &str) -> String {
    format!("\"{}\"", one_line(text, 100))
}

/// At most `limit` characters of a text, none of which moves the cursor.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let cut = if text.chars().nth(limit).is_some() { "..." } else { "" };
    text.chars().take(limit).map(|c| if c.is_control() { ' ' } else { c }).chain(cut.chars()).collect()
}

/// A hint at the choice that a misspelt word is closest to, or nothing.
pub(crate) fn did_you_mean<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    if word.len() > 64 {
        return String::new();
    }
    let word = word.to_lowercase();
    let scored =
        choices.into_iter().map(|choice| (strsim::osa_distance(&word, &choice.to_lowercase()), choice));
    let closest = scored.min().filter(|(distance, _)| *distance <= (word.len() / 3).min(3));
    closest.map(|(_, choice)| format!("; did you mean {}?", quote(choice))).unwrap_or_default()
}
