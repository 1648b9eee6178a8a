//! What k8s-openapi's schemas lack, or have too much of, to be embedded in a CRD.
//!
//! The tables hold facts from the API server's OpenAPI v3 document; an end-to-end test compares them with it.

use serde_json::{Value, json};

/// The syntax of a quantity that is written as a string.
pub(crate) const QUANTITY_PATTERN: &str =
    r"^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$";

const CONTAINERS: &[&str] = &["Container", "EphemeralContainer"];

/// Types, their field, and the keys by which server-side apply merges that list.
const LIST_MAPS: &[(&[&str], &str, &[&str])] = &[
    (CONTAINERS, "env", &["name"]),
    (CONTAINERS, "ports", &["containerPort", "protocol"]),
    (CONTAINERS, "volumeDevices", &["devicePath"]),
    (CONTAINERS, "volumeMounts", &["mountPath"]),
    (&["PersistentVolumeClaimStatus"], "conditions", &["type"]),
    (&["PodSpec"], "containers", &["name"]),
    (&["PodSpec"], "ephemeralContainers", &["name"]),
    (&["PodSpec"], "hostAliases", &["ip"]),
    (&["PodSpec"], "imagePullSecrets", &["name"]),
    (&["PodSpec"], "initContainers", &["name"]),
    (&["PodSpec"], "resourceClaims", &["name"]),
    (&["PodSpec"], "schedulingGates", &["name"]),
    (&["PodSpec"], "topologySpreadConstraints", &["topologyKey", "whenUnsatisfiable"]),
    (&["PodSpec"], "volumes", &["name"]),
    (&["ResourceRequirements"], "claims", &["name"]),
];

/// Types that server-side apply replaces whole.
const ATOMIC_TYPES: &[&str] = &[
    "ConfigMapKeySelector",
    "FileKeySelector",
    "LabelSelector",
    "LocalObjectReference",
    "NodeSelector",
    "NodeSelectorTerm",
    "ObjectFieldSelector",
    "ResourceFieldSelector",
    "SecretKeySelector",
    "TypedLocalObjectReference",
];

/// A type, its field, and one more keyword for that field.
const KEYWORDS: &[(&str, &str, &str, &str)] = &[
    ("ContainerRestartRuleOnExitCodes", "values", "x-kubernetes-list-type", "set"),
    ("PodFailurePolicyOnExitCodesRequirement", "values", "x-kubernetes-list-type", "set"),
    ("PodSpec", "nodeSelector", "x-kubernetes-map-type", "atomic"),
    ("AzureDiskVolumeSource", "cachingMode", "default", "ReadWrite"),
    ("AzureDiskVolumeSource", "fsType", "default", "ext4"),
    ("AzureDiskVolumeSource", "kind", "default", "Shared"),
    ("ContainerPort", "protocol", "default", "TCP"),
    ("GRPCAction", "service", "default", ""),
    ("ISCSIVolumeSource", "iscsiInterface", "default", "default"),
    ("RBDVolumeSource", "keyring", "default", "/etc/ceph/keyring"),
    ("RBDVolumeSource", "pool", "default", "rbd"),
    ("RBDVolumeSource", "user", "default", "admin"),
    ("ScaleIOVolumeSource", "fsType", "default", "xfs"),
    ("ScaleIOVolumeSource", "storageMode", "default", "ThinProvisioned"),
];

/// A type, and its field that is `false` by default.
const FALSE_BY_DEFAULT: &[(&str, &str)] =
    &[("AzureDiskVolumeSource", "readOnly"), ("FileKeySelector", "optional")];

/// A type, and its optional field that Go writes as `null` when it is not set. The API server drops
/// such a null from a request, but refuses one that a webhook's patch or server-side apply brings.
const NULLABLE: &[(&str, &str)] = &[
    ("ProjectedVolumeSource", "sources"),
    ("TypedLocalObjectReference", "apiGroup"),
    ("TypedObjectReference", "apiGroup"),
];

/// Types that embed `LocalObjectReference` in Go, and so share the default of its `name`.
fn embeds_local_reference(kind: &str) -> bool {
    kind == "LocalObjectReference"
        || ((kind.starts_with("ConfigMap") || kind.starts_with("Secret")) && kind != "SecretVolumeSource")
}

/// Fits the definition of one named type for the CRD. Our own types are left as they are.
pub(super) fn adapt(name: &str, schema: &mut Value) {
    if !name.starts_with("io.k8s.") && !matches!(name, "JobTemplate" | "ClaimTemplate") {
        return;
    }
    drop_descriptions(schema);
    match name.rsplit('.').next().unwrap_or(name) {
        // `x-kubernetes-int-or-string` would refuse `cpu: 0.5`, and no type is the only wider choice.
        "Quantity" => {
            *schema = json!({"x-kubernetes-preserve-unknown-fields": true, "pattern": QUANTITY_PATTERN})
        }
        "ObjectMeta" => *schema = metadata(),
        kind => {
            relax_required(kind, schema);
            add_markers(kind, schema);
        }
    }
}

fn metadata() -> Value {
    let text = json!({"type": "string"});
    let texts = json!({"type": "object", "additionalProperties": text});
    json!({"type": "object", "properties": {
        "name": text,
        "namespace": text,
        "labels": texts,
        "annotations": texts,
        "finalizers": {"type": "array", "items": text},
        // Older Go clients send a null here, which server-side apply refuses unless it is declared.
        "creationTimestamp": {"type": "string", "format": "date-time", "nullable": true},
    }})
}

/// k8s-openapi requires a few fields that Kubernetes does not, to spare Rust programs an `Option`.
fn relax_required(kind: &str, schema: &mut Value) {
    let optional = match kind {
        "PersistentVolumeClaim" => "metadata",
        _ if embeds_local_reference(kind) => "name",
        _ => return,
    };
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|field| field != optional);
        // The server drops an empty list, and the stored CRD would then never equal the applied one.
        if required.is_empty()
            && let Some(keywords) = schema.as_object_mut()
        {
            keywords.remove("required");
        }
    }
}

fn add_markers(kind: &str, schema: &mut Value) {
    if ATOMIC_TYPES.contains(&kind) {
        schema["x-kubernetes-map-type"] = "atomic".into();
    }
    for (_, field, keys) in LIST_MAPS.iter().filter(|(kinds, ..)| kinds.contains(&kind)) {
        schema["properties"][field]["x-kubernetes-list-type"] = "map".into();
        schema["properties"][field]["x-kubernetes-list-map-keys"] = (*keys).into();
    }
    for (_, field, keyword, value) in KEYWORDS.iter().filter(|(owner, ..)| *owner == kind) {
        schema["properties"][field][keyword] = (*value).into();
    }
    for (_, field) in FALSE_BY_DEFAULT.iter().filter(|(owner, _)| *owner == kind) {
        schema["properties"][field]["default"] = false.into();
    }
    for (_, field) in NULLABLE.iter().filter(|(owner, _)| *owner == kind) {
        schema["properties"][field]["nullable"] = true.into();
    }
    if embeds_local_reference(kind) {
        schema["properties"]["name"]["default"] = "".into();
    }
}

/// They would be most of the CRD's size, and `kubectl explain job` has them.
fn drop_descriptions(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.remove("description");
    if let Some(Value::Object(fields)) = keywords.get_mut("properties") {
        fields.values_mut().for_each(drop_descriptions);
    }
}
