//! The names of a set's children.

use sha1::{Digest, Sha1};

use crate::JobSet;

/// The name of a Job, the same in every attempt.
pub fn job(set: &str, replicated_job: &str, index: u32) -> String {
    format!("{set}-{replicated_job}-{index}")
}

/// The replicated Job and index in the name of one of the set's Jobs.
pub fn split_job<'a>(set: &str, job: &'a str) -> Option<(&'a str, u32)> {
    let (replicated_job, index) = job.strip_prefix(set)?.strip_prefix('-')?.rsplit_once('-')?;
    Some((replicated_job, index.parse().ok()?))
}

/// The value of the `job-key` label.
pub fn job_key(namespace: &str, job: &str) -> String {
    format!("{:x}", Sha1::digest(format!("{namespace}/{job}")))
}

/// The node label value that reserves nodes for a Job under the node-selector strategy.
pub fn namespaced_job(namespace: &str, job: &str) -> String {
    format!("{namespace}_{job}")
}

/// The name of the claim made from a template.
pub fn claim(template: &str, set: &str) -> String {
    format!("{template}-{set}")
}

/// The pods' subdomain, which is also the name of the Service.
pub fn subdomain(set: &JobSet) -> &str {
    let chosen = set.spec.network.as_ref().and_then(|network| network.subdomain.as_deref());
    chosen.filter(|name| !name.is_empty()).or(set.metadata.name.as_deref()).unwrap_or_default()
}

/// The coordinator's address, if the set has one.
pub fn coordinator(set: &JobSet) -> Option<String> {
    let coordinator = set.spec.coordinator.as_ref()?;
    Some(format!(
        "{}-{}-{}-{}.{}",
        set.metadata.name.as_deref().unwrap_or_default(),
        coordinator.replicated_job,
        coordinator.job_index.unwrap_or(0),
        coordinator.pod_index.unwrap_or(0),
        subdomain(set),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_job_key_is_a_sha1() {
        assert_eq!(job_key("default", "js-w-0"), "4ff81fd931645b5111ec7c7532e38adf82a24c26");
    }

    #[test]
    fn job_names_split_despite_dashes() {
        assert_eq!(split_job("a-b", &job("a-b", "c-1", 7)), Some(("c-1", 7)));
        assert_eq!(split_job("a", &job("a", "", 0)), Some(("", 0)));
        assert_eq!(split_job("a", "b-c-1"), None);
    }
}
