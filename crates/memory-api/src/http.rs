//! A request, and what its path says.

use std::borrow::Cow;

use jobset_planner::{Call, Verb};
use serde_json::Value;

/// One HTTP request. The planner's [`Call`] converts into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HttpRequest {
    /// The method, and for a patch its content type.
    pub verb: Verb,
    /// The path, without a query.
    pub path: String,
    /// The `labelSelector` parameter.
    pub label_selector: Option<String>,
    /// The `fieldSelector` parameter.
    pub field_selector: Option<String>,
    /// The body, or `null`.
    pub body: Value,
}

impl HttpRequest {
    /// A request with no selectors.
    pub fn new(verb: Verb, path: impl Into<String>, body: Value) -> Self {
        Self { verb, path: path.into(), label_selector: None, field_selector: None, body }
    }
}

impl From<Call> for HttpRequest {
    fn from(call: Call) -> Self {
        Self {
            label_selector: call.selector,
            field_selector: call.field_selector,
            ..Self::new(call.verb, call.path, call.body.unwrap_or_default())
        }
    }
}

/// What a path names.
pub(crate) struct Target<'a> {
    pub(crate) api_version: &'a str,
    pub(crate) namespace: Option<&'a str>,
    pub(crate) resource: &'a str,
    pub(crate) name: Option<Cow<'a, str>>,
    /// Whether it is the `status` subresource.
    pub(crate) status: bool,
}

impl<'a> Target<'a> {
    pub(crate) fn parse(path: &'a str) -> Option<Self> {
        let (api_version, rest) = match path.strip_prefix("/apis/") {
            Some(rest) => {
                let (slash, _) = rest.match_indices('/').nth(1)?;
                (&rest[..slash], &rest[slash + 1..])
            }
            None => path.strip_prefix("/api/")?.split_once('/')?,
        };
        let (namespace, rest) = match rest.strip_prefix("namespaces/").and_then(|rest| rest.split_once('/')) {
            Some((namespace, rest)) => (Some(namespace), rest),
            None => (None, rest),
        };
        let mut parts = rest.splitn(3, '/');
        let (resource, name) = (parts.next()?, parts.next());
        let status = match parts.next() {
            None => false,
            Some("status") => true,
            Some(_) => return None,
        };
        let name =
            name.map(|name| percent_encoding::percent_decode_str(name).decode_utf8()).transpose().ok()?;
        Some(Self { api_version, namespace, resource, name, status })
    }

    /// Whether a CRD defines it. Kubernetes' own groups have no dot, or end in `.k8s.io`.
    pub(crate) fn is_custom(&self) -> bool {
        let group = self.api_version.split('/').next().unwrap_or_default();
        group.contains('.') && !group.ends_with(".k8s.io")
    }
}
