//! The supervisor on simulated nodes: its real agent as a local process, and a peer that says anything.

mod agent;
mod peer;

use http::Method;
use serde_json::{Value, json};

pub use self::{agent::Agent, peer::Peer};
use crate::api::{Api, Kind};
use crate::object::Object;
use crate::process::free_port;

const SECRETS: Kind = Kind::namespaced("", "v1", "secrets");
const SERVICE_ACCOUNTS: Kind = Kind::namespaced("", "v1", "serviceaccounts");

/// The audience that the controller asks of a token.
pub const AUDIENCE: &str = "jobset-rs/supervisor";

/// The flags that turn a controller's supervisor on, at a port of its own on loopback.
pub fn flags(namespace: &str) -> Vec<String> {
    let address = format!("127.0.0.1:{}", free_port());
    vec![
        "--supervisor-image=localhost/jobset-rs:test".to_owned(),
        format!("--supervisor-service={namespace}/supervisor"),
        format!("--supervisor-bind-address={address}"),
        format!("--supervisor-address={address}"),
    ]
}

/// Creates what the chart and a controller manager would have.
pub async fn prepare(api: &Api) {
    api.ensure(SECRETS, &json!({"metadata": {"name": "supervisor"}})).await;
    api.ensure(SERVICE_ACCOUNTS, &json!({"metadata": {"name": "default"}})).await;
}

/// A token that is bound to a pod, as its kubelet would get one.
pub async fn token(api: &Api, pod: &Value, audience: &str) -> String {
    // The server binds a token only to a pod that names its account, and no admission plugin does that here.
    assert_eq!(pod["spec"]["serviceAccountName"], "default");
    let bound = json!({"apiVersion": "v1", "kind": "Pod", "name": pod.name(), "uid": pod.uid()});
    let request = json!({"spec": {"audiences": [audience], "boundObjectRef": bound}});
    let path = format!("{}/default/token", api.path(SERVICE_ACCOUNTS));
    api.send(Method::POST, &path, "application/json", &request)
        .await
        .unwrap()
        .text("/status/token")
        .to_owned()
}

/// The value that the controller has given a variable of the pod's first container.
fn variable<'a>(pod: &'a Value, name: &str) -> &'a str {
    let found = pod.items("/spec/containers/0/env").iter().find(|variable| variable["name"] == name);
    found.unwrap_or_else(|| panic!("pod {} has no {name}", pod.name())).text("/value")
}
