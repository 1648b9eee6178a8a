//! Runs the rules that the API types declare with garde, and turns its report into violations.

use std::borrow::Cow;
use std::fmt::Display;

use garde::Validate;
use garde::i18n::{I18n, InvalidCreditCard, InvalidEmail, InvalidPhoneNumber, InvalidUrl, IpKind, with_i18n};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::admission::ViolationKind::{Invalid, Required, TooLong};
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings};

/// Checks `typed`, which is at `root` and is written there as `json`.
pub(super) fn check(
    typed: &impl Validate<Context = ()>,
    json: &Value,
    root: &FieldPath,
    findings: &mut Findings,
) {
    let Err(report) = with_i18n(BoundsAsData, || typed.validate()) else { return };
    for (place, error) in report.iter() {
        let (path, value) = locate(place, root, json);
        match (serde_json::from_str(error.message()), value) {
            (Ok(Bound::MaxLength(limit)), Value::String(text)) => {
                let message =
                    format!("{} has {} characters, and may have at most {limit}", quote(text), text.len());
                findings.exceed(path, TooLong, limit, message);
            }
            (Ok(Bound::MaxLength(limit)), _) => findings.too_many(path, limit),
            (Ok(Bound::MinLength(1)), _) => findings.deny(path, Required, "must not be empty"),
            (Ok(Bound::MinLength(limit)), _) => {
                findings.exceed(path, Invalid, limit, format!("must have a length of at least {limit}"));
            }
            (Ok(Bound::Min(limit)), _) => {
                findings.exceed(path, Invalid, limit, format!("must be at least {limit}"))
            }
            (Ok(Bound::Max(limit)), _) => {
                findings.exceed(path, Invalid, limit, format!("must be at most {limit}"))
            }
            // The other rules have words of their own, which follow the value.
            (Err(_), Value::String(text)) => findings.deny(path, Invalid, format!("{} {error}", quote(text))),
            (Err(_), Value::Number(number)) => findings.deny(path, Invalid, format!("{number} {error}")),
            (Err(_), _) => findings.deny(path, Invalid, error.message()),
        }
    }
}

/// Follows garde's path, such as `rules[0].on_exit_codes`, through the JSON.
fn locate<'a>(place: &garde::Path, root: &FieldPath, json: &'a Value) -> (FieldPath, &'a Value) {
    let (mut path, mut value) = (root.clone(), json);
    for step in place.to_string().split(['.', '[', ']']).filter(|step| !step.is_empty()) {
        if let Ok(index) = step.parse::<usize>() {
            (path, value) = (path.index(index), &value[index]);
        } else {
            let name = camel_case(step);
            (path, value) = (path.field(&name), &value[&name]);
        }
    }
    (path, value)
}

fn camel_case(snake_case: &str) -> String {
    let mut words = snake_case.split('_');
    let mut name = words.next().unwrap_or_default().to_owned();
    for (initial, rest) in words.filter_map(|word| word.split_at_checked(1)) {
        name += &initial.to_uppercase();
        name += rest;
    }
    name
}

/// The bound that a value has passed.
#[derive(Serialize, Deserialize)]
enum Bound {
    MinLength(i64),
    MaxLength(i64),
    Min(i64),
    Max(i64),
}

/// A garde error holds only a text, and a violation needs a kind and a limit. So in place of a
/// translation of its messages, garde is given this, which writes each [`Bound`] as JSON.
struct BoundsAsData;

fn encode(bound: fn(i64) -> Bound, limit: &dyn Display) -> Cow<'static, str> {
    match limit.to_string().parse() {
        Ok(limit) => serde_json::json!(bound(limit)).to_string().into(),
        Err(_) => format!("is beyond the limit of {limit}").into(),
    }
}

const MALFORMED: Cow<'static, str> = Cow::Borrowed("is malformed");

impl I18n for BoundsAsData {
    fn length_lower_than(&self, min: usize) -> Cow<'static, str> {
        encode(Bound::MinLength, &min)
    }

    fn length_greater_than(&self, max: usize) -> Cow<'static, str> {
        encode(Bound::MaxLength, &max)
    }

    fn range_lower_than(&self, min: &dyn Display) -> Cow<'static, str> {
        encode(Bound::Min, min)
    }

    fn range_greater_than(&self, max: &dyn Display) -> Cow<'static, str> {
        encode(Bound::Max, max)
    }

    // The API types use none of the rules below.
    fn credit_card_invalid(&self, _: InvalidCreditCard) -> Cow<'static, str> {
        MALFORMED
    }

    fn pattern_no_match(&self, _: &dyn Display) -> Cow<'static, str> {
        MALFORMED
    }

    fn contains_missing(&self, _: &dyn Display) -> Cow<'static, str> {
        MALFORMED
    }

    fn url_invalid(&self, _: InvalidUrl) -> Cow<'static, str> {
        MALFORMED
    }

    fn prefix_missing(&self, _: &dyn Display) -> Cow<'static, str> {
        MALFORMED
    }

    fn suffix_missing(&self, _: &dyn Display) -> Cow<'static, str> {
        MALFORMED
    }

    fn phone_number_invalid(&self, _: InvalidPhoneNumber) -> Cow<'static, str> {
        MALFORMED
    }

    fn ip_invalid(&self, _: IpKind) -> Cow<'static, str> {
        MALFORMED
    }

    fn matches_field_mismatch(&self, _: &dyn Display) -> Cow<'static, str> {
        MALFORMED
    }

    fn email_invalid(&self, _: InvalidEmail) -> Cow<'static, str> {
        MALFORMED
    }

    fn ascii_invalid(&self) -> Cow<'static, str> {
        MALFORMED
    }

    fn alphanumeric_invalid(&self) -> Cow<'static, str> {
        MALFORMED
    }

    fn required_not_set(&self) -> Cow<'static, str> {
        "is required".into()
    }
}
