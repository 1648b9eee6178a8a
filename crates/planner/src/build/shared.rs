//! The Service and the claims, which all of a set's Jobs share.

use jobset_api::{ClaimRetention, JobSet, keys, names};
use serde_json::{Value, json};

use super::{object, owner_references};
use crate::Service;

pub(crate) fn service(set: &JobSet) -> Value {
    let publish = set.spec.network.as_ref().and_then(|network| network.publish_not_ready_addresses);
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {
            "name": names::subdomain(set),
            "namespace": set.metadata.namespace,
            "ownerReferences": owner_references(set),
        },
        "spec": {
            "clusterIP": "None",
            "selector": {keys::JOBSET_NAME: set.metadata.name},
            "publishNotReadyAddresses": publish.unwrap_or(true),
        },
    })
}

/// Whether someone else's Service selects the pods of at least one entry.
pub(crate) fn selects(service: &Service, set: &JobSet) -> bool {
    !service.selector.is_empty()
        && set.spec.replicated_jobs.iter().any(|entry| {
            let template = entry.template.to_value();
            service.selector.iter().all(|(key, wanted)| {
                let value = match key.as_str() {
                    keys::JOBSET_NAME => set.metadata.name.as_deref(),
                    keys::JOBSET_UID => set.metadata.uid.as_deref(),
                    keys::REPLICATED_JOB_NAME => Some(entry.name.as_str()),
                    keys::GROUP_NAME => Some(entry.group_name.as_str()),
                    _ => template["spec"]["template"]["metadata"]["labels"][key].as_str(),
                };
                value == Some(wanted)
            })
        })
}

/// Each claim's name, and a function that builds it.
pub(crate) fn claims(set: &JobSet) -> impl Iterator<Item = (String, impl FnOnce() -> Value)> {
    let set_name = set.metadata.name.as_deref().unwrap_or_default();
    set.spec.volume_claim_policies.iter().flat_map(move |policy| {
        let owned =
            policy.retention_policy.as_ref().is_some_and(|p| p.when_deleted == ClaimRetention::Delete);
        policy.templates.iter().map(move |template| {
            let build = move || {
                let source = template.as_value();
                let mut claim = json!({
                    "apiVersion": "v1",
                    "kind": "PersistentVolumeClaim",
                    "metadata": {
                        "name": names::claim(template.name(), set_name),
                        "namespace": set.metadata.namespace,
                        "labels": source["metadata"]["labels"],
                        "annotations": source["metadata"]["annotations"],
                        "ownerReferences": owned.then(|| owner_references(set)),
                    },
                    "spec": source["spec"],
                });
                object(&mut claim, &["metadata", "labels"]).insert(keys::JOBSET_NAME.into(), set_name.into());
                claim
            };
            (names::claim(template.name(), set_name), build)
        })
    })
}
