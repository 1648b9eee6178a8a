//! Kubernetes quantities by value; k8s-openapi compares them as text.

use serde_json::Value;

const BILLION: i128 = 1_000_000_000;
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// A quantity, given as a string or a bare number, in billionths. Like Kubernetes, it rounds away
/// from zero. `None` if it is malformed or out of range.
pub fn nanos(quantity: &Value) -> Option<i128> {
    match quantity {
        Value::String(text) => parse(text),
        Value::Number(number) => parse(&number.to_string()),
        _ => None,
    }
}

/// The text that Go programs write for a quantity: whole digits, and the largest suffix of its family.
pub(crate) fn canonical(quantity: &Value) -> Option<String> {
    let nanos = nanos(quantity)?;
    if nanos == 0 {
        return Some("0".into());
    }
    let written = quantity.as_str().map_or_else(|| quantity.to_string(), str::to_owned);
    if written.ends_with('i') && nanos % BILLION == 0 && nanos.abs() >= 1024 * BILLION {
        let (digits, steps) = factor_out(nanos / BILLION, 1024, BINARY.len());
        return Some(format!("{digits}{}", steps.checked_sub(1).map_or("", |at| BINARY[at])));
    }
    let has_exponent = written.contains(['e', 'E']) && written.ends_with(|c: char| c.is_ascii_digit());
    let (digits, steps) = factor_out(nanos, 1000, if has_exponent { usize::MAX } else { DECIMAL.len() - 1 });
    Some(match (has_exponent, 3 * steps as i64 - 9) {
        (true, exponent) if exponent != 0 => format!("{digits}e{exponent}"),
        _ => format!("{digits}{}", DECIMAL[steps]),
    })
}

/// Divides by `base` as often as it goes, up to `limit` times.
fn factor_out(mut number: i128, base: i128, limit: usize) -> (i128, usize) {
    let mut steps = 0;
    while steps < limit && number % base == 0 {
        number /= base;
        steps += 1;
    }
    (number, steps)
}

fn parse(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let position = |suffixes: &[&str]| suffixes.iter().position(|s| *s == suffix).map(|at| at as i32);
    let (twos, tens) = if let Some(at) = position(&BINARY) {
        (10 * (at + 1), 0)
    } else if let Some(at) = position(&DECIMAL) {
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
    fn the_canonical_text_keeps_the_suffix_family() {
        for (quantity, expected) in [
            (json!(0.5), "500m"),
            (json!(2), "2"),
            (json!(2000), "2k"),
            (json!("1.5Gi"), "1536Mi"),
            (json!("1024Mi"), "1Gi"),
            (json!("0.5Ki"), "512"),
            (json!("0.1Gi"), "107374182400m"),
            (json!("-2048Ki"), "-2Mi"),
            (json!("1.5e4"), "15e3"),
            (json!("1e2"), "100"),
            (json!("1000E"), "1000E"),
            (json!("0Gi"), "0"),
        ] {
            assert_eq!(canonical(&quantity).as_deref(), Some(expected), "{quantity}");
        }
    }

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
