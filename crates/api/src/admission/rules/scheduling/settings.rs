//! The settings of one level of `spec.scheduling`, each taken by itself.

use std::collections::HashSet;

use crate::admission::ViolationKind::{Duplicate, Forbidden, Invalid};
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings, Syntax};
use crate::crd::scheduling::{NO_GANG_OF_GANGS, ONE_POLICY};
use crate::{GroupSettings, JobScheduling, SharedGang};

/// Checks the settings of the whole set, or of an item without `job`.
pub(super) fn check_shared(settings: &GroupSettings<SharedGang>, path: &FieldPath, findings: &mut Findings) {
    check(settings, path, findings);
    if settings.gang().is_some_and(|gang| gang.min_group_count.is_some()) {
        findings.deny(path.fields("schedulingPolicy.gang.minGroupCount"), Forbidden, NO_GANG_OF_GANGS);
    }
}

pub(super) fn check_job(job: &JobScheduling, path: &FieldPath, findings: &mut Findings) {
    check(&job.settings, path, findings);
    let mut names = HashSet::new();
    for (at, claim) in job.resource_claims.iter().enumerate() {
        let path = path.field("resourceClaims").index(at);
        Syntax::Label.check(&claim.name, path.field("name"), findings);
        if !names.insert(&claim.name) {
            findings.deny(
                path.field("name"),
                Duplicate,
                format!("another claim is named {}", quote(&claim.name)),
            );
        }
        let (field, source) = match (&claim.resource_claim_name, &claim.resource_claim_template_name) {
            (Some(name), None) => ("resourceClaimName", name),
            (None, Some(name)) => ("resourceClaimTemplateName", name),
            (Some(_), Some(_)) | (None, None) => {
                let message = "must have exactly one of resourceClaimName and resourceClaimTemplateName";
                findings.deny(path, Invalid, message);
                continue;
            }
        };
        Syntax::Subdomain.check(source, path.field(field), findings);
    }
}

fn check<G>(settings: &GroupSettings<G>, path: &FieldPath, findings: &mut Findings) {
    if let Some(policy) = &settings.scheduling_policy
        && policy.basic.is_some() == policy.gang.is_some()
    {
        findings.deny(path.field("schedulingPolicy"), Invalid, ONE_POLICY);
    }

    let topology = path.fields("schedulingConstraints.topology");
    if settings.topology().len() > 1 {
        findings.too_many(topology.clone(), 1);
    }
    for (at, constraint) in settings.topology().iter().enumerate() {
        Syntax::LabelKey.check(&constraint.key, topology.index(at).field("key"), findings);
    }

    let Some(mode) = &settings.disruption_mode else { return };
    if mode.single.is_some() == mode.all.is_some() {
        findings.deny(path.field("disruptionMode"), Invalid, "must have exactly one of single and all");
    } else if mode.all.is_some() && !settings.is_gang() {
        findings.deny(
            path.field("disruptionMode"),
            Invalid,
            "all cannot be combined with schedulingPolicy.basic",
        );
    }
}
