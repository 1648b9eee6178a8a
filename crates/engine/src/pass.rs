//! The requests of one pass: how many are open, and which are dropped when it is cut short.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use jobset_api::JobSet;
use jobset_planner::{Reply, Request, Uid};

/// A pass that is under way.
pub(crate) struct Pass {
    pub uid: Uid,
    pub started: Duration,
    pub plan_time: Duration,
    pub was_cut_short: bool,
    pub panic: Option<String>,
    /// The set as it was planned from. There is none if it has gone, or does not decode.
    set: Option<Arc<JobSet>>,
    unsent: VecDeque<Request>,
    open: usize,
    has_progressed: bool,
}

impl Pass {
    pub(crate) fn new(uid: Uid, started: Duration) -> Self {
        Self {
            uid,
            started,
            plan_time: Duration::ZERO,
            was_cut_short: false,
            panic: None,
            set: None,
            unsent: VecDeque::new(),
            open: 0,
            has_progressed: false,
        }
    }

    pub(crate) fn planned(&mut self, set: Arc<JobSet>, requests: Vec<Request>) {
        (self.set, self.unsent) = (Some(set), requests.into());
    }

    /// Opens the next request, unless `limit` are open already.
    pub(crate) fn open_next(&mut self, limit: usize) -> Option<(Arc<JobSet>, Request)> {
        if self.open >= limit {
            return None;
        }
        let next = (self.set.clone()?, self.unsent.pop_front()?);
        self.open += 1;
        Some(next)
    }

    pub(crate) fn answered(&mut self, reply: &Reply) {
        self.open = self.open.saturating_sub(1);
        self.has_progressed |= !matches!(reply, Reply::Failed(_) | Reply::Refused(..));
    }

    /// These go first, since they finish something that has begun.
    pub(crate) fn follow_up(&mut self, requests: Vec<Request>) {
        for request in requests.into_iter().rev() {
            self.unsent.push_front(request);
        }
    }

    /// Without progress the next plan would begin the same way, and never reach its tail.
    pub(crate) fn is_over_time(&self, time_slice: Duration, uptime: Duration) -> bool {
        self.has_progressed && uptime.saturating_sub(self.started).saturating_sub(self.plan_time) > time_slice
    }

    pub(crate) fn cut_short(&mut self) {
        if !self.unsent.is_empty() {
            self.unsent.retain(|request| !can_wait(request));
            self.was_cut_short = true;
        }
    }

    pub(crate) fn panicked(&mut self, message: String) {
        self.unsent.clear();
        self.panic = Some(message);
    }

    pub(crate) fn is_over(&self) -> bool {
        self.open == 0 && self.unsent.is_empty()
    }
}

/// Whether a plan can hold many of these, and the next plan asks again for one that is never sent.
fn can_wait(request: &Request) -> bool {
    use Request::*;
    matches!(
        request,
        CreateJob(_)
            | EditJob(..)
            | OpenJob(_)
            | DeleteJob(_)
            | ReleasePod(..)
            | ForceDeletePod(..)
            | DeleteLostPod(..)
            | DeleteKeptPod(_)
    )
}
