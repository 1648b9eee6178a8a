//! Whether a new set may use a claim that already exists.

use serde_json::Value;

use super::ViolationKind::{Forbidden, Internal, Invalid};
use super::json::{fields, items, text};
use super::wording::{one_line, quote};
use super::{FieldPath, Violation};
use crate::syntax::Syntax;
use crate::{names, quantity};

/// A claim that a set would create.
#[derive(Clone, Debug)]
pub struct PlannedClaim {
    name: String,
    path: FieldPath,
    spec: Value,
    retained: bool,
}

/// The claims of a new set, to be looked up in its namespace. Those with invalid names are left out.
pub fn planned_claims(set: &Value) -> Vec<PlannedClaim> {
    let policies = FieldPath::spec().field("volumeClaimPolicies");
    let of_policy = |(at, policy): (usize, &Value)| {
        let path = policies.index(at).field("templates");
        let claims = items(&policy["templates"]).map(|(at, template)| PlannedClaim {
            name: names::claim(text(&template["metadata"]["name"]), text(&set["metadata"]["name"])),
            path: path.index(at),
            spec: template["spec"].clone(),
            retained: policy["retentionPolicy"]["whenDeleted"] == "Retain",
        });
        claims.filter(|claim| Syntax::Subdomain.allows(&claim.name)).collect::<Vec<_>>()
    };
    items(&set["spec"]["volumeClaimPolicies"]).flat_map(of_policy).collect()
}

impl PlannedClaim {
    /// The name of the PersistentVolumeClaim.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The reasons not to use the PersistentVolumeClaim that already has this name. Only what the
    /// template sets is compared, since Kubernetes adds to a claim's spec as it binds it.
    pub fn conflicts_with(&self, existing: &Value) -> Vec<Violation> {
        let claim = quote(&self.name);
        let mut violations = vec![];
        if !self.retained {
            let message = if existing["metadata"]["deletionTimestamp"].is_null() {
                format!(
                    "the claim {claim} already exists, and only a policy with whenDeleted: Retain may use it again"
                )
            } else {
                format!("an earlier claim {claim} is still being deleted; try again when it is gone")
            };
            violations.push(Violation::new(self.path.fields("metadata.name"), Forbidden, message));
        }
        let mut report = |path, found: &Value| {
            let found = if found.is_null() { "nothing".into() } else { one_line(&found.to_string(), 100) };
            violations.push(Violation::new(
                path,
                Invalid,
                format!("the existing claim {claim} has {found} here"),
            ));
        };
        compare(&self.spec, &existing["spec"], "spec", self.path.field("spec"), &mut report);
        violations
    }

    /// The violation for a lookup that failed.
    pub fn unknown(&self, reason: &str) -> Violation {
        let message =
            format!("cannot tell whether the claim {} exists: {}", quote(&self.name), one_line(reason, 300));
        Violation::new(self.path.clone(), Internal, message)
    }
}

/// Reports where `found` lacks what `wanted` sets. `field` is the nearest field above that is no map key.
fn compare(
    wanted: &Value,
    found: &Value,
    field: &str,
    path: FieldPath,
    report: &mut impl FnMut(FieldPath, &Value),
) {
    let is_map = matches!(field, "requests" | "limits" | "matchLabels");
    let agrees = match wanted {
        Value::Null => true,
        Value::Object(_) => {
            return fields(wanted).for_each(|(name, wanted)| {
                let (field, path) =
                    if is_map { (field, path.key(name)) } else { (name.as_str(), path.field(name)) };
                compare(wanted, &found[name], field, path, report);
            });
        }
        Value::Array(wanted) => {
            let found = found.as_array().map_or(&[][..], Vec::as_slice);
            wanted.is_empty()
                || (wanted.len() == found.len() && found.iter().all(|item| wanted.contains(item)))
        }
        _ if matches!(field, "requests" | "limits") => {
            // Kubernetes rounds a claim's amounts up to thousandths.
            let millis =
                |amount| quantity::nanos(amount).map(|nanos| nanos.unsigned_abs().div_ceil(1_000_000));
            millis(wanted) == millis(found)
        }
        _ => wanted == found || (wanted == "" && (found.is_null() || field == "volumeName")),
    };
    if !agrees {
        report(path, found);
    }
}
