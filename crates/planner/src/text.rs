//! Text for people, from sources that cannot be trusted with a terminal.

/// The server refuses an Event with a longer note.
pub(crate) const MAX_NOTE: usize = 1024;

/// The most that is kept of a message from a Job, a pod or a container.
pub(crate) const MAX_QUOTE: usize = 256;

/// One line of at most `max_bytes`, with no colour codes, control characters, invisible characters or direction overrides.
pub(crate) fn plain(text: &str, max_bytes: usize) -> String {
    let line = one_line(text);
    if line.len() <= max_bytes {
        return line;
    }
    format!("{}...", &line[..line.floor_char_boundary(max_bytes.saturating_sub(3))])
}

/// Like [`plain`], but keeps the end, where a log or a traceback names the error.
pub(crate) fn plain_tail(text: &str, max_bytes: usize) -> String {
    let line = one_line(text);
    if line.len() <= max_bytes {
        return line;
    }
    format!("...{}", &line[line.ceil_char_boundary(line.len() - max_bytes.saturating_sub(3))..])
}

fn one_line(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let head = pieces.next();
    let uncoloured = pieces.map(|piece| {
        let rest = piece.trim_start_matches(|c| ('0'..='?').contains(&c));
        rest.strip_prefix(|c: char| c.is_ascii_alphabetic()).unwrap_or(rest)
    });
    let mut text: String = head.into_iter().chain(uncoloured).collect();
    text.retain(|c| !is_invisible(c));
    let gap = |c: char| c.is_control() || c.is_whitespace() || is_direction_mark(c);
    text.split(gap).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

fn is_direction_mark(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Characters with no width, which can hide text or make two different texts look alike.
fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{ad}' | '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
            | '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2065}' | '\u{206a}'..='\u{206f}' | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}'
            | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}'
    )
}

/// `1 Job`, `2 Jobs`.
pub(crate) fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(0) {
        1 => format!("1 {noun}"),
        count if noun.ends_with('x') => format!("{count} {noun}es"),
        count => format!("{count} {noun}s"),
    }
}

/// Nothing for one of a kind, else how many others there are.
pub(crate) fn and_more(total: usize) -> String {
    if total > 1 { format!(" (and {} more)", total - 1) } else { String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_becomes_one_bounded_line() {
        for (text, max, head, tail) in [
            ("\x1b[1;31mred\x1b[0m\r\n\tline\x07", 99, "red line", "red line"),
            ("a\u{202e}b\x1b]0;title", 99, "a b ]0;title", "a b ]0;title"),
            ("o\u{200b}k\u{feff}\u{e0041}", 99, "ok", "ok"),
            ("100% done", 9, "100% done", "100% done"),
            ("ééééé", 8, "éé...", "...éé"),
        ] {
            assert_eq!((plain(text, max).as_str(), plain_tail(text, max).as_str()), (head, tail));
        }
    }
}
