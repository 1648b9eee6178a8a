//! Seeded properties over sets that are damaged at random.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::{JobSet, Policy, PolicyAnnotation};

const POLICY: &str = "{activeDeadlineSeconds: 9, indexPolicies: [{replicatedJob: a, maxActive: 1, maxFailedIndexes: 5%}], \
    failurePolicy: {maxRestarts: 1, backoff: {maxSeconds: 0}, rules: [{action: RestartJob, targetReplicatedJobs: [a], \
    onJobFailureMessagePatterns: [x], onExitCodes: {operator: In, values: [1], containerName: main}}]}}";

fn rich() -> Value {
    let mut set = manifest(&format!(
        "{CLAIM}; spec.coordinator = {{replicatedJob: a, podIndex: 1}}; B.dependsOn = [{{name: a, status: Complete}}]; \
         MAIN.resources.limits.cpu = 0.5; POD.nodeSelector = {{a: b}}; spec.suspend = true; NOTE = '{POLICY}'"
    ));
    json::fields(&yaml(POLICY)).for_each(|(name, value)| set["spec"][name] = value.clone());
    set
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    json::fields(value)
        .for_each(|(name, child)| pointers(child, format!("{at}/{}", name.replace('/', "~1")), all));
    json::items(value).for_each(|(index, child)| pointers(child, format!("{at}/{index}"), all));
    all.push(at);
}

/// `original` with up to two of its values, of any depth, replaced by odd ones.
fn damaged(original: Value) -> impl Strategy<Value = Value> {
    let odd = json!([
        null,
        0,
        1,
        -1,
        3,
        i32::MAX,
        i64::MIN,
        u64::MAX,
        0.5,
        true,
        false,
        "",
        "a",
        "b",
        "é\n",
        "1e999",
        [],
        [null],
        {}
    ]);
    let damage = (any::<Index>(), select(odd.as_array().unwrap().clone()));
    proptest::collection::vec(damage, 1..3).prop_map(move |damages| {
        let mut value = original.clone();
        for (place, odd) in damages {
            let mut all = vec![];
            pointers(&value, String::new(), &mut all);
            *value.pointer_mut(place.get::<String>(&all)).unwrap() = odd;
        }
        value
    })
}

fn assert_printable(findings: &Findings) {
    let lines = findings
        .violations
        .iter()
        .map(ToString::to_string)
        .chain(findings.warnings.iter().map(ToString::to_string));
    for line in lines {
        assert!(line.len() < 1024 && !line.contains(char::is_control), "{line:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_admitted_can_be_run_and_applied_again(manifest in damaged(rich())) {
        let features = Features::default();
        let (findings, set) = (review(&manifest, features), stored(&manifest));
        assert_printable(&findings);
        assert_printable(&validate_create(&manifest, features));
        planned_claims(&manifest).iter().for_each(|claim| drop(claim.conflicts_with(&manifest)));
        prop_assert_eq!(&stored(&set), &set, "defaults are applied once");
        if findings.violations.is_empty() {
            let typed: JobSet = serde_json::from_value(json!({"metadata": {}, "spec": set["spec"]})).unwrap();
            prop_assert!(Policy::of(&typed).is_ok() && undecodable(&manifest, None).is_empty());
            prop_assert_eq!(updated(&manifest, &set, features), (set, Findings::default()));
        }
    }

    #[test]
    fn no_update_turns_a_valid_set_into_an_invalid_one(new in damaged(stored(&rich()))) {
        let (old, features) = (stored(&rich()), Features::default());
        let (set, findings) = updated(&new, &old, features);
        assert_printable(&findings);
        let mut schema = Findings::default();
        crate::admission::manifest::check(&set, &mut schema);
        if findings.violations.is_empty() && schema.violations.is_empty() {
            prop_assert_eq!(validate_create(&set, features).violations, vec![]);
            prop_assert_eq!(&set["spec"]["failurePolicy"]["rules"], &old["spec"]["failurePolicy"]["rules"]);
            prop_assert_eq!(&set["spec"]["volumeClaimPolicies"], &old["spec"]["volumeClaimPolicies"]);
        }
    }

    #[test]
    fn whatever_is_stored_can_be_suspended(mut old in damaged(edited(&rich(), "spec.suspend = false"))) {
        schema::fill(&mut old);
        if old["spec"].is_object() {
            let new = edited(&old, "spec.suspend = true");
            let (set, findings) = updated(&new, &old, Features::default());
            prop_assert_eq!((undecodable(&set, Some(&old)), findings.violations), (vec![], vec![]));
            prop_assert_eq!(set, new);
        }
    }

    #[test]
    fn the_annotation_and_the_spec_accept_the_same(policy in damaged(yaml(POLICY))) {
        if policy.is_object() {
            let (mut in_spec, mut in_annotation) = (manifest(""), manifest(""));
            json::fields(&policy).for_each(|(name, value)| in_spec["spec"][name] = value.clone());
            in_annotation["metadata"]["annotations"][crate::keys::POLICY] = policy.to_string().into();
            let is_valid = |set| review(set, Features::default()).violations.is_empty();
            prop_assert_eq!(is_valid(&in_spec), is_valid(&in_annotation));
        }
    }

    #[test]
    fn a_typo_never_loses_a_filter(place in any::<Index>(), typo in r#"[ -~\n\t&*!|>%@`"'é]{0,2}"#) {
        let at = place.index(POLICY.len());
        let text = format!("{}{typo}{}", &POLICY[..at], &POLICY[at + 1..]);
        match PolicyAnnotation::parse(&text) {
            Ok(policy) => prop_assert!(policy.failure_policy.unwrap().rules[0].on_exit_codes.is_some()),
            Err(error) => prop_assert!(!error.to_string().is_empty() && !error.to_string().contains('\n')),
        }
    }
}
