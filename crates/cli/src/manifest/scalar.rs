//! What an unquoted word means to kubectl, whose YAML is a dialect of 1.1.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

/// Reads a scalar. `tag` is the name after `!!`, or empty for a tag of any other kind.
pub(super) fn resolve(text: &str, plain: bool, tag: Option<&str>) -> Result<Value, String> {
    let tag = match tag {
        None if plain => return untagged(text),
        Some(tag @ ("null" | "bool" | "int" | "float")) => tag,
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
            return Ok(
                String::from_utf8_lossy(&bytes.map_err(|_| "this !!binary value is not base64")?).into()
            );
        }
        _ => return Ok(text.into()),
    };
    match (tag, untagged(text)?) {
        ("null", value @ Value::Null)
        | ("bool", value @ Value::Bool(_))
        | ("float", value @ Value::Number(_)) => Ok(value),
        ("int", value) if value.is_i64() => Ok(value),
        _ => Err(format!("this value is not a !!{tag}")),
    }
}

fn untagged(text: &str) -> Result<Value, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ if matches!(text, ".nan" | ".NaN" | ".NAN")
            || matches!(unsigned(text), ".inf" | ".Inf" | ".INF") =>
        {
            return Err(format!("{text} is a number that JSON cannot hold; quote it if it is text"));
        }
        _ if text.starts_with('.') => float(text).unwrap_or_else(|| text.into()),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-') => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits)).unwrap_or_else(|| text.into())
        }
        _ => text.into(),
    })
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn integer(text: &str) -> Option<Value> {
    let (radix, digits) = match unsigned(text).split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => (if unsigned(text).starts_with('0') { 8 } else { 10 }, unsigned(text)),
    };
    let size = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    i64::try_from(if text.starts_with('-') { -size } else { size }).ok().map(Value::from)
}

/// A whole number loses its fraction on the way through JSON, so `3.0` is a valid count.
fn float(text: &str) -> Option<Value> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    Some(if number.fract() == 0.0 && number.abs() < 9e18 { (number as i64).into() } else { number.into() })
}
