//! Kubernetes quantities by value; k8s-openapi compares them as text.

use serde_json::Value;

/// A quantity, given as a string or a bare number, in billionths. Like Kubernetes, it rounds away
/// from zero. `None` if it is malformed or out of range.
pub fn nanos(quantity: &Value) -> Option<i128> {
    match quantity {
        Value::String(text) => parse(text),
        Value::Number(number) => parse(&number.to_string()),
        _ => None,
    }
}

fn parse(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let position = |suffixes: &[&str]| suffixes.iter().position(|s| *s == suffix).map(|at| at as i32);
    let (twos, tens) = if let Some(at) = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (10 * (at + 1), 0)
    } else if let Some(at) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (0, 3 * (at - 3))
    } else {
        (0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)
    };
    let scaled = digits.checked_mul(1 << twos)?;
    let exponent = tens.checked_add(9)?.checked_sub(i32::try_from(fraction.len()).ok()?)?;
    let size = match 10u128.checked_pow(exponent.unsigned_abs()) {
        power if exponent >= 0 => scaled.checked_mul(power?)?,
        Some(power) => scaled.div_ceil(power),
        None => scaled.min(1),
    };
    let size = i128::try_from(size).ok()?;
    Some(if text.starts_with('-') { -size } else { size })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spellings_of_one_value_agree() {
        for (quantity, expected) in [
            (json!("500m"), Some(500_000_000)),
            (json!(0.5), Some(500_000_000)),
            (json!(".5"), Some(500_000_000)),
            (json!("5e-1"), Some(500_000_000)),
            (json!("1.5Ki"), Some(1_536_000_000_000)),
            (json!("1E"), Some(10i128.pow(27))),
            (json!("-0.1n"), Some(-1)),
            (json!("1e999"), None),
            (json!("1GB"), None),
            (json!("1.2.3"), None),
            (json!(""), None),
        ] {
            assert_eq!(nanos(&quantity), expected, "{quantity}");
        }
    }
}
