//! Random JobSets. They are small, because races need few Jobs and many tries.

use serde_json::{Value, json};

use crate::cluster::{GRACE_SECONDS, PEER_EXIT, SLOW_EXIT};
use crate::random::Random;

pub(crate) const NAME: &str = "js";
pub(crate) const NAMESPACE: &str = "sim";
pub(crate) const REPLICATED_JOBS: [&str; 3] = ["a", "b", "c"];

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

pub(crate) fn generate(random: &mut Random) -> Value {
    let names = &REPLICATED_JOBS[..random.pick(&[1, 1, 1, 2, 2, 2, 3])];
    let in_order = names.len() > 1 && random.percent(15);
    let mut replicated_jobs: Vec<_> =
        names.iter().map(|name| replicated_job(random, name, names.len())).collect();
    let mut waited_for = vec![in_order; names.len()];
    for (at, replicated_job) in replicated_jobs.iter_mut().enumerate().skip(1).filter(|_| !in_order) {
        if let Some(state) = random.maybe(30, &["Ready", "Complete"]) {
            let other = random.below(at);
            replicated_job["dependsOn"] = json!([{"name": names[other], "status": state}]);
            waited_for[other] |= state == "Ready";
        }
    }
    let mut policies = Vec::new();
    for (name, waited_for) in names.iter().zip(waited_for) {
        if random.percent(40) {
            let max_failed = random.maybe(30, &[0, 1]);
            policies.push(json!({
                "replicatedJob": name,
                "maxRestartsPerIndex": random.maybe(60, &[0, 1, 1, 2]),
                "maxFailedIndexes": max_failed,
                "toleratedFailedIndexes": random.maybe(40, &[1]).filter(|_| max_failed != Some(0)),
                "maxActive": random.maybe(40, &[1, 2]).filter(|_| !waited_for),
            }));
        }
    }
    let mut spec = json!({
        "indexPolicies": policies,
        "network": {"enableDNSHostnames": random.percent(30)},
        "startupPolicy": {"startupPolicyOrder": if in_order { "InOrder" } else { "AnyOrder" }},
        "successPolicy": {
            "operator": if random.percent(12) { "Any" } else { "All" },
            "targetReplicatedJobs": Vec::from_iter(random.maybe(20, names)),
        },
        "suspend": random.percent(10),
        "activeDeadlineSeconds": random.maybe(8, &[10, 100]),
        "ttlSecondsAfterFinished": random.maybe(15, &[0, 2, 20]),
    });
    spec["replicatedJobs"] = replicated_jobs.into();
    if random.percent(96) {
        spec["failurePolicy"] = failure_policy(random, names);
    }
    if spec["failurePolicy"].is_object() && random.percent(12) {
        restart_in_place(&mut spec);
    } else {
        spec["nodeFailurePolicy"] =
            json!(random.maybe(40, &[0, 5, 20]).map(|wait| json!({"afterSeconds": wait})));
        if random.percent(25) {
            make_a_sweep(random, &mut spec, names.len() - 1);
        }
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

fn replicated_job(random: &mut Random, name: &str, replicated_jobs: usize) -> Value {
    let size = random.pick(&[1, 1, 1, 1, 2]);
    json!({
        "name": name,
        "replicas": random.pick(if replicated_jobs == 1 { &[1, 2, 2, 3] } else { &[1, 1, 1, 2] }),
        "template": {"spec": {
            "completionMode": "Indexed", "parallelism": size, "completions": size, "backoffLimit": 0,
            "ttlSecondsAfterFinished": random.maybe(20, &[0, 3]),
            "template": {"spec": {"restartPolicy": "Never", "terminationGracePeriodSeconds": GRACE_SECONDS,
                "containers": [{"name": "main", "image": "work"}]}},
        }},
    })
}

fn failure_policy(random: &mut Random, names: &[&str]) -> Value {
    let mut rules: Vec<_> = (0..random.pick(&[0, 1, 1, 2, 2, 3])).map(|at| rule(random, at, names)).collect();
    if random.percent(20) {
        // What most training runs should have.
        let usual = [
            json!({"name": "free", "action": "RestartJobSetAndIgnoreMaxRestarts", "onPodFailureReasons": ["Disrupted"]}),
            json!({"name": "fatal", "action": "FailJobSet", "onExitCodes": {"operator": "In", "values": [SLOW_EXIT]}}),
        ];
        rules.splice(..0, usual);
    }
    let backoff = random.percent(70).then(|| {
        json!({
            "initialSeconds": random.pick(&[1, 2, 4]),
            "maxSeconds": random.maybe(40, &[0, 4, 6]),
            "immediateRestarts": random.maybe(70, &[0, 0, 2]),
            "resetAfterSeconds": random.maybe(30, &[2, 5]),
        })
    });
    json!({
        "maxRestarts": random.pick(&[0, 1, 2, 2, 3, 3, 10, 10]),
        "restartStrategy": random.pick(&["Recreate", "Recreate", "BlockingRecreate"]),
        "maxConsecutiveRestarts": random.maybe(15, &[1, 2]),
        "startupDeadlineSeconds": random.maybe(15, &[5, 20]),
        "teardownDeadlineSeconds": random.maybe(20, &[1, 10]),
        "avoidNodeAfterFailures": random.maybe(10, &[1, 2]),
        "backoff": backoff,
        "rules": rules,
    })
}

fn rule(random: &mut Random, position: usize, names: &[&str]) -> Value {
    let mut rule = json!({
        "name": format!("rule{position}"),
        "action": random.pick(&ACTIONS),
        "targetReplicatedJobs": random.maybe(25, names).map(|name| [name]),
    });
    match random.below(8) {
        0 | 1 => {
            let code = random.pick(&[PEER_EXIT, 2, 2, SLOW_EXIT]);
            rule["onExitCodes"] = json!({"operator": random.pick(&["In", "NotIn"]), "values": [code]});
        }
        2 => rule["onPodFailureReasons"] = json!([random.pick(&["Disrupted", "Disrupted", "NodeLost"])]),
        3 => {
            rule["onJobFailureReasons"] = json!([random.pick(&["BackoffLimitExceeded", "DeadlineExceeded"])])
        }
        _ => {}
    }
    rule
}

/// Mostly one whose indexes fail alone, so that there is something to retry.
fn make_a_sweep(random: &mut Random, spec: &mut Value, position: usize) {
    let name = REPLICATED_JOBS[position];
    spec["replicatedJobs"][position]["replicas"] = 3.into();
    spec["sweeps"] = json!([{"replicatedJob": name, "indexes": random.maybe(15, &["0,2", "1-2"])}]);
    if let Some(rules) = spec.pointer_mut("/failurePolicy/rules").and_then(Value::as_array_mut)
        && let Some(action) = random.maybe(75, &["FailJob", "FailJob", "RestartJob"])
    {
        rules.insert(0, json!({"name": "shard", "action": action, "targetReplicatedJobs": [name]}));
        let policy = json!({"replicatedJob": name, "maxRestartsPerIndex": random.pick(&[0, 0, 1])});
        if let Some(policies) = spec["indexPolicies"].as_array_mut()
            && policies.iter().all(|other| other["replicatedJob"] != name)
        {
            policies.push(policy);
        }
    }
}

/// All pods must run at once, so whatever would hold one back is left out.
fn restart_in_place(spec: &mut Value) {
    spec["failurePolicy"]["restartStrategy"] = "InPlaceRestart".into();
    (spec["indexPolicies"], spec["startupPolicy"]) = (Value::Null, Value::Null);
    if let Some(rules) = spec["failurePolicy"]["rules"].as_array_mut() {
        rules.retain(|rule| rule["action"] != "FailJob");
    }
    for replicated_job in spec["replicatedJobs"].as_array_mut().into_iter().flatten() {
        replicated_job["dependsOn"] = Value::Null;
        let job = &mut replicated_job["template"]["spec"];
        (job["backoffLimit"], job["podReplacementPolicy"]) = (i32::MAX.into(), "Failed".into());
        job["template"]["spec"]["restartPolicy"] = "OnFailure".into();
    }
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
            let set = generate(&mut Random::new(seed));
            let mut features = jobset_api::Features::default();
            features.in_place_restart = true;
            let findings = jobset_api::admission::review(&set, features);
            assert_eq!(findings.violations, [], "{set}");
        }
    }
}
