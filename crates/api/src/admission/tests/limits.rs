//! Requests that are very large, or very wrong.

use serde_json::json;

use super::*;

const POD: &str = "/spec/replicatedJobs/0/template/spec/template/spec";

fn with_tolerations(count: usize) -> Value {
    let mut set = stored(&manifest(""));
    set.pointer_mut(POD).unwrap()["tolerations"] = json!(vec![json!({"key": "{\"{"}); count]);
    set
}

#[test]
fn too_many_objects_are_refused_parsed_or_not() {
    for (count, expected) in
        [(4_900, ""), (5_000, "TooMany A.template"), (30_000, "TooMany spec; TooMany A.template")]
    {
        let set = with_tolerations(count);
        let violations = validate_create(&set, Features::default()).violations;
        assert_violations(&violations, expected, &count.to_string());
        assert_eq!(too_large(&set.to_string(), None), violations);
    }
}

#[test]
fn a_stored_set_beyond_the_limits_is_suspended_and_resumed() {
    let old = with_tolerations(6_000);
    for new in [edited(&old, "spec.suspend = true"), edited(&with_tolerations(6_001), "spec.suspend = true")]
    {
        assert_eq!(too_large(&new.to_string(), Some(&old.to_string())), []);
        assert_eq!(updated(&new, &old, Features::default()), (new.clone(), Findings::default()));
        assert_eq!(updated(&old, &new, Features::default()).1, Findings::default());
    }
}

#[test]
fn a_spec_of_exactly_the_limit_can_be_suspended() {
    let mut old = stored(&manifest("MAIN.args = ['']"));
    let room = size::MAX_SPEC_BYTES - old["spec"].to_string().len();
    old.pointer_mut(POD).unwrap()["containers"][0]["args"][0] = "&".repeat(room).into();
    assert_eq!(validate_create(&old, Features::default()).violations, []);
    assert_eq!(too_large(&old.to_string().replace('&', r"\u0026"), None), []);
    assert_eq!(updated(&edited(&old, "spec.suspend = true"), &old, Features::default()).1.violations, []);
}

#[test]
fn only_the_first_thousand_violations_are_listed() {
    let mut set = manifest("");
    set.pointer_mut(POD).unwrap()["containers"][0]["args"] = json!(vec![1; 5_000]);
    for violations in [review(&set, Features::default()).violations, undecodable(&set, None)] {
        assert_eq!(violations.len(), 1001);
        assert_eq!(
            violations[1000].to_string(),
            "spec: has more than 1000 violations; the others are not listed"
        );
    }
}

#[test]
fn a_fault_that_loses_a_filter_is_seen_behind_a_thousand_harmless_ones() {
    let text =
        format!("indexPolicies: [{}{{replicatedJob: b, maxActiv: 1}}]", "{replicatedJob: a}, ".repeat(1100));
    assert!(crate::PolicyAnnotation::parse(&text).unwrap_err().to_string().contains("maxActiv"));
}
