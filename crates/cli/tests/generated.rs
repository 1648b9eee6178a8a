//! The files that are generated from the CRD's schema: the API reference and the schema for editors.

use std::{env, fs};

use serde_json::{Value, json};

const REGENERATE: &str = "UPDATE_CRD=1 cargo test -p kubectl-jobset --test generated";

/// Kubernetes' own types, which the reference names and does not open.
const FOREIGN: [(&str, &str); 3] = [
    ("spec.replicatedJobs[].template", "JobTemplateSpec"),
    ("spec.volumeClaimPolicies[].templates", "list of PersistentVolumeClaim"),
    ("status.conditions", "list of Condition"),
];

fn schema() -> Value {
    jobset_api::crd::definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take()
}

#[allow(clippy::unwrap_used, reason = "a panic is how a test fails")]
fn assert_up_to_date(file: &str, expected: &str) {
    let path = format!("{}/../../{file}", env!("CARGO_MANIFEST_DIR"));
    if env::var_os("UPDATE_CRD").is_some() {
        fs::write(&path, expected).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == expected, "{file} is out of date; run: {REGENERATE}");
}

#[test]
fn the_schema_for_editors_is_up_to_date() {
    let mut root = schema();
    let texts = json!({"type": "object", "additionalProperties": {"type": "string"}});
    // Admission names a rule that has no name.
    root["properties"]["spec"]["properties"]["failurePolicy"]["properties"]["rules"]["items"]["required"] =
        json!(["action"]);
    to_json_schema(&mut root);
    root["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    root["$comment"] = format!("Generated from crates/api. To regenerate: {REGENERATE}").into();
    root["title"] = "JobSet".into();
    root["required"] = json!(["apiVersion", "kind", "metadata"]);
    root["properties"]["apiVersion"] = json!({"const": "jobset.x-k8s.io/v1alpha2"});
    root["properties"]["kind"] = json!({"const": "JobSet"});
    root["properties"]["metadata"]["properties"] = json!({
        "name": {"type": "string"}, "generateName": {"type": "string"}, "namespace": {"type": "string"},
        "labels": texts, "annotations": texts,
    });
    assert_up_to_date("crds/schema/jobset-v1alpha2.json", &format!("{root:#}\n"));
}

/// Says in JSON Schema what a CRD says with extensions or leaves understood.
fn to_json_schema(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if keywords.contains_key("x-kubernetes-int-or-string") {
        keywords.insert("type".into(), json!(["integer", "string"]));
    } else if !keywords.contains_key("type") {
        keywords.insert("type".into(), json!(["number", "string"]));
    } else if keywords.contains_key("nullable") {
        keywords["type"] = json!([keywords["type"], "null"]);
    }
    keywords.retain(|keyword, value| {
        let integer_format =
            keyword == "format" && value.as_str().is_some_and(|format| format.starts_with("int"));
        !keyword.starts_with("x-kubernetes-") && keyword != "nullable" && !integer_format
    });
    if let Some(fields) = keywords.get_mut("properties").and_then(Value::as_object_mut) {
        fields.values_mut().for_each(to_json_schema);
        keywords.insert("additionalProperties".into(), false.into());
    }
    for keyword in ["items", "additionalProperties"] {
        keywords.get_mut(keyword).into_iter().for_each(to_json_schema);
    }
}

#[test]
fn the_api_reference_is_up_to_date() {
    let mut page = format!(
        "<!-- Generated from crates/api. To regenerate: {REGENERATE} -->\n\n\
         # API reference\n\n\
         `apiVersion: jobset.x-k8s.io/v1alpha2`, `kind: JobSet`. An *index* is one of the Jobs of a\n\
         replicated Job. `kubectl explain jobset.spec` prints the same text. [Admission](admission.md) has the\n\
         further rules, and says what may change after creation.\n"
    );
    for part in ["spec", "status"] {
        write_section(&mut page, part, &schema()["properties"][part]);
    }
    assert_up_to_date("docs/api.md", &page);
}

fn write_section(page: &mut String, path: &str, schema: &Value) {
    *page += &format!("\n## `{path}`\n\n| Field | Type | Meaning |\n|---|---|---|\n");
    let mut nested = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        let (item, inner_path, prefix) = match field.get("items") {
            Some(item) => (item, format!("{path}[]"), "list of "),
            None => (field, path.clone(), ""),
        };
        let mut kind = match FOREIGN.iter().find(|(foreign, _)| *foreign == path) {
            Some((_, kind)) => (*kind).to_owned(),
            None if item["properties"].is_object() => {
                let anchor = inner_path.to_lowercase().replace(['.', '[', ']'], "");
                nested.push((inner_path, item));
                format!("{prefix}[object](#{anchor})")
            }
            None => format!("{prefix}{}", scalar_type(item)),
        };
        if schema["required"].as_array().is_some_and(|required| required.contains(&json!(name))) {
            kind += ", required";
        }
        for (keyword, words) in [("minimum", "at least"), ("maxItems", "at most"), ("default", "default")] {
            if let Some(value) = field.get(keyword) {
                let value = value.as_f64().map_or_else(|| code(value), |number| number.to_string());
                kind += &format!(", {words} {value}");
            }
        }
        let meaning =
            field["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|");
        assert!(!meaning.is_empty(), "{path} needs a doc comment");
        *page += &format!("| `{name}` | {kind} | {meaning} |\n");
    }
    for (path, schema) in nested {
        write_section(page, &path, schema);
    }
}

fn scalar_type(schema: &Value) -> String {
    match (schema["enum"].as_array(), schema["type"].as_str()) {
        (Some(values), _) => format!("one of {}", values.iter().map(code).collect::<Vec<_>>().join(", ")),
        _ if schema["format"] == "date-time" => "time".into(),
        (None, kind) => kind.unwrap_or("integer or string").into(),
    }
}

fn code(value: &Value) -> String {
    format!("`{}`", value.to_string().trim_matches('"'))
}
