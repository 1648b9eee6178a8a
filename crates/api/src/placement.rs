//! Which kind of exclusive placement a replicated Job asks for.

use crate::{JobSet, ReplicatedJob, keys};

/// One Job per topology domain, by exactly one strategy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement<'a> {
    /// The node label whose values are the domains.
    pub topology: &'a str,
    /// True if the operator has labelled nodes for each Job; false if pod admission places the pods.
    pub by_node_selector: bool,
}

impl<'a> Placement<'a> {
    /// Reads the annotations of the replicated Job and the set. The replicated Job's topology wins.
    pub fn of(set: &'a JobSet, replicated_job: &'a ReplicatedJob) -> Option<Self> {
        let on_set = |key| set.metadata.annotations.as_ref()?.get(key).map(String::as_str);
        let facts = replicated_job.template.facts();
        let set_topology = on_set(keys::EXCLUSIVE_TOPOLOGY);
        Some(Self {
            topology: facts.exclusive_topology.as_deref().or(set_topology)?,
            by_node_selector: facts.node_selector_strategy
                || set_topology.and(on_set(keys::NODE_SELECTOR_STRATEGY)).is_some(),
        })
    }
}
