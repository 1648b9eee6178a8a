//! How a pod's containers ended, whoever caused that.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use jobset_policy::Exit;

use super::PodPhase;
use super::pod_failure::{MAX_REASON, Status};
use crate::text::plain;

/// The kubelet's limit on a termination message.
const MAX_OUTPUT_BYTES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PodEnd {
    pub(crate) exits: Vec<ContainerExit>,
    /// When its last container ended, if all have.
    pub(crate) ended_at: Option<Timestamp>,
    pub(crate) disrupted_at: Option<Timestamp>,
    /// The `status.reason` of a failed pod.
    pub(crate) kubelet_reason: Option<String>,
    pub(crate) has_started: bool,
    /// The resourceVersions that first showed its failure and its deletion. They order what happened
    /// within one second.
    pub(crate) failed_version: Option<u64>,
    pub(crate) deleted_version: Option<u64>,
    /// The Job controller takes its finalizer off a pod before it deletes it as one too many.
    pub(crate) deleted_as_surplus: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ContainerExit {
    /// Its code may be 0.
    pub(crate) exit: Exit,
    /// The container has not been started again.
    pub(crate) is_final: bool,
    /// The whole termination message, and a digest of it.
    pub(crate) output: Box<str>,
    pub(crate) output_digest: u64,
}

impl PodEnd {
    pub(super) fn read(status: &Status, created: Timestamp) -> Self {
        let undated = status.unready_since(created);
        let exits = status.containers().flat_map(|container| container.exits(undated));
        let exits = exits.map(|(exit, is_final, output)| {
            let output = &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES))..];
            let mut hasher = DefaultHasher::new();
            output.hash(&mut hasher);
            ContainerExit { exit, is_final, output: output.into(), output_digest: hasher.finish() }
        });
        let has_reason = status.phase == PodPhase::Failed && !status.reason.is_empty();
        Self {
            exits: exits.collect(),
            ended_at: status.ended_at(),
            disrupted_at: status.disrupted_at(),
            kubelet_reason: has_reason.then(|| plain(&status.reason, MAX_REASON)),
            has_started: status.has_started(),
            failed_version: None,
            deleted_version: None,
            deleted_as_surplus: false,
        }
    }

    pub(crate) fn find(&self, exit: &Exit) -> Option<&ContainerExit> {
        self.exits.iter().find(|known| {
            (&known.exit.container, known.exit.time, known.exit.code)
                == (&exit.container, exit.time, exit.code)
        })
    }

    /// Keeps what an earlier view showed, since stopping a pod can overwrite its containers' states.
    pub(super) fn remember(&mut self, earlier: Self) {
        self.failed_version = earlier.failed_version.or(self.failed_version);
        self.deleted_version = earlier.deleted_version.or(self.deleted_version);
        self.ended_at = self.ended_at.or(earlier.ended_at.filter(|_| self.deleted_version.is_some()));
        self.has_started |= earlier.has_started;
        self.deleted_as_surplus |= earlier.deleted_as_surplus;
        // A container that is in a crash loop would otherwise pile up its exits.
        let room = 2 * self.exits.len().max(1);
        let lost =
            earlier.exits.into_iter().filter(|old| !old.output.is_empty() && self.find(&old.exit).is_none());
        let lost: Vec<_> = lost.take(room).map(|old| ContainerExit { is_final: false, ..old }).collect();
        self.exits.extend(lost);
    }
}
