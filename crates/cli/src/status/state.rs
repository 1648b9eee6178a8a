//! What an index is doing, and how that looks. Each state has a mark of its own, so nothing depends on colour.

use console::Style;
use serde::Serialize;

/// Where one mark stands for many indexes, the greatest shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum State {
    /// It is not among its sweep's `indexes`.
    LeftOut,
    Succeeded,
    Cancelled,
    /// It has no Job: not yet, or no longer because the set has finished.
    Idle,
    Suspended,
    Running,
    Starting,
    Restarting,
    Failed,
}

impl State {
    /// The mark, the word and the colour.
    pub(super) fn look(self) -> (char, &'static str, Style) {
        let style = Style::new();
        match self {
            Self::LeftOut => ('_', "left out", style.dim()),
            Self::Succeeded => ('✓', "succeeded", style.green()),
            Self::Cancelled => ('-', "cancelled", style.dim()),
            Self::Idle => ('·', "idle", style.dim()),
            Self::Suspended => ('=', "suspended", style.magenta()),
            Self::Running => ('●', "running", style.cyan()),
            Self::Starting => ('○', "starting", style.cyan()),
            Self::Restarting => ('↻', "restarting", style.yellow()),
            Self::Failed => ('✗', "failed", style.red()),
        }
    }

    pub(super) fn mark(self) -> String {
        let (mark, _, style) = self.look();
        style.apply_to(mark).to_string()
    }
}
