//! What `spec.scheduling` means: the groups of a set, their names, and the scheduler of each.

mod groups;
pub mod names;
mod order;
mod scheduler;
#[cfg(test)]
mod tests;

pub use groups::{Group, Level, MAX_GROUPS, TooManyGroups, groups};
pub use order::late_joiners;
pub use scheduler::{GangScheduler, InvalidMapping, PodScheduling, SchedulerNames};

use crate::TemplateFacts;

/// On a Job, the name of its group's template.
pub const TEMPLATE_ANNOTATION: &str = "scheduling.k8s.io/group-template-name";
/// On a pod, the name of its PodGroup for coscheduling.
pub const COSCHEDULING_LABEL: &str = "scheduling.x-k8s.io/pod-group";
/// On a pod, the name of its PodGroup for Volcano.
pub const VOLCANO_ANNOTATION: &str = "scheduling.k8s.io/group-name";
/// On a pod, the Volcano queue that it asks for.
pub const VOLCANO_QUEUE_ANNOTATION: &str = "scheduling.volcano.sh/queue-name";

/// How many pods a new Job runs at once.
pub fn pods_at_start(job: &TemplateFacts) -> u32 {
    let pods = job.parallelism.unwrap_or(1).min(job.completions.unwrap_or(i32::MAX));
    u32::try_from(pods).unwrap_or(0)
}
