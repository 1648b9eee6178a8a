use super::*;

#[test]
fn claim_templates() {
    let named = |name: &str| format!("CLAIM.metadata.name = {name}; MAIN.volumeMounts[0].name = {name}");
    assert_creates(
        CLAIM,
        &[
            ("", ""),
            (&named("a.b"), "Invalid CLAIM.metadata.name"),
            (&named(&"d".repeat(60)), ""),
            (&named(&"d".repeat(61)), "TooLong CLAIM.metadata.name"),
            ("MAIN.volumeMounts = []", "Invalid CLAIM.metadata.name"),
            ("POD.volumes = [{name: data}]", "Duplicate POD.volumes[0].name"),
            (
                "spec.volumeClaimPolicies[1].templates = [{metadata: {name: data}}]",
                "Duplicate spec.volumeClaimPolicies[1].templates[0].metadata.name",
            ),
        ],
    );
}

#[test]
fn a_retained_claim_is_compared_by_what_the_template_sets() {
    let existing = yaml(
        "spec: {accessModes: [ReadWriteMany, ReadOnlyMany], resources: {requests: {storage: 1Gi}},
                volumeMode: Filesystem, storageClassName: standard, volumeName: pv-1}",
    );
    let retained = manifest(&format!(
        "{CLAIM}; spec.volumeClaimPolicies[0].retentionPolicy.whenDeleted = Retain; \
         CLAIM.spec = {{accessModes: [ReadOnlyMany, ReadWriteMany], resources: {{requests: {{storage: 1073741824}}}}}}"
    ));
    for (edits, expected) in [
        ("", ""),
        ("CLAIM.spec = {}", ""),
        ("CLAIM.spec.resources.requests.storage = 2Gi", "Invalid CLAIM.spec.resources.requests[storage]"),
        ("CLAIM.spec.accessModes = [ReadWriteMany]", "Invalid CLAIM.spec.accessModes"),
        ("CLAIM.spec.storageClassName = ''", "Invalid CLAIM.spec.storageClassName"),
        ("CLAIM.spec.selector.matchLabels = {a: b}", "Invalid CLAIM.spec.selector.matchLabels[a]"),
        ("spec.volumeClaimPolicies[0].retentionPolicy = null", "Forbidden CLAIM.metadata.name"),
    ] {
        let [claim] = &planned_claims(&stored(&edited(&retained, edits)))[..] else { panic!("{edits}") };
        assert_eq!(claim.name(), "data-js");
        assert_violations(&claim.conflicts_with(&existing), expected, edits);
    }
}

#[test]
fn a_name_that_is_no_name_is_not_looked_up() {
    assert!(planned_claims(&manifest("CLAIM.metadata.name = ../../secrets/x")).is_empty());
}
