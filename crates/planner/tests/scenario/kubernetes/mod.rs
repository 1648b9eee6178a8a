//! The rest of Kubernetes, which does at once whatever it can.

pub(crate) mod jobs;
pub(crate) mod kubelet;
pub(crate) mod nodes;

use jobset_memory_api::{Object, Server};
use serde_json::{Value, json};

use self::{jobs::JobController, kubelet::Kubelets};

pub(crate) struct Kubernetes {
    pub job_controller_runs: bool,
    pub collector_runs: bool,
    pub kubelets: Kubelets,
    job_controller: JobController,
}

impl Kubernetes {
    pub(crate) fn start(server: &mut Server) -> Self {
        nodes::register(server);
        Self {
            job_controller_runs: true,
            collector_runs: true,
            kubelets: Kubelets::default(),
            job_controller: JobController::default(),
        }
    }

    pub(crate) fn create_twin(&mut self, server: &mut Server, pod: &Object) {
        self.job_controller.create_twin(server, pod);
    }

    /// Runs until nothing is left to do.
    pub(crate) fn run(&mut self, server: &mut Server) {
        loop {
            let before = server.version();
            if self.job_controller_runs {
                self.job_controller.sync(server);
            }
            nodes::schedule(server);
            self.kubelets.sync(server);
            if self.collector_runs {
                server.collect_garbage();
            }
            if server.version() == before {
                return;
            }
        }
    }
}

/// The time as an object holds it, in whole seconds.
fn now(server: &Server) -> Value {
    json!(jiff::Timestamp::from_second(server.now.as_second()).unwrap())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn has_condition(object: &Object, kind: &str) -> bool {
    items(&object.status["conditions"]).iter().any(|one| one["type"] == kind && one["status"] == "True")
}

/// Its time moves only if its status changes.
pub(crate) fn set_condition(
    server: &mut Server,
    object: &Object,
    kind: &str,
    status: &str,
    reason: &str,
    message: &str,
) {
    let Some(latest) = server.latest(object) else { return };
    let mut conditions = items(&latest.status["conditions"]).to_vec();
    let new = json!({
        "type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": now(server),
    });
    match conditions.iter_mut().find(|condition| condition["type"] == kind) {
        Some(old) if old["status"] == status => return,
        Some(old) => *old = new,
        None => conditions.push(new),
    }
    patch_status(server, object, json!({"conditions": conditions}));
}

fn patch_status(server: &mut Server, object: &Object, status: Value) {
    if server.latest(object).is_some() {
        server.patch(object, json!({"status": status})).unwrap();
    }
}
