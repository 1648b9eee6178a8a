//! `failureReasons`, `nodeFailurePolicy` and `failedPodsHistoryLimit`.

use super::warnings::assert_warnings;
use super::*;

const ALL: &str = "spec.failureReasons = [{name: BadConfig, outputPattern: 'code 42'}, {name: Drain, nodeTaint: a.io/b}]; \
    spec.nodeFailurePolicy.afterSeconds = 20; spec.failedPodsHistoryLimit = 3";

#[test]
fn they_are_checked_alike_in_the_spec_and_in_the_annotation() {
    let one = |fields: &str| format!("failureReasons: [{{{fields}}}]");
    let many = |count, pattern| {
        let items: Vec<_> =
            (0..count).map(|n| format!("{{name: R{n}, outputPattern: \"{pattern}\"}}")).collect();
        format!("failureReasons: [{}]", items.join(", "))
    };
    let condition = |fields| one(&format!("name: A, nodeCondition: {{{fields}}}"));
    for (written, expected) in [
        (condition(r#"type: GpuXid, status: "True""#), ""),
        (
            condition(r#"type: GpuXid, status: "true""#),
            "NotSupported @.failureReasons[0].nodeCondition.status",
        ),
        (condition("type: GpuXid, status: true"), "TypeInvalid @.failureReasons[0].nodeCondition.status"),
        (condition(r#"type: "", status: "True""#), "Required @.failureReasons[0].nodeCondition.type"),
        (one("name: OutOfMemory, outputPattern: CUDA"), ""),
        (one("name: OutOfmemory, outputPattern: CUDA"), "Invalid @.failureReasons[0].name"),
        (one("name: NodeLost, nodeTaint: a"), "Invalid @.failureReasons[0].name"),
        (one("name: Bad-Name, nodeTaint: a"), "Invalid @.failureReasons[0].name"),
        (one(&format!("name: {}, nodeTaint: a", "A".repeat(129))), "TooLong @.failureReasons[0].name"),
        (one("name: A"), "Required @.failureReasons[0]"),
        (one("name: A, nodeTaint: a, outputPattern: b"), "Forbidden @.failureReasons[0]"),
        (one("name: A, nodeTaint: a=b"), "Invalid @.failureReasons[0].nodeTaint"),
        (one("name: A, outputPattern: ("), "Invalid @.failureReasons[0].outputPattern"),
        (one("name: A, nodeTaint: a}, {name: A, nodeTaint: b"), "Duplicate @.failureReasons[1].name"),
        (many(32, "a"), ""),
        (many(33, "a"), "TooMany @.failureReasons"),
        (many(32, ".{1000}"), "TooMany @.failureReasons"),
        ("nodeFailurePolicy: {afterSeconds: 0}".into(), ""),
        ("nodeFailurePolicy: {afterSeconds: -1}".into(), "Invalid @.nodeFailurePolicy.afterSeconds"),
        ("failedPodsHistoryLimit: 100".into(), ""),
        ("failedPodsHistoryLimit: 101".into(), "Invalid @.failedPodsHistoryLimit"),
        ("failedPodsHistoryLimit: -1".into(), "Invalid @.failedPodsHistoryLimit"),
    ] {
        let in_spec = format!("spec.{}", written.replacen(": ", " = ", 1));
        let in_annotation = format!("NOTE = '{written}'");
        assert_creates(
            "",
            &[(&in_spec, &expected.replace('@', "spec")), (&in_annotation, &expected.replace('@', "NOTE"))],
        );
    }
}

#[test]
fn they_change_and_are_turned_off_while_a_set_runs() {
    let old = stored(&manifest(ALL));
    for edits in [
        "spec.failureReasons[0].outputPattern = x; spec.nodeFailurePolicy.afterSeconds = 0",
        "spec.failureReasons = []; spec.nodeFailurePolicy = {}; spec.failedPodsHistoryLimit = 0",
        "NOTE = 'failureReasons: []'",
    ] {
        let new = edited(&old, edits);
        assert_eq!(updated(&new, &old, Features::default()), (new, Findings::default()), "{edits}");
    }
}

#[test]
fn a_client_that_drops_them_loses_nothing() {
    let old = stored(&manifest(ALL));
    let (set, findings) = updated(&stored(&manifest("")), &old, Features::default());
    assert_eq!((set, findings.violations, findings.warnings.len()), (old, vec![], 3));
}

#[test]
fn rules_know_the_reasons() {
    let after_disrupted = |reason| {
        format!(
            "RULE.onPodFailureReasons = [Disrupted]; POLICY.rules[1] = {{action: FailJob, onPodFailureReasons: [{reason}]}}"
        )
    };
    let unknown = &["RULE.onPodFailureReasons[0]"][..];
    assert_warnings(
        &format!("{ALL}; RULE.action = FailJobSet"),
        &[
            (
                "RULE.onPodFailureReasons = [NodeLost, Deleted, Evicted, OutOfnvidia.com/gpu, BadConfig, Drain]",
                &[],
            ),
            ("RULE.onPodFailureReasons = [BadConfg]", unknown),
            ("RULE.onPodFailureReasons = [BadConfig]; NOTE = 'failureReasons: []'", unknown),
            ("RULE.onPodFailureReasons = [B]; NOTE = 'failureReasons: [{name: B, nodeTaint: b}]'", &[]),
            (&after_disrupted("NodeLost, Drain, OutOfcpu"), &["POLICY.rules[1]"]),
            (&after_disrupted("BadConfig"), &[]),
            (&after_disrupted("Evicted"), &[]),
            (&after_disrupted("Deleted"), &[]),
            (
                "spec.failureReasons[2] = {name: Up, nodeCondition: {type: Ready, status: 'True'}}",
                &["spec.failureReasons[2].nodeCondition"],
            ),
        ],
    );
    assert_warnings(
        &format!("{ALL}; {IN_PLACE}; RULE = {{action: FailJobSet, onPodFailureReasons: [NodeLost, Drain]}}"),
        &[("", &[]), ("spec.nodeFailurePolicy = {}", &["RULE.onPodFailureReasons"])],
    );
}
