use super::*;

const LIMITS: &str = "spec.activeDeadlineSeconds = 60; INDEX = {replicatedJob: a, maxActive: 1, maxFailedIndexes: 5%}; \
    POLICY = {maxRestarts: 3, maxConsecutiveRestarts: 2, backoff: {initialSeconds: 1, maxSeconds: 0}}; \
    RULE = {action: FailJob, onExitCodes: {operator: In, values: [2]}, onPodFailureReasons: [OOMKilled]}";

/// Stores the base with the `shared` edits, and tries each row's edits as an update of it.
#[track_caller]
fn assert_updates(shared: &str, features: Features, cases: &[(&str, &str)]) {
    let old = stored(&manifest(shared));
    for (edits, expected) in cases {
        assert_violations(&updated(&edited(&old, edits), &old, features).1.violations, expected, edits);
    }
}

#[test]
fn applying_a_manifest_again_changes_nothing() {
    for edits in [
        "",
        CLAIM,
        LIMITS,
        "RULE = {name: '', action: FailJobSet}",
        "spec.network.subdomain = s; JOB.podFailurePolicy = {rules: []}",
        "MAIN.resources.limits = {cpu: 0.5, memory: 1024Mi, example.com/gpu: 1}",
    ] {
        let old = stored(&manifest(edits));
        assert_eq!(
            updated(&manifest(edits), &old, Features::default()),
            (old, Findings::default()),
            "{edits}"
        );
    }
}

#[test]
fn what_a_go_client_does_to_a_set_is_undone() {
    let divisor = "MAIN.env = [{name: N, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]";
    for (original, client) in [
        ("POLICY = {maxRestarts: 0, rules: []}", "POLICY = {}"),
        ("spec.volumeClaimPolicies = []", "spec.volumeClaimPolicies = null"),
        ("spec.coordinator = {replicatedJob: a, jobIndex: 0}", "spec.coordinator.jobIndex = null"),
        ("MAIN.tty = false; MAIN.workingDir = ''", "MAIN.tty = null; MAIN.workingDir = null"),
        (divisor, "MAIN.env[0].valueFrom.resourceFieldRef.divisor = '0'"),
        ("A.replicas = 0", "A.replicas = null"),
        (
            LIMITS,
            "spec.indexPolicies = null; \
             POLICY = {maxRestarts: 3, rules: [{name: failurePolicyRule0, action: FailJob}]}",
        ),
    ] {
        let old = stored(&manifest(original));
        let (set, findings) = updated(&edited(&old, client), &old, Features::default());
        assert_eq!((set, findings.violations), (old, vec![]), "{original}");
    }
}

#[test]
fn an_update_cannot_take_a_spec_past_the_limit_on_size() {
    let small = stored(&manifest("spec.suspend = true"));
    let mut large = small.clone();
    let pod = &mut large["spec"]["replicatedJobs"][0]["template"]["spec"]["template"];
    pod["metadata"]["annotations"]["note"] = "x".repeat(size::MAX_SPEC_BYTES).into();
    let violations = |new, old| updated(new, old, Features::default()).1.violations;
    assert_violations(&violations(&large, &small), "TooLong spec", "grown");
    assert_violations(&violations(&edited(&large, "spec.suspend = false"), &large), "", "stored so");
}

#[test]
fn a_zero_that_means_something_is_an_edit() {
    assert_updates(
        "POD.restartPolicy = Never; JOB.template.metadata.labels = {a: ''}",
        Features::default(),
        &[
            ("JOB.backoffLimit = null", "Invalid JOB.backoffLimit"),
            ("POD.automountServiceAccountToken = false", "Invalid POD.automountServiceAccountToken"),
            ("JOB.template.metadata.labels = {}", "Invalid JOB.template.metadata.labels[a]"),
            ("JOB.selector = {}", "Invalid JOB.selector"),
            ("POD.restartPolicy = null", "Invalid POD.restartPolicy"),
        ],
    );
}

#[test]
fn the_shape_of_a_set_is_fixed() {
    assert_updates(
        "spec.successPolicy.operator = Any",
        Features::default(),
        &[
            ("spec.suspend = true; spec.ttlSecondsAfterFinished = 0; spec.coordinator.replicatedJob = a", ""),
            ("spec.coordinator.replicatedJob = c", "NotFound spec.coordinator.replicatedJob"),
            ("spec.managedBy = example.com/x", "Invalid spec.managedBy"),
            ("spec.successPolicy = null", "Invalid spec.successPolicy"),
            ("POLICY = {}", "Invalid POLICY"),
            ("spec.volumeClaimPolicies = [{templates: []}]", "Invalid spec.volumeClaimPolicies"),
            ("A.replicas = 3; MAIN.image = other", "Invalid A.replicas; Invalid MAIN.image"),
            ("A.name = b; B.name = a", "Invalid spec.replicatedJobs"),
            ("B.dependsOn = [{name: a, status: Ready}]", "Invalid B.dependsOn"),
        ],
    );
}

#[test]
fn scheduling_and_resources_change_while_suspended() {
    let edit = "POD.nodeSelector = {a: b}; POD.tolerations = [{key: k}]; POD.schedulingGates = [{name: g}]; \
                JOB.template.metadata = {labels: {a: b}, annotations: {a: b}}; MAIN.resources.limits.cpu = 2";
    let on = Features::default();
    assert_updates(
        "",
        on,
        &[
            (&format!("{edit}; spec.suspend = true"), ""),
            ("POD.nodeSelector = {a: b}", "Invalid POD.nodeSelector"),
            ("MAIN.resources.limits.cpu = 2", "Invalid MAIN.resources.limits"),
        ],
    );
    assert_updates(
        "spec.suspend = true",
        on,
        &[
            (edit, ""),
            (&format!("{edit}; spec.suspend = false"), ""),
            ("MAIN.resources.claims = [{name: gpu}]", "Invalid MAIN.resources.claims"),
            ("A.template.metadata.labels = {a: b}", "Invalid A.template.metadata.labels"),
            (
                "POD.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution = [{topologyKey: k}]",
                "Invalid POD.affinity",
            ),
            ("POD.nodeSelector = {a: b c}", "Invalid POD.nodeSelector[a]"),
        ],
    );
    let off = Features { mutable_pod_resources: false, ..on };
    assert_updates("spec.suspend = true", off, &[(edit, "Invalid MAIN.resources.limits")]);
}

#[test]
fn elastic_scaling() {
    let to = |size| format!("JOB.parallelism = {size}; JOB.completions = {size}");
    let (on, both) = (Features::default(), "Invalid JOB.parallelism; Invalid JOB.completions");
    assert_updates(
        &format!("metadata.name = {}", "n".repeat(51)),
        on,
        &[
            (&to(10), ""),
            (&to(11), "TooLong A.name"),
            (&to(0), both),
            ("JOB.parallelism = 3", "Invalid JOB.completions"),
            ("JOB.parallelism = 3; JOB.completions = null; JOB.completionMode = null", ""),
        ],
    );
    assert_updates(
        "JOB.parallelism = null",
        on,
        &[(&to(2), ""), ("JOB.completions = 2", "Required JOB.parallelism")],
    );
    assert_updates(
        "spec.coordinator = {replicatedJob: a, podIndex: 1}",
        on,
        &[(&to(1), "Invalid spec.coordinator.podIndex")],
    );
    assert_updates("JOB.completionMode = NonIndexed", on, &[(&to(3), both)]);
    assert_updates("status.conditions = [{type: Failed, status: 'True'}]", on, &[(&to(3), both)]);
    assert_updates("", Features { elastic_job_set: false, ..on }, &[(&to(3), both)]);
}

#[test]
fn clients_find_the_words_that_they_look_for() {
    let old = stored(&manifest(""));
    for (edits, words) in [
        ("MAIN.image = other", "field is immutable"),
        ("POD.nodeSelector = {a: b}", "field is immutable"),
        ("spec.managedBy = example.com/x", "field is immutable"),
        ("JOB.parallelism = 0", "parallelism must be >= 1"),
        ("JOB.completions = 0", "completions must be >= 1"),
        ("JOB.completions = 3", "completions must be equal to parallelism for Elastic Indexed Jobs"),
    ] {
        let found = updated(&edited(&old, edits), &old, Features::default()).1.violations;
        assert!(found.iter().any(|violation| violation.message.contains(words)), "{edits}: {found:?}");
    }
}

#[test]
fn limits_change_and_are_added_but_not_removed() {
    assert_updates(
        LIMITS,
        Features::default(),
        &[
            ("POLICY.maxRestarts = 0; POLICY.backoff.maxSeconds = 9; spec.activeDeadlineSeconds = 1", ""),
            (
                "POLICY.startupDeadlineSeconds = 9; spec.indexPolicies[1] = {replicatedJob: b, maxActive: 1}",
                "",
            ),
            ("POLICY.maxRestarts = -1", "Invalid POLICY.maxRestarts"),
            ("POLICY.maxRestarts = null", "Forbidden POLICY.maxRestarts"),
            ("POLICY.backoff.maxSeconds = null", "Forbidden POLICY.backoff.maxSeconds"),
            ("INDEX.maxFailedIndexes = null", "Forbidden INDEX.maxFailedIndexes"),
            ("spec.indexPolicies = []", "Forbidden spec.indexPolicies"),
            ("POLICY.restartStrategy = BlockingRecreate", "Invalid POLICY.restartStrategy"),
            ("RULE.onExitCodes.values = [3]", "Invalid RULE.onExitCodes.values[0]"),
            ("POLICY = null", "Invalid POLICY"),
        ],
    );
}

#[test]
fn the_annotation_is_as_fixed_as_the_fields_that_it_stands_in_for() {
    assert_updates(
        "NOTE = 'failurePolicy: {maxRestarts: 1, rules: [{action: FailJob}]}'",
        Features::default(),
        &[
            (
                "NOTE = '{failurePolicy: {maxRestarts: 2, rules: [{action: FailJob}]}, activeDeadlineSeconds: 9}'",
                "",
            ),
            ("NOTE = 'failurePolicy: {maxRestarts: 1}'", "Invalid NOTE.failurePolicy.rules"),
            ("NOTE = null", "Invalid NOTE.failurePolicy"),
            ("NOTE = '['", "TypeInvalid NOTE"),
        ],
    );
    assert_updates("", Features::default(), &[("NOTE = 'failurePolicy: {}'", "Invalid NOTE.failurePolicy")]);
    assert_updates(
        "NOTE = '['",
        Features::default(),
        &[("NOTE = 'failurePolicy: {}'", ""), ("NOTE = null", "")],
    );
}

#[test]
fn a_stored_violation_blocks_only_making_it_worse() {
    assert_updates(
        "POLICY.maxRestarts = -1; RULE = {action: RestartJob, onJobFailureMessagePatterns: ['(']}; \
         spec.coordinator.replicatedJob = c; MAIN.image = ''; NOTE = 'typo: 1'",
        Features { restart_job: false, ..Features::default() },
        &[
            ("spec.suspend = true; metadata.annotations[a] = b", ""),
            ("spec.coordinator.replicatedJob = a; POLICY.maxRestarts = 1", ""),
            ("spec.coordinator.replicatedJob = d", "NotFound spec.coordinator.replicatedJob"),
        ],
    );
}

#[test]
fn a_set_stored_without_defaults_gets_none() {
    let mut old = manifest("RULE = {name: '', action: FailJobSet}");
    schema::fill(&mut old);
    let suspended = edited(&old, "spec.suspend = true");
    assert_eq!(updated(&suspended, &old, Features::default()), (suspended, Findings::default()));
}

#[test]
fn an_older_copy_of_the_annotation_blocks_no_suspension() {
    let older = "NOTE = 'failurePolicy: {maxRestarts: 1}'";
    for newer in [
        "NOTE = 'failurePolicy: {maxRestarts: 1, maxConsecutiveRestarts: 2}'",
        "NOTE = '{failurePolicy: {maxRestarts: 1, startupDeadlineSeconds: 9}}'",
        "NOTE = '{failurePolicy: {maxRestarts: 1}, indexPolicies: [{replicatedJob: a, maxActive: 1}]}'",
        "NOTE = '{failurePolicy: {maxRestarts: 1}, nodeFailurePolicy: {afterSeconds: 9}}'",
    ] {
        for (before, after) in [(false, true), (true, false)] {
            let old = stored(&manifest(&format!("{newer}; spec.suspend = {before}")));
            let toggled = edited(&old, &format!("spec.suspend = {after}"));
            for copy in [older, "metadata.annotations = null"] {
                let (set, findings) = updated(&edited(&toggled, copy), &old, Features::default());
                assert_eq!((&set, findings.violations), (&toggled, vec![]), "{newer}");
                assert_eq!(findings.warnings[0].path, FieldPath::policy_annotation());
            }
        }
    }
    let limited = "NOTE = 'indexPolicies: [{replicatedJob: a, maxActive: 1}]'";
    assert_updates(limited, Features::default(), &[("NOTE = null", "Forbidden NOTE.indexPolicies")]);
    assert_updates(
        &format!("{limited}; spec.suspend = true"),
        Features::default(),
        &[("NOTE = null", ""), ("NOTE = '['", "TypeInvalid NOTE")],
    );
    // A sound change is taken, suspension or not.
    let old = stored(&manifest(limited));
    let new = edited(&old, "NOTE = 'indexPolicies: [{replicatedJob: a, maxActive: 2}]'; spec.suspend = true");
    assert_eq!(updated(&new, &old, Features::default()), (new, Findings::default()));
}
