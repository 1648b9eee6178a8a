//! The CEL rules of `spec.scheduling`. Admission checks the same, for manifests that no server has seen.

use serde_json::{Value, json};

pub(crate) const ONE_POLICY: &str = "must have exactly one of basic and gang";
pub(crate) const NO_GANG_OF_GANGS: &str = "minGroupCount is not supported";
pub(crate) const ITEMS_STAND_ALONE: &str =
    "schedulingPolicy, schedulingConstraints and disruptionMode cannot be set beside replicatedJobs";
pub(crate) const JOB_STANDS_ALONE: &str =
    "schedulingPolicy, schedulingConstraints and disruptionMode cannot be set beside job";
pub(crate) const ONE_TARGET: &str = "an item with job must have exactly one target";
pub(crate) const ONE_GROUP_HAS_NO_ORDER: &str =
    "one group for the whole set cannot be combined with InOrder or dependsOn; list groups in replicatedJobs";

const NO_SETTINGS: &str =
    "!has(self.schedulingPolicy) && !has(self.schedulingConstraints) && !has(self.disruptionMode)";

/// Adds the rules to the schema of the spec.
pub(super) fn add_rules(spec: &mut Value) {
    let rule = "!has(self.scheduling) \
        || has(self.scheduling.replicatedJobs) && size(self.scheduling.replicatedJobs) > 0 \
        || (!has(self.startupPolicy) || self.startupPolicy.startupPolicyOrder != 'InOrder') \
        && (!has(self.replicatedJobs) \
        || self.replicatedJobs.all(job, !has(job.dependsOn) || size(job.dependsOn) == 0))";
    add(spec, json!({"rule": rule, "message": ONE_GROUP_HAS_NO_ORDER, "fieldPath": ".scheduling"}));

    let top = &mut spec["properties"]["scheduling"];
    let rule = format!("!has(self.replicatedJobs) || size(self.replicatedJobs) == 0 || {NO_SETTINGS}");
    add(top, json!({"rule": rule, "message": ITEMS_STAND_ALONE}));
    add_policy_rules(top);

    let item = &mut top["properties"]["replicatedJobs"]["items"];
    add(item, json!({"rule": format!("!has(self.job) || {NO_SETTINGS}"), "message": JOB_STANDS_ALONE}));
    add(
        item,
        json!({"rule": "!has(self.job) || size(self.targetReplicatedJobs) == 1", "message": ONE_TARGET}),
    );
    add_policy_rules(item);
    add_policy_rules(&mut item["properties"]["job"]);
}

fn add_policy_rules(level: &mut Value) {
    let policy = &mut level["properties"]["schedulingPolicy"];
    add(policy, json!({"rule": "has(self.basic) != has(self.gang)", "message": ONE_POLICY}));
    let gang = &mut policy["properties"]["gang"];
    if gang["properties"].get("minGroupCount").is_some() {
        add(gang, json!({"rule": "!has(self.minGroupCount)", "message": NO_GANG_OF_GANGS}));
    }
}

fn add(schema: &mut Value, rule: Value) {
    let slot = &mut schema["x-kubernetes-validations"];
    match slot.as_array_mut() {
        Some(rules) => rules.push(rule),
        None => *slot = json!([rule]),
    }
}
