//! The specs of the PodGroups of coscheduling and Volcano.
//!
//! Neither gets `minResources`. It is only a quick test before placing, and a sum that differs from the
//! pods' own, as it would under a LimitRange or an injected sidecar, can hold back a gang that fits.

use jobset_api::JobSet;
use serde_json::{Value, json};

use super::{Difference, SizedGroup, priority_class};

pub(super) fn coscheduling(sized: &SizedGroup<'_>) -> Value {
    json!({"minMember": min_member(sized)})
}

pub(super) fn volcano(set: &JobSet, sized: &SizedGroup<'_>) -> Value {
    let mut spec = json!({"minMember": min_member(sized)});
    if let Some(name) = priority_class(set, sized.group) {
        spec["priorityClassName"] = json!(name);
    }
    // Volcano reads the pods' annotation only for the groups that it makes itself.
    let mut members = sized.group.members.iter().map(|position| &set.spec.replicated_jobs[*position]);
    if let Some(queue) = members.find_map(|job| job.template.facts().scheduling.volcano_queue()) {
        spec["queue"] = json!(queue);
    }
    spec
}

/// A group of which one pod is enough is placed pod by pod.
fn min_member(sized: &SizedGroup<'_>) -> i32 {
    if sized.group.is_gang { sized.minimum } else { 1 }
}

/// Only the size is kept up. An administrator may tune the rest, such as the queue or a timeout.
pub(super) fn difference(wanted: &Value, stored: &Value) -> Difference {
    if wanted["minMember"] == stored["minMember"] {
        return Difference::None;
    }
    Difference::Patch(json!({"minMember": wanted["minMember"]}))
}
