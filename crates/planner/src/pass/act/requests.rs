//! Collecting a pass's requests, up to a cap and with those that failed before last.

use std::collections::BTreeSet;

use jobset_api::JobSet;

use crate::Request;
use crate::cache::{Children, Target, WriteFailure};
use crate::pass::inputs::Inputs;

/// The most new requests in a pass, so that a huge set takes turns with the others.
pub(crate) const MAX_REQUESTS: usize = 500;

/// How many Jobs of a replicated Job a pass tries after one was refused.
pub(crate) const CREATE_LIMIT_AFTER_REFUSAL: usize = 4;

/// The most failed requests that a pass repeats.
const MAX_RETRIES: usize = 64;

pub(super) struct Requests<'a> {
    set: &'a JobSet,
    children: &'a Children,
    new: Vec<Request>,
    /// With the pass in which each failed.
    retries: Vec<(u64, Request)>,
    has_more: bool,
    /// `None` once something that is wanted has been left out, since that may have failed before too.
    failures_still_wanted: Option<BTreeSet<Target>>,
    first_failure: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Try {
    First,
    Retry,
}

impl<'a> Requests<'a> {
    pub(super) fn new(inputs: &Inputs<'a>) -> Self {
        Self {
            set: inputs.set,
            children: inputs.children,
            new: Vec::new(),
            retries: Vec::new(),
            has_more: false,
            failures_still_wanted: Some(BTreeSet::new()),
            first_failure: None,
        }
    }

    pub(super) fn add(&mut self, request: Request) -> Try {
        if let Some(failure) = self.earlier_failure(&request) {
            self.retries.push((failure.pass, request));
            return Try::Retry;
        }
        if self.new.len() < MAX_REQUESTS {
            self.new.push(request);
        } else {
            self.has_more = true;
        }
        Try::First
    }

    /// Adds the creations of one replicated Job: at most `limit` new ones, and as many that were refused.
    pub(super) fn add_creations(&mut self, requests: impl Iterator<Item = Request>, limit: usize) {
        let (mut room, mut retries) = (limit, Vec::new());
        for request in requests {
            if let Some(failure) = self.earlier_failure(&request) {
                retries.push((failure.pass, request));
            } else if room > 0 && self.new.len() < MAX_REQUESTS {
                room -= 1;
                self.new.push(request);
            } else {
                // Straight after a refusal, the rest wait for the queue's delay.
                self.has_more |= room > 0 || limit > CREATE_LIMIT_AFTER_REFUSAL;
                self.note_some_left_out();
                break;
            }
        }
        retries.sort_by_key(|(pass, _)| *pass);
        self.retries.extend(retries.into_iter().take(limit));
    }

    pub(super) fn note_some_left_out(&mut self) {
        self.failures_still_wanted = None;
    }

    fn earlier_failure(&mut self, request: &Request) -> Option<&'a WriteFailure> {
        if self.children.write_failures.is_empty() {
            return None;
        }
        let mut first = None;
        for target in request.targets(self.set) {
            let Some(failure) = self.children.write_failures.get(&target) else { continue };
            first.get_or_insert(failure);
            self.first_failure.get_or_insert(&failure.message);
            if let Some(wanted) = &mut self.failures_still_wanted {
                wanted.insert(target);
            }
        }
        first
    }

    /// The message of the first failed write that is still wanted.
    pub(super) fn first_failure(&self) -> Option<&'a str> {
        self.first_failure
    }

    pub(super) fn has_more(&self) -> bool {
        self.has_more
    }

    pub(super) fn finish(mut self) -> (Vec<Request>, Option<BTreeSet<Target>>) {
        self.retries.sort_by_key(|(pass, _)| *pass);
        self.new.extend(self.retries.into_iter().take(MAX_RETRIES).map(|(_, request)| request));
        (self.new, self.failures_still_wanted)
    }
}
