//! The reason and message that a pod would give its Job under the template's `podFailurePolicy`.

use jobset_policy::PodEvidence;
use k8s_openapi::api::batch::v1::{PodFailurePolicy, PodFailurePolicyRule};

pub(super) const REASON: &str = "PodFailurePolicy";

/// The message, if the first rule that matches the pod fails the Job. Users' patterns are written for
/// the Job controller's wording, so it is the same.
pub(super) fn message(policy: &PodFailurePolicy, namespace: &str, pod: &PodEvidence) -> Option<String> {
    let mut rules = policy.rules.iter().enumerate();
    let (position, rule, what) =
        rules.find_map(|(position, rule)| Some((position, rule, matches(rule, namespace, pod)?)))?;
    (rule.action == "FailJob").then(|| format!("{what} matching FailJob rule at index {position}"))
}

fn matches(rule: &PodFailurePolicyRule, namespace: &str, pod: &PodEvidence) -> Option<String> {
    if let Some(filter) = &rule.on_exit_codes {
        let exit = pod.exits.iter().find(|exit| {
            filter.container_name.as_ref().is_none_or(|name| *name == exit.container)
                && filter.values.contains(&exit.code) == (filter.operator == "In")
        })?;
        let (container, code) = (&exit.container, exit.code);
        return Some(format!(
            "Container {container} for pod {namespace}/{} failed with exit code {code}",
            pod.pod
        ));
    }
    let names_disruption = rule.on_pod_conditions.iter().flatten().any(|pattern| {
        pattern.type_ == "DisruptionTarget" && pattern.status.as_deref().is_none_or(|status| status == "True")
    });
    (names_disruption && pod.disruption.is_some())
        .then(|| format!("Pod {namespace}/{} has condition DisruptionTarget", pod.pod))
}

#[cfg(test)]
mod tests {
    use jobset_policy::Exit;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_rule_that_matches_gives_the_message_if_it_fails_the_job() {
        let policy = serde_json::from_value(json!({"rules": [
            {"action": "Count", "onExitCodes": {"operator": "In", "values": [7]}},
            {"action": "FailJob", "onExitCodes": {"containerName": "main", "operator": "NotIn", "values": [1]}},
            {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget"}]},
        ]}))
        .unwrap();
        let by_code = "Container main for pod ns/p failed with exit code 42 matching FailJob rule at index 1";
        let by_condition = "Pod ns/p has condition DisruptionTarget matching FailJob rule at index 2";
        for (container, code, disrupted, wanted) in [
            ("main", 42, true, Some(by_code)),
            ("main", 7, true, None),
            ("main", 1, false, None),
            ("main", 1, true, Some(by_condition)),
            ("other", 42, false, None),
        ] {
            let pod = PodEvidence {
                pod: "p".into(),
                disruption: disrupted.then(|| "PreemptionByScheduler".into()),
                exits: vec![Exit { container: container.into(), code, ..Exit::default() }],
                ..PodEvidence::default()
            };
            assert_eq!(message(&policy, "ns", &pod).as_deref(), wanted, "{container} {code} {disrupted}");
        }
    }
}
