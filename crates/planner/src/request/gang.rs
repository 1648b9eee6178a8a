//! A request about the Workload or a PodGroup.

use serde_json::Value;

use super::Kind;
use crate::Uid;

/// A request about the Workload or a PodGroup.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GangRequest {
    /// The object's kind.
    pub kind: Kind,
    /// Its name.
    pub name: String,
    /// What to do with it.
    pub action: GangAction,
}

/// What a [`GangRequest`] does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum GangAction {
    /// Reads the object that has the name.
    Read,
    /// Creates this object.
    Create(Value),
    /// Sends this merge patch, which names the object's UID.
    Patch(Value),
    /// Deletes the object with this UID.
    Delete(Uid),
}

impl GangRequest {
    /// What it does, to follow "Cannot".
    pub(crate) fn describe(&self) -> String {
        let verb = match self.action {
            GangAction::Read => "read",
            GangAction::Create(_) => "create",
            GangAction::Patch(_) => "update",
            GangAction::Delete(_) => "delete",
        };
        format!("{verb} the {} {}", self.kind.name(), self.name)
    }
}
