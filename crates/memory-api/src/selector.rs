//! Label and field selectors.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{Object, Status};

/// Requirements that must all hold.
pub(crate) struct Selector<'a>(Vec<Requirement<'a>>);

struct Requirement<'a> {
    key: &'a str,
    /// `None` if any value will do.
    values: Option<BTreeSet<&'a str>>,
    negated: bool,
}

impl<'a> Requirement<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (key, values, negated) = if let Some((head, list)) = text.split_once('(') {
            let values = list.strip_suffix(')')?.split(',').map(str::trim).collect();
            match head.trim_end().rsplit_once(' ')? {
                (key, "in") => (key, Some(values), false),
                (key, "notin") => (key, Some(values), true),
                _ => return None,
            }
        } else if let Some((key, value)) = text.split_once("!=") {
            (key, Some([value.trim()].into()), true)
        } else if let Some((key, value)) = text.split_once("==").or(text.split_once('=')) {
            (key, Some([value.trim()].into()), false)
        } else if let Some(key) = text.strip_prefix('!') {
            (key, None, true)
        } else {
            (text, None, false)
        };
        let key = key.trim();
        (!key.is_empty() && !key.contains(' ')).then_some(Self { key, values, negated })
    }

    fn holds(&self, value: Option<&str>) -> bool {
        let found =
            value.is_some_and(|value| self.values.as_ref().is_none_or(|values| values.contains(value)));
        found != self.negated
    }
}

impl<'a> Selector<'a> {
    pub(crate) fn parse(text: Option<&'a str>) -> Result<Self, Status> {
        let mut in_list = false;
        let ends_requirement = |character| {
            match character {
                '(' => in_list = true,
                ')' => in_list = false,
                _ => {}
            }
            character == ',' && !in_list
        };
        let mut requirements = Vec::new();
        for part in text.unwrap_or_default().split_terminator(ends_requirement) {
            let unreadable = || Status::bad_request(format!("unable to parse requirement: {part}"));
            requirements.push(Requirement::parse(part.trim()).ok_or_else(unreadable)?);
        }
        Ok(Self(requirements))
    }

    pub(crate) fn matches_labels(&self, object: &Object) -> bool {
        self.0.iter().all(|requirement| requirement.holds(object.label(requirement.key)))
    }

    /// A field that is absent counts as empty.
    pub(crate) fn matches_fields(&self, object: &Object) -> bool {
        self.0.iter().all(|requirement| requirement.holds(Some(field(object, requirement.key).unwrap_or(""))))
    }
}

fn field<'a>(object: &'a Object, path: &str) -> Option<&'a str> {
    let (part, path): (&Value, _) = match path.split_once('.') {
        Some(("metadata", "name")) => return Some(&object.name),
        Some(("metadata", "namespace")) => return Some(&object.namespace),
        Some(("spec", rest)) => (&object.spec, rest),
        Some(("status", rest)) => (&object.status, rest),
        _ => (&object.other_fields, path),
    };
    path.split('.').fold(part, |value, key| &value[key]).as_str()
}
