//! Errors and warnings about a file, with their positions and excerpts.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use console::style;
use serde::Serialize;

use crate::output::{counted, plain};
use crate::source::{Source, Span};

/// The most text before or after a mark that an excerpt looks at. A JSON file can be one line.
const MARGIN: usize = 200;
/// The most findings of one file that a person is shown. One slip in an anchor can cause thousands.
const MAX_SHOWN: usize = 50;
/// The most characters of a finding's path or message that are shown. Both can quote the file.
const MAX_WORDS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Finding {
    pub(crate) severity: Severity,
    /// The path of the field, if the finding is about one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) field: String,
    pub(crate) message: String,
    #[serde(skip)]
    pub(crate) span: Span,
}

impl Finding {
    pub(crate) fn error(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, field: String::new(), message: message.into(), span }
    }

    pub(crate) fn warning(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(span, message) }
    }
}

/// A finding with its line and column, both from 1.
#[derive(Debug, Serialize)]
pub(crate) struct Placed {
    file: String,
    line: usize,
    column: usize,
    #[serde(flatten)]
    pub(crate) finding: Finding,
    #[serde(skip)]
    shown: bool,
    #[serde(skip)]
    excerpt: Option<(String, Span)>,
}

/// Puts findings in the order of the file, and works out their positions in one sweep.
pub(crate) fn place(source: &Source, mut findings: Vec<Finding>) -> Vec<Placed> {
    findings.sort_by_key(|finding| finding.span.start);
    let text = &source.text;
    let (mut at, mut line, mut column, mut line_start) = (0, 1, 1, 0);
    // Errors come first in the choice, so that warnings above them cannot crowd them out.
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    let (mut room_for_errors, mut room_for_warnings) = (MAX_SHOWN, MAX_SHOWN.saturating_sub(errors));
    let mut placed = Vec::new();
    for finding in findings {
        let start = text.floor_char_boundary(finding.span.start);
        for (offset, c) in text[at..start].char_indices() {
            let next = at + offset + 1;
            if c == '\n' || c == '\r' && !text[next..].starts_with('\n') {
                (line, column, line_start) = (line + 1, 1, next);
            } else {
                column += 1;
            }
        }
        at = start;
        let room = match finding.severity {
            Severity::Error => &mut room_for_errors,
            Severity::Warning => &mut room_for_warnings,
        };
        let shown = *room > 0;
        *room = room.saturating_sub(1);
        let excerpt = (shown && !text.is_empty()).then(|| {
            let rest = &text[start..text.floor_char_boundary(start + MARGIN)];
            let rest = rest.split(['\r', '\n']).next().unwrap_or_default();
            let (marked, after) = rest.split_at(rest.floor_char_boundary(finding.span.len()));
            let before = &text[line_start.max(text.floor_char_boundary(start.saturating_sub(MARGIN)))..start];
            let (before, marked) = (plain(before), plain(marked));
            (format!("{before}{marked}{}", plain(after)), before.len()..before.len() + marked.len())
        });
        placed.push(Placed { file: source.name.clone(), line, column, finding, shown, excerpt });
    }
    placed
}

/// The findings that are shown, and a count of the rest.
pub(crate) fn excerpts(findings: &[Placed]) -> String {
    let mut text: String = findings.iter().filter(|placed| placed.shown).map(Placed::excerpt).collect();
    if let left_out @ 1.. = findings.iter().filter(|placed| !placed.shown).count() {
        text += &format!("... and {}\n", counted(left_out, "more finding"));
    }
    text
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_WORDS) {
        Some((end, _)) => plain(&text[..end]) + "...",
        None => plain(text),
    }
}

impl Placed {
    /// `file:line:column: severity: message`, which editors can jump to, and the line with a mark under it.
    pub(crate) fn excerpt(&self) -> String {
        let Finding { severity, field, message, .. } = &self.finding;
        let (level, word) = match severity {
            Severity::Error => (Level::ERROR, style("error").red()),
            Severity::Warning => (Level::WARNING, style("warning").yellow()),
        };
        let position = style(format!("{}:{}:{}", plain(&self.file), self.line, self.column)).bold();
        let field = if field.is_empty() { String::new() } else { format!("{}: ", shortened(field)) };
        let title = format!("{position}: {}: {field}{}\n", word.bold(), shortened(message));
        let Some((line, mark)) = &self.excerpt else { return title };
        let snippet = Snippet::source(line)
            .line_start(self.line)
            .annotation(AnnotationKind::Primary.span(mark.clone()));
        let renderer = if console::colors_enabled() { Renderer::styled() } else { Renderer::plain() };
        format!("{title}{}\n", renderer.render(&[Group::with_level(level).element(snippet)]))
    }
}
