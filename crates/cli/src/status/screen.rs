//! Redrawing in place. No terminal mode is changed, so Ctrl-C leaves nothing to restore.

use console::truncate_str;

use crate::output::notes;

/// The part of the terminal that the last frame took.
#[derive(Default)]
pub(super) struct Screen {
    lines: usize,
    size: Option<(usize, usize)>,
    notes: usize,
}

impl Screen {
    /// The codes and text that put `frame` in place of the last one, cut to `rows` and `columns`.
    pub(super) fn redraw(&mut self, frame: &str, (rows, columns): (usize, usize)) -> String {
        let mut lines: Vec<String> = frame.lines().map(|line| line.replace('\t', " ")).collect();
        // The cursor needs a row too, and what has scrolled away cannot be redrawn.
        let room = rows.saturating_sub(1).max(1);
        if lines.len() > room {
            let hidden = lines.len() - room + 1;
            lines.truncate(room - 1);
            lines.push(format!("... {hidden} more lines"));
        }
        // A resize folds the old lines anew, so their number is no longer known.
        let resized = self.size.replace((rows, columns)).is_some_and(|old| old != (rows, columns));
        let mut text = if resized { "\x1b[H".to_owned() } else { self.rewind() };
        text.extend(lines.iter().map(|line| format!("\x1b[2K{}\n", truncate_str(line, columns, "…"))));
        (self.lines, self.notes) = (lines.len(), notes());
        text + "\x1b[J"
    }

    /// The codes that remove the last frame.
    pub(super) fn erase(&mut self) -> String {
        if self.lines == 0 { String::new() } else { self.rewind() + "\x1b[J" }
    }

    fn rewind(&mut self) -> String {
        match std::mem::take(&mut self.lines) {
            // A warning has come below the last frame, and must stay to be read.
            _ if self.notes != notes() => String::new(),
            0 => String::new(),
            lines => format!("\r\x1b[{lines}A"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_fits_the_terminal_and_replaces_the_last() {
        let mut screen = Screen::default();
        assert_eq!(screen.erase(), "");
        let first = screen.redraw(&format!("{}\nb\nc\nd\n", "a".repeat(30)), (4, 20));
        assert_eq!(console::strip_ansi_codes(&first), format!("{}…\nb\n... 2 more lines\n", "a".repeat(19)));
        assert!(screen.redraw("a\n", (4, 20)).starts_with("\r\x1b[3A"));
        assert!(screen.redraw("a\n", (4, 10)).starts_with("\x1b[H"));
        assert_eq!(screen.erase(), "\r\x1b[1A\x1b[J");

        screen.redraw("a\n", (4, 10));
        crate::output::note("warning: a test");
        assert!(screen.redraw("a\n", (4, 10)).starts_with("\x1b[2Ka"));
    }
}
