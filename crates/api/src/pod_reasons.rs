//! The reasons that `onPodFailureReasons` can match without `failureReasons`.

/// The pod's node is not ready, or has gone.
pub const NODE_LOST: &str = "NodeLost";
/// Someone has deleted the pod.
pub const DELETED: &str = "Deleted";
/// The supervisor saw no progress.
pub const STALLED: &str = "Stalled";
/// The kubelet has stopped the pod, as a rule for lack of memory or disk on its node.
pub const TERMINATION_BY_KUBELET: &str = "TerminationByKubelet";

/// The reasons of a pod's `DisruptionTarget` condition.
const DISRUPTION_TARGET: &[&str] = &[
    "DeletionByDeviceTaintManager",
    "DeletionByPodGC",
    "DeletionByTaintManager",
    "EvictionByEvictionAPI",
    "ExclusivePlacementViolation",
    "PreemptionByScheduler",
    TERMINATION_BY_KUBELET,
];

/// The `status.reason` of a pod that its kubelet refused to run.
const REFUSALS: &[&str] = &[
    "InvalidNodeInfo",
    "NodeAffinity",
    "NodeName",
    "NodePorts",
    "NodeShutdown",
    "OutOfcpu",
    "OutOfephemeral-storage",
    "OutOfmemory",
    "OutOfpods",
    "PodOSNotSupported",
    "PodOSSelectorNodeLabelDoesNotMatch",
    "SMTAlignmentError",
    "TaintToleration",
    "TopologyAffinityError",
    "UnexpectedAdmissionError",
    "VolumeAttachmentLimitExceeded",
];

/// The other values of `status.reason` that a kubelet writes. The pod itself may be at fault.
const OTHER_KUBELET_REASONS: &[&str] =
    &["AppArmor", "DeadlineExceeded", "Evicted", "Preempting", "SysctlForbidden", "Terminated"];

/// The reasons of pods that never started, which only the startup deadline turns into failures.
pub(crate) const STARTUP: &[&str] = &[
    "ContainerCreating",
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "PodInitializing",
    "RunContainerError",
    "SchedulingGated",
    "Unschedulable",
];

/// The reasons that `Disrupted` always matches.
pub(crate) fn disruptions<'a>() -> impl Iterator<Item = &'a str> {
    [&[NODE_LOST], DISRUPTION_TARGET, REFUSALS].into_iter().flatten().copied()
}

pub(crate) fn all<'a>() -> impl Iterator<Item = &'a str> {
    let others = [&[DELETED, "Disrupted", "OOMKilled", STALLED], OTHER_KUBELET_REASONS, STARTUP];
    disruptions().chain(others.into_iter().flatten().copied())
}

pub(crate) fn is_built_in(reason: &str) -> bool {
    // A kubelet writes `OutOf` and the name of any resource that it lacks.
    let resource = reason.strip_prefix("OutOf").unwrap_or_default();
    resource.starts_with(|c: char| c.is_ascii_lowercase()) || all().any(|known| known == reason)
}
