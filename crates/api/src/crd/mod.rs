//! The CustomResourceDefinition, generated from the Rust types.

mod embedded;
pub(crate) mod scheduling;
mod structural;

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::{JobSetSpec, JobSetStatus, SpecExtensions, StatusExtensions};

/// The content of `crds/jobsets.yaml`.
pub fn definition() -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "jobsets.jobset.x-k8s.io"},
        "spec": {
            "group": "jobset.x-k8s.io",
            "names": {"kind": "JobSet", "listKind": "JobSetList", "plural": "jobsets", "singular": "jobset"},
            "scope": "Namespaced",
            "conversion": {"strategy": "None"},
            "versions": [{
                "name": "v1alpha2",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns(),
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": "A group of Jobs that start, restart and finish as one.",
                    "properties": {
                        "apiVersion": {"type": "string"},
                        "kind": {"type": "string"},
                        "metadata": {"type": "object"},
                        "spec": spec_schema(),
                        "status": status_schema(),
                    },
                }},
            }],
        },
    })
}

fn columns() -> Value {
    let completed = r#".status.conditions[?(@.type=="Completed")].status"#;
    json!([
        {"name": "TerminalState", "type": "string", "jsonPath": ".status.terminalState"},
        {"name": "Restarts", "type": "string", "jsonPath": ".status.restarts"},
        {"name": "Completed", "type": "string", "jsonPath": completed},
        {"name": "Suspended", "type": "string", "jsonPath": ".spec.suspend"},
        {"name": "Phase", "type": "string", "jsonPath": ".status.phase"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "TotalRestarts", "type": "integer", "jsonPath": ".status.totalRestarts", "priority": 1},
        {"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1},
    ])
}

/// `failurePolicy` has no rule here: its numbers may change, and admission guards the rest.
pub(crate) fn spec_schema() -> Value {
    let mut spec = extended_schema::<JobSetSpec, SpecExtensions>();
    spec["x-kubernetes-validations"] = json!([{
        "rule": "!has(self.startupPolicy) || self.startupPolicy.startupPolicyOrder != 'InOrder' \
                 || !has(self.replicatedJobs) || self.replicatedJobs.all(job, !has(job.dependsOn))",
        "message": "InOrder cannot be combined with dependsOn",
        "fieldPath": ".startupPolicy.startupPolicyOrder",
    }]);
    scheduling::add_rules(&mut spec);

    let immutable = json!([{"rule": "self == oldSelf", "message": "field is immutable"}]);
    let fields = &mut spec["properties"];
    for name in ["network", "successPolicy", "startupPolicy", "volumeClaimPolicies"] {
        fields[name]["x-kubernetes-validations"] = immutable.clone();
    }
    fields["replicatedJobs"]["items"]["properties"]["dependsOn"]["x-kubernetes-validations"] = immutable;

    // The Rust types read these leniently, but clients written in Go expect them.
    let rule = &mut fields["failurePolicy"]["properties"]["rules"]["items"];
    rule["required"] = json!(["name", "action"]);
    remove_default(&mut rule["properties"]["name"]);
    let claims = &mut fields["volumeClaimPolicies"]["items"];
    claims["required"] = json!(["templates"]);

    let namespace =
        &mut claims["properties"]["templates"]["items"]["properties"]["metadata"]["properties"]["namespace"];
    namespace["x-kubernetes-validations"] =
        json!([{"rule": "size(self) == 0", "message": "a claim is always in its JobSet's namespace"}]);
    spec
}

fn status_schema() -> Value {
    let mut status = extended_schema::<JobSetStatus, StatusExtensions>();
    remove_default(&mut status["properties"]["restarts"]);
    status
}

/// The schema of a released type, with the keys that came later beside its own.
fn extended_schema<Base: JsonSchema, Extensions: JsonSchema>() -> Value {
    let mut schema = structural::schema_for::<Base>();
    if let Value::Object(added) = structural::schema_for::<Extensions>()["properties"].take() {
        for (key, field) in added {
            schema["properties"][key] = field;
        }
    }
    schema
}

/// The keys of [`SpecExtensions`].
pub(crate) fn extension_keys() -> impl Iterator<Item = &'static str> {
    static KEYS: LazyLock<Vec<String>> = LazyLock::new(|| {
        let schema = structural::schema_for::<SpecExtensions>();
        schema["properties"].as_object().map(|fields| fields.keys().cloned().collect()).unwrap_or_default()
    });
    KEYS.iter().map(String::as_str)
}

fn remove_default(schema: &mut Value) {
    if let Some(keywords) = schema.as_object_mut() {
        keywords.remove("default");
    }
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    const REGENERATE: &str = "UPDATE_CRD=1 cargo test -p jobset-api --lib crd";

    #[test]
    fn the_bounds_of_admission_stay_out_of_the_schema() {
        let policy = &super::spec_schema()["properties"]["failurePolicy"];
        assert!(policy["properties"]["maxRestarts"].get("minimum").is_none());
        assert!(!policy.to_string().contains("maxItems") && !policy.to_string().contains("minItems"));
    }

    #[test]
    fn the_committed_crd_is_up_to_date() {
        let yaml = serde_saphyr::to_string(&super::definition()).unwrap();
        let expected = format!("# Generated from crates/api. To regenerate: {REGENERATE}\n{yaml}");
        // The chart has a copy, because Flux drops a symbolic link.
        for file in ["crds/jobsets.yaml", "charts/jobset/files/jobsets.yaml"] {
            let path = format!("{}/../../{file}", env!("CARGO_MANIFEST_DIR"));
            if env::var_os("UPDATE_CRD").is_some() {
                fs::write(&path, &expected).unwrap();
            }
            let current = fs::read_to_string(&path).unwrap() == expected;
            assert!(current, "{file} is out of date; run: {REGENERATE}");
        }
    }
}
