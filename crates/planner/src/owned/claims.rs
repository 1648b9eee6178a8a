//! The PersistentVolumeClaims that all of a set's Jobs share.

use jobset_api::{ClaimRetention, ClaimTemplate, JobSet, keys, names};
use serde_json::{Value, json};

use super::{Description, Found, Tracking, Wanted};
use crate::build::{object, owner_references};
use crate::{Child, Claim, Kind, Request, Uid};

pub(crate) const CLAIM: Description = Description {
    kind: Kind::PersistentVolumeClaim,
    wanted,
    // A retained claim usually exists, and a quota would refuse its creation before the name did.
    ensure: read_or_create,
    read: read_or_create,
    upkeep: None,
    tracking: Tracking::ReadWhenNeeded { recheck_seconds: 10 },
    failure_reason: "PVCCreationFailed",
    conflict: None,
};

fn read_or_create(claim: &Wanted<'_>) -> Request {
    Request::GetClaim(claim.name.clone(), (claim.build)())
}

fn wanted(set: &JobSet) -> Vec<Wanted<'_>> {
    let mut claims = Vec::new();
    for policy in &set.spec.volume_claim_policies {
        let retention = policy.retention_policy.as_ref().map(|retention| retention.when_deleted);
        let owned = retention == Some(ClaimRetention::Delete);
        for template in &policy.templates {
            let build = Box::new(move || build(set, template, owned));
            claims.push(Wanted { name: name(set, template), build });
        }
    }
    claims
}

fn name(set: &JobSet, template: &ClaimTemplate) -> String {
    names::claim(template.name(), set.metadata.name.as_deref().unwrap_or_default())
}

fn build(set: &JobSet, template: &ClaimTemplate, owned: bool) -> Value {
    let source = template.as_value();
    let mut claim = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {
            "name": name(set, template),
            "namespace": set.metadata.namespace,
            "labels": source["metadata"]["labels"],
            "annotations": source["metadata"]["annotations"],
            "ownerReferences": owned.then(|| owner_references(set)),
        },
        "spec": source["spec"],
    });
    object(&mut claim, &["metadata", "labels"]).insert(keys::JOBSET_NAME.into(), json!(set.metadata.name));
    claim
}

/// A claim with no owner is a retained one, which the set uses as its own.
pub(crate) fn examine(name: &str, claim: &Child<Claim>, set: &JobSet) -> Found {
    if claim.view.terminating || (claim.set.is_some() && !claim.belongs_to(set)) {
        return Found::InTheWay(format!("Waiting for the claim {name} of an earlier JobSet to be deleted"));
    }
    Found::Ours { uid: Uid::default(), version: 0, digest: None }
}
