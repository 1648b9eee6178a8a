use super::*;
use crate::PolicyAnnotation;

#[test]
fn yaml_and_json_read_alike_and_rules_get_names() {
    let from_yaml =
        PolicyAnnotation::parse("failurePolicy:\n  backoff:\n  rules:\n  - action: FailJob\n").unwrap();
    let from_json =
        PolicyAnnotation::parse(r#"{"failurePolicy": {"rules": [{"action": "FailJob"}]}}"#).unwrap();
    assert_eq!(from_yaml, from_json);
    assert_eq!(from_yaml.failure_policy.unwrap().rules[0].name, "failurePolicyRule0");
    assert_eq!(PolicyAnnotation::parse(""), Ok(PolicyAnnotation::default()));
}

#[test]
fn what_has_no_meaning_is_refused_in_one_line() {
    let rule = |filter| format!("failurePolicy: {{rules: [{{action: FailJobSet, {filter}}}]}}");
    let doubling: String = (1..40).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let unreadable = "not valid YAML or JSON";
    for (text, expected) in [
        (
            rule("onExitCode: {}"),
            "failurePolicy.rules[0].onExitCode: unknown field; did you mean \"onExitCodes\"?",
        ),
        (rule("onExitCode: null"), "failurePolicy.rules[0].onExitCode: unknown field"),
        (
            rule("onExitCodes: {operator: In, values: [1], container: x}"),
            "failurePolicy.rules[0].onExitCodes.container: unknown",
        ),
        (rule("onExitCodes: {values: [1]}"), "failurePolicy.rules[0].onExitCodes.operator: is required"),
        (
            rule("onPodFailureReasons: [null]"),
            "failurePolicy.rules[0].onPodFailureReasons[0]: must be a value",
        ),
        ("failurePolicy: {maxRestarts: '3'}".into(), "failurePolicy.maxRestarts: must be a whole number"),
        ("suspend: true".into(), "suspend: unknown field"),
        ("\"a\\nb\": 1".into(), "a b: unknown field"),
        ("[]".into(), "must be an object"),
        ("activeDeadlineSeconds: 1\nactiveDeadlineSeconds: 2".into(), unreadable),
        ("activeDeadlineSeconds: 1\n---\nfailurePolicy: {}".into(), unreadable),
        ("[".repeat(10_000), unreadable),
        (format!("k0: &a0 x\n{doubling}"), unreadable),
        (format!("a: &a {}\nb: [{}]", "x".repeat(30_000), "*a, ".repeat(1000)), unreadable),
        (" ".repeat(70_000), "is 70000 bytes, and may be at most 65536"),
    ] {
        let error = PolicyAnnotation::parse(&text).unwrap_err().to_string();
        assert!(error.starts_with(expected) && !error.contains('\n'), "{text:.80}: {error}");
    }
}

#[test]
fn it_is_validated_like_the_spec() {
    assert_creates(
        "",
        &[
            ("NOTE = 'activeDeadlineSeconds: 0'", "Invalid NOTE.activeDeadlineSeconds"),
            (
                "NOTE = 'failurePolicy: {maxRestarts: -1, backoff: {maxSeconds: -1}}'",
                "Invalid NOTE.failurePolicy.maxRestarts; Invalid NOTE.failurePolicy.backoff.maxSeconds",
            ),
            (
                "NOTE = 'indexPolicies: [{replicatedJob: a}, {replicatedJob: a}]'",
                "Duplicate NOTE.indexPolicies[1]",
            ),
            ("NOTE = 'indexPolicies: [{replicatedJob: c}]'", "NotFound NOTE.indexPolicies[0].replicatedJob"),
            (
                "NOTE = 'failurePolicy: {rule: []}'; A.groupName = G",
                "UnknownField NOTE.failurePolicy.rule; Invalid A.groupName",
            ),
            (
                "NOTE = 'failurePolicy: {}'; POLICY.restartStrategy = BlockingRecreate",
                "Invalid NOTE.failurePolicy.restartStrategy",
            ),
        ],
    );
}

#[test]
fn it_stands_in_for_extensions_key_by_key() {
    let set = manifest(
        "NOTE = '{failureReasons: [], nodeFailurePolicy: {afterSeconds: 5}, activeDeadlineSeconds: 9}'; \
         spec.failureReasons = [{name: A, nodeTaint: a}]; spec.failedPodsHistoryLimit = 2",
    );
    let set: crate::ExtendedJobSet = serde_json::from_value(set).unwrap();
    assert_eq!(
        serde_json::to_value(set.spec_in_force().unwrap()).unwrap(),
        yaml("{nodeFailurePolicy: {afterSeconds: 5}, failedPodsHistoryLimit: 2}")
    );
    assert_eq!(crate::Policy::of(&set.base).unwrap().active_deadline_seconds, Some(9));
}
