//! The defaults and the validation of Jobs, as far as a JobSet's controller meets them.

use serde_json::{Value, json};

use crate::{Object, Status};

/// Has a new Job select its pods by its UID.
pub(crate) fn generate_selector(job: &mut Value, uid: &str) {
    const CONTROLLER_UID: &str = "batch.kubernetes.io/controller-uid";
    let name = job["metadata"]["name"].clone();
    let Some(spec) = job.get_mut("spec").filter(|spec| spec.is_object() && spec["manualSelector"] != true)
    else {
        return;
    };
    let labels = json!({CONTROLLER_UID: uid, "batch.kubernetes.io/job-name": name});
    let selector = json!({"matchLabels": {CONTROLLER_UID: uid}});
    json_patch::merge(spec, &json!({"selector": selector, "template": {"metadata": {"labels": labels}}}));
}

pub(crate) fn validate_update(old: &Object, new: &Object) -> Result<(), Status> {
    if new.spec.is_shared_with(&old.spec) {
        return Ok(());
    }
    let changes = |field: &str| new.spec[field] != old.spec[field];
    let editable = old.spec["suspend"] == true && old.status["startTime"].is_null();
    let immutable = if changes("selector") {
        "spec.selector"
    } else if changes("template") && !editable {
        "spec.template"
    } else {
        return Ok(());
    };
    Err(Status::invalid(&old.kind, &old.name, immutable, "field is immutable"))
}
