//! The status that a pass is writing, with the Events to send once it is stored.

use jiff::Timestamp;
use jobset_api::{FailureRecord, JobSetStatus, Phase, StatusExtensions};
use jobset_retry::Slot;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::inputs::Inputs;
use crate::Event;
use crate::conditions::{self, FAILED, RESTARTING};
use crate::text::{MAX_NOTE, plain};
use crate::time::whole_second;

pub(super) struct Draft {
    pub(super) status: JobSetStatus,
    pub(super) extensions: StatusExtensions,
    pub(super) events: Vec<Event>,
    /// Why indexes have failed in this pass, for the failure summary. The first for an index counts.
    pub(super) causes: Vec<(Slot, FailureRecord)>,
    /// Set if this pass begins a restart.
    pub(super) restart: Option<RestartBegun>,
    now: Timestamp,
}

pub(super) struct RestartBegun {
    /// When the set stopped making progress. `None` if the rest of it goes on, as in a sweep.
    pub(super) halted_at: Option<Timestamp>,
}

impl Draft {
    pub(super) fn new(inputs: &Inputs<'_>) -> Self {
        Self {
            status: inputs.stored_status.clone(),
            extensions: inputs.stored_extensions.cloned().unwrap_or_default(),
            events: Vec::new(),
            causes: Vec::new(),
            restart: None,
            now: inputs.now,
        }
    }

    /// The present time, as the server stores it.
    pub(super) fn time(&self) -> Time {
        Time(whole_second(self.now))
    }

    pub(super) fn is_finished(&self) -> bool {
        conditions::terminal(&self.status).is_some()
    }

    pub(super) fn note_restart(&mut self, halted_at: Option<Timestamp>) {
        let earlier = self.restart.take().and_then(|restart| restart.halted_at);
        self.restart = Some(RestartBegun { halted_at: earlier.into_iter().chain(halted_at).min() });
    }

    pub(super) fn is_true(&self, kind: &str) -> bool {
        conditions::find_true(&self.status, kind).is_some()
    }

    /// Sets a condition, with its Event. One that has never been true is not listed as false.
    pub(super) fn set_condition(&mut self, kind: &str, is_true: bool, reason: &str, message: &str) {
        let new = Condition {
            type_: kind.into(),
            status: if is_true { "True" } else { "False" }.into(),
            reason: reason.into(),
            message: plain(message, MAX_NOTE),
            last_transition_time: self.time(),
            observed_generation: None,
        };
        match self.status.conditions.iter_mut().find(|condition| condition.type_ == kind) {
            Some(old) if old.status == new.status => {
                *old = Condition { last_transition_time: old.last_transition_time.clone(), ..new }
            }
            Some(old) => *old = new,
            None if is_true => self.status.conditions.push(new),
            None => return,
        }
        let is_warning = is_true && (kind == FAILED || kind == RESTARTING);
        self.events.push(Event::new(is_warning, reason, message));
    }

    /// Like [`Self::set_condition`], but leaves one that already has this status and reason.
    pub(super) fn ensure_condition(&mut self, kind: &str, is_true: bool, reason: &str, message: &str) {
        let same = |c: &Condition| c.type_ == kind && (c.status == "True") == is_true && c.reason == reason;
        if !self.status.conditions.iter().any(same) {
            self.set_condition(kind, is_true, reason, message);
        }
    }

    /// xpk takes the last condition for the outcome, and Axlearn the first true one. So the terminal
    /// condition goes last, and no other stays true.
    pub(super) fn finish(&mut self, phase: Phase, reason: &str, message: &str) {
        let (kind, now) = (phase.to_string(), self.time());
        let (ended_reason, ended_message) = (format!("JobSet{kind}"), "The set has finished");
        self.ensure_condition(RESTARTING, false, &ended_reason, ended_message);
        for condition in self.status.conditions.iter_mut().filter(|condition| condition.status == "True") {
            condition.status = "False".into();
            condition.reason.clone_from(&ended_reason);
            condition.message = ended_message.into();
            condition.last_transition_time = now.clone();
        }
        self.status.conditions.retain(|condition| condition.type_ != kind);
        self.set_condition(&kind, true, reason, message);
    }
}
