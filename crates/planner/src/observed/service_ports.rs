//! The ports of a Service, as wanted and as stored.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One item of a Service's `spec.ports`.
#[derive(Debug, Default, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ServicePort {
    name: String,
    port: i32,
    target_port: Value,
    protocol: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    app_protocol: Option<String>,
}

impl ServicePort {
    /// The name is never the container's own, since two containers may give one name to different ports.
    pub(crate) fn for_container(port: i32, protocol: &str) -> Self {
        let name = format!("{}-{port}", protocol.to_lowercase());
        Self { name, port, target_port: port.into(), protocol: protocol.into(), app_protocol: None }
    }

    /// Enough to tell whether two lists differ, within one process. `None` for no ports.
    pub(crate) fn digest(ports: &[Self]) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        ports.hash(&mut hasher);
        (!ports.is_empty()).then(|| hasher.finish())
    }
}
