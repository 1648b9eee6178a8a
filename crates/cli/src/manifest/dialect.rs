//! What the YAML standard allows and kubectl's parser does not.

use serde_saphyr::granit_parser::ScalarStyle;

use super::Span;
use crate::finding::Finding;

/// `written` is the scalar as it stands in the file.
pub(super) fn check_scalar(written: &str, style: ScalarStyle, in_flow: bool) -> Result<(), &'static str> {
    match style {
        ScalarStyle::Plain if in_flow && written.contains('?') => {
            Err("kubectl takes no unquoted `?` inside [ ] or { }; quote this value")
        }
        ScalarStyle::DoubleQuoted => {
            let escapes = written.replace(r"\\", "");
            escapes.split('\\').skip(1).try_for_each(|escape| match escape.as_bytes() {
                [b'/', ..] => Err(r"kubectl does not know the escape `\/`; write `/`, or use single quotes"),
                [b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => {
                    Err(r"kubectl takes no surrogate pair in YAML; write the character, or `\U` and 8 digits")
                }
                _ => Ok(()),
            })
        }
        _ => Ok(()),
    }
}

pub(super) fn check_alias(written: &str) -> Result<(), &'static str> {
    let legal = written.chars().skip(1).all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if legal {
        Ok(())
    } else {
        Err("kubectl allows only a-z, A-Z, 0-9, `_` and `-` in the name of an anchor")
    }
}

/// Refuses a tab at the start of a line, even a blank one, or after the dash of an item.
///
/// `shielded` has the scalars and the outermost flow collections, in order; a tab inside one is none of these.
pub(super) fn check_tabs(text: &str, part: Span, shielded: &[Span]) -> Result<(), Finding> {
    let mut start = part.start;
    for line in text[part].split_inclusive(['\n', '\r']) {
        let lead = line.len() - line.trim_start_matches([' ', '-']).len();
        let at = start + lead;
        let is_shielded = || {
            shielded.get(shielded.partition_point(|span| span.end <= at)).is_some_and(|span| span.start <= at)
        };
        if line[lead..].starts_with('\t') && (lead == 0 || line[..lead].contains('-')) && !is_shielded() {
            return Err(Finding::error(at..at + 1, "kubectl takes no tab here; use spaces"));
        }
        start += line.len();
    }
    Ok(())
}
