//! The YAML library's options, positions and errors, in the plugin's terms.

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{
    DuplicateKeyPolicy, Error, Location, Options, RenderOptions, SnippetMode, UserMessageFormatter,
};

use crate::finding::Finding;
use crate::source::{MAX_BYTES, Span};

const MAX_DEPTH: usize = 100;
const MAX_VALUES: usize = 500_000;

/// How much more a file may hold, with its aliases written out.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub(crate) values: usize,
    pub(crate) bytes: usize,
}

impl Allowance {
    pub(crate) const WHOLE_FILE: Self = Self { values: MAX_VALUES, bytes: MAX_BYTES };
}

/// Options that limit nothing but the size and the depth, and leave repeated keys to the caller.
pub(crate) fn options(allowance: Allowance) -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: allowance.values,
            max_total_scalar_bytes: allowance.bytes,
            max_depth: MAX_DEPTH,
            max_events: 4 * MAX_VALUES,
            max_aliases: MAX_VALUES,
            max_anchors: MAX_VALUES,
            max_merge_keys: MAX_VALUES,
            max_documents: MAX_VALUES,
            enforce_alias_anchor_ratio: false,
        },
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        emit_comments: false,
        with_snippet: false,
    }
}

/// The bytes of a value, in a text that begins at `start` of its file.
pub(crate) fn span(location: Location, start: usize) -> Span {
    let span = location.span();
    let first = start + span.byte_offset().unwrap_or(0) as usize;
    first..first + span.byte_len().unwrap_or(0) as usize
}

/// The error behind an alias, or the error itself.
fn root_cause(error: &Error) -> &Error {
    match error {
        Error::AliasError { error, .. } => root_cause(error),
        other => other,
    }
}

pub(crate) fn is_over_limit(error: &Error) -> bool {
    matches!(root_cause(error), Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. })
}

/// The library's error about `text`, which begins at `start` of its file.
pub(crate) fn refusal(error: &Error, text: &str, start: usize) -> Finding {
    // A syntax error has an offset in characters only.
    let characters = error.location().map_or(0, |location| location.span().offset() as usize);
    let at = text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at);
    let message = match root_cause(error) {
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            format!("the document is nested more than {MAX_DEPTH} levels deep")
        }
        _ if is_over_limit(error) => format!(
            "the file is too large: with its aliases expanded it passes {MAX_VALUES} values or {} MiB",
            MAX_BYTES >> 20
        ),
        cause => {
            let mut style = RenderOptions::new(&UserMessageFormatter);
            style.snippets = SnippetMode::Off;
            let words = cause.render_with_options(style);
            // The library counts lines from the start of `text`, and the finding has the true position.
            let words = words.rsplit_once(" at line ").map_or(&*words, |(words, _)| words);
            format!("invalid YAML: {words}{}", hint(text, at))
        }
    };
    Finding::error(start + at..start + at, message)
}

/// A cause that the excerpt cannot show: it is invisible, or the parser stumbles a line or two after it.
fn hint(text: &str, at: usize) -> &'static str {
    let line_end = text[at..].find('\n').map_or(text.len(), |length| at + length);
    for line in text[..line_end].lines().rev().take(3) {
        if line.contains('\u{a0}') {
            return "; there is a no-break space (U+00A0), which YAML takes for a letter";
        }
        if line.trim_start().starts_with("//") {
            return "; `//` does not start a comment, `#` does";
        }
    }
    ""
}
