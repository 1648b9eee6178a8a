//! Exclusive placement.

use super::subject::Subject;
use super::syntax::Syntax;
use crate::admission::ViolationKind::Invalid;
use crate::admission::{FieldPath, Findings};
use crate::{Placement, keys, names};

pub(super) fn check(subject: &Subject, findings: &mut Findings) {
    let on_set = |key| subject.set.metadata.annotations.as_ref()?.get(key);
    let alone = format!("does nothing without the annotation {}", keys::EXCLUSIVE_TOPOLOGY);
    match on_set(keys::EXCLUSIVE_TOPOLOGY) {
        Some(topology) if on_set(keys::NODE_SELECTOR_STRATEGY).is_none() => {
            Syntax::LabelKey.check(topology, FieldPath::annotation(keys::EXCLUSIVE_TOPOLOGY), findings);
        }
        None if on_set(keys::NODE_SELECTOR_STRATEGY).is_some() => {
            findings.warn(FieldPath::annotation(keys::NODE_SELECTOR_STRATEGY), format!("{alone} beside it"));
        }
        _ => {}
    }
    for replicated_job in &subject.replicated_jobs {
        let facts = replicated_job.spec.template.facts();
        let annotations = replicated_job.path().fields("template.metadata.annotations");
        match Placement::of(subject.set, replicated_job.spec) {
            None if facts.node_selector_strategy => {
                findings.warn(annotations.key(keys::NODE_SELECTOR_STRATEGY), &alone)
            }
            None => {}
            Some(placement) if placement.by_node_selector => {
                let namespace = subject.set.metadata.namespace.as_deref().filter(|name| !name.is_empty());
                let label = names::namespaced_job(
                    namespace.unwrap_or("default"),
                    &replicated_job.last_job(subject.name),
                );
                Syntax::LabelValue.check_derived(
                    "the node selector ",
                    &label,
                    replicated_job.path().field("name"),
                    findings,
                );
            }
            Some(_) => {
                if let Some(topology) = &facts.exclusive_topology {
                    Syntax::LabelKey.check(topology, annotations.key(keys::EXCLUSIVE_TOPOLOGY), findings);
                }
                if !facts.indexed {
                    let message =
                        "must be Indexed for exclusive placement, in which pods follow the one with index 0";
                    findings.deny(replicated_job.job_path("completionMode"), Invalid, message);
                }
            }
        }
    }
}
