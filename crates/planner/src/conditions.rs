//! Reading a set's conditions.

use jobset_api::{JobSetStatus, Phase};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

pub(crate) const COMPLETED: &str = "Completed";
pub(crate) const FAILED: &str = "Failed";
pub(crate) const SUSPENDED: &str = "Suspended";
pub(crate) const RESTARTING: &str = "RestartingJobSet";
pub(crate) const STARTUP_IN_PROGRESS: &str = "StartupPolicyInProgress";
pub(crate) const STARTUP_COMPLETED: &str = "StartupPolicyCompleted";

/// The reason of `Failed` when `activeDeadlineSeconds` has run out.
pub(crate) const DEADLINE_EXCEEDED: &str = "DeadlineExceeded";

/// The condition of this type, if it is `True`.
pub(crate) fn find_true<'a>(status: &'a JobSetStatus, kind: &str) -> Option<&'a Condition> {
    status.conditions.iter().find(|condition| condition.type_ == kind && condition.status == "True")
}

/// How the set ended, if it has. Some tools write `terminalState` with no condition.
pub(crate) fn terminal(status: &JobSetStatus) -> Option<(Phase, Option<&Condition>)> {
    for (phase, kind) in [(Phase::Completed, COMPLETED), (Phase::Failed, FAILED)] {
        let condition = find_true(status, kind);
        if condition.is_some() || status.terminal_state.as_deref() == Some(kind) {
            return Some((phase, condition));
        }
    }
    None
}
