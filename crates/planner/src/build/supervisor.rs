//! Putting the supervisor's agent into a pod template.

use jobset_api::Supervisor;
use jobset_protocol::{AUDIENCE, pod};
use serde_json::{Map, Value, json};

use super::{append, items, object};

/// Where the controller's image has the agent, and what the copy is called.
const PROGRAM: &str = "in-place-restart-agent";

/// What agents need to be put into pods, and to find the controller from there.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentSetup {
    /// The controller's own image.
    pub image: String,
    /// The `HOST:PORT` at which pods reach the leader.
    pub address: String,
    /// The certificate that it presents there, as DER in base64.
    pub certificate: String,
}

impl AgentSetup {
    /// From its fields, in order.
    pub fn new(image: String, address: String, certificate: String) -> Self {
        Self { image, address, certificate }
    }

    /// Makes the agent the command of the supervised container. `spec` is the pod's.
    pub(super) fn inject(&self, supervisor: &Supervisor, spec: &mut Map<String, Value>) {
        let [agent_volume, identity_volume] = Supervisor::VOLUMES;
        let [agent_dir, identity_dir] =
            [pod::AGENT_DIR, pod::IDENTITY_DIR].map(|dir| format!("{}/{dir}", Supervisor::MOUNT_PATH));
        let Some(containers) = spec.get_mut("containers") else { return };
        let Some(at) = supervised_container(supervisor, containers) else { return };
        let container = &mut containers[at];
        let agent_mount = json!({"name": agent_volume, "mountPath": agent_dir});
        let install = json!({
            "name": Supervisor::INIT_CONTAINER,
            "image": self.image,
            "command": [format!("/{PROGRAM}"), "install", agent_dir],
            "resources": install_resources(container),
            "securityContext": install_security(container),
            "volumeMounts": [agent_mount],
        });

        let agent = [format!("{agent_dir}/{PROGRAM}").into(), "supervise".into()];
        container["command"] = agent.iter().chain(items(&container["command"])).cloned().collect();
        let container_name = container["name"].as_str().unwrap_or_default().to_owned();
        let container = object(container, &[]);
        for (name, value) in [
            (pod::ADDRESS, self.address.as_str()),
            (pod::CERTIFICATE, &self.certificate),
            (pod::CONTAINER, &container_name),
            (pod::DIR, Supervisor::MOUNT_PATH),
        ] {
            append(container, "env", json!({"name": name, "value": value}));
        }
        append(container, "volumeMounts", agent_mount);
        let identity_mount = json!({"name": identity_volume, "mountPath": identity_dir, "readOnly": true});
        append(container, "volumeMounts", identity_mount);

        append(spec, "volumes", json!({"name": agent_volume, "emptyDir": {}}));
        let token = json!({"serviceAccountToken": {"audience": AUDIENCE, "path": pod::TOKEN_FILE}});
        append(spec, "volumes", json!({"name": identity_volume, "projected": {"sources": [token]}}));
        // First, so that its requests are not added to those of sidecars.
        let others = spec.get("initContainers").map(items).unwrap_or_default();
        let all = [install].iter().chain(others).cloned().collect();
        spec.insert("initContainers".into(), all);
    }
}

/// Its position in a pod's `containers`. `None` if there is none with a command.
pub(crate) fn supervised_container(supervisor: &Supervisor, containers: &Value) -> Option<usize> {
    let name = supervisor.container.as_deref();
    let at =
        items(containers).iter().position(|container| name.is_none_or(|name| container["name"] == name))?;
    (!items(&containers[at]["command"]).is_empty()).then_some(at)
}

/// Follows a change to the resources of the supervised container.
pub(super) fn resize_install(spec: &mut Value) {
    let is_supervised =
        |container: &&Value| items(&container["env"]).iter().any(|env| env["name"] == pod::DIR);
    let Some(resources) = items(&spec["containers"]).iter().find(is_supervised).map(install_resources) else {
        return;
    };
    let all = spec.get_mut("initContainers").and_then(Value::as_array_mut).into_iter().flatten();
    for install in all.filter(|container| container["name"] == Supervisor::INIT_CONTAINER) {
        install["resources"] = resources.clone();
    }
}

fn pick(from: &Value, keys: &[&str]) -> Value {
    keys.iter().filter_map(|key| Some((*key, from.get(key)?.clone()))).collect()
}

/// With the container's own amounts, the pod's requests and QoS class stay as they were, and a quota that
/// demands limits is met.
fn install_resources(container: &Value) -> Value {
    let amounts = |kind| pick(&container["resources"][kind], &["cpu", "memory", "ephemeral-storage"]);
    json!({"requests": amounts("requests"), "limits": amounts("limits")})
}

/// It passes any policy that the container does, and has none of its privileges.
fn install_security(container: &Value) -> Value {
    let inherited = ["runAsUser", "runAsGroup", "runAsNonRoot", "seccompProfile"];
    let mut context = pick(&container["securityContext"], &inherited);
    context["allowPrivilegeEscalation"] = false.into();
    context["readOnlyRootFilesystem"] = true.into();
    context["capabilities"] = json!({"drop": ["ALL"]});
    context
}
