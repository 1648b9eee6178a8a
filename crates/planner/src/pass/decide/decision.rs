//! What deciding returns.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use jobset_api::Phase;
use jobset_retry::{Ledger, Slot};

use crate::conditions::RESTARTING;
use crate::pass::draft::Draft;
use crate::pass::inputs::Inputs;
use crate::pass::pending::Pending;
use crate::pass::state::{SetState, Stored};
use crate::{JobRef, Request, Uid, Verdict};

pub(in crate::pass) struct Decision<'s, 'a> {
    /// The stored state, until a verdict changes it.
    pub(in crate::pass) state: Cow<'s, SetState<'a>>,
    pub(in crate::pass) draft: Draft,
    pub(in crate::pass) verdicts: Vec<Verdict>,
    /// The stored status is out of date in a way that changes what is to be done.
    pub(in crate::pass) must_save_first: bool,
    pub(in crate::pass) starts: Starts,
    pub(in crate::pass) reads: Vec<Read>,
    pub(in crate::pass) pending: Pending<'a>,
    /// The indexes whose Job has succeeded by Kubernetes' rules, and perhaps not by ours.
    pub(super) doubted: HashSet<Slot>,
    pub(in crate::pass) evidence_needed: Option<HashSet<Uid>>,
}

/// Whether Jobs may be created and resumed. They may not while a failure has no verdict yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::pass) enum Starts {
    Allowed,
    HeldForEvidence,
    /// Matching the rules is more work than one pass may do, and goes on in the next.
    HeldWhileMatching,
}

/// What has to be read past the cache before a verdict.
pub(in crate::pass) enum Read {
    Job(Arc<str>),
    PodsOf(Vec<JobRef>),
}

impl From<Read> for Request {
    fn from(read: Read) -> Self {
        match read {
            Read::Job(name) => Self::GetJob(name),
            Read::PodsOf(jobs) => Self::ListEvidence(jobs),
        }
    }
}

impl<'s, 'a> Decision<'s, 'a> {
    pub(super) fn new(inputs: &Inputs<'a>, stored: &'s Stored<'a>) -> Self {
        Self {
            state: Cow::Borrowed(stored),
            draft: Draft::new(inputs),
            verdicts: Vec::new(),
            must_save_first: false,
            starts: Starts::Allowed,
            reads: Vec::new(),
            pending: Pending::default(),
            doubted: HashSet::new(),
            evidence_needed: None,
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.draft.is_finished()
    }

    pub(super) fn finish(&mut self, phase: Phase, reason: &str, message: &str) {
        self.draft.finish(phase, reason, message);
        self.must_save_first = true;
    }

    /// Follow the changes with [`Self::ledger_changed`].
    pub(in crate::pass) fn ledger_mut(&mut self) -> &mut Ledger {
        &mut self.state.to_mut().ledger
    }

    /// Places the Jobs again, since some may be stale now.
    pub(in crate::pass) fn ledger_changed(&mut self, inputs: &Inputs<'a>) {
        self.state.to_mut().refresh(inputs);
        self.must_save_first = true;
    }

    /// Notes a restart of the whole set in its conditions and clocks.
    pub(super) fn note_set_restart(&mut self, inputs: &Inputs<'_>, reason: &str, message: &str) {
        self.draft.set_condition(RESTARTING, true, reason, message);
        let now = self.draft.time();
        let status = &mut self.draft.status;
        if let Some(start_time) = &mut status.start_time {
            *start_time = now;
        }
        if inputs.settings.features.execution_attempts
            && let Some(count) = &mut status.execution_attempts
        {
            *count = count.saturating_add(1);
        }
    }
}
