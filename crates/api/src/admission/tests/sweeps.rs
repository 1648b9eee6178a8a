use serde_json::json;

use super::*;

/// `b` is last, so nothing follows its Jobs.
const SWEEP: &str = "B.replicas = 3; spec.sweeps[0].replicatedJob = b";
const STEERED: &str = "B.replicas = 3; spec.sweeps[0] = {replicatedJob: b, cancelledIndexes: 1, retries: ['0,2'], \
    parameters: [{LR: '1'}, {LR: '2'}, {LR: '3'}]}";
const FINISHED: &str = "status.conditions = [{type: Failed, status: 'True'}]";

/// Stores the base with the `shared` edits, and tries each row's edits as an update of it.
#[track_caller]
fn assert_updates(shared: &str, cases: &[(&str, &str)]) {
    let old = stored(&manifest(shared));
    for (edits, expected) in cases {
        let (_, findings) = updated(&edited(&old, edits), &old, Features::default());
        assert_violations(&findings.violations, expected, edits);
    }
}

fn paths(warnings: &[Warning]) -> Vec<String> {
    warnings.iter().map(|warning| warning.path.to_string()).collect()
}

#[test]
fn a_new_sweep_is_checked_field_by_field() {
    assert_creates(
        SWEEP,
        &[
            ("", ""),
            ("spec.sweeps[0].replicatedJob = c", "NotFound spec.sweeps[0].replicatedJob"),
            ("spec.sweeps[1].replicatedJob = b", "Duplicate spec.sweeps[1]"),
            ("spec.sweeps[0].parameters = [{LR: '007'}, {}, {a.b-c: $(X)}]", ""),
            ("spec.sweeps[0].parameters = [{}, {}]", "Invalid spec.sweeps[0].parameters"),
            (
                "spec.sweeps[0].parameters = [{}, {}, {LR: 0.1}]",
                "TypeInvalid spec.sweeps[0].parameters[2][LR]",
            ),
            ("spec.sweeps[0].parameters = [{1st: x}, {}, {}]", "Invalid spec.sweeps[0].parameters[0][1st]"),
            ("spec.sweeps[0].parameters = [{A=B: x}, {}, {}]", "Invalid spec.sweeps[0].parameters[0][A=B]"),
            ("spec.sweeps[0].parameters = [{A: \"\\0\"}, {}, {}]", "Invalid spec.sweeps[0].parameters[0][A]"),
            (
                "spec.sweeps[0].parameters = [{}, {JOBSET_INDEX: x}, {}]",
                "Invalid spec.sweeps[0].parameters[1][JOBSET_INDEX]",
            ),
            ("spec.sweeps[0].indexes = 2", ""),
            ("spec.sweeps[0].indexes = 0,2", ""),
            ("spec.sweeps[0].indexes = 3", "Invalid spec.sweeps[0].indexes"),
            ("spec.sweeps[0].indexes = ''", "Invalid spec.sweeps[0].indexes"),
            ("spec.sweeps[0].cancelledIndexes = ''", ""),
            ("spec.sweeps[0].cancelledIndexes = 2-1", "Invalid spec.sweeps[0].cancelledIndexes"),
            ("spec.sweeps[0].retries = [0, 0-2, -1]", "Invalid spec.sweeps[0].retries[2]"),
            ("NOTE = 'sweeps: [{replicatedJob: a, indexes: 2}]'", "Invalid NOTE.sweeps[0].indexes"),
        ],
    );
    assert_creates(
        &format!("{SWEEP}; {IN_PLACE}"),
        &[
            ("", ""),
            ("spec.sweeps[0].indexes = 0", "Forbidden spec.sweeps[0].indexes"),
            ("spec.sweeps[0].cancelledIndexes = 0", "Forbidden spec.sweeps[0].cancelledIndexes"),
        ],
    );
}

#[test]
fn parameters_may_fill_their_limit_and_no_more() {
    for (extra, expected) in [(0, ""), (1, "TooLong spec.sweeps")] {
        let mut set = manifest(SWEEP);
        let value = "x".repeat(crate::MAX_PARAMETER_BYTES - r#"[{"A":""},{},{}]"#.len() + extra);
        set["spec"]["sweeps"][0]["parameters"] = json!([{"A": value}, {}, {}]);
        assert_violations(&review(&set, Features::default()).violations, expected, "");
    }
}

#[test]
fn requests_can_be_added_and_never_taken_back() {
    assert_updates(
        STEERED,
        &[
            ("spec.sweeps[1].replicatedJob = a", ""),
            ("spec.sweeps[1] = {replicatedJob: a, indexes: 0}", "Invalid spec.sweeps[1].indexes"),
            ("spec.sweeps = []", "Forbidden spec.sweeps"),
            ("spec.sweeps[0].cancelledIndexes = 0-1", ""),
            ("spec.sweeps[0].cancelledIndexes = 0", "Forbidden spec.sweeps[0].cancelledIndexes"),
            ("spec.sweeps[0].retries = ['2,0', 0]", ""),
            ("spec.sweeps[0].retries = [0, '0,2']", "Forbidden spec.sweeps[0].retries[0]"),
            ("spec.sweeps[0].retries = []", "Forbidden spec.sweeps[0].retries"),
            (
                "NOTE = 'sweeps: [{replicatedJob: b}]'",
                "Forbidden NOTE.sweeps[0].retries; Forbidden NOTE.sweeps[0].cancelledIndexes",
            ),
        ],
    );
    assert_updates(
        &format!("{STEERED}; {FINISHED}"),
        &[
            ("spec.sweeps[0].retries[1] = 0", "Forbidden spec.sweeps[0].retries[1]"),
            ("spec.sweeps[0].cancelledIndexes = 0-1", "Forbidden spec.sweeps[0].cancelledIndexes"),
            ("spec.sweeps[0].cancelledIndexes = '1'", ""),
        ],
    );
}

#[test]
fn applying_the_first_manifest_again_keeps_what_steering_added() {
    let old = stored(&manifest(STEERED));
    for (edits, warnings) in [
        ("spec.sweeps = null", 1),
        ("spec.sweeps[0].retries = null; spec.sweeps[0].cancelledIndexes = null", 2),
    ] {
        let (set, findings) = updated(&edited(&old, edits), &old, Features::default());
        assert_eq!((&set, findings.violations, findings.warnings.len()), (&old, vec![], warnings), "{edits}");
    }
}

#[test]
fn only_the_parameters_of_running_indexes_are_fixed() {
    let edit = |index| format!("spec.sweeps[0].parameters[{index}].LR = x");
    let denied = |index| format!("Forbidden spec.sweeps[0].parameters[{index}]");
    let running =
        |list| format!("{STEERED}; status.sweeps = [{{replicatedJob: b, runningIndexes: '{list}'}}]");
    assert_updates(&running("1"), &[(&edit(0), ""), (&edit(1), &denied(1)), (&edit(2), "")]);
    assert_updates(&running("1"), &[("spec.sweeps[0].parameters = null", &denied(1))]);
    assert_updates(&running("1,..."), &[(&edit(0), ""), (&edit(2), &denied(2))]);
}

#[test]
fn a_sweep_grows_while_no_job_would_be_renumbered() {
    assert_updates(
        SWEEP,
        &[
            ("B.replicas = 4", ""),
            ("B.replicas = 2", "Invalid B.replicas"),
            ("B.replicas = 99999", "TooMany spec.replicatedJobs"),
            ("A.replicas = 3", "Invalid A.replicas"),
            ("A.replicas = 3; spec.sweeps[1].replicatedJob = a", "Forbidden A.replicas"),
        ],
    );
    assert_updates("", &[("B.replicas = 2; NOTE = 'sweeps: [{replicatedJob: b}]'", "")]);
    assert_updates(STEERED, &[("B.replicas = 4", "Invalid spec.sweeps[0].parameters")]);
    assert_updates(&format!("{SWEEP}; {FINISHED}"), &[("B.replicas = 4", "Forbidden B.replicas")]);
    assert_updates(&format!("{SWEEP}; {IN_PLACE}"), &[("B.replicas = 4", "Forbidden B.replicas")]);
    let gangs = "spec.scheduling.replicatedJobs = [{targetReplicatedJobs: [a]}, {targetReplicatedJobs: [b], job: {}}]";
    assert_updates(&format!("{SWEEP}; {gangs}"), &[("B.replicas = 4", "Forbidden B.replicas")]);
    assert_updates(&format!("{SWEEP}; {gangs}; spec.suspend = true"), &[("B.replicas = 4", "")]);

    let merge = "B.dependsOn = [{name: a, status: Complete}]";
    for (state, expected) in [
        ("B.replicas = 0".to_owned(), ""),
        (merge.to_owned(), ""),
        ("B.dependsOn = [{name: a, status: Ready}]".to_owned(), "Forbidden A.replicas"),
        (format!("{merge}; status.replicatedJobsStatus = [{{name: a, succeeded: 1}}]"), ""),
        (
            format!("{merge}; status.replicatedJobsStatus = [{{name: a, succeeded: 2}}]"),
            "Forbidden A.replicas",
        ),
        (format!("{merge}; status.replicatedJobsStatus = [{{name: b, active: 1}}]"), "Forbidden A.replicas"),
        (format!("{merge}; spec.sweeps[0].cancelledIndexes = 0-1"), "Forbidden A.replicas"),
    ] {
        assert_updates(
            &format!("spec.sweeps[0].replicatedJob = a; {state}"),
            &[("A.replicas = 3", expected)],
        );
    }
}

#[test]
fn an_empty_sweep_grows_to_one_unless_the_client_only_dropped_the_zero() {
    let old = stored(&manifest("B.replicas = 0; spec.sweeps[0].replicatedJob = b"));
    for (edits, replicas) in [("B.replicas = 1", 1), ("B.replicas = null; spec.sweeps = null", 0)] {
        let (set, findings) = updated(&edited(&old, edits), &old, Features::default());
        assert_eq!(
            (findings.violations, &set["spec"]["replicatedJobs"][1]["replicas"]),
            (vec![], &json!(replicas))
        );
    }
}

#[test]
fn a_queue_label_on_the_set_is_pointed_to_the_job_template() {
    let limited = "INDEX = {replicatedJob: a, maxActive: 1}";
    let label = "metadata.labels = {kueue.x-k8s.io/queue-name: q}";
    let warnings = |edits: &str| paths(&review(&manifest(edits), Features::default()).warnings);
    assert_eq!(warnings(&format!("{limited}; {label}")), ["spec.indexPolicies[0].maxActive"]);
    assert_eq!(warnings(&format!("{limited}; A.template.{label}")), [""; 0]);
    assert_eq!(warnings(label), [""; 0]);
}

#[test]
fn indexes_that_will_not_run_are_warned_of() {
    let set = manifest(&format!("{SWEEP}; spec.sweeps[0].indexes = 1; spec.coordinator.replicatedJob = b"));
    assert_eq!(paths(&review(&set, Features::default()).warnings), ["spec.sweeps[0].indexes"]);
    let old = stored(&set);
    let (_, findings) = updated(&edited(&old, "B.replicas = 4"), &old, Features::default());
    assert_eq!(paths(&findings.warnings), ["spec.replicatedJobs[1].replicas"]);
}
