//! How a kubelet reports the end of a pod. The real one and the simulated one are both held to this.

use jobset_e2e::{Mirror, Object};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Ending {
    /// The node ran short of a resource, and the container was killed.
    NodePressure,
    /// The pod overfilled a volume of its own, and answered SIGTERM with 1.
    OwnStorage,
    /// The node has too little CPU for the pod.
    Refused,
    /// The pod was deleted, and answered with this code, at once or later.
    Answered(i32),
    /// The pod was deleted, and outlasted its grace period.
    Killed,
}

impl Ending {
    /// The phase, `status.reason`, the reason of `DisruptionTarget` and the exit code.
    fn status(self) -> Value {
        match self {
            Self::NodePressure => json!(["Failed", "Evicted", "TerminationByKubelet", 137]),
            Self::OwnStorage => json!(["Failed", "Evicted", null, 1]),
            Self::Refused => json!(["Failed", "OutOfcpu", null, null]),
            Self::Answered(0) => json!(["Succeeded", null, null, 0]),
            Self::Answered(code) => json!(["Failed", null, null, code]),
            Self::Killed => json!(["Failed", null, null, 137]),
        }
    }

    /// Waits for the pod's end. It must be this one, and nothing may have told of it while the container ran.
    pub(crate) async fn assert_of(self, pod: &Value, pods: &Mirror) {
        let versions = jobset_e2e::eventually(&format!("pod {} to end", pod.name()), async || {
            let mut versions = pods.history().await;
            versions.retain(|change| change.object.uid() == pod.uid());
            versions.last()?.object.has_ended().then_some(versions)
        })
        .await;
        let mut statuses: Vec<_> = versions.iter().map(|change| status_of(&change.object)).collect();
        let (mut last, wanted) = (statuses.pop().unwrap(), self.status());
        // A kubelet that evicts a pod may report the pod's end without the container's.
        if matches!(self, Self::NodePressure | Self::OwnStorage) && last[3].is_null() {
            last[3] = wanted[3].clone();
        }
        assert_eq!(last, wanted, "{self:?}");
        for status in statuses.iter().filter(|status| status[0] == "Running") {
            assert!(status[1].is_null() && status[2].is_null(), "{self:?} showed early: {status}");
        }
    }
}

fn status_of(pod: &Value) -> Value {
    let code = pod.pointer("/status/containerStatuses/0/state/terminated/exitCode");
    json!([pod.phase(), pod["status"]["reason"], pod.condition("DisruptionTarget")["reason"], code])
}
