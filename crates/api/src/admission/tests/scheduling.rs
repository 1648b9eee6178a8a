use super::*;
use crate::gang::SchedulerNames;

const EACH_JOB: &str =
    "spec.scheduling.replicatedJobs = [{targetReplicatedJobs: [a], job: {}}, {targetReplicatedJobs: [b]}]";
const TOGETHER: &str = "spec.scheduling.replicatedJobs = [{targetReplicatedJobs: [a, b]}]";
const STOPPED: &str = "spec.suspend = true; status.conditions = [{type: Suspended, status: 'True'}]";

/// Spells out `TOP`, `ITEM`, `OTHER` and `POD_B`.
fn long(text: &str) -> String {
    text.replace("ITEM", "TOP.replicatedJobs[0]")
        .replace("OTHER", "TOP.replicatedJobs[1]")
        .replace("TOP", "spec.scheduling")
        .replace("POD_B", "JOB_B.template.spec")
}

#[track_caller]
fn assert_cases(shared: &str, cases: &[(&str, &str)]) {
    for (edits, expected) in cases {
        assert_creates(&long(shared), &[(&long(edits), &long(expected))]);
    }
}

#[track_caller]
fn assert_changes(shared: &str, features: Features, cases: &[(&str, &str)]) {
    let old = stored(&manifest(&long(shared)));
    for (edits, expected) in cases {
        let (_, findings) = updated(&edited(&old, &long(edits)), &old, features);
        assert_violations(&findings.violations, &long(expected), edits);
    }
}

#[test]
fn only_the_whole_sets_policy_is_stored_as_a_default() {
    for (edits, expected) in [
        ("", "null"),
        ("TOP = {}", "{schedulingPolicy: {gang: {}}}"),
        ("TOP = {replicatedJobs: []}", "{replicatedJobs: [], schedulingPolicy: {gang: {}}}"),
        ("TOP = {schedulingPolicy: {basic: {}}}", "{schedulingPolicy: {basic: {}}}"),
        (TOGETHER, "{replicatedJobs: [{targetReplicatedJobs: [a, b]}]}"),
    ] {
        let manifest = manifest(&long(edits));
        let old = stored(&manifest);
        assert_eq!(old["spec"]["scheduling"], yaml(expected), "{edits}");
        assert_eq!(updated(&manifest, &old, Features::default()), (old, Findings::default()), "{edits}");
    }
}

#[test]
fn one_group_for_the_whole_set() {
    assert_cases(
        "TOP = {}",
        &[
            ("", ""),
            ("TOP = {schedulingConstraints: {topology: [{key: a.b/rack}]}, disruptionMode: {all: {}}}", ""),
            ("TOP.schedulingPolicy = {}", "Invalid TOP.schedulingPolicy"),
            ("TOP.schedulingPolicy = {basic: {}, gang: {}}", "Invalid TOP.schedulingPolicy"),
            (
                "TOP.schedulingPolicy.gang.minGroupCount = 1",
                "Forbidden TOP.schedulingPolicy.gang.minGroupCount",
            ),
            ("TOP.schedulingPolicy.gang.minCount = 1", "UnknownField TOP.schedulingPolicy.gang.minCount"),
            (
                "TOP.schedulingConstraints.topology = [{key: a}, {key: b}]",
                "TooMany TOP.schedulingConstraints.topology",
            ),
            (
                "TOP.schedulingConstraints.topology = [{key: a b}]",
                "Invalid TOP.schedulingConstraints.topology[0].key",
            ),
            ("TOP.disruptionMode = {}", "Invalid TOP.disruptionMode"),
            (
                "TOP = {schedulingPolicy: {basic: {}}, disruptionMode: {all: {}}}",
                "Invalid TOP.disruptionMode",
            ),
            ("B.dependsOn = [{name: a, status: Ready}]", "Invalid TOP"),
            (
                "TOP.schedulingPolicy.basic = {}; spec.startupPolicy.startupPolicyOrder = InOrder",
                "Invalid TOP",
            ),
            ("spec.replicatedJobs = []", "Required spec.replicatedJobs"),
            ("JOB.scheduling = {}", "Forbidden JOB.scheduling"),
            ("POD.schedulingGroup.podGroupName = g", "Forbidden POD.schedulingGroup"),
            ("POD.schedulingGroup.podGroupName = g; TOP = null", ""),
            ("POD.priorityClassName = high", "Invalid POD_B.priorityClassName"),
            ("POD.priorityClassName = ''; POD.schedulerName = default-scheduler", ""),
            ("POD.schedulerName = volcano", "Invalid POD_B.schedulerName"),
            (
                "A.replicas = 20000; JOB.parallelism = 100000; B.replicas = 20000; JOB_B.parallelism = 100000",
                "Invalid TOP",
            ),
        ],
    );
}

#[test]
fn groups_by_item() {
    assert_cases(
        EACH_JOB,
        &[
            ("", ""),
            ("POD.priorityClassName = high; B.dependsOn = [{name: a, status: Ready}]", ""),
            ("TOP.disruptionMode.single = {}", "Invalid TOP"),
            ("ITEM.schedulingPolicy.gang = {}", "Invalid ITEM"),
            (
                "TOP.replicatedJobs = [{targetReplicatedJobs: [a, b], job: {}}]",
                "Invalid ITEM.targetReplicatedJobs",
            ),
            (
                "OTHER.targetReplicatedJobs = []",
                "Required OTHER.targetReplicatedJobs; Invalid TOP.replicatedJobs",
            ),
            ("OTHER.targetReplicatedJobs = [b, c]", "NotFound OTHER.targetReplicatedJobs[1]"),
            ("OTHER.targetReplicatedJobs = [b, a]", "Duplicate OTHER.targetReplicatedJobs[1]"),
            ("A.replicas = 7", ""),
            ("A.replicas = 8", "TooMany TOP"),
            ("ITEM.job.schedulingPolicy.gang.minCount = 2", ""),
            (
                "ITEM.job.schedulingPolicy.gang.minCount = 3",
                "Invalid ITEM.job.schedulingPolicy.gang.minCount",
            ),
            (
                "ITEM.job.schedulingPolicy.gang.minCount = 0",
                "Invalid ITEM.job.schedulingPolicy.gang.minCount",
            ),
            (
                "ITEM.job.resourceClaims = [{name: x, resourceClaimName: a.b}, {name: z, resourceClaimTemplateName: t}]",
                "",
            ),
            ("ITEM.job.resourceClaims = [{name: x}]", "Invalid ITEM.job.resourceClaims[0]"),
            (
                "ITEM.job.resourceClaims = [{name: x, resourceClaimName: c}, {name: x, resourceClaimName: C}]",
                "Duplicate ITEM.job.resourceClaims[1].name; Invalid ITEM.job.resourceClaims[1].resourceClaimName",
            ),
        ],
    );
}

#[test]
fn two_groups_cannot_get_one_name() {
    let mut set = manifest(&long(&format!("{TOGETHER}; OTHER.targetReplicatedJobs = [a-b]")));
    set["spec"]["replicatedJobs"]
        .as_array_mut()
        .unwrap()
        .push(manifest("A.name = a-b")["spec"]["replicatedJobs"][0].take());
    assert_violations(&review(&set, Features::default()).violations, &long("Duplicate OTHER"), "");
}

#[test]
fn a_setting_that_the_scheduler_cannot_honour_is_refused() {
    let all = "ITEM.job = {schedulingConstraints: {topology: [{key: rack}]}, disruptionMode: {all: {}}, \
               resourceClaims: [{name: x, resourceClaimName: c}]}";
    let refused = "Forbidden ITEM.job.schedulingConstraints; Forbidden ITEM.job.disruptionMode.all; \
                   Forbidden ITEM.job.resourceClaims";
    let features = Features {
        scheduler_names: SchedulerNames::parse(&["mine=volcano".into()]).unwrap(),
        ..Features::default()
    };
    for (scheduler, settings, expected) in [
        ("other", all, ""),
        ("mine", all, refused),
        ("volcano", all, refused),
        ("scheduler-plugins-scheduler", all, refused),
        ("volcano", "ITEM.job = {schedulingConstraints: {}, disruptionMode: {single: {}}}", ""),
    ] {
        let set = manifest(&long(&format!("{EACH_JOB}; {settings}; POD.schedulerName = {scheduler}")));
        assert_violations(&review(&set, features).violations, &long(expected), scheduler);
    }
}

#[test]
fn what_would_wait_for_ever_or_start_apart_is_warned_of() {
    let exclusive = "metadata.annotations[alpha.jobset.sigs.k8s.io/exclusive-topology] = rack";
    let reserved = "metadata.annotations[alpha.jobset.sigs.k8s.io/node-selector] = x";
    let link = "JOB.template.metadata.annotations[scheduling.k8s.io/group-name]";
    let queued = "A.template.metadata.labels[kueue.x-k8s.io/queue-name] = q";
    let one_rack = "TOP = {schedulingPolicy: {basic: {}}, schedulingConstraints: {topology: [{key: rack}]}}";
    for (edits, expected) in [
        (format!("{TOGETHER}; B.dependsOn = [{{name: a, status: Ready}}]"), "TOP.replicatedJobs"),
        (format!("{EACH_JOB}; B.dependsOn = [{{name: a, status: Ready}}]"), ""),
        (format!("TOP = {{}}; {exclusive}"), "TOP"),
        (format!("TOP = {{}}; {exclusive}; {reserved}"), ""),
        (format!("TOP = {{}}; {exclusive}; JOB.parallelism = 1; JOB_B.parallelism = 1"), ""),
        (format!("{EACH_JOB}; {exclusive}; ITEM.job.schedulingPolicy.gang.minCount = 1"), "OTHER"),
        (format!("TOP = {{}}; {queued}"), "TOP"),
        (format!("{EACH_JOB}; {queued}"), ""),
        (format!("{one_rack}; {exclusive}"), "TOP.schedulingConstraints"),
        (format!("{EACH_JOB}; POD.schedulerName = volcano; {link} = theirs"), link),
    ] {
        let findings = review(&manifest(&long(&edits)), Features::default());
        let found: Vec<String> = findings.warnings.iter().map(|warning| warning.path.to_string()).collect();
        assert_eq!((findings.violations, found.join(" ")), (vec![], expand(&long(expected))), "{edits}");
    }
}

#[test]
fn it_changes_only_while_the_set_is_stopped_and_stays_so() {
    let (on, basic) = (Features::default(), "TOP.schedulingPolicy = {basic: {}}");
    assert_changes("", on, &[("TOP = {}", "Invalid TOP")]);
    assert_changes(STOPPED, on, &[("TOP = {}", "")]);
    assert_changes("TOP = {}; spec.suspend = true", on, &[(basic, "Invalid TOP")]);
    assert_changes(
        "TOP = {}",
        on,
        &[
            (basic, "Invalid TOP"),
            ("TOP.disruptionMode.all = {}; spec.suspend = true", "Invalid TOP"),
            ("TOP = null", "Invalid TOP"),
        ],
    );
    assert_changes(
        &format!("TOP = {{}}; {STOPPED}"),
        on,
        &[
            (basic, ""),
            (&format!("{basic}; spec.suspend = false"), "Invalid TOP"),
            ("TOP = null", "Forbidden TOP"),
            ("TOP.disruptionMode = {single: {}, all: {}}", "Invalid TOP.disruptionMode"),
        ],
    );
    assert_changes(
        &format!("{EACH_JOB}; ITEM.job.schedulingPolicy.gang.minCount = 2"),
        on,
        &[
            ("JOB.parallelism = 3; JOB.completions = 3", ""),
            ("JOB.parallelism = 1; JOB.completions = 1", "Invalid ITEM.job.schedulingPolicy.gang.minCount"),
            ("ITEM.job = null", "Invalid TOP"),
        ],
    );
}

#[test]
fn with_its_gate_off_a_field_can_be_kept_and_not_set() {
    let off = Features { gang_scheduling: false, active_deadline: false, ..Features::default() };
    let both = "spec.scheduling = {}; spec.activeDeadlineSeconds = 9";
    let refused = "Forbidden spec.scheduling; Invalid spec.activeDeadlineSeconds";
    assert_violations(&review(&manifest(both), off).violations, refused, both);
    assert_changes(
        STOPPED,
        off,
        &[(both, refused), ("NOTE = 'activeDeadlineSeconds: 9'", "Invalid NOTE.activeDeadlineSeconds")],
    );
    assert_changes(
        &format!("{both}; {STOPPED}"),
        off,
        &[
            ("spec.suspend = false", ""),
            ("spec.activeDeadlineSeconds = null", ""),
            ("TOP.disruptionMode.all = {}; spec.activeDeadlineSeconds = 8", refused),
        ],
    );
}

#[test]
fn a_deadline_is_removed_unless_the_client_does_not_know_it() {
    let running = "{phase: Running, startTime: '2026-01-01T00:00:00Z'}";
    for (status, sent, is_kept) in [
        (running, running, false),
        (running, "{startTime: '2026-01-01T00:00:00Z'}", false),
        (running, "{}", true),
        ("{phase: Suspended}", "{phase: Suspended}", false),
        ("{phase: Suspended}", "{}", true),
        ("{}", "{}", false),
    ] {
        let old = stored(&manifest(&format!("spec.activeDeadlineSeconds = 9; status = {status}")));
        let new = edited(&old, &format!("spec.activeDeadlineSeconds = null; status = {sent}"));
        let (set, findings) = updated(&new, &old, Features::default());
        assert_eq!((set["spec"] == old["spec"], findings.violations), (is_kept, vec![]), "{status} {sent}");
    }
    let old = stored(&manifest(&format!("spec.scheduling = {{}}; status = {running}")));
    let (set, findings) =
        updated(&edited(&old, "spec.scheduling = null; status = {}"), &old, Features::default());
    assert_eq!((&set["spec"], findings.violations), (&old["spec"], vec![]));
    assert_changes("NOTE = 'activeDeadlineSeconds: 9'", Features::default(), &[("NOTE = null", "")]);
}
