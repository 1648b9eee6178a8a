//! What a pass has to tell.

use jobset_api::{Action, CauseKind, FailureRecord};
use jobset_policy::Match;
use jobset_retry::Ruling;

use crate::text;

/// A Kubernetes Event about the set, already cut to what the server accepts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Event {
    /// Whether its type is `Warning` rather than `Normal`.
    pub warning: bool,
    /// The reason.
    pub reason: String,
    /// The note.
    pub note: String,
    /// Whether it reports a refusal, whose repeats fold into one Event with a series.
    pub repeats: bool,
}

impl Event {
    pub(crate) fn new(warning: bool, reason: &str, note: &str) -> Self {
        let reason = reason[..reason.floor_char_boundary(128)].into();
        Self { warning, reason, note: text::plain(note, text::MAX_NOTE), repeats: false }
    }

    pub(crate) fn warning(reason: &str, note: &str) -> Self {
        Self::new(true, reason, note)
    }
}

/// What was decided about one incident.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// The name of the cause's Job.
    pub job: String,
    /// What the rules said.
    pub matched: Match,
    /// What the limits made of it.
    pub ruling: Ruling,
    /// What happened to the cause.
    pub kind: CauseKind,
    /// What `status.failures` says of it.
    pub record: FailureRecord,
}

impl Verdict {
    /// The action, if it restarted something.
    pub fn restart(&self) -> Option<Action> {
        matches!(self.ruling, Ruling::Restart { .. }).then_some(self.matched.action)
    }
}
