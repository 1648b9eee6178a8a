//! What the supervisor's agents have reported. Each says it all again to a new leader.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use jiff::{SignedDuration, Timestamp};
use jobset_protocol::{LONGEST_HEARTBEAT, MAX_OUTPUT_BYTES, Order, Report};

use crate::observed::ContainerExit;
use crate::text::{MAX_QUOTE, plain, plain_tail};
use crate::{Pod, Uid};

#[derive(Debug)]
pub(crate) struct Agents {
    /// By the UID of their pod. A record outlasts its connection.
    pub(crate) by_pod: BTreeMap<Uid, Agent>,
    /// When any of them was last heard.
    pub(crate) last_heard: Timestamp,
    /// Since when they have been heard with no long gap. Silence before that may have been our own.
    pub(crate) hearing_since: Timestamp,
    /// The pods that count as lost because their agents are silent, and since when. Each pass starts by renewing it.
    pub(crate) silent: BTreeMap<Uid, Timestamp>,
    /// How many records there may be before those of pods that have gone are looked for.
    pub(crate) prune_at: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Agent {
    pub(crate) report: Report,
    /// When that report came.
    pub(crate) reported_at: Timestamp,
    /// The exit in that report, as evidence. The output has moved here.
    pub(crate) exit: Option<Box<ContainerExit>>,
    /// When that exit was heard, if the agent had not been told of a restart that follows it.
    pub(crate) unjudged_exit_at: Option<Timestamp>,
    pub(crate) last_heard: Timestamp,
    pub(crate) is_connected: bool,
    /// The last order that it was sent.
    pub(crate) order: Option<Order>,
    /// Whether that was on its present connection.
    pub(crate) knows_order: bool,
    /// When it was first told to end its container.
    pub(crate) told_to_exit: Option<Timestamp>,
    /// Its set or its Job was suspended while it ran, so its pod's end is no loss.
    pub(crate) was_suspended: bool,
}

impl Agents {
    pub(crate) fn new(now: Timestamp) -> Self {
        Self {
            by_pod: BTreeMap::new(),
            last_heard: now,
            hearing_since: now,
            silent: BTreeMap::new(),
            prune_at: 0,
        }
    }

    /// Returns whether that ends a gap.
    pub(crate) fn hear(&mut self, pod: &Uid, now: Timestamp) -> bool {
        let Some(agent) = self.by_pod.get_mut(pod) else { return false };
        let ends_gap = now.duration_since(self.last_heard) > 2 * agent.heartbeat();
        if ends_gap {
            self.hearing_since = now;
        }
        (agent.last_heard, self.last_heard) = (now, now);
        ends_gap
    }
}

impl Agent {
    /// Returns whether the report is news.
    pub(crate) fn take_report(&mut self, mut report: Report, now: Timestamp) -> bool {
        let exit = report.process.as_mut().and_then(|process| process.exit.as_mut());
        let output = exit.map(|exit| std::mem::take(&mut exit.output)).unwrap_or_default();
        report.container = plain(&report.container, 63);
        if report == self.report {
            return false;
        }
        let exit_of = |report: &Report| report.process.as_ref()?.exit.clone();
        if exit_of(&report) != exit_of(&self.report) {
            self.exit = exit_of(&report).map(|exit| {
                let output =
                    &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES))..];
                let exit = jobset_policy::Exit {
                    container: report.container.clone(),
                    code: exit.code.into(),
                    reason: if exit.out_of_memory { "OOMKilled" } else { "Error" }.into(),
                    message: plain_tail(output, MAX_QUOTE),
                    // A node's clock may be ahead of ours.
                    time: exit.time.min(now),
                    running_since: None,
                };
                let output_digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(output);
                Box::new(ContainerExit { exit, is_final: true, output: output.into(), output_digest })
            });
            let is_current = report.process.as_ref().map(|process| process.attempt) >= report.attempt;
            self.unjudged_exit_at = is_current.then_some(now);
        }
        (self.report, self.reported_at) = (report, now);
        true
    }

    /// Whether its process ended, and nobody had told it to.
    pub(crate) fn has_own_exit(&self) -> bool {
        self.exit.is_some()
            && self.report.process.as_ref().is_some_and(|process| process.told_to_stop.is_none())
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        self.has_own_exit() && self.exit.as_ref().is_some_and(|end| end.exit.code == 0)
    }

    /// Whether its container has ended while another keeps the pod alive, as when the kernel kills the whole
    /// container for lack of memory.
    pub(crate) fn was_killed(&self, pod: &Pod) -> bool {
        let mut exits = pod.failure.iter().flat_map(|failure| &failure.exits);
        !self.is_connected
            && exits.any(|exit| exit.container == self.report.container && exit.running_since.is_none())
    }

    /// How often it has been told to be heard, on this connection or the last.
    pub(crate) fn heartbeat(&self) -> SignedDuration {
        match &self.order {
            Some(order) => SignedDuration::from_millis(order.settings.heartbeat_millis.into()),
            None => LONGEST_HEARTBEAT.try_into().unwrap_or_default(),
        }
    }
}
