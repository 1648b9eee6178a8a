//! Random JobSets. They are small, because races need few Jobs and many tries.

use serde_json::{Value, json};

use crate::dice::Dice;

pub(crate) const NAME: &str = "js";
pub(crate) const NAMESPACE: &str = "sim";
const ENTRIES: [&str; 3] = ["a", "b", "c"];

const ACTIONS: [&str; 11] = [
    "FailJobSet",
    "FailJob",
    "RestartJobSet",
    "RestartJobSetAndIgnoreMaxRestarts",
    "RestartReplicatedJob",
    "RestartReplicatedJob",
    "RestartReplicatedJobAndIgnoreMaxRestarts",
    "RestartJob",
    "RestartJob",
    "RestartJob",
    "RestartJobAndIgnoreMaxRestarts",
];

pub(crate) fn generate(dice: &mut Dice) -> Value {
    let names = &ENTRIES[..dice.pick(&[1, 1, 1, 2, 2, 2, 3])];
    let in_order = names.len() > 1 && dice.percent(15);
    let mut entries: Vec<_> = names.iter().map(|name| entry(dice, name, names.len())).collect();
    let mut waited_for = vec![in_order; names.len()];
    for (at, entry) in entries.iter_mut().enumerate().skip(1).filter(|_| !in_order) {
        if let Some(state) = dice.maybe(30, &["Ready", "Complete"]) {
            let other = dice.below(at);
            entry["dependsOn"] = json!([{"name": names[other], "status": state}]);
            waited_for[other] |= state == "Ready";
        }
    }
    let mut policies = Vec::new();
    for (name, waited_for) in names.iter().zip(waited_for) {
        if dice.percent(40) {
            let max_failed = dice.maybe(30, &[0, 1]);
            policies.push(json!({
                "replicatedJob": name,
                "maxRestartsPerIndex": dice.maybe(60, &[0, 1, 1, 2]),
                "maxFailedIndexes": max_failed,
                "toleratedFailedIndexes": dice.maybe(40, &[1]).filter(|_| max_failed != Some(0)),
                "maxActive": dice.maybe(40, &[1, 2]).filter(|_| !waited_for),
            }));
        }
    }
    let mut spec = json!({
        "indexPolicies": policies,
        "network": {"enableDNSHostnames": dice.percent(30)},
        "startupPolicy": {"startupPolicyOrder": if in_order { "InOrder" } else { "AnyOrder" }},
        "successPolicy": {
            "operator": if dice.percent(12) { "Any" } else { "All" },
            "targetReplicatedJobs": Vec::from_iter(dice.maybe(20, names)),
        },
        "suspend": dice.percent(10),
        "activeDeadlineSeconds": dice.maybe(8, &[10, 100]),
        "ttlSecondsAfterFinished": dice.maybe(15, &[0, 2, 20]),
    });
    spec["replicatedJobs"] = entries.into();
    if dice.percent(96) {
        spec["failurePolicy"] = failure_policy(dice, names);
    }
    let mut set = json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "metadata": {"name": NAME, "namespace": NAMESPACE},
    });
    set["spec"] = spec;
    drop_nulls(&mut set);
    set
}

fn entry(dice: &mut Dice, name: &str, entries: usize) -> Value {
    let size = dice.pick(&[1, 1, 1, 1, 2]);
    json!({
        "name": name,
        "replicas": dice.pick(if entries == 1 { &[1, 2, 2, 3] } else { &[1, 1, 1, 2] }),
        "template": {"spec": {
            "completionMode": "Indexed", "parallelism": size, "completions": size, "backoffLimit": 0,
            "ttlSecondsAfterFinished": dice.maybe(20, &[0, 3]),
            "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "work"}]}},
        }},
    })
}

fn failure_policy(dice: &mut Dice, names: &[&str]) -> Value {
    let rules: Vec<_> = (0..dice.pick(&[0, 1, 1, 2, 2, 3])).map(|at| rule(dice, at, names)).collect();
    let backoff = dice.percent(70).then(|| {
        json!({
            "initialSeconds": dice.pick(&[1, 2, 4]),
            "maxSeconds": dice.maybe(40, &[0, 4, 6]),
            "immediateRestarts": dice.maybe(70, &[0, 0, 2]),
            "resetAfterSeconds": dice.maybe(30, &[2, 5]),
        })
    });
    json!({
        "maxRestarts": dice.pick(&[0, 1, 2, 2, 3, 3, 10, 10]),
        "restartStrategy": dice.pick(&["Recreate", "Recreate", "BlockingRecreate"]),
        "maxConsecutiveRestarts": dice.maybe(15, &[1, 2]),
        "startupDeadlineSeconds": dice.maybe(15, &[5, 20]),
        "teardownDeadlineSeconds": dice.maybe(20, &[1, 10]),
        "avoidNodeAfterFailures": dice.maybe(10, &[1, 2]),
        "backoff": backoff,
        "rules": rules,
    })
}

fn rule(dice: &mut Dice, position: usize, names: &[&str]) -> Value {
    let mut rule = json!({
        "name": format!("rule{position}"),
        "action": dice.pick(&ACTIONS),
        "targetReplicatedJobs": dice.maybe(25, names).map(|name| [name]),
    });
    match dice.below(8) {
        0 | 1 => rule["onExitCodes"] = json!({"operator": dice.pick(&["In", "NotIn"]), "values": [2]}),
        2 => rule["onPodFailureReasons"] = json!(["Disrupted"]),
        3 => rule["onJobFailureReasons"] = json!([dice.pick(&["BackoffLimitExceeded", "DeadlineExceeded"])]),
        _ => {}
    }
    rule
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn admission_would_take_every_set() {
        for seed in 0..200 {
            let set = generate(&mut Dice::new(seed));
            let findings = jobset_api::admission::review(&set, jobset_api::Features::default());
            assert_eq!(findings.violations, [], "{set}");
        }
    }
}
