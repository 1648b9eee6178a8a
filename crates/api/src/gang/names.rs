//! The names of the Workload, its templates and the PodGroups. They are the reference's, letter for
//! letter, so that a running set survives a change of controller.

use sha1::{Digest, Sha1};

/// The longest label value. Coscheduling links a pod to its PodGroup by a label.
const MAX_LENGTH: usize = 63;
const HASH_LENGTH: usize = 10;

/// The name of the set's one Workload. A group of the whole set uses it for its template and PodGroup too.
pub fn workload(namespace: &str, set: &str) -> String {
    with_hash(set, &format!("JobSet/{namespace}/{set}"))
}

/// The name of the template of a group that these replicated Jobs share.
pub fn shared_template(namespace: &str, set: &str, targets: &[String]) -> String {
    let joined = targets.join("-");
    with_hash(&joined, &format!("ReplicatedJobGroup/{namespace}/{set}/{joined}"))
}

/// The name of the template of one Job's group.
pub fn job_template(namespace: &str, set: &str, replicated_job: &str, index: u32) -> String {
    with_hash(
        &format!("{replicated_job}-{index}"),
        &format!("Job/{namespace}/{set}/{replicated_job}/{index}"),
    )
}

/// The name of the PodGroup made from a shared template or a Job's.
pub fn pod_group(set: &str, template: &str) -> String {
    let name = format!("{set}-{template}");
    if name.len() <= MAX_LENGTH { name } else { with_hash(set, &format!("{set}/{template}")) }
}

fn with_hash(prefix: &str, identity: &str) -> String {
    let prefix: String = prefix.chars().take(MAX_LENGTH - HASH_LENGTH - 1).collect();
    let hash = format!("{:x}", Sha1::digest(identity));
    format!("{prefix}-{hash:.HASH_LENGTH$}")
}
