//! Untyped requests to the API server.

use std::path::Path;

use http::Method;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::object::Object;

/// Where a kind of object is served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// The API group, empty for the core group.
    pub group: &'static str,
    /// The version in that group.
    pub version: &'static str,
    /// The resource's name in paths.
    pub plural: &'static str,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

impl Kind {
    /// A kind whose objects live in namespaces.
    pub const fn namespaced(group: &'static str, version: &'static str, plural: &'static str) -> Self {
        Self { group, version, plural, namespaced: true }
    }

    /// A kind whose objects belong to the whole cluster.
    pub const fn global(group: &'static str, version: &'static str, plural: &'static str) -> Self {
        Self { group, version, plural, namespaced: false }
    }
}

/// JobSets.
pub const JOBSETS: Kind = Kind::namespaced("jobset.x-k8s.io", "v1alpha2", "jobsets");
/// Jobs.
pub const JOBS: Kind = Kind::namespaced("batch", "v1", "jobs");
/// Pods.
pub const PODS: Kind = Kind::namespaced("", "v1", "pods");
/// Services.
pub const SERVICES: Kind = Kind::namespaced("", "v1", "services");
/// PersistentVolumeClaims.
pub const PVCS: Kind = Kind::namespaced("", "v1", "persistentvolumeclaims");
/// ResourceQuotas.
pub const QUOTAS: Kind = Kind::namespaced("", "v1", "resourcequotas");
/// Events, with `note` and `regarding`.
pub const EVENTS: Kind = Kind::namespaced("events.k8s.io", "v1", "events");
/// Nodes.
pub const NODES: Kind = Kind::global("", "v1", "nodes");
/// Namespaces.
pub const NAMESPACES: Kind = Kind::global("", "v1", "namespaces");

/// Parses one YAML document.
pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("bad YAML: {error}\n{text}"))
}

/// A client bound to one namespace. Methods without `try_` panic when the server refuses.
///
/// Wherever a name is asked for, `NAME/status` and the like reach a subresource.
#[derive(Clone)]
pub struct Api {
    /// kube's own client, for whatever is not covered here.
    pub client: Client,
    /// The namespace of every namespaced request.
    pub namespace: String,
}

impl Api {
    /// Connects with a kubeconfig. The client only works on the runtime that made it.
    pub async fn connect(kubeconfig: &Path, namespace: &str) -> Self {
        let file = Kubeconfig::read_from(kubeconfig).unwrap();
        let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
        config.default_retry = false;
        Self { client: Client::try_from(config).unwrap(), namespace: namespace.to_owned() }
    }

    /// The path of a collection.
    pub fn path(&self, kind: Kind) -> String {
        let root = if kind.group.is_empty() { "api".to_owned() } else { format!("apis/{}", kind.group) };
        let scope = if kind.namespaced { format!("/namespaces/{}", self.namespace) } else { String::new() };
        format!("/{root}/{}{scope}/{}", kind.version, kind.plural)
    }

    /// Sends any request. A null body is left out.
    pub async fn send(&self, method: Method, path: &str, media: &str, body: &Value) -> kube::Result<Value> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path).header("content-type", media);
        self.client.request(request.body(body).unwrap()).await
    }

    async fn send_json(&self, method: Method, path: String, body: &Value) -> kube::Result<Value> {
        self.send(method, &path, "application/json", body).await
    }

    /// Reads an object, which may be absent.
    pub async fn try_get(&self, kind: Kind, name: &str) -> kube::Result<Option<Value>> {
        match self.send_json(Method::GET, format!("{}/{name}", self.path(kind)), &Value::Null).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            other => other.map(Some),
        }
    }

    /// Reads an object that must exist.
    pub async fn get(&self, kind: Kind, name: &str) -> Value {
        self.try_get(kind, name).await.unwrap().unwrap_or_else(|| panic!("no {}/{name}", kind.plural))
    }

    /// Lists a collection, in order of name.
    pub async fn try_list(&self, kind: Kind) -> kube::Result<Vec<Value>> {
        Ok(self.send_json(Method::GET, self.path(kind), &Value::Null).await?.items("/items").to_vec())
    }

    /// Lists a collection, in order of name.
    pub async fn list(&self, kind: Kind) -> Vec<Value> {
        self.try_list(kind).await.unwrap()
    }

    /// Creates an object. An unknown field is an error, as it is with kubectl.
    pub async fn try_create(&self, kind: Kind, object: &Value) -> kube::Result<Value> {
        self.send_json(Method::POST, format!("{}?fieldValidation=Strict", self.path(kind)), object).await
    }

    /// Creates an object.
    pub async fn create(&self, kind: Kind, object: &Value) -> Value {
        self.try_create(kind, object).await.unwrap()
    }

    /// Creates an object unless one of its name exists.
    pub async fn ensure(&self, kind: Kind, object: &Value) {
        match self.try_create(kind, object).await {
            Err(kube::Error::Api(status)) if status.reason == "AlreadyExists" => {}
            other => drop(other.unwrap()),
        }
    }

    /// Sends a merge patch if `patch` is an object, and a JSON patch if it is a list.
    pub async fn try_patch(&self, kind: Kind, name: &str, patch: &Value) -> kube::Result<Value> {
        let media =
            if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        self.send(Method::PATCH, &format!("{}/{name}", self.path(kind)), media, patch).await
    }

    /// Sends a merge patch if `patch` is an object, and a JSON patch if it is a list.
    pub async fn patch(&self, kind: Kind, name: &str, patch: Value) -> Value {
        self.try_patch(kind, name, &patch).await.unwrap()
    }

    /// Deletes an object with the given DeleteOptions.
    pub async fn try_delete(&self, kind: Kind, name: &str, options: &Value) -> kube::Result<Value> {
        self.send_json(Method::DELETE, format!("{}/{name}", self.path(kind)), options).await
    }

    /// Deletes an object and, in the background, its dependents, as kubectl does.
    pub async fn delete(&self, kind: Kind, name: &str) {
        self.try_delete(kind, name, &json!({"propagationPolicy": "Background"})).await.unwrap();
    }
}
