//! Collecting a pass's requests, up to a cap and with the refused ones last.

use std::collections::BTreeSet;

use crate::Request;
use crate::tracker::known::{Known, Setback, Subject};

/// The most new requests in a pass, so that a huge set takes turns with the others.
pub(crate) const MAX_REQUESTS: usize = 500;

/// How many Jobs of an entry a pass tries after one was refused.
pub(crate) const NARROW_WINDOW: usize = 4;

/// The most requests that a pass repeats after a setback.
const MAX_RETRIES: usize = 64;

pub(super) struct Outbox<'a> {
    known: &'a Known,
    fresh: Vec<Request>,
    retries: Vec<(u64, Request)>,
    more: bool,
    pub(super) blocked: BTreeSet<Subject>,
    /// Whether everything that is wanted has been looked at.
    pub(super) complete: bool,
    /// The message of the first setback that still matters.
    pub(super) hindrance: Option<&'a str>,
}

impl<'a> Outbox<'a> {
    pub(super) fn new(known: &'a Known) -> Self {
        Self {
            known,
            fresh: Vec::new(),
            retries: Vec::new(),
            more: false,
            blocked: BTreeSet::new(),
            complete: true,
            hindrance: None,
        }
    }

    /// Returns whether the request is a new one, rather than a repeat after a setback.
    pub(super) fn ask(&mut self, request: Request) -> bool {
        match self.setback(&request) {
            Some(setback) => {
                self.retries.push((setback.pass, request));
                return false;
            }
            None if self.fresh.len() < MAX_REQUESTS => self.fresh.push(request),
            None => self.more = true,
        }
        true
    }

    /// Asks for an entry's Jobs: at most `window` new ones, and as many that were refused before.
    pub(super) fn ask_lazily(&mut self, requests: impl Iterator<Item = Request>, window: usize) {
        let (mut room, mut retries) = (window, Vec::new());
        for request in requests {
            if let Some(setback) = self.setback(&request) {
                retries.push((setback.pass, request));
            } else if room > 0 && self.fresh.len() < MAX_REQUESTS {
                room -= 1;
                self.fresh.push(request);
            } else {
                self.more |= room > 0 || window > NARROW_WINDOW;
                self.complete = false;
                break;
            }
        }
        retries.sort_by_key(|(pass, _)| *pass);
        self.retries.extend(retries.into_iter().take(window));
    }

    fn setback(&mut self, request: &Request) -> Option<&'a Setback> {
        if self.known.setbacks.is_empty() {
            return None;
        }
        let known = self.known;
        let found: Vec<_> =
            Subject::of(request).iter().filter_map(|subject| known.setbacks.get_key_value(subject)).collect();
        self.blocked.extend(found.iter().map(|(subject, _)| (*subject).clone()));
        let (_, setback) = found.first()?;
        self.hindrance.get_or_insert(&setback.message);
        Some(setback)
    }

    /// The requests, and whether any were left for the next pass.
    pub(super) fn drain(&mut self) -> (Vec<Request>, bool) {
        self.retries.sort_by_key(|(pass, _)| *pass);
        let retries = self.retries.drain(..).take(MAX_RETRIES).map(|(_, request)| request);
        (self.fresh.drain(..).chain(retries).collect(), self.more)
    }
}
