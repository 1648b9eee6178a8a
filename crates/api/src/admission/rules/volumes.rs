//! Claim templates, and their use by the replicated Jobs.

use std::collections::HashSet;

use super::subject::Subject;
use super::syntax::Syntax;
use crate::admission::ViolationKind::{Duplicate, Invalid};
use crate::admission::json::{containers, items, text};
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings};
use crate::names;

pub(super) fn check(subject: &Subject, findings: &mut Findings) {
    let mounted: HashSet<&str> = (subject.replicated_jobs.iter())
        .flat_map(|replicated_job| containers(replicated_job.pod()))
        .flat_map(|(_, _, container)| items(&container["volumeMounts"]))
        .map(|(_, mount)| text(&mount["name"]))
        .collect();
    let mut claims = HashSet::new();
    for (at, policy) in subject.set.spec.volume_claim_policies.iter().enumerate() {
        let templates = FieldPath::spec().field("volumeClaimPolicies").index(at).field("templates");
        for (at, template) in policy.templates.iter().enumerate() {
            let (name, path) = (template.name(), templates.index(at).fields("metadata.name"));
            // It becomes the name of a volume, which cannot have a dot.
            if Syntax::Label.check(name, path.clone(), findings) {
                Syntax::LabelValue.check_derived(
                    "the claim name ",
                    &names::claim(name, subject.name),
                    path.clone(),
                    findings,
                );
            }
            if !claims.insert(name) {
                findings.deny(path, Duplicate, format!("another claim template is named {}", quote(name)));
            } else if !mounted.contains(name) {
                findings.deny(path, Invalid, format!("no container has a volumeMount named {}", quote(name)));
            }
        }
    }
    for replicated_job in &subject.replicated_jobs {
        for (at, volume) in items(&replicated_job.pod()["volumes"]) {
            let name = text(&volume["name"]);
            if claims.contains(name) {
                let message =
                    format!("the claim template {} already adds a volume of this name", quote(name));
                findings.deny(
                    replicated_job.job_path("template.spec.volumes").index(at).field("name"),
                    Duplicate,
                    message,
                );
            }
        }
    }
}
