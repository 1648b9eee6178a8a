//! Writing to standard output, and keeping other people's text from steering the terminal.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::ValueEnum;
use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;
use serde::Serialize;

/// A form of output for programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Json,
    Yaml,
}

/// Control codes, marks that reorder the text around them, and characters that show as nothing.
fn is_hidden(c: char) -> bool {
    match c {
        '\t' | ' '..='~' => false,
        '\u{2028}' | '\u{2029}' | '\u{fff9}'..='\u{fffb}' => true,
        _ => c.is_control() || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c),
    }
}

/// Text as one harmless line: colour codes are dropped, and whatever else is hidden is spelled out.
pub(crate) fn plain(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in console::strip_ansi_codes(text).chars() {
        match c {
            '\n' => line.push(' '),
            // These only choose the look of an emoji, and logs are full of them.
            '\u{fe0e}' | '\u{fe0f}' => {}
            _ if is_hidden(c) => line.extend(c.escape_default()),
            _ => line.push(c),
        }
    }
    line
}

/// Unlike `print!`, this does not panic when the reader has gone.
pub(crate) fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}

static NOTES: AtomicUsize = AtomicUsize::new(0);

/// How many notes have been written, so that a live display can keep clear of them.
pub(crate) fn notes() -> usize {
    NOTES.load(Ordering::Relaxed)
}

/// Writes a line to standard error.
pub(crate) fn note(text: &str) {
    NOTES.fetch_add(1, Ordering::Relaxed);
    print_to_stderr(&(plain(text) + "\n"));
}

/// Writes our own text to standard error, in colour only if that is a terminal too.
pub(crate) fn print_to_stderr(text: &str) {
    let text = if console::colors_enabled_stderr() { text.into() } else { console::strip_ansi_codes(text) };
    // There is nowhere left to report a failure.
    io::stderr().write_all(text.as_bytes()).ok();
}

impl Format {
    pub(crate) fn print(self, value: &impl Serialize) -> anyhow::Result<()> {
        Ok(print(&self.text(value)?)?)
    }

    /// Prints one of several documents.
    pub(crate) fn print_in_series(self, value: &impl Serialize) -> anyhow::Result<()> {
        print(if self == Self::Yaml { "---\n" } else { "" })?;
        self.print(value)
    }

    pub(crate) fn text(self, value: &impl Serialize) -> anyhow::Result<String> {
        let must_escape = |c: char| is_hidden(c) && c != '\n';
        let text = match self {
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            Self::Yaml => {
                let text = serde_saphyr::to_string(value)?;
                if !text.contains(must_escape) {
                    return Ok(text);
                }
                // YAML has escapes only inside double quotes, so write it in the style of JSON, which has those throughout.
                serde_json::to_string_pretty(value)? + "\n"
            }
        };
        let mut escaped = String::with_capacity(text.len());
        for c in text.chars() {
            match self {
                _ if !must_escape(c) => escaped.push(c),
                Self::Yaml => escaped += &format!("\\U{:08x}", u32::from(c)),
                Self::Json => {
                    for unit in c.encode_utf16(&mut [0; 2]) {
                        escaped += &format!("\\u{unit:04x}");
                    }
                }
            }
        }
        Ok(escaped)
    }
}

/// A label and its text. On a terminal the text is folded under itself; a pipe gets one line, for `grep`.
pub(crate) fn wrap(label: &str, text: &str) -> String {
    let Some((_, columns)) = terminal_size() else { return format!("{label}{text}\n") };
    let indent = " ".repeat(console::measure_text_width(label));
    let options = textwrap::Options::new(columns.max(indent.len() + 20))
        .initial_indent(label)
        .subsequent_indent(&indent);
    textwrap::fill(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation)) + "\n"
}

/// Rows and columns, if standard output is a terminal that can move its cursor.
pub(crate) fn terminal_size() -> Option<(usize, usize)> {
    let capable = !cfg!(test) && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    console::Term::stdout()
        .size_checked()
        .filter(|_| capable)
        .map(|(rows, columns)| (rows.into(), columns.into()))
}

/// A duration as kubectl writes ages: `45s`, `2m5s`, `3h10m`, `2d4h`.
pub(crate) fn duration(seconds: i64) -> String {
    let seconds = seconds.max(0);
    let units =
        [(seconds / 86_400, 'd'), (seconds / 3600 % 24, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
    let largest = units.iter().skip_while(|(count, _)| *count == 0).take(2).filter(|(count, _)| *count > 0);
    let text: String = largest.map(|(count, unit)| format!("{count}{unit}")).collect();
    if text.is_empty() { "0s".into() } else { text }
}

/// `1 error`, `2 errors`.
pub(crate) fn counted<N: std::fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\u{1b}[31mb\u{1b}]0;title\u{7}\u{9d}\r\u{7f}\u{202e}\nc\té";

    #[test]
    fn no_control_code_gets_through() {
        let line = plain(HOSTILE);
        assert!(line.starts_with("ab") && line.ends_with("\\r\\u{7f}\\u{202e} c\té"), "{line}");
        assert!(!line.contains(is_hidden), "{line:?}");
    }

    #[test]
    fn characters_of_no_width_are_spelled_out_and_accents_are_not() {
        for c in
            "\u{ad}\u{34f}\u{61c}\u{180e}\u{200b}\u{200d}\u{200f}\u{2060}\u{3164}\u{feff}\u{e0041}\u{e0100}"
                .chars()
        {
            assert_eq!(plain(&format!("a{c}b")), format!("a\\u{{{:x}}}b", u32::from(c)));
        }
        assert_eq!(plain("e\u{301} हिन्दी ⚠\u{fe0f}"), "e\u{301} हिन्दी ⚠");
    }

    #[test]
    fn structured_output_is_harmless_and_loses_nothing() {
        for format in [Format::Json, Format::Yaml] {
            for hostile in [HOSTILE, "a\u{200b}b", "\u{202e}", "two\nlines\u{e0041}\n"] {
                let value = serde_json::json!({hostile: [hostile, 1, "007"]});
                let text = format.text(&value).unwrap();
                assert!(!text.replace('\n', "").contains(is_hidden), "{text:?}");
                assert_eq!(serde_saphyr::from_str::<serde_json::Value>(&text).unwrap(), value);
            }
        }
    }

    #[test]
    fn durations_keep_their_two_largest_units() {
        assert_eq!(
            [-3, 45, 120, 125, 3605, 187_260].map(duration),
            ["0s", "45s", "2m", "2m5s", "1h", "2d4h"]
        );
    }
}
