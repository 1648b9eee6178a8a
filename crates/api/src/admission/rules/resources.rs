//! A container's requests and limits, as Kubernetes checks them on a Job.

use serde_json::Value;

use crate::admission::ViolationKind::{Invalid, Required};
use crate::admission::json::fields;
use crate::admission::{FieldPath, Findings};
use crate::quantity;

const ONE: i128 = 1_000_000_000;

pub(super) fn check(resources: &Value, path: &FieldPath, findings: &mut Findings) {
    for (name, request) in fields(&resources["requests"]) {
        check_request(name, request, &resources["limits"][name], path, findings);
    }
    for map in ["requests", "limits"] {
        for (name, amount) in fields(&resources[map]) {
            let Some(nanos) = quantity::nanos(amount) else { continue };
            if nanos < 0 {
                findings.deny(path.field(map).key(name), Invalid, "must not be negative");
            } else if is_extended(name) && nanos % ONE != 0 {
                findings.deny(path.field(map).key(name), Invalid, "must be a whole number");
            }
        }
    }
    let names = || fields(&resources["requests"]).chain(fields(&resources["limits"])).map(|(name, _)| name);
    if names().any(|name| is_huge_pages(name)) && !names().any(|name| name == "cpu" || name == "memory") {
        findings.deny(path.clone(), Required, "huge pages need a request or a limit for cpu or memory too");
    }
}

fn check_request(name: &str, request: &Value, limit: &Value, path: &FieldPath, findings: &mut Findings) {
    let must_be_equal = is_extended(name) || is_huge_pages(name);
    if must_be_equal && limit.is_null() {
        let message = "must be set, and equal to the request, since this resource cannot be overcommitted";
        return findings.deny(path.field("limits").key(name), Required, message);
    }
    let (Some(requested), Some(allowed)) = (quantity::nanos(request), quantity::nanos(limit)) else { return };
    let [request, limit] = [request, limit].map(|amount| quantity::canonical(amount).unwrap_or_default());
    let path = path.field("requests").key(name);
    if requested > allowed {
        findings.deny(path, Invalid, format!("{request} is more than the limit, {limit}"));
    } else if must_be_equal && requested != allowed {
        let message =
            format!("{request} must equal the limit, {limit}, since this resource cannot be overcommitted");
        findings.deny(path, Invalid, message);
    }
}

/// Such as `nvidia.com/gpu`.
fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}
