//! What each version of the JobSet tells an agent to do.

use std::collections::BTreeMap;

use jobset_api::{JobSet, keys};
use kube::{Resource, api::ObjectMeta};
use serde::{Deserialize, Deserializer, de::IgnoredAny};

/// The few fields of a JobSet that matter here. Every pod decodes every version, and a field that
/// this release cannot read must not stop a training run.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = JobSet)]
pub(crate) struct Set {
    #[serde(deserialize_with = "slim_metadata")]
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    failure_policy: FailurePolicy,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FailurePolicy {
    restart_strategy: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Status {
    #[serde(rename = "previousInPlaceRestartAttempt")]
    previous: Option<i32>,
    #[serde(rename = "currentInPlaceRestartAttempt")]
    current: Option<i32>,
}

fn slim_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Slim {
        resource_version: Option<String>,
        #[serde(default)]
        annotations: BTreeMap<String, IgnoredAny>,
    }
    let Slim { resource_version, annotations } = Slim::deserialize(deserializer)?;
    let annotations = Some(annotations.into_keys().map(|key| (key, String::new())).collect());
    Ok(ObjectMeta { resource_version, annotations, ..ObjectMeta::default() })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    /// Take this attempt and write it on the pod.
    Announce(i32),
    Wait,
    LiftBarrier,
    Restart,
}

impl Set {
    /// The next step for an agent that has announced `attempt`, or nothing yet.
    pub(crate) fn step(&self, attempt: Option<i32>) -> Step {
        let disabled =
            self.metadata.annotations.iter().any(|all| all.contains_key(keys::DISABLE_IN_PLACE_RESTART));
        if disabled || self.spec.failure_policy.restart_strategy != "InPlaceRestart" {
            return Step::LiftBarrier;
        }
        let Status { previous, current } = self.status;
        match attempt {
            None => Step::Announce(current.map_or(0, |current| current.saturating_add(1))),
            Some(_) if attempt <= previous => Step::Restart,
            Some(_) if attempt == current => Step::LiftBarrier,
            Some(_) => Step::Wait,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Step::*, *};

    fn step(set: Value, attempt: Option<i32>) -> Step {
        serde_json::from_value::<Set>(set).unwrap().step(attempt)
    }

    fn in_place(previous: Option<i32>, current: Option<i32>) -> Value {
        json!({
            "metadata": {},
            "spec": {"failurePolicy": {"restartStrategy": "InPlaceRestart", "rules": "unreadable"}},
            "status": {"previousInPlaceRestartAttempt": previous, "currentInPlaceRestartAttempt": current},
        })
    }

    #[test]
    fn the_status_decides() {
        for (previous, current, attempt, expected) in [
            (None, None, None, Announce(0)),
            (None, Some(0), None, Announce(1)),
            (Some(3), Some(3), None, Announce(4)),
            (None, Some(i32::MAX), None, Announce(i32::MAX)),
            (None, None, Some(0), Wait),
            (Some(0), Some(0), Some(1), Wait),
            (None, Some(0), Some(0), LiftBarrier),
            (Some(0), Some(1), Some(1), LiftBarrier),
            (Some(0), Some(0), Some(0), Restart),
            (Some(4), Some(5), Some(1), Restart),
        ] {
            assert_eq!(
                step(in_place(previous, current), attempt),
                expected,
                "{previous:?} {current:?} {attempt:?}"
            );
        }
    }

    #[test]
    fn without_in_place_restart_there_is_no_barrier() {
        let mut disabled = in_place(Some(0), Some(0));
        disabled["metadata"] = json!({"annotations": {keys::DISABLE_IN_PLACE_RESTART: ""}});
        let mut recreate = in_place(Some(0), Some(0));
        recreate["spec"]["failurePolicy"]["restartStrategy"] = json!("Recreate");
        for set in [disabled, recreate, json!({"metadata": {}})] {
            assert_eq!([None, Some(0)].map(|attempt| step(set.clone(), attempt)), [LiftBarrier; 2]);
        }
    }
}
